//! Times a workload on each back end, and checks every pose that it times.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::cards::{Choice, cards};
use super::host;
use super::report::{Card, FORMAT, Figures, Report, Step, Trials};
use super::workload::{BAD, GOOD, Offset, Posed, Workload, mean_points};
use crate::cli::error::with_flags;
use crate::cli::json::milliseconds;
use crate::cli::quantile;
use crate::cli::terminal::{self, Progress};
use ndt_match::Alignment;
use ndt_match::Cloud;
use ndt_match::Matcher;
use ndt_match::io::write_cloud;
use ndt_match::{Backend, Config, SearchOptions};
use ndt_match::{Error, Result};

const SCAN_FACTORS: [f64; 6] = [0.125, 0.25, 0.5, 1.0, 2.0, 4.0];
const MAP_COPIES: [usize; 4] = [1, 4, 16, 64];
/// A sweep makes no map or scan with more points.
const MAX_SWEPT_POINTS: usize = 12 << 20;
/// A search that takes longer is not reported.
const SEARCH_LIMIT: Duration = Duration::from_secs(10);

/// A sensor's, at 10 Hz.
const PERIOD: Duration = Duration::from_millis(100);

/// How often something is repeated, unless it has used up its share of a back end's time.
#[derive(Clone, Copy)]
struct Repeats {
    most: usize,
    time_share: f64,
}

const BUILDS: Repeats = Repeats { most: 7, time_share: 0.005 };
const PACED_ALIGNS: Repeats = Repeats { most: 300, time_share: 0.5 };
const BUSY_ALIGNS: Repeats = Repeats { most: 100, time_share: 0.2 };
const GOOD_ALIGNS: Repeats = Repeats { most: 1000, time_share: 0.1 };
const BAD_ALIGNS: Repeats = Repeats { most: 200, time_share: 0.1 };
const SEARCHES: Repeats = Repeats { most: 8, time_share: 0.1 };
const SWEPT_ALIGNS: Repeats = Repeats { most: 200, time_share: 0.01 };

pub(super) fn report(workload: &Workload, config: &Config, seconds: f64) -> Result<Report> {
    let mut config = config.clone();
    let asked_resolution_m = config.resolution_m.replace(workload.resolution_m);
    let mut on_cpu = config.clone();
    on_cpu.backend = Backend::Cpu;
    let seconds = if config.backend == Backend::Auto { seconds / 2.0 } else { seconds };
    let measure = |doing, config: &Config, seconds| {
        Bench { workload, asked_resolution_m, seconds, done: 0.0, progress: Progress::new(doing) }
            .figures(config)
    };
    // First, so that its memory does not include the driver's.
    let cpu = matches!(config.backend, Backend::Auto | Backend::Cpu)
        .then(|| measure("measuring the CPU", &on_cpu, seconds))
        .transpose()?;
    let (cards, mut results) = (cards(&config)?, Vec::new());
    for &Choice { backend, index, driver_load } in &cards {
        let mut on_card = config.clone();
        (on_card.backend, on_card.device) = (backend, Some(index));
        match measure("measuring a GPU", &on_card, seconds / cards.len() as f64) {
            Ok(figures) => results.push(Figures {
                start_ms: figures.start_ms + milliseconds(driver_load),
                ..figures
            }),
            Err(error) if config.backend == Backend::Auto => {
                let kind = if backend == Backend::Wgpu { "adapter" } else { "GPU" };
                terminal::warn(format_args!("{kind} {index} is left out: {}", with_flags(error)))
            }
            Err(error) => return Err(error),
        }
    }
    results.extend(cpu);
    Ok(Report {
        bench_format: FORMAT,
        version: env!("CARGO_PKG_VERSION").into(),
        workload: workload.identity(),
        host: host::describe(&Matcher::empty(&on_cpu)?.info()),
        results,
    })
}

/// The measuring of one back end.
struct Bench<'a> {
    workload: &'a Workload,
    asked_resolution_m: Option<f64>,
    seconds: f64,
    /// The sum of the time shares so far, which comes to about one.
    done: f64,
    progress: Progress,
}

impl Bench<'_> {
    fn figures(&mut self, config: &Config) -> Result<Figures> {
        let Workload { map, scans, .. } = self.workload;
        host::forget_peak();
        let began = Instant::now();
        // It keeps the card's context open, so that the other matchers start sooner.
        let first = Matcher::empty(config)?;
        let (start, info) = (began.elapsed(), first.info());
        let gpu = info.device.map(|device| Card {
            compute_capability: format!(
                "{}.{}",
                device.compute_capability.0, device.compute_capability.1
            ),
            gpu_api: Some(device.gpu_api.as_str().into()),
            sm_count: device.sm_count,
            memory_bytes: device.total_memory_bytes,
            confined_to_sms: info.confinement.map(|(_, count)| count),
            budget_bytes: config.gpu_memory_bytes,
            name: device.name,
            driver: device.driver,
        });
        let first_build_ms = self.first_build_ms(config)?;
        let (matcher, build_ms) = self.build(map, config)?;
        let mut figures = Figures {
            start_ms: milliseconds(start),
            build_ms,
            good_guesses: self.aligns(&matcher, scans, GOOD, GOOD_ALIGNS)?,
            bad_guesses: self.aligns(&matcher, scans, BAD, BAD_ALIGNS)?,
            search: self.searches(&matcher)?,
            peak_gpu_memory_bytes: matcher.info().peak_gpu_memory_bytes,
            peak_host_memory_bytes: host::peak_bytes(),
            first_build_ms,
            paced: Some(self.paced(&matcher, PACED_ALIGNS)?),
            paced_while_busy: gpu
                .as_ref()
                .map(|_| self.while_busy(&matcher, config))
                .transpose()?,
            sm_sweep: gpu
                .as_ref()
                .filter(|card| card.sm_count > 0)
                .map_or(Ok(Vec::new()), |card| self.sm_sweep(card, config))?,
            scan_sweep: Vec::new(),
            map_sweep: Vec::new(),
            gpu,
        };
        drop(matcher);
        let is_swept =
            |factor: f64, points: usize| factor * points as f64 <= MAX_SWEPT_POINTS as f64;
        for factor in
            SCAN_FACTORS.into_iter().filter(|&factor| is_swept(factor, mean_points(scans)))
        {
            let scans = self.workload.resized_scans(factor);
            figures.scan_sweep.extend(self.step(mean_points(&scans), map, &scans, config)?);
        }
        for copies in MAP_COPIES.into_iter().filter(|&n| is_swept(n as f64, map.points().len())) {
            let map = self.workload.repeated_map(copies);
            figures.map_sweep.extend(self.step(map.points().len(), &map, scans, config)?);
        }
        Ok(figures)
    }

    /// Powers of two, and then all that may be used.
    fn sm_sweep(&mut self, card: &Card, config: &Config) -> Result<Vec<Step>> {
        let (Workload { map, scans, .. }, mut steps) = (self.workload, Vec::<Step>::new());
        let most = card.confined_to_sms.unwrap_or(card.sm_count);
        let fewer = (0..16).map(|power| 1 << power).take_while(|&count| count < most);
        for sm_count in fewer.map(Some).chain([config.sm_count]) {
            let mut config = config.clone();
            config.sm_count = sm_count;
            // The driver may give more than was asked for.
            let given = Matcher::empty(&config)?.info().confinement;
            let size = given.map_or(card.sm_count, |(_, count)| count) as usize;
            if steps.iter().all(|step| step.size != size) {
                steps.extend(self.step(size, map, scans, &config)?);
            }
        }
        Ok(steps)
    }

    /// None if it does not fit in the card or the budget.
    fn step(
        &mut self,
        size: usize,
        map: &Cloud,
        scans: &[Posed],
        config: &Config,
    ) -> Result<Option<Step>> {
        let step = self.build(map, config).and_then(|(matcher, build_ms)| {
            let good_guesses = self.aligns(&matcher, scans, GOOD, SWEPT_ALIGNS)?;
            let info = matcher.info();
            Ok(Step {
                size,
                sm_confinement: info.confinement.map(|(means, _)| means.as_str().into()),
                build_ms,
                good_guesses,
                peak_gpu_memory_bytes: info.peak_gpu_memory_bytes,
            })
        });
        if matches!(step, Err(Error::GpuMemory { .. })) { Ok(None) } else { step.map(Some) }
    }

    /// From the map's file, reading it included, at the resolution that the user has left or set.
    /// None if there is no file that can be read again.
    fn first_build_ms(&self, config: &Config) -> Result<Option<f64>> {
        let (folder, mut config) = (tempfile::tempdir().ok(), config.clone());
        let simulated = || {
            let path = folder.as_ref()?.path().join("map.pcd");
            write_cloud(&path, &self.workload.map).ok().map(|_| path)
        };
        let path = self.workload.map_path.clone().or_else(simulated).filter(|path| path.is_file());
        config.resolution_m = self.asked_resolution_m;
        let info = path.map(|path| Matcher::open(path, &config).map(|it| it.info())).transpose()?;
        Ok(info.map(|info| milliseconds(info.read + info.build)))
    }

    /// The last matcher, and the median time.
    fn build(&mut self, map: &Cloud, config: &Config) -> Result<(Matcher, f64)> {
        let mut times_ms = Vec::new();
        let last = self.repeat(BUILDS, |_| {
            let matcher = Matcher::new(map, config)?;
            times_ms.push(milliseconds(matcher.info().build));
            Ok(matcher)
        })?;
        Ok((last, percentile(&times_ms, 0.5)))
    }

    fn aligns(
        &mut self,
        matcher: &Matcher,
        scans: &[Posed],
        offset: Offset,
        repeats: Repeats,
    ) -> Result<Trials> {
        let options = &self.workload.options;
        let align = |posed: &Posed, run| {
            matcher.align_with(&posed.scan, &posed.guess(offset, run), options)
        };
        // Untimed: a first align may grow its buffers.
        matcher.align_with(&scans[0].scan, &scans[0].map_from_scan, options)?;
        self.trials(scans, repeats, align)
    }

    /// As a robot aligns: each raw sweep finds the card idle, and the caches cold.
    fn paced(&mut self, matcher: &Matcher, repeats: Repeats) -> Result<Trials> {
        let (sweeps, options) = (self.workload.raw_sweeps(), &self.workload.options);
        matcher.align_with(&sweeps[0].scan, &sweeps[0].map_from_scan, options)?;
        self.trials(sweeps, repeats, |posed, run| {
            std::thread::sleep(PERIOD);
            matcher.align_with(&posed.scan, &posed.guess(GOOD, run), options)
        })
    }

    /// The same, while another matcher searches on the card without a pause.
    fn while_busy(&mut self, matcher: &Matcher, config: &Config) -> Result<Trials> {
        let (Workload { map, scans, .. }, is_over) = (self.workload, AtomicBool::new(false));
        let (other, anywhere) = (Matcher::new(map, config)?, SearchOptions::default());
        let go_on = |_| {
            if is_over.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let search = || -> Result<()> {
            loop {
                other.search_with_progress(&scans[0].scan, &anywhere, &mut &go_on)?;
            }
        };
        std::thread::scope(|scope| {
            let searching = scope.spawn(search);
            let trials = self.paced(matcher, BUSY_ALIGNS);
            is_over.store(true, Relaxed);
            match searching.join() {
                Ok(Err(error)) if !matches!(error, Error::Cancelled) => Err(error),
                _ => trials,
            }
        })
    }

    fn searches(&mut self, matcher: &Matcher) -> Result<Option<Trials>> {
        let Workload { scans, options, .. } = self.workload;
        let limit = options.time_limit.unwrap_or(SEARCH_LIMIT);
        let mut anywhere = SearchOptions::default();
        anywhere.align = options.clone();
        anywhere.align.time_limit = Some(limit);
        let trials =
            self.trials(scans, SEARCHES, |posed, _| matcher.search(&posed.scan, &anywhere))?;
        Ok((trials.worst_ms < milliseconds(limit) || trials.successes > 0).then_some(trials))
    }

    fn trials(
        &mut self,
        scans: &[Posed],
        repeats: Repeats,
        localize: impl Fn(&Posed, usize) -> Result<Alignment>,
    ) -> Result<Trials> {
        let (mut times_ms, mut successes, mut trusted_wrong) = (Vec::new(), 0, 0);
        self.repeat(repeats, |run| {
            let posed = &scans[run % scans.len()];
            let found = localize(posed, run)?;
            times_ms.push(milliseconds(found.elapsed));
            if found.is_localized() {
                successes += usize::from(posed.is_within(&found.map_from_scan, 0.1, 1.0));
                trusted_wrong += usize::from(!posed.is_within(&found.map_from_scan, 0.5, 5.0));
            }
            Ok(())
        })?;
        let [median_ms, p99_ms, worst_ms] =
            [0.5, 0.99, 1.0].map(|share| percentile(&times_ms, share));
        Ok(Trials { runs: times_ms.len(), successes, trusted_wrong, median_ms, p99_ms, worst_ms })
    }

    /// Runs `work` at least once, and gives its last result.
    fn repeat<T>(
        &mut self,
        repeats: Repeats,
        mut work: impl FnMut(usize) -> Result<T>,
    ) -> Result<T> {
        let (began, mut runs) = (Instant::now(), 0);
        loop {
            let result = work(runs)?;
            runs += 1;
            if runs == repeats.most
                || began.elapsed().as_secs_f64() >= repeats.time_share * self.seconds
            {
                self.done += repeats.time_share;
                _ = self.progress.show(self.done.min(1.0));
                return Ok(result);
            }
        }
    }
}

fn percentile(times_ms: &[f64], share: f64) -> f64 {
    quantile(times_ms.iter().copied(), share).unwrap_or(f64::NAN)
}

//! Aligns as a robot makes them: a different raw sweep every 100 ms, with default settings.
//!
//! `cargo bench --bench robot [-- gpu|cpu] [RUNS] [sweeps|device|busy|threads|cases|build…]`. Every
//! pose that is timed is checked. `cases` and `build` need the folder of real data. `write` saves the
//! sweeps in `target/sweeps`, for `vgicp.py`.

#[path = "../tests/common/mod.rs"]
mod common;

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use common::cases::{Case, Pose, city, config, guess, is_right};
use common::timed::{CASES, TimedCase, median};
use cudarc::driver::CudaContext;
use ndt_match::sim::{Lidar, Rng, Scene};
use ndt_match::{
    AlignOptions, Alignment, Backend, Config, DevicePoints, Matcher, Points, Scalar, io,
};

const PERIOD: Duration = Duration::from_millis(100);
/// More than any cache holds.
const SWEEPS: u64 = 50;

struct Sweep {
    /// x, y, z and intensity, as a driver gives them.
    rows: Vec<[f32; 4]>,
    truth: Pose,
    guess: Pose,
}

impl Sweep {
    fn points(&self) -> Points<'_> {
        Points::from_bytes(bytemuck::cast_slice(&self.rows), self.rows.len(), 16, Scalar::F32)
            .unwrap()
    }
}

struct Bench {
    street: Case,
    sweeps: Vec<Sweep>,
    config: Config,
    runs: usize,
}

impl Bench {
    fn new(config: Config, runs: usize) -> Self {
        let (scene, rng) = (Scene::street(1).with_cars(6, 1), &mut Rng::new(1));
        let street = Case::simulated("street", &scene, &Lidar::RINGS_64, 0.3, SWEEPS);
        let sweeps = street.scans.iter().map(|(scan, truth)| Sweep {
            rows: scan
                .points()
                .iter()
                .map(|[x, y, z]| [x, y, z, 1.0].map(|it| it as f32))
                .collect(),
            truth: *truth,
            guess: guess(truth, 0.3, 1.0, rng),
        });
        Self { sweeps: sweeps.collect(), street, config, runs }
    }

    /// Prints a row, and gives its median. `align` gives a result and its truth.
    fn row(&self, name: &str, period: Duration, align: impl Fn(usize) -> (Alignment, Pose)) -> f64 {
        let (mut times_ms, mut successes) = (Vec::new(), 0);
        for run in 0..if period.is_zero() { 10 * self.runs } else { self.runs } {
            std::thread::sleep(period);
            let began = Instant::now();
            let (found, truth) = align(run);
            times_ms.push(1e3 * began.elapsed().as_secs_f64());
            successes +=
                usize::from(found.is_localized() && is_right(&found.map_from_scan, &truth));
        }
        let first_ms = times_ms[0];
        times_ms.sort_by(f64::total_cmp);
        let [median_ms, p99_ms] = [50, 99].map(|rank| times_ms[(rank * times_ms.len() - 1) / 100]);
        let (pace, runs) =
            (if period.is_zero() { "back to back" } else { "10 Hz" }, times_ms.len());
        println!(
            "| {name}, {pace} | {median_ms:.3} | {p99_ms:.3} | {first_ms:.3} | {successes} of {runs} |"
        );
        median_ms
    }

    fn sweeps(&self, name: &str, matcher: &Matcher, period: Duration) -> f64 {
        self.row(name, period, |run| {
            let sweep = &self.sweeps[run % self.sweeps.len()];
            (matcher.align(sweep.points(), &sweep.guess).unwrap(), sweep.truth)
        })
    }

    fn matcher(&self, threads: Option<usize>) -> Matcher {
        let mut config = self.config.clone();
        config.threads = threads;
        Matcher::new(&self.street.map, &config).unwrap()
    }

    fn on_device(&self) {
        let (matcher, options) = (self.matcher(None), AlignOptions::default());
        let stream =
            CudaContext::new(matcher.info().device.unwrap().index).unwrap().default_stream();
        let copy = |sweep: &Sweep| stream.clone_htod(sweep.rows.as_flattened()).unwrap();
        let slices = Vec::from_iter(self.sweeps.iter().map(copy));
        for period in [PERIOD, Duration::ZERO] {
            self.row("Raw sweep, on the device", period, |run| {
                let (slice, sweep) =
                    (&slices[run % slices.len()], &self.sweeps[run % slices.len()]);
                let points = DevicePoints::from_slice(slice, 4).unwrap();
                (matcher.align_device(&points, &sweep.guess, &options).unwrap(), sweep.truth)
            });
        }
    }

    /// Beside another matcher that searches without a pause.
    fn busy(&self) {
        let (other, is_over) = (self.matcher(None), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    other.search(self.sweeps[0].points(), &Default::default()).unwrap();
                }
            });
            self.sweeps("Raw sweep, beside searches", &self.matcher(None), PERIOD);
            is_over.store(true, Relaxed);
        });
    }

    fn threads(&self) {
        let cores = ndt_match::default_threads();
        let counts = [1, 2, 4, 16].into_iter().filter(|&count| count <= cores);
        let time_ms = |count| {
            self.sweeps(&format!("Raw sweep, {count} threads"), &self.matcher(Some(count)), PERIOD)
        };
        let times_ms = Vec::from_iter(counts.map(time_ms));
        let gains = Vec::from_iter(times_ms.iter().map(|time_ms| times_ms[0] / time_ms));
        println!("| Their gains | {gains:.2?} | | | |");
    }

    fn cases(&self, data: &Path) {
        for (name, ..) in &CASES[..3] {
            let case = TimedCase::new(data, name);
            let matcher = case.matcher(&case.config(self.config.backend, self.config.threads));
            for period in [PERIOD, Duration::ZERO] {
                self.row(name, period, |run| {
                    let guess = &case.near_guesses[run % case.near_guesses.len()];
                    (matcher.align(&case.scan, guess).unwrap(), case.truth)
                });
            }
        }
    }

    fn write(&self, folder: &Path) {
        std::fs::create_dir_all(folder).unwrap();
        io::write_cloud(folder.join("map.pcd"), &self.street.map).unwrap();
        for (index, Sweep { rows, truth, guess }) in self.sweeps.iter().enumerate() {
            let poses = [truth, guess].map(|pose| pose.to_homogeneous().transpose());
            let write =
                |end: &str, bytes| std::fs::write(folder.join(format!("{index:02}.{end}")), bytes);
            write("bin", bytemuck::cast_slice::<_, u8>(rows)).unwrap();
            write("poses", bytemuck::cast_slice(&poses.map(<[[f64; 4]; 4]>::from))).unwrap();
        }
    }
}

/// The command's own figures for city, each from a new process. Of seven, the 99th percentile is the worst.
fn first_builds(data: &Path, backend: Backend) {
    let folder = tempfile::tempdir().unwrap();
    let (map, kitti07) = (folder.path().join("city.pcd"), data.join("kitti07"));
    io::write_cloud(&map, &city(data).into()).unwrap();
    let run = |_| {
        let command =
            std::env::var_os("NDT_MATCH_BIN").unwrap_or(env!("CARGO_BIN_EXE_ndt-match").into());
        let mut command = Command::new(command);
        command
            .args([&map, &kitti07.join("scan.pcd")])
            .arg("--guess")
            .arg(kitti07.join("truth.txt"));
        let output = command.args(["--json", "--backend", backend.as_str()]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["timing_ms"].take()
    };
    let timings = Vec::from_iter((0..7).map(run));
    for stage in timings[0].as_object().unwrap().keys() {
        let times_ms = || timings.iter().filter_map(|timing| timing[stage].as_f64());
        let (worst_ms, first_ms) = (times_ms().fold(0.0, f64::max), &timings[0][stage]);
        println!(
            "| city by the command, `{stage}` | {:.1} | {worst_ms:.1} | {first_ms} | 7 of 7 |",
            median(times_ms())
        );
    }
}

fn main() {
    let (mut config, mut runs, mut parts) = (config(Backend::Auto), 200, Vec::new());
    for word in std::env::args().skip(1).filter(|word| !word.starts_with('-')) {
        match (word.parse(), word.parse()) {
            (Ok(backend), _) => config.backend = backend,
            (_, Ok(count)) => runs = count,
            _ => parts.push(word),
        }
    }
    let bench = Bench::new(config, runs);
    if parts == ["write"] {
        return bench.write(Path::new("target/sweeps"));
    }
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let info = bench.matcher(None).info();
    let rows = median(bench.sweeps.iter().map(|sweep| sweep.rows.len() as f64));
    println!(
        "Sweeps of {rows} points, at a resolution of {} m; {}",
        info.resolution_m, info.cpu_vectors
    );
    let name = info.device.as_ref().map_or("CPU", |device| &device.name);
    println!(
        "\n| {name}, ms | Median | 99th percentile | First | Successes |\n|---|--:|--:|--:|--:|"
    );
    for period in [PERIOD, Duration::ZERO].into_iter().filter(|_| wants("sweeps")) {
        bench.sweeps("Raw sweep", &bench.matcher(None), period);
    }
    match info.device {
        Some(_) => {
            wants("device").then(|| bench.on_device());
            wants("busy").then(|| bench.busy());
        }
        None => _ = wants("threads").then(|| bench.threads()),
    }
    if let Some(data) = common::real_data() {
        wants("cases").then(|| bench.cases(&data));
        wants("build").then(|| first_builds(&data, info.backend));
    }
}

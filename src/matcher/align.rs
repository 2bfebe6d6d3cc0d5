//! Aligning and searching: checks the input, and gives `localize` a session on a back end that
//! works.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use nalgebra::Isometry3;

use super::Matcher;
use crate::base::alignment::Alignment;
use crate::base::config::{AlignOptions, SearchOptions, check_guess};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::progress::{OnProgress, ignore_progress, report};
use crate::base::threads::lock;
use crate::localize::align::Aligner;
use crate::localize::evidence::Probes;
use crate::localize::parameters::Parameters;
use crate::localize::prior::Prior;
use crate::localize::report::Context;
use crate::localize::search::Search;
use crate::localize::verdict::Trial;
use crate::map::block::{Block, Window, block_size_m};
use crate::map::view::{SLACK_BLOCKS, View};
use crate::ndt::downsample::downsample;
use crate::ndt::engine::{Engine, Session};
use crate::ndt::scan::LocalScan;

/// The most scans of a batch that are aligned at once.
const MAX_BATCH_WORKERS: usize = 16;
/// A stated prior that reaches farther than this takes a search.
const LOCAL_REACH_CELLS: f64 = 4.0;

/// One scan, and how it is to be aligned.
pub(super) struct Task<'a> {
    pub scan: LocalScan<'a>,
    options: &'a AlignOptions,
    resolution_m: f64,
    began: Instant,
}

impl Task<'_> {
    fn deadline(&self) -> Option<Instant> {
        self.began.checked_add(self.options.time_limit?)
    }

    pub(super) fn aligner<'s>(&self, session: &'s mut dyn Session) -> Aligner<'s> {
        Aligner::new(session, &self.scan, self.resolution_m, self.options, self.deadline())
    }

    pub(super) fn prior(&self, guess: &Isometry3<f64>) -> Prior {
        let (covariance, offset_m) =
            (self.options.guess_covariance.as_ref(), guess.rotation * self.scan.pivot_m);
        Prior::guess(self.scan.map_from_pivot(guess), covariance, &offset_m, self.resolution_m)
    }

    /// Whether a prior is too wide for the seeds around a guess, and takes a search.
    pub(super) fn needs_search(&self, prior: &Prior) -> bool {
        let is_wide =
            prior.reach_m().is_some_and(|reach_m| reach_m > LOCAL_REACH_CELLS * self.resolution_m);
        !prior.has_guess() || (is_wide && self.options.max_iterations > 0)
    }

    pub(super) fn context(&self, view: &View) -> Context {
        let max_iterations = self.options.max_iterations;
        Context { pivot_m: self.scan.pivot_m, backend: view.backend, max_iterations }
    }

    pub(super) fn judge(&self, trial: &Trial, view: &View) -> Alignment {
        let mut alignment = trial.alignment(self.context(view), &Parameters::FITTED);
        if self.options.scores {
            let map_from_pivot = self.scan.map_from_pivot(&alignment.map_from_scan);
            alignment.scores =
                Some(view.scores(downsample(&self.scan).all_points_m(), &map_from_pivot));
        }
        Alignment { elapsed: self.began.elapsed(), ..alignment }
    }
}

impl Matcher {
    /// Scan-to-map [NDT registration](crate::ndt) from an initial guess at `map_from_scan`,
    /// with default options.
    ///
    /// A poor match is no error: see the result's [`status`](Alignment::status).
    #[doc(alias("registration", "register", "initial guess", "scan matching"))]
    pub fn align<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        guess: &Isometry3<f64>,
    ) -> Result<Alignment> {
        self.align_with(scan, guess, &AlignOptions::default())
    }

    /// As [`align`](Self::align), with options.
    pub fn align_with<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        guess: &Isometry3<f64>,
        options: &AlignOptions,
    ) -> Result<Alignment> {
        let task = self.task(scan.into(), [guess], options)?;
        let (trial, view) = self.trial(&task, &task.prior(guess), &mut ignore_progress)?;
        Ok(task.judge(&trial, &view))
    }

    /// Aligns one scan from each of many guesses, sooner than a loop would. The results are in
    /// order, and each one's `elapsed`, like the time limit, counts from the start of the call.
    pub fn align_guesses<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        guesses: &[Isometry3<f64>],
        options: &AlignOptions,
    ) -> Result<Vec<Alignment>> {
        let task = self.task(scan.into(), guesses, options)?;
        let priors: Vec<_> = guesses.iter().map(|guess| task.prior(guess)).collect();
        if priors.iter().any(|prior| task.needs_search(prior)) {
            let trials = priors.iter().map(|prior| self.trial(&task, prior, &mut ignore_progress));
            return trials
                .map(|tried| tried.map(|(trial, view)| task.judge(&trial, &view)))
                .collect();
        }
        let guesses: Vec<_> = priors.iter().map(|prior| prior.centre).collect();
        let block = |guess: &Isometry3<f64>| self.map.block_at(&guess.translation.vector);
        self.engines.with_fallback(|engine| {
            let mut alignments = Vec::with_capacity(guesses.len());
            while let rest @ [first, ..] = &guesses[alignments.len()..] {
                let view = self.map.view(block(first), SLACK_BLOCKS, engine)?;
                let served = &rest[..rest
                    .iter()
                    .take_while(|guess| view.serves(block(guess), SLACK_BLOCKS))
                    .count()];
                let mut session = view.pyramid.session(&task.scan)?;
                let mut aligner = task.aligner(&mut *session);
                for first in aligner.register_each(served)? {
                    let prior = priors[alignments.len()].clone();
                    alignments.push(task.judge(&aligner.continue_from(prior, first)?, &view));
                }
            }
            Ok(alignments)
        })
    }

    /// Aligns many scans, each from its own guess, several at a time. The results are in order.
    pub fn align_scans(
        &self,
        scans: &[(Points<'_>, Isometry3<f64>)],
        options: &AlignOptions,
    ) -> Vec<Result<Alignment>> {
        let (waiting, done) = (Mutex::new(scans.iter().enumerate()), Mutex::new(Vec::new()));
        let work = || {
            let next = || lock(&waiting).next();
            while let Some((index, (scan, guess))) = next() {
                let result = self.align_with(*scan, guess, options);
                lock(&done).push((index, result));
            }
        };
        // Not on the pool: its threads must never wait for a map that one of them is building.
        std::thread::scope(|scope| {
            let workers =
                if self.map.is_whole() { self.threads().count().min(MAX_BATCH_WORKERS) } else { 1 };
            for _ in 1..workers.min(scans.len()) {
                // Should a thread not start, the others do its share.
                drop(std::thread::Builder::new().spawn_scoped(scope, work));
            }
            work();
        });
        let mut done = std::mem::take(&mut *lock(&done));
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    }

    /// Global localization: finds a scan's pose with no initial guess, or with a position alone.
    /// The result is the same on every run.
    #[doc(alias("relocalization", "global localization"))]
    pub fn search<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        options: &SearchOptions,
    ) -> Result<Alignment> {
        self.search_with_progress(scan, options, &mut ignore_progress)
    }

    /// As [`search`](Self::search), with reports that can cancel it.
    pub fn search_with_progress<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        options: &SearchOptions,
        on_progress: OnProgress<'_>,
    ) -> Result<Alignment> {
        options.check()?;
        // With no guess, only a flat scan has a height to keep, which is its map's.
        let align = AlignOptions { guess_covariance: None, ..options.align.clone() };
        let mut task = self.task(scan.into(), [], &align)?;
        let unheld = AlignOptions { planar: false, ..align.clone() };
        if options.around.is_none() && !task.scan.is_flat {
            task.options = &unheld;
        }
        let prior = self.search_prior(&task, options.around);
        let (trial, view) = self.trial(&task, &prior, on_progress)?;
        Ok(task.judge(&trial, &view))
    }

    pub(super) fn search_prior(
        &self,
        task: &Task<'_>,
        around: Option<(Isometry3<f64>, f64)>,
    ) -> Prior {
        let resolution_m = self.resolution_m();
        if let Some((guess, radius_m)) = around {
            // The heading is unknown, so a stated viewpoint can be anywhere on a circle.
            let lever_m =
                task.options.viewpoint_m.map_or(0.0, |at_m| (guess.rotation * at_m).xy().norm());
            return Prior::disc(
                task.scan.map_from_pivot(&guess),
                radius_m + 2.0 * lever_m,
                resolution_m,
            );
        }
        // Each cell is at most its own square of floor.
        let map = self.map.tiled_map();
        let by_blocks = || map.occupied().len() as f64 * block_size_m(resolution_m).powi(2);
        let area_m2 =
            map.size().map_or_else(by_blocks, |size| size.cells as f64 * resolution_m.powi(2));
        Prior::anywhere((area_m2 / std::f64::consts::PI).sqrt(), resolution_m)
    }

    /// The hypotheses under any prior, and the view that the best was found in.
    pub(super) fn trial(
        &self,
        task: &Task<'_>,
        prior: &Prior,
        on_progress: OnProgress<'_>,
    ) -> Result<(Trial, Arc<View>)> {
        self.engines.with_fallback(|engine| {
            let search = task
                .needs_search(prior)
                .then(|| self.sweep(task, prior, engine, on_progress))
                .transpose()?;
            let view = self.view_at(&search.as_ref().map_or(prior.centre, Search::best), engine)?;
            let mut session = view.pyramid.session(&task.scan)?;
            let mut aligner = task.aligner(&mut *session);
            let trial = match search {
                Some(search) => search.finish(&mut aligner)?,
                None => aligner.align(prior.clone())?,
            };
            drop(session);
            Ok((trial, view))
        })
    }

    /// Takes a search through every window of its area.
    fn sweep(
        &self,
        task: &Task<'_>,
        prior: &Prior,
        engine: &dyn Engine,
        on_progress: OnProgress<'_>,
    ) -> Result<Search> {
        let keeps_height =
            (task.options.planar || task.scan.is_flat) && !prior.allows_upside_down();
        let mut search = Search::new(
            &task.scan,
            prior.clone(),
            keeps_height,
            self.resolution_m(),
            task.deadline(),
        );
        let whole = self.map.whole(engine)?;
        let centres = if whole.is_some() { vec![[0; 2]] } else { self.window_centres(&search) };
        let passes = if prior.allows_upside_down() { 2 } else { 1 };
        for pass in 0..passes {
            if pass > 0 && !search.turn_over(&task.scan) {
                break;
            }
            for (index, &centre) in (pass * centres.len()..).zip(&centres) {
                if search.is_out_of_time() {
                    break;
                }
                let view = whole.clone().map_or_else(|| self.map.view(centre, 0, engine), Ok)?;
                let mut positions = search.positions(&view.submap.slices());
                positions
                    .retain(|position_m| view.serves(self.map.block_at(position_m), SLACK_BLOCKS));
                let mut on_share = |done: f64| {
                    on_progress((index as f64 + done) / (passes * centres.len()) as f64)
                };
                let mut session = view.pyramid.session(&task.scan)?;
                search.run(&mut task.aligner(&mut *session), &positions, &mut on_share)?;
            }
        }
        report(on_progress, 1.0)?;
        Ok(search)
    }

    pub(super) fn view_at(&self, pose: &Isometry3<f64>, engine: &dyn Engine) -> Result<Arc<View>> {
        self.map.view(self.map.block_at(&pose.translation.vector), SLACK_BLOCKS, engine)
    }

    /// Whether each row of a scan lies on the map at a pose, by the rule that
    /// [`inlier_share`](crate::Measures::inlier_share) applies to a sample. It runs on the CPU, and
    /// is for display.
    pub fn inliers<'a>(
        &self,
        scan: impl Into<Points<'a>>,
        map_from_scan: &Isometry3<f64>,
    ) -> Result<Vec<bool>> {
        check_guess(map_from_scan)?;
        let scan = LocalScan::new(scan.into(), &AlignOptions::default(), self.resolution_m())?;
        let pose = scan.map_from_pivot(map_from_scan);
        let view = self.engines.with_fallback(|engine| self.view_at(&pose, engine))?;
        let vectors = view.correspond(&scan, &pose);
        let probes = Probes::new(&vectors, self.resolution_m());
        Ok(probes.hits().into_iter().take(scan.rows()).collect())
    }

    /// The centres of windows that together serve every block to be searched.
    fn window_centres(&self, search: &Search) -> Vec<Block> {
        let near = |(centre_m, radius_m): (nalgebra::Vector3<f64>, f64)| {
            Window::near(centre_m.xy().into(), radius_m, self.resolution_m())
        };
        let area = search.area().map_or(Window::ALL, near);
        let pitch = 2 * SLACK_BLOCKS + 1;
        let blocks =
            self.map.tiled_map().occupied().into_iter().filter(|&block| area.contains(block));
        let centres = blocks.map(|block| {
            block.map(|index| (index - index.rem_euclid(pitch)).saturating_add(SLACK_BLOCKS))
        });
        centres.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(super) fn task<'a, 'g>(
        &self,
        scan: Points<'a>,
        guesses: impl IntoIterator<Item = &'g Isometry3<f64>>,
        options: &'a AlignOptions,
    ) -> Result<Task<'a>> {
        let began = Instant::now();
        options.check()?;
        guesses.into_iter().try_for_each(check_guess)?;
        Ok(Task {
            scan: LocalScan::new(scan, options, self.resolution_m())?,
            options,
            resolution_m: self.resolution_m(),
            began,
        })
    }
}

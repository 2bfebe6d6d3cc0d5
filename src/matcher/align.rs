//! Aligning and searching: checks the input, and gives `localize` a session on a back end that
//! works.

use std::sync::{Arc, Mutex};

use nalgebra::Isometry3;

use super::Matcher;
use super::task::{Task, Tried};
use crate::base::alignment::Alignment;
use crate::base::config::{AlignOptions, SearchOptions, check_guess};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::progress::{OnProgress, ignore_progress};
use crate::base::threads::lock;
use crate::localize::evidence::Probes;
use crate::localize::prior::Prior;
use crate::map::block::block_size_m;
use crate::map::residents::Role;
use crate::map::view::{SLACK_BLOCKS, View};
use crate::ndt::engine::Engine;
use crate::ndt::scan::LocalScan;

/// The most scans of a batch that are aligned at once.
const MAX_BATCH_WORKERS: usize = 16;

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
        self.align_task(&self.task(scan.into(), [guess], options)?, guess)
    }

    pub(super) fn align_task(&self, task: &Task<'_>, guess: &Isometry3<f64>) -> Result<Alignment> {
        let tried = self.trial(task, &task.prior(guess), &mut ignore_progress)?;
        Ok(task.judge(&tried))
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
            return trials.map(|tried| tried.map(|tried| task.judge(&tried))).collect();
        }
        let guesses: Vec<_> = priors.iter().map(|prior| prior.centre).collect();
        let block = |guess: &Isometry3<f64>| self.map.block_at(&guess.translation.vector);
        self.run_task(&task, |engine| {
            let mut alignments = Vec::with_capacity(guesses.len());
            while let rest @ [first, ..] = &guesses[alignments.len()..] {
                let view = self.view_at(first, engine)?;
                let served = &rest[..rest
                    .iter()
                    .take_while(|guess| view.serves(block(guess), SLACK_BLOCKS))
                    .count()];
                let mut session = task.session(&view)?;
                let mut aligner = task.aligner(&mut *session, None);
                for first in aligner.register_each(served)? {
                    let prior = priors[alignments.len()].clone();
                    let trial = aligner.continue_from(prior, first)?;
                    alignments.push(task.judge(&Tried::new(trial, &view)));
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
        let align = |(scan, guess): &(Points<'_>, _)| self.align_with(*scan, guess, options);
        if self.is_windowed() {
            scans.iter().map(align).collect()
        } else {
            self.at_once(scans, align)
        }
    }

    /// Does `work`, which aligns, on several items at a time. The results are in order.
    pub(crate) fn at_once<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> R + Sync,
    ) -> Vec<R> {
        let (waiting, done) = (Mutex::new(items.iter().enumerate()), Mutex::new(Vec::new()));
        let work = || {
            let next = || lock(&waiting).next();
            while let Some((index, item)) = next() {
                let result = work(item);
                lock(&done).push((index, result));
            }
        };
        // Not on the pool: its threads must never wait for a map that one of them is building.
        std::thread::scope(|scope| {
            for _ in 1..self.threads().count().min(MAX_BATCH_WORKERS).min(items.len()) {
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
        Ok(task.judge(&self.trial(&task, &prior, on_progress)?))
    }

    pub(super) fn search_prior(
        &self,
        task: &Task<'_>,
        around: Option<(Isometry3<f64>, f64)>,
    ) -> Prior {
        let resolution_m = self.resolution_m();
        if let Some((guess, radius_m)) = around {
            // The heading is unknown, so a stated viewpoint can be anywhere on a circle.
            let lever_m = if task.scan.has_viewpoint {
                (guess.rotation * task.scan.pivot_m).xy().norm()
            } else {
                0.0
            };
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

    /// The hypotheses under any prior.
    pub(super) fn trial(
        &self,
        task: &Task<'_>,
        prior: &Prior,
        on_progress: OnProgress<'_>,
    ) -> Result<Tried> {
        self.run_task(task, |engine| {
            if task.needs_search(prior) {
                return self.run_search(task, prior, engine, on_progress);
            }
            self.local_trial(task, prior, engine)
        })
    }

    /// The hypotheses under a prior that takes no search.
    pub(super) fn local_trial(
        &self,
        task: &Task<'_>,
        prior: &Prior,
        engine: &dyn Engine,
    ) -> Result<Tried> {
        let view = self.view_at(&prior.centre, engine)?;
        let trial = task.aligner(&mut *task.session(&view)?, None).align(prior.clone())?;
        Ok(Tried::new(trial, &view))
    }

    pub(super) fn view_at(&self, pose: &Isometry3<f64>, engine: &dyn Engine) -> Result<Arc<View>> {
        self.map.view(self.map.block_at(&pose.translation.vector), Role::InUse, engine)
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
        let view = self.on_engine(|engine| self.view_at(&pose, engine))?;
        let vectors = view.correspond(&scan, &pose);
        let probes = Probes::new(&vectors, self.resolution_m());
        Ok(probes.hits().into_iter().take(scan.rows()).collect())
    }
}

//! One scan's alignment: its checked input, the engine that it gets, and its result.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::time::Instant;

use nalgebra::Isometry3;

use super::Matcher;
use crate::base::alignment::Alignment;
use crate::base::config::{AlignOptions, Backend, check_guess};
use crate::base::error::{Error, Result};
use crate::base::points::Points;
use crate::base::threads::Threads;
use crate::localize::align::Aligner;
use crate::localize::pacer::Pacer;
use crate::localize::parameters::Parameters;
use crate::localize::prior::Prior;
use crate::localize::report::Context;
use crate::localize::verdict::Trial;
use crate::map::view::View;
use crate::ndt::downsample::{all_points, downsample};
use crate::ndt::engine::{Engine, Session};
use crate::ndt::scan::LocalScan;

/// A stated prior that reaches farther than this takes a search.
const LOCAL_REACH_CELLS: f64 = 4.0;

/// One scan, and how it is to be aligned.
pub(super) struct Task<'a> {
    pub scan: LocalScan<'a>,
    pub options: &'a AlignOptions,
    /// Whether every pose that the scan allows is wanted, and not only the verdict.
    pub wants_modes: bool,
    resolution_m: f64,
    began: Instant,
    /// Whether the latest session lacked the memory for the scan.
    is_oversized: Cell<bool>,
    /// Why this scan alone went to the CPU.
    fallback: OnceCell<String>,
}

/// A task's hypotheses, and where they were found.
pub(super) struct Tried {
    pub trial: Trial,
    /// That of the best. A search that ran out of time has one only for the scores.
    pub view: Option<Arc<View>>,
    pub backend: Backend,
}

impl Tried {
    pub(super) fn new(trial: Trial, view: &Arc<View>) -> Self {
        Self { trial, view: Some(view.clone()), backend: view.backend }
    }
}

impl<'a> Task<'a> {
    pub(super) fn new(
        scan: LocalScan<'a>,
        options: &'a AlignOptions,
        resolution_m: f64,
        began: Instant,
    ) -> Self {
        let (is_oversized, fallback) = Default::default();
        Self { scan, options, wants_modes: false, resolution_m, began, is_oversized, fallback }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.began.checked_add(self.options.time_limit?)
    }

    pub(super) fn session<'v>(&'v self, view: &'v View) -> Result<Box<dyn Session + 'v>> {
        let session = view.pyramid.session(&self.scan);
        session.inspect_err(|error| self.is_oversized.set(error.is_out_of_memory()))
    }

    pub(super) fn aligner<'s>(
        &self,
        session: &'s mut dyn Session,
        pacer: Option<&'s Pacer<'s>>,
    ) -> Aligner<'s> {
        Aligner::new(session, &self.scan, self.resolution_m, self.options, self.deadline(), pacer)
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

    pub(super) fn context(&self, tried: &Tried) -> Context {
        let max_iterations = self.options.max_iterations;
        Context { pivot_m: self.scan.pivot_m, backend: tried.backend, max_iterations }
    }

    pub(super) fn judge(&self, tried: &Tried) -> Alignment {
        let mut alignment = tried.trial.alignment(self.context(tried), &Parameters::FITTED);
        if let Some(view) = tried.view.as_ref().filter(|_| self.options.scores) {
            let map_from_pivot = self.scan.map_from_pivot(&alignment.map_from_scan);
            let downsampled_m = downsample(&self.scan, &Threads::ALONE);
            let points_m = all_points(&self.scan, &downsampled_m, &Threads::ALONE).concat();
            alignment.scores = Some(view.scores(&points_m, &map_from_pivot));
        }
        let fallback = self.fallback.get().filter(|_| tried.backend == Backend::Cpu).cloned();
        Alignment { elapsed: self.began.elapsed(), fallback, ..alignment }
    }
}

impl Matcher {
    pub(super) fn task<'a, 'g>(
        &self,
        scan: Points<'a>,
        guesses: impl IntoIterator<Item = &'g Isometry3<f64>>,
        options: &'a AlignOptions,
    ) -> Result<Task<'a>> {
        let began = Instant::now();
        // The threads wake while the scan is surveyed.
        self.threads().wake(self.engines.current().threads_for(scan.len()));
        options.check()?;
        guesses.into_iter().try_for_each(check_guess)?;
        let scan = LocalScan::new(scan, options, self.resolution_m())?;
        Ok(Task::new(scan, options, self.resolution_m(), began))
    }

    /// As [`on_engine`](Self::on_engine). A scan that the GPU has no room for says nothing against
    /// the GPU, and goes to the CPU alone.
    pub(super) fn run_task<T>(
        &self,
        task: &Task<'_>,
        mut work: impl FnMut(&dyn Engine) -> Result<T>,
    ) -> Result<T> {
        self.on_engine(|engine| {
            let mut done = work(engine);
            let is_short = matches!(done, Err(Error::GpuMemory { .. })) && task.is_oversized.get();
            if is_short && self.map.shed(engine) {
                task.is_oversized.set(false);
                done = work(engine);
            }
            match (done, self.engines.fallback_engine()) {
                (Err(error), Some(cpu)) if task.is_oversized.take() => {
                    task.fallback.get_or_init(|| format!("for this scan, {error}"));
                    work(cpu)
                }
                (done, _) => done,
            }
        })
    }
}

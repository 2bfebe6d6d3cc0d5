//! Cuts a search's work into slices, between which it looks at the clock and reports its progress.
//!
//! A seed's result does not depend on its slice, so neither does a search that ends in time.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::time::Instant;

use super::fit::PROBES;
use crate::base::error::{Error, Result};
use crate::base::progress::is_past;
use crate::ndt::plan::Plan;

/// The shortest and the longest slice that is aimed at. The longest bounds the wait for a cancel.
const SLICE_S: [f64; 2] = [0.000_25, 0.05];
/// A slice is aimed at this share of the time left, since seeds differ in cost several times over.
const SLICE_SHARE: f64 = 0.125;
/// The most seeds of a slice, whose poses then stay in the cache.
const SLICE_SEEDS: usize = 4096;
/// Steps of under a microsecond between two looks at the clock.
const TICKS: u32 = 1024;
/// What a slow core takes for a seed's registration, and for its probes. Only a first slice goes by it.
const SEED_S: [f64; 2] = [0.000_1, 0.000_4];

pub(crate) struct Pacer<'a> {
    pub deadline: Option<Instant>,
    on_progress: &'a dyn Fn(f64) -> ControlFlow<()>,
    /// The stretch of the progress that the current window covers, and the share of it that is done.
    span: Cell<[f64; 2]>,
    done: Cell<f64>,
    /// What a seed took in each plan's latest slice.
    seed_s: RefCell<Vec<(Plan, f64)>>,
    ticks: Cell<u32>,
    is_out_of_time: Cell<bool>,
}

impl<'a> Pacer<'a> {
    pub(crate) fn new(
        deadline: Option<Instant>,
        on_progress: &'a dyn Fn(f64) -> ControlFlow<()>,
    ) -> Self {
        let (span, done, seed_s, ticks, is_out_of_time) = Default::default();
        Self { deadline, on_progress, span, done, seed_s, ticks, is_out_of_time }
    }

    /// Starts the `index`-th of `count` equal parts of the work.
    pub(crate) fn begin_part(&self, index: usize, count: usize) {
        self.span.set([index, index + 1].map(|index| index as f64 / count as f64));
        self.set_done(0.0);
    }

    pub(super) fn set_done(&self, share: f64) {
        let [first, last] = self.span.get();
        self.done.set(first + share * (last - first));
    }

    /// Fails with [`Error::Cancelled`] if the caller has cancelled, or if the time is up.
    pub(crate) fn check(&self) -> Result<()> {
        if (self.on_progress)(self.done.get()).is_break() {
            return Err(Error::Cancelled);
        }
        if is_past(self.deadline) { Err(self.time_out()) } else { Ok(()) }
    }

    /// [`check`](Self::check) for a tight loop.
    pub(super) fn tick(&self) -> Result<()> {
        self.ticks.set((self.ticks.get() + 1) % TICKS);
        if self.ticks.get() == 0 { self.check() } else { Ok(()) }
    }

    pub(crate) fn time_out(&self) -> Error {
        self.is_out_of_time.set(true);
        Error::Cancelled
    }

    /// Whether it was the clock that cancelled the work, and not the caller.
    pub(crate) fn is_out_of_time(&self) -> bool {
        self.is_out_of_time.get()
    }

    /// Gives `work` all the `seeds`, a slice at a time.
    pub(super) fn slices<T>(
        &self,
        plan: &Plan,
        mut seeds: &[T],
        mut work: impl FnMut(&[T]) -> Result<()>,
    ) -> Result<()> {
        let mut known = self.seed_s.borrow_mut();
        let index = known.iter().position(|(other, _)| other == plan).unwrap_or_else(|| {
            let probes = f64::from(plan.probes()) / f64::from(PROBES);
            known.push((*plan, SEED_S[0] + probes * SEED_S[1]));
            known.len() - 1
        });
        while !seeds.is_empty() {
            self.check()?;
            let (began, slice) = (Instant::now(), self.slice_s() / known[index].1);
            let (slice, rest) =
                seeds.split_at((slice as usize).clamp(1, seeds.len().min(SLICE_SEEDS)));
            work(slice)?;
            (known[index].1, seeds) = (began.elapsed().as_secs_f64() / slice.len() as f64, rest);
        }
        Ok(())
    }

    fn slice_s(&self) -> f64 {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let left_s = left.map_or(f64::INFINITY, |left| left.as_secs_f64());
        (SLICE_SHARE * left_s).clamp(SLICE_S[0], SLICE_S[1])
    }
}

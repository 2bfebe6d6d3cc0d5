//! A tracker's own threads. Both end with it.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use nalgebra::Vector3;

use super::clock::Tick;
use super::results::Tracked;
use super::scan_set::OwnedSet;
use super::sensors::Sensors;
use super::state::{Arrival, TrackerState};
use super::sweep_matcher::{Effort, Stop};
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::base::worker::Worker;
use crate::matcher::Matcher;

/// The most scans that wait for a recovery.
const MAX_WAITING: usize = 48;
/// A position is prefetched once it is this far from the last.
const PREFETCH_STEP_CELLS: f64 = 2.0;

/// Prefetches the map ahead of the sensor. No result depends on whether it is in time.
pub(super) struct MapPrefetcher {
    matcher: Arc<Matcher>,
    last_m: Option<Vector3<f64>>,
    thread: Option<(SyncSender<Vector3<f64>>, Worker<()>)>,
}

impl MapPrefetcher {
    pub fn new(matcher: Arc<Matcher>) -> Self {
        Self { matcher, last_m: None, thread: None }
    }

    pub fn prepare(&mut self, position_m: Vector3<f64>) {
        let step_m = PREFETCH_STEP_CELLS * self.matcher.resolution_m();
        let is_new = self.last_m.is_none_or(|last_m| (position_m - last_m).norm() > step_m);
        if !is_new || !self.matcher.is_windowed() {
            return;
        }
        if self.thread.as_ref().is_none_or(|(_, thread)| !thread.is_running()) {
            let (matcher, (sender, positions_m)) = (self.matcher.clone(), sync_channel(1));
            // Should either fail, the align that needs the window builds it, or reports why not.
            let work = move || positions_m.iter().for_each(|at_m| drop(matcher.prepare(&at_m)));
            self.thread =
                Worker::start("ndt-match-ahead", work).ok().map(|thread| (sender, thread));
        }
        if self.thread.as_ref().is_some_and(|(sender, _)| sender.try_send(position_m).is_ok()) {
            self.last_m = Some(position_m);
        }
    }
}

/// A copy of all that one scan brings.
pub(super) struct Job {
    pub set: OwnedSet,
    pub tick: Tick,
    pub sensors: Sensors,
}

impl Job {
    fn run(&self, state: &mut TrackerState, effort: Effort<'_>) -> Result<Tracked> {
        let scans = self.set.view(&state.options);
        let arrival = Arrival { scans: &scans, tick: self.tick, sensors: &self.sensors };
        state.step(arrival, effort, &mut Vec::new()).map_err(|stop| match stop {
            Stop::Failed(error) => error,
            Stop::Unaffordable => Error::Cancelled,
        })
    }
}

/// The scans that wait. None once the thread has caught up, or is no longer wanted.
type Backlog = Mutex<Option<VecDeque<Job>>>;

/// The state after the newest scan, and that scan's result.
type Recovered = (TrackerState, Result<Tracked>);

/// Tracking with no time limit, on a copy of the state: a scan that needs a search, and then those
/// that came meanwhile, until none waits. Dropping it cancels it.
pub(super) struct Recovery {
    backlog: Arc<Backlog>,
    thread: Worker<Recovered>,
}

impl Recovery {
    pub fn start(state: TrackerState, job: Job) -> Result<Self> {
        let backlog = Arc::new(Mutex::new(Some(VecDeque::new())));
        let shared = backlog.clone();
        let thread = Worker::start("ndt-match-search", move || catch_up(state, job, &shared))?;
        Ok(Self { backlog, thread })
    }

    pub fn is_orphaned(&self) -> bool {
        self.thread.is_orphaned()
    }

    /// False if the thread has caught up, and takes no more.
    pub fn offer(&self, job: impl FnOnce() -> Job) -> bool {
        let mut backlog = lock(&self.backlog);
        let Some(waiting) = &mut *backlog else { return false };
        // The first few give the velocity, and the rest can then be further apart.
        if waiting.len() == MAX_WAITING {
            let mut index = 0..;
            waiting.retain(|_| index.next().is_some_and(|index| index < 4 || index % 2 == 1));
        }
        waiting.push_back(job());
        true
    }

    /// None if it has not caught up by `deadline`. With no deadline it waits.
    pub fn wait(&self, deadline: Option<Instant>) -> Option<Result<Recovered>> {
        self.thread.wait(deadline)
    }
}

fn catch_up(mut state: TrackerState, mut job: Job, backlog: &Backlog) -> Recovered {
    let on_progress = |_| {
        if lock(backlog).is_some() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let (mut stride, mut behind) = (1, usize::MAX);
    loop {
        let tracked = job.run(&mut state, Effort::Full(&on_progress));
        let mut backlog = lock(backlog);
        let next = backlog.as_mut().filter(|_| tracked.is_ok()).and_then(|waiting| {
            // A track takes every scan, and longer strides only while it does not gain on them. With
            // no track, only the newest scan is of use.
            stride += usize::from(waiting.len() >= behind.max(2));
            behind = if state.is_tracking() { waiting.len() } else { usize::MAX };
            let taken = if state.is_tracking() { stride.min(waiting.len()) } else { waiting.len() };
            waiting.drain(..taken).next_back()
        });
        match next {
            Some(next) => job = next,
            None => {
                *backlog = None;
                return (state, tracked);
            }
        }
    }
}

impl Drop for Recovery {
    fn drop(&mut self) {
        if !self.is_orphaned() {
            *lock(&self.backlog) = None;
        }
    }
}

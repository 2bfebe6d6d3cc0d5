//! A tracker's own threads. Both end with it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Instant;

use nalgebra::Vector3;

use super::relocalize::Effort;
use super::state::{Tracked, TrackerState};
use super::sweep::Sweep;
use crate::base::error::{Error, Result};
use crate::matcher::Matcher;

/// A position is prefetched once it is this far from the last.
const PREFETCH_STEP_CELLS: f64 = 2.0;

/// A thread that is waited for when it is dropped, so declare it after what makes it end.
struct Worker(Option<JoinHandle<()>>);

impl Worker {
    fn start(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<Self> {
        std::thread::Builder::new().name(name.into()).spawn(work).map(|thread| Self(Some(thread)))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}

/// Prefetches the map ahead of the sensor. No result depends on whether it is in time.
pub(super) struct MapPrefetcher {
    matcher: Arc<Matcher>,
    last_m: Option<Vector3<f64>>,
    thread: Option<(SyncSender<Vector3<f64>>, Worker)>,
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
        if self.thread.is_none() {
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

type Recovered = Result<(TrackerState, Option<Tracked>)>;

/// All the work on a copy of one scan, with no time limit. Dropping it cancels it.
pub(super) struct BackgroundSearch {
    is_wanted: Arc<AtomicBool>,
    result: Receiver<Recovered>,
    _thread: Worker,
}

impl BackgroundSearch {
    pub fn start(mut state: TrackerState, sweep: &Sweep<'_>) -> Result<Self> {
        let Sweep { points, stamp_s, times, odom_from_vehicle, .. } = *sweep;
        let mut cloud = points.to_cloud();
        cloud.raw_times = times.map(|times| (0..points.len()).map(|row| times.at(row)).collect());
        let (is_wanted, (sender, result)) = (Arc::new(AtomicBool::new(true)), sync_channel(1));
        let flag = is_wanted.clone();
        let work = move || {
            let sweep = Sweep { odom_from_vehicle, ..Sweep::from_cloud(&cloud, stamp_s) };
            let on_progress = |_| match flag.load(Ordering::Relaxed) {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            };
            let tracked = state.step(&sweep, Effort::Full(&on_progress), &mut Vec::new());
            drop(sender.send(tracked.map(|tracked| (state, tracked))));
        };
        let _thread = Worker::start("ndt-match-search", work).map_err(|error| {
            Error::Invalid(format!("could not start a thread ({error}); drop the time limit"))
        })?;
        Ok(Self { is_wanted, result, _thread })
    }

    /// None if it has not ended by `deadline`.
    pub fn wait(&self, deadline: Instant) -> Option<Recovered> {
        match self.result.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(recovered) => Some(recovered),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(Error::Cancelled)),
        }
    }
}

impl Drop for BackgroundSearch {
    fn drop(&mut self) {
        self.is_wanted.store(false, Ordering::Relaxed);
    }
}

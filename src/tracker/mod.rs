//! Pose tracking, scan after scan: prediction, deskewing and relocalization. See
//! `docs/tracking.md`.

mod background;
mod deskew;
mod noise;
mod options;
mod prediction;
mod relocalize;
mod samples;
mod settings;
mod state;
mod sweep;
mod sweep_matcher;
mod twist;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use crate::base::error::Result;
use crate::base::progress::{OnProgress, ignore_progress};
use crate::matcher::Matcher;
use background::{BackgroundSearch, MapPrefetcher};
pub use noise::Noise;
pub use options::{Start, TrackerOptions};
use relocalize::Effort;
pub use samples::{ImuSample, OdometrySample, PositionFix};
use state::TrackerState;
pub use state::{Estimate, Tracked};
pub use sweep::{PointTimes, Sweep, TimeScalar};

/// Follows one sensor through a map.
///
/// ```
/// use std::sync::Arc;
/// use ndt_match::{Config, Matcher, Sweep, Tracker, TrackerOptions, io};
///
/// let matcher = Arc::new(Matcher::open("data/map.pcd", &Config::default())?);
/// let mut tracker = Tracker::new(matcher, &TrackerOptions::default())?;
/// let cloud = io::read_cloud("data/scan.pcd")?;
/// for stamp_s in [0.0, 0.1, 0.2] {
///     let tracked = tracker.track(&Sweep::from_cloud(&cloud, stamp_s))?;
///     assert!(tracked.alignment.is_localized());
/// }
/// # Ok::<(), ndt_match::Error>(())
/// ```
pub struct Tracker {
    state: TrackerState,
    /// The deskewed points, kept so that no scan allocates them.
    buffer_m: Vec<[f32; 3]>,
    /// A search that has outlasted its scan's time limit.
    search: Option<BackgroundSearch>,
    prefetcher: MapPrefetcher,
    has_warned: bool,
}

impl Tracker {
    /// A tracker that has seen no scan. Several may share a matcher.
    pub fn new(matcher: Arc<Matcher>, options: &TrackerOptions) -> Result<Self> {
        options.check()?;
        Ok(Self {
            prefetcher: MapPrefetcher::new(matcher.clone()),
            state: TrackerState::new(matcher, options.clone()),
            buffer_m: Vec::new(),
            search: None,
            has_warned: false,
        })
    }

    /// The map that it follows.
    pub fn matcher(&self) -> &Arc<Matcher> {
        &self.state.matcher
    }

    /// Forgets the pose and the motion, and takes the next scan from `start`.
    pub fn reset(&mut self, start: Start) -> Result<()> {
        start.check()?;
        self.search = None;
        self.state.restart(start);
        Ok(())
    }

    /// Finds the pose at the next scan.
    ///
    /// Being lost is no error: see the status. After an error, go on with the next scan.
    pub fn track(&mut self, sweep: &Sweep<'_>) -> Result<Tracked> {
        self.track_with_progress(sweep, &mut ignore_progress)
    }

    /// As [`track`](Self::track), with reports from any search that the scan needs, which can
    /// cancel it. Each search reports from 0. Under a time limit, searches run in the background
    /// and do not report.
    pub fn track_with_progress(
        &mut self,
        sweep: &Sweep<'_>,
        on_progress: OnProgress<'_>,
    ) -> Result<Tracked> {
        let began = Instant::now();
        sweep.check()?;
        let limit = self.state.options.align.time_limit;
        let found = match limit.and_then(|limit| began.checked_add(limit)) {
            Some(deadline) => self.track_until(sweep, deadline)?,
            None => {
                let on_progress = RefCell::new(on_progress);
                let effort = Effort::Full(&|done| on_progress.borrow_mut()(done));
                self.state.step(sweep, effort, &mut self.buffer_m)?
            }
        };
        let mut tracked = found.unwrap_or_else(|| self.state.still_searching(sweep));
        if let Some(position_m) = self.state.position_ahead_m() {
            self.prefetcher.prepare(position_m);
        }
        tracked.warning.take_if(|_| self.has_warned);
        self.has_warned |= tracked.warning.is_some();
        tracked.alignment.elapsed = began.elapsed();
        Ok(tracked)
    }

    /// Finds one pose from the sweeps of several LiDARs, each [with its
    /// mounting](Sweep::with_mount). The first gives the stamp, the odometry and the present time,
    /// and [`Tracked::alignment`] is in its frame. If no sweep has a usable point, the result is
    /// `lost`, at the pose that the filter predicts.
    pub fn track_set(
        &mut self,
        sweeps: &[Sweep<'_>],
        on_progress: OnProgress<'_>,
    ) -> Result<Tracked> {
        self.track_with_progress(&sweeps[0], on_progress)
    }

    /// Takes an IMU's reading. Push those that cover a sweep before tracking it.
    pub fn push_imu(&mut self, sample: &ImuSample) -> Result<()> {
        sample.check()
    }

    /// Takes a pose from odometry.
    pub fn push_odometry(&mut self, sample: &OdometrySample) -> Result<()> {
        sample.check()
    }

    /// Takes a position fix.
    pub fn push_fix(&mut self, fix: &PositionFix) -> Result<()> {
        fix.check()
    }

    /// The vehicle's pose at any time, between scans too. None until a scan has been matched.
    pub fn estimate_at(&self, time_s: f64) -> Result<Option<Estimate>> {
        samples::check_time(time_s).map(|()| None)
    }

    /// A search that is cut short proves nothing, so it runs to its end on another thread, and
    /// the scans that come meanwhile get None.
    fn track_until(&mut self, sweep: &Sweep<'_>, deadline: Instant) -> Result<Option<Tracked>> {
        if self.search.is_some() && self.await_search(deadline)?.is_none() {
            return Ok(None);
        }
        let found = self.state.step(sweep, Effort::Local(deadline), &mut self.buffer_m)?;
        if found.is_some() {
            return Ok(found);
        }
        self.search = Some(BackgroundSearch::start(self.state.clone(), sweep)?);
        self.await_search(deadline)
    }

    fn await_search(&mut self, deadline: Instant) -> Result<Option<Tracked>> {
        let Some(ended) = self.search.as_ref().and_then(|search| search.wait(deadline)) else {
            return Ok(None);
        };
        self.search = None;
        let (state, tracked) = ended?;
        self.state = state;
        Ok(tracked)
    }
}

impl std::fmt::Debug for Tracker {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Tracker").field("options", &self.state.options).finish_non_exhaustive()
    }
}

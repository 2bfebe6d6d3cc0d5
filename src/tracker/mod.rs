//! Scan after scan: prediction, deskewing and recovery. See `docs/tracking.md`.

mod attempt;
mod background;
mod deskew;
mod follower;
mod motion;
mod options;
mod pursuit;
mod sweep;
mod twist;

use std::sync::Arc;
use std::time::Instant;

use nalgebra::{Isometry3, Matrix6};

use crate::alignment::Alignment;
use crate::error::Result;
use crate::matcher::Matcher;
use background::{Recovery, Scout};
use follower::Follower;
pub use options::{Start, TrackerOptions};
use pursuit::Effort;
pub use sweep::{PointTimes, Sweep, TimeScalar};

/// Where the vehicle was at one scan's stamp.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tracked {
    /// The scan's stamp.
    pub time_s: f64,
    /// The vehicle's pose. Whether it can be steered by is `alignment.status`.
    pub map_from_vehicle: Isometry3<f64>,
    /// Of `map_from_vehicle`, ordered as [`Alignment::covariance`].
    pub covariance: Matrix6<f64>,
    /// The verdict, and the sensor's own pose. Its `elapsed` covers all the work on the scan.
    pub alignment: Alignment,
    /// The `map_from_vehicle` that was expected, unless the tracker had nothing to go by.
    pub prediction: Option<Isometry3<f64>>,
    /// Whether the sensor's motion during the sweep was taken out of the points.
    pub is_deskewed: bool,
    /// Why not, though deskewing is on. A tracker says so once.
    pub warning: Option<String>,
}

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
    follower: Follower,
    /// The deskewed points, kept so that no scan allocates them.
    buffer_m: Vec<[f32; 3]>,
    /// A search that has outlasted its scan's time limit.
    recovery: Option<Recovery>,
    scout: Scout,
    has_warned: bool,
}

impl Tracker {
    /// A tracker that has seen no scan. Several may share a matcher.
    pub fn new(matcher: Arc<Matcher>, options: &TrackerOptions) -> Result<Self> {
        options.check()?;
        Ok(Self {
            scout: Scout::new(matcher.clone()),
            follower: Follower::new(matcher, options.clone()),
            buffer_m: Vec::new(),
            recovery: None,
            has_warned: false,
        })
    }

    /// The map that it follows.
    pub fn matcher(&self) -> &Arc<Matcher> {
        &self.follower.matcher
    }

    /// Forgets the pose and the motion, and takes the next scan from `start`.
    pub fn reset(&mut self, start: Start) -> Result<()> {
        start.check()?;
        self.recovery = None;
        self.follower.restart(start);
        Ok(())
    }

    /// Finds the pose at the next scan.
    ///
    /// Being lost is no error: see the status. After an error, go on with the next scan.
    pub fn track(&mut self, sweep: &Sweep<'_>) -> Result<Tracked> {
        self.track_while(sweep, &|| true)
    }

    /// As [`track`](Self::track), but a search is cancelled once `is_wanted` returns false.
    pub(crate) fn track_while(
        &mut self,
        sweep: &Sweep<'_>,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Tracked> {
        let began = Instant::now();
        sweep.check()?;
        let limit = self.follower.options.align.time_limit;
        let found = match limit.and_then(|limit| began.checked_add(limit)) {
            Some(deadline) => self.track_until(sweep, deadline)?,
            None => self.follower.step(sweep, Effort::Full(is_wanted), &mut self.buffer_m)?,
        };
        let mut tracked = found.unwrap_or_else(|| self.follower.still_searching(sweep));
        if let Some(position_m) = self.follower.position_ahead_m() {
            self.scout.prepare(position_m);
        }
        tracked.warning.take_if(|_| self.has_warned);
        self.has_warned |= tracked.warning.is_some();
        tracked.alignment.elapsed = began.elapsed();
        Ok(tracked)
    }

    /// A search that is cut short proves nothing, so it runs to its end on another thread, and
    /// the scans that come meanwhile get None.
    fn track_until(&mut self, sweep: &Sweep<'_>, deadline: Instant) -> Result<Option<Tracked>> {
        if self.recovery.is_some() && self.await_recovery(deadline)?.is_none() {
            return Ok(None);
        }
        let found = self.follower.step(sweep, Effort::Local(deadline), &mut self.buffer_m)?;
        if found.is_some() {
            return Ok(found);
        }
        self.recovery = Some(Recovery::start(self.follower.clone(), sweep)?);
        self.await_recovery(deadline)
    }

    fn await_recovery(&mut self, deadline: Instant) -> Result<Option<Tracked>> {
        let Some(ended) = self.recovery.as_ref().and_then(|search| search.wait(deadline)) else {
            return Ok(None);
        };
        self.recovery = None;
        let (follower, tracked) = ended?;
        self.follower = follower;
        Ok(tracked)
    }
}

impl std::fmt::Debug for Tracker {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Tracker").field("options", &self.follower.options).finish_non_exhaustive()
    }
}

//! Pose tracking, scan after scan: a Kalman filter for each place that the vehicle may be, fed by
//! the matches and the vehicle's other sensors. See `docs/tracking.md`.

mod background;
mod branch;
pub(crate) mod candidate;
pub(crate) mod clock;
pub(crate) mod deskew;
mod excursion;
mod filter;
mod health;
mod infill;
mod noise;
mod odometer;
pub(crate) mod odometry;
pub(crate) mod options;
mod probation;
mod ranking;
mod relocalize;
mod report;
mod results;
mod samples;
pub(crate) mod scan_set;
mod second_look;
pub(crate) mod sensors;
mod series;
mod settings;
mod state;
mod sweep;
pub(crate) mod sweep_matcher;
mod velocity;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use crate::base::alignment::{ReasonCode, Status};
use crate::base::error::{Error, Result};
use crate::base::progress::{OnProgress, ignore_progress};
use crate::matcher::Matcher;
use background::{Job, MapPrefetcher, Recovery};
use clock::Clock;
use health::Named;
pub use noise::Noise;
pub use options::{Start, TrackerOptions};
pub use results::{Estimate, Tracked};
pub use samples::{ImuSample, OdometrySample, PositionFix};
use scan_set::{OwnedSet, ScanSet, split_set};
use sensors::Sensors;
use state::{Arrival, TrackerState};
pub use sweep::{PointTimes, Sweep, TimeScalar};
use sweep_matcher::{Effort, Stop};

/// Follows a vehicle through a map, by its LiDARs and whatever other sensors it has.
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
    sensors: Sensors,
    clock: Clock,
    /// The deskewed points, kept so that no scan allocates them.
    buffer_m: Vec<[f32; 3]>,
    /// Work that has outlasted its scan's time limit.
    recovery: Option<Recovery>,
    prefetcher: MapPrefetcher,
    /// Of the last scan that was not skipped.
    status: Status,
    skipped: u32,
    has_warned: bool,
    named: Named,
}

impl Tracker {
    /// A tracker that has seen no scan. Several may share a matcher.
    pub fn new(matcher: Arc<Matcher>, options: &TrackerOptions) -> Result<Self> {
        options.check()?;
        if !matcher.is_windowed() {
            // So that no scan waits for a whole map's footprint. The first reports a map that fails.
            let _ = matcher.with_footprint(&Default::default(), |_| ());
        }
        Ok(Self {
            prefetcher: MapPrefetcher::new(matcher.clone()),
            state: TrackerState::new(matcher, options.clone()),
            sensors: Sensors::default(),
            clock: Clock::default(),
            buffer_m: Vec::new(),
            recovery: None,
            status: Status::Lost,
            skipped: 0,
            has_warned: false,
            named: Named::default(),
        })
    }

    /// The map that it follows.
    pub fn matcher(&self) -> &Arc<Matcher> {
        &self.state.matcher
    }

    /// Forgets the pose, the motion and the fixes, and takes the next scan from `start`.
    pub fn reset(&mut self, start: Start) -> Result<()> {
        start.check()?;
        let options = TrackerOptions { start, ..self.state.options.clone() };
        (self.recovery, self.clock, self.skipped) = (None, Clock::default(), 0);
        self.sensors.fixes.clear();
        self.state = TrackerState::new(self.state.matcher.clone(), options);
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
        sweep.check()?;
        if sweep.points.returns().next().is_none() {
            // Its stamp still shows that the time has passed.
            self.tick(sweep.stamp_s);
            self.status = Status::Lost;
            return Err(Error::EmptyScan);
        }
        self.track_set(std::slice::from_ref(sweep), on_progress)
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
        let began = Instant::now();
        let (first, others) = split_set(sweeps)?;
        let last_s = self.state.time_s();
        let tick = self.tick(first.stamp_s);
        let options = &self.state.options;
        let (max_delay_s, scans) = (options.max_delay_s, ScanSet::new(first, others, options));
        let deadline = options.align.time_limit.and_then(|limit| began.checked_add(limit));

        let mut tracked =
            if first.now_s.is_some_and(|now_s| now_s - first.stamp_s > options.max_age_s) {
                self.skipped = self.skipped.saturating_add(1);
                let reason =
                    "the scan is older than `max_age_s`, and was skipped; go on with a newer one";
                let arrival = Arrival { scans: &scans, tick, sensors: &self.sensors };
                Tracked {
                    skipped: self.skipped,
                    ..self.state.pass_over(arrival, ReasonCode::Stale, reason)
                }
            } else {
                self.state.health.check_samples(&self.sensors, first.stamp_s, max_delay_s);
                self.status = Status::Lost;
                let tracked = self.step(sweeps, &scans, tick, deadline, on_progress)?;
                self.status = tracked.alignment.status;
                let since_s = self.state.time_s().unwrap_or(first.stamp_s).min(first.stamp_s);
                self.sensors.forget_old(since_s, max_delay_s);
                self.sensors.mark_seen();
                Tracked { skipped: std::mem::take(&mut self.skipped), ..tracked }
            };

        let is_backwards = last_s.is_some_and(|last_s| first.stamp_s < last_s);
        if let Some(position_m) = self.state.position_ahead_m(is_backwards) {
            self.prefetcher.prepare(position_m);
        }
        tracked.sensor_warnings = self.state.health.take_warnings(&mut self.named);
        tracked.warning.take_if(|_| self.has_warned);
        self.has_warned |= tracked.warning.is_some();
        tracked.alignment.elapsed = began.elapsed();
        Ok(tracked)
    }

    /// Takes an IMU's reading. Push those that cover a sweep before tracking it.
    pub fn push_imu(&mut self, sample: &ImuSample) -> Result<()> {
        sample.check().map(|()| self.sensors.push_imu(sample, &self.state.options))
    }

    /// Takes a pose from odometry.
    pub fn push_odometry(&mut self, sample: &OdometrySample) -> Result<()> {
        sample.check().map(|()| self.sensors.push_odometry(sample, &self.state.options))
    }

    /// Takes a position fix.
    pub fn push_fix(&mut self, fix: &PositionFix) -> Result<()> {
        fix.check().map(|()| self.sensors.push_fix(fix, &self.state.options))
    }

    /// The vehicle's pose at any time, between scans too. None until a scan has been matched.
    pub fn estimate_at(&self, time_s: f64) -> Result<Option<Estimate>> {
        samples::check_time(time_s)
            .map(|()| self.state.estimate_at(time_s, self.status, &self.sensors))
    }

    /// Moves the antenna, whose place may be learned later than the first scan.
    #[cfg(feature = "cli")]
    pub(crate) fn set_antenna(&mut self, antenna_m: nalgebra::Vector3<f64>) {
        self.state.options.antenna_m = antenna_m;
    }

    fn tick(&mut self, stamp_s: f64) -> clock::Tick {
        let tick = self.clock.tick(stamp_s);
        // Samples from before a step back would mingle with those after it.
        if tick.is_reversed {
            self.sensors = Sensors::default();
        }
        tick
    }

    /// A search that is cut short proves nothing, so under a deadline it runs to its end on another
    /// thread, which then catches up with the scans that came meanwhile.
    fn step(
        &mut self,
        sweeps: &[Sweep<'_>],
        scans: &ScanSet<'_>,
        tick: clock::Tick,
        deadline: Option<Instant>,
        on_progress: OnProgress<'_>,
    ) -> Result<Tracked> {
        let (arrival, on_progress) =
            (Arrival { scans, tick, sensors: &self.sensors }, RefCell::new(on_progress));
        let job = || Job {
            set: OwnedSet::new(&sweeps[0], &sweeps[1..]),
            tick,
            sensors: self.sensors.clone(),
        };
        self.recovery.take_if(|recovery| recovery.is_orphaned());
        if let Some(ended) =
            self.recovery.take_if(|recovery| !recovery.offer(job)).and_then(|it| it.wait(None))
        {
            let (state, last) = ended?;
            self.state = state;
            last?;
        }
        if self.recovery.is_none() {
            let report = |done| on_progress.borrow_mut()(done);
            let effort = deadline.map_or(Effort::Full(&report), Effort::Local);
            match self.state.step(arrival, effort, &mut self.buffer_m) {
                Ok(tracked) => return Ok(tracked),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Unaffordable) => {
                    self.recovery = Some(Recovery::start(self.state.clone(), job())?)
                }
            }
        }
        let Some(ended) = self.recovery.as_ref().and_then(|recovery| recovery.wait(deadline))
        else {
            let reason = "the search for the pose has outlasted the time limit, and goes on; keep \
                          the scans coming, or reset with a guess";
            return Ok(self.state.pass_over(arrival, ReasonCode::Searching, reason));
        };
        self.recovery = None;
        let (state, tracked) = ended?;
        self.state = state;
        tracked
    }
}

impl std::fmt::Debug for Tracker {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Tracker").field("options", &self.state.options).finish_non_exhaustive()
    }
}

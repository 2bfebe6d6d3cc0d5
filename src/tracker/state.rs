//! The tracker's state, and one step of it: predict, localize, update and report.

use std::sync::Arc;

use nalgebra::{Isometry3, Matrix6, Vector3};

use super::deskew::Skew;
use super::options::{Start, TrackerOptions};
use super::prediction::{MotionModel, Prediction, Timestamp, Velocity};
use super::relocalize::{Effort, RecoveryPolicy};
use super::sweep::Sweep;
use super::sweep_matcher::{Fix, SweepMatcher};
use crate::base::alignment::{Alignment, ReasonCode};
use crate::base::error::Result;
use crate::base::se3::transform_covariance;
use crate::matcher::Matcher;

/// Stamps closer than this are one stamp repeated.
const SAME_STAMP_S: f64 = 1e-4;
/// The step that repeated stamps stand for, until a real one has been seen.
const ASSUMED_STEP_S: f64 = 0.1;
/// How far ahead the map is prefetched: less than a block, so that no window is skipped.
const AHEAD_CELLS: f64 = 24.0;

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
    /// Faults of the other sensors, each with its remedy. A tracker names each once.
    pub sensor_warnings: Vec<String>,
    /// How many scans were skipped as stale, up to this one, since the last that was matched.
    pub skipped: u32,
}

/// Where the vehicle is at any time, by the scans and samples so far.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The time that was asked for.
    pub time_s: f64,
    /// The last scan's status, but `Degenerate` for `Localized` once the pose has grown uncertain.
    pub status: crate::Status,
    /// The vehicle's pose.
    pub map_from_vehicle: Isometry3<f64>,
    /// Of `map_from_vehicle`, ordered as [`Alignment::covariance`].
    pub covariance: Matrix6<f64>,
    /// Of the vehicle's origin, along its own axes.
    pub linear_velocity_m_s: Vector3<f64>,
    /// About the vehicle's own axes.
    pub angular_velocity_rad_s: Vector3<f64>,
}

/// All that a tracker carries from scan to scan. A background search works on a copy.
#[derive(Clone)]
pub(super) struct TrackerState {
    pub matcher: Arc<Matcher>,
    pub options: TrackerOptions,
    motion: MotionModel,
    /// The last scan's stamp, and its time on a clock that never stands still.
    clock_s: Option<(f64, f64)>,
    step_s: f64,
    /// Scans since the last that was localized, or featureless.
    misses: u32,
}

impl TrackerState {
    pub fn new(matcher: Arc<Matcher>, options: TrackerOptions) -> Self {
        let motion = MotionModel::new(options.start, &options.vehicle_from_sensor);
        Self { matcher, options, motion, clock_s: None, step_s: ASSUMED_STEP_S, misses: 0 }
    }

    pub fn restart(&mut self, start: Start) {
        *self = Self::new(self.matcher.clone(), TrackerOptions { start, ..self.options.clone() });
    }

    /// None, with nothing changed, if the scan needs more than `effort` allows.
    pub fn step(
        &mut self,
        sweep: &Sweep<'_>,
        effort: Effort<'_>,
        buffer_m: &mut Vec<[f32; 3]>,
    ) -> Result<Option<Tracked>> {
        let (skew, no_clock) = match self.options.deskew.then(|| Skew::of(sweep)) {
            Some(Err(problem)) => (None, Some(problem)),
            skew => (skew.and_then(Result::ok), None),
        };
        let prediction = self.predict(sweep, skew.map_or(0.0, |skew| skew.middle_s));
        let sweep_matcher = SweepMatcher {
            matcher: &self.matcher,
            options: &self.options.align,
            points: sweep.points,
            skew,
            buffer_m,
            deadline: if let Effort::Local(deadline) = effort { Some(deadline) } else { None },
        };
        let mut policy = RecoveryPolicy {
            sweep_matcher,
            motion: &self.motion,
            prediction: &prediction,
            misses: self.misses,
        };
        let Some(mut fix) = policy.localize(effort)? else { return Ok(None) };
        let is_velocity_sure = policy.sweep_matcher.can_rely_on(&fix.velocity);

        self.update(sweep.stamp_s, &prediction, &mut fix);
        if fix.alignment.is_localized() && !is_velocity_sure {
            demote_for_unknown_speed(&mut fix, prediction.timestamp.middle_s);
        }
        let mut tracked = self.report(sweep.stamp_s, &prediction, fix);
        tracked.is_deskewed = skew.is_some();
        tracked.warning = no_clock.map(|problem| {
            format!(
                "{problem}, so sweeps are not deskewed; have the driver write per-point times, or \
                 turn deskewing off (`deskew`)"
            )
        });
        Ok(Some(tracked))
    }

    fn predict(&self, sweep: &Sweep<'_>, middle_s: f64) -> Prediction {
        let time_s = self.clock_s.map_or(0.0, |(stamp_s, time_s)| {
            let step_s = (sweep.stamp_s - stamp_s).clamp(-1e9, 1e9);
            time_s + if step_s.abs() < SAME_STAMP_S { self.step_s } else { step_s }
        });
        let odom_from_sensor =
            sweep.odom_from_vehicle.map(|pose| pose * self.options.vehicle_from_sensor);
        self.motion.predict(Timestamp { time_s, middle_s, odom_from_sensor })
    }

    fn update(&mut self, stamp_s: f64, prediction: &Prediction, fix: &mut Fix) {
        let timestamp = prediction.timestamp;
        if fix.is_placed() {
            self.motion.update(timestamp, *fix.pose(), fix.velocity);
        } else if fix.is_usable() {
            self.motion.dead_reckon(prediction, *fix.pose(), &fix.alignment.unconstrained);
            fix.velocity = self.motion.velocity;
        }
        self.motion.record_time(timestamp);
        let is_found = fix.is_placed() || (fix.is_usable() && fix.is_featureless());
        self.misses = if is_found { 0 } else { self.misses.saturating_add(1) };
        if let Some((_, time_s)) = self.clock_s {
            self.step_s = timestamp.time_s - time_s;
        }
        self.clock_s = Some((stamp_s, timestamp.time_s));
    }

    /// Transforms `fix` from the sweep's middle to the stamp, and from the sensor to the vehicle.
    fn report(&self, time_s: f64, prediction: &Prediction, fix: Fix) -> Tracked {
        let Fix { mut alignment, velocity, .. } = fix;
        let back = |velocity: Velocity| velocity.twist.exp(-prediction.timestamp.middle_s);
        alignment.map_from_scan *= back(velocity);
        alignment.rival = alignment.rival.map(|rival| rival * back(velocity));
        let sensor_from_vehicle = self.options.vehicle_from_sensor.inverse();
        let map_from_vehicle = alignment.map_from_scan * sensor_from_vehicle;
        let offset_m = alignment.map_from_scan.rotation * sensor_from_vehicle.translation.vector;
        Tracked {
            time_s,
            map_from_vehicle,
            covariance: transform_covariance(&alignment.covariance, &offset_m),
            alignment,
            prediction: (prediction.is_guess)
                .then(|| prediction.pose * back(prediction.velocity) * sensor_from_vehicle),
            is_deskewed: false,
            warning: None,
            sensor_warnings: Vec::new(),
            skipped: 0,
        }
    }

    /// The answer for a scan that there was no time for.
    pub fn still_searching(&self, sweep: &Sweep<'_>) -> Tracked {
        let prediction = self.predict(sweep, 0.0);
        let reason = "the search for the pose has outlasted the time limit, and goes on; keep the \
                      scans coming, or reset with a guess";
        let mut alignment = Alignment::unknown(prediction.pose, self.matcher.info().backend);
        alignment.refuse(ReasonCode::Searching, reason.into());
        self.report(sweep.stamp_s, &prediction, Fix::new(alignment, prediction.velocity))
    }

    /// Where the sensor is heading, unless it is lost or still.
    pub fn position_ahead_m(&self) -> Option<Vector3<f64>> {
        let MotionModel { pose, velocity, .. } = &self.motion;
        let heading = (pose.rotation * velocity.twist.linear_m_s).try_normalize(0.2)?;
        let ahead_m = self.step_s.signum() * AHEAD_CELLS * self.matcher.resolution_m();
        (self.misses == 0).then(|| pose.translation.vector + heading * ahead_m)
    }
}

fn demote_for_unknown_speed(fix: &mut Fix, middle_s: f64) {
    let reason = "the sensor's speed during the sweep is not known yet, so the pose may be off \
                  along its path; wait for the next scan";
    fix.alignment.refuse(ReasonCode::UnknownSpeed, reason.into());
    for axis in 0..3 {
        fix.alignment.covariance[(axis, axis)] += (fix.velocity.error_m_s * middle_s).powi(2);
    }
}

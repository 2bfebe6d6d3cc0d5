//! What a tracker remembers, and how one scan changes it.

use std::sync::Arc;

use nalgebra::Vector3;

use super::Tracked;
use super::attempt::{Attempt, Fix};
use super::deskew::Skew;
use super::motion::{Forecast, Moment, Motion, Velocity};
use super::options::{Start, TrackerOptions};
use super::pursuit::{Effort, Pursuit};
use super::sweep::Sweep;
use crate::alignment::{Alignment, Status};
use crate::error::Result;
use crate::locate::freedom::carried;
use crate::matcher::Matcher;

/// Stamps closer than this are one stamp repeated.
const SAME_STAMP_S: f64 = 1e-4;
/// The step that repeated stamps stand for, until a real one has been seen.
const ASSUMED_STEP_S: f64 = 0.1;
/// How far ahead the map is made ready: less than a block, so that no window is skipped.
const AHEAD_CELLS: f64 = 24.0;

/// All that a tracker remembers.
#[derive(Clone)]
pub(super) struct Follower {
    pub matcher: Arc<Matcher>,
    pub options: TrackerOptions,
    motion: Motion,
    /// The last scan's stamp, and its time on a clock that never stands still.
    clock_s: Option<(f64, f64)>,
    step_s: f64,
    /// Scans since the last that was localized, or had nothing to be localized by.
    misses: u32,
}

impl Follower {
    pub fn new(matcher: Arc<Matcher>, options: TrackerOptions) -> Self {
        let motion = Motion::new(options.start, &options.vehicle_from_sensor);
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
        let forecast = self.forecast(sweep, skew.map_or(0.0, |skew| skew.middle_s));
        let attempt = Attempt {
            matcher: &self.matcher,
            options: &self.options.align,
            points: sweep.points,
            skew,
            buffer_m,
            deadline: if let Effort::Local(deadline) = effort { Some(deadline) } else { None },
        };
        let mut pursuit =
            Pursuit { attempt, motion: &self.motion, forecast: &forecast, misses: self.misses };
        let Some(mut fix) = pursuit.locate(effort)? else { return Ok(None) };
        let is_velocity_sure = pursuit.attempt.can_rely_on(&fix.velocity);

        self.learn(sweep.stamp_s, &forecast, &mut fix);
        if fix.alignment.is_localized() && !is_velocity_sure {
            doubt_speed(&mut fix, forecast.moment.middle_s);
        }
        let mut tracked = self.report(sweep.stamp_s, &forecast, fix);
        tracked.is_deskewed = skew.is_some();
        tracked.warning = no_clock.map(|problem| {
            format!(
                "{problem}, so sweeps are not deskewed; have the driver write per-point times, or \
                 turn deskewing off (--no-deskew)"
            )
        });
        Ok(Some(tracked))
    }

    fn forecast(&self, sweep: &Sweep<'_>, middle_s: f64) -> Forecast {
        let time_s = self.clock_s.map_or(0.0, |(stamp_s, time_s)| {
            let step_s = (sweep.stamp_s - stamp_s).clamp(-1e9, 1e9);
            time_s + if step_s.abs() < SAME_STAMP_S { self.step_s } else { step_s }
        });
        let odom_from_sensor =
            sweep.odom_from_vehicle.map(|pose| pose * self.options.vehicle_from_sensor);
        self.motion.forecast(Moment { time_s, middle_s, odom_from_sensor })
    }

    fn learn(&mut self, stamp_s: f64, forecast: &Forecast, fix: &mut Fix) {
        let moment = forecast.moment;
        if fix.alignment.is_localized() {
            self.motion.fix(moment, *fix.pose(), fix.velocity);
        } else if fix.is_usable() {
            self.motion.coast(forecast, *fix.pose(), &fix.alignment.unconstrained);
            fix.velocity = self.motion.velocity;
        }
        self.motion.pass(moment);
        let is_found = fix.alignment.is_localized() || (fix.is_usable() && fix.is_blind());
        self.misses = if is_found { 0 } else { self.misses.saturating_add(1) };
        if let Some((_, time_s)) = self.clock_s {
            self.step_s = moment.time_s - time_s;
        }
        self.clock_s = Some((stamp_s, moment.time_s));
    }

    /// Carries `fix` from the sweep's middle to the stamp, and from the sensor to the vehicle.
    fn report(&self, time_s: f64, forecast: &Forecast, fix: Fix) -> Tracked {
        let Fix { mut alignment, velocity } = fix;
        let back = |velocity: Velocity| velocity.twist.over(-forecast.moment.middle_s);
        alignment.map_from_scan *= back(velocity);
        alignment.rival = alignment.rival.map(|rival| rival * back(velocity));
        let sensor_from_vehicle = self.options.vehicle_from_sensor.inverse();
        let map_from_vehicle = alignment.map_from_scan * sensor_from_vehicle;
        let offset_m = alignment.map_from_scan.rotation * sensor_from_vehicle.translation.vector;
        Tracked {
            time_s,
            map_from_vehicle,
            covariance: carried(&alignment.covariance, &offset_m),
            alignment,
            prediction: (forecast.is_guess)
                .then(|| forecast.pose * back(forecast.velocity) * sensor_from_vehicle),
            is_deskewed: false,
            warning: None,
        }
    }

    /// The answer for a scan that there was no time for.
    pub fn still_searching(&self, sweep: &Sweep<'_>) -> Tracked {
        let forecast = self.forecast(sweep, 0.0);
        let reason = "the search for the pose has outlasted the time limit, and goes on; keep the \
                      scans coming, or reset with a guess";
        let unknown = Alignment::unknown(forecast.pose, self.matcher.info().backend);
        let alignment = Alignment { reason: Some(reason.into()), ..unknown };
        self.report(sweep.stamp_s, &forecast, Fix { alignment, velocity: forecast.velocity })
    }

    /// Where the sensor is heading, unless it is lost or still.
    pub fn position_ahead_m(&self) -> Option<Vector3<f64>> {
        let Motion { pose, velocity, .. } = &self.motion;
        let heading = (pose.rotation * velocity.twist.linear_m_s).try_normalize(0.2)?;
        let ahead_m = self.step_s.signum() * AHEAD_CELLS * self.matcher.resolution_m();
        (self.misses == 0).then(|| pose.translation.vector + heading * ahead_m)
    }
}

fn doubt_speed(fix: &mut Fix, middle_s: f64) {
    let reason = "the sensor's speed during the sweep is not known yet, so the pose may be off \
                  along its path; wait for the next scan";
    (fix.alignment.status, fix.alignment.reason) = (Status::Degenerate, Some(reason.into()));
    for axis in 0..3 {
        fix.alignment.covariance[(axis, axis)] += (fix.velocity.error_m_s * middle_s).powi(2);
    }
}

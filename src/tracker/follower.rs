//! The algorithm: align from the forecast, and search wherever else the sensor could be.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nalgebra::{Isometry3, Vector3};

use super::Tracked;
use super::attempt::{Attempt, Fix};
use super::deskew::Skew;
use super::motion::{Forecast, Moment, Motion, UNKNOWN_M_S, Velocity};
use super::options::{Start, TrackerOptions};
use super::sweep::Sweep;
use crate::alignment::{Alignment, Measures, Status};
use crate::error::Result;
use crate::locate::freedom::{carried, unknown_covariance};
use crate::matcher::Matcher;

/// Stamps closer than this are one stamp repeated.
const SAME_STAMP_S: f64 = 1e-4;
/// The step that repeated stamps stand for, until a real one has been seen.
const ASSUMED_STEP_S: f64 = 0.1;
/// The radii of the searches on the first scans that are lost; the last serves from then on.
const RADII_CELLS: [f64; 2] = [12.0, 48.0];
/// While lost, the whole map is searched at least once in this many scans.
const WHOLE_MAP_PERIOD: u32 = 16;
/// How far ahead the map is made ready: less than a block, so that no window is skipped.
const AHEAD_CELLS: f64 = 24.0;

/// How much may be spent on a scan.
#[derive(Clone, Copy)]
pub(super) enum Effort<'a> {
    /// No search, and nothing new after this instant.
    Local(Instant),
    /// All that it takes, for as long as this returns true.
    Full(&'a dyn Fn() -> bool),
}

/// All that a tracker remembers.
#[derive(Clone)]
pub(super) struct Follower {
    pub matcher: Arc<Matcher>,
    pub options: TrackerOptions,
    motion: Motion,
    /// The last scan's stamp, and its time on a clock that never stands still.
    clock_s: Option<(f64, f64)>,
    step_s: f64,
    /// Scans since the last that fed the prediction.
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
        let mut attempt = Attempt {
            matcher: &self.matcher,
            options: &self.options.align,
            points: sweep.points,
            skew,
            buffer_m,
            deadline: if let Effort::Local(deadline) = effort { Some(deadline) } else { None },
        };
        let Some(mut fix) = self.locate(&mut attempt, &forecast, effort)? else { return Ok(None) };
        let is_velocity_sure = attempt.can_rely_on(&fix.velocity);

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

    /// Within this distance of its guess, an align's own verdict has ruled out rivals.
    fn reach_m(&self) -> f64 {
        (1.5 * self.matcher.resolution_m()).max(2.0)
    }

    fn locate(
        &self,
        attempt: &mut Attempt<'_>,
        forecast: &Forecast,
        effort: Effort<'_>,
    ) -> Result<Option<Fix>> {
        let mut near = None;
        if forecast.is_guess {
            let fix = attempt.align(&forecast.pose, &forecast.hints, forecast.velocity)?;
            let fix = self.find_velocity(attempt, forecast, fix)?;
            let is_close = forecast.error_m.max(forecast.miss_m(fix.pose())) <= self.reach_m();
            let is_final = match fix.alignment.status {
                Status::Localized => is_close,
                Status::Degenerate => is_close || fix.is_usable(),
                Status::Lost => false,
            };
            if is_final {
                return Ok(Some(fix));
            }
            near = Some(fix);
        }
        let Effort::Full(is_wanted) = effort else { return Ok(None) };
        if let Some(fix) = near.take_if(|fix| fix.alignment.is_localized()) {
            return self.confirm(attempt, forecast, fix, is_wanted).map(Some);
        }

        let area = self.area_to_search(forecast);
        let found = attempt.search(area, forecast.velocity, is_wanted)?;
        let is_proven = found.alignment.is_localized() && area.1 >= forecast.error_m;
        let mut found = self.find_velocity(attempt, forecast, found)?;
        if found.alignment.is_localized() && !is_proven {
            found = self.confirm(attempt, forecast, found, is_wanted)?;
        }
        // A place that merely could be right is no reason to leave the forecast's bounds.
        let is_better = found.alignment.is_localized()
            || (found.is_usable() && forecast.allows(found.pose(), self.reach_m()));
        Ok(Some(near.filter(|_| !is_better).unwrap_or(found)))
    }

    /// Outward from the forecast. It goes beyond the forecast's bounds, since stamps can lie.
    fn area_to_search(&self, forecast: &Forecast) -> (Isometry3<f64>, f64) {
        let resolution_m = self.matcher.resolution_m();
        let rung_m = |rung: usize| RADII_CELLS[rung.min(RADII_CELLS.len() - 1)] * resolution_m;
        let is_whole = self.misses >= 2
            && (self.misses.is_power_of_two() || self.misses.is_multiple_of(WHOLE_MAP_PERIOD));
        let radius_m = match self.misses {
            _ if !forecast.is_guess => forecast.error_m,
            _ if is_whole => f64::INFINITY,
            0 => forecast.error_m.max(rung_m(0)),
            misses => rung_m(misses as usize),
        };
        // The sensor may as well have stopped, and a forecast's tilt is soon worse than the last.
        let position = if self.misses % 4 == 3 { self.motion.pose } else { forecast.pose };
        (Isometry3::from_parts(position.translation, self.motion.pose.rotation), radius_m)
    }

    /// Looks for a rival to `fix` wherever else the sensor could have got to.
    fn confirm(
        &self,
        attempt: &mut Attempt<'_>,
        forecast: &Forecast,
        mut fix: Fix,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Fix> {
        let (pose, reach_m) = (*fix.pose(), self.reach_m());
        let area = (pose, forecast.error_m + forecast.miss_m(&pose));
        let found = attempt.search(area, fix.velocity, is_wanted)?;
        if found.alignment.status == Status::Lost {
            return Ok(fix);
        }
        let distance_m = |other: &Isometry3<f64>| pose.inv_mul(other).translation.vector.norm();
        let is_rival = |other: &Isometry3<f64>| {
            let is_apart = distance_m(other) > 0.5 || other.rotation.angle_to(&pose.rotation) > 0.1;
            is_apart && (forecast.allows(other, reach_m) || !forecast.allows(&pose, reach_m))
        };
        if let Some(rival) = [*found.pose()].into_iter().chain(found.alignment.rival).find(is_rival)
        {
            let alignment = &mut fix.alignment;
            (alignment.status, alignment.rival) = (Status::Degenerate, Some(rival));
            alignment.covariance = unknown_covariance();
            alignment.reason = Some(format!(
                "another pose fits as well, {:.1} m away, and the motion since the last good pose \
                 allows both; move to where the places differ, or reset with a guess",
                distance_m(&rival)
            ));
        }
        Ok(fix)
    }

    /// Gives `fix` the best velocity to be had, and matches again if that deskews differently.
    fn find_velocity(
        &self,
        attempt: &mut Attempt<'_>,
        forecast: &Forecast,
        mut fix: Fix,
    ) -> Result<Fix> {
        if !fix.alignment.unconstrained.is_empty() {
            return Ok(fix);
        }
        let is_lost = fix.alignment.status == Status::Lost;
        let measured = self.motion.measure(&forecast.moment, fix.pose());
        if is_lost || !forecast.allows(fix.pose(), self.reach_m()) {
            fix.velocity.error_m_s = UNKNOWN_M_S;
        } else if let Some(measured) = measured.filter(|new| {
            new.error_m_s <= fix.velocity.error_m_s.max(self.motion.velocity.error_m_s) * 1.5
        }) {
            if attempt.is_slight(&measured.twist.plus(-1.0, &fix.velocity.twist)) {
                fix.velocity = measured;
            } else {
                let again = attempt.align(fix.pose(), &[], measured)?;
                if again.is_usable() && fits_as_well(&again, &fix) {
                    fix = again;
                } else {
                    fix.velocity.error_m_s = UNKNOWN_M_S;
                }
            }
        }
        if attempt.can_rely_on(&fix.velocity) {
            return Ok(fix);
        }
        let settled = attempt.settle(&fix)?;
        Ok(settled.filter(|new| new.alignment.is_localized()).unwrap_or(fix))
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
        self.misses = if fix.is_usable() { 0 } else { self.misses.saturating_add(1) };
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
        let alignment = Alignment {
            status: Status::Lost,
            reason: Some(reason.into()),
            map_from_scan: forecast.pose,
            covariance: unknown_covariance(),
            unconstrained: Vec::new(),
            rival: None,
            measures: Measures::default(),
            scores: None,
            converged: false,
            iterations: 0,
            restarts: 0,
            backend: self.matcher.info().backend,
            elapsed: Duration::ZERO,
        };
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

/// Whether no less of the scan lies on the map, but for the noise of sampling.
fn fits_as_well(new: &Fix, old: &Fix) -> bool {
    new.alignment.measures.inlier_share > old.alignment.measures.inlier_share - 0.03
}

fn doubt_speed(fix: &mut Fix, middle_s: f64) {
    let reason = "the sensor's speed during the sweep is not known yet, so the pose may be off \
                  along its path; wait for the next scan";
    (fix.alignment.status, fix.alignment.reason) = (Status::Degenerate, Some(reason.into()));
    for axis in 0..3 {
        fix.alignment.covariance[(axis, axis)] += (fix.velocity.error_m_s * middle_s).powi(2);
    }
}

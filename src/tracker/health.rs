//! Checks the other sensors against the scans, names the usual mistakes, and leaves out a sensor
//! for as long as it is at fault.

use std::collections::{BTreeSet, VecDeque};

use nalgebra::{Isometry3, Vector3};

use super::filter::state::GRAVITY_M_S2;
use super::filter::{Observation, sigmas};
use super::sensors::{Aids, Odometry, Sensors};

/// The accelerometer's mean over this long is about gravity.
const GRAVITY_WINDOW_S: f64 = 1.0;
/// It is at fault if that mean is off by more than this share, or by more than 30° from up.
const GRAVITY_SHARE: f64 = 0.6;
const GRAVITY_RAD: f64 = std::f64::consts::FRAC_PI_6;
/// The direction is the mean over this many matches.
const UP_MATCHES: f64 = 20.0;
/// Two matches give the motion between them to within this and their own σ, and a bias adds as much
/// each second.
const NOISE_M: f64 = 0.05;
const NOISE_RAD: f64 = 0.02;
/// Motions are compared once either is this many times that noise, or the baseline is this long.
const SIGNAL: f64 = 3.0;
const BASELINE_S: f64 = 1.0;
/// A sensor disagrees if it is off by more than the noise and this share of the motion.
const DISAGREEMENT: f64 = 0.4;
/// It is at fault from this many more disagreements than agreements, until there are none.
const STRIKES: u8 = 3;
/// A gyroscope that reads over this many times the turn is in degrees.
const DEGREES_RATIO: f64 = 20.0;
/// A sensor is on another clock if its samples lie this far from a scan's stamp, beyond the delay that
/// is allowed.
const CLOCK_SLACK_S: f64 = 0.1;

/// A tracker names each once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    AccelerometerUnit,
    GravityDirection,
    GyroUnit,
    GyroMotion,
    OdometryMotion,
    WildFixes,
    Clock(&'static str),
    Late(&'static str),
}

/// The faults that have had their warning.
pub(super) type Named = BTreeSet<Fault>;

/// Counts disagreements up and agreements down.
#[derive(Clone, Copy, Debug, Default)]
struct Strikes {
    count: u8,
    is_out: bool,
}

impl Strikes {
    fn vote(&mut self, disagrees: bool) -> bool {
        self.count =
            if disagrees { (self.count + 1).min(STRIKES) } else { self.count.saturating_sub(1) };
        self.is_out = self.count == STRIKES || (self.is_out && self.count > 0);
        self.is_out
    }
}

/// Compares a sensor's motion with the scans', since an earlier match.
#[derive(Clone, Copy, Debug, Default)]
struct Comparison {
    since: Option<(f64, Isometry3<f64>)>,
    strikes: Strikes,
}

impl Comparison {
    /// `motions` gives the scans' and the sensor's, from the time of the earlier match and the pose
    /// since then. They are returned if the sensor is at fault.
    fn check(
        &mut self,
        now: (f64, Isometry3<f64>),
        noise: f64,
        motions: impl FnOnce(f64, Isometry3<f64>) -> Option<[Vector3<f64>; 2]>,
    ) -> Option<[f64; 2]> {
        let since = self.since.replace(now)?;
        let [seen, measured] = motions(since.0, since.1.inv_mul(&now.1))?;
        let (span_s, lengths) = ((now.0 - since.0).abs(), [seen.norm(), measured.norm()]);
        let noise = noise * (1.0 + span_s);
        if lengths[0].max(lengths[1]) < SIGNAL * noise {
            self.since = Some(if span_s < BASELINE_S { since } else { now });
            return None;
        }
        let disagrees = (seen - measured).norm() > noise + DISAGREEMENT * lengths[0];
        (self.strikes.vote(disagrees) && disagrees).then_some(lengths)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Health {
    /// Those that no samples cover yet.
    matches: VecDeque<(f64, Observation)>,
    gyro: Comparison,
    odometry: Comparison,
    is_force_wrong: bool,
    /// The specific force's mean direction in the map, and the matches that it is from.
    up: (Vector3<f64>, f64),
    clocks: [Strikes; 3],
    /// What has been found since this was last emptied.
    pub found: Vec<(Fault, String)>,
}

impl Health {
    /// The sensors that have samples, and are not at fault.
    pub fn aids<'a>(&self, sensors: &'a Sensors, of_scans: Option<&'a Odometry>) -> Aids<'a> {
        let imu = sensors.imu.span_s().map(|_| &sensors.imu);
        let imu = imu.filter(|_| !self.gyro.strikes.is_out && self.tilt_rad().is_none());
        let odometry = of_scans.or(sensors.odometry.span_s().map(|_| &sensors.odometry));
        Aids {
            gyro: imu,
            accelerometer: imu.filter(|_| !self.is_force_wrong),
            odometry: odometry.filter(|_| !self.odometry.strikes.is_out),
            fixes: Some(&sensors.fixes),
        }
    }

    /// Of the faults that have been found, and are not yet `named`.
    pub fn take_warnings(&mut self, named: &mut Named) -> Vec<String> {
        self.found.drain(..).filter(|(fault, _)| named.insert(*fault)).map(|it| it.1).collect()
    }

    /// The angle between the mean specific force and up, if it is too great. A short mean may be
    /// further off.
    fn tilt_rad(&self) -> Option<f64> {
        let (angle, count) = (self.up.0.angle(&Vector3::z()), self.up.1);
        (angle > GRAVITY_RAD * (1.0 + 1.0 / count)).then_some(angle)
    }

    /// Before a scan is matched.
    pub fn check_samples(&mut self, sensors: &Sensors, stamp_s: f64, max_delay_s: f64) {
        let Sensors { imu, odometry, fixes } = sensors;
        let all = [
            ("IMU", imu.span_s(), imu.earliest_new_s, imu.has_dropped),
            ("odometry", odometry.span_s(), odometry.earliest_new_s, odometry.has_dropped),
            ("fixes", fixes.span_s(), fixes.earliest_new_s, fixes.has_dropped),
        ];
        for ((name, span_s, new_s, has_dropped), strikes) in all.into_iter().zip(&mut self.clocks) {
            if has_dropped {
                self.found.push((Fault::Late(name), format!(
                    "a sample of the {name} came more than {max_delay_s} s out of order, and was \
                     dropped; raise `max_delay_s`, or check the driver's stamps"
                )));
            }
            let Some([oldest_s, newest_s]) = span_s.filter(|_| new_s.is_some()) else { continue };
            let apart_s = (oldest_s - stamp_s).max(stamp_s - newest_s);
            if strikes.vote(apart_s > max_delay_s + CLOCK_SLACK_S) {
                let way = if newest_s > stamp_s { "ahead of" } else { "behind" };
                self.found.push((Fault::Clock(name), format!(
                    "the stamps of the {name} are {:.1} s {way} the scans', so the clocks disagree; \
                     stamp every sensor by one clock",
                    (newest_s - stamp_s).abs()
                )));
            }
        }

        let Some(force_m_s2) = imu.mean_force_norm(stamp_s - GRAVITY_WINDOW_S, stamp_s + 0.1)
        else {
            return;
        };
        self.is_force_wrong = (force_m_s2 / GRAVITY_M_S2 - 1.0).abs() > GRAVITY_SHARE;
        if self.is_force_wrong {
            let remedy = match (force_m_s2 - 1.0).abs() < 0.25 {
                true => "it seems to be in g, so set `accelerometer_unit_m_s2` to 9.80665",
                false => "give readings that include gravity, and check `accelerometer_unit_m_s2`",
            };
            self.found.push((Fault::AccelerometerUnit, format!(
                "the accelerometer reads {force_m_s2:.2} where gravity is 9.81 m/s², and is left out; {remedy}"
            )));
        }
    }

    /// After a match that gave the body's pose at a time, in every direction. It waits for the samples
    /// that cover it, as long as they may be late.
    pub fn check_match(&mut self, sensors: &Sensors, now: (f64, Observation), max_delay_s: f64) {
        let now_s = now.0;
        self.matches.push_back(now);
        let spans_s = [sensors.imu.span_s(), sensors.odometry.span_s()];
        let covered_s =
            spans_s.into_iter().flatten().fold(f64::MAX, |least_s, span_s| least_s.min(span_s[1]));
        let is_ready = |it: &mut (f64, _)| it.0 <= covered_s || (now_s - it.0).abs() > max_delay_s;
        while let Some((time_s, seen)) = self.matches.pop_front_if(is_ready) {
            self.check_motion(sensors, time_s, &seen);
        }
    }

    fn check_motion(&mut self, sensors: &Sensors, time_s: f64, seen: &Observation) {
        let (map_from_body, [sigma_m, sigma_rad]) = (seen.map_from_body, sigmas(&seen.covariance));
        let force = sensors.imu.mean_force(time_s - 0.05, time_s).map(|it| it.value);
        // In any unit, gravity has its direction.
        if let Some(force) = force.filter(|force| force.norm() > 0.5) {
            let count = (self.up.1 + 1.0).min(UP_MATCHES);
            self.up = (self.up.0.lerp(&(map_from_body.rotation * force), 1.0 / count), count);
            if let Some(angle) = self.tilt_rad() {
                self.found.push((Fault::GravityDirection, format!(
                    "the IMU's mounting contradicts gravity, which it puts {:.0}° off the map's \
                     vertical, and the IMU is left out; correct `vehicle_from_imu`, or level the map",
                    angle.to_degrees()
                )));
            }
        }

        let now = (time_s, map_from_body);
        let turned = self.gyro.check(now, NOISE_RAD + SIGNAL * sigma_rad, |since_s, moved| {
            // Unlike a rotation, the mean rate does not wrap around when it is far too great.
            let turn = sensors.imu.mean_rate(since_s, time_s)?.value * (time_s - since_s);
            Some([moved.rotation.scaled_axis(), turn])
        });
        self.found.extend(turned.map(|[seen, measured]| match measured > DEGREES_RATIO * seen {
            true => (Fault::GyroUnit, "the gyroscope reads far more than the scans turn, and the IMU \
                is left out; it seems to be in degrees, so set `gyro_unit_rad_s` to 0.0174533".into()),
            false => (Fault::GyroMotion, format!(
                "the gyroscope disagrees with the scans, turning {:.0}° where they turn {:.0}°, and \
                 the IMU is left out; check `vehicle_from_imu`, and that both are on one clock",
                measured.to_degrees(), seen.to_degrees()
            )),
        }));
        let travelled = self.odometry.check(now, NOISE_M + SIGNAL * sigma_m, |since_s, moved| {
            let measured = sensors.odometry.increment(since_s, time_s)?.before_from_after;
            Some([moved.translation.vector, measured.translation.vector])
        });
        self.found.extend(travelled.map(|[seen, measured]| (Fault::OdometryMotion, format!(
            "the odometry disagrees with the scans, moving {measured:.2} m where they move {seen:.2} m, \
             and is left out; check that it is the vehicle's, the LiDAR's mounting, and that both are \
             on one clock"
        ))));
    }

    /// After a stamp that may be wrong, the motion since the last match says nothing of a sensor.
    pub fn forget_matches(&mut self) {
        (self.gyro.since, self.odometry.since) = (None, None);
        self.matches.clear();
    }
}

//! What the trusted poses so far say of the next one, and how wrong that can be.
//!
//! Poses here are the sensor's, at the middle of a sweep. The bounds on the error decide how far
//! around a pose must be free of rivals before it is trusted.

use std::f64::consts::PI;

use nalgebra::{Isometry3, UnitQuaternion, Vector3};

use super::options::Start;
use super::twist::Twist;
use crate::alignment::Direction;

/// Hard braking or cornering.
const ACCELERATION_M_S2: f64 = 6.0;
/// The error of a speed of which nothing is known.
pub(super) const UNKNOWN_M_S: f64 = 40.0;
/// Unseen, a vehicle may stop or double its speed, and a slow one may change it by this much.
const SLOW_M_S: f64 = 5.0;
/// How fast, and by how much at once, an attitude may part from its prediction.
const SWERVE_RAD_S: f64 = 0.5 * PI;
const SWERVE_RAD: f64 = 0.25 * PI;
/// Odometry's error, as a share of the motion that it reports.
const SLIP: f64 = 0.1;
const GUESS_ERROR_M: f64 = 1.0;
/// A pose that turns further from its forecast says nothing of the velocity, unless it is trusted.
const STEADY_RAD: f64 = 0.2;
/// Rolling and pitching swing back, so they are carried on for no longer than this.
const SWAY_S: f64 = 0.75;
/// No motion is carried on for longer than this.
const HORIZON_S: f64 = 15.0;
/// The time over which the velocity that is kept along a free direction is averaged.
const CRUISE_S: f64 = 0.3;

/// A twist, and a bound on the error of its speed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Velocity {
    pub twist: Twist,
    pub error_m_s: f64,
}

/// When a scan was taken.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    /// Its stamp, on a clock that never stands still.
    pub time_s: f64,
    /// From then to the middle of the sweep.
    pub middle_s: f64,
    pub odom_from_sensor: Option<Isometry3<f64>>,
}

/// What is expected of one scan.
#[derive(Clone, Debug)]
pub(super) struct Forecast {
    pub moment: Moment,
    pub pose: Isometry3<f64>,
    /// Where the sensor would be had it moved otherwise.
    pub hints: Vec<Isometry3<f64>>,
    /// Bounds on the error of `pose`. The first is infinite if it could be anywhere.
    pub error_m: f64,
    pub error_rad: f64,
    pub velocity: Velocity,
    /// Whether `pose` has a heading, so that an align can start from it.
    pub is_guess: bool,
}

impl Forecast {
    pub fn miss_m(&self, pose: &Isometry3<f64>) -> f64 {
        (pose.translation.vector - self.pose.translation.vector).norm()
    }

    /// Whether the sensor can have got to `pose`, give or take `slack_m`.
    pub fn allows(&self, pose: &Isometry3<f64>, slack_m: f64) -> bool {
        self.miss_m(pose) <= self.error_m + slack_m
            && pose.rotation.angle_to(&self.pose.rotation) <= self.error_rad
    }
}

#[derive(Clone, Debug)]
pub(super) struct Motion {
    /// The last pose that was trusted, or else the start.
    pub pose: Isometry3<f64>,
    /// When that was; None before the first scan.
    moment: Option<Moment>,
    /// How far off it may be: 0 if it was `localized`.
    error_m: f64,
    error_rad: f64,
    is_guess: bool,
    /// Whether any pose has been `localized` yet.
    pub has_fixed: bool,
    pub velocity: Velocity,
    /// The twist, averaged while it could be measured.
    cruise: Twist,
    /// The last scan, trusted or not.
    previous: Option<Moment>,
}

impl Motion {
    pub fn new(start: Start, vehicle_from_sensor: &Isometry3<f64>) -> Self {
        let (map_from_vehicle, error_m, is_guess) = match start {
            Start::Search => (Isometry3::identity(), f64::INFINITY, false),
            Start::Guess(guess) => (guess, GUESS_ERROR_M, true),
            Start::Around(centre, radius_m) => {
                (centre, radius_m + 2.0 * vehicle_from_sensor.translation.vector.xy().norm(), false)
            }
        };
        Self {
            pose: map_from_vehicle * vehicle_from_sensor,
            moment: None,
            error_m,
            error_rad: if is_guess { 0.0 } else { PI },
            is_guess,
            has_fixed: false,
            velocity: Velocity { twist: Twist::default(), error_m_s: UNKNOWN_M_S },
            cruise: Twist::default(),
            previous: None,
        }
    }

    /// From the last trusted pose to `moment`. It is negative in a recording played backwards.
    fn step_s(&self, moment: &Moment) -> f64 {
        let middle_s = |moment: &Moment| moment.time_s + moment.middle_s;
        self.moment.map_or(0.0, |then| middle_s(moment) - middle_s(&then))
    }

    fn without_sway(&self, twist: Twist) -> Twist {
        let up = self.pose.rotation.inverse() * Vector3::z();
        Twist { angular_rad_s: up * up.dot(&twist.angular_rad_s), ..twist }
    }

    pub fn forecast(&self, moment: Moment) -> Forecast {
        let (step_s, Velocity { twist, error_m_s }) = (self.step_s(&moment), self.velocity);
        let (span_s, carried_s) = (step_s.abs(), step_s.clamp(-HORIZON_S, HORIZON_S));
        let level = self.without_sway(twist);
        let straight = Twist { angular_rad_s: Vector3::zeros(), ..twist };
        let ways = if span_s <= SWAY_S { [twist, level] } else { [level, twist] };
        let [pose, other] = ways.map(|way| self.pose * way.over(carried_s));

        let speed_m_s = twist.linear_m_s.norm();
        let error_after_m_s = |time_s: f64| {
            (error_m_s + ACCELERATION_M_S2 * time_s).min(speed_m_s.max(SLOW_M_S).max(error_m_s))
        };
        let mut forecast = Forecast {
            moment,
            pose,
            hints: vec![other, self.pose * straight.over(carried_s), self.pose],
            error_m: self.error_m
                + error_after_m_s(0.5 * span_s) * span_s
                + speed_m_s * (span_s - carried_s.abs()),
            error_rad: self.error_rad + SWERVE_RAD + SWERVE_RAD_S * span_s,
            velocity: Velocity { twist, error_m_s: error_after_m_s(span_s) },
            is_guess: self.is_guess,
        };
        forecast.hints.retain(|hint| *hint != pose);
        forecast.hints.dedup();
        self.by_odometry(&forecast).unwrap_or(forecast)
    }

    /// None without odometry, or if it has jumped.
    fn by_odometry(&self, unaided: &Forecast) -> Option<Forecast> {
        let (now, then, previous) = (unaided.moment, self.moment?, self.previous?);
        let (odom_from_sensor, step_s) = (now.odom_from_sensor?, now.time_s - previous.time_s);
        let twist = Twist::between(&previous.odom_from_sensor?, &odom_from_sensor, step_s)?;
        let moved = then.odom_from_sensor?.inv_mul(&odom_from_sensor);
        let at_stamp = self.pose * self.velocity.twist.over(-then.middle_s) * moved;
        let error_m_s = SLIP * twist.linear_m_s.norm() + 0.5 * ACCELERATION_M_S2 * step_s.abs();
        Some(Forecast {
            pose: at_stamp * twist.over(now.middle_s),
            hints: [&[unaided.pose], &unaided.hints[..]].concat(),
            error_m: self.error_m + SLIP * moved.translation.vector.norm(),
            velocity: Velocity { twist, error_m_s },
            ..*unaided
        })
    }

    /// The velocity that leads from the last trusted pose to `pose`.
    pub fn measure(&self, moment: &Moment, pose: &Isometry3<f64>) -> Option<Velocity> {
        let step_s = self.step_s(moment);
        Some(Velocity {
            twist: Twist::between(&self.pose, pose, step_s)?,
            error_m_s: self.error_m / step_s.abs() + 0.5 * ACCELERATION_M_S2 * step_s.abs(),
        })
    }

    /// Whether the last pose that was taken was held in every direction.
    pub fn is_firm(&self) -> bool {
        self.error_m == 0.0 && self.has_fixed
    }

    /// Notes a scan, whatever became of it.
    pub fn pass(&mut self, moment: Moment) {
        self.moment.get_or_insert(moment);
        self.previous = Some(moment);
    }

    /// Takes a pose that is held in every direction.
    pub fn fix(&mut self, moment: Moment, pose: Isometry3<f64>, velocity: Velocity) {
        let is_stale = self.velocity.error_m_s >= SLOW_M_S;
        let share = if is_stale { 1.0 } else { (self.step_s(&moment).abs() / CRUISE_S).min(1.0) };
        self.cruise = self.cruise.plus(share, &velocity.twist.plus(-1.0, &self.cruise));
        (self.error_m, self.error_rad, self.has_fixed) = (0.0, 0.0, true);
        self.take(moment, pose, velocity);
    }

    /// Takes a pose that is only the forecast along the `free` directions.
    pub fn coast(&mut self, forecast: &Forecast, pose: Isometry3<f64>, free: &[Direction]) {
        let Forecast { moment, mut velocity, .. } = *forecast;
        let is_steady = forecast.miss_m(&pose) < GUESS_ERROR_M
            && pose.rotation.angle_to(&forecast.pose.rotation) < STEADY_RAD;
        let measured = self
            .measure(&moment, &pose)
            .filter(|_| is_steady && self.step_s(&moment).abs() <= SWAY_S);
        if let Some(Velocity { mut twist, .. }) = measured
            && moment.odom_from_sensor.is_none()
        {
            let cruise = self.without_sway(self.cruise);
            for direction in free {
                let axis = pose.rotation.inverse() * direction.axis;
                let (own, kept) = match direction.is_rotation {
                    true => (&mut twist.angular_rad_s, cruise.angular_rad_s),
                    false => (&mut twist.linear_m_s, cruise.linear_m_s),
                };
                *own += axis * axis.dot(&(kept - *own));
            }
            velocity.twist = twist;
        }
        self.error_m = forecast.error_m + if is_steady { 0.0 } else { forecast.miss_m(&pose) };
        if !is_steady || free.iter().any(|direction| direction.is_rotation) {
            self.error_rad = forecast.error_rad;
        }
        self.take(moment, pose, velocity);
    }

    fn take(&mut self, moment: Moment, pose: Isometry3<f64>, velocity: Velocity) {
        let rotation = UnitQuaternion::new_normalize(*pose.rotation);
        self.pose = Isometry3::from_parts(pose.translation, rotation);
        (self.moment, self.velocity, self.is_guess) = (Some(moment), velocity, true);
    }
}

//! Prediction of the next pose, by constant velocity or by odometry, with bounds on its error.
//!
//! Poses here are the sensor's, at the middle of a sweep. The bounds on the error decide how far
//! around a pose must be free of rivals before it is trusted.

use std::f64::consts::PI;

use nalgebra::{Isometry3, UnitQuaternion, Vector3};

use super::options::Start;
use super::twist::Twist;
use crate::base::alignment::Direction;

/// Hard braking or cornering.
const ACCELERATION_M_S2: f64 = 6.0;
/// The error of a speed of which nothing is known.
pub(super) const UNKNOWN_M_S: f64 = 40.0;
/// Between updates a vehicle may stop or double its speed, and a slow one may change it by this
/// much.
const SLOW_M_S: f64 = 5.0;
/// The attitude bound: how fast it grows, and its least value.
const ATTITUDE_BOUND_RAD_S: f64 = 0.5 * PI;
const ATTITUDE_BOUND_RAD: f64 = 0.25 * PI;
/// Odometry's error, as a share of the motion that it reports.
const ODOMETRY_DRIFT: f64 = 0.1;
const GUESS_ERROR_M: f64 = 1.0;
/// A pose that is rotated further from its prediction says nothing of the velocity, unless it is
/// trusted.
const STEADY_RAD: f64 = 0.2;
/// Roll and pitch oscillate, so their rates are extrapolated for no longer than this.
const TILT_HORIZON_S: f64 = 0.75;
/// No motion is extrapolated for longer than this.
const HORIZON_S: f64 = 15.0;
/// The time constant of the mean twist, which dead reckoning uses in a degenerate direction.
const MEAN_TWIST_S: f64 = 0.3;

/// A twist, and a bound on the error of its speed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Velocity {
    pub twist: Twist,
    pub error_m_s: f64,
}

/// When a scan was taken.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timestamp {
    /// Its stamp, on a clock that never stands still.
    pub time_s: f64,
    /// From then to the middle of the sweep.
    pub middle_s: f64,
    pub odom_from_sensor: Option<Isometry3<f64>>,
}

/// The predicted pose of one scan, which is its align's initial guess.
#[derive(Clone, Debug)]
pub(super) struct Prediction {
    pub timestamp: Timestamp,
    pub pose: Isometry3<f64>,
    /// The poses that other motion models predict.
    pub hints: Vec<Isometry3<f64>>,
    /// Bounds on the error of `pose`. The first is infinite if it could be anywhere.
    pub error_m: f64,
    pub error_rad: f64,
    pub velocity: Velocity,
    /// Whether `pose` has a heading, so that an align can start from it.
    pub is_guess: bool,
}

impl Prediction {
    pub fn innovation_m(&self, pose: &Isometry3<f64>) -> f64 {
        (pose.translation.vector - self.pose.translation.vector).norm()
    }

    /// Whether `pose` is within the error bounds, plus `slack_m`.
    pub fn allows(&self, pose: &Isometry3<f64>, slack_m: f64) -> bool {
        self.innovation_m(pose) <= self.error_m + slack_m
            && pose.rotation.angle_to(&self.pose.rotation) <= self.error_rad
    }
}

/// The motion model's state.
#[derive(Clone, Debug)]
pub(super) struct MotionModel {
    /// The last pose that was trusted, or else the start.
    pub pose: Isometry3<f64>,
    /// When that was; None before the first scan.
    timestamp: Option<Timestamp>,
    /// How far off it may be: 0 if it was `localized`.
    error_m: f64,
    error_rad: f64,
    is_guess: bool,
    /// Whether any pose has been `localized` yet.
    pub has_fixed: bool,
    pub velocity: Velocity,
    /// The twist, averaged while it could be measured.
    mean_twist: Twist,
    /// The last scan, trusted or not.
    previous: Option<Timestamp>,
}

impl MotionModel {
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
            timestamp: None,
            error_m,
            error_rad: if is_guess { 0.0 } else { PI },
            is_guess,
            has_fixed: false,
            velocity: Velocity { twist: Twist::default(), error_m_s: UNKNOWN_M_S },
            mean_twist: Twist::default(),
            previous: None,
        }
    }

    /// From the last trusted pose to `timestamp`. It is negative in a recording played backwards.
    fn step_s(&self, timestamp: &Timestamp) -> f64 {
        let middle_s = |timestamp: &Timestamp| timestamp.time_s + timestamp.middle_s;
        self.timestamp.map_or(0.0, |then| middle_s(timestamp) - middle_s(&then))
    }

    fn without_tilt_rate(&self, twist: Twist) -> Twist {
        let up = self.pose.rotation.inverse() * Vector3::z();
        Twist { angular_rad_s: up * up.dot(&twist.angular_rad_s), ..twist }
    }

    pub fn predict(&self, timestamp: Timestamp) -> Prediction {
        let (step_s, Velocity { twist, error_m_s }) = (self.step_s(&timestamp), self.velocity);
        let (span_s, extrapolated_s) = (step_s.abs(), step_s.clamp(-HORIZON_S, HORIZON_S));
        let yaw_only = self.without_tilt_rate(twist);
        let straight = Twist { angular_rad_s: Vector3::zeros(), ..twist };
        let models = if span_s <= TILT_HORIZON_S { [twist, yaw_only] } else { [yaw_only, twist] };
        let [pose, other] = models.map(|model| self.pose * model.exp(extrapolated_s));

        let speed_m_s = twist.linear_m_s.norm();
        let error_after_m_s = |time_s: f64| {
            (error_m_s + ACCELERATION_M_S2 * time_s).min(speed_m_s.max(SLOW_M_S).max(error_m_s))
        };
        let mut prediction = Prediction {
            timestamp,
            pose,
            hints: vec![other, self.pose * straight.exp(extrapolated_s), self.pose],
            error_m: self.error_m
                + error_after_m_s(0.5 * span_s) * span_s
                + speed_m_s * (span_s - extrapolated_s.abs()),
            error_rad: self.error_rad + ATTITUDE_BOUND_RAD + ATTITUDE_BOUND_RAD_S * span_s,
            velocity: Velocity { twist, error_m_s: error_after_m_s(span_s) },
            is_guess: self.is_guess,
        };
        prediction.hints.retain(|hint| *hint != pose);
        prediction.hints.dedup();
        self.by_odometry(&prediction).unwrap_or(prediction)
    }

    /// None without odometry, or if it has jumped.
    fn by_odometry(&self, unaided: &Prediction) -> Option<Prediction> {
        let (now, then, previous) = (unaided.timestamp, self.timestamp?, self.previous?);
        let (odom_from_sensor, step_s) = (now.odom_from_sensor?, now.time_s - previous.time_s);
        let twist = Twist::log(&previous.odom_from_sensor?, &odom_from_sensor, step_s)?;
        let moved = then.odom_from_sensor?.inv_mul(&odom_from_sensor);
        let at_stamp = self.pose * self.velocity.twist.exp(-then.middle_s) * moved;
        let error_m_s =
            ODOMETRY_DRIFT * twist.linear_m_s.norm() + 0.5 * ACCELERATION_M_S2 * step_s.abs();
        Some(Prediction {
            pose: at_stamp * twist.exp(now.middle_s),
            hints: [&[unaided.pose], &unaided.hints[..]].concat(),
            error_m: self.error_m + ODOMETRY_DRIFT * moved.translation.vector.norm(),
            velocity: Velocity { twist, error_m_s },
            ..*unaided
        })
    }

    /// The velocity that leads from the last trusted pose to `pose`.
    pub fn velocity_to(&self, timestamp: &Timestamp, pose: &Isometry3<f64>) -> Option<Velocity> {
        let step_s = self.step_s(timestamp);
        Some(Velocity {
            twist: Twist::log(&self.pose, pose, step_s)?,
            error_m_s: self.error_m / step_s.abs() + 0.5 * ACCELERATION_M_S2 * step_s.abs(),
        })
    }

    /// Whether the last update was constrained in every direction.
    pub fn is_fully_constrained(&self) -> bool {
        self.error_m == 0.0 && self.has_fixed
    }

    /// Records a scan's time, whatever its status.
    pub fn record_time(&mut self, timestamp: Timestamp) {
        self.timestamp.get_or_insert(timestamp);
        self.previous = Some(timestamp);
    }

    /// Updates with a pose that is constrained in every direction.
    pub fn update(&mut self, timestamp: Timestamp, pose: Isometry3<f64>, velocity: Velocity) {
        let is_stale = self.velocity.error_m_s >= SLOW_M_S;
        let share =
            if is_stale { 1.0 } else { (self.step_s(&timestamp).abs() / MEAN_TWIST_S).min(1.0) };
        self.mean_twist = self.mean_twist.plus(share, &velocity.twist.plus(-1.0, &self.mean_twist));
        (self.error_m, self.error_rad, self.has_fixed) = (0.0, 0.0, true);
        self.set_state(timestamp, pose, velocity);
    }

    /// Dead reckoning: updates with a pose that is only the prediction in the `free` directions.
    pub fn dead_reckon(
        &mut self,
        prediction: &Prediction,
        pose: Isometry3<f64>,
        free: &[Direction],
    ) {
        let Prediction { timestamp, mut velocity, .. } = *prediction;
        let is_steady = prediction.innovation_m(&pose) < GUESS_ERROR_M
            && pose.rotation.angle_to(&prediction.pose.rotation) < STEADY_RAD;
        let measured = self
            .velocity_to(&timestamp, &pose)
            .filter(|_| is_steady && self.step_s(&timestamp).abs() <= TILT_HORIZON_S);
        if let Some(Velocity { mut twist, .. }) = measured
            && timestamp.odom_from_sensor.is_none()
        {
            let mean_twist = self.without_tilt_rate(self.mean_twist);
            for direction in free {
                let axis = pose.rotation.inverse() * direction.axis;
                let (own, kept) = match direction.is_rotation {
                    true => (&mut twist.angular_rad_s, mean_twist.angular_rad_s),
                    false => (&mut twist.linear_m_s, mean_twist.linear_m_s),
                };
                *own += axis * axis.dot(&(kept - *own));
            }
            velocity.twist = twist;
        }
        self.error_m =
            prediction.error_m + if is_steady { 0.0 } else { prediction.innovation_m(&pose) };
        if !is_steady || free.iter().any(|direction| direction.is_rotation) {
            self.error_rad = prediction.error_rad;
        }
        self.set_state(timestamp, pose, velocity);
    }

    fn set_state(&mut self, timestamp: Timestamp, pose: Isometry3<f64>, velocity: Velocity) {
        let rotation = UnitQuaternion::new_normalize(*pose.rotation);
        self.pose = Isometry3::from_parts(pose.translation, rotation);
        (self.timestamp, self.velocity, self.is_guess) = (Some(timestamp), velocity, true);
    }
}

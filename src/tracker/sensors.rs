//! The other sensors' samples in the filter's terms, and what they say of an interval of time.
//!
//! The filter's *body* frame has the vehicle's axes, and its origin at the IMU.

use nalgebra::{Isometry3, Matrix2, Translation3, Vector2, Vector3, Vector6};

use super::options::TrackerOptions;
use super::samples::{ImuSample, OdometrySample, PositionFix};
use super::series::Series;

/// Samples are kept for this long before the earliest that a late one can undo.
const KEPT_S: f64 = 3.5;
/// An IMU whose samples are further apart has dropped out.
const MAX_IMU_GAP_S: f64 = 0.11;
/// A reading holds this long beyond the first and the last sample.
const IMU_SLACK_S: f64 = 0.02;
/// The rounding of a stamp that counts from 1970.
const ODOMETRY_SLACK_S: f64 = 1e-6;
/// No vehicle with a LiDAR is faster, so odometry that is has jumped.
const MAX_SPEED_M_S: f64 = 120.0;
/// Drivers mark an axis that they do not measure by a huge variance. It then gets this one, in
/// (m/s)² or (rad/s)², which is about the motion model's own.
const UNMEASURED_VARIANCE: f64 = 1.0;

/// A mean reading, and the spectral density that its stated covariance gives.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reading {
    pub value: Vector3<f64>,
    pub density: Vector3<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Imu {
    rate: Reading,
    force: Option<Reading>,
}

/// The motion that odometry reports between two instants.
#[derive(Clone, Copy, Debug)]
pub(super) struct Increment {
    pub before_from_after: Isometry3<f64>,
    /// Of the linear and the angular velocity, as stated.
    pub density: Vector6<f64>,
    /// Between the samples that it comes from.
    pub gap_s: f64,
}

pub(super) type Odometry = Series<(Isometry3<f64>, Vector6<f64>)>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Fix {
    pub position_m: Vector2<f64>,
    /// With the error of the map's georeference.
    pub covariance: Matrix2<f64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Sensors {
    pub(super) imu: Series<Imu>,
    pub(super) odometry: Odometry,
    pub(super) fixes: Series<Fix>,
}

pub(super) fn vehicle_from_body(options: &TrackerOptions) -> Translation3<f64> {
    options.vehicle_from_imu.translation
}

impl Sensors {
    pub fn push_imu(&mut self, sample: &ImuSample, options: &TrackerOptions) {
        let rotation = options.vehicle_from_imu.rotation.to_rotation_matrix().into_inner();
        // Until `mean` multiplies it by the time between samples, the density is a variance.
        let reading =
            |value: Vector3<f64>, covariance: nalgebra::Matrix3<f64>, unit: f64| Reading {
                value: unit * rotation * value,
                density: (unit * unit * rotation * covariance * rotation.transpose())
                    .diagonal()
                    .map(|variance| variance.clamp(0.0, UNMEASURED_VARIANCE)),
            };
        let (rate, force) = (sample.angular_velocity_rad_s, sample.acceleration_m_s2);
        let imu = Imu {
            rate: reading(rate, sample.angular_velocity_covariance, options.gyro_unit_rad_s),
            force: force.map(|force| {
                reading(force, sample.acceleration_covariance, options.accelerometer_unit_m_s2)
            }),
        };
        self.imu.push(sample.time_s, imu, options.max_delay_s);
    }

    pub fn push_odometry(&mut self, sample: &OdometrySample, options: &TrackerOptions) {
        let variances = sample.twist_covariance.diagonal();
        let value = (
            sample.odom_from_vehicle * vehicle_from_body(options),
            variances.map(|variance| variance.clamp(0.0, UNMEASURED_VARIANCE)),
        );
        self.odometry.push(sample.time_s, value, options.max_delay_s);
    }

    pub fn push_fix(&mut self, fix: &PositionFix, options: &TrackerOptions) {
        let unstated_m = if fix.covariance == Matrix2::zeros() { options.noise.fix_m } else { 0.0 };
        let added = unstated_m.powi(2) + options.noise.georeference_m.powi(2);
        let covariance = fix.covariance + Matrix2::identity() * added;
        let value = Fix { position_m: fix.position_m, covariance };
        self.fixes.push(fix.time_s, value, options.max_delay_s);
    }

    /// The earliest time of a sample that has come since the last scan.
    pub fn earliest_new_s(&self) -> Option<f64> {
        let times_s =
            [self.imu.earliest_new_s, self.odometry.earliest_new_s, self.fixes.earliest_new_s];
        times_s.into_iter().flatten().reduce(f64::min)
    }

    /// Drops the samples that nothing at `time_s` or later needs.
    pub fn forget_old(&mut self, time_s: f64, max_delay_s: f64) {
        let since_s = time_s - max_delay_s - KEPT_S;
        self.imu.forget_before(since_s);
        self.odometry.forget_before(since_s);
        self.fixes.forget_before(since_s);
    }

    /// After a scan, no sample is new.
    pub fn mark_seen(&mut self) {
        self.imu.earliest_new_s = None;
        self.odometry.earliest_new_s = None;
        self.fixes.earliest_new_s = None;
    }
}

impl Series<Imu> {
    /// The gyroscope's mean reading, if it covers the interval.
    pub fn mean_rate(&self, from_s: f64, to_s: f64) -> Option<Reading> {
        self.mean(from_s, to_s, |imu| Some(imu.rate))
    }

    /// The same for the accelerometer.
    pub fn mean_force(&self, from_s: f64, to_s: f64) -> Option<Reading> {
        self.mean(from_s, to_s, |imu| imu.force)
    }

    /// The mean length of the accelerometer's readings within an interval.
    pub fn mean_force_norm(&self, from_s: f64, to_s: f64) -> Option<f64> {
        let norms = self.between(from_s, to_s).filter_map(|(_, imu)| Some(imu.force?.value.norm()));
        let (sum, count) = norms.fold((0.0, 0.0), |(sum, count), norm| (sum + norm, count + 1.0));
        (count > 0.0).then(|| sum / count)
    }

    /// By the trapezoid rule.
    fn mean(&self, from_s: f64, to_s: f64, of: fn(&Imu) -> Option<Reading>) -> Option<Reading> {
        let (from_s, to_s) = (from_s.min(to_s), from_s.max(to_s));
        let at = |time_s: f64| {
            let about = self.bracket(time_s, IMU_SLACK_S).filter(|it| it.gap_s <= MAX_IMU_GAP_S)?;
            let (before, after) = (of(about.before)?, of(about.after)?);
            let value = before.value.lerp(&after.value, about.share);
            Some(Reading { value, density: after.density * about.gap_s })
        };
        let (first, last) = (at(from_s)?, at(to_s)?);
        let inner = self.between(from_s, to_s).map(|(time_s, imu)| (*time_s, of(imu)));
        let (mut sum, mut previous) = (Vector3::zeros(), (from_s, first.value));
        for (time_s, reading) in inner.chain([(to_s, Some(last))]) {
            let value = reading.filter(|_| time_s - previous.0 <= MAX_IMU_GAP_S)?.value;
            sum += 0.5 * (time_s - previous.0) * (value + previous.1);
            previous = (time_s, value);
        }
        Some(if to_s > from_s { Reading { value: sum / (to_s - from_s), ..last } } else { last })
    }
}

impl Odometry {
    /// Two poses that came with scans.
    pub fn of_two(poses: [(f64, Isometry3<f64>); 2]) -> Self {
        let mut series = Self::default();
        for (time_s, pose) in poses {
            series.push(time_s, (pose, Vector6::zeros()), f64::INFINITY);
        }
        series
    }

    /// None unless it covers both instants, and does not jump.
    pub fn increment(&self, from_s: f64, to_s: f64) -> Option<Increment> {
        let pose_at = |time_s: f64| {
            let about = self.bracket(time_s, ODOMETRY_SLACK_S)?;
            Some(about.before.0.lerp_slerp(&about.after.0, about.share))
        };
        let before_from_after = pose_at(from_s)?.inv_mul(&pose_at(to_s)?);
        let about = self.bracket(0.5 * (from_s + to_s), 0.0)?;
        let density = about.after.1 * about.gap_s;
        (before_from_after.translation.vector.norm() <= MAX_SPEED_M_S * (to_s - from_s).abs())
            .then_some(Increment { before_from_after, density, gap_s: about.gap_s })
    }

    /// The variance of the interpolation at `time_s` if the velocity is a unit random walk:
    /// (t − t₀)² (t₁ − t)² / 3 (t₁ − t₀).
    pub fn interpolation_s3(&self, time_s: f64) -> f64 {
        let of = |share: f64, gap_s: f64| (share * (1.0 - share)).powi(2) * gap_s.powi(3) / 3.0;
        self.bracket(time_s, 0.0).map_or(0.0, |about| of(about.share, about.gap_s))
    }
}

/// The sensors that the filter may use.
#[derive(Clone, Copy, Default)]
pub(super) struct Aids<'a> {
    pub gyro: Option<&'a Series<Imu>>,
    pub accelerometer: Option<&'a Series<Imu>>,
    pub odometry: Option<&'a Odometry>,
    pub fixes: Option<&'a Series<Fix>>,
}

impl Aids<'_> {
    /// Whether one of them measures motion.
    pub fn has_motion(&self) -> bool {
        self.gyro.is_some() || self.odometry.is_some()
    }

    /// Whether one of them has measured the motion all through an interval.
    pub fn covers(&self, from_s: f64, to_s: f64) -> bool {
        self.odometry.and_then(|it| it.increment(from_s, to_s)).is_some()
            || self.gyro.and_then(|it| it.mean_rate(from_s, to_s)).is_some()
    }
}

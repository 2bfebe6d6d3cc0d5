//! What a tracker takes from the vehicle's other sensors. Times are on the scans' clock.

use nalgebra::{Isometry3, Matrix2, Matrix3, Matrix6, Vector2, Vector3};

use super::options::check_pose;
use crate::base::config::is_covariance;
use crate::base::error::{Error, Result};

/// One reading of an IMU, along its own axes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ImuSample {
    /// When it was measured.
    pub time_s: f64,
    /// The gyroscope's reading.
    pub angular_velocity_rad_s: Vector3<f64>,
    /// The accelerometer's, if there is one: the specific force, which at rest points up.
    pub acceleration_m_s2: Option<Vector3<f64>>,
    /// Of this one reading. It adds to the settings' [`Noise`](crate::Noise); zero by default.
    pub angular_velocity_covariance: Matrix3<f64>,
    /// Likewise.
    pub acceleration_covariance: Matrix3<f64>,
}

impl ImuSample {
    /// A reading with no covariance of its own.
    pub fn new(
        time_s: f64,
        angular_velocity_rad_s: Vector3<f64>,
        acceleration_m_s2: Option<Vector3<f64>>,
    ) -> Self {
        Self {
            time_s,
            angular_velocity_rad_s,
            acceleration_m_s2,
            angular_velocity_covariance: Matrix3::zeros(),
            acceleration_covariance: Matrix3::zeros(),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_time(self.time_s)?;
        let readings = [self.angular_velocity_rad_s, self.acceleration_m_s2.unwrap_or_default()];
        check_finite(readings.iter().flatten(), "IMU's reading")?;
        let covariances = [self.angular_velocity_covariance, self.acceleration_covariance];
        check_covariance(covariances.iter().all(is_covariance), "IMU")
    }
}

/// One pose from odometry. Only its changes are used.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct OdometrySample {
    /// When the vehicle was there.
    pub time_s: f64,
    /// In any frame that does not jump.
    pub odom_from_vehicle: Isometry3<f64>,
    /// Of the linear and angular velocity since the last sample, along the vehicle's axes, as in a
    /// ROS twist. It adds to the settings' [`Noise`](crate::Noise); zero by default.
    pub twist_covariance: Matrix6<f64>,
}

impl OdometrySample {
    /// A pose with no covariance of its own.
    pub fn new(time_s: f64, odom_from_vehicle: Isometry3<f64>) -> Self {
        Self { time_s, odom_from_vehicle, twist_covariance: Matrix6::zeros() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_time(self.time_s)?;
        check_pose(&self.odom_from_vehicle, "odometry")?;
        check_covariance(is_covariance(&self.twist_covariance), "odometry")
    }
}

/// The antenna's position across the map, as from GNSS. It has no height, since few maps share a
/// receiver's vertical datum. [`Projection`](crate::recording::Projection) gives x and y.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PositionFix {
    /// When the antenna was there.
    pub time_s: f64,
    /// The map's x and y.
    pub position_m: Vector2<f64>,
    /// In m². Zero, the default, stands for [`Noise::fix_m`](crate::Noise).
    pub covariance: Matrix2<f64>,
}

impl PositionFix {
    /// A fix with no covariance of its own.
    pub fn new(time_s: f64, position_m: Vector2<f64>) -> Self {
        Self { time_s, position_m, covariance: Matrix2::zeros() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_time(self.time_s)?;
        check_finite(&self.position_m, "fix")?;
        check_covariance(is_covariance(&self.covariance), "fix")
    }
}

pub(super) fn check_time(time_s: f64) -> Result<()> {
    match time_s.is_finite() {
        true => Ok(()),
        false => Err(Error::Invalid(format!("the stamp is {time_s}; give it in seconds"))),
    }
}

fn check_finite<'a>(values: impl IntoIterator<Item = &'a f64>, name: &str) -> Result<()> {
    match values.into_iter().all(|value| value.abs() < 1e9) {
        true => Ok(()),
        false => Err(Error::Invalid(format!(
            "the {name} has a NaN, an infinity or a value over 1e9; leave such samples out"
        ))),
    }
}

fn check_covariance(is_valid: bool, sensor: &str) -> Result<()> {
    match is_valid {
        true => Ok(()),
        false => Err(Error::Invalid(format!(
            "the {sensor}'s covariance is not one: it must be finite, symmetric and positive \
             semi-definite; give zeros if it is unknown"
        ))),
    }
}

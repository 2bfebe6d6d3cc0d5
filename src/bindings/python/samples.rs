//! The other sensors' samples, for a tracker and a mapper alike.

use pyo3::prelude::*;

use super::arrays::{pose, square, vector};
use crate::tracker::{ImuSample, OdometrySample};

type Value<'a, 'py> = &'a Bound<'py, PyAny>;

/// The covariances are the angular velocity's and the acceleration's.
pub(super) fn imu(
    time_s: f64,
    angular_velocity: Value<'_, '_>,
    acceleration: Option<Value<'_, '_>>,
    covariances: [Option<Value<'_, '_>>; 2],
) -> PyResult<ImuSample> {
    let acceleration = acceleration.map(|value| vector(value, "the acceleration"));
    Ok(ImuSample {
        time_s,
        angular_velocity_rad_s: vector(angular_velocity, "the angular velocity")?,
        acceleration_m_s2: acceleration.transpose()?,
        angular_velocity_covariance: square(covariances[0], "the angular velocity's covariance")?,
        acceleration_covariance: square(covariances[1], "the acceleration's covariance")?,
    })
}

pub(super) fn odometry(
    time_s: f64,
    odom_from_vehicle: Value<'_, '_>,
    twist_covariance: Option<Value<'_, '_>>,
) -> PyResult<OdometrySample> {
    Ok(OdometrySample {
        time_s,
        odom_from_vehicle: pose(odom_from_vehicle, "the odometry")?,
        twist_covariance: square(twist_covariance, "the twist's covariance")?,
    })
}

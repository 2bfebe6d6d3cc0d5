//! Turns the other sensors' messages into samples.

use nalgebra::{Isometry3, Matrix6, SMatrix};

use crate::base::error::{Error, Result};
use crate::io::projection::Projection;
use crate::io::recording::{Imu, Message, NavSatFix, Odometry};
use crate::tracker::{ImuSample, OdometrySample, PositionFix, Tracker};

/// Drivers mark an axis that they do not measure by a huge variance. Capped at this, in (m/s)² or
/// (rad/s)², it does not swamp the other axes through the mounting's lever arm.
const UNMEASURED_VARIANCE: f64 = 1.0;

/// What one of the other sensors has measured.
#[allow(missing_docs)]
pub enum Sample {
    Imu(ImuSample),
    Odometry(OdometrySample),
    Fix(PositionFix),
}

impl Sample {
    /// None for another kind of message, and for a fix that is none or has no `projection`.
    /// `vehicle_from_child` places the frame that odometry follows. An error says why this one
    /// message is of no use.
    pub fn of(
        message: &Message,
        vehicle_from_child: &Isometry3<f64>,
        projection: Option<&Projection>,
    ) -> Result<Option<Self>> {
        Ok(match (message, projection) {
            (Message::Imu(imu), _) => Some(Self::Imu(imu_sample(imu)?)),
            (Message::Odometry(odometry), _) => {
                Some(Self::Odometry(odometry_sample(odometry, vehicle_from_child)?))
            }
            (Message::NavSatFix(fix), Some(projection))
                if fix.status >= 0 && (fix.latitude_deg + fix.longitude_deg).is_finite() =>
            {
                Some(Self::Fix(position_fix(fix, projection)?))
            }
            _ => None,
        })
    }

    /// Gives it to a tracker.
    pub fn push_to(&self, tracker: &mut Tracker) -> Result<()> {
        match self {
            Self::Imu(sample) => tracker.push_imu(sample),
            Self::Odometry(sample) => tracker.push_odometry(sample),
            Self::Fix(fix) => tracker.push_fix(fix),
        }
    }
}

fn imu_sample(imu: &Imu) -> Result<ImuSample> {
    if imu.angular_velocity_covariance[0] == -1.0 {
        let problem = "it has no angular velocity; give `imu_topic` a gyroscope's topic";
        return Err(Error::Invalid(problem.into()));
    }
    let has_acceleration = imu.linear_acceleration_covariance[0] != -1.0;
    let acceleration_m_s2 = has_acceleration.then_some(imu.linear_acceleration_m_s2);
    let mut sample = ImuSample::new(imu.time_s, imu.angular_velocity_rad_s, acceleration_m_s2);
    sample.angular_velocity_covariance = valid_or_zeros(imu.angular_velocity_covariance);
    sample.acceleration_covariance = valid_or_zeros(imu.linear_acceleration_covariance);
    Ok(sample)
}

fn odometry_sample(
    odometry: &Odometry,
    vehicle_from_child: &Isometry3<f64>,
) -> Result<OdometrySample> {
    let odom_from_child = odometry.parent_from_child().ok_or_else(|| {
        let problem = "its pose is not finite, or its quaternion is no rotation; check its driver";
        Error::Invalid(problem.into())
    })?;
    let odom_from_vehicle = odom_from_child * vehicle_from_child.inverse();
    // The adjoint [R, [t]×R; 0, R] takes a twist from the child's frame to the vehicle's.
    let rotation = vehicle_from_child.rotation.to_rotation_matrix().into_inner();
    let lever = vehicle_from_child.translation.vector.cross_matrix() * rotation;
    let mut adjoint = Matrix6::zeros();
    for (corner, block) in [((0, 0), rotation), ((0, 3), lever), ((3, 3), rotation)] {
        adjoint.view_mut(corner, (3, 3)).copy_from(&block);
    }
    let mut sample = OdometrySample::new(odometry.time_s, odom_from_vehicle);
    let covariance = capped(odometry.twist_covariance);
    sample.twist_covariance = valid_or_zeros(adjoint * covariance * adjoint.transpose());
    Ok(sample)
}

fn position_fix(fix: &NavSatFix, projection: &Projection) -> Result<PositionFix> {
    let position_m = projection.project(fix.latitude_deg, fix.longitude_deg, 0.0)?;
    let mut sample = PositionFix::new(fix.time_s, position_m.xy());
    if fix.position_covariance_type != 0 {
        // An unknown height must not spoil x and y.
        let mut level = fix.clone();
        level.position_covariance.fill_row(2, 0.0);
        level.position_covariance.fill_column(2, 0.0);
        sample.covariance = valid_or_zeros(projection.covariance(&level)?.fixed_resize(0.0));
    }
    Ok(sample)
}

/// An axis whose variance is negative or NaN becomes unknown, and leaves the others as they are.
fn capped(covariance: Matrix6<f64>) -> Matrix6<f64> {
    let variances = covariance.diagonal().map(|variance| variance.clamp(0.0, UNMEASURED_VARIANCE));
    let is_kept = |axis: usize| variances[axis] == covariance[(axis, axis)];
    valid_or_zeros(covariance.map_with_location(|row, column, value| match row == column {
        true => variances[row].max(0.0),
        false if is_kept(row) && is_kept(column) => value,
        false => 0.0,
    }))
}

/// Zeros, which mean unknown, unless it is finite, symmetric and positive semi-definite.
pub(super) fn valid_or_zeros<const N: usize>(matrix: SMatrix<f64, N, N>) -> SMatrix<f64, N, N> {
    let symmetric = 0.5 * (matrix + matrix.transpose());
    let margin = SMatrix::from_diagonal(&symmetric.diagonal().map(|value| 1e-6 * value + 1e-40));
    let is_valid = matrix.iter().all(|value| value.is_finite())
        && (matrix - symmetric).amax() <= 1e-3 * matrix.amax()
        && (symmetric + margin).cholesky().is_some();
    if is_valid { symmetric } else { SMatrix::zeros() }
}

//! Turns the other sensors' messages into samples, and knows how far they reach.

use std::vec::IntoIter;

use nalgebra::{Isometry3, Matrix6, SMatrix};

use super::RecordingArgs;
use super::topics::{self, Topics};
use crate::cli::error::{Error, Result};
use ndt_match::recording::{Imu, Message, NavSatFix, Odometry, Projection};
use ndt_match::{ImuSample, OdometrySample, PositionFix, io};

/// Drivers mark an axis that they do not measure by a huge variance. Capped at this, in (m/s)² or
/// (rad/s)², it does not swamp the other axes through the mounting's lever arm.
const UNMEASURED_VARIANCE: f64 = 1.0;
/// An odometry file may start or end this far short of the scans without a warning.
const FILE_SLACK_S: f64 = 1.0;
/// A stamp since 1970 is rounded to a quarter of a microsecond.
const SAME_TIME_S: f64 = 1e-6;

pub enum Sample {
    Imu(ImuSample),
    Odometry(OdometrySample),
    Fix(PositionFix),
}

pub(super) struct Samples {
    /// The stamp of the last message, for each sensor that is in use.
    imu_s: Option<f64>,
    odometry_s: Option<f64>,
    projection: Option<Projection>,
    has_fix: bool,
    /// What is left of an odometry file.
    file: Option<IntoIter<(f64, Isometry3<f64>)>>,
    /// The time of its last row that was pushed.
    file_s: f64,
    /// Its first and last time, until a scan has lain outside them.
    file_span_s: Option<[f64; 2]>,
    vehicle_from_child: Isometry3<f64>,
}

impl Samples {
    /// Fixes are taken only with a `projection`.
    pub fn new(
        args: &RecordingArgs,
        topics: &Topics,
        projection: Option<Projection>,
        vehicle_from_child: Isometry3<f64>,
    ) -> Result<Self> {
        let is_file = |path: &_| topics.lidars.is_empty() || topics::is_file(path);
        let file = args.odometry.as_deref().filter(|path| is_file(path));
        let rows = file.map(io::read_trajectory).transpose()?;
        Ok(Self {
            imu_s: topics.imu.as_ref().map(|_| f64::NEG_INFINITY),
            odometry_s: topics.odometry.as_ref().map(|_| f64::NEG_INFINITY),
            projection,
            has_fix: false,
            file_span_s: rows.as_ref().map(|rows| [rows[0].0, rows[rows.len() - 1].0]),
            file: rows.map(Vec::into_iter),
            file_s: f64::NEG_INFINITY,
            vehicle_from_child,
        })
    }

    pub fn is_any_in_use(&self) -> bool {
        self.imu_s.or(self.odometry_s).is_some() || self.projection.is_some() || self.file.is_some()
    }

    /// Whether the topics have come up to a time. Of the fixes, only the first is waited for.
    pub fn cover(&self, time_s: f64) -> bool {
        let reaches = |last_s: Option<f64>| last_s.is_none_or(|s| s >= time_s - SAME_TIME_S);
        reaches(self.imu_s) && reaches(self.odometry_s) && self.has_fix == self.projection.is_some()
    }

    /// A warning, the first time that the file is far from a scan.
    pub fn check_file(&mut self, time_s: f64) -> Option<String> {
        let is_far =
            |span_s: &mut [f64; 2]| (span_s[0] - time_s).max(time_s - span_s[1]) > FILE_SLACK_S;
        let [from_s, to_s] = self.file_span_s.take_if(is_far)?;
        Some(format!(
            "the odometry file runs from {from_s:.3} to {to_s:.3} s, and does not cover the scan \
             at {time_s:.3} s; give its times in seconds on the scans' clock, or theirs with --times"
        ))
    }

    /// The file's next row, until one at or after a time has come.
    pub fn next_of_file(&mut self, time_s: f64) -> Option<Sample> {
        let (row_s, pose) =
            self.file.as_mut().filter(|_| self.file_s < time_s - SAME_TIME_S)?.next()?;
        self.file_s = row_s;
        Some(Sample::Odometry(OdometrySample::new(row_s, pose)))
    }

    /// An error says why this one message is of no use.
    pub fn of_message(&mut self, message: &Message) -> Result<Option<Sample>> {
        Ok(match (message, &self.projection) {
            (Message::Imu(imu), _) => {
                self.imu_s = Some(imu.time_s);
                Some(Sample::Imu(imu_sample(imu)?))
            }
            (Message::Odometry(odometry), _) => {
                self.odometry_s = Some(odometry.time_s);
                Some(Sample::Odometry(odometry_sample(odometry, &self.vehicle_from_child)?))
            }
            (Message::NavSatFix(fix), Some(projection))
                if fix.status >= 0 && (fix.latitude_deg + fix.longitude_deg).is_finite() =>
            {
                let sample = position_fix(fix, projection)?;
                self.has_fix = true;
                Some(Sample::Fix(sample))
            }
            _ => None,
        })
    }
}

fn imu_sample(imu: &Imu) -> Result<ImuSample> {
    if imu.angular_velocity_covariance[0] == -1.0 {
        return Err(Error("it has no angular velocity; give --imu a gyroscope's topic".into()));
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
        Error("its pose is not finite, or its quaternion is no rotation; check its driver".into())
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
fn valid_or_zeros<const N: usize>(matrix: SMatrix<f64, N, N>) -> SMatrix<f64, N, N> {
    let symmetric = 0.5 * (matrix + matrix.transpose());
    let margin = SMatrix::from_diagonal(&symmetric.diagonal().map(|value| 1e-6 * value + 1e-40));
    let is_valid = matrix.iter().all(|value| value.is_finite())
        && (matrix - symmetric).amax() <= 1e-3 * matrix.amax()
        && (symmetric + margin).cholesky().is_some();
    if is_valid { symmetric } else { SMatrix::zeros() }
}

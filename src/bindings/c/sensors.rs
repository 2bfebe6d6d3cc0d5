//! The vehicle's other sensors, and its pose between scans.

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix2, Matrix3, Matrix6};

use super::error::{guard, ndtm_error};
use super::raw::{In, Out};
use super::results::{covariance_rows, ndtm_status, rows, status_code};
use super::settings::given;
use super::tracker::ndtm_tracker;
use crate::io::pose_from_numbers;
use crate::tracker::{ImuSample, OdometrySample, PositionFix};

/// One reading of an IMU, along its own axes.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_imu_sample {
    /// This struct's sizeof.
    pub size: u64,
    /// When it was measured, on the scans' clock.
    pub time_s: f64,
    /// The gyroscope's reading.
    pub angular_velocity_rad_s: [f64; 3],
    /// The accelerometer's, which at rest points up. All zeros mean that there is none.
    pub acceleration_m_s2: [f64; 3],
    /// 3x3, of this one reading. It adds to the settings' noise, and may be left zero.
    pub angular_velocity_covariance: [f64; 9],
    /// Likewise.
    pub acceleration_covariance: [f64; 9],
}

/// One pose from odometry. Only its changes are used.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_odometry_sample {
    /// This struct's sizeof.
    pub size: u64,
    /// When the vehicle was there, on the scans' clock.
    pub time_s: f64,
    /// Row by row, in any frame that does not jump.
    pub odom_from_vehicle: [f64; 16],
    /// 6x6, of the linear and angular velocity along the vehicle's axes, as in a ROS twist. It adds
    /// to the settings' noise, and may be left zero.
    pub twist_covariance: [f64; 36],
}

/// The antenna's position across the map, as from GNSS.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_position_fix {
    /// This struct's sizeof.
    pub size: u64,
    /// When the antenna was there, on the scans' clock.
    pub time_s: f64,
    /// The map's x and y.
    pub position_m: [f64; 2],
    /// 2x2. By default, what the settings' `fix_m` gives.
    pub covariance: [f64; 4],
}

/// Where the vehicle is at any time, by the scans and samples so far.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_estimate {
    /// This struct's sizeof, which you set.
    pub size: u64,
    /// The last scan's, but NDTM_DEGENERATE for NDTM_LOCALIZED once the pose has grown uncertain.
    pub status: ndtm_status,
    /// Zero until a scan has been matched, and after an error: then it is NDTM_LOST, and all NaN.
    pub has_pose: u32,
    /// The vehicle's pose, row by row.
    pub map_from_vehicle: [f64; 16],
    /// 6x6, of that pose, ordered as an alignment's.
    pub covariance: [f64; 36],
    /// Of the vehicle's origin, along its own axes.
    pub linear_velocity_m_s: [f64; 3],
    /// About the vehicle's own axes.
    pub angular_velocity_rad_s: [f64; 3],
}

/// Takes an IMU's reading. Push those that cover a sweep before tracking it. Any sensor's samples
/// may come late or out of order, by up to the settings' `max_delay_s`.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_tracker_push_imu(
    tracker: Out<ndtm_tracker>,
    sample: In<ndtm_imu_sample>,
) -> ndtm_error {
    guard(|| {
        let raw = sample.growable("sample")?;
        tracker.shared().get("tracker")?.lock().push_imu(&ImuSample {
            time_s: raw.time_s,
            angular_velocity_rad_s: raw.angular_velocity_rad_s.into(),
            acceleration_m_s2: given(raw.acceleration_m_s2).map(Into::into),
            angular_velocity_covariance: Matrix3::from_row_slice(&raw.angular_velocity_covariance),
            acceleration_covariance: Matrix3::from_row_slice(&raw.acceleration_covariance),
        })
    })
}

/// Takes a pose from odometry.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_tracker_push_odometry(
    tracker: Out<ndtm_tracker>,
    sample: In<ndtm_odometry_sample>,
) -> ndtm_error {
    guard(|| {
        let raw = sample.growable("sample")?;
        tracker.shared().get("tracker")?.lock().push_odometry(&OdometrySample {
            time_s: raw.time_s,
            odom_from_vehicle: pose_from_numbers(&raw.odom_from_vehicle, "the odometry")?,
            twist_covariance: Matrix6::from_row_slice(&raw.twist_covariance),
        })
    })
}

/// Takes a position fix.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_tracker_push_fix(
    tracker: Out<ndtm_tracker>,
    fix: In<ndtm_position_fix>,
) -> ndtm_error {
    guard(|| {
        let raw = fix.growable("fix")?;
        tracker.shared().get("tracker")?.lock().push_fix(&PositionFix {
            time_s: raw.time_s,
            position_m: raw.position_m.into(),
            covariance: Matrix2::from_row_slice(&raw.covariance),
        })
    })
}

/// Gives the vehicle's pose and velocity at any time, between scans too.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_tracker_estimate_at(
    tracker: In<ndtm_tracker>,
    time_s: f64,
    result: Out<ndtm_estimate>,
) -> ndtm_error {
    guard(|| {
        let unknown = ndtm_estimate {
            map_from_vehicle: [f64::NAN; 16],
            covariance: [f64::NAN; 36],
            linear_velocity_m_s: [f64::NAN; 3],
            angular_velocity_rad_s: [f64::NAN; 3],
            ..Zeroable::zeroed()
        };
        result.fill("result", &unknown)?;
        let Some(found) = tracker.get("tracker")?.lock().estimate_at(time_s)? else {
            return Ok(());
        };
        let estimate = ndtm_estimate {
            size: 0,
            status: status_code(found.status),
            has_pose: 1,
            map_from_vehicle: rows(&found.map_from_vehicle),
            covariance: covariance_rows(&found.covariance),
            linear_velocity_m_s: found.linear_velocity_m_s.into(),
            angular_velocity_rad_s: found.angular_velocity_rad_s.into(),
        };
        result.fill("result", &estimate)
    })
}

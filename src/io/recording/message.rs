//! The ROS messages that a localizer uses, with the values that their publishers gave them.

use nalgebra::{Isometry3, Matrix3, Matrix6, Quaternion, UnitQuaternion, Vector3};

use super::Scan;

/// A decoded ROS message.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant)] // Messages are handled one at a time.
pub enum Message {
    /// `PointCloud2`, `PointCloud`, `LaserScan` or Livox's `CustomMsg`.
    Scan(Scan),
    /// `sensor_msgs/Imu`.
    Imu(Imu),
    /// `nav_msgs/Odometry`.
    Odometry(Odometry),
    /// `sensor_msgs/NavSatFix`.
    NavSatFix(NavSatFix),
    /// `tf2_msgs/TFMessage` or `tf/tfMessage`.
    Transforms(Vec<Transform>),
}

/// A sample of an IMU, along the axes of its frame.
///
/// A covariance of zeros is unknown. One that starts with -1 marks a value that is not measured.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Imu {
    /// The stamp in the header.
    pub time_s: f64,
    /// The sensor's frame.
    pub frame_id: String,
    /// Not normalized: many drivers leave it at zero.
    pub orientation: Quaternion<f64>,
    /// In rad².
    pub orientation_covariance: Matrix3<f64>,
    /// The gyroscope's reading.
    pub angular_velocity_rad_s: Vector3<f64>,
    /// In (rad/s)².
    pub angular_velocity_covariance: Matrix3<f64>,
    /// The specific force: at rest it points up.
    pub linear_acceleration_m_s2: Vector3<f64>,
    /// In (m/s²)².
    pub linear_acceleration_covariance: Matrix3<f64>,
}

/// A pose and a velocity from odometry. Covariances are ordered x y z, then about x y z.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Odometry {
    /// The stamp in the header.
    pub time_s: f64,
    /// The fixed frame that the pose is in.
    pub frame_id: String,
    /// The frame that moves, and that the velocities are in.
    pub child_frame_id: String,
    /// The child's origin.
    pub position_m: Vector3<f64>,
    /// The child's orientation, not normalized.
    pub orientation: Quaternion<f64>,
    /// In metres and radians.
    pub pose_covariance: Matrix6<f64>,
    /// The twist's linear part.
    pub linear_velocity_m_s: Vector3<f64>,
    /// The twist's angular part.
    pub angular_velocity_rad_s: Vector3<f64>,
    /// In m/s and rad/s.
    pub twist_covariance: Matrix6<f64>,
}

impl Odometry {
    /// The pose, unless it is not finite or its quaternion is far from unit length.
    pub fn parent_from_child(&self) -> Option<Isometry3<f64>> {
        pose(self.position_m, self.orientation)
    }
}

/// A satellite fix, on the WGS 84 ellipsoid.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NavSatFix {
    /// The stamp in the header.
    pub time_s: f64,
    /// The antenna's frame.
    pub frame_id: String,
    /// Below 0: no fix. 0: a fix; 1: augmented by satellites; 2: augmented from the ground.
    pub status: i8,
    /// A bit for each system in use: GPS, GLONASS, BeiDou, Galileo.
    pub service: u16,
    /// Positive to the north.
    pub latitude_deg: f64,
    /// Positive to the east.
    pub longitude_deg: f64,
    /// Above the ellipsoid; NaN if there is none.
    pub altitude_m: f64,
    /// In m², along east, north and up.
    pub position_covariance: Matrix3<f64>,
    /// 0: unknown; 1: approximated; 2: its diagonal is known; 3: known.
    pub position_covariance_type: u8,
}

/// The pose of one frame in its parent, as tf gives it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transform {
    /// The stamp in the header.
    pub time_s: f64,
    /// The parent.
    pub frame_id: String,
    /// The child.
    pub child_frame_id: String,
    /// The child's origin.
    pub translation_m: Vector3<f64>,
    /// The child's orientation, not normalized.
    pub rotation: Quaternion<f64>,
}

impl Transform {
    /// A transform that comes from no message, such as a mounting that the user states.
    pub fn new(time_s: f64, parent: &str, child: &str, parent_from_child: &Isometry3<f64>) -> Self {
        Self {
            time_s,
            frame_id: parent.into(),
            child_frame_id: child.into(),
            translation_m: parent_from_child.translation.vector,
            rotation: parent_from_child.rotation.into_inner(),
        }
    }

    /// The pose, unless it is not finite or its quaternion is far from unit length.
    pub fn parent_from_child(&self) -> Option<Isometry3<f64>> {
        pose(self.translation_m, self.rotation)
    }
}

/// Why [`pose`] gives none.
pub(super) const NO_POSE: &str = "it is not finite, or its quaternion is no rotation";

pub(super) fn pose(position_m: Vector3<f64>, rotation: Quaternion<f64>) -> Option<Isometry3<f64>> {
    // Launch files round quaternions to a digit or two.
    let is_valid = position_m.iter().all(|v| v.is_finite()) && (rotation.norm() - 1.0).abs() < 0.1;
    is_valid
        .then(|| Isometry3::from_parts(position_m.into(), UnitQuaternion::new_normalize(rotation)))
}

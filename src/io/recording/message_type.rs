//! The ROS types that are decoded, by name.

/// Which [`Message`](crate::recording::Message) a topic's type decodes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MessageKind {
    /// A LiDAR's sweep.
    Scan,
    /// A sample of an IMU.
    Imu,
    /// A pose and a velocity.
    Odometry,
    /// A satellite fix.
    NavSatFix,
    /// Transforms between frames.
    Transforms,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MessageType {
    PointCloud2,
    PointCloud,
    LaserScan,
    Livox,
    Imu,
    Odometry,
    NavSatFix,
    Tf,
}

impl MessageType {
    /// From `package/Name`, as ROS 1 spells it, or `package/msg/Name`.
    pub fn named(name: &str) -> Option<Self> {
        let (package, name) = name.split_once('/')?;
        Some(match (package, name.strip_prefix("msg/").unwrap_or(name)) {
            ("sensor_msgs", "PointCloud2") => Self::PointCloud2,
            ("sensor_msgs", "PointCloud") => Self::PointCloud,
            ("sensor_msgs", "LaserScan") => Self::LaserScan,
            ("livox_ros_driver" | "livox_ros_driver2" | "livox_interfaces", "CustomMsg") => {
                Self::Livox
            }
            ("sensor_msgs", "Imu") => Self::Imu,
            ("nav_msgs", "Odometry") => Self::Odometry,
            ("sensor_msgs", "NavSatFix") => Self::NavSatFix,
            ("tf2_msgs", "TFMessage") | ("tf", "tfMessage") => Self::Tf,
            _ => return None,
        })
    }

    pub fn kind(self) -> MessageKind {
        match self {
            Self::PointCloud2 | Self::PointCloud | Self::LaserScan | Self::Livox => {
                MessageKind::Scan
            }
            Self::Imu => MessageKind::Imu,
            Self::Odometry => MessageKind::Odometry,
            Self::NavSatFix => MessageKind::NavSatFix,
            Self::Tf => MessageKind::Transforms,
        }
    }
}

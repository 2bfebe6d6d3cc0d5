//! `Imu`, `Odometry`, `NavSatFix` and `TFMessage`, field by field as ROS defines them.

use nalgebra::{Quaternion, SMatrix, SVector};
use serde::Deserialize;

use super::dialect::Dialect;
use super::header::{Header, Text};
use crate::io::recording::message::{self, Message};

fn double(bits: impl Into<u64>) -> f64 {
    f64::from_bits(bits.into())
}

pub(super) fn vector<const N: usize>(values: [impl Into<u64>; N]) -> SVector<f64, N> {
    values.map(double).into()
}

pub(super) fn quaternion(xyzw: [impl Into<u64>; 4]) -> Quaternion<f64> {
    vector(xyzw).into()
}

pub(super) fn matrix<const N: usize>(rows: [[impl Into<u64>; N]; N]) -> SMatrix<f64, N, N> {
    SMatrix::<f64, N, N>::from(rows.map(|row| row.map(double))).transpose()
}

#[derive(Deserialize)]
#[serde(bound = "")]
pub(super) struct Imu<D: Dialect> {
    header: Header<D>,
    orientation: [D::Wide; 4],
    orientation_covariance: [[D::Wide; 3]; 3],
    angular_velocity: [D::Wide; 3],
    angular_velocity_covariance: [[D::Wide; 3]; 3],
    linear_acceleration: [D::Wide; 3],
    linear_acceleration_covariance: [[D::Wide; 3]; 3],
}

impl<D: Dialect> Imu<D> {
    pub fn message(self) -> Message {
        Message::Imu(message::Imu {
            time_s: self.header.time_s(),
            frame_id: self.header.frame_id.0,
            orientation: quaternion(self.orientation),
            orientation_covariance: matrix(self.orientation_covariance),
            angular_velocity_rad_s: vector(self.angular_velocity),
            angular_velocity_covariance: matrix(self.angular_velocity_covariance),
            linear_acceleration_m_s2: vector(self.linear_acceleration),
            linear_acceleration_covariance: matrix(self.linear_acceleration_covariance),
        })
    }
}

#[derive(Deserialize)]
#[serde(bound = "")]
pub(super) struct Odometry<D: Dialect> {
    header: Header<D>,
    child_frame_id: Text,
    position: [D::Wide; 3],
    orientation: [D::Wide; 4],
    pose_covariance: [[D::Wide; 6]; 6],
    linear: [D::Wide; 3],
    angular: [D::Wide; 3],
    twist_covariance: [[D::Wide; 6]; 6],
}

impl<D: Dialect> Odometry<D> {
    pub fn message(self) -> Message {
        Message::Odometry(message::Odometry {
            time_s: self.header.time_s(),
            frame_id: self.header.frame_id.0,
            child_frame_id: self.child_frame_id.0,
            position_m: vector(self.position),
            orientation: quaternion(self.orientation),
            pose_covariance: matrix(self.pose_covariance),
            linear_velocity_m_s: vector(self.linear),
            angular_velocity_rad_s: vector(self.angular),
            twist_covariance: matrix(self.twist_covariance),
        })
    }
}

#[derive(Deserialize)]
#[serde(bound = "")]
pub(super) struct NavSatFix<D: Dialect> {
    header: Header<D>,
    status: i8,
    service: u16,
    latitude: D::Wide,
    longitude: D::Wide,
    altitude: D::Wide,
    position_covariance: [[D::Wide; 3]; 3],
    position_covariance_type: u8,
}

impl<D: Dialect> NavSatFix<D> {
    pub fn message(self) -> Message {
        Message::NavSatFix(message::NavSatFix {
            time_s: self.header.time_s(),
            frame_id: self.header.frame_id.0,
            status: self.status,
            service: self.service,
            latitude_deg: double(self.latitude),
            longitude_deg: double(self.longitude),
            altitude_m: double(self.altitude),
            position_covariance: matrix(self.position_covariance),
            position_covariance_type: self.position_covariance_type,
        })
    }
}

#[derive(Deserialize)]
#[serde(bound = "")]
pub(super) struct TfMessage<D: Dialect> {
    _delimiter: D::Delimiter,
    transforms: Vec<TransformStamped<D>>,
}

#[derive(Deserialize)]
#[serde(bound = "")]
struct TransformStamped<D: Dialect> {
    header: Header<D>,
    child_frame_id: Text,
    translation: [D::Wide; 3],
    rotation: [D::Wide; 4],
}

impl<D: Dialect> TfMessage<D> {
    pub fn message(self) -> Message {
        let transforms = self.transforms.into_iter().map(|transform| message::Transform {
            time_s: transform.header.time_s(),
            frame_id: transform.header.frame_id.0,
            child_frame_id: transform.child_frame_id.0,
            translation_m: vector(transform.translation),
            rotation: quaternion(transform.rotation),
        });
        Message::Transforms(transforms.collect())
    }
}

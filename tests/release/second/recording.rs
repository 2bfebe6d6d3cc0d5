//! Every public item of `recording`, with its types. This file passes by compiling.
#![allow(dead_code, irrefutable_let_patterns, clippy::extra_unused_lifetimes)]

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::Path;
use std::str::FromStr;

use ndt_match::nalgebra::{Isometry3, Matrix3, Matrix6, Quaternion, Rotation3, Vector3};
use ndt_match::recording::{
    self, Imu, Message, MessageKind, Messages, NavSatFix, Odometry, Projection, Recorded,
    Recording, RecordingOptions, Scan, TimeField, Topic, Transform, TransformTree,
};
use ndt_match::{Error, Result};

use crate::signatures::Data;

type Pose = Isometry3<f64>;

functions! {
    recording::decode(message_type: &str, encoding: &str, bytes: &[u8]) -> Result<Message>;
    recording::decode_with(message_type: &str, encoding: &str, bytes: &[u8], field: &TimeField)
        -> Result<Message>;

    Recording::has_times(this: &Recording) -> bool;
    Recording::times_file(this: &'a Recording) -> Option<&'a Path>;
    Recording::topic(this: &'a Recording) -> Option<&'a Topic>;
    Recording::topics(this: &'a Recording) -> &'a [Topic];
    Scan::end_s(this: &Scan) -> f64;
    Topic::kind(this: &Topic) -> Option<MessageKind>;

    Messages::open(path: impl AsRef<Path>, topics: &[impl AsRef<str>]) -> Result<Messages>;
    Messages::with_time_field(this: Messages, field: TimeField) -> Result<Messages>;
    Messages::topics(this: &'a Messages) -> &'a [Topic];
    Messages::take_warnings(this: &mut Messages) -> Vec<String>;
    Message::Scan(scan: Scan) -> Message;
    Message::Imu(imu: Imu) -> Message;
    Message::Odometry(odometry: Odometry) -> Message;
    Message::NavSatFix(fix: NavSatFix) -> Message;
    Message::Transforms(transforms: Vec<Transform>) -> Message;
    Odometry::parent_from_child(this: &Odometry) -> Option<Pose>;

    Transform::new(time_s: f64, parent: &str, child: &str, parent_from_child: &Pose) -> Transform;
    Transform::parent_from_child(this: &Transform) -> Option<Pose>;
    TransformTree::new() -> TransformTree;
    TransformTree::insert(this: &mut TransformTree, links: &[Transform], is_static: bool)
        -> Result<()>;
    TransformTree::lookup(this: &TransformTree, target: &str, source: &str, time_s: f64)
        -> Result<Pose>;

    Projection::of_map(path: impl AsRef<Path>) -> Result<Option<Projection>>;
    Projection::has_ellipsoidal_heights(this: &Projection) -> Option<bool>;
    Projection::project(this: &Projection, latitude_deg: f64, longitude_deg: f64, altitude_m: f64)
        -> Result<Vector3<f64>>;
    Projection::map_from_enu(this: &Projection, latitude_deg: f64, longitude_deg: f64)
        -> Result<Rotation3<f64>>;
    Projection::covariance(this: &Projection, fix: &NavSatFix) -> Result<Matrix3<f64>>;
}

fields! {
    RecordingOptions { time_field: TimeField }
    TimeField { name: Option<String>, unit_s: Option<f64> }
    Scan { frame_id: String, topic: String }
    Recorded { topic: String, log_time_s: f64, message: Message }
    Imu {
        time_s: f64, frame_id: String, orientation: Quaternion<f64>,
        orientation_covariance: Matrix3<f64>, angular_velocity_rad_s: Vector3<f64>,
        angular_velocity_covariance: Matrix3<f64>, linear_acceleration_m_s2: Vector3<f64>,
        linear_acceleration_covariance: Matrix3<f64>
    }
    Odometry {
        time_s: f64, frame_id: String, child_frame_id: String, position_m: Vector3<f64>,
        orientation: Quaternion<f64>, pose_covariance: Matrix6<f64>,
        linear_velocity_m_s: Vector3<f64>, angular_velocity_rad_s: Vector3<f64>,
        twist_covariance: Matrix6<f64>
    }
    NavSatFix {
        time_s: f64, frame_id: String, status: i8, service: u16, latitude_deg: f64,
        longitude_deg: f64, altitude_m: f64, position_covariance: Matrix3<f64>,
        position_covariance_type: u8
    }
    Transform {
        time_s: f64, frame_id: String, child_frame_id: String, translation_m: Vector3<f64>,
        rotation: Quaternion<f64>
    }
}

numbered! {
    MessageKind { Scan = 0, Imu = 1, Odometry = 2, NavSatFix = 3, Transforms = 4 }
}

traits! {
    [MessageKind]: [Data + Copy + Eq + Hash];
    [Imu, Message, NavSatFix, Odometry, Recorded, Transform]: [Data + PartialEq];
    [TimeField]: [Data + PartialEq + Default];
    [TransformTree]: [Data + Default];
    [Projection]: [Data + PartialEq + Display + FromStr<Err = Error>];
    [Messages]: [Debug + Send + Unpin + Iterator<Item = Result<Recorded>>];
}

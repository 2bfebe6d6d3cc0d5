//! Settings, tiles and trajectories of the release open whole. Their README says how they were made.

use std::time::Duration;

use ndt_match::{Matcher, TrackerOptions, io};

use crate::common::cases::{Pose, is_within};
use crate::values::{on_cpu, with};

fn path(name: &str) -> String {
    format!("tests/fixtures/release/second/{name}")
}

#[test]
fn each_key_of_the_settings_sets_its_field() {
    let it = with(|it: &mut TrackerOptions| it.read_settings(path("settings.yaml")).unwrap());
    assert_eq!(it.vehicle_from_sensor, Pose::translation(1.0, 0.0, 2.0));
    assert_eq!(it.vehicle_from_imu, Pose::translation(0.5, 0.0, 0.25));
    assert_eq!(it.antenna_m.as_slice(), [0.0, 0.5, 3.0]);
    assert_eq!((it.gyro_unit_rad_s, it.accelerometer_unit_m_s2), (0.0175, 9.81));
    assert_eq!((it.max_delay_s, it.max_age_s), (0.25, f64::INFINITY));
    assert_eq!((it.deskew, it.align.planar), (false, true));
    assert_eq!(it.align.time_limit, Some(Duration::from_millis(125)));
    let it = it.noise;
    let noises = [
        it.start_speed_m_s,
        it.acceleration_m_s2,
        it.vertical_acceleration_m_s2,
        it.yaw_acceleration_rad_s2,
        it.tilt_acceleration_rad_s2,
        it.lift_speed_m_s,
        it.gyro_rad_s,
        it.gyro_bias_rad_s,
        it.gyro_bias_walk_rad_s2,
        it.accelerometer_m_s2,
        it.accelerometer_bias_m_s2,
        it.accelerometer_bias_walk_m_s3,
        it.map_tilt_rad,
        it.odometry_m,
        it.odometry_rad,
        it.odometry_scale,
        it.fix_m,
        it.georeference_m,
    ];
    assert_eq!(noises[..], Vec::from_iter((101..=118).map(|count| f64::from(count) / 1e3)));
}

#[test]
fn the_tiles_have_every_point() {
    let matcher = Matcher::open(path("tiles"), &on_cpu()).unwrap();
    assert_eq!((matcher.tile_ids().len(), matcher.summary().rows()), (4, 624));
    assert_eq!(matcher.warnings(), []);
}

#[test]
fn the_trajectories_have_their_poses() {
    let expected = io::parse_pose("3 4 0.5 0 0 0.6 0.8").unwrap();
    let [(time_s, tum)] = io::read_trajectory(path("path.tum")).unwrap().try_into().unwrap();
    let [kitti] = io::read_poses(path("path.kitti")).unwrap().try_into().unwrap();
    assert_eq!(time_s, 5.5);
    assert!([tum, kitti].iter().all(|pose| is_within(pose, &expected, 1e-6, 1e-4)));
}

//! `ndt-match track` with real sensors: a 2D laser's wheel odometry, and an Ouster's IMU.

use serde_json::Value;

use crate::command::{command, objects, text};
use crate::common::real_data;

/// The results, which have their errors, and what standard error was told.
fn track(case: &str, words: &str) -> Option<(Vec<Value>, String)> {
    let folder = real_data()?.join("field").join(case);
    let words = format!("track map.pcd {words} --guess 0,0,0,0,0,0 --truth poses.tum --json");
    let output = command(&folder, &words).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{}", text(&output.stderr));
    Some((objects(&output), text(&output.stderr).into()))
}

fn is_within(result: &Value, distance_m: f64) -> bool {
    result["error_m"].as_f64().unwrap() <= distance_m
}

#[test]
fn a_2d_laser_is_followed_with_its_wheel_odometry() {
    let words = "scans --times poses.tum --odometry odometry.tum --planar";
    let Some((results, told)) = track("laser2d", words) else { return };
    let near = results.iter().filter(|result| is_within(result, 0.25)).count();
    assert!(near > 0 && 10 * near >= 9 * results.len(), "{near} of {}: {told}", results.len());
    assert!(told.contains("wrong       0 of"), "{told}");
}

#[test]
fn an_ouster_is_followed_with_its_imu() {
    let Some((results, told)) = track("ouster-imu", "drive --imu /ouster/imu") else { return };
    assert_eq!(results.len(), 3);
    // The truth is that of skewed sweeps, which is good to about 0.15 m.
    assert!(results.iter().all(|result| is_within(result, 0.25)), "{told}");
    assert!(results[2]["status"] == "localized" && results[2]["deskewed"] == true, "{told}");
}

//! What the user knows of the vehicle: its guess's sigmas, its plane, and where its sensor is.

use ndt_match::io;
use ndt_match::nalgebra::{Isometry3, Matrix6, Point3, Vector3};
use serde_json::Value;

use crate::common::cases::{Pose, is_within};
use crate::{Args, MAP, SCAN, Scratch, TRUTH, assert_at_truth, numbers, points, pose, run};

const SAMPLE: Args = &[&MAP, &SCAN];
const MOUNT: &str = "6 -2 1.5 0.3 -0.2 2";

fn on_cpu(args: Args, status: i32) -> Value {
    run(&[args, &[&"--backend", &"cpu", &"--json"]].concat()).exits(status).object()
}

fn truth() -> Pose {
    io::read_pose(TRUTH).unwrap()
}

/// As `--guess` takes it, after a shift along the map's axes.
fn shifted(pose: &Pose, shift_m: [f64; 3]) -> String {
    let position_m = pose.translation.vector + Vector3::from(shift_m);
    let values = position_m.iter().chain(&pose.rotation.coords);
    Vec::from_iter(values.map(f64::to_string)).join(" ")
}

fn covariance(result: &Value) -> Matrix6<f64> {
    Matrix6::from_row_slice(&numbers(&result["covariance"]))
}

#[test]
fn a_pose_that_the_sigmas_rule_out_is_not_trusted() {
    let guess = shifted(&truth(), [3.0, 0.0, 0.0]);
    let with = |sigmas: &str, status| {
        on_cpu(&[&MAP, &SCAN, &"--guess", &guess, &"--guess-sigma", &sigmas], status)
    };
    for tight in ["0.05 0.01", "0,0", "0.05 2 0.05 0.01 0.01 0.01"] {
        let result = with(tight, 1);
        assert!(result["status"] == "lost" && result["reason_code"].is_string(), "{result}");
    }
    for wide in ["2 0.01", "2 0.05 0.05 0.01 0.01 0.01"] {
        assert_at_truth(&pose(&with(wide, 0)));
    }
}

#[test]
fn a_planar_vehicle_keeps_its_height_and_tilt_in_a_match_and_a_track() {
    let scratch = Scratch::new();
    scratch.file("scan.pcd", std::fs::read(SCAN).unwrap());
    let guess = shifted(&truth(), [0.3, -0.2, 0.02]);
    let start: Args = &[&"--guess", &guess, &"--planar"];
    for command in [SAMPLE, &[&"track", &MAP, &scratch.path("")]] {
        let result = on_cpu(&[command, start].concat(), 0);
        let (found, guess) = (pose(&result), io::parse_pose(&guess).unwrap());
        assert!(is_within(&found, &truth(), 0.05, 0.1), "{found}");
        assert!((found.translation.z - guess.translation.z).abs() < 1e-6, "{found}");
        assert!((found.rotation * guess.rotation.inverse()).scaled_axis().xy().norm() < 1e-6);
        assert_eq!(result.get("reason_code"), Some(&Value::Null));
    }
}

#[test]
fn with_a_mount_the_results_are_the_vehicles_and_the_scan_lands_where_it_did() {
    let (scratch, mount) = (Scratch::new(), io::parse_pose(MOUNT).unwrap());
    let (output, plot) = (scratch.path("out.pcd"), scratch.path("out.png"));
    let guess = shifted(&(truth() * mount.inverse()), [0.3, -0.2, 0.0]);
    let files: Args = &[&MAP, &SCAN, &"--output", &output, &"--plot", &plot];
    let result = on_cpu(&[files, &[&"--guess", &guess, &"--mount", &MOUNT]].concat(), 0);
    let sensor = pose(&result) * mount;
    assert_at_truth(&sensor);
    for (before, after) in points(SCAN).into_iter().zip(points(&output)) {
        assert!((sensor * Point3::from(before) - Point3::from(after)).norm() < 1e-4);
    }
    assert!(std::fs::read(plot).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn an_error_in_the_sensors_rotation_moves_the_vehicle_by_the_lever_between_them() {
    // A shift by whole leaves, so that the downsample keeps the same probes.
    let mount = "8 -4 4 0 0 0";
    let vehicle = truth() * io::parse_pose(mount).unwrap().inverse();
    let guess = shifted(&vehicle, [0.3, -0.2, 0.0]);
    let result = on_cpu(&[&MAP, &SCAN, &"--guess", &guess, &"--mount", &mount], 0);
    let lever_m = vehicle.translation.vector - truth().translation.vector;
    let mut jacobian = Matrix6::identity();
    jacobian.fixed_view_mut::<3, 3>(0, 3).copy_from(&-lever_m.cross_matrix());
    let own = covariance(&on_cpu(&[&MAP, &SCAN, &"--guess", &TRUTH], 0));
    let expected = jacobian * own * jacobian.transpose();
    assert!((covariance(&result) - expected).norm() < 0.05 * (own - expected).norm());
}

#[test]
fn with_a_mount_the_search_radius_is_the_vehicles() {
    let mount = io::parse_pose(MOUNT).unwrap();
    let mut turned = truth() * mount.inverse();
    turned.append_rotation_wrt_center_mut(&Isometry3::rotation(Vector3::z() * 3.0).rotation);
    let start: Args = &[&"--guess", &shifted(&turned, [0.0; 3]), &"--search-radius", &"1"];
    let result = on_cpu(&[SAMPLE, &[&"--mount", &MOUNT], start].concat(), 0);
    assert_at_truth(&(pose(&result) * mount));
}

#[test]
fn a_moved_scan_with_its_viewpoint_is_judged_as_from_its_sensor() {
    let (scratch, shift) = (Scratch::new(), Isometry3::translation(0.0, -20.0, 0.0));
    let scan = scratch.cloud("scan.pcd", io::read_cloud(SCAN).unwrap().transformed(&shift));
    let support = |args: Args, y_m: f64| {
        let guess = shifted(&(truth() * Isometry3::translation(0.0, -y_m, 0.0)), [0.0; 3]);
        let result = on_cpu(&[args, &[&"--guess", &guess, &"--max-iterations", &"0"]].concat(), 0);
        result["measures"]["weakest_support"].as_f64().unwrap()
    };
    let own = support(SAMPLE, 0.0);
    let moved: Args = &[&MAP, &scan, &"--viewpoint", &"0, -20, 0"];
    let mount: Args = &[&"--mount", &"0 -20 0 0 0 0"];
    assert!((support(moved, -20.0) - own).abs() < 0.1);
    assert!((support(&[SAMPLE, mount].concat(), -20.0) - own).abs() < 0.1);
    assert!((support(&[moved, mount].concat(), -40.0) - own).abs() < 0.1);
}

#[test]
fn a_refusal_has_a_reason_code_in_a_match_and_a_track() {
    let scratch = Scratch::new();
    let start: Args = &[&"--guess", &"10000 0 0 0 0 0", &"--max-iterations", &"0"];
    assert_eq!(on_cpu(&[SAMPLE, start].concat(), 1)["reason_code"], "no_overlap");

    let on_sphere = |point_m| <[f64; 3]>::from(Vector3::from(point_m).normalize() * 10.0);
    scratch.cloud("scan.pcd", Vec::from_iter(points(SCAN).into_iter().map(on_sphere)));
    let tracked = on_cpu(&[&"track", &MAP, &scratch.path(""), &"--guess", &TRUTH], 1);
    let manual = std::fs::read_to_string("docs/command.md").unwrap();
    assert!(manual.contains(&format!("| `{}` |", tracked["reason_code"].as_str().unwrap())));
}

//! `ndt-match track` on whole bags: several LiDARs, tf and the other sensors.

use std::fs;

use ndt_match::nalgebra::Point3;
use ndt_match::{Cloud, io};
use serde_json::Value;
use tempfile::TempDir;

use crate::command::{command, objects, text};
use crate::common::cases::{Pose, error};
use crate::recorder::{Bag, mount, stamp_s, truth};
use crate::street::MAP;

const ROOF: (&str, &str) = ("/points", "roof");
const FRONT: (&str, &str) = ("/front", "front");
const REAR: (&str, &str) = ("/rear", "rear");

struct Run {
    status: i32,
    results: Vec<Value>,
    told: String,
}

impl Run {
    #[track_caller]
    fn assert_told(&self, words: &[&str]) {
        assert!(words.iter().all(|word| self.told.contains(word)), "{words:?}: {}", self.told);
    }

    /// Each pose but the first, whose speed may be unknown, is localized and right.
    #[track_caller]
    fn assert_followed(&self, count: usize, truth: impl Fn(f64) -> Pose) {
        assert_eq!(self.results.len(), count, "{}", self.told);
        for result in &self.results[1..] {
            let (off_m, off_deg) = off(result, &truth);
            let is_right = result["status"] == "localized" && off_m < 0.15 && off_deg < 1.0;
            assert!(is_right, "{off_m} m, {off_deg}°: {result}\n{}", self.told);
        }
    }
}

fn off(result: &Value, truth: impl Fn(f64) -> Pose) -> (f64, f64) {
    let pose = io::parse_pose(&result["pose"].to_string().replace(['[', ']'], "")).unwrap();
    error(&pose, &truth(result["time"].as_f64().unwrap()))
}

fn numbers(pose: &Pose, separator: &str) -> String {
    let values = pose.translation.vector.iter().chain(&pose.rotation.coords);
    Vec::from_iter(values.map(f64::to_string)).join(separator)
}

fn written(bag: Bag) -> TempDir {
    bag.write(&MAP.clone().into())
}

fn track(folder: &TempDir, options: &str) -> Run {
    let words = format!("track map.pcd drive.db3 --json {options}");
    let output = command(folder.path(), &words).output().unwrap();
    let (status, told) = (output.status.code().unwrap(), text(&output.stderr).into());
    Run { status, results: objects(&output), told }
}

/// From the true pose of `base_link`.
fn track_base(folder: &TempDir, options: &str) -> Run {
    track(folder, &format!("--guess {} {options}", numbers(&truth(stamp_s(0)), ",")))
}

#[test]
fn two_lidars_and_odometry_give_the_base_frame_through_blindness_and_twice_the_same() {
    const BLIND: std::ops::Range<usize> = 18..38;
    let bag = Bag::default().tf(&["front", "rear", "axle"]).odometry(45);
    let folder = written(bag.lidar(FRONT, 0..45, BLIND, 0.0).lidar(REAR, 0..45, BLIND, 0.0));
    let options = "--base-frame base_link --topic front --topic /rear --odometry /odom";
    let [mut run, mut again] = [(); 2].map(|()| track_base(&folder, options));
    assert_eq!((run.status, run.results.len()), (1, 45), "{}", run.told);
    for (index, result) in run.results.iter().enumerate() {
        assert!((result["time"].as_f64().unwrap() - stamp_s(index)).abs() < 1e-6, "{result}");
        assert_eq!(result["sweeps"], 2);
        assert_eq!(result["status"] == "localized", !BLIND.contains(&index), "{index}: {result}");
        let (off_m, limit_m) =
            (off(result, truth).0, if BLIND.contains(&index) { 0.3 } else { 0.1 });
        assert!(off_m < limit_m, "{index}: {off_m} m");
    }
    for result in run.results.iter_mut().chain(&mut again.results) {
        result["timing_ms"].take();
    }
    assert_eq!(run.results, again.results);
}

#[test]
fn lidars_may_share_a_topic_and_drop_out() {
    let bag = Bag::default().tf(&["front", "rear"]);
    let bag = bag.lidar(("/points", "front"), (0..3).chain(11..16), 0..0, 0.0);
    let folder = written(bag.lidar(("/points", "rear"), 0..13, 0..0, 0.0));
    let run = track_base(&folder, "--base-frame /base_link");
    run.assert_followed(16, truth);
    let sweeps = Vec::from_iter(run.results.iter().map(|result| result["sweeps"].to_string()));
    assert_eq!(sweeps.concat(), "2221111111122111");
}

#[test]
fn a_lidar_on_another_clock_is_named_and_left_out() {
    let bag = Bag::default().tf(&["roof", "rear"]).lidar(ROOF, 0..6, 0..0, 0.0);
    let folder = written(bag.lidar(REAR, 0..6, 0..0, 37.0));
    let run = track_base(&folder, "--base-frame base_link --topic /points --topic /rear");
    run.assert_told(&["/rear", "+37.0", "one clock"]);
    run.assert_followed(6, truth);
}

#[test]
fn with_no_base_frame_the_poses_are_the_sensors_and_unused_topics_are_hinted_at() {
    let bag = Bag::default().tf(&["roof", "imu", "axle"]).lidar(ROOF, 0..6, 0..0, 0.0);
    let folder = written(bag.imu(6, 1.0, 0.0).odometry(6));
    let roof = |time_s| truth(time_s) * mount("roof");
    let guess = format!("--guess {}", numbers(&roof(stamp_s(0)), ","));
    let alone = track(&folder, &guess);
    alone.assert_told(&["--imu /imu", "--odometry /odom", "--base-frame"]);
    alone.assert_followed(6, roof);
    let whole = track(&folder, &format!("{guess} --imu imu --odometry odom"));
    whole.assert_followed(6, roof);
    assert!(!whole.told.contains("warning") && !whole.told.contains("--imu"), "{}", whole.told);
}

#[test]
fn mistakes_in_the_flags_and_in_tf_are_refused_with_their_remedy() {
    let bag = Bag::default().tf(&["roof"]).lidar(ROOF, 0..2, 0..0, 0.0).imu(2, 1.0, 0.0);
    let folder =
        written(bag.gnss(2, &"UTM 54N".parse().unwrap(), &Pose::translation(4e5, 4e6, 0.0)));
    fs::write(folder.path().join("typo.yaml"), "plannar: true").unwrap();
    for (options, words) in [
        ("--base-frame base", &["\"roof\" to \"base\"", "/tf_static"][..]),
        ("--base-frame base_link --imu /imu", &["\"imu\" to \"base_link\"", "vehicle_from_imu"]),
        ("--imu /points", &["PointCloud", "give --imu one of: /imu"]),
        ("--odometry wheels.tum", &["no such file", "drop --odometry"]),
        ("--gnss /fix", &["--projection"]),
        ("--imu /imu --rate 10", &["--rate"]),
        ("--settings typo.yaml", &["line 1", "\"plannar\"", " planar,"]),
    ] {
        let run = track_base(&folder, options);
        assert!(run.status == 2 && run.results.is_empty(), "{options}");
        run.assert_told(words);
    }
    track_base(&folder, "--imu /imu").assert_told(&["warning: /imu", "\"imu\"", "\"roof\""]);
}

#[test]
fn an_imu_in_g_is_named_and_settings_correct_it_but_flags_win() {
    let folder = written(Bag::default().lidar(ROOF, 0..15, 0..0, 0.0).imu(15, 9.80665, 0.0));
    let settings = folder.path().join("van.yaml");
    let [roof, imu] = ["roof", "imu"].map(|frame| numbers(&mount(frame), ","));
    let mounts = format!("vehicle_from_sensor: [{roof}]\nvehicle_from_imu: [{imu}]\n");
    fs::write(&settings, &mounts).unwrap();
    let options = "--imu /imu --settings van.yaml";
    track_base(&folder, options).assert_told(&["warning", "accelerometer_unit_m_s2", "--settings"]);

    fs::write(&settings, mounts + "accelerometer_unit_m_s2: 9.80665\ndeskew: true").unwrap();
    let run = track_base(&folder, options);
    run.assert_followed(15, truth);
    assert!(!run.told.contains("warning"), "{}", run.told);
    assert_eq!(run.results[1]["deskewed"], true);
    let flagged = track_base(&folder, "--settings van.yaml --no-deskew --mount 1,0,2.3,0,0,0");
    let last = &flagged.results[14];
    assert_eq!(last["deskewed"], false);
    let lower_m = truth(stamp_s(14)).translation.z - last["pose"][2][3].as_f64().unwrap();
    assert!((lower_m - 0.5).abs() < 0.1, "{lower_m}");
}

#[test]
fn an_imu_on_another_clock_is_named_and_stalls_nothing() {
    for clock_s in [37.0, -3.0] {
        let bag = Bag::default().tf(&["roof", "imu"]).lidar(ROOF, 0..20, 0..0, 0.0);
        let run =
            track_base(&written(bag.imu(20, 1.0, clock_s)), "--base-frame base_link --imu /imu");
        run.assert_told(&["warning", "IMU", "clock"]);
        run.assert_followed(20, truth);
    }
}

#[test]
fn an_odometry_file_is_used_and_one_on_another_clock_is_named() {
    let folder = written(Bag::default().tf(&["roof"]).lidar(ROOF, 0..6, 3..6, 0.0));
    let track = |clock_s: f64| {
        let row = |time_s| format!("{} {}\n", time_s + clock_s, numbers(&truth(time_s), " "));
        fs::write(folder.path().join("wheels.tum"), String::from_iter([3.9, 4.3, 4.7].map(row)))
            .unwrap();
        track_base(&folder, "--base-frame base_link --odometry wheels.tum")
    };
    let run = track(0.0);
    assert!(run.results[5]["status"] == "lost" && off(&run.results[5], truth).0 < 0.1);
    assert!(!run.told.contains("odometry"), "{}", run.told);
    track(100.0).assert_told(&["the odometry file runs from 103.900", "clock"]);
}

#[test]
fn a_fix_starts_the_track_in_the_right_one_of_two_like_streets() {
    let start = truth(stamp_s(0)).translation.vector.cast::<f32>();
    let near = MAP.iter().filter(|&&point| (Point3::from(point).coords - start).norm() < 80.0);
    let streets = [88_000.0, 88_400.0].map(|x_m| Pose::translation(x_m, 49_000.0, 30.0));
    let twice = near.flat_map(|&point| streets.map(|to| (to * Point3::from(point).cast()).into()));
    let map = Cloud::from(Vec::<[f64; 3]>::from_iter(twice));
    for (street, flag) in streets.iter().zip(["", " --projection MGRS54SUE"]) {
        let bag = Bag::default().tf(&["roof", "antenna"]).lidar(ROOF, 0..4, 0..0, 0.0);
        let folder = bag.gnss(4, &"MGRS 54SUE".parse().unwrap(), street).write(&map);
        if flag.is_empty() {
            let stated = "projector_type: MGRS\nvertical_datum: WGS84\nmgrs_grid: 54SUE\n";
            fs::write(folder.path().join("map_projector_info.yaml"), stated).unwrap();
        }
        let run = track(&folder, &format!("--base-frame base_link --gnss /fix{flag}"));
        run.assert_followed(4, |time_s| street * truth(time_s));
    }
}

#[test]
fn a_truth_is_interpolated_and_its_errors_are_summed_up() {
    let folder = written(Bag::default().tf(&["roof"]).lidar(ROOF, 0..6, 0..0, 0.0));
    // Between the stamps, 1 m too high, and short of the last sweep.
    let row = |index| {
        let time_s = stamp_s(index) - 0.03;
        format!("{time_s} {}\n", numbers(&(Pose::translation(0.0, 0.0, 1.0) * truth(time_s)), " "))
    };
    fs::write(folder.path().join("truth.tum"), String::from_iter((0..6).map(row))).unwrap();
    let run = track_base(&folder, "--base-frame base_link --truth truth.tum");
    for result in &run.results[..5] {
        assert!((result["error_m"].as_f64().unwrap() - 1.0).abs() < 0.05, "{result}");
        assert!((result["error_deg"].as_f64().unwrap() - off(result, truth).1).abs() < 0.05);
    }
    assert_eq!(run.results[5].get("error_m"), Some(&Value::Null));
    let trusted = run.results[..5].iter().filter(|result| result["status"] == "localized").count();
    let wrong = format!("{trusted} of {trusted} localized poses are over 0.5 m");
    run.assert_told(&["95th percentile", &wrong, "no truth    1 "]);
}

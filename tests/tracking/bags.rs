//! `ndt-match track` on bags of the other scan types, and of two LiDARs on one topic.

use std::path::Path;

use ndt_match::nalgebra::{Point3, Translation3, Vector3};
use ndt_match::{Cloud, sim};
use tempfile::TempDir;

use crate::command::{command, run, text, trajectory};
use crate::common::cases::{Pose, is_within};
use crate::common::real_data;
use crate::recorder::{Bag, POINT_CLOUD, cdr, header};
use crate::street::{MAP, SWEEPS};

/// The sweep as a sensor `left_m` to the left would have it.
fn point_cloud(sweep: &sim::Sweep, frame: &str, left_m: f32) -> Vec<u8> {
    let points = Vec::from_iter(sweep.points.iter().map(|&[x, y, z, _]| [x, y - left_m, z]));
    let times = Vec::from_iter(sweep.points.iter().map(|point| point[3]));
    cdr((header(sweep.stamp_s, frame), points, vec![("time", times)]))
}

fn livox(sweep: &sim::Sweep) -> Vec<u8> {
    let point = |&[x, y, z, t]: &[f32; 4]| ((t * 1e9) as u32, [x, y, z], [0u8; 3]);
    let points = Vec::from_iter(sweep.points.iter().map(point));
    let timebase_ns = (sweep.stamp_s * 1e9) as u64;
    cdr((header(sweep.stamp_s, "livox"), timebase_ns, points.len() as u32, [0u8; 4], points))
}

/// A folder with `map.pcd`, and with `drive.db3`, whose one topic is `/points`.
fn recorded(map: &[[f32; 3]], message_type: &str, messages: &[Vec<u8>]) -> TempDir {
    let mut bag = Bag::default();
    messages.iter().for_each(|data| bag.add("/points", message_type, 0.0, data.clone()));
    bag.write(&Cloud::from(map.to_vec()))
}

fn words(guess: &Pose, options: &str) -> String {
    let (t, (roll, pitch, yaw)) = (guess.translation, guess.rotation.euler_angles());
    let guess = format!("{},{},{},{roll},{pitch},{yaw}", t.x, t.y, t.z);
    format!("track map.pcd drive.db3 --output path.tum --guess {guess}{options}")
}

#[track_caller]
fn assert_drove_the_street(folder: &Path, scans: usize) {
    let poses = trajectory(&folder.join("path.tum"));
    assert_eq!(poses.len(), scans);
    for ((_, pose), sweep) in poses.iter().zip(&*SWEEPS) {
        // Without deskewing it would be a metre off.
        assert!(is_within(pose, &sweep.map_from_sensor, 0.15, 1.0), "{pose}");
    }
}

#[test]
fn livox_and_the_old_point_cloud_are_tracked_and_deskewed() {
    let old: fn(&sim::Sweep) -> _ = |sweep| point_cloud(sweep, "lidar", 0.0);
    for (message_type, encode) in [(POINT_CLOUD, old), ("livox_ros_driver2/msg/CustomMsg", livox)] {
        let folder = recorded(&MAP, message_type, &Vec::from_iter(SWEEPS[..4].iter().map(encode)));
        run(&mut command(folder.path(), &words(&SWEEPS[0].map_from_sensor, "")), 0);
        assert_drove_the_street(folder.path(), 4);
    }
}

#[test]
fn a_laser_scan_is_tracked_in_the_plane() {
    let corners =
        [[0.0, 0.0], [9.0, 0.0], [8.0, 6.0], [1.0, 4.0]].map(|[x, y]| Vector3::new(x, y, 0.0));
    let walls = [0, 1, 2, 3].map(|i| (corners[i], corners[(i + 1) % 4] - corners[i]));
    let along = |(start, wall): (Vector3<f64>, Vector3<f64>)| {
        (0..400).map(move |i| (start + wall * f64::from(i) / 400.0).cast::<f32>().into())
    };
    let truths = [3.0, 3.1, 3.2].map(|x| Pose::new(Vector3::new(x, 2.0, 0.0), Vector3::z() * 0.4));
    let (first_rad, step_rad) = (-2.3, 0.01);
    let scan = |(tick, pose): (u32, &Pose)| {
        let range_m = |beam: i32| {
            let (sin, cos) = (first_rad + step_rad * f64::from(beam)).sin_cos();
            let (from, ray) = (pose * Point3::origin(), pose * Vector3::new(cos, sin, 0.0));
            let hits = walls.map(|(start, w)| (start - from.coords).cross(&w).z / ray.cross(&w).z);
            hits.into_iter().filter(|&range| range > 0.0).fold(f64::INFINITY, f64::min) as f32
        };
        let limits = [first_rad as f32, 2.3, step_rad as f32, 0.0, 0.1, 0.1, 30.0];
        let ranges_m = Vec::from_iter((0..=460).map(range_m));
        cdr(((5, tick * 100_000_000, "laser"), limits, ranges_m, Vec::<f32>::new()))
    };
    let map: Vec<[f32; 3]> = walls.into_iter().flat_map(along).collect();
    let messages = Vec::from_iter((0..).zip(&truths).map(scan));
    let folder = recorded(&map, "sensor_msgs/msg/LaserScan", &messages);
    let guess = Translation3::new(0.2, -0.1, 0.0) * truths[0];
    run(&mut command(folder.path(), &words(&guess, " --planar")), 0);
    let poses = trajectory(&folder.path().join("path.tum"));
    assert_eq!(poses.len(), 3);
    assert!(poses.iter().zip(&truths).all(|(a, b)| is_within(&a.1, b, 0.02, 0.3)), "{poses:?}");
}

#[test]
fn two_frames_on_one_topic_give_no_pose_until_one_is_chosen() {
    // The mounting is that of the sensor whose scan comes second.
    let both = |sweep| [point_cloud(sweep, "right", -0.5), point_cloud(sweep, "/left", 0.5)];
    let folder = recorded(&MAP, POINT_CLOUD, &Vec::from_iter(SWEEPS[..4].iter().flat_map(both)));
    let track = |options: &str, status| {
        let options = format!(" --mount 0,0.5,0,0,0,0{options}");
        run(&mut command(folder.path(), &words(&SWEEPS[0].map_from_sensor, &options)), status)
    };
    for options in [" --json", " --json --frame-id middle"] {
        let output = track(options, 2);
        let error = text(&output.stderr);
        assert!(error.contains("\"right\", \"left\"") && error.contains("--frame-id"), "{error}");
        assert!(output.stdout.is_empty() && !folder.path().join("path.tum").exists());
    }
    track(" --frame-id left", 0);
    assert_drove_the_street(folder.path(), 4);
}

#[test]
fn a_second_frame_that_comes_late_ends_the_run() {
    let mut messages = Vec::from_iter(SWEEPS[..9].iter().map(|sweep| point_cloud(sweep, "a", 0.0)));
    messages.push(point_cloud(&SWEEPS[9], "b", 0.6));
    let folder = recorded(&MAP, POINT_CLOUD, &messages);
    let output = run(&mut command(folder.path(), &words(&SWEEPS[0].map_from_sensor, "")), 2);
    assert!(text(&output.stderr).contains("\"a\", \"b\""), "{}", text(&output.stderr));
    assert_drove_the_street(folder.path(), 9);
}

#[test]
fn the_bags_of_the_known_faults_are_followed_or_refused() {
    let Some(faults) = real_data().map(|data| data.join("faults")) else { return };
    let path = tempfile::NamedTempFile::new().unwrap();
    let track = |words: &str, status| {
        let words = format!("track room.pcd {words} --output");
        run(command(&faults, &words).arg(path.path()), status)
    };
    let truth = Pose::new(Vector3::new(8.0, 5.0, 1.0), Vector3::z() * 0.4);
    for bag in ["livox.bag", "legacy.bag"] {
        track(bag, 0);
        let poses = trajectory(path.path());
        assert_eq!(poses.len(), 3);
        assert!(poses.iter().all(|(_, pose)| is_within(pose, &truth, 0.05, 0.5)), "{poses:?}");
    }
    let both = "two-frames.bag --guess 6,5,0.5,0,0,0.1 --mount 0.3,0.3,0.3,0,0,0";
    assert!(text(&track(both, 2).stderr).contains("\"left\", \"right\""));
    track(&format!("{both} --frame-id left"), 0);
    let poses = trajectory(path.path());
    assert!(
        poses.len() == 8 && poses.iter().all(|(_, pose)| (pose.translation.y - 5.0).abs() < 0.1)
    );
}

/// A `PointCloud2` whose field `tick` counts tens of microseconds, beside a `time` that is useless.
fn ticked(sweep: &sim::Sweep) -> Vec<u8> {
    let fields = ["x", "y", "z", "time", "tick"].into_iter().zip(0u32..);
    let fields = Vec::from_iter(fields.map(|(name, index)| (name, 4 * index, 7u8, 1u32)));
    let rows = sweep.points.iter().flat_map(|&[x, y, z, t]| [x, y, z, 0.0, t * 1e5]);
    let data = Vec::from_iter(rows.flat_map(f32::to_le_bytes));
    let size = (1u32, sweep.points.len() as u32);
    cdr((header(sweep.stamp_s, "lidar"), size, fields, false, 20u32, 20 * size.1, data, true))
}

#[test]
fn the_time_field_and_its_unit_can_be_declared() {
    let messages = Vec::from_iter(SWEEPS[..8].iter().map(ticked));
    let folder = recorded(&MAP, "sensor_msgs/msg/PointCloud2", &messages);
    let track = |options| command(folder.path(), &words(&SWEEPS[0].map_from_sensor, options));
    // The second reads the bag as a whole.
    for options in [
        " --time-field tick --time-unit 1e-5",
        " --time-field Tick --time-unit 10us --base-frame lidar",
    ] {
        run(&mut track(options), 0);
        assert_drove_the_street(folder.path(), 8);
    }
    let refusal = run(&mut track(" --time-field tock"), 2);
    assert!(text(&refusal.stderr).contains("time tick"), "{}", text(&refusal.stderr));
    let warned = track(" --time-field tick --time-unit s").output().unwrap();
    assert!(text(&warned.stderr).contains("not deskewed"), "{}", text(&warned.stderr));
}

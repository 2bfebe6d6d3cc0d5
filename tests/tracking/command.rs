//! `ndt-match track`, as a user runs it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use ndt_match::nalgebra::Translation3;
use ndt_match::recording::Recording;
use ndt_match::{Cloud, io, sim};
use serde_json::Value;
use tempfile::TempDir;

use crate::common::cases::{Pose, is_within};
use crate::common::real_data;
use crate::street::{MAP, SWEEPS};

const UTM: Translation3<f64> = Translation3::new(512_345.0, 4_918_360.0, 120.0);

pub fn command(folder: &Path, words: &str) -> Command {
    let built = PathBuf::from(env!("CARGO_BIN_EXE_ndt-match"));
    let mut command = Command::new(std::env::var_os("NDT_MATCH_BIN").map_or(built, PathBuf::from));
    command.current_dir(folder).args(words.split(' '));
    command
}

pub fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

#[track_caller]
pub fn run(command: &mut Command, status: i32) -> Output {
    let output = command.output().unwrap();
    assert_eq!(
        output.status.code(),
        Some(status),
        "{}{}",
        text(&output.stdout),
        text(&output.stderr)
    );
    output
}

pub fn objects(output: &Output) -> Vec<Value> {
    text(&output.stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn trajectory(path: &Path) -> Vec<(f64, Pose)> {
    let row = |row: &str| {
        assert_eq!(row.split(' ').count(), 8, "{row}");
        let (time, pose) = row.split_once(' ').unwrap();
        (time.parse().unwrap(), io::parse_pose(pose).unwrap())
    };
    fs::read_to_string(path).unwrap().lines().map(row).collect()
}

fn write_sweep(path: PathBuf, sweep: &sim::Sweep) {
    let rows = sweep.points.iter().map(|[x, y, z, t]| format!("{x} {y} {z} {t}\n"));
    let count = sweep.points.len();
    let header = format!(
        "VERSION 0.7\nFIELDS x y z time\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH {count}\n\
         HEIGHT 1\nPOINTS {count}\nDATA ascii\n"
    );
    fs::write(path, header + &String::from_iter(rows)).unwrap();
}

/// The street in UTM, `scans/scan1.pcd` and so on, and the words that track them.
fn street(scans: usize) -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let map = Cloud::from(MAP.clone()).transformed(&UTM.into());
    io::write_cloud(folder.path().join("map.pcd"), &map).unwrap();
    fs::create_dir(folder.path().join("scans")).unwrap();
    for (number, sweep) in (1..).zip(&SWEEPS[..scans]) {
        write_sweep(folder.path().join(format!("scans/scan{number}.pcd")), sweep);
    }
    let first = (UTM * SWEEPS[0].map_from_sensor).translation;
    let guess = format!("{},{},{},0,0,0", first.x, first.y, first.z);
    (folder, format!("track map.pcd scans --rate 10 --guess {guess} --output path.tum"))
}

#[test]
fn a_folder_gives_the_same_trajectory_under_load_and_a_picture() {
    let (folder, words) = street(11);
    let (folder, is_done) = (folder.path(), AtomicBool::new(false));
    let calm = run(&mut command(folder, &format!("{words} --plot path.png")), 0);
    assert!(text(&calm.stdout).contains("11 of 11 scans (100%)"), "{}", text(&calm.stdout));
    assert!(fs::read(folder.join("path.png")).unwrap().starts_with(b"\x89PNG"));
    let poses = trajectory(&folder.join("path.tum"));
    assert_eq!(poses.len(), 11);
    for (index, (time_s, pose)) in poses.iter().enumerate() {
        assert_eq!(*time_s, index as f64 / 10.0);
        assert!(is_within(pose, &(UTM * SWEEPS[index].map_from_sensor), 0.15, 1.0), "{index}");
    }

    let first = fs::read(folder.join("path.tum")).unwrap();
    let loaded = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                std::hint::spin_loop()
            }
        });
        let loaded = command(folder, &format!("{words} --json")).output();
        is_done.store(true, Ordering::Relaxed);
        objects(&loaded.unwrap())
    });
    assert_eq!(fs::read(folder.join("path.tum")).unwrap(), first);
    assert_eq!(loaded.len(), 11);
    assert_eq!((&loaded[9]["scan"], &loaded[9]["deskewed"]), (&"scan10.pcd".into(), &true.into()));
    assert_eq!(loaded[9]["pose"][1][3], poses[9].1.translation.y);
}

#[test]
fn bad_scans_are_skipped_and_lost_ones_are_listed_but_not_written() {
    let (folder, words) = street(8);
    let scan = |number: u32| folder.path().join(format!("scans/scan{number}.pcd"));
    fs::write(scan(3), "VERSION 0.7\nFIELDS x y").unwrap();
    io::write_cloud(scan(4), &vec![[0.0f32; 3]; 5].into()).unwrap();
    let room = sim::Scene::room(1).scan(&sim::Lidar::RINGS_16, &Pose::identity(), 1).into();
    [5, 6].into_iter().for_each(|number| io::write_cloud(scan(number), &room).unwrap());
    let output = run(&mut command(folder.path(), &words), 1);
    let (summary, warnings) = (text(&output.stdout), text(&output.stderr));
    assert!(warnings.contains("scan3.pcd") && warnings.contains("scan4.pcd"), "{warnings}");
    assert_eq!(warnings.matches("not deskewed").count(), 1, "{warnings}");
    assert!(summary.contains("4 of 6 scans") && summary.contains("scans 5 to 6"), "{summary}");
    let times_s = trajectory(&folder.path().join("path.tum")).into_iter().map(|row| row.0);
    assert_eq!(Vec::from_iter(times_s), [0.0, 0.1, 0.6, 0.7]);
}

#[test]
fn a_run_that_tracks_nothing_leaves_the_old_trajectory() {
    let (folder, words) = street(1);
    fs::write(folder.path().join("scans/scan1.pcd"), "VERSION 0.7\nFIELDS x y").unwrap();
    fs::write(folder.path().join("path.tum"), "old").unwrap();
    run(&mut command(folder.path(), &words), 2);
    assert_eq!(fs::read(folder.path().join("path.tum")).unwrap(), b"old");
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_what_was_done() {
    // The results of so many scans overfill a pipe, so the run cannot end before they are read.
    const SCANS: usize = 400;
    let (folder, words) = street(1);
    let scan = |number: usize| folder.path().join(format!("scans/scan{number}.pcd"));
    (2..=SCANS).for_each(|number| fs::hard_link(scan(1), scan(number)).unwrap());
    let mut command = command(folder.path(), &format!("{words} --json --no-deskew"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = Vec::from_iter(lines.by_ref().take(3));
    run(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]), 0);
    let found = first.into_iter().chain(lines).filter(|line| !line.contains("\"lost\"")).count();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!((3..SCANS).contains(&found), "{found}");
    assert_eq!(trajectory(&folder.path().join("path.tum")).len(), found);
}

/// Tracks a bag against its own first cloud, and gives the trajectory.
fn track_bag(bag: &Path, expected: &Path, options: &str) -> Vec<(f64, Pose)> {
    let folder = tempfile::tempdir().unwrap();
    let first = Recording::open(bag, &Default::default()).unwrap().next().unwrap().unwrap();
    io::write_cloud(folder.path().join("map.pcd"), &first.cloud).unwrap();
    let words = format!("track --json --output path.tum --guess 0,0,0,0,0,0 {options}map.pcd");
    let output = command(folder.path(), &words).arg(bag).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{}", text(&output.stderr));
    let times_s =
        Vec::from_iter(objects(&output).iter().map(|line| line["time"].as_f64().unwrap()));
    let stamps_s = io::read_times(expected.join("expected.tsv")).unwrap();
    assert_eq!(times_s.len(), stamps_s.len());
    assert!(times_s.iter().zip(&stamps_s).all(|(a, b)| (a - b).abs() < 1e-6), "{times_s:?}");
    let topic = first.name.split(' ').next().unwrap();
    let info = run(command(folder.path(), "info").arg(bag), 0);
    assert!(text(&info.stdout).contains(topic), "{topic}: {}", text(&info.stdout));
    trajectory(&folder.path().join("path.tum"))
}

#[test]
fn real_bags_give_a_result_for_each_cloud_at_its_stamp() {
    let Some(bags) = real_data().map(|data| data.join("bags").canonicalize().unwrap()) else {
        return;
    };
    let [ros1, ros2, ouster] =
        ["luminar_ros1", "luminar_ros2", "ouster_mcap"].map(|name| bags.join(name));
    let poses = track_bag(&ros1.join("test.bag"), &ros1, "--no-deskew ");
    let truths = trajectory(&ros1.join("poses.tum"));
    assert_eq!(poses.len(), truths.len());
    for ((_, pose), (_, truth)) in poses.iter().zip(&truths) {
        assert!(is_within(pose, truth, 0.5, 1.0), "{pose} against {truth}");
    }
    assert_eq!(track_bag(&ros2.join("db3"), &ros2, ""), track_bag(&ros2.join("mcap"), &ros2, ""));
    let still = track_bag(&ouster.join("test.mcap"), &ouster, "");
    assert_eq!(still.len(), 2);
    assert!(
        still.iter().all(|(_, pose)| is_within(pose, &Pose::identity(), 0.05, 0.5)),
        "{still:?}"
    );

    let refusal = run(&mut command(&bags, "track ../hall/map.pcd packets_only"), 2);
    assert!(text(&refusal.stderr).contains("velodyne_msgs/msg/VelodyneScan"));
}

#[test]
fn a_trajectory_is_not_written_under_a_clouds_name() {
    let (folder, words) = street(1);
    for name in ["x.pcd", "x.LAZ", "x.ndt", "x.mcap"] {
        let refusal = run(&mut command(folder.path(), &words.replace("path.tum", name)), 2);
        assert!(text(&refusal.stderr).contains(".tum") && !folder.path().join(name).exists());
    }
}

#[cfg(unix)]
#[test]
fn a_killed_run_keeps_its_poses_beside_the_old_trajectory() {
    let (folder, words) = street(1);
    let scan = |number: usize| folder.path().join(format!("scans/scan{number}.pcd"));
    // So many results overfill a pipe.
    (2..=400).for_each(|number| fs::hard_link(scan(1), scan(number)).unwrap());
    let [old, partial] = ["path.tum", "path.tum.partial"].map(|name| folder.path().join(name));
    fs::write(&old, "old").unwrap();
    let mut killed = command(folder.path(), &format!("{words} --json --no-deskew"));
    let mut child = killed.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.by_ref().take(3).all(|line| !line.unwrap().contains("\"lost\"")));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(trajectory(&partial).len() >= 3 && fs::read(&old).unwrap() == b"old");

    // A run that ends well replaces both.
    (2..=400).for_each(|number| fs::remove_file(scan(number)).unwrap());
    run(&mut command(folder.path(), &format!("{words} --no-deskew")), 0);
    assert_eq!((trajectory(&old).len(), fs::read_dir(folder.path()).unwrap().count()), (1, 3));
}

#[test]
fn sweeps_in_a_vehicles_frame_are_tracked_from_their_viewpoint() {
    let (folder, words) = street(8);
    for (number, sweep) in (1..).zip(&SWEEPS[..8]) {
        let mut moved = sweep.clone();
        moved.points.retain(|point| point[..3] != [0.0; 3]);
        moved.points.iter_mut().for_each(|point| point[2] += 0.5);
        let path = folder.path().join(format!("scans/scan{number}.pcd"));
        write_sweep(path.clone(), &moved);
        let text = fs::read_to_string(&path).unwrap();
        fs::write(path, text.replace("POINTS", "VIEWPOINT 0 0 0.5 1 0 0 0\nPOINTS")).unwrap();
    }
    run(&mut command(folder.path(), &words), 0);
    let poses = trajectory(&folder.path().join("path.tum"));
    for ((_, pose), sweep) in poses.iter().zip(&*SWEEPS) {
        let truth = UTM * sweep.map_from_sensor * Translation3::new(0.0, 0.0, -0.5);
        assert!(is_within(pose, &truth, 0.15, 1.0), "{pose}");
    }
}

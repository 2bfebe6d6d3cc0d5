//! `ndt-match make-map`, and what shows a run, as a user runs them.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use ndt_match::io;
use tempfile::TempDir;

use crate::command::{command, objects, run, text, trajectory};
use crate::common::cases::{Pose, error};
use crate::recorder::{Bag, mount, stamp_s, truth};
use crate::street::MAP;

/// What the README's sample command writes.
static SAMPLE: LazyLock<TempDir> = LazyLock::new(|| {
    // A static is never dropped, so each run takes the place of the last.
    let _ = fs::remove_dir_all(Path::new(env!("CARGO_TARGET_TMPDIR")).join("sample"));
    let folder = tempfile::Builder::new()
        .prefix("sample")
        .rand_bytes(0)
        .tempdir_in(env!("CARGO_TARGET_TMPDIR"))
        .unwrap();
    run(&mut command(folder.path(), "simulate . --drives"), 0);
    folder
});

/// A folder with the first `count` of the sample's scans in `scans`, and their `poses.tum`.
fn recording(count: usize) -> TempDir {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::create_dir(folder.path().join("scans")).unwrap();
    let rows = fs::read_to_string(SAMPLE.path().join("first.tum")).unwrap();
    let rows = Vec::from_iter(rows.lines().take(count));
    for row in &rows {
        let name = format!("{:.6}.pcd", row.split(' ').next().unwrap().parse::<f64>().unwrap());
        fs::hard_link(
            SAMPLE.path().join("first").join(&name),
            folder.path().join("scans").join(name),
        )
        .unwrap();
    }
    fs::write(folder.path().join("poses.tum"), rows.join("\n")).unwrap();
    folder
}

fn told(folder: &TempDir, words: &str, status: i32) -> String {
    let output = run(&mut command(folder.path(), words), status);
    [text(&output.stdout), text(&output.stderr)].concat()
}

#[track_caller]
fn assert_told(folder: &TempDir, words: &str, status: i32, expected: &str) {
    let told = told(folder, words, status);
    assert!(told.contains(expected), "{words}: {told}");
}

fn names(folder: &Path) -> Vec<String> {
    let mut names = Vec::from_iter(
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()),
    );
    names.sort();
    names
}

#[test]
fn the_readme_goes_from_a_recording_to_a_tracked_drive_and_the_summary_is_the_files() {
    let readme = fs::read_to_string("README.md").unwrap();
    let lines =
        readme.lines().filter(|line| line.starts_with("ndt-match") && line.contains(" sample/"));
    let commands = Vec::from_iter(lines.map(|line| {
        line["ndt-match ".len()..].split('#').next().unwrap().trim().replace("sample/", "")
    }));
    let [make, track] = &commands[..] else { panic!("{commands:?}") };
    assert_told(&SAMPLE, make, 0, "0 are in doubt");
    let summary = told(&SAMPLE, &format!("{track} --output path.tum"), 0);

    // The absolute pose error, as evo_ape defines it.
    let [found, truths] =
        ["path.tum", "second.tum"].map(|name| trajectory(&SAMPLE.path().join(name)));
    let mut errors_m = Vec::from_iter(found.iter().zip(&truths).map(|(a, b)| error(&a.1, &b.1).0));
    errors_m.sort_by(f64::total_cmp);
    let (count, worst_m) = (truths.len(), errors_m[truths.len() - 1]);
    let mean = |power| errors_m.iter().map(|it| it.powi(power)).sum::<f64>() / count as f64;
    let median_m = 0.5 * (errors_m[(count - 1) / 2] + errors_m[count / 2]);
    let expected =
        format!("RMSE {:.4} m, mean {:.4} m, median {median_m:.4} m", mean(2).sqrt(), mean(1));
    assert!(
        worst_m < 0.2
            && summary.contains(&expected)
            && summary.contains(&format!("worst {worst_m:.4} m")),
        "{summary}"
    );
}

#[test]
fn a_cloud_a_saved_map_and_tiles_give_one_pose() {
    let folder = recording(12);
    let poses = ["map.pcd", "map.ply", "map.ndt", "tiles", "tiles"].map(|name| {
        told(&folder, &format!("make-map scans --poses poses.tum --output {name}"), 0);
        let words = format!(
            "track {name} scans --guess 0,0,0,0,0,0 --truth poses.tum --json --backend cpu"
        );
        objects(&command(folder.path(), &words).output().unwrap())[11]["error_m"].as_f64().unwrap()
    });
    assert!(
        poses.iter().all(|off_m| *off_m < 0.03 && (off_m - poses[0]).abs() < 0.003),
        "{poses:?}"
    );
    assert!(names(&folder.path().join("tiles")).len() > 2);
    assert!(!told(&folder, "build tiles --output x.ndt", 0).contains("raw scans"));
    fs::remove_file(folder.path().join("tiles/pointcloud_map_metadata.yaml")).unwrap();
    assert!(!told(&folder, "build tiles --output x.ndt", 0).contains("raw scans"));
    assert_told(&folder, "build scans --output x.ndt", 0, "give it to `ndt-match make-map`");
}

#[test]
fn kitti_poses_are_written_a_line_a_scan_and_read_back() {
    let folder = recording(8);
    let scans = folder.path().join("scans");
    let words =
        "make-map scans --poses poses.tum -o a.pcd --trajectory poses.kitti --plot map.png --json";
    let made = &objects(&run(&mut command(folder.path(), words), 0))[0];
    assert!(
        made["scans"] == 8 && made["leaf"] == 0.2 && made["stretches"] == serde_json::json!([]),
        "{made}"
    );
    told(&folder, "make-map scans --poses poses.kitti -o b.pcd", 0);
    let [a, b] = ["a.pcd", "b.pcd"]
        .map(|name| io::read_cloud(folder.path().join(name)).unwrap().points().len());
    assert!(made["points"] == a && a.abs_diff(b) < a / 1000, "{a} and {b}");

    let damaged = scans.join(&names(&scans)[3]);
    fs::remove_file(&damaged).unwrap();
    fs::write(damaged, "no cloud").unwrap();
    let words = "track a.pcd scans --guess 0,0,0,0,0,0 --output path.txt --format kitti";
    command(folder.path(), words).output().unwrap();
    let rows = fs::read_to_string(folder.path().join("path.txt")).unwrap();
    assert!(rows.lines().all(|row| row.split(' ').count() == 12), "{rows}");
    let (found, truths) = (
        io::read_poses(folder.path().join("path.txt")).unwrap(),
        trajectory(&folder.path().join("poses.tum")),
    );
    assert!(found.len() == 8 && error(&found[7], &truths[7].1).0 < 0.05);
}

#[test]
fn a_bags_own_sensors_are_used_and_one_of_its_scans_is_matched() {
    let bag =
        Bag::default().tf(&["roof", "imu", "axle"]).lidar(("/points", "roof"), 0..30, 12..22, 0.0);
    let folder = bag.imu(30, 1.0, 0.0).odometry(30).write(&MAP.clone().into());
    let words = "make-map drive.db3 --base-frame base_link -o made.pcd --trajectory path.tum";
    let said = told(&folder, words, 0);
    assert!(
        said.contains("/imu is used too")
            && said.contains("/odom is used too")
            && said.contains("10 more were skipped"),
        "{said}"
    );
    let (time_s, last) = *trajectory(&folder.path().join("path.tum")).last().unwrap();
    assert!(error(&(truth(stamp_s(0)) * last), &truth(time_s)).0 < 0.1);

    let sensor: Pose = truth(stamp_s(5) + 0.05) * mount("roof");
    let guess = format!("--guess {},{},0,0,0,0", sensor.translation.x, sensor.translation.y);
    let poses = ["--index 6", "--time 4.52", "--time +0.5 --topic /points"].map(|which| {
        let output = command(folder.path(), &format!("map.pcd drive.db3 {which} {guess} --json"))
            .output()
            .unwrap();
        assert!(text(&output.stderr).contains("at 4.500000 s"), "{}", text(&output.stderr));
        objects(&output)[0]["pose"].to_string().replace(['[', ']'], "")
    });
    assert!(
        poses.iter().all(|it| *it == poses[0])
            && error(&io::parse_pose(&poses[0]).unwrap(), &sensor).0 < 0.6
    );
    for (which, cause) in [
        (" --index 31", "it has 30 scans"),
        (" --time 99", "the first is at 4.000 s"),
        ("", "--index or --time"),
    ] {
        assert_told(&folder, &format!("map.pcd drive.db3{which}"), 2, cause);
    }
}

#[test]
fn a_doubt_is_told_and_a_mistake_is_refused() {
    let folder = recording(8);
    let rows = trajectory(&folder.path().join("poses.tum"));
    let write = |name: &str, row: &dyn Fn(f64, f64) -> String| {
        fs::write(
            folder.path().join(name),
            String::from_iter(rows.iter().map(|it| row(it.0, it.1.translation.x))),
        )
        .unwrap();
    };
    write("feet.tum", &|time_s, x_m| format!("{time_s} {} 0 0 0 0 0 1\n", 3.28 * x_m));
    write("late.tum", &|time_s, x_m| format!("{} {x_m} 0 0 0 0 0 1\n", time_s + 60.0));
    write("twice.txt", &|_, x_m| format!("{x_m} 0 0 0 0 0\n").repeat(2));
    assert_told(&folder, "make-map scans --poses feet.tum -o map.pcd", 1, "may be smeared");
    for (words, cause) in [
        ("--poses late.tum -o map.pcd", "give --poses in seconds on the scans' clock"),
        ("--poses twice.txt -o map.pcd", "it has 16 for 8"),
        ("-o map.las", "end its name in .pcd"),
        ("-o scans", "name a new or an empty folder"),
        ("-o scans/map.pcd", "choose another name"),
        ("-o map.pcd --leaf 0", "leaf"),
        ("-o map.pcd --min-range 200", "rising"),
    ] {
        assert_told(&folder, &format!("make-map scans {words}"), 2, cause);
    }
}

#[test]
fn an_interrupted_or_failed_run_leaves_the_old_map_whole() {
    let folder = recording(100);
    let short = recording(3);
    for name in ["map.pcd", "map.ndt", "tiles"] {
        run(
            command(folder.path(), &format!("make-map -o {name}")).arg(short.path().join("scans")),
            0,
        );
    }
    let state = || {
        let files =
            names(&folder.path().join("tiles")).into_iter().map(|name| format!("tiles/{name}"));
        let bytes = files
            .chain(["map.pcd".into(), "map.ndt".into()])
            .map(|name| fs::read(folder.path().join(name)).unwrap());
        (names(folder.path()), Vec::from_iter(bytes))
    };
    let old = state();
    for name in ["map.pcd", "map.ndt", "tiles"] {
        let words = format!("make-map scans --poses poses.tum --max-range 30 -o {name}");
        let program = command(folder.path(), "").get_program().to_owned();
        let mut limited = Command::new("sh");
        limited.current_dir(folder.path()).args([
            "-c",
            "trap '' XFSZ; ulimit -f 64; exec \"$@\"",
            "sh",
        ]);
        run(limited.arg(program).args(words.split(' ')), 2);
        assert!(state() == old, "{name}");
    }
    // Its warning shows that the first scan has been taken, and 99 are to come.
    let mut child = command(folder.path(), "make-map scans -o tiles --threads 1 --time-unit 1000s")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = child.stderr.take().unwrap();
    std::io::Read::read_exact(&mut said, &mut [0]).unwrap();
    run(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]), 0);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(state() == old);
}

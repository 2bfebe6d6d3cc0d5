//! Every subcommand and flag is accepted, with its values. `tests/cli` has their effects.

use crate::command::Folder;

const MAP_AND_BACK_END: &str =
    "--resolution 2 --backend wgpu --device 1 --threads 1 --gpu-memory 64MiB --sm-count 2";
const REPLAY: &str = "--planar --mount 1,0,2,0,0,0 --base-frame base_link --topic /a --topic /b \
    --odometry /odom --imu /imu --settings a.yaml --frame-id lidar --times a.txt --rate 10 \
    --time-field t --time-unit 10us --no-deskew";

/// What comes before `--help` is parsed, and nothing is run.
#[track_caller]
fn assert_parses(command: &str, flags: &str) {
    let help = Folder::new().run(&format!("{command} {flags} --help"), 0);
    assert!(help.contains(&format!("ndt-match {command}")), "{help}");
}

#[test]
fn help_does_not_hide_a_wrong_flag_or_value() {
    for mistake in ["--no-such-flag", "--format none", "--backend none"] {
        assert_eq!(Folder::new().run(&format!("track {mistake} --help"), 2), "");
    }
}

#[test]
fn the_flags_of_a_match() {
    assert_parses("", "--guess-sigma 1,0.1 --planar --mount 1,0,2,0,0,0 --viewpoint 0,0,2");
    assert_parses("", "--guess-sigma 1,1,0,0,0,0.1 --index 1 --topic /a --backend wgpu");
    assert_parses("", "--time 5.5");
    assert_parses("", "--time +0.5");
}

#[test]
fn the_flags_of_a_track() {
    assert_parses("track", REPLAY);
    assert_parses("track", "--gnss /fix --projection EPSG:32654 --truth a.tum --backend wgpu");
    for value in ["--format tum", "--format kitti"] {
        assert_parses("track", value);
        assert_parses("make-map", value);
    }
    for unit in ["s", "ms", "us", "ns"] {
        assert_parses("track", &format!("--time-unit {unit}"));
    }
}

#[test]
fn the_flags_of_making_a_map() {
    assert_parses("make-map", REPLAY);
    assert_parses("make-map", "--output a.pcd --poses a.tum --lidar-only --keep-moved --threads 1");
    assert_parses("make-map", "-o a.pcd --leaf 0.5 --min-range 1.5 --max-range 50.5");
    assert_parses("make-map", "--trajectory a.tum --plot a.png --json");
}

#[test]
fn the_flags_of_checking_a_map() {
    assert_parses("check-map", MAP_AND_BACK_END);
    assert_parses("check-map", "--route a.tum --mount 1,0,2,0,0,0 --spacing 2.5 --planar");
    assert_parses("check-map", "--output a.csv --plot a.png --json");
    assert_parses("check-map", "-o a.csv --rings 16 --columns 512 --elevation -15,15 --fov 90.5");
    assert_parses("check-map", "--max-range 50.5 --height 0.5");
}

#[test]
fn the_flags_of_the_other_subcommands() {
    assert_parses("build", "--backend wgpu");
    assert_parses("bench", "--backend wgpu");
    assert_parses("simulate", "--drives");
}

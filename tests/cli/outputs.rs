//! The files that the command writes.

use ndt_match::io;
use ndt_match::nalgebra::{Isometry3, Point3};

use crate::{MAP, SCAN, Scratch, TRUTH, points, pose, run, run_after, run_sample};

#[test]
fn the_aligned_scan_keeps_its_precision_and_intensity() {
    let scratch = Scratch::new();
    let utm = Isometry3::translation(-640_000.0, 9_600_000.0, 3200.0);
    let map = scratch.cloud("map.pcd", io::read_cloud(MAP).unwrap().transformed(&utm));
    let intensity = Vec::from_iter((0..points(SCAN).len()).map(|row| (row % 256) as f32));
    let scan = io::read_cloud(SCAN).unwrap().with_intensity(intensity.clone()).unwrap();
    let (scan, guess) = (scratch.cloud("scan.pcd", scan), "-639926 9600000 3200 0 0 0.4");
    for output in ["out.pcd", "out.ply"].map(|name| scratch.path(name)) {
        let ran = run(&[&map, &scan, &"--guess", &guess, &"--output", &output, &"--json"]).exits(0);
        let found = pose(&ran.object());
        crate::assert_at_truth(&(utm.inverse() * found));
        assert_eq!(io::read_cloud(&output).unwrap().intensity(), Some(&intensity[..]));
        for (before, after) in points(SCAN).into_iter().zip(points(&output)) {
            assert!((found * Point3::from(before) - Point3::from(after)).norm() < 1e-5);
        }
    }
}

#[test]
fn a_picture_is_drawn_of_any_map_and_any_verdict() {
    let scratch = Scratch::new();
    let mut pictures = std::collections::HashSet::new();
    for map in [MAP.into(), scratch.saved_map()] {
        for (guess, status) in [(TRUTH, 0), ("10000 0 0 0 0 0", 1)] {
            run(&[&map, &SCAN, &"--guess", &guess, &"--plot", &scratch.path("a.png")])
                .exits(status);
            let bytes = std::fs::read(scratch.path("a.png")).unwrap();
            assert!(bytes.starts_with(b"\x89PNG") && pictures.insert(bytes));
        }
    }
}

#[test]
fn outputs_are_checked_before_the_map_is_read() {
    let scratch = Scratch::new();
    let (bad_map, nowhere) = (scratch.file("map.pcd", ""), scratch.path("missing/out.png"));
    run(&[&bad_map, &SCAN, &"--plot", &nowhere]).assert_refused("out.png");
    run(&[&bad_map, &SCAN, &"--plot", &scratch.path("a.svg")]).assert_refused("PNG");
    run(&[&bad_map, &SCAN, &"--output", &scratch.path("a.laz")]).assert_refused("a.laz");
    run(&[&"build", &bad_map, &"--output", &nowhere]).assert_refused("out.png");
}

#[test]
fn no_input_is_overwritten() {
    let scratch = Scratch::new();
    let bytes = std::fs::read(SCAN).unwrap();
    let scan = scratch.file("scan.pcd", &bytes);
    run(&[&MAP, &scan, &"--output", &scratch.path("./scan.pcd")]).assert_refused("overwrite");
    run(&[&scratch.path(""), &SCAN, &"--output", &scratch.path("tile.pcd")])
        .assert_refused("overwrite");
    run(&[&"build", &MAP, &"--output", &scan]).assert_refused(".ndt");
    assert!(std::fs::read(scan).unwrap() == bytes);
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_map() {
    let scratch = Scratch::new();
    let old = scratch.file("map.ndt", "the old map");
    let build =
        |setup| run_after(setup, &[&"build", &MAP, &"--output", &old, &"--backend", &"cpu"]);
    build("trap '' XFSZ; ulimit -f 64").assert_refused("map.ndt");
    assert_eq!(scratch.path("").read_dir().unwrap().count(), 1);
    assert_ne!(build("ulimit -c 0; ulimit -f 64").status, Some(0));
    assert_eq!(std::fs::read_to_string(&old).unwrap(), "the old map");
}

#[test]
fn a_saved_map_gives_the_same_pose_and_no_fitness() {
    let scratch = Scratch::new();
    let from_cloud = run_sample(&[&"--scores", &"--json"]).exits(0).object();
    let ran = run(&[&scratch.saved_map(), &SCAN, &"--guess", &TRUTH, &"--scores", &"--json"]);
    let saved = ran.exits(0).says("fitness needs the map's points").object();
    assert!(crate::common::cases::is_within(&pose(&saved), &pose(&from_cloud), 1e-3, 0.01));
    assert!(saved["scores"]["fitness"].is_null() && from_cloud["scores"]["fitness"].is_number());
}

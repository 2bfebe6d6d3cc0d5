//! `ndt-match info`.

use serde_json::json;

use crate::{MAP, Scratch, common, numbers, points, run, run_after};

#[test]
fn every_real_file_has_its_expected_count_and_bounds() {
    let Some(folder) = common::real_data().map(|data| data.join("formats")) else { return };
    for file in common::expected::clouds(&folder) {
        let ran = run(&[&"info", &file.path, &"--json"]);
        if file.finite_points.is_none() {
            ran.assert_refused("x, y and z");
            continue;
        }
        let facts = ran.exits(0).object();
        let points = facts["points"].as_u64().unwrap();
        if points == 0 {
            assert!(facts["min"].is_null() && facts["max"].is_null());
            file.assert_matches(0, &[]);
        } else {
            file.assert_matches(points, &numbers(&json!([facts["min"], facts["max"]])));
        }
    }
}

#[test]
fn a_cloud_its_tiles_a_pipe_and_its_saved_map_agree() {
    let (tiles, scratch) = (Scratch::new(), Scratch::new());
    let (west, east): (Vec<_>, Vec<_>) = points(MAP).into_iter().partition(|point| point[0] < 64.0);
    tiles.cloud("west.pcd", west);
    tiles.cloud("east.ply", east);
    let info = |path: &std::path::Path| run(&[&"info", &path, &"--json"]).exits(0).object();
    let (cloud, saved) = (info(MAP.as_ref()), info(&scratch.saved_map()));
    assert_eq!(cloud["points"], points(MAP).len());
    let piped =
        run_after(&format!("cat {MAP} | \"$@\"; exit"), &[&"info", &"/dev/stdin", &"--json"]);
    for other in [info(&tiles.path("")), piped.exits(0).object()] {
        for key in ["points", "min", "max", "resolution", "cells", "gpu_memory_bytes"] {
            assert_eq!(other[key], cloud[key], "{key}");
        }
    }
    for key in ["points", "resolution", "cells"] {
        assert_eq!(saved[key], cloud[key], "{key}");
    }
    for (key, round) in [("min", f64::floor as fn(f64) -> f64), ("max", f64::ceil)] {
        let corner: Vec<_> =
            numbers(&cloud[key]).iter().map(|value| 2.0 * round(value / 2.0)).collect();
        assert_eq!(numbers(&saved[key]), corner);
    }
}

#[test]
fn a_cloud_that_is_no_map_is_still_described() {
    let scratch = Scratch::new();
    let cloud = scratch.cloud("a.pcd", vec![[1f32, 2.0, 3.0], [0.0; 3], [f32::NAN; 3]]);
    let facts = run(&[&"info", &cloud, &"--json"]).exits(0).object();
    let counts = json!([facts["rows"], facts["points"], facts["no_returns"], facts["resolution"]]);
    assert_eq!(counts, json!([3, 2, 1, null]));
    assert!(run(&[&"info", &cloud]).exits(0).out.contains("no usable voxel"));
}

#[test]
fn bags_list_their_topics() {
    for bag in ["ros1_plain.bag", "ros1_split", "ros2_db3", "lz4.mcap"] {
        let path = format!("tests/fixtures/bags/{bag}");
        let facts = run(&[&"info", &path, &"--json"]).exits(0).object();
        let has_clouds =
            |topic: &serde_json::Value| topic["is_cloud"] == true && topic["messages"] != 0;
        assert!(facts["topics"].as_array().unwrap().iter().any(has_clouds), "{facts}");
    }
}

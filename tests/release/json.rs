//! Every key of every `--json` output, with its type and its meaning.

use std::time::Instant;

use serde_json::{Value, json};

use crate::command::{BAG, Folder, SAVED_MAP, assert_has, number, pose, words};
use crate::common::cases::{Pose, is_right};
use crate::common::emulator::Emulator;
use crate::scenes::{self, Bare, MAP_POINTS, assert_at, truth};

const ON_CPU: &str = "--backend cpu --resolution 2";

/// The keys that say where the map was built, as the CPU gives them.
fn costs() -> Value {
    json!({
        "resolution": 2.0, "warnings": [], "backend": "cpu", "device": null, "fallback": null,
        "sm_count": null, "sm_confinement": null, "gpu_memory_bytes": 0, "gpu_api": null,
        "timing_ms": {"start": "<number>", "read": "<number>", "build": "<number>"},
    })
}

#[track_caller]
fn assert_localized(result: &Value) {
    assert_has(result, costs());
    let expected = json!({
        "status": "localized", "reason": null, "unconstrained": [], "rival": null,
        "converged": "<bool>", "iterations": "<count>", "restarts": "<count>", "reason_code": null,
        "measures": {
            "inlier_share": "<share>", "weakest_share": "<share>", "agreement": "<share>",
            "see_through_share": "<share>", "weakest_support": "<number>",
        },
        "timing_ms": {"align": "<number>"},
    });
    assert_has(result, expected);
    assert_at(&pose(&result["pose"]), &truth());
    assert!(variances(result).iter().all(|&variance| variance > 0.0 && variance < 0.01));
    let measure = |key| number(&result["measures"][key]);
    assert!(measure("inlier_share") > 0.5 && measure("see_through_share") < 0.5, "{result}");
}

fn variances(result: &Value) -> [f64; 6] {
    let rows: [[f64; 6]; 6] = serde_json::from_value(result["covariance"].clone()).unwrap();
    std::array::from_fn(|axis| rows[axis][axis])
}

/// No machine does such work in 20 µs, and none takes longer than the whole command.
#[track_caller]
fn assert_milliseconds(object: &Value, pointers: &[&str], began: Instant) {
    let possible_ms = 0.02..1e3 * began.elapsed().as_secs_f64();
    for pointer in pointers {
        let time_ms = number(object.pointer(pointer).unwrap());
        assert!(possible_ms.contains(&time_ms), "{pointer} is {time_ms}");
    }
}

#[test]
fn a_match() {
    let (folder, began) = (Folder::sample(), Instant::now());
    let run = |more, status| folder.object(&format!("map.pcd scan.pcd {ON_CPU} {more}"), status);
    let result = run("--guess guess.txt", 0);
    assert_localized(&result);
    assert_milliseconds(
        &result,
        &["/timing_ms/read", "/timing_ms/build", "/timing_ms/align"],
        began,
    );
    assert_has(&run("--guess 0,0,500,0,0,0", 1), json!({"status": "lost", "reason": "<text>"}));

    let scores = &run("--guess truth.txt --scores --scan-leaf 0", 0)["scores"];
    let keys = ["transform_probability", "nvtl", "fitness"];
    scenes::assert_sample_scores(keys.map(|key| number(&scores[key])));
    let saved = folder.object(&format!("{SAVED_MAP} scan.pcd --guess guess.txt --scores"), 0);
    assert_has(&saved, json!({"scores": {"nvtl": "<number>", "fitness": null}}));
}

#[test]
fn a_match_with_free_directions() {
    for bare in Bare::all() {
        let folder =
            Folder::new().with_cloud("map.pcd", &bare.map).with_cloud("scan.pcd", &bare.scan);
        let command = format!("map.pcd scan.pcd {ON_CPU} --guess {}", words(&bare.pose));
        let result = folder.object(&command, 1);
        assert_has(&result, json!({"status": "degenerate", "reason": "<text>"}));
        let free = result["unconstrained"].as_array().unwrap().iter().map(|it| {
            assert!(it["kind"] == "rotation" || it["kind"] == "translation", "{it}");
            (it["kind"] == "rotation", serde_json::from_value(it["axis"].clone()).unwrap())
        });
        bare.assert_free(variances(&result), &Vec::from_iter(free));
    }
}

#[test]
fn a_match_with_a_rival() {
    let folder = Folder::sample().with_cloud("map.pcd", &scenes::twin_streets());
    let result = folder.object(&format!("map.pcd scan.pcd {ON_CPU}"), 1);
    assert_has(&result, json!({"status": "degenerate", "reason": "<text>"}));
    let both = [pose(&result["pose"]), pose(&result["rival"])];
    for twin in [truth(), Pose::translation(0.0, scenes::TWIN_M, 0.0) * truth()] {
        assert!(both.iter().any(|found| is_right(found, &twin)), "{result}");
    }
}

#[test]
fn a_track() {
    let command = format!("track map.pcd scans {ON_CPU} --guess guess.txt --no-deskew");
    let results = Folder::sample().objects(&command, 0);
    assert_eq!(results.len(), 3);
    for (result, time_s) in results.iter().zip([5.0, 5.1, 5.2]) {
        assert_localized(result);
        let name = format!("{time_s:.1}.pcd");
        assert_has(result, json!({"time": time_s, "scan": name, "deskewed": false, "sweeps": 1}));
    }
}

#[test]
fn a_build() {
    let folder = Folder::sample();
    let built = folder.object(&format!("build map.pcd --output a.ndt {ON_CPU}"), 0);
    assert_has(&built, costs());
    assert_has(&built, json!({"bytes": folder.path("a.ndt").metadata().unwrap().len()}));
}

#[test]
fn the_warnings_of_each_command() {
    let with_stray = [scenes::points(scenes::MAP), vec![[1e15, 0.0, 0.0]]].concat();
    let folder = Folder::sample().with_cloud("map.pcd", &with_stray.into());
    for command in [
        "map.pcd scan.pcd --backend cpu --guess guess.txt",
        "track map.pcd scans --backend cpu --guess guess.txt --no-deskew",
        "build map.pcd --backend cpu --output a.ndt",
        "info map.pcd",
    ] {
        let expected = json!({"warnings": [{"code": "strays", "message": "<text>"}]});
        assert_has(&folder.objects(command, 0)[0], expected);
    }
}

#[test]
fn info_of_each_kind() {
    let street = scenes::points(scenes::MAP);
    let [first, second] = [&street[..30_000], &street[30_000..]].map(|half| half.to_vec().into());
    let few = vec![[1.0, -2.0, 3.0], [0.0; 3], [f64::NAN; 3]].into();
    let folder = Folder::sample().with_cloud("few.pcd", &few);
    let folder = folder.with_cloud("tiles/a.pcd", &first).with_cloud("tiles/b.pcd", &second);
    for (path, kind, files) in [("map.pcd", "cloud", 1), ("tiles", "tiles", 2)] {
        let info = folder.object(&format!("info {path} --resolution 3"), 0);
        let expected = json!({
            "kind": kind, "files": files, "format": "PCD binary", "fields": ["x", "y", "z"],
            "rows": MAP_POINTS, "points": MAP_POINTS, "no_returns": 0, "warnings": [],
            "min": vec!["<number>"; 3], "max": vec!["<number>"; 3],
            "resolution": 3.0, "cells": "<count>", "gpu_memory_bytes": "<count>",
        });
        assert_has(&info, expected);
        // A cell that tiles share counts for each.
        assert!((1707.0..=1707.0 * f64::from(files)).contains(&number(&info["cells"])), "{info}");
        assert!((0.1..0.5).contains(&number(&info["spacing"])), "{info}");
    }
    let few = json!({
        "rows": 3, "points": 2, "no_returns": 1, "min": [0.0, -2.0, 0.0], "max": [1.0, 0.0, 3.0],
        "resolution": null, "cells": null, "gpu_memory_bytes": null, "map_problem": "<text>",
    });
    let saved = json!({
        "kind": "saved_map", "format": "<text>", "points": MAP_POINTS, "resolution": 3.0,
        "min": [0.0, -45.0, -3.0], "max": [150.0, 60.0, 18.0], "cells": 1707,
        "gpu_memory_bytes": "<count>", "warnings": [],
    });
    let bag = json!({"kind": "bag", "topics": [
        {"name": "/points", "type": "sensor_msgs/msg/PointCloud2", "messages": 6, "is_cloud": true},
        {"name": "/status", "type": "std_msgs/msg/String", "messages": 6, "is_cloud": false},
    ]});
    for (path, expected) in [("few.pcd", few), (SAVED_MAP, saved), (BAG, bag)] {
        assert_has(&folder.object(&format!("info {path}"), 0), expected);
    }
}

#[test]
fn the_devices() {
    let Some(machine) = Emulator::new() else { return };
    let list = |machine| Folder::new().on(machine).object("devices", 0);
    let device = |index: u64, bytes: u64| {
        json!({
            "index": index, "name": format!("Emulated GPU {index}"), "compute_capability": "7.0",
            "sm_count": 15, "free_memory_bytes": bytes, "total_memory_bytes": "<count>",
            "driver": "CUDA 12.9", "default": index == 1, "problem": null,
            "gpu_api": "cuda", "kind": "discrete",
        })
    };
    let two = list(machine.with("DEVICES", 2).with("MEMORY", "100000000,900000000"));
    let devices = [device(0, 100_000_000), device(1, 900_000_000)];
    assert_has(&two, json!({"devices": devices, "problem": null}));

    let old = list(machine.with("CAPABILITY", 30));
    assert_has(&old, json!({"devices": [{"default": false, "problem": "<text>"}]}));
    // The machine may have a GPU of another maker.
    if !old["devices"].as_array().unwrap().iter().any(|device| device["default"] == true) {
        assert_has(&old, json!({"problem": "<text>"}));
    }
}

pub fn trials() -> Value {
    json!({
        "runs": "<count>", "successes": "<count>", "trusted_wrong": "<count>",
        "median_ms": "<number>", "p99_ms": "<number>", "worst_ms": "<number>",
    })
}

/// One setting of a benchmark's sweep.
pub fn step(size: Value, sm_confinement: Value) -> Value {
    json!({
        "size": size, "sm_confinement": sm_confinement, "build_ms": "<number>",
        "good_guesses": trials(), "peak_gpu_memory_bytes": "<count>",
    })
}

/// `flags.rs` has the keys of a GPU's report.
#[test]
fn a_benchmark() {
    let (folder, began) = (Folder::new(), Instant::now());
    let report = folder.object("bench --backend cpu --seconds 0", 0);
    let expected = json!({
        "bench_format": 1, "version": env!("CARGO_PKG_VERSION"),
        "workload": {
            "name": "<text>", "version": "<count>", "checksum": "<text>", "map_points": "<count>",
            "scan_points": "<count>", "resolution_m": "<number>", "scan_leaf_m": null,
            "max_iterations": 100, "max_restarts": 1000, "time_limit_s": null, "scores": false,
        },
        "host": {"cpu": "<text>", "vectors": "<text>", "threads": "<count>", "system": "<text>"},
        "results": [{
            "gpu": null, "start_ms": "<number>", "build_ms": "<number>", "good_guesses": trials(),
            "bad_guesses": trials(), "search": trials(), "peak_gpu_memory_bytes": 0,
            "peak_host_memory_bytes": cfg!(target_os = "linux").then_some("<count>"),
            "first_build_ms": "<number>", "paced": trials(), "paced_while_busy": null,
            "sm_sweep": [],
            "scan_sweep": [step(json!("<count>"), Value::Null)],
            "map_sweep": [step(report["workload"]["map_points"].clone(), Value::Null)],
        }],
    });
    assert_has(&report, expected);
    assert_milliseconds(&report["results"][0], &["/build_ms", "/good_guesses/median_ms"], began);

    // The release's reports compare with today's, as docs/bench.md promises.
    let folder = folder.with_text("today.json", &report.to_string());
    folder.run("bench --compare tests/fixtures/release/bench-h100.json today.json", 0);
    folder.run("bench --compare tests/fixtures/release/second/bench-h100.json today.json", 0);
}

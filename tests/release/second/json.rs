//! The keys of the `--json` outputs, and the columns of a check's table.

use ndt_match::io;
use serde_json::json;

use crate::command::{Folder, assert_has, number, pose, words};
use crate::common::cases::Pose;
use crate::common::vulkan;
use crate::scenes::{self, Bare, assert_at, truth};

const ON_CPU: &str = "--backend cpu --resolution 2";

/// A line of a TUM trajectory.
fn row(time_s: f64, pose: &Pose) -> String {
    let values = [&[time_s], pose.translation.vector.as_slice(), pose.rotation.coords.as_slice()];
    Vec::from_iter(values.concat().iter().map(f64::to_string)).join(" ") + "\n"
}

#[test]
fn a_match_that_is_lost() {
    let command = format!("map.pcd scan.pcd {ON_CPU} --guess 0,0,500,0,0,0 --max-iterations 0");
    assert_has(&Folder::small_sample().object(&command, 1), json!({"reason_code": "no_overlap"}));
}

#[test]
fn a_track_with_a_truth() {
    let off = truth() * io::parse_pose("2 0 0 0 0 0.5").unwrap();
    let folder = Folder::sample().with_text("truth.tum", &(row(4.9, &off) + &row(5.1, &off)));
    let command = format!("track map.pcd scans {ON_CPU} --guess guess.txt --no-deskew");
    let results = folder.objects(&format!("{command} --truth truth.tum"), 0);
    assert!((number(&results[0]["error_m"]) - 2.0).abs() < 0.1, "{}", results[0]);
    assert!((number(&results[0]["error_deg"]) - 28.6).abs() < 1.0, "{}", results[0]);
    assert_has(&results[2], json!({"error_m": null, "error_deg": null}));
}

#[test]
fn a_made_map() {
    // The same scan at two poses, of which one must be wrong.
    let poses = row(5.0, &Pose::identity()) + &row(5.1, &io::parse_pose("3 4 0 0 0 0.3").unwrap());
    let scan = io::read_cloud(scenes::SCAN).unwrap();
    let folder =
        Folder::new().with_cloud("scans/5.0.pcd", &scan).with_cloud("scans/5.1.pcd", &scan);
    let folder = folder.with_text("poses.tum", &poses);
    let made = folder.object("make-map scans --poses poses.tum --leaf 0.5 --output a.pcd", 1);
    let expected = json!({
        "points": scenes::points(folder.path("a.pcd")).len(), "leaf": 0.5,
        "removed_points": "<count>", "scans": 2, "skipped": 0,
        "stretches": [{
            "doubt": "misfit", "scans": "<count>", "from_time": "<number>", "to_time": 5.1,
            "position": vec!["<number>"; 3], "message": "<text>",
        }],
    });
    assert_has(&made, expected);
    assert!((number(&made["distance_m"]) - 5.0).abs() < 1e-6, "{made}");
}

#[test]
fn a_checked_map() {
    let command = format!("check-map map.pcd {ON_CPU} --route route.txt --output a.csv");
    let street = Folder::sample().with_text("route.txt", &words(&truth()));
    let sound = street.object(&command, 0);
    let expected = json!({
        "weak": false, "follows_weak": false, "weak_directions": [], "weakest_support": "<number>",
        "look_alike": null, "hole": "<bool>", "doubled_walls": "<bool>",
    });
    assert_has(&sound, expected);
    assert_at(&pose(&sound["pose"]), &truth());
    let columns = "x,y,z,yaw,weak,follows_weak,weakest_support,weak_kind,weak_x,weak_y,weak_z,hole,\
                   doubled_walls,look_alike_x,look_alike_y,look_alike_z,look_alike_yaw";
    assert!(street.text("a.csv").starts_with(columns));

    let [corridor, ..] = Bare::all();
    let folder = Folder::new().with_cloud("map.pcd", &corridor.map);
    let weak = folder.with_text("route.txt", &words(&corridor.pose)).object(&command, 1);
    let direction = json!({"kind": "translation", "axis": vec!["<number>"; 3]});
    assert_has(&weak, json!({"weak": true, "weak_directions": [direction]}));
}

#[test]
fn the_adapters() {
    let Some(machine) = vulkan::machine(vulkan::SOFTWARE) else { return };
    let adapter = json!({
        "index": 0, "name": "<text>", "gpu_api": "vulkan", "kind": "software",
        "compute_capability": "<text>", "sm_count": "<count>", "free_memory_bytes": "<count>",
        "total_memory_bytes": "<count>", "driver": "<text>", "default": true, "problem": null,
    });
    assert_has(&Folder::new().on(machine).object("devices", 0), json!({"adapters": [adapter]}));
}

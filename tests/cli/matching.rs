//! `ndt-match MAP SCAN` gives the pose, the verdict and the exit status.

use ndt_match::io;
use ndt_match::nalgebra::Isometry3;
use serde_json::json;

use crate::{MAP, SCAN, Scratch, TRUTH, assert_at_truth, numbers, points, pose, run, run_sample};

#[test]
fn the_sample_is_found_with_no_guess_and_its_answer_is_a_guess() {
    let ran = run(&[&MAP, &SCAN]).exits(0);
    assert!(ran.out.starts_with("localized\n") && !ran.err.contains("warning"), "{ran:?}");
    let line = ran.out.lines().find_map(|line| line.strip_prefix("pose")).unwrap();
    assert_at_truth(&io::parse_pose(line.split_once('(').unwrap().0).unwrap());
}

#[test]
fn the_sample_is_what_its_command_makes() {
    let scratch = Scratch::new();
    run(&[&"simulate", &scratch.path("data"), &"--seed", &"1"]).exits(0);
    for file in [MAP, SCAN, TRUTH] {
        assert!(
            std::fs::read(scratch.path(file)).unwrap() == std::fs::read(file).unwrap(),
            "{file}"
        );
    }
}

#[test]
fn json_has_the_documented_keys() {
    let result = run_sample(&[&"--json", &"--scores", &"--backend", &"cpu"]).exits(0).object();
    assert_at_truth(&pose(&result));
    assert_eq!(numbers(&result["covariance"]).len(), 36);
    let fixed = json!({"status": "localized", "reason": null, "reason_code": null,
        "converged": true, "resolution": 2.0, "backend": "cpu", "device": null, "fallback": null,
        "gpu_memory_bytes": 0, "warnings": []});
    for (key, value) in fixed.as_object().unwrap() {
        assert_eq!(result.get(key), Some(value), "{key}");
    }
    for stage in ["read", "build", "align"] {
        assert!(result["timing_ms"][stage].as_f64().unwrap() > 0.0, "{stage}");
    }
    let manual = std::fs::read_to_string("docs/command.md").unwrap();
    for group in [&result, &result["measures"], &result["scores"], &result["timing_ms"]] {
        for key in group.as_object().unwrap().keys() {
            assert!(manual.contains(&format!("`{key}`")), "docs/command.md lacks {key}");
        }
    }
}

#[test]
fn a_guess_may_be_written_in_many_ways() {
    for guess in ["73 0 0 0 0 0.4", "73,-1,0,0,0,0.4", "73, -1, 0, 0, 0, 0.2, 0.98", TRUTH] {
        assert_at_truth(&pose(
            &run(&[&MAP, &SCAN, &"--guess", &guess, &"--json"]).exits(0).object(),
        ));
    }
    let guess = "-1 -2 -3 -0.1 -0.2 -0.3";
    let ran = run(&[&MAP, &SCAN, &"--guess", &guess, &"--max-iterations", &"0", &"--json"]);
    let result = ran.exits(1).object();
    assert!(crate::common::cases::is_within(
        &pose(&result),
        &io::parse_pose(guess).unwrap(),
        1e-5,
        1e-3
    ));
    assert_eq!(result["iterations"], 0);
}

#[test]
fn each_guess_has_its_result_in_order_and_one_off_the_map_is_lost() {
    let guesses = "# x y z roll pitch yaw\n73 0 0 0 0 0.4\n10074 0 0 0 0 0.4\n\n75 -1 0 0 0 0.5\n";
    let scratch = Scratch::new();
    let guesses = scratch.file("guesses.txt", guesses);
    let results = run(&[&MAP, &SCAN, &"--guesses", &guesses, &"--json"]).exits(1).objects();
    let statuses: Vec<_> = results.iter().map(|result| &result["status"]).collect();
    assert_eq!(statuses, ["localized", "lost", "localized"]);
    assert!(results[1]["reason"].is_string());
    assert_at_truth(&pose(&results[2]));
    assert_eq!(run(&[&MAP, &SCAN, &"--guesses", &guesses]).exits(1).out.lines().count(), 3);
}

#[test]
fn a_search_radius_needs_no_heading() {
    let ran =
        run(&[&MAP, &SCAN, &"--guess", &"60 8 3 0 0 -2.5", &"--search-radius", &"20", &"--json"]);
    assert_at_truth(&pose(&ran.exits(0).object()));
}

#[test]
fn mistakes_in_the_pair_are_warned_of() {
    let (scratch, far) = (Scratch::new(), Isometry3::translation(5000.0, 3000.0, 0.0));
    let moved = |path, pose| io::read_cloud(path).unwrap().transformed(&pose);
    let map = scratch.cloud("map.pcd", moved(MAP, far));
    let placed = scratch.cloud("placed.pcd", moved(SCAN, far * io::read_pose(TRUTH).unwrap()));
    let ran = run(&[&map, &placed, &"--guess", &"0 0 0 0 0 0", &"--json"]).exits(0);
    assert_eq!(ran.says("already in map").object()["warnings"][0]["code"], "scan_in_map_frame");
    run(&[&SCAN, &map, &"--guess", &TRUTH]).exits(1).says("swapped");

    let feet = Vec::from_iter(points(SCAN).iter().map(|point| point.map(|value| value / 0.3048)));
    run(&[&scratch.cloud("feet.pcd", feet), &SCAN, &"--guess", &"0 0 0 0 0 0"])
        .exits(1)
        .says("feet");
}

#[test]
fn a_closed_pipe_changes_nothing_else() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = crate::command(&[&MAP, &SCAN, &"--guess", &TRUTH]);
    let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
    assert_eq!(status.code(), Some(0));
}

//! The files that the releases saved open whole. Their README says how they were made.

use std::collections::BTreeMap;

use ndt_match::nalgebra::Vector3;
use ndt_match::{AlignOptions, Backend, Matcher};
use serde_json::Value;

use crate::command::{Folder, SAVED_MAP, number};
use crate::common::cases::config;
use crate::scenes::{MAP, SCAN, assert_at, guess, points, truth};

const RESOLUTION_M: f64 = 3.0;
const SECOND_MAP: &str = "tests/fixtures/release/second/map.ndt";

#[test]
fn the_map_has_every_cell_and_every_point() {
    assert_whole(SAVED_MAP);
    assert_whole(SECOND_MAP);
}

fn assert_whole(path: &str) {
    let index = |point: [f64; 3]| point.map(|value| (value / RESOLUTION_M).floor() as i32);
    let mut expected = BTreeMap::<_, (Vector3<f64>, u32)>::new();
    for point in points(MAP) {
        let (sum_m, count) = expected.entry(index(point)).or_default();
        (*sum_m, *count) = (*sum_m + Vector3::from(point), *count + 1);
    }
    let saved = Matcher::open(path, &config(Backend::Cpu)).unwrap();
    assert_eq!(saved.resolution_m(), RESOLUTION_M);
    for (mean_m, count) in saved.cells(None).unwrap() {
        let (sum_m, expected_count) = expected.remove(&index(mean_m)).unwrap();
        assert_eq!(count, expected_count, "at {mean_m:?}");
        assert!((sum_m / f64::from(count) - Vector3::from(mean_m)).amax() < 0.001, "{mean_m:?}");
    }
    assert!(expected.is_empty(), "{} cells are missing", expected.len());
}

#[test]
fn the_map_localizes_and_scores_as_its_points_do() {
    let mut config = config(Backend::Cpu);
    config.resolution_m = Some(RESOLUTION_M);
    let mut options = AlignOptions::default();
    options.scores = true;
    // The scores depend on each cell's covariance.
    let [saved, second, built] = [SAVED_MAP, SECOND_MAP, MAP].map(|path| {
        let matcher = Matcher::open(path, &config).unwrap();
        let found = matcher.align_with(&points(SCAN), &guess(), &options).unwrap();
        assert!(found.is_localized(), "{found:?}");
        assert_at(&found.map_from_scan, &truth());
        found.scores.unwrap().transform_probability
    });
    assert!((saved / built - 1.0).abs() < 1e-3, "{saved} is not {built}");
    assert!((second / built - 1.0).abs() < 1e-3, "{second} is not {built}");
}

#[test]
fn the_second_map_has_the_surface_points_that_the_first_lacks() {
    let mut config = config(Backend::Cpu);
    config.resolution_m = Some(RESOLUTION_M);
    let [first, second, built] = [SAVED_MAP, SECOND_MAP, MAP].map(|path| {
        Matcher::open(path, &config).unwrap().inliers(&points(SCAN), &truth()).unwrap()
    });
    let [first, second] =
        [first, second].map(|saved| saved.iter().zip(&built).filter(|(a, b)| a != b).count());
    assert!(2 * second < first, "{second} points are judged otherwise, and {first} in the first");
}

/// Every time in a report that the table has a place for.
fn times_ms(figures: &Value) -> Vec<f64> {
    let mut times =
        vec![&figures["start_ms"], &figures["build_ms"], &figures["search"]["median_ms"]];
    for trials in ["good_guesses", "bad_guesses"] {
        times.extend(["median_ms", "p99_ms", "worst_ms"].map(|key| &figures[trials][key]));
    }
    for trials in ["paced", "paced_while_busy"].map(|key| &figures[key]) {
        times.extend(["median_ms", "p99_ms"].iter().filter_map(|key| trials.get(key)));
    }
    times.extend(figures.get("first_build_ms"));
    let steps = |sweep: &str| figures[sweep].as_array().unwrap();
    for sweep in ["sm_sweep", "scan_sweep", "map_sweep"] {
        times.extend(steps(sweep).iter().map(|step| &step["good_guesses"]["median_ms"]));
    }
    times.extend(steps("map_sweep").iter().map(|step| &step["build_ms"]));
    times.into_iter().map(number).collect()
}

#[test]
fn the_reports_show_all_their_times() {
    let names = ["bench-h100", "bench-cpu", "second/bench-h100"];
    let paths = names.map(|name| format!("tests/fixtures/release/{name}.json"));
    let table = Folder::new().run(&format!("bench --compare {}", paths.join(" ")), 0);
    let before_unit = table.split(" ms").filter_map(|text| text.rsplit([' ', '|']).next());
    let mut shown_ms: Vec<f64> = before_unit.filter_map(|word| word.parse().ok()).collect();
    for path in paths {
        let report: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        for figures in report["results"].as_array().unwrap() {
            let name = figures["gpu"]["name"].as_str().or(report["host"]["cpu"].as_str()).unwrap();
            assert!(table.contains(name), "{name} is not in\n{table}");
            for time_ms in times_ms(figures) {
                // Three digits are shown.
                let error = |at: &usize| (shown_ms[*at] / time_ms - 1.0).abs();
                let nearest = (0..shown_ms.len()).min_by(|a, b| error(a).total_cmp(&error(b)));
                let at = nearest.filter(|at| error(at) < 0.006);
                shown_ms.swap_remove(at.unwrap_or_else(|| panic!("{time_ms} is not in\n{table}")));
            }
        }
    }
}

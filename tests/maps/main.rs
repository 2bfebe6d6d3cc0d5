//! Maps: their resolution, tiles, windows and saved form. Run from the repository's root.

#[path = "../common/mod.rs"]
mod common;

mod callers;
mod check;
mod resolution;
mod saved;
mod strays;
mod swaps;
mod tiles;
mod windows;

use common::cases::{Pose, config, error, is_right};
use common::tiles::read_points;
use ndt_match::nalgebra::Translation3;
use ndt_match::{Backend, Config, Matcher, io};

fn street() -> Vec<[f32; 3]> {
    read_points("data/map.pcd")
}

fn scan() -> Vec<[f32; 3]> {
    read_points("data/scan.pcd")
}

/// The scan's pose in a street that is shifted so.
fn truth([dx, dy]: [f32; 2]) -> Pose {
    Translation3::new(dx.into(), dy.into(), 0.0) * io::read_pose("data/truth.txt").unwrap()
}

fn config_2m(backend: Backend) -> Config {
    let mut config = config(backend);
    config.resolution_m = Some(2.0);
    config
}

/// The pose from a guess 0.3 m and 1° off, which must be right and trusted.
#[track_caller]
fn localize(matcher: &Matcher, scan: &[[f32; 3]], truth: &Pose) -> Pose {
    let guess = common::cases::displaced(truth, [0.2, -0.2, 0.1].into(), 1.0);
    let found = matcher.align(scan, &guess).unwrap();
    assert!(found.is_localized() && is_right(&found.map_from_scan, truth), "{found:?}");
    found.map_from_scan
}

#[track_caller]
fn assert_same(a: &Pose, b: &Pose) {
    let (off_m, off_deg) = error(a, b);
    assert!(off_m < 1e-3 && off_deg < 0.01, "{off_m} m and {off_deg}° apart");
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: ndt_match::Result<T>, cause: &str) {
    let message = outcome.expect_err(cause).to_string();
    assert!(message.contains(cause), "{message:?} does not say {cause:?}");
}

/// The map as it is saved, which holds every cell's exact sums.
fn saved_bytes(matcher: &Matcher) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    matcher.save(folder.path().join("map.ndt")).unwrap();
    std::fs::read(folder.path().join("map.ndt")).unwrap()
}

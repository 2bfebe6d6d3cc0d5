//! Reading and writing files, and the warnings about what they hold.

#[path = "../common/mod.rs"]
mod common;

mod binary;
mod damage;
mod e57;
mod las;
mod point_times;
mod poses;
mod real;
mod text;
mod viewpoint;
mod warnings;
mod writing;

use std::path::Path;

use ndt_match::io::{CloudReader, read_cloud};
use ndt_match::{Cloud, Result, Summary};

/// Calls `read` on a file that holds `bytes`.
fn with_file<T>(name: &str, bytes: impl AsRef<[u8]>, read: impl FnOnce(&Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    read(&path)
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Cloud> {
    with_file(name, bytes, |path| read_cloud(path))
}

fn rows(cloud: &Cloud) -> Vec<[f64; 3]> {
    cloud.points().iter().collect()
}

fn summarize(path: &Path) -> Result<Summary> {
    let (mut reader, mut summary) = (CloudReader::open(path)?, Summary::default());
    summary.declare_unit(reader.unit());
    while let Some(points) = reader.next_chunk()? {
        summary.add(points);
    }
    assert_eq!(reader.progress(), 1.0);
    Ok(summary)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let message = outcome.expect_err(cause).to_string();
    assert!(message.contains(cause), "{message:?} does not say {cause:?}");
}

/// Evenly spread points in a box of `size` about `centre`, in no order.
fn scattered(count: usize, centre: [f64; 3], size: [f64; 3]) -> Vec<[f64; 3]> {
    let steps = [0.819_172_513_396, 0.671_043_606_704, 0.549_700_477_902];
    let along = |row: usize, axis: usize| (row as f64 * steps[axis] + 0.1).fract() - 0.5;
    (0..count).map(|row| [0, 1, 2].map(|a| centre[a] + size[a] * along(row, a))).collect()
}

fn floats(points: &[[f64; 3]]) -> Vec<[f32; 3]> {
    points.iter().map(|point| point.map(|value| value as f32)).collect()
}

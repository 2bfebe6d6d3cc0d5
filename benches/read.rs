//! Times the PCD reader on files in the page cache, and Open3D on the same files if the Python
//! named by `PYTHON` (default `python3`) has it. Then times the city map until it is ready to
//! align, from its PCD and saved.

#[path = "../tests/common/mod.rs"]
mod common;

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use ndt_match::io::{CloudReader, PcdEncoding, read_cloud, read_pose, write_pcd};
use ndt_match::{Backend, Cloud, Matcher, Summary};

const RUNS: usize = 7;

/// The least of several runs: other work on the machine only ever adds time.
fn least_ms(rows: usize, mut count_rows: impl FnMut() -> usize) -> f64 {
    let times_ms = (0..RUNS).map(|_| {
        let start = Instant::now();
        assert_eq!(count_rows(), rows);
        1e3 * start.elapsed().as_secs_f64()
    });
    times_ms.fold(f64::INFINITY, f64::min)
}

fn streamed_rows(path: &Path) -> usize {
    let (mut reader, mut rows) = (CloudReader::open(path).unwrap(), 0);
    while let Some(points) = reader.next_chunk().unwrap() {
        rows += black_box(points).len();
    }
    rows
}

/// The milliseconds of Open3D's two readers, as table cells.
fn open3d_cells(path: &Path, rows: usize) -> String {
    let output = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()))
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/read_open3d.py"))
        .arg(path)
        .args([rows, RUNS].map(|number| number.to_string()))
        .output();
    match output {
        Ok(output) if output.status.success() => {
            String::from_utf8_lossy(&output.stdout).trim().into()
        }
        _ => "not run | not run".into(),
    }
}

/// A rolling surface, row by row, with an intensity.
fn terrain(rows: usize) -> Cloud {
    let point = |row: usize| {
        let (x, y) = ((row % 3000) as f32 * 0.21, (row / 3000) as f32 * 0.19);
        let jitter = 0.03 * (row as f32).sin();
        [x + jitter, y - jitter, (0.1 * x).sin() + (0.07 * y).cos()]
    };
    let cloud = Cloud::from(Vec::from_iter((0..rows).map(point)));
    cloud.with_intensity((0..rows).map(|row| (row % 251) as f32).collect()).unwrap()
}

/// From the path to a map that is ready at the guess, on the CPU.
fn time_city(data: &Path, folder: &Path) {
    let (cloud, saved) = (folder.join("city.pcd"), folder.join("city.ndt"));
    let mut config = common::cases::config(Backend::Cpu);
    config.resolution_m = Some(2.0);
    write_pcd(&cloud, &common::cases::city(data).into(), PcdEncoding::Binary).unwrap();
    Matcher::open(&cloud, &config).unwrap().save(&saved).unwrap();
    let scan = read_cloud(data.join("kitti07/bench-scan.pcd")).unwrap();
    let truth = read_pose(data.join("kitti07/truth.txt")).unwrap();
    let ready_ms = |path: &Path| {
        let start = Instant::now();
        let matcher = Matcher::open(path, &config).unwrap();
        matcher.prepare(&truth.translation.vector).unwrap();
        let ready_ms = 1e3 * start.elapsed().as_secs_f64();
        let found = matcher.align(&scan, &truth).unwrap();
        assert!(found.is_localized() && common::cases::is_right(&found.map_from_scan, &truth));
        ready_ms
    };
    let [cloud_ms, saved_ms] = [&cloud, &saved]
        .map(|path| (0..RUNS).map(|_| ready_ms(path)).fold(f64::INFINITY, f64::min));
    println!(
        "City, ready to align on the CPU: {cloud_ms:.0} ms from its PCD and {saved_ms:.1} ms saved, {:.1} times sooner",
        cloud_ms / saved_ms
    );
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cloud.pcd");
    println!("| PCD, ms | Points | `read_cloud` | `CloudReader` | Open3D | Open3D tensor |");
    println!("|---|---|---|---|---|---|");
    for (encoding, rows) in [
        (PcdEncoding::Binary, 100_000),
        (PcdEncoding::Binary, 10_000_000),
        (PcdEncoding::BinaryCompressed, 10_000_000),
        (PcdEncoding::Ascii, 1_000_000),
    ] {
        write_pcd(&path, &terrain(rows), encoding).unwrap();
        let whole_ms = least_ms(rows, || black_box(read_cloud(&path).unwrap()).points().len());
        let streamed_ms = least_ms(rows, || streamed_rows(&path));
        let peer = open3d_cells(&path, rows);
        println!("| {encoding:?} | {rows} | {whole_ms:.2} | {streamed_ms:.2} | {peer} |");
    }

    let cloud = terrain(1_000_000);
    let sampled_ms = least_ms(0, || Summary::sampled(black_box(cloud.points())).warnings().len());
    let exact_ms = least_ms(1_000_000, || {
        let mut summary = Summary::default();
        summary.add(cloud.points());
        summary.finite_points() as usize
    });
    println!("\nSummary of 1000000 points: sampled {sampled_ms:.3} ms, exact {exact_ms:.1} ms");
    if let Some(data) = common::real_data() {
        time_city(&data, folder.path());
    }
}

//! Large maps, made of copies of `data/map.pcd`. Run from the repository's root.
//!
//! `swaps` times aligns while tiles are swapped. `tiles` writes 100 million points (1.2 GB) to the
//! temporary folder, and gives the time and memory that they take. With neither word, both run.

#[path = "../tests/common/mod.rs"]
mod common;

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use common::cases::{config, displaced, is_right};
use common::tiles::{read_points, shifted, write_index, write_tiles};
use ndt_match::nalgebra::Translation3;
use ndt_match::{Backend, Matcher, io};

const SWAPS: usize = 1000;
/// Each copy of the street is one tile of this size.
const PITCH_M: i32 = 160;
const COPIES_A_SIDE: i32 = 41;
const BUDGET_BYTES: u64 = 64 << 20;

/// Aligns the sample's scan in a copy of the street, from 0.3 m and 1° off. Gives the milliseconds.
fn aligner(shift_m: [f32; 2]) -> impl Fn(&Matcher) -> f64 {
    let shift = Translation3::new(shift_m[0].into(), shift_m[1].into(), 0.0);
    let truth = shift * io::read_pose("data/truth.txt").unwrap();
    let (scan, guess) =
        (read_points("data/scan.pcd"), displaced(&truth, [0.2, -0.2, 0.1].into(), 1.0));
    move |matcher| {
        let found = matcher.align(&scan, &guess).unwrap();
        assert!(found.is_localized() && is_right(&found.map_from_scan, &truth), "{found:?}");
        1e3 * found.elapsed.as_secs_f64()
    }
}

/// Nine streets; one that is beside the scan's is removed and another added, again and again.
fn time_swaps(backend: Backend) {
    let (street, mut config) = (read_points("data/map.pcd"), config(backend));
    config.resolution_m = Some(2.0);
    let copy =
        |index: i32| shifted(&street, [index % 3, index / 3].map(|step| (step * PITCH_M) as f32));
    let matcher = Matcher::empty(&config).unwrap();
    (0..9).for_each(|index| matcher.add_tile(&index.to_string(), &copy(index)).unwrap());
    let (align, spares) = (aligner([0.0; 2]), [("8", copy(8)), ("9", copy(9))]);
    let print = |during: &str, mut times_ms: Vec<f64>| {
        times_ms.sort_by(f64::total_cmp);
        let at = |share: f64| times_ms[((times_ms.len() - 1) as f64 * share) as usize];
        let [median, most, worst] = [0.5, 0.99, 1.0].map(at);
        println!(
            "| {backend} | {during} | {} | {median:.3} | {most:.3} | {worst:.3} |",
            times_ms.len()
        );
    };

    align(&matcher);
    print("no swaps", (0..SWAPS).map(|_| align(&matcher)).collect());
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let running = std::iter::from_fn(|| (!is_done.load(Relaxed)).then(|| align(&matcher)));
        let times_ms = scope.spawn(|| running.collect());
        let swapped = (0..SWAPS).try_for_each(|swap| {
            let ((old, _), (new, points)) = (&spares[swap % 2], &spares[1 - swap % 2]);
            matcher.update_tiles(&[(new, points.into())], &[old])
        });
        is_done.store(true, Relaxed);
        swapped.unwrap();
        print(&format!("{SWAPS} swaps"), times_ms.join().unwrap());
    });
}

/// Where a copy of the street lies, so that it is within one tile.
fn site_m(column: i32, row: i32) -> [f32; 2] {
    [column * PITCH_M + 5, row * PITCH_M + 50].map(|value| value as f32)
}

fn time_tiles() {
    let (street, folder) = (read_points("data/map.pcd"), tempfile::tempdir().unwrap());
    let copies =
        (0..COPIES_A_SIDE.pow(2)).map(|index| site_m(index / COPIES_A_SIDE, index % COPIES_A_SIDE));
    let lines: String =
        copies.map(|site| write_tiles(folder.path(), &shifted(&street, site), PITCH_M)).collect();
    println!("{} points in {} tiles", lines.lines().count() * street.len(), lines.lines().count());
    println!(
        "| Back end | Map | Until the first pose, s | Then to save, s | Host peak, MiB | GPU peak, MiB |"
    );
    println!("|---|---|---|---|---|---|");
    // A process each, for a peak of its own.
    let measure = |form: &str, path: &Path| {
        for backend in common::backends() {
            let mut child = Command::new(std::env::current_exe().unwrap());
            assert!(
                child.args(["open", backend.as_str(), form]).arg(path).status().unwrap().success()
            );
        }
    };
    measure("tiles", folder.path());
    write_index(folder.path(), &lines, PITCH_M);
    measure("tiles with an index", folder.path());
    measure("saved", &folder.path().join("map.ndt"));
}

fn peak_mib() -> f64 {
    common::memory::peak_bytes().unwrap() as f64 / f64::from(1 << 20)
}

fn open_tiles(backend: Backend, form: &str, path: &Path) {
    let mut config = config(backend);
    config.gpu_memory_bytes = Some(BUDGET_BYTES);
    let began = Instant::now();
    let matcher = Matcher::open(path, &config).unwrap();
    aligner(site_m(20, 20))(&matcher);
    let (ready_s, ready_mib) = (began.elapsed().as_secs_f64(), peak_mib());
    aligner(site_m(40, 3))(&matcher);

    let began = Instant::now();
    let mut saving = "-".to_owned();
    if path.is_dir() {
        matcher.save(path.join("map.ndt")).unwrap();
        saving = format!("{:.1}", began.elapsed().as_secs_f64());
    }
    let (host_mib, gpu_bytes) = (peak_mib(), matcher.info().peak_gpu_memory_bytes);
    println!(
        "| {backend} | {form} | {ready_s:.2} | {saving} | {ready_mib:.0}, then {host_mib:.0} | {:.1} |",
        gpu_bytes as f64 / f64::from(1 << 20)
    );
    assert!(host_mib < 2048.0 && gpu_bytes <= BUDGET_BYTES);
}

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    if let [word, backend, form, path] = &words[..]
        && word == "open"
    {
        return open_tiles(backend.parse().unwrap(), form, path.as_ref());
    }
    let wants = |part: &str| words.is_empty() || words.iter().any(|word| word == part);
    if wants("swaps") {
        println!(
            "| Back end | During | Aligns | Median, ms | 99%, ms | Worst, ms |\n|---|---|---|---|---|---|"
        );
        common::backends().into_iter().for_each(time_swaps);
    }
    if wants("tiles") {
        time_tiles();
    }
}

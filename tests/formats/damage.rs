//! Files that are cut, corrupt or lying: no panic, no hang and no allocation by their word.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::LazyLock;

use ndt_match::io::{
    PcdEncoding, read_cloud, read_pose, read_poses, read_times, write_cloud, write_pcd,
};
use ndt_match::{Cloud, Summary, pair_warnings};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::binary::{awkward_ply, las_file, pcd_header};
use crate::text::PLY;
use crate::{assert_refused, floats, read, scattered, with_file};

/// The look-ahead, and one chunk of the widest records. No sample is over 10 kB.
const MAX_ALLOCATION_BYTES: usize = 33 << 20;

thread_local! {
    static LARGEST_BYTES: Cell<usize> = const { Cell::new(0) };
}

struct Watcher;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watcher {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_BYTES.set(LARGEST_BYTES.get().max(layout.size()));
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watcher = Watcher;

#[track_caller]
fn within<T>(limit_bytes: usize, work: impl FnOnce() -> T) -> T {
    LARGEST_BYTES.set(0);
    let outcome = work();
    assert!(LARGEST_BYTES.get() <= limit_bytes, "it asked for {} bytes", LARGEST_BYTES.get());
    outcome
}

/// A small, whole file of each format, each of 60 points.
pub fn samples() -> Vec<(&'static str, Vec<u8>)> {
    let points = scattered(60, [5.0, 0.0, 1.0], [80.0, 60.0, 4.0]);
    let cloud = Cloud::from(floats(&points)).with_intensity(vec![3.0; 60]).unwrap();
    let written = |name, encoding: Option<PcdEncoding>| {
        let bytes = with_file(name, "", |path| {
            encoding
                .map_or_else(|| write_cloud(path, &cloud), |e| write_pcd(path, &cloud, e))
                .unwrap();
            std::fs::read(path).unwrap()
        });
        (name, bytes)
    };
    let lines: String = points.iter().map(|[x, y, z]| format!("{x:.3} {y:.3} {z:.3}\n")).collect();
    let scan = floats(&points).into_iter().flat_map(|[x, y, z]| [x, y, z, 0.5]);
    vec![
        written("ascii.pcd", Some(PcdEncoding::Ascii)),
        written("binary.pcd", Some(PcdEncoding::Binary)),
        written("compressed.pcd", Some(PcdEncoding::BinaryCompressed)),
        written("little.ply", None),
        ("big.ply", awkward_ply(60)),
        ("ascii.ply", (PLY.replace('3', "60") + &lines).into()),
        ("plain.las", las_file(&points, 1, false)),
        ("pointwise.laz", las_file(&points, 1, true)),
        ("layered.laz", las_file(&points, 6, true)),
        ("kitti.bin", scan.flat_map(f32::to_le_bytes).collect()),
        ("counted.pts", format!("60\n{lines}").into()),
        (
            "sheet.csv",
            format!("Title\nx;y;z\n{}", lines.replace(' ', ";").replace('.', ",")).into(),
        ),
    ]
}

static SAMPLES: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(samples);

/// Bytes that tend to matter: extremes of counts, and what a tokenizer looks for.
fn splice() -> impl Strategy<Value = Vec<u8>> {
    let telling = [
        &b"\xff\xff\xff\xff"[..],
        b"\xff\xff\xff\x7f",
        b"\0\0\0\0",
        b"4000000000",
        b"1e999",
        b"\n",
        b"\"",
        b"#",
        b",",
        b" ",
        "−é".as_bytes(),
    ];
    prop_oneof![select(Vec::from(telling.map(Vec::from))), prop::collection::vec(any::<u8>(), 1..4)]
}

fn damages() -> impl Strategy<Value = Vec<(Index, bool, bool, Vec<u8>)>> {
    prop::collection::vec((any::<Index>(), any::<bool>(), any::<bool>(), splice()), 1..4)
}

fn damaged(bytes: &[u8], damages: Vec<(Index, bool, bool, Vec<u8>)>) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for (at, in_header, inserts, splice) in damages {
        let at = at.index(if in_header { bytes.len().min(600) } else { bytes.len() });
        let end = if inserts { at } else { bytes.len().min(at + splice.len()) };
        bytes.splice(at..end, splice);
    }
    bytes
}

fn config() -> ProptestConfig {
    let default = ProptestConfig::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { default.cases } else { 1000 };
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..default }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_cut_file_is_refused_if_its_format_can_tell(sample in any::<Index>(), at in any::<Index>()) {
        let (name, bytes) = sample.get(&SAMPLES);
        let length = at.index(bytes.len());
        if let Ok(cloud) = within(MAX_ALLOCATION_BYTES, || read(name, &bytes[..length])) {
            // Only the last digits of a text, or the spare end of LAZ's table, can go unnoticed.
            let is_whole = cloud.points().len() == 60 && bytes.len() - length < 8;
            prop_assert!(is_whole || ["kitti.bin", "sheet.csv"].contains(name), "{name} at {length}");
        }
    }

    #[test]
    fn a_corrupt_file_gives_an_error_or_no_more_points_than_fit(sample in any::<Index>(), damages in damages()) {
        let (name, bytes) = sample.get(&SAMPLES);
        let bytes = damaged(bytes, damages);
        match within(MAX_ALLOCATION_BYTES, || read(name, &bytes)) {
            Ok(cloud) => {
                prop_assert!(cloud.points().len() <= bytes.len());
                let summary = Summary::sampled(cloud.points());
                prop_assert!(summary.warnings().len() + pair_warnings(&summary, &summary).len() <= 2);
            }
            Err(error) => prop_assert!(error.to_string().contains(name), "{error}"),
        }
    }

    #[test]
    fn corrupt_poses_and_times_are_refused_or_finite(
        text in select(&["1 0 0 5\n0 1 0 6\n0 0 1 7\n0 0 0 1\n", "x,y,z,roll,pitch,yaw\n1.5,2,3,0,0,1\n", "1 2 3 0 0 0.6 0.8\n"][..]),
        damages in damages(),
    ) {
        let bytes = damaged(text.as_bytes(), damages);
        let (poses, times) = with_file("poses.txt", bytes, |path| within(1 << 20, || {
            let poses = read_poses(path).unwrap_or_default().into_iter().chain(read_pose(path));
            (Vec::from_iter(poses), read_times(path).unwrap_or_default())
        }));
        prop_assert!(times.iter().all(|time| time.is_finite()));
        for pose in poses {
            prop_assert!(pose.translation.vector.iter().all(|value| value.is_finite()));
            prop_assert!((pose.rotation.norm() - 1.0).abs() < 1e-9);
        }
    }
}

#[test]
fn huge_claims_are_refused_before_anything_is_allocated() {
    let xyz = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F";
    let block = |rows, sizes: [u32; 2]| {
        let sizes = sizes.map(u32::to_le_bytes).concat();
        [pcd_header(xyz, rows, "binary_compressed"), sizes].concat()
    };
    let mut las = las_file(&[[1.0; 3]], 1, false);
    las[107..111].copy_from_slice(&4_000_000_000u32.to_le_bytes());
    for (header, cause) in [
        (pcd_header(xyz, 4_000_000_000, "binary"), "4000000000 points"),
        (pcd_header(xyz, 4_000_000_000, "ascii"), "4000000000 points"),
        (block(4_000_000_000, [40, 120]), "4000000000 points"),
        (block(10, [u32::MAX, 120]), "4294967295"),
        (block(10, [40, u32::MAX]), "4294967295"),
        (block(357_913_941, [40, 4_294_967_292]), "4294967292"),
        (pcd_header(&format!("{xyz}\nCOUNT 1 1 4000000000"), 1, "binary"), "COUNT"),
        (PLY.replace('3', "4000000000").into(), "4000000000 points"),
        (las, "4000000000 points"),
    ] {
        let bytes = [header, b"1 2 3\n".repeat(10)].concat();
        with_file("claim", bytes, |path| {
            assert_refused(within(1 << 20, || read_cloud(path)), cause)
        });
    }
}

//! Tiles are swapped while another thread aligns.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndt_match::{AlignOptions, Backend, Matcher};

use crate::common::cases::{is_right, is_within};
use crate::common::emulator::Emulator;
use crate::common::memory::resident_bytes;
use crate::common::tiles::shifted;
use crate::{common, config_2m, scan, street, truth};

const SWAPS: usize = 1000;
const ALONE: &str = "NDT_MATCH_TEST_ALONE";

/// Two versions of a map lie 0.2 m apart, so an align that saw tiles of both would end between them.
fn swap_while_aligning(backend: Backend) {
    let is_near = |point: &[f32; 3]| (point[0] - 74.0).abs() < 22.0 && point[1].abs() < 22.0;
    let (west, east): (Vec<_>, Vec<_>) =
        street().into_iter().filter(is_near).step_by(2).partition(|point| point[0] < 75.0);
    let scan: Vec<_> =
        scan().into_iter().filter(|point| point[0].hypot(point[1]) < 21.0).step_by(13).collect();
    let shifts = [[0.0; 2], [0.0, 0.2]];
    let versions = shifts.map(|shift| [shifted(&west, shift), shifted(&east, shift)]);

    let matcher = Matcher::empty(&config_2m(backend)).unwrap();
    let install = |version: usize| {
        let [west, east] = &versions[version];
        let ids = [["west 0", "east 0"], ["west 1", "east 1"]];
        let old = if matcher.tile_ids().is_empty() { &[] } else { &ids[1 - version][..] };
        matcher
            .update_tiles(&[(ids[version][0], west.into()), (ids[version][1], east.into())], old)
            .unwrap();
    };
    let (guess, mut options) = (truth([0.0, 0.1]), AlignOptions::default());
    options.max_restarts = 0;
    let align = || matcher.align_with(&scan, &guess, &options).unwrap().map_from_scan;
    let expected = [0, 1].map(|version| {
        install(version);
        let pose = align();
        assert!(is_right(&pose, &truth(shifts[version])));
        pose
    });

    let is_done = AtomicBool::new(false);
    let (seen, memory) = std::thread::scope(|scope| {
        let aligner = scope.spawn(|| {
            let mut seen = [0; 2];
            while !is_done.load(Relaxed) {
                let pose = align();
                let version = expected.iter().position(|other| is_within(&pose, other, 1e-3, 0.01));
                seen[version.expect("the pose is that of neither version")] += 1;
            }
            seen
        });
        let swapper = scope.spawn(|| {
            [SWAPS / 5, SWAPS - SWAPS / 5].map(|swaps| {
                (0..swaps).for_each(|swap| install(swap % 2));
                [resident_bytes().unwrap(), matcher.info().peak_gpu_memory_bytes]
            })
        });
        let memory = swapper.join();
        is_done.store(true, Relaxed);
        (aligner.join().unwrap(), memory.unwrap())
    });
    assert!(seen[0] > 0 && seen[1] > 0, "{seen:?}");
    // A version that was never freed would cost over 50 KiB a swap, on the host and on the device.
    let [early, late] = memory;
    assert!(late[0] < early[0] + (16 << 20) && late[1] < early[1] + (4 << 20), "{memory:?}");
}

#[test]
fn aligns_see_whole_versions_and_memory_stays_flat() {
    // Other tests' memory would count too, so this one starts again in a process of its own.
    if std::env::var_os(ALONE).is_some() {
        return common::backends().into_iter().for_each(swap_while_aligning);
    }
    let mut alone = Command::new(std::env::current_exe().unwrap());
    alone.args([std::thread::current().name().unwrap(), "--exact"]).env(ALONE, "1");
    let output = alone.stderr(std::process::Stdio::inherit()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}

#[test]
fn on_the_emulated_driver_too() {
    let Some(emulator) = Emulator::new() else { return };
    emulator.with("SMS", 1).rerun(|| swap_while_aligning(Backend::Gpu)).assert_clean();
}

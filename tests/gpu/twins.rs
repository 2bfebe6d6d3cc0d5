//! The GPU gives what the CPU gives: on the emulated driver, and on a real card if there is one.

use ndt_match::sim::Rng;
use ndt_match::{AlignOptions, Backend, Config, Matcher};

use crate::common;
use crate::common::cases::{Case, config, error, guess, is_right};
use crate::common::emulator::Emulator;
use crate::scenes::{assert_same_map, assert_within_its_spread};

fn assert_same_map_and_poses(case: &Case, on_gpu: &Config, guesses: usize) {
    let (cpu, gpu) = (case.matcher(Backend::Cpu), Matcher::new(&case.map, on_gpu).unwrap());
    assert_same_map(&cpu, &gpu);
    let (rng, mut options) = (&mut Rng::new(1), AlignOptions::default());
    for (index, (scan, truth)) in case.scans.iter().cycle().take(guesses).enumerate() {
        options.scan_leaf_m = (index % 2 == 1).then_some(0.0);
        let guess = guess(truth, 0.3, 1.0, rng);
        let [host, device] =
            [&cpu, &gpu].map(|matcher| matcher.align_with(scan, &guess, &options).unwrap());
        let (off_m, off_deg) = error(&host.map_from_scan, &device.map_from_scan);
        let both = format!("{} {index}: {off_m} m, {off_deg}°\n{host:?}\n{device:?}", case.name);
        assert_eq!((device.backend, device.status), (Backend::Gpu, host.status), "{both}");
        assert!(is_right(&device.map_from_scan, truth), "{both}");
        if host.restarts > 0 {
            assert_within_its_spread(&host, &device);
            continue;
        }
        assert!(off_m < 1e-3 && off_deg < 0.01, "{both}");
        let (a, b) = (host.measures, device.measures);
        assert!(
            (a.inlier_share - b.inlier_share).abs() < 0.01
                && (a.agreement - b.agreement).abs() < 0.03,
            "{a:?}\n{b:?}"
        );
        assert!(
            (a.weakest_share - b.weakest_share).abs() < 0.03
                && (a.weakest_support - b.weakest_support).abs() < 3.0,
            "{a:?}\n{b:?}"
        );
    }
}

#[test]
fn the_emulated_gpu_agrees_at_any_sm_count_and_in_any_order() {
    let Some(emulator) = Emulator::new() else { return };
    let shuffled = emulator.with("BLOCK_ORDER", "shuffle").with("THREAD_ORDER", "shuffle");
    for machine in [
        emulator.with("SMS", 1),
        emulator.with("SMS", 15),
        emulator.with("SMS", 80),
        shuffled,
        emulator.cuda_10_1(),
    ] {
        machine
            .rerun(|| assert_same_map_and_poses(&Case::street(2), &config(Backend::Gpu), 2))
            .assert_clean();
    }
}

#[test]
fn a_real_gpu_agrees_on_simulated_and_real_scans() {
    if !common::has_gpu() {
        return;
    }
    assert_same_map_and_poses(&Case::street(10), &config(Backend::Gpu), 20);
    let Some(data) = common::real_data() else { return };
    for name in ["hdl", "kitti07", "room", "utm", "corridor"] {
        assert_same_map_and_poses(&Case::real(&data, name), &config(Backend::Gpu), 20);
    }
}

//! A map of ten million points, and ten thousand aligns.

use std::process::Command;

use ndt_match::nalgebra::Vector3;
use ndt_match::sim::Rng;
use ndt_match::{AlignOptions, Backend, Config, Matcher, Status, io};

use crate::common::cases::{city, config, displaced, guess, is_right};
use crate::common::emulator::Emulator;
use crate::common::{self, memory};
use crate::scenes::{Room, assert_agree, settings, untimed};

const MIB: u64 = 1 << 20;

/// Runs the calling test again with `body` alone in its process, whose memory is then the body's.
fn alone(body: impl FnOnce()) {
    const MARK: &str = "NDT_MATCH_ALONE";
    if std::env::var_os(MARK).is_some() {
        return body();
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args([&test, "--exact", "--nocapture"]).env(MARK, "1").output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).to_string();
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    print!("{printed}");
}

/// Builds city, and localizes in it, under each of `configs`.
fn in_city(configs: &[Config]) -> Vec<(ndt_match::Alignment, ndt_match::MatcherInfo)> {
    let data = common::real_data().unwrap();
    let (map, scan) = (city(&data), io::read_cloud(data.join("kitti07/bench-scan.pcd")).unwrap());
    let truth = io::read_pose(data.join("kitti07/truth.txt")).unwrap();
    let guess = guess(&truth, 0.3, 1.0, &mut Rng::new(1));
    let localize = |config| {
        let matcher = Matcher::new(&map, config).unwrap();
        let found = matcher.align(&scan, &guess).unwrap();
        assert!(is_right(&found.map_from_scan, &truth), "{found:?}");
        (untimed(found), matcher.info())
    };
    configs.iter().map(localize).collect()
}

fn city_config(backend: Backend, budget: Option<u64>, sm_count: Option<u32>) -> Config {
    let mut config = config(backend);
    (config.resolution_m, config.gpu_memory_bytes, config.sm_count) = (Some(2.0), budget, sm_count);
    config
}

fn assert_city_fits_the_host(backend: Backend) {
    alone(|| {
        let (_, info) = &in_city(&[city_config(backend, None, None)])[0];
        assert_eq!(info.cells, Some(329_241));
        let peak_mib = memory::peak_bytes().unwrap() / MIB;
        println!("city on the {backend}: {peak_mib} MiB of host memory at the peak");
        assert!(peak_mib < 900);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_cpu_builds_city_in_900_mib_of_host_memory() {
    if common::real_data().is_some() {
        assert_city_fits_the_host(Backend::Cpu);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_real_gpu_builds_city_in_900_mib_of_host_memory() {
    if common::has_gpu() && common::real_data().is_some() {
        assert_city_fits_the_host(Backend::Gpu);
    }
}

#[test]
fn a_real_gpu_gives_one_pose_in_city_under_any_budget_and_sm_count() {
    if !common::has_gpu() || common::real_data().is_none() {
        return;
    }
    let mut configs = vec![
        city_config(Backend::Cpu, None, None),
        city_config(Backend::Auto, Some(1024), None),
        city_config(Backend::Gpu, None, None),
        city_config(Backend::Gpu, Some(64 * MIB), None),
    ];
    configs.extend([1, 2, 15, 80].map(|count| city_config(Backend::Gpu, None, Some(count))));
    let results = in_city(&configs);
    let [(cpu, _), (starved, starved_info), (gpu, _), others @ ..] = &results[..] else { panic!() };
    assert_eq!(starved, cpu);
    assert!(starved_info.fallback.as_ref().unwrap().contains("only 1024 are allowed"));
    assert_agree(cpu, gpu);
    for (found, info) in others {
        println!("{:?}: {} bytes", info.confinement, info.peak_gpu_memory_bytes);
        assert_eq!(found, gpu, "{info:?}");
    }
    assert!(others[0].1.peak_gpu_memory_bytes <= 64 * MIB);
}

#[test]
fn wgpu_gives_the_cpus_pose_in_city_within_64_mib() {
    if !common::has_adapter() || common::real_data().is_none() {
        return;
    }
    let configs = [(Backend::Cpu, None), (Backend::Wgpu, Some(64 * MIB))];
    let results = in_city(&configs.map(|(backend, budget)| city_config(backend, budget, None)));
    let [(cpu, _), (gpu, info)] = &results[..] else { panic!() };
    println!("city through wgpu: {} bytes", info.peak_gpu_memory_bytes);
    assert!(gpu.is_localized() && info.peak_gpu_memory_bytes <= 64 * MIB, "{gpu:?}\n{info:?}");
    assert_agree(cpu, gpu);
}

/// Aligns scans of changing sizes, with NaN rows, off the map and between map swaps. Gives the
/// device's and the host's memory after each fifth.
fn endure(backend: Backend, room: &Room, aligns: usize, max_restarts: u32) -> Vec<(u64, u64)> {
    let (matcher, rng) = (room.matcher(&settings(backend)), &mut Rng::new(1));
    let (mut options, mut memory) = (AlignOptions::default(), Vec::new());
    options.max_restarts = max_restarts;
    let maps = [room.map.clone(), [room.map_at(60.0), room.map.clone()].concat()];
    for index in 0..aligns {
        if index % 7 == 3 {
            matcher.add_tile("map", &maps[index / 7 % 2]).unwrap();
        }
        let fewest = (640.0 / room.scan.len() as f64).ln();
        let share = if index == 0 { 1.0 } else { rng.uniform(fewest, 0.0).exp() };
        let mut scan = room.scan.clone();
        scan.retain(|_| rng.chance(share));
        scan.iter_mut().step_by(5 + rng.below(50)).for_each(|row| row[index % 3] = f32::NAN);
        options.scan_leaf_m = rng.chance(0.5).then_some(0.0);
        let is_off_map = index % 10 == 9;
        let guess = match is_off_map {
            true => displaced(&room.truth, Vector3::y() * 900.0, 0.0),
            false => guess(&room.truth, 0.2, 1.0, rng),
        };
        let found = matcher.align_with(&scan, &guess, &options).unwrap();
        assert!(found.map_from_scan.to_matrix().iter().all(|x| x.is_finite()), "{found:?}");
        if is_off_map {
            assert_eq!(found.status, Status::Lost);
        } else {
            assert!(is_right(&found.map_from_scan, &room.truth), "{index}: {found:?}");
        }
        if (index + 1) % (aligns / 5) == 0 {
            memory.push((matcher.info().gpu_memory_bytes, memory::resident_bytes().unwrap_or(0)));
        }
    }
    println!("device and host bytes after each fifth of {aligns} aligns: {memory:?}");
    memory
}

#[test]
fn sixty_changing_aligns_leave_device_memory_flat() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.with("DEFERRED", 1).rerun(|| {
        let memory = endure(Backend::Gpu, &Room::new(100), 60, 3);
        assert_eq!(memory[1].0, memory[4].0);
    });
    report.assert_clean();
}

fn assert_flat_over_ten_thousand(backend: Backend) {
    alone(|| {
        // The maps repeat after 14 aligns, so each fifth of these ends on the same one.
        let memory = endure(backend, &Room::new(5000), 10_010, 200);
        assert_eq!(memory[0].0, memory[4].0);
        assert!(memory[4].1 < memory[0].1 + 8 * MIB);
    });
}

#[test]
fn a_real_gpu_keeps_its_memory_flat_over_ten_thousand_changing_aligns() {
    if common::has_gpu() {
        assert_flat_over_ten_thousand(Backend::Gpu);
    }
}

#[test]
fn a_real_gpu_keeps_it_flat_through_wgpu_too() {
    if common::has_real_adapter() {
        assert_flat_over_ten_thousand(Backend::Wgpu);
    }
}

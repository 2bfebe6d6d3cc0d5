//! wgpu gives what the CPU gives, on the default adapter: a real GPU, or else Mesa's software Vulkan.

use ndt_match::nalgebra::Vector3;
use ndt_match::sim::Rng;
use ndt_match::{
    AlignOptions, Alignment, Backend, Error, GpuApi, Matcher, SearchOptions, adapters, io,
};

use crate::common::cases::{Case, Pose, config, error, guess, is_right};
use crate::common::timed::with_leaf;
use crate::common::{has_adapter, real_data};
use crate::scenes::{Room, assert_same_map, assert_within_its_spread, budgeted, settings, untimed};

const MIB: u64 = 1 << 20;

#[track_caller]
fn assert_within_a_millimetre(name: &str, host: &Alignment, device: &Alignment) {
    let (off_m, off_deg) = error(&host.map_from_scan, &device.map_from_scan);
    println!("{name}: {} and {off_m:.1e} m off, after {} restarts", device.status, device.restarts);
    let both = format!("{name}: {off_m} m, {off_deg}°\n{host:?}\n{device:?}");
    assert_eq!((device.backend, device.status), (Backend::Gpu, host.status), "{both}");
    assert!(off_m < 1e-3 && off_deg < 0.01, "{both}");
}

/// With the default downsample, and then on every point. Where restarts leave the two apart, another
/// guess is tried: one of five must bring them within a millimetre.
fn assert_same_poses(case: &Case, on_gpu: &Matcher) {
    let (on_cpu, rng) = (case.matcher(Backend::Cpu), &mut Rng::new(1));
    for ((scan, truth), leaf_m) in case.scans.iter().cycle().zip([None, Some(0.0)]) {
        for tries in 1.. {
            let (guess, options) = (guess(truth, 0.3, 1.0, rng), with_leaf(leaf_m));
            let [host, device] =
                [&on_cpu, on_gpu].map(|it| it.align_with(scan, &guess, &options).unwrap());
            let off_m = error(&host.map_from_scan, &device.map_from_scan).0;
            if off_m < 1e-3 || host.restarts == 0 || tries == 5 {
                assert_within_a_millimetre(&case.name, &host, &device);
                break;
            }
            assert_within_its_spread(&host, &device);
        }
    }
}

fn sample() -> Case {
    let file = |name| format!("{}/data/{name}", env!("CARGO_MANIFEST_DIR"));
    let [map, scan] = ["map.pcd", "scan.pcd"].map(|name| io::read_cloud(file(name)).unwrap());
    let truth = io::read_pose(file("truth.txt")).unwrap();
    Case { name: "the sample".into(), map, scans: vec![(scan, truth)] }
}

#[test]
fn wgpu_agrees_on_the_sample_and_finds_it_with_no_guess() {
    if !has_adapter() {
        return;
    }
    let case = sample();
    let both @ [on_cpu, on_gpu] = &[Backend::Cpu, Backend::Wgpu].map(|it| case.matcher(it));
    assert_ne!(on_gpu.info().device.unwrap().gpu_api, GpuApi::Cuda);
    assert_same_map(on_cpu, on_gpu);
    assert_same_poses(&case, on_gpu);
    let (scan, truth) = &case.scans[0];
    let [host, device] =
        both.each_ref().map(|it| it.search(scan, &SearchOptions::default()).unwrap());
    assert!(device.is_localized() && is_right(&device.map_from_scan, truth), "{device:?}");
    assert_within_a_millimetre("the search", &host, &device);
}

#[test]
fn wgpu_agrees_on_the_real_cases() {
    let Some(data) = has_adapter().then(real_data).flatten() else { return };
    for name in ["hdl", "kitti07", "room", "utm", "corridor", "hall"] {
        let case = Case::real(&data, name);
        assert_same_poses(&case, &case.matcher(Backend::Wgpu));
    }
}

#[test]
fn wgpu_agrees_far_from_the_origin_and_with_stray_points() {
    if !has_adapter() {
        return;
    }
    let far = sample().moved(&Pose::new(Vector3::new(-5e5, 4.1e6, 300.0), Vector3::z()));
    assert_same_poses(&far, &far.matcher(Backend::Wgpu));

    let mut strays = sample();
    let with_strays = |cloud: &ndt_match::Cloud| {
        let far_m = [[9e3, -9e3, 9e3], [1e7, 0.0, 0.0], [f64::NAN, 0.0, 1e30]];
        Vec::from_iter(far_m.into_iter().chain(cloud.points().iter())).into()
    };
    (strays.map, strays.scans[0].0) = (with_strays(&strays.map), with_strays(&strays.scans[0].0));
    assert_same_poses(&strays, &strays.matcher(Backend::Wgpu));
}

#[test]
fn wgpu_windows_a_map_under_a_small_budget_and_names_one_that_fits() {
    if !has_adapter() {
        return;
    }
    let room = Room::small();
    let rooms = (0..40).flat_map(|index| room.map_at(100.0 * index as f32));
    let (map, on_cpu) = (Vec::from_iter(rooms), room.matcher(&settings(Backend::Cpu)));
    let open = |bytes| Matcher::new(&map, &budgeted(Backend::Wgpu, bytes));
    let Err(Error::GpuMemory { needed_bytes, allowed_bytes: MIB, .. }) = open(MIB) else {
        panic!()
    };
    for (bytes, is_windowed) in [(4 * MIB, true), (needed_bytes, false)] {
        let matcher = open(bytes).unwrap();
        assert_within_a_millimetre("the room", &room.localize(&on_cpu), &room.localize(&matcher));
        let info = matcher.info();
        assert!(info.is_windowed == is_windowed && info.peak_gpu_memory_bytes <= bytes, "{info:?}");
    }
}

/// The budget holds one workspace, so they take turns; and with none they run at once.
#[test]
fn threads_share_a_wgpu_matcher() {
    if !has_adapter() {
        return;
    }
    let room = Room::small();
    for config in [budgeted(Backend::Wgpu, 4 * MIB), settings(Backend::Wgpu)] {
        let matcher = room.matcher(&config);
        let alone = untimed(room.localize(&matcher));
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    (0..2).for_each(|_| assert_eq!(untimed(room.localize(&matcher)), alone))
                });
            }
        });
    }
}

#[test]
fn wgpu_refuses_what_it_cannot_do_and_lives_on() {
    if !has_adapter() {
        return;
    }
    let (room, mut missing, mut confined) =
        (Room::small(), config(Backend::Wgpu), config(Backend::Wgpu));
    (missing.device, confined.sm_count) = (Some(adapters().unwrap().len()), Some(1));
    let refusal = |config| Matcher::new(&room.map, config).err().unwrap().to_string();
    assert!(
        refusal(&missing).contains("there is no adapter")
            && refusal(&confined).contains("only CUDA")
    );

    let matcher = room.matcher(&budgeted(Backend::Wgpu, 4 * MIB));
    let (large, every_point): (_, AlignOptions) = (room.scan.repeat(100), with_leaf(Some(0.0)));
    let refused = matcher.align_with(&large, &room.guess, &every_point);
    assert!(matches!(refused, Err(Error::GpuMemory { .. })), "{refused:?}");
    room.localize(&matcher);
}

//! What the Rust library's settings and results mean.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use ndt_match::io::{self, PcdEncoding};
use ndt_match::nalgebra::Vector3;
use ndt_match::recording::RecordingOptions;
use ndt_match::{
    AlignOptions, Backend, Config, Confinement, Error, Matcher, SearchOptions, Start, Status,
    Sweep, Tracker, TrackerOptions, Unit,
};

use crate::common::cases::{Pose, displaced, is_within};
use crate::common::emulator::Emulator;
use crate::scenes::{self, Bare, MAP, SCAN, assert_at, backwards, guess, points, truth};

pub fn with<T: Default>(change: impl FnOnce(&mut T)) -> T {
    let mut settings = T::default();
    change(&mut settings);
    settings
}

pub fn on_cpu() -> Config {
    with(|it: &mut Config| (it.backend, it.resolution_m) = (Backend::Cpu, Some(2.0)))
}

#[test]
fn the_features_and_the_version_of_nalgebra_stay() {
    let manifest = include_str!("../../Cargo.toml");
    let entry = |table: &str, key: &str| {
        let entries = manifest.split(&format!("\n[{table}]")).nth(1).unwrap().split("\n[").next();
        let value = entries.unwrap().split(&format!("\n{key} = ")).nth(1).expect(key);
        value.split([']', '}']).next().unwrap()
    };
    let features: [(&str, &[&str]); 6] = [
        ("default", &["cli", "cuda-12090"]),
        ("cli", &["bags", "plot"]),
        ("cuda-12090", &["cudarc/cuda-12090"]),
        ("bags", &[]),
        ("plot", &[]),
        ("python", &[]),
    ];
    for (feature, brought) in features {
        let listed = entry("features", feature);
        assert!(brought.iter().all(|name| listed.contains(&format!("{name:?}"))), "{feature}");
    }
    // Callers pass poses of their own nalgebra, which must be the same one.
    assert!(entry("dependencies", "nalgebra").contains("\"0.34"));
}

#[test]
fn the_defaults_stay() {
    let it = Config::default();
    assert_eq!((it.resolution_m, it.device, it.threads), (None, None, None));
    assert_eq!((it.gpu_memory_bytes, it.sm_count, it.keep_points), (None, None, false));
    assert_eq!((it.backend, it.gpu_timeout), (Backend::Auto, Duration::from_secs(10)));
    let it = AlignOptions::default();
    assert_eq!((it.scan_leaf_m, it.time_limit, it.scores), (None, None, false));
    assert_eq!((it.max_iterations, it.max_restarts), (100, 1000));
    let it = SearchOptions::default();
    assert_eq!((it.around, it.align), (None, AlignOptions::default()));
    let it = TrackerOptions::default();
    assert_eq!((it.start, it.vehicle_from_sensor), (Start::Search, Pose::identity()));
    assert_eq!((it.deskew, it.align), (true, AlignOptions::default()));
    let it = RecordingOptions::default();
    assert_eq!((it.topic, it.times, it.rate_hz), (None, None, None));
    assert_eq!((Backend::Auto, Start::Search, PcdEncoding::Binary), Default::default());
}

#[test]
fn the_names_stay() {
    for (backend, name) in [(Backend::Auto, "auto"), (Backend::Gpu, "gpu"), (Backend::Cpu, "cpu")] {
        assert_eq!([backend.as_str(), &backend.to_string()], [name; 2]);
        assert_eq!(name.parse::<Backend>().unwrap(), backend);
        assert_eq!(name.to_uppercase().parse::<Backend>().unwrap(), backend);
    }
    let statuses = [Status::Localized, Status::Degenerate, Status::Lost];
    assert_eq!(statuses.map(Status::as_str), ["localized", "degenerate", "lost"]);
    assert_eq!(statuses.map(|status| status.to_string()), statuses.map(Status::as_str));
    let means = [Confinement::GreenContext, Confinement::CappedGrid];
    assert_eq!(means.map(Confinement::as_str), ["green context", "capped grid"]);
    let units = [Unit::Metres, Unit::Feet, Unit::Millimetres, Unit::Degrees];
    assert_eq!(units.map(|unit| unit.to_string()), ["metres", "feet", "millimetres", "degrees"]);
}

#[test]
fn each_way_to_align_gives_map_from_scan() {
    let (matcher, scan) = (Matcher::open(MAP, &on_cpu()).unwrap(), points(SCAN));
    let (default, nowhere) = (AlignOptions::default(), Pose::translation(0.0, 0.0, 500.0));
    let around = with(|it: &mut SearchOptions| it.around = Some((backwards(), 3.0)));
    let batch = matcher.align_guesses(&scan, &[guess(), nowhere], &default).unwrap();
    let pairs = [nowhere, guess()].map(|guess| (scan[..].into(), guess));
    let scans = Vec::from_iter(matcher.align_scans(&pairs, &default).into_iter().flatten());
    let (aligned, searched) = (matcher.align(&scan, &guess()), matcher.search(&scan, &around));
    for found in [&aligned.unwrap(), &searched.unwrap(), &batch[0], &scans[1]] {
        assert_at(&found.map_from_scan, &truth());
        assert!(found.is_localized() && found.status == Status::Localized && found.converged);
        assert_eq!((&found.reason, found.rival, found.scores), (&None, None, None));
        assert!(found.unconstrained.is_empty() && found.backend == Backend::Cpu);
        assert!(found.measures.inlier_share > 0.5 && found.elapsed > Duration::ZERO);
    }
    let elsewhere = Pose::translation(-900.0, 0.0, 0.0);
    let missed =
        matcher.search(&scan, &with(|it: &mut SearchOptions| it.around = Some((elsewhere, 3.0))));
    for found in [&batch[1], &scans[0], &missed.unwrap()] {
        assert!(!found.is_localized() && found.status == Status::Lost && found.reason.is_some());
    }
}

#[test]
fn each_option_of_an_align_has_its_effect() {
    let mut config = on_cpu();
    config.keep_points = true;
    let (matcher, scan) = (Matcher::open(MAP, &config).unwrap(), points(SCAN));
    let align = |guess: Pose, change: fn(&mut AlignOptions)| {
        matcher.align_with(&scan, &guess, &with(change)).unwrap()
    };
    let judged = align(guess(), |it| it.max_iterations = 0);
    assert!(judged.iterations == 0 && is_within(&judged.map_from_scan, &guess(), 1e-6, 1e-4));
    let limited = align(guess(), |it| (it.max_iterations, it.max_restarts) = (1, 0));
    assert!((1..align(guess(), |_| ()).iterations).contains(&limited.iterations));
    assert!(align(backwards(), |_| ()).restarts > 0);
    assert_eq!(align(backwards(), |it| it.max_restarts = 0).restarts, 0);
    assert_eq!(align(backwards(), |it| it.time_limit = Some(Duration::ZERO)).restarts, 0);

    let all = align(truth(), |it| (it.scores, it.scan_leaf_m) = (true, Some(0.0))).scores.unwrap();
    scenes::assert_sample_scores([all.transform_probability, all.nvtl, all.fitness_m2.unwrap()]);
    let thinned = align(truth(), |it| (it.scores, it.scan_leaf_m) = (true, Some(2.0))).scores;
    assert!((thinned.unwrap().nvtl - all.nvtl).abs() > 0.01);
}

#[test]
fn the_covariance_and_the_free_directions_are_in_the_maps_axes() {
    for (bare, name) in Bare::all().iter().zip(["along x", "about z", "about x"]) {
        let matcher = Matcher::new(&bare.map, &on_cpu()).unwrap();
        let found = matcher.align(&bare.scan, &bare.pose).unwrap();
        assert_eq!(found.status, Status::Degenerate, "{found:?}");
        let free = found.unconstrained.iter().map(|it| (it.is_rotation, it.axis.into()));
        bare.assert_free(found.covariance.diagonal().into(), &Vec::from_iter(free));
        assert!(found.unconstrained.iter().any(|it| it.to_string() == name), "{found:?}");
    }
}

#[test]
fn a_map_is_described_and_changed() {
    let mut config = on_cpu();
    config.threads = Some(3);
    let (matcher, street) = (Matcher::open(MAP, &config).unwrap(), points(MAP));
    let info = matcher.info();
    assert_eq!((info.resolution_m, matcher.resolution_m(), info.threads), (2.0, 2.0, 3));
    assert_eq!((info.cells, info.is_windowed), (Some(3322), false));
    assert_eq!((info.backend, info.device, info.fallback), (Backend::Cpu, None, None));
    assert_eq!((info.gpu_memory_bytes, info.peak_gpu_memory_bytes), (0, 0));
    assert_eq!(matcher.summary().rows(), street.len() as u64);
    assert_eq!(matcher.tile_ids(), ["map"]);

    let status = |matcher: &Matcher| matcher.align(&points(SCAN), &guess()).unwrap().status;
    let tiled = Matcher::empty(&config).unwrap();
    tiled.add_tile("b", &street).unwrap();
    assert_eq!(status(&tiled), Status::Localized);
    tiled.update_tiles(&[("c", street[..].into()), ("a", street[..].into())], &["b"]).unwrap();
    assert_eq!(tiled.tile_ids(), ["a", "c"]);
    ["a", "c"].iter().try_for_each(|id| tiled.remove_tile(id)).unwrap();
    assert_eq!(status(&tiled), Status::Lost);
}

#[test]
fn each_failure_keeps_its_variant() {
    let (config, nothing) = (on_cpu(), Vec::<[f32; 3]>::new());
    let matcher = Matcher::open(MAP, &config).unwrap();
    let open = |path| Matcher::open(path, &config).unwrap_err();
    assert!(matches!(open("none.pcd"), Error::Io { path, .. } if path.ends_with("none.pcd")));
    assert!(
        matches!(open("Cargo.toml"), Error::Format { path, .. } if path.ends_with("Cargo.toml"))
    );
    assert!(matches!(Matcher::empty(&Config::default()), Err(Error::Invalid(_))));
    assert!(matches!(Matcher::new(&nothing, &config), Err(Error::EmptyMap(_))));
    assert!(matches!(matcher.align(&nothing, &guess()), Err(Error::EmptyScan)));
    let stop = &mut |_| ControlFlow::Break(());
    assert!(matches!(Matcher::open_with_progress(MAP, &config, stop), Err(Error::Cancelled)));
    let searched = matcher.search_with_progress(&points(SCAN), &Default::default(), stop);
    assert!(matches!(searched, Err(Error::Cancelled)));
}

#[test]
fn the_settings_of_a_gpu_have_their_effect() {
    let Some(machine) = Emulator::new() else { return };
    let driver = machine.with("DEVICES", 2).rerun(|| {
        let [map, _] = scenes::small_sample();
        let open = |device, budget_bytes| {
            let mut config = on_cpu();
            (config.backend, config.device, config.sm_count) =
                (Backend::Gpu, Some(device), Some(2));
            config.gpu_memory_bytes = Some(budget_bytes);
            Matcher::new(&map, &config).map(|matcher| matcher.info())
        };
        let info = open(1, 16 << 20).unwrap();
        assert_eq!((info.backend, info.device.unwrap().index), (Backend::Gpu, 1));
        assert_eq!(info.confinement, Some((Confinement::GreenContext, 2)));
        assert!((info.gpu_memory_bytes.max(1)..=16 << 20).contains(&info.peak_gpu_memory_bytes));
        assert!(matches!(open(1, 1024), Err(Error::GpuMemory { allowed_bytes: 1024, .. })));
    });
    driver.assert_clean();
}

#[test]
fn a_tracker_gives_the_vehicle_at_each_stamp() {
    let (matcher, timed) = (Arc::new(Matcher::open(MAP, &on_cpu()).unwrap()), scenes::timed_scan());
    let mount = Pose::new(Vector3::new(1.5, 0.0, 0.5), Vector3::z());
    let vehicle = truth() * mount.inverse();
    let mut options = with(|it: &mut TrackerOptions| it.vehicle_from_sensor = mount);
    options.start = Start::Guess(guess() * mount.inverse());
    for deskew in [true, false] {
        options.deskew = deskew;
        let mut tracker = Tracker::new(matcher.clone(), &options).unwrap();
        let mut track = |stamp_s| tracker.track(&Sweep::from_cloud(&timed, stamp_s)).unwrap();
        let [.., last] = [5.0, 5.1, 5.2].map(&mut track);
        assert_eq!((last.time_s, last.is_deskewed, &last.warning), (5.2, deskew, &None));
        assert!(last.alignment.is_localized());
        assert_at(&last.map_from_vehicle, &vehicle);
        assert_at(&last.prediction.unwrap(), &vehicle);
        assert_at(&last.alignment.map_from_scan, &truth());
    }

    let (mut tracker, scan) =
        (Tracker::new(matcher, &options).unwrap(), io::read_cloud(SCAN).unwrap());
    tracker.reset(Start::Around(displaced(&vehicle, Vector3::x(), 180.0), 3.0)).unwrap();
    let (odom, step) = (Pose::translation(9.0, 9.0, 0.0), Pose::translation(1.0, 0.0, 0.0));
    let first = tracker.track(&Sweep::new(&scan, 0.0).with_odometry(odom)).unwrap();
    assert_at(&first.map_from_vehicle, &vehicle);
    let moved = scan.transformed(&(mount.inverse() * step.inverse() * mount));
    let second = tracker.track(&Sweep::new(&moved, 0.1).with_odometry(odom * step)).unwrap();
    assert_at(&second.prediction.unwrap(), &(vehicle * step));
}

#[test]
fn the_c_header_states_the_default_number_of_restarts() {
    let header = include_str!("../../include/ndt_match.h");
    let (before, _) = header.split_once("uint32_t max_restarts;").unwrap();
    let stated = format!(" {} by default.", AlignOptions::default().max_restarts);
    assert!(before.trim_end().ends_with(&stated));
}

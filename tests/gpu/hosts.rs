//! The programs and systems that host us: forks, stubs, Jetsons and WSL2.
#![cfg(target_os = "linux")]

use std::ops::ControlFlow;
use std::sync::{Arc, Barrier};

use ndt_match::sim::Scene;
use ndt_match::{
    AlignOptions, Backend, Config, Matcher, SearchOptions, Start, Summary, Sweep, Tracker,
};

use crate::common::emulator::{self, Emulator};
use crate::common::hangs::in_forked_child;
use crate::common::has_gpu;
use crate::scenes::{Room, budgeted, settings};

fn threaded(backend: Backend) -> Config {
    let mut config = settings(backend);
    config.threads = Some(3);
    config
}

fn check_fork() {
    let room = Room::new(1000);
    // Large enough for the libraries that we use to want threads.
    let dense = Scene::room(1).map(0.025, 1);
    let summarize_and_score = || {
        Summary::default().add((&dense).into());
        let (mut config, mut options) = (threaded(Backend::Cpu), AlignOptions::default());
        (config.keep_points, options.scores) = (true, true);
        let found =
            Matcher::new(&dense, &config).unwrap().align_with(&room.scan, &room.guess, &options);
        assert!(found.unwrap().scores.unwrap().fitness_m2.is_some());
    };
    let mut matchers =
        Some([Backend::Cpu, Backend::Auto, Backend::Gpu].map(|it| room.matcher(&threaded(it))));
    let backends = |matchers: &[Matcher]| {
        Vec::from_iter(matchers.iter().map(|matcher| room.localize(matcher).backend))
    };
    let on_their_own = [Backend::Cpu, Backend::Gpu, Backend::Gpu];
    assert_eq!(backends(matchers.as_ref().unwrap()), on_their_own);
    summarize_and_score();
    in_forked_child(|| {
        let [cpu, auto, gpu] = matchers.take().unwrap();
        let refusal = gpu.align(&room.scan, &room.guess).unwrap_err().to_string();
        assert!(refusal.contains("fork") && refusal.contains("spawn"), "{refusal}");
        let usable = [cpu, auto, room.matcher(&threaded(Backend::Auto))];
        assert_eq!(backends(&usable), [Backend::Cpu; 3]);
        assert!(usable[1..].iter().all(|it| it.info().fallback.as_ref() == Some(&refusal)));
        assert_eq!(ndt_match::devices().unwrap_err().to_string(), refusal);
        summarize_and_score();
    });
    assert_eq!(backends(&matchers.unwrap()), on_their_own);
}

#[test]
fn a_forked_child_takes_the_cpu_and_leaves_the_parent_its_gpu() {
    let Some(machine) = Emulator::new() else { return };
    machine.rerun(check_fork).assert_clean();
}

#[test]
fn a_real_gpu_is_left_to_the_parent_of_a_fork() {
    const NAME: &str = "hosts::a_real_gpu_is_left_to_the_parent_of_a_fork";
    if std::env::args().any(|arg| arg == NAME) {
        return has_gpu().then(check_fork).unwrap_or_default();
    }
    let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
    assert!(!has_gpu() || alone.args([NAME, "--exact"]).status().unwrap().success());
}

#[test]
fn a_fork_in_the_middle_of_a_call_gets_an_error() {
    let Some(machine) = Emulator::new() else { return };
    machine.rerun(|| {
        let (room, barrier) = (Room::small(), Barrier::new(2));
        let matcher = room.matcher(&threaded(Backend::Cpu));
        let mut pause = |_| {
            (0..2).for_each(|_| _ = barrier.wait());
            ControlFlow::Break(())
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                matcher.search_with_progress(&room.scan, &Default::default(), &mut pause)
            });
            barrier.wait();
            let forked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                in_forked_child(|| {
                    let refusal = matcher.search(&room.scan, &SearchOptions::default());
                    assert!(refusal.unwrap_err().to_string().contains("another thread"));
                })
            }));
            barrier.wait();
            forked.unwrap();
        });
    });
}

#[test]
fn a_forked_tracker_goes_on_without_its_threads() {
    let Some(machine) = Emulator::new() else { return };
    machine.rerun(|| {
        let (room, folder) = (Room::small(), tempfile::tempdir().unwrap());
        // A windowed map has a prefetcher.
        let lines = crate::common::tiles::write_tiles(folder.path(), &room.map, 50);
        crate::common::tiles::write_index(folder.path(), &lines, 50);
        let matcher = Matcher::open(folder.path(), &budgeted(Backend::Cpu, 1024)).unwrap();
        let mut options = ndt_match::TrackerOptions::default();
        options.start = Start::Guess(room.guess);
        let mut tracker = Some(Tracker::new(Arc::new(matcher), &options).unwrap());
        // Only a moving vehicle has the map prefetched.
        let track = |tracker: &mut Tracker, stamp_s: f64| {
            let ahead = room.scan.iter().map(|&[x, y, z]| [x - 0.5 * stamp_s as f32, y, z]);
            let scan = Vec::from_iter(ahead);
            assert!(tracker.track(&Sweep::new(&scan, stamp_s)).unwrap().alignment.is_localized());
        };
        (0..20).for_each(|scan| track(tracker.as_mut().unwrap(), 0.1 * f64::from(scan)));
        let name = |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("comm"));
        let mut names = std::fs::read_dir("/proc/self/task").unwrap().flatten().flat_map(name);
        assert!(names.any(|name| name.contains("ahead")));
        in_forked_child(|| track(&mut tracker.take().unwrap(), 2.0));
    });
}

#[test]
fn the_driver_wins_over_a_toolkits_stub() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.with_stub("libcuda.so").rerun(|| {
        let room = Room::small();
        room.localize(&room.matcher(&settings(Backend::Gpu)));
    });
    report.assert_clean();
}

#[test]
fn a_stub_under_the_drivers_own_name_is_named_and_unloaded() {
    let Some(machine) = Emulator::new() else { return };
    // The second hides a real driver's other name.
    machine.with_stub("libcuda.so.1").with_stub("libcuda.so").rerun(|| {
        let refusal = ndt_match::devices().unwrap_err().to_string();
        assert!(refusal.contains("the toolkit's stub"), "{refusal}");
        assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("libcuda"));
    });
}

#[test]
fn a_jetsons_cache_counts_as_free_memory() {
    let Some(machine) = Emulator::new() else { return };
    let cached = machine.with("MEMORY", 1 << 30).with("UNREPORTED", (1 << 30) - 1000);
    for (integrated, backend) in [(1, Backend::Gpu), (0, Backend::Cpu)] {
        let report = cached.with("INTEGRATED", integrated).rerun(|| {
            let room = Room::small();
            assert_eq!(room.localize(&room.matcher(&settings(Backend::Auto))).backend, backend);
        });
        report.assert_clean();
    }
}

#[test]
fn a_limit_on_pinned_memory_is_named_and_aligns_take_turns_under_it() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.with("PINNED", 1 << 20).rerun(|| {
        let matcher = Room::small().matcher(&settings(Backend::Auto));
        assert!(matcher.info().fallback.unwrap().contains("pinned"));
    });
    report.assert_clean();
    // Room for the map's buffers and one align's.
    let report = machine.with("PINNED", 14 << 20).with("DEFERRED", 1).rerun(|| {
        let room = Room::small();
        let matcher = room.matcher(&settings(Backend::Gpu));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..3).for_each(|_| _ = room.localize(&matcher)));
            }
        });
    });
    report.assert_clean();
}

#[test]
fn an_oversized_scan_alone_goes_to_the_cpu() {
    let Some(machine) = Emulator::new() else { return };
    for (machine, budget) in
        [(machine.clone(), 6 << 20), (machine.with("PINNED", 15 << 20), 1 << 30)]
    {
        let report = machine.rerun(|| {
            let room = Room::small();
            let (matcher, oversized) =
                (room.matcher(&budgeted(Backend::Auto, budget)), room.scan.repeat(100));
            let builds = || emulator::report().count("launches.build_level");
            let built = builds();
            for _ in 0..2 {
                let found = matcher.align(&oversized, &room.guess).unwrap();
                room.assert_found(&found);
                assert_eq!(found.backend, Backend::Cpu);
                assert!(found.fallback.unwrap().contains("memory"));
                assert_eq!(room.localize(&matcher).backend, Backend::Gpu);
            }
            assert_eq!((matcher.info().fallback, builds()), (None, built));
        });
        report.assert_clean();
    }
}

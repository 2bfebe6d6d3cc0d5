//! The memory budget is never exceeded, and never changes an answer.

use ndt_match::nalgebra::Translation3;
use ndt_match::{AlignOptions, Backend, CheckOptions, Error, Matcher};

use crate::common::emulator::{self, Emulator};
use crate::scenes::{Room, budgeted, dust, settings, sorted_cells, untimed};

/// Rooms in a row, 200 m apart.
fn terrace(room: &Room, rooms: u16) -> Vec<[f32; 3]> {
    (0..rooms).flat_map(|index| room.map_at(200.0 * f32::from(index))).collect()
}

/// What a matcher holds with no map: its first workspace.
fn floor_bytes() -> u64 {
    Matcher::empty(&settings(Backend::Gpu)).unwrap().info().gpu_memory_bytes
}

#[test]
fn every_budget_is_kept_and_gives_the_same_answer() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.rerun(|| {
        let room = Room::small();
        let map = terrace(&room, 6);
        let cells = sorted_cells(&Matcher::new(&map, &settings(Backend::Cpu)).unwrap());
        let (mut poses, mut windowed, mut needs) = (Vec::new(), Vec::new(), Vec::new());
        // Rising, so that the driver's peak is this budget's; finely, once the answer changes.
        let step = |bytes: &u64| Some(bytes + (bytes * 3).min((bytes / 20).max(1 << 17)));
        for budget in std::iter::successors(Some(1024), step).take_while(|&bytes| bytes < 4 << 20) {
            let align = |matcher: Matcher| Ok((matcher.align(&room.scan, &room.guess)?, matcher));
            match Matcher::new(&map, &budgeted(Backend::Gpu, budget)).and_then(align) {
                Ok((found, matcher)) => {
                    room.assert_found(&found);
                    assert!(sorted_cells(&matcher) == cells, "{budget}");
                    let info = matcher.info();
                    let held_bytes = emulator::report().count("live_device_bytes");
                    assert_eq!(info.gpu_memory_bytes, held_bytes);
                    poses.push(found.map_from_scan);
                    windowed.push(info.is_windowed);
                }
                Err(Error::GpuMemory { needed_bytes, allowed_bytes, .. }) => {
                    assert!(poses.is_empty(), "{budget} bytes are refused, but fewer were enough");
                    assert!(allowed_bytes == budget && needed_bytes > budget, "{needed_bytes}");
                    needs.push(needed_bytes);
                }
                Err(error) => panic!("{budget}: {error}"),
            }
            assert!(emulator::report().count("peak_device_bytes") <= budget);
        }
        assert!(poses.iter().all(|pose| *pose == poses[0]));
        windowed.dedup();
        assert_eq!(windowed, [true, false]);
        needs.dedup();
        for needed_bytes in needs {
            room.localize(&Matcher::new(&map, &budgeted(Backend::Gpu, needed_bytes)).unwrap());
        }
    });
    report.assert_clean();
}

#[test]
fn a_check_of_the_map_goes_from_window_to_window_inside_the_budget() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.rerun(|| {
        let (room, mut options) = (Room::small(), CheckOptions::default());
        let rooms = (0..6).map(|index| Translation3::new(200.0 * f64::from(index), 0.0, 0.0));
        options.route = Some(rooms.map(|shift| shift * room.truth).collect());
        // It sees only the floor, so no look-alike is sought, which the emulator would take long over.
        (options.sensor.rings, options.sensor.columns) = (4, 100);
        (options.sensor.elevation_rad, options.sensor.height_m) = ([-1.2, -0.9], 1.13);
        let (map, floor_bytes) = (terrace(&room, 6), floor_bytes());
        let whole_bytes =
            Matcher::new(&map, &settings(Backend::Gpu)).unwrap().info().gpu_memory_bytes;
        let budget = floor_bytes + (whole_bytes - floor_bytes) / 2;
        let matcher = Matcher::new(&map, &budgeted(Backend::Gpu, budget)).unwrap();
        let places = matcher.check(&options).unwrap();
        assert!(
            places.iter().all(|place| place.is_weak && !place.weak_directions.is_empty()),
            "{places:?}"
        );
        assert!(matcher.info().is_windowed && matcher.info().peak_gpu_memory_bytes <= budget);
    });
    report.assert_clean();
}

#[test]
fn a_map_that_is_too_fine_names_a_resolution_and_a_budget_that_fit() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.rerun(|| {
        let (surfaces, clumps) = (Room::new(4000).scan, dust(2500, 8));
        let clumps = clumps.iter().map(|point| point.map(|x| x / 256.0 + x % 1.0 / 16.0)).collect();
        for map in [surfaces, clumps] {
            let attempt = |resolution_m, budget| {
                let (mut config, mut options) =
                    (budgeted(Backend::Gpu, budget), AlignOptions::default());
                (config.resolution_m, options.max_restarts) = (Some(resolution_m), 0);
                Matcher::new(&map, &config)?.align_with(&map[..500], &Default::default(), &options)
            };
            for spare_kib in [160, 220] {
                let budget = floor_bytes() + (spare_kib << 10);
                let refusal = attempt(0.125, budget).unwrap_err();
                let Error::GpuMemory {
                    needed_bytes, fitting_resolution_m: Some(fitting_m), ..
                } = refusal
                else {
                    panic!("{budget}: {refusal}")
                };
                attempt(fitting_m, budget).unwrap();
                attempt(0.125, needed_bytes).unwrap();
            }
        }
    });
    report.assert_clean();
}

#[test]
fn workspaces_that_threads_have_left_give_way_to_a_map() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.rerun(|| {
        let (room, floor_bytes) = (Room::small(), floor_bytes());
        let matcher = room.matcher(&budgeted(Backend::Gpu, 2 * floor_bytes + (200 << 10)));
        for _ in (0..100).take_while(|_| matcher.info().gpu_memory_bytes < 2 * floor_bytes) {
            std::thread::scope(|scope| {
                scope.spawn(|| room.localize(&matcher));
                room.localize(&matcher);
            });
        }
        matcher.add_tile("map", &terrace(&room, 6)).unwrap();
        room.localize(&matcher);
        assert!(!matcher.info().is_windowed);
    });
    report.assert_clean();
}

#[test]
fn auto_gives_the_cpus_pose_and_the_reason_when_the_budget_is_too_small() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.rerun(|| {
        let room = Room::small();
        let matcher = room.matcher(&budgeted(Backend::Auto, 1024));
        let on_cpu = room.localize(&room.matcher(&settings(Backend::Cpu)));
        assert_eq!(untimed(room.localize(&matcher)), untimed(on_cpu));
        let reason = matcher.info().fallback.unwrap();
        assert!(reason.contains("only 1024 are allowed"), "{reason}");
    });
    report.assert_clean();
}

#[test]
fn a_card_that_fills_up_behind_our_back_is_reported_as_such() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.rerun(|| {
        let room = Room::small();
        let (matcher, long_scan) = (room.matcher(&settings(Backend::Gpu)), room.scan.repeat(50));
        emulator::set("MEMORY", matcher.info().gpu_memory_bytes);
        let refusal = matcher.align(&long_scan, &room.guess).unwrap_err();
        assert!(
            matches!(refusal, Error::GpuMemory { needed_bytes, allowed_bytes, .. } if needed_bytes > allowed_bytes),
            "{refusal}"
        );
        room.localize(&matcher);
    });
    report.assert_clean();
}

#[test]
fn threads_share_a_matcher_even_if_the_budget_holds_one_workspace() {
    let Some(machine) = Emulator::new() else { return };
    for is_tight in [false, true] {
        let report = machine.with("DEFERRED", 1).rerun(|| {
            let room = Room::small();
            let alone = room.matcher(&settings(Backend::Gpu));
            let expected = untimed(room.localize(&alone));
            let budget = if is_tight { alone.info().peak_gpu_memory_bytes } else { 1 << 30 };
            let matcher = room.matcher(&budgeted(Backend::Gpu, budget));
            std::thread::scope(|scope| {
                for _ in 0..4 {
                    scope.spawn(|| {
                        for _ in 0..4 {
                            assert_eq!(untimed(room.localize(&matcher)), expected);
                        }
                    });
                }
            });
            assert!(matcher.info().peak_gpu_memory_bytes <= budget);
        });
        report.assert_clean();
    }
}

#[test]
fn windows_are_swapped_under_threads_that_align_in_different_places() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.with("DEFERRED", 1).rerun(|| {
        let room = Room::small();
        let (map, budget) = (terrace(&room, 16), floor_bytes() + (400 << 10));
        let matcher = Matcher::new(&map, &budgeted(Backend::Gpu, budget)).unwrap();
        assert!(matcher.info().is_windowed);
        let visit = |index: u32| {
            let shift = Translation3::new(200.0 * f64::from(index), 0.0, 0.0);
            let mut found = matcher.align(&room.scan, &(shift * room.guess)).unwrap();
            found.map_from_scan = shift.inverse() * found.map_from_scan;
            room.assert_found(&found);
        };
        std::thread::scope(|scope| {
            for first in [0, 5, 10] {
                scope.spawn(move || (first..first + 4).for_each(visit));
            }
        });
        assert!(emulator::report().count("peak_device_bytes") <= budget);
    });
    report.assert_clean();
}

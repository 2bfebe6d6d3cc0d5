//! Whatever the driver does, the caller gets the right pose or an error, and nothing is leaked.

use std::collections::BTreeSet;
use std::time::Duration;

use ndt_match::{Backend, Error, Matcher};

use crate::common::emulator::{self, Emulator};
use crate::scenes::{Room, confined, settings};

/// Fails the first driver call of a build and an align, then the second, and so on to the last.
fn fail_each_call(backend: Backend, is_sticky: bool) {
    let Some(machine) = Emulator::new() else { return };
    // Deferred work is still queued when a call fails, and prompt work is not.
    let machine = machine.with("DEFERRED", u8::from(backend == Backend::Gpu));
    let report = machine.with("FAIL_STICKY", u8::from(is_sticky)).rerun(|| {
        let (room, mut failed) = (Room::small(), BTreeSet::new());
        // The driver's own two calls are made only until they have succeeded.
        for (round, call) in (1..).zip([1, 2].into_iter().chain(1..)) {
            emulator::set("FAIL_CALL", call);
            let outcome = Matcher::new(&room.map, &settings(backend))
                .and_then(|matcher| Ok((matcher.align(&room.scan, &room.guess)?, matcher.info())));
            let report = emulator::report();
            report.assert_clean();
            let function = report.failed_function();
            match outcome {
                Ok((found, info)) => {
                    room.assert_found(&found);
                    assert_eq!(found.backend == Backend::Cpu, info.fallback.is_some(), "{info:?}");
                    if let Some(reason) = info.fallback {
                        assert_eq!(backend, Backend::Auto);
                        let names_cause = reason.contains("CUDA driver's cu");
                        assert!(names_cause || reason.contains("GPU memory"), "{reason}");
                    }
                }
                Err(Error::Gpu(_) | Error::GpuMemory { .. }) if backend == Backend::Gpu => {}
                Err(error) => panic!("call {call}, {function}: {error}"),
            }
            if report.count("failed_calls") < round {
                break;
            }
            failed.insert(function.to_owned());
        }
        for function in ["cuInit", "cuMemAlloc_v2", "cuLaunchKernel", "cuModuleUnload"] {
            assert!(failed.contains(function), "{function} is not among {failed:?}");
        }
    });
    report.assert_clean();
}

#[test]
fn auto_survives_each_call_failing_once() {
    fail_each_call(Backend::Auto, false);
}

#[test]
fn auto_survives_losing_the_context_at_each_call() {
    fail_each_call(Backend::Auto, true);
}

#[test]
fn gpu_gives_the_pose_or_an_error_when_a_call_fails_once() {
    fail_each_call(Backend::Gpu, false);
}

#[test]
fn gpu_gives_the_pose_or_an_error_when_the_context_is_lost() {
    fail_each_call(Backend::Gpu, true);
}

/// A failed call leaves work queued, which must neither outlive its buffers nor answer a later scan.
#[test]
fn the_align_after_a_failed_one_is_right() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.with("DEFERRED", 1).rerun(|| {
        let room = Room::small();
        let matcher = room.matcher(&settings(Backend::Gpu));
        let expected = room.localize(&matcher).map_from_scan;
        let (other_scan, mut errors) = (&room.scan[7..], 0);
        for call in 1.. {
            emulator::set("FAIL_CALL", call);
            errors += usize::from(matcher.align(other_scan, &room.truth).is_err());
            emulator::set("FAIL_CALL", 0);
            assert_eq!(room.localize(&matcher).map_from_scan, expected, "after call {call}");
            if emulator::report().count("failed_calls") < call {
                break;
            }
        }
        assert!(errors >= 3, "{errors}");
    });
    report.assert_clean();
}

#[test]
fn a_failed_change_of_tiles_leaves_the_map_as_it_was() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.with("DEFERRED", 1).rerun(|| {
        let room = Room::small();
        let (matcher, tile) = (room.matcher(&settings(Backend::Gpu)), room.map_at(100.0));
        let expected = room.localize(&matcher).map_from_scan;
        for (function, call) in [("cuLaunchKernel", 1), ("cuLaunchKernel", 3), ("cuStreamQuery", 1)]
        {
            emulator::set("FAIL_FUNCTION", function);
            emulator::set("FAIL_CALL", call);
            assert!(matches!(matcher.add_tile("next door", &tile), Err(Error::Gpu(_))));
            assert_eq!(matcher.tile_ids(), ["map"]);
            assert_eq!(room.localize(&matcher).map_from_scan, expected);
        }
    });
    report.assert_clean();
}

#[test]
fn a_green_context_that_cannot_be_made_becomes_a_capped_grid() {
    let Some(machine) = Emulator::new() else { return };
    let report = machine.rerun(|| {
        let room = Room::small();
        for function in [
            "cuDeviceGetDevResource",
            "cuDevSmResourceSplitByCount",
            "cuDevResourceGenerateDesc",
            "cuGreenCtxCreate",
            "cuCtxFromGreenCtx",
        ] {
            emulator::set("FAIL_FUNCTION", function);
            emulator::set("FAIL_CALL", 1);
            let matcher = room.matcher(&confined(2));
            assert_eq!(matcher.info().confinement, Some((ndt_match::Confinement::CappedGrid, 2)));
            room.localize(&matcher);
        }
    });
    report.assert_clean();
}

/// What a hung device holds cannot be freed without waiting for ever, so it is left.
#[test]
fn a_hung_launch_ends_by_the_timeout() {
    let Some(machine) = Emulator::new() else { return };
    for (backend, is_in_build) in
        [(Backend::Auto, true), (Backend::Auto, false), (Backend::Gpu, true), (Backend::Gpu, false)]
    {
        let report = machine.with("HANG_LAUNCH", u8::from(is_in_build)).rerun(|| {
            let (room, mut config) = (Room::small(), settings(backend));
            config.gpu_timeout = Duration::from_millis(50);
            let outcome = Matcher::new(&room.map, &config).and_then(|matcher| {
                emulator::set("HANG_LAUNCH", 1);
                let (first, second) = (
                    matcher.align(&room.scan, &room.guess),
                    matcher.align(&room.scan, &room.guess),
                );
                assert_eq!(first.is_ok(), second.is_ok());
                Ok((first?, matcher.info().fallback))
            });
            let reason = if backend == Backend::Auto {
                let (found, fallback) = outcome.unwrap();
                room.assert_found(&found);
                fallback.unwrap()
            } else {
                outcome.unwrap_err().to_string()
            };
            assert!(reason.contains("did not answer within 50ms"), "{reason}");
        });
        assert_eq!((report.count("endless_waits"), report.faults()), (0, vec![]), "{report}");
    }
}

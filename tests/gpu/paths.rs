//! Every kernel and every path through the host code, held to the CPU's answers. Each is run on the
//! emulated driver, and all of them in one short test on a card, for compute-sanitizer.

use ndt_match::nalgebra::Vector3;
use ndt_match::{AlignOptions, Backend, Error, Matcher, Points, SearchOptions, Status};

use crate::common::cases::displaced;
use crate::common::emulator::Emulator;
use crate::device_scans::{a_device_scan_equals_the_hosts, bad_device_pointers_are_refused};
use crate::scenes::{Room, assert_agree, assert_same_map, dust, pair, settings, untimed};

macro_rules! paths {
    ($($path:ident),* $(,)?) => {
        /// With work deferred and shuffled, as on a card.
        mod emulated {
            $(#[test]
            fn $path() {
                let Some(machine) = super::Emulator::new() else { return };
                let machine = machine.with("DEFERRED", 1).with("BLOCK_ORDER", "shuffle");
                machine.rerun(super::$path).assert_clean();
            })*
        }

        #[test]
        fn a_real_gpu_takes_every_path() {
            if crate::common::has_gpu() {
                $($path();)*
            }
        }
    };
}

paths!(
    dust_overflows_the_tables,
    a_large_map_streams_in_chunks,
    scans_outgrow_the_workspace,
    a_batch_equals_separate_aligns,
    restarts_and_a_search_agree_with_the_cpu,
    hostile_scans_get_the_cpus_verdict,
    tiles_come_and_go,
    a_device_scan_equals_the_hosts,
    bad_device_pointers_are_refused,
);

/// With as many cells as points, and as many parents as cells.
fn dust_overflows_the_tables() {
    for map in [dust(1500, 8), [dust(3000, 1), dust(10, 8)].concat()] {
        let [cpu, gpu] = pair(&map);
        assert_same_map(&cpu, &gpu);
    }
}

/// With more cells than one pinned buffer holds.
fn a_large_map_streams_in_chunks() {
    let [cpu, gpu] = pair(&[dust(60_000, 1), dust(55_000, 7)].concat());
    assert_same_map(&cpu, &gpu);
}

fn scans_outgrow_the_workspace() {
    let (small, large) = (Room::small(), Room::new(2600));
    let ([cpu, gpu], mut options) = (pair(&small.map), AlignOptions::default());
    for (room, leaf_m) in [(&small, None), (&large, None), (&large, Some(0.0)), (&small, Some(0.0))]
    {
        options.scan_leaf_m = leaf_m;
        let [host, device] = [&cpu, &gpu]
            .map(|matcher| matcher.align_with(&room.scan, &room.guess, &options).unwrap());
        room.assert_found(&device);
        assert_agree(&host, &device);
    }
}

/// With more guesses than one launch takes.
fn a_batch_equals_separate_aligns() {
    let (room, options) = (Room::small(), AlignOptions::default());
    let mut config = settings(Backend::Gpu);
    config.threads = Some(3);
    let matcher = room.matcher(&config);
    let guess = |step: i32| displaced(&room.truth, Vector3::x() * 0.02 * f64::from(step), 3.0);
    let guesses: Vec<_> = (0..35).map(guess).collect();
    let scans: Vec<_> = guesses.iter().map(|&guess| (Points::from(&room.scan), guess)).collect();
    let together = matcher.align_guesses(&room.scan, &guesses, &options).unwrap();
    assert_eq!(together.len(), guesses.len());
    for (batched, separate) in together.into_iter().zip(matcher.align_scans(&scans, &options)) {
        room.assert_found(&batched);
        assert_eq!(untimed(batched), untimed(separate.unwrap()));
    }
}

fn restarts_and_a_search_agree_with_the_cpu() {
    let room = Room::small();
    let matchers = pair(&room.map);
    let bad_guess = displaced(&room.truth, Vector3::new(2.0, 1.0, 0.0), 55.0);
    let [host, device] = matchers.each_ref().map(|m| m.align(&room.scan, &bad_guess).unwrap());
    assert!(device.restarts > 0);
    room.assert_found(&device);
    assert_agree(&host, &device);

    let mut options = SearchOptions::default();
    options.around = Some((displaced(&room.truth, Vector3::x(), 170.0), 1.5));
    let [host, device] = matchers.each_ref().map(|m| m.search(&room.scan, &options).unwrap());
    room.assert_found(&device);
    assert_agree(&host, &device);
}

fn hostile_scans_get_the_cpus_verdict() {
    let room = Room::small();
    let ([cpu, gpu], mut options) = (pair(&room.map), AlignOptions::default());
    options.max_restarts = 3;
    let junk = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, -1e30, 9999.0, 1e-40, 0.0];
    let junk: Vec<_> = junk.iter().flat_map(|&x| [[x; 3], [1.0, x, 0.0]]).collect();
    let littered = [&junk[..], &room.scan, &junk.repeat(3)].concat();
    let away = |distance_m| displaced(&room.truth, Vector3::repeat(distance_m), 0.0);
    for (scan, guess, is_findable) in [
        (&littered[..], room.guess, true),
        (&junk, room.guess, false),
        (&room.scan[..1], room.truth, false),
        (&[room.scan[0]; 600], room.truth, false),
        (&room.scan, away(500.0), false),
        (&room.scan, away(1e12), false),
        (&room.scan, away(-1e300), false),
    ] {
        for leaf_m in [None, Some(0.0), Some(0.001)] {
            options.scan_leaf_m = leaf_m;
            let [host, device] =
                [&cpu, &gpu].map(|m| m.align_with(scan, &guess, &options).unwrap());
            assert_eq!(
                (device.status, device.is_localized()),
                (host.status, is_findable),
                "{device:?}"
            );
            let pose = device.map_from_scan.to_matrix();
            assert!(pose.iter().chain(&device.covariance).all(|x| x.is_finite()), "{device:?}");
            if is_findable {
                room.assert_found(&device);
            }
        }
    }
    assert!(matches!(gpu.align(&junk[..6], &room.guess), Err(Error::EmptyScan)));
    options.max_iterations = 0;
    room.assert_found(&gpu.align_with(&littered, &room.truth, &options).unwrap());
}

fn tiles_come_and_go() {
    let room = Room::small();
    let (matcher, mut options) =
        (Matcher::empty(&settings(Backend::Gpu)).unwrap(), AlignOptions::default());
    options.max_restarts = 3;
    let status = || matcher.align_with(&room.scan, &room.guess, &options).unwrap().status;
    assert_eq!(status(), Status::Lost);
    assert_eq!(matcher.search(&room.scan, &Default::default()).unwrap().status, Status::Lost);
    let (west, east) = room.map.split_at(room.map.len() / 2);
    matcher.update_tiles(&[("west", west.into()), ("east", east.into())], &[]).unwrap();
    assert_same_map(&matcher, &room.matcher(&settings(Backend::Cpu)));
    assert_eq!(room.localize(&matcher).backend, Backend::Gpu);
    matcher.update_tiles(&[], &["west", "east"]).unwrap();
    assert_eq!(status(), Status::Lost);
}

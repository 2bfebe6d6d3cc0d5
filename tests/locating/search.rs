//! Finding a scan with no guess.

use std::ops::ControlFlow;
use std::time::Duration;

use ndt_match::nalgebra::Vector3;
use ndt_match::sim::{Lidar, Scene};
use ndt_match::{Backend, Error, Matcher, SearchOptions, Status};

use crate::common::cases::{Case, Pose, city, config, displaced, is_right};
use crate::common::{backends, has_gpu, real_data};

fn around(guess: Pose, radius_m: f64) -> SearchOptions {
    let mut options = SearchOptions::default();
    options.around = Some((guess, radius_m));
    options
}

#[test]
fn a_tilted_sensor_is_found_anywhere_in_a_street() {
    let scene = Scene::street(1);
    let map = scene.map(0.4, 1);
    for backend in backends() {
        let matcher = Matcher::new(&map, &config(backend)).unwrap();
        for (distance_m, turn) in [(20.0, [0.12, -0.1, 2.0]), (110.0, [-0.17, 0.0, -0.7])] {
            let truth = scene.pose_at(distance_m)
                * Pose::rotation(Vector3::z() * turn[2])
                * Pose::rotation(Vector3::new(turn[0], turn[1], 0.0));
            let found = matcher
                .search(&scene.scan(&Lidar::RINGS_32, &truth, 1), &SearchOptions::default())
                .unwrap();
            assert!(found.is_localized() && is_right(&found.map_from_scan, &truth), "{found:?}");
        }
    }
}

#[test]
fn real_scans_are_found_in_any_frame() {
    let Some(data) = real_data() else { return };
    let frames =
        [([0.0; 3], 0.0), ([-640_001.3, 9_600_000.9, 3200.4], 2.4), ([77.7, -5.2, -41.5], -0.9)];
    for name in ["hdl", "kitti07", "kitti07-sparse", "room", "utm"] {
        for (shift_m, heading) in frames {
            let case =
                Case::real(&data, name).moved(&Pose::new(shift_m.into(), Vector3::z() * heading));
            for backend in backends() {
                let (scan, truth) = &case.scans[0];
                let found = case.matcher(backend).search(scan, &SearchOptions::default()).unwrap();
                assert!(
                    found.is_localized() && is_right(&found.map_from_scan, truth),
                    "{name}, {heading}: {found:?}"
                );
            }
        }
    }
    let (room, street) = (Case::real(&data, "room"), Case::real(&data, "kitti07"));
    for backend in backends() {
        let found =
            street.matcher(backend).search(&room.scans[0].0, &SearchOptions::default()).unwrap();
        assert_eq!(found.status, Status::Lost, "{found:?}");
    }
}

#[test]
fn two_equal_places_are_both_given_until_a_radius_tells_them_apart() {
    let room = Case::simulated("room", &Scene::room(1), &Lidar::RINGS_32, 0.15, 1);
    // One floor up and a little along, as in a car park.
    let copy = Pose::translation(30.3, 0.0, 7.1);
    let map: Vec<_> =
        room.map.points().iter().chain(room.map.transformed(&copy).points().iter()).collect();
    let (scan, truth) = &room.scans[0];
    for backend in backends() {
        let matcher = Matcher::new(&map, &config(backend)).unwrap();
        let found = matcher.search(scan, &SearchOptions::default()).unwrap();
        assert_eq!(found.status, Status::Degenerate, "{found:?}");
        for place in [*truth, copy * truth] {
            assert!(
                [found.map_from_scan, found.rival.unwrap()]
                    .iter()
                    .any(|given| is_right(given, &place)),
                "{found:?}"
            );
            let found = matcher
                .search(scan, &around(displaced(&place, Vector3::new(4.0, -3.0, 6.0), 140.0), 8.0))
                .unwrap();
            assert!(found.is_localized() && is_right(&found.map_from_scan, &place), "{found:?}");
        }
        assert_eq!(
            matcher.search(scan, &SearchOptions::default()).unwrap().map_from_scan,
            found.map_from_scan
        );
    }
}

/// A map large enough for the narrow beam, with a copy whose cells cut the street differently.
#[test]
fn a_pruned_search_still_finds_the_twin_of_a_street() {
    let street = Case::simulated("street", &Scene::street(2), &Lidar::RINGS_32, 0.4, 4);
    let copy = Pose::new(Vector3::new(31.3, 403.7, 2.9), Vector3::z() * 0.6);
    let map: Vec<_> =
        street.map.points().iter().chain(street.map.transformed(&copy).points().iter()).collect();
    for backend in backends() {
        let matcher = Matcher::new(&map, &config(backend)).unwrap();
        for (scan, truth) in &street.scans {
            let found = matcher.search(scan, &SearchOptions::default()).unwrap();
            assert_eq!(found.status, Status::Degenerate, "{found:?}");
            let given = [found.map_from_scan, found.rival.unwrap()];
            let is_given = |place: Pose| given.iter().any(|given| is_right(given, &place));
            assert!(is_given(*truth) && is_given(copy * truth), "{found:?}");
        }
    }
}

#[test]
fn a_search_reports_progress_and_can_be_cancelled_or_bounded() {
    let case = Case::simulated("room", &Scene::room(1), &Lidar::RINGS_16, 0.15, 1);
    let (matcher, (scan, truth)) = (case.matcher(Backend::Auto), &case.scans[0]);
    let mut reports = Vec::new();
    let mut note = |done| {
        reports.push(done);
        ControlFlow::Continue(())
    };
    assert!(
        matcher
            .search_with_progress(scan, &SearchOptions::default(), &mut note)
            .unwrap()
            .is_localized()
    );
    assert!(
        reports.is_sorted() && reports.len() > 1 && reports.last() == Some(&1.0),
        "{reports:?}"
    );

    let cancelled = matcher
        .search_with_progress(scan, &SearchOptions::default(), &mut |_| ControlFlow::Break(()));
    assert!(matches!(cancelled, Err(Error::Cancelled)));

    let mut options = around(*truth, 100.0);
    options.align.time_limit = Some(Duration::ZERO);
    let found = matcher.search(scan, &options).unwrap();
    assert!(found.status == Status::Lost && found.reason.unwrap().contains("time limit"));
}

#[test]
fn the_city_repeats_and_a_radius_settles_it() {
    let Some(data) = real_data().filter(|_| has_gpu()) else { return };
    let matcher = Matcher::new(&city(&data), &config(Backend::Gpu)).unwrap();
    let (scan, truth) = &Case::real(&data, "kitti07-sparse").scans[0];
    let found = matcher.search(scan, &SearchOptions::default()).unwrap();
    assert!(found.status == Status::Degenerate && found.rival.is_some(), "{found:?}");
    let found = matcher
        .search(scan, &around(displaced(truth, Vector3::new(30.0, 35.0, -5.0), 77.0), 50.0))
        .unwrap();
    assert!(found.is_localized() && is_right(&found.map_from_scan, truth), "{found:?}");
}

/// These scans lie largely outside the map, and fit in part at its far end.
#[test]
fn a_partial_fit_that_a_search_stumbles_on_is_not_trusted() {
    let Some(data) = real_data() else { return };
    let case = Case::real(&data, "hall");
    let matcher = case.matcher(Backend::Auto);
    for (scan, truth) in &case.scans[58..66] {
        let found = matcher.search(scan, &SearchOptions::default()).unwrap();
        assert!(!found.is_localized() || is_right(&found.map_from_scan, truth), "{found:?}");
    }
}

//! The status, the free directions and the covariance.

use std::time::Duration;

use ndt_match::nalgebra::Vector3;
use ndt_match::sim::{Lidar, Rng, Scene};
use ndt_match::{AlignOptions, Alignment, Backend, Status};

use crate::common::cases::{
    Case, Pose, displaced, ellipsoid_radius, error, guess, half, is_right, is_wrong,
};
use crate::common::{backends, real_data};

fn names(found: &Alignment) -> Vec<String> {
    found.unconstrained.iter().map(ToString::to_string).collect()
}

#[test]
fn a_tunnel_is_free_along_its_axis_and_the_pose_stays_at_the_guess_there() {
    let tunnel = Case::simulated("tunnel", &Scene::tunnel(), &Lidar::RINGS_32, 0.25, 3);
    for heading in [0.0, 0.6] {
        let frame = Pose::rotation(Vector3::z() * heading);
        let (case, axis) = (tunnel.moved(&frame), frame * Vector3::x());
        for backend in backends() {
            let matcher = case.matcher(backend);
            for (scan, truth) in &case.scans {
                let found = matcher
                    .align(scan, &displaced(truth, frame * Vector3::new(1.3, 0.3, 0.1), 2.0))
                    .unwrap();
                assert_eq!(
                    (found.status, found.unconstrained.len()),
                    (Status::Degenerate, 1),
                    "{found:?}"
                );
                assert!(
                    !found.unconstrained[0].is_rotation
                        && found.unconstrained[0].axis.dot(&axis).abs() > 0.999
                );
                assert!(
                    heading != 0.0 || found.reason.as_ref().unwrap().contains("along x"),
                    "{found:?}"
                );
                let (off_m, off_deg) =
                    error(&found.map_from_scan, &displaced(truth, 1.3 * axis, 0.0));
                assert!(off_m < 0.03 && off_deg < 0.2, "{off_m} m, {off_deg}°");
                let variance_m2 = |axis: Vector3<f64>| {
                    axis.dot(&(found.covariance.fixed_view::<3, 3>(0, 0) * axis))
                };
                assert!(
                    variance_m2(axis) > 100.0 && variance_m2(frame * Vector3::y()) < 1.0,
                    "{}",
                    found.covariance
                );
            }
        }
    }
}

#[test]
fn cars_in_a_tunnel_do_not_make_it_lost() {
    let case =
        Case::simulated("tunnel", &Scene::tunnel().with_cars(8, 1), &Lidar::RINGS_32, 0.25, 8);
    let matcher = case.matcher(Backend::Auto);
    for (scan, truth) in &case.scans {
        let found =
            matcher.align(scan, &displaced(truth, Vector3::new(0.0, 0.3, 0.1), 2.0)).unwrap();
        assert_eq!(
            (found.status, names(&found)),
            (Status::Degenerate, vec!["along x".into()]),
            "{found:?}"
        );
        assert!(is_right(&found.map_from_scan, truth), "{found:?}");
    }
}

#[test]
fn a_plane_is_free_in_x_y_and_heading() {
    let case = Case::simulated("plane", &Scene::plane(), &Lidar::RINGS_32, 0.25, 3);
    for backend in backends() {
        let matcher = case.matcher(backend);
        for (scan, truth) in &case.scans {
            let level = displaced(truth, Vector3::new(0.7, -0.4, 0.0), 5.0);
            let found = matcher.align(scan, &displaced(&level, Vector3::z() * 0.3, 0.0)).unwrap();
            assert_eq!(found.status, Status::Degenerate, "{found:?}");
            assert_eq!(names(&found), ["along x", "along y", "about z"]);
            let (off_m, off_deg) = error(&found.map_from_scan, &level);
            assert!(off_m < 0.02 && off_deg < 0.1, "{off_m} m, {off_deg}°");
        }
    }
}

#[test]
fn the_covariance_holds_the_error_without_being_loose() {
    let noisy = Lidar { noise_m: 0.05, ..Lidar::RINGS_32 };
    let cases = [
        Case::simulated("street", &Scene::street(3).with_cars(8, 1), &Lidar::RINGS_16, 0.3, 40),
        Case::simulated("noisy street", &Scene::street(4), &noisy, 0.2, 40),
        Case::simulated("sparse street", &Scene::street(5), &Lidar::RINGS_32, 0.7, 40),
        Case::simulated("room", &Scene::room(2), &Lidar::RINGS_32, 0.1, 40),
    ];
    for case in cases {
        let (matcher, rng) = (case.matcher(Backend::Auto), &mut Rng::new(1));
        let radii = case.scans.iter().map(|(scan, truth)| {
            let found = matcher.align(scan, &guess(truth, 0.3, 1.0, rng)).unwrap();
            assert!(found.is_localized(), "{}: {found:?}", case.name);
            ellipsoid_radius(&found, truth)
        });
        let mut radii: Vec<_> = radii.collect();
        radii.sort_by(f64::total_cmp);
        let (median, ninth_decile) = (radii[radii.len() / 2], radii[radii.len() * 9 / 10]);
        println!(
            "{} at {} m: median {median:.2} and 90th percentile {ninth_decile:.2} of the radius",
            case.name,
            matcher.resolution_m()
        );
        assert!(median > 0.1 && ninth_decile < 1.0);
    }
}

#[test]
fn a_real_corridors_covariance_is_longest_along_it() {
    let Some(data) = real_data() else { return };
    let case = Case::real(&data, "corridor");
    let matcher = case.matcher(Backend::Auto);
    for (scan, truth) in &case.scans {
        let covariance = matcher.align(scan, truth).unwrap().covariance;
        // The sensor looks ahead, so its own height also carries the error of its pitch.
        let eigen = covariance.fixed_view::<2, 2>(0, 0).symmetric_eigen();
        let longest = eigen.eigenvectors.column(eigen.eigenvalues.imax());
        assert!(longest.x.abs() > 0.85, "{longest} {covariance}");
    }
}

#[test]
fn a_scan_off_the_map_or_of_another_place_is_lost() {
    let street = Case::street(1);
    let (scan, truth) = &street.scans[0];
    let strangers = [Scene::room(1), Scene::street(9)]
        .map(|scene| scene.scan(&Lidar::RINGS_16, &scene.pose_at(6.0), 1));
    for backend in backends() {
        let matcher = street.matcher(backend);
        let far = matcher.align(scan, &displaced(truth, Vector3::x() * 10_000.0, 0.0)).unwrap();
        assert_eq!(far.status, Status::Lost);
        assert!(far.reason.unwrap().contains("no point") && far.covariance[(0, 0)] > 1000.0);
        for stranger in &strangers {
            assert_eq!(matcher.align(stranger, truth).unwrap().status, Status::Lost);
        }
    }
}

#[test]
fn a_pose_that_was_stopped_short_is_not_trusted() {
    let case = Case::street(4);
    for backend in backends() {
        let (matcher, rng, mut options) =
            (case.matcher(backend), &mut Rng::new(2), AlignOptions::default());
        for (scan, truth) in &case.scans {
            options.max_iterations = 0;
            let judged = matcher.align_with(scan, truth, &options).unwrap();
            assert!(judged.is_localized() && judged.iterations == 0, "{judged:?}");
            assert!(error(&judged.map_from_scan, truth).0 < 1e-9);
            for (max_iterations, distance_m) in [(0, 0.55), (1, 1.0), (1, 1.5), (2, 2.5)] {
                options.max_iterations = max_iterations;
                let found = matcher
                    .align_with(scan, &guess(truth, distance_m, 0.0, rng), &options)
                    .unwrap();
                assert!(
                    !(found.is_localized() && is_wrong(&found.map_from_scan, truth)),
                    "{found:?}"
                );
            }
        }
    }
}

#[test]
fn the_callers_limits_bound_the_restarts() {
    let case = Case::street(1);
    let (matcher, (scan, truth)) = (case.matcher(Backend::Auto), &case.scans[0]);
    let bad = displaced(truth, Vector3::new(6.0, 2.0, 0.0), 120.0);
    let free = matcher.align(scan, &bad).unwrap();
    assert!(
        free.is_localized() && is_right(&free.map_from_scan, truth) && free.restarts > 2,
        "{free:?}"
    );
    for (max_restarts, time_limit, expected) in
        [(0, None, 0), (2, None, 2), (1000, Some(Duration::ZERO), 0)]
    {
        let mut options = AlignOptions::default();
        (options.max_restarts, options.time_limit) = (max_restarts, time_limit);
        let found = matcher.align_with(scan, &bad, &options).unwrap();
        assert_eq!((found.status, found.restarts), (Status::Lost, expected));
    }
}

/// The hall repeats every 2.3 m and is symmetric, and these scans lie mostly outside its map.
#[test]
fn the_halls_look_alikes_are_not_trusted() {
    let Some(data) = real_data() else { return };
    let case = Case::real(&data, "hall");
    let (matcher, rng) = (case.matcher(Backend::Auto), &mut Rng::new(3));
    for (index, (scan, truth)) in case.scans.iter().enumerate().skip(34).step_by(2) {
        for (scan, guess) in
            [(scan, guess(truth, 1.0, 180.0, rng)), (&half(scan, rng), guess(truth, 0.3, 1.0, rng))]
        {
            let found = matcher.align(scan, &guess).unwrap();
            assert!(
                !(found.is_localized() && is_wrong(&found.map_from_scan, truth)),
                "scan {index}: {found:?}"
            );
        }
    }
}

#[test]
fn half_a_room_is_not_trusted_turned_round() {
    let Some(data) = real_data() else { return };
    let case = Case::real(&data, "room-reversed");
    let (matcher, (scan, truth), rng) =
        (case.matcher(Backend::Auto), &case.scans[0], &mut Rng::new(4));
    for shift_m in [-5.0, 5.0].repeat(12) {
        let along = displaced(truth, truth.rotation * Vector3::x() * shift_m, 0.0);
        let found = matcher.align(&half(scan, rng), &guess(&along, 0.3, 1.0, rng)).unwrap();
        assert!(!(found.is_localized() && is_wrong(&found.map_from_scan, truth)), "{found:?}");
    }
}

#[test]
fn the_covariance_holds_the_error_of_real_sensors_that_see_mostly_road() {
    let Some(data) = real_data() else { return };
    let case = Case::real(&data, "side-lidar");
    let (matcher, rng) = (case.matcher(Backend::Auto), &mut Rng::new(1));
    let radius = |(scan, truth): &(_, Pose)| {
        ellipsoid_radius(&matcher.align(scan, &guess(truth, 0.3, 2.0, rng)).unwrap(), truth)
    };
    let mut radii: Vec<_> = case.scans.iter().map(radius).collect();
    radii.sort_by(f64::total_cmp);
    println!("errors as shares of the 95% ellipsoid's radius: {radii:.2?}");
    // An exact covariance has the median 0.65.
    assert!(radii[3] > 0.25 && radii[5] < 1.0, "{radii:?}");
}

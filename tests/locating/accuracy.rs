//! From a guess to the right pose.

use ndt_match::nalgebra::Vector3;
use ndt_match::sim::Rng;
use ndt_match::{AlignOptions, Backend, Matcher, Points, io};

use crate::common::cases::{Case, Pose, error, guess, is_right};
use crate::common::{backends, real_data};

/// A frame far from the origin, whose grid lies askew in the scene.
fn elsewhere() -> Pose {
    Pose::new(Vector3::new(-3217.3, 88_000.7, 412.9), Vector3::z() * 2.1)
}

fn successes(matcher: &Matcher, case: &Case, guesses: &[Pose]) -> usize {
    let (scan, truth) = &case.scans[0];
    let found = matcher.align_guesses(scan, guesses, &AlignOptions::default()).unwrap();
    found
        .iter()
        .filter(|found| found.is_localized() && is_right(&found.map_from_scan, truth))
        .count()
}

#[test]
fn a_simulated_street_is_found_from_near_and_far() {
    let case = Case::street(8);
    for backend in backends() {
        let (matcher, rng) = (case.matcher(backend), &mut Rng::new(1));
        for (scan, truth) in &case.scans {
            for (distance_m, angle_deg) in [(0.3, 1.0), (1.0, 10.0), (3.0, 30.0)] {
                let found = matcher.align(scan, &guess(truth, distance_m, angle_deg, rng)).unwrap();
                let (off_m, off_deg) = error(&found.map_from_scan, truth);
                assert!(
                    found.is_localized() && off_m < 0.03 && off_deg < 0.1,
                    "{off_m} m, {off_deg}°: {found:?}"
                );
            }
        }
    }
}

#[test]
fn raw_real_scans_are_found_in_any_frame() {
    let Some(data) = real_data() else { return };
    for name in ["hdl", "kitti07", "room"] {
        for frame in [Pose::identity(), elsewhere()] {
            let case = Case::real(&data, name).moved(&frame);
            for backend in backends() {
                let matcher = case.matcher(backend);
                for (kind, needed) in [("near", 99), ("mid", 99), ("far", 95)] {
                    let guesses =
                        io::read_poses(data.join(format!("{name}/guesses-{kind}.txt"))).unwrap();
                    let guesses: Vec<_> = guesses.iter().map(|guess| frame * guess).collect();
                    let count = successes(&matcher, &case, &guesses);
                    assert!(count >= needed, "{name}, {kind}, {backend}, {frame}: {count} of 100");
                }
            }
        }
    }
}

#[test]
fn hard_real_scans_are_found_from_near() {
    let Some(data) = real_data() else { return };
    for (name, rounds, needed_share) in [("corridor", 5, 1.0), ("utm", 5, 1.0), ("hall", 1, 0.95)] {
        let case = Case::real(&data, name);
        for backend in backends() {
            let (matcher, rng) = (case.matcher(backend), &mut Rng::new(2));
            let starts = rounds * case.scans.len();
            let right = case.scans.iter().cycle().take(starts).filter(|(scan, truth)| {
                let found = matcher.align(scan, &guess(truth, 0.3, 1.0, rng)).unwrap();
                found.is_localized() && is_right(&found.map_from_scan, truth)
            });
            let share = right.count() as f64 / starts as f64;
            assert!(share >= needed_share, "{name}, {backend}: {share}");
        }
    }
}

#[test]
fn utm_sized_coordinates_cost_no_precision() {
    let shift = Pose::translation(-640_000.0, 9_600_000.0, 3200.0);
    let real = real_data()
        .into_iter()
        .flat_map(|data| ["hdl", "kitti07", "room"].map(|name| Case::real(&data, name)));
    for case in real.chain([Case::street(1)]) {
        let (scan, truth) = &case.scans[0];
        let guess = guess(truth, 0.3, 1.0, &mut Rng::new(3));
        for backend in backends() {
            let here = case.matcher(backend).align(scan, &guess).unwrap();
            let there = case.moved(&shift).matcher(backend).align(scan, &(shift * guess)).unwrap();
            let (off_m, _) = error(&(shift * here.map_from_scan), &there.map_from_scan);
            assert!(off_m < 0.002, "{}, {backend}: {off_m} m", case.name);
        }
    }
}

#[test]
fn a_scan_in_map_coordinates_is_found_from_the_identity() {
    let case = Case::street(1).moved(&elsewhere());
    let (scan, truth) = &case.scans[0];
    let nearly = guess(truth, 0.5, 2.0, &mut Rng::new(4));
    for backend in backends() {
        let found =
            case.matcher(backend).align(&scan.transformed(&nearly), &Pose::identity()).unwrap();
        assert!(
            found.is_localized() && is_right(&(found.map_from_scan * nearly), truth),
            "{found:?}"
        );
    }
}

#[test]
fn the_thread_count_changes_nothing() {
    let case = Case::street(2);
    let answers = [1, 2, 5].map(|threads| {
        let mut config = crate::common::cases::config(Backend::Cpu);
        config.threads = Some(threads);
        let (matcher, rng) = (Matcher::new(&case.map, &config).unwrap(), &mut Rng::new(5));
        let scans = case.scans.iter().zip([0.3, 6.0]);
        let scans: Vec<_> = scans
            .map(|((scan, truth), off_m)| {
                (Points::from(scan), guess(truth, off_m, 15.0 * off_m, rng))
            })
            .collect();
        let found =
            matcher.align_scans(&scans, &AlignOptions::default()).into_iter().map(Result::unwrap);
        found
            .map(|found| (found.map_from_scan, found.covariance, found.measures, found.restarts))
            .collect::<Vec<_>>()
    });
    assert!(answers[0][1].3 > 0, "the second scan should take restarts");
    assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:?}");
}

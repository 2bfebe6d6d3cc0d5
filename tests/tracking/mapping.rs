//! Making maps: by given poses, and by LiDAR odometry.

use std::sync::LazyLock;

use ndt_match::nalgebra::Translation3;
use ndt_match::recording::Recording;
use ndt_match::sim::{self, Conditions, Drive, Lidar, Scene, Thing, Trip};
use ndt_match::{Backend, Doubt, Error, Mapper, MapperOptions, Matcher, Sweep, Trajectory, io};

use crate::common::cases::{Pose, config, error};
use crate::common::mapping::*;
use crate::common::real_data;

const LIDAR: Lidar = Lidar { columns: 512, ..Lidar::RINGS_32 };

static DRIVE: LazyLock<Drive> = LazyLock::new(|| Drive {
    speed_m_s: 12.0,
    surge_m_s: 2.0,
    cars_per_km: 40.0,
    ..Drive::new(Scene::street(3).with_kerbs(), LIDAR, 3)
});
static SWEEPS: LazyLock<Vec<sim::Sweep>> = LazyLock::new(|| sweeps(&DRIVE));

fn doubts(map: &ndt_match::MadeMap) -> Vec<Doubt> {
    map.stretches().iter().map(|stretch| stretch.doubt).collect()
}

#[test]
fn what_moved_goes_and_poles_and_kerbs_stay_and_another_drive_is_localized() {
    let [map, all] = [false, true].map(|keep_moved| {
        make_map(&SWEEPS, |it| (it.poses, it.keep_moved) = (Some(true_poses(&SWEEPS)), keep_moved))
    });
    assert_eq!(doubts(&map), []);
    let [kept, seen] = [&map, &all].map(|it| census(it, &DRIVE.scene));
    let points = map.cloud.points().len() as f64;
    assert!(seen[&None] > 0.03 * points && kept[&None] < 0.015 * points, "{kept:?} of {seen:?}");
    for thing in [Thing::Pole, Thing::Kerb] {
        assert!(kept[&Some(thing)] > 0.95 * seen[&Some(thing)], "{kept:?} of {seen:?}");
    }
    let later = sweeps(&Drive::new(DRIVE.scene.clone(), LIDAR, 4));
    let tracked = track(Matcher::new(&map.cloud, &config(Backend::Cpu)).unwrap(), &later);
    for (tracked, sweep) in tracked.iter().zip(&later).skip(1) {
        let off_m = error(&tracked.map_from_vehicle, &sweep.map_from_sensor).0;
        assert!(tracked.alignment.is_localized() && off_m < 0.05, "{off_m} m: {tracked:?}");
    }
}

#[test]
fn odometry_drifts_by_under_a_fifth_of_a_percent_whatever_the_threads() {
    let [alone, shared] = [1, 3].map(|threads| make_map(&SWEEPS, |it| it.threads = Some(threads)));
    assert!(alone == shared && doubts(&alone).is_empty());
    assert!(error(&alone.scans[0].map_from_vehicle, &Pose::identity()).0 < 1e-6);
    let drift_m =
        worst_drift_m(&alone, &Vec::from_iter(SWEEPS.iter().map(|it| it.map_from_sensor)));
    assert!(drift_m < 0.002 * DRIVE.scene.length_m(), "{drift_m} m");
}

#[test]
fn a_sparse_sensor_starts_level() {
    for seed in [6, 9, 10] {
        let drive =
            Drive { cars_per_km: 0.0, ..Drive::new(Scene::town(seed), Lidar::RINGS_16, seed) };
        let recorded = Vec::from_iter((0..10).map(|index| drive.sweep(13 * seed as usize + index)));
        let last =
            recorded[0].map_from_sensor * make_map(&recorded, |_| {}).scans[9].map_from_vehicle;
        let off_deg = error(&last, &recorded[9].map_from_sensor).1;
        // 0.29° is a drift of 0.5%. Rings that lock onto each other give 0.28 to 0.58°.
        assert!(off_deg < 0.2, "{seed}: {off_deg}°");
    }
}

#[test]
fn real_drives_drift_less_than_by_kiss_icp_with_stamps_and_without() {
    let Some(data) = real_data() else { return };
    // KISS-ICP 1.3 gives 0.059 m for kaist, and metres for hall: see benches/odometry.py.
    for (name, limit_m) in [("field/kaist", 0.05), ("hall", 0.1)] {
        let truths = io::read_trajectory(data.join(name).join("poses.tum")).unwrap();
        for is_stamped in [true, false] {
            let mut mapper = Mapper::new(&MapperOptions::default()).unwrap();
            let scans =
                Recording::open(data.join(name).join("scans"), &Default::default()).unwrap();
            for (scan, (time_s, _)) in scans.map(Result::unwrap).zip(&truths) {
                let stamp_s = if is_stamped { *time_s } else { scan.time_s };
                mapper.add(&[Sweep::from_cloud(&scan.cloud, stamp_s)]).unwrap();
            }
            let map = mapper.finish().unwrap();
            let pairs = map.scans.iter().zip(&truths);
            let squares = pairs.map(|(scan, truth)| {
                error(&(truths[0].1 * scan.map_from_vehicle), &truth.1).0.powi(2)
            });
            let rms_m = (squares.sum::<f64>() / truths.len() as f64).sqrt();
            assert!(rms_m < limit_m && doubts(&map).is_empty(), "{name}: {rms_m} m");
        }
    }
}

#[test]
fn a_tunnel_is_named_as_weak_and_its_traffic_is_not_followed() {
    let drive = Drive::new(Scene::street_into_tunnel(1), LIDAR, 1);
    let recorded = &sweeps(&drive)[40..190];
    let map = make_map(recorded, |_| {});
    assert_eq!(doubts(&map), [Doubt::Weak]);
    assert!(drive.distance_at_time(map.stretches()[0].first.time_s) > 150.0);
    let drift_m =
        worst_drift_m(&map, &Vec::from_iter(recorded.iter().map(|it| it.map_from_sensor)));
    assert!(drift_m < 5.0, "{drift_m} m");
}

#[test]
fn wheels_carry_odometry_along_a_tunnel() {
    let mut trip = plain_trip(76, Conditions::IDEAL);
    trip.aids.wheels = Trip::new(76).aids.wheels;
    let (_, drift_m, distance_m) = map_trip(&trip);
    assert!(drift_m < 0.02 * distance_m, "{drift_m} of {distance_m} m: {trip}");
}

#[test]
fn a_scan_of_another_place_is_named_and_left_out() {
    let mut recorded = SWEEPS[..20].to_vec();
    recorded[10].points = Drive::new(Scene::room(1), LIDAR, 1).sweep(0).points;
    let map = make_map(&recorded, |it| it.keep_moved = true);
    assert_eq!((doubts(&map), map.scans[10].doubt), (vec![Doubt::Lost], Some(Doubt::Lost)));
    assert!(error(&map.scans[19].map_from_vehicle, &recorded[19].map_from_sensor).0 < 0.15);
}

#[test]
fn wrong_poses_never_smear_a_map_in_silence() {
    type Mistake = fn(&sim::Sweep) -> Pose;
    let mistakes: [(_, Mistake); 3] = [
        ("inverted", |it| it.map_from_sensor.inverse()),
        ("another frame's", |it| it.map_from_sensor * Pose::rotation([0.0, 0.0, 0.3].into())),
        ("in feet", |it| {
            Translation3::from(2.28 * it.map_from_sensor.translation.vector) * it.map_from_sensor
        }),
    ];
    for (name, pose) in mistakes {
        let poses =
            Trajectory::new(SWEEPS.iter().map(|it| (it.stamp_s, pose(it))).collect()).unwrap();
        let map = make_map(&SWEEPS[..25], |it| it.poses = Some(poses));
        assert!(doubts(&map).contains(&Doubt::Misfit), "{name}");
    }
}

#[test]
fn a_second_pass_that_misses_the_first_is_named() {
    for (shift_m, is_named) in [(0.0, false), (1.0, true)] {
        let again = SWEEPS[..110].iter().rev().skip(1).enumerate().map(|(index, it)| {
            // Back along the street, drifting aside as a SLAM that closes no loop does.
            let aside = Translation3::new(0.0, shift_m * (index as f64 / 60.0).min(1.0), 0.0);
            (it, aside * it.map_from_sensor)
        });
        let passes = SWEEPS[..110].iter().map(|it| (it, it.map_from_sensor)).chain(again);
        let (scans, poses): (Vec<_>, Vec<_>) = passes
            .map(|(it, pose)| (DRIVE.scene.scan(&LIDAR, &it.map_from_sensor, 1), pose))
            .unzip();
        let mut options = MapperOptions::default();
        options.poses = Some(
            Trajectory::new((0..).map(|it| 0.1 * f64::from(it)).zip(poses).collect()).unwrap(),
        );
        let mut mapper = Mapper::new(&options).unwrap();
        for (index, scan) in scans.iter().enumerate() {
            mapper.add(&[Sweep::new(scan, 0.1 * index as f64)]).unwrap();
        }
        let doubts = doubts(&mapper.finish().unwrap());
        assert!(
            if is_named { doubts.contains(&Doubt::Conflict) } else { doubts.is_empty() },
            "{doubts:?}"
        );
    }
}

#[test]
fn a_long_stop_beside_a_car_does_not_outweigh_the_drive() {
    let (street, mut waiting) = (Scene::street(3), Scene::street(3));
    waiting.add_car(6.0, 3.3);
    let places_m = std::iter::repeat_n(0.0, 300).chain((1..30).map(f64::from));
    let poses = Vec::from_iter(
        (0..).map(|it| 0.1 * f64::from(it)).zip(places_m.map(|at_m| street.pose_at(at_m))),
    );
    let mut options = MapperOptions::default();
    options.poses = Some(Trajectory::new(poses.clone()).unwrap());
    let mut mapper = Mapper::new(&options).unwrap();
    for (seed, (time_s, pose)) in (0..).zip(&poses) {
        let scan = if seed < 300 { &waiting } else { &street }.scan(&LIDAR, pose, seed);
        mapper.add(&[Sweep::new(&scan, *time_s)]).unwrap();
    }
    let map = mapper.finish().unwrap();
    let left = census(&map, &street).get(&None).copied().unwrap_or_default();
    assert!(
        map.removed_points > 100 && left < 0.25 * map.removed_points as f64,
        "{left} of {}",
        map.removed_points
    );
}

#[test]
fn bad_input_is_refused_and_the_mapper_goes_on() {
    let mut options = MapperOptions::default();
    options.poses = Some(true_poses(&SWEEPS[..3]));
    assert!(matches!(Mapper::new(&options).unwrap().finish(), Err(Error::EmptyMap(_))));
    let mut mapper = Mapper::new(&options).unwrap();
    for (points, stamp_s, cause) in [
        (vec![[f32::NAN; 3], [0.0; 3]], 0.0, "no usable point"),
        (vec![[1e30; 3], [5e3; 3]], 0.0, "`range_m`"),
        (vec![[1.0; 3]], 50.0, "no pose covers"),
        (vec![[1.0; 3]], f64::NAN, "stamp"),
    ] {
        let message = mapper.add(&[Sweep::new(&points, stamp_s)]).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(mapper.add(&[]).is_err());
    mapper.add(&[timed(&SWEEPS[1])]).unwrap();
    let map = mapper.finish().unwrap();
    assert_eq!((map.scans.len(), map.leaf_m), (1, 0.2));
    options.leaf_m = Some(f64::NAN);
    assert!(Mapper::new(&options).is_err() && Trajectory::new(Vec::new()).is_err());
}

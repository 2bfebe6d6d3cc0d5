use nalgebra::{Point3, UnitQuaternion, Vector3};

use super::super::{Conditions, Drive, Family, Lidar, Rng, Scene, Sensor, Site};
use super::course::{Gait, is_clear};
use super::trip::Arrival;
use super::*;

fn drive(family: Family, sensor: Sensor) -> SiteDrive {
    SiteDrive::new(Site::new(family, 1, Conditions::IDEAL), sensor, 1)
}

#[test]
fn drives_are_plausible_and_keep_clear_of_solids_and_traffic() {
    let (mut turned, mut stopped, mut in_traffic) = (0, 0, 0);
    for drive in (0..180).map(|seed| Trip::new(seed).drive) {
        let (family, solids) = (drive.site.family, &drive.site.storeys[drive.level].present);
        let gait = Gait::of(family);
        let at = |time_s: f64| drive.pose_at_time(time_s).translation.vector.xy();
        let speed_m_s = |time_s: f64| (at(time_s + 0.01) - at(time_s)).norm() / 0.01;
        for time_s in (0..2 * drive.sweep_count()).map(|step| step as f64 * 0.05) {
            let (place, _) = drive.course.at(time_s);
            let moving = Vec::from_iter(drive.traffic.iter().flat_map(|it| it.solids_at(time_s)));
            assert!([solids, &moving].iter().all(|it| is_clear(place, 0.8 * gait.radius_m, it)));
            let push_m_s2 =
                (at(time_s + 0.01) + at(time_s - 0.01) - 2.0 * at(time_s)).norm() / 1e-4;
            assert!(push_m_s2 < if gait.is_car { 4.0 } else { 2.0 }, "{family:?} {push_m_s2}");
            assert!(speed_m_s(time_s) < 1.01 * gait.speeds_m_s[1], "{family:?}");
        }
        let yaw = |time_s| drive.course.at(time_s).0.yaw;
        turned += usize::from(drive.course.moments_s().any(|s| (yaw(s) - yaw(0.0)).abs() > 1.0));
        stopped += usize::from(drive.course.moments_s().any(|s| s > 2.0 && speed_m_s(s) < 0.1));
        in_traffic += usize::from(!drive.traffic.is_empty());
        assert!(drive.sweep_count() >= 70);
    }
    assert!(turned > 50 && stopped > 30 && in_traffic > 50, "{turned} {stopped} {in_traffic}");
}

#[test]
fn a_faultless_imu_integrates_back_to_the_trajectory() {
    let mut imu = Imu::drawn(&mut Rng::new(1));
    (imu.gyro_rad_s, imu.accelerometer_m_s2) = Default::default();
    let (mount, aids) = (imu.vehicle_from_imu, Aids { imu: Some(imu), ..Aids::default() });
    let car = drive(Family::CarPark, Sensor::Rings16);
    let hand = drive(Family::Rooms, Sensor::Rings16).handheld();
    let road = Drive { surge_m_s: 3.0, ..Drive::new(Scene::street(1), Lidar::RINGS_16, 1) };
    let truths: [Trajectory<'_>; 3] =
        [&|s| car.pose_at_time(s), &|s| hand.pose_at_time(s), &|s| road.pose_at_time(s)];
    for truth in truths {
        let at = |time_s: f64| truth(time_s) * mount;
        let samples = aids.samples(truth, 2.0..6.0, 1);
        let step_s = samples[1].time_s() - samples[0].time_s();
        // Each sample stands for the step around it.
        let start_s = samples[0].time_s() - step_s / 2.0;
        let mut pose = at(start_s);
        let mut velocity =
            (at(start_s + 0.01).translation.vector - at(start_s - 0.01).translation.vector) / 0.02;
        for sample in &samples {
            let Sample::Imu(sample) = sample else { unreachable!() };
            let half = UnitQuaternion::new(sample.angular_velocity_rad_s * step_s / 2.0);
            let push =
                pose.rotation * half * sample.acceleration_m_s2.unwrap() - 9.80665 * Vector3::z();
            pose.translation.vector += (velocity + push * step_s / 2.0) * step_s;
            velocity += push * step_s;
            pose.rotation *= half * half;
        }
        let error = at(start_s + samples.len() as f64 * step_s).inv_mul(&pose);
        assert!(error.translation.vector.norm() < 0.1 && error.rotation.angle() < 0.005, "{error}");
    }
}

#[test]
fn odometry_is_planar_and_near_the_truth() {
    let car = drive(Family::CarPark, Sensor::Rings16);
    let aids = Aids { wheels: Some(Wheels::drawn(&mut Rng::new(1))), ..Aids::default() };
    let [Sample::Odometry(first), .., Sample::Odometry(last)] =
        aids.samples(&|s| car.pose_at_time(s), 0.0..10.0, 1)[..]
    else {
        unreachable!()
    };
    let measured = first.odom_from_vehicle.inv_mul(&last.odom_from_vehicle);
    let error =
        car.pose_at_time(first.time_s).inv_mul(&car.pose_at_time(last.time_s)).inv_mul(&measured);
    assert!((0.01..1.5).contains(&error.translation.vector.norm()), "{error}");
    assert_eq!(measured.translation.z, 0.0);
}

#[test]
fn a_sweep_lies_on_the_floor_only_when_deskewed() {
    let hand = drive(Family::Rooms, Sensor::Rings32).handheld();
    let (sweep, site_from_map) = (hand.sweep(3), hand.site.map_from_site.inverse());
    let lowest_m = |points: Vec<[f32; 3]>| {
        let z_m = |point| (site_from_map * sweep.map_from_sensor * Point3::from(point).cast()).z;
        points.into_iter().map(z_m).fold(f64::INFINITY, f64::min)
    };
    assert!(lowest_m(hand.deskewed(&sweep)).abs() < 0.05);
    assert!(lowest_m(sweep.points.iter().map(|&[x, y, z, _]| [x, y, z]).collect()) < -0.1);
}

#[test]
fn events_drop_sweeps_and_step_their_stamps() {
    let event = |kind, time_s, size_s| Event { kind, time_s, size_s };
    let events = vec![event(EventKind::Gap, 0.15, 0.2), event(EventKind::ClockStep, 0.45, -0.5)];
    let stamps_ms =
        Trip { events, ..Trip::new(0) }.arrivals().into_iter().filter_map(|it| match it {
            Arrival::Sweep { stamp_s, .. } => Some(((stamp_s - 1000.0) * 1e3).round()),
            Arrival::Sample(_) => None,
        });
    assert_eq!(Vec::from_iter(stamps_ms.take(5)), [0.0, 100.0, 400.0, 0.0, 100.0]);
}

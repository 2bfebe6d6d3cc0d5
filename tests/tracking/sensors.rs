//! Tracking with an IMU and wheels, and through lift rides and steps of the clock.

use std::sync::Arc;

use ndt_match::sim::{
    Aids, Conditions, Drive, Event, EventKind, Family, Imu, Lidar, Outcome, Rng, Sample, Scene,
    Sensor, Site, SiteDrive, Sweep, Trip, Wheels,
};
use ndt_match::{Backend, Matcher, ReasonCode, Start, Status, Tracker};

use crate::common::cases::{Pose, config, error};
use crate::{Step, assert_followed, assert_none, timed, tracker};

pub fn matcher(map: &[[f32; 3]]) -> Arc<Matcher> {
    Arc::new(Matcher::new(map, &config(Backend::Cpu)).unwrap())
}

pub fn site_drive(family: Family, seed: u64, sensor: Sensor) -> SiteDrive {
    SiteDrive::new(Site::new(family, seed, Conditions::IDEAL), sensor, 1)
}

pub fn aids(has_imu: bool, has_wheels: bool) -> Aids {
    let rng = &mut Rng::new(1);
    let (imu, mut wheels) = (Imu::drawn(rng), Wheels::drawn(rng));
    wheels.scale = 1.015;
    Aids { imu: has_imu.then_some(imu), wheels: has_wheels.then_some(wheels), gnss: None }
}

/// Tracks each sweep, given with the vehicle's true pose, after the samples up to its end.
pub fn follow_aided(
    tracker: &mut Tracker,
    samples: &[Sample],
    sweeps: impl Iterator<Item = (Pose, Sweep)>,
) -> Vec<Step> {
    let mut samples = samples.iter().peekable();
    let step = |(truth, sweep): (Pose, Sweep)| {
        while let Some(sample) = samples.next_if(|it| it.time_s() <= sweep.stamp_s + 0.1) {
            sample.push_to(tracker).unwrap();
        }
        Step { tracked: tracker.track(&timed(&sweep)).unwrap(), truth }
    };
    sweeps.map(step).collect()
}

pub fn replay(trip: &Trip, matcher: &Arc<Matcher>) -> Vec<Step> {
    let outcomes = trip.replay(Tracker::new(matcher.clone(), &trip.options()).unwrap());
    let step = |Outcome { tracked, truth, .. }| Step { tracked, truth };
    outcomes.map(Result::unwrap).map(step).collect()
}

#[test]
fn an_imu_and_wheels_carry_the_pose_through_a_bare_tunnel() {
    let scene = Scene::street_into_tunnel(1);
    let (matcher, tunnel_m) = (matcher(&scene.map(0.4, 1)), scene.tunnel_m().unwrap());
    let drive = Drive { surge_m_s: 3.0, ..Drive::new(scene, Lidar::RINGS_16, 1) };
    let aids = aids(true, true);
    let samples = aids.samples(&|time_s| drive.pose_at_time(time_s), -0.2..30.0, 1);
    let start = Start::Guess(drive.pose_at_time(0.0));
    let sweeps = (0..)
        .map(|index| drive.sweep(index))
        .take_while(|sweep| drive.distance_at_time(sweep.stamp_s) < tunnel_m.end)
        .map(|sweep| (drive.pose_at_time(sweep.stamp_s), sweep));
    let steps = follow_aided(&mut tracker(&matcher, start, |it| aids.mount(it)), &samples, sweeps);

    assert_none(&steps, Step::is_wrongly_trusted);
    let depth_m = |step: &Step| drive.distance_at_time(step.tracked.time_s) - tunnel_m.start;
    assert_none(&steps, |step| {
        (130.0..200.0).contains(&depth_m(step))
            && step.tracked.alignment.status != Status::Degenerate
    });
    let last = steps.last().unwrap();
    assert!(last.error_m() < 1.0, "{last:?}");
    let Step { tracked, truth } = last.clone();
    let outcome = Outcome { index: 0, tracked, truth, from_truth: None };
    assert!(outcome.is_inside(false), "{last:?}{}", last.tracked.covariance);
}

#[test]
fn with_an_imu_a_swinging_handheld_sensor_is_never_lost() {
    let drive = site_drive(Family::Rooms, 1, Sensor::Rings16).handheld();
    let matcher = matcher(&drive.map());
    let [steps, unaided] = [true, false].map(|has_imu| {
        replay(
            &Trip { drive: drive.clone(), aids: aids(has_imu, false), events: Vec::new(), seed: 1 },
            &matcher,
        )
    });
    let turned_deg = |steps: &[Step]| {
        steps.iter().map(|it| error(&it.tracked.map_from_vehicle, &it.truth).1).sum::<f64>()
            / steps.len() as f64
    };
    let (aided_deg, unaided_deg) = (turned_deg(&steps), turned_deg(&unaided));
    assert!(steps.len() >= 100 && 3.0 * aided_deg < unaided_deg, "{aided_deg}° and {unaided_deg}°");
    assert_none(&steps, |it| {
        it.is_wrongly_trusted() || it.tracked.alignment.status == Status::Lost
    });
}

#[test]
fn after_a_lift_ride_the_old_floor_is_not_trusted() {
    // Here a match from the old floor is `localized` on it.
    let below = site_drive(Family::StoreyedCarPark, 2, Sensor::Rings16).parked().on_storey(0);
    let (above, matcher) = (below.on_storey(1), matcher(&below.map()));
    for aids in [aids(false, false), aids(false, true)] {
        let mut tracker = tracker(&matcher, Start::Guess(below.pose_at_time(0.0)), |options| {
            options.vehicle_from_sensor = below.vehicle_from_sensor();
        });
        let samples = aids.samples(&|time_s| below.pose_at_time(time_s), -0.2..23.0, 1);
        let sweeps = (0..10).chain(210..215).map(|index| {
            let drive = if index < 10 { &below } else { &above };
            (drive.pose_at_time(0.0), drive.sweep(index))
        });
        let steps = follow_aided(&mut tracker, &samples, sweeps);
        assert_followed(&steps[5..10], 0.15);
        assert_none(&steps, Step::is_wrongly_trusted);
    }
}

#[test]
fn a_step_of_the_clock_does_not_move_the_pose_to_another_niche() {
    // Its niches are deep enough to hold the pose.
    let drive = site_drive(Family::Tunnel, 3, Sensor::Rings32);
    let matcher = matcher(&drive.map());
    let step = |time_s, size_s| Event { kind: EventKind::ClockStep, time_s, size_s };
    for sizes_s in [[0.2, -1.0], [1.0, -0.2], [0.7, -0.7]] {
        // Wheels give the speed at the start, and no help after that.
        let alone = Event { kind: EventKind::OdometryOut, time_s: 1.5, size_s: 60.0 };
        let events = vec![alone, step(2.05, sizes_s[0]), step(5.05, sizes_s[1])];
        let trip = Trip { drive: drive.clone(), aids: aids(false, true), events, seed: 1 };
        let steps = replay(&trip, &matcher);
        assert!(steps[..20].iter().any(Step::is_localized), "{steps:?}");
        assert_none(&steps, Step::is_wrongly_trusted);
    }
}

/// The first `scans` of a trip of the `drives` benchmark.
fn replay_seed(seed: u64, scans: usize) -> Vec<Step> {
    let trip = Trip::new(seed);
    let tracker = Tracker::new(matcher(&trip.drive.map()), &trip.options()).unwrap();
    let step = |Outcome { tracked, truth, .. }| Step { tracked, truth };
    trip.replay(tracker).take(scans).map(Result::unwrap).map(step).collect()
}

#[test]
fn wheels_that_lag_by_a_second_do_not_carry_a_trusted_pose_along_a_tunnel() {
    // The LiDAR's clock alone steps back at scan 50, and the vehicle then brakes between two niches.
    let steps = replay_seed(500_656, 90);
    assert!(steps[50..].iter().any(Step::is_localized), "{steps:?}");
    assert_none(&steps, Step::is_wrongly_trusted);
}

#[test]
fn a_prediction_that_scans_contradict_does_not_confirm_a_look_alike() {
    // Cars that have moved mislead the speed, and the prediction falls behind, towards the last bay.
    let steps = replay_seed(500_087, 22);
    let code = |step: &Step| step.tracked.alignment.reason_code;
    assert!(steps.iter().any(|it| code(it) == Some(ReasonCode::ImplausibleMotion)), "{steps:?}");
    assert_none(&steps, Step::is_wrongly_trusted);
}

//! Sensors that are set up wrongly, or give nonsense: each is named, and the scans still lead.

use ndt_match::nalgebra::{Matrix3, Translation3, UnitQuaternion, Vector2, Vector3};
use ndt_match::sim::{Family, Sample, Sensor};
use ndt_match::{ImuSample, OdometrySample, PositionFix, Start, TrackerOptions};

use crate::common::cases::Pose;
use crate::pace::{DRIVE, MATCHER, follow};
use crate::sensors::{aids, follow_aided, matcher, site_drive};
use crate::{Step, assert_followed, assert_none, timed, tracker};

fn warnings(steps: &[Step]) -> Vec<String> {
    steps.iter().flat_map(|step| step.tracked.sensor_warnings.clone()).collect()
}

#[test]
fn a_wrong_unit_mounting_or_clock_of_the_imu_is_named_once() {
    let (drive, aids) =
        (site_drive(Family::Rooms, 1, Sensor::Rings16).handheld(), aids(true, false));
    let (matcher, sweeps) =
        (matcher(&drive.map()), Vec::from_iter((0..25).map(|index| drive.sweep(index))));
    type Mistake = fn(&mut ImuSample, &mut TrackerOptions);
    let mistakes: [(Mistake, &str); 6] = [
        (|_, _| (), ""),
        (|imu, _| imu.angular_velocity_rad_s *= 1f64.to_degrees(), "in degrees"),
        (|imu, _| imu.acceleration_m_s2 = imu.acceleration_m_s2.map(|it| it / 9.8), "in g"),
        (
            |_, options| {
                options.vehicle_from_imu.rotation = UnitQuaternion::from_euler_angles(3.1, 0.0, 0.0)
                    * options.vehicle_from_imu.rotation
            },
            "contradicts gravity",
        ),
        (|imu, _| imu.time_s -= 0.3, "on one clock"),
        (|imu, _| imu.time_s -= 1000.0, "s behind the scans"),
    ];
    for (mistake, words) in mistakes {
        let mut samples = aids.samples(&|time_s| drive.pose_at_time(time_s), -0.2..3.0, 1);
        let mut tracker = tracker(&matcher, Start::Guess(drive.pose_at_time(0.0)), |options| {
            options.vehicle_from_sensor = drive.vehicle_from_sensor();
            aids.mount(options);
            mistake(&mut ImuSample::new(0.0, Vector3::zeros(), None), options);
        });
        let mut steps = Vec::new();
        for sweep in &sweeps {
            let due = samples.partition_point(|it| it.time_s() <= sweep.stamp_s + 0.1);
            for sample in samples.drain(..due) {
                let Sample::Imu(mut imu) = sample else { continue };
                mistake(&mut imu, &mut TrackerOptions::default());
                tracker.push_imu(&imu).unwrap();
            }
            steps.push(Step {
                tracked: tracker.track(&timed(sweep)).unwrap(),
                truth: drive.pose_at_time(sweep.stamp_s),
            });
        }
        let told = warnings(&steps);
        assert_eq!(
            told.iter().filter(|it| it.contains(words)).count(),
            usize::from(!words.is_empty()),
            "{words}: {told:?}{steps:?}"
        );
        assert!(!steps.iter().any(Step::is_wrongly_trusted), "{words}: {steps:?}");
        assert!(
            steps[15..].iter().filter(|it| it.is_localized()).count() >= 7,
            "{words}: {steps:?}"
        );
    }
}

#[test]
fn odometry_that_runs_backwards_is_named_and_one_that_jumps_does_no_harm() {
    type Change = fn(f64, Pose) -> Pose;
    let changes: [(Change, usize); 3] = [
        (|_, pose| pose.inverse(), 1),
        (
            |time_s, pose| {
                Translation3::new(if time_s > 0.83 { 1.5 } else { 0.0 }, 0.0, 0.0) * pose
            },
            0,
        ),
        (
            |time_s, pose| {
                Translation3::new(if time_s > 0.83 { 1e300 } else { 0.0 }, 0.0, 0.0) * pose
            },
            1,
        ),
    ];
    for (change, faults) in changes {
        let times_s = (0..120).map(|tick| 0.02 * f64::from(tick));
        let sample = |time_s| {
            Sample::Odometry(OdometrySample::new(
                time_s,
                change(time_s, DRIVE.pose_at_time(time_s)),
            ))
        };
        let mut tracker = tracker(&MATCHER, Start::Guess(DRIVE.pose_at_time(0.0)), |_| {});
        let steps = follow(&mut tracker, &Vec::from_iter(times_s.map(sample)), 22);
        assert!(!steps.iter().any(Step::is_wrongly_trusted), "{steps:?}");
        assert_followed(&steps[18..], 0.15);
        let told = warnings(&steps);
        assert!(
            told.len() == faults && told.iter().all(|it| it.contains("odometry disagrees")),
            "{told:?}"
        );
    }
}

#[test]
fn wild_fixes_are_rejected_and_named_if_they_last() {
    for (wild_s, faults) in [(0.75..0.85, 0), (0.75..9.0, 1)] {
        let fix = |tick: u32| {
            let time_s = 0.2 * f64::from(tick);
            let off_m = Vector2::y() * if wild_s.contains(&time_s) { 80.0 } else { 2.0 };
            Sample::Fix(PositionFix::new(
                time_s,
                DRIVE.pose_at_time(time_s).translation.vector.xy() + off_m,
            ))
        };
        let mut tracker = tracker(&MATCHER, Start::Guess(DRIVE.pose_at_time(0.0)), |_| {});
        let sweeps = (0..16).map(|index| DRIVE.sweep(index)).map(|it| (it.map_from_sensor, it));
        let steps = follow_aided(&mut tracker, &Vec::from_iter((0..9).map(fix)), sweeps);
        assert_followed(&steps[1..], 0.1);
        assert_eq!(
            warnings(&steps).iter().filter(|it| it.contains("fixes lie far")).count(),
            faults
        );
    }
}

#[test]
fn bad_samples_are_errors_and_absurd_ones_leave_the_tracker_going() {
    let mut tracker = tracker(&MATCHER, Start::Guess(DRIVE.pose_at_time(0.0)), |_| {});
    let mut negative = ImuSample::new(0.0, Vector3::zeros(), None);
    negative.acceleration_covariance = -Matrix3::identity();
    for (sample, word) in [
        (Sample::Imu(negative), "covariance"),
        (Sample::Imu(ImuSample::new(0.0, Vector3::repeat(f64::NAN), None)), "NaN"),
        (Sample::Odometry(OdometrySample::new(f64::INFINITY, Pose::identity())), "stamp"),
        (Sample::Fix(PositionFix::new(0.0, Vector2::repeat(1e30))), "fix"),
    ] {
        let message = sample.push_to(&mut tracker).unwrap_err().to_string();
        assert!(message.contains(word), "{message}");
    }
    assert!(tracker.track_set(&[], &mut |_| std::ops::ControlFlow::Continue(())).is_err());

    let huge = Vector3::repeat(9e8);
    let absurd =
        (0..100).map(|tick| Sample::Imu(ImuSample::new(0.01 * f64::from(tick), huge, Some(huge))));
    let steps = follow(&mut tracker, &Vec::from_iter(absurd), 6);
    assert_followed(&steps[1..], 0.15);
    for time_s in [f64::MAX, f64::MIN, 1e6] {
        let far = tracker.estimate_at(time_s).unwrap().unwrap();
        assert!(far.covariance.iter().all(|it| it.is_finite()) && far.covariance[(0, 0)] > 1e3);
    }
    assert_none(&steps, Step::is_wrongly_trusted);
}

#[test]
fn odometry_that_sticks_or_restarts_does_not_carry_the_pose_to_a_look_alike() {
    let mut tracker = tracker(&MATCHER, Start::Guess(DRIVE.pose_at_time(0.0)), |_| {});
    let step = |index: usize| {
        let (sweep, held) = (DRIVE.sweep(index), if index > 8 { index / 2 * 2 } else { index });
        let odometry = DRIVE.pose_at_time(0.1 * held as f64);
        Step {
            tracked: tracker.track(&timed(&sweep).with_odometry(odometry)).unwrap(),
            truth: sweep.map_from_sensor,
        }
    };
    let steps = Vec::from_iter((0..20).map(step));
    assert_none(&steps, Step::is_wrongly_trusted);
    assert!(steps[9..].iter().any(Step::is_localized), "{steps:?}");

    let drive = site_drive(Family::Warehouse, 3, Sensor::Rings16);
    let mut tracker =
        crate::tracker(&matcher(&drive.map()), Start::Guess(drive.pose_at_time(0.0)), |options| {
            options.vehicle_from_sensor = drive.vehicle_from_sensor();
        });
    let sample = |tick: u32| {
        let (time_s, origin_s) = (0.02 * f64::from(tick), if tick < 100 { 0.0 } else { 2.0 });
        Sample::Odometry(OdometrySample::new(
            time_s,
            drive.pose_at_time(origin_s).inv_mul(&drive.pose_at_time(time_s)),
        ))
    };
    let sweeps =
        (0..30).map(|index| drive.sweep(index)).map(|it| (drive.pose_at_time(it.stamp_s), it));
    let steps = follow_aided(&mut tracker, &Vec::from_iter((0..160).map(sample)), sweeps);
    assert_none(&steps, Step::is_wrongly_trusted);
    assert_followed(&steps[25..], 0.15);
}

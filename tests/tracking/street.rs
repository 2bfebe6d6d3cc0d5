//! The tracker's options and its handling of odd input, on a short drive.

use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ndt_match::nalgebra::Translation3;
use ndt_match::sim::{self, Drive, Lidar, Scene};
use ndt_match::{
    Backend, Error, Matcher, PointTimes, Start, Status, Sweep, TimeScalar, Tracker, TrackerOptions,
};

use crate::common::cases::{Pose, config, is_within};
use crate::{Step, assert_followed, assert_none, follow, timed, tracker};

pub static MAP: LazyLock<Vec<[f32; 3]>> = LazyLock::new(|| Scene::street(1).map(0.4, 1));
/// 2 m apart, from 40 m along the street.
pub static SWEEPS: LazyLock<Vec<sim::Sweep>> = LazyLock::new(|| {
    let drive = Drive::new(Scene::street(1), Lidar::RINGS_16, 1);
    (20..40).map(|index| drive.sweep(index)).collect()
});
static MATCHER: LazyLock<Arc<Matcher>> =
    LazyLock::new(|| Arc::new(Matcher::new(&*MAP, &config(Backend::Cpu)).unwrap()));

fn first_pose() -> Start {
    Start::Guess(SWEEPS[0].map_from_sensor)
}

fn plain() -> Tracker {
    tracker(&MATCHER, first_pose(), |_| {})
}

#[test]
fn each_spelling_of_point_time_gives_the_same_trajectory() {
    const EPOCH_S: f64 = 1_713_492_677.0;
    type Spell = fn(f64, f64) -> Vec<u8>;
    let spellings: [(TimeScalar, Spell); 6] = [
        (TimeScalar::U32, |_, t| ((t * 1e9).round() as u32).to_ne_bytes().into()),
        (TimeScalar::I32, |_, t| ((t * 1e6).round() as i32).to_ne_bytes().into()),
        (TimeScalar::F32, |_, t| ((t * 1e3) as f32).to_ne_bytes().into()),
        (TimeScalar::F64, |stamp_s, t| (stamp_s + t).to_ne_bytes().into()),
        (TimeScalar::U64, |stamp_s, t| (((stamp_s + t) * 1e9) as u64).to_ne_bytes().into()),
        (TimeScalar::I64, |_, t| (((4321.0 + t) * 1e9) as i64).to_ne_bytes().into()),
    ];
    let reference = follow(&mut plain(), &SWEEPS[..8]);
    assert_followed(&reference, 0.15);
    for (scalar, spell) in spellings {
        let mut tracker = plain();
        let step = |(sweep, reference): (&sim::Sweep, &Step)| {
            let stamp_s = EPOCH_S + sweep.stamp_s;
            // A byte before each value, so that none is aligned.
            let record = |point: &[f32; 4]| [vec![0], spell(stamp_s, point[3].into())].concat();
            let (bytes, rows) =
                (Vec::from_iter(sweep.points.iter().flat_map(record)), sweep.points.len());
            let times =
                PointTimes::from_bytes(&bytes[1..], rows, bytes.len() / rows, scalar).unwrap();
            let tracked = tracker.track(&Sweep::new(&sweep.points, stamp_s).with_times(times));
            Step { tracked: tracked.unwrap(), truth: reference.tracked.map_from_vehicle }
        };
        assert_followed(&Vec::from_iter(SWEEPS.iter().zip(&reference).map(step)), 0.01);
    }
}

#[test]
fn a_pose_refers_to_the_stamp_also_when_that_ends_the_sweep() {
    let stamped_at_end = |pair: &[sim::Sweep]| sim::Sweep {
        points: pair[0].points.iter().map(|&[x, y, z, t]| [x, y, z, t - 0.1]).collect(),
        ..pair[1].clone()
    };
    let sweeps: Vec<_> = SWEEPS[..8].windows(2).map(stamped_at_end).collect();
    let mut tracker = tracker(&MATCHER, Start::Guess(sweeps[0].map_from_sensor), |_| {});
    assert_followed(&follow(&mut tracker, &sweeps), 0.15);
}

#[test]
fn missing_point_times_are_reported_once() {
    let warnings = |deskew: bool| {
        let mut tracker = tracker(&MATCHER, first_pose(), |options| options.deskew = deskew);
        let track = |sweep: &sim::Sweep| tracker.track(&Sweep::new(&sweep.points, sweep.stamp_s));
        Vec::from_iter(SWEEPS[..3].iter().map(track).map(|found| found.unwrap().warning.is_some()))
    };
    assert_eq!(warnings(true), [true, false, false]);
    assert_eq!(warnings(false), [false; 3]);
}

#[test]
fn results_are_the_same_on_any_number_of_threads() {
    let poses = |threads: usize| {
        let mut config = config(Backend::Cpu);
        config.threads = Some(threads);
        let mut tracker =
            tracker(&Arc::new(Matcher::new(&*MAP, &config).unwrap()), first_pose(), |_| {});
        let steps = follow(&mut tracker, SWEEPS[..4].iter().chain(&SWEEPS[16..]));
        Vec::from_iter(steps.iter().map(|step| step.tracked.map_from_vehicle))
    };
    assert_eq!(poses(1), poses(3));
}

#[test]
fn poses_are_the_vehicle_s_however_the_sensor_is_mounted() {
    let vehicle_from_sensor = Pose::new([1.5, -0.4, 0.3].into(), [2.6, 0.5, 1.0].into());
    // The simulated sensor stands for the vehicle, and its points are moved to the mounted one.
    let remount = |sweep: &sim::Sweep| {
        let moved = |&[x, y, z, t]: &[f32; 4]| {
            let point = vehicle_from_sensor.cast().inverse_transform_point(&[x, y, z].into());
            if [x, y, z] == [0.0; 3] { [x, y, z, t] } else { [point.x, point.y, point.z, t] }
        };
        sim::Sweep { points: sweep.points.iter().map(moved).collect(), ..sweep.clone() }
    };
    let sweeps: Vec<_> = SWEEPS[..4].iter().map(remount).collect();
    for start in [first_pose(), Start::Search] {
        let mut tracker =
            tracker(&MATCHER, start, |options| options.vehicle_from_sensor = vehicle_from_sensor);
        let steps = follow(&mut tracker, &sweeps);
        assert_followed(&steps, 0.15);
        let Step { tracked, truth } = &steps[3];
        assert!(is_within(
            &tracked.alignment.map_from_scan,
            &(truth * vehicle_from_sensor),
            0.15,
            1.0
        ));
    }
}

#[test]
fn stamps_that_repeat_jump_or_bunch_bring_no_wrong_pose() {
    let clocks: [fn(usize, f64) -> f64; 4] = [
        |_, _| 0.0,
        |index, stamp_s| if index == 3 { stamp_s - 0.1 } else { stamp_s },
        |index, stamp_s| if index >= 3 { stamp_s - 1000.0 } else { stamp_s },
        |index, stamp_s| if index == 3 { stamp_s + 0.07 } else { stamp_s },
    ];
    for clock in clocks {
        let restamp = |(index, sweep): (usize, &sim::Sweep)| sim::Sweep {
            stamp_s: clock(index, sweep.stamp_s),
            ..sweep.clone()
        };
        let sweeps: Vec<_> = SWEEPS[..8].iter().enumerate().map(restamp).collect();
        let steps = follow(&mut plain(), &sweeps);
        assert_none(&steps, Step::is_wrongly_trusted);
        assert_followed(&steps[6..], 0.15);
    }
}

#[test]
fn a_recording_can_be_played_backwards() {
    let mut tracker = tracker(&MATCHER, Start::Guess(SWEEPS[6].map_from_sensor), |_| {});
    assert_followed(&follow(&mut tracker, SWEEPS[..7].iter().rev()), 0.15);
}

#[test]
fn scans_of_another_place_are_lost_and_leave_the_prediction_alone() {
    let elsewhere = Scene::room(1).scan(&Lidar::RINGS_16, &Pose::identity(), 1);
    let mut tracker = plain();
    follow(&mut tracker, &SWEEPS[..4]);
    for sweep in &SWEEPS[4..7] {
        let tracked = tracker.track(&Sweep::new(&elsewhere, sweep.stamp_s)).unwrap();
        assert_eq!(tracked.alignment.status, Status::Lost);
        assert!(is_within(&tracked.prediction.unwrap(), &sweep.map_from_sensor, 0.3, 1.0));
    }
    assert_followed(&follow(&mut tracker, &SWEEPS[7..9]), 0.15);
}

#[test]
fn a_place_that_repeats_within_the_doubt_is_not_trusted() {
    // The same street again, 150 m to the side.
    let twice = MAP.iter().flat_map(|&[x, y, z]| [[x, y, z], [x, y + 150.0, z]]);
    let matcher = Arc::new(Matcher::new(&Vec::from_iter(twice), &config(Backend::Cpu)).unwrap());
    let mut tracker = tracker(&matcher, first_pose(), |_| {});
    assert_followed(&follow(&mut tracker, &SWEEPS[..3]), 0.15);
    let much_later = sim::Sweep { stamp_s: 100.0, ..SWEEPS[3].clone() };
    assert_none(&follow(&mut tracker, [&much_later]), Step::is_localized);

    tracker
        .reset(Start::Around(Translation3::new(9.0, 5.0, 0.0) * much_later.map_from_sensor, 15.0))
        .unwrap();
    assert_followed(&follow(&mut tracker, &SWEEPS[3..6]), 0.15);
}

#[test]
fn a_cancelled_search_leaves_the_tracker_going() {
    let mut tracker = tracker(&MATCHER, Start::Search, |_| {});
    let cancelled =
        tracker.track_with_progress(&timed(&SWEEPS[0]), &mut |_| ControlFlow::Break(()));
    assert!(matches!(cancelled, Err(Error::Cancelled)), "{cancelled:?}");
    assert_followed(&follow(&mut tracker, &SWEEPS[..3])[1..], 0.15);
}

#[test]
fn a_reset_tracker_is_as_new() {
    let mut used = tracker(&MATCHER, Start::Guess(SWEEPS[10].map_from_sensor), |_| {});
    follow(&mut used, &SWEEPS[10..13]);
    used.reset(first_pose()).unwrap();
    let [again, fresh] = [&mut used, &mut plain()].map(|tracker| follow(tracker, &SWEEPS[..3]));
    for (again, fresh) in again.iter().zip(&fresh) {
        assert_eq!(again.tracked.map_from_vehicle, fresh.tracked.map_from_vehicle);
    }
}

#[test]
fn a_search_that_outlasts_the_time_limit_goes_on_until_it_ends() {
    let still = Scene::street(1).scan(&Lidar::RINGS_16, &SWEEPS[0].map_from_sensor, 1);
    let mut tracker =
        tracker(&MATCHER, Start::Search, |options| options.align.time_limit = Some(Duration::ZERO));
    let mut track =
        |index: u32| tracker.track(&Sweep::new(&still, 1e-3 * f64::from(index))).unwrap();
    let first = track(0).alignment;
    assert!(first.status == Status::Lost && first.reason.unwrap().contains("time limit"));
    let found = (1..30_000).map(&mut track).find(|tracked| {
        std::thread::sleep(Duration::from_millis(10));
        tracked.alignment.is_localized()
    });
    assert!(is_within(&found.unwrap().map_from_vehicle, &SWEEPS[0].map_from_sensor, 0.1, 1.0));
}

#[test]
fn bad_input_is_an_error_that_leaves_the_tracker_going() {
    fn is_send(_: &impl Send) {}
    let mut tracker = plain();
    is_send(&tracker);
    follow(&mut tracker, &SWEEPS[..2]);
    let (good, no_pose) = (timed(&SWEEPS[2]), Pose::translation(f64::NAN, 0.0, 0.0));
    for (sweep, word) in [
        (Sweep::new(good.points, f64::NAN), "stamp"),
        (good.with_times(&[0.0f64; 3][..]), "one a row"),
        (good.with_odometry(no_pose), "odometry"),
        (Sweep::new(&[[0.0f32; 3]; 9][..], 2.2), "no usable point"),
    ] {
        let message = tracker.track(&sweep).unwrap_err().to_string();
        assert!(message.contains(word), "{message}");
    }
    assert!(tracker.reset(Start::Guess(no_pose)).is_err());
    assert!(tracker.reset(Start::Around(Pose::identity(), -1.0)).is_err());
    assert_followed(&follow(&mut tracker, &SWEEPS[2..4]), 0.15);

    let mut options = TrackerOptions::default();
    options.vehicle_from_sensor = no_pose;
    assert!(matches!(Tracker::new(MATCHER.clone(), &options), Err(Error::Invalid(_))));
    assert!(PointTimes::from_column(&SWEEPS[0].points, 4).is_err());
    for (count, stride) in [(3, 8), (2, 0), (2, 3), (usize::MAX, 16)] {
        assert!(PointTimes::from_bytes(&[0; 19], count, stride, TimeScalar::F32).is_err());
    }
}

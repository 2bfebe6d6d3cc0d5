//! Time: samples that come late, poses between scans, stale scans, and recovery under a time limit.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ndt_match::sim::{self, Drive, Lidar, Sample, Scene};
use ndt_match::{Matcher, ReasonCode, Start, Status, Sweep, Tracker};

use crate::common::cases::{error, is_within};
use crate::sensors::{aids, follow_aided, matcher};
use crate::street::MAP;
use crate::{Step, assert_followed, assert_none, timed, tracker};

pub static DRIVE: LazyLock<Drive> = LazyLock::new(|| Drive {
    speed_m_s: 10.0,
    surge_m_s: 4.0,
    ..Drive::new(Scene::street(1), Lidar::RINGS_16, 1)
});
pub static MATCHER: LazyLock<Arc<Matcher>> = LazyLock::new(|| matcher(&MAP));

fn samples() -> Vec<Sample> {
    aids(true, true).samples(&|time_s| DRIVE.pose_at_time(time_s), -0.2..6.0, 1)
}

fn aided() -> Tracker {
    tracker(&MATCHER, Start::Guess(DRIVE.pose_at_time(0.0)), |it| aids(true, true).mount(it))
}

pub fn follow(tracker: &mut Tracker, samples: &[Sample], scans: usize) -> Vec<Step> {
    let sweeps = (0..scans).map(|index| DRIVE.sweep(index)).map(|it| (it.map_from_sensor, it));
    follow_aided(tracker, samples, sweeps)
}

#[test]
fn the_pose_between_and_after_scans_follows_the_sensors_and_grows_unsure() {
    let (mut tracker, samples) = (aided(), samples());
    assert_eq!(tracker.estimate_at(0.0).unwrap(), None);
    let last = follow(&mut tracker, &samples, 30).pop().unwrap().tracked;
    samples.iter().filter(|it| it.time_s() > 3.0).for_each(|it| it.push_to(&mut tracker).unwrap());
    let at = |time_s: f64| tracker.estimate_at(time_s).unwrap().unwrap();
    assert!(is_within(&at(last.time_s).map_from_vehicle, &last.map_from_vehicle, 1e-9, 1e-4));
    for time_s in [2.85, 2.93, 3.2] {
        let (found, truth) = (at(time_s), DRIVE.pose_at_time(time_s));
        assert!(
            found.status == Status::Localized
                && is_within(&found.map_from_vehicle, &truth, 0.05, 0.2),
            "{found:?}"
        );
        let speed_m_s = error(&DRIVE.pose_at_time(time_s + 0.01), &truth).0 / 0.01;
        assert!((found.linear_velocity_m_s.x - speed_m_s).abs() < 0.15, "{speed_m_s}: {found:?}");
    }
    // At a steady speed it would be over 4 m off.
    let (late, off_m) = (at(5.9), error(&at(5.9).map_from_vehicle, &DRIVE.pose_at_time(5.9)).0);
    assert!(off_m < 0.7 && late.status == Status::Degenerate, "{off_m} m: {late:?}");
    assert!(late.covariance.trace() > 20.0 * last.covariance.trace());
    assert!(tracker.estimate_at(f64::NAN).is_err());
}

#[test]
fn samples_that_come_late_and_out_of_order_still_narrow_the_pose() {
    let samples = samples();
    let between = |from_s: f64, to_s: f64| {
        samples.iter().filter(move |it| from_s < it.time_s() && it.time_s() <= to_s)
    };
    // The variance along the street after the last scans, and the warnings of the next.
    let after = |held_from_s: f64, is_delivered: bool| {
        let mut tracker = aided();
        follow(&mut tracker, &Vec::from_iter(between(-1.0, held_from_s).copied()), 20);
        between(held_from_s, 2.0)
            .rev()
            .filter(|_| is_delivered)
            .for_each(|it| it.push_to(&mut tracker).unwrap());
        let variance_m2 = tracker.estimate_at(1.9).unwrap().unwrap().covariance[(0, 0)];
        (variance_m2, tracker.track(&timed(&DRIVE.sweep(20))).unwrap().sensor_warnings)
    };
    let [(on_time, _), (late, warnings), (never, _)] = [(2.0, true), (1.6, true), (1.6, false)]
        .map(|(from_s, is_delivered)| after(from_s, is_delivered));
    assert!(
        (1.0..1.6).contains(&(late / on_time)) && never > 4.0 * late,
        "{on_time} {late} {never}"
    );
    assert_eq!(warnings, [""; 0]);

    let mut tracker = aided();
    follow(&mut tracker, &samples, 10);
    let imu = |from_s| between(from_s, 2.0).find(|it| matches!(it, Sample::Imu(_))).unwrap();
    [imu(0.2), imu(1.0)].iter().for_each(|it| it.push_to(&mut tracker).unwrap());
    let warnings = tracker.track(&timed(&DRIVE.sweep(10))).unwrap().sensor_warnings;
    assert!(warnings.concat().contains("`max_delay_s`"), "{warnings:?}");
}

#[test]
fn a_caller_that_falls_behind_skips_stale_scans_and_is_told_how_many() {
    let mut tracker = tracker(&MATCHER, Start::Guess(DRIVE.pose_at_time(0.0)), |_| {});
    let step = |index: usize| {
        let sweep = DRIVE.sweep(index);
        let now_s = if (4..12).contains(&index) { 1.15 } else { sweep.stamp_s + 0.1 };
        Step {
            tracked: tracker.track(&timed(&sweep).with_now(now_s)).unwrap(),
            truth: sweep.map_from_sensor,
        }
    };
    let steps = Vec::from_iter((0..9).map(step));
    assert_eq!(
        Vec::from_iter(steps.iter().map(|it| it.tracked.skipped)),
        [0, 0, 0, 0, 1, 2, 3, 3, 0]
    );
    assert_none(&steps[4..7], |it| it.tracked.alignment.reason_code != Some(ReasonCode::Stale));
    assert_followed(&steps[7..], 0.15);
}

#[test]
fn what_a_background_search_finds_is_carried_through_the_scans_that_came_meanwhile() {
    let mut tracker =
        tracker(&MATCHER, Start::Search, |it| it.align.time_limit = Some(Duration::ZERO));
    let sweeps = Vec::from_iter((0..60).map(|index| DRIVE.sweep(index)));
    let mut track = |index: usize| Step {
        tracked: tracker.track(&timed(&sweeps[index])).unwrap(),
        truth: sweeps[index].map_from_sensor,
    };
    // The vehicle goes 35 m while the search has barely begun. Later scans come ever more slowly, so
    // that it ends on any machine.
    let mut steps = Vec::from_iter((0..30).map(&mut track));
    assert_eq!(steps[0].tracked.alignment.reason_code, Some(ReasonCode::Searching));
    for index in 30..55 {
        steps.push(track(index));
        if steps[index].is_localized() {
            break;
        }
        std::thread::sleep(Duration::from_millis(20 * (index as u64 - 28).pow(2)));
    }
    assert_none(&steps, Step::is_wrongly_trusted);
    assert_followed(&steps[steps.len() - 1..], 0.15);
}

#[test]
fn no_estimate_is_trusted_after_a_scan_that_is_empty() {
    let mut tracker = aided();
    follow(&mut tracker, &samples(), 5);
    assert_eq!(tracker.estimate_at(0.5).unwrap().unwrap().status, Status::Localized);
    assert!(tracker.track(&Sweep::new(&[[0.0f32; 3]; 9][..], 0.5)).is_err());
    assert_eq!(tracker.estimate_at(0.5).unwrap().unwrap().status, Status::Lost);
}

#[test]
fn a_sensor_that_is_moved_is_found_again_at_another_speed() {
    let mut tracker = tracker(&MATCHER, Start::Guess(DRIVE.pose_at_time(3.5)), |_| {});
    let restamp = |(count, index): (usize, usize)| sim::Sweep {
        stamp_s: 0.1 * count as f64,
        ..DRIVE.sweep(index)
    };
    let sweeps = Vec::from_iter((35..42).chain(120..130).enumerate().map(restamp));
    let steps = crate::follow(&mut tracker, &sweeps);
    assert_none(&steps, Step::is_wrongly_trusted);
    assert_followed(&steps[13..], 0.15);
}

#[test]
fn fast_sweeps_with_no_point_times_are_followed() {
    let drive = Drive { speed_m_s: 15.0, ..DRIVE.clone() };
    let mut tracker = tracker(&MATCHER, Start::Guess(drive.pose_at_time(0.05)), |_| {});
    let step = |sweep: sim::Sweep| Step {
        tracked: tracker.track(&Sweep::new(&sweep.points, sweep.stamp_s)).unwrap(),
        truth: drive.pose_at_time(sweep.stamp_s + 0.05),
    };
    let steps = Vec::from_iter((0..12).map(|index| drive.sweep(5 * index)).map(step));
    assert_none(&steps, |it| it.tracked.alignment.status == Status::Lost || it.error_m() > 1.5);
}

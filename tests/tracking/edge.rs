//! 200 m beyond the map's edge, and back.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ndt_match::sim::{self, Drive};
use ndt_match::{Backend, Matcher, ReasonCode, Start, Status};

use crate::common::backends;
use crate::common::cases::config;
use crate::common::mapping::cut_out;
use crate::town::TOWN;
use crate::{Step, assert_followed, assert_none, follow, tracker};

/// Through a turn of 80°.
const GAP_M: Range<f64> = 200.0..400.0;

fn matcher(backend: Backend) -> Arc<Matcher> {
    Matcher::new(&cut_out(TOWN.map.clone(), &TOWN.drive.scene, &GAP_M), &config(backend))
        .unwrap()
        .into()
}

/// The sweeps before, in and after the gap.
fn parts() -> [&'static [sim::Sweep]; 3] {
    let reach =
        |at_m| TOWN.sweeps.partition_point(|it| TOWN.drive.distance_at_time(it.stamp_s) < at_m);
    let [left, back] = [GAP_M.start, GAP_M.end].map(reach);
    [left - 25..left, left..back, back..back + 10].map(|range| &TOWN.sweeps[range])
}

fn sigma_m(step: &Step) -> f64 {
    step.tracked.covariance.fixed_view::<3, 3>(0, 0).trace().sqrt()
}

#[test]
fn odometry_carries_the_pose_untrusted_until_the_map_is_taken_up_again() {
    for backend in backends() {
        let mut tracker =
            tracker(&matcher(backend), Start::Guess(parts()[0][0].map_from_sensor), |_| {});
        let [before, outside, after] = parts().map(|sweeps| follow(&mut tracker, sweeps));
        assert_followed(&before[1..before.len() - 2], 0.15);
        assert_none(&outside, |step| {
            let found = &step.tracked.alignment;
            (found.status, found.reason_code) != (Status::Degenerate, Some(ReasonCode::OutsideMap))
                || step.error_m() > (4.0 * sigma_m(step)).clamp(0.15, 2.0)
        });
        let [early_m, late_m] = [5, 60].map(|index| sigma_m(&outside[index]));
        assert!(late_m > 3.0 * early_m, "σ goes from {early_m} to {late_m} m");
        assert_followed(&after[2..], 0.15);
    }
}

#[test]
fn a_time_limit_does_not_lose_the_way() {
    let limit = Some(Duration::from_secs(60));
    let start = Start::Guess(parts()[0][0].map_from_sensor);
    let mut tracker = tracker(&matcher(Backend::Cpu), start, |it| it.align.time_limit = limit);
    let [_, outside, after] = parts().map(|sweeps| follow(&mut tracker, sweeps));
    assert_none(&outside, |step| step.is_localized() || step.error_m() > 2.0);
    assert_followed(&after[2..], 0.15);
}

#[test]
fn a_vehicle_that_is_carried_back_from_outside_is_found() {
    let [before, outside, _] = parts();
    let mut tracker =
        tracker(&matcher(Backend::Cpu), Start::Guess(before[0].map_from_sensor), |_| {});
    follow(&mut tracker, before.iter().chain(&outside[..50]));
    let from_s = outside[50].stamp_s;
    let slow = Drive { speed_m_s: 5.0, surge_m_s: 0.0, ..TOWN.drive.clone() };
    let elsewhere = (0..40).map(|index| sim::Sweep {
        stamp_s: from_s + 0.1 * index as f64,
        ..slow.sweep(1200 + index)
    });
    let steps = follow(&mut tracker, &Vec::from_iter(elsewhere));
    assert_none(&steps, Step::is_wrongly_trusted);
    assert_followed(&steps[36..], 0.15);
}

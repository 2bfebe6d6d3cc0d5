//! A real sensor, carried through a hall at 2 Hz and turned by up to 41° a scan.

use std::sync::Arc;

use ndt_match::{Start, Sweep, io};

use crate::common::cases::{Case, is_right};
use crate::common::{backends, real_data};
use crate::{Step, assert_none, tracker};

/// Tracks the scans in `order` on each back end, with only the first pose given.
fn walk(order: impl Iterator<Item = usize>, stamp: fn(f64) -> f64, check: impl Fn(&[Step])) {
    let Some(data) = real_data() else { return };
    let (hall, order) = (Case::real(&data, "hall"), Vec::from_iter(order));
    let times_s = io::read_times(data.join("hall/poses.tum")).unwrap();
    for backend in backends() {
        let start = Start::Guess(hall.scans[order[0]].1);
        let mut tracker = tracker(&Arc::new(hall.matcher(backend)), start, |_| {});
        let step = |&index: &usize| {
            let (scan, truth) = &hall.scans[index];
            let sweep = Sweep::from_cloud(scan, stamp(times_s[index] - times_s[0]));
            Step { tracked: tracker.track(&sweep).unwrap(), truth: *truth }
        };
        let steps: Vec<_> = order.iter().map(step).collect();
        assert_none(&steps, Step::is_wrongly_trusted);
        check(&steps);
    }
}

fn fails(step: &Step) -> bool {
    !step.is_localized() || !is_right(&step.tracked.map_from_vehicle, &step.truth)
}

#[test]
fn every_pose_succeeds_forwards() {
    walk(0..81, |time_s| time_s, |steps| assert_none(steps, fails));
}

#[test]
fn all_but_two_succeed_backwards() {
    walk(
        (0..81).rev(),
        |time_s| -time_s,
        |steps| {
            let failed: Vec<_> = steps.iter().filter(|step| fails(step)).collect();
            assert!(failed.len() <= 2, "{failed:?}");
        },
    );
}

#[test]
fn no_wrong_pose_is_trusted_with_every_third_scan() {
    walk(
        (0..81).step_by(3),
        |time_s| time_s,
        |steps| {
            // In between, the map holds a third of each scan: too little to tell a pose from the many
            // that so long a step allows.
            assert_none(&steps[..11], fails);
            assert_none(&steps[25..], fails);
        },
    );
}

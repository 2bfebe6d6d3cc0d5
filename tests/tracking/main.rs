//! Following a drive: the library's `Tracker` and `ndt-match track`.

#[path = "../common/mod.rs"]
mod common;

#[cfg(feature = "cli")]
mod bags;
#[cfg(feature = "cli")]
mod command;
mod edge;
#[cfg(feature = "cli")]
mod field;
mod hall;
#[cfg(feature = "cli")]
mod make_map;
mod mapping;
mod mistakes;
mod pace;
mod places;
#[cfg(feature = "cli")]
mod recorder;
#[cfg(feature = "cli")]
mod replay;
mod sensors;
mod settings;
mod street;
mod town;

use std::sync::Arc;

use common::cases::{Pose, error, is_wrong};
use common::mapping::timed;
use ndt_match::{Matcher, Start, Tracked, Tracker, TrackerOptions, sim};

fn tracker(
    matcher: &Arc<Matcher>,
    start: Start,
    change: impl FnOnce(&mut TrackerOptions),
) -> Tracker {
    let mut options = TrackerOptions::default();
    options.start = start;
    change(&mut options);
    Tracker::new(matcher.clone(), &options).unwrap()
}

/// A result beside its truth.
#[derive(Clone)]
struct Step {
    tracked: Tracked,
    truth: Pose,
}

impl Step {
    fn is_localized(&self) -> bool {
        self.tracked.alignment.is_localized()
    }

    fn error_m(&self) -> f64 {
        error(&self.tracked.map_from_vehicle, &self.truth).0
    }

    fn is_wrongly_trusted(&self) -> bool {
        self.is_localized() && is_wrong(&self.tracked.map_from_vehicle, &self.truth)
    }
}

impl std::fmt::Debug for Step {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Tracked { time_s, alignment, map_from_vehicle, .. } = &self.tracked;
        let (off_m, off_deg) = error(map_from_vehicle, &self.truth);
        let (status, reason) = (alignment.status, alignment.reason.as_deref().unwrap_or(""));
        writeln!(out, "{time_s:.1} s: {status}, {off_m:.2} m and {off_deg:.1}° off; {reason}")
    }
}

fn follow<'a>(
    tracker: &mut Tracker,
    sweeps: impl IntoIterator<Item = &'a sim::Sweep>,
) -> Vec<Step> {
    let step = |sweep: &sim::Sweep| Step {
        tracked: tracker.track(&timed(sweep)).unwrap(),
        truth: sweep.map_from_sensor,
    };
    sweeps.into_iter().map(step).collect()
}

#[track_caller]
fn assert_none(steps: &[Step], is_bad: impl Fn(&Step) -> bool) {
    let bad: Vec<_> = steps.iter().filter(|step| is_bad(step)).collect();
    assert!(bad.is_empty(), "{} of {}:\n{bad:?}", bad.len(), steps.len());
}

/// Every step is localized, and within `distance_m` of its truth.
#[track_caller]
fn assert_followed(steps: &[Step], distance_m: f64) {
    assert!(!steps.is_empty());
    assert_none(steps, |step| !step.is_localized() || step.error_m() > distance_m);
}

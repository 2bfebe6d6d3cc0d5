//! What goes wrong during a drive.

use std::fmt;

use super::super::rng::Rng;
use super::aids::Aids;

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// Scans are missing. The other sensors go on.
    Gap,
    /// The LiDAR's sweeps have no returns.
    Blind,
    /// The IMU's samples are missing.
    ImuOut,
    /// The odometry's samples are missing. It goes on counting.
    OdometryOut,
    /// All stamps jump, and no real time passes.
    ClockStep,
    /// The LiDAR's stamps jump, and the others' do not.
    LidarClockStep,
}

/// One fault.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    /// What happens.
    pub kind: EventKind,
    /// When it begins, in real time from the first sweep.
    pub time_s: f64,
    /// How long it lasts, or how far the clock steps, which is for good.
    pub size_s: f64,
}

impl Event {
    /// One to three for most seeds, and otherwise none. The first and the last second have no onset.
    pub(super) fn drawn(aids: &Aids, duration_s: f64, rng: &mut Rng) -> Vec<Self> {
        use EventKind::*;
        let mut dropouts = vec![Blind];
        dropouts.extend(aids.imu.as_ref().map(|_| ImuOut));
        dropouts.extend(aids.wheels.as_ref().map(|_| OdometryOut));
        let count = if rng.chance(0.15) { 0 } else { 1 + rng.below(3) };
        let event = |_| {
            let (kind, size_s) = match rng.below(3) {
                0 => (Gap, rng.uniform(0.2, 3.0)),
                1 => (dropouts[rng.below(dropouts.len())], rng.uniform(1.0, 3.0)),
                _ => (
                    if rng.chance(0.25) { LidarClockStep } else { ClockStep },
                    rng.uniform(0.2, 1.0) * if rng.chance(0.5) { 1.0 } else { -1.0 },
                ),
            };
            let event = Self { kind, time_s: 0.0, size_s };
            Self { time_s: rng.uniform(1.0, duration_s - 1.0 - event.end_s()), ..event }
        };
        let mut events = Vec::from_iter((0..count).map(event));
        events.sort_by(|a, b| a.time_s.total_cmp(&b.time_s));
        events
    }

    /// When it is over, in real time. A step of a clock takes none.
    pub fn end_s(&self) -> f64 {
        let is_step = matches!(self.kind, EventKind::ClockStep | EventKind::LidarClockStep);
        self.time_s + if is_step { 0.0 } else { self.size_s }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}({:.2} s at {:.2})", self.kind, self.size_s, self.time_s)
    }
}

/// Whether an event of this kind is going on.
pub(super) fn is_during(events: &[Event], kind: EventKind, time_s: f64) -> bool {
    events.iter().any(|it| it.kind == kind && (it.time_s..it.end_s()).contains(&time_s))
}

/// The sum of the steps of this kind so far.
pub(super) fn stepped_s(events: &[Event], kind: EventKind, time_s: f64) -> f64 {
    events.iter().filter(|it| it.kind == kind && it.time_s <= time_s).map(|it| it.size_s).sum()
}

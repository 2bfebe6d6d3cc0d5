//! The scans' rhythm. A stamp that breaks it means either that scans were dropped, or that the clock
//! has stepped.

use std::collections::VecDeque;

use crate::base::quantile::median;

/// Stamps closer than this are one stamp repeated.
const SAME_STAMP_S: f64 = 1e-4;
/// The period, until one has been seen.
pub(crate) const ASSUMED_PERIOD_S: f64 = 0.1;
/// The period is the median of this many steps.
const STEPS: usize = 5;
/// A step that differs from the period by less than this share of it is jitter.
const JITTER: f64 = 0.4;

/// When a scan was taken.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tick {
    pub stamp_s: f64,
    /// How far the clock has stepped in all, if every broken rhythm was a step of the clock.
    pub slip_s: f64,
    /// Whether this stamp went against the direction of the others.
    pub is_reversed: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Clock {
    last: Option<Tick>,
    steps_s: VecDeque<f64>,
}

impl Clock {
    pub fn tick(&mut self, stamp_s: f64) -> Tick {
        let mut tick = Tick { stamp_s, ..Tick::default() };
        if let Some(last) = self.last {
            let step_s = (stamp_s - last.stamp_s).clamp(-1e10, 1e10);
            let is_repeated = step_s.abs() < SAME_STAMP_S;
            let period_s = median(self.steps_s.iter().copied()).unwrap_or(if is_repeated {
                ASSUMED_PERIOD_S
            } else {
                step_s
            });
            let is_broken = (step_s - period_s).abs() > JITTER * period_s.abs();
            tick.slip_s = last.slip_s + if is_broken { step_s - period_s } else { 0.0 };
            tick.is_reversed = step_s / period_s < -JITTER;
            if !is_repeated {
                self.steps_s.truncate(STEPS - 1);
                self.steps_s.push_front(step_s);
            }
        }
        self.last = Some(tick);
        tick
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_broken_rhythm_slips() {
        let mut clock = Clock::default();
        let ticks = [5.0, 5.1, 5.22, 5.3, 6.4, 6.5, 6.5, 6.0].map(|stamp_s| clock.tick(stamp_s));
        let expected_s = [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.9, 0.3];
        for (tick, expected_s) in ticks.iter().zip(expected_s) {
            assert!((tick.slip_s - expected_s).abs() < 1e-9, "{tick:?}");
            assert_eq!(tick.is_reversed, tick.stamp_s == 6.0);
        }
    }
}

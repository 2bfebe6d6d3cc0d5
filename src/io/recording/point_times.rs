//! Learns what a driver's per-point times mean. Drivers agree on neither the unit nor the epoch,
//! and a field's name tells neither, so both are read from the values.

use std::fmt;
use std::ops::RangeInclusive;

use crate::base::config::require;

const SECONDS_PER_UNIT: [f64; 4] = [1.0, 1e-3, 1e-6, 1e-9];
/// How long a sweep may last. Narrower than the step between units, so that at most one fits, and
/// shares of a turn (0 to 1) fit none.
const PLAUSIBLE_SWEEP_S: RangeInclusive<f64> = 0.003..=0.6;
/// The same if the unit is declared.
const POSSIBLE_SWEEP_S: RangeInclusive<f64> = 0.000_1..=1.5;
/// Times that come no nearer to the stamp than this are on another clock.
pub(super) const SAME_CLOCK_S: f64 = 0.2;
const SAMPLES: usize = 256;
/// How many rows are tried in search of that many finite times.
const MAX_TRIES: usize = 4096;

/// Which field holds a scan's per-point times, and their unit, for a driver whose own are not
/// recognised. The epoch is always learned from the values.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TimeField {
    /// In any case and punctuation. By default `t`, `time`, `timestamp` or the like.
    pub name: Option<String>,
    /// The seconds in one count. By default learned from the values.
    pub unit_s: Option<f64>,
}

pub(crate) fn check_time_unit(unit_s: Option<f64>) -> crate::base::error::Result<()> {
    require(unit_s.is_none_or(|unit_s| unit_s > 0.0 && unit_s.is_normal()), || {
        "the points' time unit is no duration; give the seconds in one count, such as 1e-9".into()
    })
}

/// Turns a sweep's raw times into seconds after its stamp: `(raw - offset) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PointClock {
    /// Seconds in one raw unit.
    pub scale: f64,
    /// The raw time of the stamp. Subtract it in `f64`, before scaling.
    pub offset: f64,
    /// The sweep's first and last instant, in seconds after the stamp. It comes from a sample, so
    /// true times may lie a few percent outside; times that are far outside are a driver's filler.
    pub span_s: [f64; 2],
}

/// Why per-point times cannot be used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NoClock {
    Constant,
    Implausible { spread: f64 },
    WrongUnit { sweep_s: f64 },
}

impl fmt::Display for NoClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant => f.write_str("the points' times are missing or hardly differ"),
            Self::Implausible { spread } => write!(
                f,
                "the points' times spread over {spread:.3e}, which is no sweep's length in \
                 seconds, milliseconds, microseconds or nanoseconds"
            ),
            Self::WrongUnit { sweep_s } => {
                write!(f, "in their declared unit, the points' times spread over {sweep_s:.3e} s")
            }
        }
    }
}

impl PointClock {
    /// Learns the clock of a sweep from `raw_at(row)`, which may be NaN for a row to ignore.
    ///
    /// Times on a clock that is unrelated to the stamp are taken to begin at the stamp. Only
    /// they cost a pass over every row.
    pub fn learn(
        rows: usize,
        raw_at: impl Fn(usize) -> f64,
        stamp_s: f64,
        unit_s: Option<f64>,
    ) -> Result<Self, NoClock> {
        let sample = sorted_sample(rows, &raw_at);
        // Drivers leave 0 in rows that they have no time for.
        let set: Vec<f64> = sample.iter().copied().filter(|&raw| raw != 0.0).collect();
        // A few distinct values are the rounding of an absolute time to a float.
        if set.chunk_by(|a, b| a == b).count() < 4 {
            return Err(NoClock::Constant);
        }
        let (tail, median) = (set.len() / 20, set[set.len() / 2]);
        let spread = (set[set.len() - 1 - tail] - set[tail]) / 0.9;
        let is_plausible = |scale: &f64| PLAUSIBLE_SWEEP_S.contains(&(spread * scale));
        let scale = match unit_s {
            _ if spread <= 0.0 => Err(NoClock::Constant),
            Some(unit_s) if POSSIBLE_SWEEP_S.contains(&(spread * unit_s)) => Ok(unit_s),
            Some(unit_s) => Err(NoClock::WrongUnit { sweep_s: spread * unit_s }),
            None => SECONDS_PER_UNIT
                .into_iter()
                .find(is_plausible)
                .ok_or(NoClock::Implausible { spread }),
        }?;

        let belongs = |raw: f64| (raw - median).abs() <= 2.0 * spread;
        let members = sample.iter().filter(|&&raw| belongs(raw));
        let (first, last) = members.fold((median, median), |(a, b), &raw| (a.min(raw), b.max(raw)));
        let gap_s = |offset: f64| (first - offset).max(offset - last).max(0.0) * scale;
        let absolute = if stamp_s.is_finite() { stamp_s / scale } else { 0.0 };
        // Both readings can fit a stamp near 0, as simulators have; relative is the more common.
        let is_relative = gap_s(0.0) <= (0.5 * spread * scale).max(gap_s(absolute));
        let mut offset = if is_relative { 0.0 } else { absolute };
        if gap_s(offset) > SAME_CLOCK_S {
            offset =
                minimum(rows, |row| Some(raw_at(row)).filter(|&raw| belongs(raw)).unwrap_or(first));
        }
        let clock = Self { scale, offset, span_s: [0.0; 2] };
        Ok(Self { span_s: [clock.seconds(first), clock.seconds(last)], ..clock })
    }

    /// A raw time as seconds after the stamp.
    #[inline(always)]
    pub fn seconds(&self, raw: f64) -> f64 {
        (raw - self.offset) * self.scale
    }
}

/// Finite times of the first row, the last, and rows at golden-ratio steps, which no layout of
/// rings and columns is in step with.
fn sorted_sample(rows: usize, raw_at: impl Fn(usize) -> f64) -> Vec<f64> {
    let row_of = |step: usize| match step {
        _ if rows <= SAMPLES => step,
        1 => rows - 1,
        _ => {
            ((u128::from((step as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)) * rows as u128) >> 64)
                as usize
        }
    };
    let times = (0..rows.min(MAX_TRIES)).map(|step| raw_at(row_of(step)));
    let mut sample: Vec<f64> = times.filter(|raw| raw.is_finite()).take(SAMPLES).collect();
    sample.sort_unstable_by(f64::total_cmp);
    sample
}

/// The least value, kept in independent lanes so that the loop vectorizes.
fn minimum(rows: usize, value_at: impl Fn(usize) -> f64) -> f64 {
    const LANES: usize = 8;
    let mut least = [f64::INFINITY; LANES];
    for block in 0..rows / LANES {
        for (lane, least) in least.iter_mut().enumerate() {
            let value = value_at(block * LANES + lane);
            *least = if value < *least { value } else { *least };
        }
    }
    (rows - rows % LANES..rows).map(value_at).chain(least).fold(f64::INFINITY, f64::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: usize = 16 * 901 + 3;
    const EPOCH_S: f64 = 1_713_492_677.464_078;

    /// Seconds into the sweep, ring after ring, with the earliest in the middle of a ring.
    fn elapsed_s(row: usize) -> f64 {
        ((row + 400) % 901) as f64 / 9010.0
    }

    fn learn(stamp_s: f64, spell: impl Fn(f64) -> f64) -> Result<PointClock, NoClock> {
        PointClock::learn(ROWS, |row| spell(elapsed_s(row)), stamp_s, None)
    }

    /// Checks that a spelling is read as a sweep that begins `begin_s` after the stamp.
    #[track_caller]
    fn check(stamp_s: f64, begin_s: f64, spell: impl Fn(f64) -> f64) {
        let clock = learn(stamp_s, &spell).unwrap();
        for t in (0..901).map(elapsed_s) {
            assert!((clock.seconds(spell(t)) - begin_s - t).abs() < 1e-6, "{stamp_s} {clock:?}");
        }
        let [first_s, last_s] = clock.span_s;
        assert!((first_s - begin_s).abs() < 0.003 && (last_s - begin_s - 0.1).abs() < 0.003);
    }

    #[test]
    fn every_spelling_gives_the_same_seconds() {
        for stamp_s in [0.0, 0.1, 0.2, 0.3, 60.0, EPOCH_S] {
            for units in [1.0, 1e3, 1e6, 1e9] {
                check(stamp_s, 0.0, |t| t * units);
                check(stamp_s, 0.0, |t| f64::from((t * units) as f32));
                check(stamp_s, -0.1, |t| (t - 0.1) * units);
                check(stamp_s, -0.05, |t| (t - 0.05) * units);
                check(stamp_s, 0.0, |t| (stamp_s + t) * units);
                check(stamp_s, 0.0, |t| (4321.5 + t) * units);
                check(stamp_s, 0.0, |t| (stamp_s + 37.0 + t) * units);
            }
        }
        check(EPOCH_S, -0.1, |t| EPOCH_S - 0.1 + t);
        check(f64::NAN, 0.0, |t| EPOCH_S + t);
    }

    #[test]
    fn filler_and_strays_do_not_move_the_clock() {
        for (start_s, filler) in [(EPOCH_S, 0.0), (900.0, 0.0), (900.0, f64::NAN)] {
            let raw_at = |row: usize| match row {
                _ if row % 97 == 5 => 3e12,
                _ if row.is_multiple_of(3) => start_s + elapsed_s(row),
                _ => filler,
            };
            let clock = PointClock::learn(ROWS, raw_at, EPOCH_S, None).unwrap();
            assert_eq!((clock.scale, clock.offset), (1.0, start_s));
        }
    }

    #[test]
    fn useless_times_are_refused() {
        assert_eq!(PointClock::learn(0, |_| 1.0, 0.0, None), Err(NoClock::Constant));
        for constant in [0.0, 5.0, f64::NAN, f64::INFINITY] {
            assert_eq!(learn(EPOCH_S, |_| constant), Err(NoClock::Constant));
        }
        let rounded = |t: f64| f64::from((1_713_492_671.95 + t) as f32);
        assert_eq!(learn(EPOCH_S, rounded), Err(NoClock::Constant));
        for stretch in [10.0, 1e-4, 1e13] {
            assert!(matches!(learn(EPOCH_S, |t| t * stretch), Err(NoClock::Implausible { .. })));
        }
    }
}

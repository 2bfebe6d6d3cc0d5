//! One sensor's recent samples, in order of time however they came.

use std::collections::VecDeque;

/// Bounds the memory if scans stop, or are on another clock: 100 s of an IMU.
const MAX_SAMPLES: usize = 20_000;
/// This many samples in a row that are too late show that the clock has stepped back.
const STRAYS_OF_A_STEP: u32 = 3;

#[derive(Clone, Debug)]
pub(super) struct Series<T> {
    samples: VecDeque<(f64, T)>,
    strays: u32,
    /// The earliest time that has come since the last scan.
    pub earliest_new_s: Option<f64>,
    /// Whether a sample has been dropped for coming too late.
    pub has_dropped: bool,
}

/// The two samples about an instant, and its share of the way from the first to the second.
pub(super) struct Bracket<'a, T> {
    pub before: &'a T,
    pub after: &'a T,
    pub share: f64,
    pub gap_s: f64,
}

impl<T> Default for Series<T> {
    fn default() -> Self {
        Self { samples: VecDeque::new(), strays: 0, earliest_new_s: None, has_dropped: false }
    }
}

impl<T> Series<T> {
    pub fn push(&mut self, time_s: f64, value: T, max_delay_s: f64) {
        if self.span_s().is_some_and(|[_, newest_s]| time_s < newest_s - max_delay_s) {
            self.strays += 1;
            if self.strays < STRAYS_OF_A_STEP {
                return;
            }
            self.clear();
        }
        self.has_dropped |= std::mem::take(&mut self.strays) > 0;
        let index = self.samples.partition_point(|(at_s, _)| *at_s < time_s);
        match self.samples.get_mut(index).filter(|(at_s, _)| *at_s == time_s) {
            Some(known) => known.1 = value,
            None => self.samples.insert(index, (time_s, value)),
        }
        if self.samples.len() > MAX_SAMPLES {
            self.samples.pop_front();
        }
        self.earliest_new_s = Some(self.earliest_new_s.map_or(time_s, |new_s| new_s.min(time_s)));
    }

    pub fn clear(&mut self) {
        (self.strays, self.earliest_new_s) = (0, None);
        self.samples.clear();
    }

    /// Keeps the last sample before `time_s`, and all later ones.
    pub fn forget_before(&mut self, time_s: f64) {
        let older = self.samples.partition_point(|(at_s, _)| *at_s < time_s);
        self.samples.drain(..older.saturating_sub(1));
    }

    /// The oldest and the newest time.
    pub fn span_s(&self) -> Option<[f64; 2]> {
        Some([self.samples.front()?.0, self.samples.back()?.0])
    }

    /// The samples after `from_s`, up to and with `to_s`.
    pub fn between(&self, from_s: f64, to_s: f64) -> impl DoubleEndedIterator<Item = &(f64, T)> {
        let index = |time_s| self.samples.partition_point(|(at_s, _)| *at_s <= time_s);
        self.samples.range(index(from_s)..index(to_s.max(from_s)))
    }

    /// None if `time_s` is more than `slack_s` beyond the samples.
    pub fn bracket(&self, time_s: f64, slack_s: f64) -> Option<Bracket<'_, T>> {
        let [oldest_s, newest_s] = self.span_s()?;
        if time_s < oldest_s - slack_s || time_s > newest_s + slack_s {
            return None;
        }
        let last = self.samples.len() - 1;
        let next = self.samples.partition_point(|(at_s, _)| *at_s < time_s).max(1).min(last);
        let ((from_s, before), (to_s, after)) =
            (&self.samples[next.saturating_sub(1)], &self.samples[next]);
        let gap_s = to_s - from_s;
        let share = if gap_s > 0.0 { ((time_s - from_s) / gap_s).clamp(0.0, 1.0) } else { 0.0 };
        Some(Bracket { before, after, share, gap_s })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pushed(times_s: &[f64]) -> (Vec<f64>, bool) {
        let mut series = Series::default();
        times_s.iter().for_each(|&time_s| series.push(time_s, (), 0.5));
        (series.between(-1e9, 1e9).map(|(time_s, _)| *time_s).collect(), series.has_dropped)
    }

    #[test]
    fn late_samples_are_sorted_in_within_the_bound_and_a_step_back_starts_afresh() {
        assert_eq!(pushed(&[1.0, 1.4, 1.2, 1.4]), (vec![1.0, 1.2, 1.4], false));
        assert_eq!(pushed(&[1.0, 2.0, 1.2, 2.1]), (vec![1.0, 2.0, 2.1], true));
        assert_eq!(pushed(&[9.0, 1.0, 1.1, 1.2, 1.3]), (vec![1.2, 1.3], false));
    }
}

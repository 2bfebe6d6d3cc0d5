//! A chart's axis, on a range that plotters can draw, and how numbers are written.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::{IntoLogRange, LogCoord, Ranged};

use crate::base::quantile::min_max;

const MAX_TICKS: usize = 9;
/// plotters compares ticks with an absolute epsilon, so it cannot mark smaller values.
const TINY: f64 = 1e-12;

/// How one axis of a chart looks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Axis<'a> {
    /// The quantity and its unit.
    pub label: &'a str,
    /// A logarithmic axis leaves out values that are not above 0. A linear one includes 0.
    pub is_log: bool,
}

impl Axis<'_> {
    pub(super) fn can_show(&self, value: f64) -> bool {
        value.abs() < 1e100 && (!self.is_log || value > TINY)
    }
}

/// An axis fitted to its values. Its range is finite, not empty, and above 0 if logarithmic:
/// plotters panics or loops on others.
pub(super) struct Scale {
    pub is_log: bool,
    pub range: Range<f64>,
    pub ticks: Vec<f64>,
}

impl Scale {
    pub fn new(axis: Axis, values: impl Iterator<Item = f64>) -> Self {
        let shown = values.filter(|&value| axis.can_show(value));
        let [low, high] = min_max(shown).unwrap_or([1.0; 2]);
        let range = match axis.is_log {
            true => low / 1.15..high * 1.15,
            false if high.max(-low) < TINY => -TINY..1.0,
            false => 1.05 * low.min(0.0)..1.05 * high.max(0.0),
        };
        let (Range { start, end }, decades) = (range.clone(), (high / low).log10());
        let ticks = if axis.is_log && decades > 0.7 {
            let powers = LogCoord::from((start / 10.0..end).log_scale()).key_points(MAX_TICKS);
            let multiples: &[f64] = if decades > 3.5 { &[1.0] } else { &[1.0, 2.0, 5.0] };
            let all = powers.iter().flat_map(|power| multiples.iter().map(move |m| m * power));
            all.filter(|tick| range.contains(tick)).collect()
        } else {
            // plotters adds steps up, so its 0 can be off by a rounding error.
            let snap = |tick: f64| if tick.abs() < 1e-9 * (end - start) { 0.0 } else { tick };
            RangedCoordf64::from(start..end).key_points(MAX_TICKS).into_iter().map(snap).collect()
        };
        Self { is_log: axis.is_log, range, ticks }
    }
}

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        match self.is_log {
            true => LogCoord::from(self.range().log_scale()).map(value, limit),
            false => RangedCoordf64::from(self.range()).map(value, limit),
        }
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

/// Three significant digits or the whole number, with commas between thousands.
pub(super) fn number(value: f64) -> String {
    if value == 0.0 {
        return "0".into();
    }
    if !(1e-4..1e10).contains(&value.abs()) {
        return format!("{value:.1e}").replace(".0e", "e");
    }
    let decimals = (2.0 - value.abs().log10().floor()).max(0.0) as usize;
    let mut text = format!("{:.decimals$}", value.abs());
    if decimals > 0 {
        text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    } else {
        (1..text.len().saturating_sub(2)).rev().step_by(3).for_each(|at| text.insert(at, ','));
    }
    if value < 0.0 { format!("−{text}") } else { text }
}

/// A share that reads 0% or 100% only when it is.
pub(super) fn percent(count: usize, total: usize) -> String {
    match (100.0 * count as f64 / total.max(1) as f64).round() {
        0.0 if count > 0 => "<1%".into(),
        100.0 if count < total => ">99%".into(),
        share => format!("{share}%"),
    }
}

//! A chart's axis: its range, its ticks, and how numbers are written.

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
        value.abs() < 1e100 && (!self.is_log || value > 1e-100)
    }
}

/// An axis fitted to its values.
pub(super) struct Scale {
    is_log: bool,
    /// Rising round values, from one end to the other.
    pub ticks: Vec<f64>,
}

impl Scale {
    pub fn new(axis: Axis, values: impl Iterator<Item = f64>) -> Self {
        let shown = values.filter(|&value| axis.can_show(value)).map(|value| (value, value));
        let (low, high) = shown.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0));
        let ticks = if axis.is_log { log_ticks(low, high) } else { linear_ticks(low, high) };
        Self { is_log: axis.is_log, ticks }
    }

    /// Where a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f32 {
        let warp = |value: f64| if self.is_log { value.ln() } else { value };
        let (low, high) = (warp(self.ticks[0]), warp(self.ticks[self.ticks.len() - 1]));
        ((warp(value) - low) / (high - low)) as f32
    }
}

fn linear_ticks(low: f64, high: f64) -> Vec<f64> {
    let (low, high) =
        if high.abs().max(low.abs()) < 1e-100 { (0.0, 1.0) } else { (low.min(0.0), high.max(0.0)) };
    let step = round_step((high - low) / 8.0);
    ((low / step).floor() as i32..=(high / step).ceil() as i32)
        .map(|i| f64::from(i) * step)
        .collect()
}

fn log_ticks(low: f64, high: f64) -> Vec<f64> {
    let decades = (high / low).log10();
    let multiples: &[f64] = if decades > 3.5 { &[1.0] } else { &[1.0, 2.0, 5.0] };
    let stride = decades as i32 / 10 + 1;
    let powers =
        (low.log10() as i32 - 2..high.log10() as i32 + 2 + stride).step_by(stride as usize);
    let all: Vec<_> =
        powers.flat_map(|p| multiples.iter().map(move |m| m * 10f64.powi(p))).collect();
    let first = all.partition_point(|&tick| tick <= low) - 1;
    all[first..=all.partition_point(|&tick| tick < high).max(first + 1)].to_vec()
}

/// The least of 1, 2 and 5 times a power of ten that is at least `value`.
pub(super) fn round_step(value: f64) -> f64 {
    let power = 10f64.powf(value.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|multiple| multiple * power >= value).unwrap_or(10.0) * power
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

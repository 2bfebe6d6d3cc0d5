//! Line and bar charts of measurements.

use std::path::Path;

use super::axis::{Axis, Scale, number};
use super::canvas::{
    AMBER, BLUE, Canvas, GREEN, INK, Key, LABEL, MARGIN, MUTED, Mark, NOTE, PURPLE, RULE, Rgb, SKY,
    VERMILION, WHITE, WIDTH,
};
use crate::error::Result;

const COLOURS: [Rgb; 7] = [BLUE, VERMILION, GREEN, PURPLE, AMBER, SKY, INK];
const MARKS: [Mark; 4] = [Mark::Dot, Mark::Square, Mark::Diamond, Mark::Triangle];
/// The room under a chart for its ticks and its label.
const FOOT: f32 = 76.0;

/// Named values.
#[derive(Clone, Debug, Default)]
pub struct Series<T> {
    /// Its entry in the legend.
    pub name: String,
    /// `[x, y]` for a line; for bars, one for each group, NaN where none was measured.
    pub values: Vec<T>,
}

/// Lines through measured points.
#[derive(Clone, Copy, Debug, Default)]
pub struct LineChart<'a> {
    /// The heading.
    pub title: &'a str,
    /// A line of details; may be empty.
    pub subtitle: &'a str,
    /// The horizontal axis.
    pub x: Axis<'a>,
    /// The vertical axis.
    pub y: Axis<'a>,
    /// A line each.
    pub series: &'a [Series<[f64; 2]>],
}

/// Groups of horizontal bars, each with its value written beside it.
#[derive(Clone, Copy, Debug, Default)]
pub struct BarChart<'a> {
    /// The heading.
    pub title: &'a str,
    /// A line of details; may be empty.
    pub subtitle: &'a str,
    /// The axis along the bars.
    pub axis: Axis<'a>,
    /// The groups' names, from the top.
    pub groups: &'a [&'a str],
    /// A bar each in every group.
    pub series: &'a [Series<f64>],
}

fn legend<T>(series: &[Series<T>], marks: &[Mark]) -> Vec<Key> {
    let looks = marks.iter().cycle().zip(COLOURS.iter().cycle());
    looks
        .zip(series)
        .map(|((&mark, &colour), series)| (mark, colour, series.name.clone()))
        .collect()
}

/// Draws grid lines from `top` to `bottom` at (value, x), their numbers, and the axis's label.
fn draw_horizontal_axis(
    page: &mut Canvas,
    label: &str,
    ticks: &[(f64, f32)],
    [top, bottom]: [f32; 2],
) {
    let mut free_from = 0.0;
    for &(value, x) in ticks {
        let (text, half) = (number(value), page.text_width(&number(value), NOTE) / 2.0);
        if x - half > free_from {
            page.rectangle([x, top], [1.0, bottom - top], RULE);
            page.text(&text, [x, bottom + 24.0], 0.5, NOTE);
            free_from = x + half + 12.0;
        }
    }
    let middle = ticks.first().zip(ticks.last()).map_or(WIDTH / 2.0, |(a, b)| (a.1 + b.1) / 2.0);
    page.text(&page.fitted(label, LABEL, WIDTH / 1.5), [middle, bottom + 64.0], 0.5, LABEL);
}

fn label_of(axis: Axis) -> String {
    format!("{}{}", axis.label, if axis.is_log { " (log scale)" } else { "" })
}

impl LineChart<'_> {
    /// Writes a PNG.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        const HEAD: f32 = 56.0;
        const HEIGHT: f32 = 620.0;
        let legend = legend(self.series, &MARKS);
        let (mut page, top) =
            Canvas::page([self.title, self.subtitle], 0.0, &legend, HEAD + HEIGHT + FOOT)?;
        let is_shown = |[x, y]: &&[f64; 2]| self.x.can_show(*x) && self.y.can_show(*y);
        let points = self.series.iter().flat_map(|series| &series.values).filter(is_shown);
        let mut x_scale = Scale::new(self.x, points.clone().map(|point| point[0]));
        let y_scale = Scale::new(self.y, points.clone().map(|point| point[1]));
        // A sweep over a few settings is best labelled with those settings.
        let mut settings: Vec<_> = points.map(|point| point[0]).collect();
        settings.sort_by(f64::total_cmp);
        settings.dedup_by(|next, kept| *next < *kept * 1.001);
        if self.x.is_log && (3..=12).contains(&settings.len()) {
            x_scale.ticks = settings;
        }

        let widths = y_scale.ticks.iter().map(|&tick| page.text_width(&number(tick), NOTE));
        let (left, right) = (MARGIN + widths.fold(0.0, f32::max) + 14.0, WIDTH - MARGIN);
        let bottom = top + HEAD + HEIGHT;
        let x_of = |value| left + 40.0 + x_scale.share(value) * (right - left - 100.0);
        let y_of = |value| bottom - y_scale.share(value) * HEIGHT;
        page.text(
            &page.fitted(&label_of(self.y), LABEL, WIDTH / 1.5),
            [MARGIN, top + 18.0],
            0.0,
            LABEL,
        );
        let ticks: Vec<_> = x_scale.ticks.iter().map(|&tick| (tick, x_of(tick))).collect();
        draw_horizontal_axis(&mut page, &label_of(self.x), &ticks, [top + HEAD, bottom]);
        for &tick in &y_scale.ticks {
            page.rectangle([left, y_of(tick)], [right - left, 1.0], RULE);
            page.text(&number(tick), [left - 14.0, y_of(tick)], 1.0, NOTE);
        }
        page.rectangle([left, bottom], [right - left, 2.0], MUTED);

        for (series, &(mark, colour, _)) in self.series.iter().zip(&legend) {
            let shown = series.values.iter().filter(is_shown);
            let pixels: Vec<_> = shown.map(|&[x, y]| [x_of(x), y_of(y)]).collect();
            page.line(&pixels, 4.0, colour);
            for &pixel in pixels.iter().step_by(pixels.len() / 50 + 1) {
                page.mark(mark, pixel, 10.0, WHITE);
                page.mark(mark, pixel, 7.5, colour);
            }
        }
        page.save(path.as_ref())
    }
}

impl BarChart<'_> {
    /// Writes a PNG.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        const BAR: f32 = 34.0;
        const GAP: f32 = 28.0;
        let legend = legend(self.series, &[Mark::Square]);
        let group_height = self.series.len() as f32 * BAR + GAP;
        let height = self.groups.len() as f32 * group_height;
        let (mut page, top) =
            Canvas::page([self.title, self.subtitle], 0.0, &legend, height + FOOT)?;
        let values =
            self.series.iter().flat_map(|series| series.values.iter().take(self.groups.len()));
        // On a log axis even the least value needs a bar.
        let scale = Scale::new(self.axis, values.flat_map(|&value| [value, 0.7 * value]));

        let names: Vec<_> =
            self.groups.iter().map(|name| page.fitted(name, LABEL, 520.0)).collect();
        let widths = names.iter().map(|name| page.text_width(name, LABEL));
        let left = MARGIN + widths.fold(0.0, f32::max) + 20.0;
        let x_of = |value| left + scale.share(value) * (WIDTH - MARGIN - 130.0 - left);
        let ticks: Vec<_> = scale.ticks.iter().map(|&tick| (tick, x_of(tick))).collect();
        draw_horizontal_axis(&mut page, &label_of(self.axis), &ticks, [top, top + height]);

        let base = if self.axis.is_log { left } else { x_of(0.0) };
        for (group, name) in names.iter().enumerate() {
            let group_top = top + group as f32 * group_height;
            page.text(name, [left - 20.0, group_top + group_height / 2.0], 1.0, LABEL);
            for (row, (series, &(_, colour, _))) in self.series.iter().zip(&legend).enumerate() {
                let y = group_top + GAP / 2.0 + (row as f32 + 0.5) * BAR;
                let value = series.values.get(group).copied().filter(|value| value.is_finite());
                let end = value.filter(|&value| self.axis.can_show(value)).map_or(base, x_of);
                page.rectangle(
                    [base.min(end), y - BAR / 2.0 + 2.0],
                    [(end - base).abs(), BAR - 4.0],
                    colour,
                );
                let (text, style) =
                    value.map_or(("not measured".into(), NOTE), |v| (number(v), LABEL));
                let x = base.max(end) + 10.0;
                page.rectangle(
                    [x - 4.0, y - 13.0],
                    [page.text_width(&text, style) + 8.0, 26.0],
                    WHITE,
                );
                page.text(&text, [x, y], 0.0, style);
            }
        }
        page.rectangle([base - 1.0, top], [2.0, height], MUTED);
        page.save(path.as_ref())
    }
}

//! Line and bar charts of measurements.

use std::io;

use plotters::prelude::{
    BitMapBackend, Cartesian2d, ChartBuilder, ChartContext, Color, RGBColor, Rectangle, WHITE,
};

use super::axis::{Axis, Scale, number};
use super::canvas::{
    AMBER, BLUE, Drawn, GREEN, Heading, INK, Key, MARGIN, MUTED, Mark, PURPLE, RULE, SKY,
    TEXT_DROP, TICK, VERMILION, WIDTH, fitted, plain, segment, tag, text_width,
};

const COLOURS: [RGBColor; 7] = [BLUE, VERMILION, GREEN, PURPLE, AMBER, SKY, INK];
const MARKS: [Mark; 4] = [Mark::Dot, Mark::Square, Mark::Diamond, Mark::Triangle];
/// The room under a chart for its ticks and its label, in subpixels.
const FOOT: i32 = 160;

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

fn label_of(axis: Axis, room: i32) -> String {
    let label = format!("{}{}", axis.label, if axis.is_log { " (log scale)" } else { "" });
    fitted(&label, &plain(INK), room)
}

/// The room that a vertical axis needs for these labels.
fn room_for(labels: impl Iterator<Item = String>) -> i32 {
    labels.map(|label| text_width(&label, &plain(INK))).max().unwrap_or(0) + 2 * TICK
}

/// With their grid, their ticks and the labels of x and y.
pub(super) fn draw_axes(
    chart: &mut ChartContext<'_, BitMapBackend<'_>, Cartesian2d<Scale, Scale>>,
    [x, y]: [&str; 2],
) -> Drawn {
    Ok((chart.configure_mesh().bold_line_style(RULE).axis_style(INK))
        .set_all_tick_mark_size(TICK)
        .y_label_offset(TEXT_DROP)
        .label_style(plain(MUTED))
        .axis_desc_style(plain(INK))
        .x_label_formatter(&|&tick| number(tick))
        .y_label_formatter(&|&tick| number(tick))
        .x_desc(x)
        .y_desc(y)
        .draw()?)
}

impl LineChart<'_> {
    /// The chart as a PNG.
    pub fn png(&self) -> io::Result<Vec<u8>> {
        const HEIGHT: i32 = 1320;
        let is_shown = |[x, y]: &&[f64; 2]| self.x.can_show(*x) && self.y.can_show(*y);
        let points = self.series.iter().flat_map(|series| &series.values).filter(is_shown);
        let mut x_scale = Scale::new(self.x, points.clone().map(|point| point[0]));
        let y_scale = Scale::new(self.y, points.clone().map(|point| point[1]));
        // A sweep over a few settings is best labelled with those that have room.
        let mut settings: Vec<_> = points.map(|point| point[0]).collect();
        settings.sort_by(f64::total_cmp);
        settings.dedup();
        if self.x.is_log && (3..=12).contains(&settings.len()) {
            let least_ratio = (x_scale.range.end / x_scale.range.start).powf(1.0 / 14.0);
            settings.dedup_by(|next, kept| *next < *kept * least_ratio);
            x_scale.ticks = settings;
        }

        let legend = &legend(self.series, &MARKS);
        let heading = Heading { title: self.title, subtitle: self.subtitle, badge: None, legend };
        heading.png((HEIGHT + FOOT) as usize, |page, body| {
            let mut chart = ChartBuilder::on(body)
                .margin_right(2 * MARGIN)
                .x_label_area_size(FOOT)
                .y_label_area_size(room_for(y_scale.ticks.iter().map(|&tick| number(tick))) + 80)
                .build_cartesian_2d(x_scale, y_scale)?;
            draw_axes(&mut chart, [&label_of(self.x, WIDTH / 2), &label_of(self.y, HEIGHT)])?;
            for (series, &(mark, colour, _)) in self.series.iter().zip(legend) {
                let shown = series.values.iter().filter(is_shown);
                let stops: Vec<_> = shown.map(|&[x, y]| chart.backend_coord(&(x, y))).collect();
                stops.array_windows().try_for_each(|&ends| segment(page, ends, 8, colour))?;
                for &stop in stops.iter().step_by(stops.len() / 50 + 1) {
                    page.draw(&mark.at(stop, 20, WHITE))?;
                    page.draw(&mark.at(stop, 15, colour))?;
                }
            }
            Ok(())
        })
    }
}

impl BarChart<'_> {
    /// The chart as a PNG.
    pub fn png(&self) -> io::Result<Vec<u8>> {
        const BAR: usize = 68;
        const GAP: usize = 56;
        let (groups, group_height) = (self.groups.len(), self.series.len() * BAR + GAP);
        let values = self.series.iter().flat_map(|series| series.values.iter().take(groups));
        // On a log axis even the least value needs a bar.
        let x_scale = Scale::new(self.axis, values.flat_map(|&value| [value, 0.7 * value]));
        let base = if self.axis.is_log { x_scale.range.start } else { 0.0 };
        // Group i lies between y = −i and −i − 1.
        let ticks = (0..groups).map(|group| -0.5 - group as f64).collect();
        let y_scale = Scale { is_log: false, range: -(groups.max(1) as f64)..0.0, ticks };
        let name = |group: usize| fitted(self.groups[group], &plain(INK), WIDTH / 3);

        let legend = &legend(self.series, &[Mark::Square]);
        let heading = Heading { title: self.title, subtitle: self.subtitle, badge: None, legend };
        heading.png(groups.max(1) * group_height + FOOT as usize, |page, body| {
            let mut chart = ChartBuilder::on(body)
                .margin_right(MARGIN + 280)
                .x_label_area_size(FOOT)
                .y_label_area_size(room_for((0..groups).map(name)))
                .build_cartesian_2d(x_scale, y_scale)?;
            (chart.configure_mesh().bold_line_style(RULE).axis_style(INK).disable_y_mesh())
                .set_all_tick_mark_size(TICK)
                .y_label_offset(TEXT_DROP)
                .x_label_style(plain(MUTED))
                .y_label_style(plain(INK))
                .axis_desc_style(plain(INK))
                .x_label_formatter(&|&tick| number(tick))
                .y_label_formatter(&|&tick| name(-tick as usize))
                .x_desc(label_of(self.axis, WIDTH / 2))
                .draw()?;
            for (row, (series, &(_, colour, _))) in self.series.iter().zip(legend).enumerate() {
                for group in 0..groups {
                    let value = series.values.get(group).copied().filter(|value| value.is_finite());
                    let end = value.filter(|&value| self.axis.can_show(value)).unwrap_or(base);
                    let [(from, top), (to, _)] =
                        [base, end].map(|x| chart.backend_coord(&(x, -(group as f64))));
                    let y = top + (GAP / 2 + row * BAR + BAR / 2) as i32;
                    page.draw(&Rectangle::new([(from, y - 30), (to, y + 30)], colour.filled()))?;
                    let (text, ink) =
                        value.map_or(("not measured".into(), MUTED), |v| (number(v), INK));
                    tag(page, &text, (from.max(to) + 12, y), &plain(ink), (8, 26), WHITE)?;
                }
            }
            Ok(())
        })
    }
}

//! A track's uncertainty, error and status over time.

use plotters::prelude::{ChartBuilder, Color, RGBColor, Rectangle};

use super::axis::{Axis, Scale};
use super::canvas::{Area, Drawn, GREEN, Key, MARGIN, Mark, PURPLE, look, segment};
use super::charts::draw_axes;
use crate::Status;

/// In subpixels: the chart, the strip of statuses above it, and all with its foot.
const CHART: i32 = 640;
const STRIP: i32 = 48;
pub(super) const HEIGHT: usize = (2 * STRIP + CHART + 180) as usize;
const METRES: Axis = Axis { label: "m (log scale)", is_log: true };
/// Smaller values are drawn at this one.
const LEAST_M: f64 = 1e-4;

/// One scan of a track.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    /// In the map's frame. NaN if it has none.
    pub position: [f64; 3],
    /// The verdict.
    pub status: Status,
    /// Its stamp.
    pub time_s: f64,
    /// Of the position, in its worst direction.
    pub sigma_m: Option<f64>,
    /// From the true position.
    pub error_m: Option<f64>,
}

type Line = (RGBColor, &'static str, fn(&Stop) -> Option<f64>);
const LINES: [Line; 2] =
    [(GREEN, "σ of the position", |it| it.sigma_m), (PURPLE, "error", |it| it.error_m)];

/// Of the lines that have a value. If none has, there is no timeline.
pub(super) fn legend(path: &[Stop]) -> Vec<Key> {
    let shown = LINES.into_iter().filter(|line| path.iter().any(|stop| line.2(stop).is_some()));
    shown.map(|(colour, name, _)| (Mark::Dash, colour, name.into())).collect()
}

pub(super) fn draw(page: &Area, body: &Area, path: &[Stop]) -> Drawn {
    let seconds = Axis { label: "s from the first scan", is_log: false };
    let timed = path
        .iter()
        .map(|stop| (stop.time_s - path[0].time_s, stop))
        .filter(|it| seconds.can_show(it.0));
    let value_m =
        |line: &Line, stop| line.2(stop).filter(|it| it.abs() < 1e100).map(|it| it.max(LEAST_M));
    let values_m = timed
        .clone()
        .flat_map(|(_, stop)| LINES.iter().filter_map(move |line| value_m(line, stop)));
    let mut chart = ChartBuilder::on(body)
        .margin_top(2 * STRIP)
        .margin_right(2 * MARGIN)
        .x_label_area_size(160)
        .y_label_area_size(280)
        .build_cartesian_2d(
            Scale::new(seconds, timed.clone().map(|it| it.0)),
            Scale::new(METRES, values_m),
        )?;
    draw_axes(&mut chart, [seconds.label, METRES.label])?;
    for line in &LINES {
        let at =
            |(time_s, stop)| value_m(line, stop).map(|it_m| chart.backend_coord(&(time_s, it_m)));
        let mut points = Vec::from_iter(timed.clone().map(at));
        points.dedup();
        for (index, point) in points.iter().enumerate() {
            let Some(to) = *point else { continue };
            segment(page, [points[index.saturating_sub(1)].unwrap_or(to), to], 6, line.0)?;
        }
    }
    // The worse status goes on top, so that one scan of many shows.
    let top = chart.plotting_area().get_pixel_range().1.start - STRIP - 12;
    let xs = Vec::from_iter(
        timed.map(|(time_s, stop)| (chart.backend_coord(&(time_s, 1.0)).0, stop.status)),
    );
    let mut spans =
        Vec::from_iter((0..xs.len()).map(|at| (xs[at], xs.get(at + 1).unwrap_or(&xs[at]).0)));
    spans.sort_by_key(|((_, status), _)| *status as u8);
    for ((from, status), to) in spans {
        page.draw(&Rectangle::new(
            [(from, top), (to.max(from + 4), top + STRIP)],
            look(status).1.filled(),
        ))?;
    }
    Ok(())
}

//! A match: the scan at its guess and at its result.

use std::io;

use nalgebra::{Isometry3, Vector3};
use plotters::prelude::{Color, Polygon, RGBColor, WHITE};

use super::above::{
    Columns, Frame, MAP_UPRIGHT, MapPoints, NOWHERE, Panel, PanelRow, Pixel, STRAYS, Viewport, mix,
    subpixel,
};
use super::axis::percent;
use super::canvas::{
    AMBER, Area, BLUE, Drawn, Heading, INK, Key, Mark, VERMILION, bold, look, segment, tag,
};
use super::side::{Projection, Side};
use crate::Status;

/// A scan at some pose.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlacedScan<'a> {
    /// In the map's frame, without no-returns.
    pub points: &'a [[f64; 3]],
    /// Drawn as an arrow along the scan's x.
    pub map_from_scan: Option<Isometry3<f64>>,
}

/// One match: the scan at its guess, if there was one, beside the scan at its result.
#[derive(Clone, Copy, Debug)]
pub struct MatchPicture<'a> {
    /// The heading.
    pub title: &'a str,
    /// A line of details; may be empty.
    pub subtitle: &'a str,
    /// The verdict.
    pub status: Status,
    /// The map, or the part of it around the scan.
    pub map: MapPoints<'a>,
    /// The scan at the guess.
    pub before: Option<PlacedScan<'a>>,
    /// The scan at the result.
    pub after: PlacedScan<'a>,
    /// Whether each point of `after` fits the map.
    pub fits: &'a [bool],
}

impl MatchPicture<'_> {
    /// The picture as a PNG.
    pub fn png(&self) -> io::Result<Vec<u8>> {
        if self.fits.len() != self.after.points.len() {
            let (flags, points) = (self.fits.len(), self.after.points.len());
            return Err(io::Error::other(format!(
                "{flags} flags for {points} points; give one each"
            )));
        }
        let frame = scan_frame(&self.after).unwrap_or(NOWHERE);
        // One view makes the panels easy to compare, unless the guess is out of its sight.
        let is_far = |own: &Frame| {
            (0..2).any(|i| (own.centre[i] - frame.centre[i]).abs() > frame.size_m[i] / 2.0)
        };
        let before = self.before.map(|scan| {
            let centre = scan_frame(&scan).filter(is_far).unwrap_or(frame).centre;
            (scan, Frame { centre, ..frame })
        });
        let layout = match before {
            Some((_, own)) => PanelRow::new(&[frame, own], [520.0, 900.0]),
            None => PanelRow::new(&[frame], [640.0, 1100.0]),
        };
        let (_, colour, name) = look(self.status);
        let (badge, legend) = (Some((name, colour)), &self.legend());
        let heading = Heading { title: self.title, subtitle: self.subtitle, badge, legend };
        let sensor = self.after.map_from_scan.map(|pose| pose.translation.into());
        let side = Side::new(self.map, frame, sensor.into_iter());
        heading.png(layout.height() + Side::height(&side), |_, body| {
            let draw = |column, scan, frame, colour_of: &dyn Fn(usize) -> RGBColor| -> Drawn<_> {
                let view = Viewport::new(frame, layout.size);
                let area =
                    layout.draw(body, column, &scan_panel(view, self.map, &scan, colour_of))?;
                draw_sensor(&area, view, &scan)?;
                Ok(area)
            };
            let colour_of = |row: usize| if self.fits[row] { BLUE } else { VERMILION };
            let after = draw(before.is_some().into(), self.after, frame, &colour_of)?;
            if let Some((scan, own)) = before {
                for (area, text) in [(draw(0, scan, own, &|_| AMBER)?, "Before"), (after, "After")]
                {
                    tag(&area, text, (2, 50), &bold(INK), (36, 48), WHITE)?;
                }
            }
            let dots = |panel: &mut Panel, projection: Projection| {
                for (row, &point) in self.after.points.iter().enumerate() {
                    projection
                        .visible(point)
                        .into_iter()
                        .for_each(|at| panel.dot(at, 1.2, colour_of(row)));
                }
            };
            let mark = |area: &Area, projection: Projection| {
                let at = sensor.and_then(|it| projection.visible(it)).map(subpixel);
                Ok(at.iter().try_for_each(|&at| area.draw(&Mark::Triangle.at(at, 20, INK)))?)
            };
            side.iter().try_for_each(|side| side.draw((body, layout.height()), dots, mark))
        })
    }

    fn legend(&self) -> Vec<Key> {
        let fitting = self.fits.iter().filter(|&&fits| fits).count();
        let mut legend = vec![(Mark::Dot, MAP_UPRIGHT, "map".into())];
        legend.extend(self.before.map(|_| (Mark::Dot, AMBER, "scan at the guess".into())));
        for (colour, name, count) in
            [(BLUE, "fits", fitting), (VERMILION, "does not fit", self.fits.len() - fitting)]
        {
            legend.push((
                Mark::Dot,
                colour,
                format!("{name} ({})", percent(count, self.fits.len())),
            ));
        }
        legend.extend(self.after.map_from_scan.map(|_| (Mark::Triangle, INK, "sensor".into())));
        legend
    }
}

fn scan_frame(scan: &PlacedScan) -> Option<Frame> {
    let frame = Frame::around(scan.points.iter().copied(), STRAYS)?;
    Some(frame.padded(0.1 * frame.longer_side_m()))
}

fn scan_panel(
    view: Viewport,
    map: MapPoints,
    scan: &PlacedScan,
    colour_of: impl Fn(usize) -> RGBColor,
) -> Panel {
    let (mut panel, map_columns) = view.map_panel(map);
    let columns = Columns::new(&view, scan.points, 0.0);
    let mut dots: Vec<_> = (scan.points.iter().enumerate())
        .filter_map(|(row, &point)| {
            let is_upright = columns.uprightness(point) > 0 || map_columns.uprightness(point) > 1;
            Some((is_upright, colour_of(row), view.visible(point)?))
        })
        .collect();
    // Walls go over the ground, and misfits over what fits.
    dots.sort_by_key(|&(is_upright, colour, _)| (is_upright, colour == VERMILION));
    let radius = (60.0 / (dots.len() as f32).sqrt()).clamp(1.0, 2.0);
    for (is_upright, colour, pixel) in dots {
        match is_upright {
            true => panel.dot(pixel, radius + 0.6, colour),
            false => panel.dot(
                pixel,
                radius,
                mix(colour, WHITE, if colour == VERMILION { 0.2 } else { 0.5 }),
            ),
        }
    }
    panel
}

fn draw_sensor(area: &Area, view: Viewport, scan: &PlacedScan) -> Drawn {
    if let Some(pose) = scan.map_from_scan
        && let Some([x, y]) = view.visible(pose.translation.vector.into())
    {
        let ahead = pose.rotation * Vector3::x();
        let (sin, cos) = (ahead.y.atan2(ahead.x) as f32).sin_cos();
        let corner =
            |[along, left]: Pixel| [x + cos * along - sin * left, y - sin * along - cos * left];
        let arrow = [[15.0, 0.0], [-10.0, 10.0], [-5.0, 0.0], [-10.0, -10.0], [15.0, 0.0]]
            .map(corner)
            .map(subpixel);
        arrow.array_windows().try_for_each(|&ends| segment(area, ends, 10, WHITE))?;
        area.draw(&Polygon::new(&arrow[..4], INK.filled()))?;
    }
    Ok(())
}

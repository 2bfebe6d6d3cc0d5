//! A match and a track, seen from above.

use std::io;

use nalgebra::{Isometry3, Vector3};
use plotters::prelude::{Color, Polygon, RGBColor, WHITE};

use super::above::{
    Columns, Frame, MAP_UPRIGHT, MapPoints, Panel, PanelRow, Pixel, Viewport, mix, subpixel,
};
use super::canvas::{
    AMBER, Area, BLUE, Drawn, Heading, INK, Key, Mark, VERMILION, bold, segment, tag,
};
use crate::Status;

/// The share of a scan's points that may lie beyond each side of its frame.
const STRAYS: f64 = 0.02;
/// What is shown when there is nothing to show.
const NOWHERE: Frame = Frame { centre: [0.0; 2], size_m: [10.0; 2] };

fn look(status: Status) -> (Mark, RGBColor, &'static str) {
    match status {
        Status::Localized => (Mark::Dash, BLUE, "localized"),
        Status::Degenerate => (Mark::Dash, AMBER, "degenerate"),
        _ => (Mark::Cross, RGBColor(0xb8, 0x1d, 0x24), "lost"),
    }
}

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
        heading.png(layout.height(), |_, body| {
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
            Ok(())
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

/// A share that reads 0% or 100% only when it is.
fn percent(count: usize, total: usize) -> String {
    match (100.0 * count as f64 / total.max(1) as f64).round() {
        0.0 if count > 0 => "<1%".into(),
        100.0 if count < total => ">99%".into(),
        share => format!("{share}%"),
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

/// A track: the path over the map, coloured by status.
#[derive(Clone, Copy, Debug)]
pub struct TrackPicture<'a> {
    /// The heading.
    pub title: &'a str,
    /// A line of details; may be empty.
    pub subtitle: &'a str,
    /// The map, or the part of it around the path.
    pub map: MapPoints<'a>,
    /// Each scan's position in the map's frame, NaN if it has none, and its status.
    pub path: &'a [([f64; 3], Status)],
}

impl TrackPicture<'_> {
    /// The picture as a PNG.
    pub fn png(&self) -> io::Result<Vec<u8>> {
        let frame = self.frame();
        let layout = PanelRow::new(&[frame], [520.0, 1100.0]);
        let view = Viewport::new(frame, layout.size);
        let legend = &self.legend();
        let heading = Heading { title: self.title, subtitle: self.subtitle, badge: None, legend };
        heading.png(layout.height(), |_, body| {
            self.draw_path(&layout.draw(body, 0, &view.map_panel(self.map).0)?, view)
        })
    }

    fn draw_path(&self, area: &Area, view: Viewport) -> Drawn {
        let placed =
            self.path.iter().filter(|(position, _)| position.iter().all(|v| v.is_finite()));
        let stops: Vec<_> = placed
            .map(|&(position, status)| (view.visible(position).map(subpixel), status))
            .collect();
        // A lost pose may be anywhere, so no line leads to it. The worse status goes on top.
        for layer in [None, Some(Status::Localized), Some(Status::Degenerate)] {
            for (index, &(stop, status)) in stops.iter().enumerate() {
                let (Some(to), last) = (stop, stops[index.saturating_sub(1)]) else { continue };
                let ends = [last.0.filter(|_| last.1 != Status::Lost).unwrap_or(to), to];
                match layer {
                    None if status != Status::Lost => segment(area, ends, 20, WHITE)?,
                    _ if layer == Some(status) => segment(area, ends, 12, look(status).1)?,
                    _ => {}
                }
            }
        }
        let lost = stops.iter().filter(|stop| stop.1 == Status::Lost);
        let mut crosses: Vec<_> = lost.filter_map(|stop| stop.0).collect();
        crosses
            .dedup_by(|next, kept| (next.0 - kept.0).pow(2) + (next.1 - kept.1).pow(2) <= 26 * 26);
        for cross in crosses {
            area.draw(&Mark::Cross.at(cross, 14, look(Status::Lost).1))?;
        }
        let ends =
            [(stops.last(), Mark::Square, Mark::Square), (stops.first(), Mark::Dot, Mark::Ring)];
        for (stop, halo, mark) in ends {
            if let Some(&(Some(centre), _)) = stop {
                area.draw(&halo.at(centre, 26, WHITE))?;
                area.draw(&mark.at(centre, 20, INK))?;
            }
        }
        Ok(())
    }

    /// Around the poses that are not lost; failing those, around the map.
    fn frame(&self) -> Frame {
        let found = self.path.iter().filter(|stop| stop.1 != Status::Lost).map(|stop| stop.0);
        let sample = self.map.points.iter().copied().step_by(self.map.points.len() / 100_000 + 1);
        let map = Frame::around(sample, STRAYS).unwrap_or(NOWHERE);
        // Enough of the surroundings to tell where a short path is.
        let context_m = (0.2 * map.longer_side_m()).min(25.0);
        let frame = Frame::around(found, 0.0).unwrap_or(map);
        frame.padded(context_m.max(0.07 * frame.longer_side_m()))
    }

    fn legend(&self) -> Vec<Key> {
        let statuses = [Status::Localized, Status::Degenerate, Status::Lost].map(|status| {
            let (mark, colour, name) = look(status);
            let count = self.path.iter().filter(|stop| stop.1 == status).count();
            (mark, colour, format!("{name} ({})", percent(count, self.path.len())))
        });
        let ends = [(Mark::Ring, INK, "start".into()), (Mark::Square, INK, "end".into())];
        [(Mark::Dot, MAP_UPRIGHT, "map".into())].into_iter().chain(statuses).chain(ends).collect()
    }
}

//! A match and a track, seen from above.

use std::path::Path;

use nalgebra::{Isometry3, Vector3};

use super::above::{Columns, Frame, MAP_UPRIGHT, MapPoints, View};
use super::canvas::{
    AMBER, BLUE, Canvas, INK, Key, MARGIN, Mark, Pixel, Rgb, STRONG, Style, VERMILION, WHITE,
    WIDTH, mix,
};
use crate::alignment::Status;
use crate::error::{Error, Result};

/// The share of a scan's points that may lie beyond each side of its frame.
const STRAYS: f64 = 0.02;
const GUTTER: f32 = 24.0;
const BADGE_WIDTH: f32 = 200.0;
/// What is shown when there is nothing to show.
const NOWHERE: Frame = Frame { centre: [0.0; 2], size_m: [10.0; 2] };

impl Status {
    fn look(self) -> (Mark, Rgb, &'static str) {
        match self {
            Self::Localized => (Mark::Dash, BLUE, "localized"),
            Self::Degenerate => (Mark::Dash, AMBER, "degenerate"),
            Self::Lost => (Mark::Cross, [0xb8, 0x1d, 0x24], "lost"),
        }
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
    /// Writes a PNG.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        if self.fits.len() != self.after.points.len() {
            let (flags, points) = (self.fits.len(), self.after.points.len());
            return Err(Error::Invalid(format!(
                "{flags} flags for {points} points; give one each"
            )));
        }
        let frame = scan_frame(&self.after).unwrap_or(NOWHERE);
        let room = WIDTH - 2.0 * MARGIN;
        let size = match self.before {
            Some(_) => frame.panel_size((room - GUTTER) / 2.0, [520.0, 900.0]),
            None => frame.panel_size(room, [640.0, 1100.0]),
        };
        let (mut page, top) = Canvas::page(
            [self.title, self.subtitle],
            BADGE_WIDTH + GUTTER,
            &self.legend(),
            size[1],
        )?;
        let (_, colour, name) = self.status.look();
        page.rectangle([WIDTH - MARGIN - BADGE_WIDTH, 24.0], [BADGE_WIDTH, 44.0], colour);
        let lettering = Style { colour: if colour == AMBER { INK } else { WHITE }, ..STRONG };
        page.text(name, [WIDTH - MARGIN - BADGE_WIDTH / 2.0, 46.0], 0.5, lettering);

        let colour_of = |row: usize| if self.fits[row] { BLUE } else { VERMILION };
        let mut after = scan_panel(View::new(frame, size), self.map, &self.after, colour_of)?;
        if let Some(scan) = &self.before {
            // One view makes the panels easy to compare, unless the guess is out of its sight.
            let is_far = |own: &Frame| {
                (0..2).any(|i| (own.centre[i] - frame.centre[i]).abs() > frame.size_m[i] / 2.0)
            };
            let centre = scan_frame(scan).filter(is_far).unwrap_or(frame).centre;
            let mut before =
                scan_panel(View::new(Frame { centre, ..frame }, size), self.map, scan, |_| AMBER)?;
            caption(&mut before, "Before");
            caption(&mut after, "After");
            page.inset(&before, [MARGIN, top]);
        }
        page.inset(&after, [WIDTH - MARGIN - size[0], top]);
        page.save(path.as_ref())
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
    view: View,
    map: MapPoints,
    scan: &PlacedScan,
    colour_of: impl Fn(usize) -> Rgb,
) -> Result<Canvas> {
    let (mut panel, map_columns) = view.map_panel(map)?;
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
    if let Some(pose) = scan.map_from_scan
        && let Some([x, y]) = view.visible(pose.translation.vector.into())
    {
        let ahead = pose.rotation * Vector3::x();
        let (sin, cos) = (ahead.y.atan2(ahead.x) as f32).sin_cos();
        let corner =
            |[along, left]: Pixel| [x + cos * along - sin * left, y - sin * along - cos * left];
        let arrow =
            [[15.0, 0.0], [-10.0, 10.0], [-5.0, 0.0], [-10.0, -10.0], [15.0, 0.0]].map(corner);
        panel.line(&arrow, 5.0, WHITE);
        panel.polygon(&arrow, INK);
    }
    view.draw_scale(&mut panel);
    Ok(panel)
}

fn caption(panel: &mut Canvas, text: &str) {
    panel.rectangle([0.0; 2], [panel.text_width(text, STRONG) + 36.0, 48.0], WHITE);
    panel.text(text, [18.0, 24.0], 0.0, STRONG);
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
    /// Writes a PNG.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let frame = self.frame();
        let size = frame.panel_size(WIDTH - 2.0 * MARGIN, [520.0, 1100.0]);
        let view = View::new(frame, size);
        let (mut panel, _) = view.map_panel(self.map)?;

        let placed =
            self.path.iter().filter(|(position, _)| position.iter().all(|v| v.is_finite()));
        let stops: Vec<_> =
            placed.map(|&(position, status)| (view.pixel(position), status)).collect();
        // A lost pose may be anywhere, so no line leads to it. The worse status goes on top.
        for layer in [None, Some(Status::Localized), Some(Status::Degenerate)] {
            for (index, &(pixel, status)) in stops.iter().enumerate() {
                let last = stops[index.saturating_sub(1)];
                let from = if last.1 == Status::Lost { pixel } else { last.0 };
                match layer {
                    None if status != Status::Lost => panel.line(&[from, pixel], 10.0, WHITE),
                    _ if layer == Some(status) => panel.line(&[from, pixel], 6.0, status.look().1),
                    _ => {}
                }
            }
        }
        let mut last_cross = [f32::INFINITY; 2];
        for &([x, y], _) in stops.iter().filter(|stop| stop.1 == Status::Lost) {
            if (x - last_cross[0]).hypot(y - last_cross[1]) > 13.0 {
                last_cross = [x, y];
                panel.mark(Mark::Cross, last_cross, 7.0, Status::Lost.look().1);
            }
        }
        for (stop, mark) in [(stops.last(), Mark::Square), (stops.first(), Mark::Ring)] {
            if let Some(&(pixel, _)) = stop {
                panel.mark(mark, pixel, 12.5, WHITE);
                panel.mark(mark, pixel, 10.0, INK);
            }
        }
        view.draw_scale(&mut panel);

        let (mut page, top) =
            Canvas::page([self.title, self.subtitle], 0.0, &self.legend(), size[1])?;
        page.inset(&panel, [MARGIN, top]);
        page.save(path.as_ref())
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
            let (mark, colour, name) = status.look();
            let count = self.path.iter().filter(|stop| stop.1 == status).count();
            (mark, colour, format!("{name} ({})", percent(count, self.path.len())))
        });
        let ends = [(Mark::Ring, INK, "start".into()), (Mark::Square, INK, "end".into())];
        [(Mark::Dot, MAP_UPRIGHT, "map".into())].into_iter().chain(statuses).chain(ends).collect()
    }
}

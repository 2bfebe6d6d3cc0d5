//! The view from the side, for a map that has floors or a path that climbs.

use std::collections::BTreeMap;

use plotters::prelude::WHITE;

use super::above::{Frame, MapPoints, Panel, PanelRow, Pixel, Viewport};
use super::canvas::{Area, Drawn, INK, bold, tag};

/// The map's heights are counted in layers this thick.
const LAYER_M: f64 = 0.5;
/// A level surface has this many times the points of the median layer, and this share of all.
const PEAK_RATIO: usize = 2;
const PEAK_SHARE: f64 = 0.04;
/// Surfaces that are nearer than this are one floor, with the ceiling under it.
const STOREY_M: f64 = 1.9;
/// A path climbs if it spans a storey, and this share of the frame.
const CLIMB_SHARE: f64 = 0.02;

/// Places points of the map on one panel.
#[derive(Clone, Copy)]
pub(super) struct Projection {
    pub view: Viewport,
    /// The map's axes that run across the panel, up it, and into it.
    pub axes: [usize; 3],
}

impl Projection {
    pub fn swapped(&self, point: [f64; 3]) -> [f64; 3] {
        self.axes.map(|axis| point[axis])
    }

    pub fn visible(&self, point: [f64; 3]) -> Option<Pixel> {
        self.view.visible(self.swapped(point))
    }
}

pub(super) struct Side {
    layout: PanelRow,
    projection: Projection,
    /// The map inside the frame from above, with its axes swapped.
    points: Vec<[f64; 3]>,
    cell_m: Option<f64>,
}

impl Side {
    /// None unless there are floors in the `frame`, or the `subject` spans some.
    pub fn new(
        map: MapPoints,
        frame: Frame,
        subject: impl Iterator<Item = [f64; 3]> + Clone,
    ) -> Option<Self> {
        let axes = if frame.size_m[0] >= frame.size_m[1] { [0, 2, 1] } else { [1, 2, 0] };
        let is_framed = |point: &&[f64; 3]| {
            (0..2).all(|i| (point[i] - frame.centre[i]).abs() <= frame.size_m[i] / 2.0)
        };
        let points = Vec::from_iter(
            map.points.iter().filter(is_framed).map(|point| axes.map(|axis| point[axis])),
        );
        let subject = subject.map(|point| axes.map(|axis| point[axis]));
        let climb_m = Frame::around(subject.clone(), 0.0).map_or(0.0, |it| it.size_m[1]);
        let climbs = climb_m > STOREY_M.max(CLIMB_SHARE * frame.longer_side_m());
        if !climbs && levels(&points, map.cell_m.unwrap_or(0.0).max(LAYER_M)) < 3 {
            return None;
        }
        let bounds = Frame::around(points.iter().copied().chain(subject), 0.001)?.padded(1.0);
        let frame = Frame {
            centre: [frame.centre[axes[0]], bounds.centre[1]],
            size_m: [frame.longer_side_m(), bounds.size_m[1]],
        };
        let layout = PanelRow::new(&[frame], [200.0, 600.0]);
        let projection = Projection { view: Viewport::new(frame, layout.size), axes };
        Some(Self { layout, projection, points, cell_m: map.cell_m })
    }

    /// In subpixels, with the gap above it.
    pub fn height(side: &Option<Self>) -> usize {
        side.as_ref().map_or(0, |side| side.layout.height() + 48)
    }

    /// Draws it under `top` subpixels of the body. `dots` adds to the map, and `marks` draws over that.
    pub fn draw(
        &self,
        (body, top): (&Area, usize),
        dots: impl FnOnce(&mut Panel, Projection),
        marks: impl FnOnce(&Area, Projection) -> Drawn,
    ) -> Drawn {
        let (mut panel, _) =
            self.projection.view.map_panel(MapPoints { points: &self.points, cell_m: self.cell_m });
        dots(&mut panel, self.projection);
        let area = self.layout.draw(&body.margin(top as i32 + 48, 0, 0, 0), 0, &panel)?;
        marks(&area, self.projection)?;
        let text = format!("From the side: {} and z", ["x", "y"][self.projection.axes[0]]);
        tag(&area, &text, (2, 50), &bold(INK), (36, 48), WHITE)
    }
}

/// How many level surfaces lie above each other. One storey has two: its floor and its ceiling.
fn levels(swapped: &[[f64; 3]], layer_m: f64) -> usize {
    let mut counts = BTreeMap::<i64, usize>::new();
    swapped
        .iter()
        .for_each(|point| *counts.entry((point[1] / layer_m).floor() as i64).or_default() += 1);
    let mut sorted = Vec::from_iter(counts.values().copied());
    sorted.sort_unstable();
    let median = sorted.get(sorted.len() / 2).unwrap_or(&0);
    let least = (PEAK_RATIO * median).max((PEAK_SHARE * swapped.len() as f64) as usize);
    let mut peaks = Vec::from_iter(
        counts.into_iter().filter(|it| it.1 > least).map(|it| it.0 as f64 * layer_m),
    );
    peaks.dedup_by(|next_m, kept_m| *next_m - *kept_m < STOREY_M);
    peaks.len()
}

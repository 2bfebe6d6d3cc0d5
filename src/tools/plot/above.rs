//! The view from above: its frame, the map in it, and its axes.
//!
//! From above, ground and ceilings cover everything, and walls are thin. So each point is drawn
//! the stronger, the more separate heights are taken in the column that it stands in.

use plotters::element::BitMapElement;
use plotters::prelude::{ChartBuilder, Color, RGBColor, Rectangle, WHITE};

use super::canvas::{
    Area, Drawn, INK, MARGIN, MUTED, RULE, Subpixel, TEXT_DROP, TICK, WIDTH, plain, text_width,
};

pub(super) type Pixel = [f32; 2];

pub(super) const MAP_FLAT: RGBColor = RGBColor(0xe8, 0xea, 0xed);
pub(super) const MAP_UPRIGHT: RGBColor = RGBColor(0x80, 0x86, 0x8e);
/// The share of a cloud's points that may lie beyond each side of its frame.
pub(super) const STRAYS: f64 = 0.02;
/// What is shown when there is nothing to show.
pub(super) const NOWHERE: Frame = Frame { centre: [0.0; 2], size_m: [10.0; 2] };
/// The room under a panel for its ticks, in subpixels.
const FOOT: i32 = 56;

/// `share` of the way from one colour to another.
pub(super) fn mix(from: RGBColor, to: RGBColor, share: f32) -> RGBColor {
    let mix = |from, to| (f32::from(from) * (1.0 - share) + f32::from(to) * share).round() as u8;
    RGBColor(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
}

/// A map to draw.
#[derive(Clone, Copy, Debug, Default)]
pub struct MapPoints<'a> {
    /// In the map's frame.
    pub points: &'a [[f64; 3]],
    /// The voxel size, if the points are voxels' means.
    pub cell_m: Option<f64>,
}

impl MapPoints<'_> {
    pub(super) fn frame(&self) -> Frame {
        let sample = self.points.iter().copied().step_by(self.points.len() / 100_000 + 1);
        Frame::around(sample, STRAYS).unwrap_or(NOWHERE)
    }
}

/// A rectangle of the map's x and y.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    pub centre: [f64; 2],
    pub size_m: [f64; 2],
}

impl Frame {
    /// Around the points, less the share `strays` of them at each side.
    pub fn around(points: impl Iterator<Item = [f64; 3]> + Clone, strays: f64) -> Option<Self> {
        // The bound keeps sums finite, and fails for NaN.
        let usable = points.filter(|point| point.iter().all(|value| value.abs() < 1e12));
        let range = |axis: usize| {
            let mut values: Vec<f64> = usable.clone().map(|point| point[axis]).collect();
            let last = values.len().checked_sub(1)?;
            let skipped = (strays * last as f64) as usize;
            let mut nth = |rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
            Some((nth(skipped), nth(last - skipped)))
        };
        let ranges = [range(0)?, range(1)?];
        let size_m = ranges.map(|(low, high)| (high - low).max(0.01));
        Some(Self { centre: ranges.map(|(low, high)| (low + high) / 2.0), size_m })
    }

    pub fn padded(self, pad_m: f64) -> Self {
        Self { size_m: self.size_m.map(|side_m| side_m + 2.0 * pad_m), ..self }
    }

    /// With enough of the surroundings to tell where a small frame is.
    pub fn in_context(self, map: MapPoints) -> Self {
        let context_m = (0.2 * map.frame().longer_side_m()).min(25.0);
        self.padded(context_m.max(0.07 * self.longer_side_m()))
    }

    pub fn longer_side_m(&self) -> f64 {
        self.size_m[0].max(self.size_m[1])
    }
}

/// Places the map's x and y on a panel, at one scale for both, with y up.
#[derive(Clone, Copy)]
pub(super) struct Viewport {
    centre: [f64; 2],
    px_per_m: f64,
    size: Pixel,
}

impl Viewport {
    pub fn new(frame: Frame, size: Pixel) -> Self {
        let fit = |axis: usize| f64::from(size[axis]) / frame.size_m[axis];
        Self { centre: frame.centre, px_per_m: fit(0).min(fit(1)), size }
    }

    /// The point's pixel, if it is on the panel.
    pub fn visible(&self, point: [f64; 3]) -> Option<Pixel> {
        let offset = [point[0] - self.centre[0], self.centre[1] - point[1]];
        let pixel = [0, 1].map(|i| self.size[i] / 2.0 + (offset[i] * self.px_per_m) as f32);
        let is_inside = (0..2).all(|axis| (0.0..self.size[axis]).contains(&pixel[axis]));
        (is_inside && point[2].is_finite()).then_some(pixel)
    }

    /// A panel that shows the map, and the map's columns.
    pub fn map_panel(&self, map: MapPoints) -> (Panel, Columns) {
        let cell_m = map.cell_m.filter(|cell_m| cell_m.is_finite()).unwrap_or(0.0);
        let columns = Columns::new(self, map.points, cell_m);
        // Each pixel keeps its most upright point, so that drawing costs the same for any map.
        let width = self.size[0] as usize;
        let mut strongest = vec![None; width * self.size[1] as usize];
        for &point in map.points {
            if let Some([x, y]) = self.visible(point) {
                let slot = &mut strongest[y as usize * width + x as usize];
                *slot = (*slot).max(Some(columns.uprightness(point)));
            }
        }
        let taken = strongest.iter().enumerate().filter_map(|(at, level)| Some(((*level)?, at)));
        let mut dots: Vec<_> = taken.collect();
        dots.sort_unstable();
        let mut panel = Panel { view: *self, pixels: vec![WHITE; strongest.len()] };
        let radius = (0.4 * cell_m * self.px_per_m).clamp(1.2, 12.0) as f32;
        for (level, at) in dots {
            let colour = mix(MAP_FLAT, MAP_UPRIGHT, f32::from(level) / f32::from(Columns::UPRIGHT));
            panel.dot([(at % width) as f32 + 0.5, (at / width) as f32 + 0.5], radius, colour);
        }
        (panel, columns)
    }
}

/// The points in a view, as pixels.
pub(super) struct Panel {
    view: Viewport,
    pixels: Vec<RGBColor>,
}

impl Panel {
    /// Unlike plotters' circles, its centre and radius need not be whole pixels.
    pub fn dot(&mut self, [x, y]: Pixel, radius: f32, colour: RGBColor) {
        let [width, height] = self.view.size.map(|side| side as usize);
        let reach = radius + 0.5;
        for row in (y - reach) as usize..height.min((y + reach) as usize + 1) {
            for column in (x - reach) as usize..width.min((x + reach) as usize + 1) {
                let distance = (column as f32 + 0.5 - x).hypot(row as f32 + 0.5 - y);
                let pixel = &mut self.pixels[row * width + column];
                *pixel = mix(*pixel, colour, (reach - distance).clamp(0.0, 1.0));
            }
        }
    }
}

/// Panels of one size side by side, each with its axes.
pub(super) struct PanelRow {
    /// A panel's, in pixels.
    pub size: Pixel,
    /// Of the widest tick label, in subpixels.
    label_width: i32,
    /// From one panel to the next, in subpixels.
    pitch: i32,
}

impl PanelRow {
    /// A panel for each frame, in the first one's shape as far as `heights` in pixels allow.
    pub fn new(frames: &[Frame], heights: [f32; 2]) -> Self {
        let side_m = frames[0].longer_side_m();
        let centres = frames.iter().flat_map(|frame| frame.centre);
        let farthest_m = centres.map(f64::abs).fold(0.0, f64::max) + side_m;
        // Ticks are at least a twentieth of the side apart.
        let decimals = (20.0 / side_m).log10().ceil() as usize;
        let label_width = text_width(&format!("-{farthest_m:.decimals$} m"), &plain(MUTED));
        // Even, so that a panel starts on a whole pixel and stays sharp.
        let label_width = label_width + label_width % 2;
        let pitch = (WIDTH - MARGIN) / frames.len() as i32;
        // The last label of x may reach half its width beyond the panel.
        let width = ((pitch - label_width - 2 * TICK - MARGIN.max(label_width / 2)) / 2) as f32;
        let height = width * (frames[0].size_m[1] / frames[0].size_m[0]) as f32;
        Self { size: [width, height.clamp(heights[0], heights[1]).round()], label_width, pitch }
    }

    /// In subpixels.
    pub fn height(&self) -> usize {
        2 * self.size[1] as usize + FOOT as usize
    }

    /// Draws a panel and its axes in `column`, and gives the area that it covers.
    pub fn draw<'a>(&self, body: &Area<'a>, column: i32, panel: &Panel) -> Drawn<Area<'a>> {
        let Viewport { centre, px_per_m, size } = panel.view;
        let [xs_m, ys_m] = [0, 1].map(|axis| {
            let half_m = f64::from(size[axis]) / px_per_m / 2.0;
            centre[axis] - half_m..centre[axis] + half_m
        });
        let (left, (width, height)) = (self.label_width + 2 * TICK, subpixel(size));
        let cell = body.clone().shrink((column * self.pitch, 0), (left + width, height + FOOT));
        let mut chart = (ChartBuilder::on(&cell).x_label_area_size(FOOT).y_label_area_size(left))
            .build_cartesian_2d(xs_m, ys_m)?;

        let area = chart.plotting_area().strip_coord_spec();
        let rows = panel.pixels.chunks(size[0] as usize).flat_map(|row| [row; 2]);
        let doubled = rows.flatten().flat_map(|&RGBColor(r, g, b)| [r, g, b, r, g, b]).collect();
        let bitmap =
            BitMapElement::with_owned_buffer((0, 0), (width as u32, height as u32), doubled);
        bitmap.iter().try_for_each(|bitmap| area.draw(bitmap))?;
        area.draw(&Rectangle::new([(0, 0), (width, height)], RULE.stroke_width(1)))?;

        // Adding 0 turns −0 into 0.
        let label = |tick_m: &f64| format!("{} m", (tick_m * 1e4).round() / 1e4 + 0.0);
        let spacing = (self.label_width + 40).max(200);
        (chart.configure_mesh().disable_mesh().max_light_lines(0).axis_style(INK))
            .set_all_tick_mark_size(TICK)
            .y_label_offset(TEXT_DROP)
            .label_style(plain(MUTED))
            .x_labels((width / spacing).max(2) as usize)
            .y_labels((height / 160) as usize)
            .x_label_formatter(&label)
            .y_label_formatter(&label)
            .draw()?;
        Ok(area)
    }
}

pub(super) fn subpixel([x, y]: Pixel) -> Subpixel {
    ((2.0 * x).round() as i32, (2.0 * y).round() as i32)
}

/// Which heights are taken, in each cell of a grid over a view.
pub(super) struct Columns {
    first_cell: [f64; 2],
    cell_m: f64,
    layer_m: f64,
    counts: [usize; 2],
    /// A bit for each layer, wrapping around, so that no ground level is needed.
    layers: Vec<u64>,
}

impl Columns {
    pub const UPRIGHT: u8 = 4;

    pub fn new(view: &Viewport, points: &[[f64; 3]], voxel_m: f64) -> Self {
        let fine_m = (3.0 / view.px_per_m).max(0.15);
        // Voxels' columns must not be split, nor merged unevenly.
        let cell_m =
            if voxel_m > 1e-6 { voxel_m * (fine_m / voxel_m).round().max(1.0) } else { fine_m };
        let size_m = view.size.map(|side| f64::from(side) / view.px_per_m);
        let counts = size_m.map(|side_m| (side_m / cell_m) as usize + 2);
        let mut columns = Self {
            first_cell: [0, 1].map(|i| ((view.centre[i] - size_m[i] / 2.0) / cell_m).floor()),
            cell_m,
            layer_m: (voxel_m / 2.0).max(cell_m / 4.0).max(0.15),
            counts,
            layers: vec![0; counts[0] * counts[1]],
        };
        for &point in points {
            if let Some(cell) = columns.cell(point) {
                columns.layers[cell] |= 1 << ((point[2] / columns.layer_m).floor() as i64 & 63);
            }
        }
        columns
    }

    fn cell(&self, point: [f64; 3]) -> Option<usize> {
        let [x, y] = [0, 1].map(|axis| {
            let index = point[axis] / self.cell_m - self.first_cell[axis];
            (0.0..self.counts[axis] as f64).contains(&index).then_some(index as usize)
        });
        Some(y? * self.counts[0] + x?)
    }

    /// 0 for no more than a floor and a ceiling, up to `UPRIGHT` for a wall.
    pub fn uprightness(&self, point: [f64; 3]) -> u8 {
        let mut layers = self.cell(point).map_or(0, |cell| self.layers[cell]);
        // Starts at a gap, so that the wrap splits no surface.
        layers = layers.rotate_right(layers.trailing_ones());
        let mut heights = 0u8;
        while layers != 0 && heights < Self::UPRIGHT + 2 {
            // One flat surface may straddle two layers.
            layers &= !(0b11 << layers.trailing_zeros());
            heights += 1;
        }
        heights.saturating_sub(2)
    }
}

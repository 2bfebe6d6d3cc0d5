//! The view from above: its frame, the map in it, and its scale bar.
//!
//! From above, ground and ceilings cover everything, and walls are thin. So each point is drawn
//! the stronger, the more separate heights are taken in the column that it stands in.

use super::axis::{number, round_step};
use super::canvas::{Canvas, INK, LABEL, Pixel, Rgb, WHITE, mix};
use crate::error::Result;

pub(super) const MAP_FLAT: Rgb = [0xe8, 0xea, 0xed];
pub(super) const MAP_UPRIGHT: Rgb = [0x80, 0x86, 0x8e];
/// Shapes are clamped this far outside a panel, where the rasterizer's numbers still hold.
const FAR_PX: f64 = 8000.0;

/// A map to draw.
#[derive(Clone, Copy, Debug, Default)]
pub struct MapPoints<'a> {
    /// In the map's frame.
    pub points: &'a [[f64; 3]],
    /// The voxel size, if the points are voxels' means.
    pub cell_m: Option<f64>,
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

    pub fn longer_side_m(&self) -> f64 {
        self.size_m[0].max(self.size_m[1])
    }

    /// The height at which a panel of `width` has this shape, within bounds.
    pub fn panel_size(&self, width: f32, heights: [f32; 2]) -> Pixel {
        [
            width,
            (width * (self.size_m[1] / self.size_m[0]) as f32)
                .clamp(heights[0], heights[1])
                .round(),
        ]
    }
}

/// Places the map's x and y on a panel, at one scale for both, with y up.
#[derive(Clone, Copy)]
pub(super) struct View {
    centre: [f64; 2],
    px_per_m: f64,
    size: Pixel,
}

impl View {
    pub fn new(frame: Frame, size: Pixel) -> Self {
        let fit = |axis: usize| f64::from(size[axis]) / frame.size_m[axis];
        Self { centre: frame.centre, px_per_m: fit(0).min(fit(1)), size }
    }

    pub fn pixel(&self, point: [f64; 3]) -> Pixel {
        let offset = [point[0] - self.centre[0], self.centre[1] - point[1]];
        [0, 1]
            .map(|i| self.size[i] / 2.0 + (offset[i] * self.px_per_m).clamp(-FAR_PX, FAR_PX) as f32)
    }

    /// The point's pixel, if it is on the panel.
    pub fn visible(&self, point: [f64; 3]) -> Option<Pixel> {
        let pixel = self.pixel(point);
        let is_inside = (0..2).all(|axis| (0.0..self.size[axis]).contains(&pixel[axis]));
        (is_inside && point[2].is_finite()).then_some(pixel)
    }

    /// A panel that shows the map, and the map's columns.
    pub fn map_panel(&self, map: MapPoints) -> Result<(Canvas, Columns)> {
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
        let mut panel = Canvas::new(self.size[0], self.size[1])?;
        let radius = (0.4 * cell_m * self.px_per_m).clamp(1.2, 12.0) as f32;
        for (level, at) in dots {
            let colour = mix(MAP_FLAT, MAP_UPRIGHT, f32::from(level) / f32::from(Columns::UPRIGHT));
            panel.dot([(at % width) as f32 + 0.5, (at / width) as f32 + 0.5], radius, colour);
        }
        Ok((panel, columns))
    }

    pub fn draw_scale(&self, panel: &mut Canvas) {
        let length_m = round_step(110.0 / self.px_per_m);
        let (length, label) =
            ((length_m * self.px_per_m) as f32, format!("{} m", number(length_m)));
        let y = self.size[1] - 24.0;
        let backing = [length + panel.text_width(&label, LABEL) + 48.0, 48.0];
        panel.rectangle([0.0, y - 24.0], backing, WHITE);
        panel.rectangle([18.0, y - 1.0], [length, 3.0], INK);
        for x in [18.0, 18.0 + length] {
            panel.rectangle([x - 1.0, y - 7.0], [3.0, 15.0], INK);
        }
        panel.text(&label, [length + 32.0, y], 0.0, LABEL);
    }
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

    pub fn new(view: &View, points: &[[f64; 3]], voxel_m: f64) -> Self {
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

//! Finds the first thing that a ray meets, by walking a flat grid of the solids.

use super::solid::{Ray, Solid};

const CELL_M: f64 = 5.0;
/// Covers the rounding of heights to `f32`.
const SLACK_M: f64 = 0.01;

#[derive(Clone, Debug, Default)]
struct Cell {
    top_m: f64,
    /// Each solid's index, bottom and top.
    solids: Vec<(u32, f32, f32)>,
}

/// Solids that stand on endless flat ground.
#[derive(Clone, Debug)]
pub(super) struct Grid {
    solids: Vec<Solid>,
    cell_m: f64,
    first_cell: [i64; 2],
    size: [i64; 2],
    cells: Vec<Cell>,
}

fn cell_of(coordinate_m: f64, cell_m: f64) -> i64 {
    // Through i32, so that a walk from an absurd origin cannot overflow.
    i64::from((coordinate_m / cell_m).floor() as i32)
}

impl Grid {
    pub fn new(solids: Vec<Solid>) -> Self {
        Self::with_cell(solids, CELL_M)
    }

    /// Smaller cells are faster among many small solids.
    pub fn with_cell(solids: Vec<Solid>, cell_m: f64) -> Self {
        let edge = |solid: &Solid, axis: usize, side: f64| {
            cell_of(solid.centre[axis] + side * solid.reach_m()[axis], cell_m)
        };
        let low = |axis| solids.iter().map(|solid| edge(solid, axis, -1.0)).min().unwrap_or(0);
        let high = |axis| solids.iter().map(|solid| edge(solid, axis, 1.0)).max().unwrap_or(0);
        let (first_cell, size) = ([0, 1].map(low), [0, 1].map(|axis| high(axis) - low(axis) + 1));
        let mut cells = vec![Cell::default(); (size[0] * size[1]) as usize];
        for (index, solid) in solids.iter().enumerate() {
            let (bottom_m, top_m) = (solid.bottom_m() - SLACK_M, solid.top_m() + SLACK_M);
            for y in edge(solid, 1, -1.0)..=edge(solid, 1, 1.0) {
                for x in edge(solid, 0, -1.0)..=edge(solid, 0, 1.0) {
                    let cell =
                        &mut cells[((y - first_cell[1]) * size[0] + x - first_cell[0]) as usize];
                    cell.top_m = cell.top_m.max(solid.top_m());
                    cell.solids.push((index as u32, bottom_m as f32, top_m as f32));
                }
            }
        }
        Self { solids, cell_m, first_cell, size, cells }
    }

    /// Those that may be within `gap_m` of a place.
    pub fn near(&self, at_m: [f64; 2], gap_m: f64) -> impl Iterator<Item = &Solid> {
        let [xs, ys] = [0, 1].map(|axis| {
            let index =
                |side: f64| cell_of(at_m[axis] + side * gap_m, self.cell_m) - self.first_cell[axis];
            index(-1.0).max(0)..=index(1.0).min(self.size[axis] - 1)
        });
        let cells = ys.flat_map(move |y| {
            xs.clone().map(move |x| &self.cells[(y * self.size[0] + x) as usize])
        });
        cells.flat_map(|cell| &cell.solids).map(|entry| &self.solids[entry.0 as usize])
    }

    pub fn solids(&self) -> &[Solid] {
        &self.solids
    }

    /// The distance to the nearest solid or the ground, or `limit_m` if that is less.
    pub fn cast(&self, ray: &Ray, limit_m: f64) -> f64 {
        let (origin, direction) = (ray.origin, ray.direction);
        let ground_m = -origin[2] / direction[2];
        let mut nearest_m = if ground_m > 0.0 { ground_m.min(limit_m) } else { limit_m };

        let mut cell = [0, 1].map(|axis| cell_of(origin[axis], self.cell_m));
        let step = [0, 1].map(|axis| if direction[axis] < 0.0 { -1 } else { 1 });
        let stride_m = [0, 1].map(|axis| self.cell_m / direction[axis].abs());
        let mut border_m = [0, 1].map(|axis| {
            let border = (cell[axis] + step[axis].max(0)) as f64 * self.cell_m;
            ((border - origin[axis]) / direction[axis]).abs().min(stride_m[axis])
        });
        let mut enter_m = 0.0;
        while enter_m < nearest_m {
            let axis = usize::from(border_m[1] < border_m[0]);
            let (x, y) = (cell[0] - self.first_cell[0], cell[1] - self.first_cell[1]);
            if x >= 0 && x < self.size[0] && y >= 0 && y < self.size[1] {
                let here = &self.cells[(y * self.size[0] + x) as usize];
                if direction[2] < 0.0 || origin[2] + direction[2] * enter_m < here.top_m {
                    let [from_m, to_m] = [enter_m, border_m[axis].min(nearest_m)]
                        .map(|along_m| (origin[2] + direction[2] * along_m) as f32);
                    let (low_m, high_m) = (from_m.min(to_m), from_m.max(to_m));
                    for &(index, bottom_m, top_m) in &here.solids {
                        if bottom_m <= high_m && top_m >= low_m {
                            nearest_m = nearest_m.min(self.solids[index as usize].hit(ray));
                        }
                    }
                }
            }
            enter_m = border_m[axis];
            border_m[axis] += stride_m[axis];
            cell[axis] += step[axis];
        }
        nearest_m
    }
}

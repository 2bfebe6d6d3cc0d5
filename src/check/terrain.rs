//! A window of the map as columns of [surfels](super::surfel), through which rays are cast.

use std::collections::BTreeMap;
use std::sync::Arc;

use nalgebra::Vector3;

use super::surfel::Surfel;
use crate::base::error::Result;
use crate::base::quantile::quantile;
use crate::base::threads::Threads;
use crate::map::block::{BLOCK_CELLS, Block, Window, block_of};
use crate::map::tiled_map::{Submap, TiledMap};
use crate::ndt::cell::{FixedPoint, Key};
use crate::ndt::voxelize::Group;

/// A surface point's radius, in the gaps between points.
const RADIUS_GAPS: f64 = 0.8;
/// No ray goes farther, which bounds a window.
pub(super) const MAX_RANGE_CELLS: f64 = 2000.0;
/// A map is a 2D laser's if its points lie within this of one height.
const FLAT_M: f64 = 2e-3;

/// One block's surfels, column after column, and upwards in each.
struct Columns {
    surfels: Vec<Surfel>,
    /// Where each column starts.
    starts: Vec<u32>,
    /// A bit for each of a column's cells, by its z modulo 32.
    layers: Vec<u32>,
    radius: f32,
}

fn column_of([x, y]: [i32; 2]) -> usize {
    ((x & (BLOCK_CELLS - 1)) * BLOCK_CELLS + (y & (BLOCK_CELLS - 1))) as usize
}

impl Columns {
    fn new(group: &Group, is_flat: bool) -> Self {
        let cells = group.cells.iter().zip(&group.surfaces);
        let mut surfels =
            Vec::from_iter(cells.map(|(cell, points)| Surfel::new(cell, points, is_flat)));
        surfels.sort_unstable_by_key(|it| it.points.key);
        let mut layers = vec![0; (BLOCK_CELLS * BLOCK_CELLS) as usize];
        let mut starts = vec![0; layers.len() + 1];
        for [x, y, z] in surfels.iter().map(|it| it.points.key) {
            layers[column_of([x, y])] |= 1 << (z & 31);
            starts[column_of([x, y]) + 1] += 1;
        }
        (1..starts.len()).for_each(|column| starts[column] += starts[column - 1]);
        // Of a cell that a surface fills.
        let count =
            quantile(surfels.iter().map(|it| it.points.count() as f64), 0.75).unwrap_or(1.0);
        let along_edge = if is_flat { count } else { count.sqrt() };
        Self { surfels, starts, layers, radius: (RADIUS_GAPS / along_edge.clamp(2.0, 8.0)) as f32 }
    }

    fn at(&self, column: usize) -> &[Surfel] {
        &self.surfels[self.starts[column] as usize..self.starts[column + 1] as usize]
    }
}

/// What a ray has met.
pub(super) struct Hit<'a> {
    /// From the ray's origin.
    pub offset_m: Vector3<f64>,
    pub surfel: &'a Surfel,
}

pub(super) struct Terrain {
    pub resolution_m: f64,
    /// The one height of a map that a 2D laser made.
    pub flat_m: Option<f64>,
    window: Window,
    /// The window's blocks, in its order.
    grid: Vec<Option<Arc<Columns>>>,
    /// The z of the lowest and the highest cell.
    span: [i32; 2],
    /// Keeps the tiles that were read, for the next window.
    _submap: Submap,
}

impl Terrain {
    /// It takes over what it shares with the `last`.
    pub fn new(
        map: &TiledMap,
        window: Window,
        last: Option<&Self>,
        threads: &Threads,
    ) -> Result<Self> {
        let (submap, resolution_m) = (map.submap(window, threads)?, map.resolution_m);
        let first_m = submap.cells().next().map(|cell| cell.mean_m(resolution_m, 0)[2]);
        let flat_m = first_m.filter(|first_m| {
            submap.cells().all(|cell| {
                let variance_m2 = cell.statistics(FixedPoint::quantum_m(resolution_m)).1[5];
                variance_m2 + (cell.mean_m(resolution_m, 0)[2] - first_m).powi(2) < FLAT_M * FLAT_M
            })
        });
        let groups =
            submap.groups.iter().filter_map(|it| Some((block_of(it.cells.first()?.key), it)));
        let built = threads.map(groups, |(block, group)| {
            let known = last.and_then(|last| last.block(block).cloned());
            (block, known.unwrap_or_else(|| Columns::new(group, flat_m.is_some()).into()))
        });
        let mut built = BTreeMap::from_iter(built);
        let grid = window.blocks().map(|block| built.remove(&block)).collect();
        let heights = submap.cells().map(|cell| cell.key[2]);
        let span = heights.fold([i32::MAX, i32::MIN], |[low, high], z| [low.min(z), high.max(z)]);
        Ok(Self { resolution_m, flat_m, window, grid, span, _submap: submap })
    }

    #[inline]
    fn block(&self, block: Block) -> Option<&Arc<Columns>> {
        let Window { low, high } = self.window;
        let index = || (block[0] - low[0]) * (high[1] - low[1] + 1) + block[1] - low[1];
        self.grid[self.window.contains(block).then(index)? as usize].as_ref()
    }

    /// The cell that holds a point, and the point's place in it.
    pub fn locate(&self, point_m: &Vector3<f64>) -> (Key, Vector3<f32>) {
        let cells = point_m / self.resolution_m;
        (
            cells.map(|it| it.floor().clamp(-1e9, 1e9) as i32).into(),
            cells.map(|it| (it - it.floor()) as f32),
        )
    }

    /// The surfels above and below a point, from the lowest.
    pub fn column(&self, point_m: &Vector3<f64>) -> &[Surfel] {
        let (key, _) = self.locate(point_m);
        self.block(block_of(key)).map_or(&[], |it| it.at(column_of([key[0], key[1]])))
    }

    /// A place in a surfel's cell, in the map's frame.
    pub fn in_map(&self, surfel: &Surfel, place: &Vector3<f32>) -> Vector3<f64> {
        (Vector3::from(surfel.points.key).cast() + place.cast()) * self.resolution_m
    }

    /// The first thing along a unit direction, by a walk through the columns (Amanatides and Woo).
    pub fn cast(
        &self,
        origin_m: &Vector3<f64>,
        direction: &Vector3<f64>,
        range_m: f64,
    ) -> Option<Hit<'_>> {
        let ((start, origin), direction) = (self.locate(origin_m), direction.cast::<f32>());
        let per_cell = direction.map(|it| 1.0 / it);
        // The distances at which it enters and leaves some layers of cells.
        let through = |low: i32, high: i32| {
            let to = |z: i32| (z.wrapping_sub(start[2]) as f32 - origin.z) * per_cell.z;
            if per_cell.z > 0.0 { [to(low), to(high + 1)] } else { [to(high + 1), to(low)] }
        };
        let range = (range_m / self.resolution_m).min(MAX_RANGE_CELLS) as f32;
        let range = range.min(through(self.span[0], self.span[1])[1]);
        let steps = [0, 1].map(|axis| if per_cell[axis] > 0.0 { 1 } else { -1 });
        let mut exits = [0, 1].map(|axis| {
            let gap = if steps[axis] > 0 { 1.0 - origin[axis] } else { origin[axis] };
            gap.max(1e-6) * per_cell[axis].abs()
        });
        let (mut at, mut near) = ([start[0], start[1], 0], 0f32);
        // The offset makes the cast round down.
        let layer_at =
            |distance: f32| (origin.z + distance * direction.z + 4096.0) as i32 - 4096 + start[2];
        let (mut layer, mut block) = (start[2], block_of(at));
        let mut columns = self.block(block);
        while near < range {
            let axis = usize::from(exits[1] < exits[0]);
            let (far, column) = (exits[axis].min(range), column_of([at[0], at[1]]));
            let next_layer = layer_at(far);
            let (low, high) = (layer.min(next_layer), layer.max(next_layer));
            let crossed = (u32::MAX >> (31 - (high - low).min(31))).rotate_left(low as u32);
            if let Some(columns) = columns.filter(|it| it.layers[column] & crossed != 0) {
                let hit = |surfel: &Surfel| {
                    let [x, y, z] = surfel.points.key;
                    let [enters, leaves] = through(z, z);
                    let span =
                        Some([near.max(enters), far.min(leaves)]).filter(|it| it[0] <= it[1])?;
                    let from =
                        origin - Vector3::new(x - start[0], y - start[1], z - start[2]).cast();
                    Some(
                        (surfel.hit((&from, &direction), span, columns.radius)? - from).cast()
                            * self.resolution_m,
                    )
                };
                let met =
                    columns.at(column).iter().filter(|it| (low..=high).contains(&it.points.key[2]));
                let mut hits =
                    met.filter_map(|surfel| Some(Hit { offset_m: hit(surfel)?, surfel }));
                if let Some(first) = if direction.z > 0.0 { hits.next() } else { hits.next_back() }
                {
                    return Some(first);
                }
            }
            (at[axis], near, layer) = (at[axis] + steps[axis], far, next_layer);
            exits[axis] += per_cell[axis].abs();
            if block != block_of(at) {
                (block, columns) = (block_of(at), self.block(block_of(at)));
            }
        }
        None
    }
}

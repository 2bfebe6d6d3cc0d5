//! Surface points: a map's points, thinned to one in each leaf of an eighth of a cell's edge.
//!
//! Which point a leaf keeps depends on its set of points alone, so chunks and tiles merge exactly,
//! as cells do. The point also counts its leaf's points: in a dense map, a leaf that only the tail
//! of the noise reaches then weighs little.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix3, Vector3};

use super::cell::{Cell, FixedPoint, HASH_MIX, Key, LOCAL_BITS, hash};
use super::key_table::KeyTable;
use super::voxel::MIN_POINTS;
use super::voxelize::quantize;
use crate::base::points::Points;
use crate::base::threads::Threads;

/// The bits an axis of a point's place in its cell.
pub(crate) const PLACE_BITS: u32 = 9;
/// The bits an axis of a leaf's index in its cell.
const LEAF_BITS: u32 = 3;
/// The most surface points of one cell.
pub(crate) const LEAVES: usize = 1 << (3 * LEAF_BITS);
/// A count saturates here, which fills the word.
const MAX_COUNT: u32 = 1 << (32 - 3 * PLACE_BITS);
/// The most points along an edge of the plane that stands in for a cell's own points.
const STAND_IN_STEPS: usize = 6;
pub(crate) const MAX_STAND_INS: usize = STAND_IN_STEPS * STAND_IN_STEPS;

const PIECE_POINTS: usize = 16_384;
const BATCH_PIECES: usize = 64;
const SHARDS: usize = 32;

/// From the lowest bit: x, y and z in the cell, and the count less one.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub(crate) struct SurfacePoint(pub u32);

impl SurfacePoint {
    /// `local` is in the quanta of a cell's moments.
    fn new(local: [u32; 3]) -> Self {
        let [x, y, z] = local.map(|value| value >> (LOCAL_BITS - PLACE_BITS));
        Self(x | y << PLACE_BITS | z << (2 * PLACE_BITS))
    }

    #[inline(always)]
    pub(crate) fn place(self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.0 >> (axis * PLACE_BITS) & ((1 << PLACE_BITS) - 1))
    }

    #[inline(always)]
    pub(crate) fn count(self) -> u32 {
        (self.0 >> (3 * PLACE_BITS)) + 1
    }

    #[inline(always)]
    pub(crate) fn leaf(self) -> usize {
        let [x, y, z] = self.place().map(|value| value >> (PLACE_BITS - LEAF_BITS));
        (x | y << LEAF_BITS | z << (2 * LEAF_BITS)) as usize
    }

    /// Of two points of one leaf, the one with the lesser hash is kept, which favours no side.
    #[inline(always)]
    fn merged(self, other: Self) -> Self {
        let [a, b] = [self, other].map(|point| point.0 & ((1 << (3 * PLACE_BITS)) - 1));
        let place = if a.wrapping_mul(HASH_MIX) < b.wrapping_mul(HASH_MIX) { a } else { b };
        Self(place | ((self.count() + other.count()).min(MAX_COUNT) - 1) << (3 * PLACE_BITS))
    }
}

/// Leaves one of `points` for each leaf, in the leaves' order.
fn thin(points: &mut Vec<SurfacePoint>) {
    let (mut kept, mut occupied) = ([SurfacePoint(0); LEAVES], [0u64; LEAVES / 64]);
    for point in points.drain(..) {
        let leaf = point.leaf();
        let (word, bit) = (&mut occupied[leaf / 64], 1 << (leaf % 64));
        kept[leaf] = if *word & bit == 0 { point } else { point.merged(kept[leaf]) };
        *word |= bit;
    }
    for (kept, mut word) in kept.chunks(64).zip(occupied) {
        while word != 0 {
            points.push(kept[word.trailing_zeros() as usize]);
            word &= word - 1;
        }
    }
}

/// The surface points of one cell, in the leaves' order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CellPoints {
    pub key: Key,
    pub points: Arc<[SurfacePoint]>,
}

impl CellPoints {
    fn thinned(key: Key, mut points: Vec<SurfacePoint>) -> Self {
        thin(&mut points);
        Self { key, points: points.into() }
    }

    /// Adds the same cell of another tile.
    pub(crate) fn add(&mut self, other: &Self) {
        *self = Self::thinned(self.key, [&self.points[..], &other.points].concat());
    }

    /// For a cell of which only the moments are known: a grid on its plane, with its spread along
    /// each principal axis.
    pub(crate) fn stand_in(cell: &Cell) -> Self {
        let edge = f64::from(1 << LOCAL_BITS);
        let (mean, [xx, xy, xz, yy, yz, zz]) = cell.statistics(1.0);
        let covariance = Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz);
        let eigen = covariance.try_symmetric_eigen(1e-9, 100).filter(|_| cell.count >= MIN_POINTS);
        let mut axes = [Vector3::zeros(); 3];
        if let Some(eigen) = eigen {
            let sigma = |index: usize| eigen.eigenvalues[index].max(0.0).sqrt();
            axes = [0, 1, 2].map(|index| eigen.eigenvectors.column(index) * sigma(index));
            axes.sort_by(|a, b| a.norm().total_cmp(&b.norm()));
        }
        // An even spread of σ is √12 σ wide.
        let offsets = |axis: Vector3<f64>| {
            let across = 12f64.sqrt() * axis;
            let steps = (across.norm() / edge * STAND_IN_STEPS as f64).ceil() as usize;
            let steps = steps.clamp(1, STAND_IN_STEPS);
            (0..steps).map(move |step| across * ((step as f64 + 0.5) / steps as f64 - 0.5))
        };
        let mut points = Vec::new();
        for (row, u) in offsets(axes[1]).enumerate() {
            for (column, v) in offsets(axes[2]).enumerate() {
                let side = if (row + column) % 2 == 0 { 1.0 } else { -1.0 };
                let place = Vector3::from(mean) + u + v + side * axes[0];
                if place.iter().all(|value| (0.0..edge).contains(value)) {
                    points.push(SurfacePoint::new(place.map(|value| value as u32).into()));
                }
            }
        }
        Self::thinned(cell.key, points)
    }
}

/// Thins a map's points, chunk by chunk. Cells are dealt into shards, which merge in parallel.
pub(crate) struct Thinner<'a> {
    shards: Vec<KeyTable<(Key, Vec<SurfacePoint>)>>,
    quanta_per_m: f64,
    threads: &'a Threads,
}

/// The points of one piece of a chunk, sorted by cell.
struct Piece {
    points: Vec<SurfacePoint>,
    /// For each shard, its cells and where their points are.
    cells: Vec<Vec<(Key, std::ops::Range<usize>)>>,
}

impl Piece {
    /// A counting sort.
    fn new(points: Points<'_>, quanta_per_m: f64) -> Self {
        let mut fixed: Vec<FixedPoint> = bytemuck::zeroed_vec(points.len());
        quantize(points, quanta_per_m, &mut fixed);
        let mut counts = KeyTable::with_capacity(PIECE_POINTS / 8);
        let mut unsorted = Vec::with_capacity(fixed.len());
        for (key, local) in fixed.iter().filter_map(|point| point.split()) {
            let index = counts.index(key, || (key, 0));
            counts.values[index].1 += 1;
            unsorted.push((index as u32, SurfacePoint::new(local)));
        }
        let (mut cells, mut end) = (vec![Vec::new(); SHARDS], 0);
        for (key, count) in &mut counts.values {
            let start = end;
            end += std::mem::replace(count, start);
            let region = key.map(|index| index >> 3);
            cells[(hash(region) >> 8) as usize % SHARDS].push((*key, start..end));
        }
        let mut points = vec![SurfacePoint(0); end];
        for (index, point) in unsorted {
            let next = &mut counts.values[index as usize].1;
            points[*next] = point;
            *next += 1;
        }
        Self { points, cells }
    }
}

impl<'a> Thinner<'a> {
    pub(crate) fn new(resolution_m: f64, threads: &'a Threads) -> Self {
        let shards = (0..SHARDS).map(|_| KeyTable::default()).collect();
        Self { shards, quanta_per_m: FixedPoint::quanta_per_m(resolution_m), threads }
    }

    pub(crate) fn add(&mut self, points: Points<'_>) {
        for batch in points.chunks(BATCH_PIECES * PIECE_POINTS) {
            let sort = |piece| Piece::new(piece, self.quanta_per_m);
            let pieces = self.threads.map(batch.chunks(PIECE_POINTS), sort);
            let threads = self.threads.only_if(pieces.len() > 1);
            threads.map(self.shards.iter_mut().enumerate(), |(shard, table)| {
                for Piece { points, cells } in &pieces {
                    for (key, range) in &cells[shard] {
                        let (_, held) = table.entry(*key, || (*key, Vec::new()));
                        // Thinning in place of growing bounds the memory of a dense map.
                        if held.len() + range.len() > held.capacity().max(LEAVES / 4) {
                            thin(held);
                            held.reserve(held.len() / 2);
                        }
                        held.extend_from_slice(&points[range.clone()]);
                    }
                }
            });
        }
    }

    /// Each occupied cell once, in no particular order or grouping.
    pub(crate) fn finish(self) -> Vec<Vec<CellPoints>> {
        let cells: usize = self.shards.iter().map(|table| table.values.len()).sum();
        self.threads.only_if(cells > 2048).map(self.shards, |table| {
            table.values.into_iter().map(|(key, points)| CellPoints::thinned(key, points)).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::Rng;

    #[test]
    fn a_dense_noisy_plane_keeps_its_height_in_few_points() {
        // A fortieth of the points reach the leaves above, which start at 0.5 m.
        let rng = &mut Rng::new(1);
        let point = |_| [rng.uniform(0.0, 1.0), rng.uniform(0.0, 1.0), 0.46 + 0.02 * rng.normal()];
        let (points_m, threads) =
            (Vec::from_iter((0..3000).map(point)), Threads::new(Some(1)).unwrap());
        let mut thinner = Thinner::new(1.0, &threads);
        thinner.add((&points_m).into());
        let points = thinner.finish().concat().remove(0).points;
        assert!((90..=128).contains(&points.len()), "{}", points.len());
        let weight: u32 = points.iter().map(|point| point.count()).sum();
        let sum: u32 = points.iter().map(|point| point.count() * point.place()[2]).sum();
        let height_m = f64::from(sum) / f64::from(weight << PLACE_BITS);
        assert!((height_m - 0.46).abs() < 0.006, "{height_m}");
    }
}

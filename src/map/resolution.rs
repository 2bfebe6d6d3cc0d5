//! Chooses a resolution from how a map's points fill cells.

use std::ops::ControlFlow;

use super::tiled_map::TiledMap;
use crate::base::config::RESOLUTIONS_M;
use crate::base::points::Points;
use crate::base::threads::Threads;
use crate::ndt::cell::{Cell, Key, hash, integer_bits};
use crate::ndt::key_table::KeyTable;
use crate::ndt::partition::{BATCH_ROWS, Partition, SHARDS};
use crate::ndt::voxel::MIN_POINTS;

/// A histogram counts in cells of one size, at first 1 m, and chooses among that and its doublings.
const DOUBLINGS: u32 = 3;
const MAX_CELLS: usize = 65_536;
/// The finest resolution is chosen whose voxels hold this share of the points that the coarsest's do.
const COVERAGE: f64 = 0.9;
/// Each doubling needs this much less: a sparse fringe is not worth coarse voxels everywhere.
const COVERAGE_STEP: f64 = 0.15;
/// A resolution also serves if half of those points are in cells with this many.
const DENSE_POINTS: u64 = 4 * MIN_POINTS as u64;
/// A scene with fewer voxels is small, and gets finer ones if its points can fill them.
const FEW_VOXELS: u64 = 100;

/// Points in each occupied cell.
#[derive(Default)]
struct Counts(KeyTable<(Key, u64)>);

impl Counts {
    #[inline(always)]
    fn add(&mut self, key: Key, count: u64) {
        self.0.entry(key, || (key, 0)).1 += count;
    }

    fn from_pairs(pairs: impl Iterator<Item = (Key, u64)>) -> Self {
        let mut counts =
            Self(KeyTable::with_capacity(pairs.size_hint().1.unwrap_or(0).min(MAX_CELLS)));
        pairs.for_each(|(key, count)| counts.add(key, count));
        counts
    }

    fn coarser(&self) -> Self {
        Self::from_pairs(
            self.0.values.iter().map(|&(key, count)| (key.map(|index| index >> 1), count)),
        )
    }

    /// The cells that are full enough for a voxel, their points, and the points of dense cells.
    fn filled(&self) -> (u64, u64, u64) {
        let full = self.0.values.iter().filter(|(_, count)| *count >= u64::from(MIN_POINTS));
        full.fold((0, 0, 0), |(cells, points, dense), &(_, count)| {
            (cells + 1, points + count, dense + count * u64::from(count >= DENSE_POINTS))
        })
    }
}

/// Points per cell, in a hashed sample of the map's coarsest columns. Which those are depends on the set
/// of points alone, not on their order or on how they are chunked.
pub(crate) struct OccupancyHistogram {
    size_m: f64,
    /// A coarsest column lies in one shard.
    shards: Vec<Counts>,
    /// One column in two to this power is counted.
    halvings: u32,
    partition: Partition,
}

impl OccupancyHistogram {
    pub(crate) fn new(size_m: f64) -> Self {
        let shards = (0..SHARDS).map(|_| Counts::default()).collect();
        Self { size_m, shards, halvings: 0, partition: Partition::default() }
    }

    /// A cell's shard, or none of them if its column is not counted.
    #[inline(always)]
    fn shard_of(key: Key, halvings: u32) -> u32 {
        let column = hash([key[0] >> DOUBLINGS, key[1] >> DOUBLINGS, 1]);
        if column <= u32::MAX >> halvings { column % SHARDS as u32 } else { u32::MAX }
    }

    /// The rows in columns that are counted, which costs less than sorting all into shards.
    fn counted_rows(points: Points<'_>, size_m: f64, halvings: u32) -> Vec<[f64; 3]> {
        let (mut is_counted, per_m) = (vec![false; points.len()], 1.0 / size_m);
        let index = |value_m: f64| integer_bits((value_m * per_m).floor()) as i32;
        fearless_simd::dispatch!(fearless_simd::Level::new(), _ => {
            points.map_into(&mut is_counted, #[inline(always)] |[x, y, _]| {
                Self::shard_of([index(x), index(y), 0], halvings) != u32::MAX
            })
        });
        memchr::memchr_iter(1, bytemuck::cast_slice(&is_counted))
            .map(|row| points.at(row))
            .collect()
    }

    pub(crate) fn add(&mut self, points: Points<'_>, threads: &Threads) {
        // Smaller batches are sooner told which columns to pass over.
        for batch in points.chunks(BATCH_ROWS / 2) {
            let Self { halvings, size_m, .. } = *self;
            let select = |piece: Points<'_>| {
                (halvings > 0).then(|| Self::counted_rows(piece, size_m, halvings))
            };
            self.partition
                .fill(batch, size_m, threads, select, |key| Self::shard_of(key, halvings));
            let threads = threads.only_if(self.partition.is_large());
            threads.map(self.shards.iter_mut().enumerate(), |(shard, counts)| {
                for points in self.partition.shard(shard) {
                    points.iter().for_each(|point| counts.add(point.key(), 1));
                }
            });
            while self.cells() > MAX_CELLS && self.halvings < 24 {
                self.halvings += 1;
                let is_kept =
                    |(key, _): &(Key, u64)| Self::shard_of(*key, self.halvings) != u32::MAX;
                threads.map(&mut self.shards, |counts| {
                    *counts = Counts::from_pairs(counts.0.values.iter().copied().filter(is_kept));
                });
            }
        }
    }

    fn cells(&self) -> usize {
        self.shards.iter().map(|counts| counts.0.values.len()).sum()
    }

    /// A power of two, so that moving the map by whole cells changes no rounding. Or else, if the
    /// scene is so small that finer cells must be counted, the histogram for that.
    pub(crate) fn resolution_m(self, threads: &Threads) -> ControlFlow<f64, Self> {
        let by_shard = threads.only_if(self.cells() > MAX_CELLS / 8).map(self.shards, |counts| {
            let coarsenings = std::iter::successors(Some(counts), |counts| Some(counts.coarser()));
            Vec::from_iter(coarsenings.take(DOUBLINGS as usize + 1).map(|counts| counts.filled()))
        });
        let total = |index: usize| {
            let terms = by_shard.iter().map(|filled| filled[index]);
            terms.fold((0, 0, 0), |sum, term| (sum.0 + term.0, sum.1 + term.1, sum.2 + term.2))
        };
        let filled = Vec::from_iter((0..=DOUBLINGS as usize).map(total));
        let coverage = |index: usize| filled[index].1 as f64 / filled[DOUBLINGS as usize].1 as f64;
        let index = if self.size_m == 1.0 {
            let is_covered = |&index: &usize| {
                coverage(index) >= COVERAGE - COVERAGE_STEP * index as f64
                    || 2 * filled[index].2 >= filled[DOUBLINGS as usize].1
            };
            (0..filled.len()).find(is_covered).unwrap_or(0)
        } else {
            // A small scene: halve while the voxels are few, and the points fill the halves.
            let is_final =
                |&index: &usize| filled[index].0 >= FEW_VOXELS || coverage(index - 1) < COVERAGE;
            (1..filled.len()).rev().find(is_final).unwrap_or(0)
        };
        let finer_m = self.size_m / f64::from(1 << DOUBLINGS);
        let is_small = index == 0 && self.halvings == 0 && (1..FEW_VOXELS).contains(&filled[0].0);
        match is_small && RESOLUTIONS_M.contains(&finer_m) {
            true => ControlFlow::Continue(Self::new(finer_m)),
            false => ControlFlow::Break(self.size_m * f64::from(1 << index)),
        }
    }
}

/// The resolution that a map of these points would get.
pub(crate) fn resolution_of(points: Points<'_>, threads: &Threads) -> f64 {
    let mut histogram = OccupancyHistogram::new(1.0);
    loop {
        histogram.add(points, threads);
        match histogram.resolution_m(threads) {
            ControlFlow::Break(resolution_m) => return resolution_m,
            ControlFlow::Continue(finer) => histogram = finer,
        }
    }
}

/// Each doubling of `resolution_m` up to the limit, with the counts of `cells` at it.
fn doublings<'a>(
    cells: impl Iterator<Item = &'a Cell>,
    resolution_m: f64,
) -> impl Iterator<Item = (f64, Counts)> {
    let counts = Counts::from_pairs(cells.map(|cell| (cell.key, cell.count.into())));
    let coarsenings = std::iter::successors(Some((resolution_m, counts)), |(size_m, counts)| {
        Some((2.0 * size_m, counts.coarser()))
    });
    coarsenings.skip(1).take_while(|(size_m, _)| RESOLUTIONS_M.contains(size_m))
}

/// A coarser resolution at which most of the points of `cells` would be in voxels.
pub(crate) fn working_resolution_m<'a>(
    cells: impl Iterator<Item = &'a Cell> + Clone,
    resolution_m: f64,
) -> Option<f64> {
    let wanted = COVERAGE * cells.clone().map(|cell| f64::from(cell.count)).sum::<f64>();
    let works = |counts: &Counts| matches!(counts.filled(), (voxels, points, _) if voxels > 1 && points as f64 >= wanted);
    doublings(cells, resolution_m).find(|(_, counts)| works(counts)).map(|(size_m, _)| size_m)
}

/// A coarser resolution at which the map has at most `most_cells`, if all of it is in memory.
pub(super) fn fitting_resolution_m(map: &TiledMap, most_cells: u64) -> Option<f64> {
    let groups =
        map.tiles.values().map(|tile| tile.in_memory()).collect::<Option<Vec<_>>>()?.concat();
    let mut coarsenings = doublings(groups.iter().flat_map(|group| &group.cells), map.resolution_m);
    coarsenings
        .find(|(_, counts)| counts.0.values.len() as u64 <= most_cells)
        .map(|(size_m, _)| size_m)
}

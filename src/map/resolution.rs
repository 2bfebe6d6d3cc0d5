//! Chooses a resolution from how a map's points fill cells.

use std::ops::ControlFlow;

use super::tiled_map::TiledMap;
use crate::base::config::RESOLUTIONS_M;
use crate::base::points::Points;
use crate::base::threads::Threads;
use crate::ndt::cell::{Cell, FixedPoint, Key, hash};
use crate::ndt::key_table::KeyTable;
use crate::ndt::voxel::MIN_POINTS;

/// A histogram counts in cells of one size, at first 1 m, and chooses among that and its doublings.
const DOUBLINGS: u32 = 3;
const MAX_CELLS: usize = 65_536;
const PIECE_POINTS: usize = 16_384;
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
    fn add(&mut self, key: Key, count: u64) {
        self.0.entry(key, || (key, 0)).1 += count;
    }

    fn from_pairs(pairs: impl Iterator<Item = (Key, u64)>) -> Self {
        let mut counts = Self::default();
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
    counts: Counts,
    /// One column in two to this power is counted.
    halvings: u32,
}

impl OccupancyHistogram {
    pub(crate) fn new(size_m: f64) -> Self {
        Self { size_m, counts: Counts::default(), halvings: 0 }
    }

    fn is_counted(key: Key, halvings: u32) -> bool {
        hash([key[0] >> DOUBLINGS, key[1] >> DOUBLINGS, 1]).leading_zeros() >= halvings
    }

    pub(crate) fn add(&mut self, points: Points<'_>, threads: &Threads) {
        for batch in points.chunks(4 * threads.count() * PIECE_POINTS) {
            let (halvings, quanta_per_m) = (self.halvings, FixedPoint::quanta_per_m(self.size_m));
            let pieces = threads.map(batch.chunks(PIECE_POINTS), |piece| {
                let cells = piece
                    .iter()
                    .filter_map(|point_m| FixedPoint::new(point_m, quanta_per_m).split());
                Counts::from_pairs(
                    cells
                        .filter(|(key, _)| Self::is_counted(*key, halvings))
                        .map(|(key, _)| (key, 1)),
                )
            });
            for (key, count) in pieces.into_iter().flat_map(|piece| piece.0.values) {
                self.counts.add(key, count);
            }
            while self.counts.0.values.len() > MAX_CELLS && self.halvings < 24 {
                self.halvings += 1;
                let kept = self
                    .counts
                    .0
                    .values
                    .iter()
                    .filter(|(key, _)| Self::is_counted(*key, self.halvings));
                self.counts = Counts::from_pairs(kept.copied());
            }
        }
    }

    /// A power of two, so that moving the map by whole cells changes no rounding. Or else, if the
    /// scene is so small that finer cells must be counted, the histogram for that.
    pub(crate) fn resolution_m(self) -> ControlFlow<f64, Self> {
        let coarsenings = std::iter::successors(Some(self.counts), |counts| Some(counts.coarser()));
        let filled: Vec<_> =
            coarsenings.take(DOUBLINGS as usize + 1).map(|counts| counts.filled()).collect();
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

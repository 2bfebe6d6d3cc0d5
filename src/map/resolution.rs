//! Chooses a resolution from how a map's points fill cells.

use super::tiled_map::TiledMap;
use crate::base::config::RESOLUTIONS_M;
use crate::base::points::Points;
use crate::base::threads::Threads;
use crate::ndt::cell::{Cell, FixedPoint, Key, hash};
use crate::ndt::key_table::KeyTable;
use crate::ndt::voxel::MIN_POINTS;

/// The histogram counts in cells of 1 m, and chooses among 1, 2, 4 and 8 m.
const DOUBLINGS: u32 = 3;
const MAX_CELLS: usize = 65_536;
const PIECE_POINTS: usize = 16_384;
/// The finest resolution is chosen whose voxels hold this share of the points that those of 8 m do.
const COVERAGE: f64 = 0.9;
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

    /// The cells that are full enough for a voxel, and their points.
    fn filled(&self) -> (u64, u64) {
        let full = self.0.values.iter().filter(|(_, count)| *count >= u64::from(MIN_POINTS));
        full.fold((0, 0), |(cells, points), (_, count)| (cells + 1, points + count))
    }
}

/// Points per cell, in a hashed sample of the map's 8 m columns. Which those are depends on the set
/// of points alone, not on their order or on how they are chunked.
#[derive(Default)]
pub(crate) struct OccupancyHistogram {
    counts: Counts,
    /// One column in two to this power is counted.
    halvings: u32,
}

impl OccupancyHistogram {
    fn is_counted(key: Key, halvings: u32) -> bool {
        hash([key[0] >> DOUBLINGS, key[1] >> DOUBLINGS, 1]).leading_zeros() >= halvings
    }

    pub(crate) fn add(&mut self, points: Points<'_>, threads: &Threads) {
        for batch in points.chunks(4 * threads.count() * PIECE_POINTS) {
            let halvings = self.halvings;
            let pieces = threads.map(batch.chunks(PIECE_POINTS), |piece| {
                let cells = piece.iter().filter_map(|point_m| {
                    FixedPoint::new(point_m, FixedPoint::quanta_per_m(1.0)).split()
                });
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

    /// A power of two, so that moving the map by whole cells changes no rounding.
    pub(crate) fn resolution_m(self) -> f64 {
        let coarsenings = std::iter::successors(Some(self.counts), |counts| Some(counts.coarser()));
        let filled: Vec<_> =
            coarsenings.take(DOUBLINGS as usize + 1).map(|counts| counts.filled()).collect();
        let wanted = COVERAGE * filled[DOUBLINGS as usize].1 as f64;
        let doublings = filled.iter().position(|&(_, points)| points as f64 >= wanted).unwrap_or(0);
        let (mut voxels, points) = filled[doublings];
        let mut resolution_m = f64::from(1 << doublings);
        // Halving a surface's cells makes four times as many.
        while (1..FEW_VOXELS).contains(&voxels) && points >= 4 * voxels * 4 * u64::from(MIN_POINTS)
        {
            (voxels, resolution_m) = (4 * voxels, 0.5 * resolution_m);
        }
        resolution_m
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
    let works = |counts: &Counts| matches!(counts.filled(), (voxels, points) if voxels > 1 && points as f64 >= wanted);
    doublings(cells, resolution_m).find(|(_, counts)| works(counts)).map(|(size_m, _)| size_m)
}

/// A coarser resolution at which the map has at most `most_cells`, if all of it is in memory.
pub(super) fn fitting_resolution_m(map: &TiledMap, most_cells: u64) -> Option<f64> {
    let groups =
        map.tiles.values().map(|tile| tile.in_memory()).collect::<Option<Vec<_>>>()?.concat();
    let mut coarsenings = doublings(groups.iter().flat_map(|cells| cells.iter()), map.resolution_m);
    coarsenings
        .find(|(_, counts)| counts.0.values.len() as u64 <= most_cells)
        .map(|(size_m, _)| size_m)
}

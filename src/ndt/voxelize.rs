//! Voxelization: sums points into cells, and cells into their parents, on the host.

use std::sync::Mutex;

use super::cell::{Cell, FixedPoint, hash};
use super::key_table::KeyTable;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::threads::{Threads, lock};

/// Points that one task sums by itself, in a table that stays in its cache.
const PIECE_POINTS: usize = 16_384;
const PIECE_CELLS: usize = 4096;
/// Pieces between merges, which bounds the memory of a map in random order.
const BATCH_PIECES: usize = 64;
const SHARDS: usize = 32;

/// Sums a map's points, chunk by chunk.
pub(crate) trait Voxelizer {
    fn add(&mut self, points: Points<'_>) -> Result<Dropped>;

    /// Each occupied cell once, in no particular order or grouping.
    fn finish(self: Box<Self>) -> Result<Vec<Vec<Cell>>>;
}

/// The finite rows of a map that go into no cell.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Dropped {
    /// Beyond the grid.
    pub strays: u64,
    /// At 0,0,0.
    pub no_returns: u64,
}

impl std::ops::AddAssign for Dropped {
    fn add_assign(&mut self, other: Self) {
        self.strays += other.strays;
        self.no_returns += other.no_returns;
    }
}

/// Cells being summed, dealt into shards by key so that the shards merge in parallel.
pub(crate) struct Accumulator<'a> {
    shards: Vec<KeyTable<Cell>>,
    threads: &'a Threads,
}

impl<'a> Accumulator<'a> {
    pub(crate) fn new(threads: &'a Threads) -> Self {
        Self { shards: (0..SHARDS).map(|_| KeyTable::default()).collect(), threads }
    }

    /// Adds the cells that `sum` makes of each piece.
    fn add_pieces<P: Sync>(&mut self, pieces: &[P], sum: impl Fn(&P) -> Vec<Cell> + Sync) {
        for batch in pieces.chunks(BATCH_PIECES) {
            let dealt = self.threads.map(batch, |piece| {
                let cells = sum(piece);
                let mut members = vec![Vec::new(); SHARDS];
                for (index, cell) in cells.iter().enumerate() {
                    // Neighbours share a shard, which keeps them together for the parent pass.
                    let region = cell.key.map(|index| index >> 3);
                    members[(hash(region) >> 8) as usize % SHARDS].push(index as u32);
                }
                (cells, members)
            });
            let sums: Vec<_> = dealt.iter().map(|(cells, _)| cells.as_slice()).collect();
            self.threads.only_if(are_many(&sums)).map(
                self.shards.iter_mut().enumerate(),
                |(shard, table)| {
                    for (cells, members) in &dealt {
                        for cell in members[shard].iter().map(|&index| &cells[index as usize]) {
                            table.entry(cell.key, || Cell::empty(cell.key)).add(cell);
                        }
                    }
                },
            );
        }
    }

    pub(crate) fn add_cells(&mut self, cells: &[&[Cell]]) {
        self.add_pieces(&pieces(cells), |piece| piece.to_vec());
    }

    pub(crate) fn add_fixed(&mut self, points: &[FixedPoint]) {
        let pieces: Vec<_> = points.chunks(PIECE_POINTS).collect();
        self.add_pieces(&pieces, |piece| sum_points(piece));
    }

    pub(crate) fn into_shards(self) -> Vec<Vec<Cell>> {
        self.shards.into_iter().map(|table| table.values).collect()
    }
}

pub(crate) fn pieces<'a>(cells: &[&'a [Cell]]) -> Vec<&'a [Cell]> {
    cells.iter().flat_map(|cells| cells.chunks(PIECE_CELLS)).collect()
}

/// Whether a pass over these is worth sharing out.
pub(crate) fn are_many(cells: &[&[Cell]]) -> bool {
    cells.iter().map(|cells| cells.len()).sum::<usize>() > 2 * PIECE_CELLS
}

pub(crate) fn slices(cells: &[Vec<Cell>]) -> Vec<&[Cell]> {
    cells.iter().map(Vec::as_slice).collect()
}

/// Converts `points` to fixed point, into `fixed`.
pub(crate) fn quantize(points: Points<'_>, quanta_per_m: f64, fixed: &mut [FixedPoint]) -> Dropped {
    let simd = fearless_simd::Level::new();
    fearless_simd::dispatch!(simd, _ => {
        points.map_into(fixed, #[inline(always)] |point_m| FixedPoint::new(point_m, quanta_per_m));
        let mut dropped = Dropped::default();
        for point in fixed.iter() {
            dropped.strays += u64::from(point.is_stray());
            dropped.no_returns += u64::from(point.is_no_return());
        }
        dropped
    })
}

fn sum_points(points: &[FixedPoint]) -> Vec<Cell> {
    let mut table = KeyTable::with_capacity(PIECE_POINTS / 8);
    for (key, local) in points.iter().filter_map(|point| point.split()) {
        table.entry(key, || Cell::empty(key)).add_point(local);
    }
    table.values
}

/// The cells one level above `cells`, which are of `level`.
pub(crate) fn parents(cells: &[&[Cell]], level: usize, threads: &Threads) -> Vec<Vec<Cell>> {
    let mut accumulator = Accumulator::new(threads.only_if(are_many(cells)));
    accumulator.add_pieces(&pieces(cells), |piece| {
        let mut table = KeyTable::with_capacity(piece.len() / 2);
        for term in piece.iter().map(|cell| cell.in_parent(level)) {
            table.entry(term.key, || Cell::empty(term.key)).add(&term);
        }
        table.values
    });
    accumulator.into_shards()
}

pub(crate) struct HostVoxelizer<'a> {
    accumulator: Accumulator<'a>,
    quanta_per_m: f64,
}

impl<'a> HostVoxelizer<'a> {
    pub(crate) fn boxed(resolution_m: f64, threads: &'a Threads) -> Box<dyn Voxelizer + 'a> {
        Box::new(Self {
            accumulator: Accumulator::new(threads),
            quanta_per_m: FixedPoint::quanta_per_m(resolution_m),
        })
    }
}

impl Voxelizer for HostVoxelizer<'_> {
    fn add(&mut self, points: Points<'_>) -> Result<Dropped> {
        let (quanta_per_m, all_dropped) = (self.quanta_per_m, Mutex::new(Dropped::default()));
        let pieces: Vec<_> = points.chunks(PIECE_POINTS).collect();
        self.accumulator.add_pieces(&pieces, |piece| {
            let mut fixed = bytemuck::zeroed_vec(piece.len());
            let dropped = quantize(*piece, quanta_per_m, &mut fixed);
            *lock(&all_dropped) += dropped;
            sum_points(&fixed)
        });
        Ok(*lock(&all_dropped))
    }

    fn finish(self: Box<Self>) -> Result<Vec<Vec<Cell>>> {
        Ok(self.accumulator.into_shards())
    }
}

//! The voxels of every level of the pyramid, made on the host.

use super::cell::{Cell, FixedPoint, LEVELS, hash};
use super::key_table::KeyTable;
use super::voxel::Voxel;
use crate::base::threads::Threads;

/// Cells that one task takes, in a table that stays in its cache.
pub(crate) const PIECE_CELLS: usize = 4096;
const SHARDS: usize = 32;

/// One level's voxels, in pieces of up to [`PIECE_CELLS`] and in no particular order.
pub(crate) struct LevelVoxels {
    pub size_m: f32,
    pub pieces: Vec<Vec<Voxel>>,
}

impl LevelVoxels {
    fn new(cells: &[&[Cell]], level: usize, resolution_m: f64, threads: &Threads) -> Self {
        let quantum_m = FixedPoint::quantum_m(resolution_m);
        let size_m = resolution_m as f32 * (1 << level) as f32;
        let pieces = threads.only_if(are_many(cells)).map(pieces(cells), |cells| {
            let mut voxels = Vec::with_capacity(cells.len());
            voxels.extend(cells.iter().filter_map(|cell| Voxel::new(cell, quantum_m, size_m)));
            voxels
        });
        Self { size_m, pieces }
    }

    pub(crate) fn count(&self) -> usize {
        self.pieces.iter().map(Vec::len).sum()
    }
}

/// Every level, from the finest cells.
pub(crate) fn levels(cells: &[&[Cell]], resolution_m: f64, threads: &Threads) -> Vec<LevelVoxels> {
    let mut levels = vec![LevelVoxels::new(cells, 0, resolution_m, threads)];
    let mut above = parents(cells, 0, threads);
    for level in 1..LEVELS {
        let cells = Vec::from_iter(above.iter().map(Vec::as_slice));
        levels.push(LevelVoxels::new(&cells, level, resolution_m, threads));
        if level + 1 < LEVELS {
            above = parents(&cells, level, threads);
        }
    }
    levels
}

fn pieces<'a>(cells: &[&'a [Cell]]) -> Vec<&'a [Cell]> {
    cells.iter().flat_map(|cells| cells.chunks(PIECE_CELLS)).collect()
}

/// Whether a pass over these is worth sharing out.
fn are_many(cells: &[&[Cell]]) -> bool {
    cells.iter().map(|cells| cells.len()).sum::<usize>() > 2 * PIECE_CELLS
}

/// The cells one level above `cells`, which are of `level`, in no particular order or grouping.
fn parents(cells: &[&[Cell]], level: usize, threads: &Threads) -> Vec<Vec<Cell>> {
    let threads = threads.only_if(are_many(cells));
    let dealt = threads.map(pieces(cells), |piece| {
        let mut table = KeyTable::with_capacity(piece.len() / 2);
        for term in piece.iter().map(|cell| cell.in_parent(level)) {
            table.entry(term.key, || Cell::empty(term.key)).add(&term);
        }
        // Neighbours share a shard, which keeps them together for the next level.
        let shard_of =
            |cell: &Cell| (hash(cell.key.map(|index| index >> 3)) >> 8) as usize % SHARDS;
        let shards = Vec::from_iter(table.values.iter().map(|cell| shard_of(cell) as u8));
        (table.values, shards)
    });
    threads.map(0..SHARDS as u8, |shard| {
        let mut table = KeyTable::default();
        for (cells, shards) in &dealt {
            for (cell, _) in cells.iter().zip(shards).filter(|(_, of)| **of == shard) {
                table.entry(cell.key, || Cell::empty(cell.key)).add(cell);
            }
        }
        table.values
    })
}

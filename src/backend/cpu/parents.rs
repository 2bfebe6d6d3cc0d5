//! Sums the cells of one level into their parents.

use crate::base::threads::Threads;
use crate::ndt::cell::{Cell, hash};
use crate::ndt::key_table::KeyTable;

/// Cells that one task takes, in a table that stays in its cache.
const PIECE_CELLS: usize = 4096;
const SHARDS: usize = 32;

pub(super) fn pieces<'a>(cells: &[&'a [Cell]]) -> Vec<&'a [Cell]> {
    cells.iter().flat_map(|cells| cells.chunks(PIECE_CELLS)).collect()
}

/// Whether a pass over these is worth sharing out.
pub(super) fn are_many(cells: &[&[Cell]]) -> bool {
    cells.iter().map(|cells| cells.len()).sum::<usize>() > 2 * PIECE_CELLS
}

/// The cells one level above `cells`, which are of `level`, in no particular order or grouping.
pub(super) fn parents(cells: &[&[Cell]], level: usize, threads: &Threads) -> Vec<Vec<Cell>> {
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

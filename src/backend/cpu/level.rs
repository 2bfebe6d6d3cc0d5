//! One level of the pyramid on the host: a hash table of voxels, and a cache of their
//! neighbourhoods.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::base::threads::Threads;
use crate::ndt::cell::{Cell, Key, hash, slot_of};
use crate::ndt::key_table::KeyTable;
use crate::ndt::levels::{LevelVoxels, PIECE_CELLS, levels};
use crate::ndt::neighbourhood::Neighbourhood;
use crate::ndt::voxel::Voxel;

/// A cache is emptied when it holds more cells than this.
const MAX_CACHED_CELLS: usize = 16_384;
/// Slots for each voxel. Most look-ups are for empty cells, and end at the first free slot.
const SPARSITY: usize = 6;
/// A slot holds a voxel's piece in its high bits and its place in that piece in these low ones.
const PLACE_BITS: u32 = PIECE_CELLS.ilog2();

pub(super) struct Level {
    pub size_m: f32,
    /// A voxel's number plus one; zero marks a free slot.
    slots: Vec<AtomicU32>,
    pub pieces: Vec<Vec<Voxel>>,
}

impl Level {
    fn new(voxels: LevelVoxels, threads: &Threads) -> Self {
        let (count, LevelVoxels { size_m, pieces }) = (voxels.count(), voxels);
        let (slot_count, threads) = (SPARSITY * count + 1, threads.only_if(count > PIECE_CELLS));
        let slots: Vec<_> = (0..slot_count).map(|_| AtomicU32::new(0)).collect();
        threads.map((0u32..).zip(&pieces), |(piece, voxels)| {
            for (number, voxel) in (piece << PLACE_BITS..).zip(voxels) {
                let mut at = slot_of(hash(voxel.key), slot_count);
                while slots[at].compare_exchange(0, number + 1, Relaxed, Relaxed).is_err() {
                    at = (at + 1) % slot_count;
                }
            }
        });
        Self { size_m, slots, pieces }
    }

    #[inline(always)]
    pub(super) fn find(&self, key: Key) -> Option<&Voxel> {
        let mut at = slot_of(hash(key), self.slots.len());
        loop {
            let number = self.slots[at].load(Relaxed).checked_sub(1)? as usize;
            let voxel = &self.pieces[number >> PLACE_BITS][number & ((1 << PLACE_BITS) - 1)];
            if voxel.key == key {
                return Some(voxel);
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }
}

/// Every level, from the finest cells.
pub(super) fn build_levels(cells: &[&[Cell]], resolution_m: f64, threads: &Threads) -> Vec<Level> {
    let levels = levels(cells, resolution_m, threads).into_iter();
    levels.map(|voxels| Level::new(voxels, threads)).collect()
}

/// The neighbourhoods that one thread has used, so that a point costs one look-up and not seven.
///
/// Those of a whole map would take ten times its memory. A sensor sees few cells, and much the same
/// ones from scan to scan.
pub(super) struct NeighbourhoodCache {
    /// Into `neighbourhoods`, of which the first is the empty one.
    indices: KeyTable<u32>,
    pub neighbourhoods: Vec<Neighbourhood>,
}

impl Default for NeighbourhoodCache {
    fn default() -> Self {
        // Every point looks here at every iteration, and each collision is a mispredicted branch.
        Self { indices: KeyTable::with_sparsity(16, 8), neighbourhoods: vec![Neighbourhood::EMPTY] }
    }
}

impl NeighbourhoodCache {
    /// Bounds the memory. Indices from before the call are void after it.
    pub(super) fn make_room(&mut self) {
        if self.indices.values.len() > MAX_CACHED_CELLS {
            self.indices.clear();
            self.neighbourhoods.truncate(1);
        }
    }

    /// The index in `neighbourhoods` of that of `key`.
    #[inline(always)]
    pub(super) fn index(&mut self, level: &Level, key: Key) -> u32 {
        *self.indices.entry(key, || on_miss(level, key, &mut self.neighbourhoods))
    }
}

#[inline(never)]
fn on_miss(level: &Level, key: Key, neighbourhoods: &mut Vec<Neighbourhood>) -> u32 {
    Neighbourhood::gather(key, level.size_m, |key| level.find(key)).map_or(0, |neighbourhood| {
        neighbourhoods.push(neighbourhood);
        neighbourhoods.len() as u32 - 1
    })
}

//! The surface points of a view, in one hash table that both the host and a device can read.

use bytemuck::{Pod, Zeroable};

use super::cell::{Key, hash, slot_of};
use super::correspondence::LANES;
use super::engine::MapSize;
use super::surface_points::CellPoints;

/// Slots for each cell. Half of all look-ups are for empty cells, and end at the first free slot.
const SPARSITY: usize = 3;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct SurfaceSlot {
    key: Key,
    /// The index in the words of the cell's first point; zero marks a free slot.
    first: u32,
}

pub(crate) struct SurfaceTable {
    /// Open addressing. There is always a free one.
    pub slots: Vec<SurfaceSlot>,
    /// For each cell, its number of points and then the points. A vector's worth of zeros follows.
    pub words: Vec<u32>,
}

impl SurfaceTable {
    /// The lengths of `slots` and `words`.
    pub(crate) fn lengths(size: MapSize) -> [usize; 2] {
        [SPARSITY * size.cells as usize + 1, (size.cells + size.surface_points) as usize + LANES]
    }

    pub(crate) fn new(surfaces: &[&[CellPoints]]) -> Self {
        let cells = surfaces.iter().map(|cells| cells.len() as u64).sum();
        let [slots, words] = Self::lengths(MapSize { cells, ..MapSize::of(&[], surfaces) });
        let mut table =
            Self { slots: bytemuck::zeroed_vec(slots), words: Vec::with_capacity(words) };
        for CellPoints { key, points } in surfaces.iter().copied().flatten() {
            table.words.push(points.len() as u32);
            let at = table.probe(*key);
            table.slots[at] = SurfaceSlot { key: *key, first: table.words.len() as u32 };
            table.words.extend_from_slice(bytemuck::cast_slice(points));
        }
        table.words.extend([0; LANES]);
        table
    }

    /// The slot that holds `key`, or the free one where it belongs.
    #[inline(always)]
    fn probe(&self, key: Key) -> usize {
        let mut at = slot_of(hash(key), self.slots.len());
        while (self.slots[at].first != 0) & (self.slots[at].key != key) {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        at
    }

    /// Where a cell's points are in the words.
    #[inline(always)]
    pub(crate) fn find(&self, key: Key) -> std::ops::Range<usize> {
        let first = self.slots[self.probe(key)].first as usize;
        first..first + first.checked_sub(1).map_or(0, |before| self.words[before] as usize)
    }
}

//! The surface points of a view, in one hash table that both the host and a device can read.

use bytemuck::{Pod, Zeroable};

use super::cell::{Key, hash, offset_key, slot_of};
use super::correspondence::LANES;
use super::engine::MapSize;
use super::surface_points::CellPoints;
use crate::base::prefetch::prefetch;
use crate::base::threads::Threads;

/// Slots for each cell. Half of all look-ups are for empty cells, and end at the first free slot.
const SPARSITY: usize = 3;
/// Cells that one task copies. Their words take at most 1 MiB.
const PIECE_CELLS: usize = 500;
/// Fewer are not worth sharing out.
const MANY_WORDS: usize = 1 << 18;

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

    pub(crate) fn bytes(size: MapSize) -> u64 {
        let [slots, words] = Self::lengths(size);
        (slots * size_of::<SurfaceSlot>() + 4 * words) as u64
    }

    pub(crate) fn new(surfaces: &[&[CellPoints]], threads: &Threads) -> Self {
        let (pieces, [slots, words]) = Piece::all(surfaces, threads);
        let mut table =
            Self { slots: bytemuck::zeroed_vec(slots), words: bytemuck::zeroed_vec(words) };
        let mut rest = &mut table.words[..];
        let places = pieces.iter().filter_map(|it| Some((it, rest.split_off_mut(..it.words)?)));
        threads.only_if(words > MANY_WORDS).map(places, |(piece, words)| piece.write_words(words));
        for entry in pieces.iter().flat_map(Piece::entries) {
            let at = table.probe(entry.key, slot_of(hash(entry.key), slots));
            table.slots[at] = entry;
        }
        table
    }

    /// The slot that holds `key`, or the free one where it belongs, from its home slot `at` on.
    #[inline(always)]
    fn probe(&self, key: Key, mut at: usize) -> usize {
        loop {
            let SurfaceSlot { key: held, first } = self.slots[at];
            let differs = (held[0] ^ key[0]) | (held[1] ^ key[1]) | (held[2] ^ key[2]);
            // One branch, and not one for a free slot and one for a match.
            if (differs as u32).min(first) == 0 {
                return at;
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }

    /// For the 2 x 2 x 2 cells from each corner up, where their points start in the words, or zero.
    /// Those points are on their way to the cache.
    #[inline(always)]
    pub(crate) fn find_cubes(&self, corners: &[Key; LANES]) -> [[u32; 8]; LANES] {
        let key = |corner: Key, cell: i32| offset_key(corner, [cell & 1, cell >> 1 & 1, cell >> 2]);
        let mut places = [[0; 8]; LANES];
        for (places, &corner) in places.iter_mut().zip(corners) {
            for (cell, place) in (0..).zip(places) {
                *place = slot_of(hash(key(corner, cell)), self.slots.len()) as u32;
            }
        }
        places.as_flattened().iter().for_each(|&at| prefetch(&self.slots, at as usize));
        for (places, &corner) in places.iter_mut().zip(corners) {
            for (cell, place) in (0..).zip(places) {
                *place = self.slots[self.probe(key(corner, cell), *place as usize)].first;
                (0..3).for_each(|line| prefetch(&self.words, *place as usize + line * LANES));
            }
        }
        places
    }
}

/// Some cells of a table, whose words follow each other.
pub(crate) struct Piece<'a> {
    pub cells: &'a [CellPoints],
    pub words: usize,
    first_word: usize,
}

impl<'a> Piece<'a> {
    /// The pieces in order, and the table's [`lengths`](SurfaceTable::lengths).
    pub(crate) fn all(surfaces: &[&'a [CellPoints]], threads: &Threads) -> (Vec<Self>, [usize; 2]) {
        let cells: usize = surfaces.iter().map(|cells| cells.len()).sum();
        let measure = |cells: &'a [CellPoints]| Self {
            cells,
            words: cells.iter().map(|cell| 1 + cell.count()).sum(),
            first_word: 0,
        };
        let pieces = surfaces.iter().flat_map(|cells| cells.chunks(PIECE_CELLS));
        let (mut pieces, mut words) = (threads.only_if(cells > 1 << 16).map(pieces, measure), 0);
        for piece in &mut pieces {
            (piece.first_word, words) = (words, words + piece.words);
        }
        let size = MapSize { cells: cells as u64, surface_points: (words - cells) as u64 };
        (pieces, SurfaceTable::lengths(size))
    }

    pub(crate) fn write_words(&self, mut words: &mut [u32]) {
        for cell in self.cells {
            let own;
            (own, words) = words.split_at_mut(1 + cell.count());
            own[0] = cell.count() as u32;
            own[1..].copy_from_slice(bytemuck::cast_slice(cell.points()));
        }
    }

    /// The slot of each cell.
    pub(crate) fn entries(&self) -> impl Iterator<Item = SurfaceSlot> {
        self.cells.iter().scan(self.first_word, |next, cell| {
            let first = *next + 1;
            *next = first + cell.count();
            Some(SurfaceSlot { key: cell.key, first: first as u32 })
        })
    }
}

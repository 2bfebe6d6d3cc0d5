//! The map's Gaussians on the host, level by level.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::neighbourhoods::Neighbourhoods;
use super::session::CpuSession;
use super::voxelize::{are_many, parents, pieces, slices};
use crate::backend::{Pyramid, Session};
use crate::error::Result;
use crate::ndt::cell::{Cell, FixedPoint, Key, LEVELS, hash, slot_of};
use crate::ndt::voxel::Voxel;
use crate::scan::Scan;
use crate::threads::Threads;

/// Slots for each voxel. Most look-ups are for empty cells, and end at the first free slot.
const SPARSITY: usize = 6;
/// A slot holds a voxel's piece in its high bits and its place in that piece in these low ones.
const PLACE_BITS: u32 = 12;

pub(super) struct Level {
    pub size_m: f32,
    /// A voxel's number plus one; zero marks a free slot.
    slots: Vec<AtomicU32>,
    pieces: Vec<Vec<Voxel>>,
}

impl Level {
    fn new(cells: &[&[Cell]], step_m: f64, size_m: f32, threads: &Threads) -> Self {
        let threads = threads.only_if(are_many(cells));
        let pieces = threads.map(pieces(cells), |cells| {
            let mut voxels = Vec::with_capacity(cells.len());
            voxels.extend(cells.iter().filter_map(|cell| Voxel::new(cell, step_m, size_m)));
            voxels
        });
        let slot_count = SPARSITY * pieces.iter().map(Vec::len).sum::<usize>() + 1;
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

pub(super) struct CpuPyramid {
    pub levels: Vec<Level>,
    pub threads: Threads,
    /// The caches of the aligns that are not running. They hold the map's data, and none of a scan's.
    pub spare_caches: Mutex<Vec<Vec<Mutex<Neighbourhoods>>>>,
}

impl CpuPyramid {
    pub(super) fn new(cells: &[&[Cell]], resolution_m: f64, threads: &Threads) -> Self {
        let step_m = 1.0 / FixedPoint::steps_per_m(resolution_m);
        let size_m = |level: usize| resolution_m as f32 * (1 << level) as f32;
        let mut levels = vec![Level::new(cells, step_m, size_m(0), threads)];
        let mut above = parents(cells, 0, threads);
        for level in 1..LEVELS {
            levels.push(Level::new(&slices(&above), step_m, size_m(level), threads));
            if level + 1 < LEVELS {
                above = parents(&slices(&above), level, threads);
            }
        }
        Self { levels, threads: threads.clone(), spare_caches: Mutex::default() }
    }
}

impl Pyramid for CpuPyramid {
    fn session(&self, scan: &Scan<'_>) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(CpuSession::new(self, scan)))
    }

    fn voxels(&self, level: usize) -> Result<Vec<Voxel>> {
        Ok(self.levels[level].pieces.concat())
    }
}

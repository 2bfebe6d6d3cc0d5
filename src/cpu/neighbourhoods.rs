//! A cell's seven Gaussians laid side by side, so that one vector scores a point against them all.
//!
//! Laying out the whole map so would take ten times its memory. A scan touches few cells, and
//! touches them again at each iteration, so they are laid out on first use and kept for one align.

use super::pyramid::Level;
use super::table::KeyTable;
use crate::ndt::cell::{Key, LEVELS};
use crate::ndt::voxel::NEIGHBOURS;

/// A level's cache is emptied when it holds more cells than this.
const MAX_CELLS: usize = 16_384;
/// The mean of a lane without a voxel: far enough that any point's weight is nothing.
const NOWHERE_M: f32 = 1e6;

/// Rows of eight lanes: three of the means, from the centre cell's corner, and six of precision.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Neighbourhood(pub [[f32; 8]; 9]);

impl Neighbourhood {
    const EMPTY: Self = {
        let mut rows = [[0.0; 8]; 9];
        rows[0] = [NOWHERE_M; 8];
        rows[3] = [1.0; 8];
        Self(rows)
    };
}

pub(super) struct LevelCache {
    /// An index into `laid_out`, where zero is the neighbourhood with no voxel.
    known: KeyTable<u32>,
    pub laid_out: Vec<Neighbourhood>,
}

impl Default for LevelCache {
    fn default() -> Self {
        Self { known: KeyTable::default(), laid_out: vec![Neighbourhood::EMPTY] }
    }
}

impl LevelCache {
    fn clear(&mut self) {
        self.known.clear();
        self.laid_out.truncate(1);
    }

    /// Bounds the memory. Indices from before the call are void after it.
    pub(super) fn make_room(&mut self) {
        if self.known.values.len() > MAX_CELLS {
            self.clear();
        }
    }

    /// The index in `laid_out` of the neighbourhood of `key`.
    #[inline(always)]
    pub(super) fn index(&mut self, level: &Level, key: Key) -> u32 {
        *self.known.entry(key, || lay_out(level, key, &mut self.laid_out))
    }
}

#[inline(never)]
fn lay_out(level: &Level, key: Key, laid_out: &mut Vec<Neighbourhood>) -> u32 {
    let voxels = NEIGHBOURS
        .map(|offset| level.find([0, 1, 2].map(|axis| key[axis].wrapping_add(offset[axis]))));
    if voxels.iter().all(Option::is_none) {
        return 0;
    }
    let index = laid_out.len();
    laid_out.push(Neighbourhood::EMPTY);
    let rows = &mut laid_out[index].0;
    for (lane, (voxel, offset)) in voxels.iter().zip(NEIGHBOURS).enumerate() {
        let Some(voxel) = voxel else { continue };
        for axis in 0..3 {
            rows[axis][lane] = voxel.mean_m[axis] + offset[axis] as f32 * level.size_m;
        }
        for (row, entry) in rows[3..].iter_mut().zip(voxel.precision) {
            row[lane] = entry;
        }
    }
    index as u32
}

/// One thread's caches.
#[derive(Default)]
pub(super) struct Neighbourhoods(pub [LevelCache; LEVELS]);

impl Neighbourhoods {
    pub(super) fn clear(&mut self) {
        self.0.iter_mut().for_each(LevelCache::clear);
    }
}

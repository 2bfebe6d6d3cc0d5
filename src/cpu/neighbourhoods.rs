//! A cell's seven Gaussians laid side by side, so that one vector scores a point against them all.
//!
//! Laying out the whole map so would take ten times its memory. A sensor sees few cells, and
//! much the same ones from scan to scan, so they are laid out on first use and a bounded number kept.

use super::pyramid::Level;
use super::table::KeyTable;
use crate::ndt::cell::{Key, LEVELS, beside};
use crate::ndt::evidence::Nearest;
use crate::ndt::symmetric::{dot, times};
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

    /// For a point at `local_m` from the centre cell's corner.
    #[inline(always)]
    pub(super) fn nearest(&self, local_m: [f32; 3]) -> Option<Nearest> {
        let rows = &self.0;
        let at = |lane: usize| {
            let offset_m = [
                local_m[0] - rows[0][lane],
                local_m[1] - rows[1][lane],
                local_m[2] - rows[2][lane],
            ];
            let precision = [
                rows[3][lane],
                rows[4][lane],
                rows[5][lane],
                rows[6][lane],
                rows[7][lane],
                rows[8][lane],
            ];
            Nearest {
                distance_squared: dot(offset_m, times(&precision, offset_m)),
                offset_m,
                precision,
            }
        };
        // Positive floats order as their bits do; the lane rides in the last three.
        let mut least = u32::MAX;
        for lane in 0..8 {
            least = least.min(at(lane).distance_squared.abs().to_bits() & !7 | lane as u32);
        }
        let lane = (least & 7) as usize;
        (rows[0][lane] != NOWHERE_M).then(|| at(lane))
    }
}

pub(super) struct LevelCache {
    /// An index into `laid_out`, where zero is the neighbourhood with no voxel.
    known: KeyTable<u32>,
    pub laid_out: Vec<Neighbourhood>,
}

impl Default for LevelCache {
    fn default() -> Self {
        // Every point looks here at every step, and each collision is a mispredicted branch.
        Self { known: KeyTable::with_sparsity(16, 8), laid_out: vec![Neighbourhood::EMPTY] }
    }
}

impl LevelCache {
    /// Bounds the memory. Indices from before the call are void after it.
    pub(super) fn make_room(&mut self) {
        if self.known.values.len() > MAX_CELLS {
            self.known.clear();
            self.laid_out.truncate(1);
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
    let mut voxels = [None; NEIGHBOURS.len()];
    for (voxel, step) in voxels.iter_mut().zip(NEIGHBOURS) {
        *voxel = level.find(beside(key, step));
    }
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
pub(super) type Neighbourhoods = [LevelCache; LEVELS];

//! The DIRECT7 neighbourhood: the voxels of a cell and of its six face neighbours.

use super::cell::{Key, offset_key};
use super::symmetric::{Sym3, dot, times};
use super::voxel::Voxel;

pub(crate) const NEIGHBOURS: usize = 7;
pub(crate) const NEIGHBOUR_OFFSETS: [Key; NEIGHBOURS] =
    [[0, 0, 0], [-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]];
/// The mean of a lane without a voxel: far enough that any point scores zero.
const NOWHERE_M: f32 = 1e6;

/// One voxel in each of eight SIMD lanes. Three rows hold the means, from the centre cell's corner,
/// and six the information matrices.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(crate) struct Neighbourhood(pub [[f32; 8]; 9]);

/// A point's correspondence: the voxel of its neighbourhood at the least Mahalanobis distance.
pub(crate) struct Correspondence {
    /// dᵀ W d.
    pub mahalanobis_squared: f32,
    /// d: the point minus the voxel's mean.
    pub residual_m: [f32; 3],
    /// W.
    pub information: Sym3,
}

impl Neighbourhood {
    pub(crate) const EMPTY: Self = {
        let mut rows = [[0.0; 8]; 9];
        rows[0] = [NOWHERE_M; 8];
        rows[3] = [1.0; 8];
        Self(rows)
    };

    /// That of the cell `key`, in a grid of cells `size_m` wide. None if it has no voxel.
    #[inline(always)]
    pub(crate) fn gather<'a>(
        key: Key,
        size_m: f32,
        find: impl Fn(Key) -> Option<&'a Voxel>,
    ) -> Option<Self> {
        let mut voxels = [None; NEIGHBOURS];
        for (voxel, offset) in voxels.iter_mut().zip(NEIGHBOUR_OFFSETS) {
            *voxel = find(offset_key(key, offset));
        }
        if voxels.iter().all(Option::is_none) {
            return None;
        }
        let Self(mut rows) = Self::EMPTY;
        for (lane, (voxel, offset)) in voxels.iter().zip(NEIGHBOUR_OFFSETS).enumerate() {
            let Some(voxel) = voxel else { continue };
            for axis in 0..3 {
                rows[axis][lane] = voxel.mean_m[axis] + offset[axis] as f32 * size_m;
            }
            for (row, entry) in rows[3..].iter_mut().zip(voxel.information) {
                row[lane] = entry;
            }
        }
        Some(Self(rows))
    }

    /// For a point at `local_m` from the centre cell's corner.
    #[inline(always)]
    pub(crate) fn nearest(&self, local_m: [f32; 3]) -> Option<Correspondence> {
        let rows = &self.0;
        let at = |lane: usize| {
            let residual_m = [
                local_m[0] - rows[0][lane],
                local_m[1] - rows[1][lane],
                local_m[2] - rows[2][lane],
            ];
            let information = [
                rows[3][lane],
                rows[4][lane],
                rows[5][lane],
                rows[6][lane],
                rows[7][lane],
                rows[8][lane],
            ];
            let mahalanobis_squared = dot(residual_m, times(&information, residual_m));
            Correspondence { mahalanobis_squared, residual_m, information }
        };
        // Positive floats order as their bits do. The three lowest bits carry the lane.
        let mut least = u32::MAX;
        for lane in 0..8 {
            least = least.min(at(lane).mahalanobis_squared.abs().to_bits() & !7 | lane as u32);
        }
        let lane = (least & 7) as usize;
        (rows[0][lane] != NOWHERE_M).then(|| at(lane))
    }
}

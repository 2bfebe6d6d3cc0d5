//! The DIRECT7 neighbourhood: the voxels of a cell and of its six face neighbours.

use super::cell::{Key, offset_key};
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
}

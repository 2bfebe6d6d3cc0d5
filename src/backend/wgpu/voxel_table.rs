//! The hash table of one level's voxels, as `find` in `kernels/wgsl/evaluate.wgsl` reads it.
//!
//! A bucket has four slots. A slot holds a tag, which is eight bits of a voxel's hash, above the voxel's
//! number plus one; zero marks a free slot. A voxel is in the first bucket, from its hash's on, that had
//! room and lacked its tag. So one read of a bucket nearly always decides a look-up.

use crate::ndt::cell::{hash, slot_of};
use crate::ndt::levels::LevelVoxels;
use crate::ndt::voxel::Voxel;

/// A table's pages hold fewer voxels than this can number.
pub(super) const NUMBER_BITS: u32 = 24;
/// What one voxel takes, with its bucket.
pub(super) const VOXEL_BYTES: u64 = (size_of::<Voxel>() + size_of::<Bucket>()) as u64;

pub(super) type Bucket = [u32; 4];

/// There are more buckets than voxels, so a probe meets an empty one in the end.
pub(super) fn buckets(voxels: &LevelVoxels) -> Vec<Bucket> {
    let mut buckets: Vec<Bucket> = bytemuck::zeroed_vec(voxels.count() + 1);
    for (number, voxel) in (1..).zip(voxels.pieces.iter().flatten()) {
        let mixed = hash(voxel.key);
        let (tag, mut at) = (mixed << NUMBER_BITS, slot_of(mixed, buckets.len()));
        loop {
            let is_end = |&slot: &u32| slot == 0 || (slot ^ tag) >> NUMBER_BITS == 0;
            match buckets[at].iter_mut().find(|slot| is_end(slot)) {
                Some(slot @ 0) => break *slot = tag | number,
                _ => at = (at + 1) % buckets.len(),
            }
        }
    }
    buckets
}

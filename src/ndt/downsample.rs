//! The voxel-grid downsample of a scan, on the host: the first usable point of each leaf is kept,
//! of those that ray thinning leaves.
//!
//! PCL's `VoxelGrid` keeps each leaf's centroid. A real point stays on its surface, and needs no
//! sum.

use fearless_simd::dispatch;

use super::cell::{hash, slot_of};
use super::scan::{LocalScan, is_usable};

/// The bits an axis of a leaf's index. Indices wrap, which at worst drops a point.
pub(crate) const LEAF_BITS: u32 = 13;
/// Rows that are hashed before any is looked up, so that hashing them is vector code.
const BATCH_ROWS: usize = 256;
/// The table starts no larger, since a dense scan has far fewer leaves than points.
const INITIAL_SLOTS: usize = 65_536;

/// A scan's points for registration, measured from the pivot and in the rows' order.
pub(crate) struct Downsampled {
    /// One point a leaf.
    pub points_m: Vec<[f32; 3]>,
    /// Every usable row, if the scan asks to keep all.
    every_m: Option<Vec<[f32; 3]>>,
}

impl Downsampled {
    /// The points of a stage on all points.
    pub(crate) fn all_points_m(&self) -> &[[f32; 3]] {
        self.every_m.as_ref().unwrap_or(&self.points_m)
    }
}

pub(crate) fn downsample(scan: &LocalScan<'_>) -> Downsampled {
    let simd = fearless_simd::Level::new();
    dispatch!(simd, _ => downsample_inline(scan))
}

#[inline(always)]
fn downsample_inline(scan: &LocalScan<'_>) -> Downsampled {
    let leaves_per_m = 1.0 / scan.leaf_m;
    let mut seen = vec![0; (4 * (scan.rows() + BATCH_ROWS)).min(INITIAL_SLOTS)];
    let mut kept = Vec::with_capacity(scan.rows().min(INITIAL_SLOTS));
    let mut every_m = scan.keep_all.then(|| Vec::with_capacity(scan.rows()));
    let (mut batch, mut leaves) = ([[0.0; 3]; BATCH_ROWS], [(0, 0); BATCH_ROWS]);
    for first in (0..scan.rows()).step_by(BATCH_ROWS) {
        if 3 * (kept.len() + BATCH_ROWS) > seen.len() {
            seen = vec![0; 3 * seen.len()];
            kept.iter().for_each(|&point_m| _ = insert(&mut seen, leaf_of(point_m, leaves_per_m)));
        }
        let batch = &mut batch[..BATCH_ROWS.min(scan.rows() - first)];
        scan.copy_rows(first, batch);
        for (leaf, &point_m) in leaves.iter_mut().zip(&*batch) {
            *leaf = leaf_of(point_m, leaves_per_m);
        }
        // No branch, since which rows are skipped is random.
        let (mut are_all_usable, mut wanted, mut count) = (true, [0; BATCH_ROWS], 0);
        for (index, &point_m) in batch.iter().enumerate() {
            are_all_usable &= is_usable(point_m);
            wanted[count] = index as u8;
            count += usize::from(is_usable(point_m) & scan.thinning.keeps(first + index, point_m));
        }
        for index in wanted[..count].iter().map(|&index| usize::from(index)) {
            if insert(&mut seen, leaves[index]) {
                kept.push(batch[index]);
            }
        }
        match &mut every_m {
            Some(every_m) if are_all_usable => every_m.extend_from_slice(batch),
            Some(every_m) => every_m.extend(batch.iter().filter(|&&point_m| is_usable(point_m))),
            None => {}
        }
    }
    Downsampled { points_m: kept, every_m }
}

/// A leaf's packed key, which is never zero, and its hash.
#[inline(always)]
fn leaf_of(point_m: [f32; 3], leaves_per_m: f32) -> (u64, u32) {
    let key = point_m.map(|value| (value * leaves_per_m).floor() as i32 & ((1 << LEAF_BITS) - 1));
    let [x, y, z] = key.map(|index| index as u64);
    (1 << (3 * LEAF_BITS) | x << (2 * LEAF_BITS) | y << LEAF_BITS | z, hash(key))
}

/// Inserts a leaf in a hash set that is never full, and says whether it is new.
#[inline(always)]
fn insert(seen: &mut [u64], (packed, hash): (u64, u32)) -> bool {
    let mut at = slot_of(hash, seen.len());
    while (seen[at] != packed) & (seen[at] != 0) {
        at = if at + 1 == seen.len() { 0 } else { at + 1 };
    }
    std::mem::replace(&mut seen[at], packed) == 0
}

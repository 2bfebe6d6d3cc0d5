//! The voxel-grid downsample of a scan, on the host: the first usable point of each leaf is kept,
//! of those that ray thinning leaves.
//!
//! PCL's `VoxelGrid` keeps each leaf's centroid. A real point stays on its surface, and needs no
//! sum.

use fearless_simd::dispatch;

use super::cell::{hash, integer_bits, slot_of};
use super::scan::LocalScan;
use crate::base::threads::Threads;

/// The bits an axis of a leaf's index. Indices wrap, which at worst drops a point.
pub(crate) const LEAF_BITS: u32 = 13;
/// Rows that are hashed before any is looked up, so that hashing them is vector code.
const BATCH_ROWS: usize = 256;
/// Rows that one task thins.
pub(crate) const PIECE_ROWS: usize = 8192;

/// One point a leaf, measured from the pivot and in the rows' order.
pub(crate) fn downsample(scan: &LocalScan<'_>, threads: &Threads) -> Vec<[f32; 3]> {
    let thin = |first: usize| {
        let (mut kept_m, mut batch_m) = (Vec::with_capacity(PIECE_ROWS / 4), [[0.0; 3]; 1024]);
        for first in (first..scan.rows().min(first + PIECE_ROWS)).step_by(batch_m.len()) {
            let count =
                scan.copy_kept_rows(first..scan.rows().min(first + batch_m.len()), &mut batch_m);
            kept_m.extend_from_slice(&batch_m[..count]);
        }
        // Where threads share the work, they leave less of it to the pass that one must do.
        match threads.count() > 1 && scan.rows() > PIECE_ROWS {
            true => first_of_each_leaf(&[kept_m], scan.leaf_m),
            false => kept_m,
        }
    };
    let pieces = threads.map((0..scan.rows()).step_by(PIECE_ROWS), thin);
    first_of_each_leaf(&pieces, scan.leaf_m)
}

/// The points of a stage on all points, in pieces: every usable row if the scan asks for that.
pub(crate) fn all_points(
    scan: &LocalScan<'_>,
    downsampled_m: &[[f32; 3]],
    threads: &Threads,
) -> Vec<Vec<[f32; 3]>> {
    let usable = |first: usize| scan.usable_rows(first..first + PIECE_ROWS);
    match scan.keep_all {
        true => threads.map((0..scan.rows()).step_by(PIECE_ROWS), usable),
        false => vec![downsampled_m.to_vec()],
    }
}

fn first_of_each_leaf(pieces_m: &[Vec<[f32; 3]>], leaf_m: f32) -> Vec<[f32; 3]> {
    let simd = fearless_simd::Level::new();
    dispatch!(simd, _ => first_of_each_leaf_with(pieces_m, 1.0 / leaf_m))
}

#[inline(always)]
fn first_of_each_leaf_with(pieces_m: &[Vec<[f32; 3]>], leaves_per_m: f32) -> Vec<[f32; 3]> {
    let rows: usize = pieces_m.iter().map(Vec::len).sum();
    let (mut seen, mut kept_m) = (vec![0; 5 * rows / 2 + 1], Vec::with_capacity(rows));
    let (mut keys, mut slots, mut new_m) =
        ([0; BATCH_ROWS], [0; BATCH_ROWS], [[0.0; 3]; BATCH_ROWS]);
    for batch_m in pieces_m.iter().flat_map(|piece_m| piece_m.chunks(BATCH_ROWS)) {
        for ((key, slot), &point_m) in keys.iter_mut().zip(&mut slots).zip(batch_m) {
            let hash;
            (*key, hash) = leaf_of(point_m, leaves_per_m);
            *slot = slot_of(hash, seen.len()) as u32;
        }
        // No branch on whether a leaf is new, which is random.
        let mut count = 0;
        for ((&key, &slot), &point_m) in keys.iter().zip(&slots).zip(batch_m) {
            new_m[count] = point_m;
            count += usize::from(insert(&mut seen, key, slot as usize));
        }
        kept_m.extend_from_slice(&new_m[..count]);
    }
    kept_m
}

/// A leaf's packed key, which is never zero, and its hash.
#[inline(always)]
fn leaf_of(point_m: [f32; 3], leaves_per_m: f32) -> (u64, u32) {
    let index = |value_m: f32| {
        integer_bits((value_m * leaves_per_m).floor().into()) & ((1 << LEAF_BITS) - 1)
    };
    let [x, y, z] = [index(point_m[0]), index(point_m[1]), index(point_m[2])];
    let key = [x as i32, y as i32, z as i32];
    (1 << (3 * LEAF_BITS) | x << (2 * LEAF_BITS) | y << LEAF_BITS | z, hash(key))
}

/// Inserts a leaf in a hash set that is never full, from the slot `at` on, and says whether it is new.
#[inline(always)]
fn insert(seen: &mut [u64], key: u64, mut at: usize) -> bool {
    while (seen[at] ^ key).min(seen[at]) != 0 {
        at = if at + 1 == seen.len() { 0 } else { at + 1 };
    }
    std::mem::replace(&mut seen[at], key) == 0
}

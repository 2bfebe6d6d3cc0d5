//! Thins a scan: the first usable point of each leaf is kept.

use fearless_simd::dispatch;

use crate::ndt::cell::slot_of;
use crate::ndt::sample::{is_usable, leaf_of};
use crate::scan::Scan;

/// Leaves that are named before any is looked up, so that naming them is vector code.
const RUN: usize = 256;

/// The points of the last stage, measured from the pivot.
pub(crate) fn matched_points(scan: &Scan<'_>) -> Vec<[f32; 3]> {
    let mut points_m = vec![[0.0; 3]; scan.rows()];
    scan.stage(0, &mut points_m);
    points_m.retain(|&point_m| is_usable(point_m));
    if scan.keep_all { points_m } else { thin(&points_m, scan.leaf_m) }
}

pub(super) fn thin(points_m: &[[f32; 3]], leaf_m: f32) -> Vec<[f32; 3]> {
    let simd = fearless_simd::Level::new();
    dispatch!(simd, _ => thin_inline(points_m, 1.0 / leaf_m))
}

#[inline(always)]
fn thin_inline(points_m: &[[f32; 3]], leaves_per_m: f32) -> Vec<[f32; 3]> {
    // A leaf's name is never zero, and at most half of the slots fill.
    let mut seen = vec![0u64; 2 * points_m.len() + 1];
    let mut kept = Vec::with_capacity(points_m.len());
    let mut leaves = [(0, 0); RUN];
    for run in points_m.chunks(RUN) {
        for (leaf, &point_m) in leaves.iter_mut().zip(run) {
            *leaf = leaf_of(point_m, leaves_per_m);
        }
        for (&(name, hash), &point_m) in leaves.iter().zip(run) {
            if !is_usable(point_m) {
                continue;
            }
            let mut at = slot_of(hash, seen.len());
            while seen[at] != name && seen[at] != 0 {
                at = if at + 1 == seen.len() { 0 } else { at + 1 };
            }
            if std::mem::replace(&mut seen[at], name) == 0 {
                kept.push(point_m);
            }
        }
    }
    kept
}

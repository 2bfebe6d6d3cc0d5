//! Thins a scan: the first usable point of each leaf is kept.

use fearless_simd::dispatch;

use crate::ndt::cell::slot_of;
use crate::ndt::sample::{is_usable, leaf_of};
use crate::scan::Scan;

/// Leaves that are named before any is looked up, so that naming them is vector code.
const RUN: usize = 256;
/// The table starts no larger, since a dense scan has far fewer leaves than points.
const FIRST_SLOTS: usize = 65_536;

/// The points of the last stage, measured from the pivot.
pub(crate) fn matched_points(scan: &Scan<'_>) -> Vec<[f32; 3]> {
    if !scan.keep_all {
        return thin(scan);
    }
    let mut points_m = vec![[0.0; 3]; scan.rows()];
    scan.stage(0, &mut points_m);
    points_m.retain(|&point_m| is_usable(point_m));
    points_m
}

pub(super) fn thin(scan: &Scan<'_>) -> Vec<[f32; 3]> {
    let simd = fearless_simd::Level::new();
    dispatch!(simd, _ => thin_inline(scan))
}

#[inline(always)]
fn thin_inline(scan: &Scan<'_>) -> Vec<[f32; 3]> {
    let leaves_per_m = 1.0 / scan.leaf_m;
    let mut seen = vec![0; (4 * (scan.rows() + RUN)).min(FIRST_SLOTS)];
    let mut kept = Vec::with_capacity(scan.rows().min(FIRST_SLOTS));
    let (mut run, mut leaves) = ([[0.0; 3]; RUN], [(0, 0); RUN]);
    for first in (0..scan.rows()).step_by(RUN) {
        if 3 * (kept.len() + RUN) > seen.len() {
            seen = vec![0; 3 * seen.len()];
            kept.iter().for_each(|&point_m| _ = is_new(&mut seen, leaf_of(point_m, leaves_per_m)));
        }
        let run = &mut run[..RUN.min(scan.rows() - first)];
        scan.stage(first, run);
        for (leaf, &point_m) in leaves.iter_mut().zip(&*run) {
            *leaf = leaf_of(point_m, leaves_per_m);
        }
        for (&leaf, &point_m) in leaves.iter().zip(&*run) {
            if is_usable(point_m) && is_new(&mut seen, leaf) {
                kept.push(point_m);
            }
        }
    }
    kept
}

/// Enters a leaf in the table, which is never full. No leaf's name is zero.
#[inline(always)]
fn is_new(seen: &mut [u64], (name, hash): (u64, u32)) -> bool {
    let mut at = slot_of(hash, seen.len());
    while (seen[at] != name) & (seen[at] != 0) {
        at = if at + 1 == seen.len() { 0 } else { at + 1 };
    }
    std::mem::replace(&mut seen[at], name) == 0
}

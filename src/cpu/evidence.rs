//! Finds the probes' own surfaces, and gathers their evidence at a pose.

use bytemuck::Zeroable;
use fearless_simd::dispatch;

use super::neighbourhoods::LevelCache;
use super::pyramid::Level;
use super::table::KeyTable;
use crate::ndt::cell::{Cell, Key, LOCAL_BITS};
use crate::ndt::evidence::{Evidence, PROBES, Probe, SHAPE_BITS, SHAPE_POINTS, Witness};
use crate::ndt::job::LocalPose;
use crate::ndt::sample::pick;
use crate::ndt::voxel::Voxel;

pub(super) fn probes(thinned_m: &[[f32; 3]], size_m: f32) -> Vec<Probe> {
    let simd = fearless_simd::Level::new();
    dispatch!(simd, _ => probes_inline(thinned_m, size_m))
}

/// A point's cell in the scan's frame, and its place there. Cells 1,024 apart share a key.
#[inline(always)]
fn place(point_m: [f32; 3], size_m: f32) -> (Key, [u32; 3]) {
    let steps = point_m.map(|value| (value * ((1 << SHAPE_BITS) as f32 / size_m)).floor() as i32);
    let local =
        steps.map(|step| (step as u32 & ((1 << SHAPE_BITS) - 1)) << (LOCAL_BITS - SHAPE_BITS));
    (steps.map(|step| step >> SHAPE_BITS & 1023), local)
}

#[inline(always)]
fn probes_inline(thinned_m: &[[f32; 3]], size_m: f32) -> Vec<Probe> {
    let available = thinned_m.len() as u32;
    let mut fine = KeyTable::with_capacity(thinned_m.len().min(SHAPE_POINTS as usize) / 2);
    for &point_m in thinned_m.iter().step_by(available.div_ceil(SHAPE_POINTS).max(1) as usize) {
        let (key, local) = place(point_m, size_m);
        fine.entry(key, || Cell::empty(key)).add_point(local);
    }
    let mut coarse = KeyTable::with_capacity(fine.values.len() / 2);
    for share in fine.values.iter().map(|cell| cell.in_parent(0)) {
        coarse.entry(share.key, || Cell::empty(share.key)).add(&share);
    }
    let step_m = f64::from(size_m) / f64::from(1 << LOCAL_BITS);
    // Probes share patches, so each one's surface is found once.
    let mut surfaces = [vec![None; fine.values.len()], vec![None; coarse.values.len()]];
    let mut probes = Vec::with_capacity(PROBES as usize);
    for index in 0..available.min(PROBES) {
        let point_m = thinned_m[pick(index, PROBES, available) as usize];
        let (key, _) = place(point_m, size_m);
        let mut on = |level: usize| {
            let (patches, size_m) = [(&fine, size_m), (&coarse, 2.0 * size_m)][level];
            let index = patches.position(key.map(|index| index >> level))?;
            let find = || Probe::on(&Voxel::new(&patches.values[index], step_m, size_m)?, size_m);
            *surfaces[level][index].get_or_insert_with(find)
        };
        let (facing, weight) = on(0).or_else(|| on(1)).unwrap_or_default();
        probes.push(Probe { point_m, facing, weight });
    }
    probes
}

pub(super) fn gather(
    probes: &[Probe],
    pose: &LocalPose,
    level: &Level,
    cache: &mut LevelCache,
) -> Evidence {
    let witness = Witness {
        pose,
        rotation: pose.matrix(),
        size_m: level.size_m,
        find: |key| level.find(key),
    };
    let mut evidence = Evidence::zeroed();
    cache.make_room();
    let simd = fearless_simd::Level::new();
    dispatch!(simd, _ => for probe in probes {
        let (key, local_m) = witness.place(witness.arm_m(probe));
        let index = cache.index(level, key) as usize;
        witness.examine(probe, cache.laid_out[index].nearest(local_m), &mut evidence);
    });
    evidence
}

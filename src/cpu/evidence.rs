//! Gathers the probes' evidence at a pose.

use bytemuck::Zeroable;
use fearless_simd::dispatch;

use super::neighbourhoods::LevelCache;
use super::pyramid::Level;
use crate::ndt::evidence::{Evidence, Probe, Witness};
use crate::ndt::job::LocalPose;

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

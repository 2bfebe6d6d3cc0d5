//! What a sample of the scan says for and against a pose.
//!
//! Each probe speaks only for the directions in which its surface would notice a move: the ground
//! for height and tilt, a wall for the distance to it. So each total is a 6x6 matrix, Σ w JᵀNJ with
//! N the surface's `facing`, and the verdict can ask about the worst direction.

use bytemuck::{Pod, Zeroable};

use super::cell::Key;
use super::job::LocalPose;
use super::surface::Surface;
use super::symmetric::{Sym3, Sym6, dot, inner, lift, scaled, times};
use super::voxel::Voxel;

/// How many of the thinned points are probes.
pub(crate) const PROBES: u32 = 1024;
/// At most this many of the thinned points give the scan's own surfaces.
pub(crate) const SHAPE_POINTS: u32 = 8192;
/// The bits an axis that place those points in their cells; their sums then fit 32 bits.
pub(crate) const SHAPE_BITS: u32 = 8;

/// A narrower patch of the scan is one ring, and has no normal.
const MIN_SCAN_BREADTH: f32 = 0.06;
/// A narrower voxel that lies flat is one ring of the sweep that made the map.
const MIN_MAP_BREADTH: f32 = 0.04;
/// Surfaces thinner than these shares of a cell count in full.
const THIN_IN_SCAN: f32 = 0.08;
const THIN_IN_MAP: f32 = 0.1;
/// An inlier is within 2.5 σ of the surface, and within 3.5 σ along it.
const ACROSS_SQUARED: f32 = 6.25;
const ALONG_SQUARED: f32 = 12.0;
/// A sensor's noise, and its growth with range.
const NOISE_M: f32 = 0.03;
const NOISE_RAD: f32 = 0.003;
/// Longer arms are cut to this many cells, so that a few far points do not decide the turns.
const MAX_ARM_CELLS: f32 = 8.0;
/// A ray is followed for this many half cells.
const RAY_STEPS: u32 = 64;

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct Evidence {
    /// Probes that lie on a surface of the map.
    pub support: Sym6,
    /// Probes that lie before or behind one.
    pub conflict: Sym6,
    /// Probes with no surface nearby, which a map may simply lack.
    pub unmapped: Sym6,
    /// Surfaces of the map that the sensor would have seen through.
    pub pierced: Sym6,
    pub probes: f32,
    pub inliers: f32,
    /// The sum of the supporting probes' weighted, squared distances from their surfaces.
    pub residual_m2: f32,
}

/// A point of the scan, with its own surface.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Probe {
    pub point_m: [f32; 3],
    /// In the scan's frame.
    pub facing: Sym3,
    /// Zero if the surface is unknown: then the probe can support a pose, but not speak against it.
    pub weight: f32,
}

impl Probe {
    /// The facing and the weight on a patch of the scan that is `size_m` wide, if it has a normal.
    #[inline(always)]
    pub(crate) fn on(precision: &Sym3, size_m: f32) -> Option<(Sym3, f32)> {
        let surface = Surface::new(precision);
        let weight = surface.crispness(THIN_IN_SCAN * size_m);
        (surface.breadth >= MIN_SCAN_BREADTH).then_some((surface.facing, weight))
    }
}

/// Of the seven voxels around a probe, the one at the least Mahalanobis distance.
pub(crate) struct Nearest {
    pub distance_squared: f32,
    /// The probe from its mean.
    pub offset_m: [f32; 3],
    pub precision: Sym3,
}

/// The finest level of a map, seen from a pose.
pub(crate) struct Witness<'a, F> {
    pub pose: &'a LocalPose,
    pub rotation: [[f32; 3]; 3],
    pub size_m: f32,
    pub find: F,
}

impl<'a, F: Fn(Key) -> Option<&'a Voxel>> Witness<'a, F> {
    /// The probe from the sensor, along the map's axes.
    #[inline(always)]
    pub(crate) fn arm_m(&self, probe: &Probe) -> [f32; 3] {
        let ([x, y, z], point_m) = (self.rotation, probe.point_m);
        [dot(x, point_m), dot(y, point_m), dot(z, point_m)]
    }

    #[inline(always)]
    pub(crate) fn examine(&self, probe: &Probe, nearest: Option<Nearest>, evidence: &mut Evidence) {
        let arm_m = self.arm_m(probe);
        let range_m = dot(arm_m, arm_m).sqrt();
        let cut = (MAX_ARM_CELLS * self.size_m / range_m).min(1.0);
        let cut_arm_m = scaled(arm_m, cut);
        let [x, y, z] = self.rotation;
        let (along_x, along_y) = (times(&probe.facing, x), times(&probe.facing, y));
        let facing = [
            dot(x, along_x),
            dot(y, along_x),
            dot(z, along_x),
            dot(y, along_y),
            dot(z, along_y),
            dot(z, times(&probe.facing, z)),
        ];
        evidence.probes += 1.0;

        let mut against = &mut evidence.unmapped;
        if let Some(Nearest { distance_squared, offset_m, precision }) = nearest {
            let surface = Surface::new(&precision);
            let across_m2 = dot(offset_m, times(&surface.facing, offset_m));
            let noise_m2 = NOISE_M * NOISE_M + (NOISE_RAD * range_m) * (NOISE_RAD * range_m);
            if distance_squared - across_m2 / surface.thickness_m2 < ALONG_SQUARED {
                if across_m2 < ACROSS_SQUARED * (surface.thickness_m2 + noise_m2) {
                    evidence.inliers += 1.0;
                    let is_ring = surface.lies_flat && surface.breadth < MIN_MAP_BREADTH;
                    if !is_ring && (probe.weight == 0.0 || inner(&surface.facing, &facing) >= 0.5) {
                        let weight = surface.crispness(THIN_IN_MAP * self.size_m);
                        add(&mut evidence.support, scaled(surface.facing, weight), cut_arm_m);
                        evidence.residual_m2 += weight * across_m2;
                    }
                    return;
                }
                against = &mut evidence.conflict;
            }
        }
        add(against, scaled(facing, probe.weight), cut_arm_m);
        let ray = scaled(arm_m, 1.0 / range_m);
        let steps = ((2.0 * range_m / self.size_m) as u32).min(RAY_STEPS + 1);
        let mut visited = None;
        for step in 1..steps {
            let reached_m = 0.5 * self.size_m * step as f32;
            let (key, local_m) = self.place(scaled(ray, reached_m));
            // A voxel gives the same answer from wherever the ray is in its cell.
            if visited.replace(key) != Some(key)
                && let Some(voxel) = (self.find)(key)
                && let Some(facing) = self.pierced(voxel, local_m, ray, reached_m, range_m)
            {
                return add(&mut evidence.pierced, facing, cut_arm_m);
            }
        }
    }

    /// The cell of the point at `arm_m` from the sensor, and the point from that cell's corner.
    #[inline(always)]
    pub(crate) fn place(&self, arm_m: [f32; 3]) -> (Key, [f32; 3]) {
        let (mut key, mut local_m) = (self.pose.origin, [0.0; 3]);
        for axis in 0..3 {
            let moved_m = arm_m[axis] + self.pose.translation_m[axis];
            let cell = (moved_m * (1.0 / self.size_m)).floor();
            key[axis] = key[axis].wrapping_add(cell as i32);
            local_m[axis] = moved_m - cell * self.size_m;
        }
        (key, local_m)
    }

    /// The facing of `voxel`, if it is a thin, broad surface that the ray goes through the middle
    /// of. The ray has gone `reached_m` of its `range_m`, to `local_m` in the voxel's cell.
    #[inline(always)]
    fn pierced(
        &self,
        voxel: &Voxel,
        local_m: [f32; 3],
        ray: [f32; 3],
        reached_m: f32,
        range_m: f32,
    ) -> Option<Sym3> {
        let offset_m = [0, 1, 2].map(|axis| local_m[axis] - voxel.mean_m[axis]);
        let pull = times(&voxel.precision, ray);
        let onward_m = -dot(pull, offset_m) / dot(pull, ray);
        let closest_m = [0, 1, 2].map(|axis| offset_m[axis] + onward_m * ray[axis]);
        if dot(closest_m, times(&voxel.precision, closest_m)) >= 1.5 {
            return None;
        }
        let surface = Surface::new(&voxel.precision);
        let steepness = dot(ray, times(&surface.facing, ray)).abs().sqrt();
        let (before_m, behind_m) = (reached_m + onward_m, range_m - reached_m - onward_m);
        let is_solid =
            surface.crispness(THIN_IN_SCAN * self.size_m) >= 1.0 && surface.breadth > 0.1;
        let is_clear =
            behind_m * steepness > 0.3 * self.size_m && before_m * steepness > 0.2 * self.size_m;
        (is_solid && is_clear).then_some(surface.facing)
    }
}

#[inline(always)]
fn add(total: &mut Sym6, facing: Sym3, arm_m: [f32; 3]) {
    for (total, part) in total.iter_mut().zip(lift(&facing, arm_m)) {
        *total += part;
    }
}

//! Correspondence classification: the evidence for and against a pose, from a sample of the scan.
//!
//! Each sample point is an inlier, an outlier or unmapped, by its distance from the nearest voxel.
//! The ray to a point that is no inlier is also cast through the map, for a free-space violation.
//!
//! Each class sums a point-to-plane information matrix, Σ w Jᵀ nnᵀ J, where n is the surface's
//! normal. So a point counts only in the directions that its surface constrains: the ground in
//! height and tilt, a wall in the distance to it. The verdict then tests the worst direction.

use bytemuck::{Pod, Zeroable};

use super::cell::Key;
use super::neighbourhood::{Correspondence, Neighbourhood};
use super::pose::LocalPose;
use super::surface::Surface;
use super::symmetric::{Sym3, Sym6, dot, inner, jt_m_j, scaled, times};
use super::voxel::Voxel;

/// The size of the sample, taken evenly from the downsampled scan.
pub(crate) const EVIDENCE_POINTS: u32 = 1024;
/// Normal estimation sums at most this many of the downsampled points into patches, which are the
/// cells of a grid in the scan's frame.
pub(crate) const NORMAL_POINTS: u32 = 8192;
/// The bits an axis of a point's place in its patch; the patch's moments then fit 32 bits.
pub(crate) const PATCH_BITS: u32 = 8;
/// The bits an axis of a patch's index. Indices wrap, so patches this far apart share their
/// moments.
pub(crate) const PATCH_INDEX_BITS: u32 = 10;

/// A less planar patch of the scan is one LiDAR ring, and has no normal.
pub(crate) const MIN_SCAN_PLANARITY: f32 = 0.06;
/// A less planar voxel that is horizontal is one ring of the sweep that made the map.
pub(crate) const MIN_MAP_PLANARITY: f32 = 0.04;
/// Surfaces thinner than these shares of a cell have a weight of 1.
pub(crate) const THIN_IN_SCAN: f32 = 0.08;
pub(crate) const THIN_IN_MAP: f32 = 0.1;
/// Gates on the squared Mahalanobis distance: 2.5 σ along the normal, and 3.5 σ within the surface.
pub(crate) const NORMAL_GATE: f32 = 6.25;
pub(crate) const TANGENT_GATE: f32 = 12.0;
/// The least cos² between an inlier's normal and the voxel's, which is 45°.
pub(crate) const MIN_NORMAL_AGREEMENT: f32 = 0.5;
/// The sensor's noise: σ² = NOISE_M² + (NOISE_RAD · range)².
pub(crate) const NOISE_M: f32 = 0.03;
pub(crate) const NOISE_RAD: f32 = 0.003;
/// Lever arms are clamped to this many cells, so that a few far points do not decide the rotation.
pub(crate) const MAX_LEVER_ARM_CELLS: f32 = 8.0;

/// A ray is marched for this many half cells.
pub(crate) const RAY_STEPS: u32 = 64;
/// A ray crosses a voxel if it comes within this squared Mahalanobis distance of the mean.
pub(crate) const RAY_GATE: f32 = 1.5;
/// Only a thin voxel that is more planar than this occludes; foliage and poles do not.
pub(crate) const MIN_OCCLUDER_PLANARITY: f32 = 0.1;
/// A violation needs the sensor, and the point, this many cells from the occluder along its normal.
pub(crate) const SENSOR_CLEARANCE_CELLS: f32 = 0.2;
pub(crate) const POINT_CLEARANCE_CELLS: f32 = 0.3;

/// Each matrix is the point-to-plane information of one class.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub(crate) struct Evidence {
    /// Points on a surface of the map, by that surface's normal.
    pub inliers: Sym6,
    /// Points in front of or behind a surface, by their own normal.
    pub outliers: Sym6,
    /// Points with no surface nearby, which the map may simply lack, by their own normal.
    pub unmapped: Sym6,
    /// Rays that pass through a surface of the map, by that surface's normal.
    pub free_space_violations: Sym6,
    pub sample_count: f32,
    pub inlier_count: f32,
    /// Σ w (nᵀd)² over the inliers.
    pub residual_m2: f32,
}

/// A point of the scan, with its own surface.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SamplePoint {
    pub point_m: [f32; 3],
    /// nnᵀ, in the scan's frame.
    pub normal_projector: Sym3,
    /// Zero if the normal is unknown: the point then counts as an inlier, but not as an outlier.
    pub weight: f32,
}

/// The normal projector and the weight of a patch that is `size_m` wide, if it has a normal.
#[inline(always)]
pub(crate) fn patch_normal(information: &Sym3, size_m: f32) -> Option<(Sym3, f32)> {
    let surface = Surface::new(information);
    let weight = surface.thinness_weight(THIN_IN_SCAN * size_m);
    (surface.planarity >= MIN_SCAN_PLANARITY).then_some((surface.normal_projector, weight))
}

enum Class {
    /// With the map's surface, and the squared point-to-plane distance.
    Inlier(Surface, f32),
    Outlier,
    Unmapped,
}

impl Class {
    #[inline(always)]
    fn of(nearest: Option<Correspondence>, range_m: f32) -> Self {
        let Some(Correspondence { mahalanobis_squared, residual_m, information }) = nearest else {
            return Self::Unmapped;
        };
        let surface = Surface::new(&information);
        let distance_m2 = dot(residual_m, times(&surface.normal_projector, residual_m));
        let noise_m2 = NOISE_M * NOISE_M + (NOISE_RAD * range_m) * (NOISE_RAD * range_m);
        let is_over_surface =
            mahalanobis_squared - distance_m2 / surface.thickness_m2 < TANGENT_GATE;
        if !is_over_surface {
            Self::Unmapped
        } else if distance_m2 < NORMAL_GATE * (surface.thickness_m2 + noise_m2) {
            Self::Inlier(surface, distance_m2)
        } else {
            Self::Outlier
        }
    }
}

/// Classifies points against the finest level of a map, at one pose.
pub(crate) struct Classifier<'a, F> {
    pose: &'a LocalPose,
    rotation: [[f32; 3]; 3],
    size_m: f32,
    find: F,
}

impl<'a, F: Fn(Key) -> Option<&'a Voxel>> Classifier<'a, F> {
    /// `find` looks up a voxel in a grid of cells `size_m` wide.
    #[inline(always)]
    pub(crate) fn new(pose: &'a LocalPose, size_m: f32, find: F) -> Self {
        Self { pose, rotation: pose.rotation_matrix(), size_m, find }
    }

    /// a = R p: the point from the sensor, along the map's axes.
    #[inline(always)]
    pub(crate) fn rotated_m(&self, point_m: [f32; 3]) -> [f32; 3] {
        let [x, y, z] = self.rotation;
        [dot(x, point_m), dot(y, point_m), dot(z, point_m)]
    }

    /// The cell of a rotated point, and the point from that cell's corner.
    #[inline(always)]
    pub(crate) fn cell_of(&self, rotated_m: [f32; 3]) -> (Key, [f32; 3]) {
        let (mut key, mut local_m) = (self.pose.origin, [0.0; 3]);
        for axis in 0..3 {
            let moved_m = rotated_m[axis] + self.pose.translation_m[axis];
            let cell = (moved_m * (1.0 / self.size_m)).floor();
            key[axis] = key[axis].wrapping_add(cell as i32);
            local_m[axis] = moved_m - cell * self.size_m;
        }
        (key, local_m)
    }

    pub(crate) fn is_inlier(&self, point_m: [f32; 3]) -> bool {
        let rotated_m = self.rotated_m(point_m);
        let (key, local_m) = self.cell_of(rotated_m);
        let nearest = Neighbourhood::gather(key, self.size_m, &self.find)
            .and_then(|neighbourhood| neighbourhood.nearest(local_m));
        matches!(Class::of(nearest, dot(rotated_m, rotated_m).sqrt()), Class::Inlier(..))
    }

    /// Adds one point, whose correspondence is `nearest`, to the evidence.
    #[inline(always)]
    pub(crate) fn classify(
        &self,
        sample: &SamplePoint,
        nearest: Option<Correspondence>,
        evidence: &mut Evidence,
    ) {
        let rotated_m = self.rotated_m(sample.point_m);
        let range_m = dot(rotated_m, rotated_m).sqrt();
        let lever_arm_m = scaled(rotated_m, (MAX_LEVER_ARM_CELLS * self.size_m / range_m).min(1.0));
        let own_projector = self.rotated_projector(&sample.normal_projector);
        evidence.sample_count += 1.0;

        let total = match Class::of(nearest, range_m) {
            Class::Inlier(surface, distance_m2) => {
                evidence.inlier_count += 1.0;
                let is_ring = surface.is_horizontal && surface.planarity < MIN_MAP_PLANARITY;
                let normals_agree = sample.weight == 0.0
                    || inner(&surface.normal_projector, &own_projector) >= MIN_NORMAL_AGREEMENT;
                if !is_ring && normals_agree {
                    let weight = surface.thinness_weight(THIN_IN_MAP * self.size_m);
                    let weighted = scaled(surface.normal_projector, weight);
                    add_information(&mut evidence.inliers, weighted, lever_arm_m);
                    evidence.residual_m2 += weight * distance_m2;
                }
                return;
            }
            Class::Outlier => &mut evidence.outliers,
            Class::Unmapped => &mut evidence.unmapped,
        };
        add_information(total, scaled(own_projector, sample.weight), lever_arm_m);
        if let Some(projector) = self.cast_ray(scaled(rotated_m, 1.0 / range_m), range_m) {
            add_information(&mut evidence.free_space_violations, projector, lever_arm_m);
        }
    }

    /// R N Rᵀ.
    #[inline(always)]
    fn rotated_projector(&self, projector: &Sym3) -> Sym3 {
        let [x, y, z] = self.rotation;
        let (nx, ny, nz) = (times(projector, x), times(projector, y), times(projector, z));
        [dot(x, nx), dot(y, nx), dot(z, nx), dot(y, ny), dot(z, ny), dot(z, nz)]
    }

    /// The normal projector of the first occluder along a unit `ray` from the sensor.
    #[inline(always)]
    fn cast_ray(&self, ray: [f32; 3], range_m: f32) -> Option<Sym3> {
        let steps = ((2.0 * range_m / self.size_m) as u32).min(RAY_STEPS + 1);
        let mut visited = None;
        for step in 1..steps {
            let reached_m = 0.5 * self.size_m * step as f32;
            let (key, local_m) = self.cell_of(scaled(ray, reached_m));
            // A voxel gives the same answer from wherever the ray is in its cell.
            if visited.replace(key) != Some(key)
                && let Some(voxel) = (self.find)(key)
                && let Some(projector) = self.occlusion(voxel, local_m, ray, reached_m, range_m)
            {
                return Some(projector);
            }
        }
        None
    }

    /// The normal projector of `voxel`, if it occludes the ray. The ray has gone `reached_m` of its
    /// `range_m`, to `local_m` in the voxel's cell.
    #[inline(always)]
    fn occlusion(
        &self,
        voxel: &Voxel,
        local_m: [f32; 3],
        ray: [f32; 3],
        reached_m: f32,
        range_m: f32,
    ) -> Option<Sym3> {
        // The closest approach by Mahalanobis distance is at -rᵀWd / rᵀWr further along the ray r.
        let residual_m = [0, 1, 2].map(|axis| local_m[axis] - voxel.mean_m[axis]);
        let weighted_ray = times(&voxel.information, ray);
        let onward_m = -dot(weighted_ray, residual_m) / dot(weighted_ray, ray);
        let closest_m = [0, 1, 2].map(|axis| residual_m[axis] + onward_m * ray[axis]);
        if dot(closest_m, times(&voxel.information, closest_m)) >= RAY_GATE {
            return None;
        }
        let surface = Surface::new(&voxel.information);
        let cos_incidence = dot(ray, times(&surface.normal_projector, ray)).abs().sqrt();
        let (before_m, behind_m) = (reached_m + onward_m, range_m - reached_m - onward_m);
        let is_occluder = surface.thinness_weight(THIN_IN_SCAN * self.size_m) >= 1.0
            && surface.planarity > MIN_OCCLUDER_PLANARITY;
        let has_clearance = behind_m * cos_incidence > POINT_CLEARANCE_CELLS * self.size_m
            && before_m * cos_incidence > SENSOR_CLEARANCE_CELLS * self.size_m;
        (is_occluder && has_clearance).then_some(surface.normal_projector)
    }
}

#[inline(always)]
fn add_information(total: &mut Sym6, projector: Sym3, lever_arm_m: [f32; 3]) {
    for (total, term) in total.iter_mut().zip(jt_m_j(&projector, lever_arm_m)) {
        *total += term;
    }
}

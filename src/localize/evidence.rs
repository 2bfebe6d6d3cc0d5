//! Sums over one pose's correspondences: the point-to-plane steps, and the evidence where they end.
//!
//! A probe's residual after the increment ξ is d = distance + Jξ, with J = [n, a × n]. It is a *hit*
//! if d is small against σ, a *miss* if d is large even against its patch's whole thickness, and
//! *unmapped* if it is over no patch. At an edge or in a bush it may be none of these.

use fearless_simd::{dispatch, f32x16, mask32x16, prelude::*};
use nalgebra::{Matrix3, Matrix6, Vector3, Vector6};

use super::parameters::Parameters;
use crate::ndt::cell::PAIRS;
use crate::ndt::correspondence::{Correspondences, LANES};
use crate::ndt::symmetric::{at, cross, unpack};

/// σ² = thickness² / 4 + (NOISE_CELLS r)² + (NOISE_RAD range)².
const NOISE_CELLS: f32 = 0.03;
const NOISE_RAD: f32 = 0.001;
/// A hit's weight falls from 1 to 0 between these values of d² / σ². A miss's rises between
/// them, with all of thickness² in σ².
const GATE: [f32; 2] = [1.5, 5.0];
/// A probe with more overhang is beside its patch and not over it.
const MAX_OVERHANG: f32 = 10.0;
/// A patch that is thicker than this share of a cell, as in a bush, weighs less.
const THIN_CELLS: f32 = 0.1;
/// The roughness of a plain wall, as a share of a cell.
const SMOOTH_CELLS: f32 = 0.02;
/// A probe supports no motion whose squared cosine with its normal is less: noise tilts normals.
const MIN_FACING: f32 = 0.15;

/// The probes of a scan at one pose.
#[derive(Clone, Copy)]
pub(crate) struct Probes<'a> {
    vectors: &'a [Correspondences],
    resolution_m: f32,
    /// ξ: how far the pose has moved since the correspondences were found.
    pub increment: Vector6<f64>,
    /// The factor on σ², for a sensor or a map that is noisier than the model.
    pub variance_scale: f32,
}

/// The normal equations of a point-to-plane step, with the weights ρ / σ².
pub(super) struct NormalEquations {
    /// A = Σ w JᵀJ.
    pub information: Matrix6<f64>,
    /// Σ w Jᵀd.
    pub gradient: Vector6<f64>,
    /// Σ ρ.
    pub count: f64,
    /// The mean of d² / σ² within 4 σ.
    pub mean_square: f32,
}

/// Each class's Σ w nnᵀ, which counts a probe only in the direction that its surface faces.
pub(super) struct Evidence {
    /// Of the hits: G.
    pub hits: Matrix3<f64>,
    /// Σ JᵀJ of the hits, in which smooth patches weigh most: their normals are the truest.
    pub information: Matrix6<f64>,
    /// Of the misses on the sensor's side of their patch, as new things are.
    pub in_front: Matrix3<f64>,
    /// Of those beyond it, which the sensor could not have seen if the map were right.
    pub behind: Matrix3<f64>,
    /// M: ξᵀMξ is the mean square of how far ξ moves the hits.
    pub metric: Matrix6<f64>,
    pub probe_count: f64,
    pub hit_count: f64,
    pub miss_count: f64,
    pub behind_count: f64,
    pub unmapped_count: f64,
}

/// The hits that face one motion. Unlike ξᵀGξ, their count gains nothing from many normals that
/// are each a little off.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Support {
    pub count: f64,
    /// The variance that their residuals leave if those are independent: Σ w²d² / (Σ w)².
    noise_m2: f64,
    /// (s⁴ + t⁴) / (SMOOTH_CELLS r)², for their RMS residual s and thickness t. A rough surface,
    /// such as foliage or a doubled wall, shifts them all alike.
    roughness_m2: f64,
}

impl Support {
    /// Of the pose along the motion.
    pub(super) fn variance_m2(&self, parameters: &Parameters) -> f64 {
        parameters.noise_factor * self.noise_m2 + parameters.roughness_factor * self.roughness_m2
    }
}

/// Sixteen probes, classified.
struct Classified<S: Simd> {
    rotated_m: [f32x16<S>; 3],
    jacobian: [f32x16<S>; 6],
    residual_m: f32x16<S>,
    /// σ², and d² / σ².
    variance_m2: f32x16<S>,
    square: f32x16<S>,
    thickness_m2: f32x16<S>,
    /// Its weight in a step: the thinner a patch, the better its plane is known.
    precision: f32x16<S>,
    /// 1 or 0.
    is_probe: f32x16<S>,
    is_over: f32x16<S>,
    /// From 0 to 1.
    hit: f32x16<S>,
    weight: f32x16<S>,
}

impl<S: Simd> Classified<S> {
    /// Whether a probe is on the far side of its patch's plane.
    #[inline(always)]
    fn is_behind(&self) -> mask32x16<S> {
        let normal = [self.jacobian[0], self.jacobian[1], self.jacobian[2]];
        (self.residual_m * dot(self.rotated_m, normal)).simd_gt(0.0)
    }
}

impl<'a> Probes<'a> {
    pub(crate) fn new(vectors: &'a [Correspondences], resolution_m: f64) -> Self {
        let resolution_m = resolution_m as f32;
        Self { vectors, resolution_m, increment: Vector6::zeros(), variance_scale: 1.0 }
    }

    #[inline(always)]
    fn classify<S: Simd>(&self, simd: S, vector: &Correspondences) -> Classified<S> {
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        let (a, n) = (load(simd, &vector.rotated_m), load(simd, &vector.normal));
        let turn = cross(a, n);
        let jacobian = [n[0], n[1], n[2], turn[0], turn[1], turn[2]];
        let mut residual_m = f32x16::load_array_ref(simd, &vector.distance_m);
        for (entry, &step) in jacobian.iter().zip(&self.increment) {
            residual_m = entry.mul_add(step as f32, residual_m);
        }
        let (range_m2, thickness_m2) =
            (dot(a, a), f32x16::load_array_ref(simd, &vector.thickness_m2));
        let variance_m2 = thickness_m2 * 0.25
            + range_m2 * (NOISE_RAD * NOISE_RAD)
            + (NOISE_CELLS * self.resolution_m).powi(2);
        let variance_m2 = variance_m2 * self.variance_scale;
        let square = residual_m * residual_m / variance_m2;
        let is_probe = range_m2.simd_gt(0.0).select(one, zero);
        let overhang = f32x16::load_array_ref(simd, &vector.overhang);
        let is_over =
            (dot(n, n).simd_gt(0.5) & overhang.simd_lt(MAX_OVERHANG)).select(is_probe, zero);
        let hit = ((square - GATE[1]) * (1.0 / (GATE[0] - GATE[1]))).clamp(zero, is_over);
        let thin_m2 = (THIN_CELLS * self.resolution_m).powi(2);
        let weight = one * thin_m2 / thickness_m2.max(thin_m2);
        Classified {
            rotated_m: a,
            jacobian,
            residual_m,
            variance_m2,
            square,
            thickness_m2,
            precision: one / (thickness_m2 + (NOISE_CELLS * self.resolution_m).powi(2)),
            is_probe,
            is_over,
            hit,
            weight,
        }
    }

    /// Whether each probe is more of a hit than not.
    pub(crate) fn hits(&self) -> Vec<bool> {
        let simd = fearless_simd::Level::new();
        dispatch!(simd, simd => {
            let hits = self.vectors.iter().flat_map(|vector| self.classify(simd, vector).hit.to_array());
            hits.map(|hit| hit > 0.5).collect()
        })
    }

    /// With the Geman-McClure weight ρ = (1 + d² / (width σ)²)⁻². The `widths` are for probes in front
    /// of their patches, and behind.
    pub(super) fn normal_equations(&self, widths: [f32; 2]) -> NormalEquations {
        let simd = fearless_simd::Level::new();
        dispatch!(simd, simd => self.normal_equations_with(simd, widths))
    }

    #[inline(always)]
    fn normal_equations_with<S: Simd>(&self, simd: S, widths: [f32; 2]) -> NormalEquations {
        let zero = f32x16::splat(simd, 0.0);
        let (mut information, mut gradient, mut sums) = ([zero; 21], [zero; 6], [zero; 3]);
        for vector in self.vectors {
            let it = self.classify(simd, vector);
            let [in_front, behind] = [zero + widths[0].powi(-2), zero + widths[1].powi(-2)];
            let spread = it.square.mul_add(it.is_behind().select(behind, in_front), 1.0);
            let robust = it.is_over / (spread * spread);
            let weight = robust * it.precision;
            add_outer(&mut information, weight, &it.jacobian);
            let pull = weight * it.residual_m;
            for (total, entry) in gradient.iter_mut().zip(it.jacobian) {
                *total = pull.mul_add(entry, *total);
            }
            let is_near = it.square.simd_lt(16.0).select(it.is_over, zero);
            let terms = [robust, is_near * it.square, is_near];
            sums.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
        }
        let [count, squares, near] = totals(sums);
        NormalEquations {
            information: unpack(&totals(information)),
            gradient: Vector6::from(totals(gradient)).cast(),
            count: count.into(),
            mean_square: squares / (near + 1.0),
        }
    }

    pub(super) fn evidence(&self) -> Evidence {
        let simd = fearless_simd::Level::new();
        dispatch!(simd, simd => self.evidence_with(simd))
    }

    #[inline(always)]
    fn evidence_with<S: Simd>(&self, simd: S) -> Evidence {
        let zero = f32x16::splat(simd, 0.0);
        let (mut hits, mut in_front, mut behind) = ([zero; 6], [zero; 6], [zero; 6]);
        let (mut information, smooth_m2) = ([zero; 21], (SMOOTH_CELLS * self.resolution_m).powi(2));
        let (mut first, mut second, mut counts) = ([zero; 3], [zero; 6], [zero; 5]);
        for vector in self.vectors {
            let it = self.classify(simd, vector);
            let (a, n) = (it.rotated_m, [it.jacobian[0], it.jacobian[1], it.jacobian[2]]);
            let thick_m2 = it.thickness_m2.mul_add(0.75 * self.variance_scale, it.variance_m2);
            let square = it.residual_m * it.residual_m / thick_m2;
            let miss = ((square - GATE[0]) * (1.0 / (GATE[1] - GATE[0]))).clamp(zero, it.is_over);
            let beyond = it.is_behind().select(miss, zero);
            add_outer(
                &mut information,
                it.hit * smooth_m2 / (it.thickness_m2 + smooth_m2),
                &it.jacobian,
            );
            for (entry, (row, column)) in PAIRS.into_iter().enumerate() {
                let projector = it.weight * n[row] * n[column];
                hits[entry] = projector.mul_add(it.hit, hits[entry]);
                in_front[entry] = projector.mul_add(miss - beyond, in_front[entry]);
                behind[entry] = projector.mul_add(beyond, behind[entry]);
                second[entry] = (it.hit * a[row]).mul_add(a[column], second[entry]);
            }
            first.iter_mut().zip(a).for_each(|(total, a)| *total = it.hit.mul_add(a, *total));
            let terms = [it.is_probe, it.hit, miss, beyond, it.is_probe - it.is_over];
            counts.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
        }
        let [probe_count, hit_count, miss_count, behind_count, unmapped_count] =
            totals(counts).map(f64::from);
        let share = 1.0 / hit_count.max(1.0);
        let mean_m = Vector3::from(totals(first)).cast::<f64>() * share;
        let second_m2 = matrix(totals(second)) * share;
        // A cell's worth of lever arm keeps M regular where the hits are few or in a line.
        let arm_m2 = second_m2.trace() + (0.25 * f64::from(self.resolution_m)).powi(2);
        let mut metric = Matrix6::identity();
        metric.fixed_view_mut::<3, 3>(0, 3).copy_from(&-mean_m.cross_matrix());
        metric.fixed_view_mut::<3, 3>(3, 0).copy_from(&mean_m.cross_matrix());
        metric.fixed_view_mut::<3, 3>(3, 3).copy_from(&(Matrix3::identity() * arm_m2 - second_m2));
        Evidence {
            hits: matrix(totals(hits)),
            information: unpack(&totals(information)),
            in_front: matrix(totals(in_front)),
            behind: matrix(totals(behind)),
            metric,
            probe_count,
            hit_count,
            miss_count,
            behind_count,
            unmapped_count,
        }
    }

    /// Of each of the `motions`, which are columns that move the hits by 1 m RMS.
    pub(super) fn supports(&self, motions: &Matrix6<f64>) -> [Support; 6] {
        let simd = fearless_simd::Level::new();
        dispatch!(simd, simd => self.supports_with(simd, motions.cast().into()))
    }

    #[inline(always)]
    fn supports_with<S: Simd>(&self, simd: S, motions: [[f32; 6]; 6]) -> [Support; 6] {
        let zero = f32x16::splat(simd, 0.0);
        let mut sums = [[zero; 4]; 6];
        for vector in self.vectors {
            let it = self.classify(simd, vector);
            let scale = it.precision * it.precision;
            let squares = [scale * it.residual_m * it.residual_m, scale * it.thickness_m2];
            for (sums, motion) in sums.iter_mut().zip(&motions) {
                let turn =
                    cross([zero + motion[3], zero + motion[4], zero + motion[5]], it.rotated_m);
                let moved = [turn[0] + motion[0], turn[1] + motion[1], turn[2] + motion[2]];
                let along = dot(moved, [it.jacobian[0], it.jacobian[1], it.jacobian[2]]);
                let facing =
                    (along * along - dot(moved, moved) * MIN_FACING) * (1.0 / (1.0 - MIN_FACING));
                // No one probe, however far out, makes a direction.
                let facing = it.hit * facing.clamp(0.0, 1.0);
                sums[0] = facing.mul_add(it.weight, sums[0]);
                sums[1] = facing.mul_add(it.precision, sums[1]);
                sums[2] = facing.mul_add(squares[0], sums[2]);
                sums[3] = facing.mul_add(squares[1], sums[3]);
            }
        }
        let (mut supports, smooth_m) =
            ([Support::default(); 6], f64::from(SMOOTH_CELLS * self.resolution_m));
        for (support, sums) in supports.iter_mut().zip(sums) {
            let [count, weight, residuals, thicknesses] = totals(sums).map(f64::from);
            let [noise_m2, thin_m2] =
                [residuals, thicknesses].map(|sum| sum / (weight * weight).max(1e-30));
            let roughness_m2 = (count * noise_m2.hypot(thin_m2) / smooth_m).powi(2);
            *support = Support { count, noise_m2, roughness_m2 };
        }
        supports
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, [x, y, z]: &[[f32; LANES]; 3]) -> [f32x16<S>; 3] {
    [
        f32x16::load_array_ref(simd, x),
        f32x16::load_array_ref(simd, y),
        f32x16::load_array_ref(simd, z),
    ]
}

#[inline(always)]
fn dot<S: Simd>(a: [f32x16<S>; 3], b: [f32x16<S>; 3]) -> f32x16<S> {
    a[2].mul_add(b[2], a[1].mul_add(b[1], a[0] * b[0]))
}

/// Adds w JᵀJ.
#[inline(always)]
fn add_outer<S: Simd>(total: &mut [f32x16<S>; 21], weight: f32x16<S>, jacobian: &[f32x16<S>; 6]) {
    for row in 0..6 {
        let weighted = weight * jacobian[row];
        for column in row..6 {
            total[at(row, column)] = weighted.mul_add(jacobian[column], total[at(row, column)]);
        }
    }
}

#[inline(always)]
fn totals<S: Simd, const N: usize>(vectors: [f32x16<S>; N]) -> [f32; N] {
    let mut totals = [0.0; N];
    for (total, vector) in totals.iter_mut().zip(vectors) {
        *total = vector.reduce_sum();
    }
    totals
}

fn matrix([xx, xy, xz, yy, yz, zz]: [f32; 6]) -> Matrix3<f64> {
    Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz).cast()
}

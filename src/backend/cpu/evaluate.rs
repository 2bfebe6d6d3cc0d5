//! The score, gradient and Hessian at a pose, in SIMD code chosen at run time. The maths is in
//! `ndt`.
//!
//! A vector first holds two points against eight voxels each. Summing over the voxels turns eight
//! such vectors into one of sixteen points, and only then is the Jacobian applied.

use fearless_simd::{dispatch, f32x8, f32x16, i32x16, prelude::*};

use super::level::{Level, NeighbourhoodCache};
use crate::ndt::cell::PAIRS;
use crate::ndt::neighbourhood::Neighbourhood;
use crate::ndt::newton::{Derivatives, MIN_EXPONENT};
use crate::ndt::plan::Stage;
use crate::ndt::pose::LocalPose;
use crate::ndt::symmetric::{at, cross, jt_m_j};

const LANES: usize = 16;
/// Points that are looked up before any is evaluated.
const BATCH_POINTS: usize = 256;
const DERIVATIVES: usize = size_of::<Derivatives>() / 4;

/// Sixteen points, axis by axis. Spare lanes are NaN.
pub(super) type Packet = [[f32; LANES]; 3];

pub(super) fn packets(mut points_m: impl ExactSizeIterator<Item = [f32; 3]>) -> Vec<Packet> {
    let mut packets = vec![[[f32::NAN; LANES]; 3]; points_m.len().div_ceil(LANES)];
    for packet in &mut packets {
        for (lane, [x, y, z]) in (0..LANES).zip(&mut points_m) {
            (packet[0][lane], packet[1][lane], packet[2][lane]) = (x, y, z);
        }
    }
    packets
}

pub(super) fn evaluate(
    packets: &[Packet],
    pose: &LocalPose,
    stage: &Stage,
    level: &Level,
    cache: &mut NeighbourhoodCache,
) -> Derivatives {
    let simd = fearless_simd::Level::new();
    dispatch!(simd, simd => evaluate_with(simd, packets, pose, stage, level, cache))
}

/// The points of a batch that have a voxel nearby.
struct NearPoints {
    count: usize,
    neighbourhood: [u32; BATCH_POINTS + LANES],
    /// From the corner of the point's cell.
    local_m: [[f32; BATCH_POINTS + LANES]; 3],
    /// a = R p.
    rotated_m: [[f32; BATCH_POINTS + LANES]; 3],
}

#[inline(always)]
fn evaluate_with<S: Simd>(
    simd: S,
    packets: &[Packet],
    pose: &LocalPose,
    stage: &Stage,
    level: &Level,
    cache: &mut NeighbourhoodCache,
) -> Derivatives {
    let mut totals = [f32x16::splat(simd, 0.0); DERIVATIVES];
    let mut terms = [f32x16::splat(simd, 0.0); 16];
    let mut near_points = NearPoints {
        count: 0,
        neighbourhood: [0; BATCH_POINTS + LANES],
        local_m: [[0.0; BATCH_POINTS + LANES]; 3],
        rotated_m: [[0.0; BATCH_POINTS + LANES]; 3],
    };
    for batch in packets.chunks(BATCH_POINTS / LANES) {
        cache.make_room();
        look_up(simd, batch, pose, stage.level, level, cache, &mut near_points);
        for first in (0..near_points.count).step_by(LANES) {
            point_terms(simd, &near_points, first, &cache.neighbourhoods, stage.d2, &mut terms);
            let [x, y, z] = &near_points.rotated_m;
            let rotated_m = [
                f32x16::from_slice(simd, &x[first..first + LANES]),
                f32x16::from_slice(simd, &y[first..first + LANES]),
                f32x16::from_slice(simd, &z[first..first + LANES]),
            ];
            accumulate(&mut totals, &terms, rotated_m, stage.d2);
        }
    }
    let mut sums = [0.0; DERIVATIVES];
    for (sum, total) in sums.iter_mut().zip(totals) {
        *sum = total.reduce_sum();
    }
    bytemuck::cast(sums)
}

#[inline(always)]
fn look_up<S: Simd>(
    simd: S,
    batch: &[Packet],
    pose: &LocalPose,
    level_index: u32,
    level: &Level,
    cache: &mut NeighbourhoodCache,
    near_points: &mut NearPoints,
) {
    let rotation = pose.rotation_matrix();
    let mut count = 0;
    for packet in batch {
        let x = f32x16::load_array_ref(simd, &packet[0]);
        let y = f32x16::load_array_ref(simd, &packet[1]);
        let z = f32x16::load_array_ref(simd, &packet[2]);
        let (mut rotated_m, mut local_m, mut key) =
            ([[0.0; LANES]; 3], [[0.0; LANES]; 3], [[0; LANES]; 3]);
        for axis in 0..3 {
            let row = rotation[axis];
            let rotated = z.mul_add(row[2], y.mul_add(row[1], x * row[0]));
            let moved = rotated + pose.translation_m[axis];
            let cell = (moved * (1.0 / level.size_m)).floor();
            rotated_m[axis] = rotated.to_array();
            local_m[axis] = cell.mul_add(-level.size_m, moved).to_array();
            key[axis] =
                (cell.to_int::<i32x16<S>>() + (pose.origin[axis] >> level_index)).to_array();
        }
        let mut indices = [0; LANES];
        for lane in 0..LANES {
            if !packet[0][lane].is_nan() {
                indices[lane] = cache.index(level, [key[0][lane], key[1][lane], key[2][lane]]);
            }
        }
        // Where nearly all lanes are near the map, moving them together beats picking them out.
        let near = indices.iter().filter(|&&index| index != 0).count();
        if near + 2 >= LANES && !packet[0][LANES - 1].is_nan() {
            near_points.neighbourhood[count..count + LANES].copy_from_slice(&indices);
            for axis in 0..3 {
                near_points.local_m[axis][count..count + LANES].copy_from_slice(&local_m[axis]);
                near_points.rotated_m[axis][count..count + LANES].copy_from_slice(&rotated_m[axis]);
            }
            count += LANES;
            continue;
        }
        for lane in (0..LANES).filter(|&lane| indices[lane] != 0) {
            near_points.neighbourhood[count] = indices[lane];
            for axis in 0..3 {
                near_points.local_m[axis][count] = local_m[axis][lane];
                near_points.rotated_m[axis][count] = rotated_m[axis][lane];
            }
            count += 1;
        }
    }
    // The last vector's spare lanes score zero.
    near_points.neighbourhood[count..count + LANES].fill(0);
    near_points.count = count;
}

/// For sixteen points, the sums over their voxels of e, e v, e W and e v vᵀ, where v = W d.
#[inline(always)]
fn point_terms<S: Simd>(
    simd: S,
    near_points: &NearPoints,
    first: usize,
    neighbourhoods: &[Neighbourhood],
    d2: f32,
    terms: &mut [f32x16<S>; 16],
) {
    // Spelled out, not looped: arrays that a loop fills are zeroed first, which is slow.
    macro_rules! each_pair {
        ($pair:ident => $value:expr) => {
            each_pair!($pair => $value; 0 1 2 3 4 5 6 7)
        };
        ($pair:ident => $value:expr; $($index:literal)*) => {
            [$({ let $pair = $index; $value }),*]
        };
    }
    let rows =
        each_pair!(pair => PairRows::new(simd, near_points, first + 2 * pair, neighbourhoods));
    // The exponentials go first for all eight pairs, so that their long dependency chains overlap.
    let pairs = each_pair!(pair => pair_terms(&rows[pair], near_points, first + 2 * pair, d2));
    macro_rules! summed {
        ($pair:ident => $value:expr) => {{
            let [a, b, c, d, e, f, g, h] = each_pair!($pair => $value);
            fold(fold(fold(a, b), fold(c, d)), fold(fold(e, f), fold(g, h)))
        }};
    }
    terms[0] = summed!(pair => pairs[pair].e);
    for axis in 0..3 {
        terms[1 + axis] = summed!(pair => pairs[pair].ev[axis]);
    }
    for (entry, &(a, b)) in PAIRS.iter().enumerate() {
        terms[4 + entry] = summed!(pair => pairs[pair].ev[a] * pairs[pair].v[b]);
        terms[10 + entry] = summed!(pair => pairs[pair].e * rows[pair].get(3 + entry));
    }
}

/// For two points and eight voxels each: e, the weighted residual v = W d, and e v.
struct PairTerms<S: Simd> {
    e: f32x16<S>,
    v: [f32x16<S>; 3],
    ev: [f32x16<S>; 3],
}

#[inline(always)]
fn pair_terms<S: Simd>(
    rows: &PairRows<'_, S>,
    near_points: &NearPoints,
    point: usize,
    d2: f32,
) -> PairTerms<S> {
    let d = [
        rows.residual(near_points, point, 0),
        rows.residual(near_points, point, 1),
        rows.residual(near_points, point, 2),
    ];
    let x = rows.get(5).mul_add(d[2], rows.get(4).mul_add(d[1], rows.get(3) * d[0]));
    let y = rows.get(7).mul_add(d[2], rows.get(6).mul_add(d[1], rows.get(4) * d[0]));
    let z = rows.get(8).mul_add(d[2], rows.get(7).mul_add(d[1], rows.get(5) * d[0]));
    let mahalanobis_squared = z.mul_add(d[2], y.mul_add(d[1], x * d[0]));
    let e = exp2(mahalanobis_squared * (-0.5 * std::f32::consts::LOG2_E * d2));
    PairTerms { e, v: [x, y, z], ev: [e * x, e * y, e * z] }
}

/// The neighbourhoods of two points in a row.
struct PairRows<'a, S>(S, &'a Neighbourhood, &'a Neighbourhood);

impl<'a, S: Simd> PairRows<'a, S> {
    #[inline(always)]
    fn new(
        simd: S,
        near_points: &NearPoints,
        point: usize,
        neighbourhoods: &'a [Neighbourhood],
    ) -> Self {
        let indices = &near_points.neighbourhood;
        Self(
            simd,
            &neighbourhoods[indices[point] as usize],
            &neighbourhoods[indices[point + 1] as usize],
        )
    }

    /// The residuals d of the two points along one axis.
    #[inline(always)]
    fn residual(&self, near_points: &NearPoints, point: usize, axis: usize) -> f32x16<S> {
        let local_m = &near_points.local_m[axis];
        f32x8::splat(self.0, local_m[point]).combine(f32x8::splat(self.0, local_m[point + 1]))
            - self.get(axis)
    }

    #[inline(always)]
    fn get(&self, row: usize) -> f32x16<S> {
        f32x8::load_array_ref(self.0, &self.1.0[row])
            .combine(f32x8::load_array_ref(self.0, &self.2.0[row]))
    }
}

/// The sums of neighbouring lanes: `a`'s, then `b`'s.
#[inline(always)]
fn fold<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
    a.unzip_low(b) + a.unzip_high(b)
}

/// 2^x for x ≤ 0, to 4e-6, and zero below the cut-off.
#[inline(always)]
fn exp2<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let whole = x.round_ties_even();
    let f = x - whole;
    let series = f
        .mul_add(0.009_570_1, 0.055_917_86)
        .mul_add(f, 0.240_247_45)
        .mul_add(f, 0.693_121_8)
        .mul_add(f, 0.999_999_3);
    let scaled = series.bitcast::<i32x16<S>>() + (whole.to_int::<i32x16<S>>() << 23);
    x.simd_gt(const { (MIN_EXPONENT * std::f32::consts::LOG2_E).round() })
        .select(scaled.bitcast(), f32x16::splat(x.simd, 0.0))
}

/// Applies the Jacobian to sixteen points' terms, and adds them to the totals, which are laid out
/// as [`Derivatives`].
#[inline(always)]
fn accumulate<S: Simd>(
    totals: &mut [f32x16<S>; DERIVATIVES],
    t: &[f32x16<S>; 16],
    rotated_m: [f32x16<S>; 3],
    d2: f32,
) {
    let ev = [t[1], t[2], t[3]];
    let rotational_gradient = cross(rotated_m, ev);
    let hessian_gn = jt_m_j(&[t[10], t[11], t[12], t[13], t[14], t[15]], rotated_m);
    let outer = [t[4] * d2, t[5] * d2, t[6] * d2, t[7] * d2, t[8] * d2, t[9] * d2];
    let mut second_order = jt_m_j(&outer, rotated_m);
    // The curvature term, -e dᵀ W ∂²x/∂ω².
    let along = ev[0] * rotated_m[0] + ev[1] * rotated_m[1] + ev[2] * rotated_m[2];
    for a in 0..3 {
        second_order[at(3 + a, 3 + a)] += along - ev[a] * rotated_m[a];
        for b in a + 1..3 {
            second_order[at(3 + a, 3 + b)] -= (ev[a] * rotated_m[b] + ev[b] * rotated_m[a]) * 0.5;
        }
    }
    totals[0] += t[0];
    for axis in 0..3 {
        totals[1 + axis] += ev[axis];
        totals[4 + axis] += rotational_gradient[axis];
    }
    for entry in 0..21 {
        totals[7 + entry] += hessian_gn[entry];
        totals[28 + entry] += second_order[entry];
    }
}

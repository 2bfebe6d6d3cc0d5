//! Score, gradient and Hessian of a run of points, in vector code chosen at run time.
//!
//! First a vector holds two points against eight neighbours each. Summing the neighbours turns
//! eight such vectors into one of sixteen points, and only then are the terms lifted to the pose.

use fearless_simd::{dispatch, f32x8, f32x16, i32x16, prelude::*};

use super::neighbourhoods::{LevelCache, Neighbourhood};
use super::pyramid::Level;
use crate::ndt::cell::PAIRS;
use crate::ndt::job::{LocalPose, Stage, Sums};
use crate::ndt::symmetric::{at, cross, lift};

const LANES: usize = 16;
/// Points that are looked up before any is scored.
const RUN: usize = 256;
const SUMS: usize = size_of::<Sums>() / 4;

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

pub(super) fn score(
    packets: &[Packet],
    pose: &LocalPose,
    stage: &Stage,
    level: &Level,
    cache: &mut LevelCache,
) -> Sums {
    let simd = fearless_simd::Level::new();
    dispatch!(simd, simd => score_with(simd, packets, pose, stage, level, cache))
}

/// The points of a run that have a voxel nearby.
struct Found {
    count: usize,
    neighbourhood: [u32; RUN + LANES],
    /// From the corner of the point's cell.
    local_m: [[f32; RUN + LANES]; 3],
    /// From the sensor, along the map's axes.
    arm_m: [[f32; RUN + LANES]; 3],
}

#[inline(always)]
fn score_with<S: Simd>(
    simd: S,
    packets: &[Packet],
    pose: &LocalPose,
    stage: &Stage,
    level: &Level,
    cache: &mut LevelCache,
) -> Sums {
    let mut totals = [f32x16::splat(simd, 0.0); SUMS];
    let mut terms = [f32x16::splat(simd, 0.0); 16];
    let mut found = Found {
        count: 0,
        neighbourhood: [0; RUN + LANES],
        local_m: [[0.0; RUN + LANES]; 3],
        arm_m: [[0.0; RUN + LANES]; 3],
    };
    for run in packets.chunks(RUN / LANES) {
        cache.make_room();
        look_up(simd, run, pose, stage.level, level, cache, &mut found);
        for first in (0..found.count).step_by(LANES) {
            point_terms(simd, &found, first, &cache.laid_out, stage.sharpness, &mut terms);
            let [x, y, z] = &found.arm_m;
            let arm_m = [
                f32x16::from_slice(simd, &x[first..first + LANES]),
                f32x16::from_slice(simd, &y[first..first + LANES]),
                f32x16::from_slice(simd, &z[first..first + LANES]),
            ];
            add_lifted(&mut totals, &terms, arm_m, stage.sharpness);
        }
    }
    let mut sums = [0.0; SUMS];
    for (sum, total) in sums.iter_mut().zip(totals) {
        *sum = total.reduce_sum();
    }
    bytemuck::cast(sums)
}

#[inline(always)]
fn look_up<S: Simd>(
    simd: S,
    run: &[Packet],
    pose: &LocalPose,
    level_index: u32,
    level: &Level,
    cache: &mut LevelCache,
    found: &mut Found,
) {
    let rotation = pose.matrix();
    let mut count = 0;
    for packet in run {
        let x = f32x16::load_array_ref(simd, &packet[0]);
        let y = f32x16::load_array_ref(simd, &packet[1]);
        let z = f32x16::load_array_ref(simd, &packet[2]);
        let (mut arm_m, mut local_m, mut key) =
            ([[0.0; LANES]; 3], [[0.0; LANES]; 3], [[0; LANES]; 3]);
        for axis in 0..3 {
            let row = rotation[axis];
            let arm = z.mul_add(row[2], y.mul_add(row[1], x * row[0]));
            let moved = arm + pose.translation_m[axis];
            let cell = (moved * (1.0 / level.size_m)).floor();
            arm_m[axis] = arm.to_array();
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
            found.neighbourhood[count..count + LANES].copy_from_slice(&indices);
            for axis in 0..3 {
                found.local_m[axis][count..count + LANES].copy_from_slice(&local_m[axis]);
                found.arm_m[axis][count..count + LANES].copy_from_slice(&arm_m[axis]);
            }
            count += LANES;
            continue;
        }
        for lane in (0..LANES).filter(|&lane| indices[lane] != 0) {
            found.neighbourhood[count] = indices[lane];
            for axis in 0..3 {
                found.local_m[axis][count] = local_m[axis][lane];
                found.arm_m[axis][count] = arm_m[axis][lane];
            }
            count += 1;
        }
    }
    // The last vector's spare lanes weigh nothing.
    found.neighbourhood[count..count + LANES].fill(0);
    found.count = count;
}

/// For sixteen points, the sums over their neighbours of e, e v, e W and e v vᵀ, where v = W d.
#[inline(always)]
fn point_terms<S: Simd>(
    simd: S,
    found: &Found,
    first: usize,
    laid_out: &[Neighbourhood],
    sharpness: f32,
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
    let rows = each_pair!(pair => PairRows::new(simd, found, first + 2 * pair, laid_out));
    // The weights go first for all eight pairs: their long chains then overlap.
    let pulls = each_pair!(pair => pull(&rows[pair], found, first + 2 * pair, sharpness));
    macro_rules! summed {
        ($pair:ident => $value:expr) => {{
            let [a, b, c, d, e, f, g, h] = each_pair!($pair => $value);
            fold(fold(fold(a, b), fold(c, d)), fold(fold(e, f), fold(g, h)))
        }};
    }
    terms[0] = summed!(pair => pulls[pair].weight);
    for axis in 0..3 {
        terms[1 + axis] = summed!(pair => pulls[pair].weighted[axis]);
    }
    for (entry, &(a, b)) in PAIRS.iter().enumerate() {
        terms[4 + entry] = summed!(pair => pulls[pair].weighted[a] * pulls[pair].plain[b]);
        terms[10 + entry] = summed!(pair => pulls[pair].weight * rows[pair].get(3 + entry));
    }
}

/// e, v and e v, for two points and eight neighbours each.
struct Pull<S: Simd> {
    weight: f32x16<S>,
    plain: [f32x16<S>; 3],
    weighted: [f32x16<S>; 3],
}

#[inline(always)]
fn pull<S: Simd>(rows: &PairRows<'_, S>, found: &Found, point: usize, sharpness: f32) -> Pull<S> {
    let d =
        [rows.offset(found, point, 0), rows.offset(found, point, 1), rows.offset(found, point, 2)];
    let x = rows.get(5).mul_add(d[2], rows.get(4).mul_add(d[1], rows.get(3) * d[0]));
    let y = rows.get(7).mul_add(d[2], rows.get(6).mul_add(d[1], rows.get(4) * d[0]));
    let z = rows.get(8).mul_add(d[2], rows.get(7).mul_add(d[1], rows.get(5) * d[0]));
    let distance_squared = z.mul_add(d[2], y.mul_add(d[1], x * d[0]));
    let weight = exp2(distance_squared * (-0.5 * std::f32::consts::LOG2_E * sharpness));
    Pull { weight, plain: [x, y, z], weighted: [weight * x, weight * y, weight * z] }
}

/// The neighbourhoods of two points in a row.
struct PairRows<'a, S>(S, &'a Neighbourhood, &'a Neighbourhood);

impl<'a, S: Simd> PairRows<'a, S> {
    #[inline(always)]
    fn new(simd: S, found: &Found, point: usize, laid_out: &'a [Neighbourhood]) -> Self {
        let indices = &found.neighbourhood;
        Self(simd, &laid_out[indices[point] as usize], &laid_out[indices[point + 1] as usize])
    }

    /// The two points from their neighbours' means, along one axis.
    #[inline(always)]
    fn offset(&self, found: &Found, point: usize, axis: usize) -> f32x16<S> {
        let local_m = &found.local_m[axis];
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

/// 2^x for x ≤ 0, to 4e-6, and zero below 2^-30, so that no product is a slow denormal.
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
    x.simd_gt(-30.0).select(scaled.bitcast(), f32x16::splat(x.simd, 0.0))
}

/// Adds sixteen points' terms to the totals, which are laid out as [`Sums`].
#[inline(always)]
fn add_lifted<S: Simd>(
    totals: &mut [f32x16<S>; SUMS],
    t: &[f32x16<S>; 16],
    arm_m: [f32x16<S>; 3],
    sharpness: f32,
) {
    let pull = [t[1], t[2], t[3]];
    let torque = cross(arm_m, pull);
    let stiffness = lift(&[t[10], t[11], t[12], t[13], t[14], t[15]], arm_m);
    let s = sharpness;
    let mut softening = lift(&[t[4] * s, t[5] * s, t[6] * s, t[7] * s, t[8] * s, t[9] * s], arm_m);
    // A turn moves a point along an arc, not a line.
    let along = pull[0] * arm_m[0] + pull[1] * arm_m[1] + pull[2] * arm_m[2];
    for a in 0..3 {
        softening[at(3 + a, 3 + a)] += along - pull[a] * arm_m[a];
        for b in a + 1..3 {
            softening[at(3 + a, 3 + b)] -= (pull[a] * arm_m[b] + pull[b] * arm_m[a]) * 0.5;
        }
    }
    totals[0] += t[0];
    for axis in 0..3 {
        totals[1 + axis] += pull[axis];
        totals[4 + axis] += torque[axis];
    }
    for entry in 0..21 {
        totals[7 + entry] += stiffness[entry];
        totals[28 + entry] += softening[entry];
    }
}

//! Finds each probe's patch on the host, in SIMD code. `correspondence.rs` defines a patch.

use bytemuck::Zeroable;
use fearless_simd::{dispatch, f32x16, i32x16, mask32x16, prelude::*, u32x16};

use super::cell::{PAIRS, offset_key};
use super::correspondence::{
    BALLS, Correspondences, HalfSpace, LANES, MIN_BALL, MIN_HALF_GAP, MIN_PATCH_POINTS,
    PATCH_POINTS, Patch, WIDE_BALL,
};
use super::pose::LocalPose;
use super::surface_points::{LEAVES, PLACE_BITS};
use super::surface_table::SurfaceTable;
use super::symmetric::{dot, scaled};

const EDGE: f32 = (1 << PLACE_BITS) as f32;
/// The place of a lane without a candidate: beyond every ball.
const NOWHERE: f32 = 1e6;

/// The surfaces of a map, as one scan meets them.
#[derive(Clone, Copy)]
pub(crate) struct Patches<'a> {
    pub table: &'a SurfaceTable,
    pub resolution_m: f32,
    pub is_flat: bool,
}

/// One probe's candidates: x, y and z in quanta, and the count.
struct Candidates {
    rows: [Vec<f32>; 4],
    /// A whole number of vectors.
    len: usize,
}

impl Patches<'_> {
    pub(crate) fn correspond(
        &self,
        probes_m: &[[f32; 3]],
        pose: &LocalPose,
    ) -> Vec<Correspondences> {
        let simd = fearless_simd::Level::new();
        dispatch!(simd, simd => self.correspond_with(simd, probes_m, pose))
    }

    #[inline(always)]
    fn correspond_with<S: Simd>(
        &self,
        simd: S,
        probes_m: &[[f32; 3]],
        pose: &LocalPose,
    ) -> Vec<Correspondences> {
        let mut all = vec![Correspondences::zeroed(); probes_m.len().div_ceil(LANES)];
        let row = |_| vec![0.0; 8 * LEAVES + 2 * LANES];
        let mut near = Near { rows: std::array::from_fn(row), len: 0 };
        let (mut candidates, rotation) =
            (Candidates { rows: std::array::from_fn(row), len: 0 }, pose.rotation_matrix());
        let quantum_m = self.resolution_m / EDGE;
        for (index, &point_m) in probes_m.iter().enumerate() {
            let (out, lane) = (&mut all[index / LANES], index % LANES);
            let (mut corner, mut place) = (pose.origin, [0.0; 3]);
            let rotated_m =
                [dot(rotation[0], point_m), dot(rotation[1], point_m), dot(rotation[2], point_m)];
            for axis in 0..3 {
                out.rotated_m[axis][lane] = rotated_m[axis];
                let cells =
                    (rotated_m[axis] + pose.translation_m[axis]) * (1.0 / self.resolution_m);
                let low = (cells - 0.5).floor();
                corner[axis] = corner[axis].wrapping_add(low as i32);
                // A surface point's place was rounded down, by half a quantum on average.
                place[axis] = (cells - low) * EDGE - 0.5;
            }
            candidates.gather(simd, self.table, corner);
            let Some(patch) = candidates.patch(simd, &mut near, place, rotated_m, self.is_flat)
            else {
                continue;
            };
            for axis in 0..3 {
                out.normal[axis][lane] = patch.normal[axis];
            }
            out.distance_m[lane] = patch.distance * quantum_m;
            out.thickness_m2[lane] = patch.thickness * (quantum_m * quantum_m);
            out.overhang[lane] = patch.overhang;
        }
        all
    }
}

impl Candidates {
    /// The points of the eight cells from `corner` up, measured from it.
    #[inline(always)]
    fn gather<S: Simd>(&mut self, simd: S, table: &SurfaceTable, corner: [i32; 3]) {
        let mut len = 0;
        for index in 0..8 {
            let offset = [index & 1, index >> 1 & 1, index >> 2];
            let range = table.find(offset_key(corner, offset));
            for first in range.clone().step_by(LANES) {
                let words = u32x16::from_slice(simd, &table.words[first..first + LANES]);
                for (axis, row) in (0..4).zip(&mut self.rows) {
                    let field: i32x16<S> =
                        (words >> (axis * PLACE_BITS) & ((1 << PLACE_BITS) - 1)).bitcast();
                    let added = offset.get(axis as usize).map_or(1, |cells| cells << PLACE_BITS);
                    (field + added).to_float::<f32x16<S>>().store_slice(&mut row[len..len + LANES]);
                }
                len += LANES.min(range.end - first);
            }
        }
        self.rows[0][len..len + LANES].fill(NOWHERE);
        self.len = len.next_multiple_of(LANES);
    }

    /// The vector of candidates from `first` on, measured from `centre`, and their squared norms.
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, first: usize, centre: [f32; 3]) -> [f32x16<S>; 4] {
        let x = f32x16::from_slice(simd, &self.rows[0][first..first + LANES]) - centre[0];
        let y = f32x16::from_slice(simd, &self.rows[1][first..first + LANES]) - centre[1];
        let z = f32x16::from_slice(simd, &self.rows[2][first..first + LANES]) - centre[2];
        [x, y, z, z.mul_add(z, y.mul_add(y, x * x))]
    }

    /// The patch of a probe at `place`, which was measured along `ray`.
    #[inline(always)]
    fn patch<S: Simd>(
        &self,
        simd: S,
        near: &mut Near,
        place: [f32; 3],
        ray: [f32; 3],
        is_flat: bool,
    ) -> Option<Patch> {
        if self.len == 0 {
            return None;
        }
        // Positive floats order as their bits do. The low bits carry the candidate's index.
        const INDEX: u32 = 8 * LEAVES as u32 - 1;
        let (mut least, lanes) =
            (u32x16::splat(simd, !0), u32x16::from_fn(simd, |lane| lane as u32));
        for first in (0..self.len).step_by(LANES) {
            let bits: u32x16<S> = self.load(simd, first, place)[3].bitcast();
            least = least.min(bits & !INDEX | (lanes + first as u32));
        }
        let nearest = (least.reduce_min() & INDEX) as usize;
        let centre = [self.rows[0][nearest], self.rows[1][nearest], self.rows[2][nearest]];

        let probe = [place[0] - centre[0], place[1] - centre[1], place[2] - centre[2]];
        near.select(simd, self, centre, WIDE_BALL);
        for ball in 0..BALLS {
            let needed = if ball + 1 < BALLS { PATCH_POINTS } else { MIN_PATCH_POINTS };
            let size = MIN_BALL * (1 << ball) as f32;
            if size == WIDE_BALL {
                near.select(simd, self, centre, 0.5 * NOWHERE * NOWHERE);
            }
            if near.count(simd, size, None) >= needed
                && let Some(nearest) = near.fit(simd, size, None, probe, is_flat)
            {
                let face =
                    near.face(simd, &nearest, WIDE_BALL.max(2.0 * size), probe, ray, is_flat);
                return face.or(Some(nearest));
            }
        }
        None
    }
}

/// The candidates near a patch's centre, measured from it: x, y, z, the count and the squared norm.
struct Near {
    rows: [Vec<f32>; 5],
    /// A whole number of vectors.
    len: usize,
}

impl Near {
    #[inline(always)]
    fn select<S: Simd>(&mut self, simd: S, all: &Candidates, centre: [f32; 3], ball: f32) {
        let mut len = 0;
        for first in (0..all.len).step_by(LANES) {
            let [x, y, z, squared] = all.load(simd, first, centre);
            let counts = f32x16::from_slice(simd, &all.rows[3][first..first + LANES]);
            let is_inside = squared.simd_le(ball);
            // Whole vectors are kept, which is sooner than picking lanes. Leaves come in order.
            for (row, values) in self.rows.iter_mut().zip([x, y, z, counts, squared]) {
                values.store_slice(&mut row[len..len + LANES]);
            }
            len += LANES * usize::from(is_inside.any_true());
        }
        self.len = len;
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, row: usize, first: usize) -> f32x16<S> {
        f32x16::from_slice(simd, &self.rows[row][first..first + LANES])
    }

    #[inline(always)]
    fn is_inside<S: Simd>(
        &self,
        simd: S,
        first: usize,
        ball: f32,
        side: Option<HalfSpace>,
    ) -> mask32x16<S> {
        let is_in_ball = self.load(simd, 4, first).simd_le(ball);
        let Some((towards, level)) = side else { return is_in_ball };
        let [x, y, z] =
            [self.load(simd, 0, first), self.load(simd, 1, first), self.load(simd, 2, first)];
        is_in_ball & z.mul_add(towards[2], y.mul_add(towards[1], x * towards[0])).simd_gt(level)
    }

    /// The face that the sensor sees, if a `ball` holds two and `nearest` may be the wrong one.
    #[inline(always)]
    fn face<S: Simd>(
        &self,
        simd: S,
        nearest: &Patch,
        ball: f32,
        probe: [f32; 3],
        ray: [f32; 3],
        is_flat: bool,
    ) -> Option<Patch> {
        let (towards, level) = nearest.near_side(probe, ray);
        let in_front = Some((towards, level + 2.0 * MIN_HALF_GAP.sqrt()));
        if !nearest.may_be_two_faced() && self.count(simd, ball, in_front) < MIN_PATCH_POINTS {
            return None;
        }
        let both = self.fit(simd, ball, None, probe, is_flat).filter(Patch::may_be_two_faced)?;
        let face = self.fit(simd, ball, Some(both.near_side(probe, ray)), probe, is_flat)?;
        face.is_face_of(&both).then_some(face)
    }

    /// How many candidates are in a ball and in a half-space.
    #[inline(always)]
    fn count<S: Simd>(&self, simd: S, ball: f32, side: Option<HalfSpace>) -> u32 {
        let mut count = 0;
        for first in (0..self.len).step_by(LANES) {
            count += self.is_inside(simd, first, ball, side).to_bitmask().count_ones();
        }
        count
    }

    /// Of the candidates that are in a ball and in a half-space, weighted by count.
    #[inline(always)]
    fn fit<S: Simd>(
        &self,
        simd: S,
        ball: f32,
        side: Option<HalfSpace>,
        probe: [f32; 3],
        is_flat: bool,
    ) -> Option<Patch> {
        let zero = f32x16::splat(simd, 0.0);
        let (mut weight, mut sums, mut products, mut count) = (zero, [zero; 3], [zero; 6], 0);
        for first in (0..self.len).step_by(LANES) {
            let d =
                [self.load(simd, 0, first), self.load(simd, 1, first), self.load(simd, 2, first)];
            let is_inside = self.is_inside(simd, first, ball, side);
            count += is_inside.to_bitmask().count_ones();
            let w = is_inside.select(self.load(simd, 3, first), zero);
            let weighted = [w * d[0], w * d[1], w * d[2]];
            weight += w;
            for axis in 0..3 {
                sums[axis] += weighted[axis];
            }
            for (product, (a, b)) in products.iter_mut().zip(PAIRS) {
                *product = weighted[a].mul_add(d[b], *product);
            }
        }
        if count < MIN_PATCH_POINTS {
            return None;
        }
        let share = 1.0 / weight.reduce_sum();
        let mean =
            scaled([sums[0].reduce_sum(), sums[1].reduce_sum(), sums[2].reduce_sum()], share);
        let mut covariance = [0.0; 6];
        for (entry, (a, b)) in PAIRS.into_iter().enumerate() {
            covariance[entry] = products[entry].reduce_sum() * share - mean[a] * mean[b];
        }
        Patch::new(
            [probe[0] - mean[0], probe[1] - mean[1], probe[2] - mean[2]],
            covariance,
            is_flat,
        )
    }
}

//! One probe's candidates, sixteen to a SIMD vector: the nearest, and the moments of those in a ball.

use fearless_simd::{f32x16, i32x16, mask32x16, prelude::*, u32x16};

use super::cell::PAIRS;
use super::correspondence::{HalfSpace, LANES, Lanes, MIN_BALL};
use super::surface_points::{LEAVES, PLACE_BITS, SurfacePoint};
use super::symmetric::Sym3;

/// The place of a lane without a candidate: beyond every ball.
const NOWHERE: f32 = 1e6;
const MAX_VECTORS: usize = 8 * LEAVES / LANES;
/// Vectors that are listed for a cell whatever its count, which spares most cells a branch.
const USUAL_VECTORS: usize = 6;
/// The corners of the eight cells, from the lowest.
const CORNERS: [[f32; 3]; 8] = {
    const EDGE: f32 = (1 << PLACE_BITS) as f32;
    let (mut corners, mut index) = ([[0.0; 3]; 8], 0);
    while index < 24 {
        corners[index / 3][index % 3] = EDGE * ((index / 3) >> (index % 3) & 1) as f32;
        index += 1;
    }
    corners
};

/// Up to sixteen points of one cell, in the surface table's words.
#[derive(Clone, Copy, Default)]
struct Run {
    first: u32,
    /// The cell's points from here on.
    left: u16,
    cell: u16,
}

/// The points of a probe's eight cells. They stay packed, since unpacking is sooner than storing.
pub(super) struct Candidates {
    runs: [Run; MAX_VECTORS],
    len: usize,
}

impl Default for Candidates {
    fn default() -> Self {
        Self { runs: [Run::default(); MAX_VECTORS], len: 0 }
    }
}

impl Candidates {
    /// `firsts` are where each cell's points start in `words`, or zero.
    #[inline(always)]
    pub(super) fn gather(&mut self, words: &[u32], firsts: &[u32; 8]) {
        let mut len = 0;
        for (cell, &first) in (0..).zip(firsts) {
            let count = words[first.saturating_sub(1) as usize].min(LEAVES as u32);
            let count = (count * u32::from(first != 0)) as usize;
            let run = |index: usize| Run {
                first: first.wrapping_add((index * LANES) as u32),
                left: count.wrapping_sub(index * LANES) as u16,
                cell,
            };
            for (index, place) in self.runs[len..len + USUAL_VECTORS].iter_mut().enumerate() {
                *place = run(index);
            }
            for index in USUAL_VECTORS..count.div_ceil(LANES) {
                self.runs[len + index] = run(index);
            }
            len += count.div_ceil(LANES);
        }
        self.len = len;
    }

    /// The place of the candidate that is nearest to `place`.
    #[inline(always)]
    pub(super) fn nearest<S: Simd>(
        &self,
        simd: S,
        words: &[u32],
        place: [f32; 3],
    ) -> Option<[f32; 3]> {
        // Positive floats order as their bits do. The low bits carry the candidate's index.
        const INDEX: u32 = 8 * LEAVES as u32 - 1;
        let (mut least, mut index) =
            (u32x16::splat(simd, !0), u32x16::from_fn(simd, |lane| lane as u32));
        let origins = origins(place);
        for &run in &self.runs[..self.len] {
            let bits: u32x16<S> = squared(unpack(simd, words, run, &origins).0).bitcast();
            least = least.min(bits & !INDEX | index);
            index += LANES as u32;
        }
        let nearest = (least.reduce_min() & INDEX) as usize;
        let run = self.runs[..self.len].get(nearest / LANES)?;
        let [x, y, z] = SurfacePoint(words[run.first as usize + nearest % LANES]).place();
        let corner = CORNERS[usize::from(run.cell) % 8];
        Some([corner[0] + x as f32, corner[1] + y as f32, corner[2] + z as f32])
    }
}

/// Each cell's corner, measured from `centre`.
#[inline(always)]
fn origins(centre: [f32; 3]) -> [[f32; 3]; 8] {
    let mut origins = CORNERS;
    for origin in &mut origins {
        *origin = [origin[0] - centre[0], origin[1] - centre[1], origin[2] - centre[2]];
    }
    origins
}

/// A run's points, from the centre of the `origins`, and their words.
#[inline(always)]
fn unpack<S: Simd>(
    simd: S,
    words: &[u32],
    run: Run,
    origins: &[[f32; 3]; 8],
) -> ([f32x16<S>; 3], i32x16<S>) {
    const MASK: i32 = (1 << PLACE_BITS) - 1;
    const PER_EDGE: f32 = 1.0 / (1 << PLACE_BITS) as f32;
    let (first, origin) = (run.first as usize, &origins[usize::from(run.cell) % 8]);
    let words: i32x16<S> = u32x16::from_slice(simd, &words[first..first + LANES]).bitcast();
    let is_own = i32x16::from_fn(simd, |lane| lane as i32).simd_lt(i32::from(run.left));
    let x = (words & MASK).to_float::<f32x16<S>>() + origin[0];
    let y = (words & (MASK << PLACE_BITS)).to_float::<f32x16<S>>();
    let z = (words & (MASK << (2 * PLACE_BITS))).to_float::<f32x16<S>>();
    let x = is_own.select(x, f32x16::splat(simd, NOWHERE));
    ([x, y.mul_add(PER_EDGE, origin[1]), z.mul_add(PER_EDGE * PER_EDGE, origin[2])], words)
}

#[inline(always)]
fn squared<S: Simd>([x, y, z]: [f32x16<S>; 3]) -> f32x16<S> {
    z.mul_add(z, y.mul_add(y, x * x))
}

/// x, y, z and the count.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Vector([Lanes; 4]);

impl Vector {
    #[inline(always)]
    fn offsets<S: Simd>(&self, simd: S) -> [f32x16<S>; 3] {
        let [x, y, z, _] = &self.0;
        [
            f32x16::load_array_ref(simd, x),
            f32x16::load_array_ref(simd, y),
            f32x16::load_array_ref(simd, z),
        ]
    }
}

/// The vectors of candidates that reach into a ball about a patch's centre, measured from it.
#[derive(Default)]
pub(super) struct Near {
    vectors: Vec<Vector>,
    len: usize,
}

/// Of points that are weighted by their counts.
pub(super) struct Moments {
    pub mean: [f32; 3],
    pub covariance: Sym3,
}

impl Near {
    /// Says how many candidates are in each of the three smallest balls.
    #[inline(always)]
    pub(super) fn select<S: Simd>(
        &mut self,
        simd: S,
        all: &Candidates,
        words: &[u32],
        centre: [f32; 3],
        ball: f32,
    ) -> [u32; 3] {
        if self.vectors.len() < all.len {
            self.vectors = vec![Vector::default(); all.len.next_multiple_of(16)];
        }
        let (origins, mut len, mut counts) = (origins(centre), 0, [0; 3]);
        for &run in &all.runs[..all.len] {
            let (offsets @ [x, y, z], words) = unpack(simd, words, run, &origins);
            let weights: i32x16<S> = (words.bitcast::<u32x16<S>>() >> (3 * PLACE_BITS)).bitcast();
            let (weights, squared) = ((weights + 1).to_float::<f32x16<S>>(), squared(offsets));
            // Whole vectors are kept, which is sooner than picking lanes. Leaves come in order.
            self.vectors[len].0 = [x.to_array(), y.to_array(), z.to_array(), weights.to_array()];
            len += usize::from(squared.simd_le(ball).any_true());
            for (count, size) in counts.iter_mut().zip([MIN_BALL, 2.0 * MIN_BALL, 4.0 * MIN_BALL]) {
                *count += squared.simd_le(size).to_bitmask().count_ones();
            }
        }
        self.len = len;
        counts
    }

    /// How many are in a ball and in a half-space.
    #[inline(always)]
    pub(super) fn count<S: Simd>(&self, simd: S, ball: f32, side: HalfSpace) -> u32 {
        let mut count = 0;
        for vector in &self.vectors[..self.len] {
            count += is_inside(vector.offsets(simd), ball, Some(side)).to_bitmask().count_ones();
        }
        count
    }

    /// Of those in a ball and in a half-space, if they are as many as `needed`.
    #[inline(always)]
    pub(super) fn moments<S: Simd>(
        &self,
        simd: S,
        ball: f32,
        side: Option<HalfSpace>,
        needed: u32,
    ) -> Option<Moments> {
        let zero = f32x16::splat(simd, 0.0);
        let (mut weight, mut sums, mut products, mut count) = (zero, [zero; 3], [zero; 6], 0);
        for vector in &self.vectors[..self.len] {
            let d = vector.offsets(simd);
            let is_inside = is_inside(d, ball, side);
            count += is_inside.to_bitmask().count_ones();
            let w = is_inside.select(f32x16::load_array_ref(simd, &vector.0[3]), zero);
            let weighted = [w * d[0], w * d[1], w * d[2]];
            weight += w;
            for axis in 0..3 {
                sums[axis] += weighted[axis];
            }
            for (product, (a, b)) in products.iter_mut().zip(PAIRS) {
                *product = weighted[a].mul_add(d[b], *product);
            }
        }
        if count < needed {
            return None;
        }
        let (share, mut moments) =
            (1.0 / weight.reduce_sum(), Moments { mean: [0.0; 3], covariance: [0.0; 6] });
        for (mean, sum) in moments.mean.iter_mut().zip(sums) {
            *mean = sum.reduce_sum() * share;
        }
        for (entry, (a, b)) in PAIRS.into_iter().enumerate() {
            moments.covariance[entry] =
                products[entry].reduce_sum() * share - moments.mean[a] * moments.mean[b];
        }
        Some(moments)
    }
}

#[inline(always)]
fn is_inside<S: Simd>(d: [f32x16<S>; 3], ball: f32, side: Option<HalfSpace>) -> mask32x16<S> {
    let is_in_ball = squared(d).simd_le(ball);
    let Some((towards, level)) = side else { return is_in_ball };
    is_in_ball
        & d[2].mul_add(towards[2], d[1].mul_add(towards[1], d[0] * towards[0])).simd_gt(level)
}

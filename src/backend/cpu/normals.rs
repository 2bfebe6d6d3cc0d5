//! Normal estimation for a scan's sample points, from the moments of the patch that each lies in.
//!
//! A patch is a cell of the scan's frame, as wide as the resolution, or twice that if it has no
//! normal.

use fearless_simd::dispatch;

use crate::ndt::cell::{PAIRS, slot_of};
use crate::ndt::evidence::{
    EVIDENCE_POINTS, NORMAL_POINTS, PATCH_BITS, PATCH_INDEX_BITS, SamplePoint, patch_normal,
};
use crate::ndt::scan::sample_index;
use crate::ndt::symmetric::Sym3;
use crate::ndt::voxel::{MIN_POINTS, information, is_spread};

const SLOTS: usize = 8 * EVIDENCE_POINTS as usize;

/// The count, three sums and six products of the points in a patch.
type Moments = [u32; 10];

/// The patches of one size that hold a sample point. Other points all go to the first, a dummy.
struct Patches {
    /// The bits of a quantized coordinate that lie inside a patch.
    bits: u32,
    /// A patch's packed key, which is never zero, and its index.
    slots: Vec<(u32, u32)>,
    moments: Vec<Moments>,
}

impl Patches {
    fn new(bits: u32) -> Self {
        let mut moments = Vec::with_capacity(EVIDENCE_POINTS as usize + 1);
        moments.push([0; 10]);
        Self { bits, slots: vec![(0, 0); SLOTS], moments }
    }

    /// The packed key of a point's patch, and the slot where that belongs.
    #[inline(always)]
    fn find(&self, [x, y, z]: [u32; 3]) -> (u32, usize) {
        const BITS: u32 = PATCH_INDEX_BITS;
        let index = |quantized: u32| (quantized & ((1 << (BITS + PATCH_BITS)) - 1)) >> self.bits;
        let packed = 1 << (3 * BITS) | index(x) << (2 * BITS) | index(y) << BITS | index(z);
        let mut at = slot_of(packed.wrapping_mul(0x9e37_79b1), SLOTS);
        while (self.slots[at].0 != packed) & (self.slots[at].0 != 0) {
            at = (at + 1) % SLOTS;
        }
        (packed, at)
    }

    /// Inserts a sample point's patch, and gives its index.
    #[inline(always)]
    fn insert(&mut self, quantized: [u32; 3]) -> usize {
        let (packed, at) = self.find(quantized);
        if self.slots[at].0 == 0 {
            self.slots[at] = (packed, self.moments.len() as u32);
            self.moments.push([0; 10]);
        }
        self.slots[at].1 as usize
    }

    #[inline(always)]
    fn add(&mut self, quantized: [u32; 3]) {
        let (index, inside) = (self.slots[self.find(quantized).1].1 as usize, (1 << self.bits) - 1);
        let [x, y, z] = [quantized[0] & inside, quantized[1] & inside, quantized[2] & inside];
        let terms = [1, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z];
        for (moment, term) in self.moments[index].iter_mut().zip(terms) {
            *moment += term;
        }
    }

    /// A patch's normal projector and weight, if it has a normal. Integers keep its covariance
    /// exact.
    #[inline(always)]
    fn normal(&self, index: usize, quantum_m: f32) -> Option<(Sym3, f32)> {
        let moments = &self.moments[index];
        if moments[0] < MIN_POINTS {
            return None;
        }
        let (size_m, scale_m) =
            (quantum_m * (1 << self.bits) as f32, quantum_m / moments[0] as f32);
        let mut covariance = [0.0; 6];
        for (entry, (a, b)) in PAIRS.into_iter().enumerate() {
            let squares = i64::from(moments[0]) * i64::from(moments[4 + entry]);
            let means = i64::from(moments[1 + a]) * i64::from(moments[1 + b]);
            covariance[entry] = (squares - means) as f32 * (scale_m * scale_m);
        }
        if is_spread(&covariance, size_m) {
            patch_normal(&information(covariance), size_m)
        } else {
            None
        }
    }
}

pub(super) fn sample_points(downsampled_m: &[[f32; 3]], size_m: f32) -> Vec<SamplePoint> {
    let simd = fearless_simd::Level::new();
    dispatch!(simd, _ => sample_points_inline(downsampled_m, size_m))
}

#[inline(always)]
fn quantize([x, y, z]: [f32; 3], quanta_per_m: f32) -> [u32; 3] {
    let quantized =
        [(x * quanta_per_m).floor(), (y * quanta_per_m).floor(), (z * quanta_per_m).floor()];
    [quantized[0] as i32 as u32, quantized[1] as i32 as u32, quantized[2] as i32 as u32]
}

#[inline(always)]
fn sample_points_inline(downsampled_m: &[[f32; 3]], size_m: f32) -> Vec<SamplePoint> {
    let (available, quanta_per_m) = (downsampled_m.len() as u32, (1 << PATCH_BITS) as f32 / size_m);
    let (mut fine, mut coarse) = (Patches::new(PATCH_BITS), Patches::new(PATCH_BITS + 1));
    let mut chosen = Vec::with_capacity(EVIDENCE_POINTS as usize);
    for index in 0..available.min(EVIDENCE_POINTS) {
        let point_m = downsampled_m[sample_index(index, EVIDENCE_POINTS, available) as usize];
        let quantized = quantize(point_m, quanta_per_m);
        chosen.push((point_m, fine.insert(quantized), coarse.insert(quantized)));
    }
    for &point_m in downsampled_m.iter().step_by(available.div_ceil(NORMAL_POINTS).max(1) as usize)
    {
        let quantized = quantize(point_m, quanta_per_m);
        fine.add(quantized);
        coarse.add(quantized);
    }
    let (mut sample_points, quantum_m) =
        (Vec::with_capacity(chosen.len()), size_m / (1 << PATCH_BITS) as f32);
    for (point_m, in_fine, in_coarse) in chosen {
        let (normal_projector, weight) = match fine.normal(in_fine, quantum_m) {
            Some(normal) => normal,
            None => coarse.normal(in_coarse, quantum_m).unwrap_or_default(),
        };
        sample_points.push(SamplePoint { point_m, normal_projector, weight });
    }
    sample_points
}

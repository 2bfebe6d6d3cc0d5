//! Chooses a scan's probes, and finds the surface that each lies on from the points around it.

use fearless_simd::dispatch;

use crate::ndt::cell::{PAIRS, slot_of};
use crate::ndt::evidence::{PROBES, Probe, SHAPE_BITS, SHAPE_POINTS};
use crate::ndt::sample::pick;
use crate::ndt::symmetric::Sym3;
use crate::ndt::voxel::{MIN_POINTS, is_spread, precision};

const SLOTS: usize = 8 * PROBES as usize;

/// The count, three sums and six products of the points in a cell of the scan's frame.
type Moments = [u32; 10];

/// The cells of one size that hold a probe. Points elsewhere all go to the first, which is spare.
struct Patches {
    /// The bits of a step that lie inside a cell.
    bits: u32,
    /// A cell's name, which is never zero, and its index.
    slots: Vec<(u32, u32)>,
    moments: Vec<Moments>,
}

impl Patches {
    fn new(bits: u32) -> Self {
        let mut moments = Vec::with_capacity(PROBES as usize + 1);
        moments.push([0; 10]);
        Self { bits, slots: vec![(0, 0); SLOTS], moments }
    }

    /// The name of a point's cell, and the slot where that belongs. Places 2¹⁸ steps apart share one.
    #[inline(always)]
    fn find(&self, [x, y, z]: [u32; 3]) -> (u32, usize) {
        let index = |step: u32| (step & ((1024 << SHAPE_BITS) - 1)) >> self.bits;
        let name = 1 << 30 | index(x) << 20 | index(y) << 10 | index(z);
        let mut at = slot_of(name.wrapping_mul(0x9e37_79b1), SLOTS);
        while (self.slots[at].0 != name) & (self.slots[at].0 != 0) {
            at = (at + 1) % SLOTS;
        }
        (name, at)
    }

    /// Opens a probe's cell, and gives its index.
    #[inline(always)]
    fn open(&mut self, steps: [u32; 3]) -> usize {
        let (name, at) = self.find(steps);
        if self.slots[at].0 == 0 {
            self.slots[at] = (name, self.moments.len() as u32);
            self.moments.push([0; 10]);
        }
        self.slots[at].1 as usize
    }

    #[inline(always)]
    fn add(&mut self, steps: [u32; 3]) {
        let (index, inside) = (self.slots[self.find(steps).1].1 as usize, (1 << self.bits) - 1);
        let [x, y, z] = [steps[0] & inside, steps[1] & inside, steps[2] & inside];
        let shares = [1, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z];
        for (moment, share) in self.moments[index].iter_mut().zip(shares) {
            *moment += share;
        }
    }

    /// A cell's facing and weight, if it has a normal. Integers keep its covariance exact.
    #[inline(always)]
    fn surface(&self, index: usize, step_m: f32) -> Option<(Sym3, f32)> {
        let moments = &self.moments[index];
        if moments[0] < MIN_POINTS {
            return None;
        }
        let (size_m, scale_m) = (step_m * (1 << self.bits) as f32, step_m / moments[0] as f32);
        let mut covariance = [0.0; 6];
        for (entry, (a, b)) in PAIRS.into_iter().enumerate() {
            let squares = i64::from(moments[0]) * i64::from(moments[4 + entry]);
            let means = i64::from(moments[1 + a]) * i64::from(moments[1 + b]);
            covariance[entry] = (squares - means) as f32 * (scale_m * scale_m);
        }
        if is_spread(&covariance, size_m) {
            Probe::on(&precision(covariance), size_m)
        } else {
            None
        }
    }
}

pub(super) fn probes(thinned_m: &[[f32; 3]], size_m: f32) -> Vec<Probe> {
    let simd = fearless_simd::Level::new();
    dispatch!(simd, _ => probes_inline(thinned_m, size_m))
}

#[inline(always)]
fn steps_of([x, y, z]: [f32; 3], steps_per_m: f32) -> [u32; 3] {
    let steps = [(x * steps_per_m).floor(), (y * steps_per_m).floor(), (z * steps_per_m).floor()];
    [steps[0] as i32 as u32, steps[1] as i32 as u32, steps[2] as i32 as u32]
}

#[inline(always)]
fn probes_inline(thinned_m: &[[f32; 3]], size_m: f32) -> Vec<Probe> {
    let (available, steps_per_m) = (thinned_m.len() as u32, (1 << SHAPE_BITS) as f32 / size_m);
    let (mut fine, mut coarse) = (Patches::new(SHAPE_BITS), Patches::new(SHAPE_BITS + 1));
    let mut chosen = Vec::with_capacity(PROBES as usize);
    for index in 0..available.min(PROBES) {
        let point_m = thinned_m[pick(index, PROBES, available) as usize];
        let steps = steps_of(point_m, steps_per_m);
        chosen.push((point_m, fine.open(steps), coarse.open(steps)));
    }
    for &point_m in thinned_m.iter().step_by(available.div_ceil(SHAPE_POINTS).max(1) as usize) {
        let steps = steps_of(point_m, steps_per_m);
        fine.add(steps);
        coarse.add(steps);
    }
    let (mut probes, step_m) =
        (Vec::with_capacity(chosen.len()), size_m / (1 << SHAPE_BITS) as f32);
    for (point_m, in_fine, in_coarse) in chosen {
        let (facing, weight) = match fine.surface(in_fine, step_m) {
            Some(surface) => surface,
            None => coarse.surface(in_coarse, step_m).unwrap_or_default(),
        };
        probes.push(Probe { point_m, facing, weight });
    }
    probes
}

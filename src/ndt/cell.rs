//! Cells of the map's grid and their exact integer moments.
//!
//! A point belongs to cell floor(p / r) in the map's own frame. Its place inside the cell is
//! rounded to 12 bits an axis and summed in integers, so sums do not depend on order: the back
//! ends agree bit for bit, chunks and tiles merge exactly, and a parent is the sum of its children.

use bytemuck::{Pod, Zeroable};

/// Levels of the pyramid; level `l` has cells of `r * 2^l`.
pub(crate) const LEVELS: usize = 5;
/// Bits of a coordinate inside a finest cell. At the top level a product then takes 32 bits,
/// which leaves room for `u32::MAX` points in a 64-bit sum.
pub(crate) const LOCAL_BITS: u32 = 12;
/// Cells lie within this many of the origin; what is farther is a stray and is dropped.
pub(crate) const KEY_LIMIT: i32 = (1 << 29) - 1;

/// A cell's index along x, y and z.
pub(crate) type Key = [i32; 3];

#[inline(always)]
pub(crate) fn offset_key(key: Key, offset: Key) -> Key {
    [key[0].wrapping_add(offset[0]), key[1].wrapping_add(offset[1]), key[2].wrapping_add(offset[2])]
}

/// The multipliers of [`hash`]: one an axis, and one to mix their sum after a shift.
pub(crate) const HASH_X: u32 = 0x8da6_b343;
pub(crate) const HASH_Y: u32 = 0xd816_3841;
pub(crate) const HASH_Z: u32 = 0xcb1a_b31f;
pub(crate) const HASH_MIX: u32 = 0x2c1b_3c6d;
pub(crate) const HASH_SHIFT: u32 = 15;

/// Mixes a key so that its high bits choose a table slot.
#[inline(always)]
pub(crate) fn hash(key: Key) -> u32 {
    let [x, y, z] = [key[0] as u32, key[1] as u32, key[2] as u32];
    let sum = (x.wrapping_mul(HASH_X))
        .wrapping_add(y.wrapping_mul(HASH_Y))
        .wrapping_add(z.wrapping_mul(HASH_Z));
    (sum ^ (sum >> HASH_SHIFT)).wrapping_mul(HASH_MIX)
}

/// Maps a hash onto `0..slots`.
#[inline(always)]
pub(crate) fn slot_of(hash: u32, slots: usize) -> usize {
    ((u64::from(hash) * slots as u64) >> 32) as usize
}

/// A word whose low 51 bits are those of a whole number: quicker than a checked cast. They are the
/// low bits of its sum with 1.5 x 2⁵².
#[inline(always)]
pub(crate) fn integer_bits(whole: f64) -> u64 {
    (whole + 6_755_399_441_055_744.0).to_bits()
}

/// The bits an axis that a [`FixedPoint`] keeps in its `low` word.
const LOW_BITS: u32 = 10;

/// A map point in quanta of `r / 2^12`: 42 bits an axis, split so that a point takes 16 bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct FixedPoint {
    high: [i32; 3],
    /// The low bits of each axis, then the flags.
    low: u32,
}

impl FixedPoint {
    const DROPPED: u32 = 1 << 30;
    /// Beside `DROPPED`: a measurement, but beyond the grid.
    const STRAY: u32 = 1;
    /// Beside `DROPPED`: 0,0,0.
    const NO_RETURN: u32 = 2;

    #[inline(always)]
    pub(crate) fn new(point_m: [f64; 3], quanta_per_m: f64) -> Self {
        let limit = f64::from(KEY_LIMIT) * f64::from(1 << LOCAL_BITS);
        let [x, y, z] =
            [point_m[0] * quanta_per_m, point_m[1] * quanta_per_m, point_m[2] * quanta_per_m];
        // No branch, so that a loop over this is vector code. NaN fails every test.
        let is_inside = (x.abs() < limit) & (y.abs() < limit) & (z.abs() < limit);
        let is_finite = (point_m[0].abs() <= f64::MAX)
            & (point_m[1].abs() <= f64::MAX)
            & (point_m[2].abs() <= f64::MAX);
        let is_zero = x.abs() + y.abs() + z.abs() == 0.0;
        let bits = |quanta: f64| integer_bits(quanta.floor());
        let [x, y, z] = [bits(x), bits(y), bits(z)];
        let mask = (1 << LOW_BITS) - 1;
        let low = (x & mask | (y & mask) << LOW_BITS | (z & mask) << (2 * LOW_BITS)) as u32;
        let dropped = Self::DROPPED
            | (Self::STRAY * u32::from(is_finite & !is_inside))
            | (Self::NO_RETURN * u32::from(is_zero));
        Self {
            high: [(x >> LOW_BITS) as i32, (y >> LOW_BITS) as i32, (z >> LOW_BITS) as i32],
            low: if is_inside & !is_zero { low } else { dropped },
        }
    }

    pub(crate) fn quanta_per_m(resolution_m: f64) -> f64 {
        f64::from(1 << LOCAL_BITS) / resolution_m
    }

    pub(crate) fn quantum_m(resolution_m: f64) -> f64 {
        1.0 / Self::quanta_per_m(resolution_m)
    }

    #[inline(always)]
    pub(crate) fn is_dropped(self) -> bool {
        self.low & Self::DROPPED != 0
    }

    #[inline(always)]
    pub(crate) fn is_stray(self) -> bool {
        self.low == Self::DROPPED | Self::STRAY
    }

    #[inline(always)]
    pub(crate) fn is_no_return(self) -> bool {
        self.low == Self::DROPPED | Self::NO_RETURN
    }

    /// The cell of a point that was not dropped.
    #[inline(always)]
    pub(crate) fn key(self) -> Key {
        let ([x, y, z], bits) = (self.high, LOCAL_BITS - LOW_BITS);
        [x >> bits, y >> bits, z >> bits]
    }

    /// Its place inside that cell, padded to one word.
    #[inline(always)]
    pub(crate) fn local(self) -> [u16; 4] {
        let local = |axis: usize| {
            let low = self.low >> (LOW_BITS * axis as u32) & ((1 << LOW_BITS) - 1);
            (((self.high[axis] as u32) << LOW_BITS | low) & ((1 << LOCAL_BITS) - 1)) as u16
        };
        [local(0), local(1), local(2), 0]
    }
}

/// The axes of each entry of a packed symmetric 3x3 matrix: xx xy xz yy yz zz.
pub(crate) const PAIRS: [(usize, usize); 6] = [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)];

/// The moments of the points in one cell, in quanta from its lowest corner.
///
/// Sums wrap instead of panicking; the map's limit of `u32::MAX` points keeps them from doing so.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
pub(crate) struct Cell {
    pub key: Key,
    pub count: u32,
    pub sum: [u64; 3],
    pub products: [u64; 6],
}

impl Cell {
    pub(crate) fn empty(key: Key) -> Self {
        Self { key, ..Self::zeroed() }
    }

    #[inline(always)]
    pub(crate) fn add_point(&mut self, local: [u32; 3]) {
        let [x, y, z]: [u64; 3] = [local[0].into(), local[1].into(), local[2].into()];
        let products = [x * x, x * y, x * z, y * y, y * z, z * z];
        self.add(&Self { key: self.key, count: 1, sum: [x, y, z], products });
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, other: &Self) {
        self.count = self.count.wrapping_add(other.count);
        for (sum, other) in self.sum.iter_mut().zip(other.sum) {
            *sum = sum.wrapping_add(other);
        }
        for (product, other) in self.products.iter_mut().zip(other.products) {
            *product = product.wrapping_add(other);
        }
    }

    /// Whether points in a finest cell could have these sums, as far as their size tells.
    pub(crate) fn is_possible(&self) -> bool {
        let most = u64::from(self.count) << LOCAL_BITS;
        self.key.iter().all(|index| (-KEY_LIMIT - 1..=KEY_LIMIT).contains(index))
            && self.sum.iter().all(|&sum| sum < most)
            && self.products.iter().all(|&product| product < most << LOCAL_BITS)
    }

    /// This cell of `level` as a term of its parent's sum: the same points, from the parent's
    /// corner.
    #[inline]
    pub(crate) fn in_parent(&self, level: usize) -> Self {
        let shift = self.key.map(|index| ((index & 1) as u64) << (LOCAL_BITS as usize + level));
        let count = u64::from(self.count);
        let sum = [0, 1, 2].map(|axis| self.sum[axis].wrapping_add(count * shift[axis]));
        let products = std::array::from_fn(|entry| {
            let (a, b) = PAIRS[entry];
            self.products[entry]
                .wrapping_add(shift[a].wrapping_mul(self.sum[b]))
                .wrapping_add(shift[b].wrapping_mul(sum[a]))
        });
        Self { key: self.key.map(|index| index >> 1), count: self.count, sum, products }
    }

    /// The mean from the cell's corner, and the population covariance, for quanta of `quantum_m`.
    #[inline]
    pub(crate) fn statistics(&self, quantum_m: f64) -> ([f64; 3], [f64; 6]) {
        let per_point = 1.0 / f64::from(self.count);
        let mean = self.sum.map(|sum| sum as f64 * per_point);
        let covariance = std::array::from_fn(|entry| {
            let (a, b) = PAIRS[entry];
            (self.products[entry] as f64 * per_point - mean[a] * mean[b]) * (quantum_m * quantum_m)
        });
        // Rounding down moved each point by half a quantum, on average.
        (mean.map(|mean| (mean + 0.5) * quantum_m), covariance)
    }

    /// The mean of this cell of `level` in the map's frame.
    pub(crate) fn mean_m(&self, resolution_m: f64, level: usize) -> [f64; 3] {
        let (mean_m, _) = self.statistics(FixedPoint::quantum_m(resolution_m));
        let size_m = resolution_m * f64::from(1 << level);
        [0, 1, 2].map(|axis| f64::from(self.key[axis]) * size_m + mean_m[axis])
    }
}

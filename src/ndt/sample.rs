//! Which points of a scan are used: the usable ones, one a leaf, and even samples of those.

use super::cell::hash;

/// The most rows in a scan: a row's number shares a 64-bit word with its leaf.
pub(crate) const MAX_SCAN_ROWS: usize = 1 << ROW_BITS;
const ROW_BITS: u32 = 24;
/// A point farther than this from the scan's centre, on any axis, is a stray.
pub(crate) const MAX_RANGE_M: f32 = 10_000.0;

#[inline(always)]
pub(crate) fn is_usable(point_m: [f32; 3]) -> bool {
    let [x, y, z] = point_m.map(f32::abs);
    (x < MAX_RANGE_M) & (y < MAX_RANGE_M) & (z < MAX_RANGE_M) & (x + y + z > 0.0)
}

/// A leaf's name, and its hash. Leaves 8,192 apart share a name, which at worst drops a point.
#[inline(always)]
pub(crate) fn leaf_of(point_m: [f32; 3], leaves_per_m: f32) -> (u64, u32) {
    let key = point_m.map(|value| (value * leaves_per_m).floor() as i32 & 0x1fff);
    let [x, y, z] = key.map(|index| index as u64);
    (1 << 39 | x << 26 | y << 13 | z, hash(key))
}

/// The `index`-th of `wanted` points out of `available`: one from each equal stretch, at a
/// scattered place so that the sample cannot fall in step with a sensor's rings.
#[inline(always)]
pub(crate) fn pick(index: u32, wanted: u32, available: u32) -> u32 {
    if available <= wanted {
        return index;
    }
    let scatter = (u64::from(hash([index as i32, 1, 1])) * u64::from(available)) >> 32;
    ((u64::from(index) * u64::from(available) + scatter) / u64::from(wanted)) as u32
}

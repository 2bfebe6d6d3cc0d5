//! Ray thinning: drops rows of a dense scan at random, before the downsample.
//!
//! A surface near the sensor has dozens of returns in each leaf, and a raindrop has its leaf to
//! itself. So a downsample alone turns a tenth of rain into half. Rows are kept with the probability
//! that leaves a surface about as many returns as leaves, and rain then keeps its own share.

use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};

use super::cell::{HASH_MIX, HASH_SHIFT, HASH_X, hash};
use super::key_table::KeyTable;
use super::symmetric::dot;
use crate::base::quantile::median;

/// The rows whose chance meetings in a leaf measure the density.
const SAMPLE_ROWS: usize = 384;
/// The returns that a surface keeps in each leaf, on average.
const KEPT_PER_LEAF: f64 = 2.0;
/// A row's lot is a whole number below this.
pub(crate) const LOTS: u32 = 1 << 16;

/// A row is kept if its lot is below max(`near`, `per_m2` range²).
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct RayThinning {
    near: f32,
    per_m2: f32,
}

impl RayThinning {
    pub(crate) const NONE: Self = Self { near: LOTS as f32, per_m2: 0.0 };

    /// The rows that it is chosen by, of a scan that has `rows`.
    pub(crate) fn sample_rows(rows: usize) -> impl Iterator<Item = u32> {
        let row = move |index| ((u64::from(hash([index, 2, 3])) * rows as u64) >> 32) as u32;
        (0..SAMPLE_ROWS as i32).map(row)
    }

    /// `sample_m` are the [`sample_rows`](Self::sample_rows), with None for those that are not usable.
    pub(crate) fn new(
        rows: usize,
        leaf_m: f32,
        sample_m: impl Iterator<Item = Option<[f32; 3]>>,
    ) -> Self {
        let mut leaves = KeyTable::with_capacity(SAMPLE_ROWS);
        let mut pairs_m2 = Vec::with_capacity(SAMPLE_ROWS);
        // Rounds down with no call to the C library.
        let floor =
            |leaves: f32| (leaves as i32).wrapping_sub(((leaves as i32) as f32 > leaves).into());
        for (row, point_m) in Self::sample_rows(rows).zip(sample_m) {
            if let Some(point_m @ [x, y, z]) = point_m {
                let key = [floor(x / leaf_m), floor(y / leaf_m), floor(z / leaf_m)];
                let (first, count) = leaves.entry(key, || (row, 0));
                if *count == 0 || *first != row {
                    pairs_m2.extend(std::iter::repeat_n(f64::from(dot(point_m, point_m)), *count));
                    *count += 1;
                }
            }
        }
        // Two of the n sampled rows share a leaf with the probability (returns a leaf - 1) / rows.
        let sampled: usize = leaves.values.iter().map(|(_, count)| count).sum();
        let usable_rows = rows as f64 * sampled as f64 / SAMPLE_ROWS as f64;
        let per_leaf = 1.0 + 2.0 * pairs_m2.len() as f64 * usable_rows / (sampled * sampled) as f64;
        let Some(typical_m2) = median(pairs_m2.into_iter()) else { return Self::NONE };
        // Beyond the typical range, a surface's returns thin out as its square.
        let near = f64::from(LOTS) * KEPT_PER_LEAF / per_leaf;
        Self { near: near as f32, per_m2: (near / typical_m2) as f32 }
    }

    /// A bit for each of sixteen rows from `first` on that is kept, given their squared ranges.
    #[inline(always)]
    pub(crate) fn keeps<S: Simd>(self, first: usize, ranges_m2: f32x16<S>) -> u64 {
        // The `hash` of [row, 0, 0].
        let steps = u32x16::from_fn(ranges_m2.simd, |lane| (lane as u32).wrapping_mul(HASH_X));
        let sums = steps + (first as u32).wrapping_mul(HASH_X);
        let lots: i32x16<S> =
            (((sums ^ (sums >> HASH_SHIFT)) * HASH_MIX) >> (32 - LOTS.ilog2())).bitcast();
        let lots: f32x16<S> = lots.to_float();
        (lots.simd_lt(self.near) | lots.simd_lt(ranges_m2 * self.per_m2)).to_bitmask()
    }
}

#[cfg(test)]
mod tests {
    use crate::base::config::AlignOptions;
    use crate::base::threads::Threads;
    use crate::ndt::downsample::downsample;
    use crate::ndt::scan::LocalScan;
    use crate::sim::Rng;

    #[test]
    fn rain_keeps_about_its_share_of_the_downsampled_scan() {
        let rng = &mut Rng::new(1);
        let ray = |row: u32| {
            let reach = if row.is_multiple_of(5) { rng.uniform(0.1, 0.95) } else { 1.0 };
            [6.0, rng.uniform(-4.0, 4.0), rng.uniform(-4.0, 4.0)].map(|wall_m| reach * wall_m)
        };
        let rows = Vec::from_iter((0..50_000).map(ray));
        let [thinned, whole] = [None, Some(0.25)].map(|scan_leaf_m| {
            let options = AlignOptions { scan_leaf_m, ..AlignOptions::default() };
            let kept_m = downsample(
                &LocalScan::new((&rows).into(), &options, 1.0).unwrap(),
                &Threads::ALONE,
            );
            let on_wall = kept_m.iter().filter(|point_m| point_m[0] == 6.0).count();
            (on_wall, 1.0 - on_wall as f64 / kept_m.len() as f64)
        });
        assert!(
            whole.1 > 0.7 && thinned.1 < 0.4 && 2 * thinned.0 > whole.0,
            "{thinned:?} {whole:?}"
        );
    }
}

//! Ray thinning: drops rows of a dense scan at random, before the downsample.
//!
//! A surface near the sensor has dozens of returns in each leaf, and a raindrop has its leaf to
//! itself. So a downsample alone turns a tenth of rain into half. Rows are kept with the probability
//! that leaves a surface about as many returns as leaves, and rain then keeps its own share.

use super::cell::hash;
use super::key_table::KeyTable;
use super::symmetric::dot;
use crate::base::quantile::median;

/// The rows whose chance meetings in a leaf measure the density.
const SAMPLE_ROWS: u32 = 384;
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

    /// For a scan of `rows`, which `usable_m` reads.
    pub(crate) fn new(
        rows: usize,
        leaf_m: f32,
        usable_m: impl Fn(usize) -> Option<[f32; 3]>,
    ) -> Self {
        let mut leaves = KeyTable::with_capacity(SAMPLE_ROWS as usize);
        let mut pairs_m2 = Vec::new();
        for index in 0..SAMPLE_ROWS {
            let row = ((u64::from(hash([index as i32, 2, 3])) * rows as u64) >> 32) as usize;
            if let Some(point_m) = usable_m(row) {
                let key = point_m.map(|value| (value / leaf_m).floor() as i32);
                let (first, count) = leaves.entry(key, || (row, 0));
                if *count == 0 || *first != row {
                    pairs_m2.extend(std::iter::repeat_n(f64::from(dot(point_m, point_m)), *count));
                    *count += 1;
                }
            }
        }
        // Two of the n sampled rows share a leaf with the probability (returns a leaf - 1) / rows.
        let sampled: usize = leaves.values.iter().map(|(_, count)| count).sum();
        let usable_rows = rows as f64 * sampled as f64 / f64::from(SAMPLE_ROWS);
        let per_leaf = 1.0 + 2.0 * pairs_m2.len() as f64 * usable_rows / (sampled * sampled) as f64;
        let Some(typical_m2) = median(pairs_m2.into_iter()) else { return Self::NONE };
        // Beyond the typical range, a surface's returns thin out as its square.
        let near = f64::from(LOTS) * KEPT_PER_LEAF / per_leaf;
        Self { near: near as f32, per_m2: (near / typical_m2) as f32 }
    }

    #[inline(always)]
    pub(crate) fn keeps(self, row: usize, point_m: [f32; 3]) -> bool {
        let lot = (hash([row as i32, 0, 0]) / LOTS) as f32;
        (lot < self.near) | (lot < self.per_m2 * dot(point_m, point_m))
    }
}

#[cfg(test)]
mod tests {
    use crate::base::config::AlignOptions;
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
            let kept_m =
                downsample(&LocalScan::new((&rows).into(), &options, 1.0).unwrap()).points_m;
            let on_wall = kept_m.iter().filter(|point_m| point_m[0] == 6.0).count();
            (on_wall, 1.0 - on_wall as f64 / kept_m.len() as f64)
        });
        assert!(
            whole.1 > 0.7 && thinned.1 < 0.4 && 2 * thinned.0 > whole.0,
            "{thinned:?} {whole:?}"
        );
    }
}

//! Autoware's TP and NVTL, as it defines them.
//!
//! Autoware's Gaussians are not ours: its covariance is (S + I) / (n - 1), with S the scatter and I
//! in m², and its eigenvalues are floored. A point's neighbours are the cells whose mean is within
//! one resolution of it. It also takes a map's no-returns for points at the origin.

use nalgebra::{Matrix3, Vector3};

use crate::base::alignment::Scores;
use crate::ndt::cell::{Cell, FixedPoint};
use crate::ndt::key_table::KeyTable;
use crate::ndt::voxel::MIN_POINTS;

const OUTLIER_RATIO: f64 = 0.55;
const EIGENVALUE_FLOOR: f64 = 0.01;

pub(crate) struct AutowareScorer {
    resolution_m: f64,
    /// Each cell's mean and information matrix.
    gaussians: KeyTable<(Vector3<f64>, Matrix3<f64>)>,
}

impl AutowareScorer {
    pub(crate) fn new<'a>(
        cells: impl Iterator<Item = &'a Cell>,
        no_returns: u64,
        resolution_m: f64,
    ) -> Self {
        let mut gaussians = KeyTable::default();
        let mut insert = |cell: &Cell| {
            if let Some(information) = information(cell, resolution_m) {
                gaussians.entry(cell.key, || (cell.mean_m(resolution_m, 0).into(), information));
            }
        };
        let mut origin = Cell { count: no_returns.min(1 << 30) as u32, ..Cell::empty([0; 3]) };
        cells.for_each(|cell| if cell.key == origin.key { origin.add(cell) } else { insert(cell) });
        insert(&origin);
        Self { resolution_m, gaussians }
    }

    /// `scan_m` is in the map's frame. The fitness is left out.
    pub(crate) fn scores(&self, scan_m: &[Vector3<f64>]) -> Scores {
        let odds = 10.0 * (1.0 - OUTLIER_RATIO) * self.resolution_m.powi(3) / OUTLIER_RATIO;
        let minus_d1 = odds.ln_1p();
        let d2 = -2.0 * ((odds * (-0.5f64).exp()).ln_1p() / minus_d1).ln();
        let (mut total, mut best_total, mut near_count) = (0.0, 0.0, 0u32);
        for &point_m in scan_m {
            let scores = self.neighbours(point_m).map(|(offset_m, information)| {
                minus_d1 * (-0.5 * d2 * offset_m.dot(&(information * offset_m))).exp()
            });
            if let Some(best) = scores.inspect(|score| total += score).reduce(f64::max) {
                best_total += best;
                near_count += 1;
            }
        }
        Scores {
            transform_probability: total / scan_m.len().max(1) as f64,
            nvtl: best_total / f64::from(near_count.max(1)),
            fitness_m2: None,
        }
    }

    /// The point's offset from each neighbour, and that neighbour's information matrix.
    fn neighbours(
        &self,
        point_m: Vector3<f64>,
    ) -> impl Iterator<Item = (Vector3<f64>, &Matrix3<f64>)> {
        let home = point_m.map(|value| (value / self.resolution_m).floor() as i32);
        let keys =
            (0..27).map(move |index| [index % 3, index / 3 % 3, index / 9].map(|step| step - 1));
        let found = keys.filter_map(move |step| {
            self.gaussians.get([0, 1, 2].map(|axis| home[axis].wrapping_add(step[axis])))
        });
        found
            .map(move |(mean_m, information)| (point_m - mean_m, information))
            .filter(|(offset_m, _)| offset_m.norm() <= self.resolution_m)
    }
}

fn information(cell: &Cell, resolution_m: f64) -> Option<Matrix3<f64>> {
    if cell.count < MIN_POINTS {
        return None;
    }
    let (_, [xx, xy, xz, yy, yz, zz]) = cell.statistics(FixedPoint::quantum_m(resolution_m));
    let count = f64::from(cell.count);
    let scatter = Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz) * count;
    let mut eigen =
        ((scatter + Matrix3::identity()) / (count - 1.0)).try_symmetric_eigen(1e-12, 100)?;
    let floor = EIGENVALUE_FLOOR * eigen.eigenvalues.max();
    eigen.eigenvalues.apply(|value| *value = 1.0 / value.max(floor));
    Some(eigen.recompose())
}

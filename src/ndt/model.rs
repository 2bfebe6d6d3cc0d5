//! The maths, stated once in plain `f64`. Tests hold both back ends to it.
//!
//! Equation numbers are those of M. Magnusson, "The Three-Dimensional Normal-Distributions
//! Transform", Örebro University, 2009.
//!
//! **Map.** A cell with n ≥ 6 points y has the mean μ = Σ y / n, the covariance
//! C = Σ (y - μ)(y - μ)ᵀ / n (6.2, 6.3), and the precision W = (C + τ ‖C‖ I)⁻¹, where τ is
//! [`THICKENING`] and the norm is Frobenius's.
//!
//! **Pose.** A scan point p has the arm a = R p, and lands at x = a + t. A twist ξ = (v, ω) lists the
//! translation first. Both parts are along the map's axes, and the turn is about the sensor:
//! t ← t + v and R ← exp(ω) R. So J = ∂x/∂ξ = [I | -a×], and for the axes i and j of ω,
//! ∂²x/∂ωᵢ∂ωⱼ = ½ (eᵢ × (eⱼ × a) + eⱼ × (eᵢ × a)).
//!
//! **Score.** With d = x - μ, a point and a Gaussian score e = exp(-½ d₂ dᵀ W d) (6.9). The score s is
//! the sum over the points, and over the Gaussians of each one's cell and its six face neighbours
//! (6.10). With u = Jᵀ W d, its derivatives (6.12, 6.13) are -d₂ g and -d₂ (A - B), where
//!
//! - the `gradient` is g = Σ e u;
//! - the `stiffness` is A = Σ e Jᵀ W J;
//! - the `softening` is B = Σ e (d₂ u uᵀ - dᵀ W ∂²x/∂ξ²).
//!
//! **Departures from PCL.**
//! - The factor -d₁ is dropped, since it moves no optimum. d₂ is a stage's `sharpness`, and does not
//!   come from an outlier ratio.
//! - C divides by n, not n - 1, and is thickened, where PCL raises its small eigenvalues.
//! - A point's Gaussians are those of seven cells, not those whose means are within a radius.
//! - A step is a twist about the sensor, not a change of Euler angles about the map's origin.
//! - A step is safeguarded as `optimizer` says; there is no line search.

mod tests;

use std::collections::BTreeMap;

use nalgebra::{Isometry3, Matrix3, Matrix3x6, Matrix6, UnitQuaternion, Vector3, Vector6};

use super::cell::Key;
use super::voxel::{MIN_POINTS, MIN_SPREAD, NEIGHBOURS, THICKENING};
pub(crate) use tests::Example;

pub(crate) struct Gaussian {
    pub count: u32,
    pub mean_m: Vector3<f64>,
    pub covariance: Matrix3<f64>,
}

impl Gaussian {
    fn new(points_m: &[Vector3<f64>]) -> Self {
        let count = points_m.len() as f64;
        let mean_m = points_m.iter().sum::<Vector3<f64>>() / count;
        let squares = points_m.iter().map(|y| (y - mean_m) * (y - mean_m).transpose());
        Self { count: count as u32, mean_m, covariance: squares.sum::<Matrix3<f64>>() / count }
    }

    /// None for too few points, or for one point repeated.
    fn precision(&self, size_m: f64) -> Option<Matrix3<f64>> {
        let is_spread = self.covariance.trace().sqrt() > f64::from(MIN_SPREAD) * size_m;
        let thickening = Matrix3::identity() * f64::from(THICKENING) * self.covariance.norm();
        (self.covariance + thickening)
            .try_inverse()
            .filter(|_| self.count >= MIN_POINTS && is_spread)
    }
}

/// One level of a map.
pub(crate) struct Grid {
    size_m: f64,
    pub cells: BTreeMap<Key, Gaussian>,
}

#[derive(Debug, Default)]
pub(crate) struct Sums {
    pub score: f64,
    pub gradient: Vector6<f64>,
    pub stiffness: Matrix6<f64>,
    pub softening: Matrix6<f64>,
}

impl Grid {
    pub(crate) fn new(map_m: &[[f64; 3]], size_m: f64) -> Self {
        let mut members = BTreeMap::<Key, Vec<_>>::new();
        for point_m in map_m.iter().copied().map(Vector3::from) {
            members.entry(key_of(&point_m, size_m)).or_default().push(point_m);
        }
        let cells = members.into_iter().map(|(key, points_m)| (key, Gaussian::new(&points_m)));
        Self { size_m, cells: cells.collect() }
    }

    pub(crate) fn sums(
        &self,
        scan_m: &[[f32; 3]],
        map_from_scan: &Isometry3<f64>,
        d2: f64,
    ) -> Sums {
        let mut sums = Sums::default();
        for &point_m in scan_m {
            let a = map_from_scan.rotation * Vector3::from(point_m).cast::<f64>();
            let x = a + map_from_scan.translation.vector;
            let mut jacobian = Matrix3x6::identity();
            jacobian.fixed_columns_mut::<3>(3).copy_from(&-a.cross_matrix());
            let own = key_of(&x, self.size_m);
            for offset in NEIGHBOURS {
                let cell = self.cells.get(&[0, 1, 2].map(|axis| own[axis] + offset[axis]));
                let Some((w, cell)) = cell.and_then(|cell| cell.precision(self.size_m)).zip(cell)
                else {
                    continue;
                };
                let d = x - cell.mean_m;
                let e = (-0.5 * d2 * d.dot(&(w * d))).exp();
                let u = jacobian.transpose() * w * d;
                let bend = Matrix6::from_fn(|i, j| (w * d).dot(&second_derivative(&a, i, j)));
                sums.score += e;
                sums.gradient += e * u;
                sums.stiffness += e * jacobian.transpose() * w * jacobian;
                sums.softening += e * (d2 * u * u.transpose() - bend);
            }
        }
        sums
    }
}

pub(crate) fn stepped(map_from_scan: &Isometry3<f64>, twist: &Vector6<f64>) -> Isometry3<f64> {
    Isometry3::from_parts(
        (map_from_scan.translation.vector + twist.fixed_rows::<3>(0)).into(),
        UnitQuaternion::from_scaled_axis(twist.fixed_rows::<3>(3)) * map_from_scan.rotation,
    )
}

fn key_of(point_m: &Vector3<f64>, size_m: f64) -> Key {
    point_m.map(|value| (value / size_m).floor() as i32).into()
}

/// ∂²x/∂ξᵢ∂ξⱼ for the arm `a`.
fn second_derivative(a: &Vector3<f64>, i: usize, j: usize) -> Vector3<f64> {
    if i < 3 || j < 3 {
        return Vector3::zeros();
    }
    let (ei, ej) = (Vector3::ith(i - 3, 1.0), Vector3::ith(j - 3, 1.0));
    0.5 * (ei.cross(&ej.cross(a)) + ej.cross(&ei.cross(a)))
}

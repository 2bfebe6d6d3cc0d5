//! A voxel: the Gaussian of one cell's points.

use bytemuck::{Pod, Zeroable};

use super::cell::{Cell, Key};
use super::symmetric::{Sym3, adjugate, inner, scaled, trace};

/// A cell with fewer points has no Gaussian.
pub(crate) const MIN_POINTS: u32 = 6;
/// τ in C + τ ‖C‖ I, which keeps the covariance of a plane or a line invertible.
pub(crate) const COVARIANCE_REGULARIZATION: f32 = 0.007;
/// Points that spread over less than this share of their cell are one point, repeated.
pub(crate) const MIN_SPREAD: f32 = 0.01;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub(crate) struct Voxel {
    pub key: Key,
    /// From the cell's lowest corner.
    pub mean_m: [f32; 3],
    /// The information matrix W, in 1/m².
    pub information: Sym3,
}

impl Voxel {
    /// The Gaussian of a cell `size_m` wide whose moments count quanta of `quantum_m`.
    #[inline]
    pub(crate) fn new(cell: &Cell, quantum_m: f64, size_m: f32) -> Option<Self> {
        if cell.count < MIN_POINTS {
            return None;
        }
        let (mean_m, covariance) = cell.statistics(quantum_m);
        let covariance = covariance.map(|entry| entry as f32);
        is_spread(&covariance, size_m).then(|| Self {
            key: cell.key,
            mean_m: mean_m.map(|mean| mean as f32),
            information: information(covariance),
        })
    }
}

#[inline(always)]
pub(crate) fn is_spread(covariance: &Sym3, size_m: f32) -> bool {
    let least_m = MIN_SPREAD * size_m;
    trace(covariance) > least_m * least_m
}

/// The information matrix W = (C + τ ‖C‖ I)⁻¹. Adding to the diagonal has much the effect of PCL's
/// floor on the eigenvalues, and needs no eigenvectors.
#[inline(always)]
pub(crate) fn information(mut covariance: Sym3) -> Sym3 {
    let added = COVARIANCE_REGULARIZATION * inner(&covariance, &covariance).sqrt();
    (covariance[0], covariance[3], covariance[5]) =
        (covariance[0] + added, covariance[3] + added, covariance[5] + added);
    let cofactors = adjugate(&covariance);
    let determinant =
        covariance[0] * cofactors[0] + covariance[1] * cofactors[1] + covariance[2] * cofactors[2];
    scaled(cofactors, 1.0 / determinant)
}

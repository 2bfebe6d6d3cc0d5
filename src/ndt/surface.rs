//! A Gaussian as a surface: its normal, thickness and planarity, found without eigenvectors.

use super::symmetric::{Sym3, adjugate, inner, scaled, trace};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Surface {
    /// N = nnᵀ for a plane with the normal n. A pole has two normals, which share the unit trace.
    pub normal_projector: Sym3,
    /// The variance along the normal.
    pub thickness_m2: f32,
    /// λ₁λ₂ + λ₁λ₃ + λ₂λ₃ of the covariance at unit trace: near 0 for a line, and 0.25 for a disc.
    pub planarity: f32,
    /// Whether less than half of the variance is vertical.
    pub is_horizontal: bool,
}

impl Surface {
    #[inline(always)]
    pub(crate) fn new(information: &Sym3) -> Self {
        // Power iteration: W⁴ keeps little but the axis of least variance.
        let normal_projector = squared(squared(*information));
        let covariance = adjugate(information);
        let covariance = scaled(covariance, 1.0 / trace(&covariance));
        Self {
            normal_projector,
            thickness_m2: 1.0 / inner(&normal_projector, information),
            planarity: trace(&adjugate(&covariance)),
            is_horizontal: covariance[5] < 0.5,
        }
    }

    /// min(1, thin² / thickness²): 1 for a wall or the ground, and less for a bush or a corner.
    #[inline(always)]
    pub(crate) fn thinness_weight(&self, thin_m: f32) -> f32 {
        (thin_m * thin_m / self.thickness_m2).min(1.0)
    }
}

/// The square, scaled to a unit trace.
#[inline(always)]
fn squared(m: Sym3) -> Sym3 {
    let [xx, xy, xz, yy, yz, zz] = m;
    let square = [
        xx * xx + xy * xy + xz * xz,
        xx * xy + xy * yy + xz * yz,
        xx * xz + xy * yz + xz * zz,
        xy * xy + yy * yy + yz * yz,
        xy * xz + yy * yz + yz * zz,
        xz * xz + yz * yz + zz * zz,
    ];
    scaled(square, 1.0 / trace(&square))
}

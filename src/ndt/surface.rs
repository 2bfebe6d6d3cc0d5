//! What a Gaussian says of the surface that it lies on, found without eigenvectors.

use super::symmetric::{Sym3, adjugate, inner, scaled, trace};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Surface {
    /// nnᵀ for a plane with normal n. A pole has two such directions, and shares the unit trace.
    pub facing: Sym3,
    /// The variance along the normal.
    pub thickness_m2: f32,
    /// Near 0 for a line, and 0.25 for a round patch.
    pub breadth: f32,
    /// Whether the longest axis is nearer to level than to upright.
    pub lies_flat: bool,
}

impl Surface {
    #[inline(always)]
    pub(crate) fn new(precision: &Sym3) -> Self {
        // The fourth power leaves little but the thinnest axis.
        let facing = squared(squared(*precision));
        let spread = adjugate(precision);
        let spread = scaled(spread, 1.0 / trace(&spread));
        Self {
            facing,
            thickness_m2: 1.0 / inner(&facing, precision),
            breadth: trace(&adjugate(&spread)),
            lies_flat: spread[5] < 0.5,
        }
    }

    /// 1 for a surface no thicker than `thin_m`, and less for a bush or a corner.
    #[inline(always)]
    pub(crate) fn crispness(&self, thin_m: f32) -> f32 {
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

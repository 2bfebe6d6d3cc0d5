//! Degeneracy (localizability) analysis: the directions that a fit leaves unconstrained, and the
//! covariance. Both come from the eigenvalues of the inliers' point-to-plane information matrix.

use nalgebra::{Isometry3, Matrix3, Matrix6, Vector6};

use super::fit::{Fit, MIN_SUPPORT};
use crate::base::alignment::{Direction, UNKNOWN_M};
use crate::base::se3::{boxminus, boxplus};
use crate::ndt::symmetric::{Sym6, pack};

/// Scales the covariance, since the pose comes from several times as many points as the evidence
/// does. Set on simulated scans.
const NOISE_SHARE: f64 = 0.3;
/// The prior information in a degenerate direction, as a multiple of the whole scan's.
const PRIOR_WEIGHT: f64 = 100.0;

/// An information matrix G, split at the eigenvalue [`MIN_SUPPORT`]. Rotations are in metres, as in
/// [`Fit`].
pub(super) struct Degeneracy {
    /// P: projects an increment onto the null space, which is the degenerate directions.
    null_projector: Matrix6<f64>,
    /// G⁺: the inverse of G in the other directions.
    pseudo_inverse: Matrix6<f64>,
    /// Scales an increment from metres and radians to metres.
    to_metres: Vector6<f64>,
}

impl Degeneracy {
    pub(super) fn new(fit: &Fit) -> Self {
        let to_metres = Vector6::from_fn(|axis, _| if axis < 3 { 1.0 } else { fit.lever_arm_m });
        if let Some(factors) = fit.information.cholesky().filter(|_| fit.is_constrained()) {
            return Self {
                null_projector: Matrix6::zeros(),
                pseudo_inverse: factors.inverse(),
                to_metres,
            };
        }
        let (mut null_projector, mut pseudo_inverse) = (Matrix6::identity(), Matrix6::zeros());
        if let Some(eigen) = fit.information.try_symmetric_eigen(1e-12, 200) {
            let least = eigen.eigenvalues.min();
            for (&eigenvalue, axis) in
                eigen.eigenvalues.iter().zip(eigen.eigenvectors.column_iter())
            {
                if eigenvalue >= MIN_SUPPORT && eigenvalue > least {
                    null_projector -= axis * axis.transpose();
                    pseudo_inverse += axis * axis.transpose() / eigenvalue;
                }
            }
        }
        Self { null_projector, pseudo_inverse, to_metres }
    }

    /// The degenerate directions, each as near to an axis of the map as it can be.
    pub(super) fn directions(&self) -> Vec<Direction> {
        let mut blocks: [Matrix3<f64>; 2] =
            [0, 3].map(|first| self.null_projector.fixed_view::<3, 3>(first, first).into());
        let mut directions = Vec::new();
        for _ in 0..self.null_projector.trace().round() as usize {
            let is_rotation = blocks[1].trace() > blocks[0].trace();
            let block = &mut blocks[usize::from(is_rotation)];
            let Some(axis) = block.column(block.diagonal().imax()).try_normalize(1e-9) else {
                break;
            };
            let others = Matrix3::identity() - axis * axis.transpose();
            *block = others * *block * others;
            directions.push(Direction { is_rotation, axis });
        }
        directions.sort_by_key(|direction| (direction.is_rotation, direction.axis.iamax()));
        directions
    }

    /// A plan's prior, which keeps the pose at its seed in the degenerate directions.
    pub(super) fn prior_information(&self) -> Sym6 {
        pack(
            &(PRIOR_WEIGHT
                * self
                    .null_projector
                    .component_mul(&(self.to_metres * self.to_metres.transpose()))),
        )
    }

    /// Null-space projection: `pose` ⊞ P (`guess` ⊟ `pose`).
    pub(super) fn remap(&self, pose: &Isometry3<f64>, guess: &Isometry3<f64>) -> Isometry3<f64> {
        let increment_m =
            self.null_projector * boxminus(guess, pose).component_mul(&self.to_metres);
        boxplus(pose, &increment_m.component_div(&self.to_metres))
    }

    /// The covariance of the pivot's pose: σ² G⁺ + floor² I + (100 m)² P, with σ² from the
    /// residuals.
    ///
    /// Noise averages out, but the bias of fitting Gaussians to surfaces does not: hence the floor.
    pub(super) fn covariance(&self, fit: &Fit, resolution_m: f64) -> Matrix6<f64> {
        let noise_m2 = NOISE_SHARE * fit.residual_m2;
        let floor_m = (0.001 * resolution_m).max(0.002);
        let in_metres = noise_m2 * self.pseudo_inverse
            + floor_m * floor_m * Matrix6::identity()
            + UNKNOWN_M * UNKNOWN_M * self.null_projector;
        in_metres.component_div(&(self.to_metres * self.to_metres.transpose()))
    }
}

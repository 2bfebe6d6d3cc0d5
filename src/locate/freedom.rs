//! The directions in which a fit leaves the pose free, and its covariance.

use nalgebra::{Isometry3, Matrix3, Matrix6, UnitQuaternion, Vector3, Vector6};

use super::fit::{Fit, MIN_SUPPORT};
use crate::alignment::Direction;
use crate::ndt::symmetric::{Sym6, pack};

/// The standard deviations of what is not known at all.
const UNKNOWN_M: f64 = 100.0;
const UNKNOWN_RAD: f64 = std::f64::consts::PI;
/// The pose comes from several times as many points as there are probes. Set on simulated scans.
const NOISE_SHARE: f64 = 0.3;
/// How much stiffer than the whole scan a held direction is.
const HOLD: f64 = 100.0;

/// A fit's support, split into what is free and what is held. Turns are arcs, as in [`Fit`].
pub(super) struct Freedom {
    /// Projects a motion onto the free directions.
    free: Matrix6<f64>,
    /// The inverse of the support in the others.
    looseness: Matrix6<f64>,
    /// From metres and radians to metres.
    to_metres: Vector6<f64>,
}

impl Freedom {
    pub(super) fn new(fit: &Fit) -> Self {
        let to_metres = Vector6::from_fn(|axis, _| if axis < 3 { 1.0 } else { fit.arm_m });
        if let Some(factors) = fit.support.cholesky().filter(|_| fit.is_constrained()) {
            return Self { free: Matrix6::zeros(), looseness: factors.inverse(), to_metres };
        }
        let (mut free, mut looseness) = (Matrix6::identity(), Matrix6::zeros());
        if let Some(eigen) = fit.support.try_symmetric_eigen(1e-12, 200) {
            let least = eigen.eigenvalues.min();
            for (&support, axis) in eigen.eigenvalues.iter().zip(eigen.eigenvectors.column_iter()) {
                if support >= MIN_SUPPORT && support > least {
                    free -= axis * axis.transpose();
                    looseness += axis * axis.transpose() / support;
                }
            }
        }
        Self { free, looseness, to_metres }
    }

    /// The free directions, each as near to an axis of the map as it can be.
    pub(super) fn directions(&self) -> Vec<Direction> {
        let mut blocks: [Matrix3<f64>; 2] =
            [0, 3].map(|first| self.free.fixed_view::<3, 3>(first, first).into());
        let mut directions = Vec::new();
        for _ in 0..self.free.trace().round() as usize {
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

    /// A plan's `hold` that keeps the pose from sliding.
    pub(super) fn hold(&self) -> Sym6 {
        pack(&(HOLD * self.free.component_mul(&(self.to_metres * self.to_metres.transpose()))))
    }

    /// `pose`, moved back to `guess` in the free directions only.
    pub(super) fn slid_back(
        &self,
        pose: &Isometry3<f64>,
        guess: &Isometry3<f64>,
    ) -> Isometry3<f64> {
        let motion = (self.free * motion(pose, guess).component_mul(&self.to_metres))
            .component_div(&self.to_metres);
        Isometry3::from_parts(
            (pose.translation.vector + motion.fixed_rows::<3>(0)).into(),
            UnitQuaternion::from_scaled_axis(motion.fixed_rows::<3>(3).into_owned())
                * pose.rotation,
        )
    }

    /// The covariance of the pivot's pose.
    ///
    /// Noise averages out, but the bias of fitting Gaussians to surfaces does not: hence the floor.
    pub(super) fn covariance(&self, fit: &Fit, resolution_m: f64) -> Matrix6<f64> {
        let noise_m2 = NOISE_SHARE * fit.residual_m2;
        let floor_m = (0.001 * resolution_m).max(0.002);
        let in_metres = noise_m2 * self.looseness
            + floor_m * floor_m * Matrix6::identity()
            + UNKNOWN_M * UNKNOWN_M * self.free;
        in_metres.component_div(&(self.to_metres * self.to_metres.transpose()))
    }
}

/// The shift and the turn, along the map's axes, that take one pose to another.
pub(super) fn motion(from: &Isometry3<f64>, to: &Isometry3<f64>) -> Vector6<f64> {
    let shift_m = to.translation.vector - from.translation.vector;
    let turn = (to.rotation * from.rotation.inverse()).scaled_axis();
    Vector6::new(shift_m.x, shift_m.y, shift_m.z, turn.x, turn.y, turn.z)
}

/// The covariance of a pose of which nothing is known.
pub(crate) fn unknown_covariance() -> Matrix6<f64> {
    Matrix6::from_diagonal(&Vector6::from_fn(|axis, _| {
        if axis < 3 { UNKNOWN_M } else { UNKNOWN_RAD }.powi(2)
    }))
}

/// The covariance at a point that lies `offset_m` from the one that it is for.
pub(crate) fn carried(covariance: &Matrix6<f64>, offset_m: &Vector3<f64>) -> Matrix6<f64> {
    let mut jacobian = Matrix6::identity();
    jacobian.fixed_view_mut::<3, 3>(0, 3).copy_from(&-offset_m.cross_matrix());
    let carried = jacobian * covariance * jacobian.transpose();
    0.5 * (carried + carried.transpose())
}

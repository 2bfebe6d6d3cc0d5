//! Degeneracy (localizability) analysis: the motions that a fit leaves unconstrained.
//!
//! The motions that are tested solve G ξ = λ M ξ, where G is the hits' point-to-plane information
//! and M measures how far a motion moves them. So a narrow view's turn about its own points is a
//! motion like any other, wherever the sensor is.

use nalgebra::{Isometry3, Matrix3, Matrix6, Vector6};

use super::evidence::{Evidence, Probes, Support};
use super::parameters::Parameters;
use crate::base::alignment::{Direction, UNKNOWN_M};
use crate::base::se3::{boxminus, boxplus};
use crate::ndt::symmetric::{Sym6, pack};

/// A motion that fewer of 1,024 probes face is degenerate. Edges and corners give 1 or 2.
const MIN_SUPPORT: f64 = 5.0;
/// So is one that leaves the pose more uncertain than a third of what is wrong.
pub(crate) const MAX_SIGMA_M: f64 = 0.17;
pub(crate) const MAX_SIGMA_RAD: f64 = 0.03;
/// The axes that a planar vehicle keeps: z, and the rotations about x and y.
const HELD_AXES: std::ops::Range<usize> = 2..5;
/// Outweighs any scan.
const HELD_WEIGHT: f64 = 1e6;

/// Which axes registration may move.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Freedom {
    pub is_planar: bool,
}

impl Freedom {
    fn held(self) -> Vector6<f64> {
        Vector6::from_fn(|axis, _| f64::from(self.is_planar && HELD_AXES.contains(&axis)))
    }

    /// With zeros in the rows and columns of the axes that are held.
    pub(super) fn masked(self, matrix: &Matrix6<f64>) -> Matrix6<f64> {
        let moves = self.held().map(|held| 1.0 - held);
        matrix.component_mul(&(moves * moves.transpose()))
    }

    /// Evidence beyond any scan's, along the translation that is held.
    pub(super) fn given(self) -> Matrix3<f64> {
        Matrix3::from_diagonal(&(self.held().xyz() * HELD_WEIGHT))
    }

    /// A plan's prior, which keeps those axes at the seed.
    pub(super) fn prior_information(self) -> Sym6 {
        pack(&Matrix6::from_diagonal(&(self.held() * HELD_WEIGHT)))
    }

    /// `pose`, put exactly back at `seed` on those axes.
    pub(super) fn kept(self, pose: &Isometry3<f64>, seed: &Isometry3<f64>) -> Isometry3<f64> {
        let moved = || boxminus(pose, seed).component_mul(&self.held().map(|held| 1.0 - held));
        if self.is_planar { boxplus(seed, &moved()) } else { *pose }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Degeneracy {
    freedom: Freedom,
    /// P: projects an increment in metres onto the degenerate motions.
    null_projector: Matrix6<f64>,
    /// Scales an increment from metres and radians to metres, by the hits' RMS lever arm.
    to_metres: Vector6<f64>,
    /// The principal motions as columns, and the hits that face each. One that is held or degenerate
    /// is zero.
    pub motions: Matrix6<f64>,
    pub supports: [Support; 6],
    pub weakest_support: f64,
    /// The column of the motion that has it.
    weakest: usize,
}

impl Degeneracy {
    /// `scale` brings a count to that of 1,024 probes.
    pub(super) fn new(
        probes: &Probes<'_>,
        evidence: &Evidence,
        scale: f64,
        freedom: Freedom,
    ) -> Self {
        let arm_m = (0.5 * evidence.metric.fixed_view::<3, 3>(3, 3).trace()).sqrt();
        let to_metres = Vector6::from_fn(|axis, _| if axis < 3 { 1.0 } else { arm_m });
        let mut found = Self {
            freedom,
            null_projector: freedom.masked(&Matrix6::identity()),
            to_metres,
            motions: Matrix6::zeros(),
            supports: Default::default(),
            weakest_support: 0.0,
            weakest: 0,
        };
        let held = Matrix6::from_diagonal(&freedom.held());
        let factors = (freedom.masked(&evidence.metric) + held).cholesky();
        let Some(whiten) =
            factors.and_then(|it| it.l().solve_lower_triangular(&Matrix6::identity()))
        else {
            return found;
        };
        let whitened = whiten
            * (freedom.masked(&evidence.information) + HELD_WEIGHT * held)
            * whiten.transpose();
        let Some(eigen) = whitened.try_symmetric_eigen(1e-10, 200) else { return found };
        found.motions = whiten.transpose() * eigen.eigenvectors;
        found.supports = probes.supports(&found.motions);
        (found.null_projector, found.weakest_support) = (Matrix6::zeros(), f64::INFINITY);
        for index in 0..6 {
            if eigen.eigenvalues[index] > 0.5 * HELD_WEIGHT {
                found.motions.column_mut(index).fill(0.0);
                continue;
            }
            let (motion, support) =
                (found.motions.column(index), scale * found.supports[index].count);
            if support < found.weakest_support {
                (found.weakest_support, found.weakest) = (support, index);
            }
            // A far wall or a blurred one can face a motion, and still leave the sensor loose.
            let sigma = found.supports[index].variance_m2(&Parameters::FITTED).sqrt();
            let is_loose = sigma * motion.fixed_rows::<3>(0).norm() > MAX_SIGMA_M
                || sigma * motion.fixed_rows::<3>(3).norm() > MAX_SIGMA_RAD;
            if support < MIN_SUPPORT || is_loose {
                found.free(index);
            }
        }
        found
    }

    /// Moves a principal motion into the null space, by Gram-Schmidt.
    fn free(&mut self, index: usize) {
        let motion_m = self.motions.column(index).component_mul(&self.to_metres);
        let new = (motion_m - self.null_projector * motion_m).normalize();
        self.null_projector += new * new.transpose();
        self.motions.column_mut(index).fill(0.0);
    }

    /// For a fit that is not yet degenerate.
    pub(super) fn free_weakest(&mut self) {
        self.free(self.weakest);
    }

    pub(super) fn is_degenerate(&self) -> bool {
        self.null_projector.trace() > 0.5
    }

    /// The increment along the motion with the least support that is just `limits` long, in metres or
    /// else in radians.
    pub(super) fn weakest_step(&self, limits: [f64; 2]) -> Vector6<f64> {
        let motion = self.motions.column(self.weakest);
        let share = |part: usize| motion.fixed_rows::<3>(3 * part).norm() / limits[part];
        motion / share(0).max(share(1)).max(f64::MIN_POSITIVE)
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

    /// The same with the held axes as degenerate ones.
    pub(super) fn with_held_axes(&self) -> Self {
        let held = Matrix6::from_diagonal(&self.freedom.held());
        Self { null_projector: self.null_projector + held, ..self.clone() }
    }

    /// Solution remapping: `pose` ⊞ P (`guess` ⊟ `pose`).
    pub(super) fn remap(&self, pose: &Isometry3<f64>, guess: &Isometry3<f64>) -> Isometry3<f64> {
        if !self.is_degenerate() {
            return *pose;
        }
        let increment_m =
            self.null_projector * boxminus(guess, pose).component_mul(&self.to_metres);
        boxplus(pose, &increment_m.component_div(&self.to_metres))
    }

    /// The covariance that the degenerate directions add: (100 m)² P.
    pub(super) fn covariance(&self) -> Matrix6<f64> {
        let in_metres = UNKNOWN_M * UNKNOWN_M * self.null_projector;
        in_metres.component_div(&(self.to_metres * self.to_metres.transpose()))
    }
}

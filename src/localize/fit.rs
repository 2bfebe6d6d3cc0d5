//! The fit at one pose, taken by itself: the last point-to-plane steps, and what the probes then say.

use nalgebra::{Matrix3, Matrix6, Vector6};

use super::degeneracy::{Degeneracy, Freedom};
use super::evidence::{NormalEquations, Probes};
use super::parameters::Parameters;
use crate::base::alignment::Measures;

/// The probes of a first look. Sums over more are scaled to this many, so that scores compare.
pub(super) const PROBES: u32 = 1024;
/// Added for and against in every direction, so that the agreement is even where no probe faces.
const PSEUDO_COUNT: f64 = 4.0;
/// What a miss in front of a surface counts against one behind it: new things are common.
const IN_FRONT_WEIGHT: f64 = 0.5;
/// A wrong optimum seldom has this much agreement, unless the place repeats.
const CLEAR_AGREEMENT: f64 = 0.72;
/// Even a perfect scan leaves about this share unexplained, and any pose has as many inliers.
const LEAST_SHARE: f64 = 0.01;
/// The robust kernel's widths at each step, in σ, for probes in front of a surface and behind it.
pub(super) type Steps = &'static [[f32; 2]];
/// To the nearest optimum.
pub(super) const NARROW: Steps = &[[3.5, 3.5], [2.0, 2.0]];
/// Graduated non-convexity, which leaves an optimum that has the wrong face of a wall. Rain and new
/// things lie in front of surfaces, so that side pulls less.
pub(super) const WIDE: Steps = &[[8.0, 30.0], [6.0, 16.0], [4.0, 8.0], [2.5, 4.0], [2.0, 2.0]];
/// σ² is scaled by this share of the residuals' mean square, if that widens it.
const ADAPTATION: f32 = 0.7;

#[derive(Clone, Debug)]
pub(super) struct Fit {
    pub measures: Measures,
    /// The share of the probes that are misses or unmapped.
    pub unexplained: f64,
    pub degeneracy: Degeneracy,
    /// How far the steps have moved the hits, RMS.
    pub moved_m: f64,
}

impl Fit {
    /// Takes Gauss-Newton steps with the correspondences fixed, and adds them to the increment.
    pub(super) fn new(probes: &mut Probes<'_>, freedom: Freedom, steps: Steps) -> Self {
        let mut last = None;
        for &widths in steps {
            let equations = probes.normal_equations(widths);
            probes.increment -= solve(&equations, freedom);
            last = Some(equations);
        }
        let equations = last.unwrap_or_else(|| probes.normal_equations(NARROW[0]));
        probes.variance_scale = (ADAPTATION * equations.mean_square).max(1.0);

        let evidence = probes.evidence();
        let scale = f64::from(PROBES) / evidence.probe_count.max(PROBES.into());
        let degeneracy = Degeneracy::new(probes, &evidence, scale, freedom);
        let misses = evidence.behind + IN_FRONT_WEIGHT * evidence.in_front;
        let unmapped = Matrix3::identity() * (evidence.unmapped_count / 3.0);
        let share = |against: Matrix3<f64>| {
            least_share(scale * evidence.hits + freedom.given(), scale * against)
        };
        let per_probe = 1.0 / evidence.probe_count.max(1.0);
        let measures = Measures {
            inlier_share: evidence.hit_count * per_probe,
            weakest_share: share(evidence.behind + evidence.in_front + unmapped),
            agreement: share(misses),
            see_through_share: evidence.behind_count * per_probe,
            weakest_support: degeneracy.weakest_support,
        };
        let xi = probes.increment;
        let moved_m = xi.dot(&(evidence.metric * xi)).max(0.0).sqrt();
        Self {
            measures,
            unexplained: (evidence.miss_count + evidence.unmapped_count) * per_probe,
            degeneracy,
            moved_m,
        }
    }

    /// The log odds that the pose is right, but for a constant.
    pub(super) fn score(&self, parameters: &Parameters) -> f64 {
        let Measures { inlier_share, agreement, .. } = self.measures;
        parameters.agreement_weight * (agreement / (1.0 - agreement)).ln()
            - parameters.inlier_weight * (1.0 - inlier_share)
            - parameters.unexplained_weight * (self.unexplained + LEAST_SHARE).ln()
    }

    /// The score, with the inlier ratio on a logarithmic scale. How much of a scan the map covers says
    /// little of one pose, but of two, the one with half as many inliers is far less likely.
    /// Below chance it falls faster, so that a bad fit does not outweigh a fair one by its prior.
    pub(super) fn log_likelihood(&self, parameters: &Parameters) -> f64 {
        let (score, share) = (self.score(parameters), self.measures.inlier_share);
        score + parameters.inlier_weight * (share.max(LEAST_SHARE).ln() + 1.0 - share)
            - 0.5 * (parameters.chance_score - score).max(0.0)
    }

    /// Whether only a look-alike could be its rival, so that no nearer optimum need be sought.
    pub(super) fn is_clear(&self, parameters: &Parameters) -> bool {
        self.measures.agreement >= CLEAR_AGREEMENT
            && self.score(parameters) >= parameters.chance_score + parameters.rival_margin
    }

    /// The greatest σ of a principal motion that is constrained.
    pub(super) fn sigma_m(&self, parameters: &Parameters) -> f64 {
        let Degeneracy { motions, supports, .. } = &self.degeneracy;
        let moves =
            supports.iter().zip(motions.column_iter()).filter(|(_, motion)| motion.amax() > 0.0);
        moves.map(|(support, _)| support.variance_m2(parameters)).fold(0.0, f64::max).sqrt()
    }

    /// The principal motions whose σ is over a `share` of `limits`, in metres or else in radians, each
    /// as the increment that is just that long.
    pub(super) fn loose_steps(
        &self,
        limits: [f64; 2],
        share: f64,
        parameters: &Parameters,
    ) -> Vec<Vector6<f64>> {
        let Degeneracy { motions, supports, .. } = &self.degeneracy;
        let steps = supports.iter().zip(motions.column_iter()).filter_map(|(support, motion)| {
            let part = |part: usize| motion.fixed_rows::<3>(3 * part).norm() / limits[part];
            let length = part(0).max(part(1));
            (length * support.variance_m2(parameters).sqrt() > share).then(|| motion / length)
        });
        steps.collect()
    }

    /// Of the pivot's pose, in the directions that are constrained.
    pub(super) fn covariance(&self, parameters: &Parameters) -> Matrix6<f64> {
        let Degeneracy { motions, supports, .. } = &self.degeneracy;
        let variances_m2 = supports.map(|support| support.variance_m2(parameters));
        motions * Matrix6::from_diagonal(&variances_m2.into()) * motions.transpose()
    }
}

/// (A + λD)⁻¹ g on the axes that may move. The damping is that of one probe, so that noise cannot
/// carry the pose far in a degenerate direction.
fn solve(equations: &NormalEquations, freedom: Freedom) -> Vector6<f64> {
    let a = &equations.information;
    let mut damped = freedom.masked(a);
    for first in [0, 3] {
        let trace = a.fixed_view::<3, 3>(first, first).trace();
        // A rotation about the sensor is nearly a translation of a narrow view, so it gets less.
        let damping = if first == 0 { 1.0 } else { 0.1 } * trace / (equations.count + 1.0);
        (first..first + 3).for_each(|axis| damped[(axis, axis)] += damping);
    }
    let gradient = freedom.masked(&Matrix6::identity()) * equations.gradient;
    damped.cholesky().map_or(Vector6::zeros(), |factors| factors.solve(&gradient))
}

/// The least over all directions v of vᵀ(G + pI)v / vᵀ(G + B + 2pI)v: a generalized eigenvalue.
fn least_share(hits: Matrix3<f64>, against: Matrix3<f64>) -> f64 {
    let pseudo = Matrix3::identity() * PSEUDO_COUNT;
    let whiten = (hits + against + 2.0 * pseudo).cholesky().and_then(|all| all.l().try_inverse());
    let whitened = whiten.map(|whiten| whiten * (hits + pseudo) * whiten.transpose());
    let eigen = whitened.and_then(|whitened| whitened.try_symmetric_eigen(1e-9, 100));
    eigen.map_or(0.0, |eigen| eigen.eigenvalues.min()).clamp(1e-6, 1.0 - 1e-6)
}

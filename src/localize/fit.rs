//! The fit at one pose, taken by itself: the last point-to-plane steps, and what the probes then say.

use nalgebra::{Matrix3, Matrix6, Vector3, Vector6};

use super::degeneracy::{Degeneracy, Freedom};
use super::evidence::{NormalEquations, Probes};
use super::parameters::Parameters;
use crate::base::alignment::Measures;

/// The probes of a first look. Sums over more are scaled to this many, so that scores compare.
pub(super) const PROBES: u32 = 1024;
/// Added for and against in every direction, so that the agreement is even where no probe faces.
const PSEUDO_COUNT: f64 = 6.0;
/// What a miss in front of a surface counts against one behind it: new things are common.
const IN_FRONT_WEIGHT: f64 = 0.45;
/// The robust kernel's width at each step, in σ.
const WIDTHS: [f32; 3] = [4.0, 2.5, 2.0];
/// σ² is scaled by this share of the residuals' mean square, if that widens it.
const ADAPTATION: f32 = 0.7;

#[derive(Clone, Debug)]
pub(super) struct Fit {
    pub measures: Measures,
    pub degeneracy: Degeneracy,
    /// The two parts of the covariance: what noise leaves, and an error that all probes share.
    noise: Matrix6<f64>,
    bias: Matrix6<f64>,
    /// How far the steps have moved the hits, RMS.
    pub moved_m: f64,
    /// A principal axis of the hits' normals across the map. Structure repeats along it or across it.
    pub wall_axis: Vector3<f64>,
}

impl Fit {
    /// Takes Gauss-Newton steps with the correspondences fixed, unless the pose is only judged.
    /// They are added to the increment of `probes`.
    pub(super) fn new(probes: &mut Probes<'_>, freedom: Freedom, may_move: bool) -> Self {
        let mut step = |width| {
            let equations = probes.normal_equations(width);
            let inverse = damped_inverse(&equations, freedom);
            if may_move {
                probes.increment -= inverse * equations.gradient;
            }
            (equations, inverse)
        };
        let [.., (equations, inverse)] = WIDTHS.map(&mut step);
        probes.variance_scale = (ADAPTATION * equations.mean_square).max(1.0);

        let evidence = probes.evidence();
        let scale = f64::from(PROBES) / evidence.probe_count.max(PROBES.into());
        let support = |motion: &Vector6<f64>| scale * probes.support(motion);
        let degeneracy =
            Degeneracy::new(&(scale * evidence.hits), &evidence.metric, freedom, support);

        // In a degenerate direction nothing is for the pose, and nothing is held against it.
        let hits = evidence.hits.fixed_view::<3, 3>(0, 0).into_owned();
        let misses = evidence.behind + IN_FRONT_WEIGHT * evidence.in_front;
        let unmapped = Matrix3::identity() * (evidence.unmapped_count / 3.0);
        let share = |against: Matrix3<f64>| {
            let [hits, against] =
                [hits, against].map(|sum| scale * degeneracy.constrained_part(&sum));
            least_share(hits + degeneracy.given_translations(), against)
        };
        let per_probe = 1.0 / evidence.probe_count.max(1.0);
        let measures = Measures {
            inlier_share: evidence.hit_count * per_probe,
            weakest_share: share(evidence.behind + evidence.in_front + unmapped),
            agreement: share(misses),
            see_through_share: evidence.behind_count * per_probe,
            weakest_support: degeneracy.weakest_support,
        };
        let (xi, cost) = (probes.increment, equations.cost.max(f64::MIN_POSITIVE));
        let moved_m = xi.dot(&(evidence.metric * xi)).max(0.0).sqrt();
        let wall_rad = 0.5 * (2.0 * hits[(0, 1)]).atan2(hits[(0, 0)] - hits[(1, 1)]);
        let spread = degeneracy.inverse_metric;
        Self {
            measures,
            degeneracy,
            noise: inverse * (cost / equations.count.max(1.0)),
            bias: spread * (cost / equations.weight.max(1e-30)),
            moved_m,
            wall_axis: Vector3::new(wall_rad.cos(), wall_rad.sin(), 0.0),
        }
    }

    /// The log odds that the pose is right, but for a constant.
    pub(super) fn score(&self, parameters: &Parameters) -> f64 {
        let Measures { inlier_share, agreement, weakest_support, .. } = self.measures;
        parameters.agreement_weight * (agreement / (1.0 - agreement)).ln()
            + parameters.support_weight * weakest_support.ln_1p()
            + parameters.inlier_weight * inlier_share.max(1e-9).ln()
    }

    /// Of the pivot's pose, in the directions that are constrained.
    pub(super) fn covariance(&self, parameters: &Parameters) -> Matrix6<f64> {
        parameters.noise_factor * self.noise + parameters.bias_share * self.bias
    }
}

/// (A + λD)⁻¹ on the axes that may move. The damping is that of one probe, so that noise cannot
/// carry the pose far in a degenerate direction.
fn damped_inverse(equations: &NormalEquations, freedom: Freedom) -> Matrix6<f64> {
    let a = &equations.information;
    let mut damped = freedom.masked(a);
    for first in [0, 3] {
        let trace = a.fixed_view::<3, 3>(first, first).trace();
        // A rotation about the sensor is nearly a translation of a narrow view, so it gets less.
        let damping = if first == 0 { 1.0 } else { 0.1 } * trace / (equations.count + 1.0);
        (first..first + 3).for_each(|axis| damped[(axis, axis)] += damping);
    }
    damped.cholesky().map_or(Matrix6::zeros(), |factors| freedom.masked(&factors.inverse()))
}

/// The least over all directions v of vᵀ(G + pI)v / vᵀ(G + B + 2pI)v: a generalized eigenvalue.
fn least_share(hits: Matrix3<f64>, against: Matrix3<f64>) -> f64 {
    let pseudo = Matrix3::identity() * PSEUDO_COUNT;
    let whiten = (hits + against + 2.0 * pseudo).cholesky().and_then(|all| all.l().try_inverse());
    let whitened = whiten.map(|whiten| whiten * (hits + pseudo) * whiten.transpose());
    let eigen = whitened.and_then(|whitened| whitened.try_symmetric_eigen(1e-9, 100));
    eigen.map_or(0.0, |eigen| eigen.eigenvalues.min()).clamp(1e-6, 1.0 - 1e-6)
}

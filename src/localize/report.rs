//! From a verdict to the caller's result: the pose in the scan's frame, its covariance, and words.

use std::borrow::Cow;

use nalgebra::{Isometry3, Matrix6, Translation3, Vector3};

use super::degeneracy::Degeneracy;
use super::hypothesis::Hypothesis;
use super::parameters::Parameters;
use super::verdict::{Trial, Verdict};
use crate::base::alignment::{Alignment, Measures, ReasonCode, Status};
use crate::base::config::Backend;
use crate::base::se3::{boxminus, transform_covariance};

/// The σ of a planar vehicle's z, roll and pitch, which the caller vouches for, and the least of any.
const LEAST_SIGMA: f64 = 1e-5;

/// What a result needs besides the trial.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Context {
    pub pivot_m: Vector3<f64>,
    pub backend: Backend,
    pub max_iterations: u32,
}

impl Context {
    /// `map_from_scan`, from the pivot's pose.
    pub(super) fn in_scan(&self, map_from_pivot: &Isometry3<f64>) -> Isometry3<f64> {
        map_from_pivot * Translation3::from(-self.pivot_m)
    }
}

impl Trial {
    pub(crate) fn alignment(&self, context: Context, parameters: &Parameters) -> Alignment {
        self.report(self.decide(parameters), context, parameters)
    }

    /// With the axes that a flat scan cannot tell.
    pub(super) fn degeneracy<'a>(&self, it: &'a Hypothesis) -> Cow<'a, Degeneracy> {
        match self.lacks_height {
            true => Cow::Owned(it.fit.degeneracy.with_held_axes()),
            false => Cow::Borrowed(&it.fit.degeneracy),
        }
    }

    pub(super) fn held_covariance(&self, it: &Hypothesis, parameters: &Parameters) -> Matrix6<f64> {
        it.fit.covariance(parameters) + Matrix6::identity() * LEAST_SIGMA.powi(2)
    }

    pub(super) fn report(
        &self,
        verdict: Verdict<'_>,
        context: Context,
        parameters: &Parameters,
    ) -> Alignment {
        let Verdict { best, rival, refusal } = verdict;
        let best = &*best;
        let is_lost = refusal.is_some_and(|code| code.status() == Status::Lost);
        // The prior is in the weights, so even a lost pose is near the guess.
        let shown = self.judged.as_ref().unwrap_or(best);
        let pose = if is_lost || self.judged.is_some() {
            shown.map_from_pivot
        } else {
            self.nearest_pose(best)
        };
        let mut alignment = Alignment {
            measures: shown.fit.measures,
            converged: shown.is_settled(self.resolution_m)
                && shown.fit.measures.inlier_share > 0.0
                && shown.iterations < context.max_iterations,
            iterations: shown.iterations,
            restarts: self.restarts,
            ..Alignment::unknown(context.in_scan(&pose), context.backend)
        };
        if !is_lost {
            let free = self.degeneracy(best);
            // The truth may as well be at the rival, or at the optimum near a judged guess.
            let others = rival.into_iter().chain(self.judged.as_ref().map(|_| best));
            let increments = others.map(|other| boxminus(&other.map_from_pivot, &pose));
            let covariance = self.held_covariance(best, parameters)
                + free.covariance()
                + increments.map(|xi| xi * xi.transpose()).sum::<Matrix6<f64>>();
            let offset_m = alignment.map_from_scan.translation.vector - pose.translation.vector;
            alignment.covariance = transform_covariance(&covariance, &offset_m);
            alignment.unconstrained = free.directions();
            alignment.rival = rival.map(|rival| context.in_scan(&rival.map_from_pivot));
        }
        match refusal {
            Some(code) => {
                alignment.refuse(code, self.explain(code, &alignment, &pose, best, rival))
            }
            None => alignment.status = Status::Localized,
        }
        alignment
    }

    fn explain(
        &self,
        code: ReasonCode,
        alignment: &Alignment,
        pose: &Isometry3<f64>,
        best: &Hypothesis,
        rival: Option<&Hypothesis>,
    ) -> String {
        let away = |from: &Isometry3<f64>, to: &Hypothesis| {
            let xi = boxminus(&to.map_from_pivot, from);
            let (off_m, off_rad) = (xi.fixed_rows::<3>(0).norm(), xi.fixed_rows::<3>(3).norm());
            format!("{off_m:.1} m and {:.0}° away", off_rad.to_degrees())
        };
        match code {
            ReasonCode::Rival => format!(
                "another pose fits as well, {}; give a closer guess (`guess_covariance`) or a \
                 smaller search radius, or move to where the places differ",
                away(pose, rival.unwrap_or(best))
            ),
            ReasonCode::Unconstrained => {
                let names: Vec<_> =
                    alignment.unconstrained.iter().map(ToString::to_string).collect();
                let remedy = match self.lacks_height {
                    true => "it is flat, so say that the vehicle is planar (`planar`)",
                    false => "rely on odometry there until more comes into view",
                };
                format!("nothing in the scan holds the pose {}; {remedy}", names.join(", "))
            }
            ReasonCode::NotConverged => {
                format!("the scan fits better {}; allow more iterations", away(pose, best))
            }
            ReasonCode::OutsidePrior => format!(
                "the scan fits only {}, which the guess's covariance or the search radius rules \
                 out; widen that, or give a better guess",
                away(&self.prior.centre, best)
            ),
            ReasonCode::CutShort => "the restart or time limit left no room to rule out other \
                                     poses; allow more, or narrow the guess or the search"
                .into(),
            _ => format!(
                "{}; give a better guess or a search radius, and check that the scan is of this map",
                describe_misfit(&alignment.measures)
            ),
        }
    }
}

fn describe_misfit(measures: &Measures) -> String {
    let inliers = (100.0 * measures.inlier_share).round();
    if measures.inlier_share == 0.0 {
        "no point of the scan lies on the map".into()
    } else if measures.inlier_share < 0.5 {
        format!("only {inliers}% of the scan lies on the map")
    } else {
        format!("{inliers}% of the scan lies on the map, but a wrong pose could fit as well")
    }
}

//! The verdict: the one function that turns hypotheses and a prior into a status.
//!
//! A hypothesis has a score s, the log odds from its fit, and a weight s - surprise, its log
//! posterior. The heaviest is the answer. It must beat chance, lead every other by a margin, and be
//! constrained in every direction.

use nalgebra::Isometry3;

use super::hypothesis::{Hypothesis, are_distinct};
use super::parameters::Parameters;
use super::prior::Prior;
use crate::base::alignment::ReasonCode;

/// All that is known of one scan.
#[derive(Clone, Debug)]
pub(crate) struct Trial {
    pub(super) prior: Prior,
    pub(super) resolution_m: f64,
    /// Never empty.
    pub(super) hypotheses: Vec<Hypothesis>,
    /// The initial guess with its own fit, if it is only to be judged.
    pub(super) judged: Option<Hypothesis>,
    /// Whether the hypotheses' NDT scores are still those of a stage on all points.
    pub(super) has_full_scores: bool,
    /// Whether a limit left seeds untried.
    pub(super) is_cut_short: bool,
    /// Whether the scan cannot tell z, roll and pitch, and the caller has not vouched for them.
    pub(super) lacks_height: bool,
    pub(super) restarts: u32,
}

pub(super) struct Verdict<'a> {
    pub best: &'a Hypothesis,
    pub rival: Option<&'a Hypothesis>,
    /// None if the pose is localized.
    pub refusal: Option<ReasonCode>,
}

impl Trial {
    /// Along its degenerate directions a hypothesis is as near to the guess as it likes.
    pub(super) fn nearest_pose(&self, hypothesis: &Hypothesis) -> Isometry3<f64> {
        match self.prior.has_guess() {
            true => hypothesis.fit.degeneracy.remap(&hypothesis.map_from_pivot, &self.prior.centre),
            false => hypothesis.map_from_pivot,
        }
    }

    pub(super) fn weight(&self, hypothesis: &Hypothesis, parameters: &Parameters) -> f64 {
        hypothesis.fit.score(parameters)
            - self.prior.surprise(&hypothesis.map_from_pivot, parameters)
    }

    /// The first of the heaviest of `hypotheses`, and its weight.
    fn heaviest<'a>(
        &self,
        hypotheses: impl Iterator<Item = &'a Hypothesis>,
        parameters: &Parameters,
    ) -> Option<(&'a Hypothesis, f64)> {
        let weighed =
            hypotheses.map(|hypothesis| (hypothesis, self.weight(hypothesis, parameters)));
        weighed.reduce(|best, next| if next.1 > best.1 { next } else { best })
    }

    pub(super) fn best(&self, parameters: &Parameters) -> &Hypothesis {
        self.heaviest(self.hypotheses.iter(), parameters)
            .map_or(&self.hypotheses[0], |(best, _)| best)
    }

    /// The score that a wrong pose could have. A degenerate one claims less, and its agreement is
    /// at best even.
    pub(super) fn chance(&self, hypothesis: &Hypothesis, parameters: &Parameters) -> f64 {
        parameters.chance_score
            + parameters.chance_growth * self.prior.ln_places(&hypothesis.map_from_pivot)
            - f64::from(hypothesis.fit.degeneracy.is_degenerate()) * 0.5 * parameters.rival_margin
    }

    /// The indices of the distinct hypotheses that a closer look could make the best or its rival,
    /// heaviest first. There is at least one.
    pub(super) fn contenders(&self, parameters: &Parameters) -> Vec<usize> {
        let poses: Vec<_> = self.hypotheses.iter().map(|it| self.nearest_pose(it)).collect();
        let weight = |index: usize| {
            self.hypotheses[index].fit.score(parameters)
                - self.prior.surprise(&poses[index], parameters)
        };
        let mut order: Vec<_> = (0..poses.len()).map(|index| (weight(index), index)).collect();
        order.sort_by(|a, b| b.0.total_cmp(&a.0));
        let least = order[0].0 - 1.5 * parameters.rival_margin;
        let mut contenders: Vec<usize> = Vec::new();
        for (_, index) in order.into_iter().filter(|(weight, _)| *weight >= least) {
            if contenders
                .iter()
                .all(|&known| are_distinct(&poses[known], &poses[index], self.resolution_m))
            {
                contenders.push(index);
            }
        }
        contenders
    }

    /// The best pose and the refusal alone.
    #[cfg(feature = "sim")]
    pub(crate) fn outcome(&self, parameters: &Parameters) -> (Isometry3<f64>, Option<ReasonCode>) {
        let Verdict { best, refusal, .. } = self.decide(parameters);
        (best.map_from_pivot, refusal)
    }

    pub(super) fn decide(&self, parameters: &Parameters) -> Verdict<'_> {
        let best = self.best(parameters);
        let (score, weight) = (best.fit.score(parameters), self.weight(best, parameters));
        let is_degenerate = best.fit.degeneracy.is_degenerate() || self.lacks_height;
        let is_other = |it: &&Hypothesis| best.excludes(&it.map_from_pivot, self.prior.unit_m);
        let rival = self.heaviest(self.hypotheses.iter().filter(is_other), parameters);
        let rival = rival.filter(|(_, other)| weight - other < parameters.rival_margin);
        let needs_no_look =
            self.prior.is_narrow() && (score >= parameters.clear_score || is_degenerate);

        let refusal = if best.fit.measures.inlier_share == 0.0 {
            Some(ReasonCode::NoOverlap)
        } else if self.is_cut_short && !needs_no_look {
            Some(ReasonCode::CutShort)
        } else if score < self.chance(best, parameters) {
            Some(ReasonCode::PoorFit)
        } else if weight == f64::NEG_INFINITY {
            Some(ReasonCode::OutsidePrior)
        } else if self.judged.as_ref().is_some_and(|guess| is_other(&guess)) {
            Some(ReasonCode::NotConverged)
        } else if is_degenerate {
            Some(ReasonCode::Unconstrained)
        } else {
            rival.map(|_| ReasonCode::Rival)
        };
        Verdict { best, rival: rival.map(|(rival, _)| rival), refusal }
    }
}

impl Trial {
    // TEMP
    pub(crate) fn rows(&self) -> Vec<(Isometry3<f64>, [f64; 9])> {
        self.hypotheses
            .iter()
            .map(|h| {
                let m = h.fit.measures;
                let p = Parameters { tail_surprise: 1e9, ..Parameters::FITTED };
                (
                    h.map_from_pivot,
                    [
                        m.agreement,
                        m.weakest_support,
                        m.inlier_share,
                        h.fit.unexplained,
                        h.fit.sigma_m(&p),
                        h.fit.degeneracy.directions().len() as f64,
                        self.prior.surprise(&h.map_from_pivot, &p).min(1e5),
                        self.prior.steps_squared(&h.map_from_pivot),
                        self.prior.ln_places(&h.map_from_pivot),
                    ],
                )
            })
            .collect()
    }
}

impl Trial {
    // TEMP
    pub(crate) fn cov(&self) -> Vec<f64> {
        let d = &self.best(&Parameters::FITTED).fit.degeneracy;
        d.motions
            .iter()
            .copied()
            .chain(d.supports.iter().flat_map(|s| [s.count, s.residual_m2, s.thickness_m2]))
            .chain([self.resolution_m])
            .collect()
    }
}

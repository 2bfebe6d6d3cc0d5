//! The verdict: the one function that turns hypotheses and a prior into a status.
//!
//! A hypothesis has a *score*, the log odds from its fit, and a *weight*, which is that less the
//! prior's surprise. The heaviest is the answer. It must beat chance, lead every other by a margin,
//! and be constrained in every direction.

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
    /// Whether a limit left seeds untried.
    pub(super) is_cut_short: bool,
    /// Whether the scan cannot tell z, roll and pitch, and the caller has not vouched for them.
    pub(super) lacks_height: bool,
    pub(super) restarts: u32,
}

pub(crate) struct Verdict<'a> {
    pub(crate) best: &'a Hypothesis,
    pub(super) rival: Option<&'a Hypothesis>,
    /// None if the pose is localized.
    pub refusal: Option<ReasonCode>,
    /// By how much the best beats chance, and by how much its lead exceeds the margin.
    pub over_chance: f64,
    pub over_margin: f64,
}

impl Trial {
    pub(crate) fn decide(&self, parameters: &Parameters) -> Verdict<'_> {
        let ranked = self.ranked(|it| self.weight(it, parameters));
        let (weight, best) = (ranked[0].0, &self.hypotheses[ranked[0].1]);
        let is_other = |other: &Hypothesis| best.excludes(&other.map_from_pivot, self.prior.unit_m);
        let next = ranked[1..].iter().find(|(_, index)| is_other(&self.hypotheses[*index]));
        let ln_places = self.prior.ln_places(&best.map_from_pivot);
        let is_degenerate = best.is_degenerate() || self.lacks_height;

        // A degenerate pose claims less, and its agreement is at best even.
        let allowance = if is_degenerate { 0.5 * parameters.rival_margin } else { 0.0 };
        let over_chance = best.fit.score(parameters) + allowance - parameters.chance(ln_places);
        let lead = next.map_or(f64::INFINITY, |(other, _)| weight - other);
        let over_margin = lead - parameters.margin(ln_places);
        let rival = next.filter(|_| over_margin < 0.0).map(|(_, index)| &self.hypotheses[*index]);
        let needs_no_look =
            self.prior.is_narrow() && (best.fit.is_clear(parameters) || is_degenerate);

        let refusal = if best.fit.measures.inlier_share == 0.0 && !self.is_cut_short {
            Some(ReasonCode::NoOverlap)
        } else if self.is_cut_short && !needs_no_look {
            Some(ReasonCode::CutShort)
        } else if over_chance < 0.0 || weight.is_nan() {
            Some(ReasonCode::PoorFit)
        } else if weight == f64::NEG_INFINITY {
            Some(ReasonCode::OutsidePrior)
        } else if self.judged.as_ref().is_some_and(is_other) {
            Some(ReasonCode::NotConverged)
        } else if is_degenerate {
            Some(ReasonCode::Unconstrained)
        } else {
            rival.map(|_| ReasonCode::Rival)
        };
        Verdict { best, rival, refusal, over_chance, over_margin }
    }

    /// The log posterior, but for a constant.
    pub(super) fn weight(&self, hypothesis: &Hypothesis, parameters: &Parameters) -> f64 {
        hypothesis.fit.log_likelihood(parameters)
            - self.prior.surprise(&hypothesis.map_from_pivot, parameters)
    }

    /// Each hypothesis's weight and index, heaviest first. Equal ones keep their order.
    fn ranked(&self, weight: impl Fn(&Hypothesis) -> f64) -> Vec<(f64, usize)> {
        let mut ranked: Vec<_> = self.hypotheses.iter().map(weight).zip(0..).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked
    }

    pub(super) fn best(&self, parameters: &Parameters) -> &Hypothesis {
        &self.hypotheses[self.ranked(|it| self.weight(it, parameters))[0].1]
    }

    /// Along its degenerate directions a hypothesis is as near to the guess as it likes.
    pub(super) fn nearest_pose(&self, hypothesis: &Hypothesis) -> Isometry3<f64> {
        match self.prior.has_guess() {
            true => hypothesis.fit.degeneracy.remap(&hypothesis.map_from_pivot, &self.prior.centre),
            false => hypothesis.map_from_pivot,
        }
    }

    /// The distinct hypotheses that a closer look could make the best or its rival, heaviest first,
    /// each with its [`nearest_pose`](Self::nearest_pose).
    pub(super) fn contenders(&self, parameters: &Parameters) -> Vec<(&Hypothesis, Isometry3<f64>)> {
        let ranked = self.ranked(|it| {
            it.fit.log_likelihood(parameters)
                - self.prior.surprise(&self.nearest_pose(it), parameters)
        });
        let least = ranked[0].0 - 1.25 * parameters.widest_margin();
        let mut contenders = Vec::new();
        for (_, index) in
            ranked.into_iter().take_while(|(weight, _)| weight.total_cmp(&least).is_ge())
        {
            let (hypothesis, pose) =
                (&self.hypotheses[index], self.nearest_pose(&self.hypotheses[index]));
            if contenders.iter().all(|(_, known)| are_distinct(known, &pose, self.resolution_m)) {
                contenders.push((hypothesis, pose));
            }
        }
        contenders
    }
}

//! The verdict: the one function that turns hypotheses and a prior into a status.
//!
//! A hypothesis has a *score*, the log odds from its fit, and a *weight*, its log likelihood less the
//! prior's surprise. The heaviest is the answer. Its score must beat chance, its weight must lead
//! every other by a margin, and it must be constrained in every direction.

use std::borrow::Cow;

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
    pub(crate) best: Cow<'a, Hypothesis>,
    pub(super) rival: Option<&'a Hypothesis>,
    /// None if the pose is localized.
    pub refusal: Option<ReasonCode>,
}

impl Trial {
    pub(crate) fn decide(&self, parameters: &Parameters) -> Verdict<'_> {
        let ranked = self.ranked(|it| self.weight(it, parameters));
        let (weight, mut best) = (ranked[0].0, Cow::Borrowed(&self.hypotheses[ranked[0].1]));
        let rival_of = |best: &Hypothesis| {
            let (over_margin, next) = self.over_margin(best, &ranked, parameters);
            next.filter(|_| over_margin < 0.0)
        };
        let mut rival = rival_of(&best);
        // A rival that lies along a thinly held motion shows that nothing really holds it.
        if let Some(other) = rival.filter(|_| best.is_thin()) {
            let freed = best.with_weakest_free();
            if !freed.excludes(&other.map_from_pivot, self.prior.unit_m) {
                (rival, best) = (rival_of(&freed), Cow::Owned(freed));
            }
        }
        let is_degenerate = best.is_degenerate() || self.lacks_height;
        let is_other = |other: &Hypothesis| best.excludes(&other.map_from_pivot, self.prior.unit_m);
        let needs_no_look =
            self.prior.is_narrow() && (best.fit.is_clear(parameters) || is_degenerate);

        let refusal = if best.fit.measures.inlier_share == 0.0 && !self.is_cut_short {
            Some(ReasonCode::NoOverlap)
        } else if self.is_cut_short && !needs_no_look {
            Some(ReasonCode::CutShort)
        } else if self.over_chance(&best, parameters) < 0.0 || weight.is_nan() {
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
        Verdict { best, rival, refusal }
    }

    /// By how much the score of `best` beats chance. A degenerate pose claims less, and its agreement
    /// is at best even.
    pub(super) fn over_chance(&self, best: &Hypothesis, parameters: &Parameters) -> f64 {
        let is_degenerate = best.is_degenerate() || self.lacks_height;
        best.fit.score(parameters) + f64::from(is_degenerate) * 0.5 * parameters.rival_margin
            - parameters.chance(self.prior.ln_places(&best.map_from_pivot))
    }

    /// The heaviest hypothesis by which `best` would be wrong, and by how much the lead over it exceeds
    /// the margin.
    fn over_margin(
        &self,
        best: &Hypothesis,
        ranked: &[(f64, usize)],
        parameters: &Parameters,
    ) -> (f64, Option<&Hypothesis>) {
        let mut others =
            ranked[1..].iter().map(|(weight, index)| (weight, &self.hypotheses[*index]));
        let next = others.find(|(_, other)| self.are_rivals(best, other));
        let lead = next.map_or(f64::INFINITY, |(weight, _)| ranked[0].0 - weight);
        (lead - self.margin(best, parameters), next.map(|(_, other)| other))
    }

    /// Whether `other` is wrong if `best` is right. Beside a thin fit, a degenerate one reaches that
    /// far, however near it is itself.
    pub(super) fn are_rivals(&self, best: &Hypothesis, other: &Hypothesis) -> bool {
        best.excludes(&other.map_from_pivot, self.prior.unit_m)
            || other.is_degenerate()
                && best.is_thin()
                && are_distinct(&other.map_from_pivot, &best.map_from_pivot, self.resolution_m)
    }

    /// The lead that `best` needs over every other.
    pub(super) fn margin(&self, best: &Hypothesis, parameters: &Parameters) -> f64 {
        let is_wide_guess = self.prior.has_guess() && !self.prior.is_narrow();
        parameters.margin(self.prior.ln_places(&best.map_from_pivot))
            + parameters.wary_margin * best.thinness().max(is_wide_guess.into())
    }

    /// The heaviest hypothesis, and by how much it beats chance and exceeds the margin.
    #[cfg(feature = "sim")]
    pub(crate) fn leeway(&self, parameters: &Parameters) -> (&Hypothesis, [f64; 2]) {
        let ranked = self.ranked(|it| self.weight(it, parameters));
        let best = &self.hypotheses[ranked[0].1];
        (best, [self.over_chance(best, parameters), self.over_margin(best, &ranked, parameters).0])
    }

    /// The log posterior, but for a constant.
    pub(super) fn weight(&self, hypothesis: &Hypothesis, parameters: &Parameters) -> f64 {
        hypothesis.fit.log_likelihood(parameters)
            - self.prior.surprise(&hypothesis.map_from_pivot, parameters)
    }

    /// Each hypothesis's weight and index, heaviest first. Equal ones keep their order.
    pub(super) fn ranked(&self, weight: impl Fn(&Hypothesis) -> f64) -> Vec<(f64, usize)> {
        let mut ranked: Vec<_> = self.hypotheses.iter().map(weight).zip(0..).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked
    }

    pub(super) fn best(&self, parameters: &Parameters) -> &Hypothesis {
        &self.hypotheses[self.ranked(|it| self.weight(it, parameters))[0].1]
    }

    /// Whether the best fit is clear, and where the prior allows it.
    pub(super) fn is_clear(&self, parameters: &Parameters) -> bool {
        let best = self.best(parameters);
        best.fit.is_clear(parameters) && self.weight(best, parameters).is_finite()
    }

    /// Whether the best pose is no surprise to the prior.
    pub(super) fn is_likely(&self, parameters: &Parameters) -> bool {
        self.prior.surprise(&self.best(parameters).map_from_pivot, parameters) < 1.0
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
        let margin = self.margin(&self.hypotheses[ranked[0].1], parameters);
        let least = ranked[0].0 - 1.25 * margin.max(parameters.widest_margin());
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

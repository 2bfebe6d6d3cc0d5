//! A verdict taken apart for a filter: the best pose and its rivals, each with its own evidence.

use std::borrow::Cow;

use nalgebra::Matrix6;

use super::hypothesis::Hypothesis;
use super::parameters::Parameters;
use super::report::Context;
use super::verdict::{Trial, Verdict};
use crate::base::alignment::{Alignment, ReasonCode, Status};
use crate::base::se3::transform_covariance;

/// One pose that the scan allows.
#[derive(Clone, Debug)]
pub(crate) struct Mode {
    /// As if it had no rival.
    pub alignment: Alignment,
    /// The two parts of its covariance: in the directions that the scan holds, and in the others.
    pub held: Matrix6<f64>,
    pub free: Matrix6<f64>,
    /// Whether the fit holds every direction, though a rival may have shown one to be weak.
    pub is_whole: bool,
    /// Whether only a look-alike could fit as well.
    pub is_clear: bool,
    pub log_likelihood: f64,
    /// Under the prior that it was sought with.
    pub surprise: f64,
    /// By how much its score beats chance.
    pub over_chance: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Modes {
    pub verdict: Alignment,
    /// Of the best pose, whatever the verdict.
    pub log_likelihood: f64,
    /// The heaviest first. None if the verdict is `lost`.
    pub modes: Vec<Mode>,
    /// The lead that one needs over the others.
    pub margin: f64,
}

impl Trial {
    /// `verdict` is this trial's own.
    pub(crate) fn modes(
        &self,
        verdict: Alignment,
        context: Context,
        parameters: &Parameters,
    ) -> Modes {
        let best = self.decide(parameters).best;
        let (margin, mut kept) = (self.margin(&best, parameters), Vec::<&Hypothesis>::new());
        if verdict.status != Status::Lost {
            kept.push(&best);
            let ranked = self.ranked(|it| self.weight(it, parameters));
            let close = ranked[1..].iter().take_while(|(weight, _)| ranked[0].0 - weight < margin);
            for other in close.map(|(_, index)| &self.hypotheses[*index]) {
                if kept.iter().all(|known| self.are_rivals(known, other)) {
                    kept.push(other);
                }
            }
        }
        let mode = |it: &Hypothesis| {
            let is_freed = matches!(best, Cow::Owned(_)) && std::ptr::eq(it, &*best);
            let mut mode = self.mode(it, is_freed, context, parameters);
            mode.alignment.scores = verdict.scores;
            mode
        };
        let modes = kept.into_iter().map(mode).collect();
        Modes { log_likelihood: best.fit.log_likelihood(parameters), modes, margin, verdict }
    }

    /// The heaviest mode, even if the verdict is `lost`. It names its rival.
    pub(crate) fn likeliest(&self, context: Context, parameters: &Parameters) -> Mode {
        let Verdict { best, rival, .. } = self.decide(parameters);
        let mut mode = self.mode(&best, matches!(best, Cow::Owned(_)), context, parameters);
        mode.alignment.rival = rival.map(|rival| context.in_scan(&rival.map_from_pivot));
        mode
    }

    /// `is_freed` if a rival has shown a motion to be free that the fit holds.
    fn mode(
        &self,
        it: &Hypothesis,
        is_freed: bool,
        context: Context,
        parameters: &Parameters,
    ) -> Mode {
        let refusal =
            (it.is_degenerate() || self.lacks_height).then_some(ReasonCode::Unconstrained);
        let alone = Verdict { best: Cow::Borrowed(it), rival: None, refusal };
        let alignment = self.report(alone, context, parameters);
        let offset_m = -(alignment.map_from_scan.rotation * context.pivot_m);
        Mode {
            held: transform_covariance(&self.held_covariance(it, parameters), &offset_m),
            free: transform_covariance(&self.degeneracy(it).covariance(), &offset_m),
            alignment,
            is_whole: refusal.is_none() || (is_freed && !self.lacks_height),
            is_clear: it.is_clear(),
            log_likelihood: it.fit.log_likelihood(parameters),
            surprise: self.prior.surprise(&it.map_from_pivot, parameters),
            over_chance: self.over_chance(it, parameters),
        }
    }
}

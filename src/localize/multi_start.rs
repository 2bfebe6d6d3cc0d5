//! Multi-start registration: turns seeds into new hypotheses, within a restart budget and a deadline.

use std::time::Instant;

use nalgebra::Isometry3;

use super::fit::PROBES;
use super::hypothesis::{Hypothesis, Optimum, Registrar, are_distinct, are_same, probing};
use super::parameters::Parameters;
use super::schedule::Schedule;
use super::verdict::Trial;
use crate::base::error::Result;
use crate::base::progress::is_past;
use crate::ndt::plan::MAX_STAGE_POINTS;

type Pose = Isometry3<f64>;

const PARAMETERS: &Parameters = &Parameters::FITTED;
/// The optima of one round of seeds that become hypotheses.
pub(super) const PROMOTED: usize = 12;
/// An optimum is worth probing if it has a share of the best hypothesis's NDT score. That share is
/// the first if it is as likely as the best, and the second if it is a margin less so, or worse.
const PROMOTED_SHARES: [f64; 2] = [0.6, 0.95];
/// A seed can end this share of the way nearer to the guess, so it is judged from there.
const PULL: f64 = 0.25;

pub(super) struct MultiStart<'a> {
    pub(super) registrar: Registrar<'a>,
    pub(super) schedule: Schedule,
    pub(super) max_restarts: u32,
    pub(super) deadline: Option<Instant>,
    /// Whether the trial's NDT scores are still those of a stage on all points.
    pub(super) has_full_scores: bool,
}

impl MultiStart<'_> {
    /// Makes hypotheses of `seeds` by point-to-plane steps alone.
    pub(super) fn probe(&mut self, seeds: Vec<Pose>, trial: &mut Trial) -> Result<()> {
        let seeds = self.affordable(seeds, f64::INFINITY, trial);
        let Hypothesis { iterations, ndt_score, .. } = *trial.best(PARAMETERS);
        let known: Vec<_> = trial.hypotheses.iter().map(|it| it.map_from_pivot).collect();
        let is_new = |it: &Hypothesis| {
            known
                .iter()
                .all(|known| are_distinct(known, &it.map_from_pivot, 0.5 * trial.resolution_m))
        };
        let mut new = self
            .registrar
            .hypotheses(probing(PROBES), &seeds, |it| it.is_promising() && is_new(it))?;
        new.retain(is_new);
        trial.hypotheses.extend(new.into_iter().map(|it| it.continuing(iterations, ndt_score)));
        Ok(())
    }

    /// Those of `seeds` whose surprise may be under `depth`, as far as the limits allow.
    pub(super) fn affordable(
        &self,
        mut seeds: Vec<Pose>,
        depth: f64,
        trial: &mut Trial,
    ) -> Vec<Pose> {
        seeds.retain(|seed| is_within(trial, seed, depth));
        let allowed = if is_past(self.deadline) {
            0
        } else {
            self.max_restarts.saturating_sub(trial.restarts)
        };
        trial.is_cut_short |= seeds.len() > allowed as usize;
        seeds.truncate(allowed as usize);
        trial.restarts += seeds.len() as u32;
        seeds
    }

    pub(super) fn restart(
        &mut self,
        top_level: u32,
        seeds: Vec<Pose>,
        depth: f64,
        trial: &mut Trial,
    ) -> Result<()> {
        let seeds = self.affordable(seeds, depth, trial);
        self.promote(top_level, &seeds, trial)
    }

    /// Registers from `seeds`, and makes hypotheses of the best optima that are new.
    pub(super) fn promote(
        &mut self,
        top_level: u32,
        seeds: &[Pose],
        trial: &mut Trial,
    ) -> Result<()> {
        let resolution_m = self.schedule.resolution_m;
        // A score on all points does not compare with a sample's, so it is taken again.
        if std::mem::take(&mut self.has_full_scores) {
            let poses: Vec<_> = trial.hypotheses.iter().map(|it| it.map_from_pivot).collect();
            let again =
                self.registrar.optima(self.schedule.screening(0, MAX_STAGE_POINTS, 1), &poses)?;
            trial
                .hypotheses
                .iter_mut()
                .zip(again)
                .for_each(|(it, again)| it.ndt_score = again.ndt_score);
        }
        let mut optima = self.registrar.optima(self.schedule.coarse(top_level), seeds)?;
        optima.sort_by(|a, b| b.ndt_score.total_cmp(&a.ndt_score));
        let (best, [least, most]) = (trial.best(PARAMETERS), PROMOTED_SHARES);
        let surprise = |pose: &Pose| trial.prior.surprise(pose, PARAMETERS).min(1e9);
        let needed = |pose: &Pose| {
            let behind =
                (surprise(pose) - surprise(&best.map_from_pivot)) / PARAMETERS.rival_margin;
            best.ndt_score * (least + (most - least) * behind.clamp(0.0, 1.0)) as f32
        };
        let (mut poses, mut kept) = (Vec::new(), Vec::new());
        for optimum in optima {
            let known = trial.hypotheses.iter().map(|known| &known.map_from_pivot);
            let is_new =
                known.chain(&poses).all(|known| are_distinct(known, &optimum.pose, resolution_m));
            let is_likely = is_within(trial, &optimum.pose, f64::INFINITY);
            if optimum.ndt_score > needed(&optimum.pose)
                && is_new
                && is_likely
                && poses.len() < PROMOTED
            {
                poses.push(optimum.pose);
                kept.push(optimum);
            }
        }
        let least = trial.weight(best, PARAMETERS) - 3.0 * PARAMETERS.widest_margin();
        let is_worth = |it: &Hypothesis| it.is_promising() && trial.weight(it, PARAMETERS) >= least;
        let new = self.registrar.hypotheses(probing(PROBES), &poses, is_worth)?;
        for new in new {
            let Optimum { iterations, ndt_score, .. } = kept[new.seed];
            // Which of two copies scores more is a matter of rounding, and would differ by back end.
            let is_copy = |known: &Hypothesis| {
                are_same(&known.map_from_pivot, &new.map_from_pivot, resolution_m)
            };
            if !trial.hypotheses.iter().any(is_copy) {
                trial.hypotheses.push(new.continuing(iterations, ndt_score));
            }
        }
        Ok(())
    }
}

/// Whether registration from `seed` could end where the surprise is under `depth`.
pub(super) fn is_within(trial: &Trial, seed: &Pose, depth: f64) -> bool {
    let centre = &trial.prior.centre;
    let pulled = seed.try_lerp_slerp(centre, PULL, 1e-9).filter(|_| trial.prior.has_guess());
    trial.prior.surprise(&pulled.unwrap_or(*seed), PARAMETERS) < depth
}

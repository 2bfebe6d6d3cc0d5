//! Multi-start registration: from the initial guess, and from more seeds unless that fit is clear.

use std::time::Instant;

use nalgebra::{Isometry3, Vector3};

use super::beam_search::BeamSearch;
use super::degeneracy::Degeneracy;
use super::hypothesis::{Hypothesis, are_distinct, hypotheses};
use super::schedule::Schedule;
use super::seeds;
use super::verdict::{HypothesisSet, Incomplete, listed};
use crate::base::alignment::{Alignment, Status};
use crate::base::config::{AlignOptions, Backend};
use crate::base::error::{Error, Result};
use crate::base::progress::is_past;
use crate::ndt::engine::Session;
use crate::ndt::plan::Plan;
use crate::ndt::pose::LocalPose;
use crate::ndt::scan::LocalScan;

/// How often a rival that fits better may take over, and have its own ambiguity checked.
const AMBIGUITY_ROUNDS: usize = 3;
/// The hypotheses that a beam search around the initial guess puts forward.
const BEAM_HYPOTHESES: usize = 16;
/// What dead reckoning asks of the fit in the other directions.
const DEAD_RECKONING_INLIER_SHARE: f64 = 0.8;
const DEAD_RECKONING_SEE_THROUGH_SHARE: f64 = 0.01;

/// Aligns one scan, within a restart budget and a deadline.
pub(crate) struct Aligner<'a> {
    session: &'a mut dyn Session,
    schedule: Schedule,
    max_restarts: u32,
    deadline: Option<Instant>,
}

impl<'a> Aligner<'a> {
    pub(crate) fn new(
        session: &'a mut dyn Session,
        resolution_m: f64,
        options: &AlignOptions,
        deadline: Option<Instant>,
    ) -> Self {
        let schedule = Schedule { resolution_m, max_iterations: options.max_iterations };
        Self { session, schedule, max_restarts: options.max_restarts, deadline }
    }

    /// `hints` are the caller's other guesses, which are the first seeds to be tried.
    pub(crate) fn align(
        &mut self,
        initial_guess: &Isometry3<f64>,
        hints: &[Isometry3<f64>],
    ) -> Result<HypothesisSet> {
        let first = self.register(self.schedule.coarse_to_fine(), initial_guess)?;
        self.continue_from(initial_guess, first, hints)
    }

    /// The first registration of [`Self::align`], from many initial guesses at once.
    pub(crate) fn register_each(&mut self, guesses: &[Isometry3<f64>]) -> Result<Vec<Hypothesis>> {
        self.hypotheses(self.schedule.coarse_to_fine(), guesses)
    }

    /// The rest of [`Self::align`], given the `first` registration.
    pub(crate) fn continue_from(
        &mut self,
        initial_guess: &Isometry3<f64>,
        first: Hypothesis,
        hints: &[Isometry3<f64>],
    ) -> Result<HypothesisSet> {
        let may_move = self.schedule.max_iterations > 0;
        let map_from_pivot = if may_move { first.map_from_pivot } else { *initial_guess };
        let mut set = HypothesisSet::new(Hypothesis { map_from_pivot, ..first }, initial_guess);
        if !set.best.fit.is_conclusive() && (may_move || set.best.fit.is_plausible()) {
            self.widen(hints, &mut set)?;
            self.check_ambiguity(&mut set)?;
            set.revert_if_degenerate(self.schedule.resolution_m);
        }
        if set.best.fit.is_plausible() || set.best.fit.is_degenerate_match() {
            if may_move && !set.best.fit.is_constrained() {
                let remapped = self.remap_solution(&set.best, initial_guess)?;
                // The fit stays that of the free optimum: the remapped pose was imposed, not found.
                if remapped.fit.is_plausible() || remapped.fit.is_degenerate_match() {
                    set.best = Hypothesis { fit: set.best.fit, ..remapped };
                }
            }
            if !set.best.converged {
                set.optimum = Some(self.optimum_near(&set.best)?);
            }
        }
        Ok(set)
    }

    /// Dead reckoning, for a tracker in a tunnel: keeps the initial guess along the least
    /// constrained translation, and registers in the other directions. None if that translation is
    /// well constrained, or the scan does not fit.
    ///
    /// Along a tunnel a few passing cars outweigh all the map's structure, so the verdict cannot
    /// tell a right pose from a wrong one. This result is `Degenerate`, and claims nothing that
    /// way.
    pub(crate) fn dead_reckon(
        &mut self,
        scan: &LocalScan<'_>,
        initial_guess: &Isometry3<f64>,
        backend: Backend,
    ) -> Result<Option<Alignment>> {
        let mut free = self.register(self.schedule.coarse_to_fine(), initial_guess)?;
        let measures = free.fit.measures;
        if !free.fit.zero_weakest_translation() {
            return Ok(None);
        }
        let remapped = self.remap_solution(&free, initial_guess)?;
        if !remapped.fit.explains(DEAD_RECKONING_INLIER_SHARE, DEAD_RECKONING_SEE_THROUGH_SHARE) {
            return Ok(None);
        }
        let degeneracy = Degeneracy::new(&free.fit);
        let covariance = degeneracy.covariance(&free.fit, self.schedule.resolution_m);
        let alignment = remapped.with_uncertainty(scan, backend, &degeneracy, &covariance);
        let reason = format!(
            "too little in the scan holds the pose {}, so the prediction is kept there; rely on \
             odometry until more comes into view",
            listed(&alignment.unconstrained)
        );
        let (status, reason) = (Status::Degenerate, Some(reason));
        Ok(Some(Alignment { status, reason, measures, ..alignment }))
    }

    /// Ever wider rounds of seeds about the initial guess, until one gives a consistent fit.
    fn widen(&mut self, hints: &[Isometry3<f64>], set: &mut HypothesisSet) -> Result<()> {
        let (guess, resolution_m) = (set.initial_guess, self.schedule.resolution_m);
        let rounds = [
            (1, hints.to_vec()),
            (2, vec![guess]),
            (3, vec![guess]),
            (1, seeds::rotation_seeds(&guess)),
            (1, seeds::translation_seeds(&guess, resolution_m)),
        ];
        for (top_level, seeds) in rounds {
            if set.best.fit.is_clear() || (set.best.fit.is_consistent() && !set.is_turned()) {
                return Ok(());
            }
            self.restart(top_level, seeds, set)?;
        }
        // A beam search ranks by the NDT score, which misleads where the overlap is partial.
        let fit = &set.best.fit;
        if !fit.is_clear()
            && (set.is_turned() || !(fit.is_consistent() || fit.is_partial_overlap()))
        {
            let mut beam = BeamSearch::new(self.schedule, &|_| true);
            let seeds = self.within_budget(seeds::grid_seeds(&guess, resolution_m), set);
            beam.run(self.session, seeds.into_iter())?;
            let poses = beam.best_poses(BEAM_HYPOTHESES);
            set.others.extend(self.hypotheses(self.schedule.coarse(0), &poses)?);
            self.refine_best(set)?;
        }
        Ok(())
    }

    /// Looks for rivals to a fit that is not clear.
    fn check_ambiguity(&mut self, set: &mut HypothesisSet) -> Result<()> {
        for _ in 0..AMBIGUITY_ROUNDS {
            let best = &set.best;
            if best.fit.is_clear() || best.fit.measures.inlier_share == 0.0 {
                return Ok(());
            }
            // The principal axes of the information's x-y block.
            let xy = &best.fit.information;
            let strongest_rad = 0.5 * (2.0 * xy[(0, 1)]).atan2(xy[(0, 0)] - xy[(1, 1)]);
            let weakest = Vector3::new(-strongest_rad.sin(), strongest_rad.cos(), 0.0);
            // A room is much like itself turned round, so the guess's own heading is tried too.
            let centres = std::iter::once(&best.map_from_pivot)
                .chain(set.is_turned().then_some(&set.initial_guess));
            let seeds = centres.flat_map(|centre| {
                seeds::rival_seeds(centre, &weakest, self.schedule.resolution_m)
            });
            if !self.restart(1, seeds.collect(), set)? {
                return Ok(());
            }
        }
        set.incomplete = Some(Incomplete::AmbiguityCheck);
        Ok(())
    }

    /// As many of `seeds` as the restart budget and the deadline allow.
    fn within_budget(
        &self,
        mut seeds: Vec<Isometry3<f64>>,
        set: &mut HypothesisSet,
    ) -> Vec<Isometry3<f64>> {
        let allowed = if is_past(self.deadline) { 0 } else { self.max_restarts - set.restarts };
        if seeds.len() > allowed as usize {
            seeds.truncate(allowed as usize);
            set.incomplete = Some(Incomplete::AmbiguityCheck);
        }
        set.restarts += seeds.len() as u32;
        seeds
    }

    /// Registers coarsely from `seeds`, and adds the new optima. Says whether the best has moved.
    fn restart(
        &mut self,
        top_level: u32,
        seeds: Vec<Isometry3<f64>>,
        set: &mut HypothesisSet,
    ) -> Result<bool> {
        let (seeds, resolution_m) = (self.within_budget(seeds, set), self.schedule.resolution_m);
        let seeds: Vec<_> = seeds.iter().map(|seed| LocalPose::new(seed, resolution_m)).collect();
        let (mut poses, mut iterations) = (Vec::new(), Vec::new());
        for estimate in self.session.register(&self.schedule.coarse(top_level), &seeds)?.estimates {
            let pose = estimate.pose.map_from_scan(resolution_m);
            // A known pose that did not fit may have been left too soon, so it is tried again.
            let known = set.all().filter(|known| known.fit.is_plausible() && known.converged);
            let mut known = known.map(|known| &known.map_from_pivot).chain(&poses);
            if estimate.score > 0.0 && known.all(|known| are_distinct(known, &pose, resolution_m)) {
                poses.push(pose);
                iterations.push(estimate.iterations);
            }
        }
        let new = self.hypotheses(self.schedule.coarse(0), &poses)?.into_iter().zip(iterations);
        set.others.extend(
            new.map(|(new, before)| Hypothesis { iterations: new.iterations + before, ..new }),
        );
        self.refine_best(set)
    }

    /// Refines the coarse hypothesis that outranks the best, if any. Says whether the best has
    /// moved.
    fn refine_best(&mut self, set: &mut HypothesisSet) -> Result<bool> {
        let challenger = (self.schedule.max_iterations > 0).then(|| set.take_challenger());
        let Some(coarse) = challenger.flatten() else { return Ok(false) };
        let mut refined = self.register(self.schedule.fine(), &coarse.map_from_pivot)?;
        refined.iterations += coarse.iterations;
        let before = set.best.map_from_pivot;
        set.insert(refined);
        Ok(are_distinct(&before, &set.best.map_from_pivot, self.schedule.resolution_m))
    }

    /// Solution remapping: puts `free` back at the initial guess in its degenerate directions, and
    /// registers again with a prior that keeps it there.
    fn remap_solution(
        &mut self,
        free: &Hypothesis,
        initial_guess: &Isometry3<f64>,
    ) -> Result<Hypothesis> {
        let degeneracy = Degeneracy::new(&free.fit);
        let plan = self.schedule.fine().with_prior(degeneracy.prior_information());
        let remapped =
            self.register(plan, &degeneracy.remap(&free.map_from_pivot, initial_guess))?;
        Ok(Hypothesis { iterations: free.iterations + remapped.iterations, ..remapped })
    }

    /// Where a hypothesis that has not converged would have. It can fit well, and still be far off.
    fn optimum_near(&mut self, stopped: &Hypothesis) -> Result<Isometry3<f64>> {
        let optimum = self.register(self.schedule.coarse(0), &stopped.map_from_pivot)?;
        Ok(Degeneracy::new(&stopped.fit).remap(&optimum.map_from_pivot, &stopped.map_from_pivot))
    }

    fn register(&mut self, plan: Plan, seed: &Isometry3<f64>) -> Result<Hypothesis> {
        let hypothesis = self.hypotheses(plan, &[*seed])?.pop();
        hypothesis.ok_or_else(|| Error::Gpu("the device gave no result; use the CPU".into()))
    }

    fn hypotheses(&mut self, plan: Plan, seeds: &[Isometry3<f64>]) -> Result<Vec<Hypothesis>> {
        hypotheses(self.session, plan, seeds, self.schedule.resolution_m)
    }
}

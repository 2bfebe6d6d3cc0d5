//! The algorithm: descend from the guess, and try harder only if the fit is not clear.

use std::time::Instant;

use nalgebra::{Isometry3, Vector3};

use super::freedom::Freedom;
use super::funnel::Funnel;
use super::schedule::Schedule;
use super::verdict::{Doubt, Finding};
use super::{Candidate, are_apart, is_past, starts, try_starts};
use crate::backend::Session;
use crate::config::AlignOptions;
use crate::error::{Error, Result};
use crate::ndt::job::{LocalPose, Plan};

/// How often a rival that fits better may take over and be vetted in its turn.
const VETTING_ROUNDS: usize = 3;
/// The places of a search around the guess that are judged.
const SWEEP_PLACES: usize = 16;

/// One scan's way to its pose. All poses here are the pivot's.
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

    pub(crate) fn align(
        &mut self,
        guess: &Isometry3<f64>,
        hints: &[Isometry3<f64>],
    ) -> Result<Finding> {
        let first = self.run(self.schedule.direct(), guess)?;
        self.conclude(guess, first, hints)
    }

    /// The first descent from each guess, all at once.
    pub(crate) fn descend(&mut self, guesses: &[Isometry3<f64>]) -> Result<Vec<Candidate>> {
        try_starts(self.session, self.schedule.direct(), guesses, self.schedule.resolution_m)
    }

    /// Goes on from `first`, the descent from `guess`. `hints` are the caller's other guesses.
    pub(crate) fn conclude(
        &mut self,
        guess: &Isometry3<f64>,
        first: Candidate,
        hints: &[Isometry3<f64>],
    ) -> Result<Finding> {
        let may_move = self.schedule.max_iterations > 0;
        let map_from_pivot = if may_move { first.map_from_pivot } else { *guess };
        let mut finding = Finding::new(Candidate { map_from_pivot, ..first }, guess);
        if !finding.best.fit.is_settled() && (may_move || finding.best.fit.is_plausible()) {
            self.try_harder(hints, &mut finding)?;
            self.vet(&mut finding)?;
            finding.settle_for_first(self.schedule.resolution_m);
        }
        if finding.best.fit.is_plausible() || finding.best.fit.is_bare() {
            if may_move && !finding.best.fit.is_constrained() {
                self.hold_still(&mut finding)?;
            }
            if !finding.best.converged {
                self.check_rest(&mut finding)?;
            }
        }
        Ok(finding)
    }

    /// Ever wider rounds of starts about the guess, until one fits cleanly.
    fn try_harder(&mut self, hints: &[Isometry3<f64>], finding: &mut Finding) -> Result<()> {
        let (guess, resolution_m) = (finding.guess, self.schedule.resolution_m);
        let rounds = [
            (1, hints.to_vec()),
            (2, vec![guess]),
            (3, vec![guess]),
            (1, starts::swung(&guess)),
            (1, starts::scattered(&guess, resolution_m)),
        ];
        for (top_level, starts) in rounds {
            if finding.best.fit.is_clear() || (finding.best.fit.is_clean() && !finding.is_turned())
            {
                return Ok(());
            }
            self.restart(top_level, starts, finding)?;
        }
        // A funnel goes by the raw score, which says nothing where the scan overhangs the map.
        let fit = &finding.best.fit;
        if !fit.is_clear() && (finding.is_turned() || !(fit.is_clean() || fit.overhangs())) {
            let mut funnel = Funnel::new(self.schedule, &|_| true);
            let starts = self.afford(starts::everywhere_near(&guess, resolution_m), finding);
            funnel.pour(self.session, starts.into_iter())?;
            let places = funnel.places(SWEEP_PLACES);
            finding.others.extend(try_starts(
                self.session,
                self.schedule.sketch(0),
                &places,
                resolution_m,
            )?);
            self.promote(finding)?;
        }
        Ok(())
    }

    /// Looks for rivals to a pose that is not clear.
    fn vet(&mut self, finding: &mut Finding) -> Result<()> {
        for _ in 0..VETTING_ROUNDS {
            let best = &finding.best;
            if best.fit.is_clear() || best.fit.measures.inlier_share == 0.0 {
                return Ok(());
            }
            let support = &best.fit.support;
            let firmest = 0.5 * (2.0 * support[(0, 1)]).atan2(support[(0, 0)] - support[(1, 1)]);
            let weakest = Vector3::new(-firmest.sin(), firmest.cos(), 0.0);
            // A room turned round is much like itself, so the guess's own heading gets its chance.
            let centres = std::iter::once(&best.map_from_pivot)
                .chain(finding.is_turned().then_some(&finding.guess));
            let starts = centres
                .flat_map(|centre| starts::rivals(centre, &weakest, self.schedule.resolution_m));
            if !self.restart(1, starts.collect(), finding)? {
                return Ok(());
            }
        }
        finding.doubt = Some(Doubt::Unvetted);
        Ok(())
    }

    /// As many of `starts` as the limits allow.
    fn afford(
        &self,
        mut starts: Vec<Isometry3<f64>>,
        finding: &mut Finding,
    ) -> Vec<Isometry3<f64>> {
        let allowed = if is_past(self.deadline) { 0 } else { self.max_restarts - finding.restarts };
        if starts.len() > allowed as usize {
            starts.truncate(allowed as usize);
            finding.doubt = Some(Doubt::Unvetted);
        }
        finding.restarts += starts.len() as u32;
        starts
    }

    /// Sketches from `starts`, and judges the new places. Says whether the best is now elsewhere.
    fn restart(
        &mut self,
        top_level: u32,
        starts: Vec<Isometry3<f64>>,
        finding: &mut Finding,
    ) -> Result<bool> {
        let resolution_m = self.schedule.resolution_m;
        let starts: Vec<_> = self
            .afford(starts, finding)
            .iter()
            .map(|start| LocalPose::new(start, resolution_m))
            .collect();
        let (mut places, mut iterations) = (Vec::new(), Vec::new());
        for ended in self.session.run(&self.schedule.sketch(top_level), &starts)?.progress {
            let place = ended.pose.map_from_scan(resolution_m);
            // A place where the scan did not fit may have been left too soon, so it is tried again.
            let known =
                finding.candidates().filter(|known| known.fit.is_plausible() && known.converged);
            let mut known = known.map(|known| &known.map_from_pivot).chain(&places);
            if ended.score > 0.0 && known.all(|known| are_apart(known, &place, resolution_m)) {
                places.push(place);
                iterations.push(ended.iterations);
            }
        }
        let judged = try_starts(self.session, self.schedule.sketch(0), &places, resolution_m)?;
        let counted = |(judged, before): (Candidate, u32)| Candidate {
            iterations: judged.iterations + before,
            ..judged
        };
        finding.others.extend(judged.into_iter().zip(iterations).map(counted));
        self.promote(finding)
    }

    /// Finishes the best sketch, and makes it the best if it is. Says whether that is elsewhere.
    fn promote(&mut self, finding: &mut Finding) -> Result<bool> {
        let challenger = (self.schedule.max_iterations > 0).then(|| finding.take_challenger());
        let Some(sketch) = challenger.flatten() else { return Ok(false) };
        let mut finished = self.run(self.schedule.finish(), &sketch.map_from_pivot)?;
        finished.iterations += sketch.iterations;
        let before = finding.best.map_from_pivot;
        finding.enter(finished);
        Ok(are_apart(&before, &finding.best.map_from_pivot, self.schedule.resolution_m))
    }

    /// Puts the pose back at the guess in the directions that nothing holds, and keeps it there.
    fn hold_still(&mut self, finding: &mut Finding) -> Result<()> {
        let best = &mut finding.best;
        let freedom = Freedom::new(&best.fit);
        let plan = Plan { hold: freedom.hold(), ..self.schedule.finish() };
        let held = self.run(plan, &freedom.slid_back(&best.map_from_pivot, &finding.guess))?;
        // The fit stays the free one's: a pose that was held in place has not been found there.
        if held.fit.is_plausible() || held.fit.is_bare() {
            (best.map_from_pivot, best.converged) = (held.map_from_pivot, held.converged);
            best.iterations += held.iterations;
        }
        Ok(())
    }

    /// A pose that was stopped short can fit well, and still be far from where it fits best.
    fn check_rest(&mut self, finding: &mut Finding) -> Result<()> {
        let best = &finding.best;
        let rested = self.run(self.schedule.sketch(0), &best.map_from_pivot)?.map_from_pivot;
        finding.rest = Some(Freedom::new(&best.fit).slid_back(&rested, &best.map_from_pivot));
        Ok(())
    }

    fn run(&mut self, plan: Plan, start: &Isometry3<f64>) -> Result<Candidate> {
        let ended = try_starts(self.session, plan, &[*start], self.schedule.resolution_m)?.pop();
        ended.ok_or_else(|| Error::Gpu("the device gave no result; use the CPU".into()))
    }
}

//! The algorithm: descend from the guess, and try harder only if the fit is not clear.

use std::time::Instant;

use nalgebra::{Isometry3, Vector3};

use super::freedom::Freedom;
use super::schedule::Schedule;
use super::verdict::Finding;
use super::{Candidate, is_past, starts, try_starts};
use crate::backend::Session;
use crate::config::AlignOptions;
use crate::error::{Error, Result};
use crate::ndt::job::Plan;

/// How often a rival that fits better may take over and be vetted in its turn.
const VETTING_ROUNDS: usize = 3;

/// One scan's way to its pose.
pub(crate) struct Aligner<'a> {
    session: &'a mut dyn Session,
    schedule: Schedule,
    max_restarts: u32,
    deadline: Option<Instant>,
    restarts: u32,
}

impl<'a> Aligner<'a> {
    pub(crate) fn new(
        session: &'a mut dyn Session,
        resolution_m: f64,
        options: &AlignOptions,
        deadline: Option<Instant>,
    ) -> Self {
        let schedule = Schedule { resolution_m, max_iterations: options.max_iterations };
        Self { session, schedule, max_restarts: options.max_restarts, deadline, restarts: 0 }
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
        self.restarts = 0;
        let mut finding = Finding {
            best: first,
            others: Vec::new(),
            is_vetted: false,
            is_cut_short: false,
            restarts: 0,
        };
        let is_settled = |finding: &Finding| {
            let fit = &finding.best.fit;
            fit.is_clear() || (fit.is_clean() && !fit.is_constrained())
        };
        if self.schedule.max_iterations == 0 {
            // The caller wants this very pose judged, so rivals are looked for, but not taken.
            finding.best.map_from_pivot = *guess;
            if !is_settled(&finding) && finding.best.fit.is_plausible() {
                finding.is_vetted =
                    self.restart(1, self.rival_starts(&finding.best), &mut finding.others)?;
            }
        } else {
            if !is_settled(&finding) {
                self.try_harder(guess, hints, &mut finding)?;
            }
            if finding.best.fit.is_plausible() && !finding.best.fit.is_constrained() {
                self.hold_still(guess, &mut finding.best)?;
            }
        }
        Ok(Finding { restarts: self.restarts, ..finding })
    }

    fn try_harder(
        &mut self,
        guess: &Isometry3<f64>,
        hints: &[Isometry3<f64>],
        finding: &mut Finding,
    ) -> Result<()> {
        let resolution_m = self.schedule.resolution_m;
        let rounds = [
            (1, hints.to_vec()),
            (2, vec![*guess]),
            (3, vec![*guess]),
            (1, starts::swung(guess)),
            (2, starts::swung(guess)),
            (1, starts::scattered(guess, resolution_m)),
            (2, starts::scattered(guess, resolution_m)),
        ];
        for (top_level, starts) in rounds {
            if finding.best.fit.is_clean() {
                break;
            }
            self.restart(top_level, starts, &mut finding.others)?;
            self.promote(finding)?;
        }
        for _ in 0..VETTING_ROUNDS {
            if finding.best.fit.is_clear() || finding.best.fit.measures.inlier_share == 0.0 {
                break;
            }
            let is_complete =
                self.restart(1, self.rival_starts(&finding.best), &mut finding.others)?;
            if !self.promote(finding)? {
                finding.is_vetted = is_complete;
                break;
            }
        }
        Ok(())
    }

    fn rival_starts(&self, best: &Candidate) -> Vec<Isometry3<f64>> {
        let support = &best.fit.support;
        let firmest = 0.5 * (2.0 * support[(0, 1)]).atan2(support[(0, 0)] - support[(1, 1)]);
        let weakest = Vector3::new(-firmest.sin(), firmest.cos(), 0.0);
        starts::rivals(&best.map_from_pivot, &weakest, self.schedule.resolution_m)
    }

    /// Sketches from as many of `starts` as the limits allow, and says whether that was all.
    fn restart(
        &mut self,
        top_level: u32,
        mut starts: Vec<Isometry3<f64>>,
        found: &mut Vec<Candidate>,
    ) -> Result<bool> {
        let wanted = starts.len();
        starts.truncate(if is_past(self.deadline) {
            0
        } else {
            (self.max_restarts - self.restarts) as usize
        });
        if !starts.is_empty() {
            self.restarts += starts.len() as u32;
            found.extend(try_starts(
                self.session,
                self.schedule.sketch(top_level),
                &starts,
                self.schedule.resolution_m,
            )?);
        }
        Ok(starts.len() == wanted)
    }

    /// Finishes the best sketch, and makes it the best if it is. Says whether that is elsewhere.
    fn promote(&mut self, finding: &mut Finding) -> Result<bool> {
        let Finding { best, others, .. } = finding;
        let leader =
            (0..others.len()).max_by(|&a, &b| others[a].rank().total_cmp(&others[b].rank()));
        let Some(leader) = leader.filter(|&leader| others[leader].rank() > best.rank()) else {
            return Ok(false);
        };
        let sketch = others.swap_remove(leader);
        let mut finished = self.run(self.schedule.finish(), &sketch.map_from_pivot)?;
        finished.iterations += sketch.iterations;
        let wins = finished.rank() > best.rank();
        let is_elsewhere = finished.is_apart_from(best, self.schedule.resolution_m);
        others.push(if wins { std::mem::replace(best, finished) } else { finished });
        Ok(wins && is_elsewhere)
    }

    /// Puts the pose back at the guess in the directions that nothing holds, and keeps it there.
    fn hold_still(&mut self, guess: &Isometry3<f64>, best: &mut Candidate) -> Result<()> {
        let freedom = Freedom::new(&best.fit);
        let plan = Plan { hold: freedom.hold(), ..self.schedule.finish() };
        let held = self.run(plan, &freedom.slid_back(&best.map_from_pivot, guess))?;
        // Its own fit is not asked: a pose that was held in place has not been found there.
        (best.map_from_pivot, best.converged) = (held.map_from_pivot, held.converged);
        best.iterations += held.iterations;
        Ok(())
    }

    fn run(&mut self, plan: Plan, start: &Isometry3<f64>) -> Result<Candidate> {
        let ended = try_starts(self.session, plan, &[*start], self.schedule.resolution_m)?.pop();
        ended.ok_or_else(|| Error::Gpu("the device gave no result; use the CPU".into()))
    }
}

impl Candidate {
    /// A pose that could be right goes before any that could not.
    pub(super) fn rank(&self) -> f64 {
        self.fit.merit + if self.fit.is_plausible() { 1e5 } else { 0.0 }
    }
}

//! One scan against the map, for one candidate: deskews it as the filter predicts, finds the poses
//! that it allows, and makes a candidate of each.

use std::ops::{ControlFlow, Range};
use std::time::Instant;

use nalgebra::{Isometry3, Matrix6, Vector6};

use super::candidate::{Candidate, EVERYWHERE_M};
use super::deskew::WHOLE;
use super::filter::{Expectation, Filter, Model, Observation, sigmas};
use super::scan_set::ScanSet;
use crate::base::alignment::{Alignment, Measures, ReasonCode};
use crate::base::config::AlignOptions;
use crate::base::error::{Error, Result};
use crate::base::points::Points;
use crate::base::progress::{OnProgress, is_past};
use crate::base::se3::{boxminus, even_covariance, transform_covariance};
use crate::localize::degeneracy::{MAX_SIGMA_M, MAX_SIGMA_RAD};
use crate::localize::modes::{Mode, Modes};
use crate::localize::parameters::Parameters;
use crate::matcher::Matcher;
use crate::matcher::modes::Scope;

/// More look-alikes than this are not carried: the candidate stays as wide as it was.
pub(super) const MAX_CANDIDATES: usize = 12;
/// Added to the σ of every match's prior. A prior that ruled out its own near misses would let a
/// scan that holds nothing confirm the prediction.
const OPEN: [f64; 2] = [0.25, 0.03];
/// Added to the σ of an innovation, for the error of the map itself.
const SLACK: [f64; 2] = [0.1, 0.02];
/// The squared Mahalanobis distance up to which an innovation is no surprise.
const UNSURPRISING: f64 = 6.0;
/// A prediction with a σ under this has no rival within reach of one registration.
const SURE: [f64; 2] = [MAX_SIGMA_M, 2.0 * MAX_SIGMA_RAD];
/// A scan is featureless in its worst direction if fewer probes of any class face that.
const FEATURELESS_PROBES: f64 = 15.0;
/// Two motions that move a typical point to within this many cells of each other deskew alike.
const SAME_SKEW_CELLS: f64 = 0.05;
const TYPICAL_RANGE_CELLS: f64 = 10.0;
/// The most that the σ of the motion during a sweep may be for its match to be trusted.
const MAX_SKEW_M: f64 = 0.1;
/// A sweep's two ends, and the time between them, in half sweeps. The middle is left out because
/// it fits under any velocity.
const ENDS: [Range<f32>; 2] = [WHOLE.start..-0.2, 0.2..WHOLE.end];
const BETWEEN_ENDS: f64 = 1.3;
const MAX_ROUNDS: usize = 8;
/// An end of which less lies on the map says nothing of the motion.
const MIN_INLIER_SHARE: f64 = 0.25;
/// The σ of the motion between the two ends, beyond that of their matches.
const ENDS_SIGMA: [f64; 2] = [0.05, 0.005];

/// How much may be spent on a scan.
#[derive(Clone, Copy)]
pub(super) enum Effort<'a> {
    /// No search, and nothing new after this instant.
    Local(Instant),
    /// Searches too, unless this cancels them.
    Full(&'a dyn Fn(f64) -> ControlFlow<()>),
}

/// Why a scan has no result.
pub(super) enum Stop {
    /// It needs more than the effort allows.
    Unaffordable,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A candidate after one scan.
#[derive(Clone, Debug)]
pub(super) struct Branch {
    pub candidate: Candidate,
    /// The match, at the middle of the sweep.
    pub alignment: Alignment,
    pub log_likelihood: f64,
    /// The body's pose that was expected at the stamp, if there was a guess.
    pub prediction: Option<Isometry3<f64>>,
}

impl Branch {
    pub fn is_matched(&self) -> bool {
        self.candidate.seen.is_some()
    }

    /// The scan leaves the candidate as it was predicted.
    pub fn missed(candidate: &Candidate, alignment: Alignment, log_likelihood: f64) -> Self {
        let prediction =
            candidate.radius_m.is_none().then_some(candidate.filter.state.map_from_body);
        let candidate = candidate.missed();
        Self { candidate, alignment, log_likelihood, prediction }
    }
}

/// Whether the scan has next to no surface that faces its worst direction, mapped or not.
fn is_featureless(measures: &Measures) -> bool {
    measures.weakest_support + 1.0 < FEATURELESS_PROBES * measures.weakest_share
}

pub(super) struct SweepMatcher<'a> {
    pub matcher: &'a Matcher,
    pub options: &'a AlignOptions,
    pub scans: &'a ScanSet<'a>,
    pub buffer_m: &'a mut Vec<[f32; 3]>,
    pub effort: Effort<'a>,
    /// Whether the prediction is the user's guess, whose prior has heavy tails.
    pub is_first: bool,
}

impl SweepMatcher<'_> {
    /// The candidate's branches, the likeliest first: one for each pose that fits, or else a miss.
    /// With no `may_search`, a prior that takes a search gives None.
    pub fn branches(
        &mut self,
        candidate: &Candidate,
        model: &Model<'_>,
        may_search: bool,
    ) -> Result<Option<Vec<Branch>>, Stop> {
        let Some(first) = self.look(candidate, &candidate.filter, model, may_search)? else {
            return Ok(None);
        };
        let best = &first[0];
        let expected = best.candidate.filter.expect(self.scans.span_s, model);
        let again = if sigmas(&expected.skew)[0] > MAX_SKEW_M {
            let mut informed = candidate.clone();
            match self.estimate_velocity(&mut informed, &best.alignment.map_from_scan, model)? {
                true => self.look(&informed, &informed.filter, model, may_search)?,
                false => None,
            }
        } else if best.is_matched()
            && !self.deskew_alike(&candidate.filter, &best.candidate.filter, model)
        {
            self.look(candidate, &best.candidate.filter, model, may_search)?
        } else {
            None
        };
        Ok(Some(again.filter(|again| again[0].is_matched()).unwrap_or(first)))
    }

    /// With the scan deskewed as `motion` has it.
    fn look(
        &mut self,
        candidate: &Candidate,
        motion: &Filter,
        model: &Model<'_>,
        may_search: bool,
    ) -> Result<Option<Vec<Branch>>, Stop> {
        let (filter, body_from_scan) = (&candidate.filter, self.scans.body_from_scan);
        let expected = filter.expect(self.scans.span_s, model);
        let guess = expected.map_from_body * body_from_scan;
        let lever_m = expected.map_from_body.rotation * body_from_scan.translation.vector;
        let prior = |covariance: &Matrix6<f64>| {
            Some(transform_covariance(covariance, &lever_m) + even_covariance(OPEN))
        };
        let (matcher, effort, mut options) = (self.matcher, self.effort, self.options());
        let is_unstated = self.is_first && options.guess_covariance.is_none();
        let points = self.scans.points(
            |after_s| motion.pose_ahead(after_s, model),
            &WHOLE,
            matcher.threads(),
            self.buffer_m,
        );
        let mut find =
            |points: Points<'_>, scope: Scope, covariance: Option<Matrix6<f64>>| {
                options.guess_covariance = covariance;
                if let Effort::Local(deadline) = effort {
                    options.time_limit = Some(deadline.saturating_duration_since(Instant::now()));
                }
                let mut report = |done| {
                    if let Effort::Full(on_progress) = effort {
                        on_progress(done)
                    } else {
                        ControlFlow::Continue(())
                    }
                };
                let on_search = (may_search && matches!(effort, Effort::Full(_)))
                    .then_some(&mut report as OnProgress<'_>);
                let found = matcher.modes(points, (&guess, scope), &options, on_search)?;
                let is_cut_short = found
                    .as_ref()
                    .map_or(may_search, |it| it.verdict.reason_code == Some(ReasonCode::CutShort));
                match is_cut_short && matches!(effort, Effort::Local(_)) {
                    true => Err(Stop::Unaffordable),
                    false => Ok(found
                        .map(|modes| branch_out(candidate, modes, &expected, self.scans, model))),
                }
            };

        // One registration will do if it confirms a sure prediction. Along a tunnel that need not be
        // sure, since the match claims nothing there.
        let is_sure_but_for = |seen: &Observation| {
            let held = Matrix6::identity() - seen.free;
            let [sigma_m, sigma_rad] = sigmas(&(held * expected.covariance * held));
            sigma_m < SURE[0] && sigma_rad < SURE[1]
        };
        let mut partial = None;
        if let Some(last) =
            candidate.seen.as_ref().filter(|last| is_sure_but_for(last) || last.free.trace() > 0.5)
        {
            let held = Matrix6::identity() - last.free;
            let near = find(points, Scope::Guess, prior(&(held * expected.covariance * held)))?;
            if let Some([only]) = near.as_deref()
                && let Some(seen) =
                    only.candidate.seen.as_ref().filter(|seen| is_sure_but_for(seen))
                && seen.distance_squared(&expected, &even_covariance(SLACK)) < UNSURPRISING
            {
                let is_tunnel = last.free.trace() > 0.5 && is_featureless(&only.alignment.measures);
                if only.alignment.is_localized() || is_tunnel {
                    return Ok(near);
                }
                partial = near;
            }
        }
        let found = match candidate.radius_m {
            Some(radius_m) => {
                let reach_m =
                    radius_m + 3.0 * sigmas(&expected.covariance)[0] + 2.0 * lever_m.xy().norm();
                find(points, Scope::Disc(reach_m.min(EVERYWHERE_M)), None)
            }
            None => {
                find(points, Scope::Prior, prior(&expected.covariance).filter(|_| !is_unstated))
            }
        };
        match found {
            Ok(Some(found)) if found[0].is_matched() || partial.is_none() => Ok(Some(found)),
            Err(stop) => Err(stop),
            _ => Ok(partial),
        }
    }

    fn options(&self) -> AlignOptions {
        AlignOptions { time_limit: None, ..self.options.clone() }
    }

    /// Whether a change of motion is too small to alter the deskewed sweep.
    fn is_slight(&self, moved: &Vector6<f64>) -> bool {
        let resolution_m = self.matcher.resolution_m();
        let turned_m = TYPICAL_RANGE_CELLS * resolution_m * moved.fixed_rows::<3>(3).norm();
        moved.xyz().norm() + turned_m <= SAME_SKEW_CELLS * resolution_m
    }

    fn deskew_alike(&self, a: &Filter, b: &Filter, model: &Model<'_>) -> bool {
        let [middle_s, half_s] = self.scans.span_s;
        let moved = |it: &Filter| {
            it.pose_ahead(middle_s, model).inv_mul(&it.pose_ahead(middle_s + half_s, model))
        };
        self.is_slight(&boxminus(&moved(a), &moved(b)))
    }

    /// Estimates the velocity from the sweep alone: under the right one, its two ends fit the map
    /// at the same pose. False if they do not come to agree, or cannot tell.
    fn estimate_velocity(
        &mut self,
        candidate: &mut Candidate,
        map_from_scan: &Isometry3<f64>,
        model: &Model<'_>,
    ) -> Result<bool> {
        let (scans, mut pose, mut filter) = (self.scans, *map_from_scan, candidate.filter.clone());
        let (between_s, scan_from_body) =
            (BETWEEN_ENDS * scans.span_s[1], scans.body_from_scan.inverse());
        for _ in 0..MAX_ROUNDS {
            let Some(early) = self.align_end(&ENDS[0], &pose, &filter, model)? else { break };
            let Some(late) = self.align_end(&ENDS[1], &pose, &filter, model)? else { break };
            pose = early.map_from_scan.lerp_slerp(&late.map_from_scan, 0.5);
            let ends = [&early, &late].map(|end| end.map_from_scan * scan_from_body);
            let moved = boxminus(&ends[0].inv_mul(&ends[1]), &Isometry3::identity());
            let twist = filter.twist() + moved / between_s;
            let covariance = (even_covariance(ENDS_SIGMA)
                + even_covariance(sigmas(&(early.covariance + late.covariance))))
                / between_s.powi(2);
            if self.is_slight(&(moved / BETWEEN_ENDS)) {
                candidate.update_with_twist(&twist, &covariance);
                return Ok(true);
            }
            filter.state.velocity_m_s = twist.xyz();
            filter.state.rate_rad_s = twist.fixed_rows::<3>(3).into();
        }
        Ok(false)
    }

    fn align_end(
        &mut self,
        end: &Range<f32>,
        guess: &Isometry3<f64>,
        motion: &Filter,
        model: &Model<'_>,
    ) -> Result<Option<Alignment>> {
        if matches!(self.effort, Effort::Local(deadline) if is_past(Some(deadline))) {
            return Ok(None);
        }
        let options = AlignOptions {
            max_restarts: 0,
            scores: false,
            guess_covariance: None,
            ..self.options()
        };
        let body_at = |after_s| motion.pose_ahead(after_s, &model.unaided());
        let points = self.scans.points(body_at, end, self.matcher.threads(), self.buffer_m);
        let end = match self.matcher.align_with(points, guess, &options) {
            Err(Error::EmptyScan) => return Ok(None),
            end => end?,
        };
        let is_informative =
            end.measures.inlier_share >= MIN_INLIER_SHARE && end.unconstrained.is_empty();
        Ok(is_informative.then_some(end))
    }
}

/// A match as the body's pose.
fn observation(mode: &Mode, scans: &ScanSet<'_>) -> Observation {
    let map_from_body = mode.alignment.map_from_scan * scans.body_from_scan.inverse();
    let lever_m =
        map_from_body.translation.vector - mode.alignment.map_from_scan.translation.vector;
    let mut free = Matrix6::zeros();
    if !mode.alignment.unconstrained.is_empty()
        && let Some(eigen) =
            transform_covariance(&mode.free, &lever_m).try_symmetric_eigen(1e-12, 200)
    {
        let kept = eigen.eigenvalues.map(|variance| f64::from(variance > 1e-3));
        free = eigen.eigenvectors * Matrix6::from_diagonal(&kept) * eigen.eigenvectors.transpose();
    }
    Observation {
        span_s: scans.span_s,
        map_from_body,
        covariance: transform_covariance(&mode.held, &lever_m),
        free,
    }
}

/// Weighs each mode by the filter's own prediction, which is narrower than the prior that it was
/// sought with, and has heavy tails.
fn branch_out(
    candidate: &Candidate,
    found: Modes,
    expected: &Expectation,
    scans: &ScanSet<'_>,
    model: &Model<'_>,
) -> Vec<Branch> {
    let Modes { mut verdict, log_likelihood, modes, margin } = found;
    let weighed = modes.into_iter().map(|mode| {
        let seen = observation(&mode, scans);
        let squared = seen.distance_squared(expected, &even_covariance(SLACK));
        let tail = Parameters::FITTED.tail_surprise + squared.ln_1p();
        let surprise = (0.5 * (squared - UNSURPRISING)).clamp(0.0, tail);
        (if candidate.filter.is_anchored { surprise } else { mode.surprise }, mode, seen)
    });
    let mut weighed: Vec<_> = weighed.collect();
    weighed.sort_by(|a, b| (b.1.log_likelihood - b.0).total_cmp(&(a.1.log_likelihood - a.0)));
    let is_implausible = |(surprise, mode, _): &(f64, Mode, _)| {
        mode.over_chance < if candidate.filter.is_anchored { *surprise } else { 0.0 }
    };
    if let Some((_, _, seen)) = weighed.first().filter(|best| is_implausible(best)) {
        let off = boxminus(&seen.map_from_body, &expected.map_from_body);
        verdict.refuse(ReasonCode::ImplausibleMotion, format!(
            "the scan fits {:.1} m and {:.0}° from the prediction, and too poorly to overrule the \
             motion so far; check the stamps, or reset the tracker if the sensor was moved",
            off.xyz().norm(),
            off.fixed_rows::<3>(3).norm().to_degrees()
        ));
        weighed.clear();
    }
    // A good fit that is out of its reach is no credit to a candidate.
    let chance = Parameters::FITTED.chance_score;
    let log_likelihood =
        if weighed.is_empty() { log_likelihood.min(chance) } else { log_likelihood };
    let missed = Branch::missed(candidate, verdict, log_likelihood);
    if weighed.is_empty() || weighed.len() > MAX_CANDIDATES {
        return vec![missed];
    }
    let is_fork = weighed.len() > 1;
    let branch = |(surprise, mode, seen): (f64, Mode, Observation)| {
        let mut candidate = candidate.clone();
        candidate.update(seen, expected, model);
        candidate.weight.log_prior -= surprise;
        candidate.weight.margin = candidate.weight.margin.max(if is_fork { margin } else { 0.0 });
        Branch {
            candidate,
            alignment: mode.alignment,
            log_likelihood: mode.log_likelihood,
            prediction: missed.prediction,
        }
    };
    weighed.into_iter().map(branch).collect()
}

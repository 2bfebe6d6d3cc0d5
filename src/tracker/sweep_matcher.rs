//! One scan against the map, for one candidate: deskews it as the filter predicts, finds the poses
//! that it allows, and makes a candidate of each.

use std::ops::ControlFlow;
use std::time::Instant;

use nalgebra::{Isometry3, Matrix6, Vector6};

use super::branch::{Branch, branch_out, surprise};
use super::candidate::{Candidate, EVERYWHERE_M, is_due};
use super::deskew::WHOLE;
use super::filter::{Filter, Model, Observation, is_under, sigmas};
use super::scan_set::ScanSet;
use crate::base::alignment::{Measures, ReasonCode};
use crate::base::config::AlignOptions;
use crate::base::error::Error;
use crate::base::points::Points;
use crate::base::progress::OnProgress;
use crate::base::se3::{boxplus, even_covariance, transform_covariance};
use crate::localize::degeneracy::{MAX_SIGMA_M, MAX_SIGMA_RAD};
use crate::localize::modes::Modes;
use crate::matcher::Matcher;
use crate::matcher::modes::Scope;

/// Added to the σ of every match's prior. A prior that ruled out its own near misses would let a
/// scan that holds nothing confirm the prediction.
pub(crate) const OPEN: [f64; 2] = [0.25, 0.03];
/// A prediction with a σ under this has no rival within reach of one registration.
const SURE: [f64; 2] = [MAX_SIGMA_M, 2.0 * MAX_SIGMA_RAD];
/// One with a σ under this is covered by seeds that lie this many σ out along each of its axes.
pub(super) const COVERED: [f64; 2] = [0.55, 0.4];
const SEED_SIGMAS: f64 = 1.5;
/// If their best is a greater surprise, the pose may lie beyond them.
const COVERED_SURPRISE: f64 = 3.0;
/// A scan is featureless in its worst direction if fewer probes of any class face that.
const FEATURELESS_PROBES: f64 = 15.0;
/// Even so, the length of a tunnel is searched once in this many scans.
const TUNNEL_PERIOD: u32 = 8;

/// How far from the prediction a scan is looked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// By one registration, which proves nothing.
    Glance,
    /// By the few that cover a narrow prediction.
    Seeds,
    /// Wherever the prediction allows, unless that takes a search.
    Near,
    /// By a search too.
    Far,
}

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

/// Whether the scan has next to no surface that faces its worst direction, mapped or not.
fn is_featureless(measures: &Measures) -> bool {
    measures.weakest_support + 1.0 < FEATURELESS_PROBES * measures.weakest_share
}

/// To each side along the principal axes of the position and of the rotation, where one registration
/// from the `guess` does not reach.
pub(super) fn sigma_points(
    guess: &Isometry3<f64>,
    covariance: &Matrix6<f64>,
) -> Vec<Isometry3<f64>> {
    let mut seeds = Vec::new();
    for (first, sure) in [(0, SURE[0]), (3, SURE[1])] {
        let block = covariance.fixed_view::<3, 3>(first, first).into_owned();
        let Some(eigen) = block.try_symmetric_eigen(1e-9, 100) else { continue };
        for axis in (0..3).filter(|&axis| eigen.eigenvalues[axis] > sure * sure) {
            let (mut step, sigma) = (Vector6::zeros(), eigen.eigenvalues[axis].sqrt());
            step.fixed_rows_mut::<3>(first).copy_from(&(eigen.eigenvectors.column(axis) * sigma));
            seeds
                .extend([SEED_SIGMAS, -SEED_SIGMAS].map(|sigmas| boxplus(guess, &(step * sigmas))));
        }
    }
    seeds
}

pub(super) struct SweepMatcher<'a> {
    pub matcher: &'a Matcher,
    pub options: &'a AlignOptions,
    pub scans: &'a ScanSet<'a>,
    pub buffer_m: &'a mut Vec<[f32; 3]>,
    pub effort: Effort<'a>,
    /// Whether the prediction is the user's guess, whose prior has heavy tails.
    pub is_first: bool,
    /// Whether the scan fits another candidate clearly. Seeds that cover a prediction are then enough
    /// to refute it.
    pub has_clear_fit: bool,
    /// How many branches each candidate may have.
    pub room: usize,
}

impl SweepMatcher<'_> {
    /// With the scan deskewed as `motion` has it. None if that is beyond `reach`.
    pub fn look(
        &mut self,
        candidate: &Candidate,
        motion: &Filter,
        model: &Model<'_>,
        reach: Reach,
    ) -> Result<Option<Vec<Branch>>, Stop> {
        let Self { matcher, options, scans, effort, is_first, has_clear_fit, room, .. } = *self;
        let expected = candidate.filter.expect(scans.span_s, model);
        let guess = expected.map_from_body * scans.body_from_scan;
        let lever_m = guess.translation.vector - expected.map_from_body.translation.vector;
        let prior = |covariance: &Matrix6<f64>| {
            Some(transform_covariance(covariance, &lever_m) + even_covariance(OPEN))
        };
        let body_at = |after_s| motion.pose_ahead(after_s, model);
        let points = scans.points(body_at, &WHOLE, matcher.threads(), self.buffer_m);
        let find = |scope: Scope<'_>, guess_covariance: Option<Matrix6<f64>>| {
            let options = AlignOptions { guess_covariance, ..options.clone() };
            let found = effort.find(matcher, points, (&guess, scope), options, reach)?;
            Ok::<_, Stop>(
                found.map(|modes| branch_out(candidate, modes, room, &expected, scans, model)),
            )
        };
        if reach == Reach::Glance {
            return find(Scope::Seeds(&[]), prior(&expected.covariance));
        }

        // A few registrations will do if they confirm a narrow prediction. Along a tunnel that need not
        // be narrow, since the match claims nothing there.
        let but_for = |seen: &Observation| {
            let held = Matrix6::identity() - seen.free;
            held * expected.covariance * held
        };
        let mut partial = None;
        let last =
            candidate.seen.as_ref().map(but_for).or(has_clear_fit.then_some(expected.covariance));
        if let Some(covariance) =
            last.filter(|it| candidate.radius_m.is_none() && is_under(it, COVERED))
        {
            let mut near =
                find(Scope::Seeds(&sigma_points(&guess, &covariance)), prior(&covariance))?;
            // The seeds cover only the directions that the last match held.
            let is_covered = is_under(&(expected.covariance - covariance), SURE);
            if has_clear_fit && is_covered {
                return Ok(near);
            }
            if let Some([only]) = near.as_deref_mut()
                && only.alignment.rival.is_none()
                && let Some(seen) = &only.candidate.seen
                && is_under(&but_for(seen), COVERED)
                && surprise(seen, &expected) < COVERED_SURPRISE
            {
                let is_tunnel =
                    candidate.partial_matches > 0 && is_featureless(&only.alignment.measures);
                let is_search_due = matches!(effort, Effort::Full(_))
                    && is_due(candidate.partial_matches, TUNNEL_PERIOD);
                if is_covered && (seen.is_whole || is_tunnel) {
                    return Ok(near);
                }
                if !is_covered {
                    only.log_likelihood = None;
                }
                partial = near.filter(|it| !it[0].alignment.is_localized());
                if partial.is_some() && is_tunnel && !is_search_due {
                    return Ok(partial);
                }
            }
        }
        if reach == Reach::Seeds {
            return Ok(None);
        }
        let found = match candidate.radius_m {
            Some(radius_m) => {
                let reach_m =
                    radius_m + 3.0 * sigmas(&expected.covariance)[0] + 2.0 * lever_m.xy().norm();
                find(Scope::Disc(reach_m.min(EVERYWHERE_M)), None)
            }
            None if is_first && options.guess_covariance.is_none() => find(Scope::Prior, None),
            None => find(Scope::Prior, prior(&expected.covariance)),
        }?;
        Ok(found.filter(|found| found[0].is_matched() || partial.is_none()).or(partial))
    }
}

impl Effort<'_> {
    fn find(
        self,
        matcher: &Matcher,
        points: Points<'_>,
        about: (&Isometry3<f64>, Scope<'_>),
        mut options: AlignOptions,
        reach: Reach,
    ) -> Result<Option<Modes>, Stop> {
        match self {
            Self::Full(on_progress) => {
                options.time_limit = None;
                let on_search: OnProgress<'_> = &mut |done| on_progress(done);
                Ok(matcher.modes(
                    points,
                    about,
                    &options,
                    Some(on_search).filter(|_| reach == Reach::Far),
                )?)
            }
            Self::Local(deadline) => {
                options.time_limit = Some(deadline.saturating_duration_since(Instant::now()));
                match matcher.modes(points, about, &options, None)? {
                    None if reach == Reach::Far => Err(Stop::Unaffordable),
                    Some(found) if found.verdict.reason_code == Some(ReasonCode::CutShort) => {
                        Err(Stop::Unaffordable)
                    }
                    found => Ok(found),
                }
            }
        }
    }
}

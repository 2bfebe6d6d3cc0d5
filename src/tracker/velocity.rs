//! The motion during a sweep. A match needs it, and tells it, so a scan may be matched again.

use std::ops::Range;

use nalgebra::{Isometry3, Vector3, Vector6};

use super::branch::Branch;
use super::candidate::Candidate;
use super::deskew::WHOLE;
use super::filter::{Filter, Model, is_under, sigmas};
use super::sweep_matcher::{Effort, Reach, Stop, SweepMatcher};
use crate::base::alignment::Alignment;
use crate::base::config::AlignOptions;
use crate::base::error::{Error, Result};
use crate::base::progress::is_past;
use crate::base::se3::{boxminus, even_covariance};

/// Two motions that move a typical point to within this many cells of each other deskew alike.
const SAME_SKEW_CELLS: f64 = 0.05;
const TYPICAL_RANGE_CELLS: f64 = 10.0;
/// If the motion during half a sweep has a greater σ, it is estimated from the sweep itself.
const MAX_SKEW: [f64; 2] = [0.1, 0.025];
/// A sweep's two ends, and the time between them, in half sweeps. The middle is left out because
/// it fits under any velocity.
const ENDS: [Range<f32>; 2] = [WHOLE.start..-0.2, 0.2..WHOLE.end];
const BETWEEN_ENDS: f64 = 1.3;
const MAX_ROUNDS: usize = 8;
/// An end of which less lies on the map says nothing of the motion.
const MIN_INLIER_SHARE: f64 = 0.25;
/// The σ of the motion between the two ends, beyond that of their matches.
const ENDS_SIGMA: [f64; 2] = [0.05, 0.005];
/// The σ of the way that a slow vehicle makes from one scan to the next, if that is no longer than this.
const SLOW_M: f64 = 0.4;
const MAX_PERIOD_S: f64 = 1.0;
/// An unknown speed is tried in this many steps each way, as a Gaussian sum, and the best few are kept.
const SPEED_STEPS: i32 = 7;
const SPEED_STEP_M_S: f64 = 5.0;
const KEPT_SPEEDS: usize = 3;
/// What the other speeds lose, in log odds, for each scan that fits better at one of those.
const OTHER_SPEEDS: f64 = 2.0;
/// Once the position has a greater σ, no speed brings it within reach of one registration.
const SPEEDS_SIGMA_M: f64 = 12.0;

impl SweepMatcher<'_> {
    /// The candidate's branches, the likeliest first: one for each pose that fits, or else a miss.
    /// None if that takes a search, and `reach` allows none.
    pub fn branches(
        &mut self,
        candidate: &Candidate,
        model: &Model<'_>,
        reach: Reach,
    ) -> Result<Option<Vec<Branch>>, Stop> {
        if let Some(slow) = self.try_slow(candidate, model)? {
            return Ok(Some(slow));
        }
        let Some(mut first) = self.look(candidate, &candidate.filter, model, reach)? else {
            return Ok(None);
        };
        let best = &first[0];
        let expected = best.candidate.filter.expect(self.scans.span_s, model);
        let mut again = None;
        if !is_under(&expected.skew, MAX_SKEW) {
            let mut informed = candidate.clone();
            if self.estimate_velocity(&mut informed, &best.alignment.map_from_scan, model)? {
                again = self.look(&informed, &informed.filter, model, reach)?;
            } else if !best.alignment.is_localized() && candidate.radius_m.is_none() {
                let found = self.try_speeds(candidate, &best.alignment, model)?;
                // It stands for the other speeds, each of which has now fitted worse.
                if found.iter().any(|it| it.log_likelihood > first[0].log_likelihood) {
                    first.iter_mut().for_each(|it| it.candidate.weight.log_prior -= OTHER_SPEEDS);
                }
                first.extend(found);
            }
        } else if best.is_matched()
            && !self.deskew_alike(&candidate.filter, &best.candidate.filter, model)
        {
            again = self.look(candidate, &best.candidate.filter, model, reach)?;
        }
        Ok(Some(again.filter(|again| again[0].is_matched()).unwrap_or(first)))
    }

    /// Until its speed is known, a vehicle is likely to be slow: a scan that fits clearly where the last
    /// one did needs no search.
    fn try_slow(
        &mut self,
        candidate: &Candidate,
        model: &Model<'_>,
    ) -> Result<Option<Vec<Branch>>, Stop> {
        let (filter, step_s) = (&candidate.filter, candidate.filter.partial_s);
        let sigma_m_s = SLOW_M / step_s;
        if step_s > MAX_PERIOD_S
            || filter.is_speed_matched
            || filter.speed_sigma_m_s(&Vector3::x()) < sigma_m_s
        {
            return Ok(None);
        }
        let mut slow = candidate.clone();
        slow.update_with_twist(&filter.twist(), &even_covariance([sigma_m_s, 1e3]));
        let found = self.look(&slow, &slow.filter, model, Reach::Seeds)?;
        Ok(found.filter(|found| found[0].is_clear && found[0].alignment.is_localized()))
    }

    /// A wrong speed smears the few things that hold a tunnel or a highway along its length. So each
    /// is tried, along the direction that the `smeared` match left free, or else straight ahead.
    fn try_speeds(
        &mut self,
        candidate: &Candidate,
        smeared: &Alignment,
        model: &Model<'_>,
    ) -> Result<Vec<Branch>, Stop> {
        let (filter, mut tried) = (&candidate.filter, Vec::new());
        let free = smeared.unconstrained.iter().find(|it| !it.is_rotation && it.axis.z.abs() < 0.5);
        let ahead =
            free.map_or(Vector3::x(), |it| filter.state.map_from_body.rotation.inverse() * it.axis);
        let sigma_m_s = filter.speed_sigma_m_s(&ahead);
        if sigma_m_s < SPEED_STEP_M_S || sigmas(&filter.pose_covariance())[0] > SPEEDS_SIGMA_M {
            return Ok(Vec::new());
        }
        for step in (-SPEED_STEPS..=SPEED_STEPS).filter(|step| *step != 0) {
            let (mut twist, mut component) = (filter.twist(), candidate.clone());
            let mut velocity_m_s = twist.fixed_rows_mut::<3>(0);
            velocity_m_s += ahead * f64::from(step) * SPEED_STEP_M_S;
            component.update_with_twist(&twist, &even_covariance([0.5 * SPEED_STEP_M_S, 1e3]));
            let found = self.look(&component, &component.filter, model, Reach::Glance)?;
            let best = found.into_iter().flatten().next().filter(|it| it.alignment.is_localized());
            tried.extend(best.and_then(|it| it.log_likelihood).map(|it| (it, component)));
        }
        tried.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut found = Vec::new();
        for (_, component) in tried.iter().take(KEPT_SPEEDS) {
            let branches = self.look(component, &component.filter, model, Reach::Near)?;
            found.extend(branches.into_iter().flatten().filter(|it| it.alignment.is_localized()));
        }
        Ok(found)
    }

    /// Whether a change of motion is too small to alter the deskewed sweep.
    fn is_slight(&self, moved: &Vector6<f64>) -> bool {
        let resolution_m = self.matcher.resolution_m();
        let turned_m = TYPICAL_RANGE_CELLS * resolution_m * moved.fixed_rows::<3>(3).norm();
        moved.xyz().norm() + turned_m <= SAME_SKEW_CELLS * resolution_m
    }

    fn deskew_alike(&self, a: &Filter, b: &Filter, model: &Model<'_>) -> bool {
        let moved = |it: &Filter| it.half_sweep(self.scans.span_s, model);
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
            time_limit: None,
            ..self.options.clone()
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

//! One sweep against the map: deskews and aligns it at a given velocity, or estimates the velocity.

use std::ops::{ControlFlow, Range};
use std::time::Instant;

use nalgebra::{Isometry3, Matrix6, Vector6};

use super::deskew::{Skew, WHOLE};
use super::prediction::{Prediction, Velocity};
use super::twist::Twist;
use crate::base::alignment::{Alignment, Measures, ReasonCode, Status, unknown_covariance};
use crate::base::config::{AlignOptions, SearchOptions};
use crate::base::error::{Error, Result};
use crate::base::points::Points;
use crate::base::progress::is_past;
use crate::matcher::Matcher;

/// The most that the error of a speed may move a pose that is trusted.
const MAX_SKEW_ERROR_M: f64 = 0.2;
/// Two twists that move a typical point to within this many cells of each other deskew alike.
const SAME_SKEW_CELLS: f64 = 0.05;
const TYPICAL_RANGE_CELLS: f64 = 10.0;
/// A sweep's two ends, and the time between them, in half sweeps. The middle is left out because
/// it fits under any velocity.
const ENDS: [Range<f32>; 2] = [WHOLE.start..-0.2, 0.2..WHOLE.end];
const BETWEEN_ENDS: f64 = 1.3;
const MAX_ROUNDS: usize = 8;
/// An end of which less lies on the map says nothing of the motion.
const MIN_INLIER_SHARE: f64 = 0.25;
/// The error of a speed that was estimated from the two ends.
const ESTIMATE_ERROR_M_S: f64 = 2.0;
/// A scan is featureless in its worst direction if fewer inliers, and fewer sample points of any
/// class, constrain that.
const FEATURELESS_INLIERS: f64 = 4.0;
const FEATURELESS_POINTS: f64 = 15.0;
const STRONG_SHARE: f64 = 0.6;
/// How far a vehicle goes, and turns, during one sweep.
const SMEAR_M: f64 = 2.0;
const SMEAR_RAD: f64 = 0.1;
/// Of a good guess, in metres and radians.
const CLOSE_SIGMAS: [f64; 2] = [0.5, 0.15];
/// Covers any map.
const EVERYWHERE_M: f64 = 1e12;

/// Takes a search's progress, and can cancel it.
pub(super) type SharedProgress<'a> = &'a dyn Fn(f64) -> ControlFlow<()>;

/// A match at the middle of the sweep, and the velocity that goes with it.
#[derive(Clone)]
pub(super) struct Fix {
    pub alignment: Alignment,
    pub velocity: Velocity,
    /// Whether the sweep could not be deskewed.
    is_skewed: bool,
}

impl Fix {
    pub fn new(alignment: Alignment, velocity: Velocity) -> Self {
        Self { alignment, velocity, is_skewed: false }
    }

    /// Whether the motion model takes it whole. The two ends of a skewed sweep fit a little apart,
    /// as rivals, but at the same place.
    pub fn is_placed(&self) -> bool {
        let is_smear = |rival: Isometry3<f64>| {
            let apart = self.pose().inv_mul(&rival);
            self.is_skewed
                && apart.translation.vector.norm() < SMEAR_M
                && apart.rotation.angle() < SMEAR_RAD
        };
        let is_rivalled = self.alignment.reason_code == Some(ReasonCode::Rival);
        self.alignment.is_localized() || (is_rivalled && self.alignment.rival.is_some_and(is_smear))
    }

    pub fn pose(&self) -> &Isometry3<f64> {
        &self.alignment.map_from_scan
    }

    /// Whether the prediction may build on it, at least in the constrained directions.
    pub fn is_usable(&self) -> bool {
        self.alignment.status != Status::Lost && self.alignment.rival.is_none()
    }

    /// Whether the scan has next to no surface that faces the worst direction, mapped or not.
    pub fn is_featureless(&self) -> bool {
        let Measures { weakest_support, weakest_share, .. } = self.alignment.measures;
        weakest_support < FEATURELESS_INLIERS
            && weakest_support + 1.0 < FEATURELESS_POINTS * weakest_share
    }

    /// Whether it is good enough to be accepted outside the prediction's bounds.
    pub fn is_strong(&self) -> bool {
        self.alignment.measures.weakest_share > STRONG_SHARE
    }

    /// Lowers its status, and makes its covariance unknown.
    pub fn demote(&mut self, code: ReasonCode, reason: String) {
        self.alignment.refuse(code, reason);
        self.alignment.covariance = unknown_covariance();
    }
}

pub(super) struct SweepMatcher<'a> {
    pub matcher: &'a Matcher,
    pub options: &'a AlignOptions,
    pub points: Points<'a>,
    pub skew: Option<Skew<'a>>,
    pub buffer_m: &'a mut Vec<[f32; 3]>,
    pub deadline: Option<Instant>,
}

impl SweepMatcher<'_> {
    pub fn resolution_m(&self) -> f64 {
        self.matcher.resolution_m()
    }

    fn deskewed(&mut self, twist: &Twist, part: &Range<f32>) -> Points<'_> {
        let Some(skew) = self.skew else { return self.points };
        skew.remove(self.points, twist, part, self.matcher.threads(), self.buffer_m);
        self.buffer_m.as_slice().into()
    }

    fn options(&self) -> AlignOptions {
        let time_limit = self.deadline.map(|end| end.saturating_duration_since(Instant::now()));
        AlignOptions { time_limit, guess_covariance: None, ..self.options.clone() }
    }

    pub fn align(
        &mut self,
        guess: &Isometry3<f64>,
        hints: &[Isometry3<f64>],
        velocity: Velocity,
    ) -> Result<Fix> {
        self.align_with(guess, hints, velocity, &self.options())
    }

    /// The same from a guess that is known to be good, which rules out every distant place.
    pub fn align_closely(&mut self, guess: &Isometry3<f64>, velocity: Velocity) -> Result<Fix> {
        let variances = Vector6::from_fn(|axis, _| CLOSE_SIGMAS[axis / 3].powi(2));
        let guess_covariance = Some(Matrix6::from_diagonal(&variances));
        self.align_with(guess, &[], velocity, &AlignOptions { guess_covariance, ..self.options() })
    }

    fn align_with(
        &mut self,
        guess: &Isometry3<f64>,
        hints: &[Isometry3<f64>],
        velocity: Velocity,
        options: &AlignOptions,
    ) -> Result<Fix> {
        let matcher = self.matcher;
        let points = self.deskewed(&velocity.twist, &WHOLE);
        let alignment = matcher.align_hinted(points, guess, hints, options)?;
        Ok(Fix { alignment, velocity, is_skewed: self.skew.is_none() })
    }

    /// Keeps the prediction in a weakly constrained direction, if there is one, and aligns in the
    /// rest.
    pub fn dead_reckon(&mut self, prediction: &Prediction) -> Result<Option<Fix>> {
        let (matcher, options, velocity) = (self.matcher, self.options(), prediction.velocity);
        let reckoned = matcher.dead_reckon(
            self.deskewed(&velocity.twist, &WHOLE),
            &prediction.pose,
            &options,
        )?;
        Ok(reckoned.map(|alignment| Fix::new(alignment, velocity)))
    }

    pub fn search(
        &mut self,
        (centre, radius_m): (Isometry3<f64>, f64),
        velocity: Velocity,
        on_progress: SharedProgress<'_>,
    ) -> Result<Fix> {
        let around = Some((centre, radius_m.min(EVERYWHERE_M)));
        let (matcher, options) = (self.matcher, SearchOptions { around, align: self.options() });
        let points = self.deskewed(&velocity.twist, &WHOLE);
        let alignment =
            matcher.search_with_progress(points, &options, &mut |done| on_progress(done))?;
        Ok(Fix { alignment, velocity, is_skewed: self.skew.is_none() })
    }

    /// Whether the velocity is known well enough to deskew with, and to carry a pose to the stamp.
    pub fn can_rely_on(&self, velocity: &Velocity) -> bool {
        self.skew.is_none_or(|skew| {
            velocity.error_m_s * skew.half_s.max(skew.middle_s.abs()) <= MAX_SKEW_ERROR_M
        })
    }

    /// Whether a change of twist is too small to alter the deskewed sweep.
    pub fn is_slight(&self, change: &Twist) -> bool {
        let resolution_m = self.resolution_m();
        let speed_m_s = change.speed_at_m_s(TYPICAL_RANGE_CELLS * resolution_m);
        self.skew.is_none_or(|skew| speed_m_s * skew.half_s <= SAME_SKEW_CELLS * resolution_m)
    }

    /// Estimates the velocity from the sweep alone: under the right one, its two ends fit the map
    /// at the same pose. None if they do not come to agree, or cannot tell.
    pub fn estimate_velocity(&mut self, fix: &Fix) -> Result<Option<Fix>> {
        let Some(skew) = self.skew else { return Ok(None) };
        let (mut pose, mut twist) = (*fix.pose(), fix.velocity.twist);
        for _ in 0..MAX_ROUNDS {
            let Some(early) = self.align_end(&ENDS[0], &pose, &twist)? else { break };
            let Some(late) = self.align_end(&ENDS[1], &pose, &twist)? else { break };
            let between_s = BETWEEN_ENDS * skew.half_s;
            let Some(correction) = Twist::log(&early, &late, between_s) else { break };
            let Some(better) = twist.plus(1.0, &correction).if_possible() else { break };
            (pose, twist) = (early * correction.exp(0.5 * between_s), better);
            if self.is_slight(&correction) {
                let error_m_s =
                    ESTIMATE_ERROR_M_S.min(MAX_SKEW_ERROR_M / (skew.half_s + skew.middle_s.abs()));
                return self.align(&pose, &[], Velocity { twist, error_m_s }).map(Some);
            }
        }
        Ok(None)
    }

    fn align_end(
        &mut self,
        part: &Range<f32>,
        guess: &Isometry3<f64>,
        twist: &Twist,
    ) -> Result<Option<Isometry3<f64>>> {
        if is_past(self.deadline) {
            return Ok(None);
        }
        let options = AlignOptions { max_restarts: 0, scores: false, ..self.options() };
        let matcher = self.matcher;
        let end = match matcher.align_with(self.deskewed(twist, part), guess, &options) {
            Err(Error::EmptyScan) => return Ok(None),
            end => end?,
        };
        let is_informative =
            end.measures.inlier_share >= MIN_INLIER_SHARE && end.unconstrained.is_empty();
        Ok(is_informative.then_some(end.map_from_scan))
    }
}

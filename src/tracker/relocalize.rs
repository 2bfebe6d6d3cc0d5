//! The recovery policy: align from the prediction, and relocalize by a search if that is not
//! enough.

use std::time::Instant;

use nalgebra::Isometry3;

use super::prediction::{MotionModel, Prediction, UNKNOWN_M_S};
use super::sweep_matcher::{Fix, SharedProgress, SweepMatcher};
use crate::base::alignment::{ReasonCode, Status};
use crate::base::error::Result;

/// The radii of the searches on the first scans that are lost; the last serves from then on.
const RADII_CELLS: [f64; 2] = [12.0, 48.0];
/// While lost, the whole map is searched at least once in this many scans.
const WHOLE_MAP_PERIOD: u32 = 16;
/// If this much of a scan lies on the map near its prediction, the whole map can wait.
const NEARBY_SHARE: f64 = 0.7;
/// After this many misses, a pose beyond the prediction's bounds need not fit strongly.
const GATED_MISSES: u32 = 2;

/// How much may be spent on a scan.
#[derive(Clone, Copy)]
pub(super) enum Effort<'a> {
    /// No search, and nothing new after this instant.
    Local(Instant),
    /// Searches too, unless this cancels them.
    Full(SharedProgress<'a>),
}

/// Decides which aligns and searches one scan gets.
pub(super) struct RecoveryPolicy<'a> {
    pub sweep_matcher: SweepMatcher<'a>,
    pub motion: &'a MotionModel,
    pub prediction: &'a Prediction,
    pub misses: u32,
}

impl RecoveryPolicy<'_> {
    /// None if that takes more than `effort` allows.
    pub fn localize(&mut self, effort: Effort<'_>) -> Result<Option<Fix>> {
        let prediction = self.prediction;
        let mut fallback = None;
        if prediction.is_guess {
            // In a tunnel, restarts would find nothing, and at great cost.
            let mut reckoned = if self.motion.is_fully_constrained() {
                None
            } else {
                self.sweep_matcher.dead_reckon(prediction)?
            };
            if reckoned.as_ref().is_some_and(Fix::is_featureless) {
                return Ok(reckoned);
            }
            let near = self.sweep_matcher.align(
                &prediction.pose,
                &prediction.hints,
                prediction.velocity,
            )?;
            let near = self.rule_out_rival(near)?;
            let near = self.update_velocity(near)?;
            let near = self.gate(near);
            let is_close =
                prediction.error_m.max(prediction.innovation_m(near.pose())) <= self.reach_m();
            if near.is_placed() {
                return match effort {
                    _ if is_close => Ok(Some(near)),
                    Effort::Local(_) => Ok(None),
                    Effort::Full(on_progress) => self.check_ambiguity(near, on_progress).map(Some),
                };
            }
            if self.motion.is_fully_constrained() {
                reckoned = self.sweep_matcher.dead_reckon(prediction)?;
            }
            let fits = near.alignment.status == Status::Degenerate;
            let is_final = match &reckoned {
                Some(reckoned) => fits || reckoned.is_featureless(),
                None => fits && (is_close || near.is_usable()),
            };
            fallback = reckoned.or(Some(near));
            if is_final {
                return Ok(fallback);
            }
        }
        let Effort::Full(on_progress) = effort else { return Ok(None) };
        let is_nearby =
            fallback.as_ref().is_some_and(|fix| fix.alignment.measures.inlier_share > NEARBY_SHARE);
        let found = self.search(self.area_to_search(is_nearby), on_progress)?;
        let is_better = |old: &Fix| found.is_placed() || (found.is_usable() && !old.is_usable());
        Ok(Some(fallback.filter(|old| !is_better(old)).unwrap_or(found)))
    }

    /// Within this distance of its guess, an align's own verdict has ruled out rivals.
    fn reach_m(&self) -> f64 {
        (1.5 * self.sweep_matcher.resolution_m()).max(2.0)
    }

    /// An align does not know the prediction's bounds, so its rival may lie beyond them. That one
    /// may hide a nearer, so the scan is judged again.
    fn rule_out_rival(&mut self, fix: Fix) -> Result<Fix> {
        let (prediction, reach_m) = (self.prediction, self.reach_m());
        let is_far = |rival: Isometry3<f64>| prediction.innovation_m(&rival) > 2.0 * reach_m;
        if prediction.error_m > reach_m
            || !prediction.allows(fix.pose(), 0.0)
            || !fix.alignment.rival.is_some_and(is_far)
        {
            return Ok(fix);
        }
        let guess = Isometry3::from_parts(prediction.pose.translation, fix.pose().rotation);
        self.sweep_matcher.align_closely(&guess, fix.velocity)
    }

    /// Innovation gate: rejects a pose outside the prediction's bounds. A strong fit or repeated
    /// misses override it, since a stamp can be wrong and a sensor can be moved.
    fn gate(&self, mut fix: Fix) -> Fix {
        let is_convincing = fix.alignment.is_localized()
            && (fix.is_strong() || self.misses >= GATED_MISSES || !self.motion.has_fixed);
        let is_allowed = self.prediction.allows(fix.pose(), self.reach_m());
        if !(is_allowed || is_convincing || fix.alignment.status == Status::Lost) {
            let reason = format!(
                "the scan fits {:.1} m and {:.0}° from the prediction, which the motion so far does \
                 not allow; check the stamps, or reset the tracker if the sensor was moved",
                self.prediction.innovation_m(fix.pose()),
                fix.pose().rotation.angle_to(&self.prediction.pose.rotation).to_degrees()
            );
            fix.demote(ReasonCode::ImplausibleMotion, reason);
        }
        fix
    }

    fn search(
        &mut self,
        area: (Isometry3<f64>, f64),
        on_progress: SharedProgress<'_>,
    ) -> Result<Fix> {
        let found = self.sweep_matcher.search(area, self.prediction.velocity, on_progress)?;
        let is_proven = found.is_placed() && area.1 >= self.prediction.error_m;
        let found = self.update_velocity(found)?;
        let found = self.gate(found);
        match found.is_placed() && !is_proven {
            true => self.check_ambiguity(found, on_progress),
            false => Ok(found),
        }
    }

    /// Outward from the prediction. It goes beyond the prediction's bounds, since a stamp can be
    /// wrong.
    fn area_to_search(&self, is_nearby: bool) -> (Isometry3<f64>, f64) {
        let (prediction, resolution_m) = (self.prediction, self.sweep_matcher.resolution_m());
        let radius_at_m =
            |index: usize| RADII_CELLS[index.min(RADII_CELLS.len() - 1)] * resolution_m;
        let is_whole = self.misses >= 2
            && ((self.misses.is_power_of_two() && !is_nearby)
                || self.misses.is_multiple_of(WHOLE_MAP_PERIOD));
        let radius_m = match self.misses {
            _ if !prediction.is_guess => prediction.error_m,
            _ if is_whole => f64::INFINITY,
            0 => prediction.error_m.clamp(radius_at_m(0), radius_at_m(1)),
            misses => radius_at_m(misses as usize),
        };
        // The sensor may as well have stopped, and a prediction's tilt is soon worse than the last.
        let position = if self.misses % 4 == 3 { self.motion.pose } else { prediction.pose };
        (Isometry3::from_parts(position.translation, self.motion.pose.rotation), radius_m)
    }

    /// Ambiguity check: searches within the prediction's bounds for a rival to `fix`.
    fn check_ambiguity(&mut self, mut fix: Fix, on_progress: SharedProgress<'_>) -> Result<Fix> {
        let (prediction, pose, reach_m) = (self.prediction, *fix.pose(), self.reach_m());
        let area = (pose, prediction.error_m + prediction.innovation_m(&pose));
        let found = self.sweep_matcher.search(area, fix.velocity, on_progress)?;
        if found.alignment.status == Status::Lost {
            return Ok(fix);
        }
        let distance_m = |other: &Isometry3<f64>| pose.inv_mul(other).translation.vector.norm();
        let is_rival = |other: &Isometry3<f64>| {
            let is_apart = distance_m(other) > 0.5 || other.rotation.angle_to(&pose.rotation) > 0.1;
            is_apart && (prediction.allows(other, reach_m) || !prediction.allows(&pose, reach_m))
        };
        if let Some(rival) = [*found.pose()].into_iter().chain(found.alignment.rival).find(is_rival)
        {
            fix.alignment.rival = Some(rival);
            fix.demote(ReasonCode::Rival, format!(
                "another pose fits as well, {:.1} m away, and the motion since the last good pose \
                 allows both; move to where the places differ, or reset with a guess",
                distance_m(&rival)
            ));
        }
        Ok(fix)
    }

    /// Gives `fix` the most accurate velocity available, and aligns again if that deskews
    /// differently.
    fn update_velocity(&mut self, mut fix: Fix) -> Result<Fix> {
        if !fix.alignment.unconstrained.is_empty() {
            return Ok(fix);
        }
        let (prediction, is_lost) = (self.prediction, fix.alignment.status == Status::Lost);
        let measured = self.motion.velocity_to(&prediction.timestamp, fix.pose());
        if is_lost || !prediction.allows(fix.pose(), self.reach_m()) {
            fix.velocity.error_m_s = UNKNOWN_M_S;
        } else if let Some(measured) = measured.filter(|new| {
            new.error_m_s <= fix.velocity.error_m_s.max(self.motion.velocity.error_m_s) * 1.5
        }) {
            if self.sweep_matcher.is_slight(&measured.twist.plus(-1.0, &fix.velocity.twist)) {
                fix.velocity = measured;
            } else {
                let again = self.sweep_matcher.align(fix.pose(), &[], measured)?;
                if again.is_usable() && fits_as_well(&again, &fix) {
                    fix = again;
                } else {
                    fix.velocity.error_m_s = UNKNOWN_M_S;
                }
            }
        }
        if self.sweep_matcher.can_rely_on(&fix.velocity) {
            return Ok(fix);
        }
        let estimated = self.sweep_matcher.estimate_velocity(&fix)?;
        Ok(estimated.filter(|new| new.alignment.is_localized()).unwrap_or(fix))
    }
}

/// Whether no less of the scan lies on the map, but for the noise of sampling.
fn fits_as_well(new: &Fix, old: &Fix) -> bool {
    new.alignment.measures.inlier_share > old.alignment.measures.inlier_share - 0.03
}

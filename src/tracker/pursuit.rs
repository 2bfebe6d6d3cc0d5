//! The algorithm: align from the forecast, and search wherever else the sensor could be.

use std::time::Instant;

use nalgebra::Isometry3;

use super::attempt::{Attempt, Fix};
use super::motion::{Forecast, Motion, UNKNOWN_M_S};
use crate::alignment::Status;
use crate::error::Result;

/// The radii of the searches on the first scans that are lost; the last serves from then on.
const RADII_CELLS: [f64; 2] = [12.0, 48.0];
/// While lost, the whole map is searched at least once in this many scans.
const WHOLE_MAP_PERIOD: u32 = 16;
/// If this much of a scan lies on the map near its forecast, the whole map can wait.
const NEARBY_SHARE: f64 = 0.7;
/// After this many misses, a pose beyond the forecast's bounds need not fit strongly.
const PATIENCE: u32 = 2;

/// How much may be spent on a scan.
#[derive(Clone, Copy)]
pub(super) enum Effort<'a> {
    /// No search, and nothing new after this instant.
    Local(Instant),
    /// All that it takes, for as long as this returns true.
    Full(&'a dyn Fn() -> bool),
}

/// One scan's way to its pose.
pub(super) struct Pursuit<'a> {
    pub attempt: Attempt<'a>,
    pub motion: &'a Motion,
    pub forecast: &'a Forecast,
    pub misses: u32,
}

impl Pursuit<'_> {
    /// None if that takes more than `effort` allows.
    pub fn locate(&mut self, effort: Effort<'_>) -> Result<Option<Fix>> {
        let forecast = self.forecast;
        let mut fallback = None;
        if forecast.is_guess {
            // In a tunnel, restarts would find nothing, and at great cost.
            let mut held =
                if self.motion.is_firm() { None } else { self.attempt.coast(forecast)? };
            if held.as_ref().is_some_and(Fix::is_blind) {
                return Ok(held);
            }
            let near = self.attempt.align(&forecast.pose, &forecast.hints, forecast.velocity)?;
            let near = self.find_velocity(near)?;
            let near = self.bounded(near);
            let is_close = forecast.error_m.max(forecast.miss_m(near.pose())) <= self.reach_m();
            if near.alignment.is_localized() {
                return match effort {
                    _ if is_close => Ok(Some(near)),
                    Effort::Local(_) => Ok(None),
                    Effort::Full(is_wanted) => self.confirm(near, is_wanted).map(Some),
                };
            }
            if self.motion.is_firm() {
                held = self.attempt.coast(forecast)?;
            }
            let fits = near.alignment.status == Status::Degenerate;
            let is_final = match &held {
                Some(held) => fits || held.is_blind(),
                None => fits && (is_close || near.is_usable()),
            };
            fallback = held.or(Some(near));
            if is_final {
                return Ok(fallback);
            }
        }
        let Effort::Full(is_wanted) = effort else { return Ok(None) };
        let is_nearby =
            fallback.as_ref().is_some_and(|fix| fix.alignment.measures.inlier_share > NEARBY_SHARE);
        let found = self.search(self.area_to_search(is_nearby), is_wanted)?;
        let is_better =
            |old: &Fix| found.alignment.is_localized() || (found.is_usable() && !old.is_usable());
        Ok(Some(fallback.filter(|old| !is_better(old)).unwrap_or(found)))
    }

    /// Within this distance of its guess, an align's own verdict has ruled out rivals.
    fn reach_m(&self) -> f64 {
        (1.5 * self.attempt.matcher.resolution_m()).max(2.0)
    }

    /// Stamps can lie and sensors be carried off, but it takes more than a fit to show that.
    fn bounded(&self, mut fix: Fix) -> Fix {
        let is_convincing = fix.alignment.is_localized()
            && (fix.is_strong() || self.misses >= PATIENCE || !self.motion.has_fixed);
        let is_allowed = self.forecast.allows(fix.pose(), self.reach_m());
        if !(is_allowed || is_convincing || fix.alignment.status == Status::Lost) {
            let reason = format!(
                "the scan fits {:.1} m and {:.0}° from the prediction, which the motion so far does \
                 not allow; check the stamps, or reset the tracker if the sensor was moved",
                self.forecast.miss_m(fix.pose()),
                fix.pose().rotation.angle_to(&self.forecast.pose.rotation).to_degrees()
            );
            fix.demote(Status::Lost, reason);
        }
        fix
    }

    fn search(&mut self, area: (Isometry3<f64>, f64), is_wanted: &dyn Fn() -> bool) -> Result<Fix> {
        let found = self.attempt.search(area, self.forecast.velocity, is_wanted)?;
        let is_proven = found.alignment.is_localized() && area.1 >= self.forecast.error_m;
        let found = self.find_velocity(found)?;
        let found = self.bounded(found);
        match found.alignment.is_localized() && !is_proven {
            true => self.confirm(found, is_wanted),
            false => Ok(found),
        }
    }

    /// Outward from the forecast. It goes beyond the forecast's bounds, since stamps can lie.
    fn area_to_search(&self, is_nearby: bool) -> (Isometry3<f64>, f64) {
        let (forecast, resolution_m) = (self.forecast, self.attempt.matcher.resolution_m());
        let rung_m = |rung: usize| RADII_CELLS[rung.min(RADII_CELLS.len() - 1)] * resolution_m;
        let is_whole = self.misses >= 2
            && ((self.misses.is_power_of_two() && !is_nearby)
                || self.misses.is_multiple_of(WHOLE_MAP_PERIOD));
        let radius_m = match self.misses {
            _ if !forecast.is_guess => forecast.error_m,
            _ if is_whole => f64::INFINITY,
            0 => forecast.error_m.clamp(rung_m(0), rung_m(1)),
            misses => rung_m(misses as usize),
        };
        // The sensor may as well have stopped, and a forecast's tilt is soon worse than the last.
        let position = if self.misses % 4 == 3 { self.motion.pose } else { forecast.pose };
        (Isometry3::from_parts(position.translation, self.motion.pose.rotation), radius_m)
    }

    /// Looks for a rival to `fix` wherever else the sensor could have got to.
    fn confirm(&mut self, mut fix: Fix, is_wanted: &dyn Fn() -> bool) -> Result<Fix> {
        let (forecast, pose, reach_m) = (self.forecast, *fix.pose(), self.reach_m());
        let area = (pose, forecast.error_m + forecast.miss_m(&pose));
        let found = self.attempt.search(area, fix.velocity, is_wanted)?;
        if found.alignment.status == Status::Lost {
            return Ok(fix);
        }
        let distance_m = |other: &Isometry3<f64>| pose.inv_mul(other).translation.vector.norm();
        let is_rival = |other: &Isometry3<f64>| {
            let is_apart = distance_m(other) > 0.5 || other.rotation.angle_to(&pose.rotation) > 0.1;
            is_apart && (forecast.allows(other, reach_m) || !forecast.allows(&pose, reach_m))
        };
        if let Some(rival) = [*found.pose()].into_iter().chain(found.alignment.rival).find(is_rival)
        {
            fix.alignment.rival = Some(rival);
            fix.demote(Status::Degenerate, format!(
                "another pose fits as well, {:.1} m away, and the motion since the last good pose \
                 allows both; move to where the places differ, or reset with a guess",
                distance_m(&rival)
            ));
        }
        Ok(fix)
    }

    /// Gives `fix` the best velocity to be had, and matches again if that deskews differently.
    fn find_velocity(&mut self, mut fix: Fix) -> Result<Fix> {
        if !fix.alignment.unconstrained.is_empty() {
            return Ok(fix);
        }
        let (forecast, is_lost) = (self.forecast, fix.alignment.status == Status::Lost);
        let measured = self.motion.measure(&forecast.moment, fix.pose());
        if is_lost || !forecast.allows(fix.pose(), self.reach_m()) {
            fix.velocity.error_m_s = UNKNOWN_M_S;
        } else if let Some(measured) = measured.filter(|new| {
            new.error_m_s <= fix.velocity.error_m_s.max(self.motion.velocity.error_m_s) * 1.5
        }) {
            if self.attempt.is_slight(&measured.twist.plus(-1.0, &fix.velocity.twist)) {
                fix.velocity = measured;
            } else {
                let again = self.attempt.align(fix.pose(), &[], measured)?;
                if again.is_usable() && fits_as_well(&again, &fix) {
                    fix = again;
                } else {
                    fix.velocity.error_m_s = UNKNOWN_M_S;
                }
            }
        }
        if self.attempt.can_rely_on(&fix.velocity) {
            return Ok(fix);
        }
        let settled = self.attempt.settle(&fix)?;
        Ok(settled.filter(|new| new.alignment.is_localized()).unwrap_or(fix))
    }
}

/// Whether no less of the scan lies on the map, but for the noise of sampling.
fn fits_as_well(new: &Fix, old: &Fix) -> bool {
    new.alignment.measures.inlier_share > old.alignment.measures.inlier_share - 0.03
}

//! The recovery policy: what is tried, and how often, when a scan does not fit its prediction.

use super::branch::Branch;
use super::candidate::{Candidate, EVERYWHERE_M, is_due};
use super::filter::{Model, sigmas};
use super::sweep_matcher::{Reach, Stop, SweepMatcher};
use crate::base::alignment::ReasonCode;
use crate::localize::parameters::Parameters;

/// The radii of the first searches beyond the prediction. Later ones cover the map.
const RADII_CELLS: [f64; 2] = [12.0, 48.0];
/// While no scan fits, the prediction's own area is searched at least once in this many scans, and
/// beyond it once in the second.
const SEARCH_PERIODS: [u32; 2] = [4, 16];
/// A search about a fix or a prediction covers this many of its σ.
const AREA_SIGMAS: f64 = 4.0;
/// A fix starts a track until it is this old.
const FIX_AGE_S: f64 = 3.0;
/// The surprise that the vehicle is beyond its prediction, and that its other sensors are wrong.
const MOVED_SURPRISE: f64 = Parameters::FITTED.tail_surprise;
const MISLED_SURPRISE: f64 = 0.5 * MOVED_SURPRISE;

impl SweepMatcher<'_> {
    /// The branches of all the candidates, each of which comes with whether the other sensors apply to
    /// it. Those that a few seeds confirm go first, and may spare the rest a wider look.
    pub fn follow_all(
        &mut self,
        predicted: &[(Candidate, bool)],
        model: &Model<'_>,
    ) -> Result<Vec<Branch>, Stop> {
        let model_of = |is_aided: bool| if is_aided { *model } else { model.unaided() };
        let (mut branches, mut rest) = (Vec::new(), Vec::new());
        for it @ (candidate, is_aided) in predicted {
            let confirmed = match predicted.len() > 1 && !self.scans.is_blind() {
                true => self.branches(candidate, &model_of(*is_aided), Reach::Seeds)?,
                false => None,
            };
            match confirmed {
                Some(confirmed) => branches.extend(confirmed),
                None => rest.push(it),
            }
        }
        self.has_clear_fit = branches.iter().any(|it| it.is_clear && it.alignment.is_localized());
        for (candidate, is_aided) in rest {
            branches.extend(self.follow(candidate, &model_of(*is_aided), *is_aided)?);
        }
        Ok(branches)
    }

    /// One candidate's branches. If it `is_aided` and misses, the motion model alone gets a try.
    fn follow(
        &mut self,
        candidate: &Candidate,
        model: &Model<'_>,
        is_aided: bool,
    ) -> Result<Vec<Branch>, Stop> {
        let (scans, matcher) = (self.scans, self.matcher);
        if scans.is_blind() {
            let reason = "the scan has no usable point; check the sensor";
            let mut blind =
                Branch::unseen(candidate, ReasonCode::NoOverlap, reason, scans, matcher);
            blind.candidate.misses = candidate.misses;
            return Ok(vec![blind]);
        }
        let tries = candidate.misses.saturating_add(1);
        let reach = if is_due(tries, SEARCH_PERIODS[0]) { Reach::Far } else { Reach::Near };
        // A fix narrows a search of the whole map, unless that keeps failing.
        let is_narrowed =
            candidate.radius_m == Some(EVERYWHERE_M) && !tries.is_multiple_of(SEARCH_PERIODS[1]);
        let narrowed = about_fix(candidate, model).filter(|_| is_narrowed);
        let Some(mut branches) =
            self.branches(narrowed.as_ref().unwrap_or(candidate), model, reach)?
        else {
            let reason = "no recent scan has fitted, and only some are searched for; keep the scans \
                          coming, or reset with a guess";
            return Ok(vec![Branch::unseen(
                candidate,
                ReasonCode::Searching,
                reason,
                scans,
                matcher,
            )]);
        };
        if branches[0].is_matched() {
            return Ok(branches);
        }
        if narrowed.is_some() {
            branches[0].candidate = candidate.missed();
        }
        if let Some(mut unaided) =
            candidate.without_aids().filter(|it| it.radius_m.is_none() && is_aided)
        {
            unaided.weight.log_prior -= MISLED_SURPRISE;
            let found = self.branches(&unaided, &model.unaided(), reach)?;
            let found = Vec::from_iter(found.into_iter().flatten().filter(Branch::is_matched));
            branches[0].candidate.weight.is_incumbent |= !found.is_empty();
            branches.extend(found);
        }
        Ok(branches)
    }

    /// Searches beyond the prediction if no branch agrees with both the scan and the fixes, since a
    /// stamp can be wrong and a sensor can be moved. What is found challenges the others. Takes and
    /// returns how many scans in a row have called for this.
    pub fn recover(
        &mut self,
        branches: &mut Vec<Branch>,
        doubts: u32,
        model: &Model<'_>,
    ) -> Result<u32, Stop> {
        let is_sound = |it: &Branch| it.is_matched() && !it.candidate.filter.contradicts_fixes();
        if self.scans.is_blind() || branches.iter().any(is_sound) {
            return Ok(0);
        }
        let doubts = doubts.saturating_add(1);
        let old = branches.iter().map(|it| &it.candidate).find(|it| it.radius_m.is_none());
        let Some(old) = old.filter(|_| is_due(doubts, SEARCH_PERIODS[1])) else {
            return Ok(doubts);
        };
        let own_m = AREA_SIGMAS * sigmas(&old.filter.pose_covariance())[0];
        let radius_m = (RADII_CELLS.get(doubts as usize - 1))
            .map_or(EVERYWHERE_M, |cells| own_m + cells * self.matcher.resolution_m());
        let mut challenger = (about_fix(old, model).filter(|_| old.filter.contradicts_fixes()))
            .unwrap_or_else(|| old.released(old.filter.state.map_from_body, radius_m));
        challenger.each_filter(|filter| filter.doubt_speed(model.noise));
        challenger.weight.log_prior -= MOVED_SURPRISE;
        let found = self.branches(&challenger, model, Reach::Far)?.unwrap_or_default();
        // A pose that is one of several, or unconstrained, is not worth leaving a track for.
        if let [only] = &found[..]
            && only.alignment.is_localized()
        {
            for Branch { candidate, .. } in branches.iter_mut() {
                candidate.weight.is_incumbent = candidate.filter.is_anchored;
            }
            branches.push(Branch { prediction: branches[0].prediction, ..only.clone() });
        }
        Ok(doubts)
    }
}

/// The candidate at any heading about the newest fix, if that is recent.
fn about_fix(candidate: &Candidate, model: &Model<'_>) -> Option<Candidate> {
    let (time_s, mut centre) = (candidate.filter.time_s, candidate.filter.state.map_from_body);
    let (fix_s, fix) =
        model.aids.fixes?.between(time_s - FIX_AGE_S, time_s + FIX_AGE_S).next_back()?;
    centre.translation.vector = fix.position_m.push(centre.translation.z);
    let sigma_m =
        fix.covariance.trace().sqrt() + model.noise.start_speed_m_s * (time_s - fix_s).abs();
    Some(candidate.released(centre, AREA_SIGMAS * sigma_m + model.antenna_m.norm()))
}

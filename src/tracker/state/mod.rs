//! The tracker's state, and one step of it: predict, match, recover, rank and report.

mod edge;
mod prediction;

use std::sync::Arc;

use nalgebra::{Isometry3, Vector3};

use super::branch::Branch;
use super::candidate::Candidate;
use super::clock::Tick;
use super::excursion::{Excursion, Zone};
use super::filter::Model;
use super::health::{Fault, Health};
use super::noise::Noise;
use super::odometer::{Odometer, Outset};
use super::options::{Start, TrackerOptions};
use super::ranking::{Contest, MAX_CANDIDATES};
use super::report;
use super::results::{Estimate, Tracked};
use super::scan_set::ScanSet;
use super::sensors::{Odometry, Sensors, vehicle_from_body};
use super::sweep_matcher::{Effort, Stop, SweepMatcher};
use crate::base::alignment::{ReasonCode, Status};
use crate::base::error::Result;
use crate::matcher::Matcher;

/// How far ahead the map is prefetched: less than a block, so that no window is skipped.
const AHEAD_CELLS: f64 = 24.0;

/// What one scan brings.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'a> {
    pub scans: &'a ScanSet<'a>,
    pub tick: Tick,
    pub sensors: &'a Sensors,
}

/// All that a tracker carries from scan to scan. A background recovery works on a copy.
#[derive(Clone)]
pub(super) struct TrackerState {
    pub matcher: Arc<Matcher>,
    pub options: TrackerOptions,
    /// The options' own, for this map.
    noise: Noise,
    pub health: Health,
    /// Never empty, and the heaviest first.
    candidates: Vec<Candidate>,
    contest: Contest,
    last: Option<Last>,
    /// Scans in a row at which a search beyond the prediction was called for.
    doubts: u32,
    excursion: Excursion,
}

#[derive(Clone, Copy)]
struct Last {
    tick: Tick,
    odom_from_body: Option<Isometry3<f64>>,
}

impl TrackerState {
    pub fn new(matcher: Arc<Matcher>, options: TrackerOptions) -> Self {
        let noise = options.noise.within(matcher.extent_m());
        let (candidates, health) = (vec![Candidate::at_start(&options, &noise)], Health::default());
        Self {
            matcher,
            options,
            noise,
            health,
            candidates,
            contest: Contest::default(),
            last: None,
            doubts: 0,
            excursion: Excursion::default(),
        }
    }

    /// The time of the last scan.
    pub fn time_s(&self) -> Option<f64> {
        self.last.map(|last| last.tick.stamp_s)
    }

    /// Whether the last scan that it took fitted the map, or the scans before it.
    pub fn is_tracking(&self) -> bool {
        self.candidates[0].seen.is_some() || self.excursion.odometer.is_some()
    }

    fn model<'a>(&'a self, sensors: &'a Sensors, of_scans: Option<&'a Odometry>) -> Model<'a> {
        let to_body = vehicle_from_body(&self.options);
        let start = match self.options.start {
            Start::Search => Isometry3::identity(),
            Start::Guess(pose) | Start::Around(pose, _) => pose,
        };
        Model {
            noise: &self.noise,
            aids: self.health.aids(sensors, of_scans),
            antenna_m: self.options.antenna_m - to_body.vector,
            plane: self.options.align.planar.then_some(start * to_body),
        }
    }

    /// The state is unchanged if it fails.
    pub fn step(
        &mut self,
        arrival: Arrival<'_>,
        effort: Effort<'_>,
        buffer_m: &mut Vec<[f32; 3]>,
    ) -> Result<Tracked, Stop> {
        let Arrival { scans, tick, sensors } = arrival;
        let model = self.model(sensors, None);
        let mut sweep_matcher = SweepMatcher {
            matcher: &self.matcher,
            options: &self.options.align,
            scans,
            buffer_m,
            effort,
            is_first: self.last.is_none(),
            has_clear_fit: false,
            room: (MAX_CANDIDATES / self.candidates.len()).max(1),
        };
        let mut odometer = self.excursion.odometer.as_ref();
        let (mut branches, mut leg) = self.follow(&mut sweep_matcher, odometer, arrival)?;
        let is_held = |it: &Branch| it.candidate.seen.as_ref().is_some_and(|seen| seen.is_whole);
        let mut started = None;
        if let Some(outset) = &self.excursion.outset
            && !(is_held(&branches[0]) && self.zone(&branches[0], scans)? < Zone::Outside)
        {
            let (resolution_m, threads) = (self.matcher.resolution_m(), self.matcher.threads());
            odometer = Some(started.insert(Odometer::new(outset, resolution_m, threads)?));
            (branches, leg) = self.follow(&mut sweep_matcher, odometer, arrival)?;
        }
        let is_carried = leg.as_ref().is_some_and(|leg| leg.advance.fit.is_some());
        let is_broken = leg.as_ref().is_some_and(|leg| leg.advance.is_abrupt);
        let is_explained = is_carried
            && !is_broken
            && self.excursion.is_established()
            && !branches[0].candidate.filter.contradicts_fixes()
            && self.zone(&branches[0], scans)? > Zone::Inside;
        let doubts = match is_explained {
            true => 0,
            false => sweep_matcher.recover(&mut branches, self.doubts, &model)?,
        };

        let (filter, mut contest) = (&self.candidates[0].filter, self.contest);
        let step_s = self.time_s().map_or(0.0, |last_s| (tick.stamp_s - last_s).abs().min(1.0));
        let moved_m = filter.state.velocity_m_s.norm() * step_s;
        let moved_cells = moved_m / self.matcher.resolution_m();
        let mut branches = contest.rank(branches, moved_cells);
        sweep_matcher.look_again(&mut branches, &model)?;
        let best = &branches[0];
        let zone =
            if is_carried || best.is_matched() { self.zone(best, scans)? } else { Zone::Inside };
        let is_outside =
            is_carried && zone > if best.is_matched() { Zone::Edge } else { Zone::Inside };
        let tracked = report::tracked(&branches, is_outside, scans, &self.options, &model);

        let is_localized = tracked.alignment.is_localized();
        let trusted_cells = f64::from(!is_broken) * self.excursion.trusted_cells
            + f64::from(is_localized) * moved_cells;
        let excursion = if is_localized || (best.is_matched() && odometer.is_none()) {
            let (filter, threads) = (&best.candidate.filter, self.matcher.threads());
            let outset = || Outset::new(filter.clone(), scans, &model, threads, buffer_m).into();
            let outset = (zone > Zone::Inside && trusted_cells > 0.0).then(outset);
            Excursion { outset, trusted_cells, ..Excursion::default() }
        } else {
            let (mut odometer, weak_s) =
                (odometer.cloned(), leg.as_ref().map_or(0.0, |it| it.weak_s));
            if let Some((odometer, leg)) = odometer.as_mut().zip(leg) {
                odometer.advance(&leg.advance, scans, &model, buffer_m)?;
            }
            odometer.take_if(|odometer| odometer.is_lost());
            Excursion { outset: None, odometer, weak_s, trusted_cells }
        };
        self.excursion = excursion;
        self.check_health(&branches[0].candidate, tracked.alignment.status, arrival);
        self.candidates = branches.into_iter().map(|branch| branch.candidate).collect();
        self.candidates.iter_mut().for_each(|it| it.remember(self.options.max_delay_s));
        self.last = Some(Last { tick, odom_from_body: scans.odom_from_body });
        (self.contest, self.doubts) = (contest, doubts);
        Ok(tracked)
    }

    fn check_health(
        &mut self,
        best: &Candidate,
        status: Status,
        Arrival { tick, sensors, .. }: Arrival<'_>,
    ) {
        if self.last.is_some_and(|last| last.tick.slip_s != tick.slip_s) {
            self.health.forget_matches();
        }
        if let Some(seen) =
            best.seen.as_ref().filter(|seen| status == Status::Localized && seen.free.trace() < 0.5)
        {
            let now = (tick.stamp_s + seen.span_s[0], seen.clone());
            self.health.check_match(sensors, now, self.options.max_delay_s);
            if best.filter.rejects_fixes() {
                let warning = "the fixes lie far from where the scans fit, and are rejected; check the \
                               projection and `antenna_m`, or the receiver's view of the sky";
                self.health.found.push((Fault::WildFixes, warning.into()));
            }
        }
    }

    /// The answer for a scan that is not looked at: the prediction. Nothing changes.
    pub fn pass_over(&self, arrival: Arrival<'_>, code: ReasonCode, reason: &str) -> Tracked {
        let predicted = self.predict(arrival).into_iter().filter(|(_, is_aided)| *is_aided);
        let branches: Vec<_> = predicted
            .map(|(it, _)| Branch::unseen(&it, code, reason, arrival.scans, &self.matcher))
            .collect();
        let tracked = report::tracked(
            &branches,
            false,
            arrival.scans,
            &self.options,
            &self.model(arrival.sensors, None),
        );
        Tracked { is_deskewed: false, ..tracked }
    }

    /// None until a scan has fitted.
    pub fn estimate_at(&self, time_s: f64, status: Status, sensors: &Sensors) -> Option<Estimate> {
        let model = self.model(sensors, None);
        let mut candidates = self.candidates.clone();
        for candidate in &mut candidates {
            sensors.earliest_new_s().inspect(|&sample_s| candidate.revisit(sample_s, &model));
            candidate.predict(time_s, &model);
        }
        self.candidates[0]
            .filter
            .is_anchored
            .then(|| report::estimate(&candidates, status, &self.options))
    }

    /// Where the vehicle is heading, unless it is lost or still.
    pub fn position_ahead_m(&self, is_backwards: bool) -> Option<Vector3<f64>> {
        let state = &self.candidates[0].filter.state;
        let heading = (state.map_from_body.rotation * state.velocity_m_s).try_normalize(0.2)?;
        let ahead_m =
            if is_backwards { -AHEAD_CELLS } else { AHEAD_CELLS } * self.matcher.resolution_m();
        self.is_tracking().then(|| state.map_from_body.translation.vector + heading * ahead_m)
    }
}

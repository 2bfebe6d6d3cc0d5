//! The tracker's state, and one step of it: predict, match, recover, rank and report.

use std::sync::Arc;

use nalgebra::{Isometry3, Vector3};

use super::branch::Branch;
use super::candidate::Candidate;
use super::clock::Tick;
use super::excursion::{EDGE_SHARE, Excursion, Leg, Zone};
use super::filter::Model;
use super::health::{Fault, Health};
use super::noise::Noise;
use super::odometer::{Odometer, Outset};
use super::options::{Start, TrackerOptions};
use super::ranking::{Contest, MAX_CANDIDATES};
use super::report;
use super::results::{Estimate, Tracked};
use super::scan_set::ScanSet;
use super::sensors::{Aids, Odometry, Sensors, vehicle_from_body};
use super::sweep_matcher::{Effort, Stop, SweepMatcher};
use crate::base::alignment::{ReasonCode, Status};
use crate::base::error::Result;
use crate::localize::parameters::Parameters;
use crate::matcher::Matcher;

const PARAMETERS: &Parameters = &Parameters::FITTED;
/// How far ahead the map is prefetched: less than a block, so that no window is skipped.
const AHEAD_CELLS: f64 = 24.0;
/// A step of the clock where other sensors have measured the time pass, and odometry that is impossible,
/// are ruled out by this much over the margin, unless the scan says otherwise.
const RULED_OUT_EXCESS: f64 = 2.0;
/// With no such sensors, the clock may also have stepped during a gap: by this share of it, as a σ, up
/// to a gap of this length. After a longer one, the speed is the greater doubt.
const SLIP_DOUBT: f64 = 0.1;
const MAX_SLIP_S: f64 = 10.0;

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

    /// The odometry that came with the last scan and this one, and the time that it is taken to span.
    fn odometry_of(&self, Arrival { scans, tick, .. }: Arrival<'_>) -> Option<(Odometry, f64)> {
        let last = self.last?;
        let from_s = last.tick.stamp_s;
        let is_repeated = (tick.stamp_s - from_s).abs() < 1e-4;
        let to_s = tick.stamp_s - if is_repeated { tick.slip_s - last.tick.slip_s } else { 0.0 };
        Some((
            Odometry::of_two([(from_s, last.odom_from_body?), (to_s, scans.odom_from_body?)]),
            to_s,
        ))
    }

    /// Each candidate at the scan's stamp, in more ways if the clock or the odometry may be wrong, and whether
    /// the other sensors apply to it.
    fn predict(&self, arrival: Arrival<'_>) -> Vec<(Candidate, bool)> {
        let Arrival { tick, sensors, .. } = arrival;
        let of_scans = self.odometry_of(arrival);
        let model = self.model(sensors, of_scans.as_ref().map(|(odometry, _)| odometry));
        let (mut predicted, ahead) = (Vec::new(), self.model(sensors, None));
        let ruled_out = PARAMETERS.widest_margin() + RULED_OUT_EXCESS;
        for mut candidate in self.candidates.iter().cloned() {
            let Some(last) = self.last else {
                candidate.set_time(tick.stamp_s);
                return vec![(candidate, true)];
            };
            let slip_s = tick.slip_s - last.tick.slip_s;
            let is_measured = slip_s > 0.0 && model.aids.covers(last.tick.stamp_s, tick.stamp_s);
            let stepped = (slip_s != 0.0 && candidate.radius_m.is_none()).then(|| {
                let mut stepped = candidate.without_aids().unwrap_or_else(|| candidate.clone());
                stepped.predict(tick.stamp_s - slip_s, &model.unaided());
                stepped.set_time(tick.stamp_s);
                // A clock is seldom set far ahead, while a gap is often long.
                let surprise = slip_s.max(0.0).powi(2).ln_1p().min(PARAMETERS.tail_surprise);
                stepped.weight.log_prior -= surprise + f64::from(is_measured) * ruled_out;
                stepped
            });
            if let Some((_, to_s)) = &of_scans {
                candidate.predict(*to_s, &model);
                candidate.set_time(tick.stamp_s);
            } else {
                sensors.earliest_new_s().inspect(|&sample_s| candidate.revisit(sample_s, &model));
                candidate.predict(tick.stamp_s, &model);
                if !is_measured {
                    candidate.filter.doubt_time(SLIP_DOUBT * slip_s.abs().min(MAX_SLIP_S));
                }
            }
            // Odometry can jump or stick. A way that no vehicle could have made is then the less likely.
            let unaided = candidate
                .without_aids()
                .filter(|_| model.aids.odometry.is_some() && candidate.radius_m.is_none());
            let allows = |by: &Candidate| {
                by.filter.allows(&candidate.filter, arrival.scans.span_s[0], &ahead)
            };
            let unaided = unaided.filter(|it| !allows(it) && !stepped.as_ref().is_some_and(allows));
            candidate.weight.log_prior -= f64::from(unaided.is_some()) * ruled_out;
            predicted.extend(
                stepped
                    .filter(|_| of_scans.is_none())
                    .into_iter()
                    .chain(unaided)
                    .map(|it| (it, false)),
            );
            predicted.push((candidate, true));
        }
        predicted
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

    /// The candidates' branches, after a leg of the `odometer` if there is one.
    fn follow(
        &self,
        sweep_matcher: &mut SweepMatcher<'_>,
        odometer: Option<&Odometer>,
        arrival @ Arrival { scans, tick, sensors }: Arrival<'_>,
    ) -> Result<(Vec<Branch>, Option<Leg>), Stop> {
        let model = self.model(sensors, None);
        let Some(odometer) = odometer else {
            return Ok((sweep_matcher.follow_all(&self.predict(arrival), &model)?, None));
        };
        let of_scans = self.odometry_of(arrival);
        let own = self.model(sensors, of_scans.as_ref().map(|(odometry, _)| odometry));
        // Fixes are in the map's frame, from which its own drifts.
        let own = Model { aids: Aids { fixes: None, ..own.aids }, ..own };
        let advance = odometer.locate((scans, tick.stamp_s), &own, sweep_matcher.buffer_m)?;
        let leg = Leg::new(odometer.filter.clone(), advance, self.excursion.weak_s);
        let (mut branches, mut near) = (Vec::new(), Vec::new());
        for candidate in self
            .candidates
            .iter()
            .map(|it| it.carried([&leg.before, &leg.advance.filter], &leg.drift, &model))
        {
            if Zone::of(scans, &candidate.filter.state.map_from_body, &self.matcher)? < Zone::Beyond
            {
                near.push((candidate, true));
                continue;
            }
            let reason = "the scan lies beyond the map's edge, and does not fit the scans before it; \
                          go back to the map, or extend it";
            branches.push(Branch::unseen(
                &candidate,
                ReasonCode::NoOverlap,
                reason,
                scans,
                &self.matcher,
            ));
        }
        branches.splice(..0, sweep_matcher.follow_all(&near, &model)?);
        Ok((branches, Some(leg)))
    }

    fn zone(&self, branch: &Branch, scans: &ScanSet<'_>) -> Result<Zone> {
        match branch.is_matched() && branch.alignment.measures.inlier_share >= EDGE_SHARE {
            true => Ok(Zone::Inside),
            false => Zone::of(scans, &branch.candidate.filter.state.map_from_body, &self.matcher),
        }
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

//! From the poses that a scan allows to a candidate's branches: one for each, or else a miss.

use nalgebra::{Isometry3, Matrix6, Vector3};

use super::candidate::{Candidate, NARROW, Origin};
use super::filter::{Expectation, Filter, Model, Observation, SLACK, is_under};
use super::scan_set::ScanSet;
use crate::base::alignment::{Alignment, ReasonCode};
use crate::base::se3::{boxminus, boxplus, even_covariance, transform_covariance};
use crate::localize::modes::{Mode, Modes};
use crate::localize::parameters::Parameters;
use crate::matcher::Matcher;

/// The squared Mahalanobis distance up to which an innovation is no surprise.
const UNSURPRISING: f64 = 6.0;
/// The most that it can be, since a filter can be wrong.
const MAX_SURPRISE: f64 = 25.0;
/// The surprise that a scan fits nowhere within the prediction. A greater one takes a better fit.
const MISS_SURPRISE: f64 = 5.0;
/// Two poses this close are one, in metres and radians.
pub(super) const SAME: [f64; 2] = [0.3, 0.05];
/// A sweep lasts at most about this long, and a vehicle turns this far during it.
const SMEAR_S: f64 = 0.12;
const SMEAR_RAD: f64 = 0.1;

/// A candidate after one scan.
#[derive(Clone, Debug)]
pub(super) struct Branch {
    pub candidate: Candidate,
    /// The match, at the middle of the sweep.
    pub alignment: Alignment,
    /// None if the scan was not looked at.
    pub log_likelihood: Option<f64>,
    /// Whether only a look-alike could fit as well.
    pub is_clear: bool,
    /// Of the prediction that it matched in every direction. A narrow one that comes true is stronger
    /// evidence than a wide one.
    pub ln_volume: Option<f64>,
    /// The body's pose that was expected at the stamp, if there was a guess.
    pub prediction: Option<Isometry3<f64>>,
}

impl Branch {
    pub fn is_matched(&self) -> bool {
        self.candidate.seen.is_some()
    }

    /// The scan is not tried on the candidate.
    pub fn unseen(
        candidate: &Candidate,
        code: ReasonCode,
        reason: &str,
        scans: &ScanSet<'_>,
        matcher: &Matcher,
    ) -> Self {
        let pose = candidate.filter.state.map_from_body * scans.body_from_scan;
        let mut alignment = Alignment::unknown(pose, matcher.info().backend);
        alignment.refuse(code, reason.into());
        Self::missed(candidate, alignment, None)
    }

    /// The scan leaves the candidate as it was predicted.
    pub fn missed(
        candidate: &Candidate,
        alignment: Alignment,
        log_likelihood: Option<f64>,
    ) -> Self {
        let prediction =
            candidate.radius_m.is_none().then_some(candidate.filter.state.map_from_body);
        let candidate = candidate.missed();
        Self { candidate, alignment, log_likelihood, is_clear: false, ln_volume: None, prediction }
    }
}

/// Minus the log likelihood of a match under the prediction, but flat at the top.
pub(super) fn surprise(seen: &Observation, expected: &Expectation) -> f64 {
    let squared = seen.distance_squared(expected, &even_covariance(SLACK));
    (0.5 * (squared - UNSURPRISING)).clamp(0.0, MAX_SURPRISE)
}

/// The orthogonal projector onto the directions in which `spread` exceeds `least`.
fn projector(spread: Matrix6<f64>, least: f64) -> Matrix6<f64> {
    let Some(eigen) = spread.try_symmetric_eigen(1e-12, 200) else { return Matrix6::identity() };
    let kept = eigen.eigenvalues.map(|variance| f64::from(variance > least));
    eigen.eigenvectors * Matrix6::from_diagonal(&kept) * eigen.eigenvectors.transpose()
}

/// A mode as the body's pose, with its surprise to the filter.
struct Weighed {
    mode: Mode,
    seen: Observation,
    surprise: f64,
}

impl Observation {
    /// A mode as the body's pose.
    pub(super) fn of_mode(mode: &Mode, scans: &ScanSet<'_>) -> Self {
        let map_from_body = mode.alignment.map_from_scan * scans.body_from_scan.inverse();
        let lever_m =
            map_from_body.translation.vector - mode.alignment.map_from_scan.translation.vector;
        Self {
            span_s: scans.span_s,
            map_from_body,
            covariance: transform_covariance(&mode.held, &lever_m),
            free: match mode.alignment.unconstrained.is_empty() {
                true => Matrix6::zeros(),
                false => projector(transform_covariance(&mode.free, &lever_m), 1e-3),
            },
            is_whole: mode.is_whole,
        }
    }

    /// The same with more directions left free, and at the expected pose along them.
    pub(super) fn freed(&self, more: &Matrix6<f64>, expected: &Expectation) -> Self {
        if more.trace() < 0.5 {
            return self.clone();
        }
        let free = projector(self.free + more, 0.25);
        let back = free * boxminus(&expected.map_from_body, &self.map_from_body);
        let map_from_body = boxplus(&self.map_from_body, &back);
        Self { map_from_body, free, is_whole: false, ..self.clone() }
    }
}

impl Weighed {
    fn new(mode: Mode, candidate: &Candidate, expected: &Expectation, scans: &ScanSet<'_>) -> Self {
        let seen = Observation::of_mode(&mode, scans);
        let surprise =
            if candidate.filter.is_anchored { surprise(&seen, expected) } else { mode.surprise };
        Self { mode, seen, surprise }
    }

    fn weight(&self) -> f64 {
        self.mode.log_likelihood - self.surprise
    }
}

/// What all the modes agree on: the first, with every direction in which another differs left free.
fn consensus(all: &[Weighed], expected: &Expectation) -> Observation {
    let best = &all[0].seen;
    let units = even_covariance(SAME).map(f64::sqrt);
    let per_unit = Matrix6::from_diagonal(&units.diagonal().map(f64::recip));
    let spread = |it: &Weighed| {
        let off = per_unit * boxminus(&it.seen.map_from_body, &best.map_from_body);
        off * off.transpose() + per_unit * it.seen.free * per_unit
    };
    let free = projector(units * projector(all.iter().map(spread).sum(), 1.0) * units, 1e-6);
    let back = free * boxminus(&expected.map_from_body, &best.map_from_body);
    Observation { map_from_body: boxplus(&best.map_from_body, &back), free, ..best.clone() }
}

/// The two ends of a sweep that is not deskewed fit a little apart, as rivals. Makes those one mode
/// with the first, whose covariance spans them. False if there are none.
fn join_smeared(all: &mut Vec<Weighed>, filter: &Filter) -> bool {
    let Some(best) = all.first().map(|best| best.seen.map_from_body) else { return false };
    let speed_m_s = filter.state.velocity_m_s.norm() + 2.0 * filter.speed_sigma_m_s(&Vector3::x());
    let off = |it: &Weighed| boxminus(&it.seen.map_from_body, &best);
    let is_smear = |it: &mut Weighed| {
        is_under(&(off(it) * off(it).transpose()), [speed_m_s * SMEAR_S, SMEAR_RAD])
    };
    let ends = Vec::from_iter(all.extract_if(1.., is_smear).map(|it| off(&it)));
    all[0].seen.covariance += ends.iter().map(|xi| xi * xi.transpose()).sum::<Matrix6<f64>>();
    !ends.is_empty()
}

/// Weighs each mode by the filter's own prediction, which is narrower than the prior that it was
/// sought with. The candidate forks if the best holds every direction, and there is `room` for all.
/// A rival close beside it is no other place, but shows a direction to be weak.
pub(super) fn branch_out(
    candidate: &Candidate,
    found: Modes,
    room: usize,
    expected: &Expectation,
    scans: &ScanSet<'_>,
    model: &Model<'_>,
) -> Vec<Branch> {
    let Modes { mut verdict, log_likelihood, modes, margin } = found;
    let mut all = Vec::from_iter(
        modes.into_iter().map(|mode| Weighed::new(mode, candidate, expected, scans)),
    );
    all.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
    let least = all.first().map_or(0.0, |best| best.weight() - margin);
    all.retain(|it| it.weight() >= least);
    let is_smeared = scans.span_s[1] == 0.0 && join_smeared(&mut all, &candidate.filter);
    let is_implausible = |best: &&Weighed| {
        best.mode.over_chance
            < f64::from(candidate.filter.is_anchored) * (best.surprise - MISS_SURPRISE).max(0.0)
    };
    let mut unmoved = candidate.clone();
    if let Some(best) = all.first().filter(is_implausible) {
        unmoved.each_filter(Filter::doubt_motion);
        let off = boxminus(&best.seen.map_from_body, &expected.map_from_body);
        verdict.refuse(ReasonCode::ImplausibleMotion, format!(
            "the scan fits {:.1} m and {:.0}° from the prediction, and too poorly to overrule the \
             motion so far; check the stamps, or reset the tracker if the sensor was moved",
            off.xyz().norm(),
            off.fixed_rows::<3>(3).norm().to_degrees()
        ));
        all.clear();
    }
    // A good fit that is out of its reach is no credit to a candidate.
    let is_ruled_out = matches!(
        verdict.reason_code,
        Some(ReasonCode::OutsidePrior | ReasonCode::ImplausibleMotion)
    );
    let most = if is_ruled_out { Parameters::FITTED.chance_score } else { f64::INFINITY };
    let missed = Branch::missed(&unmoved, verdict, Some(log_likelihood.min(most)));
    let branch = |it: &Weighed, seen: Observation, alignment: Alignment| {
        let mut candidate = candidate.clone();
        let is_full = candidate.filter.is_anchored && seen.free.trace() < 0.5;
        let ln_volume = is_full.then(|| seen.ln_volume(expected, &even_covariance(SLACK)));
        candidate.update(seen, expected, model);
        candidate.weight.log_prior -= it.surprise;
        Branch {
            candidate,
            alignment,
            log_likelihood: Some(it.mode.log_likelihood),
            is_clear: it.mode.is_clear,
            ln_volume,
            prediction: missed.prediction,
        }
    };
    let Some(best) = all.first() else { return vec![missed] };
    let alone = |it: &Weighed| {
        if is_smeared { missed.alignment.clone() } else { it.mode.alignment.clone() }
    };
    let is_beside = |other: &Weighed| {
        let off = boxminus(&other.seen.map_from_body, &best.seen.map_from_body);
        is_under(&(off * off.transpose()), NARROW)
    };
    if best.mode.is_whole && all.len() <= room && !all[1..].iter().any(is_beside) {
        let mut branches =
            Vec::from_iter(all.iter().map(|it| branch(it, it.seen.clone(), alone(it))));
        for it in branches.iter_mut().filter(|_| all.len() > 1) {
            it.candidate.weight.margin = it.candidate.weight.margin.max(margin);
            it.candidate.origin =
                Origin::new(candidate, &it.candidate).or(it.candidate.origin.take());
        }
        return branches;
    }

    let (seen, alignment) = match &all[..] {
        [only] => (only.seen.clone(), alone(only)),
        _ => (consensus(&all, expected), missed.alignment.clone()),
    };
    let held = Matrix6::identity() - seen.free;
    let is_narrow =
        candidate.radius_m.is_none() && is_under(&(held * expected.covariance * held), NARROW);
    if !is_narrow && (all.len() > 1 || seen.free.trace() > 1.5) {
        return vec![missed];
    }
    let mut partial = branch(best, seen, alignment);
    if all.len() > 1 {
        partial.candidate.misses = missed.candidate.misses;
    }
    vec![partial]
}

//! From the poses that a scan allows to a candidate's branches: one for each, or else a miss.

use nalgebra::{Isometry3, Matrix6};

use super::candidate::Candidate;
use super::filter::{Expectation, Model, Observation};
use super::scan_set::ScanSet;
use crate::base::alignment::{Alignment, ReasonCode};
use crate::base::se3::{boxminus, even_covariance, transform_covariance};
use crate::localize::modes::{Mode, Modes};
use crate::localize::parameters::Parameters;

/// More look-alikes than this are not carried: the candidate stays as wide as it was.
pub(super) const MAX_CANDIDATES: usize = 12;
/// Added to the σ of an innovation, for the error of the map itself.
const SLACK: [f64; 2] = [0.1, 0.02];
/// The squared Mahalanobis distance up to which an innovation is no surprise.
const UNSURPRISING: f64 = 6.0;
/// The most that it can be, since a filter can be wrong.
const MAX_SURPRISE: f64 = 25.0;

/// A candidate after one scan.
#[derive(Clone, Debug)]
pub(super) struct Branch {
    pub candidate: Candidate,
    /// The match, at the middle of the sweep.
    pub alignment: Alignment,
    /// None if the scan was not looked at.
    pub log_likelihood: Option<f64>,
    /// The body's pose that was expected at the stamp, if there was a guess.
    pub prediction: Option<Isometry3<f64>>,
}

impl Branch {
    pub fn is_matched(&self) -> bool {
        self.candidate.seen.is_some()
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
        Self { candidate, alignment, log_likelihood, prediction }
    }
}

/// Minus the log likelihood of a match under the prediction, but flat at the top.
pub(super) fn surprise(seen: &Observation, expected: &Expectation) -> f64 {
    let squared = seen.distance_squared(expected, &even_covariance(SLACK));
    (0.5 * (squared - UNSURPRISING)).clamp(0.0, MAX_SURPRISE)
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
        is_whole: mode.is_whole,
    }
}

/// Weighs each mode by the filter's own prediction, which is narrower than the prior that it was
/// sought with.
pub(super) fn branch_out(
    candidate: &Candidate,
    found: Modes,
    expected: &Expectation,
    scans: &ScanSet<'_>,
    model: &Model<'_>,
) -> Vec<Branch> {
    let Modes { mut verdict, log_likelihood, modes, margin } = found;
    let weighed = modes.into_iter().map(|mode| {
        let seen = observation(&mode, scans);
        (
            if candidate.filter.is_anchored { surprise(&seen, expected) } else { mode.surprise },
            mode,
            seen,
        )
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
    let is_ruled_out = matches!(
        verdict.reason_code,
        Some(ReasonCode::OutsidePrior | ReasonCode::ImplausibleMotion)
    );
    let most = if is_ruled_out { Parameters::FITTED.chance_score } else { f64::INFINITY };
    let missed = Branch::missed(candidate, verdict, Some(log_likelihood.min(most)));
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
            log_likelihood: Some(mode.log_likelihood),
            prediction: missed.prediction,
        }
    };
    weighed.into_iter().map(branch).collect()
}

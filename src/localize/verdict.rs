//! The verdict: from the hypotheses about one scan to a status, and the reason for it.

use nalgebra::{Isometry3, Matrix6};

use super::degeneracy::Degeneracy;
use super::hypothesis::{Hypothesis, are_distinct};
use crate::base::alignment::{Alignment, Direction, Measures, Status};
use crate::base::config::Backend;
use crate::base::se3::boxminus;
use crate::ndt::scan::LocalScan;

/// The ranking's penalty for each metre from the initial guess.
const PENALTY_PER_M: f64 = 5.0;

/// What was cut short, so that a rival may have been missed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Incomplete {
    /// A clear fit does not need it.
    AmbiguityCheck,
    Search,
}

/// All the hypotheses about one scan.
pub(crate) struct HypothesisSet {
    pub(super) initial_guess: Isometry3<f64>,
    /// The registration from the initial guess itself.
    first: Hypothesis,
    pub(super) best: Hypothesis,
    pub(super) others: Vec<Hypothesis>,
    /// Where the best would have converged, if a limit stopped it.
    pub(super) optimum: Option<Isometry3<f64>>,
    pub(super) incomplete: Option<Incomplete>,
    /// After a search, which supplies the `initial_guess`: how far that is from the caller's own.
    pub(super) searched_m: Option<f64>,
    pub(super) restarts: u32,
}

impl HypothesisSet {
    pub(super) fn new(best: Hypothesis, initial_guess: &Isometry3<f64>) -> Self {
        Self {
            initial_guess: *initial_guess,
            first: best.clone(),
            best,
            others: Vec::new(),
            optimum: None,
            incomplete: None,
            searched_m: None,
            restarts: 0,
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Hypothesis> {
        std::iter::once(&self.best).chain(&self.others)
    }

    /// Whether the best pose is rotated by over 60° from the initial guess.
    pub(super) fn is_turned(&self) -> bool {
        self.best.map_from_pivot.rotation.angle_to(&self.initial_guess.rotation)
            > 60f64.to_radians()
    }

    fn distance_m(&self, hypothesis: &Hypothesis) -> f64 {
        (hypothesis.map_from_pivot.translation.vector - self.initial_guess.translation.vector)
            .norm()
    }

    /// Of poses that fit about equally, the one nearer the guess goes first.
    fn rank(&self, hypothesis: &Hypothesis) -> f64 {
        hypothesis.fit.rank() - PENALTY_PER_M * self.distance_m(hypothesis)
    }

    /// Takes out the other hypothesis that ranks highest, if that is above the best.
    pub(super) fn take_challenger(&mut self) -> Option<Hypothesis> {
        let ranks = self.others.iter().map(|other| self.rank(other)).enumerate();
        let (index, rank) = ranks.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (rank > self.rank(&self.best)).then(|| self.others.swap_remove(index))
    }

    pub(super) fn insert(&mut self, mut refined: Hypothesis) {
        if self.rank(&refined) > self.rank(&self.best) {
            std::mem::swap(&mut self.best, &mut refined);
        }
        self.others.push(refined);
    }

    /// Reverts to the first hypothesis, if that is a degenerate match and the best would be lost.
    pub(super) fn revert_if_degenerate(&mut self, resolution_m: f64) {
        if self.first.fit.is_degenerate_match()
            && !(self.best.fit.is_plausible() && self.why_lost(resolution_m).is_none())
        {
            (self.best, self.others) = (self.first.clone(), Vec::new());
        }
    }

    /// The best other pose that fits about as well, or better.
    fn rival(&self, degeneracy: &Degeneracy, resolution_m: f64) -> Option<&Hypothesis> {
        let best = &self.best;
        let is_rival = |other: &&Hypothesis| {
            let remapped = degeneracy.remap(&other.map_from_pivot, &best.map_from_pivot);
            other.fit.is_rival_to(&best.fit, self.distance_m(other) < self.distance_m(best))
                && are_distinct(&remapped, &best.map_from_pivot, resolution_m)
        };
        self.others.iter().filter(is_rival).max_by(|a, b| self.rank(a).total_cmp(&self.rank(b)))
    }

    /// Why the best pose must not be used, if so.
    fn why_lost(&self, resolution_m: f64) -> Option<String> {
        let Hypothesis { map_from_pivot, fit, .. } = &self.best;
        let distance_m = self.distance_m(&self.best) + self.searched_m.unwrap_or(0.0);
        if !(fit.is_plausible() || fit.is_degenerate_match()) {
            Some(describe_misfit(&self.first.fit.measures))
        } else if let Some(optimum) =
            self.optimum.filter(|optimum| are_distinct(optimum, map_from_pivot, resolution_m))
        {
            Some(format!(
                "the scan fits better {} away; allow more iterations",
                describe_offset(map_from_pivot, &optimum)
            ))
        } else if self.incomplete == Some(Incomplete::Search) {
            Some(
                "the time limit ended the search before it had looked everywhere; allow more \
                 time, or narrow the search"
                    .into(),
            )
        } else if self.incomplete.is_some() && !fit.is_conclusive() {
            Some(
                "the scan fits only in part, and the limits left no room to rule out other \
                 poses; allow more restarts or time"
                    .into(),
            )
        } else if !fit.is_significant(distance_m, self.is_turned() || self.searched_m.is_some())
            || (self.is_turned() && !fit.is_constrained())
        {
            Some(
                "the scan fits only in part, and only where no guess led, which may be chance; give \
                 a closer guess, or a scan that overlaps the map more"
                    .into(),
            )
        } else {
            None
        }
    }

    pub(crate) fn into_alignment(
        self,
        scan: &LocalScan<'_>,
        resolution_m: f64,
        backend: Backend,
    ) -> Alignment {
        let restarts = self.restarts;
        if let reason @ Some(_) = self.why_lost(resolution_m) {
            // Not the best pose: a caller that ignores the status is at least left near its guess.
            return Alignment { reason, restarts, ..self.first.unjudged(scan, backend) };
        }
        let Hypothesis { map_from_pivot, fit, .. } = &self.best;
        let degeneracy = Degeneracy::new(fit);
        let rival = self.rival(&degeneracy, resolution_m).map(|rival| rival.map_from_pivot);
        // The truth may as well be at the rival or the optimum, so ξξᵀ is added for each.
        let increments = rival.iter().chain(&self.optimum).map(|to| boxminus(to, map_from_pivot));
        let spread: Matrix6<f64> = increments.map(|xi| xi * xi.transpose()).sum();
        let covariance = degeneracy.covariance(fit, resolution_m) + spread;
        let alignment = self.best.with_uncertainty(scan, backend, &degeneracy, &covariance);
        let reason = match rival {
            Some(rival) => Some(format!(
                "another pose fits as well, {} away; give a closer guess or a smaller search \
                 radius, or move to where the places differ",
                describe_offset(map_from_pivot, &rival)
            )),
            None if alignment.unconstrained.is_empty() => None,
            None => Some(format!(
                "nothing in the scan holds the pose {}; rely on odometry there until more comes \
                 into view",
                listed(&alignment.unconstrained)
            )),
        };
        let status = if reason.is_some() { Status::Degenerate } else { Status::Localized };
        let rival = rival.map(|rival| scan.map_from_scan(&rival));
        Alignment { status, reason, rival, restarts, ..alignment }
    }
}

/// As in "along x, about z".
pub(super) fn listed(directions: &[Direction]) -> String {
    directions.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn describe_offset(from: &Isometry3<f64>, to: &Isometry3<f64>) -> String {
    let increment = boxminus(to, from);
    format!(
        "{:.1} m and {:.0}°",
        increment.fixed_rows::<3>(0).norm(),
        increment.fixed_rows::<3>(3).norm().to_degrees()
    )
}

fn describe_misfit(measures: &Measures) -> String {
    let percent = |share: f64| (100.0 * share).round();
    let inliers = percent(measures.inlier_share);
    let cause = if measures.inlier_share == 0.0 {
        "no point of the scan lies on the map".into()
    } else if measures.inlier_share < 0.5 {
        format!("only {inliers}% of the scan lies on the map")
    } else if measures.weakest_share < 0.5 {
        format!(
            "{inliers}% of the scan lies on the map, but only {}% of the surfaces that face one way do",
            percent(measures.weakest_share)
        )
    } else {
        format!(
            "{inliers}% of the scan lies on the map, but the rest is at odds with the map's walls"
        )
    };
    format!(
        "{cause}; give a better guess or a search radius, and check that the scan is of this map"
    )
}

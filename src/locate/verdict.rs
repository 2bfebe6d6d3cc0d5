//! From the best candidate and its rivals to a status, and the reason for it.

use std::time::Duration;

use nalgebra::{Isometry3, Matrix6};

use super::freedom::{Freedom, carried, motion, unknown_covariance};
use super::{Candidate, are_apart};
use crate::alignment::{Alignment, Measures, Status};
use crate::config::Backend;
use crate::scan::Scan;

/// What a metre from the guess costs a pose in the ranking.
const MERIT_PER_M: f64 = 5.0;

/// Why the rivals that were found may not be all.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Doubt {
    /// The limits cut the restarts short. A clear fit does not need them.
    Unvetted,
    /// A search left part of its area out.
    Unsearched,
}

/// All that was learned about one scan. Its poses are the pivot's.
pub(crate) struct Finding {
    pub(super) guess: Isometry3<f64>,
    /// Where the guess itself led.
    first: Candidate,
    pub(super) best: Candidate,
    pub(super) others: Vec<Candidate>,
    /// Where the best would have come to rest, if it was stopped short.
    pub(super) rest: Option<Isometry3<f64>>,
    pub(super) doubt: Option<Doubt>,
    /// After a search, whose best place is the `guess`: how far that is from the caller's own.
    pub(super) searched_m: Option<f64>,
    pub(super) restarts: u32,
}

impl Finding {
    pub(super) fn new(best: Candidate, guess: &Isometry3<f64>) -> Self {
        Self {
            guess: *guess,
            first: best.clone(),
            best,
            others: Vec::new(),
            rest: None,
            doubt: None,
            searched_m: None,
            restarts: 0,
        }
    }

    pub(super) fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        std::iter::once(&self.best).chain(&self.others)
    }

    /// Whether the best pose faces quite another way than the guess.
    pub(super) fn is_turned(&self) -> bool {
        self.best.map_from_pivot.rotation.angle_to(&self.guess.rotation) > 60f64.to_radians()
    }

    fn distance_m(&self, candidate: &Candidate) -> f64 {
        (candidate.map_from_pivot.translation.vector - self.guess.translation.vector).norm()
    }

    /// Of poses that fit about equally, the one nearer the guess goes first.
    fn rank(&self, candidate: &Candidate) -> f64 {
        candidate.fit.rank() - MERIT_PER_M * self.distance_m(candidate)
    }

    /// Takes out the other candidate that ranks highest, if that is above the best.
    pub(super) fn take_challenger(&mut self) -> Option<Candidate> {
        let ranks = self.others.iter().map(|other| self.rank(other)).enumerate();
        let (index, rank) = ranks.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (rank > self.rank(&self.best)).then(|| self.others.swap_remove(index))
    }

    pub(super) fn enter(&mut self, mut finished: Candidate) {
        if self.rank(&finished) > self.rank(&self.best) {
            std::mem::swap(&mut self.best, &mut finished);
        }
        self.others.push(finished);
    }

    /// Goes back to where the guess led, if that is bare and the restarts found nothing to believe.
    pub(super) fn settle_for_first(&mut self, resolution_m: f64) {
        if self.first.fit.is_bare()
            && !(self.best.fit.is_plausible() && self.why_lost(resolution_m).is_none())
        {
            (self.best, self.others) = (self.first.clone(), Vec::new());
        }
    }

    /// The best other pose that fits about as well, or better.
    fn rival(&self, freedom: &Freedom, resolution_m: f64) -> Option<&Candidate> {
        let best = &self.best;
        let is_rival = |other: &&Candidate| {
            let slid = freedom.slid_back(&other.map_from_pivot, &best.map_from_pivot);
            other.fit.rivals(&best.fit, self.distance_m(other) < self.distance_m(best))
                && are_apart(&slid, &best.map_from_pivot, resolution_m)
        };
        self.others.iter().filter(is_rival).max_by(|a, b| self.rank(a).total_cmp(&self.rank(b)))
    }

    /// Why the best pose must not be used, if so.
    fn why_lost(&self, resolution_m: f64) -> Option<String> {
        let Candidate { map_from_pivot, fit, .. } = &self.best;
        let distance_m = self.distance_m(&self.best) + self.searched_m.unwrap_or(0.0);
        if !(fit.is_plausible() || fit.is_bare()) {
            Some(misfit(&self.first.fit.measures))
        } else if let Some(rest) =
            self.rest.filter(|rest| are_apart(rest, map_from_pivot, resolution_m))
        {
            Some(format!(
                "the scan fits better {} away; allow more iterations",
                gap(map_from_pivot, &rest)
            ))
        } else if self.doubt == Some(Doubt::Unsearched) {
            Some(
                "the time limit ended the search before it had looked everywhere; allow more \
                 time, or narrow the search"
                    .into(),
            )
        } else if self.doubt.is_some() && !fit.is_settled() {
            Some(
                "the scan fits only in part, and the limits left no room to rule out other \
                 poses; allow more restarts or time"
                    .into(),
            )
        } else if !fit.is_believable(distance_m, self.is_turned() || self.searched_m.is_some())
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
        scan: &Scan<'_>,
        resolution_m: f64,
        backend: Backend,
    ) -> Alignment {
        // A caller that ignores the status is at least not sent far from its guess.
        let why_lost = self.why_lost(resolution_m);
        let given = if why_lost.is_some() { &self.first } else { &self.best };
        let Candidate { map_from_pivot, fit, .. } = given;
        let mut alignment = Alignment {
            status: Status::Lost,
            reason: why_lost,
            map_from_scan: scan.map_from_scan(map_from_pivot),
            covariance: unknown_covariance(),
            unconstrained: Vec::new(),
            rival: None,
            measures: fit.measures,
            scores: None,
            converged: given.converged,
            iterations: given.iterations,
            restarts: self.restarts,
            backend,
            elapsed: Duration::ZERO,
        };
        if alignment.reason.is_some() {
            return alignment;
        }
        let freedom = Freedom::new(fit);
        let rival = self.rival(&freedom, resolution_m).map(|rival| rival.map_from_pivot);
        // The truth may as well be at the rival, or where the pose would have come to rest.
        let motions = rival.iter().chain(&self.rest).map(|other| motion(map_from_pivot, other));
        let spread: Matrix6<f64> = motions.map(|motion| motion * motion.transpose()).sum();
        let offset_m =
            alignment.map_from_scan.translation.vector - map_from_pivot.translation.vector;
        alignment.covariance =
            carried(&(freedom.covariance(fit, resolution_m) + spread), &offset_m);
        alignment.unconstrained = freedom.directions();
        alignment.rival = rival.map(|rival| scan.map_from_scan(&rival));
        let names: Vec<_> = alignment.unconstrained.iter().map(ToString::to_string).collect();
        alignment.reason = match rival {
            Some(rival) => Some(format!(
                "another pose fits as well, {} away; give a closer guess or a smaller search \
                 radius, or move to where the places differ",
                gap(map_from_pivot, &rival)
            )),
            None if names.is_empty() => None,
            None => Some(format!(
                "nothing in the scan holds the pose {}; rely on odometry there until more comes \
                 into view",
                names.join(", ")
            )),
        };
        alignment.status =
            if alignment.reason.is_some() { Status::Degenerate } else { Status::Localized };
        alignment
    }
}

fn gap(from: &Isometry3<f64>, to: &Isometry3<f64>) -> String {
    let motion = motion(from, to);
    format!(
        "{:.1} m and {:.0}°",
        motion.fixed_rows::<3>(0).norm(),
        motion.fixed_rows::<3>(3).norm().to_degrees()
    )
}

fn misfit(measures: &Measures) -> String {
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

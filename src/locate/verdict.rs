//! From the best candidate and its rivals to a status, and the reason for it.

use std::time::Duration;

use super::Candidate;
use super::freedom::{Freedom, carried, unknown_covariance};
use crate::alignment::{Alignment, Measures, Status};
use crate::config::Backend;
use crate::ndt::tune;
use crate::scan::Scan;

/// All that was learned about one scan.
pub(crate) struct Finding {
    pub(super) best: Candidate,
    pub(super) others: Vec<Candidate>,
    /// Whether the starts that would have found a rival were all tried.
    pub(super) is_vetted: bool,
    /// Whether a search left part of its area out.
    pub(super) is_cut_short: bool,
    pub(super) restarts: u32,
}

impl Finding {
    /// The best other pose that fits about as well, or better.
    fn rival(&self, freedom: &Freedom, resolution_m: f64) -> Option<&Candidate> {
        let best = &self.best;
        let margin = f64::from(tune("TIE", 0.5)) * best.fit.measures.weakest_support
            + f64::from(tune("TIE2", 0.01)) * best.fit.merit.abs();
        let is_rival = |other: &&Candidate| {
            let slid = Candidate {
                map_from_pivot: freedom.slid_back(&other.map_from_pivot, &best.map_from_pivot),
                ..(*other).clone()
            };
            let is_as_good = other.fit.is_clear()
                || (other.fit.is_plausible() && other.fit.merit > best.fit.merit - margin);
            is_as_good && slid.is_apart_from(best, resolution_m)
        };
        self.others.iter().filter(is_rival).max_by(|a, b| a.fit.merit.total_cmp(&b.fit.merit))
    }

    pub(crate) fn into_alignment(
        self,
        scan: &Scan<'_>,
        resolution_m: f64,
        backend: Backend,
    ) -> Alignment {
        let Candidate { map_from_pivot, fit, .. } = &self.best;
        let map_from_scan = scan.map_from_scan(map_from_pivot);
        let (mut covariance, mut unconstrained, mut rival) =
            (unknown_covariance(), Vec::new(), None);
        let (status, reason) = if !fit.is_plausible() {
            (Status::Lost, Some(misfit(&fit.measures)))
        } else if self.is_cut_short {
            (Status::Lost, Some("the time limit ended the search before it had looked everywhere; allow more time, or narrow the search".into()))
        } else if !(self.is_vetted || fit.is_clear() || (fit.is_clean() && !fit.is_constrained())) {
            (Status::Lost, Some("the scan fits only in part, and the limits left no room to rule out other poses; allow more restarts or time".into()))
        } else {
            let freedom = Freedom::new(fit);
            let offset_m = map_from_scan.translation.vector - map_from_pivot.translation.vector;
            covariance = carried(&freedom.covariance(fit, resolution_m), &offset_m);
            unconstrained = freedom.directions();
            rival = self
                .rival(&freedom, resolution_m)
                .map(|rival| scan.map_from_scan(&rival.map_from_pivot));
            if let Some(rival) = &rival {
                let shift_m = rival.translation.vector - map_from_scan.translation.vector;
                let turn = (rival.rotation * map_from_scan.rotation.inverse()).scaled_axis();
                let gap = nalgebra::Vector6::from_iterator(shift_m.iter().chain(&turn).copied());
                covariance += gap * gap.transpose();
                let (distance_m, angle_deg) = (shift_m.norm(), turn.norm().to_degrees());
                let reason = format!(
                    "another pose fits as well, {distance_m:.1} m and {angle_deg:.0}° away; give a closer guess or a smaller search radius, or move to where the places differ"
                );
                (Status::Degenerate, Some(reason))
            } else if unconstrained.is_empty() {
                (Status::Localized, None)
            } else {
                let names: Vec<_> = unconstrained.iter().map(ToString::to_string).collect();
                let reason = format!(
                    "nothing in the scan holds the pose {}; rely on odometry there until more comes into view",
                    names.join(", ")
                );
                (Status::Degenerate, Some(reason))
            }
        };
        Alignment {
            status,
            reason,
            map_from_scan,
            covariance,
            unconstrained,
            rival,
            measures: fit.measures,
            scores: None,
            converged: self.best.converged,
            iterations: self.best.iterations,
            restarts: self.restarts,
            backend,
            elapsed: Duration::ZERO,
        }
    }
}

fn misfit(measures: &Measures) -> String {
    const REMEDY: &str =
        "give a better guess or a search radius, and check that the scan is of this map";
    let percent = |share: f64| (100.0 * share).round();
    if measures.inlier_share == 0.0 {
        format!("no point of the scan lies on the map; {REMEDY}")
    } else if measures.inlier_share < 0.5 {
        format!("only {}% of the scan lies on the map; {REMEDY}", percent(measures.inlier_share))
    } else {
        format!(
            "{}% of the scan lies on the map, but only {}% of the surfaces that face one way do; {REMEDY}",
            percent(measures.inlier_share),
            percent(measures.weakest_share.min(measures.agreement))
        )
    }
}

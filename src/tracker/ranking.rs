//! Weighs the candidates against each other, and keeps those that are not ruled out.

use super::branch::{Branch, SAME};
use super::candidate::{Candidate, NARROW};
use super::filter::{is_under, sigmas};
use crate::base::se3::{boxminus, even_covariance};
use crate::localize::parameters::Parameters;

const PARAMETERS: &Parameters = &Parameters::FITTED;
/// Look-alikes fork into no more candidates than this. A broken rhythm can double them.
pub(super) const MAX_CANDIDATES: usize = 8;
/// The recent likelihood is the mean of about this many scans, or of the second if it falls for a wide
/// candidate.
const RECENT_SCANS: u32 = 3;
const WIDE_SCANS: u32 = 8;
/// The most that a narrow prediction gains on a wide one when both come true: half a margin.
const MAX_OCCAM: f64 = 5.0;
/// After this many cells, a scan shows other things, and its evidence is new.
const VIEW_CELLS: f64 = 10.0;
/// Two poses within this many σ are one.
const SAME_SIGMAS: f64 = 2.0;
/// Fixes alone rule out a look-alike by this much over the margin. That is under the tail's surprise,
/// so they can put a track in doubt, but never move it.
const FIX_EXCESS: f64 = 3.0;

fn total(candidate: &Candidate) -> f64 {
    let weight = &candidate.weight;
    let of_fixes = 0.5 * (candidate.filter.fix_distance_squared() - 4.0);
    weight.log_prior + weight.recent + weight.earlier
        - of_fixes.clamp(0.0, margin(candidate) + FIX_EXCESS)
}

fn margin(candidate: &Candidate) -> f64 {
    candidate.weight.margin.max(PARAMETERS.widest_margin())
}

/// Whether `other` adds nothing to `kept`: it is about as sure, and at the same pose.
fn is_within(other: &Candidate, kept: &Candidate) -> bool {
    let reach = kept.filter.pose_covariance() * SAME_SIGMAS.powi(2) + even_covariance(SAME);
    let off = boxminus(&other.filter.state.map_from_body, &kept.filter.state.map_from_body);
    other.radius_m == kept.radius_m
        && sigmas(&other.filter.pose_covariance())[0] <= sigmas(&reach)[0]
        && reach.cholesky().is_some_and(|factors| off.dot(&factors.solve(&off)) <= 1.0)
}

/// How long the candidates have been several.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Contest {
    scans: u32,
}

impl Contest {
    /// The branches that stay, the heaviest first. The vehicle has come `moved_cells` since the last scan.
    pub fn rank(&mut self, mut branches: Vec<Branch>, moved_cells: f64) -> Vec<Branch> {
        // A scan that fits nowhere favours nobody.
        if branches.iter().any(Branch::is_matched) {
            self.scans = (self.scans + 1).min(RECENT_SCANS);
            let new_share = 1.0 - (-moved_cells / VIEW_CELLS).exp();
            // Nor does a scan count against one that it was not tried on.
            let most = branches.iter().filter_map(|it| it.log_likelihood).fold(f64::MIN, f64::max);
            let narrowest = branches.iter().filter_map(|it| it.ln_volume).fold(f64::MAX, f64::min);
            for branch in &mut branches {
                let is_wide = !is_under(&branch.candidate.filter.pose_covariance(), NARROW);
                let weight = &mut branch.candidate.weight;
                let least = if weight.is_incumbent { PARAMETERS.chance_score } else { f64::MIN };
                let now = branch.log_likelihood.unwrap_or(most).max(least);
                weight.earlier += (weight.recent - weight.earlier) * new_share;
                // A search of a wide area misses its best pose now and then.
                let scans = if is_wide && now < weight.recent && self.scans > 1 {
                    WIDE_SCANS
                } else {
                    self.scans
                };
                weight.recent += (now - weight.recent) / f64::from(scans);
                weight.log_prior -=
                    branch.ln_volume.map_or(0.0, |it| (it - narrowest).min(MAX_OCCAM));
            }
        }
        branches.sort_by(|a, b| total(&b.candidate).total_cmp(&total(&a.candidate)));
        let (mut kept, mut best) = (Vec::<Branch>::new(), None);
        for branch in branches {
            let candidate = &branch.candidate;
            if *best.get_or_insert(total(candidate)) - total(candidate) > margin(candidate) {
                continue;
            }
            match kept.iter().position(|kept| is_within(candidate, &kept.candidate)) {
                Some(index) => kept[index].candidate.absorb(candidate),
                None => kept.push(branch),
            }
        }
        kept.truncate(2 * MAX_CANDIDATES);
        if let [only] = &mut kept[..] {
            (only.candidate.weight, self.scans) = (Default::default(), 0);
        }
        kept
    }
}

//! How well a scan fits at one pose, taken by itself.
//!
//! The constants were set with `benches/verdict.rs`; `docs/verdict.md` says on which scenes.

use nalgebra::{Matrix6, Vector6};

use crate::alignment::Measures;
use crate::ndt::evidence::Evidence;
use crate::ndt::symmetric::{Sym6, at, factor, pack, unpack};

/// A direction that fewer probes hold is unconstrained: noise alone gives a probe or two.
pub(super) const MIN_SUPPORT: f64 = 5.0;
/// Added to both sides of a share, so that a direction with no evidence has none against it.
const BENEFIT: f64 = 1.0;
/// What one probe behind a wall costs a pose, and so the least that tells two poses apart.
const MERIT_MARGIN: f64 = 20.0;
const MIN_ACCORD: f64 = 0.85;

#[derive(Clone, Debug)]
pub(super) struct Fit {
    pub measures: Measures,
    /// With turns measured as the arc at `arm_m`, so that all six axes are in metres.
    pub support: Matrix6<f64>,
    pub arm_m: f64,
    /// The supporting probes' mean squared distance from their surfaces.
    pub residual_m2: f64,
    /// Ranks the poses of one scan. The NDT score cannot, where the scan overhangs the map.
    merit: f64,
    /// The support's share of the support and the conflict, in all directions together.
    accord: f64,
    /// The support's share of the support and what pierces the map, in the worst direction.
    solidity: f64,
}

impl Fit {
    pub(super) fn new(evidence: &Evidence) -> Self {
        let Evidence { support, conflict, unmapped, pierced, .. } = evidence;
        let diagonal = |m: &Sym6, first: usize| {
            (first..first + 3).map(|axis| f64::from(m[at(axis, axis)])).sum::<f64>()
        };
        let weight = |m: &Sym6| diagonal(m, 0);
        let arm_m = ((diagonal(support, 3) + 1.0) / (weight(support) + 1.0)).sqrt();
        let per_metre = Vector6::from_fn(|axis, _| if axis < 3 { 1.0 } else { 1.0 / arm_m });
        let scale = per_metre * per_metre.transpose();
        let [held, opposed, missing, seen_through] =
            [support, conflict, unmapped, pierced].map(|m| unpack(m).component_mul(&scale));

        let allowed = held + Matrix6::identity() * BENEFIT;
        let share_against =
            |against: Matrix6<f64>| least_ratio(&allowed, &(allowed + against), 1.0);
        let probes = f64::from(evidence.probes).max(1.0);
        let most_support = (0..6).map(|axis| held[(axis, axis)]).fold(f64::INFINITY, f64::min);
        let measures = Measures {
            inlier_share: f64::from(evidence.inliers) / probes,
            weakest_share: share_against(opposed + missing),
            agreement: share_against(opposed + 2.0 * seen_through),
            see_through_share: weight(pierced) / probes,
            weakest_support: least_ratio(&held, &Matrix6::identity(), most_support),
        };
        Self {
            measures,
            support: held,
            arm_m,
            residual_m2: f64::from(evidence.residual_m2) / weight(support).max(1.0),
            merit: 2.0 * measures.weakest_support
                - weight(conflict)
                - MERIT_MARGIN * weight(pierced),
            accord: weight(support) / (weight(support) + weight(conflict)).max(1.0),
            solidity: share_against(seen_through),
        }
    }

    pub(super) fn is_constrained(&self) -> bool {
        self.measures.weakest_support >= MIN_SUPPORT
    }

    /// So good that no rival need be looked for.
    pub(super) fn is_clear(&self) -> bool {
        let Measures { weakest_share, agreement, weakest_support, .. } = self.measures;
        let needed = if weakest_share > 0.8 && agreement > 0.85 { 35.0 } else { 55.0 };
        self.is_clean() && weakest_support > needed
    }

    /// Clear, or else free in some direction, in which a rival would mean nothing.
    pub(super) fn is_settled(&self) -> bool {
        self.is_clear() || (self.is_clean() && !self.is_constrained())
    }

    /// Little speaks against it, though little may hold it. A sparse scan sees through foliage,
    /// and a map may lack whole walls; either alone is forgiven.
    pub(super) fn is_clean(&self) -> bool {
        let Measures { inlier_share, weakest_share, agreement, see_through_share, .. } =
            self.measures;
        let is_mapped = inlier_share - 2.0 * see_through_share > 0.83
            && weakest_share > 0.75
            && agreement > 0.6;
        let agrees = inlier_share > 0.5 && weakest_share > 0.4 && agreement > 0.82;
        is_mapped || agrees
    }

    /// Much of the scan lies outside the map, and next to none of it behind the map's walls.
    pub(super) fn overhangs(&self) -> bool {
        self.is_plausible() && self.measures.inlier_share < 0.7 && self.solidity >= 0.97
    }

    /// Good enough to be right, if no rival is as good. The less of the scan fits, the more the
    /// rest must lie where the map has nothing, and not behind its walls.
    pub(super) fn is_plausible(&self) -> bool {
        let Measures { inlier_share, weakest_share, agreement, weakest_support, .. } =
            self.measures;
        let needed_solidity =
            if weakest_support < 10.0 { 0.96 } else { 0.91 } - 0.15 * weakest_share;
        let agrees = inlier_share > 0.3 && self.accord > MIN_ACCORD && agreement > 0.25;
        let says_something = self.is_constrained() || weakest_share > 0.45;
        self.is_clean() || (self.solidity > needed_solidity && agrees && says_something)
    }

    /// Nearly all of it fits, and the rest faces a way in which the pose is free anyway, as cars in
    /// a tunnel do. If nothing better is found, such a pose is right in the other directions.
    pub(super) fn is_bare(&self) -> bool {
        let Measures { inlier_share, see_through_share, .. } = self.measures;
        !self.is_constrained()
            && inlier_share > 0.85
            && see_through_share < 0.005
            && self.accord > MIN_ACCORD
    }

    /// Orders the poses of one scan: the clear, the plausible, and then the rest.
    pub(super) fn rank(&self) -> f64 {
        let Measures { inlier_share, see_through_share, .. } = self.measures;
        match (self.is_clear(), self.is_plausible()) {
            (true, _) => self.merit + 1e6,
            (_, true) => self.merit,
            _ => 1000.0 * (inlier_share - MERIT_MARGIN * see_through_share) - 1e6,
        }
    }

    /// Whether this pose may be right as well as `best`. `is_nearer` is to the guess.
    pub(super) fn rivals(&self, best: &Self, is_nearer: bool) -> bool {
        let is_close = self.merit > best.merit - MERIT_MARGIN;
        if self.is_clear() || best.is_clear() {
            return self.is_clear() || (self.is_clean() && is_close);
        }
        let is_cleaner = self.is_clean() && self.is_constrained() && !best.is_clean();
        (self.is_plausible() && is_close) || is_cleaner || (is_nearer && !best.refutes(self))
    }

    /// More of a scan fits deep inside a map than at its edge, so that alone refutes nothing.
    fn refutes(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.measures, &other.measures);
        let is_strong =
            ours.weakest_support >= 30.0 || (self.is_clean() && ours.weakest_share > 0.9);
        let is_empty = theirs.inlier_share <= 0.2 || theirs.weakest_support <= 1.5;
        let is_opposed = other.accord <= MIN_ACCORD
            || theirs.see_through_share > ours.see_through_share + 0.0015;
        is_strong || is_empty || is_opposed
    }

    /// Whether such a fit is to be believed this far from the guess, and facing another way. The
    /// more places are tried, the more of them fit in part by chance.
    pub(super) fn is_believable(&self, distance_m: f64, is_turned: bool) -> bool {
        let Measures { weakest_share, agreement, see_through_share, weakest_support, .. } =
            self.measures;
        let is_strong = (weakest_support > 50.0 && agreement > 0.75 && see_through_share < 0.02)
            || (weakest_support > 30.0 && agreement > 0.8 && see_through_share < 0.006);
        if is_strong || (self.is_clean() && weakest_share > 0.75) || self.is_clear() {
            return true;
        }
        let is_slight = weakest_share < 0.1 && weakest_support < 15.0;
        let reach_m = if is_slight { 0.0 } else { 0.6 * weakest_support };
        if self.is_clean() {
            distance_m <= reach_m.max(3.5)
        } else {
            distance_m <= reach_m.clamp(3.5, 9.0) && (!is_turned || self.overhangs())
        }
    }
}

/// The least of vᵀav / vᵀbv over all v, given that it is at most `bound`, to 1/1024 of that.
/// Bisection takes a fraction of an eigensolver's time, and ends whatever the input.
fn least_ratio(a: &Matrix6<f64>, b: &Matrix6<f64>, bound: f64) -> f64 {
    let (a, b, mut low, mut step) = (pack(a), pack(b), 0.0, 0.5 * bound as f32);
    for _ in 0..10 {
        if factor(std::array::from_fn(|entry| a[entry] - b[entry] * (low + step))).is_some() {
            low += step;
        }
        step *= 0.5;
    }
    low.into()
}

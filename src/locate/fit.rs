//! How well a scan fits at one pose, taken by itself.
//!
//! The constants were set with `benches/verdict.rs`; `docs/verdict.md` says on which scenes.

use nalgebra::{Matrix6, Vector6};

use crate::alignment::Measures;
use crate::ndt::evidence::Evidence;
use crate::ndt::symmetric::{Sym6, at, unpack};
use crate::ndt::tune;

/// A direction that fewer probes hold is unconstrained: noise alone gives a probe or two.
pub(super) const MIN_SUPPORT: f64 = 5.0;
/// Added to both sides of a share, so that a direction with no evidence has none against it.
const BENEFIT: f64 = 1.0;

#[derive(Clone, Debug)]
pub(super) struct Fit {
    pub measures: Measures,
    /// With turns measured as the arc at `arm_m`, so that all six axes are in metres.
    pub support: Matrix6<f64>,
    pub arm_m: f64,
    /// The supporting probes' mean squared distance from their surfaces.
    pub residual_m2: f64,
    /// Ranks the poses of one scan. The NDT score cannot, where the scan overhangs the map.
    pub merit: f64,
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
            merit: weight(support)
                - f64::from(tune("LAMBDA", 10.0)) * weight(pierced)
                - f64::from(tune("MU", 0.0)) * weight(conflict),
            accord: weight(support) / (weight(support) + weight(conflict)).max(1.0),
            solidity: share_against(seen_through),
        }
    }

    pub(super) fn is_constrained(&self) -> bool {
        self.measures.weakest_support >= MIN_SUPPORT
    }

    /// So good that no rival need be looked for.
    pub(super) fn is_clear(&self) -> bool {
        self.is_clean() && self.measures.weakest_support > f64::from(tune("CMIN", 50.0))
    }

    /// Nothing speaks against it, though little may hold it.
    pub(super) fn is_clean(&self) -> bool {
        let measures = &self.measures;
        measures.inlier_share > 0.5
            && measures.weakest_share > f64::from(tune("CALL", 0.6))
            && measures.agreement > f64::from(tune("CXT", 0.7))
    }

    /// Good enough to be right, if no rival is as good.
    pub(super) fn is_plausible(&self) -> bool {
        let measures = &self.measures;
        let mostly_fits = measures.weakest_share > f64::from(tune("AALL", 0.45))
            && measures.agreement > f64::from(tune("AXT", 0.5));
        // What does not fit lies where the map has nothing, and not behind its walls.
        let overhangs = self.solidity > f64::from(tune("BT", 0.8))
            && measures.see_through_share < f64::from(tune("BSEE", 0.015))
            && self.accord > f64::from(tune("BX", 0.75));
        measures.inlier_share > f64::from(tune("OV", 0.3))
            && (mostly_fits || (overhangs && self.is_constrained()))
    }
}

/// The least of vᵀav / vᵀbv over all v, given that it is at most `bound`, to 1/1024 of that.
/// Bisection takes a fraction of an eigensolver's time, and ends whatever the input.
fn least_ratio(a: &Matrix6<f64>, b: &Matrix6<f64>, bound: f64) -> f64 {
    let (mut low, mut step) = (0.0, 0.5 * bound);
    for _ in 0..10 {
        if (a - b * (low + step)).cholesky().is_some() {
            low += step;
        }
        step *= 0.5;
    }
    low
}

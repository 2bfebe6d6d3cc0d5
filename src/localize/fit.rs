//! How well a scan fits at one pose, taken by itself: statistics of the evidence, and rules on
//! them.
//!
//! G, O, U and F are the information matrices of the inliers, the outliers, the unmapped points and
//! the free-space violations. The weight |M| is the trace of the translational block.
//!
//! The constants were set with `benches/verdict.rs`; `docs/verdict.md` says on which scenes.

use nalgebra::{Matrix6, Vector6};

use crate::base::alignment::Measures;
use crate::ndt::evidence::Evidence;
use crate::ndt::symmetric::{Sym6, at, ldlt, pack, unpack};

/// A direction with a smaller eigenvalue of G is degenerate: noise alone gives 1 or 2.
pub(super) const MIN_SUPPORT: f64 = 5.0;
/// A translation with a greater eigenvalue is never dead-reckoned.
const MAX_DEAD_RECKONING_SUPPORT: f64 = 3.0 * MIN_SUPPORT;
/// Added to both sides of a ratio, so that the ratio is 1 in a direction with no evidence.
const PSEUDO_COUNT: f64 = 1.0;
/// The penalty for each free-space violation. It is also the ambiguity margin: two poses whose
/// ranking scores differ by less are rivals.
const VIOLATION_PENALTY: f64 = 20.0;
const MIN_MAPPED_INLIER_RATIO: f64 = 0.85;

#[derive(Clone, Debug)]
pub(super) struct Fit {
    pub measures: Measures,
    /// G, with rotations as arc lengths at `lever_arm_m`, so that all six axes are in metres.
    pub information: Matrix6<f64>,
    /// The inliers' RMS lever arm.
    pub lever_arm_m: f64,
    /// The inliers' mean squared point-to-plane distance.
    pub residual_m2: f64,
    /// 2 λmin(G) - |O| - 20 |F|. The NDT score cannot rank poses where the overlap is partial.
    ranking_score: f64,
    /// |G| / (|G| + |O|).
    mapped_inlier_ratio: f64,
    /// vᵀ(G + I)v / vᵀ(G + I + F)v, in the worst direction v.
    free_space_consistency: f64,
}

impl Fit {
    pub(super) fn new(evidence: &Evidence) -> Self {
        let Evidence { inliers, outliers, unmapped, free_space_violations: violations, .. } =
            evidence;
        let diagonal = |m: &Sym6, first: usize| {
            (first..first + 3).map(|axis| f64::from(m[at(axis, axis)])).sum::<f64>()
        };
        let weight = |m: &Sym6| diagonal(m, 0);
        let lever_arm_m = ((diagonal(inliers, 3) + 1.0) / (weight(inliers) + 1.0)).sqrt();
        let per_metre = Vector6::from_fn(|axis, _| if axis < 3 { 1.0 } else { 1.0 / lever_arm_m });
        let scale = per_metre * per_metre.transpose();
        let [g, o, u, f] =
            [inliers, outliers, unmapped, violations].map(|m| unpack(m).component_mul(&scale));

        let in_favour = g + Matrix6::identity() * PSEUDO_COUNT;
        let share_against =
            |against: Matrix6<f64>| least_eigenvalue(&in_favour, &(in_favour + against), 1.0);
        let sample_count = f64::from(evidence.sample_count).max(1.0);
        let least_diagonal = (0..6).map(|axis| g[(axis, axis)]).fold(f64::INFINITY, f64::min);
        let measures = Measures {
            inlier_share: f64::from(evidence.inlier_count) / sample_count,
            weakest_share: share_against(o + u),
            agreement: share_against(o + 2.0 * f),
            see_through_share: weight(violations) / sample_count,
            weakest_support: least_eigenvalue(&g, &Matrix6::identity(), least_diagonal),
        };
        Self {
            measures,
            information: g,
            lever_arm_m,
            residual_m2: f64::from(evidence.residual_m2) / weight(inliers).max(1.0),
            ranking_score: 2.0 * measures.weakest_support
                - weight(outliers)
                - VIOLATION_PENALTY * weight(violations),
            mapped_inlier_ratio: weight(inliers) / (weight(inliers) + weight(outliers)).max(1.0),
            free_space_consistency: share_against(f),
        }
    }

    pub(super) fn is_constrained(&self) -> bool {
        self.measures.weakest_support >= MIN_SUPPORT
    }

    /// Consistent and strongly constrained, so that no ambiguity check is needed.
    pub(super) fn is_clear(&self) -> bool {
        let Measures { weakest_share, agreement, weakest_support, .. } = self.measures;
        let needed = if weakest_share > 0.8 && agreement > 0.85 { 35.0 } else { 55.0 };
        self.is_consistent() && weakest_support > needed
    }

    /// Clear, or else consistent and degenerate, where a rival would mean nothing.
    pub(super) fn is_conclusive(&self) -> bool {
        self.is_clear() || (self.is_consistent() && !self.is_constrained())
    }

    /// Little evidence is against it, though it may be weakly constrained. Free-space violations
    /// alone pass, as through foliage, and so do unmapped points alone, as where a map lacks walls.
    pub(super) fn is_consistent(&self) -> bool {
        let Measures { inlier_share, weakest_share, agreement, see_through_share, .. } =
            self.measures;
        let is_mapped = inlier_share - 2.0 * see_through_share > 0.83
            && weakest_share > 0.75
            && agreement > 0.6;
        let agrees = inlier_share > 0.5 && weakest_share > 0.4 && agreement > 0.82;
        is_mapped || agrees
    }

    /// Much of the scan is unmapped, with next to no free-space violation.
    pub(super) fn is_partial_overlap(&self) -> bool {
        self.is_plausible()
            && self.measures.inlier_share < 0.7
            && self.free_space_consistency >= 0.97
    }

    /// Good enough to be right, if no rival is as good. The lower the inlier ratio, the fewer
    /// free-space violations are allowed.
    pub(super) fn is_plausible(&self) -> bool {
        let Measures { inlier_share, weakest_share, agreement, weakest_support, .. } =
            self.measures;
        let needed_consistency =
            if weakest_support < 10.0 { 0.96 } else { 0.91 } - 0.15 * weakest_share;
        let agrees = inlier_share > 0.3
            && self.mapped_inlier_ratio > MIN_MAPPED_INLIER_RATIO
            && agreement > 0.25;
        let is_informative = self.is_constrained() || weakest_share > 0.45;
        self.is_consistent()
            || (self.free_space_consistency > needed_consistency && agrees && is_informative)
    }

    /// Degenerate, with nearly all inliers: the rest face the degenerate direction, as cars in a
    /// tunnel do. If nothing better is found, such a pose is right in the other directions.
    pub(super) fn is_degenerate_match(&self) -> bool {
        !self.is_constrained()
            && self.explains(0.85, 0.005)
            && self.mapped_inlier_ratio > MIN_MAPPED_INLIER_RATIO
    }

    pub(super) fn explains(&self, min_inlier_share: f64, max_see_through_share: f64) -> bool {
        self.measures.inlier_share > min_inlier_share
            && self.measures.see_through_share < max_see_through_share
    }

    /// Zeroes the smallest translational eigenvalue of G, which makes that direction degenerate.
    /// False if it was too large for that.
    pub(super) fn zero_weakest_translation(&mut self) -> bool {
        let translation = self.information.fixed_view::<3, 3>(0, 0).into_owned();
        let Some(eigen) = translation.try_symmetric_eigen(1e-12, 200) else { return false };
        let (index, eigenvalue) = eigen.eigenvalues.argmin();
        let axis: Vector6<f64> = eigen.eigenvectors.column(index).fixed_resize(0.0);
        let others = Matrix6::identity() - axis * axis.transpose();
        self.information = others * self.information * others;
        self.measures.weakest_support = 0.0;
        eigenvalue < MAX_DEAD_RECKONING_SUPPORT
    }

    /// Orders the poses of one scan: the clear, the plausible, and then the rest.
    pub(super) fn rank(&self) -> f64 {
        let Measures { inlier_share, see_through_share, .. } = self.measures;
        match (self.is_clear(), self.is_plausible()) {
            (true, _) => self.ranking_score + 1e6,
            (_, true) => self.ranking_score,
            _ => 1000.0 * (inlier_share - VIOLATION_PENALTY * see_through_share) - 1e6,
        }
    }

    /// Whether this pose may be right as well as `best`. `is_nearer` is to the initial guess.
    pub(super) fn is_rival_to(&self, best: &Self, is_nearer: bool) -> bool {
        let is_close = self.ranking_score > best.ranking_score - VIOLATION_PENALTY;
        if self.is_clear() || best.is_clear() {
            return self.is_clear() || (self.is_consistent() && is_close);
        }
        let is_more_consistent =
            self.is_consistent() && self.is_constrained() && !best.is_consistent();
        (self.is_plausible() && is_close)
            || is_more_consistent
            || (is_nearer && !best.refutes(self))
    }

    /// A higher inlier ratio alone refutes nothing: it is higher deep inside a map than at its
    /// edge.
    fn refutes(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.measures, &other.measures);
        let is_strong =
            ours.weakest_support >= 30.0 || (self.is_consistent() && ours.weakest_share > 0.9);
        let is_empty = theirs.inlier_share <= 0.2 || theirs.weakest_support <= 1.5;
        let is_opposed = other.mapped_inlier_ratio <= MIN_MAPPED_INLIER_RATIO
            || theirs.see_through_share > ours.see_through_share + 0.0015;
        is_strong || is_empty || is_opposed
    }

    /// Whether such a fit is more than chance, this far from the initial guess and facing another
    /// way. The more seeds are tried, the more of them give a partial fit by chance.
    pub(super) fn is_significant(&self, distance_m: f64, is_turned: bool) -> bool {
        let Measures { weakest_share, agreement, see_through_share, weakest_support, .. } =
            self.measures;
        let is_strong = (weakest_support > 50.0 && agreement > 0.75 && see_through_share < 0.02)
            || (weakest_support > 30.0 && agreement > 0.8 && see_through_share < 0.006);
        if is_strong || (self.is_consistent() && weakest_share > 0.75) || self.is_clear() {
            return true;
        }
        let is_slight = weakest_share < 0.1 && weakest_support < 15.0;
        let reach_m = if is_slight { 0.0 } else { 0.6 * weakest_support };
        if self.is_consistent() {
            distance_m <= reach_m.max(3.5)
        } else {
            distance_m <= reach_m.clamp(3.5, 9.0) && (!is_turned || self.is_partial_overlap())
        }
    }
}

/// The least generalized eigenvalue, min vᵀav / vᵀbv, given that it is at most `bound`, to 1/1024
/// of that. Bisection takes a fraction of an eigensolver's time, and ends whatever the input.
fn least_eigenvalue(a: &Matrix6<f64>, b: &Matrix6<f64>, bound: f64) -> f64 {
    let (a, b, mut low, mut step) = (pack(a), pack(b), 0.0, 0.5 * bound as f32);
    for _ in 0..10 {
        if ldlt(std::array::from_fn(|entry| a[entry] - b[entry] * (low + step))).is_some() {
            low += step;
        }
        step *= 0.5;
    }
    low.into()
}

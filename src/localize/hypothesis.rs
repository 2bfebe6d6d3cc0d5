//! A hypothesis: where registration from one seed ended, and how well the scan fits there.

use nalgebra::{Isometry3, Matrix6};

use super::degeneracy::Degeneracy;
use super::fit::Fit;
use crate::base::alignment::Alignment;
use crate::base::config::Backend;
use crate::base::error::Result;
use crate::base::se3::transform_covariance;
use crate::ndt::engine::Session;
use crate::ndt::plan::Plan;
use crate::ndt::pose::LocalPose;
use crate::ndt::scan::LocalScan;

#[derive(Clone, Debug)]
pub(crate) struct Hypothesis {
    pub(super) map_from_pivot: Isometry3<f64>,
    pub(super) fit: Fit,
    pub(super) iterations: u32,
    pub(super) converged: bool,
}

impl Hypothesis {
    /// This pose as a `Lost` result, in the scan's own frame.
    pub(super) fn unjudged(&self, scan: &LocalScan<'_>, backend: Backend) -> Alignment {
        Alignment {
            measures: self.fit.measures,
            converged: self.converged,
            iterations: self.iterations,
            ..Alignment::unknown(scan.map_from_scan(&self.map_from_pivot), backend)
        }
    }

    /// The same with its degenerate directions, and with `covariance`, which is the pivot's.
    pub(super) fn with_uncertainty(
        &self,
        scan: &LocalScan<'_>,
        backend: Backend,
        degeneracy: &Degeneracy,
        covariance: &Matrix6<f64>,
    ) -> Alignment {
        let alignment = self.unjudged(scan, backend);
        let offset_m =
            alignment.map_from_scan.translation.vector - self.map_from_pivot.translation.vector;
        Alignment {
            covariance: transform_covariance(covariance, &offset_m),
            unconstrained: degeneracy.directions(),
            ..alignment
        }
    }
}

/// Registers from each seed, and gathers the evidence where it ends.
pub(super) fn hypotheses(
    session: &mut dyn Session,
    plan: Plan,
    seeds: &[Isometry3<f64>],
    resolution_m: f64,
) -> Result<Vec<Hypothesis>> {
    let seeds: Vec<_> = seeds.iter().map(|seed| LocalPose::new(seed, resolution_m)).collect();
    let ended = session.register(&plan.with_evidence(), &seeds)?;
    let hypotheses =
        ended.estimates.iter().zip(&ended.evidence).map(|(estimate, evidence)| Hypothesis {
            map_from_pivot: estimate.pose.map_from_scan(resolution_m),
            fit: Fit::new(evidence),
            iterations: estimate.iterations,
            converged: estimate.converged != 0,
        });
    Ok(hypotheses.collect())
}

/// Whether two poses are different optima, as against one optimum reached twice.
pub(super) fn are_distinct(a: &Isometry3<f64>, b: &Isometry3<f64>, resolution_m: f64) -> bool {
    (a.translation.vector - b.translation.vector).norm() > (0.3 * resolution_m).min(0.4)
        || a.rotation.angle_to(&b.rotation) > 3f64.to_radians()
}

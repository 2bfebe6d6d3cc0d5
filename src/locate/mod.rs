//! From a scan to a judged pose. These algorithms know a back end only by its traits.

pub(crate) mod align;
pub(crate) mod coast;
mod fit;
pub(crate) mod freedom;
mod funnel;
mod schedule;
pub(crate) mod search;
mod starts;
pub(crate) mod verdict;

use std::time::Instant;

use nalgebra::Isometry3;

use crate::backend::Session;
use crate::error::Result;
use crate::ndt::job::{LocalPose, Plan};
use fit::Fit;

/// Where a start ended, and how well the scan fits there.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    map_from_pivot: Isometry3<f64>,
    fit: Fit,
    iterations: u32,
    converged: bool,
}

/// Whether two poses are different answers, as against one answer reached twice.
fn are_apart(a: &Isometry3<f64>, b: &Isometry3<f64>, resolution_m: f64) -> bool {
    (a.translation.vector - b.translation.vector).norm() > (0.3 * resolution_m).min(0.4)
        || a.rotation.angle_to(&b.rotation) > 3f64.to_radians()
}

/// Runs `plan` from each start, and judges where it ends.
fn try_starts(
    session: &mut dyn Session,
    plan: Plan,
    starts: &[Isometry3<f64>],
    resolution_m: f64,
) -> Result<Vec<Candidate>> {
    let starts: Vec<_> = starts.iter().map(|start| LocalPose::new(start, resolution_m)).collect();
    let outcomes = session.run(&plan.judged(), &starts)?;
    let candidates =
        outcomes.progress.iter().zip(&outcomes.evidence).map(|(progress, evidence)| Candidate {
            map_from_pivot: progress.pose.map_from_scan(resolution_m),
            fit: Fit::new(evidence),
            iterations: progress.iterations,
            converged: progress.converged != 0,
        });
    Ok(candidates.collect())
}

fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

//! An align for a tracker in a tunnel: the guess is kept along the direction that little holds.
//!
//! There, a few passing cars outweigh all that the map offers along the way, so the verdict cannot
//! tell a right pose from a wrong one. It need not: the result claims nothing in that direction.

use nalgebra::{Isometry3, Matrix6, Vector6};

use super::fit::{Fit, MIN_SUPPORT};
use super::freedom::{Freedom, carried};
use super::schedule::Schedule;
use super::try_starts;
use crate::alignment::{Alignment, Status};
use crate::backend::Session;
use crate::config::Backend;
use crate::error::Result;
use crate::ndt::job::Plan;
use crate::scan::Scan;

/// A direction that more probes hold is left to the verdict.
const MAX_SUPPORT: f64 = 3.0 * MIN_SUPPORT;
const MIN_INLIER_SHARE: f64 = 0.8;
const MAX_SEE_THROUGH_SHARE: f64 = 0.01;

/// A `Degenerate` alignment, or None if every direction is held or the scan does not fit.
pub(crate) fn coast(
    session: &mut dyn Session,
    scan: &Scan<'_>,
    guess: &Isometry3<f64>,
    (resolution_m, max_iterations): (f64, u32),
    backend: Backend,
) -> Result<Option<Alignment>> {
    let (schedule, guess) = (Schedule { resolution_m, max_iterations }, scan.map_from_pivot(guess));
    let Some(mut loose) = try_starts(session, schedule.direct(), &[guess], resolution_m)?.pop()
    else {
        return Ok(None);
    };
    let measures = loose.fit.measures;
    if !release_weakest_shift(&mut loose.fit) {
        return Ok(None);
    }
    let freedom = Freedom::new(&loose.fit);
    let plan = Plan { hold: freedom.hold(), ..schedule.finish() };
    let start = freedom.slid_back(&loose.map_from_pivot, &guess);
    let held = try_starts(session, plan, &[start], resolution_m)?.pop().filter(|held| {
        held.fit.measures.inlier_share > MIN_INLIER_SHARE
            && held.fit.measures.see_through_share < MAX_SEE_THROUGH_SHARE
    });
    Ok(held.map(|held| {
        let map_from_scan = scan.map_from_scan(&held.map_from_pivot);
        let offset_m = map_from_scan.translation.vector - held.map_from_pivot.translation.vector;
        let unconstrained = freedom.directions();
        let names: Vec<_> = unconstrained.iter().map(ToString::to_string).collect();
        Alignment {
            status: Status::Degenerate,
            reason: Some(format!(
                "too little in the scan holds the pose {}, so the prediction is kept there; rely \
                 on odometry until more comes into view",
                names.join(", ")
            )),
            covariance: carried(&freedom.covariance(&loose.fit, resolution_m), &offset_m),
            unconstrained,
            measures,
            converged: held.converged,
            iterations: loose.iterations + held.iterations,
            ..Alignment::unknown(map_from_scan, backend)
        }
    }))
}

/// Takes away what little holds the least held shift. False if that is more than a little.
fn release_weakest_shift(fit: &mut Fit) -> bool {
    let shifts = fit.support.fixed_view::<3, 3>(0, 0).into_owned();
    let Some(eigen) = shifts.try_symmetric_eigen(1e-12, 200) else { return false };
    let (index, support) = eigen.eigenvalues.argmin();
    let axis: Vector6<f64> = eigen.eigenvectors.column(index).fixed_resize(0.0);
    let others = Matrix6::identity() - axis * axis.transpose();
    (fit.support, fit.measures.weakest_support) = (others * fit.support * others, 0.0);
    support < MAX_SUPPORT
}

//! From the candidates to the caller's result: the vehicle's pose, its covariance and its status.

use nalgebra::{Isometry3, Matrix6, Vector3};

use super::branch::Branch;
use super::candidate::Candidate;
use super::filter::{Model, is_under};
use super::options::TrackerOptions;
use super::results::{Estimate, Tracked};
use super::scan_set::ScanSet;
use super::sensors::vehicle_from_body;
use crate::base::alignment::{ReasonCode, Status, unknown_covariance};
use crate::base::se3::{boxminus, transform_covariance};

/// A trusted pose has no greater σ than this, which is 0.4 of what is wrong.
const TRUSTED: [f64; 2] = [0.2, 0.035];
/// What one scan holds, the filter carries through the next ones for this long.
const CARRIED_S: f64 = 1.0;
/// It then rests on the motion, whose errors have heavy tails, so it needs half the σ. No scan checks
/// the other sensors meanwhile, so the motion model must agree with them.
const CARRIED: [f64; 2] = [0.5 * TRUSTED[0], 0.5 * TRUSTED[1]];
/// The share of a match's covariance that is the same from scan to scan, and does not average out.
const LASTING_SHARE: f64 = 0.5;

/// The first candidate's pose and covariance, of a frame that is fixed to the body. The truth may as
/// well be at each of the others.
fn of_frame(
    candidates: &[&Candidate],
    body_from_frame: &Isometry3<f64>,
) -> (Isometry3<f64>, Matrix6<f64>) {
    let pose_of = |it: &Candidate| it.filter.state.map_from_body * body_from_frame;
    let (best, pose) = (candidates[0], pose_of(candidates[0]));
    if best.radius_m.is_some() {
        return (pose, unknown_covariance());
    }
    let lasting =
        best.seen.as_ref().map_or(Matrix6::zeros(), |seen| LASTING_SHARE * seen.covariance);
    let lever_m = pose.translation.vector - best.filter.state.map_from_body.translation.vector;
    let offsets = candidates[1..].iter().map(|other| boxminus(&pose_of(other), &pose));
    let own = transform_covariance(&(best.filter.pose_covariance() + lasting), &lever_m);
    (pose, own + offsets.map(|xi| xi * xi.transpose()).sum::<Matrix6<f64>>())
}

/// `branches` is not empty, and has the heaviest first. If it `is_outside` the map, LiDAR odometry
/// has carried it there.
pub(super) fn tracked(
    branches: &[Branch],
    is_outside: bool,
    scans: &ScanSet<'_>,
    options: &TrackerOptions,
    model: &Model<'_>,
) -> Tracked {
    let (best, candidates) =
        (&branches[0], Vec::from_iter(branches.iter().map(|it| &it.candidate)));
    let (filter, body_from_vehicle) =
        (&best.candidate.filter, Isometry3::from(vehicle_from_body(options).inverse()));
    let (mut map_from_vehicle, covariance) = of_frame(&candidates, &body_from_vehicle);
    let mut alignment = best.alignment.clone();
    // From the scan's frame at the middle of the sweep to that at the stamp.
    let middle = filter.pose_ahead(scans.span_s[0], model) * scans.body_from_scan;
    let back = middle.inv_mul(&(filter.state.map_from_body * scans.body_from_scan));
    alignment.rival = alignment.rival.map(|rival| rival * back);
    let is_predicted = is_outside || alignment.status == Status::Lost;
    if best.is_matched() || (best.candidate.radius_m.is_none() && is_predicted) {
        (alignment.map_from_scan, alignment.covariance) =
            of_frame(&candidates, &scans.body_from_scan);
    } else {
        // No pose is known, or too many fit: the likeliest one is shown.
        alignment.map_from_scan *= back;
        map_from_vehicle =
            alignment.map_from_scan * scans.body_from_scan.inverse() * body_from_vehicle;
    }
    let is_sure = match alignment.is_localized() {
        true => is_under(&covariance, TRUSTED),
        false => is_under(&covariance, CARRIED) && best.candidate.aided_offset_m() <= TRUSTED[0],
    };
    if is_outside {
        let reason = "the vehicle has left the map, and LiDAR odometry carries the pose, which drifts; \
                      go back to the map, or extend it";
        alignment.refuse(ReasonCode::OutsideMap, reason.into());
        (alignment.unconstrained, alignment.rival) = (Vec::new(), None);
    } else if let Some(other) = candidates.get(1).filter(|_| best.is_matched()) {
        let rival = other.filter.state.map_from_body * scans.body_from_scan;
        let away = boxminus(&rival, &alignment.map_from_scan);
        alignment.rival = Some(rival);
        alignment.refuse(ReasonCode::Rival, format!(
            "the scans and the motion so far allow another pose, {:.1} m and {:.0}° away; move on to \
             where the places differ, or reset with a guess",
            away.xyz().norm(),
            away.fixed_rows::<3>(3).norm().to_degrees()
        ));
    } else if best.is_matched() && is_sure && filter.partial_s <= CARRIED_S {
        (alignment.status, alignment.reason, alignment.reason_code) =
            (Status::Localized, None, None);
        (alignment.unconstrained, alignment.rival) = (Vec::new(), None);
    } else if alignment.is_localized() {
        let reason = "the scan fits, but the sensor's speed during the sweep is not known well enough \
                      to give the pose at the stamp; wait for the next scan";
        alignment.refuse(ReasonCode::UnknownSpeed, reason.into());
    }
    Tracked {
        time_s: filter.time_s,
        map_from_vehicle,
        covariance,
        alignment,
        prediction: best.prediction.map(|map_from_body| map_from_body * body_from_vehicle),
        is_deskewed: scans.is_deskewed(),
        warning: scans.warning(),
        sensor_warnings: Vec::new(),
        skipped: 0,
    }
}

/// `candidates` is not empty, and has the heaviest first. `status` is the last scan's.
pub(super) fn estimate(
    candidates: &[Candidate],
    status: Status,
    options: &TrackerOptions,
) -> Estimate {
    let body_from_vehicle = Isometry3::from(vehicle_from_body(options).inverse());
    let (map_from_vehicle, covariance) = of_frame(&Vec::from_iter(candidates), &body_from_vehicle);
    let filter = &candidates[0].filter;
    let swing_m_s: Vector3<f64> =
        filter.state.rate_rad_s.cross(&body_from_vehicle.translation.vector);
    let is_doubtful = status == Status::Localized && !is_under(&covariance, TRUSTED);
    Estimate {
        time_s: filter.time_s,
        status: if is_doubtful { Status::Degenerate } else { status },
        map_from_vehicle,
        covariance,
        linear_velocity_m_s: filter.state.velocity_m_s + swing_m_s,
        angular_velocity_rad_s: filter.state.rate_rad_s,
    }
}

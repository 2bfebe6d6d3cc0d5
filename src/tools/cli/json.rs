//! The JSON object of an alignment. `docs/command.md` describes it; its keys never change.

use std::time::Duration;

use nalgebra::{Isometry3, SMatrix};
use serde_json::{Value, json};

use super::error::with_flags;
use ndt_match::MatcherInfo;
use ndt_match::Warning;
use ndt_match::{Alignment, Direction, ReasonCode};

/// Add to `info.read` and `info.build` what the command itself has spent on them.
pub(super) fn alignment(found: &Alignment, info: &MatcherInfo, warnings: &[Warning]) -> Value {
    let mut object = json!({
        "status": found.status.as_str(),
        "reason": found.reason.as_ref().map(with_flags),
        "reason_code": found.reason_code.map(ReasonCode::as_str),
        "pose": pose(&found.map_from_scan),
        "covariance": rows(&found.covariance),
        "unconstrained": directions(&found.unconstrained),
        "rival": found.rival.as_ref().map(pose),
        "measures": {
            "inlier_share": found.measures.inlier_share,
            "weakest_share": found.measures.weakest_share,
            "agreement": found.measures.agreement,
            "see_through_share": found.measures.see_through_share,
            "weakest_support": found.measures.weakest_support,
        },
        "converged": found.converged,
        "iterations": found.iterations,
        "restarts": found.restarts,
        "resolution": info.resolution_m,
        "warnings": self::warnings(warnings),
    });
    if let Some(scores) = found.scores {
        object["scores"] = json!({
            "transform_probability": scores.transform_probability,
            "nvtl": scores.nvtl,
            "fitness": scores.fitness_m2,
        });
    }
    add_costs(&mut object, info);
    object["timing_ms"]["align"] = milliseconds(found.elapsed).into();
    object
}

/// Adds where the map was built, and what that took.
pub(super) fn add_costs(object: &mut Value, info: &MatcherInfo) {
    object["backend"] = info.backend.as_str().into();
    object["gpu_api"] = json!(info.device.as_ref().map(|device| device.gpu_api.as_str()));
    object["device"] = json!(info.device.as_ref().map(|device| &device.name));
    object["fallback"] = json!(info.fallback.as_ref().map(with_flags));
    object["sm_confinement"] = json!(info.confinement.map(|(means, _)| means.as_str()));
    let all_sms = info.device.as_ref().map(|device| device.sm_count).filter(|&count| count > 0);
    object["sm_count"] = json!(info.confinement.map(|(_, count)| count).or(all_sms));
    object["gpu_memory_bytes"] = info.peak_gpu_memory_bytes.into();
    object["timing_ms"] = json!({
        "start": milliseconds(info.start),
        "read": milliseconds(info.read),
        "build": milliseconds(info.build),
    });
}

pub(super) fn warnings(warnings: &[Warning]) -> Value {
    let object =
        |warning: &Warning| json!({"code": warning.code(), "message": with_flags(warning)});
    warnings.iter().map(object).collect()
}

pub(super) fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

pub(super) fn directions(directions: &[Direction]) -> Value {
    directions.iter().map(|it| json!({"kind": kind(it), "axis": it.axis.as_slice()})).collect()
}

pub(super) fn kind(direction: &Direction) -> &'static str {
    if direction.is_rotation { "rotation" } else { "translation" }
}

pub(super) fn pose(pose: &Isometry3<f64>) -> Value {
    rows(&pose.to_homogeneous())
}

fn rows<const N: usize>(matrix: &SMatrix<f64, N, N>) -> Value {
    matrix.row_iter().map(|row| Value::from_iter(row.iter().copied())).collect()
}

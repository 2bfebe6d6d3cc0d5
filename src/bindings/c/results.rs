//! The answer for one scan, in the caller's own memory.

use std::ffi::c_char;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Isometry3, Matrix6};

use super::raw::Out;
use super::settings::{backend_code, ndtm_backend};
use crate::base::alignment::{Alignment, ReasonCode, Status};
use crate::base::error::Result;

/// Whether a pose can be steered by. Trust only NDTM_LOCALIZED: more may be added.
pub type ndtm_status = u32;
/// The scan does not fit, or the call failed. The pose must not be used.
pub const NDTM_LOST: ndtm_status = 0;
/// The scan fits, but some direction is unconstrained, or another pose fits as well.
pub const NDTM_DEGENERATE: ndtm_status = 1;
/// The scan fits, in every direction.
pub const NDTM_LOCALIZED: ndtm_status = 2;

/// Why a pose is not NDTM_LOCALIZED. More may be added.
pub type ndtm_reason = u32;
/// The pose is NDTM_LOCALIZED, or the call failed.
pub const NDTM_REASON_NONE: ndtm_reason = 0;
/// Lost: no point of the scan lies on the map.
pub const NDTM_REASON_NO_OVERLAP: ndtm_reason = 1;
/// Lost: the scan fits no better than a wrong pose might.
pub const NDTM_REASON_POOR_FIT: ndtm_reason = 2;
/// Lost: it fits only where the guess's covariance, or the search radius, rules it out.
pub const NDTM_REASON_OUTSIDE_PRIOR: ndtm_reason = 3;
/// Lost: the limit on iterations stopped the pose short of where the scan fits.
pub const NDTM_REASON_NOT_CONVERGED: ndtm_reason = 4;
/// Lost: the limit on restarts or on time ended the look for rivals.
pub const NDTM_REASON_CUT_SHORT: ndtm_reason = 5;
/// Degenerate: see the alignment's `unconstrained`.
pub const NDTM_REASON_UNCONSTRAINED: ndtm_reason = 6;
/// Degenerate: see the alignment's `rival`.
pub const NDTM_REASON_RIVAL: ndtm_reason = 7;
/// From a tracker, lost: the motion so far does not allow the pose.
pub const NDTM_REASON_IMPLAUSIBLE_MOTION: ndtm_reason = 8;
/// From a tracker, degenerate: the speed during the sweep is not known yet.
pub const NDTM_REASON_UNKNOWN_SPEED: ndtm_reason = 9;
/// From a tracker, lost: a search goes on in the background.
pub const NDTM_REASON_SEARCHING: ndtm_reason = 10;
/// From a tracker, lost: the scan came too late, and was not matched.
pub const NDTM_REASON_STALE: ndtm_reason = 11;
/// From a tracker, degenerate: the vehicle has left the map, and LiDAR odometry carries the pose.
pub const NDTM_REASON_OUTSIDE_MAP: ndtm_reason = 12;

/// A degenerate direction: a motion that the scan does not constrain.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_direction {
    /// A unit vector in the map's frame.
    pub axis: [f64; 3],
    /// Whether it is a rotation about the axis, as against a translation along it.
    pub is_rotation: u64,
}

/// A scan's pose, and how far to trust it. After an error it is NDTM_LOST, with a pose of NaN.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_alignment {
    /// This struct's sizeof, which you set.
    pub size: u64,
    /// Whether the pose can be steered by.
    pub status: ndtm_status,
    /// Where it ran.
    pub backend: ndtm_backend,
    /// The pose, row by row: it takes the scan's coordinates to the map's.
    pub map_from_scan: [f64; 16],
    /// 6x6, of x, y, z and rotation about the map's axes, as ROS orders them.
    pub covariance: [f64; 36],
    /// The share of the scan that lies on the map's surfaces.
    pub inlier_share: f64,
    /// Autoware's TP. The three scores are NaN unless the options ask for them.
    pub transform_probability: f64,
    /// Autoware's nearest voxel transformation likelihood.
    pub nvtl: f64,
    /// PCL's fitness, which also needs `keep_points`.
    pub fitness_m2: f64,
    /// From the points in host memory to this result.
    pub elapsed_s: f64,
    /// Whether the optimizer came to rest. It does so at wrong poses too: go by `status`.
    pub converged: u32,
    /// The optimizer's steps from the start that led to this pose.
    pub iterations: u32,
    /// How many seeds, or starting poses, were tried besides the initial guess.
    pub restarts: u32,
    /// In how many directions the pose was left at the guess.
    pub unconstrained_count: u32,
    /// Why the status is not NDTM_LOCALIZED, and what to do; else empty.
    pub reason: [c_char; 1024],
    /// The same for programs.
    pub reason_code: ndtm_reason,
    /// Whether another pose fits as well.
    pub has_rival: u32,
    /// The name of `reason_code`, such as "poor_fit"; empty for NDTM_REASON_NONE.
    pub reason_name: [c_char; 32],
    /// That other pose, row by row; else NaN.
    pub rival: [f64; 16],
    /// The first `unconstrained_count` are the directions in which the pose was left at the guess.
    pub unconstrained: [ndtm_direction; 6],
    /// The inlier ratio in the worst direction. Like `inlier_share` and the next three, it explains
    /// the status, and needs no threshold of yours.
    pub weakest_share: f64,
    /// As `weakest_share`, but leaving out unmapped points, and counting free-space violations
    /// double.
    pub agreement: f64,
    /// The share of free-space violations: points whose ray crosses a surface of the map.
    pub see_through_share: f64,
    /// About how many inliers constrain the worst direction.
    pub weakest_support: f64,
}

/// Does `work`, and fills `out` even if that fails, so that no older pose passes for this scan's.
pub(super) fn answer(
    out: &Out<ndtm_alignment>,
    work: impl FnOnce() -> Result<Alignment>,
) -> Result<()> {
    let failed = ndtm_alignment {
        map_from_scan: [f64::NAN; 16],
        covariance: [f64::NAN; 36],
        transform_probability: f64::NAN,
        nvtl: f64::NAN,
        fitness_m2: f64::NAN,
        rival: [f64::NAN; 16],
        ..Zeroable::zeroed()
    };
    out.fill("result", &failed)?;
    match work() {
        Ok(found) => out.fill("result", &converted(&found)),
        Err(error) => {
            out.fill("result", &ndtm_alignment { reason: text(&error.to_string()), ..failed })?;
            Err(error)
        }
    }
}

fn converted(found: &Alignment) -> ndtm_alignment {
    let scores = found.scores;
    let mut unconstrained = [ndtm_direction::zeroed(); 6];
    for (slot, free) in unconstrained.iter_mut().zip(&found.unconstrained) {
        *slot = ndtm_direction { axis: free.axis.into(), is_rotation: free.is_rotation.into() };
    }
    ndtm_alignment {
        size: 0,
        status: status_code(found.status),
        backend: backend_code(found.backend),
        map_from_scan: rows(&found.map_from_scan),
        covariance: covariance_rows(&found.covariance),
        inlier_share: found.measures.inlier_share,
        transform_probability: scores.map_or(f64::NAN, |scores| scores.transform_probability),
        nvtl: scores.map_or(f64::NAN, |scores| scores.nvtl),
        fitness_m2: scores.and_then(|scores| scores.fitness_m2).unwrap_or(f64::NAN),
        elapsed_s: found.elapsed.as_secs_f64(),
        converged: found.converged.into(),
        iterations: found.iterations,
        restarts: found.restarts,
        unconstrained_count: found.unconstrained.len().min(unconstrained.len()) as u32,
        reason: text(found.reason.as_deref().unwrap_or("")),
        reason_code: found.reason_code.map_or(NDTM_REASON_NONE, reason_code),
        has_rival: found.rival.is_some().into(),
        reason_name: text(found.reason_code.map_or("", ReasonCode::as_str)),
        rival: found.rival.as_ref().map_or([f64::NAN; 16], rows),
        unconstrained,
        weakest_share: found.measures.weakest_share,
        agreement: found.measures.agreement,
        see_through_share: found.measures.see_through_share,
        weakest_support: found.measures.weakest_support,
    }
}

fn reason_code(code: ReasonCode) -> ndtm_reason {
    match code {
        ReasonCode::NoOverlap => NDTM_REASON_NO_OVERLAP,
        ReasonCode::PoorFit => NDTM_REASON_POOR_FIT,
        ReasonCode::OutsidePrior => NDTM_REASON_OUTSIDE_PRIOR,
        ReasonCode::NotConverged => NDTM_REASON_NOT_CONVERGED,
        ReasonCode::CutShort => NDTM_REASON_CUT_SHORT,
        ReasonCode::Unconstrained => NDTM_REASON_UNCONSTRAINED,
        ReasonCode::Rival => NDTM_REASON_RIVAL,
        ReasonCode::ImplausibleMotion => NDTM_REASON_IMPLAUSIBLE_MOTION,
        ReasonCode::UnknownSpeed => NDTM_REASON_UNKNOWN_SPEED,
        ReasonCode::Searching => NDTM_REASON_SEARCHING,
        ReasonCode::Stale => NDTM_REASON_STALE,
        ReasonCode::OutsideMap => NDTM_REASON_OUTSIDE_MAP,
    }
}

pub(super) fn status_code(status: Status) -> ndtm_status {
    match status {
        Status::Localized => NDTM_LOCALIZED,
        Status::Degenerate => NDTM_DEGENERATE,
        Status::Lost => NDTM_LOST,
    }
}

pub(super) fn rows(pose: &Isometry3<f64>) -> [f64; 16] {
    bytemuck::cast(pose.to_homogeneous().transpose().data.0)
}

pub(super) fn covariance_rows(covariance: &Matrix6<f64>) -> [f64; 36] {
    bytemuck::cast(covariance.transpose().data.0)
}

/// A C string, cut between two characters if it is too long.
pub(super) fn text<const N: usize>(text: &str) -> [c_char; N] {
    let (mut out, length) = ([0; N], text.floor_char_boundary(N - 1));
    out[..length].copy_from_slice(bytemuck::cast_slice(&text.as_bytes()[..length]));
    out
}

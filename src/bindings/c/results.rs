//! The answer for one scan, in the caller's own memory.

use std::ffi::c_char;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Isometry3, Matrix6};

use super::raw::Out;
use super::settings::{backend_code, ndtm_backend};
use crate::base::alignment::{Alignment, Status};
use crate::base::error::Result;

/// Whether a pose can be steered by. Trust only NDTM_LOCALIZED: more may be added.
pub type ndtm_status = u32;
/// The scan does not fit, or the call failed. The pose must not be used.
pub const NDTM_LOST: ndtm_status = 0;
/// The scan fits, but some direction is unconstrained, or another pose fits as well.
pub const NDTM_DEGENERATE: ndtm_status = 1;
/// The scan fits, in every direction.
pub const NDTM_LOCALIZED: ndtm_status = 2;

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
        unconstrained_count: found.unconstrained.len() as u32,
        reason: text(found.reason.as_deref().unwrap_or("")),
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

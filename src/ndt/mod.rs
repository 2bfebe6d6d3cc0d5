//! The algorithm: point-to-distribution NDT registration. This module exports nothing.
//!
//! Equation numbers are those of M. Magnusson, "The Three-Dimensional Normal-Distributions
//! Transform", Örebro University, 2009. Names in `code` are those of the source, in `src/ndt/`.
//!
//! # The maths
//!
//! **Map** (`cell.rs`, `voxel.rs`). A grid cell with n ≥ 6 points y has the mean μ = Σ y / n and
//! the covariance C = Σ (y - μ)(y - μ)ᵀ / n (6.2, 6.3). Its voxel is the Gaussian with the
//! information matrix W = (C + τ ‖C‖ I)⁻¹, where τ is `COVARIANCE_REGULARIZATION` and the norm is
//! Frobenius's. Five levels, each with cells twice as wide as the last, make a pyramid.
//!
//! **Scan** (`density.rs`, `downsample.rs`). Dense rays are thinned, and a voxel-grid downsample keeps
//! one point in each cube of a quarter of the resolution.
//!
//! **Pose** (`pose.rs`). A pose T = (R, t) in SE(3) takes a scan point p to x = a + t, where the
//! rotated point is a = R p. An increment ξ = (v, ω) is along the map's axes, and rotates about the
//! sensor: T ⊞ ξ = (exp(ω×) R, t + v). So J = ∂x/∂ξ = [I | -a×], and for the axes i and j of ω,
//! ∂²x/∂ωᵢ∂ωⱼ = ½ (eᵢ × (eⱼ × a) + eⱼ × (eᵢ × a)).
//!
//! **Score** (each back end's `evaluate`). With the residual d = x - μ, a point and a voxel score
//! e = exp(-½ d₂ dᵀ W d) (6.9). The score s is the sum over the points, and over the voxels of each
//! one's cell and its six face neighbours (6.10), which ndt_omp calls DIRECT7. With u = Jᵀ W d, the
//! gradient of s is -d₂ g and its Hessian is -d₂ (A - B) (6.12, 6.13), where
//!
//! - `gradient` is g = Σ e u;
//! - `hessian_gn`, the Gauss-Newton part, is A = Σ e Jᵀ W J;
//! - `hessian_second_order` is B = Σ e (d₂ u uᵀ - dᵀ W ∂²x/∂ξ²).
//!
//! **Step** (`newton.rs`). The increment solves (A - β B) ξ = -g. Gauss-Newton (β = 0) is slow,
//! since the score is much flatter than A away from the optimum; Newton (β = 1) oscillates. So β is
//! the largest multiple of 1/32 for which A - β B ≥ A / κ. That is a trust region: the step is at
//! most κ (`max_step_ratio`) times the Gauss-Newton step.
//!
//! **Plan** (`plan.rs`). The iteration runs coarse to fine, in stages. From a good initial guess
//! they are: 512 points at twice the resolution, and the same at the resolution. A caller who sets
//! the scan's leaf gets a third, on every point.
//!
//! **Surfaces** (`surface_points.rs`, `correspondence.rs`). The map also keeps its points, thinned at
//! an eighth of the resolution. Where NDT ends, each of 1,024 probes of the scan gets a plane through
//! the nearest of them. The last steps are point-to-plane, on those. The status and the covariance
//! come from their information matrix, Σ w Jᵀ n nᵀ J for the normal n, and not from the score.
//!
//! # The iteration
//!
//! This is `register.rs`, which the CPU calls. `kernels/newton.cuh` has the same steps for CUDA,
//! and `kernels/wgsl/newton.wgsl` for wgpu.
//!
#![cfg_attr(not(doctest), doc = concat!("```rust\n", include_str!("register.rs"), "```"))]
//!
//! # Departures from PCL
//!
//! - The factor -d₁ is dropped, since it moves no optimum. Each stage sets `d2` (PCL's `gauss_d2`)
//!   directly, and not from an outlier ratio.
//! - C divides by n, not n - 1, and is regularized on its diagonal, where PCL raises its small
//!   eigenvalues.
//! - A point's voxels are those of seven cells, not those whose means are within a radius.
//! - An increment rotates about the sensor, and is not a change of Euler angles about the map's
//!   origin.
//! - The trust region and backtracking replace the More-Thuente line search.
#![doc(alias(
    "registration",
    "SE(3)",
    "point-to-plane",
    "information matrix",
    "DIRECT7",
    "Newton"
))]

mod candidates;
pub(crate) mod cell;
pub(crate) mod correspondence;
pub(crate) mod density;
pub(crate) mod downsample;
pub(crate) mod engine;
pub(crate) mod key_table;
pub(crate) mod levels;
pub(crate) mod neighbourhood;
pub(crate) mod newton;
pub(crate) mod partition;
pub(crate) mod patch;
pub(crate) mod plan;
pub(crate) mod pose;
#[cfg(test)]
pub(crate) mod reference;
pub(crate) mod register;
pub(crate) mod scan;
pub(crate) mod surface_points;
pub(crate) mod surface_table;
pub(crate) mod symmetric;
#[cfg(test)]
mod tests;
pub(crate) mod voxel;
pub(crate) mod voxelize;

//! Settings, in which zero is always the default.

use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Isometry3, Matrix6};

use crate::base::config::{AlignOptions, Backend, Config, duration};
use crate::base::error::{Error, Result};
use crate::io::pose_from_numbers;

/// Where the work runs.
pub type ndtm_backend = u32;
/// A GPU if one works, and else the CPU, also in the middle of a run.
pub const NDTM_BACKEND_AUTO: ndtm_backend = 0;
/// An NVIDIA GPU through CUDA, or else any real one through wgpu. Its failures are returned as errors.
pub const NDTM_BACKEND_GPU: ndtm_backend = 1;
/// The CPU. The GPU's driver is never loaded.
pub const NDTM_BACKEND_CPU: ndtm_backend = 2;
/// One of the adapters of Vulkan, Metal or DX12, even a software one. Its failures are returned as
/// errors. Results say NDTM_BACKEND_GPU.
pub const NDTM_BACKEND_WGPU: ndtm_backend = 3;

/// How a matcher builds its map, and where it runs.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_config {
    /// This struct's sizeof.
    pub size: u64,
    /// The finest voxel's edge, from 0.01 to 1000. By default it is chosen from the map.
    pub resolution_m: f64,
    /// A hard cap on device allocations. By default, most of what is free.
    pub gpu_memory_bytes: u64,
    /// How long to wait for the GPU before giving it up: 10 by default.
    pub gpu_timeout_s: f64,
    /// Where the work runs.
    pub backend: ndtm_backend,
    /// Which GPU. By default, that with most free memory. With NDTM_BACKEND_WGPU, which adapter.
    pub device: u32,
    /// Not zero: a `device` of 0 means GPU 0, and not the default.
    pub has_device: u32,
    /// How many CPU threads. By default one a core; 1 is the calling thread alone.
    pub threads: u32,
    /// Confines the work to this many of the GPU's multiprocessors.
    pub sm_count: u32,
    /// Not zero: keeps a copy of the map's points, which only `fitness_m2` needs.
    pub keep_points: u32,
}

/// How one scan is aligned.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_align_options {
    /// This struct's sizeof.
    pub size: u64,
    /// The scan is downsampled to one point in each cube of this edge: by default, resolution / 4.
    /// Giving it also adds a last NDT stage on all the kept points.
    pub scan_leaf_m: f64,
    /// No further round of restarts begins after this long. By default there is no limit.
    pub time_limit_s: f64,
    /// The most Newton iterations of one registration: 100 by default.
    pub max_iterations: u32,
    /// The most further starting poses that are tried where a rival could matter: 1000 by default.
    pub max_restarts: u32,
    /// Not zero: the last stage uses every point, whatever `scan_leaf_m` is.
    pub keep_every_point: u32,
    /// Not zero: the guess is judged, and not moved.
    pub judge_only: u32,
    /// Not zero: the time is least, but a fit that needs its rivals ruled out is not trusted.
    pub no_restarts: u32,
    /// Not zero: computes Autoware's scores and PCL's fitness.
    pub scores: u32,
    /// The guess's covariance: 6x6, row by row, ordered as an alignment's. No pose that it rules
    /// out is trusted, and a search ignores it. By default the guess is taken to be within about
    /// 1 m and 10 degrees, but a scan that is decisive overrules that.
    pub guess_covariance: [f64; 36],
    /// Where the sensor is in the scan's frame. By default at the origin, or at the centre of a
    /// scan that lies far from the origin.
    pub viewpoint_m: [f64; 3],
    /// Not zero: a `guess_covariance` of all zeros means an exact guess, and not the default.
    pub has_guess_covariance: u32,
    /// Not zero: a `viewpoint_m` of 0, 0, 0 means the origin, and not the default.
    pub has_viewpoint: u32,
    /// Not zero: the vehicle moves on a plane. z, roll and pitch stay the guess's, and need no
    /// support.
    pub planar: u64,
}

pub(super) fn given<T: Default + PartialEq>(value: T) -> Option<T> {
    Some(value).filter(|value| *value != T::default())
}

/// Numbers that count if any is not zero, or if their flag says so.
fn given_array<const N: usize>(values: [f64; N], is_given: u32) -> Option<[f64; N]> {
    (is_given != 0 || values != [0.0; N]).then_some(values)
}

pub(super) fn given_pose(rows: [f64; 16], name: &str) -> Result<Option<Isometry3<f64>>> {
    given(rows).map(|rows| pose_from_numbers(&rows, name)).transpose()
}

fn given_duration(seconds: f64, name: &str) -> Result<Option<Duration>> {
    given(seconds).map(|seconds| duration(seconds, name)).transpose()
}

impl ndtm_config {
    pub(super) fn to_rust(self) -> Result<Config> {
        let backend = match self.backend {
            NDTM_BACKEND_AUTO => Backend::Auto,
            NDTM_BACKEND_GPU => Backend::Gpu,
            NDTM_BACKEND_CPU => Backend::Cpu,
            NDTM_BACKEND_WGPU => Backend::Wgpu,
            other => {
                let problem = format!("{other} is no backend; use one of NDTM_BACKEND_*");
                return Err(Error::Invalid(problem));
            }
        };
        let gpu_timeout = given_duration(self.gpu_timeout_s, "gpu_timeout_s")?;
        Ok(Config {
            resolution_m: given(self.resolution_m),
            backend,
            device: (self.device != 0 || self.has_device != 0).then_some(self.device as usize),
            threads: given(self.threads as usize),
            gpu_memory_bytes: given(self.gpu_memory_bytes),
            sm_count: given(self.sm_count),
            gpu_timeout: gpu_timeout.unwrap_or(Config::default().gpu_timeout),
            keep_points: self.keep_points != 0,
            ..Config::default()
        })
    }
}

impl ndtm_align_options {
    pub(super) fn to_rust(self) -> Result<AlignOptions> {
        let default = AlignOptions::default();
        let limit = |is_zero: u32, value: u32, default: u32| match is_zero {
            0 => given(value).unwrap_or(default),
            _ => 0,
        };
        Ok(AlignOptions {
            scan_leaf_m: (self.keep_every_point != 0).then_some(0.0).or(given(self.scan_leaf_m)),
            max_iterations: limit(self.judge_only, self.max_iterations, default.max_iterations),
            max_restarts: limit(self.no_restarts, self.max_restarts, default.max_restarts),
            time_limit: given_duration(self.time_limit_s, "time_limit_s")?,
            scores: self.scores != 0,
            guess_covariance: given_array(self.guess_covariance, self.has_guess_covariance)
                .map(|rows| Matrix6::from_row_slice(&rows)),
            planar: self.planar != 0,
            viewpoint_m: given_array(self.viewpoint_m, self.has_viewpoint).map(Into::into),
        })
    }
}

pub(super) fn backend_code(backend: Backend) -> ndtm_backend {
    match backend {
        Backend::Auto => NDTM_BACKEND_AUTO,
        Backend::Gpu => NDTM_BACKEND_GPU,
        Backend::Cpu => NDTM_BACKEND_CPU,
        Backend::Wgpu => NDTM_BACKEND_WGPU,
    }
}

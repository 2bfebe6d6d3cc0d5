//! Settings. Start from `default()`, and set the fields that you need: more may be added.

use std::ops::RangeInclusive;
use std::time::Duration;

use nalgebra::{Isometry3, Matrix6, SMatrix, Vector3};

use crate::base::error::{Error, Result};

pub(crate) const RESOLUTIONS_M: RangeInclusive<f64> = 0.01..=1000.0;
const MAX_THREADS: usize = 1024;

/// Where the work runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// A GPU if one works, and else the CPU, also in the middle of a run.
    #[default]
    Auto,
    /// An NVIDIA GPU through CUDA, or else any real one through wgpu. Its failures are returned as errors.
    /// A result says this of every GPU.
    Gpu,
    /// The CPU. The GPU's driver is never loaded.
    Cpu,
    /// One of the [`adapters`](crate::adapters) of Vulkan, Metal or DX12, even a software one. Its failures
    /// are returned as errors. It needs the `wgpu` feature.
    Wgpu,
}

impl Backend {
    /// `auto`, `gpu`, `cpu` or `wgpu`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Wgpu => "wgpu",
        }
    }
}

impl std::fmt::Display for Backend {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(self.as_str())
    }
}

impl std::str::FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = [Self::Auto, Self::Gpu, Self::Cpu, Self::Wgpu]
            .into_iter()
            .find(|backend| name.eq_ignore_ascii_case(backend.as_str()));
        found.ok_or_else(|| {
            Error::Invalid(format!("{name:?} is no backend; use auto, gpu, cpu or wgpu"))
        })
    }
}

/// How a [`Matcher`](crate::Matcher) builds its map, and where it runs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The finest voxel's edge, from 0.01 to 1000. By default a power of two chosen from the map.
    pub resolution_m: Option<f64>,
    /// Where the work runs.
    pub backend: Backend,
    /// Which GPU, as [`devices`](crate::devices) numbers them. By default, that with most free memory.
    /// With [`Backend::Wgpu`], which of the [`adapters`](crate::adapters).
    pub device: Option<usize>,
    /// How many CPU threads: by default [`default_threads`](crate::default_threads). 1 is the
    /// calling thread alone.
    pub threads: Option<usize>,
    /// A hard cap on this matcher's device allocations. By default, most of what is free.
    pub gpu_memory_bytes: Option<u64>,
    /// Confines the work to this many of the GPU's multiprocessors. Only CUDA can.
    pub sm_count: Option<u32>,
    /// How long to wait for the GPU before giving it up: 10 s by default.
    pub gpu_timeout: Duration,
    /// Keeps a copy of the map's points, which only [`Scores::fitness_m2`](crate::Scores) needs.
    pub keep_points: bool,
    /// Reads every tile of a large folder when it is opened, and not when a window reaches it.
    /// The cell count and the warnings then cover the whole map.
    pub preload_tiles: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            resolution_m: None,
            backend: Backend::Auto,
            device: None,
            threads: None,
            gpu_memory_bytes: None,
            sm_count: None,
            gpu_timeout: Duration::from_secs(10),
            keep_points: false,
            preload_tiles: false,
        }
    }
}

impl Config {
    /// Fails as a matcher would on these settings, before any map is read.
    pub fn check(&self) -> Result<()> {
        if let Some(resolution_m) = self.resolution_m {
            require(RESOLUTIONS_M.contains(&resolution_m), || {
                format!(
                    "a resolution of {resolution_m} m is outside the limits of {} to {} m; try 1 or \
                     2, or leave it to be chosen from the map",
                    RESOLUTIONS_M.start(),
                    RESOLUTIONS_M.end()
                )
            })?;
        }
        require(self.threads.is_none_or(|count| (1..=MAX_THREADS).contains(&count)), || {
            format!(
                "the number of threads must be from 1 to {MAX_THREADS}; leave it unset for one a core"
            )
        })?;
        require(self.sm_count != Some(0), || {
            "the SM count must be at least 1; leave it unset for all".into()
        })?;
        require(!self.gpu_timeout.is_zero(), || {
            "the GPU timeout must be above zero; try 10 s".into()
        })
    }
}

/// How one scan is aligned.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AlignOptions {
    /// The leaf size of the voxel-grid downsample, which keeps one point in each cube of this edge;
    /// 0 keeps every point. Giving it adds an NDT stage on all the kept points. By default a quarter
    /// of the resolution.
    #[doc(alias("downsample", "VoxelGrid"))]
    pub scan_leaf_m: Option<f64>,
    /// The most Newton iterations of one registration: 100 by default. With 0 the initial guess is
    /// judged, and not moved.
    pub max_iterations: u32,
    /// The most further seeds, or starting poses, that are tried where a rival could
    /// matter: 1000 by default. With 0 the time is least, but a fit that needs them is not trusted.
    pub max_restarts: u32,
    /// No further round of restarts begins after this long, and a search stops. Results then depend
    /// on the clock.
    pub time_limit: Option<Duration>,
    /// Whether to compute [`Scores`](crate::Scores).
    pub scores: bool,
    /// The initial guess's covariance, ordered as [`Alignment::covariance`](crate::Alignment). No
    /// pose that it rules out is trusted. If unstated, the guess is taken to be within about 1 m
    /// and 10°, but with heavy tails: a scan that is decisive overrules it. A search
    /// ignores it, and a tracker takes it for its first guess.
    #[doc(alias("prior", "guess sigma"))]
    pub guess_covariance: Option<Matrix6<f64>>,
    /// The vehicle moves on a plane: z, roll and pitch stay the guess's, and need no support.
    pub planar: bool,
    /// Where the sensor is in the scan's frame. By default see [`scan_pivot`](crate::scan_pivot).
    pub viewpoint_m: Option<Vector3<f64>>,
}

impl Default for AlignOptions {
    fn default() -> Self {
        Self {
            scan_leaf_m: None,
            max_iterations: 100,
            max_restarts: 1000,
            time_limit: None,
            scores: false,
            guess_covariance: None,
            planar: false,
            viewpoint_m: None,
        }
    }
}

impl AlignOptions {
    /// Fails as an align would on these settings.
    pub fn check(&self) -> Result<()> {
        let leaf_m = self.scan_leaf_m.unwrap_or(0.0);
        require(leaf_m == 0.0 || (0.001..=1000.0).contains(&leaf_m), || {
            format!(
                "a scan leaf of {leaf_m} m is outside the limits of 0.001 to 1000 m; use 0 to \
                 keep every point"
            )
        })?;
        require(self.guess_covariance.as_ref().is_none_or(is_covariance), || {
            "the guess's covariance is not one: it must be finite, symmetric and positive \
             semi-definite; check its order and its signs"
                .into()
        })?;
        require(self.viewpoint_m.is_none_or(|at_m| at_m.iter().all(|x| x.abs() < 1e9)), || {
            "the viewpoint is not a position; give the sensor's place in the scan's frame".into()
        })
    }
}

/// Global localization: where to look for a scan's pose when there is no good initial guess.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SearchOptions {
    /// A pose whose tilt is right and whose heading is unknown, and the metres within which its
    /// position is right across the map, at any height. By default the whole map is searched, for a
    /// sensor within 10° of level, upright or upside down.
    pub around: Option<(Isometry3<f64>, f64)>,
    /// How the best hypotheses are refined. Its time limit bounds the whole search, and a search
    /// that the limit cuts short is `lost`. Scores take their time afterwards.
    pub align: AlignOptions,
}

impl SearchOptions {
    /// Fails as a search would on these settings.
    pub fn check(&self) -> Result<()> {
        if let Some((guess, radius_m)) = &self.around {
            check_guess(guess)?;
            require(radius_m.is_finite() && *radius_m >= 0.0, || {
                format!(
                    "a search radius of {radius_m} m is not a distance; give how far the guess \
                     may be off"
                )
            })?;
        }
        self.align.check()
    }
}

/// To within the rounding of a filter that works in `f32`.
pub(crate) fn is_covariance<const N: usize>(matrix: &SMatrix<f64, N, N>) -> bool {
    let scale = |axis: usize| 1.0 / matrix[(axis, axis)].max(1e-30).sqrt();
    let correlation =
        matrix.map_with_location(|row, column, value| value * scale(row) * scale(column));
    matrix.iter().all(|value| value.is_finite())
        && (correlation - correlation.transpose()).amax() < 1e-3
        && (correlation + SMatrix::<f64, N, N>::identity() * 1e-3).cholesky().is_some()
}

pub(crate) fn check_guess(guess: &Isometry3<f64>) -> Result<()> {
    let is_rotation = (guess.rotation.coords.norm() - 1.0).abs() < 1e-3;
    require(is_rotation && guess.translation.vector.iter().all(|value| value.is_finite()), || {
        "the guess is not a pose: it has a NaN or an infinity, or its quaternion is not of unit \
         length; check where it comes from"
            .into()
    })
}

/// A time that a caller in another language gives in seconds.
pub(crate) fn duration(seconds: f64, name: &str) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds).map_err(|_| {
        Error::Invalid(format!("a {name} of {seconds} is not a time; give it in seconds, from 0"))
    })
}

pub(crate) fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(problem())) }
}

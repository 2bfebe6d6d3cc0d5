//! The library's one error type.

use std::path::{Path, PathBuf};

const NO_PINNED_MEMORY: &str = "the CUDA driver's cuMemHostAlloc has no more pinned host memory";
/// Each back end's message of a fork has these words.
pub(crate) const FORKED: &str = "a process that was forked after its parent used";

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call gave no answer. A poor match is no error: it is a status.
///
/// Each message names the cause and then, after a semicolon, the remedy. A setting is named as its
/// Rust field is, in backticks.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system could not open, read or write a file.
    #[error("{}: {source}; check the path, its permissions and the free space", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
    /// A file is damaged, ambiguous or of a kind that is not supported.
    #[error("{}: {problem}", path.display())]
    #[non_exhaustive]
    Format {
        /// The file or folder.
        path: PathBuf,
        /// The cause and the remedy.
        problem: String,
    },
    /// A setting, a guess or a buffer's layout is not valid.
    #[error("{0}")]
    Invalid(String),
    /// The map has nothing to match against.
    #[error("the map has no usable voxel: {0}")]
    EmptyMap(String),
    /// The scan has nothing to match.
    #[error(
        "the scan has no usable point: it is empty, or holds only NaN, infinity and 0,0,0 \
         no-returns; check the sensor and the file"
    )]
    EmptyScan,
    /// No GPU is usable, or a call to its driver failed.
    #[error("{0}")]
    Gpu(String),
    /// The work does not fit in the GPU memory that it may use.
    #[error(
        "{needed_bytes} bytes of GPU memory are needed, but only {allowed_bytes} are allowed or \
         free; {}raise the limit (`gpu_memory_bytes`) or use the CPU",
        fitting_resolution_m.map_or(String::new(), |r| format!("a resolution of {r} m would fit, or "))
    )]
    #[non_exhaustive]
    GpuMemory {
        /// What the work takes.
        needed_bytes: u64,
        /// The budget, or what the card has free if that is less.
        allowed_bytes: u64,
        /// A coarser resolution at which the map would fit, if there is one.
        fitting_resolution_m: Option<f64>,
    },
    /// The caller's progress callback stopped the work.
    #[error("cancelled by the caller")]
    Cancelled,
    /// One of the library's own threads has panicked.
    #[error("a bug in ndt-match: {0}; please report it")]
    Internal(String),
}

impl Error {
    pub(crate) fn from_panic(panic: Box<dyn std::any::Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Self::Internal(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic").into())
    }

    /// It is [`Error::Gpu`], like any failed call of the driver.
    pub(crate) fn out_of_pinned_memory(bytes: usize) -> Self {
        Self::Gpu(format!(
            "{NO_PINNED_MEMORY} ({bytes} bytes), which WSL2 limits; pin less elsewhere, or use the CPU"
        ))
    }

    /// Whether a GPU that works had no room for something.
    pub(crate) fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::GpuMemory { .. })
            || matches!(self, Self::Gpu(cause) if cause.starts_with(NO_PINNED_MEMORY))
    }

    /// Whether another back end may fare better. A lack of memory or a fork would stop that one too.
    pub(crate) fn is_the_back_ends(&self) -> bool {
        matches!(self, Self::Gpu(cause) if !cause.contains(FORKED))
    }

    pub(crate) fn io(path: &Path, source: std::io::Error) -> Self {
        Self::Io { path: path.to_owned(), source }
    }

    pub(crate) fn format(path: &Path, problem: impl Into<String>) -> Self {
        Self::Format { path: path.to_owned(), problem: problem.into() }
    }
}

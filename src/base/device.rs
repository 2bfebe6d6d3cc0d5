//! What is reported of a GPU.

/// One NVIDIA GPU, as [`devices`](crate::devices) lists it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Device {
    /// Its number among the visible GPUs, for [`Config::device`](crate::Config::device).
    pub index: usize,
    /// The card's name.
    pub name: String,
    /// Major and minor compute capability.
    pub compute_capability: (u32, u32),
    /// Streaming multiprocessors.
    pub sm_count: u32,
    /// All of its memory.
    pub total_memory_bytes: u64,
    /// The memory that is free now; zero if the card is not usable.
    pub free_memory_bytes: u64,
    /// The newest CUDA that the driver supports, as in "CUDA 12.4".
    pub driver: String,
    /// Whether a matcher takes this one unless told otherwise: it has the most free memory.
    pub is_default: bool,
    /// Why it cannot be used, if so.
    pub problem: Option<String>,
}

/// How work was kept to fewer multiprocessors than the card has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Confinement {
    /// The driver runs our kernels on those alone. It needs CUDA 12.4.
    GreenContext,
    /// No launch has more blocks than that; the card may place them anywhere.
    CappedGrid,
}

impl Confinement {
    /// `green context` or `capped grid`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::GreenContext => "green context",
            Self::CappedGrid => "capped grid",
        }
    }
}

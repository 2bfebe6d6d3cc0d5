//! What is reported of a GPU.

/// One GPU, as [`devices`](crate::devices) or [`adapters`](crate::adapters) lists it.
///
/// Only CUDA tells the compute capability, the multiprocessors and the memory. An adapter has zeros.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Device {
    /// Its number in its list, for [`Config::device`](crate::Config::device).
    pub index: usize,
    /// The card's name.
    pub name: String,
    /// How it is reached.
    pub gpu_api: GpuApi,
    /// What it is.
    pub kind: DeviceKind,
    /// Major and minor compute capability.
    pub compute_capability: (u32, u32),
    /// Streaming multiprocessors.
    pub sm_count: u32,
    /// All of its memory.
    pub total_memory_bytes: u64,
    /// The memory that is free now; zero if the card is not usable.
    pub free_memory_bytes: u64,
    /// The newest CUDA that the driver supports, as in "CUDA 12.4"; or an adapter's driver and version.
    pub driver: String,
    /// Whether a matcher takes this one of its list unless told otherwise: the card with the most free
    /// memory, or the first adapter of the best kind.
    pub is_default: bool,
    /// Why it cannot be used, if so.
    pub problem: Option<String>,
}

/// The interface through which a GPU is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GpuApi {
    /// NVIDIA's.
    Cuda,
    /// Through wgpu, on Linux and Windows.
    Vulkan,
    /// Through wgpu, on macOS.
    Metal,
    /// Through wgpu, on Windows.
    Dx12,
}

impl GpuApi {
    /// `cuda`, `vulkan`, `metal` or `dx12`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Vulkan => "vulkan",
            Self::Metal => "metal",
            Self::Dx12 => "dx12",
        }
    }
}

/// What a GPU is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A card with memory of its own.
    Discrete,
    /// It shares the CPU's memory.
    Integrated,
    /// A virtual machine's, or one whose driver does not say.
    Other,
    /// A program that acts as a GPU on the CPU. It is much slower than the CPU back end.
    Software,
}

impl DeviceKind {
    /// `discrete`, `integrated`, `other` or `software`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Discrete => "discrete",
            Self::Integrated => "integrated",
            Self::Other => "other",
            Self::Software => "software",
        }
    }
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

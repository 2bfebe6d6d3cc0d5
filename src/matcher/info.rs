//! A matcher's state and costs.

use std::time::Duration;

use super::Matcher;
use crate::backend;
use crate::base::config::Backend;
use crate::base::device::{Confinement, Device};

/// A matcher's map, back end and costs, at one moment.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MatcherInfo {
    /// The finest voxel's edge.
    pub resolution_m: f64,
    /// Occupied cells; one that tiles share counts for each. None if some tiles are still unread.
    pub cells: Option<u64>,
    /// Whether only a window around the sensor is built, because the map is too large.
    pub is_windowed: bool,
    /// Where the next align will run: `Gpu` or `Cpu`.
    pub backend: Backend,
    /// The GPU, if that is the back end.
    pub device: Option<Device>,
    /// Why `Auto` is on the CPU.
    pub fallback: Option<String>,
    /// How [`Config::sm_count`](crate::Config) was met, and how many multiprocessors that gave.
    pub confinement: Option<(Confinement, u32)>,
    /// The most device memory that this matcher has held.
    pub peak_gpu_memory_bytes: u64,
    /// The device memory that it holds now.
    pub gpu_memory_bytes: u64,
    /// A budget under which the whole map and one scan fit on a GPU.
    pub whole_map_gpu_memory_bytes: Option<u64>,
    /// The CPU threads that a call from this thread has.
    pub threads: usize,
    /// The CPU's vector instructions that are used, such as `AVX2`.
    pub cpu_vectors: &'static str,
    /// Starting the driver, the kernels and the fixed buffers, which overlaps `read`.
    pub start: Duration,
    /// Reading the map's files.
    pub read: Duration,
    /// Turning its points into a usable map.
    pub build: Duration,
}

impl Matcher {
    /// The map, the back end and what they have cost so far.
    pub fn info(&self) -> MatcherInfo {
        let (engine, size) = (self.engines.current(), self.map.tiled_map().size());
        // After a fallback, the GPU's memory still counts.
        let ever_used = self.engines.gpu.as_ref().and_then(|gpu| gpu.device_usage());
        let (held_bytes, peak_bytes) =
            ever_used.as_ref().map_or((0, 0), |usage| (usage.held_bytes, usage.peak_bytes));
        let in_use = ever_used.filter(|_| engine.backend() == Backend::Gpu);
        MatcherInfo {
            resolution_m: self.resolution_m(),
            cells: size.map(|size| size.cells),
            is_windowed: self.is_windowed(),
            backend: engine.backend(),
            confinement: in_use.as_ref().and_then(|usage| usage.confinement),
            device: in_use.map(|usage| usage.device),
            fallback: self.engines.fallback.get().cloned(),
            peak_gpu_memory_bytes: peak_bytes,
            gpu_memory_bytes: held_bytes,
            whole_map_gpu_memory_bytes: size.map(backend::sufficient_bytes),
            threads: self.threads().pool().map_or(1, |pool| pool.current_num_threads()),
            cpu_vectors: vector_name(),
            start: self.engines.start,
            read: self.report.read,
            build: self.build,
        }
    }
}

/// The vector instructions that SIMD code is dispatched to on this processor.
fn vector_name() -> &'static str {
    let level = fearless_simd::Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let names = [
        (level.as_avx512().is_some(), "AVX-512"),
        (level.as_avx2().is_some(), "AVX2"),
        (true, "SSE"),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let names = [(cfg!(target_arch = "aarch64") && !level.is_fallback(), "NEON")];
    names.iter().find(|(present, _)| *present).map_or("scalar", |(_, name)| name)
}

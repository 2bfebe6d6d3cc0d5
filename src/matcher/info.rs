//! What a matcher can say of itself.

use std::time::Duration;

use super::Matcher;
use crate::config::Backend;
use crate::gpu::{self, Confinement, Device};

/// A matcher's map, back end and costs, at one moment.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MatcherInfo {
    /// The finest voxel's edge.
    pub resolution_m: f64,
    /// Occupied cells; one that tiles share counts for each. None if some tiles are still unread.
    pub cells: Option<u64>,
    /// Whether only a window around the sensor is made ready, because the map is too large.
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
    /// CPU threads.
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
        let (backend, cells) = (self.engines.chosen().backend, self.map.atlas().cell_count());
        let (held_bytes, peak_bytes) =
            self.engines.gpu.as_ref().map_or((0, 0), |gpu| gpu.held_and_peak_bytes());
        let gpu = self.engines.gpu.as_ref().filter(|_| backend == Backend::Gpu);
        MatcherInfo {
            resolution_m: self.resolution_m(),
            cells,
            is_windowed: self.is_windowed(),
            backend,
            device: gpu.map(|gpu| gpu.device.clone()),
            fallback: self.engines.fallback.get().cloned(),
            confinement: gpu.and_then(|gpu| gpu.confinement),
            peak_gpu_memory_bytes: peak_bytes,
            gpu_memory_bytes: held_bytes,
            whole_map_gpu_memory_bytes: cells.map(gpu::sufficient_bytes),
            threads: self.threads().count(),
            cpu_vectors: crate::cpu::vector_name(),
            start: self.engines.start,
            read: self.notes.read,
            build: self.build,
        }
    }
}

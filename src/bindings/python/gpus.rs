//! `ndt_match.devices` and `ndt_match.adapters`.

use pyo3::prelude::*;

use super::errors::warn;

/// One GPU. Only CUDA tells the compute capability, the multiprocessors and the memory; an adapter has
/// zeros.
#[pyclass(frozen, get_all, module = "ndt_match")]
pub(super) struct Device {
    /// Its number, for a matcher's `device`.
    index: usize,
    /// The card's name.
    name: String,
    /// "cuda", "vulkan", "metal" or "dx12".
    gpu_api: &'static str,
    /// "discrete", "integrated", "other" or "software".
    kind: &'static str,
    /// Major and minor.
    compute_capability: (u32, u32),
    /// Streaming multiprocessors.
    sm_count: u32,
    /// All of its memory.
    total_memory_bytes: u64,
    /// The memory that is free now; zero if the card is not usable.
    free_memory_bytes: u64,
    /// The newest CUDA that the driver supports, as in "CUDA 12.4"; or an adapter's driver.
    driver: String,
    /// Whether a matcher takes this one unless told otherwise.
    is_default: bool,
    /// Why it cannot be used, if so.
    problem: Option<String>,
}

#[pymethods]
impl Device {
    fn __repr__(&self) -> String {
        format!("<Device {}: {}, through {}>", self.index, self.name, self.gpu_api)
    }
}

/// Lists the GPUs that CUDA shows. If there is none, a warning says why and what to do.
#[pyfunction]
pub(super) fn devices(py: Python<'_>) -> PyResult<Vec<Device>> {
    listed(py, crate::devices)
}

/// Lists what the backend "wgpu" can run on. If there is none, a warning says why and what to do.
#[pyfunction]
pub(super) fn adapters(py: Python<'_>) -> PyResult<Vec<Device>> {
    listed(py, crate::adapters)
}

fn listed(
    py: Python<'_>,
    list: fn() -> crate::Result<Vec<crate::Device>>,
) -> PyResult<Vec<Device>> {
    let found = py.detach(list).or_else(|why| warn(py, [why]).map(|()| Vec::new()))?;
    let converted = found.into_iter().map(|device| Device {
        index: device.index,
        name: device.name,
        gpu_api: device.gpu_api.as_str(),
        kind: device.kind.as_str(),
        compute_capability: device.compute_capability,
        sm_count: device.sm_count,
        total_memory_bytes: device.total_memory_bytes,
        free_memory_bytes: device.free_memory_bytes,
        driver: device.driver,
        is_default: device.is_default,
        problem: device.problem,
    });
    Ok(converted.collect())
}

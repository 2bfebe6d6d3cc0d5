//! `ndt_match.devices`.

use pyo3::prelude::*;

use super::errors::warn;

/// One NVIDIA GPU.
#[pyclass(frozen, get_all, module = "ndt_match")]
pub(super) struct Device {
    /// Its number, for a matcher's `device`.
    index: usize,
    /// The card's name.
    name: String,
    /// Major and minor.
    compute_capability: (u32, u32),
    /// Streaming multiprocessors.
    sm_count: u32,
    /// All of its memory.
    total_memory_bytes: u64,
    /// The memory that is free now; zero if the card is not usable.
    free_memory_bytes: u64,
    /// The newest CUDA that the driver supports, as in "CUDA 12.4".
    driver: String,
    /// Whether a matcher takes this one unless told otherwise.
    is_default: bool,
    /// Why it cannot be used, if so.
    problem: Option<String>,
}

#[pymethods]
impl Device {
    fn __repr__(&self) -> String {
        format!("<Device {}: {}, {} MiB free>", self.index, self.name, self.free_memory_bytes >> 20)
    }
}

/// Lists the visible NVIDIA GPUs. If there is none, a warning says why and what to do.
#[pyfunction]
pub(super) fn devices(py: Python<'_>) -> PyResult<Vec<Device>> {
    let found = py.detach(crate::devices).or_else(|why| warn(py, [why]).map(|()| Vec::new()))?;
    let converted = found.into_iter().map(|device| Device {
        index: device.index,
        name: device.name,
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

//! The lists of GPUs and of adapters.

use std::ffi::c_char;

use bytemuck::{Pod, Zeroable};

use super::error::{guard, ndtm_error};
use super::raw::Out;
use super::results::text;
use crate::backend::{adapters, devices};
use crate::base::device::Device;
use crate::base::error::{Error, Result};

/// One GPU. Only CUDA tells the memory, the compute capability and the multiprocessors; an adapter
/// has zeros.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_device {
    /// This struct's sizeof, which you set.
    pub size: u64,
    /// All of its memory.
    pub total_memory_bytes: u64,
    /// The memory that is free now; zero if the card is not usable.
    pub free_memory_bytes: u64,
    /// Major and minor compute capability.
    pub compute_capability: [u32; 2],
    /// Streaming multiprocessors.
    pub sm_count: u32,
    /// Whether a matcher takes this one unless told otherwise.
    pub is_default: u32,
    /// The card's name.
    pub name: [c_char; 256],
    /// The newest CUDA that the driver supports, as in "CUDA 12.4"; or an adapter's driver.
    pub driver: [c_char; 64],
    /// Why it cannot be used; else empty.
    pub problem: [c_char; 1024],
    /// "cuda", "vulkan", "metal" or "dx12".
    pub gpu_api: [c_char; 16],
    /// "discrete", "integrated", "other" or "software".
    pub kind: [c_char; 16],
}

/// Counts the GPUs that CUDA shows. With none, `*count` is 0 and NDTM_ERROR_GPU's message says why.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_device_count(count: Out<u32>) -> ndtm_error {
    guard(|| count_of(devices, &count))
}

/// Describes the GPU with this index, counted from 0.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_device_get(index: u32, device: Out<ndtm_device>) -> ndtm_error {
    guard(|| describe(devices, index, &device, "GPU", "ndtm_device_count"))
}

/// Counts the adapters that NDTM_BACKEND_WGPU can run on. With none, `*count` is 0 and
/// NDTM_ERROR_GPU's message says why.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_adapter_count(count: Out<u32>) -> ndtm_error {
    guard(|| count_of(adapters, &count))
}

/// Describes the adapter with this index, counted from 0.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_adapter_get(index: u32, device: Out<ndtm_device>) -> ndtm_error {
    guard(|| describe(adapters, index, &device, "adapter", "ndtm_adapter_count"))
}

type List = fn() -> Result<Vec<Device>>;

fn count_of(list: List, count: &Out<u32>) -> Result<()> {
    count.set("count", 0)?;
    count.set("count", list()?.len() as u32)
}

fn describe(
    list: List,
    index: u32,
    out: &Out<ndtm_device>,
    noun: &str,
    counter: &str,
) -> Result<()> {
    out.fill("device", &Zeroable::zeroed())?;
    let missing = || Error::Invalid(format!("there is no {noun} {index}; see {counter}"));
    let found = list()?.into_iter().nth(index as usize).ok_or_else(missing)?;
    let described = ndtm_device {
        size: 0,
        total_memory_bytes: found.total_memory_bytes,
        free_memory_bytes: found.free_memory_bytes,
        compute_capability: found.compute_capability.into(),
        sm_count: found.sm_count,
        is_default: found.is_default.into(),
        name: text(&found.name),
        driver: text(&found.driver),
        problem: text(&found.problem.unwrap_or_default()),
        gpu_api: text(found.gpu_api.as_str()),
        kind: text(found.kind.as_str()),
    };
    out.fill("device", &described)
}

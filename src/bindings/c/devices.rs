//! The list of GPUs.

use std::ffi::c_char;

use bytemuck::{Pod, Zeroable};

use super::error::{guard, ndtm_error};
use super::raw::Out;
use super::results::text;
use crate::backend::devices;
use crate::base::error::Error;

/// One NVIDIA GPU.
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
    /// The newest CUDA that the driver supports, as in "CUDA 12.4".
    pub driver: [c_char; 64],
    /// Why it cannot be used; else empty.
    pub problem: [c_char; 1024],
}

/// Counts the visible GPUs. With none, `*count` is 0 and NDTM_ERROR_GPU's message says why.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_device_count(count: Out<u32>) -> ndtm_error {
    guard(|| {
        count.set("count", 0)?;
        count.set("count", devices()?.len() as u32)
    })
}

/// Describes the GPU with this index, counted from 0.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_device_get(index: u32, device: Out<ndtm_device>) -> ndtm_error {
    guard(|| {
        device.fill("device", &Zeroable::zeroed())?;
        let missing = || Error::Invalid(format!("there is no GPU {index}; see ndtm_device_count"));
        let found = devices()?.into_iter().nth(index as usize).ok_or_else(missing)?;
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
        };
        device.fill("device", &described)
    })
}

//! The back ends, and the list of them.
//!
//! Each is a folder that implements the contract in `ndt/engine.rs`. To add one, declare its module
//! and put it in [`BACKENDS`]; selection, fallback and the conformance suite then take it in.

#[cfg(test)]
mod conformance;
#[cfg(any(test, feature = "wgpu"))]
mod constants;
mod cpu;
mod cuda;
mod pool;
pub(crate) mod selection;
mod self_check;
mod wait;
#[cfg(feature = "wgpu")]
mod wgpu;

use std::time::Duration;

use crate::base::cloud::Cloud;
use crate::base::config::{Backend, Config};
use crate::base::device::Device;
use crate::base::device_points::DevicePoints;
use crate::base::error::{Error, Result};
use crate::ndt::engine::{MapSize, Provider};

/// In order of preference.
const BACKENDS: &[&dyn Provider] = &[
    &cuda::Cuda,
    #[cfg(feature = "wgpu")]
    &wgpu::Wgpu::DEFAULT,
    &cpu::Cpu,
];

/// Lists the GPUs that CUDA shows. If there is none, the error says why and what to do.
pub fn devices() -> Result<Vec<Device>> {
    named(Backend::Gpu)?.devices()
}

/// Counts those GPUs, much sooner than [`devices`] lists them, since it opens none. It loads
/// their driver, and fails as that does.
pub fn device_count() -> Result<usize> {
    cuda::device_count()
}

/// Lists what [`Backend::Wgpu`] can run on: the GPUs of any maker that Vulkan, Metal or DX12 shows, and
/// their software stand-ins. If there is none, the error says why and what to do.
pub fn adapters() -> Result<Vec<Device>> {
    named(Backend::Wgpu)?.devices()
}

fn named(backend: Backend) -> Result<&'static dyn Provider> {
    BACKENDS.iter().copied().find(|provider| provider.backend() == backend).ok_or_else(|| {
        Error::Gpu(format!("this build lacks {backend}; turn on the crate's feature of that name"))
    })
}

impl DevicePoints<'_> {
    /// Copies the points to the host, for the calls that take only [`Points`](crate::Points).
    pub fn to_cloud(&self) -> Result<Cloud> {
        download(self, Config::default().gpu_timeout)
    }
}

pub(crate) fn download(points: &DevicePoints<'_>, timeout: Duration) -> Result<Cloud> {
    match points.is_empty() {
        true => Ok(Vec::<[f32; 3]>::new().into()),
        false => cuda::download(points, timeout),
    }
}

/// A memory budget that holds an ordinary map of this size, and one scan, on any GPU.
pub(crate) fn sufficient_bytes(size: MapSize) -> u64 {
    BACKENDS.iter().map(|provider| provider.sufficient_bytes(size)).max().unwrap_or(0)
}

//! The back ends, and the list of them.
//!
//! Each is a folder that implements the contract in `ndt/engine.rs`. To add one, declare its module
//! and put it in [`BACKENDS`]; selection, fallback and the conformance suite then take it in.

#[cfg(test)]
mod conformance;
mod cpu;
mod cuda;
pub(crate) mod selection;

use std::time::Duration;

use crate::base::cloud::Cloud;
use crate::base::config::Config;
use crate::base::device::Device;
use crate::base::device_points::DevicePoints;
use crate::base::error::Result;
use crate::ndt::engine::{MapSize, Provider};

/// In order of preference. The last is the CPU, which all others fall back to.
const BACKENDS: &[&dyn Provider] = &[&cuda::Cuda, &cpu::Cpu];

/// Lists the visible GPUs. If there is none, the error says why and what to do.
pub fn devices() -> Result<Vec<Device>> {
    from_all(|provider| provider.devices())
}

/// Counts the visible GPUs, much sooner than [`devices`] lists them, since it opens none. It loads
/// their driver, and fails as that does.
pub fn device_count() -> Result<usize> {
    from_all(|provider| Ok(vec![(); provider.device_count()?])).map(|units| units.len())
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

/// What all the back ends list. If that is nothing, the first error.
fn from_all<T>(list: impl Fn(&dyn Provider) -> Result<Vec<T>>) -> Result<Vec<T>> {
    let (mut all, mut first_error) = (Vec::new(), None);
    for &provider in BACKENDS {
        match list(provider) {
            Ok(listed) => all.extend(listed),
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    first_error.filter(|_| all.is_empty()).map_or(Ok(all), Err)
}

//! The back ends, and the list of them.
//!
//! Each is a folder that implements the contract in `ndt/engine.rs`. To add one, declare its module
//! and put it in [`BACKENDS`]; selection, fallback and the conformance suite then take it in.

#[cfg(test)]
mod conformance;
mod cpu;
mod cuda;
pub(crate) mod selection;

use crate::base::device::Device;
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

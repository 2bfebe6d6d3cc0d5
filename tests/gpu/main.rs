//! The GPU back ends, through the library. Tests named `a_real_gpu_…` need a card. The others run on the
//! emulated CUDA driver, or for wgpu on any adapter.

#[path = "../common/mod.rs"]
mod common;

#[cfg(feature = "wgpu")]
mod adapter_faults;
mod adapters;
mod budget;
mod device_scans;
mod driver;
mod emulator_selftest;
mod endurance;
mod faults;
mod hosts;
mod machines;
mod paths;
mod scenes;
mod twins;

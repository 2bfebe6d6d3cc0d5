//! The GPU back end, through the library. Tests named `a_real_gpu_…` need a card, and the others
//! run on the emulated driver.

#[path = "../common/mod.rs"]
mod common;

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

//! What the test binaries share.
#![allow(dead_code)] // Each binary uses its own part.

pub mod cases;
pub mod emulator;
pub mod expected;
pub mod hangs;
pub mod mapping;
pub mod memory;
pub mod tiles;
pub mod timed;
pub mod vulkan;

use std::io::Write;
use std::path::{Path, PathBuf};

const WGPU_CARD: &str = "NDT_MATCH_REQUIRE_WGPU_CARD";

fn is_set(switch: &str) -> bool {
    std::env::var_os(switch).is_some_and(|value| value != "0" && !value.is_empty())
}

/// Says that the calling test was skipped for want of `what`, or fails it if `switch` is set.
pub fn skip(what: &str, switch: &str) {
    assert!(!is_set(switch), "{switch} is set, but there is no {what}");
    // Written past the test harness, which would hide a passing test's output.
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    let _ = writeln!(std::io::stderr(), "skipped {test}: no {what} ({switch}=1 demands it)");
}

/// The folder of real recordings, which is not part of the repository.
pub fn real_data() -> Option<PathBuf> {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data");
    let folder = std::env::var_os("NDT_MATCH_DATA").map_or(beside, PathBuf::from);
    if !folder.is_dir() {
        skip("real data", "NDT_MATCH_REQUIRE_DATA");
        return None;
    }
    Some(folder)
}

/// Whether this machine has a usable GPU. If not, the calling test is skipped.
pub fn has_gpu() -> bool {
    let found =
        ndt_match::devices().is_ok_and(|devices| devices.iter().any(|device| device.is_default));
    if !found {
        skip("GPU", "NDT_MATCH_REQUIRE_GPU");
    }
    found
}

/// Whether wgpu has an adapter, which may be Mesa's software one. If not, the calling test is skipped.
pub fn has_adapter() -> bool {
    let found = ndt_match::adapters().is_ok_and(|all| all.iter().any(|it| it.is_default));
    if !found {
        skip("adapter for wgpu", "NDT_MATCH_REQUIRE_WGPU");
    }
    found
}

/// Whether that adapter is a real GPU, for the tests that would take too long in software.
pub fn has_real_adapter() -> bool {
    let is_real =
        |it: &ndt_match::Device| it.is_default && it.kind != ndt_match::DeviceKind::Software;
    let found = ndt_match::adapters().is_ok_and(|all| all.iter().any(is_real));
    if !found {
        skip("GPU for wgpu", WGPU_CARD);
    }
    found
}

/// The CPU, CUDA if it has a GPU, and wgpu if a real adapter is demanded.
pub fn backends() -> Vec<ndt_match::Backend> {
    use ndt_match::Backend::{Cpu, Gpu, Wgpu};
    // Loading Vulkan would add to the memory that some tests measure.
    let wants_wgpu = is_set(WGPU_CARD) && has_real_adapter();
    [Cpu].into_iter().chain(has_gpu().then_some(Gpu)).chain(wants_wgpu.then_some(Wgpu)).collect()
}

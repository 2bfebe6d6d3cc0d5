//! The Python package's native module: conversions only. The doc comments are Python's docstrings,
//! and `python/ndt_match/_native.pyi` has the types.

mod answers;
mod arrays;
mod dlpack;
mod errors;
mod files;
mod gpus;
mod live;
mod mapper;
mod matcher;
mod pickling;
mod results;
mod samples;
mod settings;
mod sweep;
mod tracked;
mod tracker;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `ndt-match` command and gives its exit status. `args` begins with the program's name.
#[pyfunction]
fn run_command(py: Python<'_>, args: Vec<OsString>) -> u8 {
    py.detach(|| crate::cli::run(args))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        answers::{Answer, Found, Problem},
        files::{Recording, Scan, read_cloud, read_pose, read_viewpoint, topics, write_cloud},
        gpus::{Device, adapters, devices},
        live::{GuidedMatcher, LiveTracker, map_overview, map_points},
        mapper::{MadeMap, Mapper},
        matcher::Matcher,
        results::Alignment,
        run_command,
        sweep::Sweep,
        tracked::{Estimate, Tracked},
        tracker::Tracker,
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}

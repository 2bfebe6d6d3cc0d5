//! The C ABI: conversions only. `include/ndt_match.h` is generated from this folder, so the doc
//! comments speak C, and `cbindgen.toml` holds the rules that every caller must keep.
//!
//! Only `raw.rs` touches a caller's pointer. A struct grows at its end, by fields whose zero is
//! the old behaviour. It must have no padding of its own, in which an old caller could leave
//! garbage: `Pod` checks that, in those that hold no pointer.
#![allow(non_camel_case_types)]

mod cloud;
mod devices;
mod error;
mod matcher;
mod raw;
mod results;
mod sensors;
mod settings;
mod sweeps;
mod tracker;

use std::ffi::c_char;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

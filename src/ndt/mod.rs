//! The maths and the data that both back ends share.
//!
//! Each file here has a twin of the same name in `kernels/`, and the `repr(C)` types are that
//! twin's structs. `model` states the maths once more in plain `f64`, for the tests.

pub(crate) mod cell;
pub(crate) mod evidence;
pub(crate) mod job;
#[cfg(test)]
pub(crate) mod model;
pub(crate) mod optimizer;
pub(crate) mod sample;
pub(crate) mod surface;
pub(crate) mod symmetric;
pub(crate) mod voxel;

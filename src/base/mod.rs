//! What every layer uses: the values that go in and come out, pose maths and threads.

pub(crate) mod alignment;
pub(crate) mod cloud;
pub(crate) mod config;
mod crew;
pub(crate) mod device;
pub(crate) mod device_points;
pub(crate) mod error;
pub(crate) mod fork;
pub(crate) mod points;
pub(crate) mod prefetch;
pub(crate) mod progress;
pub(crate) mod quantile;
pub(crate) mod se3;
pub(crate) mod threads;
pub(crate) mod trajectory;
pub(crate) mod worker;

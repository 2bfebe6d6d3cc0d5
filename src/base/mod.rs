//! What every layer uses: the values that go in and come out, pose maths and threads.

pub(crate) mod alignment;
pub(crate) mod cloud;
pub(crate) mod config;
pub(crate) mod device;
pub(crate) mod error;
pub(crate) mod fork;
pub(crate) mod points;
pub(crate) mod progress;
pub(crate) mod quantile;
pub(crate) mod se3;
pub(crate) mod threads;
pub(crate) mod worker;

//! LiDAR localization with the Normal Distributions Transform.

mod cloud;
mod error;
pub mod io;
#[cfg(feature = "plot")]
#[doc(hidden)]
pub mod plot;
mod points;
pub mod recording;
#[doc(hidden)]
pub mod sim;
mod warning;

pub use cloud::{Cloud, Unit};
pub use error::{Error, Result};
pub use nalgebra;
pub use points::{Points, Scalar};
pub use warning::{Summary, Warning, lost_hints, pair_warnings};

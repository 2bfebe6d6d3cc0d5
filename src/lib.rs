//! LiDAR localization with the Normal Distributions Transform.

mod cloud;
mod error;
mod points;
#[doc(hidden)]
pub mod sim;

pub use cloud::Cloud;
pub use error::{Error, Result};
pub use nalgebra;
pub use points::{Points, Scalar};

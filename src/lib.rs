//! LiDAR localization with the Normal Distributions Transform, on an NVIDIA GPU or the CPU.
//!
//! Build a [`Matcher`] from a map once, then [`align`](Matcher::align) scans from a guess, or
//! [`search`](Matcher::search) for them with none. Every [`Alignment`] says whether to trust it.
//!
//! ```
//! use ndt_match::{Config, Matcher, SearchOptions, Status, io};
//!
//! let matcher = Matcher::open("data/map.pcd", &Config::default())?;
//! let found = matcher.search(&io::read_cloud("data/scan.pcd")?, &SearchOptions::default())?;
//! assert_eq!(found.status, Status::Localized);
//! println!("the sensor is at {}", found.map_from_scan.translation.vector);
//! # Ok::<(), ndt_match::Error>(())
//! ```
//!
//! Lengths are in metres and angles in radians. A pose named `a_from_b` takes coordinates in frame
//! `b` to frame `a`. No call prints, exits or panics.

mod alignment;
mod backend;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod cloud;
mod config;
mod cpu;
mod engines;
mod error;
mod ffi;
mod fitness;
mod gpu;
pub mod io;
mod locate;
mod map;
mod matcher;
mod ndt;
#[cfg(feature = "plot")]
#[doc(hidden)]
pub mod plot;
mod points;
mod progress;
#[cfg(feature = "python")]
mod python;
pub mod recording;
mod scan;
mod scores;
#[doc(hidden)]
pub mod sim;
mod threads;
mod tracker;
mod warning;

pub use alignment::{Alignment, Direction, Measures, Scores, Status};
pub use cloud::{Cloud, Unit};
pub use config::{AlignOptions, Backend, Config, SearchOptions};
pub use error::{Error, Result};
pub use gpu::{Confinement, Device, devices};
pub use matcher::{Matcher, MatcherInfo};
pub use nalgebra;
pub use points::{Points, Scalar};
pub use progress::OnProgress;
pub use tracker::{PointTimes, Start, Sweep, TimeScalar, Tracked, Tracker, TrackerOptions};
pub use warning::{Summary, Warning, lost_hints, pair_warnings};

// Unit tests share the integration tests' equipment, which knows the crate by its name.
#[cfg(test)]
extern crate self as ndt_match;
#[cfg(test)]
#[allow(clippy::field_reassign_with_default)] // Outside the crate there is no other way.
#[path = "../tests/common/mod.rs"]
mod common;

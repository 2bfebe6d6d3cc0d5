//! LiDAR localization with the Normal Distributions Transform, on a GPU or the CPU.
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
//!
//! [The algorithm](ndt) has the maths and the NDT iteration. [`Tracker`] follows a moving sensor,
//! [`Mapper`] makes a map, [`Matcher::check`] checks one, and [`io`] and [`recording`] read files and bags.

// The layers, lowest first: each imports only from those before it. See docs/architecture.md.
mod base;

pub mod io;

pub mod ndt;

mod map;

mod localize;

mod backend;

mod matcher;

mod tracker;

mod mapper;

mod check;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod live;

mod tools;

mod bindings;

pub use backend::{adapters, device_count, devices};
pub use base::alignment::{Alignment, Direction, Measures, ReasonCode, Scores, Status};
pub use base::cloud::{Cloud, Unit};
pub use base::config::{AlignOptions, Backend, Config, SearchOptions};
pub use base::device::{Confinement, Device, DeviceKind, GpuApi};
pub use base::device_points::DevicePoints;
pub use base::error::{Error, Result};
pub use base::points::{Points, Scalar};
pub use base::progress::OnProgress;
pub use base::threads::default_threads;
pub use base::trajectory::Trajectory;
pub use check::{CheckOptions, CheckedPlace, SensorModel};
pub use io::diagnostics::{Summary, Warning, lost_hints, pair_warnings};
pub use mapper::{Doubt, MadeMap, MappedScan, Mapper, MapperOptions, Stretch};
#[cfg(feature = "sim")]
#[doc(hidden)]
pub use matcher::calibration;
pub use matcher::{Matcher, MatcherInfo};
pub use nalgebra;
pub use ndt::scan::scan_pivot;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use tools::cli;
#[cfg(feature = "plot")]
#[doc(hidden)]
pub use tools::plot;
#[cfg(any(feature = "sim", test))]
#[doc(hidden)]
pub use tools::sim;
pub use tracker::{
    Estimate, ImuSample, Noise, OdometrySample, PointTimes, PositionFix, Start, Sweep, TimeScalar,
    Tracked, Tracker, TrackerOptions,
};

/// Scans from a folder of clouds or a ROS bag, a bag's other sensors, and their frames. See
/// `docs/recordings.md` and `docs/messages.md`.
///
/// ```no_run
/// use ndt_match::recording::{Recording, RecordingOptions};
///
/// for scan in Recording::open("drive.mcap", &RecordingOptions::default())? {
///     match scan {
///         Ok(scan) => println!("{} points at {}", scan.cloud.points().len(), scan.time_s),
///         Err(error) => eprintln!("skipped: {error}"),
///     }
/// }
/// # Ok::<(), ndt_match::Error>(())
/// ```
pub mod recording {
    pub use crate::io::projection::Projection;
    #[cfg(feature = "messages")]
    pub use crate::io::recording::decode::{decode, decode_with};
    pub use crate::io::recording::{
        Imu, Message, MessageKind, NavSatFix, Odometry, Recording, RecordingOptions, Scan,
        TimeField, Topic, Transform, TransformTree, topics,
    };
    #[cfg(feature = "bags")]
    pub use crate::io::recording::{Messages, Recorded};
}

// The command, and the equipment that unit tests share with the others, know the crate by its name.
#[cfg(any(feature = "cli", test))]
extern crate self as ndt_match;
#[cfg(test)]
#[allow(clippy::field_reassign_with_default)] // Outside the crate there is no other way.
#[path = "../tests/common/mod.rs"]
mod common;

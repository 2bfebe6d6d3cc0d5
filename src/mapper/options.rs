//! A mapper's settings.

use std::ops::Range;

use crate::base::config::{Config, require};
use crate::base::error::Result;
use crate::base::trajectory::Trajectory;
use crate::tracker::TrackerOptions;

/// How a [`Mapper`](crate::Mapper) places its scans, and what it keeps of them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MapperOptions {
    /// The vehicle's poses, from any SLAM or survey. By default LiDAR odometry finds them, with the
    /// vehicle at the origin at the first scan.
    pub poses: Option<Trajectory>,
    /// The map has one point in each cube of this edge. By default 0.2, and less in a small place.
    pub leaf_m: Option<f64>,
    /// Only points at such a distance from their sensor are used: up to 100 by default. Raise the
    /// start if the sensor sees its own vehicle.
    pub range_m: Range<f64>,
    /// Keeps the points that other scans have seen through.
    pub keep_moved: bool,
    /// How many CPU threads: by default [`default_threads`](crate::default_threads).
    pub threads: Option<usize>,
    /// The mountings, units and noises, `deskew` and `align.planar`. The rest does not apply.
    pub tracker: TrackerOptions,
}

impl Default for MapperOptions {
    fn default() -> Self {
        Self {
            poses: None,
            leaf_m: None,
            range_m: 0.0..100.0,
            keep_moved: false,
            threads: None,
            tracker: TrackerOptions::default(),
        }
    }
}

impl MapperOptions {
    /// Fails as [`Mapper::new`](crate::Mapper::new) would on these settings.
    pub fn check(&self) -> Result<()> {
        let (leaf_m, Range { start, end }) = (self.leaf_m.unwrap_or(1.0), &self.range_m);
        require((0.005..=10.0).contains(&leaf_m), || {
            format!("a leaf of {leaf_m} m is outside the limits of 0.005 to 10 m; try 0.2")
        })?;
        require(0.0 <= *start && start < end && *end <= 5000.0, || {
            format!("a range from {start} to {end} m is none; give a rising one, up to 5000 m")
        })?;
        Config { threads: self.threads, ..Config::default() }.check()?;
        self.tracker.check()
    }
}

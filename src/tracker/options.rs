//! A tracker's settings.

use nalgebra::Isometry3;

use crate::base::config::{AlignOptions, SearchOptions, check_guess};
use crate::base::error::{Error, Result};

/// What is known of the vehicle's pose at the first scan.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Start {
    /// Nothing but that the vehicle is about level: the whole map is searched.
    #[default]
    Search,
    /// An initial guess at `map_from_vehicle`.
    Guess(Isometry3<f64>),
    /// A `map_from_vehicle` whose tilt is right and whose heading is unknown, and the metres
    /// within which its position is right.
    Around(Isometry3<f64>, f64),
}

impl Start {
    pub(super) fn check(&self) -> Result<()> {
        match *self {
            Self::Search => Ok(()),
            Self::Guess(guess) => check_guess(&guess),
            Self::Around(centre, radius_m) => {
                SearchOptions { around: Some((centre, radius_m)), ..Default::default() }.check()
            }
        }
    }
}

/// How a [`Tracker`](crate::Tracker) starts, and treats each scan.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TrackerOptions {
    /// Where to look for the first pose.
    pub start: Start,
    /// The sensor's mounting. By default the vehicle is the sensor.
    pub vehicle_from_sensor: Isometry3<f64>,
    /// Whether to take the sensor's motion out of sweeps that have per-point times: yes by default.
    pub deskew: bool,
    /// How each scan is aligned. Its `time_limit` bounds all the work on one scan: a search that
    /// needs longer goes on in the background, and scans are `lost` until it ends.
    pub align: AlignOptions,
}

impl Default for TrackerOptions {
    fn default() -> Self {
        Self {
            start: Start::Search,
            vehicle_from_sensor: Isometry3::identity(),
            deskew: true,
            align: AlignOptions::default(),
        }
    }
}

impl TrackerOptions {
    /// Fails as [`Tracker::new`](crate::Tracker::new) would on these settings.
    pub fn check(&self) -> Result<()> {
        self.start.check()?;
        check_pose(&self.vehicle_from_sensor, "mounting")?;
        self.align.check()
    }
}

pub(super) fn check_pose(pose: &Isometry3<f64>, name: &str) -> Result<()> {
    check_guess(pose).map_err(|_| {
        Error::Invalid(format!(
            "the {name} is not a pose: it has a NaN or an infinity, or its quaternion is not of \
             unit length; check where it comes from"
        ))
    })
}

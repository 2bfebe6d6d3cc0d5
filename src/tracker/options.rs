//! A tracker's settings.

use nalgebra::{Isometry3, Vector3};

use super::noise::Noise;
use crate::base::config::{AlignOptions, SearchOptions, check_guess, require};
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
    /// The IMU's mounting. By default it is at the vehicle's origin, along its axes.
    pub vehicle_from_imu: Isometry3<f64>,
    /// The unit of the gyroscope's readings: 1 by default, and π / 180 for degrees.
    pub gyro_unit_rad_s: f64,
    /// The unit of the accelerometer's: 1 by default, and 9.80665 for g.
    pub accelerometer_unit_m_s2: f64,
    /// Where on the vehicle the point is that fixes give. By default its origin.
    pub antenna_m: Vector3<f64>,
    /// How the vehicle moves, and how its sensors err.
    pub noise: Noise,
    /// How late, or how far out of order, a sample may come and still count: 0.5 by default, and
    /// at most 10.
    pub max_delay_s: f64,
    /// A scan that is older than this at its [`now_s`](crate::Sweep::now_s) is skipped: 0.5 by
    /// default.
    pub max_age_s: f64,
}

impl Default for TrackerOptions {
    fn default() -> Self {
        Self {
            start: Start::Search,
            vehicle_from_sensor: Isometry3::identity(),
            deskew: true,
            align: AlignOptions::default(),
            vehicle_from_imu: Isometry3::identity(),
            gyro_unit_rad_s: 1.0,
            accelerometer_unit_m_s2: 1.0,
            antenna_m: Vector3::zeros(),
            noise: Noise::default(),
            max_delay_s: 0.5,
            max_age_s: 0.5,
        }
    }
}

impl TrackerOptions {
    /// Fails as [`Tracker::new`](crate::Tracker::new) would on these settings.
    pub fn check(&self) -> Result<()> {
        self.start.check()?;
        check_pose(&self.vehicle_from_sensor, "mounting")?;
        check_pose(&self.vehicle_from_imu, "IMU's mounting")?;
        require(self.antenna_m.iter().all(|x| x.abs() < 1e3), || {
            "`antenna_m` is not a position on a vehicle; give it in metres from its origin".into()
        })?;
        for (name, value, range) in [
            ("gyro_unit_rad_s", self.gyro_unit_rad_s, 1e-9..=1e3),
            ("accelerometer_unit_m_s2", self.accelerometer_unit_m_s2, 1e-9..=1e3),
            ("max_delay_s", self.max_delay_s, 0.0..=10.0),
            ("max_age_s", self.max_age_s, 0.0..=f64::INFINITY),
        ] {
            require(range.contains(&value), || {
                format!("`{name}` is {value}; give it from {} to {}", range.start(), range.end())
            })?;
        }
        self.noise.check()?;
        self.align.check()
    }
}

pub(crate) fn check_pose(pose: &Isometry3<f64>, name: &str) -> Result<()> {
    check_guess(pose).map_err(|_| {
        Error::Invalid(format!(
            "the {name} is not a pose: it has a NaN or an infinity, or its quaternion is not of \
             unit length; check where it comes from"
        ))
    })
}

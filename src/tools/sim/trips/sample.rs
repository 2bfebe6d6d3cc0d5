//! What the other sensors have in common: their readings, and the truth that they read.

use std::ops::Range;

use nalgebra::{Isometry3, Vector2};

use super::super::rng::Rng;
use crate::base::error::Result;
use crate::tracker::{ImuSample, OdometrySample, PositionFix, Tracker};

/// The true `map_from_vehicle` at a time in seconds. It must be smooth.
pub type Trajectory<'a> = &'a dyn Fn(f64) -> Isometry3<f64>;

/// A reading of any of the other sensors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sample {
    /// Of the IMU.
    Imu(ImuSample),
    /// Of the wheels.
    Odometry(OdometrySample),
    /// Of the GNSS receiver.
    Fix(PositionFix),
}

impl Sample {
    /// Its stamp.
    pub fn time_s(mut self) -> f64 {
        *self.time_s_mut()
    }

    pub(super) fn time_s_mut(&mut self) -> &mut f64 {
        match self {
            Self::Imu(it) => &mut it.time_s,
            Self::Odometry(it) => &mut it.time_s,
            Self::Fix(it) => &mut it.time_s,
        }
    }

    /// Gives it to a tracker.
    pub fn push_to(&self, tracker: &mut Tracker) -> Result<()> {
        match self {
            Self::Imu(it) => tracker.push_imu(it),
            Self::Odometry(it) => tracker.push_odometry(it),
            Self::Fix(it) => tracker.push_fix(it),
        }
    }
}

pub(super) fn normal_2d(rng: &mut Rng) -> Vector2<f64> {
    Vector2::new(rng.normal(), rng.normal())
}

/// Evenly spaced times, at a random phase.
pub(super) fn ticks_s(
    span_s: &Range<f64>,
    rate_hz: f64,
    rng: &mut Rng,
) -> impl Iterator<Item = f64> + use<> {
    let (Range { start, end }, phase) = (span_s.clone(), rng.uniform(0.0, 1.0));
    (0..).map(move |tick| start + (f64::from(tick) + phase) / rate_hz).take_while(move |&s| s < end)
}

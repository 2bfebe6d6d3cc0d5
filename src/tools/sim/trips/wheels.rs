//! Wheel odometry.

use std::f64::consts::PI;
use std::ops::Range;

use nalgebra::{Translation3, Vector3};

use super::super::rng::Rng;
use super::super::route::{Place, about};
use super::sample::{Sample, Trajectory, normal_2d, ticks_s};
use crate::tracker::OdometrySample;

/// Wheel odometry. It knows nothing of z, roll and pitch, and does not drift at rest.
#[derive(Clone, Debug)]
pub struct Wheels {
    rate_hz: f64,
    /// Measured over true distance.
    pub scale: f64,
    /// The random walk of the position, per √m.
    walk_m: f64,
    /// That of the heading, per √m and √rad.
    walk_rad: f64,
    /// The heading's drift, from wheels of unequal size.
    drift_rad_m: f64,
    /// Measured over true turn, from an error in the track's width.
    turn_scale: f64,
}

impl Wheels {
    /// At 20 to 50 Hz, and up to 2% off in scale.
    pub fn drawn(rng: &mut Rng) -> Self {
        Self {
            rate_hz: rng.uniform(20.0, 50.0),
            scale: rng.uniform(0.98, 1.02),
            walk_m: rng.uniform(0.003, 0.012),
            walk_rad: rng.uniform(0.001, 0.005),
            drift_rad_m: rng.uniform(-0.002, 0.002),
            turn_scale: rng.uniform(0.98, 1.02),
        }
    }

    pub(super) fn samples(
        &self,
        truth: Trajectory<'_>,
        span_s: &Range<f64>,
        rng: &mut Rng,
    ) -> Vec<Sample> {
        let origin = Place::at(rng.uniform(-100.0, 100.0), rng.uniform(-100.0, 100.0));
        let (mut odom, mut last) = (origin.turned(rng.uniform(-PI, PI)), truth(span_s.start));
        let ticks_s = ticks_s(span_s, self.rate_hz, rng);
        let sample = |time_s: f64| {
            let now = truth(time_s);
            let step = std::mem::replace(&mut last, now).inv_mul(&now);
            let (shift_m, ahead) = (step.translation.vector.xy(), step.rotation * Vector3::x());
            let (length_m, turn) = (shift_m.norm(), libm::atan2(ahead.y, ahead.x));
            let shift_m = self.scale * shift_m + self.walk_m * length_m.sqrt() * normal_2d(rng);
            let slip = self.walk_rad * (length_m + turn.abs()).sqrt() * rng.normal();
            odom = (odom.moved(shift_m.x, shift_m.y))
                .turned(self.turn_scale * turn + self.drift_rad_m * length_m + slip);
            let pose = Translation3::new(odom.x, odom.y, 0.0) * about(2, odom.yaw);
            Sample::Odometry(OdometrySample::new(time_s, pose))
        };
        ticks_s.map(sample).collect()
    }
}

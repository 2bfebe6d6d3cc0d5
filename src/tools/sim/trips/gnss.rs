//! Position fixes.

use std::f64::consts::TAU;
use std::ops::Range;

use nalgebra::{Matrix2, Point3, Vector2, Vector3};

use super::super::rng::Rng;
use super::sample::{Sample, Trajectory, normal_2d, ticks_s};
use crate::tracker::PositionFix;

/// A GNSS receiver with no corrections. Its error wanders, and one fix in 30 is 15 to 100 m off.
#[derive(Clone, Debug)]
pub struct Gnss {
    pub(super) antenna_m: Vector3<f64>,
    rate_hz: f64,
    /// Of the error along each axis, which is a Gauss-Markov process.
    sigma_m: f64,
    correlation_s: f64,
    states_covariance: bool,
}

impl Gnss {
    /// At 1 to 5 Hz, with a σ of 1 to 3 m.
    pub fn drawn(rng: &mut Rng) -> Self {
        Self {
            antenna_m: Vector3::new(rng.uniform(-1.0, 1.0), rng.uniform(-0.4, 0.4), 1.5),
            rate_hz: rng.uniform(1.0, 5.0),
            sigma_m: rng.uniform(1.0, 3.0),
            correlation_s: rng.uniform(10.0, 60.0),
            states_covariance: rng.chance(0.7),
        }
    }

    pub(super) fn samples(
        &self,
        truth: Trajectory<'_>,
        span_s: &Range<f64>,
        rng: &mut Rng,
    ) -> Vec<Sample> {
        let kept = libm::exp(-1.0 / (self.rate_hz * self.correlation_s));
        let mut error_m = self.sigma_m * normal_2d(rng);
        let ticks_s = ticks_s(span_s, self.rate_hz, rng);
        let sample = |time_s: f64| {
            error_m = kept * error_m + self.sigma_m * (1.0 - kept * kept).sqrt() * normal_2d(rng);
            let antenna_m = truth(time_s) * Point3::from(self.antenna_m);
            let mut fix = PositionFix::new(time_s, antenna_m.coords.xy() + error_m);
            if rng.chance(1.0 / 30.0) {
                let (sin, cos) = libm::sincos(rng.uniform(0.0, TAU));
                fix.position_m += rng.uniform(15.0, 100.0) * Vector2::new(cos, sin);
            }
            if self.states_covariance {
                fix.covariance = Matrix2::identity() * self.sigma_m * self.sigma_m;
            }
            Sample::Fix(fix)
        };
        ticks_s.map(sample).collect()
    }
}

//! An IMU, with the errors of low-cost parts.

use std::f64::consts::PI;
use std::ops::Range;

use nalgebra::{Isometry3, Vector3};

use super::super::rng::Rng;
use super::super::route::about;
use super::sample::{Sample, Trajectory, ticks_s};
use crate::tracker::ImuSample;

const GRAVITY_M_S2: f64 = 9.80665;
/// The step of the finite differences. It spans a route's straight pieces at a car's speed.
const DIFFERENCE_S: f64 = 0.02;

/// The errors of a gyroscope or an accelerometer, in its unit, each a standard deviation.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Errors {
    /// White noise, per √Hz.
    density: f64,
    bias: f64,
    /// Of the bias, per √s.
    walk: f64,
    /// Of each axis's gain, as a share.
    scale: f64,
}

impl Errors {
    /// Turns each true value into the next reading.
    fn reader(self, rate_hz: f64, mut rng: Rng) -> impl FnMut(Vector3<f64>) -> Vector3<f64> {
        let mut normal = move |sigma: f64| Vector3::from_fn(|_, _| sigma * rng.normal());
        let (mut bias, gain) = (normal(self.bias), normal(self.scale).add_scalar(1.0));
        move |value| {
            bias += normal(self.walk / rate_hz.sqrt());
            value.component_mul(&gain) + bias + normal(self.density * rate_hz.sqrt())
        }
    }
}

/// A MEMS IMU.
#[derive(Clone, Debug)]
pub struct Imu {
    pub(super) vehicle_from_imu: Isometry3<f64>,
    rate_hz: f64,
    pub(super) gyro_rad_s: Errors,
    pub(super) accelerometer_m_s2: Errors,
}

impl Imu {
    /// A consumer part at 100 to 200 Hz, mounted any way up. Vibration multiplies its noise.
    pub fn drawn(rng: &mut Rng) -> Self {
        let arm_m = [(); 3].map(|()| rng.uniform(-0.4, 0.4));
        let [yaw, pitch, roll] = [2, 1, 0].map(|axis| about(axis, rng.uniform(-PI, PI)));
        let vibration = rng.uniform(1.0, 5.0);
        Self {
            vehicle_from_imu: Isometry3::from_parts(arm_m.into(), yaw * pitch * roll),
            rate_hz: rng.uniform(100.0, 200.0),
            gyro_rad_s: Errors {
                density: vibration * rng.uniform(0.004, 0.015).to_radians(),
                bias: rng.uniform(0.1, 1.0).to_radians(),
                walk: rng.uniform(1e-5, 1e-4),
                scale: 0.003,
            },
            accelerometer_m_s2: Errors {
                density: vibration * rng.uniform(100e-6, 400e-6) * GRAVITY_M_S2,
                bias: rng.uniform(0.005, 0.025) * GRAVITY_M_S2,
                walk: rng.uniform(2e-4, 2e-3),
                scale: 0.003,
            },
        }
    }

    pub(super) fn samples(
        &self,
        truth: Trajectory<'_>,
        span_s: &Range<f64>,
        rng: &mut Rng,
    ) -> Vec<Sample> {
        let [mut gyro, mut accelerometer] = [self.gyro_rad_s, self.accelerometer_m_s2]
            .map(|errors| errors.reader(self.rate_hz, Rng::new(rng.bits())));
        let sample = |time_s: f64| {
            let [before, now, after] = [-1.0, 0.0, 1.0]
                .map(|step| truth(time_s + step * DIFFERENCE_S) * self.vehicle_from_imu);
            let turn = before.rotation.inverse() * after.rotation;
            let sine = turn.imag().norm().max(1e-12);
            let rate_rad_s = turn.imag() * turn.w.signum() * libm::asin(sine) / sine / DIFFERENCE_S;
            let bend_m =
                before.translation.vector + after.translation.vector - 2.0 * now.translation.vector;
            let force_m_s2 = bend_m / (DIFFERENCE_S * DIFFERENCE_S) + GRAVITY_M_S2 * Vector3::z();
            let reading_m_s2 = accelerometer(now.rotation.inverse() * force_m_s2);
            Sample::Imu(ImuSample::new(time_s, gyro(rate_rad_s), Some(reading_m_s2)))
        };
        ticks_s(span_s, self.rate_hz, rng).map(sample).collect()
    }
}

//! The set of a vehicle's other sensors.

use std::ops::Range;

use super::super::rng::Rng;
use super::gnss::Gnss;
use super::imu::Imu;
use super::sample::{Sample, Trajectory};
use super::wheels::Wheels;
use crate::tracker::TrackerOptions;

/// The sensors that a vehicle has besides its LiDAR.
#[derive(Clone, Debug, Default)]
pub struct Aids {
    /// Its IMU.
    pub imu: Option<Imu>,
    /// Its wheel odometry.
    pub wheels: Option<Wheels>,
    /// Its GNSS receiver.
    pub gnss: Option<Gnss>,
}

impl Aids {
    /// Such as `imu+odometry`, or `none`.
    pub fn name(&self) -> String {
        let names = [
            self.imu.as_ref().map(|_| "imu"),
            self.wheels.as_ref().map(|_| "odometry"),
            self.gnss.as_ref().map(|_| "fixes"),
        ];
        let names = Vec::from_iter(names.into_iter().flatten());
        if names.is_empty() { "none".into() } else { names.join("+") }
    }

    /// Tells a tracker where they are mounted.
    pub fn mount(&self, options: &mut TrackerOptions) {
        self.imu.iter().for_each(|imu| options.vehicle_from_imu = imu.vehicle_from_imu);
        self.gnss.iter().for_each(|gnss| options.antenna_m = gnss.antenna_m);
    }

    /// All their readings, in the order of time.
    pub fn samples(&self, truth: Trajectory<'_>, span_s: Range<f64>, seed: u64) -> Vec<Sample> {
        let (mut all, rng) = (Vec::new(), |stream| Rng::stream(seed, stream));
        all.extend(self.imu.iter().flat_map(|it| it.samples(truth, &span_s, &mut rng(200))));
        all.extend(self.wheels.iter().flat_map(|it| it.samples(truth, &span_s, &mut rng(201))));
        all.extend(self.gnss.iter().flat_map(|it| it.samples(truth, &span_s, &mut rng(202))));
        all.sort_by(|a, b| a.time_s().total_cmp(&b.time_s()));
        all
    }
}

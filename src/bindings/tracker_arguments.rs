//! How a tracker's arguments combine with its settings file, in C and in Python alike.

use std::path::Path;

use nalgebra::{Isometry3, Vector3};

use crate::base::config::AlignOptions;
use crate::base::error::Result;
use crate::tracker::{Start, TrackerOptions};

pub(super) struct TrackerArguments<'a> {
    pub settings: Option<&'a Path>,
    pub start: Start,
    pub vehicle_from_sensor: Option<Isometry3<f64>>,
    pub vehicle_from_imu: Option<Isometry3<f64>>,
    pub antenna_m: Option<Vector3<f64>>,
    pub deskew: bool,
    pub align: AlignOptions,
}

impl TrackerArguments<'_> {
    /// An argument that is not left at its default overrides the file.
    pub(super) fn into_options(self) -> Result<TrackerOptions> {
        let mut file = TrackerOptions::default();
        self.settings.map_or(Ok(()), |path| file.read_settings(path))?;
        Ok(TrackerOptions {
            start: self.start,
            vehicle_from_sensor: self.vehicle_from_sensor.unwrap_or(file.vehicle_from_sensor),
            vehicle_from_imu: self.vehicle_from_imu.unwrap_or(file.vehicle_from_imu),
            antenna_m: self.antenna_m.unwrap_or(file.antenna_m),
            deskew: self.deskew && file.deskew,
            align: AlignOptions {
                planar: self.align.planar || file.align.planar,
                time_limit: self.align.time_limit.or(file.align.time_limit),
                ..self.align
            },
            ..file
        })
    }
}

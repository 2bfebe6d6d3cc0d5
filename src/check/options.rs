//! What a check of the map is for: a sensor, and where it goes.

use std::f64::consts::{FRAC_PI_2, TAU};

use nalgebra::Isometry3;

use crate::base::config::require;
use crate::base::error::Result;
use crate::tracker::options::check_pose;

/// A range sensor as a grid of rays, with x ahead and z up. By default a spinning one of 32 x 1,024.
///
/// For a solid-state LiDAR or a depth camera, give its view and about as many rays as it has.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SensorModel {
    /// Rows of rays, evenly spread in elevation. With 1 it is a 2D laser: level, on a planar vehicle.
    pub rings: u32,
    /// Rays in each.
    pub columns: u32,
    /// Of the lowest and the highest ring: −25° and 15° by default.
    pub elevation_rad: [f64; 2],
    /// The width of its view: a whole turn by default.
    pub azimuth_rad: f64,
    /// The farthest return: 100 by default.
    pub range_m: f64,
    /// Above the ground: 1.8 by default.
    pub height_m: f64,
}

impl Default for SensorModel {
    fn default() -> Self {
        Self {
            rings: 32,
            columns: 1024,
            elevation_rad: [-25f64.to_radians(), 15f64.to_radians()],
            azimuth_rad: TAU,
            range_m: 100.0,
            height_m: 1.8,
        }
    }
}

/// How [`Matcher::check`](crate::Matcher::check) goes over a map.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CheckOptions {
    /// The sensor.
    pub sensor: SensorModel,
    /// Its poses along a route. By default it stands all over the map's ground, on every floor.
    pub route: Option<Vec<Isometry3<f64>>>,
    /// The distance between places. By default one cell along a route, where 0 takes every pose, and
    /// over the ground 5 m, or less in a small map.
    pub spacing_m: Option<f64>,
    /// The vehicle moves on a plane: z, roll and pitch need no support.
    pub planar: bool,
}

impl CheckOptions {
    /// Fails as a check would on these settings, before any map is read.
    pub fn check(&self) -> Result<()> {
        let SensorModel {
            rings,
            columns,
            elevation_rad: [low, high],
            azimuth_rad,
            range_m,
            height_m,
        } = self.sensor;
        require((1..=1024).contains(&rings) && (8..=8192).contains(&columns), || {
            format!(
                "a sensor of {rings} x {columns} rays is outside the limits; give 1 to 1024 rings of 8 to 8192"
            )
        })?;
        let is_view = -FRAC_PI_2 <= low && low <= high && high <= FRAC_PI_2;
        require(is_view && (0.01..=TAU + 1e-6).contains(&azimuth_rad), || {
            "the sensor's view is none; give rising elevations within ±90°, and a width of up to 360°".into()
        })?;
        require((0.1..=1000.0).contains(&range_m) && (0.01..=1000.0).contains(&height_m), || {
            format!(
                "a range of {range_m} m at a height of {height_m} m is no sensor's; give both in metres, above 0 and up to 1000"
            )
        })?;
        let least_m = if self.route.is_some() { 0.0 } else { 0.1 };
        require(self.spacing_m.is_none_or(|it_m| (least_m..=1e4).contains(&it_m)), || {
            format!("the spacing is outside the limits of {least_m} to 10000 m; try 5")
        })?;
        require(self.route.as_ref().is_none_or(|route| !route.is_empty()), || {
            "the route is empty; give at least one pose, or no route".into()
        })?;
        self.route.iter().flatten().try_for_each(|pose| check_pose(pose, "route's pose"))
    }
}

//! What a tracker answers.

use nalgebra::{Isometry3, Matrix6, Vector3};

use crate::base::alignment::{Alignment, Status};

/// Where the vehicle was at one scan's stamp.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tracked {
    /// The scan's stamp.
    pub time_s: f64,
    /// The filter's pose of the vehicle, which is its prediction if the scan is `lost`. Whether it
    /// can be steered by is `alignment.status`.
    pub map_from_vehicle: Isometry3<f64>,
    /// Of `map_from_vehicle`, ordered as [`Alignment::covariance`].
    pub covariance: Matrix6<f64>,
    /// The verdict, and the sensor's own pose. Its `elapsed` covers all the work on the scan.
    pub alignment: Alignment,
    /// The `map_from_vehicle` that was expected, unless the tracker had nothing to go by.
    pub prediction: Option<Isometry3<f64>>,
    /// Whether the sensor's motion during the sweep was taken out of the points.
    pub is_deskewed: bool,
    /// Why not, though deskewing is on. A tracker says so once.
    pub warning: Option<String>,
    /// Faults of the other sensors, each with its remedy. A tracker names each once.
    pub sensor_warnings: Vec<String>,
    /// How many scans were skipped as stale, up to this one, since the last that was matched.
    pub skipped: u32,
}

/// Where the vehicle is at any time, by the scans and samples so far.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The time that was asked for.
    pub time_s: f64,
    /// The last scan's status, but `Degenerate` for `Localized` once the pose has grown uncertain.
    pub status: Status,
    /// The vehicle's pose.
    pub map_from_vehicle: Isometry3<f64>,
    /// Of `map_from_vehicle`, ordered as [`Alignment::covariance`].
    pub covariance: Matrix6<f64>,
    /// Of the vehicle's origin, along its own axes.
    pub linear_velocity_m_s: Vector3<f64>,
    /// About the vehicle's own axes.
    pub angular_velocity_rad_s: Vector3<f64>,
}

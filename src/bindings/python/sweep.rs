//! `ndt_match.Sweep`.

use nalgebra::Isometry3;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{PointArray, numbers, pose};
use crate::base::points::Points;

/// One LiDAR's scan, for `Tracker.track_set`.
///
/// The first three are as for `Tracker.track`, but there may be no points. `vehicle_from_sensor` is
/// this sensor's mounting, in place of the tracker's.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct Sweep {
    pub points: Py<PyAny>,
    stamp_s: f64,
    times: Option<Vec<f64>>,
    vehicle_from_sensor: Option<Isometry3<f64>>,
}

#[pymethods]
impl Sweep {
    #[new]
    #[pyo3(signature = (points, time, point_times=None, *, vehicle_from_sensor=None))]
    pub(super) fn new(
        points: &Bound<'_, PyAny>,
        time: f64,
        point_times: Option<&Bound<'_, PyAny>>,
        vehicle_from_sensor: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let times = point_times.map(numbers).transpose()?;
        if let Some((_, shape)) = times.as_ref().filter(|(_, shape)| shape.len() != 1) {
            let problem = format!("the point times have the shape {shape:?}; give one a row");
            return Err(PyValueError::new_err(problem));
        }
        let mounting = vehicle_from_sensor.map(|value| pose(value, "the mounting"));
        Ok(Self {
            points: points.clone().unbind(),
            stamp_s: time,
            times: times.map(|(times, _)| times),
            vehicle_from_sensor: mounting.transpose()?,
        })
    }
}

impl Sweep {
    /// `array` holds this sweep's points, if it has any.
    pub(super) fn view<'a>(
        &'a self,
        array: Option<&'a PointArray<'_>>,
        now_s: Option<f64>,
    ) -> PyResult<crate::Sweep<'a>> {
        let none: &[[f32; 3]] = &[];
        Ok(crate::Sweep {
            points: array.map_or(Ok(Points::from(none)), PointArray::view)?,
            stamp_s: self.stamp_s,
            times: self.times.as_deref().map(Into::into),
            odom_from_vehicle: None,
            vehicle_from_sensor: self.vehicle_from_sensor,
            now_s,
        })
    }
}

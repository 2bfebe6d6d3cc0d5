//! `ndt_match.Sweep`.

use nalgebra::Isometry3;
use pyo3::prelude::*;

use super::arrays::{PointArray, column, pose};
use crate::base::points::Points;

/// One LiDAR's scan, for `Tracker.track_set` and `Mapper.add_set`.
///
/// The first three are as for `Tracker.track`, but there may be no points. `vehicle_from_sensor` is
/// this sensor's mounting, in place of the tracker's. `time_unit` is the seconds in one count of
/// `point_times`, which are otherwise learned from their values.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct Sweep {
    points: Py<PyAny>,
    stamp_s: f64,
    times: Option<Vec<f64>>,
    time_unit_s: Option<f64>,
    vehicle_from_sensor: Option<Isometry3<f64>>,
}

#[pymethods]
impl Sweep {
    #[new]
    #[pyo3(signature = (points, time, point_times=None, *, vehicle_from_sensor=None, time_unit=None))]
    pub(super) fn new(
        points: &Bound<'_, PyAny>,
        time: f64,
        point_times: Option<&Bound<'_, PyAny>>,
        vehicle_from_sensor: Option<&Bound<'_, PyAny>>,
        time_unit: Option<f64>,
    ) -> PyResult<Self> {
        let mounting = vehicle_from_sensor.map(|value| pose(value, "the mounting"));
        Ok(Self {
            points: points.clone().unbind(),
            stamp_s: time,
            times: point_times.map(|times| column(times, "point times")).transpose()?,
            time_unit_s: time_unit,
            vehicle_from_sensor: mounting.transpose()?,
        })
    }
}

impl Sweep {
    /// Does `work` on the sweeps as the library takes them.
    pub(super) fn with_views<T>(
        py: Python<'_>,
        sweeps: &[PyRef<'_, Self>],
        now_s: Option<f64>,
        work: impl FnOnce(&[crate::Sweep<'_>]) -> PyResult<T>,
    ) -> PyResult<T> {
        let arrays = sweeps.iter().map(|sweep| PointArray::unless_empty(sweep.points.bind(py)));
        let arrays = arrays.collect::<PyResult<Vec<_>>>()?;
        let views =
            sweeps.iter().zip(&arrays).map(|(sweep, array)| sweep.view(array.as_ref(), now_s));
        work(&views.collect::<PyResult<Vec<_>>>()?)
    }

    /// `array` holds this sweep's points, if it has any.
    pub(super) fn view<'a>(
        &'a self,
        array: Option<&'a PointArray<'_>>,
        now_s: Option<f64>,
    ) -> PyResult<crate::Sweep<'a>> {
        let none: &[[f32; 3]] = &[];
        let times = self.times.as_deref().map(crate::PointTimes::from);
        Ok(crate::Sweep {
            points: array.map_or(Ok(Points::from(none)), PointArray::view)?,
            stamp_s: self.stamp_s,
            times: times.map(|times| self.time_unit_s.map_or(times, |it| times.with_unit_s(it))),
            odom_from_vehicle: None,
            vehicle_from_sensor: self.vehicle_from_sensor,
            now_s,
        })
    }
}

//! `ndt_match.Tracker`.

use std::sync::Mutex;

use nalgebra::Isometry3;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{PointArray, numbers, pose};
use super::errors::warn;
use super::matcher::Matcher;
use super::results::Tracked;
use super::settings::{align_options, start};
use crate::base::threads::lock;
use crate::tracker::{Sweep, TrackerOptions};

/// Follows one sensor through a matcher's map.
///
/// `guess` and `search_radius` are as for `Matcher.align`, and give the vehicle's first pose.
/// `vehicle_from_sensor` is the sensor's mounting. The options are those of `Matcher.align`;
/// time_limit bounds each scan, and a search that needs longer goes on in the background.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct Tracker(Mutex<crate::Tracker>);

#[pymethods]
impl Tracker {
    #[new]
    #[pyo3(signature = (
        matcher, guess=None, *, search_radius=None, vehicle_from_sensor=None, deskew=true, **options
    ))]
    fn new(
        matcher: &Matcher,
        guess: Option<&Bound<'_, PyAny>>,
        search_radius: Option<f64>,
        vehicle_from_sensor: Option<&Bound<'_, PyAny>>,
        deskew: bool,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let mounting = vehicle_from_sensor.map(|value| pose(value, "the mounting")).transpose()?;
        let options = TrackerOptions {
            start: start(guess, search_radius)?,
            vehicle_from_sensor: mounting.unwrap_or_else(Isometry3::identity),
            deskew,
            align: align_options(options)?,
            ..Default::default()
        };
        Ok(Self(crate::Tracker::new(matcher.0.clone(), &options)?.into()))
    }

    /// Finds the pose at the next scan, at `time` in seconds on any clock.
    ///
    /// `point_times` says when each row was measured, in whatever unit and from whatever epoch its
    /// driver uses. `odometry` is the vehicle's pose in any frame that does not jump.
    #[pyo3(signature = (points, time, point_times=None, *, odometry=None))]
    fn track(
        &self,
        points: &Bound<'_, PyAny>,
        time: f64,
        point_times: Option<&Bound<'_, PyAny>>,
        odometry: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Tracked> {
        let times = point_times.map(numbers).transpose()?;
        if let Some((_, shape)) = times.as_ref().filter(|(_, shape)| shape.len() != 1) {
            let problem = format!("the point times have the shape {shape:?}; give one a row");
            return Err(PyValueError::new_err(problem));
        }
        let odom_from_vehicle = odometry.map(|value| pose(value, "the odometry")).transpose()?;
        let array = PointArray::new(points)?;
        let sweep = Sweep {
            now_s: None,
            vehicle_from_sensor: None,
            points: array.view()?,
            stamp_s: time,
            times: times.as_ref().map(|(times, _)| times.as_slice().into()),
            odom_from_vehicle,
        };
        let tracked = points.py().detach(|| lock(&self.0).track(&sweep))?;
        // A caller who gives no times knows that there are none.
        warn(points.py(), tracked.warning.iter().filter(|_| times.is_some()))?;
        Ok(Tracked(tracked))
    }

    /// Forgets the pose and the motion, and starts again as a new tracker would.
    #[pyo3(signature = (guess=None, *, search_radius=None))]
    fn reset(
        &self,
        py: Python<'_>,
        guess: Option<&Bound<'_, PyAny>>,
        search_radius: Option<f64>,
    ) -> PyResult<()> {
        let start = start(guess, search_radius)?;
        Ok(py.detach(|| lock(&self.0).reset(start))?)
    }
}

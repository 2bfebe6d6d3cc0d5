//! A tracker's answers: `ndt_match.Tracked` and `ndt_match.Estimate`.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::arrays::{Matrix, matrix};
use super::pickling::{EstimateState, Reduced, TrackedState, reduce};
use super::results::{Alignment, place, summary};

/// Where the vehicle was at one scan's stamp.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct Tracked(pub crate::Tracked);

#[pymethods]
impl Tracked {
    /// The scan's stamp, in seconds.
    #[getter]
    fn time(&self) -> f64 {
        self.0.time_s
    }

    /// "localized", "degenerate" or "lost". Steer only by the first.
    #[getter]
    fn status(&self) -> &'static str {
        self.0.alignment.status.as_str()
    }

    /// 4x4: it takes the vehicle's coordinates to the map's.
    #[getter]
    fn pose<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        matrix(py, &self.0.map_from_vehicle.to_homogeneous())
    }

    /// 6x6, of that pose, ordered as an alignment's.
    #[getter]
    fn covariance<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        matrix(py, &self.0.covariance)
    }

    /// Whether the sensor's motion during the sweep was taken out of the points.
    #[getter]
    fn is_deskewed(&self) -> bool {
        self.0.is_deskewed
    }

    /// How many scans were skipped as stale, up to this one, since the last that was matched.
    #[getter]
    fn skipped(&self) -> u32 {
        self.0.skipped
    }

    /// The sensor's own pose, and the reason for the status.
    #[getter]
    fn alignment(&self) -> Alignment {
        Alignment(self.0.alignment.clone())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        reduce::<Self>(py, TrackedState::of(&self.0))
    }

    #[classmethod]
    fn _restore(_class: &Bound<'_, PyType>, state: TrackedState) -> PyResult<Self> {
        state.restore().map(Self)
    }

    fn __repr__(&self) -> String {
        let summary = summary(&self.0.alignment, &self.0.map_from_vehicle);
        format!("<Tracked {} s, {summary}>", self.0.time_s)
    }
}

/// Where the vehicle is at any time, by the scans and samples so far.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct Estimate(pub crate::Estimate);

#[pymethods]
impl Estimate {
    /// The time that was asked for, in seconds.
    #[getter]
    fn time(&self) -> f64 {
        self.0.time_s
    }

    /// The last scan's, but "degenerate" for "localized" once the pose has grown uncertain.
    #[getter]
    fn status(&self) -> &'static str {
        self.0.status.as_str()
    }

    /// 4x4: it takes the vehicle's coordinates to the map's.
    #[getter]
    fn pose<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        matrix(py, &self.0.map_from_vehicle.to_homogeneous())
    }

    /// 6x6, of that pose, ordered as an alignment's.
    #[getter]
    fn covariance<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        matrix(py, &self.0.covariance)
    }

    /// Of the vehicle's origin, along its own axes, in metres a second.
    #[getter]
    fn linear_velocity<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.0.linear_velocity_m_s.as_slice())
    }

    /// About the vehicle's own axes, in radians a second.
    #[getter]
    fn angular_velocity<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.0.angular_velocity_rad_s.as_slice())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        reduce::<Self>(py, EstimateState::of(&self.0))
    }

    #[classmethod]
    fn _restore(_class: &Bound<'_, PyType>, state: EstimateState) -> PyResult<Self> {
        state.restore().map(Self)
    }

    fn __repr__(&self) -> String {
        let crate::Estimate { time_s, status, map_from_vehicle, .. } = &self.0;
        format!("<Estimate {time_s} s, {status} at {}>", place(map_from_vehicle))
    }
}

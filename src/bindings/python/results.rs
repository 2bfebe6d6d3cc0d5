//! `ndt_match.Alignment`. Its arrays are made when they are asked for.

use std::collections::BTreeMap;

use nalgebra::Isometry3;
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::arrays::{Matrix, matrix};
use super::pickling::{AlignmentState, Reduced, reduce};

/// A scan's pose, and how far to trust it.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct Alignment(pub crate::Alignment);

#[pymethods]
impl Alignment {
    /// "localized", "degenerate" or "lost". Steer only by the first.
    #[getter]
    fn status(&self) -> &'static str {
        self.0.status.as_str()
    }

    /// Why the status is not "localized", and what to do.
    #[getter]
    fn reason(&self) -> Option<&str> {
        self.0.reason.as_deref()
    }

    /// The same for programs, such as "poor_fit" or "rival". More may be added.
    #[getter]
    fn reason_code(&self) -> Option<&'static str> {
        self.0.reason_code.map(crate::ReasonCode::as_str)
    }

    /// 4x4: it takes the scan's coordinates to the map's.
    #[getter]
    fn pose<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        matrix(py, &self.0.map_from_scan.to_homogeneous())
    }

    /// 6x6, of x, y, z and rotation about the map's axes, as ROS orders them.
    #[getter]
    fn covariance<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        matrix(py, &self.0.covariance)
    }

    /// The directions in which the pose was left at the guess, such as "along x".
    #[getter]
    fn unconstrained(&self) -> Vec<String> {
        self.0.unconstrained.iter().map(ToString::to_string).collect()
    }

    /// The same directions, each as "translation" or "rotation" and a unit axis in the map's frame.
    #[getter]
    fn unconstrained_axes<'py>(
        &self,
        py: Python<'py>,
    ) -> Vec<(&'static str, Bound<'py, PyArray1<f64>>)> {
        let pair = |direction: &crate::Direction| {
            let kind = if direction.is_rotation { "rotation" } else { "translation" };
            (kind, PyArray1::from_slice(py, direction.axis.as_slice()))
        };
        self.0.unconstrained.iter().map(pair).collect()
    }

    /// 4x4: another pose that fits as well, if there is one.
    #[getter]
    fn rival<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
        self.0.rival.map(|rival| matrix(py, &rival.to_homogeneous())).transpose()
    }

    /// What the status rests on: "inlier_share", "weakest_share", "agreement", "see_through_share"
    /// and "weakest_support". They need no thresholds of yours.
    #[getter]
    fn measures(&self) -> BTreeMap<&'static str, f64> {
        let measures = &self.0.measures;
        BTreeMap::from([
            ("inlier_share", measures.inlier_share),
            ("weakest_share", measures.weakest_share),
            ("agreement", measures.agreement),
            ("see_through_share", measures.see_through_share),
            ("weakest_support", measures.weakest_support),
        ])
    }

    /// The share of the scan that lies on the map's surfaces.
    #[getter]
    fn inlier_share(&self) -> f64 {
        self.0.measures.inlier_share
    }

    /// With scores=True: "transform_probability", "nvtl" and, with keep_points=True, "fitness".
    #[getter]
    fn scores(&self) -> Option<BTreeMap<&'static str, f64>> {
        let scores = self.0.scores?;
        let named =
            [("transform_probability", scores.transform_probability), ("nvtl", scores.nvtl)];
        Some(named.into_iter().chain(scores.fitness_m2.map(|value| ("fitness", value))).collect())
    }

    /// Whether the optimizer came to rest. It does so at wrong poses too: go by `status`.
    #[getter]
    fn converged(&self) -> bool {
        self.0.converged
    }

    /// The optimizer's steps from the start that led to this pose.
    #[getter]
    fn iterations(&self) -> u32 {
        self.0.iterations
    }

    /// How many seeds, or starting poses, were tried besides the initial guess.
    #[getter]
    fn restarts(&self) -> u32 {
        self.0.restarts
    }

    /// Where it ran: "gpu" or "cpu".
    #[getter]
    fn backend(&self) -> &'static str {
        self.0.backend.as_str()
    }

    /// Why "auto" gave this scan alone to the CPU, if it did: the GPU had no room for it.
    #[getter]
    fn fallback(&self) -> Option<&str> {
        self.0.fallback.as_deref()
    }

    /// Seconds from the points in host memory to this result.
    #[getter]
    fn elapsed(&self) -> f64 {
        self.0.elapsed.as_secs_f64()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        reduce::<Self>(py, AlignmentState::of(self.0.clone()))
    }

    #[classmethod]
    fn _restore(_class: &Bound<'_, PyType>, state: AlignmentState) -> PyResult<Self> {
        state.restore().map(Self)
    }

    fn __repr__(&self) -> String {
        format!("<Alignment {}>", summary(&self.0, &self.0.map_from_scan))
    }
}

pub(super) fn summary(found: &crate::Alignment, pose: &Isometry3<f64>) -> String {
    let reason = found.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
    format!("{} at {}{reason}", found.status, place(pose))
}

pub(super) fn place(pose: &Isometry3<f64>) -> String {
    let [x, y, z] = pose.translation.vector.into();
    format!("({x:.3}, {y:.3}, {z:.3}) m, yaw {:.2}°", pose.rotation.euler_angles().2.to_degrees())
}

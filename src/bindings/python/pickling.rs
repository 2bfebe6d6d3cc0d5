//! Results as dictionaries of plain values, for `pickle`. Saved pickles name these keys and the
//! `_restore` methods, so a new key needs a default.

use nalgebra::{Isometry3, Matrix6, Quaternion, UnitQuaternion};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, PyTypeInfo};

use crate::base::config::duration;
use crate::{Alignment, Direction, Estimate, Measures, ReasonCode, Scores, Status, Tracked};

/// What `__reduce__` gives: a function, and its arguments.
pub(super) type Reduced<'py> = PyResult<(Bound<'py, PyAny>, (Bound<'py, PyAny>,))>;

pub(super) fn reduce<'py, Class: PyTypeInfo>(
    py: Python<'py>,
    state: impl IntoPyObject<'py>,
) -> Reduced<'py> {
    Ok((py.get_type::<Class>().getattr("_restore")?, (state.into_bound_py_any(py)?,)))
}

/// A translation and a quaternion, x y z w.
type Pose = ([f64; 3], [f64; 4]);

fn saved_pose(pose: Isometry3<f64>) -> Pose {
    (pose.translation.into(), pose.rotation.coords.into())
}

fn pose((translation, rotation): Pose) -> Isometry3<f64> {
    Isometry3::from_parts(
        translation.into(),
        UnitQuaternion::new_unchecked(Quaternion::from(rotation)),
    )
}

fn named<T: Copy + ToString>(all: &[T], name: &str) -> PyResult<T> {
    all.iter().copied().find(|it| it.to_string() == name).ok_or_else(|| {
        PyValueError::new_err(format!("{name:?} is from a later ndt_match; upgrade this one"))
    })
}

const STATUSES: [Status; 3] = [Status::Localized, Status::Degenerate, Status::Lost];

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub(super) struct AlignmentState {
    status: String,
    reason: Option<String>,
    reason_code: Option<String>,
    pose: Pose,
    covariance: [[f64; 6]; 6],
    unconstrained: Vec<(bool, [f64; 3])>,
    rival: Option<Pose>,
    measures: [f64; 5],
    scores: Option<(f64, f64, Option<f64>)>,
    converged: bool,
    iterations: u32,
    restarts: u32,
    backend: String,
    elapsed_s: f64,
    fallback: Option<String>,
}

impl AlignmentState {
    pub(super) fn of(it: Alignment) -> Self {
        let Measures { inlier_share, weakest_share, agreement, see_through_share, weakest_support } =
            it.measures;
        Self {
            status: it.status.to_string(),
            reason: it.reason,
            reason_code: it.reason_code.map(|code| code.to_string()),
            pose: saved_pose(it.map_from_scan),
            covariance: it.covariance.into(),
            unconstrained: it
                .unconstrained
                .iter()
                .map(|it| (it.is_rotation, it.axis.into()))
                .collect(),
            rival: it.rival.map(saved_pose),
            measures: [inlier_share, weakest_share, agreement, see_through_share, weakest_support],
            scores: it.scores.map(|it| (it.transform_probability, it.nvtl, it.fitness_m2)),
            converged: it.converged,
            iterations: it.iterations,
            restarts: it.restarts,
            backend: it.backend.to_string(),
            elapsed_s: it.elapsed.as_secs_f64(),
            fallback: it.fallback,
        }
    }

    pub(super) fn restore(self) -> PyResult<Alignment> {
        let [inlier_share, weakest_share, agreement, see_through_share, weakest_support] =
            self.measures;
        let direction =
            |(is_rotation, axis): (_, [f64; 3])| Direction { is_rotation, axis: axis.into() };
        let scores = |(transform_probability, nvtl, fitness_m2)| Scores {
            transform_probability,
            nvtl,
            fitness_m2,
        };
        Ok(Alignment {
            status: named(&STATUSES, &self.status)?,
            reason: self.reason,
            reason_code: self.reason_code.map(|code| named(&ReasonCode::ALL, &code)).transpose()?,
            map_from_scan: pose(self.pose),
            covariance: Matrix6::from(self.covariance),
            unconstrained: self.unconstrained.into_iter().map(direction).collect(),
            rival: self.rival.map(pose),
            measures: Measures {
                inlier_share,
                weakest_share,
                agreement,
                see_through_share,
                weakest_support,
            },
            scores: self.scores.map(scores),
            converged: self.converged,
            iterations: self.iterations,
            restarts: self.restarts,
            backend: self.backend.parse()?,
            elapsed: duration(self.elapsed_s, "time")?,
            fallback: self.fallback,
        })
    }
}

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub(super) struct TrackedState {
    time_s: f64,
    pose: Pose,
    covariance: [[f64; 6]; 6],
    alignment: AlignmentState,
    is_deskewed: bool,
    skipped: u32,
}

impl TrackedState {
    pub(super) fn of(it: &Tracked) -> Self {
        Self {
            time_s: it.time_s,
            pose: saved_pose(it.map_from_vehicle),
            covariance: it.covariance.into(),
            alignment: AlignmentState::of(it.alignment.clone()),
            is_deskewed: it.is_deskewed,
            skipped: it.skipped,
        }
    }

    /// Without what Python does not show.
    pub(super) fn restore(self) -> PyResult<Tracked> {
        Ok(Tracked {
            time_s: self.time_s,
            map_from_vehicle: pose(self.pose),
            covariance: self.covariance.into(),
            alignment: self.alignment.restore()?,
            is_deskewed: self.is_deskewed,
            skipped: self.skipped,
            prediction: None,
            warning: None,
            sensor_warnings: Vec::new(),
        })
    }
}

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub(super) struct EstimateState {
    time_s: f64,
    status: String,
    pose: Pose,
    covariance: [[f64; 6]; 6],
    linear_velocity_m_s: [f64; 3],
    angular_velocity_rad_s: [f64; 3],
}

impl EstimateState {
    pub(super) fn of(it: &Estimate) -> Self {
        Self {
            time_s: it.time_s,
            status: it.status.to_string(),
            pose: saved_pose(it.map_from_vehicle),
            covariance: it.covariance.into(),
            linear_velocity_m_s: it.linear_velocity_m_s.into(),
            angular_velocity_rad_s: it.angular_velocity_rad_s.into(),
        }
    }

    pub(super) fn restore(self) -> PyResult<Estimate> {
        Ok(Estimate {
            time_s: self.time_s,
            status: named(&STATUSES, &self.status)?,
            map_from_vehicle: pose(self.pose),
            covariance: self.covariance.into(),
            linear_velocity_m_s: self.linear_velocity_m_s.into(),
            angular_velocity_rad_s: self.angular_velocity_rad_s.into(),
        })
    }
}

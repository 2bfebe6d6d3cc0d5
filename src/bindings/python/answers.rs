//! What the ROS 2 nodes are told, in the order of ROS's own fields.

use nalgebra::{Isometry3, Matrix6};
use pyo3::prelude::*;

use super::arrays::coordinates;
use super::results::Alignment;
use crate::base::cloud::Cloud;
use crate::live;

/// x y z qx qy qz qw.
type Pose = [f64; 7];
pub(super) type Rows<'py> = PyResult<Bound<'py, PyAny>>;

pub(super) fn rows(py: Python<'_>, points_m: Vec<[f32; 3]>) -> Rows<'_> {
    coordinates(py, Cloud::from(points_m).xyz)
}

fn numbers(pose: Isometry3<f64>) -> Pose {
    let (at, turn) = (pose.translation, pose.rotation);
    [at.x, at.y, at.z, turn.i, turn.j, turn.k, turn.w]
}

fn by_rows(covariance: Matrix6<f64>) -> Vec<f64> {
    covariance.transpose().as_slice().to_vec()
}

/// Why a message, or a part of the work, is left out.
#[pyclass(frozen, get_all, module = "ndt_match._native")]
#[derive(Clone)]
pub(super) struct Problem {
    code: String,
    text: String,
    is_error: bool,
}

#[pymethods]
impl Problem {
    #[new]
    fn new(code: String, text: String, is_error: bool) -> Self {
        Self { code, text, is_error }
    }
}

impl From<live::Problem> for Problem {
    fn from(live::Problem { code, text, is_error }: live::Problem) -> Self {
        Self { code: code.into(), text, is_error }
    }
}

/// A scan's pose, trusted or not.
#[pyclass(frozen, module = "ndt_match._native")]
#[derive(Clone)]
pub(super) struct Found {
    alignment: crate::Alignment,
    #[pyo3(get)]
    pose: Pose,
    #[pyo3(get)]
    covariance: Vec<f64>,
    #[pyo3(get)]
    guess: Option<(Pose, Vec<f64>)>,
}

#[pymethods]
impl Found {
    #[getter]
    fn alignment(&self) -> Alignment {
        Alignment(self.alignment.clone())
    }
}

#[derive(Clone, IntoPyObject)]
#[expect(clippy::large_enum_variant, reason = "there is one a scan")]
enum Outcome {
    Found(Found),
    Refused(Problem),
}

/// The outcome of one scan.
#[pyclass(frozen, get_all, module = "ndt_match._native")]
pub(super) struct Answer {
    stamp_ns: i64,
    rows: usize,
    found: Outcome,
    map_from_odom: Option<Pose>,
    problems: Vec<Problem>,
    dropped: u64,
    missed: u64,
}

impl From<live::Answer> for Answer {
    fn from(answer: live::Answer) -> Self {
        let found = match answer.found {
            Err(problem) => Outcome::Refused(problem.into()),
            Ok(found) => Outcome::Found(Found {
                alignment: found.alignment,
                pose: numbers(found.map_from_base),
                covariance: by_rows(found.covariance),
                guess: found.guess.map(|(pose, covariance)| (numbers(pose), by_rows(covariance))),
            }),
        };
        Self {
            stamp_ns: answer.stamp_ns,
            rows: answer.rows,
            found,
            map_from_odom: answer.map_from_odom.map(numbers),
            problems: answer.problems.into_iter().map(Into::into).collect(),
            dropped: answer.dropped,
            missed: answer.missed,
        }
    }
}

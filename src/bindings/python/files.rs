//! Clouds, poses and recordings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use numpy::PyArray1;
use pyo3::prelude::*;

use super::arrays::{Matrix, coordinates, matrix};
use super::errors::warn;
use crate::base::threads::lock;
use crate::io;
use crate::recording::{self, RecordingOptions};

/// Reads a PCD, PLY, LAS, LAZ, .bin or text file as N x 3, in float32 or float64 as the file is.
#[pyfunction]
pub(super) fn read_cloud(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, PyAny>> {
    coordinates(py, py.detach(|| io::read_cloud(path))?.xyz)
}

/// Reads a file that holds one pose, as a 4x4 matrix.
#[pyfunction]
pub(super) fn read_pose(py: Python<'_>, path: PathBuf) -> Matrix<'_> {
    matrix(py, &py.detach(|| io::read_pose(path))?.to_homogeneous())
}

/// A bag's topics, each with its message type and its number of messages.
#[pyfunction]
pub(super) fn topics(py: Python<'_>, path: PathBuf) -> PyResult<BTreeMap<String, (String, u64)>> {
    let topics = py.detach(|| recording::topics(path))?.into_iter();
    Ok(topics.map(|topic| (topic.name, (topic.message_type, topic.messages))).collect())
}

/// One sweep of a recording.
#[pyclass(frozen, get_all, module = "ndt_match")]
pub(super) struct Scan {
    /// In seconds. In a bag, the stamp in the message's header.
    time: f64,
    /// The file's name, or the topic and the message's number.
    name: String,
    /// N x 3: every row, NaN and 0,0,0 too.
    points: Py<PyAny>,
    /// Each row's intensity, if the source has one.
    intensity: Option<Py<PyArray1<f32>>>,
    /// Each row's time exactly as the source has it, if it has one.
    point_times: Option<Py<PyArray1<f64>>>,
}

/// An iterator over the scans of a ROS 1 or ROS 2 bag, or of a folder of clouds.
///
/// `topic` is needed only if a bag has several with clouds. `times`, a file, or `rate`, in scans a
/// second, replaces the scans' own times. A scan that cannot be read is skipped with a warning.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct Recording(Mutex<recording::Recording>);

#[pymethods]
impl Recording {
    #[new]
    #[pyo3(signature = (path, topic=None, *, times=None, rate=None))]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        topic: Option<String>,
        times: Option<PathBuf>,
        rate: Option<f64>,
    ) -> PyResult<Self> {
        let options = RecordingOptions { topic, times, rate_hz: rate };
        let mut recording = py.detach(|| recording::Recording::open(path, &options))?;
        warn(py, recording.take_warnings())?;
        Ok(Self(recording.into()))
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Scan>> {
        let recording::Scan { time_s, name, cloud, .. } = loop {
            let (next, warnings) = py.detach(|| {
                let mut recording = lock(&self.0);
                (recording.next(), recording.take_warnings())
            });
            warn(py, warnings)?;
            match next {
                Some(Ok(scan)) => break scan,
                Some(Err(error)) => warn(py, [format!("skipped a scan: {error}")])?,
                None => return Ok(None),
            }
        };
        Ok(Some(Scan {
            time: time_s,
            name,
            points: coordinates(py, cloud.xyz)?.unbind(),
            intensity: cloud.intensity.map(|values| PyArray1::from_vec(py, values).unbind()),
            point_times: cloud.raw_times.map(|values| PyArray1::from_vec(py, values).unbind()),
        }))
    }
}

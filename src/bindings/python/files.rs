//! Clouds, poses and recordings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::arrays::{Matrix, PointArray, column, coordinates, matrix};
use super::errors::warn;
use super::pickling::{Reduced, reduce};
use crate::base::threads::lock;
use crate::io;
use crate::recording::{self, RecordingOptions, TimeField};
use crate::{Summary, Warning};

/// Reads a PCD, PLY, LAS, LAZ, E57, .bin or text file as N x 3, in float32 or float64 as the file is.
#[pyfunction]
pub(super) fn read_cloud(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, PyAny>> {
    let cloud = py.detach(|| io::read_cloud(path))?;
    let warnings = Summary::of_cloud(&cloud).warnings();
    warn(py, warnings.iter().filter(|warning| matches!(warning, Warning::LeftOut { .. })))?;
    coordinates(py, cloud.xyz)
}

/// The sensor's x y z that a PCD or E57 file states, or None: an align's `viewpoint`.
#[pyfunction]
pub(super) fn read_viewpoint(py: Python<'_>, path: PathBuf) -> PyResult<Option<[f64; 3]>> {
    Ok(py.detach(|| io::read_cloud(path))?.viewpoint_m())
}

/// Writes N x 3 or wider points as binary PCD or PLY, as the name ends. Only x, y and z are taken
/// from them. A failed write leaves the old file whole.
#[pyfunction]
#[pyo3(signature = (path, points, *, intensity=None, point_times=None))]
pub(super) fn write_cloud(
    path: PathBuf,
    points: &Bound<'_, PyAny>,
    intensity: Option<&Bound<'_, PyAny>>,
    point_times: Option<&Bound<'_, PyAny>>,
) -> PyResult<()> {
    let mut cloud = match PointArray::unless_empty(points)? {
        Some(array) => array.view()?.to_cloud(),
        None => Vec::<[f32; 3]>::new().into(),
    };
    if let Some(intensity) = intensity {
        let values = column(intensity, "intensities")?;
        cloud = cloud.with_intensity(values.into_iter().map(|value| value as f32).collect())?;
    }
    if let Some(times) = point_times {
        cloud = cloud.with_raw_times(column(times, "point times")?)?;
    }
    points.py().detach(|| io::write_cloud(&path, &cloud))?;
    warn(points.py(), io::write_warnings(&path, &cloud))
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
    /// Each row's time, if the source has one: exactly as it has it, or in seconds if the
    /// recording was given a `time_unit`.
    point_times: Option<Py<PyArray1<f64>>>,
}

type ScanState = (f64, String, Py<PyAny>, Option<Py<PyArray1<f32>>>, Option<Py<PyArray1<f64>>>);

#[pymethods]
impl Scan {
    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        reduce::<Self>(
            py,
            (self.time, &self.name, &self.points, &self.intensity, &self.point_times),
        )
    }

    #[classmethod]
    fn _restore(_class: &Bound<'_, PyType>, state: ScanState) -> Self {
        let (time, name, points, intensity, point_times) = state;
        Self { time, name, points, intensity, point_times }
    }
}

/// An iterator over the scans of a ROS 1 or ROS 2 bag, or of a folder of clouds.
///
/// `topic` is needed only if a bag has several with clouds. `times`, a file, or `rate`, in scans a
/// second, replaces the scans' own times. `time_field` names the field of the per-point times, and
/// `time_unit` gives the seconds in one of its counts. A scan that cannot be read is skipped with a warning.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct Recording(Mutex<recording::Recording>);

#[pymethods]
impl Recording {
    #[new]
    #[pyo3(signature = (path, topic=None, *, times=None, rate=None, time_field=None, time_unit=None))]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        topic: Option<String>,
        times: Option<PathBuf>,
        rate: Option<f64>,
        time_field: Option<String>,
        time_unit: Option<f64>,
    ) -> PyResult<Self> {
        let time_field = TimeField { name: time_field, unit_s: time_unit };
        let options = RecordingOptions { topic, times, rate_hz: rate, time_field };
        let mut recording = py.detach(|| recording::Recording::open(path, &options))?;
        warn(py, recording.take_warnings())?;
        Ok(Self(recording.into()))
    }

    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Scan>> {
        let recording::Scan { time_s, name, mut cloud, .. } = loop {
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
        if let Some((times, unit_s)) = cloud.raw_times.as_mut().zip(cloud.time_unit_s) {
            times.iter_mut().for_each(|time| *time *= unit_s);
        }
        Ok(Some(Scan {
            time: time_s,
            name,
            points: coordinates(py, cloud.xyz)?.unbind(),
            intensity: cloud.intensity.map(|values| PyArray1::from_vec(py, values).unbind()),
            point_times: cloud.raw_times.map(|values| PyArray1::from_vec(py, values).unbind()),
        }))
    }
}

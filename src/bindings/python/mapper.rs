//! `ndt_match.Mapper` and `ndt_match.MadeMap`.

use std::path::PathBuf;
use std::sync::Mutex;

use numpy::prelude::*;
use numpy::{PyArray1, PyArray3};
use pyo3::prelude::*;

use super::arrays::{PointArray, coordinates, pose};
use super::errors::warn;
use super::samples;
use super::sweep::Sweep;
use crate::base::config::AlignOptions;
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::bindings::tracker_arguments::TrackerArguments;
use crate::{Doubt, MapperOptions, Start, Trajectory, io};

/// Makes a map from a recording, scan by scan.
///
/// `poses` are the vehicle's: a TUM file, or pairs of a time and a pose. Without them LiDAR odometry
/// finds them, with the first at the origin. The map has one point in each cube of the edge `leaf`, from
/// points between `min_range` and `max_range` of their sensor, and unless `keep_moved` none that other
/// scans have seen through. The rest is as for `Tracker`.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct Mapper(Mutex<Option<crate::Mapper>>);

fn finished() -> Error {
    Error::Invalid("the mapper has finished its map; make a new one".into())
}

fn trajectory(poses: &Bound<'_, PyAny>) -> PyResult<Trajectory> {
    let row = |pair: PyResult<Bound<'_, PyAny>>| {
        let (time_s, value): (f64, Bound<'_, PyAny>) = pair?.extract()?;
        Ok((time_s, pose(&value, "one of the poses")?))
    };
    Ok(Trajectory::new(match poses.extract::<PathBuf>() {
        Ok(path) => io::read_trajectory(path)?,
        Err(_) => poses.try_iter()?.map(row).collect::<PyResult<_>>()?,
    })?)
}

impl Mapper {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut crate::Mapper) -> Result<T> + Send,
    ) -> PyResult<T> {
        Ok(py.detach(|| work(lock(&self.0).as_mut().ok_or_else(finished)?))?)
    }

    fn add_views(&self, py: Python<'_>, sweeps: &[crate::Sweep<'_>]) -> PyResult<()> {
        // A caller who gives no times knows that there are none.
        let has_times = sweeps.iter().any(|sweep| sweep.times.is_some());
        let warnings = self.with(py, |mapper| mapper.add(sweeps))?;
        warn(py, warnings.iter().filter(|warning| has_times || !warning.contains("`deskew`")))
    }
}

#[pymethods]
impl Mapper {
    #[new]
    #[pyo3(signature = (
        poses=None, *, leaf=None, min_range=0.0, max_range=100.0, keep_moved=false, threads=None,
        vehicle_from_sensor=None, vehicle_from_imu=None, settings=None, deskew=true, planar=false
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        poses: Option<&Bound<'_, PyAny>>,
        leaf: Option<f64>,
        min_range: f64,
        max_range: f64,
        keep_moved: bool,
        threads: Option<usize>,
        vehicle_from_sensor: Option<&Bound<'_, PyAny>>,
        vehicle_from_imu: Option<&Bound<'_, PyAny>>,
        settings: Option<PathBuf>,
        deskew: bool,
        planar: bool,
    ) -> PyResult<Self> {
        let mounting = |value: Option<_>, name| value.map(|value| pose(value, name)).transpose();
        let arguments = TrackerArguments {
            settings: settings.as_deref(),
            start: Start::Search,
            vehicle_from_sensor: mounting(vehicle_from_sensor, "the mounting")?,
            vehicle_from_imu: mounting(vehicle_from_imu, "the IMU's mounting")?,
            antenna_m: None,
            deskew,
            align: AlignOptions { planar, ..AlignOptions::default() },
        };
        let (poses, tracker) = (poses.map(trajectory).transpose()?, arguments.into_options()?);
        let options = MapperOptions {
            poses,
            leaf_m: leaf,
            range_m: min_range..max_range,
            keep_moved,
            threads,
            tracker,
        };
        Ok(Self(Some(crate::Mapper::new(&options)?).into()))
    }

    /// Adds the next scan, as for `Tracker.track`. After a ValueError, go on with the next.
    #[pyo3(signature = (points, time, point_times=None))]
    fn add(
        &self,
        points: &Bound<'_, PyAny>,
        time: f64,
        point_times: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let (given, array) =
            (Sweep::new(points, time, point_times, None, None)?, PointArray::new(points)?);
        self.add_views(points.py(), &[given.view(Some(&array), None)?])
    }

    /// Adds a `Sweep` of each LiDAR, as for `Tracker.track_set`.
    fn add_set(&self, py: Python<'_>, sweeps: Vec<PyRef<'_, Sweep>>) -> PyResult<()> {
        Sweep::with_views(py, &sweeps, None, |views| self.add_views(py, views))
    }

    /// As `Tracker.push_imu`.
    #[pyo3(signature = (
        time, angular_velocity, acceleration=None, *, angular_velocity_covariance=None,
        acceleration_covariance=None
    ))]
    fn push_imu(
        &self,
        time: f64,
        angular_velocity: &Bound<'_, PyAny>,
        acceleration: Option<&Bound<'_, PyAny>>,
        angular_velocity_covariance: Option<&Bound<'_, PyAny>>,
        acceleration_covariance: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let covariances = [angular_velocity_covariance, acceleration_covariance];
        let sample = samples::imu(time, angular_velocity, acceleration, covariances)?;
        self.with(angular_velocity.py(), |mapper| mapper.push_imu(&sample))
    }

    /// As `Tracker.push_odometry`.
    #[pyo3(signature = (time, pose, *, twist_covariance=None))]
    fn push_odometry(
        &self,
        time: f64,
        pose: &Bound<'_, PyAny>,
        twist_covariance: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let sample = samples::odometry(time, pose, twist_covariance)?;
        self.with(pose.py(), |mapper| mapper.push_odometry(&sample))
    }

    /// The map of the scans so far, with a warning for each stretch of it that may be wrong. The mapper
    /// then takes no more.
    fn finish(&self, py: Python<'_>) -> PyResult<MadeMap> {
        let map = py.detach(|| lock(&self.0).take().ok_or_else(finished)?.finish())?;
        warn(py, map.stretches())?;
        Ok(MadeMap(map))
    }
}

/// What a `Mapper` has made.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct MadeMap(crate::MadeMap);

#[pymethods]
impl MadeMap {
    /// N x 3, and a new copy each time.
    #[getter]
    fn points<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        coordinates(py, self.0.cloud.xyz.clone())
    }

    /// The edge of the cube that each point stands for.
    #[getter]
    fn leaf(&self) -> f64 {
        self.0.leaf_m
    }

    /// How many more there were, of things that moved.
    #[getter]
    fn removed_points(&self) -> u64 {
        self.0.removed_points
    }

    /// Each scan's time.
    #[getter]
    fn times<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.0.scans.iter().map(|scan| scan.time_s))
    }

    /// The vehicle's pose at each, N x 4 x 4.
    #[getter]
    fn poses<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let rows = self
            .0
            .scans
            .iter()
            .map(|scan| scan.map_from_vehicle.to_homogeneous().transpose().data.0);
        PyArray1::from_iter(py, rows.flatten().flatten()).reshape([self.0.scans.len(), 4, 4])
    }

    /// Why each may be wrong: "weak", "lost", "misfit", "conflict" or None.
    #[getter]
    fn doubts(&self) -> Vec<Option<&'static str>> {
        self.0.scans.iter().map(|scan| scan.doubt.map(Doubt::as_str)).collect()
    }

    /// Writes a cloud (.pcd, .ply), a saved map (.ndt), or with no extension a folder of tiles. An old
    /// map is replaced only by a complete new one.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        warn(py, py.detach(|| self.0.save(path))?)
    }
}

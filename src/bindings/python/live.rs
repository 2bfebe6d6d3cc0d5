//! What the ROS 2 nodes call. It is not exported by the package, and is no stable API.

use std::path::PathBuf;
use std::sync::Mutex;

use nalgebra::{Isometry3, Vector6};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::answers::{Answer, Problem, Rows, rows};
use super::arrays::{coordinates, pose};
use super::matcher::Matcher;
use super::settings::align_options;
use crate::base::threads::lock;
use crate::bindings::tracker_arguments::TrackerArguments;
use crate::live::{self, GuidedOptions, LiveMap, LiveOptions};
use crate::recording::{Projection, TimeField};
use crate::tracker::Start;

/// The N x 3 points of a serialized cloud or grid, or why it is of no use.
#[pyfunction]
#[pyo3(signature = (kind, cdr, map_frame=None))]
pub(super) fn map_points<'py>(
    py: Python<'py>,
    kind: &str,
    cdr: &[u8],
    map_frame: Option<&str>,
) -> PyResult<Bound<'py, PyAny>> {
    match py.detach(|| live::map_points(kind, cdr, map_frame)) {
        Ok(cloud) => coordinates(py, cloud.xyz),
        Err(problem) => Ok(Bound::new(py, Problem::from(problem))?.into_any()),
    }
}

/// The mean of each of a map's cells, for display.
#[pyfunction]
pub(super) fn map_overview<'py>(py: Python<'py>, matcher: &Matcher) -> Rows<'py> {
    let cells = py.detach(|| matcher.0.cells(None))?;
    rows(py, cells.iter().map(|(mean_m, _)| mean_m.map(|value| value as f32)).collect())
}

/// Follows a vehicle by its serialized messages.
#[pyclass(frozen, module = "ndt_match._native")]
pub(super) struct LiveTracker(Mutex<live::LiveTracker>);

#[pymethods]
impl LiveTracker {
    /// `frames` are the map's, the odometry's and the vehicle's. With no `projection`, that of
    /// `projected_map` is taken.
    #[new]
    #[pyo3(signature = (
        lidar_topics, frames, initial_pose, *, has_initial_pose, has_odometry_topic, is_replay,
        max_hold, settings, time_field, time_unit, projection, projected_map, **options
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        lidar_topics: Vec<String>,
        frames: (String, Option<String>, String),
        initial_pose: &Bound<'_, PyAny>,
        has_initial_pose: bool,
        has_odometry_topic: bool,
        is_replay: bool,
        max_hold: Option<f64>,
        settings: Option<PathBuf>,
        time_field: Option<String>,
        time_unit: Option<f64>,
        projection: Option<&str>,
        projected_map: Option<PathBuf>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let initial = pose(initial_pose, "the initial pose")?;
        let arguments = TrackerArguments {
            settings: settings.as_deref(),
            // Even a search keeps its height, on a plane.
            start: if has_initial_pose {
                Start::Guess(initial)
            } else {
                Start::Around(initial, 0.0)
            },
            vehicle_from_sensor: None,
            vehicle_from_imu: None,
            antenna_m: None,
            deskew: true,
            align: align_options(options)?,
        };
        let projection = match projection {
            Some(name) => Some(name.parse()?),
            None => projected_map.map(Projection::of_map).transpose()?.flatten(),
        };
        let (map_frame, odom_frame, base_frame) = frames;
        let options = LiveOptions {
            tracker: arguments.into_options()?,
            map_frame,
            base_frame,
            odom_frame,
            has_odometry_topic,
            lidar_topics,
            time_field: TimeField { name: time_field, unit_s: time_unit },
            projection,
            max_hold_s: max_hold,
            is_replay,
        };
        Ok(Self(live::LiveTracker::new(options)?.into()))
    }

    fn set_map(&self, py: Python<'_>, matcher: &Matcher) -> PyResult<()> {
        py.detach(|| {
            let is_planar = lock(&self.0).is_planar();
            let map = LiveMap::new(matcher.0.clone(), is_planar)?;
            lock(&self.0).set_map(map);
            Ok(())
        })
    }

    #[pyo3(signature = (cdr=None))]
    fn reset(&self, py: Python<'_>, cdr: Option<&[u8]>) -> Option<Problem> {
        py.detach(|| lock(&self.0).reset(cdr)).err().map(Into::into)
    }

    fn push(
        &self,
        py: Python<'_>,
        topic: &str,
        kind: &str,
        cdr: &[u8],
        now: f64,
    ) -> Option<Problem> {
        py.detach(|| lock(&self.0).push(topic, kind, cdr, now)).err().map(Into::into)
    }

    fn poll(&self, py: Python<'_>, now: f64) -> Option<Answer> {
        py.detach(|| lock(&self.0).poll(now)).map(Into::into)
    }

    fn aligned<'py>(&self, py: Python<'py>) -> Rows<'py> {
        rows(py, py.detach(|| lock(&self.0).aligned()))
    }
}

/// Matches serialized scans from the poses of another node's filter.
#[pyclass(frozen, module = "ndt_match._native")]
pub(super) struct GuidedMatcher(live::GuidedMatcher);

#[pymethods]
impl GuidedMatcher {
    /// `frames` are the map's and the vehicle's.
    #[new]
    #[pyo3(signature = (
        matcher, frames, *, required_distance, scan_timeout, prior_limits, least_variances, **options
    ))]
    fn new(
        matcher: &Matcher,
        frames: (String, String),
        required_distance: f64,
        scan_timeout: f64,
        prior_limits: (f64, f64),
        least_variances: [f64; 6],
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let options = GuidedOptions {
            map_frame: frames.0,
            base_frame: frames.1,
            align: align_options(options)?,
            required_distance_m: required_distance,
            scan_timeout_s: scan_timeout,
            prior_limits,
            least_variances: Vector6::from(least_variances),
        };
        Ok(Self(live::GuidedMatcher::new(matcher.0.clone(), options)?))
    }

    fn set_active(&self, py: Python<'_>, is_active: bool) {
        py.detach(|| self.0.set_active(is_active));
    }

    fn position(&self, py: Python<'_>) -> Option<[f64; 2]> {
        py.detach(|| self.0.position_m())
    }

    fn push(&self, py: Python<'_>, topic: &str, kind: &str, cdr: &[u8]) -> Option<Problem> {
        py.detach(|| self.0.push(topic, kind, cdr)).err().map(Into::into)
    }

    fn poll(&self, py: Python<'_>, now: f64) -> Option<Answer> {
        py.detach(|| self.0.poll(now)).map(Into::into)
    }

    fn search(&self, py: Python<'_>, cdr: &[u8]) -> Answer {
        py.detach(|| self.0.search(cdr)).into()
    }

    fn aligned<'py>(&self, at: &Bound<'py, PyAny>) -> Rows<'py> {
        let map_from_base: Isometry3<f64> = pose(at, "the pose")?;
        rows(at.py(), at.py().detach(|| self.0.aligned(&map_from_base)))
    }
}

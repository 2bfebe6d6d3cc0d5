//! `ndt_match.Tracker`.

use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{PointArray, pose, square, vector};
use super::errors::warn;
use super::matcher::Matcher;
use super::samples;
use super::settings::{align_options, start};
use super::sweep::Sweep;
use super::tracked::{Estimate, Tracked};
use crate::base::progress::ignore_progress;
use crate::base::threads::lock;
use crate::bindings::tracker_arguments::TrackerArguments;
use crate::tracker::PositionFix;

/// Follows one vehicle through a matcher's map.
///
/// `guess` and `search_radius` are as for `Matcher.align`, and give the vehicle's first pose.
/// `vehicle_from_sensor` and `vehicle_from_imu` are the LiDAR's and the IMU's mountings, and
/// `antenna` is the x y z on the vehicle of the point that fixes give. `settings` is a YAML file of
/// noises, mountings and limits, which any argument that is not at its default overrides.
/// The options are those of `Matcher.align`; time_limit bounds each scan, and a search that needs
/// longer goes on in the background.
#[pyclass(frozen, module = "ndt_match")]
pub(super) struct Tracker(Mutex<crate::Tracker>);

#[pymethods]
impl Tracker {
    #[new]
    #[pyo3(signature = (
        matcher, guess=None, *, search_radius=None, vehicle_from_sensor=None, vehicle_from_imu=None,
        antenna=None, settings=None, deskew=true, **options
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        matcher: &Matcher,
        guess: Option<&Bound<'_, PyAny>>,
        search_radius: Option<f64>,
        vehicle_from_sensor: Option<&Bound<'_, PyAny>>,
        vehicle_from_imu: Option<&Bound<'_, PyAny>>,
        antenna: Option<&Bound<'_, PyAny>>,
        settings: Option<PathBuf>,
        deskew: bool,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let mounting = |value: Option<_>, name| value.map(|value| pose(value, name)).transpose();
        let arguments = TrackerArguments {
            settings: settings.as_deref(),
            start: start(guess, search_radius)?,
            vehicle_from_sensor: mounting(vehicle_from_sensor, "the mounting")?,
            vehicle_from_imu: mounting(vehicle_from_imu, "the IMU's mounting")?,
            antenna_m: antenna.map(|value| vector(value, "the antenna")).transpose()?,
            deskew,
            align: align_options(options)?,
        };
        Ok(Self(crate::Tracker::new(matcher.0.clone(), &arguments.into_options()?)?.into()))
    }

    /// Finds the pose at the next scan, at `time` in seconds on any clock.
    ///
    /// `point_times` says when each row was measured, in whatever unit and from whatever epoch its
    /// driver uses. `odometry` is the vehicle's pose in any frame that does not jump. With `now`,
    /// the present time on the same clock, a scan older than the settings' max_age_s is skipped.
    #[pyo3(signature = (points, time, point_times=None, *, odometry=None, now=None))]
    fn track(
        &self,
        points: &Bound<'_, PyAny>,
        time: f64,
        point_times: Option<&Bound<'_, PyAny>>,
        odometry: Option<&Bound<'_, PyAny>>,
        now: Option<f64>,
    ) -> PyResult<Tracked> {
        let given = Sweep::new(points, time, point_times, None, None)?;
        let odom_from_vehicle = odometry.map(|value| pose(value, "the odometry")).transpose()?;
        let array = PointArray::new(points)?;
        let sweep = crate::Sweep { odom_from_vehicle, ..given.view(Some(&array), now)? };
        let tracked = points.py().detach(|| lock(&self.0).track(&sweep))?;
        report(points.py(), tracked, &[sweep])
    }

    /// Finds one pose from a `Sweep` of each LiDAR. `now` is as for `track`.
    ///
    /// The first gives the time, and the result's `alignment` has its sensor's pose. If none has a
    /// usable point, the result is "lost", at the predicted pose.
    #[pyo3(signature = (sweeps, *, now=None))]
    fn track_set(
        &self,
        py: Python<'_>,
        sweeps: Vec<PyRef<'_, Sweep>>,
        now: Option<f64>,
    ) -> PyResult<Tracked> {
        Sweep::with_views(py, &sweeps, now, |views| {
            report(py, py.detach(|| lock(&self.0).track_set(views, &mut ignore_progress))?, views)
        })
    }

    /// Takes an IMU's reading, along its own axes. Push those that cover a sweep before it.
    ///
    /// The acceleration points up at rest. Each 3x3 covariance adds to the settings' noise. Any
    /// sensor's samples may come late or out of order, by up to the settings' max_delay_s.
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
        Ok(angular_velocity.py().detach(|| lock(&self.0).push_imu(&sample))?)
    }

    /// Takes the vehicle's pose in any frame that does not jump. Only its changes are used.
    ///
    /// `twist_covariance`, 6x6 as in a ROS twist, adds to the settings' noise.
    #[pyo3(signature = (time, pose, *, twist_covariance=None))]
    fn push_odometry(
        &self,
        time: f64,
        pose: &Bound<'_, PyAny>,
        twist_covariance: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let sample = samples::odometry(time, pose, twist_covariance)?;
        Ok(pose.py().detach(|| lock(&self.0).push_odometry(&sample))?)
    }

    /// Takes the antenna's x and y in the map, as from GNSS.
    ///
    /// `covariance` is 2x2, and by default what the settings' fix_m gives.
    #[pyo3(signature = (time, position, *, covariance=None))]
    fn push_fix(
        &self,
        time: f64,
        position: &Bound<'_, PyAny>,
        covariance: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let fix = PositionFix {
            time_s: time,
            position_m: vector(position, "the fix")?,
            covariance: square(covariance, "the fix's covariance")?,
        };
        Ok(position.py().detach(|| lock(&self.0).push_fix(&fix))?)
    }

    /// The vehicle's pose and velocity at any time. None until a scan has been matched.
    fn estimate_at(&self, py: Python<'_>, time: f64) -> PyResult<Option<Estimate>> {
        Ok(py.detach(|| lock(&self.0).estimate_at(time))?.map(Estimate))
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

fn report(
    py: Python<'_>,
    tracked: crate::Tracked,
    sweeps: &[crate::Sweep<'_>],
) -> PyResult<Tracked> {
    // A caller who gives no times knows that there are none.
    let has_times = sweeps.iter().any(|sweep| sweep.times.is_some());
    warn(py, tracked.warning.iter().filter(|_| has_times).chain(&tracked.sensor_warnings))?;
    Ok(Tracked(tracked))
}

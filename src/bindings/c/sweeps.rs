//! Tracking a scan, or the scans of several LiDARs.

use std::ffi::c_char;

use bytemuck::{Pod, Zeroable};

use super::cloud::{ndtm_points, ndtm_times};
use super::error::{guard, ndtm_error};
use super::raw::{In, Out};
use super::results::{
    answer, covariance_rows, ndtm_alignment, ndtm_status, rows, status_code, text,
};
use super::settings::{given, given_pose};
use super::tracker::ndtm_tracker;
use crate::base::error::Result;
use crate::base::progress::ignore_progress;
use crate::tracker::{Sweep, Tracked};

/// One LiDAR's scan.
#[repr(C)]
#[derive(Zeroable)]
pub struct ndtm_sweep {
    /// This struct's sizeof.
    pub size: u64,
    /// In the sensor's frame. There may be none.
    pub points: ndtm_points,
    /// The message header's stamp, on any clock.
    pub stamp_s: f64,
    /// When each point was measured. By default that is not known.
    pub times: ndtm_times,
    /// This sensor's mounting, row by row. By default the tracker's.
    pub vehicle_from_sensor: [f64; 16],
    /// The present time, on the stamp's clock. If it is not zero, a scan that is older than the
    /// settings' `max_age_s` is skipped, with NDTM_REASON_STALE.
    pub now_s: f64,
    /// The seconds in one count of `times`. By default that is learned from their values.
    pub time_unit_s: f64,
}

impl ndtm_sweep {
    fn view(&self) -> Result<Sweep<'_>> {
        let has_times = !self.times.first.is_null() || self.times.scalar != 0;
        let times = has_times.then(|| self.times.view(self.points.count)).transpose()?;
        Ok(Sweep {
            times: times
                .map(|times| given(self.time_unit_s).map_or(times, |it| times.with_unit_s(it))),
            vehicle_from_sensor: given_pose(self.vehicle_from_sensor, "the mounting")?,
            now_s: given(self.now_s),
            ..Sweep::new(self.points.view()?, self.stamp_s)
        })
    }
}

/// Where the vehicle was at a scan's stamp. After an error it is NDTM_LOST, with a pose of NaN.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_tracked {
    /// This struct's sizeof, which you set.
    pub size: u64,
    /// Whether the pose can be steered by.
    pub status: ndtm_status,
    /// Whether the sensor's motion during the sweep was taken out of the points.
    pub is_deskewed: u32,
    /// The vehicle's pose, row by row.
    pub map_from_vehicle: [f64; 16],
    /// 6x6, of that pose, ordered as an alignment's.
    pub covariance: [f64; 36],
    /// Why the sweep was not deskewed, which a tracker says once; else empty.
    pub warning: [c_char; 1024],
    /// How many scans were skipped as stale, up to this one, since the last that was matched.
    pub skipped: u64,
    /// Faults of the other sensors, one a line, each of which a tracker names once; else empty.
    pub sensor_warnings: [c_char; 4096],
}

/// Finds the pose at the next scan, at `stamp_s` on any clock. After an error, go on with the next.
/// These may be NULL: `times`; `odom_from_vehicle`, the vehicle's pose in any frame that does not
/// jump; and `details`, which gets the sensor's own pose and the reason for the status.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_tracker_track(
    tracker: Out<ndtm_tracker>,
    scan: ndtm_points,
    stamp_s: f64,
    times: In<ndtm_times>,
    odom_from_vehicle: In<f64>,
    result: Out<ndtm_tracked>,
    details: Out<ndtm_alignment>,
) -> ndtm_error {
    guard(|| {
        // Before the result is touched, of which it may be a part.
        let odom_from_vehicle = odom_from_vehicle.optional_pose("odom_from_vehicle");
        report(&result, &details, || {
            let times = (!times.is_null()).then(|| times.get("times")?.view(scan.count));
            let points = scan.view()?;
            let sweep = Sweep {
                times: times.transpose()?,
                odom_from_vehicle: odom_from_vehicle?,
                ..Sweep::new(points, stamp_s)
            };
            tracker.shared().get("tracker")?.lock().track(&sweep)
        })
    })
}

/// Finds one pose from an array of `count` sweeps, one a LiDAR. The first gives the stamp and
/// the present time, and `details`, which may be NULL, gets its sensor's pose. If no sweep has a
/// usable point, the result is NDTM_LOST, at the predicted pose.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_tracker_track_set(
    tracker: Out<ndtm_tracker>,
    sweeps: In<ndtm_sweep>,
    count: usize,
    result: Out<ndtm_tracked>,
    details: Out<ndtm_alignment>,
) -> ndtm_error {
    guard(|| {
        report(&result, &details, || {
            let given = sweeps.growables(count, "sweeps")?;
            let sweeps = given.iter().map(ndtm_sweep::view).collect::<Result<Vec<_>>>()?;
            tracker.shared().get("tracker")?.lock().track_set(&sweeps, &mut ignore_progress)
        })
    })
}

/// Does `work`, and fills the results even if that fails, so that no older pose passes for new.
fn report(
    result: &Out<ndtm_tracked>,
    details: &Out<ndtm_alignment>,
    work: impl FnOnce() -> Result<Tracked>,
) -> Result<()> {
    let failed = ndtm_tracked {
        map_from_vehicle: [f64::NAN; 16],
        covariance: [f64::NAN; 36],
        ..Zeroable::zeroed()
    };
    let cleared = result.fill("result", &failed);
    let track = || {
        cleared?;
        let tracked = work()?;
        result.fill("result", &converted(&tracked))?;
        Ok(tracked.alignment)
    };
    if details.is_null() { track().map(drop) } else { answer(details, track) }
}

fn converted(tracked: &Tracked) -> ndtm_tracked {
    ndtm_tracked {
        size: 0,
        status: status_code(tracked.alignment.status),
        is_deskewed: tracked.is_deskewed.into(),
        map_from_vehicle: rows(&tracked.map_from_vehicle),
        covariance: covariance_rows(&tracked.covariance),
        warning: text(tracked.warning.as_deref().unwrap_or("")),
        skipped: tracked.skipped.into(),
        sensor_warnings: text(&tracked.sensor_warnings.join("\n")),
    }
}

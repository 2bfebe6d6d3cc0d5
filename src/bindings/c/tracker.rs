//! The tracker's calls.

use std::ffi::c_char;
use std::sync::Mutex;

use bytemuck::{Pod, Zeroable};
use nalgebra::Isometry3;

use super::cloud::{ndtm_points, ndtm_times};
use super::error::{guard, ndtm_error};
use super::matcher::ndtm_matcher;
use super::raw::{In, Out};
use super::results::{
    answer, covariance_rows, ndtm_alignment, ndtm_status, rows, status_code, text,
};
use super::settings::ndtm_align_options;
use crate::base::threads::lock;
use crate::io::pose_from_numbers;
use crate::tracker::{Start, Sweep, Tracked, Tracker, TrackerOptions};

/// Follows one sensor through a map. Calls from several threads take turns.
pub struct ndtm_tracker(Mutex<Tracker>);

/// How a tracker treats each scan.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_tracker_options {
    /// This struct's sizeof.
    pub size: u64,
    /// The sensor's mounting, row by row. By default the vehicle is the sensor.
    pub vehicle_from_sensor: [f64; 16],
    /// Not zero: the sensor's motion is left in sweeps that have per-point times.
    pub no_deskew: u64,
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
}

/// Makes a tracker that searches the whole map for its first scan, unless it is reset with a guess.
/// It keeps the map alive, so `matcher` may be freed first. `align`'s time limit bounds each scan:
/// a search that needs longer goes on in the background, and scans are lost until it ends.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_tracker_new(
    matcher: In<ndtm_matcher>,
    options: In<ndtm_tracker_options>,
    align: In<ndtm_align_options>,
    tracker: Out<*mut ndtm_tracker>,
) -> ndtm_error {
    guard(|| {
        tracker.create("tracker", || {
            let given = options.settings("options")?;
            let options = TrackerOptions {
                start: Start::Search,
                vehicle_from_sensor: match given.vehicle_from_sensor == [0.0; 16] {
                    true => Isometry3::identity(),
                    false => pose_from_numbers(&given.vehicle_from_sensor, "the mounting")?,
                },
                deskew: given.no_deskew == 0,
                align: align.settings("align")?.to_rust()?,
                ..Default::default()
            };
            Ok(ndtm_tracker(Tracker::new(matcher.get("matcher")?.0.clone(), &options)?.into()))
        })
    })
}

/// Frees a tracker, which may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_tracker_free(tracker: Out<ndtm_tracker>) {
    tracker.free();
}

/// Forgets the pose and the motion. The next scan starts from `guess` at the vehicle's pose, or
/// from a search if that is NULL. A `radius_m` that is not 0 says that the guess gives the position
/// to within that distance, and no heading.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_tracker_reset(
    tracker: Out<ndtm_tracker>,
    guess: In<f64>,
    radius_m: f64,
) -> ndtm_error {
    guard(|| {
        let start = match guess.optional_pose("guess")? {
            None => Start::Search,
            Some(guess) if radius_m == 0.0 => Start::Guess(guess),
            Some(centre) => Start::Around(centre, radius_m),
        };
        lock(&tracker.shared().get("tracker")?.0).reset(start)
    })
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
        let odom_from_vehicle = odom_from_vehicle.optional_pose("odom_from_vehicle");
        let failed = ndtm_tracked {
            map_from_vehicle: [f64::NAN; 16],
            covariance: [f64::NAN; 36],
            ..Zeroable::zeroed()
        };
        let cleared = result.fill("result", &failed);
        let track = || {
            cleared?;
            let times = (!times.is_null()).then(|| times.get("times")?.view(scan.count));
            let sweep = Sweep {
                now_s: None,
                vehicle_from_sensor: None,
                points: scan.view()?,
                stamp_s,
                times: times.transpose()?,
                odom_from_vehicle: odom_from_vehicle?,
            };
            let tracked = lock(&tracker.shared().get("tracker")?.0).track(&sweep)?;
            result.fill("result", &converted(&tracked))?;
            Ok(tracked.alignment)
        };
        if details.is_null() { track().map(drop) } else { answer(&details, track) }
    })
}

fn converted(tracked: &Tracked) -> ndtm_tracked {
    ndtm_tracked {
        size: 0,
        status: status_code(tracked.alignment.status),
        is_deskewed: tracked.is_deskewed.into(),
        map_from_vehicle: rows(&tracked.map_from_vehicle),
        covariance: covariance_rows(&tracked.covariance),
        warning: text(tracked.warning.as_deref().unwrap_or("")),
    }
}

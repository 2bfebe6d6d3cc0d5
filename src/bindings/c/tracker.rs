//! Making, resetting and freeing a tracker.

use std::ffi::c_char;
use std::sync::{Mutex, MutexGuard};

use bytemuck::Zeroable;

use super::error::{guard, ndtm_error};
use super::matcher::ndtm_matcher;
use super::raw::{In, Out};
use super::settings::{given, given_pose, ndtm_align_options};
use crate::base::threads::lock;
use crate::bindings::tracker_arguments::TrackerArguments;
use crate::tracker::{Start, Tracker};

/// Follows one vehicle through a map. Calls from several threads take turns.
pub struct ndtm_tracker(Mutex<Tracker>);

impl ndtm_tracker {
    pub(super) fn lock(&self) -> MutexGuard<'_, Tracker> {
        lock(&self.0)
    }
}

/// How a tracker treats each scan.
#[repr(C)]
#[derive(Zeroable)]
pub struct ndtm_tracker_options {
    /// This struct's sizeof.
    pub size: u64,
    /// The sensor's mounting, row by row. By default the vehicle is the sensor.
    pub vehicle_from_sensor: [f64; 16],
    /// Not zero: the sensor's motion is left in sweeps that have per-point times.
    pub no_deskew: u64,
    /// The IMU's mounting, row by row. By default it is at the vehicle's origin, along its axes.
    pub vehicle_from_imu: [f64; 16],
    /// Where on the vehicle the point is that fixes give. By default its origin.
    pub antenna_m: [f64; 3],
    /// A YAML file of noises, mountings and limits, or NULL. Any option here or in `align` that is
    /// not zero overrides it.
    pub settings_path: In<c_char>,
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
            let raw = options.settings("options")?;
            let arguments = TrackerArguments {
                settings: (!raw.settings_path.is_null())
                    .then(|| raw.settings_path.path())
                    .transpose()?,
                start: Start::Search,
                vehicle_from_sensor: given_pose(raw.vehicle_from_sensor, "the mounting")?,
                vehicle_from_imu: given_pose(raw.vehicle_from_imu, "the IMU's mounting")?,
                antenna_m: given(raw.antenna_m).map(Into::into),
                deskew: raw.no_deskew == 0,
                align: align.settings("align")?.to_rust()?,
            };
            let options = arguments.into_options()?;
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
        tracker.shared().get("tracker")?.lock().reset(start)
    })
}

//! The scan that is shown on the map.

use nalgebra::Point3;

use crate::base::points::is_return;
use crate::ndt::scan::spread_rows;
use crate::tracker::deskew::WHOLE;
use crate::tracker::scan_set::ScanSet;
use crate::tracker::{Sweep, Tracker, TrackerOptions};

const MAX_ROWS: usize = 20_000;

/// A sample of the sweeps that were last tracked, in the map's frame. None until a scan has fitted.
pub(super) fn aligned(
    tracker: &Tracker,
    sweeps: &[Sweep<'_>],
    deskew: bool,
) -> Option<Vec<[f32; 3]>> {
    let (first, others) = sweeps.split_first()?;
    // With no IMU's mounting, the body is the vehicle.
    let scans = ScanSet::new(first, others, &TrackerOptions { deskew, ..Default::default() });
    let vehicle_at = |after_s: f64| {
        Some(tracker.estimate_at(first.stamp_s + after_s).ok().flatten()?.map_from_vehicle)
    };
    let map_from_scan = vehicle_at(scans.span_s[0])? * scans.body_from_scan;
    let (body_at, mut buffer_m) = (|after_s| vehicle_at(after_s).unwrap_or_default(), Vec::new());
    let points = scans.points(body_at, &WHOLE, tracker.matcher().threads(), &mut buffer_m);
    let sample = spread_rows(MAX_ROWS, points.len()).map(|row| points.at(row));
    let sample = sample.filter(|&it| is_return(it)).map(Point3::from);
    Some(sample.map(|it| (map_from_scan * it).cast::<f32>().into()).collect())
}

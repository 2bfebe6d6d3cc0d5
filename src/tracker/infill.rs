//! Fills the gaps between a scan's rings, where three in a row lie on one line of a surface.
//!
//! One ring has no normal. So a sparse scan alone is a poor map, and the next one's rings are drawn to
//! its own, which tilts all that follows.

use std::collections::BTreeMap;

use nalgebra::Vector3;

use crate::base::cloud::Cloud;
use crate::base::points::Points;

/// Returns within the first in azimuth are one column, and within the second in elevation one ring.
const COLUMN_RAD: f64 = 0.01;
const RING_RAD: f64 = 0.004;
/// The middle one of three may lie this far from the line of the others, which is the sensor's noise.
const STRAIGHT_M: f64 = 0.04;
/// New points lie this far apart, in gaps of up to the second.
const STEP_M: f64 = 0.2;
const MAX_GAP_M: f64 = 8.0;

/// The scan's returns, and then the new points.
pub(super) fn filled(scan: Points<'_>) -> Cloud {
    let (sensor_m, mut all_m) =
        (Vector3::from(*scan.viewpoint_m.unwrap_or(&[0.0; 3])), Vec::from_iter(scan.returns()));
    let mut columns = BTreeMap::<i32, Vec<_>>::new();
    for point_m in all_m.iter().map(|&it| Vector3::from(it) - sensor_m) {
        let azimuth = point_m.y.atan2(point_m.x) / COLUMN_RAD;
        let elevation_rad = point_m.z.atan2(point_m.xy().norm());
        columns.entry(azimuth.round() as i32).or_default().push((
            elevation_rad,
            (azimuth - azimuth.round()).abs(),
            point_m,
        ));
    }
    for mut column in columns.into_values() {
        column.sort_by(|a, b| a.0.total_cmp(&b.0));
        let rings = column.chunk_by(|a, b| b.0 - a.0 < RING_RAD);
        let rings_m = Vec::from_iter(
            rings.filter_map(|ring| Some(ring.iter().min_by(|a, b| a.1.total_cmp(&b.1))?.2)),
        );
        let is_straight =
            |first: Option<usize>| match first.and_then(|first| rings_m.get(first..first + 3)) {
                Some([a, b, c]) => (b - a).cross(&(c - a)).norm() < STRAIGHT_M * (c - a).norm(),
                _ => false,
            };
        for (index, [from_m, to_m]) in rings_m.array_windows().enumerate() {
            let gap_m = (to_m - from_m).norm();
            if gap_m < MAX_GAP_M && (is_straight(index.checked_sub(1)) || is_straight(Some(index)))
            {
                let steps = (gap_m / STEP_M) as u32;
                let between = |step| {
                    <[f64; 3]>::from(
                        sensor_m + from_m.lerp(to_m, f64::from(step) / f64::from(steps)),
                    )
                };
                all_m.extend((1..steps).map(between));
            }
        }
    }
    Points::from(&all_m).seen_from(scan.viewpoint_m).to_cloud()
}

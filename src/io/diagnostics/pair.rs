//! What is wrong with a map and a scan together.

use super::Warning;
use super::summary::{Shape, Summary};

/// Warns of units that differ, a map and a scan that are swapped, and a scan that is already in
/// map coordinates. [`Summary::warnings`] has what is wrong with either alone.
pub fn pair_warnings(map: &Summary, scan: &Summary) -> Vec<Warning> {
    let (Some(map_shape), Some(scan_shape)) = (map.judged_shape(), scan.judged_shape()) else {
        return Vec::new();
    };
    let (map_unit, scan_unit) = (map.unit(Some(map_shape)), scan.unit(Some(scan_shape)));
    if map_unit != scan_unit {
        return vec![Warning::UnitMismatch { map: map_unit, scan: scan_unit }];
    }
    let [x, y, _] = scan_shape.centre;
    let is_near = |point: &[f64; 3]| {
        let reach_m = scan_shape.width().max(map_shape.width() / 10.0);
        (point[0] - x).hypot(point[1] - y) < reach_m
    };
    let widening = scan_shape.width() / map_shape.width();
    // A raw sweep can outnumber a thinned map, but then its bulk lies close to the sensor.
    let outnumbers = |times: u64, wider: f64| {
        scan.returns() > map.returns().saturating_mul(times) && widening > wider
    };
    let is_larger = outnumbers(3, 0.8) || outnumbers(2, 1.25) || outnumbers(1, 3.0);
    let (scan_is_placed, map_is_placed) = (is_off_origin(&scan_shape), is_off_origin(&map_shape));
    let overlaps = scan_is_placed && map.sample().iter().any(is_near);
    let looks_swapped = is_larger || (scan_is_placed && !overlaps && widening > 0.5);
    if looks_swapped && !map_is_placed {
        vec![Warning::Swapped]
    } else if overlaps {
        vec![Warning::ScanInMapFrame { distance_m: x.hypot(y) }]
    } else {
        Vec::new()
    }
}

/// Possible causes of a match that has failed. They go by the clouds' heights, and good pairs can
/// look the same: confirm one by matching the scan again, scaled, as the command does.
pub fn lost_hints(map: &Summary, scan: &Summary) -> Vec<Warning> {
    let (Some(map_shape), Some(scan_shape)) = (map.judged_shape(), scan.judged_shape()) else {
        return Vec::new();
    };
    let height_ratio = map_shape.extent(2) / scan_shape.extent(2);
    let taller = if height_ratio > 1.0 { map } else { scan };
    let fits = (2.3..5.5).contains(&height_ratio.max(height_ratio.recip()));
    Vec::from_iter(
        (fits && taller.declared_unit().is_none()).then_some(Warning::MaybeFeet { height_ratio }),
    )
}

/// Whether a cloud is too far from its origin for a sensor there to have seen it.
fn is_off_origin(shape: &Shape) -> bool {
    const NEAREST_RETURNS_M: f64 = 20.0;
    let gap = |axis: usize| shape.low[axis].max(-shape.high[axis]).max(0.0);
    gap(0).hypot(gap(1)) > (0.5 * shape.width()).max(NEAREST_RETURNS_M)
}

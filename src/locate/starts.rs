//! Where to start again when a guess has not clearly fitted.

use nalgebra::{Isometry3, UnitQuaternion, Vector3};

/// Turned about the sensor, by a rotation vector in degrees along the map's axes.
pub(super) fn turned(pose: &Isometry3<f64>, turn_deg: Vector3<f64>) -> Isometry3<f64> {
    let turn = UnitQuaternion::from_scaled_axis(turn_deg.map(f64::to_radians));
    Isometry3::from_parts(pose.translation, turn * pose.rotation)
}

/// `count` poses on a level circle about `pose`, the first ahead of it.
fn ring(
    pose: &Isometry3<f64>,
    radius_m: f64,
    count: usize,
) -> impl Iterator<Item = Isometry3<f64>> {
    let ahead = pose.rotation * Vector3::x();
    (0..count).map(move |index| {
        let angle = ahead.y.atan2(ahead.x) + std::f64::consts::TAU * index as f64 / count as f64;
        nalgebra::Translation3::new(radius_m * angle.cos(), radius_m * angle.sin(), 0.0) * pose
    })
}

/// For a guess whose heading or tilt is off by more than one descent recovers from.
pub(super) fn swung(guess: &Isometry3<f64>) -> Vec<Isometry3<f64>> {
    let headings = [15.0, -15.0, 30.0, -30.0, 45.0, -45.0].map(|angle| Vector3::z() * angle);
    let tilts =
        [Vector3::x(), Vector3::y()].into_iter().flat_map(|axis| [axis * 18.0, axis * -18.0]);
    headings.into_iter().chain(tilts).map(|turn_deg| turned(guess, turn_deg)).collect()
}

/// For a guess that is a few cells off as well.
pub(super) fn scattered(guess: &Isometry3<f64>, resolution_m: f64) -> Vec<Isometry3<f64>> {
    let places = ring(guess, 1.5 * resolution_m.max(2.0), 6);
    places
        .flat_map(|place| [0.0, 25.0, -25.0].map(|angle| turned(&place, Vector3::z() * angle)))
        .collect()
}

/// Where a rival to `best` would be: a few repeats away along the least held level direction, to
/// the sides, and turned as rooms and crossings are symmetric.
pub(super) fn rivals(
    best: &Isometry3<f64>,
    weakest: &Vector3<f64>,
    resolution_m: f64,
) -> Vec<Isometry3<f64>> {
    let across = Vector3::z().cross(weakest);
    let unit_m = resolution_m.min(1.0);
    let along = [1.0, 2.0, 3.5, 5.0, 7.0, 9.0, 12.0].map(|units| weakest * (units * unit_m));
    let shifts_m = along.into_iter().chain([1.5, 4.0, 8.0].map(|units| across * (units * unit_m)));
    let shifted = shifts_m
        .flat_map(|shift_m| [shift_m, -shift_m])
        .map(|shift_m| nalgebra::Translation3::from(shift_m) * best);
    shifted.chain([90.0, 180.0, 270.0].map(|angle| turned(best, Vector3::z() * angle))).collect()
}

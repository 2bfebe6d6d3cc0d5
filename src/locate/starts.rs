//! Where to start again when a guess has not clearly fitted.

use nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector3};

use super::funnel::{HEADINGS, TOP_LEVEL};

type Pose = Isometry3<f64>;

/// Turned about the sensor, by a rotation vector in degrees along the map's axes.
fn turned(pose: &Pose, turn_deg: Vector3<f64>) -> Pose {
    let turn = UnitQuaternion::from_scaled_axis(turn_deg.map(f64::to_radians));
    Isometry3::from_parts(pose.translation, turn * pose.rotation)
}

/// `pose` at each of the headings that a place is tried at, its own first.
pub(super) fn headings(pose: Pose) -> impl Iterator<Item = Pose> {
    (0..HEADINGS)
        .map(move |index| turned(&pose, Vector3::z() * (360.0 * index as f64 / HEADINGS as f64)))
}

/// For a guess whose heading or tilt is off by more than one descent recovers from.
pub(super) fn swung(guess: &Pose) -> Vec<Pose> {
    let turns = [Vector3::x() * 18.0, Vector3::y() * 18.0, Vector3::z() * 11.0];
    let near =
        turns.into_iter().flat_map(|turn_deg| [turned(guess, turn_deg), turned(guess, -turn_deg)]);
    near.chain(headings(*guess).skip(1)).collect()
}

/// For a guess that is a few cells off as well, where the coarse levels mislead.
pub(super) fn scattered(guess: &Pose, resolution_m: f64) -> Vec<Pose> {
    let radius_m = (3.0 * resolution_m).min(3.0).max(1.5 * resolution_m);
    let places = (0..6).map(|index| {
        let (sine, cosine) = (60.0 * f64::from(index)).to_radians().sin_cos();
        Translation3::new(radius_m * cosine, radius_m * sine, 0.0) * guess
    });
    places
        .flat_map(|place| [0.0, 25.0, -25.0].map(|angle| turned(&place, Vector3::z() * angle)))
        .collect()
}

/// Every heading at every place within about 12 m, for a funnel.
pub(super) fn everywhere_near(guess: &Pose, resolution_m: f64) -> Vec<Pose> {
    let spacing_m = resolution_m * f64::from(1 << TOP_LEVEL);
    let reach = if spacing_m < 6.0 { 3 } else { 2 };
    let steps = (-reach..=reach).flat_map(|x| (-reach..=reach).map(move |y| Vector3::new(x, y, 0)));
    let shifts_m = steps
        .filter(|step| step.dot(step) <= reach * reach)
        .map(|step| step.cast::<f64>() * spacing_m);
    shifts_m.flat_map(|shift_m| headings(Translation3::from(shift_m) * guess)).collect()
}

/// Where a rival to `best` would be: a few repeats away along the least held level direction or
/// across it, or turned as rooms and crossings are symmetric.
pub(super) fn rivals(best: &Pose, weakest: &Vector3<f64>, resolution_m: f64) -> Vec<Pose> {
    let across = Vector3::z().cross(weakest);
    let steps_m =
        [1.0, 2.2, 3.5, 5.0, 6.5, 8.0, 10.0, 12.0].map(|units| units * resolution_m.min(1.0));
    let shifts_m = steps_m
        .into_iter()
        .flat_map(|step_m| [*weakest, -weakest, across, -across].map(|axis| axis * step_m));
    let shifted = shifts_m.map(|shift_m| Translation3::from(shift_m) * best);
    shifted.chain([90.0, 180.0, 270.0].map(|angle| turned(best, Vector3::z() * angle))).collect()
}

//! Seeds: the poses to restart registration from, when the initial guess has not clearly fitted.

use nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector3};

use super::beam_search::{HEADINGS, TOP_LEVEL};

type Pose = Isometry3<f64>;

/// Rotated about the sensor, by a rotation vector in degrees along the map's axes.
fn rotated(pose: &Pose, rotation_deg: Vector3<f64>) -> Pose {
    let rotation = UnitQuaternion::from_scaled_axis(rotation_deg.map(f64::to_radians));
    Isometry3::from_parts(pose.translation, rotation * pose.rotation)
}

/// `pose` at each of the headings that a position is tried at, its own first.
pub(super) fn headings(pose: Pose) -> impl Iterator<Item = Pose> {
    (0..HEADINGS)
        .map(move |index| rotated(&pose, Vector3::z() * (360.0 * index as f64 / HEADINGS as f64)))
}

/// For a guess whose heading or tilt is off by more than one registration recovers from.
pub(super) fn rotation_seeds(guess: &Pose) -> Vec<Pose> {
    let rotations = [Vector3::x() * 18.0, Vector3::y() * 18.0, Vector3::z() * 11.0];
    let near = rotations
        .into_iter()
        .flat_map(|rotation_deg| [rotated(guess, rotation_deg), rotated(guess, -rotation_deg)]);
    near.chain(headings(*guess).skip(1)).collect()
}

/// For a guess that is a few cells off as well, where the coarse levels mislead.
pub(super) fn translation_seeds(guess: &Pose, resolution_m: f64) -> Vec<Pose> {
    let radius_m = (3.0 * resolution_m).min(3.0).max(1.5 * resolution_m);
    let positions = (0..6).map(|index| {
        let (sine, cosine) = (60.0 * f64::from(index)).to_radians().sin_cos();
        Translation3::new(radius_m * cosine, radius_m * sine, 0.0) * guess
    });
    positions
        .flat_map(|position| {
            [0.0, 25.0, -25.0].map(|angle| rotated(&position, Vector3::z() * angle))
        })
        .collect()
}

/// Every heading at every grid position within about 12 m, for a beam search.
pub(super) fn grid_seeds(guess: &Pose, resolution_m: f64) -> Vec<Pose> {
    let spacing_m = resolution_m * f64::from(1 << TOP_LEVEL);
    let reach = if spacing_m < 6.0 { 3 } else { 2 };
    let steps = (-reach..=reach).flat_map(|x| (-reach..=reach).map(move |y| Vector3::new(x, y, 0)));
    let offsets_m = steps
        .filter(|step| step.dot(step) <= reach * reach)
        .map(|step| step.cast::<f64>() * spacing_m);
    offsets_m.flat_map(|offset_m| headings(Translation3::from(offset_m) * guess)).collect()
}

/// Where a rival to `best` would be: along the `weakest` horizontal direction or across it, where
/// structure repeats, or rotated by right angles, as rooms and crossings are symmetric.
pub(super) fn rival_seeds(best: &Pose, weakest: &Vector3<f64>, resolution_m: f64) -> Vec<Pose> {
    let across = Vector3::z().cross(weakest);
    let steps_m =
        [1.0, 2.2, 3.5, 5.0, 6.5, 8.0, 10.0, 12.0].map(|units| units * resolution_m.min(1.0));
    let offsets_m = steps_m
        .into_iter()
        .flat_map(|step_m| [*weakest, -weakest, across, -across].map(|axis| axis * step_m));
    let translated = offsets_m.map(|offset_m| Translation3::from(offset_m) * best);
    translated
        .chain([90.0, 180.0, 270.0].map(|angle| rotated(best, Vector3::z() * angle)))
        .collect()
}

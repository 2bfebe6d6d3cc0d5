//! Seeds: the poses that registration restarts from, to find the right pose or a rival.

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

/// Six positions on a circle about `centre`, each at its heading and `turn_deg` to either side.
pub(super) fn ring(centre: &Pose, radius_m: f64, turn_deg: f64) -> impl Iterator<Item = Pose> {
    let centre = *centre;
    let positions = (0..6).map(move |index| {
        let (sine, cosine) = (60.0 * f64::from(index)).to_radians().sin_cos();
        Translation3::new(radius_m * cosine, radius_m * sine, 0.0) * centre
    });
    positions.flat_map(move |position| {
        [0.0, turn_deg, -turn_deg].map(|angle| rotated(&position, Vector3::z() * angle))
    })
}

/// For a guess whose tilt is off by more than one registration recovers from.
pub(super) fn tilts(guess: &Pose) -> impl Iterator<Item = Pose> {
    let axes = [Vector3::x(), -Vector3::x(), Vector3::y(), -Vector3::y()];
    axes.map(|axis| rotated(guess, axis * 18.0)).into_iter()
}

/// Every heading at every grid position within about 12 m, for a beam search.
pub(super) fn grid(guess: &Pose, resolution_m: f64) -> Vec<Pose> {
    let spacing_m = resolution_m * f64::from(1 << TOP_LEVEL);
    let reach = if spacing_m < 6.0 { 3 } else { 2 };
    let steps = (-reach..=reach).flat_map(|x| (-reach..=reach).map(move |y| Vector3::new(x, y, 0)));
    let offsets_m = steps
        .filter(|step| step.dot(step) <= reach * reach)
        .map(|step| step.cast::<f64>() * spacing_m);
    offsets_m.flat_map(|offset_m| headings(Translation3::from(offset_m) * guess)).collect()
}

/// Where structure repeats: along each of the `axes`, in both directions.
pub(super) fn rows(best: &Pose, axes: &[Vector3<f64>], unit_m: f64) -> Vec<Pose> {
    let steps_m = [0.7, 1.5, 2.4, 3.3, 4.3, 5.4, 6.6, 8.0, 10.0, 12.0].map(|units| units * unit_m);
    steps_m.into_iter().flat_map(|step_m| nudges(best, axes, step_m)).collect()
}

/// One step to each side along each of the `axes`.
pub(super) fn nudges(pose: &Pose, axes: &[Vector3<f64>], step_m: f64) -> Vec<Pose> {
    let offsets_m = axes.iter().flat_map(|axis| [axis * step_m, axis * -step_m]);
    offsets_m.map(|offset_m| Translation3::from(offset_m) * pose).collect()
}

/// `pose` after a rotation about a point that is `centre_m` from the sensor.
fn swung(pose: &Pose, centre_m: &Vector3<f64>, rotation: UnitQuaternion<f64>) -> Pose {
    let position_m = pose.translation.vector + centre_m - rotation * centre_m;
    Isometry3::from_parts(position_m.into(), rotation * pose.rotation)
}

/// Rotated by right angles about the scene's centre, as rooms and crossings are symmetric.
pub(super) fn turns(best: &Pose, centre_m: &Vector3<f64>) -> [Pose; 3] {
    let turn = |angle_deg: f64| UnitQuaternion::from_euler_angles(0.0, 0.0, angle_deg.to_radians());
    [180.0, 90.0, 270.0].map(|angle_deg| swung(best, centre_m, turn(angle_deg)))
}

/// Turned over about each of the horizontal `axes` through the scene's centre.
pub(super) fn flips(best: &Pose, centre_m: &Vector3<f64>, axes: &[Vector3<f64>]) -> Vec<Pose> {
    let flip = |axis| UnitQuaternion::from_scaled_axis(axis * std::f64::consts::PI);
    axes.iter().map(|axis| swung(best, centre_m, flip(axis))).collect()
}

//! Pose maths on SE(3), in `f64`. Each 6-vector lists its translation first.
//!
//! A small motion is an *increment* ξ = (v, ω) along the map's axes, which rotates about the sensor:
//! t ← t + v and R ← exp(ω×) R, written T ⊞ ξ ([`boxplus`]). Newton steps and every covariance use
//! it, as ROS does.

use nalgebra::{Isometry3, Matrix6, UnitQuaternion, Vector3, Vector6};

/// `pose` ⊞ `increment`.
pub(crate) fn boxplus(pose: &Isometry3<f64>, increment: &Vector6<f64>) -> Isometry3<f64> {
    Isometry3::from_parts(
        (pose.translation.vector + increment.fixed_rows::<3>(0)).into(),
        UnitQuaternion::from_scaled_axis(increment.fixed_rows::<3>(3).into_owned()) * pose.rotation,
    )
}

/// `to` ⊟ `from`: the increment ξ for which `from` ⊞ ξ = `to`.
pub(crate) fn boxminus(to: &Isometry3<f64>, from: &Isometry3<f64>) -> Vector6<f64> {
    let v_m = to.translation.vector - from.translation.vector;
    let omega = (to.rotation * from.rotation.inverse()).scaled_axis();
    Vector6::new(v_m.x, v_m.y, v_m.z, omega.x, omega.y, omega.z)
}

/// The covariance of a pose with one σ in metres and one in radians.
pub(crate) fn even_covariance(sigmas: [f64; 2]) -> Matrix6<f64> {
    Matrix6::from_diagonal(&Vector6::from_fn(|axis, _| sigmas[axis / 3].powi(2)))
}

/// Covariance transform to a frame that is rigidly attached at `offset_m`, along the map's axes:
/// J Σ Jᵀ with the adjoint J = [I, -offset×; 0, I].
pub(crate) fn transform_covariance(
    covariance: &Matrix6<f64>,
    offset_m: &Vector3<f64>,
) -> Matrix6<f64> {
    let mut jacobian = Matrix6::identity();
    jacobian.fixed_view_mut::<3, 3>(0, 3).copy_from(&-offset_m.cross_matrix());
    let transformed = jacobian * covariance * jacobian.transpose();
    0.5 * (transformed + transformed.transpose())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_covariance_transform_follows_an_attached_frame() {
        let sensor = Isometry3::new(Vector3::new(5.0, -3.0, 1.0), Vector3::new(0.3, -0.2, 2.0));
        let mount = Isometry3::new(Vector3::new(-1.5, 0.4, -2.0), Vector3::new(0.0, 0.5, 0.1));
        let increment = Vector6::new(1.0, -2.0, 0.5, 3.0, 1.0, -2.0) * 1e-6;
        let moved = boxplus(&sensor, &increment);
        assert!((boxminus(&moved, &sensor) - increment).norm() < 1e-12);

        let seen = boxminus(&(moved * mount), &(sensor * mount));
        let offset_m = sensor.rotation * mount.translation.vector;
        let transformed = transform_covariance(&(increment * increment.transpose()), &offset_m);
        assert!((transformed - seen * seen.transpose()).norm() < 1e-4 * transformed.norm());
    }
}

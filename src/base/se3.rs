//! Pose maths on SE(3), in `f64`. Each 6-vector lists its translation first.
//!
//! A small motion is written in one of two ways:
//!
//! - A *twist* (ρ, φ) is in the moving body's frame, and is applied on the right: T·[`exp`]. The
//!   tracker's motion model uses it.
//! - An *increment* ξ = (v, ω) is along the map's axes, and rotates about the sensor: t ← t + v and
//!   R ← exp(ω×) R, written T ⊞ ξ ([`boxplus`]). Newton steps and every covariance use it, as ROS
//!   does.

use nalgebra::{Isometry3, Matrix6, UnitQuaternion, Vector3, Vector6};

/// Below this angle the closed forms cancel, and their Taylor limits are used.
const SMALL_ANGLE_RAD: f64 = 1e-3;

/// The exponential map: R = exp(φ×) and t = Vρ, where V = I + a φ× + b φ×², θ = |φ|,
/// a = (1 - cos θ) / θ² and b = (θ - sin θ) / θ³.
pub(crate) fn exp(rho_m: Vector3<f64>, phi: Vector3<f64>) -> Isometry3<f64> {
    let theta = phi.norm();
    let (a, b) = match theta < SMALL_ANGLE_RAD {
        true => (0.5, 1.0 / 6.0),
        false => ((1.0 - theta.cos()) / theta.powi(2), (theta - theta.sin()) / theta.powi(3)),
    };
    let crossed_m = phi.cross(&rho_m);
    let translation_m = rho_m + a * crossed_m + b * phi.cross(&crossed_m);
    Isometry3::from_parts(translation_m.into(), UnitQuaternion::from_scaled_axis(phi))
}

/// The logarithm (ρ, φ): ρ = V⁻¹t, where V⁻¹ = I - ½ φ× + c φ×² and c = (1 - ½θ cot ½θ) / θ².
pub(crate) fn log(pose: &Isometry3<f64>) -> (Vector3<f64>, Vector3<f64>) {
    let (t_m, phi) = (pose.translation.vector, pose.rotation.scaled_axis());
    let half = 0.5 * phi.norm();
    let c = match half < SMALL_ANGLE_RAD {
        true => 1.0 / 12.0,
        false => (1.0 - half / half.tan()) / phi.norm_squared(),
    };
    (t_m - 0.5 * phi.cross(&t_m) + c * phi.cross(&phi.cross(&t_m)), phi)
}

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
    use std::f64::consts::{FRAC_PI_2, PI};

    use super::*;

    #[test]
    fn a_constant_twist_follows_a_circle_and_log_inverts_exp() {
        let quarter = exp(Vector3::x() * 10.0 * PI, Vector3::z() * FRAC_PI_2);
        assert!((quarter.translation.vector - Vector3::new(20.0, 20.0, 0.0)).norm() < 1e-9);
        for scale in [0.0, 1e-4, 0.1, -0.1, 5.0] {
            let (rho_m, phi) = (Vector3::new(9.0, -2.0, 1.0), Vector3::new(0.1, -0.2, 0.5) * scale);
            let (read_m, read) = log(&exp(rho_m, phi));
            assert!((read_m - rho_m).norm() < 1e-9 && (read - phi).norm() < 1e-9, "{scale}");
        }
    }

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

//! The constant-velocity model: a twist, which the SE(3) exponential integrates.

use nalgebra::{Isometry3, Vector3};

use crate::base::se3;

/// No vehicle with a LiDAR is faster; such a figure comes from a wrong stamp or a wrong pose.
const MAX_SPEED_M_S: f64 = 120.0;
const MAX_TURN_RAD_S: f64 = 20.0;

/// A velocity in the moving body's own frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Twist {
    pub linear_m_s: Vector3<f64>,
    pub angular_rad_s: Vector3<f64>,
}

impl Twist {
    /// log(from⁻¹ · to) / `step_s`, if a vehicle could move so.
    pub fn log(from: &Isometry3<f64>, to: &Isometry3<f64>, step_s: f64) -> Option<Self> {
        let (rho_m, phi) = se3::log(&from.inv_mul(to));
        Self { linear_m_s: rho_m / step_s, angular_rad_s: phi / step_s }.if_possible()
    }

    pub fn if_possible(self) -> Option<Self> {
        (self.linear_m_s.norm() < MAX_SPEED_M_S && self.angular_rad_s.norm() < MAX_TURN_RAD_S)
            .then_some(self)
    }

    /// exp(`step_s` · twist), which is `before_from_after`.
    pub fn exp(&self, step_s: f64) -> Isometry3<f64> {
        se3::exp(self.linear_m_s * step_s, self.angular_rad_s * step_s)
    }

    /// This twist plus `share` times another.
    pub fn plus(&self, share: f64, other: &Self) -> Self {
        Self {
            linear_m_s: self.linear_m_s + share * other.linear_m_s,
            angular_rad_s: self.angular_rad_s + share * other.angular_rad_s,
        }
    }

    /// How fast, at most, it moves a point that is `range_m` away.
    pub fn speed_at_m_s(&self, range_m: f64) -> f64 {
        self.linear_m_s.norm() + range_m * self.angular_rad_s.norm()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_turn_is_a_circle_and_can_be_read_back() {
        let twist = Twist { linear_m_s: Vector3::x() * 10.0, angular_rad_s: Vector3::z() * 0.5 };
        let quarter = twist.exp(std::f64::consts::PI);
        assert!((quarter.translation.vector - Vector3::new(20.0, 20.0, 0.0)).norm() < 1e-9);
        for step_s in [1e-3, 0.1, -0.1, 5.0] {
            let read = Twist::log(&quarter, &(quarter * twist.exp(step_s)), step_s).unwrap();
            assert!(read.plus(-1.0, &twist).speed_at_m_s(1.0) < 1e-6, "{step_s}: {read:?}");
        }
        assert_eq!(Twist::log(&quarter, &quarter, 0.0), None);
    }
}

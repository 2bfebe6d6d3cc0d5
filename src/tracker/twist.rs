//! A steady motion: the screw that a body follows if its own velocity does not change.

use nalgebra::{Isometry3, UnitQuaternion, Vector3};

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
    /// The twist that leads from one pose to another in `step_s`, if a vehicle could have it.
    pub fn between(from: &Isometry3<f64>, to: &Isometry3<f64>, step_s: f64) -> Option<Self> {
        let motion = from.inv_mul(to);
        let (shift_m, turn) = (motion.translation.vector, motion.rotation.scaled_axis());
        let half = 0.5 * turn.norm();
        let bend =
            if half < 1e-3 { 1.0 / 12.0 } else { (1.0 - half / half.tan()) / turn.norm_squared() };
        let path_m =
            shift_m - 0.5 * turn.cross(&shift_m) + bend * turn.cross(&turn.cross(&shift_m));
        Self { linear_m_s: path_m / step_s, angular_rad_s: turn / step_s }.if_possible()
    }

    pub fn if_possible(self) -> Option<Self> {
        (self.linear_m_s.norm() < MAX_SPEED_M_S && self.angular_rad_s.norm() < MAX_TURN_RAD_S)
            .then_some(self)
    }

    /// `before_from_after`, for `step_s` of this motion.
    pub fn over(&self, step_s: f64) -> Isometry3<f64> {
        let (path_m, turn) = (self.linear_m_s * step_s, self.angular_rad_s * step_s);
        let angle = turn.norm();
        let (first, second) = match angle < 1e-3 {
            true => (0.5, 1.0 / 6.0),
            false => ((1.0 - angle.cos()) / angle.powi(2), (angle - angle.sin()) / angle.powi(3)),
        };
        let aside_m = turn.cross(&path_m);
        let shift_m = path_m + first * aside_m + second * turn.cross(&aside_m);
        Isometry3::from_parts(shift_m.into(), UnitQuaternion::from_scaled_axis(turn))
    }

    /// This twist and `share` of another.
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
        let quarter = twist.over(std::f64::consts::PI);
        assert!((quarter.translation.vector - Vector3::new(20.0, 20.0, 0.0)).norm() < 1e-9);
        for step_s in [1e-3, 0.1, -0.1, 5.0] {
            let read = Twist::between(&quarter, &(quarter * twist.over(step_s)), step_s).unwrap();
            assert!(read.plus(-1.0, &twist).speed_at_m_s(1.0) < 1e-6, "{step_s}: {read:?}");
        }
        assert_eq!(Twist::between(&quarter, &quarter, 0.0), None);
    }
}

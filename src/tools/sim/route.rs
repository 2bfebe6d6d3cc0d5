//! The path that the sensor takes, as a function of the distance along it.

use std::f64::consts::TAU;

use nalgebra::{Isometry3, Quaternion, Translation3, UnitQuaternion};

const STEP_M: f64 = 0.125;

/// A position on the ground and a heading.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub x: f64,
    pub y: f64,
    pub yaw: f64,
}

impl Place {
    /// Heading along x.
    pub fn at(x: f64, y: f64) -> Self {
        Self { x, y, yaw: 0.0 }
    }

    pub fn moved(self, ahead_m: f64, left_m: f64) -> Self {
        let (sin, cos) = libm::sincos(self.yaw);
        let x = self.x + cos * ahead_m - sin * left_m;
        Self { x, y: self.y + sin * ahead_m + cos * left_m, ..self }
    }

    /// How far `other` lies ahead and to the left.
    pub fn offset_m(self, other: Self) -> [f64; 2] {
        let ((sin, cos), x, y) = (libm::sincos(self.yaw), other.x - self.x, other.y - self.y);
        [cos * x + sin * y, cos * y - sin * x]
    }

    pub fn distance_m(self, other: Self) -> f64 {
        libm::hypot(other.x - self.x, other.y - self.y)
    }

    pub fn turned(self, angle: f64) -> Self {
        Self { yaw: self.yaw + angle, ..self }
    }
}

/// Places `STEP_M` apart, from the origin along x. Beyond its ends a route goes straight on.
#[derive(Clone, Debug)]
pub(super) struct Route(Vec<Place>);

impl Route {
    /// Joins legs of (length in metres, turn in degrees). Curvature rises and falls as a raised
    /// cosine, as when a driver turns the wheel, and peaks at twice its mean.
    pub fn new(legs: &[(f64, f64)]) -> Self {
        let mut here = Place::default();
        let mut places = vec![here];
        for &(length_m, turn_deg) in legs {
            let (steps, first_yaw) = ((length_m / STEP_M).round() as usize, here.yaw);
            for step in 1..=steps {
                let share = step as f64 / steps as f64;
                let eased = share - libm::sin(TAU * share) / TAU;
                let half_turn = (first_yaw + turn_deg.to_radians() * eased - here.yaw) / 2.0;
                here = here.turned(half_turn).moved(STEP_M, 0.0).turned(half_turn);
                places.push(here);
            }
        }
        Self(places)
    }

    pub fn length_m(&self) -> f64 {
        (self.0.len() - 1) as f64 * STEP_M
    }

    pub fn place_at(&self, distance_m: f64) -> Place {
        let inside_m = distance_m.clamp(0.0, self.length_m());
        let index = ((inside_m / STEP_M) as usize).min(self.0.len() - 2);
        let (from, to, share) =
            (self.0[index], self.0[index + 1], inside_m / STEP_M - index as f64);
        let mix = |a: f64, b: f64| a + (b - a) * share;
        let place =
            Place { x: mix(from.x, to.x), y: mix(from.y, to.y), yaw: mix(from.yaw, to.yaw) };
        place.moved(distance_m - inside_m, 0.0)
    }

    /// The place, with a suspension's sway so that all six degrees of freedom move.
    pub fn pose_at(&self, distance_m: f64) -> Isometry3<f64> {
        let place = self.place_at(distance_m);
        let sway =
            |amplitude: f64, period_m: f64| amplitude * libm::sin(TAU * distance_m / period_m);
        let rotation =
            about(2, place.yaw) * about(1, sway(0.006, 43.0)) * about(0, sway(0.01, 61.0));
        Isometry3::from_parts(Translation3::new(place.x, place.y, sway(0.03, 37.0)), rotation)
    }
}

/// A rotation about x (0), y (1) or z (2).
pub(super) fn about(axis: usize, angle: f64) -> UnitQuaternion<f64> {
    let (sin, cos) = libm::sincos(angle / 2.0);
    let mut quaternion = Quaternion::new(cos, 0.0, 0.0, 0.0);
    quaternion.coords[axis] = sin;
    UnitQuaternion::new_unchecked(quaternion)
}

//! The process model: one short step of the state, its Jacobian F and its noise Q.
//!
//! ```text
//! turn       w = gyro − bg,  or the odometry's,  or ω as it decays     R′ = R exp(w dt)
//! travel     by the accelerometer: a = R½ (f − ba) + g                 p′ = p + R v dt + ½ a dt²
//!                                                                      v′ = R′ᵀ (R v + a dt)
//!            by odometry Δp:                                           p′ = p + (1 + s) R Δp
//!            by the motion model, where v follows yaw but not tilt:    p′ = p + R½ v½ dt
//!                                                                      v′ = exp(−w_tilt dt) v
//! ```
//!
//! R½ and v½ are those in the middle of the step. dt may be negative.

use nalgebra::{Isometry3, Matrix3, SMatrix, UnitQuaternion, Vector3};

use super::state::*;
use crate::tracker::noise::Noise;
use crate::tracker::sensors::{Increment, Reading};

/// With no sensor, a turn dies away with this time constant, and a roll or a pitch with the second.
const YAW_DECAY_S: f64 = 2.0;
const TILT_DECAY_S: f64 = 0.3;
/// At speed, turning is limited by its lateral acceleration, which walks this many times as fast as
/// the speed.
const LATERAL_SHARE: f64 = 2.0;
/// Slopes make the vertical velocity walk by this share of the speed.
const SLOPE_SHARE: f64 = 0.01;
/// A vehicle on wheels rolls and pitches this share as much as a sensor in the hand.
const WHEELED_SHARE: f64 = 0.25;
/// The gyroscope's noise grows by this share of its reading, for errors of scale, axes and timing.
const GYRO_SHARE: f64 = 0.005;
/// The walk of a standing vehicle's odometry in a second, as that of this many metres.
const STANDING_M: f64 = 0.1;
/// The walk of the odometry's scale in a metre, as a share of its error at the start.
const SCALE_WALK: f64 = 0.002;
/// A velocity that is measured holds for about this long.
const HOLD_S: f64 = 0.1;

#[derive(Clone, Copy, Debug)]
pub(super) enum Turn {
    Gyro(Reading),
    Odometry(Increment),
    Model,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Travel {
    Accelerometer(Reading),
    Odometry(Increment),
    Model,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub step_s: f64,
    pub turn: Turn,
    pub travel: Travel,
    /// The factor on the motion model's spectral densities.
    pub agitation: f64,
    /// The map's z along the body's axes, which tells yaw from tilt.
    pub up: Vector3<f64>,
}

impl Step {
    /// `vertical` along `up`, and `level` across it.
    fn by_axis(&self, vertical: f64, level: f64) -> Matrix3<f64> {
        Matrix3::identity() * level + (vertical - level) * self.up * self.up.transpose()
    }

    /// Projects a rate onto roll and pitch.
    fn tilt(&self) -> Matrix3<f64> {
        self.by_axis(0.0, 1.0)
    }

    /// The share of the rate that is left after `share` of the step.
    fn decay(&self, share: f64) -> Matrix3<f64> {
        let left = |decay_s: f64| (-share * self.step_s.abs() / decay_s).exp();
        self.by_axis(left(YAW_DECAY_S), left(TILT_DECAY_S))
    }

    /// w
    fn mean_rate_rad_s(&self, state: &State) -> Vector3<f64> {
        match self.turn {
            Turn::Gyro(rate) => rate.value - state.gyro_bias_rad_s,
            Turn::Odometry(it) => it.before_from_after.rotation.scaled_axis() / self.step_s,
            Turn::Model => self.decay(0.5) * state.rate_rad_s,
        }
    }

    pub fn apply(&self, state: &State) -> State {
        let (dt, rate_rad_s) = (self.step_s, self.mean_rate_rad_s(state));
        let half_turn = UnitQuaternion::from_scaled_axis(0.5 * dt * rate_rad_s);
        let before = state.map_from_body.rotation;
        let (middle, after) = (before * half_turn, before * half_turn * half_turn);
        let (moved_m, velocity_m_s) = match self.travel {
            Travel::Accelerometer(force) => {
                let gravity = state.gravity_m_s2.push(-GRAVITY_M_S2);
                let gained =
                    (middle * (force.value - state.accelerometer_bias_m_s2) + gravity) * dt;
                let velocity = before * state.velocity_m_s;
                ((velocity + 0.5 * gained) * dt, after.inverse() * (velocity + gained))
            }
            Travel::Odometry(it) => {
                let moved_m = it.before_from_after.translation.vector * (1.0 + state.scale_error);
                (before * moved_m, half_turn.inverse() * moved_m / dt)
            }
            Travel::Model => {
                let back = UnitQuaternion::from_scaled_axis(self.tilt() * rate_rad_s * (-0.5 * dt));
                (middle * (back * state.velocity_m_s) * dt, back * back * state.velocity_m_s)
            }
        };
        let position_m = state.map_from_body.translation.vector + moved_m;
        State {
            map_from_body: Isometry3::from_parts(
                position_m.into(),
                UnitQuaternion::new_normalize(*after),
            ),
            velocity_m_s,
            rate_rad_s: match self.turn {
                Turn::Model => self.decay(1.0) * state.rate_rad_s,
                _ => rate_rad_s,
            },
            ..*state
        }
    }

    /// F, from the state `before` to that `after`, to first order in the step's turn.
    pub fn jacobian(&self, before: &State, after: &State) -> Square {
        let (dt, identity) = (self.step_s, Matrix3::identity());
        let (r0, r1) = (before.rotation(), after.rotation());
        let (middle, mut f) = (0.5 * (r0 + r1), Square::identity());
        let moved_m =
            after.map_from_body.translation.vector - before.map_from_body.translation.vector;

        // W = ∂w/∂x
        let mut w = SMatrix::<f64, 3, STATES>::zeros();
        match self.turn {
            Turn::Gyro(_) => add_block(&mut w, (0, GYRO_BIAS), -identity),
            Turn::Odometry(_) => {}
            Turn::Model => add_block(&mut w, (0, RATE), self.decay(0.5)),
        }
        let mut through_rate = |row: usize, by: Matrix3<f64>| {
            let mut rows = f.fixed_rows_mut::<3>(row);
            rows += by * w;
        };
        through_rate(ROTATION, middle * dt);
        let crossed = after.velocity_m_s.cross_matrix();
        match self.travel {
            Travel::Accelerometer(force) => {
                let force = force.value - before.accelerometer_bias_m_s2;
                through_rate(VELOCITY, (crossed - 0.5 * dt * force.cross_matrix()) * dt);
                let gravity = before.gravity_m_s2.push(-GRAVITY_M_S2);
                let half_dt2 = 0.5 * dt * dt;
                add_block(
                    &mut f,
                    (POSITION, ROTATION),
                    (gravity * half_dt2 - moved_m).cross_matrix(),
                );
                add_block(&mut f, (POSITION, VELOCITY), r0 * dt);
                add_block(&mut f, (POSITION, ACCELEROMETER_BIAS), -middle * half_dt2);
                add_block(
                    &mut f,
                    (VELOCITY, ROTATION),
                    r1.transpose() * gravity.cross_matrix() * dt,
                );
                add_block(&mut f, (VELOCITY, VELOCITY), r1.transpose() * r0 - identity);
                add_block(&mut f, (VELOCITY, ACCELEROMETER_BIAS), -r1.transpose() * middle * dt);
                for (row, by) in [(POSITION, identity * half_dt2), (VELOCITY, r1.transpose() * dt)]
                {
                    f.fixed_view_mut::<3, 2>(row, GRAVITY).copy_from(&by.fixed_columns::<2>(0));
                }
            }
            Travel::Odometry(_) => {
                through_rate(VELOCITY, 0.5 * dt * crossed);
                add_block(&mut f, (POSITION, ROTATION), -moved_m.cross_matrix());
                add_block(&mut f, (VELOCITY, VELOCITY), -identity);
                for (row, scaled) in [(POSITION, moved_m), (VELOCITY, after.velocity_m_s)] {
                    let unscaled = scaled / (1.0 + before.scale_error);
                    f.fixed_view_mut::<3, 1>(row, SCALE).copy_from(&unscaled);
                }
            }
            Travel::Model => {
                let tilted = (self.tilt() * self.mean_rate_rad_s(before) * dt).cross_matrix();
                through_rate(
                    POSITION,
                    -0.5 * dt * dt * middle * crossed * (identity - self.tilt()),
                );
                through_rate(VELOCITY, dt * crossed * self.tilt());
                add_block(&mut f, (POSITION, ROTATION), -moved_m.cross_matrix());
                add_block(&mut f, (POSITION, VELOCITY), middle * (identity - 0.5 * tilted) * dt);
                add_block(&mut f, (VELOCITY, VELOCITY), 0.5 * tilted * tilted - tilted);
            }
        }
        f.fixed_rows_mut::<3>(RATE).copy_from(&w);
        if let Turn::Model = self.turn {
            f.fixed_view_mut::<3, 3>(RATE, RATE).copy_from(&self.decay(1.0));
        }
        f
    }

    /// The motion model's spectral densities of the linear and the angular acceleration.
    pub fn densities(&self, state: &State, noise: &Noise) -> [Matrix3<f64>; 2] {
        let lateral = LATERAL_SHARE * noise.acceleration_m_s2;
        let turning = state.velocity_m_s.norm() * noise.yaw_acceleration_rad_s2;
        let agility = lateral.powi(2) / (lateral.powi(2) + turning.powi(2)).max(f64::MIN_POSITIVE);
        let (yaw, tilt) = (noise.yaw_acceleration_rad_s2, noise.tilt_acceleration_rad_s2);
        [
            self.by_axis(
                noise.vertical_acceleration_m_s2.powi(2)
                    + SLOPE_SHARE.powi(2) * state.velocity_m_s.norm_squared(),
                noise.acceleration_m_s2.powi(2),
            ),
            self.by_axis(yaw.powi(2), tilt.powi(2)) * agility,
        ]
        .map(|density| density * self.agitation)
    }

    /// Q
    pub fn noise(&self, after: &State, noise: &Noise) -> Square {
        let (dt, r, mut q) = (self.step_s.abs(), after.rotation(), Square::zeros());
        let [linear, angular] = self.densities(after, noise);
        let even = |sigma: f64| Matrix3::identity() * sigma * sigma;
        let stated = Matrix3::from_diagonal;
        let distance_m = after.velocity_m_s.norm() * dt;
        // White noise on a velocity's derivative, and what it does to the pose.
        let integrated = |q: &mut Square, pose: usize, density: Matrix3<f64>| {
            let (velocity, shared) = (pose + VELOCITY, r * density * (0.5 * dt * self.step_s));
            add_block(q, (pose, pose), r * density * r.transpose() * (dt.powi(3) / 3.0));
            add_block(q, (pose, velocity), shared);
            add_block(q, (velocity, pose), shared.transpose());
            add_block(q, (velocity, velocity), density * dt);
        };
        // A measured motion with this covariance, whose velocity may have changed since.
        let measured = |q: &mut Square, pose: usize, covariance: Matrix3<f64>, changed| {
            add_block(q, (pose, pose), r * covariance * r.transpose());
            add_block(q, (pose + VELOCITY, pose + VELOCITY), covariance / (dt * HOLD_S) + changed);
        };
        match self.turn {
            Turn::Gyro(rate) => {
                let density = even(noise.gyro_rad_s) + even(GYRO_SHARE * rate.value.norm());
                measured(
                    &mut q,
                    ROTATION,
                    (density + stated(&rate.density)) * dt,
                    angular * dt / 3.0,
                );
            }
            Turn::Odometry(it) => {
                let way = distance_m + after.rate_rad_s.norm() * dt + STANDING_M * dt;
                // Wheels do not feel roll and pitch.
                let tilt = self.tilt() * angular * (WHEELED_SHARE * TILT_DECAY_S).powi(2);
                let density = stated(&it.density.fixed_rows::<3>(3).into()) + tilt;
                let covariance = even(noise.odometry_rad) * way + density * dt;
                measured(&mut q, ROTATION, covariance, angular * it.gap_s.min(YAW_DECAY_S) / 3.0);
            }
            Turn::Model => integrated(&mut q, ROTATION, angular),
        }
        match self.travel {
            Travel::Accelerometer(force) => integrated(
                &mut q,
                POSITION,
                even(noise.accelerometer_m_s2) + stated(&force.density),
            ),
            Travel::Odometry(it) => measured(
                &mut q,
                POSITION,
                odometry_covariance(&it, dt, noise),
                linear * it.gap_s / 3.0,
            ),
            Travel::Model => {
                let mut unfollowed = Square::identity();
                let by_tilt = after.velocity_m_s.cross_matrix() * self.tilt() * r.transpose();
                add_block(&mut unfollowed, (VELOCITY, ROTATION), by_tilt);
                q = unfollowed * q * unfollowed.transpose();
                integrated(&mut q, POSITION, linear);
            }
        }
        add_block(&mut q, (GYRO_BIAS, GYRO_BIAS), even(noise.gyro_bias_walk_rad_s2) * dt);
        let bias = ACCELEROMETER_BIAS;
        add_block(&mut q, (bias, bias), even(noise.accelerometer_bias_walk_m_s3) * dt);
        q[(SCALE, SCALE)] = (SCALE_WALK * noise.odometry_scale).powi(2) * distance_m;
        q
    }
}

/// Of an increment's translation, along the body's axes.
pub(super) fn odometry_covariance(it: &Increment, span_s: f64, noise: &Noise) -> Matrix3<f64> {
    let way_m = it.before_from_after.translation.vector.norm() + STANDING_M * span_s;
    Matrix3::from_diagonal(
        &(it.density.xyz() * span_s).add_scalar(noise.odometry_m.powi(2) * way_m),
    )
}

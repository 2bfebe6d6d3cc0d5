//! Prediction: carries the filter through time, on the best sensors that cover each step.

use nalgebra::{Isometry3, Matrix3, Matrix6, Vector3};

use super::process::{Step, Travel, Turn, odometry_covariance};
use super::state::*;
use super::{Filter, Model};
use crate::base::se3::transform_covariance;
use crate::tracker::sensors::Fix;

/// Odometry that corrects an accelerometer does so this often, and the motion model steps as far.
const STRIDE_S: f64 = 0.1;
/// A step on measured motion.
const STEP_S: f64 = 0.025;
const MAX_STEPS: usize = 8;
/// A longer gap takes longer strides, and a very long one is cut: nothing is known after it anyway.
const MAX_STRIDES: f64 = 200.0;
const MAX_GAP_S: f64 = 1e4;
/// The accelerometer gives way to odometry while the speed has a greater σ.
const KNOWN_SPEED_M_S: f64 = 1.5;
/// Beyond the range of common IMUs: 2,000°/s and 16 g.
const MAX_RATE_RAD_S: f64 = 40.0;
const MAX_FORCE_M_S2: f64 = 160.0;
/// Entering a lift, and waiting for it to move, takes about this long.
const BOARDING_S: f64 = 10.0;
/// A change of velocity by more than this many σ is not the vehicle's.
const IMPLAUSIBLE_SIGMAS: f64 = 3.0;

/// Where a state goes in some time, with the Jacobian Φ and the noise that is added.
pub(super) struct Transition {
    pub state: State,
    pub jacobian: Square,
    pub noise: Square,
}

/// How many pieces of at most `piece_s` an interval needs, but for the rounding of stamps.
fn pieces(span_s: f64, piece_s: f64) -> usize {
    (span_s.abs() / piece_s - 1e-3).ceil().max(0.0) as usize
}

impl Filter {
    /// The step from `from_s`, on the best sensors that cover it.
    fn step(&self, state: &State, from_s: f64, step_s: f64, model: &Model<'_>) -> Step {
        let (aids, to_s) = (model.aids, from_s + step_s);
        let odometry = aids.odometry.and_then(|it| it.increment(from_s, to_s));
        let rate = aids
            .gyro
            .and_then(|it| it.mean_rate(from_s, to_s))
            .filter(|it| it.value.norm() < MAX_RATE_RAD_S);
        let speed_variance = self.covariance.diagonal().fixed_rows::<3>(VELOCITY).max();
        let is_speed_known = speed_variance < KNOWN_SPEED_M_S.powi(2);
        let force = (aids.accelerometer.filter(|_| is_speed_known || odometry.is_none()))
            .and_then(|it| it.mean_force(from_s, to_s))
            .filter(|it| it.value.norm() < MAX_FORCE_M_S2);
        let travel = force.map(Travel::Accelerometer).or(odometry.map(Travel::Odometry));
        Step {
            step_s,
            turn: rate.map(Turn::Gyro).or(odometry.map(Turn::Odometry)).unwrap_or(Turn::Model),
            travel: travel.unwrap_or(Travel::Model),
            agitation: self.agitation,
            up: state.map_from_body.rotation.inverse() * Vector3::z(),
        }
    }

    /// Takes `state` from `from_s` through `span_s`, and shows each step with the states about it.
    fn integrate(
        &self,
        mut state: State,
        (from_s, span_s): (f64, f64),
        model: &Model<'_>,
        mut on_step: impl FnMut(&Step, &State, &State),
    ) -> State {
        let count =
            pieces(span_s, if model.aids.has_motion() { STEP_S } else { STRIDE_S }).min(MAX_STEPS);
        for index in 0..count {
            let step_s = span_s / count as f64;
            let step = self.step(&state, from_s + index as f64 * step_s, step_s, model);
            let after = step.apply(&state);
            on_step(&step, &state, &after);
            state = after;
        }
        state
    }

    /// The pose `ahead_s` from now, which is within a sweep or so.
    pub fn pose_ahead(&self, ahead_s: f64, model: &Model<'_>) -> Isometry3<f64> {
        let state = self.integrate(self.state, (self.time_s, ahead_s), model, |_, _, _| ());
        model.flattened(&state.map_from_body)
    }

    /// The motion from the middle of a sweep with that [`span_s`](super::Observation::span_s) to its end.
    pub fn half_sweep(&self, [middle_s, half_s]: [f64; 2], model: &Model<'_>) -> Isometry3<f64> {
        self.pose_ahead(middle_s, model).inv_mul(&self.pose_ahead(middle_s + half_s, model))
    }

    /// The transition, and its steps.
    fn chain(&self, state: State, span: (f64, f64), model: &Model<'_>) -> (Transition, Vec<Step>) {
        let (mut jacobian, mut noise, mut steps) =
            (Square::identity(), Square::zeros(), Vec::new());
        let state = self.integrate(state, span, model, |step, before, after| {
            let (f, q) = (step.jacobian(before, after), step.noise(after, model.noise));
            (jacobian, noise) = if steps.is_empty() {
                (f, q)
            } else {
                (f * jacobian, f * noise * f.transpose() + q)
            };
            steps.push(*step);
        });
        (Transition { state, jacobian, noise }, steps)
    }

    /// Of `state`, from `from_s` through a short `span_s`.
    pub(super) fn transition(
        &self,
        state: State,
        span: (f64, f64),
        model: &Model<'_>,
    ) -> Transition {
        let (mut transition, steps) = self.chain(state, span, model);
        if let Some(step) = steps.last() {
            transition.noise += interpolation_noise(step, &state, span.0 + span.1, model);
        }
        transition
    }

    /// Moves to `time_s`, and takes in the fixes on the way.
    pub fn predict(&mut self, time_s: f64, model: &Model<'_>) {
        let fixes = model.aids.fixes.filter(|_| self.is_anchored);
        for (fix_s, fix) in
            fixes.into_iter().flat_map(|it| it.between(self.time_s, time_s)).collect::<Vec<_>>()
        {
            self.propagate(*fix_s, model);
            self.update_with_fix(fix, model);
        }
        self.propagate(time_s, model);
        if model.plane.is_some() {
            self.keep_to_plane(model);
        }
    }

    /// Moves as LiDAR odometry's filter has from `before` to `after`, with that much `drift`, and takes
    /// in the fixes on the way.
    pub fn carry(&mut self, [before, after]: [&Self; 2], drift: &Matrix6<f64>, model: &Model<'_>) {
        let (from_s, pose) = (self.time_s, self.state.map_from_body);
        let way = before.state.map_from_body.inv_mul(&after.state.map_from_body);
        let lever_m = pose.rotation * way.translation.vector;
        let of_pose = transform_covariance(&self.pose_covariance(), &lever_m) + drift;
        let mut carried = after.clone();
        carried.release(model.flattened(&(pose * way)), &of_pose);
        let partial_s = self.partial_s + (after.time_s - from_s).abs();
        let Self { is_anchored, fix_s, fix_distances, .. } = *self;
        *self = Self { is_anchored, partial_s, fix_s, fix_distances, ..carried };
        let velocity_m_s = (self.state.map_from_body.rotation * self.state.velocity_m_s).xy();
        for (fix_s, fix) in model.aids.fixes.iter().flat_map(|it| it.between(from_s, after.time_s))
        {
            let position_m = fix.position_m + velocity_m_s * (after.time_s - fix_s);
            self.update_with_fix(&Fix { position_m, ..*fix }, model);
        }
    }

    fn propagate(&mut self, time_s: f64, model: &Model<'_>) {
        let (from_s, span_s) = (self.time_s, (time_s - self.time_s).clamp(-MAX_GAP_S, MAX_GAP_S));
        let strides = pieces(span_s, STRIDE_S.max(span_s.abs() / MAX_STRIDES));
        let (before, stride_s) = (self.state, span_s / strides as f64);
        let (mut last, mut doubt) = (None, Matrix3::zeros());
        for index in 0..strides {
            let (span, start) = ((from_s + index as f64 * stride_s, stride_s), self.state);
            let (Transition { state, jacobian, noise }, steps) = self.chain(start, span, model);
            let speed_variance = self.covariance.fixed_view::<3, 3>(VELOCITY, VELOCITY).trace();
            self.state = state;
            self.covariance = jacobian * self.covariance * jacobian.transpose() + noise;
            if steps.iter().all(|step| matches!(step.travel, Travel::Accelerometer(_))) {
                self.correct_by_odometry(&start, span, model);
            }
            last = steps.last().copied();
            // Odometry that spans a step of the clock has the right distance, and the wrong speed.
            if let Some(Step { travel: Travel::Odometry(it), .. }) = last
                && it.gap_s > 2.0 * STEP_S
            {
                let change_m_s = state.velocity_m_s - start.velocity_m_s;
                let expected = speed_variance + model.noise.acceleration_m_s2.powi(2) * it.gap_s;
                if change_m_s.norm_squared() > IMPLAUSIBLE_SIGMAS.powi(2) * expected {
                    doubt = change_m_s * change_m_s.transpose();
                }
                add_block(&mut self.covariance, (VELOCITY, VELOCITY), doubt);
            }
        }
        if let Some(step) = last {
            self.covariance += interpolation_noise(&step, &before, from_s, model)
                + interpolation_noise(&step, &self.state, time_s, model);
        }
        // Wheels do not feel a lift, and they would overrule an accelerometer that did.
        let ridden_m = |for_s: f64| {
            model.noise.lift_speed_m_s * for_s.powi(3) / (for_s.powi(2) + BOARDING_S.powi(2))
        };
        let unheld_s = self.unheld_s + span_s.abs();
        self.covariance[(2, 2)] += ridden_m(unheld_s).powi(2) - ridden_m(self.unheld_s).powi(2);
        (self.time_s, self.unheld_s) = (time_s, unheld_s);
        self.unmatched_s += span_s.abs();
        self.partial_s += span_s.abs();
    }

    /// Compares the accelerometer's travel since `start` with the odometry's.
    fn correct_by_odometry(
        &mut self,
        start: &State,
        (from_s, span_s): (f64, f64),
        model: &Model<'_>,
    ) {
        let Some(it) = model.aids.odometry.and_then(|it| it.increment(from_s, from_s + span_s))
        else {
            return;
        };
        let reported_m = it.before_from_after.translation.vector;
        let moved_m = start.map_from_body.inv_mul(&self.state.map_from_body).translation.vector;
        let mut h = nalgebra::SMatrix::<f64, 3, STATES>::zeros();
        add_block(&mut h, (0, VELOCITY), Matrix3::identity() * span_s);
        h.set_column(SCALE, &-reported_m);
        // Between samples that are far apart, only the mean velocity is known.
        let unknown =
            (model.noise.acceleration_m_s2 * span_s).powi(2) * (it.gap_s - span_s.abs()).max(0.0);
        let noise =
            odometry_covariance(&it, span_s.abs(), model.noise) + Matrix3::identity() * unknown;
        self.update_with_travel(
            &(reported_m * (1.0 + self.state.scale_error) - moved_m),
            &h,
            &noise,
        );
    }
}

/// The error of a pose at `time_s`, where a `step` interpolates between samples of odometry.
fn interpolation_noise(step: &Step, state: &State, time_s: f64, model: &Model<'_>) -> Square {
    let (mut noise, r) = (Square::zeros(), state.rotation());
    let by_s3 = model.aids.odometry.map_or(0.0, |it| it.interpolation_s3(time_s));
    let [linear, angular] =
        step.densities(state, model.noise).map(|it| r * it * r.transpose() * by_s3);
    if let Travel::Odometry(_) = step.travel {
        add_block(&mut noise, (POSITION, POSITION), linear);
    }
    if let Turn::Odometry(_) = step.turn {
        add_block(&mut noise, (ROTATION, ROTATION), angular);
    }
    noise
}

//! The error-state Kalman filter (Solà 2017): [`state`], [`process`] model, prediction and updates.

mod predict;
mod process;
pub(super) mod state;
#[cfg(test)]
mod tests;
mod update;

use nalgebra::{Isometry3, Matrix3, Matrix6, Vector3};

use super::noise::Noise;
use super::sensors::Aids;
use crate::base::se3::{boxminus, boxplus};
use state::*;
pub(super) use update::{Expectation, Observation, SLACK};

/// The σ of the rate of turn at the start.
const START_RATE_RAD_S: f64 = 0.5;
/// The σ of the vertical speed at the start, as a share of the level one.
const START_CLIMB: f64 = 0.1;

/// What the filter runs on.
#[derive(Clone, Copy)]
pub(super) struct Model<'a> {
    pub noise: &'a Noise,
    pub aids: Aids<'a>,
    /// In the body's frame.
    pub antenna_m: Vector3<f64>,
    /// A pose whose z, roll and pitch a planar vehicle keeps.
    pub plane: Option<Isometry3<f64>>,
}

impl Model<'_> {
    /// The same with no sensor of motion.
    pub fn unaided(&self) -> Self {
        Self { aids: Aids { fixes: self.aids.fixes, ..Aids::default() }, ..*self }
    }

    /// `pose`, put on the plane if there is one.
    fn flattened(&self, pose: &Isometry3<f64>) -> Isometry3<f64> {
        let Some(plane) = &self.plane else { return *pose };
        let mut moved = boxminus(pose, plane);
        let turn = pose.rotation * plane.rotation.inverse();
        moved.fixed_rows_mut::<3>(2).fill(0.0);
        moved[5] = 2.0 * turn.k.atan2(turn.w);
        boxplus(plane, &moved)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Filter {
    pub time_s: f64,
    pub state: State,
    pub covariance: Square,
    /// Whether a scan has given the pose. Until then it is a guess, which may be far off.
    pub is_anchored: bool,
    /// Whether two scans have, and so the speed.
    pub is_speed_matched: bool,
    /// Since the last match that held every direction.
    pub partial_s: f64,
    /// Since the last match, and since the last that held the height.
    unmatched_s: f64,
    unheld_s: f64,
    /// The factor on the motion model's spectral densities.
    agitation: f64,
    /// When the last fix came, and the squared Mahalanobis distances of the last three.
    fix_s: f64,
    fix_distances: [f64; 3],
}

impl Filter {
    /// At a guess, with nothing known of the motion.
    pub fn new(map_from_body: Isometry3<f64>, of_pose: &Matrix6<f64>, noise: &Noise) -> Self {
        let state = State { map_from_body, ..State::default() };
        let mut covariance = Square::zeros();
        covariance.fixed_view_mut::<6, 6>(POSITION, POSITION).copy_from(of_pose);
        let speeds = Vector3::new(1.0, 1.0, START_CLIMB) * noise.start_speed_m_s;
        let along_body = state.rotation().transpose() * Matrix3::from_diagonal(&speeds);
        add_block(&mut covariance, (VELOCITY, VELOCITY), along_body * along_body.transpose());
        for (states, sigma) in [
            (RATE..GYRO_BIAS, START_RATE_RAD_S),
            (GYRO_BIAS..ACCELEROMETER_BIAS, noise.gyro_bias_rad_s),
            (ACCELEROMETER_BIAS..GRAVITY, noise.accelerometer_bias_m_s2),
            (GRAVITY..SCALE, noise.map_tilt_rad * GRAVITY_M_S2),
            (SCALE..STATES, noise.odometry_scale),
        ] {
            states.for_each(|index| covariance[(index, index)] = sigma * sigma);
        }
        Self {
            time_s: 0.0,
            state,
            covariance,
            is_anchored: false,
            is_speed_matched: false,
            partial_s: f64::INFINITY,
            unmatched_s: 0.0,
            unheld_s: 0.0,
            agitation: 1.0,
            fix_s: f64::NEG_INFINITY,
            fix_distances: [0.0; 3],
        }
    }

    pub fn pose_covariance(&self) -> Matrix6<f64> {
        self.covariance.fixed_view::<6, 6>(POSITION, POSITION).into()
    }

    /// Forgets how the pose was come by, and takes a guess for it.
    pub fn release(&mut self, map_from_body: Isometry3<f64>, of_pose: &Matrix6<f64>) {
        (self.state.map_from_body, self.is_anchored) = (map_from_body, false);
        self.fix_distances = [0.0; 3];
        self.covariance.fixed_rows_mut::<6>(POSITION).fill(0.0);
        self.covariance.fixed_columns_mut::<6>(POSITION).fill(0.0);
        self.covariance.fixed_view_mut::<6, 6>(POSITION, POSITION).copy_from(of_pose);
    }

    /// A local map is wherever its last scan was put, so along the `free` directions too.
    pub fn anchor(&mut self, free: &Matrix6<f64>) {
        let mut held = Square::identity();
        held.fixed_view_mut::<6, 6>(POSITION, POSITION).copy_from(&(Matrix6::identity() - free));
        self.covariance = held * self.covariance * held.transpose();
    }

    /// A vehicle that has been moved may have any speed.
    pub fn doubt_speed(&mut self, noise: &Noise) {
        let start = Self::new(self.state.map_from_body, &Matrix6::zeros(), noise).covariance;
        let mut of_twist = self.covariance.fixed_view_mut::<6, 6>(VELOCITY, VELOCITY);
        of_twist += start.fixed_view::<6, 6>(VELOCITY, VELOCITY);
        (self.is_speed_matched, self.partial_s) = (false, f64::INFINITY);
    }

    /// Widens the covariance to take in another filter's pose and velocity.
    pub fn absorb(&mut self, other: &Self) {
        let mut offset = other.state.minus(&self.state);
        offset.rows_range_mut(GYRO_BIAS..).fill(0.0);
        self.covariance += 0.25 * offset * offset.transpose();
    }

    /// The time that has passed is uncertain by `sigma_s`, and so is the way that was made in it.
    pub fn doubt_time(&mut self, sigma_s: f64) {
        let way_m = self.state.map_from_body.rotation * self.state.velocity_m_s * sigma_s;
        add_block(&mut self.covariance, (POSITION, POSITION), way_m * way_m.transpose());
    }
}

/// The greatest σ of a pose's position, and of its rotation: by λ ≈ ‖A⁴‖^¼, which is at most 7% over.
pub(super) fn sigmas(covariance: &Matrix6<f64>) -> [f64; 2] {
    [POSITION, ROTATION].map(|first| {
        let block = covariance.fixed_view::<3, 3>(first, first);
        let squared = block * block;
        (squared * squared).norm().powf(0.125)
    })
}

/// Whether those are within `limits`.
pub(super) fn is_under(covariance: &Matrix6<f64>, limits: [f64; 2]) -> bool {
    sigmas(covariance).iter().zip(limits).all(|(sigma, most)| *sigma <= most)
}

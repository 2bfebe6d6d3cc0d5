//! The measurement updates: by a match, a fix, a measured velocity and the plane.

use nalgebra::{Isometry3, Matrix2, Matrix3, Matrix6, SMatrix, SVector, Vector3, Vector6};

use super::state::*;
use super::{Filter, Model};
use crate::base::se3::{boxminus, even_covariance};
use crate::tracker::sensors::Fix;

/// The squared Mahalanobis distance beyond which a sample is wild, and a match shows that the
/// prediction was too sure. One right value of six axes in a thousand lies beyond it.
const GATE: f64 = 22.5;
/// Added to the σ of an innovation, for the error of the map itself.
pub(crate) const SLACK: [f64; 2] = [0.1, 0.02];
/// A match beyond the gate multiplies the motion model's noise by at most the first, and up to the second.
/// Any other multiplies it by the third.
const MAX_GROWTH: f64 = 10.0;
const MAX_AGITATION: f64 = 1000.0;
const CALMING: f64 = 0.9;
/// The errors of fixes are alike for about this long, so frequent ones do not average out.
const FIX_CORRELATION_S: f64 = 10.0;
/// Fixes say nothing of a track once the last is this old.
const FIX_LIFE_S: f64 = 5.0;
/// A wrong motion during a sweep moves its match by about this share of the error at its ends.
const SKEW_SHARE: f64 = 0.3;
/// The σ that a guess has in the directions that its first match holds, in metres and radians.
const UNANCHORED: [f64; 2] = [30.0, 1.0];
/// The σ of a planar vehicle's z, roll and pitch.
const PLANE_SIGMA: f64 = 1e-5;
/// A velocity is not taken from two matches that are closer than this.
const LEAST_INTERVAL_S: f64 = 0.05;

type Rows<const N: usize> = SMatrix<f64, N, STATES>;

/// A match, as the body's pose at the middle of the sweep.
#[derive(Clone, Debug)]
pub(crate) struct Observation {
    /// From the stamp to the middle, and from there to the end.
    pub span_s: [f64; 2],
    pub map_from_body: Isometry3<f64>,
    /// In the directions that the scan holds.
    pub covariance: Matrix6<f64>,
    /// Projects an increment onto the directions that it does not.
    pub free: Matrix6<f64>,
    /// Whether it holds even those, though weakly.
    pub is_whole: bool,
}

/// What the filter expects of a match.
#[derive(Clone, Debug)]
pub(crate) struct Expectation {
    pub map_from_body: Isometry3<f64>,
    /// H, and the noise of the motion from the stamp to the middle.
    jacobian: Rows<6>,
    noise: Matrix6<f64>,
    /// H P Hᵀ plus that noise.
    pub covariance: Matrix6<f64>,
    /// The covariance of the motion from the middle to the end.
    pub skew: Matrix6<f64>,
}

impl Observation {
    /// The innovation in the held directions, and a covariance of the pose carried to them. A free
    /// direction gets no innovation and a unit variance.
    fn held(
        &self,
        expected: &Expectation,
        covariance: &Matrix6<f64>,
    ) -> (Vector6<f64>, Matrix6<f64>) {
        let held = Matrix6::identity() - self.free;
        let noise = self.covariance + SKEW_SHARE.powi(2) * expected.skew + covariance;
        (
            held * boxminus(&self.map_from_body, &expected.map_from_body),
            held * noise * held.transpose() + self.free,
        )
    }

    /// The squared Mahalanobis distance from what was expected, with some `slack` added to that.
    pub fn distance_squared(&self, expected: &Expectation, slack: &Matrix6<f64>) -> f64 {
        let (innovation, covariance) = self.held(expected, &(expected.covariance + slack));
        distance_squared(&innovation, covariance)
    }

    /// The logarithm of how many times the `slack`'s volume the prediction left open to it.
    pub fn ln_volume(&self, expected: &Expectation, slack: &Matrix6<f64>) -> f64 {
        let volume = |covariance: &Matrix6<f64>| self.held(expected, covariance).1.determinant();
        (0.5 * (volume(&(expected.covariance + slack)) / volume(slack)).ln()).max(0.0)
    }
}

fn distance_squared<const N: usize>(of: &SVector<f64, N>, covariance: SMatrix<f64, N, N>) -> f64 {
    covariance.cholesky().map_or(f64::INFINITY, |factors| of.dot(&factors.solve(of)))
}

impl Filter {
    /// Of a sweep with that [`span_s`](Observation::span_s).
    pub fn expect(&self, [middle_s, half_s]: [f64; 2], model: &Model<'_>) -> Expectation {
        let middle = self.transition(self.state, (self.time_s, middle_s), model);
        let end = self.transition(middle.state, (self.time_s + middle_s, half_s), model);
        let of_pose = |square: &Square| -> Matrix6<f64> { square.fixed_view::<6, 6>(0, 0).into() };
        let jacobian: Rows<6> = middle.jacobian.fixed_rows::<6>(POSITION).into();
        let mut relative = end.jacobian.fixed_rows::<6>(POSITION) * middle.jacobian - jacobian;
        relative.fixed_columns_mut::<6>(POSITION).fill(0.0);
        Expectation {
            map_from_body: model.flattened(&middle.state.map_from_body),
            covariance: jacobian * self.covariance * jacobian.transpose() + of_pose(&middle.noise),
            skew: relative * self.covariance * relative.transpose() + of_pose(&end.noise),
            jacobian,
            noise: of_pose(&middle.noise),
        }
    }

    /// Whether the motion model alone allows the position that an `aided` filter has `ahead_s` from now.
    pub fn allows(&self, aided: &Self, ahead_s: f64, model: &Model<'_>) -> bool {
        let expected = self.expect([ahead_s, 0.0], &model.unaided());
        let off_m = boxminus(&aided.pose_ahead(ahead_s, model), &expected.map_from_body).xyz();
        let covariance = expected.covariance + even_covariance(SLACK);
        distance_squared(&off_m, covariance.fixed_view::<3, 3>(POSITION, POSITION).into()) < GATE
    }

    /// Takes in a match, in the directions that it holds.
    pub fn update(&mut self, seen: &Observation, expected: &Expectation, model: &Model<'_>) {
        let held = Matrix6::identity() - seen.free;
        if !self.is_anchored {
            // A guess may be far off, so its distance from the match says nothing of the velocity.
            let stamp_from_middle = self.state.map_from_body.inv_mul(&expected.map_from_body);
            let wide = even_covariance(UNANCHORED);
            let of_pose = seen.free * self.pose_covariance() * seen.free + held * wide * held;
            self.release(seen.map_from_body * stamp_from_middle.inverse(), &of_pose);
            self.is_anchored = true;
            return self.update(seen, &self.expect(seen.span_s, model), model);
        }
        let (innovation, noise) = seen.held(expected, &expected.noise);
        let to_body = self.to_body();
        // Heavy tails: what the model did not allow was a jump of the pose, or one of the velocity.
        let excess = 1.0 - GATE / seen.distance_squared(expected, &Matrix6::zeros());
        if excess > 0.0 {
            let mut jump = Error::zeros();
            jump.fixed_rows_mut::<6>(POSITION).copy_from(&innovation);
            self.covariance += excess * jump * jump.transpose();
            let velocity = to_body * innovation / self.unmatched_s.max(LEAST_INTERVAL_S);
            jump.fixed_rows_mut::<6>(VELOCITY).copy_from(&velocity);
            self.covariance += excess * jump * jump.transpose();
        }
        // A vehicle that is livelier than the model, or whose stamps are not seconds, shows so again and
        // again.
        let over = seen.distance_squared(expected, &even_covariance(SLACK)) / GATE;
        self.agitation = (self.agitation * if over > 1.0 { over.min(MAX_GROWTH) } else { CALMING })
            .clamp(1.0, MAX_AGITATION);
        // The free directions are known only roughly, so a wide covariance along them would leak
        // into the others and pass for information. They get no gain (a Schmidt update).
        let mask = (seen.free.trace() > 0.5).then(|| {
            let mut mask = Square::identity();
            mask.fixed_view_mut::<6, 6>(POSITION, POSITION).copy_from(&held);
            mask.fixed_view_mut::<6, 6>(VELOCITY, VELOCITY)
                .copy_from(&(to_body * held * to_body.transpose()));
            mask[(SCALE, SCALE)] = 0.0;
            mask
        });
        self.correct(&innovation, &(held * expected.jacobian), &noise, mask);
        self.state.map_from_body = model.flattened(&self.state.map_from_body);
        self.unmatched_s = 0.0;
        if seen.is_whole {
            self.is_speed_matched |= self.partial_s.is_finite();
            self.partial_s = 0.0;
        }
        if held[(2, 2)] > 0.5 {
            self.unheld_s = 0.0;
        }
    }

    /// A match has been refused for its distance. Either may be wrong, and a wrong prediction that stayed
    /// narrow would come upon a look-alike.
    pub fn doubt_motion(&mut self) {
        self.agitation = (self.agitation * MAX_GROWTH).min(MAX_AGITATION);
    }

    /// Takes in the body's linear and angular velocity, as a sweep itself has shown them.
    pub fn update_with_twist(&mut self, twist: &Vector6<f64>, covariance: &Matrix6<f64>) {
        let mut h = Rows::<6>::zeros();
        h.fixed_columns_mut::<6>(VELOCITY).fill_with_identity();
        self.correct(&(twist - self.twist()), &h, covariance, None);
    }

    /// The linear and the angular velocity.
    pub fn twist(&self) -> Vector6<f64> {
        let State { velocity_m_s, rate_rad_s, .. } = &self.state;
        Vector6::from_iterator(velocity_m_s.iter().chain(rate_rad_s).copied())
    }

    /// Its covariance, along the map's axes.
    pub fn twist_covariance(&self) -> Matrix6<f64> {
        let to_body = self.to_body();
        to_body.transpose() * self.covariance.fixed_view::<6, 6>(VELOCITY, VELOCITY) * to_body
    }

    /// Takes an increment from the map's axes to the body's.
    fn to_body(&self) -> Matrix6<f64> {
        let (mut to_body, inverse) = (Matrix6::zeros(), self.state.rotation().transpose());
        for first in [POSITION, ROTATION] {
            to_body.fixed_view_mut::<3, 3>(first, first).copy_from(&inverse);
        }
        to_body
    }

    /// Along a unit direction of the body.
    pub fn speed_sigma_m_s(&self, along: &Vector3<f64>) -> f64 {
        along.dot(&(self.covariance.fixed_view::<3, 3>(VELOCITY, VELOCITY) * along)).sqrt()
    }

    pub(super) fn update_with_fix(&mut self, fix: &Fix, model: &Model<'_>) {
        let lever_m = self.state.map_from_body.rotation * model.antenna_m;
        let antenna_m = self.state.map_from_body.translation.vector + lever_m;
        let mut h = Rows::<3>::identity();
        add_block(&mut h, (0, ROTATION), -lever_m.cross_matrix());
        let (h, innovation) =
            (Rows::<2>::from(h.fixed_rows::<2>(0)), fix.position_m - antenna_m.xy());
        let expected: Matrix2<f64> = h * self.covariance * h.transpose() + fix.covariance;
        let distance = distance_squared(&innovation, expected);
        if distance < GATE {
            let alike = FIX_CORRELATION_S / (self.time_s - self.fix_s).abs().max(1e-3);
            self.correct(&innovation, &h, &(fix.covariance * alike.max(1.0)), None);
        }
        self.fix_distances = [distance, self.fix_distances[0], self.fix_distances[1]];
        self.fix_s = self.time_s;
    }

    /// The median squared Mahalanobis distance of the last three fixes, so that one wild fix counts
    /// for nothing.
    pub fn fix_distance_squared(&self) -> f64 {
        let [a, b, c] = self.fix_distances;
        let is_recent = (self.time_s - self.fix_s).abs() < FIX_LIFE_S;
        if is_recent { a.min(b).max(a.max(b).min(c)) } else { 0.0 }
    }

    /// Whether most of the last fixes were rejected.
    pub fn contradicts_fixes(&self) -> bool {
        self.fix_distance_squared() >= GATE
    }

    /// Whether all of them were, which wild ones seldom bring about.
    pub fn rejects_fixes(&self) -> bool {
        self.contradicts_fixes() && self.fix_distances.iter().all(|distance| *distance >= GATE)
    }

    pub(super) fn keep_to_plane(&mut self, model: &Model<'_>) {
        let flat = model.flattened(&self.state.map_from_body);
        let off: Vector3<f64> =
            boxminus(&flat, &self.state.map_from_body).fixed_rows::<3>(2).into();
        let mut h = Rows::<3>::zeros();
        add_block(&mut h, (0, 2), Matrix3::identity());
        self.correct(&off, &h, &(Matrix3::identity() * PLANE_SIGMA.powi(2)), None);
        self.state.map_from_body = model.flattened(&self.state.map_from_body);
        self.unheld_s = 0.0;
    }

    /// Takes in a motion that depends on the velocity by `h`. One beyond the gate shows that either
    /// is wrong, so the velocity is no longer known.
    pub(super) fn update_with_travel(
        &mut self,
        innovation_m: &Vector3<f64>,
        h: &Rows<3>,
        noise: &Matrix3<f64>,
    ) {
        if distance_squared(innovation_m, h * self.covariance * h.transpose() + noise) < GATE {
            self.correct(innovation_m, h, noise, None);
        } else {
            let off_m_s = innovation_m / h[(0, VELOCITY)];
            add_block(&mut self.covariance, (VELOCITY, VELOCITY), off_m_s * off_m_s.transpose());
        }
    }

    /// K = M P Hᵀ S⁻¹ for a `mask` M, and the covariance in Joseph's form, which holds for any gain.
    fn correct<const N: usize>(
        &mut self,
        innovation: &SVector<f64, N>,
        h: &Rows<N>,
        noise: &SMatrix<f64, N, N>,
        mask: Option<Square>,
    ) {
        let h_p = h * self.covariance;
        let Some(factors) = (h_p * h.transpose() + noise).cholesky() else { return };
        let gain = factors.solve(&h_p).transpose();
        let gain = mask.map_or(gain, |mask| mask * gain);
        let kept = self.covariance - gain * h_p;
        let covariance = kept - (kept * h.transpose() - gain * noise) * gain.transpose();
        self.covariance = 0.5 * (covariance + covariance.transpose());
        self.state = self.state.plus(&(gain * innovation));
    }
}

//! Keeps odometry from following the traffic.
//!
//! Along a tunnel, the only surfaces that face the way are those of other vehicles, and a scan fits
//! their last places as well as it would a wall. So a shift that the motion rules out is withheld from
//! the filter, and a direction that was free is taken up again only when several scans agree.

use nalgebra::{Isometry3, Matrix3, Matrix6, Translation3, Vector3};

use super::branch::surprise;
use super::filter::{Expectation, Model, Observation};
use crate::base::error::Result;
use crate::base::se3::boxminus;

/// The scans in a row that must agree.
const WITNESSES: u32 = 3;
/// They agree if their shifts differ by no more than this many σ of one step's acceleration.
const AGREEING_SIGMAS: f64 = 2.0;
/// A shift of under this share of that does no harm.
const SLIGHT: f64 = 0.25;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Probation {
    /// Projects a shift onto the directions that the last scan left free.
    free: Matrix3<f64>,
    /// What the last scan said along them, and how many in a row have said so.
    shift_m: Vector3<f64>,
    witnesses: u32,
}

impl Probation {
    /// The directions of a match that are withheld, as a projector. `fits_as_well` says so of a pose of
    /// the body. The last scan was `step_s` ago.
    pub fn review(
        &mut self,
        seen: &Observation,
        expected: &Expectation,
        step_s: f64,
        model: &Model<'_>,
        fits_as_well: impl FnOnce(&Isometry3<f64>) -> Result<bool>,
    ) -> Result<Matrix6<f64>> {
        let held = Matrix6::identity() - seen.free;
        let innovation_m = (held * boxminus(&seen.map_from_body, &expected.map_from_body)).xyz();
        let is_surprise = surprise(seen, expected) > 0.0;
        let shift_m = if is_surprise { innovation_m } else { self.free * innovation_m };
        let tolerance_m = AGREEING_SIGMAS * model.noise.acceleration_m_s2 * step_s.abs().powf(1.5);
        let agrees = !is_surprise && (shift_m - self.shift_m).norm() < tolerance_m;
        (self.shift_m, self.witnesses) = (shift_m, if agrees { self.witnesses + 1 } else { 1 });
        let is_borne_out = self.witnesses >= WITNESSES
            && (self.free * seen.free.fixed_view::<3, 3>(0, 0)).trace() < 0.5;
        let is_slight = shift_m.norm() < SLIGHT * tolerance_m;
        if is_borne_out
            || is_slight
            || !fits_as_well(&(Translation3::from(-shift_m) * seen.map_from_body))?
        {
            self.witnesses = 0;
            return Ok(Matrix6::zeros());
        }
        let along = shift_m.normalize().fixed_resize::<6, 1>(0.0);
        Ok(along * along.transpose())
    }

    /// Takes the match as the filter got it.
    pub fn note(&mut self, seen: &Observation) {
        self.free = seen.free.fixed_view::<3, 3>(0, 0).into();
    }
}

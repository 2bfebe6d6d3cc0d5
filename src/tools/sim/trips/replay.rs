//! Plays a trip to a tracker, and holds each result against the truth.

use nalgebra::{Isometry3, Matrix6, Vector6};

use super::super::drive;
use super::super::sensor::Sensor;
use super::sample::Sample;
use super::trip::{Arrival, Trip};
use crate::base::alignment::{Alignment, ReasonCode};
use crate::base::config::AlignOptions;
use crate::base::error::{Error, Result};
use crate::mapper::Mapper;
use crate::matcher::Matcher;
use crate::tracker::{PointTimes, Sweep, Tracked, Tracker};

/// The σ of a guess that is the truth.
const TIGHT_M: f64 = 0.05;
const TIGHT_RAD: f64 = 0.01;

/// A tracker's answer for one sweep that had returns.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Of the sweep in its drive.
    pub index: usize,
    /// The answer.
    pub tracked: Tracked,
    /// The true `map_from_vehicle`.
    pub truth: Isometry3<f64>,
    /// If the pose is not localized: the match of the same sweep, deskewed by the true motion, from
    /// the true pose. It tells whether the place constrains the sweep.
    pub from_truth: Option<Alignment>,
}

impl Outcome {
    /// Whether it is localized, or the match from the truth meets the map and leaves nothing free.
    pub fn is_constrained(&self) -> bool {
        self.tracked.alignment.is_localized()
            || self.from_truth.as_ref().is_some_and(|it| {
                it.unconstrained.is_empty() && it.reason_code != Some(ReasonCode::NoOverlap)
            })
    }

    /// Whether the truth is inside the 95% ellipsoid: that of x, y and yaw alone if `is_planar`.
    pub fn is_inside(&self, is_planar: bool) -> bool {
        // With the 95th percentile of χ².
        let (axes, limit): (&[usize], _) =
            if is_planar { (&[0, 1, 5], 7.815) } else { (&[0, 1, 2, 3, 4, 5], 12.592) };
        let pose = &self.tracked.map_from_vehicle;
        let shift_m = pose.translation.vector - self.truth.translation.vector;
        let turn = (pose.rotation * self.truth.rotation.inverse()).scaled_axis();
        let error = Vector6::from_iterator(shift_m.iter().chain(&turn).copied()).select_rows(axes);
        let covariance = self.tracked.covariance.select_rows(axes).select_columns(axes);
        covariance.cholesky().is_some_and(|factor| error.dot(&factor.solve(&error)) <= limit)
    }
}

impl Trip {
    /// Gives everything to a tracker, such as one with the trip's [`options`](Self::options).
    pub fn replay(&self, mut tracker: Tracker) -> impl Iterator<Item = Result<Outcome>> {
        self.arrivals().into_iter().filter_map(move |arrival| match arrival {
            Arrival::Sample(sample) => sample.push_to(&mut tracker).err().map(Err),
            Arrival::Sweep { index, stamp_s, is_blind } => {
                let outcome = self.track(&mut tracker, index, stamp_s, is_blind);
                (!matches!(outcome, Err(Error::EmptyScan))).then_some(outcome)
            }
        })
    }

    /// Gives everything to a mapper.
    pub fn record(&self, mapper: &mut Mapper) -> Result<()> {
        self.arrivals().into_iter().try_for_each(|arrival| match arrival {
            Arrival::Sample(sample) => match *sample {
                Sample::Imu(it) => mapper.push_imu(&it),
                Sample::Odometry(it) => mapper.push_odometry(&it),
                Sample::Fix(_) => Ok(()),
            },
            Arrival::Sweep { index, stamp_s, is_blind } => {
                match mapper.add(&[self.timed(&self.measured(index, is_blind), stamp_s)?]) {
                    Err(Error::EmptyScan) => Ok(()),
                    added => added.map(drop),
                }
            }
        })
    }

    fn measured(&self, index: usize, is_blind: bool) -> drive::Sweep {
        let mut measured = self.drive.sweep(index);
        if is_blind {
            measured.points.iter_mut().for_each(|row| row[..3].fill(0.0));
        }
        measured
    }

    fn timed<'a>(&self, measured: &'a drive::Sweep, stamp_s: f64) -> Result<Sweep<'a>> {
        let sweep = Sweep::new(&measured.points, stamp_s);
        Ok(match self.sensor() {
            Sensor::DepthCamera => sweep,
            _ => sweep.with_times(PointTimes::from_column(&measured.points, 3)?),
        })
    }

    fn track(
        &self,
        tracker: &mut Tracker,
        index: usize,
        stamp_s: f64,
        is_blind: bool,
    ) -> Result<Outcome> {
        let measured = self.measured(index, is_blind);
        let tracked = tracker.track(&self.timed(&measured, stamp_s)?)?;
        let from_truth = match tracked.alignment.is_localized() {
            true => None,
            false => Some(self.align_from_truth(tracker.matcher(), &measured)?),
        };
        Ok(Outcome { index, tracked, truth: self.drive.pose_at_time(measured.stamp_s), from_truth })
    }

    fn align_from_truth(&self, matcher: &Matcher, sweep: &drive::Sweep) -> Result<Alignment> {
        let variances =
            Vector6::from_fn(|axis, _| if axis < 3 { TIGHT_M } else { TIGHT_RAD }.powi(2));
        let options = AlignOptions {
            guess_covariance: Some(Matrix6::from_diagonal(&variances)),
            planar: self.drive.is_planar(),
            ..AlignOptions::default()
        };
        matcher.align_with(&self.drive.deskewed(sweep), &sweep.map_from_sensor, &options)
    }
}

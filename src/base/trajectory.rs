//! Poses in time, and those between them.

use nalgebra::Isometry3;

use super::config::{check_guess, require};
use super::error::Result;
use super::quantile::median;
use super::se3::{boxminus, boxplus};

/// A row this near in time is taken as it is, since files round their stamps.
const SAME_TIME_S: f64 = 1e-3;
/// A gap is interpolated up to this long, or up to `MAX_GAP_STEPS` of the median step.
const MAX_GAP_S: f64 = 1.0;
const MAX_GAP_STEPS: f64 = 5.0;

/// Poses at rising times in seconds, such as [`io::read_trajectory`](crate::io::read_trajectory) gives.
#[derive(Clone, Debug, PartialEq)]
pub struct Trajectory {
    /// There is at least one.
    rows: Vec<(f64, Isometry3<f64>)>,
    max_gap_s: f64,
}

impl Trajectory {
    /// There must be at least one row, and no time may fall.
    pub fn new(rows: Vec<(f64, Isometry3<f64>)>) -> Result<Self> {
        let is_pose = |pose: &Isometry3<f64>| {
            check_guess(pose).is_ok() && pose.translation.vector.amax() < 1e9
        };
        require(rows.iter().all(|(time_s, pose)| time_s.is_finite() && is_pose(pose)), || {
            "a row of the trajectory is no pose at a time: it has a NaN, an infinity or a huge \
             position, or its quaternion is not of unit length; check where it comes from"
                .into()
        })?;
        require(!rows.is_empty() && rows.is_sorted_by(|a, b| a.0 <= b.0), || {
            "the trajectory is empty, or its times fall; give its poses in the order of time".into()
        })?;
        let step_s = median(rows.windows(2).map(|pair| pair[1].0 - pair[0].0)).unwrap_or(0.0);
        Ok(Self { rows, max_gap_s: MAX_GAP_S.max(MAX_GAP_STEPS * step_s) })
    }

    /// The first time and the last.
    pub fn span_s(&self) -> [f64; 2] {
        [self.rows[0].0, self.rows[self.rows.len() - 1].0]
    }

    /// The pose at a time, interpolated. None outside the trajectory, and in a gap that is longer than
    /// both 1 s and 5 of its median steps.
    pub fn at(&self, time_s: f64) -> Option<Isometry3<f64>> {
        let next = self.rows.partition_point(|row| row.0 < time_s);
        let mut near = self.rows.get(next).into_iter().chain(self.rows[..next].last());
        let near = near.find(|row| (row.0 - time_s).abs() <= SAME_TIME_S);
        self.along(next, time_s).or(near.map(|row| row.1))
    }

    /// As [`at`](Self::at), but a sweep may reach past an end or into a gap: the nearest step goes on.
    pub(crate) fn near(&self, time_s: f64) -> Option<Isometry3<f64>> {
        let next = self.rows.partition_point(|row| row.0 < time_s);
        let is_after = |row: &(f64, _)| time_s - row.0 < MAX_GAP_S;
        let beside =
            if self.rows[..next].last().is_some_and(is_after) { next - 1 } else { next + 1 };
        self.along(next, time_s).or_else(|| self.along(beside, time_s))
    }

    /// On the step that ends at the row `next`, unless that is a gap.
    fn along(&self, next: usize, time_s: f64) -> Option<Isometry3<f64>> {
        let ((from_s, from), (to_s, to)) =
            (self.rows.get(next.checked_sub(1)?)?, self.rows.get(next)?);
        let moved = boxminus(to, from) * ((time_s - from_s) / (to_s - from_s));
        (from_s < to_s && to_s - from_s <= self.max_gap_s).then(|| boxplus(from, &moved))
    }
}

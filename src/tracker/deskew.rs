//! Deskewing (motion compensation): takes the sensor's motion out of a sweep.
//!
//! A point p measured t after the sweep's middle, under the twist (v, ω), lies at
//! p + t u + B ω×u + C ω×(ω×u) in the middle's frame, where u = v + ω×p, θ = |ω| t,
//! B = t² (1 - cos θ) / θ² and C = t³ (θ - sin θ) / θ³. B and C come from their series.
//!
//! The middle is the reference because a wrong twist moves the pose found there the least.

use std::ops::Range;

use fearless_simd::dispatch;

use super::sweep::{PointTimes, Sweep};
use super::twist::Twist;
use crate::base::points::Points;
use crate::base::threads::Threads;
use crate::io::recording::point_times::{NoClock, PointClock};
use crate::ndt::symmetric::cross;

/// Rows that are gathered before any is moved, so that moving them is vector code.
const BATCH_ROWS: usize = 256;
/// Fewer rows than this do not pay for waking a thread.
const PIECE_ROWS: usize = 32 * BATCH_ROWS;
/// A time this many half sweeps from the middle is a driver's filler.
const FILLER: f64 = 1.5;

/// The whole sweep, in half sweeps from its middle.
pub(super) const WHOLE: Range<f32> = f32::NEG_INFINITY..f32::INFINITY;

/// A sweep's per-point times, with their unit and epoch.
#[derive(Clone, Copy)]
pub(super) struct Skew<'a> {
    times: PointTimes<'a>,
    clock: PointClock,
    /// From the stamp to the middle of the sweep.
    pub middle_s: f64,
    /// Half the sweep's duration.
    pub half_s: f64,
}

impl<'a> Skew<'a> {
    pub fn of(sweep: &Sweep<'a>) -> Result<Self, NoClock> {
        let times = sweep.times.ok_or(NoClock::Constant)?;
        let clock = PointClock::learn(sweep.points.len(), |row| times.at(row), sweep.stamp_s)?;
        let [first_s, last_s] = clock.span_s;
        Ok(Self {
            times,
            clock,
            middle_s: 0.5 * (first_s + last_s),
            half_s: 0.5 * (last_s - first_s),
        })
    }

    /// Fills `out` with `points` as seen from the sweep's middle. No-returns stay 0,0,0, and rows
    /// outside `part`, which is in half sweeps from the middle, become so.
    pub fn remove(
        &self,
        points: Points<'_>,
        twist: &Twist,
        part: &Range<f32>,
        threads: &Threads,
        out: &mut Vec<[f32; 3]>,
    ) {
        out.resize(points.len(), [0.0; 3]);
        let pieces = (points.len() / PIECE_ROWS).clamp(1, threads.count());
        let piece_rows = points.len().div_ceil(pieces).max(1);
        let simd = fearless_simd::Level::new();
        threads.map(out.chunks_mut(piece_rows).enumerate(), |(piece, out)| {
            dispatch!(simd, _ => self.remove_from(piece * piece_rows, points, twist, part, out));
        });
    }

    #[inline(always)]
    fn remove_from(
        &self,
        first: usize,
        points: Points<'_>,
        twist: &Twist,
        part: &Range<f32>,
        out: &mut [[f32; 3]],
    ) {
        let linear: [f32; 3] = twist.linear_m_s.cast().into();
        let angular: [f32; 3] = twist.angular_rad_s.cast().into();
        let rate2 = twist.angular_rad_s.norm_squared() as f32;
        let [from_s, to_s] = [part.start, part.end].map(|halves| halves * self.half_s as f32);
        let filler_s = (FILLER * self.half_s) as f32;
        let mut raw = [0.0; BATCH_ROWS];
        for (first, batch) in (first..).step_by(BATCH_ROWS).zip(out.chunks_mut(BATCH_ROWS)) {
            points.rows(first..first + batch.len()).copy_to(batch);
            self.times.copy_to(first, &mut raw[..batch.len()]);
            for (slot, &raw) in batch.iter_mut().zip(&raw) {
                let t = (self.clock.seconds(raw) - self.middle_s) as f32;
                let t = if t.abs() < filler_s { t } else { 0.0 };
                let (p, angle2) = (*slot, rate2 * t * t);
                let b = t * t * (0.5 - angle2 * (1.0 / 24.0 - angle2 * (1.0 / 720.0)));
                let c = t * t * t * (1.0 / 6.0 - angle2 * (1.0 / 120.0));
                let spin = cross(angular, p);
                let u = [linear[0] + spin[0], linear[1] + spin[1], linear[2] + spin[2]];
                let once = cross(angular, u);
                let twice = cross(angular, once);
                let is_kept =
                    (p[0].abs() + p[1].abs() + p[2].abs() > 0.0) & (t >= from_s) & (t < to_s);
                for axis in 0..3 {
                    let moved = p[axis] + t * u[axis] + b * once[axis] + c * twice[axis];
                    slot[axis] = if is_kept { moved } else { 0.0 };
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{Point3, Vector3};

    use super::*;
    use crate::base::points::is_return;

    #[test]
    fn the_series_follows_the_exponential_and_keeps_no_returns() {
        let count = 2 * PIECE_ROWS + 77;
        let row = |row: usize| {
            let share = row as f32 / count as f32;
            [80.0 * (9.0 * share).cos(), 80.0 * (9.0 * share).sin(), 3.0, 0.1 * share]
        };
        let mut rows: Vec<_> = (0..count).map(row).collect();
        rows[5][..3].fill(0.0);
        rows[6][0] = f32::NAN;
        rows[7][3] = 4e9;
        let sweep = Sweep::new(&rows, 5.0).with_times(PointTimes::from_column(&rows, 3).unwrap());
        let skew = Skew::of(&sweep).unwrap();
        let twist = Twist {
            linear_m_s: Vector3::new(30.0, -2.0, 1.0),
            angular_rad_s: Vector3::new(1.0, -2.0, 6.0),
        };
        let mut out = Vec::new();
        skew.remove(sweep.points, &twist, &WHOLE, &Threads::new(Some(2)).unwrap(), &mut out);
        assert!(!is_return(out[5].map(f64::from)) && !is_return(out[6].map(f64::from)));
        assert_eq!(out[7], rows[7][..3]);
        for (moved, row) in out.iter().zip(&rows).skip(8) {
            let [x, y, z, time_s] = row.map(f64::from);
            let exact = twist.exp(time_s - skew.middle_s) * Point3::new(x, y, z);
            assert!((Point3::from(*moved).cast() - exact).norm() < 1e-4, "{row:?}");
        }
    }
}

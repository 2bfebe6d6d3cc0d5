//! Deskewing (motion compensation): takes the sensor's motion out of a sweep.
//!
//! The sensor's pose at the time t, in its frame at the sweep's middle, is a translation d(t) and a
//! rotation vector φ(t). Each is the quartic through the middle and four other poses. A point p then
//! lies at p + A φ×p + B φ×(φ×p) + d, where θ = |φ|, A = sin θ / θ and B = (1 - cos θ) / θ². A and B
//! come from their series.
//!
//! The middle is the reference because a wrong twist moves the pose found there the least.

use std::ops::Range;

use fearless_simd::dispatch;
use nalgebra::{Isometry3, Vector6};

use super::sweep::{PointTimes, Sweep};
use crate::base::points::Points;
use crate::base::se3::boxminus;
use crate::base::threads::Threads;
use crate::io::recording::point_times::{NoClock, PointClock};
use crate::ndt::symmetric::cross;

/// Rows that are gathered before any is moved, so that moving them is vector code.
const BATCH_ROWS: usize = 256;
/// Fewer rows than this do not pay for waking a thread.
const PIECE_ROWS: usize = 32 * BATCH_ROWS;
/// A time this many half sweeps from the middle is a driver's filler.
const FILLER: f32 = 1.5;

/// The whole sweep, in half sweeps from its middle.
pub(crate) const WHOLE: Range<f32> = f32::NEG_INFINITY..f32::INFINITY;

/// The coefficients of t to t⁴ in d and φ, for t in half sweeps from the middle.
pub(super) struct Path([[f32; 6]; 4]);

impl Path {
    /// From the sensor's pose in any fixed frame, at a time in half sweeps from the middle.
    pub fn through(pose_at: impl Fn(f64) -> Isometry3<f64>) -> Self {
        let middle = pose_at(0.0);
        let at = |time: f64| boxminus(&middle.inv_mul(&pose_at(time)), &Isometry3::identity());
        let parts = |time: f64| -> [Vector6<f64>; 2] {
            let (late, early) = (at(time), at(-time));
            [(late - early) / (2.0 * time), (late + early) / (2.0 * time * time)]
        };
        let ([odd, even], [inner_odd, inner_even]) = (parts(1.0), parts(0.5));
        let (third, fourth) = ((odd - inner_odd) / 0.75, (even - inner_even) / 0.75);
        Self([odd - third, even - fourth, third, fourth].map(|term| term.cast().into()))
    }
}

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
        let clock = PointClock::learn(
            sweep.points.len(),
            |row| times.at(row),
            sweep.stamp_s,
            times.unit_s,
        )?;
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
        path: &Path,
        part: &Range<f32>,
        threads: &Threads,
        out: &mut [[f32; 3]],
    ) {
        let pieces = (points.len() / PIECE_ROWS).clamp(1, threads.count());
        let piece_rows = points.len().div_ceil(pieces).max(1);
        let simd = fearless_simd::Level::new();
        threads.map(out.chunks_mut(piece_rows).enumerate(), |(piece, out)| {
            dispatch!(simd, _ => self.remove_from(piece * piece_rows, points, path, part, out));
        });
    }

    #[inline(always)]
    fn remove_from(
        &self,
        first: usize,
        points: Points<'_>,
        path: &Path,
        part: &Range<f32>,
        out: &mut [[f32; 3]],
    ) {
        let (Path([a, b, c, d]), per_s) = (path, 1.0 / self.half_s);
        let mut raw = [0.0; BATCH_ROWS];
        for (first, batch) in (first..).step_by(BATCH_ROWS).zip(out.chunks_mut(BATCH_ROWS)) {
            points.rows(first..first + batch.len()).copy_to(batch);
            self.times.copy_to(first, &mut raw[..batch.len()]);
            for (slot, &raw) in batch.iter_mut().zip(&raw) {
                let t = ((self.clock.seconds(raw) - self.middle_s) * per_s) as f32;
                let t = if t.abs() < FILLER { t } else { 0.0 };
                let at = |axis: usize| t * (a[axis] + t * (b[axis] + t * (c[axis] + t * d[axis])));
                let (p, phi) = (*slot, [at(3), at(4), at(5)]);
                let angle2 = phi[0] * phi[0] + phi[1] * phi[1] + phi[2] * phi[2];
                let sine = 1.0 - angle2 * (1.0 / 6.0 - angle2 * (1.0 / 120.0));
                let versine = 0.5 - angle2 * (1.0 / 24.0 - angle2 * (1.0 / 720.0));
                let once = cross(phi, p);
                let twice = cross(phi, once);
                let is_kept = (p[0].abs() + p[1].abs() + p[2].abs() > 0.0)
                    & (t >= part.start)
                    & (t < part.end);
                for axis in 0..3 {
                    let moved = p[axis] + sine * once[axis] + versine * twice[axis] + at(axis);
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
    fn the_series_follows_a_turn_that_speeds_up_and_keeps_no_returns() {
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
        let pose_at = |time_s: f64| {
            let along_s = time_s + 4.0 * time_s * time_s;
            Isometry3::new(
                Vector3::new(30.0, -2.0, 1.0) * time_s,
                Vector3::new(1.0, -2.0, 6.0) * along_s,
            )
        };
        let (path, mut out) =
            (Path::through(|time| pose_at(time * skew.half_s)), vec![[0.0; 3]; count]);
        skew.remove(sweep.points, &path, &WHOLE, &Threads::new(Some(2)).unwrap(), &mut out);
        assert!(!is_return(out[5].map(f64::from)) && !is_return(out[6].map(f64::from)));
        assert_eq!(out[7], rows[7][..3]);
        for (moved, row) in out.iter().zip(&rows).skip(8) {
            let [x, y, z, time_s] = row.map(f64::from);
            let exact = pose_at(time_s - skew.middle_s) * Point3::new(x, y, z);
            assert!((Point3::from(*moved).cast() - exact).norm() < 1e-4, "{row:?}");
        }
    }
}

//! Each pose's error against a true trajectory, and a summary of the errors.

use std::path::Path;

use nalgebra::Isometry3;

use super::histogram::Histogram;
use crate::cli::error::Result;
use ndt_match::{Tracked, io};

/// A trusted pose that is farther off is wrong.
const WRONG_M: f64 = 0.5;
const WRONG_DEG: f64 = 5.0;
/// A row this near in time is taken as it is, since files round their stamps.
const SAME_TIME_S: f64 = 1e-3;
/// A gap is interpolated up to this long, or up to `MAX_GAP_STEPS` of the file's median step.
const MAX_GAP_S: f64 = 1.0;
const MAX_GAP_STEPS: f64 = 5.0;

pub(super) struct Truth {
    /// By time. There is at least one.
    rows: Vec<(f64, Isometry3<f64>)>,
    max_gap_s: f64,
    errors_m: Histogram,
    errors_deg: Histogram,
    trusted: u64,
    wrong: u64,
    uncovered: u64,
}

impl Truth {
    pub fn read(path: &Path) -> Result<Self> {
        let rows = io::read_trajectory(path)?;
        let mut steps_s = Vec::from_iter(rows.windows(2).map(|pair| pair[1].0 - pair[0].0));
        steps_s.sort_by(f64::total_cmp);
        let step_s = steps_s.get(steps_s.len() / 2).copied().unwrap_or_default();
        let max_gap_s = MAX_GAP_S.max(MAX_GAP_STEPS * step_s);
        let (errors_m, errors_deg) = Default::default();
        Ok(Self { rows, max_gap_s, errors_m, errors_deg, trusted: 0, wrong: 0, uncovered: 0 })
    }

    /// Counts a pose, and gives its error in metres and degrees, if the truth covers its time.
    pub fn add(&mut self, tracked: &Tracked, scan: u64) -> Option<(f64, f64)> {
        let Some(truth) = self.at(tracked.time_s) else {
            self.uncovered += 1;
            return None;
        };
        let off = truth.inv_mul(&tracked.map_from_vehicle);
        let (error_m, error_deg) =
            (off.translation.vector.norm(), off.rotation.angle().to_degrees());
        self.errors_m.add(error_m, scan);
        self.errors_deg.add(error_deg, scan);
        if tracked.alignment.is_localized() {
            self.trusted += 1;
            self.wrong += u64::from(error_m > WRONG_M || error_deg > WRONG_DEG);
        }
        Some((error_m, error_deg))
    }

    fn at(&self, time_s: f64) -> Option<Isometry3<f64>> {
        let next = self.rows.partition_point(|row| row.0 < time_s);
        match (self.rows[..next].last(), self.rows.get(next)) {
            (Some((from_s, from)), Some((to_s, to))) if to_s - from_s <= self.max_gap_s => {
                from.try_lerp_slerp(to, (time_s - from_s) / (to_s - from_s), f64::EPSILON)
            }
            (before, after) => {
                let mut near = after.into_iter().chain(before);
                near.find(|row| (row.0 - time_s).abs() <= SAME_TIME_S).map(|row| row.1)
            }
        }
    }

    /// Labels and values.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let spread = |errors: &Histogram, unit: &str| {
            let [median, high] = [0.5, 0.95].map(|share| errors.quantile(share));
            let (worst, scan) = errors.worst;
            format!(
                "median {median:.3}{unit}, 95th percentile {high:.3}{unit}, worst \
                 {worst:.3}{unit} (scan {scan})"
            )
        };
        let Self { wrong, trusted, uncovered, .. } = self;
        let mut rows = Vec::new();
        if self.errors_m.count > 0 {
            let limits = format!("over {WRONG_M} m or {WRONG_DEG}° off");
            rows.push(("error", spread(&self.errors_m, " m")));
            rows.push(("", spread(&self.errors_deg, "°")));
            rows.push(("wrong", format!("{wrong} of {trusted} localized poses are {limits}")));
        }
        if *uncovered > 0 {
            let (from_s, to_s) = (self.rows[0].0, self.rows[self.rows.len() - 1].0);
            let span = format!("the truth runs from {from_s:.3} to {to_s:.3} s");
            rows.push(("no truth", format!("{uncovered} poses, outside it or in gaps; {span}")));
        }
        rows
    }
}

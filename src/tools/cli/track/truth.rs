//! Each pose's error against a true trajectory, and a summary of the errors.

use std::path::Path;

use crate::cli::error::{Error, Result};
use crate::cli::quantile;
use ndt_match::{Status, Tracked, Trajectory, io};

/// A trusted pose that is farther off is wrong.
const WRONG_M: f64 = 0.5;
const WRONG_DEG: f64 = 5.0;

pub(super) struct Truth {
    poses: Trajectory,
    /// Of each pose that is not lost: metres and degrees, and its scan's number.
    errors: Vec<([f64; 2], u64)>,
    trusted: u64,
    wrong: u64,
    uncovered: u64,
}

impl Truth {
    pub fn read(path: &Path) -> Result<Self> {
        let poses = Trajectory::new(io::read_trajectory(path)?)
            .map_err(|error| Error::format(path, error))?;
        Ok(Self { poses, errors: Vec::new(), trusted: 0, wrong: 0, uncovered: 0 })
    }

    /// Counts a pose, and gives its error in metres and degrees, if the truth covers its time.
    pub fn add(&mut self, tracked: &Tracked, scan: u64) -> Option<(f64, f64)> {
        let Some(truth) = self.poses.at(tracked.time_s) else {
            self.uncovered += 1;
            return None;
        };
        let off = truth.inv_mul(&tracked.map_from_vehicle);
        let (error_m, error_deg) =
            (off.translation.vector.norm(), off.rotation.angle().to_degrees());
        self.errors.extend(
            (tracked.alignment.status != Status::Lost).then_some(([error_m, error_deg], scan)),
        );
        if tracked.alignment.is_localized() {
            self.trusted += 1;
            self.wrong += u64::from(error_m > WRONG_M || error_deg > WRONG_DEG);
        }
        Some((error_m, error_deg))
    }

    /// The absolute pose error's statistics, in metres (0) or in degrees (1).
    fn spread(&self, part: usize) -> Option<String> {
        let (values, unit) = (self.errors.iter().map(|it| it.0[part]), [" m", "°"][part]);
        let (worst, scan) = self.errors.iter().max_by(|a, b| a.0[part].total_cmp(&b.0[part]))?;
        let count = self.errors.len() as f64;
        let rms = (values.clone().map(|it| it * it).sum::<f64>() / count).sqrt();
        // Of an even count, the mean of the two in the middle.
        let median =
            0.5 * (quantile(values.clone(), 0.5)? - quantile(values.clone().map(|it| -it), 0.5)?);
        Some(format!(
            "RMSE {rms:.4}{unit}, mean {:.4}{unit}, median {median:.4}{unit}, 95th percentile \
             {:.4}{unit}, worst {:.4}{unit} (scan {scan})",
            values.clone().sum::<f64>() / count,
            quantile(values, 0.95)?,
            worst[part]
        ))
    }

    /// Labels and values.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let Self { wrong, trusted, uncovered, .. } = self;
        let mut rows = Vec::new();
        if let Some((in_m, in_deg)) = self.spread(0).zip(self.spread(1)) {
            let limits = format!("over {WRONG_M} m or {WRONG_DEG}° off");
            rows.extend([("error", in_m), ("", in_deg)]);
            rows.push(("wrong", format!("{wrong} of {trusted} localized poses are {limits}")));
        }
        if *uncovered > 0 {
            let [from_s, to_s] = self.poses.span_s();
            let span = format!("the truth runs from {from_s:.3} to {to_s:.3} s");
            rows.push(("no truth", format!("{uncovered} poses, outside it or in gaps; {span}")));
        }
        rows
    }
}

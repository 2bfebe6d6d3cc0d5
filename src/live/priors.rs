//! The poses of another node's filter, as the prior at a scan's stamp.

use std::collections::VecDeque;

use nalgebra::{Isometry3, Matrix6};

use super::answer::Problem;
use super::sample::valid_or_zeros;
use crate::base::se3::{boxminus, boxplus, even_covariance};
use crate::io::recording::decode::navigation::StampedPose;

/// Seconds of a filter at 50 Hz.
const MAX_POSES: usize = 512;
/// The σ of a step beyond the newest pose, as a share of it. The last two may have a correction between them.
const EXTRAPOLATION_DOUBT: f64 = 0.5;

/// By their stamps, which rise.
#[derive(Default)]
pub(super) struct Priors(VecDeque<StampedPose>);

impl Priors {
    pub fn add(&mut self, pose: StampedPose) {
        if self.0.back().is_some_and(|last| pose.time_s < last.time_s) {
            self.0.clear();
        }
        self.0.pop_back_if(|last| last.time_s == pose.time_s);
        self.0.drain(..self.0.len().saturating_sub(MAX_POSES));
        self.0.push_back(pose);
    }

    pub fn newest(&self) -> Option<&StampedPose> {
        self.0.back()
    }

    /// The pose along the two that are nearest, and its covariance, or zeros if they state none.
    pub fn at(
        &self,
        time_s: f64,
        (timeout_s, max_step_m): (f64, f64),
    ) -> Result<(Isometry3<f64>, Matrix6<f64>), Problem> {
        let refuse = |text: &str| Err(Problem::warning("no_guess", text));
        let later = self.0.partition_point(|pose| pose.time_s <= time_s);
        if self.0.len() < 2 || later == 0 {
            return refuse(
                "there are not two poses from the filter, one of them no later than the scan; check \
                 that it runs and publishes `ekf_pose_with_covariance`",
            );
        }
        let later = later.min(self.0.len() - 1);
        let (old, new) = (&self.0[later - 1], &self.0[later]);
        let step = boxminus(&new.pose, &old.pose);
        let (off_s, step_m) = ((time_s - old.time_s).max(new.time_s - time_s), step.xyz().norm());
        if off_s > timeout_s {
            return refuse(&format!(
                "the filter's poses are {off_s:.1} s from the scan; check that it runs, on the same \
                 clock, or raise `validation.initial_pose_timeout_sec`"
            ));
        }
        if step_m > max_step_m {
            return refuse(&format!(
                "the filter's pose has jumped by {step_m:.1} m; wait for the next scan, or raise \
                 `validation.initial_pose_distance_tolerance_m`"
            ));
        }
        let share = (time_s - old.time_s) / (new.time_s - old.time_s);
        let doubt = EXTRAPOLATION_DOUBT * (share - 1.0).max(0.0);
        let mut covariance = valid_or_zeros(old.covariance);
        if covariance != Matrix6::zeros() {
            covariance +=
                even_covariance([step_m, step.fixed_rows::<3>(3).norm()].map(|it| doubt * it));
        }
        Ok((boxplus(&old.pose, &(step * share)), covariance))
    }
}

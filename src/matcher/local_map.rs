//! What LiDAR odometry matches against: a rolling map of the last keyframes, on the CPU.
//!
//! It changes with nearly every scan, and an upload would cost more than a GPU saves.

use std::sync::Arc;

use nalgebra::{Isometry3, Matrix6, Point3, Vector3};

use super::Matcher;
use super::task::Tried;
use crate::base::config::AlignOptions;
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::progress::ignore_progress;
use crate::base::threads::Threads;
use crate::localize::modes::Mode;
use crate::localize::parameters::Parameters;
use crate::map::rolling::RollingMap;
use crate::ndt::scan::LocalScan;

/// A scan is a keyframe once the sensor has come this many cells, or turned this far, or if less than
/// this share of it lies on the map.
const KEYFRAME_CELLS: f64 = 1.0;
const KEYFRAME_RAD: f64 = 0.1;
const KEYFRAME_INLIER_SHARE: f64 = 0.6;
/// Coarser cells would match as surely, but drift more.
const MAX_RESOLUTION_M: f64 = 1.0;

#[derive(Clone)]
pub(crate) struct LocalMap {
    rolling: RollingMap,
    matcher: Arc<Matcher>,
    /// The last keyframe's pose.
    map_from_keyframe: Option<Isometry3<f64>>,
}

impl LocalMap {
    pub(crate) fn new(resolution_m: f64, threads: &Threads) -> Result<Self> {
        let rolling = RollingMap::new(resolution_m.min(MAX_RESOLUTION_M));
        let matcher = Matcher::on_cpu(rolling.snapshot(), threads)?.into();
        Ok(Self { rolling, matcher, map_from_keyframe: None })
    }

    pub(crate) fn resolution_m(&self) -> f64 {
        self.matcher.resolution_m()
    }

    pub(crate) fn threads(&self) -> &Threads {
        self.matcher.threads()
    }

    /// Whether a scan at this pose has something to add.
    pub(crate) fn is_keyframe(&self, map_from_scan: &Isometry3<f64>, inlier_share: f64) -> bool {
        self.map_from_keyframe.is_none_or(|last| {
            let moved = last.inv_mul(map_from_scan);
            moved.translation.vector.norm() > KEYFRAME_CELLS * self.resolution_m()
                || moved.rotation.angle() > KEYFRAME_RAD
                || inlier_share < KEYFRAME_INLIER_SHARE
        })
    }

    pub(crate) fn add(&mut self, scan: Points<'_>, map_from_scan: &Isometry3<f64>) -> Result<()> {
        let threads = self.threads().clone();
        let surveyed = LocalScan::new(scan, &AlignOptions::default(), self.resolution_m())?;
        let sensor_m = (map_from_scan * Point3::from(surveyed.pivot_m)).coords;
        let rotation = map_from_scan.rotation.to_rotation_matrix();
        let placed = |point_m| rotation * Vector3::from(point_m) + map_from_scan.translation.vector;
        self.rolling.add(scan.returns().map(placed), sensor_m, surveyed.is_flat, &threads)?;
        self.matcher = Matcher::on_cpu(self.rolling.snapshot(), &threads)?.into();
        self.map_from_keyframe = Some(*map_from_scan);
        Ok(())
    }

    /// Of a scan at the pose itself.
    pub(crate) fn inlier_share(&self, scan: Points<'_>, pose: &Isometry3<f64>) -> Result<f64> {
        let options = AlignOptions { max_iterations: 0, max_restarts: 0, ..Default::default() };
        Ok(self.matcher.align_with(scan, pose, &options)?.measures.inlier_share)
    }

    /// The likeliest pose, whatever the verdict. With `seeds`, registration starts only from those and
    /// from the guess; without, from wherever the guess's covariance allows.
    pub(crate) fn fit(
        &self,
        scan: Points<'_>,
        (guess, covariance): (&Isometry3<f64>, Matrix6<f64>),
        seeds: Option<&[Isometry3<f64>]>,
        planar: bool,
    ) -> Result<Mode> {
        let options =
            AlignOptions { guess_covariance: Some(covariance), planar, ..Default::default() };
        let (matcher, task) = (&self.matcher, self.matcher.task(scan, [guess], &options)?);
        let prior = task.prior(guess);
        let view = matcher.view_at(&prior.centre, matcher.engines.current())?;
        let mut session = task.session(&view)?;
        let mut aligner = task.aligner(&mut *session, None);
        let trial = match seeds {
            Some(seeds) => {
                let seeds = seeds.iter().map(|seed| task.scan.map_from_pivot(seed));
                aligner.confirm(prior, seeds.collect())?
            }
            None => matcher.trial(&task, &prior, &mut ignore_progress)?.trial,
        };
        let tried = Tried::new(aligner.polish(trial)?, &view);
        Ok(tried.trial.likeliest(task.context(&tried), &Parameters::FITTED))
    }
}

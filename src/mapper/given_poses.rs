//! Scans at the poses that the caller gives, and a check of those against the scans before.

use nalgebra::Isometry3;

use super::doubt::Doubt;
use crate::base::error::{Error, Result};
use crate::base::se3::{boxminus, even_covariance};
use crate::base::threads::Threads;
use crate::base::trajectory::Trajectory;
use crate::matcher::local_map::LocalMap;
use crate::tracker::TrackerOptions;
use crate::tracker::deskew::WHOLE;
use crate::tracker::odometry::{Fit, PosedScan};
use crate::tracker::scan_set::OwnedSet;

/// The σ within which a better pose is sought, in cells and radians.
const SOUGHT: [f64; 2] = [0.5, 0.05];
/// A pose smears the map if another moves a point this many cells away by over a leaf, and if it has
/// less than this share of that one's inliers.
const LEVER_CELLS: f64 = 5.0;
const INLIER_SHARE: f64 = 0.8;
/// So does one at which less than this lies on the scans before, wherever it is moved.
const MIN_INLIER_SHARE: f64 = 0.15;

pub(super) struct GivenPoses {
    poses: Trajectory,
    options: TrackerOptions,
    map: LocalMap,
    is_first: bool,
}

/// The pose at a scan's stamp.
pub(super) fn covering(poses: &Trajectory, time_s: f64) -> Result<Isometry3<f64>> {
    poses.at(time_s).ok_or_else(|| {
        let [from_s, to_s] = poses.span_s();
        Error::Invalid(format!(
            "no pose covers the scan at {time_s:.3} s: they run from {from_s:.3} to {to_s:.3} s, or \
             have a gap there; give `poses` in seconds on the scans' clock"
        ))
    })
}

impl GivenPoses {
    pub fn new(
        poses: Trajectory,
        options: &TrackerOptions,
        resolution_m: f64,
        threads: &Threads,
    ) -> Result<Self> {
        // With the IMU at its origin, the body is the vehicle.
        let options = TrackerOptions { vehicle_from_imu: Default::default(), ..options.clone() };
        Ok(Self { poses, options, map: LocalMap::new(resolution_m, threads)?, is_first: true })
    }

    pub fn pose(&self, set: &OwnedSet) -> Result<PosedScan> {
        let (time_s, scans) = (set.stamp_s(), set.view(&self.options));
        let map_from_vehicle = covering(&self.poses, time_s)?;
        let body_at = |after_s| self.poses.near(time_s + after_s).unwrap_or(map_from_vehicle);
        Ok(PosedScan {
            time_s,
            map_from_vehicle,
            points: scans.points(body_at, &WHOLE, self.map.threads(), &mut Vec::new()).to_cloud(),
            map_from_scan: body_at(scans.span_s[0]) * scans.body_from_scan,
            fit: Fit::Assumed,
        })
    }

    /// Holds a keyframe against those before it.
    pub fn check(&mut self, scan: &PosedScan, leaf_m: f64) -> Result<Option<Doubt>> {
        let (points, given, resolution_m) =
            (scan.points.points(), &scan.map_from_scan, self.map.resolution_m());
        let (mut is_off, mut share) = (false, 1.0);
        if !std::mem::take(&mut self.is_first) {
            let prior = (given, even_covariance([SOUGHT[0] * resolution_m, SOUGHT[1]]));
            let found =
                self.map.fit(points, prior, Some(&[]), self.options.align.planar)?.alignment;
            let off = boxminus(&found.map_from_scan, given);
            let off_m =
                off.xyz().norm() + LEVER_CELLS * resolution_m * off.fixed_rows::<3>(3).norm();
            share = found.measures.inlier_share;
            is_off = share < MIN_INLIER_SHARE
                || off_m > leaf_m && self.map.inlier_share(points, given)? < INLIER_SHARE * share;
        }
        if self.map.is_keyframe(given, share) {
            self.map.add(points, given)?;
        }
        Ok(is_off.then_some(Doubt::Misfit))
    }
}

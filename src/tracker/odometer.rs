//! LiDAR odometry: the filter, fed by matches against a local map of the scans before.
//!
//! At a map's frontier every scan overhangs it, so the verdict cannot say what fits. A scan is held
//! against the scans before it instead: about as much of it must lie on the map as of those.

use nalgebra::{Isometry3, Matrix6};

use super::clock::ASSUMED_PERIOD_S;
use super::deskew::WHOLE;
use super::filter::{Filter, Model, Observation, is_under, sigmas};
use super::infill::filled;
use super::probation::Probation;
use super::scan_set::ScanSet;
use super::sweep_matcher::{COVERED, OPEN, sigma_points};
use crate::base::alignment::Alignment;
use crate::base::cloud::Cloud;
use crate::base::error::Result;
use crate::base::se3::{boxminus, even_covariance, transform_covariance};
use crate::base::threads::Threads;
use crate::localize::modes::Mode;
use crate::matcher::local_map::LocalMap;

/// The inlier ratio that is expected before any is known, and the weight of each new one.
const FIRST_INLIER_SHARE: f64 = 0.5;
const INLIER_GAIN: f64 = 0.3;
/// A fit with less than this share of the usual inliers may be the wrong one, with less than the
/// second it may be of another place, and with less than the third it is no fit.
const DOUBTFUL: f64 = 0.85;
const ABRUPT: f64 = 0.7;
const FITTING: f64 = 0.5;
/// A doubtful one is sought again with this much more σ, in cells and radians.
const JERK: [f64; 2] = [1.0, 0.5];
/// Another vehicle gives at most this much support, of 1,024 probes, and this share of the inliers.
const VEHICLE_SUPPORT: f64 = 25.0;
const VEHICLE_SHARE: f64 = 0.08;
/// After this many scans in a row that do not fit, or with a σ of this many cells, the way is lost.
const MAX_MISSES: u32 = 5;
const MAX_SIGMA_CELLS: f64 = 30.0;
/// A sweep is deskewed and matched again if the match has changed its motion by this many cells, ten
/// cells from the sensor.
const SAME_SKEW_CELLS: f64 = 0.05;
/// The σ of the pose that defines the frame.
const EXACT: [f64; 2] = [1e-3, 1e-4];

#[derive(Clone)]
pub(super) struct Odometer {
    pub filter: Filter,
    map: LocalMap,
    usual_inlier_share: f64,
    misses: u32,
    probation: Probation,
    /// From the scan before the last to the last.
    period_s: f64,
}

/// Where odometry puts a scan.
pub(super) struct Advance {
    /// At the scan's stamp.
    pub filter: Filter,
    /// None if the scan does not fit.
    pub fit: Option<(Observation, Alignment)>,
    /// Whether so much less of it fits than usual that the sensor may have been carried off.
    pub is_abrupt: bool,
    probation: Probation,
}

/// The scan that odometry starts from.
pub(super) struct Outset {
    filter: Filter,
    /// Deskewed.
    points: Cloud,
    map_from_scan: Isometry3<f64>,
}

impl Outset {
    /// Of a scan that is where the `filter` has it.
    pub fn new(
        mut filter: Filter,
        scans: &ScanSet<'_>,
        model: &Model<'_>,
        threads: &Threads,
        buffer_m: &mut Vec<[f32; 3]>,
    ) -> Self {
        let expected = filter.expect(scans.span_s, model);
        let body_at = |after_s| filter.pose_ahead(after_s, model);
        let points = scans.points(body_at, &WHOLE, threads, buffer_m).to_cloud();
        let seen = Observation {
            span_s: scans.span_s,
            map_from_body: expected.map_from_body,
            covariance: even_covariance(EXACT),
            free: Matrix6::zeros(),
            is_whole: true,
        };
        filter.is_anchored = false;
        filter.update(&seen, &expected, model);
        Self { filter, points, map_from_scan: expected.map_from_body * scans.body_from_scan }
    }
}

impl Odometer {
    pub fn new(outset: &Outset, resolution_m: f64, threads: &Threads) -> Result<Self> {
        let mut map = LocalMap::new(resolution_m, threads)?;
        map.add(filled(outset.points.points()).points(), &outset.map_from_scan)?;
        Ok(Self {
            filter: outset.filter.clone(),
            map,
            usual_inlier_share: FIRST_INLIER_SHARE,
            misses: 0,
            probation: Probation::default(),
            period_s: ASSUMED_PERIOD_S,
        })
    }

    /// Whether it can no longer tell where it is in its own map.
    pub fn is_lost(&self) -> bool {
        self.misses >= MAX_MISSES
    }

    /// Changes nothing: see [`advance`](Self::advance).
    pub fn locate(
        &self,
        (scans, stamp_s): (&ScanSet<'_>, f64),
        model: &Model<'_>,
        buffer_m: &mut Vec<[f32; 3]>,
    ) -> Result<Advance> {
        let mut predicted = self.filter.clone();
        if stamp_s > predicted.time_s {
            predicted.predict(stamp_s, model);
        } else {
            // The clock has stepped back, or stands still.
            predicted.predict(predicted.time_s + self.period_s, &model.unaided());
            predicted.time_s = stamp_s;
        }
        let resolution_m = self.map.resolution_m();
        let is_known = sigmas(&predicted.pose_covariance())[0] < MAX_SIGMA_CELLS * resolution_m;
        if scans.is_blind() || !is_known {
            return Ok(Advance { probation: self.probation, ..Advance::unmatched(predicted) });
        }
        let expected = predicted.expect(scans.span_s, model);
        let guess = expected.map_from_body * scans.body_from_scan;
        let lever_m = guess.translation.vector - expected.map_from_body.translation.vector;
        let own = transform_covariance(&expected.covariance, &lever_m);
        let mut fit = |motion: &Filter, guess, covariance: Matrix6<f64>| {
            let body_at = |after_s| motion.pose_ahead(after_s, model);
            let points = scans.points(body_at, &WHOLE, self.map.threads(), buffer_m);
            let seeds = is_under(&covariance, COVERED).then(|| sigma_points(&guess, &covariance));
            let prior = (&guess, covariance + even_covariance(OPEN));
            self.map.fit(points, prior, seeds.as_deref(), model.plane.is_some())
        };
        let share = |mode: &Mode| mode.alignment.measures.inlier_share;
        let mut mode = fit(&predicted, guess, own)?;
        if share(&mode) < DOUBTFUL * self.usual_inlier_share {
            let jerk = even_covariance([JERK[0] * resolution_m, JERK[1]]);
            let farther = fit(&predicted, guess, own + jerk)?;
            if share(&mode) < DOUBTFUL * share(&farther) {
                mode = farther;
            }
        }
        let mut probation = self.probation;
        let step_s = predicted.time_s - self.filter.time_s;
        let seen = Observation::of_mode(&mode, scans);
        let fits_as_well = |map_from_body: &Isometry3<f64>| {
            if mode.alignment.measures.weakest_support > VEHICLE_SUPPORT {
                return Ok(false);
            }
            let body_at = |after_s| predicted.pose_ahead(after_s, model);
            let mut buffer_m = Vec::new();
            let points = scans.points(body_at, &WHOLE, self.map.threads(), &mut buffer_m);
            let there = self.map.inlier_share(points, &(map_from_body * scans.body_from_scan))?;
            Ok(there > (1.0 - VEHICLE_SHARE) * share(&mode))
        };
        let withheld = probation.review(&seen, &expected, step_s, model, fits_as_well)?;
        let updated = |mode: &Mode| {
            let mut filter = predicted.clone();
            let seen = Observation::of_mode(mode, scans).freed(&withheld, &expected);
            filter.update(&seen, &expected, model);
            filter.anchor(&seen.free);
            (filter, seen)
        };
        let (mut filter, mut seen) = updated(&mode);
        let change = boxminus(
            &filter.half_sweep(scans.span_s, model),
            &predicted.half_sweep(scans.span_s, model),
        );
        if change.xyz().norm() / resolution_m + 10.0 * change.fixed_rows::<3>(3).norm()
            > SAME_SKEW_CELLS
        {
            let again = fit(&filter, mode.alignment.map_from_scan, Matrix6::zeros())?;
            if share(&again) > share(&mode) {
                ((filter, seen), mode) = (updated(&again), again);
            }
        }
        if share(&mode) < FITTING * self.usual_inlier_share {
            predicted.doubt_motion();
            return Ok(Advance { probation: self.probation, ..Advance::unmatched(predicted) });
        }
        probation.note(&seen);
        let is_abrupt = share(&mode) < ABRUPT * self.usual_inlier_share;
        Ok(Advance { filter, fit: Some((seen, mode.alignment)), is_abrupt, probation })
    }

    /// Moves on to where a scan was located.
    pub fn advance(
        &mut self,
        advance: &Advance,
        scans: &ScanSet<'_>,
        model: &Model<'_>,
        buffer_m: &mut Vec<[f32; 3]>,
    ) -> Result<()> {
        let Advance { filter, fit, probation, .. } = advance;
        if let Some((seen, alignment)) = fit {
            let (share, pose) =
                (alignment.measures.inlier_share, seen.map_from_body * scans.body_from_scan);
            if self.map.is_keyframe(&pose, share) {
                let body_at = |after_s| filter.pose_ahead(after_s, model);
                self.map.add(scans.points(body_at, &WHOLE, self.map.threads(), buffer_m), &pose)?;
            }
            self.usual_inlier_share += INLIER_GAIN * (share - self.usual_inlier_share);
        }
        self.misses = if fit.is_some() { 0 } else { self.misses + 1 };
        if filter.time_s > self.filter.time_s {
            self.period_s = (filter.time_s - self.filter.time_s).min(1.0);
        }
        (self.filter, self.probation) = (filter.clone(), *probation);
        Ok(())
    }
}

impl Advance {
    /// Of a scan that is where the `filter` has it.
    pub fn unmatched(filter: Filter) -> Self {
        Self { filter, fit: None, is_abrupt: true, probation: Probation::default() }
    }

    /// The pose of the scan's frame at the middle of its sweep.
    pub fn map_from_scan(&self, scans: &ScanSet<'_>, model: &Model<'_>) -> Isometry3<f64> {
        let predicted = || self.filter.pose_ahead(scans.span_s[0], model);
        self.fit.as_ref().map_or_else(predicted, |fit| fit.0.map_from_body) * scans.body_from_scan
    }
}

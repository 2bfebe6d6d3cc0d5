//! Beyond the map's edge: LiDAR odometry carries the candidates until a scan is localized again.
//!
//! Odometry costs many times what a match does. So while scans near the edge are still localized, only
//! the last is kept, and odometry starts from that one when the next is not.

use std::sync::Arc;

use nalgebra::{Isometry3, Matrix6, Point3, Vector3};

use super::filter::Filter;
use super::odometer::{Advance, Odometer, Outset};
use super::scan_set::ScanSet;
use crate::base::error::Result;
use crate::base::quantile::quantile;
use crate::base::se3::even_covariance;
use crate::matcher::Matcher;

/// A scan is at the edge if less than this share of it lies over the map, and beyond it if less than
/// the second does.
pub(super) const EDGE_SHARE: f64 = 0.7;
const BEYOND_SHARE: f64 = 0.02;
const SAMPLE_ROWS: usize = 512;
/// Odometry's random walk: metres and radians over one metre, and radians over a turn of one.
const DRIFT: [f64; 2] = [0.02, 5e-4];
const TURN_DRIFT_RAD: f64 = 0.004;
/// A track that was trusted for this many cells is not sought elsewhere when it leaves the map. A
/// shorter one may have begun at a look-alike.
const ESTABLISHED_CELLS: f64 = 10.0;

/// Where a scan lies against the map's footprint.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Zone {
    Inside,
    /// Much of the scan overhangs the map.
    Edge,
    /// The sensor has left the map too.
    Outside,
    /// Nothing is left to match.
    Beyond,
}

impl Zone {
    pub fn of(
        scans: &ScanSet<'_>,
        map_from_body: &Isometry3<f64>,
        matcher: &Matcher,
    ) -> Result<Self> {
        let placed = |point_m: Point3<f64>| (map_from_body * point_m).coords;
        let mut points_m = Vec::from_iter(scans.sample(SAMPLE_ROWS).map(placed));
        // The highest third, since some maps have no ground.
        let level_m = quantile(points_m.iter().map(|it| it.z), 2.0 / 3.0).unwrap_or_default();
        points_m.retain(|point_m| point_m.z > level_m - 1e-3);
        let sensor_m: Vector3<f64> = (map_from_body * scans.body_from_scan).translation.vector;
        matcher.with_footprint(&sensor_m, |footprint| {
            let covered = points_m.iter().filter(|it| footprint.covers(it.xy())).count();
            match covered as f64 / points_m.len().max(1) as f64 {
                EDGE_SHARE.. => Self::Inside,
                _ if footprint.surrounds(sensor_m.xy()) => Self::Edge,
                BEYOND_SHARE.. => Self::Outside,
                _ => Self::Beyond,
            }
        })
    }
}

#[derive(Clone, Default)]
pub(super) struct Excursion {
    /// The last scan, if it was matched at the edge.
    pub outset: Option<Arc<Outset>>,
    pub odometer: Option<Odometer>,
    /// For how long odometry has left some direction free.
    pub weak_s: f64,
    /// How far the track has been localized, since odometry last broke off.
    pub trusted_cells: f64,
}

impl Excursion {
    pub fn is_established(&self) -> bool {
        self.trusted_cells >= ESTABLISHED_CELLS
    }
}

/// What odometry has measured from one scan to the next.
pub(super) struct Leg {
    /// Its filter at the first.
    pub before: Filter,
    pub advance: Advance,
    /// The covariance that the leg adds to a pose.
    pub drift: Matrix6<f64>,
    pub weak_s: f64,
}

impl Leg {
    /// Odometry has been weak for `weak_s` before it.
    pub fn new(before: Filter, advance: Advance, weak_s: f64) -> Self {
        let (after, sweep_s) = (&advance.filter, (advance.filter.time_s - before.time_s).abs());
        let way = before.state.map_from_body.inv_mul(&after.state.map_from_body);
        let mut drift = even_covariance(DRIFT) * way.translation.vector.norm()
            + even_covariance([0.0, TURN_DRIFT_RAD]) * way.rotation.angle();
        // Along a free direction the error of the velocity lasts, so the σ grows as the time does.
        let free = advance.fit.as_ref().map_or(Matrix6::identity(), |(seen, _)| seen.free);
        let longer_s = if free.trace() > 0.5 { weak_s + sweep_s } else { 0.0 };
        drift +=
            free * after.twist_covariance() * free * (longer_s.powi(2) - weak_s.powi(2)).max(0.0);
        Self { before, advance, drift, weak_s: longer_s }
    }
}

//! What a check says of one place.

use nalgebra::{Isometry3, Matrix6, Vector3};

use super::scanner::Scanner;
use crate::base::alignment::{Alignment, Direction, Status};
use crate::base::config::AlignOptions;
use crate::base::error::{Error, Result};
use crate::base::se3::even_covariance;
use crate::localize::degeneracy::{MAX_SIGMA_M, MAX_SIGMA_RAD};
use crate::matcher::Matcher;
use crate::matcher::modes::Scope;

/// The σ of the prediction that a tracker has.
const PREDICTED: [f64; 2] = [0.25, 0.03];
/// A real scan fits less well than one from the map itself, so a place needs more support than the
/// verdict does.
const MIN_SUPPORT: f64 = 7.0;

/// One place of a map, as a sensor there would find it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CheckedPlace {
    /// Where the sensor is.
    pub map_from_sensor: Isometry3<f64>,
    /// Whether a tracker is likely not to be `Localized` there.
    pub is_weak: bool,
    /// If so, the motions that the scan holds too little. None if it holds nothing, or fits too poorly
    /// to tell.
    pub weak_directions: Vec<Direction>,
    /// How many of 1,024 probes face the least constrained motion.
    pub weakest_support: f64,
    /// Another pose at which the scan fits as well. A track holds there, but a search cannot tell the
    /// two apart. It is not sought at a weak place.
    pub look_alike: Option<Isometry3<f64>>,
    /// Whether much of the ground nearby is missing from the map.
    pub has_hole: bool,
    /// Whether walls nearby are in the map twice.
    pub has_doubled_walls: bool,
}

impl CheckedPlace {
    /// Whether the check has found nothing against it.
    pub fn is_sound(&self) -> bool {
        !(self.is_weak || self.look_alike.is_some() || self.has_hole || self.has_doubled_walls)
    }

    /// Look-alikes are also sought from the `seeds`.
    pub(super) fn new(
        matcher: &Matcher,
        scanner: &Scanner<'_>,
        seeds: impl FnOnce() -> Vec<Isometry3<f64>>,
        planar: bool,
    ) -> Result<Self> {
        let (scan, pose) = (scanner.scan(), &scanner.map_from_sensor);
        let options = AlignOptions {
            guess_covariance: Some(even_covariance(PREDICTED)),
            planar: planar || scanner.sensor.rings == 1,
            viewpoint_m: Some(Vector3::zeros()),
            ..AlignOptions::default()
        };
        let points = (&scan.points_m).into();
        let found = match matcher.modes(points, (pose, Scope::Seeds(&[])), &options, None) {
            Err(Error::EmptyScan) => None,
            found => found?.map(|found| found.verdict),
        };
        let weakest_support = found.as_ref().map_or(0.0, |it| it.measures.weakest_support);
        let is_weak = weakest_support < MIN_SUPPORT || !found.as_ref().is_some_and(Alignment::is_localized);
        if std::env::var_os("DBG").is_some() { let f = found.as_ref(); println!("P {:.3} {:.3} {weakest_support:.2} {} {:.4} {:.3} {:.3} {}", pose.translation.x, pose.translation.y, f.and_then(|it| it.reason_code).map_or("-", |it| it.as_str()), f.map_or(9.0, |it| it.covariance.fixed_view::<3,3>(0,0).symmetric_eigenvalues().max().sqrt()), f.map_or(0.0, |it| it.measures.inlier_share), f.map_or(0.0, |it| it.measures.agreement), scan.points_m.len()); } //DBG
        Ok(Self {
            map_from_sensor: *pose,
            is_weak,
            weak_directions: found.filter(|_| is_weak).map(weak_directions).unwrap_or_default(),
            weakest_support,
            look_alike: if is_weak { None } else { matcher.look_alike(points, (pose, &seeds()), &options)? },
            has_hole: scan.holes.is_flaw(),
            has_doubled_walls: scan.doubled.is_flaw(),
        })
    }
}

fn weak_directions(found: Alignment) -> Vec<Direction> {
    match found.status {
        Status::Lost => Vec::new(),
        _ if found.unconstrained.is_empty() => Vec::from_iter(loosest(&found.covariance)),
        _ => found.unconstrained,
    }
}

/// The principal axis of position or of rotation whose σ comes nearest to its limit.
fn loosest(covariance: &Matrix6<f64>) -> Option<Direction> {
    let along = [(0, MAX_SIGMA_M), (3, MAX_SIGMA_RAD)].into_iter().filter_map(|(first, limit)| {
        let eigen = covariance.fixed_view::<3, 3>(first, first).into_owned().try_symmetric_eigen(1e-12, 100)?;
        let (index, variance) = eigen.eigenvalues.argmax();
        let axis: Vector3<f64> = eigen.eigenvectors.column(index).into();
        let direction = Direction { is_rotation: first > 0, axis: axis * axis[axis.iamax()].signum() };
        Some((variance / limit.powi(2), direction))
    });
    along.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, direction)| direction)
}

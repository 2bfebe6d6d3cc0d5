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
/// A real scan fits less well than one from the map itself, so a place is weak from this share of the σ
/// that the verdict allows.
const LOOSE_SHARE: f64 = 0.7;

/// One place of a map, as a sensor there would find it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CheckedPlace {
    /// Where the sensor is.
    pub map_from_sensor: Isometry3<f64>,
    /// Whether a tracker is likely not to be `Localized` there.
    pub is_weak: bool,
    /// Whether that is only because the route comes from a weak stretch, and no place since has been
    /// unmistakable for long enough to take the track up again.
    pub follows_weak: bool,
    /// If it is weak, the motions that the scan holds too little. None if it holds nothing, or fits too poorly
    /// to tell.
    pub weak_directions: Vec<Direction>,
    /// How many of 1,024 probes face the least constrained motion.
    pub weakest_support: f64,
    /// Another pose at which the scan fits as well. A track holds there, but a search cannot tell the
    /// two apart. It is not sought where the scan itself is weak.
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
        let is_firm = |it: &Alignment| {
            it.is_localized() && loosest(&it.covariance).is_some_and(|it| it.0 < LOOSE_SHARE)
        };
        let is_weak = !found.as_ref().is_some_and(is_firm);
        Ok(Self {
            map_from_sensor: *pose,
            is_weak,
            follows_weak: false,
            weak_directions: found.filter(|_| is_weak).map(weak_directions).unwrap_or_default(),
            weakest_support,
            look_alike: if is_weak {
                None
            } else {
                matcher.look_alike(points, (pose, &seeds()), &options)?
            },
            has_hole: scan.holes.is_flaw(),
            has_doubled_walls: scan.doubled.is_flaw(),
        })
    }
}

fn weak_directions(found: Alignment) -> Vec<Direction> {
    match found.status {
        Status::Lost => Vec::new(),
        _ if found.unconstrained.is_empty() => {
            Vec::from_iter(loosest(&found.covariance).map(|it| it.1))
        }
        _ => found.unconstrained,
    }
}

/// The principal axis of position or of rotation whose σ is the greatest share of its limit, and that share.
fn loosest(covariance: &Matrix6<f64>) -> Option<(f64, Direction)> {
    let along = [(0, MAX_SIGMA_M), (3, MAX_SIGMA_RAD)].into_iter().filter_map(|(first, limit)| {
        let eigen = covariance
            .fixed_view::<3, 3>(first, first)
            .into_owned()
            .try_symmetric_eigen(1e-12, 100)?;
        let (index, variance) = eigen.eigenvalues.argmax();
        let axis: Vector3<f64> = eigen.eigenvectors.column(index).into();
        let direction =
            Direction { is_rotation: first > 0, axis: axis * axis[axis.iamax()].signum() };
        Some((variance.sqrt() / limit, direction))
    });
    along.max_by(|a, b| a.0.total_cmp(&b.0))
}

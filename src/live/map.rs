//! A node's map: from a message, and what it says of heights.

use std::sync::Arc;

use nalgebra::{Isometry3, Matrix6};

use super::answer::Problem;
use super::frames::require_map;
use super::sample::valid_or_zeros;
use crate::base::cloud::Cloud;
use crate::base::error::Result;
use crate::base::quantile::min_max;
use crate::io::recording::Message;
use crate::io::recording::decode::{decode, navigation};
use crate::matcher::Matcher;

/// The σ of an initial pose's axes that state none. Those of x, y and yaw are RViz's.
const UNSTATED_SIGMAS: [f64; 6] = [0.5, 0.5, 1.0, 0.05, 0.05, 0.26];
/// The ground under an initial pose is sought within this many cells.
const GROUND_CELLS: f64 = 8.0;
/// A map whose heights differ by less is a floor plan.
const FLAT_M: f64 = 0.01;

/// The points of a serialized `PointCloud2` or `OccupancyGrid`. With a `map_frame`, they must be in it.
pub fn map_points(
    message_type: &str,
    cdr: &[u8],
    map_frame: Option<&str>,
) -> Result<Cloud, Problem> {
    let decoded = match message_type.ends_with("/OccupancyGrid") {
        true => navigation::occupied_cells(cdr).map(Message::Scan),
        false => decode(message_type, "cdr", cdr),
    };
    let Message::Scan(scan) = decoded.map_err(Problem::malformed)? else {
        return Err(Problem::error("wrong_type", "it is no map; give a cloud or a grid"));
    };
    map_frame.map_or(Ok(()), |map_frame| require_map(&scan.frame_id, map_frame))?;
    Ok(scan.cloud)
}

/// A matcher that is ready to be tracked in.
#[derive(Clone)]
pub struct LiveMap {
    pub(super) matcher: Arc<Matcher>,
    /// The height of a floor plan.
    pub(super) plane_m: Option<f64>,
}

impl LiveMap {
    /// Does the slow work that no scan should wait for. Only on a plane is a floor plan of use.
    pub fn new(matcher: Arc<Matcher>, is_planar: bool) -> Result<Self> {
        let mut plane_m = None;
        if !matcher.is_windowed() {
            matcher.with_footprint(&Default::default(), |_| ())?;
        }
        if is_planar {
            let heights_m = min_max(matcher.cells(None)?.iter().map(|(mean_m, _)| mean_m[2]));
            plane_m = heights_m.filter(|[low, high]| high - low < FLAT_M).map(|[low, _]| low);
        }
        Ok(Self { matcher, plane_m })
    }

    /// Fills in what an initial pose leaves out. One with no variance of z was drawn from above, so
    /// its height is anywhere from the ground to the nearest that the map has there.
    pub(super) fn complete(
        &self,
        mut pose: Isometry3<f64>,
        covariance: Matrix6<f64>,
        is_planar: bool,
    ) -> Result<(Isometry3<f64>, Matrix6<f64>)> {
        let (mut covariance, mut sigmas) = (valid_or_zeros(covariance), UNSTATED_SIGMAS);
        if !is_planar && covariance[(2, 2)] == 0.0 {
            let (at_m, radius_m) =
                (pose.translation.vector, GROUND_CELLS * self.matcher.resolution_m());
            let cells = self.matcher.cells(Some((at_m, radius_m)))?;
            let near =
                cells.iter().filter(|([x, y, _], _)| (x - at_m.x).hypot(y - at_m.y) < radius_m);
            if let Some([low_m, high_m]) = min_max(near.map(|(mean_m, _)| mean_m[2])) {
                pose.translation.z = at_m.z.max(low_m).min(high_m);
                sigmas[2] = sigmas[2].max(0.5 * (pose.translation.z - low_m));
            }
        }
        for axis in (0..6).filter(|&axis| !(is_planar && (2..5).contains(&axis))) {
            if covariance[(axis, axis)] == 0.0 {
                covariance[(axis, axis)] = sigmas[axis].powi(2);
            }
        }
        Ok((pose, covariance))
    }
}

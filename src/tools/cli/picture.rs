//! `--plot`: what every picture needs, and that of a match.

use std::io::Write;
use std::path::Path;

use nalgebra::{Isometry3, Point3, Vector3};
use ndt_match::io::{self, AtomicFile, CloudReader, FileKind};
use ndt_match::plot::{MapPoints, MatchPicture, PlacedScan};
use ndt_match::{Alignment, Cloud, Matcher};

use super::error::{Error, Result};
use super::{answer, quantile};

/// More points than this add nothing to a picture.
pub(super) const MAX_POINTS: usize = 2_000_000;
/// A picture is given the map this far beyond its subject, and as far again as that is wide.
const SURROUNDINGS_M: f64 = 150.0;

/// Fails if the name promises another format than PNG.
pub(super) fn check_name(path: &Path) -> Result<()> {
    match path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("png")) {
        true => Ok(()),
        false => Err(Error::format(path, "pictures are written as PNG; end the name in .png")),
    }
}

/// Replaces the file with a picture, all at once.
pub(super) fn write(path: &Path, png: std::io::Result<Vec<u8>>) -> Result<()> {
    let png = png.map_err(|error| Error::format(path, error))?;
    let mut file = AtomicFile::create(path)?;
    file.write_all(&png).map_err(|error| Error::io(path, error))?;
    Ok(file.commit()?)
}

pub(super) fn name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).display().to_string()
}

/// A match that is to be drawn.
pub(super) struct Subject<'a> {
    pub matcher: &'a Matcher,
    pub map_path: &'a Path,
    pub scan_path: &'a Path,
    pub scan: &'a Cloud,
    /// The middle of the picture, in the scan's frame.
    pub pivot_m: Point3<f64>,
    /// Where the sensor's mark goes.
    pub scan_from_sensor: Isometry3<f64>,
    pub guess: Option<Isometry3<f64>>,
    pub found: &'a Alignment,
}

impl Subject<'_> {
    pub(super) fn draw(&self, path: &Path) -> Result<()> {
        let pose = self.found.map_from_scan;
        let returns: Vec<_> = self.scan.points().returns().collect();
        let placed = |pose: &Isometry3<f64>| -> Vec<[f64; 3]> {
            returns.iter().map(|&point_m| (pose * Point3::from(point_m)).into()).collect()
        };
        let (before_m, after_m) = (self.guess.as_ref().map(placed), placed(&pose));

        let centre_m = (pose * self.pivot_m).coords;
        let ranges_m = after_m.iter().map(|&point_m| (Vector3::from(point_m) - centre_m).norm());
        let around = (centre_m, 3.0 * quantile(ranges_m, 0.98).unwrap_or(0.0));
        let (map_m, cell_m) = map_points(self.matcher, self.map_path, Some(around))?;
        let inliers = self.matcher.inliers(&returns, &pose)?;

        let sensor = |pose: Isometry3<f64>| pose * self.scan_from_sensor;
        let picture = MatchPicture {
            title: &format!("{} in {}", name(self.scan_path), name(self.map_path)),
            subtitle: &answer::reason(self.found)
                .unwrap_or_else(|| format!("x y z roll pitch yaw:  {}", answer::pose(&pose))),
            status: self.found.status,
            map: MapPoints { points: &map_m, cell_m },
            before: before_m
                .as_deref()
                .map(|points| PlacedScan { points, map_from_scan: self.guess.map(sensor) }),
            after: PlacedScan { points: &after_m, map_from_scan: Some(sensor(pose)) },
            fits: &inliers,
        };
        write(path, picture.png())
    }
}

/// The position and the distance within which a picture of these positions needs the map.
pub(super) fn around(
    positions_m: impl Iterator<Item = Vector3<f64>>,
) -> Option<(Vector3<f64>, f64)> {
    let [low, high] =
        positions_m.map(|it| [it; 2]).reduce(|a, b| [a[0].inf(&b[0]), a[1].sup(&b[1])])?;
    Some((0.5 * (low + high), SURROUNDINGS_M + (high - low).amax()))
}

/// The map within a distance of a position: its own points, if it is one file that can be read
/// again, and else the means of its cells, with their size.
pub(super) fn map_points(
    matcher: &Matcher,
    map_path: &Path,
    around: Option<(Vector3<f64>, f64)>,
) -> Result<(Vec<[f64; 3]>, Option<f64>)> {
    if !map_path.is_file() || io::kind_of(map_path)? != FileKind::Cloud {
        let means_m = matcher.cells(around)?.into_iter().map(|(mean_m, _)| mean_m);
        return Ok((means_m.collect(), Some(matcher.resolution_m())));
    }
    let (centre_m, reach_m) = around.unwrap_or((Vector3::zeros(), f64::INFINITY));
    let is_near = |point_m: &[f64; 3]| (Vector3::from(*point_m) - centre_m).xy().amax() < reach_m;
    let (mut reader, mut points_m) = (CloudReader::open(map_path)?, Vec::new());
    let mut step = 1;
    while let Some(points) = reader.next_chunk()? {
        points_m.extend(points.returns().filter(is_near).step_by(step));
        if points_m.len() > MAX_POINTS {
            (points_m, step) = (points_m.into_iter().step_by(2).collect(), 2 * step);
        }
    }
    Ok((points_m, None))
}

//! `--plot`: a match, from above.

use std::io::Write;
use std::path::Path;

use bytemuck::Zeroable;
use nalgebra::{Isometry3, Point3, Vector3};

use super::answer;
use crate::alignment::Alignment;
use crate::cloud::Cloud;
use crate::cpu::KeyTable;
use crate::error::{Error, Result};
use crate::io::{self, CloudReader, FileKind};
use crate::matcher::Matcher;
use crate::ndt::cell::{FixedPoint, beside};
use crate::ndt::evidence::{Evidence, Nearest, Probe, Witness};
use crate::ndt::job::LocalPose;
use crate::ndt::symmetric::{dot, times};
use crate::ndt::voxel::{NEIGHBOURS, Voxel};
use crate::plot::{MapPoints, MatchPicture, PlacedScan};
use crate::points::is_return;
use crate::scan::{Scan, quantile};

/// More points than this add nothing to a picture.
const MAX_POINTS: usize = 2_000_000;

/// Fails if the name promises another format than PNG.
pub(super) fn check_name(path: &Path) -> Result<()> {
    match path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("png")) {
        true => Ok(()),
        false => Err(Error::format(path, "pictures are written as PNG; end the name in .png")),
    }
}

pub(super) fn write(path: &Path, png: std::io::Result<Vec<u8>>) -> Result<()> {
    let png = png.map_err(|error| Error::Invalid(error.to_string()))?;
    let mut file = io::AtomicFile::create(path)?;
    file.write_all(&png).map_err(|error| Error::io(path, error))?;
    file.commit()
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
    pub guess: Option<Isometry3<f64>>,
    pub found: &'a Alignment,
}

impl Subject<'_> {
    pub(super) fn draw(&self, path: &Path) -> Result<()> {
        let resolution_m = self.matcher.resolution_m();
        let frame = Scan::new(self.scan.points(), None, resolution_m)?;
        let returns = self.scan.points().iter().filter(|&point_m| is_return(point_m));
        let returns: Vec<_> = returns.map(Point3::from).collect();
        let placed = |pose: &Isometry3<f64>| -> Vec<[f64; 3]> {
            returns.iter().map(|point_m| (pose * point_m).into()).collect()
        };
        let pose = self.found.map_from_scan;
        let (before_m, after_m) = (self.guess.as_ref().map(placed), placed(&pose));

        let centre_m = frame.map_from_pivot(&pose).translation.vector;
        let ranges_m = after_m.iter().map(|&point_m| (Vector3::from(point_m) - centre_m).norm());
        let reach_m = 3.0 * quantile(ranges_m, 0.98).unwrap_or(0.0);
        let extract = self.matcher.extract(Some((centre_m, reach_m)))?;
        let step_m = 1.0 / FixedPoint::steps_per_m(resolution_m);
        let mut voxels = KeyTable::default();
        for voxel in
            extract.cells().filter_map(|cell| Voxel::new(cell, step_m, resolution_m as f32))
        {
            voxels.entry(voxel.key, || voxel);
        }
        let (map_m, cell_m) = match map_points(self.map_path, centre_m, reach_m)? {
            Some(points_m) => (points_m, None),
            None => (
                extract.cells().map(|cell| cell.mean_m(resolution_m, 0)).collect(),
                Some(resolution_m),
            ),
        };

        let picture = MatchPicture {
            title: &format!("{} in {}", name(self.scan_path), name(self.map_path)),
            subtitle: &self
                .found
                .reason
                .clone()
                .unwrap_or_else(|| format!("x y z roll pitch yaw:  {}", answer::pose(&pose))),
            status: self.found.status,
            map: MapPoints { points: &map_m, cell_m },
            before: before_m
                .as_deref()
                .map(|points| PlacedScan { points, map_from_scan: self.guess }),
            after: PlacedScan { points: &after_m, map_from_scan: Some(pose) },
            fits: &fits(&after_m, centre_m, &voxels, resolution_m),
        };
        write(path, picture.png())
    }
}

/// The map's own points near a place, if it is one file that can be read again.
pub(super) fn map_points(
    map_path: &Path,
    centre_m: Vector3<f64>,
    reach_m: f64,
) -> Result<Option<Vec<[f64; 3]>>> {
    if !map_path.is_file() || io::kind_of(map_path)? != FileKind::Cloud {
        return Ok(None);
    }
    let is_near = |point_m: &[f64; 3]| {
        is_return(*point_m) && (Vector3::from(*point_m) - centre_m).xy().amax() < reach_m
    };
    let (mut reader, mut points_m) = (CloudReader::open(map_path)?, Vec::new());
    let mut step = 1;
    while let Some(points) = reader.next_chunk()? {
        points_m.extend(points.iter().filter(is_near).step_by(step));
        if points_m.len() > MAX_POINTS {
            (points_m, step) = (points_m.into_iter().step_by(2).collect(), 2 * step);
        }
    }
    Ok(Some(points_m))
}

/// Whether each point is what the verdict calls an inlier.
fn fits(
    points_m: &[[f64; 3]],
    sensor_m: Vector3<f64>,
    voxels: &KeyTable<Voxel>,
    resolution_m: f64,
) -> Vec<bool> {
    let pose = LocalPose::new(&Isometry3::from(sensor_m), resolution_m);
    let find = |key| voxels.get(key);
    let witness =
        Witness { pose: &pose, rotation: pose.matrix(), size_m: resolution_m as f32, find };
    let fits = |&point_m: &[f64; 3]| {
        let point_m = (Vector3::from(point_m) - sensor_m).cast().into();
        let mut evidence = Evidence::zeroed();
        let (key, local_m) = witness.place(point_m);
        let around = NEIGHBOURS.into_iter().filter_map(|step| {
            let &Voxel { mean_m, precision, .. } = voxels.get(beside(key, step))?;
            let offset_m =
                [0, 1, 2].map(|i| local_m[i] - mean_m[i] - step[i] as f32 * witness.size_m);
            let distance_squared = dot(offset_m, times(&precision, offset_m));
            Some(Nearest { distance_squared, offset_m, precision })
        });
        let nearest = around.min_by(|a, b| a.distance_squared.total_cmp(&b.distance_squared));
        witness.examine(&Probe { point_m, facing: [0.0; 6], weight: 0.0 }, nearest, &mut evidence);
        evidence.inliers > 0.0
    };
    points_m.iter().map(fits).collect()
}

//! What only a running node is sent: `PoseWithCovarianceStamped` and `OccupancyGrid`.

use nalgebra::{Isometry3, Matrix6, Point3};
use serde::Deserialize;

use super::dialect::Dialect;
use super::header::Header;
use super::sensors::{matrix, quaternion, vector};
use super::{Reading, unwrap};
use crate::base::error::{Error, Result};
use crate::io::recording::Scan;
use crate::io::recording::message::{NO_POSE, pose};

/// A cell is occupied from this probability in percent, as map files have it by default.
const OCCUPIED_PERCENT: i8 = 65;

/// A pose that another node has given.
#[derive(Clone)]
pub(crate) struct StampedPose {
    pub time_s: f64,
    pub frame_id: String,
    pub pose: Isometry3<f64>,
    /// As it was sent, so it may be none.
    pub covariance: Matrix6<f64>,
}

pub(crate) fn stamped_pose(cdr: &[u8]) -> Result<StampedPose> {
    unwrap(AsPose, "cdr", cdr).map_err(|why| unreadable("pose", &why))
}

/// The centres of a grid's occupied cells.
pub(crate) fn occupied_cells(cdr: &[u8]) -> Result<Scan> {
    unwrap(AsGrid, "cdr", cdr).map_err(|why| unreadable("grid", &why))
}

fn unreadable(what: &str, why: &str) -> Error {
    Error::Invalid(format!("the {what} cannot be read: {why}; correct its publisher"))
}

#[derive(Deserialize)]
#[serde(bound = "")]
struct Pose<D: Dialect>([D::Wide; 3], [D::Wide; 4]);

impl<D: Dialect> Pose<D> {
    fn checked(self) -> Option<Isometry3<f64>> {
        pose(vector(self.0), quaternion(self.1))
    }
}

struct AsPose;

impl Reading for AsPose {
    type Output = StampedPose;

    fn parse<D: Dialect>(self, body: &[u8]) -> Result<StampedPose, String> {
        let (header, pose, rows): (Header<D>, Pose<D>, [[D::Wide; 6]; 6]) = D::parse(body)?;
        Ok(StampedPose {
            time_s: header.time_s(),
            frame_id: header.frame_id.0,
            pose: pose.checked().ok_or(NO_POSE)?,
            covariance: matrix(rows),
        })
    }
}

#[derive(Deserialize)]
#[serde(bound = "")]
struct OccupancyGrid<'a, D: Dialect> {
    header: Header<D>,
    _load_time: [u32; 2],
    resolution_m: f32,
    width: u32,
    height: u32,
    origin: Pose<D>,
    data: &'a [u8],
}

struct AsGrid;

impl Reading for AsGrid {
    type Output = Scan;

    fn parse<D: Dialect>(self, body: &[u8]) -> Result<Scan, String> {
        let OccupancyGrid::<D> { header, resolution_m, width, height, origin, data, .. } =
            D::parse(body)?;
        if u64::from(width) * u64::from(height) != data.len() as u64 {
            return Err(format!("{width} x {height} cells are not its {}", data.len()));
        }
        if !(resolution_m.is_normal() && resolution_m > 0.0) {
            return Err(format!("its resolution is {resolution_m} m"));
        }
        let map_from_grid = origin.checked().ok_or(format!("its origin is no pose: {NO_POSE}"))?;
        let centre_m = |cell: usize| (cell as f64 + 0.5) * f64::from(resolution_m);
        let occupied = (0..data.len()).filter(|&at| data[at] as i8 >= OCCUPIED_PERCENT);
        let points = occupied.map(|at| {
            let (column, row) = (at % width as usize, at / width as usize);
            <[f64; 3]>::from(map_from_grid * Point3::new(centre_m(column), centre_m(row), 0.0))
        });
        Ok(header.scan(Vec::from_iter(points).into()))
    }
}

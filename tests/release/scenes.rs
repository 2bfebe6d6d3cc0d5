//! The sample, and scenes whose verdict is beyond doubt. None uses `sim`, which may change.

use std::f64::consts::FRAC_PI_2;

use ndt_match::nalgebra::{Point3, Vector3};
use ndt_match::{Cloud, io};

use crate::common::cases::{Pose, displaced, is_right};

pub const MAP: &str = "data/map.pcd";
pub const SCAN: &str = "data/scan.pcd";
pub const MAP_POINTS: usize = 61_824;
/// How far the second street of [`twin_streets`] lies along y.
pub const TWIN_M: f64 = 512.0;
/// TP, NVTL and PCL's fitness of the whole scan at its true pose, at a resolution of 2 m.
const SCORES: [f64; 3] = [6.628, 3.104, 0.3494];

pub fn points(path: impl AsRef<std::path::Path>) -> Vec<[f64; 3]> {
    io::read_cloud(path).unwrap().points().iter().collect()
}

/// `data/truth.txt`, without the reader under test.
pub fn truth() -> Pose {
    let turn = ndt_match::nalgebra::UnitQuaternion::from_euler_angles(0.01063, -0.02638, 0.43790);
    Pose::from_parts([74.00239, -0.58335, 0.09415].into(), turn)
}

/// Half a metre and 2° from the truth.
pub fn guess() -> Pose {
    displaced(&truth(), Vector3::new(0.4, -0.3, 0.0), 2.0)
}

/// A metre from the truth, and facing backwards.
pub fn backwards() -> Pose {
    displaced(&truth(), Vector3::x(), 180.0)
}

#[track_caller]
pub fn assert_at(found: &Pose, expected: &Pose) {
    assert!(is_right(found, expected), "{found} is not {expected}");
}

/// Other programs define these, so they hold whatever becomes of the matching.
#[track_caller]
pub fn assert_sample_scores(scores: [f64; 3]) {
    let is_near = |index: usize| (scores[index] / SCORES[index] - 1.0).abs() < 0.02;
    assert!((0..3).all(is_near), "{scores:?} are not {SCORES:?}");
}

/// The sample's street twice.
pub fn twin_streets() -> Cloud {
    let twins = points(MAP).into_iter().flat_map(|[x, y, z]| [[x, y, z], [x, y + TWIN_M, z]]);
    Vec::from_iter(twins).into()
}

/// The map and the scan near the sensor, few enough for the emulated driver.
pub fn small_sample() -> [Cloud; 2] {
    let near = |[x, y, _]: &[f64; 3]| (x - 74.0).abs() < 24.0 && y.abs() < 24.0;
    let map = points(MAP).into_iter().filter(near).step_by(2);
    let scan = points(SCAN).into_iter().filter(|[x, y, _]| x.hypot(*y) < 22.0).step_by(13);
    [Vec::from_iter(map).into(), Vec::from_iter(scan).into()]
}

/// A scene that cannot hold a scan in some of x, y, z and the rotations about them.
pub struct Bare {
    pub map: Cloud,
    pub scan: Cloud,
    pub pose: Pose,
    free: &'static [usize],
}

impl Bare {
    /// A corridor along x, a floor and a wall. The sensor faces along y, which tells the map's axes
    /// from its own.
    pub fn all() -> [Self; 3] {
        let sheet = |half_width: i32, place: fn(f64, f64) -> [f64; 3]| {
            let steps = |half: i32| (-half..=half).map(|step| 0.2 * f64::from(step) + 0.03);
            Vec::from_iter(steps(150).flat_map(|u| steps(half_width).map(move |v| place(u, v))))
        };
        let floor = |x, y| [x, y, -1.5];
        let walls = [sheet(10, |x, z| [x, -3.3, z + 0.5]), sheet(10, |x, z| [x, 3.3, z + 0.5])];
        [
            Self::new([sheet(16, floor), walls.concat()].concat(), &[0]),
            Self::new(sheet(120, floor), &[0, 1, 5]),
            Self::new(sheet(120, |y, z| [4.5, y, z]), &[1, 2, 3]),
        ]
    }

    fn new(map: Vec<[f64; 3]>, free: &'static [usize]) -> Self {
        let pose = Pose::new(Vector3::new(1.0, 0.5, 0.0), Vector3::z() * FRAC_PI_2);
        let seen = map.iter().map(|&point| pose.inverse_transform_point(&Point3::from(point)));
        let scan = seen.filter(|point| point.coords.norm() < 18.0).map(<[f64; 3]>::from);
        Self { scan: Vec::from_iter(scan).into(), map: map.into(), pose, free }
    }

    /// Each direction is whether it is a rotation, and its axis.
    #[track_caller]
    pub fn assert_free(&self, variances: [f64; 6], directions: &[(bool, [f64; 3])]) {
        let large = Vec::from_iter((0..6).filter(|&index| variances[index] > 0.1));
        assert_eq!(large, self.free, "{variances:?}");
        assert_eq!(directions.len(), self.free.len(), "{directions:?}");
        for (is_rotation, axis) in directions {
            let of_its_kind = self.free.iter().filter(|&&index| (index >= 3) == *is_rotation);
            let within: f64 = of_its_kind.map(|index| axis[index % 3].powi(2)).sum();
            assert!((within - 1.0).abs() < 0.01, "{directions:?}");
        }
    }
}

/// The sample's scan with per-point times, as a sensor at rest gives it.
pub fn timed_scan() -> Cloud {
    let scan = io::read_cloud(SCAN).unwrap();
    let rows = scan.points().len();
    scan.with_raw_times((0..rows).map(|row| 0.1 * row as f64 / rows as f64).collect()).unwrap()
}

//! Maps with scans whose poses are known, real and simulated, and guesses at those poses.

use std::path::Path;

use ndt_match::nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector3, Vector6};
use ndt_match::sim::{Lidar, Rng, Scene};
use ndt_match::{Alignment, Backend, Cloud, Config, Matcher, io};

pub type Pose = Isometry3<f64>;

pub struct Case {
    pub name: String,
    pub map: Cloud,
    /// Each with its true `map_from_scan`.
    pub scans: Vec<(Cloud, Pose)>,
}

impl Case {
    /// `hdl`, `kitti07`, `kitti07-sparse`, `room`, `utm`, `corridor` or `hall`, or a site of `field`,
    /// from the folder of real data. With `-reversed`, the scan is the map.
    pub fn real(data: &Path, name: &str) -> Self {
        if let Some(forward) = name.strip_suffix("-reversed") {
            let Self { map, mut scans, .. } = Self::real(data, forward);
            let (scan, truth) = scans.remove(0);
            return Self { name: name.into(), map: scan, scans: vec![(map, truth.inverse())] };
        }
        if name == "building" {
            let [map, scan] = ["building", "top-floor"]
                .map(|file| io::read_cloud(data.join(format!("faults/{file}.pcd"))).unwrap());
            return Self {
                name: name.into(),
                map,
                scans: vec![(scan, io::parse_pose("8 5 7.8 0 0 0.4").unwrap())],
            };
        }
        let folder = data.join(name.trim_end_matches("-sparse"));
        let folder = if folder.is_dir() { folder } else { data.join("field").join(name) };
        let cloud = |file: &str| io::read_cloud(folder.join(file)).unwrap();
        let scan = |suffix: &str| {
            (
                cloud(&format!("scan{suffix}.pcd")),
                io::read_pose(folder.join(format!("truth{suffix}.txt"))).unwrap(),
            )
        };
        let scans = match name {
            "corridor" => vec![scan("1"), scan("2")],
            "kitti07-sparse" => vec![(cloud("bench-scan.pcd"), scan("").1)],
            _ if folder.join("scans").is_dir() => {
                let mut files: Vec<_> = folder
                    .join("scans")
                    .read_dir()
                    .unwrap()
                    .map(|entry| entry.unwrap().path())
                    .collect();
                files.sort();
                let rows = std::fs::read_to_string(folder.join("poses.tum")).unwrap();
                let poses =
                    rows.lines().map(|row| io::parse_pose(row.split_once(' ').unwrap().1).unwrap());
                files.iter().map(|file| io::read_cloud(file).unwrap()).zip(poses).collect()
            }
            _ => vec![scan("")],
        };
        Self { name: name.into(), map: cloud("map.pcd"), scans }
    }

    /// `count` scans spread along the scene's route.
    pub fn simulated(name: &str, scene: &Scene, lidar: &Lidar, spacing_m: f64, count: u64) -> Self {
        let scan = |index: u64| {
            let truth = scene.pose_at(scene.length_m() * (index as f64 + 0.5) / count as f64);
            (scene.scan(lidar, &truth, index).into(), truth)
        };
        Self {
            name: name.into(),
            map: scene.map(spacing_m, 1).into(),
            scans: (0..count).map(scan).collect(),
        }
    }

    /// A small street, quick enough for the emulated driver.
    pub fn street(count: u64) -> Self {
        Self::simulated("street", &Scene::street(1), &Lidar::RINGS_16, 0.4, count)
    }

    /// The same case with its map in another frame.
    pub fn moved(&self, new_from_old: &Pose) -> Self {
        let scans =
            self.scans.iter().map(|(scan, truth)| (scan.clone(), new_from_old * truth)).collect();
        Self { name: self.name.clone(), map: self.map.transformed(new_from_old), scans }
    }

    pub fn matcher(&self, backend: Backend) -> Matcher {
        Matcher::new(&self.map, &config(backend)).unwrap()
    }
}

pub fn config(backend: Backend) -> Config {
    let mut config = Config::default();
    config.backend = backend;
    config
}

/// kitti07's map 11 x 11 times, 200 m apart and centred on the original.
pub fn city(data: &Path) -> Vec<[f32; 3]> {
    let block = io::read_cloud(data.join("kitti07/map.pcd")).unwrap();
    let shifts_m =
        (0..121).map(|index| [index / 11, index % 11].map(|step| 200.0 * f64::from(step - 5)));
    let copy = |[dx, dy]: [f64; 2]| {
        block.points().iter().map(move |[x, y, z]| [(x + dx) as f32, (y + dy) as f32, z as f32])
    };
    shifts_m.flat_map(copy).collect()
}

/// The distance and the angle, in degrees, between two poses.
pub fn error(a: &Pose, b: &Pose) -> (f64, f64) {
    (
        (a.translation.vector - b.translation.vector).norm(),
        a.rotation.angle_to(&b.rotation).to_degrees(),
    )
}

pub fn is_within(a: &Pose, b: &Pose, distance_m: f64, angle_deg: f64) -> bool {
    let (off_m, off_deg) = error(a, b);
    off_m <= distance_m && off_deg <= angle_deg
}

/// The error of a pose, as a share of its 95% ellipsoid's radius in that direction.
pub fn ellipsoid_radius(found: &Alignment, truth: &Pose) -> f64 {
    /// The 95th percentile of χ² with six degrees of freedom.
    const RADIUS_SQUARED: f64 = 12.592;
    let shift_m = found.map_from_scan.translation.vector - truth.translation.vector;
    let turn = (found.map_from_scan.rotation * truth.rotation.inverse()).scaled_axis();
    let error = Vector6::from_iterator(shift_m.iter().chain(&turn).copied());
    (error.dot(&found.covariance.cholesky().unwrap().solve(&error)) / RADIUS_SQUARED).sqrt()
}

/// Success: within 0.1 m and 1°.
pub fn is_right(found: &Pose, truth: &Pose) -> bool {
    is_within(found, truth, 0.1, 1.0)
}

/// More than 0.5 m or 5° off, which must never be trusted.
pub fn is_wrong(found: &Pose, truth: &Pose) -> bool {
    !is_within(found, truth, 0.5, 5.0)
}

/// `pose`, shifted along the map's axes and turned about the vertical through the sensor.
pub fn displaced(pose: &Pose, shift_m: Vector3<f64>, turn_deg: f64) -> Pose {
    let turn = UnitQuaternion::from_euler_angles(0.0, 0.0, turn_deg.to_radians());
    Pose::from_parts(Translation3::from(pose.translation.vector + shift_m), turn * pose.rotation)
}

/// A guess that is `distance_m` off in a nearly level direction, and `angle_deg` off in heading.
pub fn guess(truth: &Pose, distance_m: f64, angle_deg: f64, rng: &mut Rng) -> Pose {
    let direction = Vector3::new(rng.normal(), rng.normal(), 0.1 * rng.normal()).normalize();
    displaced(truth, direction * distance_m, if rng.chance(0.5) { angle_deg } else { -angle_deg })
}

/// The half of a scan that lies to one side of the sensor.
pub fn half(scan: &Cloud, rng: &mut Rng) -> Cloud {
    loop {
        let (x, y) = (rng.normal(), rng.normal());
        let kept: Vec<_> =
            scan.points().iter().filter(|point| point[0] * x + point[1] * y > 0.0).collect();
        // A sensor that looks ahead has nothing behind it.
        if 4 * kept.len() > scan.points().len() {
            return kept.into();
        }
    }
}

/// What a sensor with a field of view of `width_deg` would see of a scan, at a random heading.
pub fn sector(scan: &Cloud, width_deg: f64, rng: &mut Rng) -> Cloud {
    let least_cosine = (0.5 * width_deg).to_radians().cos();
    loop {
        let ahead = Vector3::new(rng.normal(), rng.normal(), 0.0).normalize();
        let is_seen = |&[x, y, _]: &[f64; 3]| ahead.x * x + ahead.y * y > least_cosine * x.hypot(y);
        let kept: Vec<_> = scan.points().returns().filter(is_seen).collect();
        // One side of a sensor may be blocked.
        if 720.0 * kept.len() as f64 > width_deg * scan.points().returns().count() as f64 {
            return kept.into();
        }
    }
}

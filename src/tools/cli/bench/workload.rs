//! The map, the scans and the guesses that are timed.

use std::path::{Path, PathBuf};

use nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector3};

use super::report::Identity;
use crate::cli::error::{Error, Result};
use crate::cli::quantile;
use crate::cli::terminal::Progress;
use ndt_match::Cloud;
use ndt_match::Matcher;
use ndt_match::io::read_cloud;
use ndt_match::sim::{Lidar, Rng, Scene};
use ndt_match::{AlignOptions, Backend, Config, SearchOptions};

/// Raise it with any change to the guesses, the sweeps or what a time includes. The checksum
/// covers only the points of `map` and `scans`.
const VERSION: u32 = 2;
const SCANS: u64 = 8;

/// How far a guess is off.
#[derive(Clone, Copy)]
pub(super) struct Offset {
    distance_m: f64,
    angle_deg: f64,
}

pub(super) const GOOD: Offset = Offset { distance_m: 0.3, angle_deg: 1.0 };
pub(super) const BAD: Offset = Offset { distance_m: 3.0, angle_deg: 30.0 };

pub(super) struct Posed {
    pub scan: Cloud,
    /// The truth, or for a user's scan the CPU's answer.
    pub map_from_scan: Isometry3<f64>,
}

pub(super) struct Workload {
    name: &'static str,
    pub map: Cloud,
    pub scans: Vec<Posed>,
    /// The scans as a sensor gives them, unless `scans` are that.
    raw_sweeps: Option<Vec<Posed>>,
    /// The file that `map` is from.
    pub map_path: Option<PathBuf>,
    pub resolution_m: f64,
    pub options: AlignOptions,
}

impl Workload {
    pub(super) fn simulated(config: &Config, options: AlignOptions) -> Self {
        let scene = Scene::street(1).with_cars(6, 1);
        let posed = |lidar: &Lidar, index: u64| {
            let truth = scene.pose_at(scene.length_m() * (index as f64 + 0.5) / SCANS as f64);
            Posed { scan: scene.scan(lidar, &truth, index).into(), map_from_scan: truth }
        };
        Self {
            name: "simulated street",
            map: scene.map(0.3, 1).into(),
            scans: (0..SCANS).map(|index| posed(&Lidar::RINGS_32, index)).collect(),
            raw_sweeps: Some((0..SCANS).map(|index| posed(&Lidar::RINGS_64, index)).collect()),
            map_path: None,
            resolution_m: config.resolution_m.unwrap_or(2.0),
            options,
        }
    }

    pub(super) fn from_files(
        map_path: &Path,
        scan_path: &Path,
        guess: Option<Isometry3<f64>>,
        config: &Config,
        options: AlignOptions,
    ) -> Result<Self> {
        let (map, scan) = (read_cloud(map_path)?, read_cloud(scan_path)?);
        let mut on_cpu = config.clone();
        on_cpu.backend = Backend::Cpu;
        let matcher = Matcher::new(&map, &on_cpu)?;
        let (mut progress, anywhere) =
            (Progress::new("finding the scan"), SearchOptions::default());
        let found = match guess {
            Some(guess) => matcher.align(&scan, &guess),
            None => matcher.search_with_progress(&scan, &anywhere, &mut |done| progress.show(done)),
        }?;
        if let Some(reason) = crate::cli::answer::reason(&found) {
            let problem = format!(
                "a benchmark needs a scan that is localized, to check its poses by, but {reason}"
            );
            return Err(Error::format(scan_path, problem));
        }
        let scans = vec![Posed { scan, map_from_scan: found.map_from_scan }];
        let (map_path, resolution_m) = (Some(map_path.into()), matcher.resolution_m());
        Ok(Self {
            name: "own files",
            map,
            scans,
            raw_sweeps: None,
            map_path,
            resolution_m,
            options,
        })
    }

    pub(super) fn raw_sweeps(&self) -> &[Posed] {
        self.raw_sweeps.as_ref().unwrap_or(&self.scans)
    }

    pub(super) fn identity(&self) -> Identity {
        let mut checksum = crc32fast::Hasher::new();
        for cloud in self.scans.iter().map(|posed| &posed.scan).chain([&self.map]) {
            checksum.update(&(cloud.points().len() as u64).to_le_bytes());
            for point_m in cloud.points().returns() {
                checksum.update(point_m.map(f64::to_le_bytes).as_flattened());
            }
        }
        Identity {
            name: self.name.into(),
            version: VERSION,
            checksum: format!("{:08x}", checksum.finalize()),
            map_points: self.map.points().len(),
            scan_points: mean_points(&self.scans),
            resolution_m: self.resolution_m,
            scan_leaf_m: self.options.scan_leaf_m,
            max_iterations: self.options.max_iterations,
            max_restarts: self.options.max_restarts,
            time_limit_s: self.options.time_limit.map(|limit| limit.as_secs_f64()),
            scores: self.options.scores,
        }
    }

    /// The scans with about `factor` times their points: some left out, or repeated within 1 cm.
    pub(super) fn resized_scans(&self, factor: f64) -> Vec<Posed> {
        let resize = |posed: &Posed| {
            let (mut rng, mut rows) = (Rng::new(1), Vec::new());
            for point_m in posed.scan.points().returns() {
                for _ in 0..(factor + rng.uniform(0.0, 1.0)) as usize {
                    rows.push(point_m.map(|value| value + rng.uniform(-0.01, 0.01)));
                }
            }
            Posed { scan: narrowed(rows.iter().copied()), ..*posed }
        };
        self.scans.iter().map(resize).collect()
    }

    /// The map, and copies of it along y, out of the scans' reach.
    pub(super) fn repeated_map(&self, copies: usize) -> Cloud {
        let y_m = |share| quantile(self.map.points().returns().map(|point_m| point_m[1]), share);
        let pitch_m = 2.0 * y_m(0.99).zip(y_m(0.01)).map_or(0.0, |(high, low)| high - low) + 200.0;
        let copy = |index: usize| {
            self.map.points().returns().map(move |[x, y, z]| [x, y + pitch_m * index as f64, z])
        };
        narrowed((0..copies).flat_map(copy))
    }
}

impl Posed {
    /// The same guess for the same `run` on every machine.
    pub(super) fn guess(&self, offset: Offset, run: usize) -> Isometry3<f64> {
        let mut rng = Rng::stream(1, run as u64);
        let direction = Vector3::new(rng.normal(), rng.normal(), 0.1 * rng.normal()).normalize();
        let turn = offset.angle_deg.to_radians() * if rng.chance(0.5) { 1.0 } else { -1.0 };
        Isometry3::from_parts(
            Translation3::from(direction * offset.distance_m) * self.map_from_scan.translation,
            UnitQuaternion::from_scaled_axis(Vector3::z() * turn) * self.map_from_scan.rotation,
        )
    }

    pub(super) fn is_within(
        &self,
        found: &Isometry3<f64>,
        distance_m: f64,
        angle_deg: f64,
    ) -> bool {
        let error = self.map_from_scan.inv_mul(found);
        error.translation.vector.norm() <= distance_m
            && error.rotation.angle() <= angle_deg.to_radians()
    }
}

pub(super) fn mean_points(scans: &[Posed]) -> usize {
    scans.iter().map(|posed| posed.scan.points().len()).sum::<usize>() / scans.len()
}

/// In floats, as sensors give them, unless those would lose millimetres.
fn narrowed(rows: impl Iterator<Item = [f64; 3]> + Clone) -> Cloud {
    if rows.clone().flatten().all(|value| value.abs() < 32_768.0) {
        Vec::from_iter(rows.map(|row| row.map(|value| value as f32))).into()
    } else {
        Vec::from_iter(rows).into()
    }
}

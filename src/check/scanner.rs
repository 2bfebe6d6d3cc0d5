//! A scan that is simulated from the map itself, and the flaws that its rays come upon.

use nalgebra::{Isometry3, Vector3};

use super::options::SensorModel;
use super::surfel::Surfel;
use super::terrain::{Hit, Terrain};
use crate::ndt::cell::hash;
use crate::ndt::scan::{FLAT_LEAF_CELLS, LEAF_CELLS};

/// Ranges err evenly by up to this, which is a σ of 2 cm.
const NOISE_M: f64 = 0.035;
/// Rays that would share a leaf of the downsample are skipped, up to this angle.
const MAX_STEP_RAD: f64 = 0.05;
/// Where the rays below and beside have met nothing, only one in this many is cast. They are the longest.
const SKY_STRIDE: usize = 6;
/// Flaws count within this many cells, so that the place which has one is near it.
const NEAR_CELLS: f64 = 20.0;
/// A flaw needs this many rays, and this share of those that could have shown it.
const MIN_RAYS: u32 = 20;
const FLAW_SHARE: f64 = 0.25;
/// Two walls in neighbouring cells are parallel if their normals have this cosine, and are two if they
/// are this many cells apart.
const PARALLEL: f32 = 0.97;
const APART_CELLS: f32 = 0.15;

/// How many rays could have shown a flaw, and how many did.
#[derive(Default)]
pub(super) struct Count {
    looks: u32,
    flawed: u32,
}

impl Count {
    fn add(&mut self, is_flawed: Option<bool>) {
        self.looks += u32::from(is_flawed.is_some());
        self.flawed += u32::from(is_flawed == Some(true));
    }

    pub fn is_flaw(&self) -> bool {
        self.flawed >= MIN_RAYS && f64::from(self.flawed) >= FLAW_SHARE * f64::from(self.looks)
    }
}

#[derive(Default)]
pub(super) struct SimulatedScan {
    /// In the sensor's frame.
    pub points_m: Vec<[f32; 3]>,
    pub holes: Count,
    pub doubled: Count,
}

pub(super) struct Scanner<'a> {
    pub terrain: &'a Terrain,
    pub sensor: &'a SensorModel,
    pub map_from_sensor: Isometry3<f64>,
}

impl Scanner<'_> {
    pub fn scan(&self) -> SimulatedScan {
        let SensorModel { rings, columns, elevation_rad: [low, high], azimuth_rad, .. } =
            *self.sensor;
        let leaf_m =
            self.terrain.resolution_m * if rings == 1 { FLAT_LEAF_CELLS } else { LEAF_CELLS };
        let step_rad = azimuth_rad / f64::from(columns);
        let azimuths = Vec::from_iter(
            (0..columns).map(|it| (step_rad * f64::from(it) - 0.5 * azimuth_rad).sin_cos()),
        );
        let (rotation, mut scan) =
            (self.map_from_sensor.rotation.to_rotation_matrix(), SimulatedScan::default());
        let mut is_sky = vec![false; azimuths.len()];
        for ring in 0..rings {
            let elevation_rad = low + (high - low) * f64::from(ring) / f64::from(rings - 1);
            let ((rise, run), mut column) =
                (if rings == 1 { (0.0, 1.0) } else { elevation_rad.sin_cos() }, 0);
            while let Some((sine, cosine)) = azimuths.get(column) {
                let ray = Vector3::new(run * cosine, run * sine, rise);
                let lot = hash([ring as i32, column as i32, 1]);
                let Some(offset_m) = self.measure(&(rotation * ray), &mut scan) else {
                    is_sky[column] = true;
                    column += 1 + is_sky[column + 1..]
                        .iter()
                        .take(SKY_STRIDE - 1)
                        .take_while(|&&it| it)
                        .count();
                    continue;
                };
                let noise_m = NOISE_M * (2.0 * f64::from(lot) / f64::from(u32::MAX) - 1.0);
                let mut point_m = rotation.inverse_transform_vector(&offset_m) + noise_m * ray;
                point_m.z *= f64::from(rings > 1);
                scan.points_m.push(point_m.cast().into());
                let leaf_rad = (leaf_m / point_m.xy().norm()).min(MAX_STEP_RAD);
                let next = azimuths.len().min(column + ((leaf_rad / step_rad) as usize).max(1));
                is_sky[std::mem::replace(&mut column, next)..next].fill(false);
            }
        }
        scan
    }

    /// What a ray returns, from the sensor and along the map's axes.
    fn measure(&self, ray: &Vector3<f64>, scan: &mut SimulatedScan) -> Option<Vector3<f64>> {
        let (origin_m, range_m) = (&self.map_from_sensor.translation.vector, self.sensor.range_m);
        let is_near =
            |offset_m: &Vector3<f64>| offset_m.norm() < NEAR_CELLS * self.terrain.resolution_m;
        let to_ground_m =
            Some(-self.sensor.height_m / ray.z).filter(|it_m| (0.0..range_m).contains(it_m));
        let ground_m = to_ground_m.map(|it_m| ray * it_m);
        let hit = self.terrain.cast(origin_m, ray, range_m);
        if let Some(ground_m) = ground_m.filter(is_near) {
            scan.holes.add(Some(hit.is_none() && !self.has_ground(&(origin_m + ground_m))));
        }
        if let Some(hit) = hit.as_ref().filter(|it| is_near(&it.offset_m) && it.surfel.is_wall()) {
            scan.doubled.add(self.is_doubled(hit));
        }
        // A real sensor sees the ground where the map has none, and those points fit nothing.
        hit.map(|hit| hit.offset_m).or(ground_m)
    }

    /// Whether the map has anything near the ground's height, above or below a point.
    fn has_ground(&self, point_m: &Vector3<f64>) -> bool {
        let ground_m = self.map_from_sensor.translation.z - self.sensor.height_m;
        let reach_m = self.terrain.resolution_m.max(0.5 * self.sensor.height_m);
        let is_low = |it: &Surfel| (self.terrain.in_map(it, &it.mean).z - ground_m).abs() < reach_m;
        self.terrain.column(point_m).iter().any(is_low)
    }

    /// A real wall has two sheets only if it was seen from both sides, and the map then has ground on
    /// both. None for such a wall.
    fn is_doubled(&self, Hit { offset_m, surfel }: &Hit<'_>) -> Option<bool> {
        let (terrain, normal) = (self.terrain, surfel.normal());
        let inward_m = normal.cast() * terrain.resolution_m.copysign(normal.cast().dot(offset_m));
        let at = |cells: f64| self.map_from_sensor.translation.vector + offset_m + inward_m * cells;
        if !self.has_ground(&at(-1.5)) || self.has_ground(&at(2.5)) {
            return None;
        }
        let is_second = |other: &Surfel| {
            let gap_m = terrain.in_map(other, &other.mean) - terrain.in_map(surfel, &surfel.mean);
            other.points.key[2] == surfel.points.key[2]
                && other.is_wall()
                && other.normal().dot(&normal).abs() > PARALLEL
                && gap_m.dot(&inward_m) > f64::from(APART_CELLS) * inward_m.norm_squared()
        };
        Some(surfel.is_two_sheets() || terrain.column(&at(1.0)).iter().any(is_second))
    }
}

//! One site of a family: its maps, and scans of it with their true poses.

use std::collections::HashSet;
use std::f64::consts::{PI, TAU};

use nalgebra::{Isometry3, Point3, Translation3, Vector3};

use super::conditions::{Conditions, MapFault};
use super::families::{Family, Storey, Usage, Way};
use super::grid::Grid;
use super::rng::Rng;
use super::route::{Place, about};
use super::sensor::{Sensor, direction};
use super::solid::{Ray, Solid};

/// A survey stops when its map has this many points.
const MAX_MAP_POINTS: usize = 400_000;
const RAYS_PER_SWEEP: usize = 1000;
const PLANAR_SPACING_M: f64 = 0.05;
/// Points below this height are on the ground.
const GROUND_M: f64 = 0.08;

/// A place drawn from a seed. Its survey is the same however much has changed since.
#[derive(Clone, Debug)]
pub struct Site {
    pub(super) family: Family,
    pub(super) conditions: Conditions,
    pub(super) storeys: Vec<Storey>,
    /// From one floor to the next.
    pub(super) storey_pitch_m: f64,
    pub(super) map_from_site: Isometry3<f64>,
    pub(super) laser_height_m: f64,
    spacing_m: f64,
    survey_seed: u64,
}

impl Site {
    /// Draws a site, and places it in the map's frame at any yaw and up to 4 m off on each axis.
    pub fn new(family: Family, seed: u64, conditions: Conditions) -> Self {
        let mut rng = Rng::stream(seed, family as u64);
        let storeys = family.storeys(&mut rng, conditions.changed_share);
        let offset_m = [(); 3].map(|()| rng.uniform(-4.0, 4.0));
        let [_, [low_m, high_m]] = family.mounts_m();
        Self {
            family,
            conditions,
            storey_pitch_m: if storeys.len() > 1 {
                storeys[0].ceiling_m + storeys[0].slab_m
            } else {
                0.0
            },
            storeys,
            map_from_site: Isometry3::from_parts(offset_m.into(), about(2, rng.uniform(-PI, PI))),
            laser_height_m: rng.uniform(low_m, high_m),
            spacing_m: rng.uniform(0.1, 0.15) * if family.is_indoors() { 1.0 } else { 2.0 },
            survey_seed: rng.bits(),
        }
    }

    /// A mapping run along every way, with the conditions' fault: 400,000 points at most.
    pub fn map(&self) -> Vec<[f32; 3]> {
        self.survey(false)
    }

    /// The survey's slice at the height of [`Sensor::Laser2d`], which is every point's z. It is
    /// thinned at 5 cm, and has the conditions' fault.
    pub fn planar_map(&self) -> Vec<[f32; 3]> {
        self.survey(true)
    }

    /// A scan in the sensor's frame (x ahead, z up), misses left out, and its true `map_from_scan`.
    pub fn scan(&self, sensor: Sensor, seed: u64) -> (Vec<[f32; 3]>, Isometry3<f64>) {
        let mut rng = Rng::stream(seed, self.survey_seed);
        let (place, usage) = place_on(&self.scanned_ways(), rng.uniform(0.0, 1.0), &mut rng);
        let swerve_deg = if usage == Usage::Room { 180.0 } else { 20.0 };
        let turn = PI * rng.below(2) as f64 + rng.uniform(-swerve_deg, swerve_deg).to_radians();
        let (mut rotation, mut z_m) = (about(2, place.yaw + turn), self.laser_height_m);
        if sensor != Sensor::Laser2d {
            for axis in [1, 0] {
                rotation *= about(axis, rng.uniform(-2.0, 2.0).to_radians());
            }
            z_m =
                rng.below(self.storeys.len()) as f64 * self.storey_pitch_m + self.mount_m(&mut rng);
        }
        let site_from_scan =
            Isometry3::from_parts(Translation3::new(place.x, place.y, z_m), rotation);
        let map_from_scan = self.map_from_site * site_from_scan;
        (self.scan_at(sensor, &map_from_scan, seed), map_from_scan)
    }

    /// A scan from a given pose. The seed decides the noise, the rain and the traffic.
    pub fn scan_at(
        &self,
        sensor: Sensor,
        map_from_scan: &Isometry3<f64>,
        seed: u64,
    ) -> Vec<[f32; 3]> {
        let mut rng = Rng::stream(seed, !self.survey_seed);
        let site_from_scan = self.map_from_site.inverse() * map_from_scan;
        let mut origin: [f64; 3] = site_from_scan.translation.vector.into();
        let level = ((origin[2] / self.storey_pitch_m) as usize).min(self.storeys.len() - 1);
        origin[2] -= level as f64 * self.storey_pitch_m;
        let mut solids = self.storeys[level].present.clone();
        if self.conditions.has_traffic {
            solids.extend(self.traffic(Place::at(origin[0], origin[1]), &mut rng));
        }
        let (grid, rotation) = (self.grid(solids), site_from_scan.rotation.to_rotation_matrix());
        let directions = sensor.directions(&mut rng);
        let returns = directions.into_iter().filter_map(|direction| {
            let ray = Ray::new(origin, (rotation * direction).into(), &mut rng);
            let mut range_m = self.measure(sensor, &grid, &ray, &mut rng)?;
            if rng.chance(self.conditions.rain_share) {
                range_m = raindrop_m(range_m, &mut rng);
            }
            Some((direction * range_m).map(|value| value as f32).into())
        });
        returns.collect()
    }

    /// Sweeps of random rays from along the ways. The first point in each voxel is kept.
    fn survey(&self, is_planar: bool) -> Vec<[f32; 3]> {
        let (fault, mut rng) = (self.conditions.map_fault, Rng::new(self.survey_seed));
        let (sensor, storeys, sweeps, spacing_m) = match is_planar {
            true => (Sensor::Laser2d, &self.storeys[..1], 400, PLANAR_SPACING_M),
            false => (Sensor::Rings128, &self.storeys[..], 1400, self.spacing_m),
        };
        let thinned_m = if self.family.is_indoors() { 0.4 } else { 0.8 };
        let spacing_m = if fault == MapFault::Thinned { thinned_m } else { spacing_m };
        let shift_m = rng.uniform(0.025, 0.05) * random_direction(is_planar, &mut rng);
        let copies = if fault == MapFault::Doubled {
            vec![shift_m, -shift_m]
        } else {
            vec![Vector3::zeros()]
        };
        let grids: Vec<_> =
            storeys.iter().map(|storey| self.grid(storey.surveyed.clone())).collect();
        let (mut taken, mut map) = (HashSet::new(), Vec::new());
        for sweep in 0..sweeps {
            // Steps of the golden ratio cover the ways evenly, wherever the survey stops.
            let (level, share) = (sweep % storeys.len(), (sweep as f64 * 0.618_033_988_75).fract());
            let (place, _) = place_on(&storeys[level].ways, share, &mut rng);
            let height_m = if is_planar { self.laser_height_m } else { self.mount_m(&mut rng) };
            let origin = Point3::new(place.x, place.y, height_m);
            for _ in 0..RAYS_PER_SWEEP {
                let direction = random_direction(is_planar, &mut rng);
                let ray = Ray::new(origin.into(), direction.into(), &mut rng);
                let Some(range_m) = self.measure(sensor, &grids[level], &ray, &mut rng) else {
                    continue;
                };
                let mut point = origin + direction * range_m;
                if fault == MapFault::NoGround && point.z < GROUND_M {
                    continue;
                }
                point.z += level as f64 * self.storey_pitch_m;
                let point = self.map_from_site * point;
                let voxel: [i16; 3] = point.map(|value| (value / spacing_m).floor() as i16).into();
                if taken.insert(voxel) {
                    map.extend(
                        copies
                            .iter()
                            .map(|shift_m| <[f32; 3]>::from((point + shift_m).cast::<f32>())),
                    );
                    if map.len() >= MAX_MAP_POINTS {
                        return map;
                    }
                }
            }
        }
        map
    }

    /// The noisy range along a ray, if it gives a return.
    fn measure(&self, sensor: Sensor, grid: &Grid, ray: &Ray, rng: &mut Rng) -> Option<f64> {
        sensor.measure(self.cast(grid, ray, sensor.range_m().end), rng)
    }

    /// The distance to the nearest solid, the floor or the ceiling, or `limit_m` if that is less.
    pub(super) fn cast(&self, grid: &Grid, ray: &Ray, limit_m: f64) -> f64 {
        let ceiling_m = (self.storeys[0].ceiling_m - ray.origin[2]) / ray.direction[2];
        grid.cast(ray, if ceiling_m > 0.0 { ceiling_m.min(limit_m) } else { limit_m })
    }

    /// Up to five things on the ways near the sensor, clear of it and of each other.
    fn traffic(&self, sensor: Place, rng: &mut Rng) -> Vec<Solid> {
        let (mut taken, mut solids, count) = (vec![(sensor, 0.0)], Vec::new(), 2 + rng.below(4));
        for _ in 0..300 {
            let (place, _) = place_on(&self.storeys[0].ways, rng.uniform(0.0, 1.0), rng);
            let (thing, clearance_m) = self.family.traffic(place, rng);
            let gap_m = |other: Place| libm::hypot(other.x - place.x, other.y - place.y);
            let is_clear =
                taken.iter().all(|&(other, other_m)| gap_m(other) > clearance_m.max(other_m));
            if is_clear && gap_m(sensor) < 4.0 * clearance_m && taken.len() <= count {
                taken.push((place, clearance_m));
                solids.extend(thing);
            }
        }
        solids
    }

    fn scanned_ways(&self) -> Vec<Way> {
        self.storeys[0].ways.iter().filter(|way| way.usage != Usage::Margin).copied().collect()
    }

    pub(super) fn mount_m(&self, rng: &mut Rng) -> f64 {
        let [[low_m, high_m], _] = self.family.mounts_m();
        rng.uniform(low_m, high_m)
    }

    pub(super) fn grid(&self, solids: Vec<Solid>) -> Grid {
        Grid::with_cell(solids, if self.family.is_indoors() { 1.5 } else { 3.0 })
    }
}

/// A place `share` of the way along the ways laid end to end, at a random offset to the side.
fn place_on(ways: &[Way], share: f64, rng: &mut Rng) -> (Place, Usage) {
    let mut along_m = share * ways.iter().map(|way| way.length_m).sum::<f64>();
    let mut way = &ways[0];
    for next in &ways[1..] {
        if along_m <= way.length_m {
            break;
        }
        (along_m, way) = (along_m - way.length_m, next);
    }
    (way.start.moved(along_m, rng.uniform(-1.0, 1.0) * way.half_width_m), way.usage)
}

/// A unit vector that is level, or else most often near the horizon, where surfaces are far.
fn random_direction(is_level: bool, rng: &mut Rng) -> Vector3<f64> {
    let draw = if is_level { 0.0 } else { rng.uniform(-1.0, 1.0) };
    let rise = draw * (0.45 + 0.5 * draw * draw);
    direction(libm::sincos(rng.uniform(0.0, TAU)), (rise, (1.0 - rise * rise).sqrt()))
}

/// An exponential range from 1 m, cut off at 12 m and at the surface that the drop hides.
pub(super) fn raindrop_m(surface_m: f64, rng: &mut Rng) -> f64 {
    const SCALE_M: f64 = 3.0;
    let tail = libm::exp((1.0 - surface_m.clamp(1.0, 12.0)) / SCALE_M);
    (1.0 - SCALE_M * libm::log(rng.uniform(tail, 1.0))).min(surface_m)
}

//! A world with a route through it, and what a sensor measures there.

use std::collections::HashSet;
use std::f64::consts::{PI, TAU};
use std::ops::Range;

use nalgebra::{Isometry3, Vector3};
use rayon::prelude::*;

use super::grid::Grid;
use super::lidar::Lidar;
use super::rng::Rng;
use super::route::Route;
use super::solid::{KERB_M, Ray, Solid, Thing};

/// The lateral distance between the route and the lanes on either side of it.
pub(super) const LANE_M: f64 = 3.3;
/// Bounds a ray's walk, whatever range is asked for.
const MAX_RANGE_M: f64 = 2000.0;

/// How the mapping run covers a scene.
#[derive(Clone, Copy, Debug)]
pub(super) struct Survey {
    /// The distance between sweeps.
    pub step_m: f64,
    /// How far the run goes beyond both ends of the route.
    pub overrun_m: f64,
    pub elevation_deg: [f64; 2],
}

/// A simulated world.
#[derive(Clone, Debug)]
pub struct Scene {
    pub(super) grid: Grid,
    pub(super) route: Route,
    pub(super) sensor_height_m: f64,
    pub(super) survey: Survey,
    pub(super) tunnel_m: Option<Range<f64>>,
    /// Seen by scans, but not by the mapping run.
    pub(super) unmapped: Vec<Solid>,
}

/// The sensor's pose and the unmapped things at the moment when one column fires.
pub(super) type Moment = (Isometry3<f64>, Vec<Solid>);

impl Scene {
    /// The route's length.
    pub fn length_m(&self) -> f64 {
        self.route.length_m()
    }

    /// The stretch of the route that lies in a tunnel.
    pub fn tunnel_m(&self) -> Option<Range<f64>> {
        self.tunnel_m.clone()
    }

    /// `map_from_sensor` at a distance along the route. At 0 it is the identity.
    pub fn pose_at(&self, distance_m: f64) -> Isometry3<f64> {
        self.route.pose_at(distance_m)
    }

    /// Adds a car that scans see and the map lacks, along the route and to the left of it.
    pub fn add_car(&mut self, distance_m: f64, left_m: f64) {
        self.unmapped.extend(Solid::car(self.route.place_at(distance_m).moved(0.0, left_m), 1.1));
    }

    /// Scatters `count` cars that the map lacks over the lanes on both sides of the route.
    pub fn with_cars(mut self, count: usize, seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        for _ in 0..count {
            let left_m = if rng.chance(0.5) { LANE_M } else { -LANE_M };
            self.add_car(rng.uniform(0.0, self.length_m()), left_m);
        }
        self
    }

    /// Lines the route with kerbs 0.3 m wide, between the parked cars and the poles.
    pub fn with_kerbs(self) -> Self {
        let places = (0..(self.length_m() / 4.0) as u32)
            .map(|step| self.route.place_at(4.0 * f64::from(step)));
        let kerbs = places.flat_map(|place| {
            [7.45, -7.45]
                .map(|left_m| Solid::block(place.moved(0.0, left_m), [4.2, 0.3], [0.0, KERB_M]))
        });
        Self { grid: Grid::new(self.grid.solids().iter().copied().chain(kerbs).collect()), ..self }
    }

    /// What stands within `gap_m` of a point of the map. None for a point of something that moved.
    pub fn thing_near(&self, [x, y, z]: [f64; 3], gap_m: f64) -> Option<Thing> {
        let z = z + self.sensor_height_m;
        let things =
            self.grid.near([x, y], gap_m).filter_map(|solid| solid.thing_near([x, y, z], gap_m));
        things.min().or((z < gap_m).then_some(Thing::Ground))
    }

    /// The returns of a sensor that stands still, in its own frame. Misses are left out.
    pub fn scan(
        &self,
        lidar: &Lidar,
        map_from_sensor: &Isometry3<f64>,
        seed: u64,
    ) -> Vec<[f32; 3]> {
        let near = self.unmapped_near(map_from_sensor, lidar.range_m);
        let mut points = self.sweep(lidar, seed, |_| (*map_from_sensor, near.clone()));
        points.retain(|&point| point != [0.0; 3]);
        points
    }

    /// What a mapping run gives: noisy sweeps along the route at their true poses, of which the
    /// first point in each voxel of `spacing_m` is kept. A finer map is given more rays.
    pub fn map(&self, spacing_m: f64, seed: u64) -> Vec<[f32; 3]> {
        let Survey { step_m, overrun_m, elevation_deg: [low, high] } = self.survey;
        let rays = (1200.0 / (spacing_m * spacing_m)).clamp(4000.0, 120_000.0);
        let rings = (rays / 6.0).sqrt() as usize;
        let sweeps = ((self.length_m() + 2.0 * overrun_m) / step_m) as u64 + 1;
        let (mut taken, mut map) = (HashSet::new(), Vec::new());
        for index in 0..sweeps {
            // Every sweep is aimed differently, so that its rings fall between the others.
            let mut rng = Rng::stream(seed, index);
            let tilt = rng.uniform(0.0, (high - low) / rings as f64);
            let lidar = Lidar {
                rings,
                columns: 6 * rings + rng.below(rings),
                elevation_deg: [low + tilt, high + tilt],
                ..Lidar::RINGS_16
            };
            let pose = self.pose_at((index as f64 + rng.uniform(-0.5, 0.5)) * step_m - overrun_m);
            for point in self.sweep(&lidar, rng.bits(), |_| (pose, Vec::new())) {
                if point == [0.0; 3] {
                    continue;
                }
                let in_map = pose.transform_point(&point.map(f64::from).into());
                let in_map = [in_map.x as f32, in_map.y as f32, in_map.z as f32];
                if taken.insert(in_map.map(|value| (f64::from(value) / spacing_m).floor() as i32)) {
                    map.push(in_map);
                }
            }
        }
        map
    }

    pub(super) fn unmapped_near(&self, pose: &Isometry3<f64>, range_m: f64) -> Vec<Solid> {
        let is_near = |solid: &&Solid| {
            (Vector3::from(solid.centre) - pose.translation.vector).norm() < range_m + 10.0
        };
        self.unmapped.iter().filter(is_near).copied().collect()
    }

    /// Every ray's return in the sensor's frame, column after column, with 0,0,0 for a miss.
    /// `moment` is given the share of the turn that is done.
    pub(super) fn sweep(
        &self,
        lidar: &Lidar,
        seed: u64,
        moment: impl Fn(f64) -> Moment + Sync,
    ) -> Vec<[f32; 3]> {
        let (elevations, limit_m) = (lidar.elevations(), lidar.range_m.min(MAX_RANGE_M));
        let mut points = vec![[0.0; 3]; lidar.rings * lidar.columns];
        let columns = points.par_chunks_mut(lidar.rings.max(1)).enumerate().with_min_len(32);
        columns.for_each(|(column, points)| {
            let share = column as f64 / lidar.columns as f64;
            let (pose, others) = moment(share);
            let (sin, cos) = libm::sincos(PI - TAU * share);
            let outward: [f64; 3] = (pose.rotation * Vector3::new(cos, sin, 0.0)).into();
            let up: [f64; 3] = (pose.rotation * Vector3::z()).into();
            let mut origin: [f64; 3] = pose.translation.vector.into();
            origin[2] += self.sensor_height_m;
            let mut rng = Rng::stream(seed, column as u64);
            for (point, &(rise, run)) in points.iter_mut().zip(&elevations) {
                let along = |axis: usize| run * outward[axis] + rise * up[axis];
                let ray = Ray::new(origin, [along(0), along(1), along(2)], &mut rng);
                let nearest_m = others.iter().fold(limit_m, |m, solid| m.min(solid.hit(&ray)));
                let range_m = self.grid.cast(&ray, nearest_m);
                if range_m < limit_m {
                    let range_m = range_m + lidar.noise_m * rng.normal();
                    let flat_m = run * range_m;
                    *point =
                        [(cos * flat_m) as f32, (sin * flat_m) as f32, (rise * range_m) as f32];
                }
            }
        });
        points
    }
}

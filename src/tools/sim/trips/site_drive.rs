//! A drive through a site: the vehicle's true poses, and sweeps that its motion skews.

use std::f64::consts::TAU;

use nalgebra::{Isometry3, Point3, Translation3};

use super::super::drive::Sweep;
use super::super::grid::Grid;
use super::super::rng::Rng;
use super::super::route::about;
use super::super::sensor::Sensor;
use super::super::site::{Site, raindrop_m};
use super::super::solid::Ray;
use super::course::{Course, Gait};
use super::traffic::{Mover, traffic};

/// A handheld sensor's swings about z, y and x: the peak rate in °/s, and the period in seconds.
const SWINGS: [(f64, f64); 3] = [(200.0, 2.0), (40.0, 1.3), (40.0, 0.9)];

#[derive(Clone, Copy, Debug)]
enum Motion {
    Driven,
    Parked,
    Handheld,
}

/// A vehicle, whose origin is on the floor, on a site's ways. Sweeps can be taken in any order.
#[derive(Clone, Debug)]
pub struct SiteDrive {
    pub(super) site: Site,
    pub(super) sensor: Sensor,
    pub(super) vehicle_from_sensor: Isometry3<f64>,
    pub(super) course: Course,
    pub(super) level: usize,
    pub(super) traffic: Vec<Mover>,
    motion: Motion,
    grid: Grid,
    seed: u64,
}

impl SiteDrive {
    /// The time from one sweep to the next.
    pub const PERIOD_S: f64 = 0.1;

    /// 7 to 11 s on any storey; the 2D laser keeps to the lowest, which its map shows.
    pub fn new(site: Site, sensor: Sensor, seed: u64) -> Self {
        let mut rng = Rng::stream(seed, 100);
        let (level, height_m) = match sensor {
            Sensor::Laser2d => (0, site.laser_height_m),
            _ => (rng.below(site.storeys.len()), site.mount_m(&mut rng)),
        };
        let (family, storey) = (site.family, &site.storeys[level]);
        let ahead_m = rng.uniform(0.0, Gait::of(family).radius_m);
        let course = Course::drawn(family, storey, &mut rng);
        let traffic = match site.conditions.has_traffic {
            true => traffic(family, storey, &course, &mut rng),
            false => Vec::new(),
        };
        Self {
            vehicle_from_sensor: Isometry3::translation(ahead_m, 0.0, height_m),
            grid: site.grid(storey.present.clone()),
            motion: Motion::Driven,
            seed: rng.bits(),
            site,
            sensor,
            course,
            level,
            traffic,
        }
    }

    /// The vehicle stays at its start, alone, for any length of time.
    pub fn parked(self) -> Self {
        Self { motion: Motion::Parked, traffic: Vec::new(), ..self }
    }

    /// The sensor is the vehicle. It is carried along, bobs, and swings at up to 200°/s.
    pub fn handheld(self) -> Self {
        Self { motion: Motion::Handheld, vehicle_from_sensor: Isometry3::identity(), ..self }
    }

    /// The same drive on another storey, counted from 0: where a lift would take it.
    pub fn on_storey(&self, level: usize) -> Self {
        let grid = self.site.grid(self.site.storeys[level].present.clone());
        Self { level, grid, ..self.clone() }
    }

    /// The map that suits the sensor.
    pub fn map(&self) -> Vec<[f32; 3]> {
        if self.is_planar() { self.site.planar_map() } else { self.site.map() }
    }

    /// Whether the sensor is the 2D laser, which stays level.
    pub fn is_planar(&self) -> bool {
        self.sensor == Sensor::Laser2d
    }

    /// The sensor's mounting.
    pub fn vehicle_from_sensor(&self) -> Isometry3<f64> {
        self.vehicle_from_sensor
    }

    /// The number of sweeps.
    pub fn sweep_count(&self) -> usize {
        (self.course.duration_s / Self::PERIOD_S) as usize
    }

    /// The true `map_from_vehicle`.
    pub fn pose_at_time(&self, time_s: f64) -> Isometry3<f64> {
        let lift = Translation3::new(0.0, 0.0, self.level as f64 * self.site.storey_pitch_m);
        self.site.map_from_site * lift * self.floor_from_vehicle(time_s)
    }

    /// The sweep that begins at `index` periods. The depth camera's times are all 0.
    pub fn sweep(&self, index: usize) -> Sweep {
        let (stamp_s, mut rng) =
            (index as f64 * Self::PERIOD_S, Rng::stream(self.seed, index as u64));
        let (directions, (at_once, duration_s)) =
            (self.sensor.directions(&mut rng), self.sensor.firing());
        let (mut points, mut moving) = (Vec::with_capacity(directions.len()), Vec::new());
        for (firing, rays) in directions.chunks(at_once).enumerate() {
            let elapsed_s = duration_s * points.len() as f64 / directions.len() as f64;
            let pose = self.floor_from_vehicle(stamp_s + elapsed_s) * self.vehicle_from_sensor;
            let (origin, rotation) = (pose.translation.into(), pose.rotation.to_rotation_matrix());
            // Traffic moves in steps of about 2 ms.
            if firing % 16 == 0 {
                moving.clear();
                moving.extend(self.traffic.iter().flat_map(|it| it.solids_at(stamp_s + elapsed_s)));
            }
            points.extend(rays.iter().map(|direction| {
                let ray = Ray::new(origin, (rotation * direction).into(), &mut rng);
                let limit_m = (moving.iter().filter(|solid| solid.may_hit(&ray)))
                    .fold(self.sensor.range_m().end, |m, solid| m.min(solid.hit(&ray)));
                let surface_m = self.site.cast(&self.grid, &ray, limit_m);
                let range_m = self.sensor.measure(surface_m, &mut rng).map_or(0.0, |range_m| {
                    let is_rain = rng.chance(self.site.conditions.rain_share);
                    if is_rain { raindrop_m(range_m, &mut rng) } else { range_m }
                });
                <[f32; 4]>::from((direction * range_m).push(elapsed_s).cast::<f32>())
            }));
        }
        let map_from_sensor = self.pose_at_time(stamp_s) * self.vehicle_from_sensor;
        Sweep { stamp_s, map_from_sensor, points }
    }

    /// A sweep's returns in the sensor's frame at the stamp, by the true motion.
    pub fn deskewed(&self, sweep: &Sweep) -> Vec<[f32; 3]> {
        let sensor_from_map = sweep.map_from_sensor.inverse();
        let firings = sweep.points.chunk_by(|a, b| a[3] == b[3]).flat_map(|rows| {
            let pose = self.pose_at_time(sweep.stamp_s + f64::from(rows[0][3]));
            let motion = (sensor_from_map * pose * self.vehicle_from_sensor).cast::<f32>();
            let returns = rows.iter().filter(|row| row[..3] != [0.0; 3]);
            returns.map(move |row| (motion * Point3::from_slice(&row[..3])).into())
        });
        firings.collect()
    }

    fn floor_from_vehicle(&self, time_s: f64) -> Isometry3<f64> {
        let is_parked = matches!(self.motion, Motion::Parked);
        let (place, travelled_m) = self.course.at(if is_parked { 0.0 } else { time_s });
        let wave = |amplitude: f64, cycles: f64| amplitude * libm::sin(TAU * cycles);
        let (z_m, [yaw, pitch, roll]) = if matches!(self.motion, Motion::Handheld) {
            let swing = |(rate_deg_s, period_s): (f64, f64)| {
                wave(rate_deg_s.to_radians() * period_s / TAU, time_s / period_s)
            };
            (1.4 + wave(0.03, time_s / 0.55), SWINGS.map(swing))
        } else if self.is_planar() {
            (0.0, [0.0; 3])
        } else {
            // The sway of an uneven floor, whose waves are longer where vehicles are faster.
            let cycles = travelled_m / Gait::of(self.site.family).speeds_m_s[1];
            (wave(0.01, cycles / 1.1), [0.0, wave(0.006, cycles / 1.4), wave(0.01, cycles / 1.9)])
        };
        let rotation = about(2, place.yaw + yaw) * about(1, pitch) * about(0, roll);
        Isometry3::from_parts(Translation3::new(place.x, place.y, z_m), rotation)
    }
}

//! A drive along a scene's route: sweeps that are skewed by the motion, among moving cars.

use std::f64::consts::{PI, TAU};

use nalgebra::Isometry3;

use super::lidar::Lidar;
use super::rng::Rng;
use super::scene::{LANE_M, Scene};
use super::solid::Solid;

const SURGE_PERIOD_S: f64 = 17.0;
/// Cars appear and vanish this far beyond the route's ends, out of the sensor's sight.
const TRAFFIC_MARGIN_M: f64 = 150.0;

/// One turn of a moving sensor.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    /// When the turn began.
    pub stamp_s: f64,
    /// The true pose at the stamp.
    pub map_from_sensor: Isometry3<f64>,
    /// A row for each ray, in firing order: x, y and z in the sensor's frame when it fired (0,0,0
    /// for a miss), and the seconds from the stamp until then.
    pub points: Vec<[f32; 4]>,
}

/// A drive from the route's start, at time 0, to its end. Sweeps can be taken in any order.
#[derive(Clone, Debug)]
pub struct Drive {
    /// The world.
    pub scene: Scene,
    /// The sensor.
    pub lidar: Lidar,
    /// The mean speed: 20 by default.
    pub speed_m_s: f64,
    /// How far the speed slowly swings about its mean: 0 by default.
    pub surge_m_s: f64,
    /// Sweeps a second: 10 by default.
    pub rate_hz: f64,
    /// Moving cars on a kilometre of road, every other one oncoming: 20 by default.
    pub cars_per_km: f64,
    /// Decides the noise and the traffic.
    pub seed: u64,
}

/// A car that keeps its lane and its speed.
struct Car {
    start_m: f64,
    /// Negative for an oncoming one.
    speed_m_s: f64,
    scale: f64,
}

impl Drive {
    /// A drive with the default speed, rate and traffic.
    pub fn new(scene: Scene, lidar: Lidar, seed: u64) -> Self {
        Self {
            scene,
            lidar,
            speed_m_s: 20.0,
            surge_m_s: 0.0,
            rate_hz: 10.0,
            cars_per_km: 20.0,
            seed,
        }
    }

    /// The number of sweeps.
    pub fn len(&self) -> usize {
        (self.scene.length_m() * self.rate_hz / self.speed_m_s) as usize
    }

    /// Whether the drive is over before one sweep is.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How far along the route the sensor is.
    pub fn distance_at_time(&self, time_s: f64) -> f64 {
        let pace = TAU / SURGE_PERIOD_S;
        self.speed_m_s * time_s + self.surge_m_s / pace * (1.0 - libm::cos(pace * time_s))
    }

    /// The true `map_from_sensor`.
    pub fn pose_at_time(&self, time_s: f64) -> Isometry3<f64> {
        self.scene.pose_at(self.distance_at_time(time_s))
    }

    /// The sweep that begins at `index / rate_hz` seconds.
    pub fn sweep(&self, index: usize) -> Sweep {
        let stamp_s = index as f64 / self.rate_hz;
        let map_from_sensor = self.pose_at_time(stamp_s);
        let standing = self.scene.unmapped_near(&map_from_sensor, self.lidar.range_m);
        let (here_m, sight_m) = (self.distance_at_time(stamp_s), 1.2 * self.lidar.range_m);
        let near: Vec<_> =
            (self.traffic(stamp_s)).filter(|car| (car.start_m - here_m).abs() < sight_m).collect();

        let seed = Rng::stream(self.seed, index as u64).bits();
        let points = self.scene.sweep(&self.lidar, seed, |share| {
            let elapsed_s = share / self.rate_hz;
            let moving = near.iter().flat_map(|car| {
                let place = self.scene.route.place_at(car.start_m + car.speed_m_s * elapsed_s);
                let facing = if car.speed_m_s < 0.0 { place.turned(PI) } else { place };
                Solid::car(facing.moved(0.0, -LANE_M), car.scale)
            });
            (self.pose_at_time(stamp_s + elapsed_s), moving.chain(standing.clone()).collect())
        });
        let timed = points.into_iter().enumerate().map(|(row, [x, y, z])| {
            let share = (row / self.lidar.rings) as f64 / self.lidar.columns as f64;
            [x, y, z, (share / self.rate_hz) as f32]
        });
        Sweep { stamp_s, map_from_sensor, points: timed.collect() }
    }

    /// Every car, starting from where it is at `time_s`.
    fn traffic(&self, time_s: f64) -> impl Iterator<Item = Car> {
        let road_m = self.scene.length_m() + 2.0 * TRAFFIC_MARGIN_M;
        let mut rng = Rng::new(self.seed);
        (0..(self.cars_per_km * road_m / 1000.0) as usize).map(move |index| {
            let speed_m_s = rng.uniform(12.0, 25.0) * if index % 2 == 0 { -1.0 } else { 1.0 };
            let travelled_m = rng.uniform(0.0, road_m) + speed_m_s * time_s;
            let start_m = travelled_m.rem_euclid(road_m) - TRAFFIC_MARGIN_M;
            Car { start_m, speed_m_s, scale: rng.uniform(0.9, 1.5) }
        })
    }
}

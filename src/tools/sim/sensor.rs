//! The sensors that scan a site: their rays, range and noise.

use std::f64::consts::TAU;
use std::ops::Range;

use nalgebra::Vector3;

use super::lidar::Lidar;
use super::rng::Rng;
use crate::check::SensorModel;

/// A kind of range sensor, with x ahead and z up. LiDARs reach 100 m, with 2 cm of noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sensor {
    /// Spinning, 16 x 900 rays within ±15°.
    Rings16,
    /// Spinning, 32 x 1024 rays from -25° to 15°.
    Rings32,
    /// Spinning, 64 x 1024 rays from -25° to 2°.
    Rings64,
    /// Spinning, 128 x 1024 rays within ±22.5°.
    Rings128,
    /// 20,000 random rays in 70° x 70°.
    View70,
    /// 10,000 random rays in a cone of 38°.
    View38,
    /// 160 x 120 rays in 87° x 58°, from 0.3 to 8 m. Noise grows as range squared: 4 cm at 4 m.
    DepthCamera,
    /// 1,081 level rays in 270°, to 30 m, with 1.5 cm of noise.
    Laser2d,
}

impl Sensor {
    /// Every sensor.
    pub const ALL: [Self; 8] = [
        Self::Rings16,
        Self::Rings32,
        Self::Rings64,
        Self::Rings128,
        Self::View70,
        Self::View38,
        Self::DepthCamera,
        Self::Laser2d,
    ];

    /// The unit direction of each ray.
    pub(super) fn directions(self, rng: &mut Rng) -> Vec<Vector3<f64>> {
        let tan = |angle_deg: f64| libm::tan(angle_deg.to_radians());
        match self {
            Self::Rings16 => spinning(Lidar::RINGS_16),
            Self::Rings32 => spinning(Lidar::RINGS_32),
            Self::Rings64 => {
                spinning(Lidar { rings: 64, elevation_deg: [-25.0, 2.0], ..Lidar::RINGS_32 })
            }
            Self::Rings128 => spinning(Lidar::RINGS_128),
            Self::View70 => {
                let mut angle = || libm::sincos(rng.uniform(-35.0, 35.0).to_radians());
                (0..20_000).map(|_| direction(angle(), angle())).collect()
            }
            Self::View38 => {
                let ray = |_| {
                    let radius = tan(19.0) * rng.uniform(0.0, 1.0).sqrt();
                    let (sin, cos) = libm::sincos(rng.uniform(0.0, TAU));
                    Vector3::new(1.0, radius * cos, radius * sin).normalize()
                };
                (0..10_000).map(ray).collect()
            }
            Self::DepthCamera => {
                let (half_width, half_height) = (tan(43.5), tan(29.0));
                let ray = |pixel: u32| {
                    let left = half_width * (1.0 - f64::from(pixel % 160) / 79.5);
                    let up = half_height * (1.0 - f64::from(pixel / 160) / 59.5);
                    Vector3::new(1.0, left, up).normalize()
                };
                (0..160 * 120).map(ray).collect()
            }
            Self::Laser2d => (-540..=540)
                .map(|step| {
                    direction(libm::sincos((f64::from(step) / 4.0).to_radians()), (0.0, 1.0))
                })
                .collect(),
        }
    }

    /// As a check of the map takes it, at a height above the ground.
    pub fn model(self, height_m: f64) -> SensorModel {
        let (rings, columns, elevation_deg, azimuth_deg) = match self {
            Self::Rings16 => (16, 900, [-15.0, 15.0], 360.0),
            Self::Rings32 => (32, 1024, [-25.0, 15.0], 360.0),
            Self::Rings64 => (64, 1024, [-25.0, 2.0], 360.0),
            Self::Rings128 => (128, 1024, [-22.5, 22.5], 360.0),
            Self::View70 => (141, 141, [-35.0, 35.0], 70.0),
            Self::View38 => (100, 100, [-17.0, 17.0], 34.0),
            Self::DepthCamera => (120, 160, [-27.0, 27.0], 87.0),
            Self::Laser2d => (1, 1081, [0.0, 0.0], 270.0f64),
        };
        let (elevation_rad, azimuth_rad) =
            (elevation_deg.map(f64::to_radians), azimuth_deg.to_radians());
        SensorModel {
            rings,
            columns,
            elevation_rad,
            azimuth_rad,
            range_m: self.range_m().end,
            height_m,
        }
    }

    /// The distances that give a return.
    pub(super) fn range_m(self) -> Range<f64> {
        match self {
            Self::DepthCamera => 0.3..8.0,
            Self::Laser2d => 0.0..30.0,
            _ => 0.0..Lidar::RINGS_16.range_m,
        }
    }

    /// The noisy range of a surface, if it gives a return.
    pub(super) fn measure(self, range_m: f64, rng: &mut Rng) -> Option<f64> {
        self.range_m().contains(&range_m).then(|| range_m + self.noise_m(range_m) * rng.normal())
    }

    /// How many rays fire at once, and how long all of them take, at 10 sweeps a second.
    pub(super) fn firing(self) -> (usize, f64) {
        match self {
            Self::Rings16 => (16, 0.1),
            Self::Rings32 => (32, 0.1),
            Self::Rings64 => (64, 0.1),
            Self::Rings128 => (128, 0.1),
            Self::View70 | Self::View38 => (20, 0.1),
            Self::DepthCamera => (usize::MAX, 0.0),
            Self::Laser2d => (1, 0.075),
        }
    }

    /// The standard deviation of a measured range.
    fn noise_m(self, range_m: f64) -> f64 {
        match self {
            Self::DepthCamera => 0.0025 * range_m * range_m,
            Self::Laser2d => 0.015,
            _ => Lidar::RINGS_16.noise_m,
        }
    }
}

/// The unit vector at an azimuth and an elevation, each given as its sine and cosine.
pub(super) fn direction((sin, cos): (f64, f64), (rise, run): (f64, f64)) -> Vector3<f64> {
    Vector3::new(run * cos, run * sin, rise)
}

fn spinning(lidar: Lidar) -> Vec<Vector3<f64>> {
    let elevations = lidar.elevations();
    (0..lidar.columns)
        .map(|column| libm::sincos(TAU * (0.5 - column as f64 / lidar.columns as f64)))
        .flat_map(|azimuth| elevations.iter().map(move |&elevation| direction(azimuth, elevation)))
        .collect()
}

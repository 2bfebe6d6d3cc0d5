//! Scenes that are small enough to emulate many times over, and ways to compare back ends on them.

use std::time::Duration;

use ndt_match::nalgebra::Vector3;
use ndt_match::sim::{Lidar, Rng, Scene};
use ndt_match::{Alignment, Backend, Config, Matcher, Points};

use crate::common::cases::{Pose, config, displaced, error, is_right};

const LEVELS: usize = 5;

pub struct Room {
    pub map: Vec<[f32; 3]>,
    pub scan: Vec<[f32; 3]>,
    pub truth: Pose,
    pub guess: Pose,
}

impl Room {
    /// With a scan of 16 x `columns` rays.
    pub fn new(columns: usize) -> Self {
        let scene = Scene::room(1);
        let truth = scene.pose_at(2.0);
        let lidar = Lidar { columns, elevation_deg: [-40.0, 40.0], ..Lidar::RINGS_16 };
        Self {
            map: scene.map(0.3, 1),
            scan: scene.scan(&lidar, &truth, 1),
            truth,
            guess: displaced(&truth, Vector3::new(0.2, -0.1, 0.02), 2.0),
        }
    }

    /// With a small scan that still fits clearly, and so needs no restart.
    pub fn small() -> Self {
        Self::new(150)
    }

    /// The map, shifted along x.
    pub fn map_at(&self, x_m: f32) -> Vec<[f32; 3]> {
        self.map.iter().map(|&[x, y, z]| [x + x_m, y, z]).collect()
    }

    pub fn matcher(&self, config: &Config) -> Matcher {
        Matcher::new(&self.map, config).unwrap()
    }

    /// Aligns the scan, and checks the answer.
    #[track_caller]
    pub fn localize(&self, matcher: &Matcher) -> Alignment {
        let found = matcher.align(&self.scan, &self.guess).unwrap();
        self.assert_found(&found);
        found
    }

    #[track_caller]
    pub fn assert_found(&self, found: &Alignment) {
        assert!(found.is_localized() && is_right(&found.map_from_scan, &self.truth), "{found:?}");
    }
}

/// A resolution of 1 m, and patience with an emulator on a busy machine.
pub fn settings(backend: Backend) -> Config {
    let mut config = config(backend);
    (config.resolution_m, config.threads) = (Some(1.0), Some(1));
    config.gpu_timeout = Duration::from_secs(120);
    config
}

pub fn budgeted(backend: Backend, bytes: u64) -> Config {
    let mut config = settings(backend);
    config.gpu_memory_bytes = Some(bytes);
    config
}

pub fn confined(sm_count: u32) -> Config {
    let mut config = settings(Backend::Gpu);
    config.sm_count = Some(sm_count);
    config
}

/// The same map on the CPU and on the GPU.
pub fn pair<'a>(map: impl Into<Points<'a>>) -> [Matcher; 2] {
    let map = map.into();
    [Backend::Cpu, Backend::Gpu].map(|backend| Matcher::new(map, &settings(backend)).unwrap())
}

/// Clumps of `points` each, so far apart that no two share a cell at any level.
pub fn dust(clumps: usize, points: usize) -> Vec<[f32; 3]> {
    let rng = &mut Rng::new(1);
    let corners = (0..clumps).map(|clump| [clump % 50, clump / 50 % 50, clump / 2500]);
    let corners = corners.flat_map(|corner| std::iter::repeat_n(corner, points));
    corners.map(|at| at.map(|step| (32.0 * step as f64 + rng.uniform(0.1, 0.9)) as f32)).collect()
}

pub fn sorted_cells(matcher: &Matcher) -> Vec<([f64; 3], u32)> {
    let mut cells = matcher.cells(None).unwrap();
    cells.sort_by(|a, b| a.partial_cmp(b).unwrap());
    cells
}

/// Bit for bit.
#[track_caller]
pub fn assert_same_map(a: &Matcher, b: &Matcher) {
    assert!(sorted_cells(a) == sorted_cells(b), "the cells differ");
    for level in 0..LEVELS {
        assert!(a.voxels(level).unwrap() == b.voxels(level).unwrap(), "level {level} differs");
    }
}

/// For results of different back ends, which sum in different orders.
#[track_caller]
pub fn assert_agree(a: &Alignment, b: &Alignment) {
    let (off_m, off_deg) = error(&a.map_from_scan, &b.map_from_scan);
    assert!(a.status == b.status && off_m < 5e-3 && off_deg < 0.05, "{a:?}\n{b:?}");
}

/// Restarts end all over a shallow optimum, and rounding decides which of them is the best.
#[track_caller]
pub fn assert_within_its_spread(host: &Alignment, device: &Alignment) {
    let (off_m, off_deg) = error(&host.map_from_scan, &device.map_from_scan);
    let [reach_m, reach_rad] =
        [0, 3].map(|at| 3.0 * host.covariance.fixed_view::<3, 3>(at, at).trace().sqrt());
    let is_near = off_m < reach_m.max(0.01) && off_deg < reach_rad.to_degrees().max(0.1);
    assert!(is_near && host.status == device.status, "{off_m} m, {off_deg}°\n{host:?}\n{device:?}");
}

/// All of a result that must repeat bit for bit.
pub fn untimed(mut found: Alignment) -> Alignment {
    found.elapsed = Duration::ZERO;
    found
}

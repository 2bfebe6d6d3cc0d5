//! The benchmark cases of the real data, and times of work whose poses are checked.

use std::path::Path;
use std::time::Instant;

use ndt_match::{AlignOptions, Alignment, Backend, Cloud, Config, Matcher, io};

use super::cases::{Pose, city, config, is_right};

/// The name, the folder, the map, the scan and the resolution.
pub const CASES: [(&str, &str, &str, &str, f64); 4] = [
    ("hdl", "hdl", "bench-map.pcd", "bench-scan.pcd", 1.0),
    ("kitti07", "kitti07", "map.pcd", "bench-scan.pcd", 2.0),
    ("kitti07-full", "kitti07", "map.pcd", "scan.pcd", 2.0),
    ("city", "kitti07", "map.pcd", "bench-scan.pcd", 2.0),
];

pub struct TimedCase {
    pub map: Cloud,
    pub scan: Cloud,
    pub truth: Pose,
    pub near_guesses: Vec<Pose>,
    pub resolution_m: f64,
}

impl TimedCase {
    /// One of [`CASES`].
    pub fn new(data: &Path, name: &str) -> Self {
        let (_, folder, map, scan, resolution_m) =
            CASES.into_iter().find(|case| case.0 == name).unwrap();
        let (folder, read) = (data.join(folder), |path| io::read_cloud(path).unwrap());
        Self {
            map: if name == "city" { city(data).into() } else { read(folder.join(map)) },
            scan: read(folder.join(scan)),
            truth: io::read_pose(folder.join("truth.txt")).unwrap(),
            near_guesses: io::read_poses(folder.join("guesses-near.txt")).unwrap(),
            resolution_m,
        }
    }

    pub fn config(&self, backend: Backend, threads: Option<usize>) -> Config {
        let mut config = config(backend);
        (config.resolution_m, config.threads) = (Some(self.resolution_m), threads);
        config
    }

    pub fn matcher(&self, config: &Config) -> Matcher {
        Matcher::new(&self.map, config).unwrap()
    }

    /// Each build gets fresh pages, as a first one does. Only small ones could reuse any.
    pub fn build_ms(&self, config: &Config) -> f64 {
        median((0..7).map(|_| {
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            // SAFETY: it only gives free pages back to the system.
            unsafe {
                libc::malloc_trim(0);
            }
            1e3 * self.matcher(config).info().build.as_secs_f64()
        }))
    }

    /// The median over the near guesses.
    pub fn align_ms(&self, matcher: &Matcher, options: &AlignOptions) -> f64 {
        let align = |guess| matcher.align_with(&self.scan, guess, options).unwrap();
        median(self.near_guesses.iter().map(|guess| self.checked_ms(&align(guess))))
    }

    /// A time counts only if its pose is right.
    pub fn checked_ms(&self, found: &Alignment) -> f64 {
        assert!(is_right(&found.map_from_scan, &self.truth), "{found:?}");
        1e3 * found.elapsed.as_secs_f64()
    }
}

pub fn with_leaf(scan_leaf_m: Option<f64>) -> AlignOptions {
    let mut options = AlignOptions::default();
    options.scan_leaf_m = scan_leaf_m;
    options
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median time of `work`, without that of dropping its result.
pub fn median_ms<T>(runs: usize, mut work: impl FnMut() -> T) -> f64 {
    median((0..runs).map(|_| {
        let began = Instant::now();
        let _result = std::hint::black_box(work());
        1e3 * began.elapsed().as_secs_f64()
    }))
}

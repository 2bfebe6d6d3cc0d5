//! The library's face: a map, on a back end.

mod info;
mod locating;
mod tiles;

use std::path::Path;
use std::time::{Duration, Instant};

use nalgebra::Vector3;

use crate::config::Config;
use crate::cpu::Cpu;
use crate::engines::{Engines, Starting};
use crate::error::{Error, Result};
use crate::map::load::{Loader, Notes};
use crate::map::{Atlas, Extract, SLACK_BLOCKS, Versions, Window, saved};
use crate::ndt::cell::{Cell, LEVELS};
use crate::points::Points;
use crate::progress::{OnProgress, unwatched};
use crate::threads::Threads;
use crate::warning::{Summary, Warning};
pub use info::MatcherInfo;

/// A map that is built once, and against which any number of scans are aligned.
///
/// Every method takes `&self`: share one between threads in an `Arc`, or have several.
///
/// ```
/// use ndt_match::{Config, Matcher, io};
///
/// let matcher = Matcher::open("data/map.pcd", &Config::default())?;
/// let scan = io::read_cloud("data/scan.pcd")?;
/// let guess = io::read_pose("data/truth.txt")?;
/// let found = matcher.align(&scan, &guess)?;
/// assert!(found.is_localized());
/// # Ok::<(), ndt_match::Error>(())
/// ```
pub struct Matcher {
    // Before `engines`, so that the views are dropped while their device is still open.
    map: Versions,
    engines: Engines,
    config: Config,
    notes: Notes,
    build: Duration,
}

impl Matcher {
    /// Builds a map from points in memory, which it does not keep.
    pub fn new<'a>(points: impl Into<Points<'a>>, config: &Config) -> Result<Self> {
        let points = points.into();
        Self::load(config, &mut unwatched, |loader, engines| loader.points(points, engines))
    }

    /// Builds a map from a cloud or a folder of tiles, or opens a saved one.
    pub fn open(path: impl AsRef<Path>, config: &Config) -> Result<Self> {
        Self::open_with_progress(path, config, &mut unwatched)
    }

    /// As [`open`](Self::open), with reports on the reading.
    pub fn open_with_progress(
        path: impl AsRef<Path>,
        config: &Config,
        on_progress: OnProgress<'_>,
    ) -> Result<Self> {
        Self::load(config, on_progress, |loader, engines| loader.path(path.as_ref(), engines))
    }

    /// A map with no tile yet, in which every scan is lost. `config` must give the resolution.
    pub fn empty(config: &Config) -> Result<Self> {
        let missing = || {
            Error::Invalid(
                "an empty map has no points to choose a resolution from; set one, such as 2 m"
                    .into(),
            )
        };
        let resolution_m = config.resolution_m.ok_or_else(missing)?;
        Self::load(config, &mut unwatched, |_, _| {
            Ok(Atlas { resolution_m, parts: Default::default() })
        })
    }

    fn load(
        config: &Config,
        on_progress: OnProgress<'_>,
        load: impl FnOnce(&mut Loader<'_>, &mut Starting) -> Result<Atlas>,
    ) -> Result<Self> {
        config.check()?;
        let cpu = Cpu { threads: Threads::new(config.threads)? };
        let mut starting = Starting::new(config, cpu.clone())?;
        let began = Instant::now();
        let mut loader = Loader::new(config, &cpu, on_progress);
        let atlas = load(&mut loader, &mut starting);
        let started = starting.finish(atlas.as_ref().ok().and_then(Atlas::cell_count).unwrap_or(0));
        let (map, (engines, waited)) = (Versions::new(atlas?), started?);
        engines.attempt(|chosen| map.whole(chosen))?;
        let build = began.elapsed().saturating_sub(waited + loader.notes.read);
        Ok(Self { map, engines, config: config.clone(), notes: loader.notes, build })
    }

    /// The finest voxel's edge.
    pub fn resolution_m(&self) -> f64 {
        self.map.resolution_m
    }

    /// What is wrong with the points that the map was built from.
    pub fn warnings(&self) -> Vec<Warning> {
        self.notes.warnings(self.resolution_m())
    }

    /// A sample of those points, for [`pair_warnings`](crate::pair_warnings). It is empty for a
    /// saved map.
    pub fn summary(&self) -> &Summary {
        &self.notes.summary
    }

    /// Saves the map, all tiles merged. An old file is replaced only by a complete new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        saved::save(&self.map.atlas(), path.as_ref(), &self.engines.cpu)
    }

    /// Makes the map ready around a position, so that an align there need not. It does nothing
    /// unless the map is so large as to be windowed, and it does not hold up aligns elsewhere.
    pub fn prepare(&self, position_m: &Vector3<f64>) -> Result<()> {
        self.engines.attempt(|chosen| self.map.prepare(self.map.block_at(position_m), chosen))
    }

    /// The mean and the count of the points in each occupied cell, in no particular order: the map
    /// as a picture needs it. `around` is a position and a distance beyond which cells may be left out.
    pub fn cells(&self, around: Option<(Vector3<f64>, f64)>) -> Result<Vec<([f64; 3], u32)>> {
        let summed = |cell: &Cell| (cell.mean_m(self.resolution_m(), 0), cell.count);
        Ok(self.extract(around)?.cells().map(summed).collect())
    }

    pub(crate) fn extract(&self, around: Option<(Vector3<f64>, f64)>) -> Result<Extract> {
        let near = |(centre_m, radius_m): (Vector3<f64>, f64)| {
            Window::near(centre_m.xy().into(), radius_m.max(0.0), self.resolution_m())
        };
        self.map.atlas().extract(around.map_or(Window::ALL, near), &self.engines.cpu)
    }

    /// One level's voxels as the back end holds them, sorted, as their bits.
    /// Only for tests that compare back ends.
    #[doc(hidden)]
    pub fn voxels(&self, level: usize) -> Result<Vec<[u32; 12]>> {
        let view = self.map.view([0; 2], SLACK_BLOCKS, self.engines.chosen())?;
        let mut voxels = view.pyramid.voxels(level.min(LEVELS - 1))?;
        voxels.sort_by_key(|voxel| voxel.key);
        Ok(bytemuck::cast_vec(voxels))
    }

    pub(crate) fn is_windowed(&self) -> bool {
        !self.map.is_whole()
    }

    pub(crate) fn threads(&self) -> &Threads {
        &self.engines.cpu.threads
    }
}

impl std::fmt::Debug for Matcher {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Matcher").field(&self.info()).finish()
    }
}

//! [`Matcher`]: joins a map, the back ends and the algorithms.

mod align;
#[cfg(feature = "sim")]
pub mod calibration;
mod device;
mod info;
mod load;
pub(crate) mod local_map;
pub(crate) mod modes;
mod search;
mod task;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nalgebra::Vector3;

use crate::backend::selection::{Engines, PendingEngines};
use crate::base::config::{Backend, Config};
use crate::base::error::{Error, Result};
use crate::base::fork::Calls;
use crate::base::points::Points;
use crate::base::progress::{OnProgress, ignore_progress};
use crate::base::threads::Threads;
use crate::io::diagnostics::{Summary, Warning};
use crate::map::block::{Block, Window};
use crate::map::cache::MapCache;
use crate::map::residents::Role;
use crate::map::tiled_map::TiledMap;
use crate::ndt::cell::{Cell, LEVELS};
use crate::ndt::engine::Engine;
pub use info::MatcherInfo;
use load::{LoadReport, Loader};

/// A map that is built once, and against which any number of scans are aligned.
///
/// Every method takes `&self`: share one between threads in an `Arc`, or have several. A call from a
/// worker of your own rayon pool uses no other thread. A matcher that a forked child inherits runs
/// on one CPU thread.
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
    // In this order, so that the views are built and dropped while their device is still open.
    builders: Mutex<Vec<search::Builder>>,
    map: Arc<MapCache>,
    engines: Engines,
    calls: Arc<Calls>,
    config: Config,
    report: LoadReport,
    build: Duration,
}

impl Matcher {
    /// Builds a map from points in memory, which it does not keep.
    pub fn new<'a>(points: impl Into<Points<'a>>, config: &Config) -> Result<Self> {
        let points = points.into();
        Self::load(config, &mut ignore_progress, |loader| loader.points(points))
    }

    /// Builds a map from a cloud or a folder of tiles, or opens a saved one.
    pub fn open(path: impl AsRef<Path>, config: &Config) -> Result<Self> {
        Self::open_with_progress(path, config, &mut ignore_progress)
    }

    /// As [`open`](Self::open), with reports on the reading.
    pub fn open_with_progress(
        path: impl AsRef<Path>,
        config: &Config,
        on_progress: OnProgress<'_>,
    ) -> Result<Self> {
        Self::load(config, on_progress, |loader| loader.path(path.as_ref()))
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
        Self::load(config, &mut ignore_progress, |_| {
            Ok(TiledMap { resolution_m, tiles: Default::default() })
        })
    }

    fn load(
        config: &Config,
        on_progress: OnProgress<'_>,
        load: impl FnOnce(&mut Loader<'_>) -> Result<TiledMap>,
    ) -> Result<Self> {
        config.check()?;
        Self::load_on(Threads::new(config.threads)?, config, on_progress, load)
    }

    fn on_cpu(map: TiledMap, threads: &Threads) -> Result<Self> {
        let config = Config { backend: Backend::Cpu, ..Config::default() };
        Self::load_on(threads.clone(), &config, &mut ignore_progress, |_| Ok(map))
    }

    fn load_on(
        threads: Threads,
        config: &Config,
        on_progress: OnProgress<'_>,
        load: impl FnOnce(&mut Loader<'_>) -> Result<TiledMap>,
    ) -> Result<Self> {
        let pending = PendingEngines::new(config, &threads)?;
        let began = Instant::now();
        let mut loader = Loader::new(config, &threads, on_progress);
        let map = load(&mut loader);
        let started =
            pending.finish(map.as_ref().ok().and_then(TiledMap::size).unwrap_or_default());
        let (map, (engines, waited)) = (MapCache::new(map?, threads.clone()), started?);
        if engines.with_fallback(|engine| map.whole(engine))?.is_none() {
            // Sorts the cells into blocks, which no align or search should wait for.
            map.tiled_map().occupied();
        }
        let build = began.elapsed().saturating_sub(waited + loader.report.read);
        let (builders, calls) = Default::default();
        let (map, config, report) = (map.into(), config.clone(), loader.report);
        Ok(Self { builders, map, engines, calls, config, report, build })
    }

    /// Does `work` on the current engine, and again on the CPU if a GPU fails and may be given up.
    fn on_engine<T>(&self, mut work: impl FnMut(&dyn Engine) -> Result<T>) -> Result<T> {
        let _call = self.calls.enter()?;
        self.engines.with_fallback(|engine| {
            if self.engines.fallback.get().is_some() && engine.backend() == Backend::Cpu {
                self.map.keep_only(engine);
            }
            work(engine)
        })
    }

    /// The finest voxel's edge.
    pub fn resolution_m(&self) -> f64 {
        self.map.resolution_m
    }

    /// What is wrong with the points that the map was built from.
    pub fn warnings(&self) -> Vec<Warning> {
        self.report.warnings(self.resolution_m())
    }

    /// A sample of those points, for [`pair_warnings`](crate::pair_warnings). It is empty for a
    /// saved map.
    pub fn summary(&self) -> &Summary {
        &self.report.summary
    }

    /// Adds a tile, in place of any that has this id. Other threads may go on aligning.
    pub fn add_tile<'a>(&self, id: &str, points: impl Into<Points<'a>>) -> Result<()> {
        self.update_tiles(&[(id, points.into())], &[])
    }

    /// Removes a tile. Other threads may go on aligning.
    pub fn remove_tile(&self, id: &str) -> Result<()> {
        self.update_tiles(&[], &[id])
    }

    /// Removes some tiles and adds others in one step: an align sees all of the change or none.
    /// After an error the map is as it was.
    pub fn update_tiles(&self, add: &[(&str, Points<'_>)], remove: &[&str]) -> Result<()> {
        let mut on_progress = ignore_progress;
        let mut loader = Loader::new(&self.config, self.threads(), &mut on_progress);
        let mut added = Vec::new();
        for &(id, points) in add {
            added.push((id.to_owned(), Arc::new(loader.tile(points, self.resolution_m())?)));
        }
        let change = |map: &mut TiledMap| {
            for &id in remove {
                let missing = || {
                    Error::Invalid(format!(
                        "the map has no tile {id:?} to remove; list its tile ids to see which it has"
                    ))
                };
                map.tiles.remove(id).ok_or_else(missing)?;
            }
            map.tiles.extend(added.iter().cloned());
            Ok(())
        };
        self.on_engine(|engine| self.map.edit(change, engine))
    }

    /// The tiles' ids, sorted. A folder's are its files' names; a lone cloud or saved map is `map`.
    pub fn tile_ids(&self) -> Vec<String> {
        self.map.tiled_map().tiles.keys().cloned().collect()
    }

    /// Saves the map, all tiles merged. An old file is replaced only by a complete new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let _call = self.calls.enter()?;
        self.map.tiled_map().save(path.as_ref(), self.threads())
    }

    /// Prefetches the map around a position, so that an align there need not. It does nothing
    /// unless the map is so large as to be windowed, and it does not hold up aligns elsewhere.
    pub fn prepare(&self, position_m: &Vector3<f64>) -> Result<()> {
        self.on_engine(|engine| self.map.prepare(self.map.block_at(position_m), engine))
    }

    /// The mean and the count of the points in each occupied cell, in no particular order: the map
    /// as a picture needs it. `around` is a position and a distance beyond which cells may be left out.
    pub fn cells(&self, around: Option<(Vector3<f64>, f64)>) -> Result<Vec<([f64; 3], u32)>> {
        let near = |(centre_m, radius_m): (Vector3<f64>, f64)| {
            Window::near(centre_m.xy().into(), radius_m.max(0.0), self.resolution_m())
        };
        let _call = self.calls.enter()?;
        let submap =
            self.map.tiled_map().submap(around.map_or(Window::ALL, near), self.threads())?;
        let summed = |cell: &Cell| (cell.mean_m(self.resolution_m(), 0), cell.count);
        Ok(submap.cells().map(summed).collect())
    }

    /// One level's voxels as the back end holds them, sorted, as their bits.
    /// Only for tests that compare back ends.
    #[doc(hidden)]
    pub fn voxels(&self, level: usize) -> Result<Vec<[u32; 12]>> {
        let view = self.map.view([0; 2], Role::InUse, self.engines.current())?;
        let mut voxels = view.pyramid.voxels(level.min(LEVELS - 1))?;
        voxels.sort_by_key(|voxel| voxel.key);
        Ok(bytemuck::cast_vec(voxels))
    }

    pub(crate) fn tiled_map(&self) -> Arc<TiledMap> {
        self.map.tiled_map()
    }

    /// Builds the window that is centred on a block, so that aligns all over its slack share it.
    pub(crate) fn centre_on(&self, block: Block) -> Result<()> {
        self.on_engine(|engine| self.map.centre_on(block, engine))
    }

    pub(crate) fn is_windowed(&self) -> bool {
        self.map.is_windowed(self.engines.current())
    }

    pub(crate) fn threads(&self) -> &Threads {
        &self.map.threads
    }
}

impl std::fmt::Debug for Matcher {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Matcher").field(&self.info()).finish()
    }
}

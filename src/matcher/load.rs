//! From points, a cloud, a folder of tiles or a saved map to a [`TiledMap`].

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::cloud::{Cloud, LeftOut};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::points::Points;
use crate::base::progress::{self, OnProgress};
use crate::base::threads::Threads;
use crate::io::diagnostics::{Pile, Summary, Warning};
use crate::io::{CloudReader, FileKind, TileFile, kind_of, list_tiles};
use crate::map::block::{Window, block_at};
use crate::map::fitness::KeptPoints;
use crate::map::resolution::{OccupancyHistogram, working_resolution_m};
use crate::map::saved::SavedMap;
use crate::map::tile::{ScoreInputs, Tile};
use crate::map::tiled_map::TiledMap;
use crate::ndt::cell::{Cell, FixedPoint, KEY_LIMIT};
use crate::ndt::voxel::{MIN_POINTS, Voxel};
use crate::ndt::voxelize::{Group, Voxelizer};

/// A cloud within both limits that needs decoding is read once and held; any other is streamed at
/// each pass. A folder above the first is read only where it is needed, if it has an index.
const HELD_BYTES: u64 = 256 << 20;
const HELD_ROWS: u64 = 16 << 20;
/// The tiles of a large folder that choose its resolution.
const HISTOGRAM_TILES: usize = 8;
/// An index that puts a tile in more blocks than this is of no help.
const MAX_TILE_BLOCKS: f64 = 65_536.0;

/// Points that can be gone through more than once.
enum PointSource<'a> {
    InMemory(Vec<Points<'a>>),
    File(&'a Path),
}

/// What loading has learned besides the cells.
#[derive(Default)]
pub(super) struct LoadReport {
    pub summary: Summary,
    /// Of the points that chose the resolution, which may be all that is read of a large folder.
    sampled: Summary,
    strays: u64,
    pile: Pile,
    pub read: Duration,
}

impl LoadReport {
    pub(super) fn warnings(&self, resolution_m: f64) -> Vec<Warning> {
        let strays =
            Warning::Strays { count: self.strays, limit_m: f64::from(KEY_LIMIT) * resolution_m };
        let seen = if self.summary.rows() > 0 { &self.summary } else { &self.sampled };
        let others = [(self.strays > 0, strays), (self.pile.is_of_raw_scans(), Warning::RawScans)];
        seen.warnings()
            .into_iter()
            .chain(others.into_iter().filter(|it| it.0).map(|it| it.1))
            .collect()
    }
}

pub(super) struct Loader<'a> {
    config: &'a Config,
    threads: &'a Threads,
    on_progress: OnProgress<'a>,
    /// The stretch of the progress that the current pass over a file covers.
    span: [f64; 2],
    may_be_piled: bool,
    pub report: LoadReport,
}

impl<'a> Loader<'a> {
    pub(super) fn new(
        config: &'a Config,
        threads: &'a Threads,
        on_progress: OnProgress<'a>,
    ) -> Self {
        Self {
            config,
            threads,
            on_progress,
            span: [0.0, 1.0],
            may_be_piled: false,
            report: LoadReport::default(),
        }
    }

    pub(super) fn points(&mut self, points: Points<'_>) -> Result<TiledMap> {
        self.cloud(&PointSource::InMemory(vec![points]))
    }

    pub(super) fn path(&mut self, path: &Path) -> Result<TiledMap> {
        match kind_of(path)? {
            FileKind::SavedMap => self.saved(path),
            FileKind::Folder => self.folder(&list_tiles(path)?),
            FileKind::Bag => Err(Error::format(
                path,
                "it is a ROS bag, not a map; give the map first, and the bag to `Recording`",
            )),
            FileKind::Cloud => self.file(path),
        }
    }

    pub(super) fn tile(&mut self, points: Points<'_>, resolution_m: f64) -> Result<Tile> {
        let source = PointSource::InMemory(vec![points]);
        let (groups, score_inputs) = self.voxelize(&source, resolution_m)?;
        Ok(Tile::sorted(&groups).with(score_inputs))
    }

    fn saved(&mut self, path: &Path) -> Result<TiledMap> {
        let began = Instant::now();
        let map = SavedMap::open(path, self.threads)?;
        self.report.read += began.elapsed();
        let resolution_m = map.resolution_m;
        if let Some(wanted_m) =
            self.config.resolution_m.filter(|&wanted_m| wanted_m != resolution_m)
        {
            let problem = format!(
                "the map was saved at a resolution of {resolution_m} m, not {wanted_m} m; leave \
                 the resolution unset, or build it again from its cloud"
            );
            return Err(Error::format(path, problem));
        }
        Ok(TiledMap::whole(resolution_m, Tile::saved(map)))
    }

    fn file(&mut self, path: &Path) -> Result<TiledMap> {
        let reader = self.open(path)?;
        let rows = reader.declared_rows().unwrap_or(0);
        // A pipe can be read only once.
        let bytes = path.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
        if bytes.is_some_and(|bytes| reader.is_raw() || bytes > HELD_BYTES || rows > HELD_ROWS) {
            return self.cloud(&PointSource::File(path));
        }
        let mut chunks = Vec::new();
        self.report.summary.left_out = self.read(reader, &mut |points| {
            chunks.push(points.to_cloud());
            Ok(())
        })?;
        self.cloud(&PointSource::InMemory(chunks.iter().map(Cloud::points).collect()))
    }

    fn cloud(&mut self, source: &PointSource<'_>) -> Result<TiledMap> {
        let resolution_m = self.resolution_m(std::slice::from_ref(source))?;
        self.span[1] = 1.0;
        let (groups, score_inputs) = self.voxelize(source, resolution_m)?;
        self.require_voxel(groups.iter().flat_map(|group| &group.cells), resolution_m)?;
        Ok(TiledMap::whole(resolution_m, Tile::unsorted(groups).with(score_inputs)))
    }

    fn folder(&mut self, tiles: &[TileFile]) -> Result<TiledMap> {
        let bytes: u64 = tiles
            .iter()
            .filter_map(|tile| tile.path.metadata().ok())
            .map(|about| about.len())
            .sum();
        let step = if bytes > HELD_BYTES { tiles.len().div_ceil(HISTOGRAM_TILES) } else { 1 };
        let counted: Vec<_> =
            tiles.iter().step_by(step).map(|tile| PointSource::File(&tile.path)).collect();
        let resolution_m = self.resolution_m(&counted)?;

        // A map takes a part of its points' bytes.
        let held_bytes = self
            .config
            .gpu_memory_bytes
            .map_or(HELD_BYTES, |budget| HELD_BYTES.min(budget.saturating_mul(4)));
        let is_lazy = bytes > held_bytes && !self.config.keep_points && !self.config.preload_tiles;
        let (first, share) = (self.span[0], (1.0 - self.span[0]) / tiles.len() as f64);
        let mut by_id = BTreeMap::new();
        // An index says that they are tiles.
        self.may_be_piled = tiles.iter().all(|tile| tile.bounds_xy_m.is_none());
        for (index, tile) in tiles.iter().enumerate() {
            self.span = [index, index + 1].map(|index| first + share * index as f64);
            let bounds = tile.bounds_xy_m.map(|[low, high]| Window {
                low: block_at(low, resolution_m),
                high: block_at(high, resolution_m),
            });
            let loaded = match bounds.filter(|bounds| is_lazy && bounds.area() <= MAX_TILE_BLOCKS) {
                Some(bounds) => Tile::lazy(tile.path.clone(), bounds),
                None => {
                    let (groups, score_inputs) =
                        self.voxelize(&PointSource::File(&tile.path), resolution_m)?;
                    Tile::sorted(&groups).with(score_inputs)
                }
            };
            by_id.insert(tile.id.clone(), Arc::new(loaded));
        }
        if let Some(groups) =
            by_id.values().map(|tile| tile.in_memory()).collect::<Option<Vec<_>>>()
        {
            self.require_voxel(
                groups.iter().flatten().flat_map(|group| &group.cells),
                resolution_m,
            )?;
        }
        Ok(TiledMap { resolution_m, tiles: by_id })
    }

    /// The caller's resolution, or else one chosen in a pass that is the progress's first half.
    fn resolution_m(&mut self, sources: &[PointSource<'_>]) -> Result<f64> {
        if let Some(resolution_m) = self.config.resolution_m {
            return Ok(resolution_m);
        }
        let (mut histogram, threads) = (OccupancyHistogram::new(1.0), self.threads);
        // Only a small scene takes more than one pass, and those are quick.
        let mut done = 0.0;
        loop {
            let (mut seen, share) = (Summary::default(), (0.5 - done) / sources.len() as f64);
            for (index, source) in sources.iter().enumerate() {
                self.span = [index, index + 1].map(|index| done + share * index as f64);
                self.pass(source, &mut |points| {
                    histogram.add(points, threads);
                    seen.add_sampled(points);
                    Ok(())
                })?;
            }
            (self.report.sampled, self.span[0], done) = (seen, 0.5, 0.5);
            match histogram.resolution_m(threads) {
                ControlFlow::Break(resolution_m) => return Ok(resolution_m),
                ControlFlow::Continue(finer) => histogram = finer,
            }
        }
    }

    fn voxelize(
        &mut self,
        source: &PointSource<'_>,
        resolution_m: f64,
    ) -> Result<(Vec<Arc<Group>>, ScoreInputs)> {
        let (mut summary, mut kept) =
            (Summary::default(), self.config.keep_points.then(KeptPoints::default));
        let mut voxelizer = Voxelizer::new(resolution_m, self.threads);
        let left_out = self.pass(source, &mut |points| {
            voxelizer.add(points)?;
            summary.add_sampled(points);
            if let Some(kept) = &mut kept {
                kept.add(points);
            }
            Ok(())
        })?;
        let (dropped, groups) = (voxelizer.dropped, voxelizer.finish());
        self.report.summary.merge(&summary);
        if self.may_be_piled {
            self.report.pile.add(&summary);
        }
        self.report.summary.left_out += left_out;
        self.report.strays += dropped.strays;
        Ok((groups, ScoreInputs { points: kept, no_returns: dropped.no_returns.into() }))
    }

    fn open(&self, path: &Path) -> Result<CloudReader> {
        CloudReader::open_with(path, None, Some(self.threads))
    }

    fn pass(
        &mut self,
        source: &PointSource<'_>,
        take: &mut dyn FnMut(Points<'_>) -> Result<()>,
    ) -> Result<LeftOut> {
        match source {
            PointSource::InMemory(chunks) => {
                chunks.iter().try_for_each(|&points| take(points)).map(|()| LeftOut::default())
            }
            PointSource::File(path) => self.read(self.open(path)?, take),
        }
    }

    fn read(
        &mut self,
        mut reader: CloudReader,
        take: &mut dyn FnMut(Points<'_>) -> Result<()>,
    ) -> Result<LeftOut> {
        self.report.summary.declare_unit(reader.unit());
        loop {
            let began = Instant::now();
            let points = reader.next_chunk()?;
            self.report.read += began.elapsed();
            let Some(points) = points else { return Ok(reader.left_out()) };
            take(points)?;
            progress::report(
                self.on_progress,
                self.span[0] + reader.progress() * (self.span[1] - self.span[0]),
            )?;
        }
    }

    fn require_voxel<'c>(
        &self,
        cells: impl Iterator<Item = &'c Cell> + Clone,
        resolution_m: f64,
    ) -> Result<()> {
        let quantum_m = FixedPoint::quantum_m(resolution_m);
        if cells.clone().any(|cell| Voxel::new(cell, quantum_m, resolution_m as f32).is_some()) {
            return Ok(());
        }
        let points: u64 = cells.clone().map(|cell| u64::from(cell.count)).sum();
        let mut warnings = self.report.warnings(resolution_m);
        let too_small = warnings.iter().position(|it| matches!(it, Warning::TooSmall { .. }));
        let across_m = self.report.summary.across_m().filter(|&across_m| across_m < resolution_m);
        let mut cause = if let Some(index) = too_small {
            warnings.remove(index).to_string()
        } else if let Some(across_m) = across_m {
            format!(
                "it is only {across_m:.2} m across, which is less than the resolution of \
                 {resolution_m} m; leave that to be chosen from the map, or check the cloud's unit"
            )
        } else if points == 0 {
            "it is empty, or holds only NaN, infinity, strays and 0,0,0 no-returns; check the file"
                .into()
        } else if let Some(working_m) = working_resolution_m(cells.clone(), resolution_m) {
            format!(
                "at a resolution of {resolution_m} m no cell has {MIN_POINTS} points that are \
                 spread out; use a resolution of {working_m} m"
            )
        } else {
            format!(
                "its {points} points are too few, or are one point repeated, and a voxel needs \
                 {MIN_POINTS} that are spread out; check the file"
            )
        };
        for warning in warnings {
            cause += &format!("; also, {warning}");
        }
        Err(Error::EmptyMap(cause))
    }
}

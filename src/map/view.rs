//! A map, or a window of it, as a pyramid on one back end.

use std::sync::{Arc, OnceLock};

use nalgebra::{Isometry3, Point3};

use super::autoware_scores::AutowareScorer;
use super::block::{Block, Window, block_of, block_size_m};
use super::fitness::fitness_m2;
use super::footprint::Footprint;
use super::resolution::fitting_resolution_m;
use super::tiled_map::{Submap, TiledMap};
use crate::base::alignment::Scores;
use crate::base::config::Backend;
use crate::base::error::{Error, Result};
use crate::base::threads::Threads;
use crate::ndt::correspondence::Correspondences;
use crate::ndt::engine::{Capacity, Engine, Pyramid};
use crate::ndt::patch::Patches;
use crate::ndt::pose::LocalPose;
use crate::ndt::scan::LocalScan;
use crate::ndt::surface_table::SurfaceTable;

/// A map with more cells than this is windowed, whatever the budget.
const MAX_WHOLE_CELLS: u64 = 2_000_000;
/// A saved map with the blocks of more than this many windows is windowed too, unless the engine
/// builds it quickly: building all of it would take most of the time that saving it has spared.
const WIDE_WINDOWS: f64 = 6.0;
/// A window serves poses this many blocks from its centre.
pub(crate) const SLACK_BLOCKS: i32 = 1;
/// How far a window reaches beyond any pose that it serves, unless the budget forbids.
const REACH_M: f64 = 150.0;

/// The part of the memory budget that a build has. A view shrinks to fit only when it has all, so
/// that its extent does not depend on what else happened to be held.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Budget {
    Shared,
    All,
}

pub(crate) struct View {
    pub map: Arc<TiledMap>,
    engine_name: &'static str,
    pub backend: Backend,
    /// The window's centre, or None for the whole map.
    pub centre: Option<Block>,
    pub submap: Submap,
    pub pyramid: Arc<dyn Pyramid>,
    scorer: OnceLock<AutowareScorer>,
    footprint: OnceLock<Footprint>,
}

impl View {
    /// The whole map, unless that is too large.
    pub(super) fn whole(
        map: &Arc<TiledMap>,
        budget: Budget,
        engine: &dyn Engine,
        threads: &Threads,
    ) -> Result<Option<Self>> {
        let saved_blocks: usize = map.tiles.values().map(|tile| tile.saved_blocks()).sum();
        let window = Window::around([0; 2], SLACK_BLOCKS + reach_blocks(map));
        let is_wide = saved_blocks as f64 > WIDE_WINDOWS * window.area();
        let Capacity { max_cells, quick_cells, .. } = engine.capacity();
        let most_cells =
            MAX_WHOLE_CELLS.min(max_cells).min(if is_wide { quick_cells } else { u64::MAX });
        if map.size().is_none_or(|size| size.cells > most_cells) {
            return Ok(None);
        }
        match Self::new(map, None, Window::ALL, engine, threads) {
            Err(Error::GpuMemory { .. }) if budget == Budget::All => Ok(None),
            other => other.map(Some),
        }
    }

    /// The widest window about `centre` that fits.
    pub(super) fn window(
        map: &Arc<TiledMap>,
        centre: Block,
        budget: Budget,
        engine: &dyn Engine,
        threads: &Threads,
    ) -> Result<Self> {
        let mut reach = reach_blocks(map);
        loop {
            match Self::new(
                map,
                Some(centre),
                Window::around(centre, SLACK_BLOCKS + reach),
                engine,
                threads,
            ) {
                failure @ Err(_) if budget == Budget::Shared => return failure,
                Err(Error::GpuMemory { .. }) if reach > 1 => reach = reach * 2 / 3,
                Err(Error::GpuMemory { needed_bytes, allowed_bytes, .. }) => {
                    let fitting_resolution_m =
                        fitting_resolution_m(map, engine.capacity().typical_cells);
                    return Err(Error::GpuMemory {
                        needed_bytes,
                        allowed_bytes,
                        fitting_resolution_m,
                    });
                }
                other => return other,
            }
        }
    }

    fn new(
        map: &Arc<TiledMap>,
        centre: Option<Block>,
        window: Window,
        engine: &dyn Engine,
        threads: &Threads,
    ) -> Result<Self> {
        let submap = map.submap(window, threads)?;
        let pyramid = engine.pyramid(&submap.slices(), &submap.surfaces(), map.resolution_m)?;
        Ok(Self {
            map: map.clone(),
            engine_name: engine.name(),
            backend: engine.backend(),
            centre,
            submap,
            pyramid,
            scorer: OnceLock::new(),
            footprint: OnceLock::new(),
        })
    }

    pub(super) fn is_on(&self, engine: &dyn Engine) -> bool {
        self.engine_name == engine.name()
    }

    /// Whether `block` is within `slack` blocks of the window's centre.
    pub(crate) fn serves(&self, block: Block, slack: i32) -> bool {
        self.centre.is_none_or(|centre| Window::around(centre, slack).contains(block))
    }

    pub(crate) fn footprint(&self) -> &Footprint {
        self.footprint.get_or_init(|| Footprint::new(self.submap.cells(), self.map.resolution_m))
    }

    /// Of every row of a scan, found on the host. A row that is no measurement is no probe.
    pub(crate) fn correspond(
        &self,
        scan: &LocalScan<'_>,
        map_from_pivot: &Isometry3<f64>,
    ) -> Vec<Correspondences> {
        let probe = |row| scan.usable(row).unwrap_or_default();
        let probes: Vec<_> = (0..scan.rows()).map(probe).collect();
        let resolution_m = self.map.resolution_m;
        let range_m =
            probes.iter().map(|&point_m| Point3::from(point_m).coords.norm()).fold(0.0, f32::max);
        let reach_m = f64::from(range_m) + 2.0 * resolution_m;
        let near =
            Window::near(map_from_pivot.translation.vector.xy().into(), reach_m, resolution_m);
        let surfaces = self.submap.surfaces().into_iter().flatten();
        let surfaces: Vec<_> =
            surfaces.filter(|cell| near.contains(block_of(cell.key))).cloned().collect();
        let table = &SurfaceTable::new(&[&surfaces], &Threads::ALONE);
        Patches { table, resolution_m: resolution_m as f32, is_flat: scan.is_flat }
            .correspond(&probes, &LocalPose::new(map_from_pivot, resolution_m))
    }

    pub(crate) fn scores(&self, points_m: &[[f32; 3]], map_from_points: &Isometry3<f64>) -> Scores {
        let moved = |&point_m: &[f32; 3]| (map_from_points * Point3::from(point_m).cast()).coords;
        let scan_m: Vec<_> = points_m.iter().map(moved).collect();
        let kept: Option<Vec<_>> =
            self.map.tiles.values().map(|tile| tile.score_inputs.points.as_ref()).collect();
        Scores {
            fitness_m2: kept.and_then(|kept| fitness_m2(&kept, &scan_m)),
            ..self.scorer().scores(&scan_m)
        }
    }

    fn scorer(&self) -> &AutowareScorer {
        self.scorer.get_or_init(|| {
            AutowareScorer::new(self.submap.cells(), self.map.no_returns(), self.map.resolution_m)
        })
    }

    /// Which of the parts that are built on demand have been.
    pub(super) fn extras(&self) -> [bool; 2] {
        [self.scorer.get().is_some(), self.footprint.get().is_some()]
    }

    /// Builds those that the view before it had, so that no scan waits for them.
    pub(super) fn build_extras(&self, [has_scorer, has_footprint]: [bool; 2]) {
        has_scorer.then(|| self.scorer());
        has_footprint.then(|| self.footprint());
    }
}

fn reach_blocks(map: &TiledMap) -> i32 {
    (REACH_M / block_size_m(map.resolution_m)).ceil() as i32
}

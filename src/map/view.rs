//! A map, or a window of it, made ready on one back end.

use std::sync::{Arc, OnceLock};

use nalgebra::{Isometry3, Point3};

use super::atlas::{Atlas, Extract};
use super::block::{Block, Window, block_size_m};
use super::resolution::fitting_resolution_m;
use crate::alignment::Scores;
use crate::backend::Pyramid;
use crate::config::Backend;
use crate::engines::Chosen;
use crate::error::{Error, Result};
use crate::fitness::fitness_m2;
use crate::scores::Scorer;

/// A map with more cells than this is windowed, whatever the budget.
const MAX_WHOLE_CELLS: u64 = 2_000_000;
/// On the CPU, a saved map with more cells than this, and the blocks of this many windows, is
/// windowed too: making all of it ready would take most of the time that saving it has spared.
const MAX_PROMPT_CELLS: u64 = 100_000;
const MAX_PROMPT_WINDOWS: f64 = 6.0;
/// A window serves poses this many blocks from its centre.
pub(crate) const SLACK_BLOCKS: i32 = 1;
/// How far a window reaches beyond any pose that it serves, unless the budget forbids.
const REACH_M: f64 = 150.0;

/// The memory that a build has. A view is cut down to fit only when it has all, so that its extent
/// does not depend on what else happened to be held.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Room {
    Shared,
    All,
}

pub(crate) struct View {
    pub atlas: Arc<Atlas>,
    pub backend: Backend,
    /// The window's centre, or None for the whole map.
    pub centre: Option<Block>,
    pub extract: Extract,
    pub pyramid: Arc<dyn Pyramid>,
    scorer: OnceLock<Scorer>,
}

impl View {
    /// The whole map, unless that is too large.
    pub(super) fn whole(
        atlas: &Arc<Atlas>,
        room: Room,
        chosen: Chosen<'_>,
    ) -> Result<Option<Self>> {
        let saved_blocks: usize = atlas.parts.values().map(|part| part.saved_blocks()).sum();
        let window = Window::around([0; 2], SLACK_BLOCKS + reach_blocks(atlas));
        let is_wide = saved_blocks as f64 > MAX_PROMPT_WINDOWS * window.area();
        let most_cells = match chosen.backend {
            Backend::Cpu if is_wide => MAX_PROMPT_CELLS,
            _ => MAX_WHOLE_CELLS.min(chosen.engine.most_cells()),
        };
        if atlas.cell_count().is_none_or(|cells| cells > most_cells) {
            return Ok(None);
        }
        match Self::new(atlas, None, Window::ALL, chosen) {
            Err(Error::GpuMemory { .. }) if room == Room::All => Ok(None),
            other => other.map(Some),
        }
    }

    /// The widest window about `centre` that fits.
    pub(super) fn window(
        atlas: &Arc<Atlas>,
        centre: Block,
        room: Room,
        chosen: Chosen<'_>,
    ) -> Result<Self> {
        let mut reach = reach_blocks(atlas);
        loop {
            match Self::new(
                atlas,
                Some(centre),
                Window::around(centre, SLACK_BLOCKS + reach),
                chosen,
            ) {
                failure @ Err(_) if room == Room::Shared => return failure,
                Err(Error::GpuMemory { .. }) if reach > 1 => reach = reach * 2 / 3,
                Err(Error::GpuMemory { needed_bytes, allowed_bytes, .. }) => {
                    let fitting_resolution_m =
                        fitting_resolution_m(atlas, chosen.engine.fitting_cells());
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
        atlas: &Arc<Atlas>,
        centre: Option<Block>,
        window: Window,
        chosen: Chosen<'_>,
    ) -> Result<Self> {
        let extract = atlas.extract(window, chosen.cpu)?;
        let pyramid = chosen.engine.pyramid(&extract.slices(), atlas.resolution_m)?;
        Ok(Self {
            atlas: atlas.clone(),
            backend: chosen.backend,
            centre,
            extract,
            pyramid,
            scorer: OnceLock::new(),
        })
    }

    pub(crate) fn serves(&self, block: Block, slack: i32) -> bool {
        self.centre.is_none_or(|centre| Window::around(centre, slack).contains(block))
    }

    pub(crate) fn scores(&self, points_m: &[[f32; 3]], map_from_points: &Isometry3<f64>) -> Scores {
        let moved = |&point_m: &[f32; 3]| (map_from_points * Point3::from(point_m).cast()).coords;
        let scan_m: Vec<_> = points_m.iter().map(moved).collect();
        let scorer = self.scorer.get_or_init(|| {
            Scorer::new(self.extract.cells(), self.atlas.no_returns(), self.atlas.resolution_m)
        });
        let kept: Option<Vec<_>> =
            self.atlas.parts.values().map(|part| part.extras.points.as_ref()).collect();
        Scores {
            fitness_m2: kept.and_then(|kept| fitness_m2(&kept, &scan_m)),
            ..scorer.scores(&scan_m)
        }
    }
}

fn reach_blocks(atlas: &Atlas) -> i32 {
    (REACH_M / block_size_m(atlas.resolution_m)).ceil() as i32
}

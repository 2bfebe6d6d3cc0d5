//! A tile: one source of a map's cells. A lone cloud, or a saved map, is a map of one tile.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::block::{Block, Blocks, Window, into_blocks};
use super::fitness::KeptPoints;
use super::saved::SavedMap;
use crate::base::error::{Error, Result};
use crate::base::threads::{Threads, lock};
use crate::io::CloudReader;
use crate::ndt::engine::MapSize;
use crate::ndt::voxelize::{Group, Voxelizer};

pub(crate) struct Tile {
    content: Content,
    pub score_inputs: ScoreInputs,
}

/// What only the scores need.
#[derive(Default)]
pub(crate) struct ScoreInputs {
    /// The points themselves, if the caller asked for them to be kept.
    pub points: Option<KeptPoints>,
    /// The rows at 0,0,0. Those of an unread file are counted when it is read.
    pub no_returns: AtomicU64,
}

enum Content {
    /// As a voxelizer left them. Most maps are only ever used whole, and are never sorted.
    Unsorted(Vec<Arc<Group>>, OnceLock<Arc<Blocks>>),
    Sorted(Arc<Blocks>),
    /// Lazy: read when a window reaches it, and freed when no window holds it.
    Lazy {
        path: PathBuf,
        bounds: Window,
        blocks: Mutex<Weak<Blocks>>,
    },
    Saved(SavedMap),
}

impl Tile {
    pub(crate) fn unsorted(groups: Vec<Arc<Group>>) -> Self {
        Self::new(Content::Unsorted(groups, OnceLock::new()))
    }

    pub(crate) fn sorted(groups: &[Arc<Group>]) -> Self {
        Self::new(Content::Sorted(Arc::new(into_blocks(groups))))
    }

    pub(crate) fn lazy(path: PathBuf, bounds: Window) -> Self {
        Self::new(Content::Lazy { path, bounds, blocks: Mutex::default() })
    }

    pub(crate) fn saved(map: SavedMap) -> Self {
        let score_inputs = ScoreInputs { points: None, no_returns: map.no_returns.into() };
        Self::new(Content::Saved(map)).with(score_inputs)
    }

    fn new(content: Content) -> Self {
        Self { content, score_inputs: ScoreInputs::default() }
    }

    pub(crate) fn with(self, score_inputs: ScoreInputs) -> Self {
        Self { score_inputs, ..self }
    }

    /// The cells that are in memory, in any grouping.
    pub(crate) fn in_memory(&self) -> Option<Vec<Arc<Group>>> {
        match &self.content {
            Content::Unsorted(groups, _) => Some(groups.clone()),
            Content::Sorted(blocks) => Some(blocks.values().cloned().collect()),
            Content::Lazy { .. } | Content::Saved(_) => None,
        }
    }

    /// None for a file that has not been read.
    pub(super) fn size(&self) -> Option<MapSize> {
        match &self.content {
            Content::Saved(map) => Some(map.size),
            _ => Some(self.in_memory()?.iter().map(|group| group.size()).sum()),
        }
    }

    /// How many blocks a saved map has; none for any other tile.
    pub(super) fn saved_blocks(&self) -> usize {
        if let Content::Saved(map) = &self.content { map.occupied().len() } else { 0 }
    }

    /// The blocks that may have cells.
    pub(super) fn occupied(&self) -> Vec<Block> {
        match &self.content {
            Content::Unsorted(groups, blocks) => sorted(groups, blocks).keys().copied().collect(),
            Content::Sorted(blocks) => blocks.keys().copied().collect(),
            Content::Lazy { bounds, .. } => bounds.blocks().collect(),
            Content::Saved(map) => map.occupied().collect(),
        }
    }

    /// At least the blocks inside `window`. Holding the result keeps a tile from being read again.
    pub(super) fn blocks(
        &self,
        window: Window,
        resolution_m: f64,
        threads: &Threads,
    ) -> Result<Arc<Blocks>> {
        match &self.content {
            Content::Unsorted(groups, blocks) => Ok(sorted(groups, blocks).clone()),
            Content::Sorted(blocks) => Ok(blocks.clone()),
            Content::Saved(map) => map.read(window, threads).map(Arc::new),
            Content::Lazy { bounds, .. } if !bounds.meets(&window) => Ok(Arc::default()),
            Content::Lazy { path, bounds, blocks } => {
                let mut remembered = lock(blocks);
                if let Some(blocks) = remembered.upgrade() {
                    return Ok(blocks);
                }
                let mut reader = CloudReader::open_with(path, None, Some(threads))?;
                let mut voxelizer = Voxelizer::new(resolution_m, threads);
                while let Some(points) = reader.next_chunk()? {
                    voxelizer.add(points)?;
                }
                self.score_inputs.no_returns.store(voxelizer.dropped.no_returns, Relaxed);
                let blocks = Arc::new(into_blocks(&voxelizer.finish()));
                if !blocks.is_empty() && bounds.select(&blocks).next().is_none() {
                    let problem = "the tile is not where the folder's index says; correct the \
                                   index, or remove it";
                    return Err(Error::format(path, problem));
                }
                *remembered = Arc::downgrade(&blocks);
                Ok(blocks)
            }
        }
    }
}

fn sorted<'a>(groups: &[Arc<Group>], blocks: &'a OnceLock<Arc<Blocks>>) -> &'a Arc<Blocks> {
    blocks.get_or_init(|| Arc::new(into_blocks(groups)))
}

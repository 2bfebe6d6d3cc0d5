//! One source of a map's cells: a cloud, a tile or a saved map.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::block::{Block, Blocks, Group, Window, into_blocks};
use super::saved::SavedMap;
use crate::backend::Engine;
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::fitness::KeptPoints;
use crate::io::CloudReader;
use crate::ndt::cell::Cell;
use crate::threads::lock;

pub(crate) struct Part {
    content: Content,
    pub extras: Extras,
}

/// What only the scores need.
#[derive(Default)]
pub(crate) struct Extras {
    /// The points themselves, if the caller asked for them to be kept.
    pub points: Option<KeptPoints>,
    /// The rows at 0,0,0. Those of an unread file are counted when it is read.
    pub no_returns: AtomicU64,
}

enum Content {
    /// As a voxelizer left them. Most maps are only ever used whole, and are never sorted.
    Loose(Vec<Group>, OnceLock<Arc<Blocks>>),
    Sorted(Arc<Blocks>),
    /// A file that is read when a window reaches it, and forgotten when none holds it.
    Unread {
        path: PathBuf,
        bounds: Window,
        blocks: Mutex<Weak<Blocks>>,
    },
    Saved(SavedMap),
}

impl Part {
    pub(super) fn loose(cells: Vec<Vec<Cell>>) -> Self {
        Self::new(Content::Loose(cells.into_iter().map(Arc::new).collect(), OnceLock::new()))
    }

    pub(super) fn sorted(cells: &[Vec<Cell>]) -> Self {
        Self::new(Content::Sorted(Arc::new(into_blocks(cells.iter().flatten()))))
    }

    pub(super) fn unread(path: PathBuf, bounds: Window) -> Self {
        Self::new(Content::Unread { path, bounds, blocks: Mutex::default() })
    }

    pub(super) fn saved(map: SavedMap) -> Self {
        let extras = Extras { points: None, no_returns: map.no_returns.into() };
        Self::new(Content::Saved(map)).with(extras)
    }

    fn new(content: Content) -> Self {
        Self { content, extras: Extras::default() }
    }

    pub(super) fn with(self, extras: Extras) -> Self {
        Self { extras, ..self }
    }

    /// The cells that are in memory, in any grouping.
    pub(super) fn held(&self) -> Option<Vec<Group>> {
        match &self.content {
            Content::Loose(groups, _) => Some(groups.clone()),
            Content::Sorted(blocks) => Some(blocks.values().cloned().collect()),
            Content::Unread { .. } | Content::Saved(_) => None,
        }
    }

    /// None for a file that has not been read.
    pub(super) fn cell_count(&self) -> Option<u64> {
        match &self.content {
            Content::Saved(map) => Some(map.cell_count),
            _ => Some(self.held()?.iter().map(|cells| cells.len() as u64).sum()),
        }
    }

    /// How many blocks a saved map has; none for any other part.
    pub(super) fn saved_blocks(&self) -> usize {
        if let Content::Saved(map) = &self.content { map.occupied().len() } else { 0 }
    }

    /// The blocks that may have cells.
    pub(super) fn occupied(&self) -> Vec<Block> {
        match &self.content {
            Content::Loose(groups, blocks) => sorted(groups, blocks).keys().copied().collect(),
            Content::Sorted(blocks) => blocks.keys().copied().collect(),
            Content::Unread { bounds, .. } => bounds.blocks().collect(),
            Content::Saved(map) => map.occupied().collect(),
        }
    }

    /// At least the blocks inside `window`. Holding the result keeps a tile from being read again.
    pub(super) fn blocks(
        &self,
        window: Window,
        resolution_m: f64,
        cpu: &Cpu,
    ) -> Result<Arc<Blocks>> {
        match &self.content {
            Content::Loose(groups, blocks) => Ok(sorted(groups, blocks).clone()),
            Content::Sorted(blocks) => Ok(blocks.clone()),
            Content::Saved(map) => map.read(window, &cpu.threads).map(Arc::new),
            Content::Unread { bounds, .. } if !bounds.meets(&window) => Ok(Arc::default()),
            Content::Unread { path, bounds, blocks } => {
                let mut remembered = lock(blocks);
                if let Some(blocks) = remembered.upgrade() {
                    return Ok(blocks);
                }
                let mut reader = CloudReader::open(path)?;
                let mut voxelizer = cpu.voxelizer(resolution_m, 0)?;
                let mut no_returns = 0;
                while let Some(points) = reader.next_chunk()? {
                    no_returns += voxelizer.add(points)?.no_returns;
                }
                self.extras.no_returns.store(no_returns, Relaxed);
                let blocks = Arc::new(into_blocks(voxelizer.finish()?.iter().flatten()));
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

fn sorted<'a>(groups: &[Group], blocks: &'a OnceLock<Arc<Blocks>>) -> &'a Arc<Blocks> {
    blocks.get_or_init(|| Arc::new(into_blocks(groups.iter().flat_map(|cells| cells.iter()))))
}

//! One version of a map: its tiles by id.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::block::{Block, Blocks, Window};
use super::saved;
use super::tile::Tile;
use crate::base::error::Result;
use crate::base::threads::Threads;
use crate::io::AtomicFile;
use crate::ndt::cell::Cell;
use crate::ndt::engine::MapSize;
use crate::ndt::key_table::KeyTable;
use crate::ndt::surface_points::CellPoints;
use crate::ndt::voxelize::Group;

/// The tile id of a map that is one cloud or one saved map.
const WHOLE_MAP_ID: &str = "map";

#[derive(Clone)]
pub(crate) struct TiledMap {
    pub resolution_m: f64,
    pub tiles: BTreeMap<String, Arc<Tile>>,
}

/// The cells of a map, or of a window of it, each key once.
pub(crate) struct Submap {
    pub groups: Vec<Arc<Group>>,
    /// Keeps the tiles that were read for it in memory, for the next window.
    _sources: Vec<Arc<Blocks>>,
}

impl Submap {
    pub(crate) fn slices(&self) -> Vec<&[Cell]> {
        self.groups.iter().map(|group| group.cells.as_slice()).collect()
    }

    pub(crate) fn surfaces(&self) -> Vec<&[CellPoints]> {
        self.groups.iter().map(|group| group.surfaces.as_slice()).collect()
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.groups.iter().flat_map(|group| &group.cells)
    }
}

impl TiledMap {
    pub(crate) fn whole(resolution_m: f64, tile: Tile) -> Self {
        Self { resolution_m, tiles: [(WHOLE_MAP_ID.to_owned(), Arc::new(tile))].into() }
    }

    /// A cell that tiles share counts for each. None while some tile has not been read.
    pub(crate) fn size(&self) -> Option<MapSize> {
        self.tiles.values().map(|tile| tile.size()).sum()
    }

    pub(crate) fn save(&self, path: &Path, threads: &Threads) -> Result<()> {
        // Before the cells are read, which can take minutes.
        let file = AtomicFile::create(path)?;
        let blocks = merged(&self.sources(Window::ALL, threads)?, Window::ALL, threads);
        saved::write(file, path, &blocks, self.resolution_m, self.no_returns(), threads)
    }

    pub(super) fn no_returns(&self) -> u64 {
        let counts = self.tiles.values().map(|tile| tile.score_inputs.no_returns.load(Relaxed));
        counts.fold(0, u64::saturating_add)
    }

    pub(crate) fn occupied(&self) -> BTreeSet<Block> {
        self.tiles.values().flat_map(|tile| tile.occupied()).collect()
    }

    pub(crate) fn submap(&self, window: Window, threads: &Threads) -> Result<Submap> {
        let lone_tile =
            self.tiles.values().next().filter(|_| self.tiles.len() == 1 && window == Window::ALL);
        if let Some(groups) = lone_tile.and_then(|tile| tile.in_memory()) {
            return Ok(Submap { groups, _sources: Vec::new() });
        }
        let sources = self.sources(window, threads)?;
        Ok(Submap {
            groups: merged(&sources, window, threads).into_values().collect(),
            _sources: sources,
        })
    }

    fn sources(&self, window: Window, threads: &Threads) -> Result<Vec<Arc<Blocks>>> {
        self.tiles.values().map(|tile| tile.blocks(window, self.resolution_m, threads)).collect()
    }
}

/// A cell that a tile's edge cuts is exactly the sum of that cell in each tile.
fn merged(sources: &[Arc<Blocks>], window: Window, threads: &Threads) -> Blocks {
    let mut groups = BTreeMap::<Block, Vec<&Arc<Group>>>::new();
    for (block, cells) in sources.iter().flat_map(|blocks| window.select(blocks)) {
        groups.entry(block).or_default().push(cells);
    }
    let blocks = threads.map(groups, |(block, groups)| {
        if let [only] = groups[..] {
            return (block, only.clone());
        }
        let mut table = KeyTable::with_capacity(groups.iter().map(|group| group.cells.len()).sum());
        for cell in groups.iter().flat_map(|group| &group.cells) {
            table.entry(cell.key, || Cell::empty(cell.key)).add(cell);
        }
        let mut surfaces = KeyTable::with_capacity(table.values.len());
        for surface in groups.iter().flat_map(|group| &group.surfaces) {
            let known = surfaces.values.len();
            let index = surfaces.index(surface.key, || surface.clone());
            if index < known {
                surfaces.values[index].add(surface);
            }
        }
        (block, Arc::new(Group { cells: table.values, surfaces: surfaces.values }))
    });
    blocks.into_iter().collect()
}

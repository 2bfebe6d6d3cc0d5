//! One version of a map: its parts by name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::block::{Block, Blocks, Group, Window};
use super::part::Part;
use crate::cpu::{Cpu, KeyTable};
use crate::error::Result;
use crate::ndt::cell::Cell;

#[derive(Clone)]
pub(crate) struct Atlas {
    pub resolution_m: f64,
    pub parts: BTreeMap<String, Arc<Part>>,
}

/// Cells of an atlas, each key once.
pub(crate) struct Extract {
    pub groups: Vec<Group>,
    /// Keeps the tiles that were read for it in memory, for the next window.
    _sources: Vec<Arc<Blocks>>,
}

impl Extract {
    pub(crate) fn slices(&self) -> Vec<&[Cell]> {
        self.groups.iter().map(|cells| cells.as_slice()).collect()
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.groups.iter().flat_map(|cells| cells.iter())
    }
}

impl Atlas {
    /// A cell that tiles share counts for each. None while some tile has not been read.
    pub(crate) fn cell_count(&self) -> Option<u64> {
        self.parts.values().map(|part| part.cell_count()).sum()
    }

    pub(super) fn no_returns(&self) -> u64 {
        let counts = self.parts.values().map(|part| part.extras.no_returns.load(Relaxed));
        counts.fold(0, u64::saturating_add)
    }

    pub(crate) fn occupied(&self) -> BTreeSet<Block> {
        self.parts.values().flat_map(|part| part.occupied()).collect()
    }

    pub(crate) fn extract(&self, window: Window, cpu: &Cpu) -> Result<Extract> {
        let lone_part =
            self.parts.values().next().filter(|_| self.parts.len() == 1 && window == Window::ALL);
        if let Some(groups) = lone_part.and_then(|part| part.held()) {
            return Ok(Extract { groups, _sources: Vec::new() });
        }
        let sources = self.sources(window, cpu)?;
        Ok(Extract {
            groups: merged(&sources, window, cpu).into_values().collect(),
            _sources: sources,
        })
    }

    /// Every cell, block by block.
    pub(super) fn blocks(&self, cpu: &Cpu) -> Result<Blocks> {
        Ok(merged(&self.sources(Window::ALL, cpu)?, Window::ALL, cpu))
    }

    fn sources(&self, window: Window, cpu: &Cpu) -> Result<Vec<Arc<Blocks>>> {
        self.parts.values().map(|part| part.blocks(window, self.resolution_m, cpu)).collect()
    }
}

/// A cell that a tile's edge cuts is the sum of its shares, exactly.
fn merged(sources: &[Arc<Blocks>], window: Window, cpu: &Cpu) -> Blocks {
    let mut shares = BTreeMap::<Block, Vec<&Group>>::new();
    for (block, cells) in sources.iter().flat_map(|blocks| window.select(blocks)) {
        shares.entry(block).or_default().push(cells);
    }
    let blocks = cpu.threads.map(shares, |(block, shares)| {
        if let [only] = shares[..] {
            return (block, only.clone());
        }
        let mut table = KeyTable::with_capacity(shares.iter().map(|cells| cells.len()).sum());
        for cell in shares.iter().flat_map(|cells| cells.iter()) {
            table.entry(cell.key, || Cell::empty(cell.key)).add(cell);
        }
        (block, Arc::new(table.values))
    });
    blocks.into_iter().collect()
}

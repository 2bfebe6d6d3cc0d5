//! Blocks, the columns of 32 x 32 cells by which a map is stored and windowed.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::ndt::cell::Key;
use crate::ndt::voxelize::Group;

/// Wider than a cell of the top level, so that no window cuts one.
const BLOCK_BITS: u32 = 5;
pub(crate) const BLOCK_CELLS: i32 = 1 << BLOCK_BITS;

/// A block's index along x and y.
pub(crate) type Block = [i32; 2];
pub(crate) type Blocks = BTreeMap<Block, Arc<Group>>;

pub(crate) fn block_of(key: Key) -> Block {
    [key[0] >> BLOCK_BITS, key[1] >> BLOCK_BITS]
}

pub(crate) fn block_size_m(resolution_m: f64) -> f64 {
    resolution_m * f64::from(BLOCK_CELLS)
}

pub(crate) fn block_at(xy_m: [f64; 2], resolution_m: f64) -> Block {
    xy_m.map(|value| (value / block_size_m(resolution_m)).floor() as i32)
}

/// The centre of the square that holds a block, where squares that reach `slack` blocks tile the map.
pub(crate) fn window_centre(block: Block, slack: i32) -> Block {
    block.map(|index| (index - index.rem_euclid(2 * slack + 1)).saturating_add(slack))
}

pub(crate) fn into_blocks(groups: &[Arc<Group>]) -> Blocks {
    let mut blocks = BTreeMap::<Block, Group>::new();
    for group in groups {
        for (cell, surface) in group.cells.iter().zip(&group.surfaces) {
            let block = blocks.entry(block_of(cell.key)).or_default();
            block.cells.push(*cell);
            block.surfaces.push(surface.clone());
        }
    }
    let share = |(block, mut group): (Block, Group)| {
        group.cells.shrink_to_fit();
        group.surfaces.shrink_to_fit();
        (block, Arc::new(group))
    };
    blocks.into_iter().map(share).collect()
}

/// A rectangle of blocks, both corners included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub low: Block,
    pub high: Block,
}

impl Window {
    pub(crate) const ALL: Self = Self { low: [i32::MIN; 2], high: [i32::MAX; 2] };

    pub(crate) fn around(centre: Block, reach: i32) -> Self {
        Self {
            low: centre.map(|index| index.saturating_sub(reach)),
            high: centre.map(|index| index.saturating_add(reach)),
        }
    }

    /// The blocks that come within `radius_m` of a point, along x and y.
    pub(crate) fn near(xy_m: [f64; 2], radius_m: f64, resolution_m: f64) -> Self {
        let corner = |offset_m: f64| block_at(xy_m.map(|value| value + offset_m), resolution_m);
        Self { low: corner(-radius_m), high: corner(radius_m) }
    }

    pub(crate) fn contains(&self, block: Block) -> bool {
        self.meets(&Self::around(block, 0))
    }

    pub(crate) fn meets(&self, other: &Self) -> bool {
        (0..2).all(|axis| self.low[axis] <= other.high[axis] && other.low[axis] <= self.high[axis])
    }

    pub(crate) fn area(&self) -> f64 {
        (0..2).map(|axis| f64::from(self.high[axis]) - f64::from(self.low[axis]) + 1.0).product()
    }

    pub(crate) fn blocks(self) -> impl Iterator<Item = Block> {
        (self.low[0]..=self.high[0])
            .flat_map(move |x| (self.low[1]..=self.high[1]).map(move |y| [x, y]))
    }

    /// The entries of `blocks` that lie inside.
    pub(crate) fn select<T>(
        self,
        blocks: &BTreeMap<Block, T>,
    ) -> impl Iterator<Item = (Block, &T)> {
        let columns = blocks.range(self.low..=self.high).map(|(&block, value)| (block, value));
        columns.filter(move |(block, _)| self.contains(*block))
    }
}

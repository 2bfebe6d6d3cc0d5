//! The stream and the buffers of one align. They are kept for the next, and grow with the scans.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::arena::{Arena, Buffer};
use super::kernels::{JUDGE_PARTS, Outcome, PATCH_BYTES, Row, Start, TILE};
use super::pinned::Pinned;
use super::stream::{Limits, Stream};
use crate::error::{Error, Result};
use crate::ndt::evidence::Evidence;
use crate::ndt::job::{LocalPose, Progress};
use crate::threads::lock;

/// The most starts in one launch, and the most of them that are judged.
pub(super) const MAX_STARTS: usize = 4096;
pub(super) const MAX_JUDGED: usize = 32;
/// The parts of all the judged starts of one launch.
pub(super) const MAX_PARTS: usize = MAX_JUDGED * JUDGE_PARTS;
/// The rows that a new workspace has room for.
pub(super) const FIRST_ROWS: usize = 32_768;

/// Where things are in a workspace's scratch buffer, in bytes. All before `rows` starts as zeros.
pub(super) struct Layout {
    pub thinned_count: usize,
    pub kept_counts: usize,
    pub leaves: usize,
    pub leaf_slots: usize,
    pub rows: usize,
    pub thinned: usize,
    pub starts: usize,
    pub partials: usize,
    pub end: usize,
}

impl Layout {
    /// The patches come first. `rows` is at most 2²⁴, so nothing overflows.
    pub(super) fn new(rows: usize) -> Self {
        // Thinning is as slow as its longest chain of collisions, so a small scan gets room to spare.
        let leaf_slots = (6 * rows).min(131_072).max(2 * rows) + 1;
        let mut end = PATCH_BYTES;
        let mut take = |bytes: usize| {
            let start = end;
            end += bytes.next_multiple_of(256);
            start
        };
        Self {
            thinned_count: take(4),
            kept_counts: take(4 * rows.div_ceil(TILE)),
            leaves: take(8 * leaf_slots),
            leaf_slots,
            rows: take(size_of::<Row>() * rows),
            thinned: take(size_of::<Row>() * rows),
            starts: take(size_of::<Start>() * MAX_JUDGED),
            partials: take(size_of::<Evidence>() * MAX_PARTS),
            end: take(0),
        }
    }
}

pub(super) struct Workspace {
    // First, so that it has been waited for when the buffers are dropped.
    pub stream: Stream,
    pub scratch: Buffer<u8>,
    /// The scan, on its way to the device.
    pub staged: Pinned<[f32; 3]>,
    pub poses: Pinned<LocalPose>,
    pub ends: Pinned<Progress>,
    pub outcomes: Pinned<Outcome>,
    /// Even, and new for each wait, so that an old outcome is never taken for a new one.
    pub stamp: u32,
}

impl Workspace {
    fn new(arena: &Arc<Arena>, limits: Limits, rows: usize) -> Result<Self> {
        let context = &arena.context;
        Ok(Self {
            scratch: arena.allocate(Layout::new(rows).end)?,
            stream: Stream::new(context, limits, 0)?,
            staged: Pinned::new(context, rows)?,
            poses: Pinned::new(context, MAX_STARTS)?,
            ends: Pinned::new(context, MAX_STARTS)?,
            outcomes: Pinned::new(context, MAX_JUDGED)?,
            stamp: 0,
        })
    }
}

#[derive(Default)]
struct Stock {
    idle: Vec<Workspace>,
    lent: usize,
}

/// One workspace for each align that runs at once, as far as the budget goes.
pub(super) struct Workspaces {
    arena: Arc<Arena>,
    limits: Limits,
    stock: Mutex<Stock>,
    returned: Condvar,
}

impl Workspaces {
    pub(super) fn new(arena: Arc<Arena>, limits: Limits) -> Self {
        Self { arena, limits, stock: Mutex::default(), returned: Condvar::new() }
    }

    /// One with room for `rows`. If other aligns hold the memory, this waits for one of them; their
    /// waits all end. The context must be current.
    pub(super) fn lend(&self, rows: usize) -> Result<Workspace> {
        let mut stock = lock(&self.stock);
        let workspace = loop {
            if let Some(index) = stock.idle.iter().rposition(|idle| idle.staged.len() >= rows) {
                break stock.idle.swap_remove(index);
            }
            stock.idle.clear();
            let with_room =
                |rows: usize| Workspace::new(&self.arena, self.limits, rows.next_multiple_of(TILE));
            // Some room to spare, so that a slightly longer scan does not allocate again.
            let made = match with_room((rows + rows / 4).max(FIRST_ROWS)) {
                Err(Error::GpuMemory { .. }) => with_room(rows),
                made => made,
            };
            match made {
                Err(Error::GpuMemory { .. }) if stock.lent > 0 => {
                    stock = self.returned.wait(stock).unwrap_or_else(PoisonError::into_inner);
                }
                made => break made?,
            }
        };
        stock.lent += 1;
        Ok(workspace)
    }

    /// Frees the idle workspaces that one align at a time can do without, and says if there were any.
    pub(super) fn shed(&self) -> bool {
        let mut stock = lock(&self.stock);
        let (had, kept) = (stock.idle.len(), usize::from(stock.lent == 0));
        stock.idle.truncate(kept);
        had > kept
    }

    /// Ends a loan. A workspace whose work has failed is not handed back.
    pub(super) fn take_back(&self, workspace: Option<Workspace>) {
        let mut stock = lock(&self.stock);
        stock.idle.extend(workspace);
        stock.lent -= 1;
        self.returned.notify_all();
    }
}

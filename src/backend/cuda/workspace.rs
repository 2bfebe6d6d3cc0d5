//! The stream and the buffers of one align. They are kept for the next, and grow with the scans.

use std::sync::Arc;

use super::arena::{Arena, Buffer};
use super::kernels::{PART_PROBES, ReadRows, Row, SEED_STATE_BYTES, STRIP, SeedResult};
use super::pinned::Pinned;
use super::stream::{Limits, Stream};
use crate::backend::pool::Pool;
use crate::base::device_points::DevicePoints;
use crate::base::error::Result;
use crate::ndt::correspondence::{Correspondences, LANES};
use crate::ndt::newton::Derivatives;
use crate::ndt::plan::Estimate;
use crate::ndt::pose::LocalPose;

/// The most seeds in one launch, without correspondences and with them.
pub(super) const MAX_SEEDS: usize = 4096;
pub(super) const MAX_PROBED_SEEDS: usize = 32;
/// The parts of all the seeds of one launch with correspondences.
pub(super) const MAX_PARTS: usize = 4096;

/// Where things are in a workspace's scratch buffer, in bytes. A downsample needs zeros before `rows`.
#[derive(Clone, Copy)]
pub(super) struct ScratchLayout {
    pub kept_counts: usize,
    pub leaves: usize,
    pub rows: usize,
    pub downsampled_count: usize,
    pub downsampled: usize,
    pub states: usize,
    pub partials: usize,
    pub end: usize,
}

impl ScratchLayout {
    /// `rows` is at most 2²⁴, so nothing overflows.
    pub(super) fn new(rows: usize) -> Self {
        let mut end = 0;
        let mut take = |bytes: usize| {
            let start = end;
            end += bytes.next_multiple_of(256);
            start
        };
        Self {
            kept_counts: take(4 * rows.div_ceil(STRIP)),
            leaves: take(8 * leaf_slots(rows)),
            rows: take(size_of::<Row>() * rows),
            downsampled_count: take(4),
            downsampled: take(size_of::<Row>() * rows),
            states: take(SEED_STATE_BYTES * MAX_PROBED_SEEDS),
            partials: take(size_of::<Derivatives>() * MAX_PARTS),
            end: take(0),
        }
    }
}

/// A downsample is as slow as its longest probe sequence, so a small scan gets a sparse table.
fn leaf_slots(rows: usize) -> usize {
    (6 * rows).min(131_072).max(2 * rows) + 1
}

pub(super) struct Workspace {
    // First, so that it has been waited for when the buffers are dropped.
    pub stream: Stream,
    scratch: Buffer<u8>,
    pub layout: ScratchLayout,
    /// How much of the scratch buffer's start has to be cleared before the next downsample.
    dirty_bytes: usize,
    /// The scan, on its way to the device.
    pub staged: Pinned<[f32; 3]>,
    /// The numbers of some rows of a scan that is on the device, and then those rows.
    survey: Pinned<[f64; 3]>,
    pub seeds: Pinned<LocalPose>,
    pub estimates: Pinned<Estimate>,
    pub results: Pinned<SeedResult>,
    pub correspondences: Pinned<Correspondences>,
    /// The sequence number: even, and new for each wait, so that no old result is taken for a new
    /// one.
    pub sequence: u32,
}

impl Workspace {
    fn new(arena: &Arc<Arena>, limits: Limits, rows: usize) -> Result<Self> {
        let (context, layout) = (&arena.context, ScratchLayout::new(rows));
        Ok(Self {
            scratch: arena.allocate(layout.end)?,
            layout,
            dirty_bytes: layout.rows,
            stream: Stream::new(context, limits, 0)?,
            staged: Pinned::new(context, rows)?,
            survey: Pinned::new(context, 2 * STRIP)?,
            seeds: Pinned::new(context, MAX_SEEDS)?,
            estimates: Pinned::new(context, MAX_SEEDS)?,
            results: Pinned::new(context, MAX_PROBED_SEEDS)?,
            correspondences: Pinned::new(context, MAX_PARTS * PART_PROBES / LANES)?,
            sequence: 0,
        })
    }

    pub(super) fn address(&self, offset: usize) -> u64 {
        self.scratch.address() + offset as u64
    }

    /// The slots of an empty table of leaves, for a downsample of up to `rows`.
    pub(super) fn take_leaves(&mut self, rows: usize) -> Result<usize> {
        self.clear_leaves()?;
        self.dirty_bytes = self.layout.leaves + 8 * leaf_slots(rows);
        Ok(leaf_slots(rows))
    }

    /// The first call after a pause is slow. This makes it, while the host's threads are waking.
    pub(super) fn warm_up(&self) -> Result<()> {
        self.stream.clear_start(&self.scratch, 4)
    }

    /// Queued behind a scan's own work, this is done before the next scan comes.
    pub(super) fn clear_leaves(&mut self) -> Result<()> {
        self.stream.clear_start(&self.scratch, std::mem::take(&mut self.dirty_bytes))
    }

    /// Some rows of points that have been checked.
    pub(super) fn read_rows(
        &mut self,
        points: &DevicePoints<'_>,
        rows: &[u32],
    ) -> Result<Vec<[f64; 3]>> {
        let mut read_m = Vec::with_capacity(rows.len());
        self.stream.follow(points.stream)?;
        for rows in rows.chunks(self.survey.len()) {
            let places = self.survey.values(0..rows.len()).iter_mut();
            places.zip(rows).for_each(|(place, &row)| place[0] = row.into());
            let (points, count) = (points.into(), rows.len() as u64);
            let job = ReadRows { points, rows: self.survey.address(), count };
            self.stream.launch(rows.len().div_ceil(STRIP), &job)?;
            self.stream.wait_until_idle()?;
            read_m.extend_from_slice(self.survey.values(0..rows.len()));
        }
        Ok(read_m)
    }
}

/// One workspace for each align that runs at once, as far as the budget goes.
pub(super) struct Workspaces {
    pub arena: Arc<Arena>,
    pub limits: Limits,
    pub pool: Pool<Workspace>,
}

impl Workspaces {
    /// Lends one with room for `rows`. The context must be current.
    pub(super) fn lend(&self, rows: usize) -> Result<Workspace> {
        let make =
            |rows: usize| Workspace::new(&self.arena, self.limits, rows.next_multiple_of(STRIP));
        self.pool.lend(rows, |idle| idle.staged.len(), make)
    }
}

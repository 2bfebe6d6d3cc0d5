//! One scan on the device: queues the whole chain from the downsample to the correspondences, and
//! waits once.

use std::mem::offset_of;

use super::Shared;
use super::context::Current;
use super::kernels::{
    Batch, DeviceLevel, DeviceScan, DeviceSurfaces, Downsample, DownsampleCompact,
    DownsampleInsert, MAX_SEED_PARTS, PART_PROBES, RegisterFull, RegisterSampled, STRIP,
    SeedResult,
};
use super::workspace::{MAX_PARTS, MAX_PROBED_SEEDS, MAX_SEEDS, ScratchLayout, Workspace};
use crate::base::error::{Error, Result};
use crate::ndt::cell::LEVELS;
use crate::ndt::correspondence::LANES;
use crate::ndt::engine::{Registrations, Session};
use crate::ndt::plan::{ALL_POINTS, Plan};
use crate::ndt::pose::LocalPose;
use crate::ndt::scan::LocalScan;

/// Rows that the host copies while the device downsamples those before.
const STAGED_ROWS: usize = 128 * STRIP;
/// Rows that one host task copies, if the scan is large.
const COPIED_ROWS: usize = 16 * STRIP;
/// Launches of `register_full` that are queued before looking: enough for most scans.
const QUEUED_LAUNCHES: usize = 4;
/// Seeds for each SM in one launch, which keeps a launch short on a small card.
const SEEDS_PER_SM: usize = 32;

pub(super) struct CudaSession<'a> {
    gpu: &'a Shared,
    levels: [DeviceLevel; LEVELS],
    surfaces: DeviceSurfaces,
    layout: ScratchLayout,
    scan: DeviceScan,
    /// Present until the session is dropped.
    workspace: Option<Workspace>,
    /// Whether the device has been seen to finish with the host's buffers.
    is_idle: bool,
    _current: Current,
}

impl<'a> CudaSession<'a> {
    pub(super) fn new(
        gpu: &'a Shared,
        levels: [DeviceLevel; LEVELS],
        surfaces: DeviceSurfaces,
        scan: &LocalScan<'_>,
    ) -> Result<Self> {
        let _current = gpu.context.enter()?;
        let (workspace, layout) =
            (gpu.workspaces.lend(scan.rows())?, ScratchLayout::new(scan.rows()));
        let at = |offset: usize| workspace.scratch.address() + offset as u64;
        let on_device = DeviceScan {
            rows: at(layout.rows),
            downsampled: at(layout.downsampled),
            downsampled_count: at(layout.downsampled_count),
            row_count: scan.rows() as u32,
            keep_all: scan.keep_all.into(),
        };
        let mut session = Self {
            gpu,
            levels,
            surfaces,
            layout,
            scan: on_device,
            workspace: Some(workspace),
            is_idle: false,
            _current,
        };
        session.downsample(scan)?;
        Ok(session)
    }

    fn downsample(&mut self, scan: &LocalScan<'_>) -> Result<()> {
        let Some(Workspace { stream, scratch, staged, .. }) = &mut self.workspace else {
            return Ok(());
        };
        stream.clear_start(scratch, self.layout.rows)?;
        let mut job = Downsample {
            scan: self.scan,
            staged: staged.address(),
            leaves: scratch.address() + self.layout.leaves as u64,
            kept_counts: scratch.address() + self.layout.kept_counts as u64,
            leaf_slots: self.layout.leaf_slots as u32,
            first_strip: 0,
            end_strip: 0,
            leaves_per_m: 1.0 / scan.leaf_m,
            thinning: scan.thinning,
        };
        // A large scan goes in two pieces: each costs a launch.
        let piece_rows = STAGED_ROWS.max((scan.rows() / 2 + 1).next_multiple_of(STRIP));
        for first in (0..scan.rows()).step_by(piece_rows) {
            let end = scan.rows().min(first + piece_rows);
            let parts = (first..)
                .step_by(COPIED_ROWS)
                .zip(staged.values(first..end).chunks_mut(COPIED_ROWS));
            let threads = self.gpu.threads.only_if(scan.rows() > 2 * STAGED_ROWS);
            threads.map(parts, |(first, part)| scan.copy_rows(first, part));
            (job.first_strip, job.end_strip) = (job.end_strip, end.div_ceil(STRIP) as u32);
            stream.launch((job.end_strip - job.first_strip) as usize, &DownsampleInsert(job))?;
        }
        stream.launch(job.end_strip as usize, &DownsampleCompact(job))
    }

    fn run_batch(
        &mut self,
        plan: &Plan,
        seeds: &[LocalPose],
        parts: usize,
        registrations: &mut Registrations,
    ) -> Result<()> {
        let (Some(workspace), Some(&first_seed)) = (&mut self.workspace, seeds.first()) else {
            return Ok(());
        };
        workspace.seeds.values(0..seeds.len()).copy_from_slice(seeds);
        let mut batch = Batch {
            levels: self.levels,
            surfaces: self.surfaces,
            scan: self.scan,
            seeds: workspace.seeds.address(),
            estimates: workspace.estimates.address(),
            results: workspace.results.address(),
            correspondences: workspace.correspondences.address(),
            states: workspace.scratch.address() + self.layout.states as u64,
            partials: workspace.scratch.address() + self.layout.partials as u64,
            first_seed,
            plan: *plan,
            seed_count: seeds.len() as u32,
            parts: parts as u32,
            is_last: 0,
            sequence: 0,
        };
        workspace.stream.launch(seeds.len(), &RegisterSampled(batch))?;
        if !plan.wants_correspondences() {
            workspace.stream.wait_until_idle()?;
            registrations.estimates.extend_from_slice(workspace.estimates.values(0..seeds.len()));
            return Ok(());
        }
        // One launch for each iteration on all points, and one for the correspondences.
        let mut launches_left = 1 + full_iterations(plan);
        while launches_left > 0 {
            workspace.sequence = workspace.sequence.wrapping_add(2).max(2);
            batch.sequence = workspace.sequence;
            for still_to_queue in (0..launches_left.min(QUEUED_LAUNCHES)).rev() {
                batch.is_last = u32::from(still_to_queue == 0);
                workspace.stream.launch(seeds.len() * parts, &RegisterFull(batch))?;
                launches_left -= 1;
            }
            // An odd number marks a finished seed, and stays from the round that finished it.
            let sequences = || {
                (0..seeds.len()).filter_map(|index| {
                    workspace.results.peek(index, offset_of!(SeedResult, sequence))
                })
            };
            workspace.stream.wait_until(|| {
                sequences().all(|sequence| sequence == batch.sequence || sequence % 2 == 1)
            })?;
            if sequences().all(|sequence| sequence % 2 == 1) {
                for result in workspace.results.values(0..seeds.len()) {
                    registrations.estimates.push(result.estimate);
                    result.sequence = 0;
                }
                let vectors = probe_parts(plan) * PART_PROBES / LANES;
                let found = workspace.correspondences.values(0..seeds.len() * vectors);
                registrations.correspondences.extend(found.chunks(vectors).map(<[_]>::to_vec));
                return Ok(());
            }
        }
        Err(Error::Gpu(
            "the GPU did not finish within its plan; check the card with nvidia-smi, \
             or use the CPU"
                .into(),
        ))
    }
}

fn probe_parts(plan: &Plan) -> usize {
    (plan.probes() as usize).next_multiple_of(LANES) / PART_PROBES
}

/// The most iterations on all points.
fn full_iterations(plan: &Plan) -> usize {
    let full = plan.stages().iter().filter(|stage| stage.points == ALL_POINTS);
    full.map(|stage| stage.max_iterations).sum::<u32>().min(plan.max_iterations) as usize
}

impl Session for CudaSession<'_> {
    fn register(&mut self, plan: &Plan, seeds: &[LocalPose]) -> Result<Registrations> {
        let has_full_stage = full_iterations(plan) > 0;
        // `register_full` reports a seed only with its correspondences, which are dropped if
        // they were not wanted.
        let launched = if has_full_stage { plan.with_probes(plan.probes().max(1)) } else { *plan };
        let rows = if has_full_stage { self.scan.row_count as usize } else { 0 };
        let parts = rows.div_ceil(STRIP).clamp(1, MAX_SEED_PARTS).max(probe_parts(&launched));
        let most = if launched.wants_correspondences() {
            MAX_PROBED_SEEDS.min(MAX_PARTS / parts)
        } else {
            MAX_SEEDS
        };
        let mut registrations = Registrations::default();
        for seeds in seeds.chunks(most.min(SEEDS_PER_SM * self.gpu.sm_count)) {
            self.is_idle = false;
            self.run_batch(&launched, seeds, parts, &mut registrations)?;
            self.is_idle = true;
        }
        if !plan.wants_correspondences() {
            registrations.correspondences.clear();
        }
        Ok(registrations)
    }
}

impl Drop for CudaSession<'_> {
    fn drop(&mut self) {
        // Dropping the workspace instead waits for its work.
        self.gpu.workspaces.take_back(self.workspace.take().filter(|_| self.is_idle));
    }
}

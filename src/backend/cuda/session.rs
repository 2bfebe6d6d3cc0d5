//! One scan on the device: queues the whole chain from the downsample to the correspondences, and
//! waits once.

use std::mem::offset_of;

use super::Shared;
use super::context::Current;
use super::kernels::{
    Batch, DeviceLevel, DeviceScan, DeviceSurfaces, MAX_SEED_PARTS, PART_PROBES, RegisterFull,
    RegisterSampled, STRIP, SeedResult, sampled_threads,
};
use super::upload::queue_downsample;
use super::workspace::{MAX_PARTS, MAX_PROBED_SEEDS, MAX_SEEDS, Workspace};
use crate::base::error::{Error, Result};
use crate::ndt::cell::LEVELS;
use crate::ndt::correspondence::LANES;
use crate::ndt::engine::{Registrations, Session};
use crate::ndt::plan::Plan;
use crate::ndt::pose::LocalPose;
use crate::ndt::scan::LocalScan;

/// Launches of `register_full` that are queued before looking: enough for most scans.
const QUEUED_LAUNCHES: usize = 4;
/// The threads of all the seeds of one launch, for each SM. It keeps a launch short on a small card.
const THREADS_PER_SM: usize = 16_384;

pub(super) struct CudaSession<'a> {
    gpu: &'a Shared,
    levels: [DeviceLevel; LEVELS],
    surfaces: DeviceSurfaces,
    scan: DeviceScan,
    /// Present until the session is dropped.
    workspace: Option<Workspace>,
    /// Whether the device has been seen to finish with the host's buffers.
    is_idle: bool,
    while_waiting: Option<fn()>,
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
        let mut workspace = gpu.workspaces.lend(scan.rows())?;
        let queued = queue_downsample(&mut workspace, scan, &gpu.threads);
        let mut session = Self {
            gpu,
            levels,
            surfaces,
            scan: DeviceScan::default(),
            workspace: Some(workspace),
            is_idle: false,
            while_waiting: None,
            _current,
        };
        // Only now, so that a failure ends the loan.
        session.scan = queued?;
        Ok(session)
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
            states: workspace.address(workspace.layout.states),
            partials: workspace.address(workspace.layout.partials),
            first_seed,
            plan: *plan,
            seed_count: seeds.len() as u32,
            parts: parts as u32,
            is_last: 0,
            sequence: 0,
        };
        workspace.stream.launch(seeds.len(), &RegisterSampled(batch))?;
        if !plan.wants_correspondences() {
            workspace.clear_leaves()?;
            workspace.stream.wait_until_idle()?;
            registrations.estimates.extend_from_slice(workspace.estimates.values(0..seeds.len()));
            return Ok(());
        }
        // One launch for each iteration on all points, and one for the correspondences.
        let mut launches_left = 1 + plan.full_iterations();
        while launches_left > 0 {
            workspace.sequence = workspace.sequence.wrapping_add(2).max(2);
            batch.sequence = workspace.sequence;
            for still_to_queue in (0..launches_left.min(QUEUED_LAUNCHES)).rev() {
                batch.is_last = u32::from(still_to_queue == 0);
                workspace.stream.launch(seeds.len() * parts, &RegisterFull(batch))?;
                launches_left -= 1;
            }
            workspace.clear_leaves()?;
            self.while_waiting.take().inspect(|work| work());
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

impl Session for CudaSession<'_> {
    fn register(&mut self, plan: &Plan, seeds: &[LocalPose]) -> Result<Registrations> {
        let has_full_stage = plan.full_iterations() > 0;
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
        let seeds_per_sm = THREADS_PER_SM / sampled_threads(plan);
        let mut registrations = Registrations::default();
        for seeds in seeds.chunks(most.min(seeds_per_sm * self.gpu.sm_count)) {
            self.is_idle = false;
            self.run_batch(&launched, seeds, parts, &mut registrations)?;
            self.is_idle = true;
        }
        if !plan.wants_correspondences() {
            registrations.correspondences.clear();
        }
        Ok(registrations)
    }

    fn while_waiting(&mut self, work: fn()) {
        self.while_waiting = Some(work);
    }
}

impl Drop for CudaSession<'_> {
    fn drop(&mut self) {
        // Dropping the workspace instead waits for its work.
        self.gpu.workspaces.pool.take_back(self.workspace.take().filter(|_| self.is_idle));
    }
}

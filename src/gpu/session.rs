//! One scan on the device: queues the whole chain from thinning to judging, and waits once.

use std::mem::offset_of;

use super::Shared;
use super::context::Current;
use super::kernels::{
    self, ClaimLeaves, Descend, JUDGE_PARTS, KeepFirsts, Level, Outcome, Refine, Run, TILE, Thin,
};
use super::workspace::{Layout, MAX_JUDGED, MAX_PARTS, MAX_STARTS, Workspace};
use crate::backend::{Outcomes, Session};
use crate::error::{Error, Result};
use crate::ndt::cell::LEVELS;
use crate::ndt::job::{ALL_POINTS, LocalPose, Plan};
use crate::scan::Scan;

/// Rows that the host copies while the device thins those before.
const STAGED_ROWS: usize = 128 * TILE;
/// Rows that one host task copies, if the scan is large.
const COPIED_ROWS: usize = 16 * TILE;
/// The most blocks that one start's stage on every point is cut into. It does not depend on the
/// card, so neither does the order of the sums.
const MOST_PARTS: usize = 128;
/// Launches of `refine` that are queued before looking: enough for most scans.
const QUEUED_STEPS: usize = 5;
/// Starts for each SM in one launch, which keeps a launch short on a small card.
const STARTS_PER_SM: usize = 32;

pub(super) struct GpuSession<'a> {
    gpu: &'a Shared,
    levels: [Level; LEVELS],
    layout: Layout,
    scan: kernels::Scan,
    /// Present until the session is dropped.
    workspace: Option<Workspace>,
    /// Whether the device has been seen to finish with the host's buffers.
    is_settled: bool,
    _current: Current,
}

impl<'a> GpuSession<'a> {
    pub(super) fn new(gpu: &'a Shared, levels: [Level; LEVELS], scan: &Scan<'_>) -> Result<Self> {
        let _current = gpu.context.enter()?;
        let (workspace, layout) = (gpu.workspaces.lend(scan.rows())?, Layout::new(scan.rows()));
        let at = |offset: usize| workspace.scratch.address() + offset as u64;
        let on_device = kernels::Scan {
            rows: at(layout.rows),
            thinned: at(layout.thinned),
            thinned_count: at(layout.thinned_count),
            patches: at(0),
            row_count: scan.rows() as u32,
            keep_all: scan.keep_all.into(),
        };
        let mut session = Self {
            gpu,
            levels,
            layout,
            scan: on_device,
            workspace: Some(workspace),
            is_settled: false,
            _current,
        };
        session.thin(scan)?;
        Ok(session)
    }

    fn thin(&mut self, scan: &Scan<'_>) -> Result<()> {
        let Some(Workspace { stream, scratch, staged, .. }) = &mut self.workspace else {
            return Ok(());
        };
        stream.clear_start(scratch, self.layout.rows)?;
        let mut job = Thin {
            scan: self.scan,
            staged: staged.address(),
            leaves: scratch.address() + self.layout.leaves as u64,
            kept_counts: scratch.address() + self.layout.kept_counts as u64,
            leaf_slots: self.layout.leaf_slots as u32,
            first_tile: 0,
            end_tile: 0,
            leaves_per_m: 1.0 / scan.leaf_m,
            size_m: self.levels[0].size_m,
        };
        // A large scan goes in two pieces: each costs a launch.
        let piece_rows = STAGED_ROWS.max((scan.rows() / 2 + 1).next_multiple_of(TILE));
        for first in (0..scan.rows()).step_by(piece_rows) {
            let end = scan.rows().min(first + piece_rows);
            let parts = (first..)
                .step_by(COPIED_ROWS)
                .zip(staged.values(first..end).chunks_mut(COPIED_ROWS));
            let threads = self.gpu.threads.only_if(scan.rows() > 2 * STAGED_ROWS);
            threads.map(parts, |(first, part)| scan.stage(first, part));
            (job.first_tile, job.end_tile) = (job.end_tile, end.div_ceil(TILE) as u32);
            stream.launch((job.end_tile - job.first_tile) as usize, &ClaimLeaves(job))?;
        }
        stream.launch(job.end_tile as usize, &KeepFirsts(job))
    }

    fn run_batch(
        &mut self,
        plan: &Plan,
        starts: &[LocalPose],
        parts: usize,
        outcomes: &mut Outcomes,
    ) -> Result<()> {
        let (Some(workspace), Some(&first_pose)) = (&mut self.workspace, starts.first()) else {
            return Ok(());
        };
        workspace.poses.values(0..starts.len()).copy_from_slice(starts);
        let mut run = Run {
            levels: self.levels,
            scan: self.scan,
            poses: workspace.poses.address(),
            ends: workspace.ends.address(),
            outcomes: workspace.outcomes.address(),
            starts: workspace.scratch.address() + self.layout.starts as u64,
            partials: workspace.scratch.address() + self.layout.partials as u64,
            first_pose,
            plan: *plan,
            start_count: starts.len() as u32,
            parts: parts as u32,
            is_last: 0,
            stamp: 0,
        };
        workspace.stream.launch(starts.len(), &Descend(run))?;
        if plan.judge == 0 {
            workspace.stream.wait_until_idle()?;
            outcomes.progress.extend_from_slice(workspace.ends.values(0..starts.len()));
            return Ok(());
        }
        // One launch for each step on every point, and one to judge.
        let mut launches_left = 1 + whole_steps(plan);
        while launches_left > 0 {
            workspace.stamp = workspace.stamp.wrapping_add(2).max(2);
            run.stamp = workspace.stamp;
            for still_to_queue in (0..launches_left.min(QUEUED_STEPS)).rev() {
                run.is_last = u32::from(still_to_queue == 0);
                workspace.stream.launch(starts.len() * parts, &Refine(run))?;
                launches_left -= 1;
            }
            // A start that was judged in an earlier round keeps that round's stamp.
            let stamps = || {
                (0..starts.len())
                    .filter_map(|index| workspace.outcomes.peek(index, offset_of!(Outcome, stamp)))
            };
            workspace
                .stream
                .wait_until(|| stamps().all(|stamp| stamp == run.stamp || stamp % 2 == 1))?;
            if stamps().all(|stamp| stamp % 2 == 1) {
                for outcome in workspace.outcomes.values(0..starts.len()) {
                    outcomes.progress.push(outcome.progress);
                    outcomes.evidence.push(outcome.evidence);
                    outcome.stamp = 0;
                }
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

fn whole_steps(plan: &Plan) -> usize {
    let whole = plan.stages().iter().filter(|stage| stage.points == ALL_POINTS);
    whole.map(|stage| stage.max_iterations).sum::<u32>().min(plan.max_iterations) as usize
}

impl Session for GpuSession<'_> {
    fn run(&mut self, plan: &Plan, starts: &[LocalPose]) -> Result<Outcomes> {
        let rows = if whole_steps(plan) > 0 { self.scan.row_count as usize } else { 0 };
        let parts = rows.div_ceil(TILE).clamp(JUDGE_PARTS, MOST_PARTS);
        let most = if plan.judge == 0 { MAX_STARTS } else { MAX_JUDGED.min(MAX_PARTS / parts) };
        let mut outcomes = Outcomes::default();
        for starts in starts.chunks(most.min(STARTS_PER_SM * self.gpu.sm_count)) {
            self.is_settled = false;
            self.run_batch(plan, starts, parts, &mut outcomes)?;
            self.is_settled = true;
        }
        Ok(outcomes)
    }
}

impl Drop for GpuSession<'_> {
    fn drop(&mut self) {
        // Dropping the workspace instead waits for its work.
        self.gpu.workspaces.take_back(self.workspace.take().filter(|_| self.is_settled));
    }
}

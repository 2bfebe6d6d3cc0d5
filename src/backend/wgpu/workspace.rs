//! The buffers of one align. They are kept for the next, and grow with the scans.

use std::sync::Arc;

use super::budget::{Budget, Buffer, DOWNLOAD, STORAGE, UPLOAD, refusal};
use super::gpu::{MAX_BUFFER_BYTES, Owned};
use super::job::{FIELDS, Job, Outcome, POSE_WORDS, SCRATCH_BYTES};
use super::shaders::bind;
use crate::base::error::Result;
use crate::ndt::correspondence::MAX_PROBES;
use crate::ndt::plan::{MAX_STAGE_POINTS, MAX_STAGES};

/// The most seeds of a batch, and the most probes of all its seeds.
pub(super) const MAX_SEEDS: usize = 4096;
pub(super) const MAX_BATCH_PROBES: usize = 16_384;
/// The seeds, the samples and the probes come before this word after a job, and all the points from it on.
pub(super) const ALL_POINTS_WORD: usize =
    POSE_WORDS * MAX_SEEDS + 3 * (MAX_STAGES * MAX_STAGE_POINTS as usize + MAX_PROBES as usize);
pub(super) const ALL_POINTS_BYTE: u64 = (size_of::<Job>() + 4 * ALL_POINTS_WORD) as u64;
const RESULT_BYTES: u64 = (size_of::<Outcome>() * MAX_SEEDS + 4 * FIELDS * MAX_BATCH_PROBES) as u64;

pub(super) struct Workspace {
    /// How many points a stage on all points may have.
    pub rows: usize,
    pub binding: Owned<wgpu::BindGroup>,
    /// The host holds it between two batches.
    pub upload: Buffer,
    pub job: Buffer,
    pub results: Buffer,
    pub download: Buffer,
    _scratch: Buffer,
}

impl Workspace {
    pub(super) fn bytes(rows: usize) -> u64 {
        2 * (job_bytes(rows) + RESULT_BYTES) + SCRATCH_BYTES as u64
    }

    pub(super) fn new(budget: &Arc<Budget>, rows: usize) -> Result<Self> {
        if job_bytes(rows) > MAX_BUFFER_BYTES {
            return Err(refusal(job_bytes(rows), MAX_BUFFER_BYTES));
        }
        budget.check(Self::bytes(rows))?;
        let (job, gpu) = (budget.allocate(job_bytes(rows), STORAGE)?, &budget.gpu);
        let results = budget.allocate(RESULT_BYTES, STORAGE)?;
        let scratch = budget.allocate(SCRATCH_BYTES as u64, STORAGE)?;
        let binding = bind(&gpu.device, &gpu.layouts.workspace, [&*job, &results, &scratch]);
        Ok(Self {
            rows,
            binding: Owned::new(gpu, binding),
            upload: budget.allocate(job_bytes(rows), UPLOAD)?,
            download: budget.allocate(RESULT_BYTES, DOWNLOAD)?,
            job,
            results,
            _scratch: scratch,
        })
    }
}

fn job_bytes(rows: usize) -> u64 {
    ALL_POINTS_BYTE.next_multiple_of(8) + (rows * size_of::<[f32; 3]>()) as u64
}

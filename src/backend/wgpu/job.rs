//! What the host and the shaders exchange. `kernels/wgsl/job.wgsl` is its twin.

use bytemuck::{Pod, Zeroable};

use crate::ndt::cell::LEVELS;
use crate::ndt::correspondence::{Correspondences, LANES};
use crate::ndt::plan::{Estimate, MAX_STAGES, Plan};
use crate::ndt::pose::LocalPose;

pub(super) const POSE_WORDS: usize = size_of::<LocalPose>() / 4;
pub(super) const OUTCOME_WORDS: usize = size_of::<Outcome>() / 4;
/// The words of one probe's correspondence.
pub(super) const FIELDS: usize = size_of::<Correspondences>() / 4 / LANES;
/// A workgroup adds up its derivatives in this many rows of so many vectors. A stage on all points has a
/// workgroup for each row.
pub(super) const ROWS: usize = 64;
pub(super) const ROW_VECTORS: usize = 13;
/// The most seeds of a batch that has a stage on all points.
pub(super) const MAX_FULL_SEEDS: usize = 32;
/// WGSL's `Scratch`: for each of those seeds, its `NewtonState` and its rows.
pub(super) const SCRATCH_BYTES: usize = MAX_FULL_SEEDS * (96 + 16 * ROWS * ROW_VECTORS);

/// Where one level is in the table of voxels, in vectors of four words.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Level {
    pub first_bucket: u32,
    pub bucket_count: u32,
    pub first_voxel: u32,
    pub size_m: f32,
}

/// Some points among the words that follow the job.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Points {
    pub first_word: u32,
    pub count: u32,
}

/// The seeds follow it, and then the points.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Job {
    pub plan: Plan,
    pub levels: [Level; LEVELS],
    pub surface_slots: u32,
    pub is_flat: u32,
    pub stage_points: [Points; MAX_STAGES],
    pub probes: Points,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Outcome {
    pub estimate: Estimate,
    /// The plan's number of stages when finished.
    pub stage: u32,
}

//! A plan, which is the coarse-to-fine schedule of one registration, and the estimate that it
//! gives.

use bytemuck::{Pod, Zeroable};

use super::cell::LEVELS;
use super::correspondence::MAX_PROBES;
use super::pose::LocalPose;
use super::symmetric::Sym6;

/// The most stages in a plan: one a level, and one more on every point.
pub(crate) const MAX_STAGES: usize = LEVELS + 1;
/// The largest sample of a stage: one point for each thread of a GPU's thread block.
pub(crate) const MAX_STAGE_POINTS: u32 = 512;
/// With [`MAX_STAGES`], this bounds every kernel's loop.
pub(crate) const MAX_STAGE_ITERATIONS: u32 = 40;
/// As a stage's `points`: the whole scan.
pub(crate) const ALL_POINTS: u32 = u32::MAX;

/// Iterations on one level of the pyramid.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub(crate) struct Stage {
    pub level: u32,
    /// The size of an even sample of the downsampled scan, or [`ALL_POINTS`].
    pub points: u32,
    pub max_iterations: u32,
    /// The stage has converged when a step moves a typical point less than this.
    pub tolerance_m: f32,
    /// No step moves a typical point farther than this.
    pub max_step_m: f32,
    /// Magnusson's d₂. A smaller one widens the Gaussians, and so the basin of convergence.
    pub d2: f32,
}

/// The work to do from each seed.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub(crate) struct Plan {
    stages: [Stage; MAX_STAGES],
    stage_count: u32,
    /// Over all stages together.
    pub max_iterations: u32,
    /// How many probes get their correspondences at the final pose.
    probes: u32,
    /// Added to A, in units of A's translational trace. It has no gradient term, so it keeps the
    /// pose at the seed in its directions.
    pub prior_information: Sym6,
}

impl Plan {
    /// Clamps the stages to what every back end can run, so that a plan means the same on each. A
    /// stage that follows one on all points uses all points too.
    pub(crate) fn new(stages: impl IntoIterator<Item = Stage>, max_iterations: u32) -> Self {
        let (mut plan, mut is_full) = (Self { max_iterations, ..Self::zeroed() }, false);
        for (slot, stage) in plan.stages.iter_mut().zip(stages) {
            is_full |= stage.points == ALL_POINTS;
            *slot = Stage {
                points: if is_full { ALL_POINTS } else { stage.points.min(MAX_STAGE_POINTS) },
                max_iterations: stage.max_iterations.clamp(1, MAX_STAGE_ITERATIONS),
                ..stage
            };
            plan.stage_count += 1;
        }
        plan
    }

    pub(crate) fn with_probes(self, probes: u32) -> Self {
        Self { probes: probes.min(MAX_PROBES), ..self }
    }

    pub(crate) fn with_prior(self, prior_information: Sym6) -> Self {
        Self { prior_information, ..self }
    }

    pub(crate) fn wants_correspondences(&self) -> bool {
        self.probes != 0
    }

    pub(crate) fn probes(&self) -> u32 {
        self.probes
    }

    /// The most iterations on all points.
    pub(crate) fn full_iterations(&self) -> usize {
        let full = self.stages().iter().filter(|stage| stage.points == ALL_POINTS);
        full.map(|stage| stage.max_iterations).sum::<u32>().min(self.max_iterations) as usize
    }

    pub(crate) fn stages(&self) -> &[Stage] {
        &self.stages[..self.stage_count as usize]
    }
}

/// The result of registration from one seed.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub(crate) struct Estimate {
    pub pose: LocalPose,
    /// At the last accepted pose, from which one more step led to `pose`.
    pub score: f32,
    pub iterations: u32,
    /// Nonzero if the last stage ended on a small step, and not on a limit.
    pub converged: u32,
}

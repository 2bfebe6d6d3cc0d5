//! The coarse-to-fine plans: which levels, how many points, and when to stop.

use crate::ndt::plan::{ALL_POINTS, MAX_STAGE_POINTS, Plan, Stage};

/// The plans for one map.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub resolution_m: f64,
    pub max_iterations: u32,
}

impl Schedule {
    /// From a good initial guess to the final pose. Coarser levels can pull a good guess away.
    pub(super) fn coarse_to_fine(&self) -> Plan {
        // The first two stages may stop early, since the last removes their error.
        let loosened = |stage: Stage| Stage { tolerance_m: 2.0 * stage.tolerance_m, ..stage };
        self.plan([
            loosened(self.sampled_stage(1)),
            loosened(self.sampled_stage(0)),
            self.full_stage(),
        ])
    }

    /// From level `top` down, on a sample alone.
    pub(super) fn coarse(&self, top: u32) -> Plan {
        // Rivals are registered even when the initial guess is only to be judged.
        let max_iterations = if self.max_iterations == 0 { u32::MAX } else { self.max_iterations };
        Plan::new((0..=top).rev().map(|level| self.sampled_stage(level)), max_iterations)
    }

    /// From a coarse estimate to the final pose.
    pub(super) fn fine(&self) -> Plan {
        self.plan([self.full_stage()])
    }

    /// A few iterations on one level, to rank the seeds of a beam search.
    pub(super) fn screening(&self, level: u32, points: u32, max_iterations: u32) -> Plan {
        Plan::new([Stage { points, max_iterations, ..self.sampled_stage(level) }], max_iterations)
    }

    fn plan(&self, stages: impl IntoIterator<Item = Stage>) -> Plan {
        Plan::new(stages, self.max_iterations)
    }

    fn sampled_stage(&self, level: u32) -> Stage {
        let size_m = self.resolution_m as f32 * (1 << level) as f32;
        // A small d₂ widens the basin of convergence, and a large one is more accurate.
        let (max_iterations, tolerance_cells, d2) = match level {
            0 => (12, 0.02, 0.2),
            1 => (12, 0.05, 0.03),
            _ => (20, 0.02, 0.03),
        };
        Stage {
            level,
            points: MAX_STAGE_POINTS,
            max_iterations,
            tolerance_m: tolerance_cells * size_m,
            max_step_m: 0.5 * size_m,
            d2,
        }
    }

    fn full_stage(&self) -> Stage {
        let tolerance_m = 0.005 * self.resolution_m as f32;
        Stage { points: ALL_POINTS, max_iterations: 30, tolerance_m, ..self.sampled_stage(0) }
    }
}

//! The plans that the optimizer follows: which levels, how many points, and when to stop.

use crate::ndt::job::{ALL_POINTS, Plan, Stage};

/// Enough points to find the right basin, and few enough for one block of a GPU.
const SAMPLE_POINTS: u32 = 512;

/// The plans for one map.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub resolution_m: f64,
    pub max_iterations: u32,
}

impl Schedule {
    /// From a good guess to the final pose. Coarser levels than these can ruin a good guess.
    pub(super) fn direct(&self) -> Plan {
        // The last stage makes up for what the first two leave.
        let hasty = |stage: Stage| Stage { tolerance_m: 2.0 * stage.tolerance_m, ..stage };
        self.plan([hasty(self.rough(1)), hasty(self.rough(0)), self.exact()])
    }

    /// From level `top` down, on a sample alone.
    pub(super) fn sketch(&self, top: u32) -> Plan {
        // Judging a guess in place still takes rivals that move.
        let max_iterations = if self.max_iterations == 0 { u32::MAX } else { self.max_iterations };
        Plan::new((0..=top).rev().map(|level| self.rough(level)), max_iterations)
    }

    /// From a sketch to the final pose.
    pub(super) fn finish(&self) -> Plan {
        self.plan([self.exact()])
    }

    /// A few steps on one level, to rank the starts of a search.
    pub(super) fn glance(&self, level: u32, points: u32, max_iterations: u32) -> Plan {
        Plan::new([Stage { points, max_iterations, ..self.rough(level) }], max_iterations)
    }

    fn plan(&self, stages: impl IntoIterator<Item = Stage>) -> Plan {
        Plan::new(stages, self.max_iterations)
    }

    fn rough(&self, level: u32) -> Stage {
        let size_m = self.resolution_m as f32 * (1 << level) as f32;
        // Wide Gaussians reach far, and sharp ones are exact.
        let (max_iterations, tolerance_cells, sharpness) = match level {
            0 => (12, 0.02, 0.2),
            1 => (12, 0.05, 0.03),
            _ => (20, 0.02, 0.03),
        };
        Stage {
            level,
            points: SAMPLE_POINTS,
            max_iterations,
            tolerance_m: tolerance_cells * size_m,
            max_step_m: 0.5 * size_m,
            sharpness,
        }
    }

    fn exact(&self) -> Stage {
        let tolerance_m = 0.005 * self.resolution_m as f32;
        Stage { points: ALL_POINTS, max_iterations: 30, tolerance_m, ..self.rough(0) }
    }
}

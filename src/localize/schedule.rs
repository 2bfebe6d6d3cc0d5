//! The coarse-to-fine plans: which levels, how many points, and when to stop.

use crate::base::config::AlignOptions;
use crate::ndt::plan::{ALL_POINTS, MAX_STAGE_POINTS, Plan, Stage};

/// The sample that a restart takes through the coarse levels.
const SCREENING_POINTS: u32 = 256;

/// The plans for one map.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub resolution_m: f64,
    max_iterations: u32,
    /// Whether the caller has chosen the scan's points, and so gets a stage on all of them.
    pub uses_all_points: bool,
}

impl Schedule {
    pub(super) fn new(resolution_m: f64, options: &AlignOptions) -> Self {
        // A guess that is only to be judged is compared with where registration leads.
        let max_iterations =
            Some(options.max_iterations).filter(|&most| most > 0).unwrap_or(u32::MAX);
        Self { resolution_m, max_iterations, uses_all_points: options.scan_leaf_m.is_some() }
    }

    /// From a good initial guess. Coarser levels can pull a good guess away.
    pub(super) fn coarse_to_fine(&self) -> Plan {
        // A stage may stop early, since the next removes its error.
        let loosened = |stage: Stage| Stage { tolerance_m: 2.0 * stage.tolerance_m, ..stage };
        let (coarse, fine) = (loosened(self.sampled_stage(1)), self.sampled_stage(0));
        match self.uses_all_points {
            true => Plan::new(
                [coarse, loosened(fine), Stage { points: ALL_POINTS, ..fine }],
                self.max_iterations,
            ),
            false => Plan::new([coarse, fine], self.max_iterations),
        }
    }

    /// From level `top` down, on a sample alone.
    pub(super) fn coarse(&self, top: u32) -> Plan {
        Plan::new(
            (0..=top).rev().map(|level| Stage {
                points: if level > 0 { SCREENING_POINTS } else { MAX_STAGE_POINTS },
                ..self.sampled_stage(level)
            }),
            self.max_iterations,
        )
    }

    /// A few iterations on one level, to rank the seeds of a beam search.
    pub(super) fn screening(&self, level: u32, points: u32, max_iterations: u32) -> Plan {
        Plan::new([Stage { points, max_iterations, ..self.sampled_stage(level) }], max_iterations)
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
}

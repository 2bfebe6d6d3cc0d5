//! The optimizer: one safeguarded Newton step from the sums at a pose.
//!
//! Gauss-Newton alone crawls, because the robust score is much flatter than its Gauss-Newton part
//! far from the optimum; Newton alone oscillates. So a step takes as much of the Newton term as
//! keeps it within `boost` times the Gauss-Newton step. A step that lowers the score is taken
//! back by half, and the boost shrinks.

use bytemuck::{Pod, Zeroable};

use super::job::{LocalPose, Plan, Progress, Sums};
use super::symmetric::{Sym6, at, dot, factor};

const FIRST_BOOST: f32 = 8.0;
/// The shares of the Newton term that are tried: 1, 31/32, … 1/32.
const RUNGS: u32 = 32;
/// The score jumps a little as points change cells, which is no reason to take a step back.
const KEPT_SCORE: f32 = 0.999;
/// Keeps an unconstrained direction from making the system singular.
const DAMPING: f32 = 1e-5;

/// One start on its way through a plan.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct Descent {
    pub progress: Progress,
    /// The pose that has the best score, from which `step` led to `progress.pose`.
    accepted: LocalPose,
    step: [f32; 6],
    /// How far `step` moves a typical point.
    step_m: f32,
    boost: f32,
    stage_iterations: u32,
}

impl Descent {
    pub(crate) fn new(start: LocalPose, plan: &Plan) -> Self {
        let stage = if plan.max_iterations == 0 { plan.stage_count } else { 0 };
        let progress = Progress { pose: start, stage, ..Progress::zeroed() };
        Self { progress, ..Self::zeroed() }
    }

    /// Takes the sums at `progress.pose`, and chooses the next pose and stage.
    pub(crate) fn advance(&mut self, sums: &Sums, plan: &Plan) {
        let stage = &plan.stages[self.progress.stage as usize];
        if self.stage_iterations == 0 {
            self.boost = FIRST_BOOST;
        }
        let improved = self.stage_iterations == 0 || sums.score >= KEPT_SCORE * self.progress.score;
        let mut stuck = false;
        let scale = if improved {
            self.accepted = self.progress.pose;
            self.progress.score = sums.score;
            let solved = newton_step(sums, &plan.hold, self.boost);
            stuck = solved.is_none();
            (self.step, self.step_m) = solved.unwrap_or_default();
            (stage.max_step_m / self.step_m).min(1.0)
        } else {
            self.boost = (0.5 * self.boost).max(2.0);
            0.5
        };
        self.step = self.step.map(|part| part * scale);
        self.step_m *= scale;
        self.progress.pose = if stuck { self.accepted } else { self.accepted.stepped(&self.step) };
        self.stage_iterations += 1;
        self.progress.iterations += 1;

        let settled = self.step_m < stage.tolerance_m;
        if settled || self.stage_iterations >= stage.max_iterations {
            self.progress.stage += 1;
            self.stage_iterations = 0;
        }
        let finished = self.progress.stage == plan.stage_count;
        self.progress.converged = u32::from(finished && settled && !stuck);
        if self.progress.iterations >= plan.max_iterations {
            self.progress.stage = plan.stage_count;
        }
    }
}

/// The step, and how far it moves a typical point. None if no point is near the map.
fn newton_step(sums: &Sums, hold: &Sym6, boost: f32) -> Option<([f32; 6], f32)> {
    let diagonal = |axis: usize| sums.stiffness[at(axis, axis)];
    let shifting = diagonal(0) + diagonal(1) + diagonal(2);
    let turning = diagonal(3) + diagonal(4) + diagonal(5);
    let mut stiffness: Sym6 = std::array::from_fn(|i| sums.stiffness[i] + shifting * hold[i]);
    for axis in 0..6 {
        stiffness[at(axis, axis)] += DAMPING * if axis < 3 { shifting } else { turning };
    }
    let blend = |stiff: f32, soft: f32| -> Sym6 {
        std::array::from_fn(|i| stiff * stiffness[i] - soft * sums.softening[i])
    };

    // The largest share that leaves 1 / boost of the stiffness in every direction.
    let (mut fits, mut fails) = (0, RUNGS + 1);
    while fails - fits > 1 {
        let rung = (fits + fails) / 2;
        match factor(blend(1.0 - 1.0 / boost, rung as f32 / RUNGS as f32)) {
            Some(_) => fits = rung,
            None => fails = rung,
        }
    }
    let step = solve(&factor(blend(1.0, fits as f32 / RUNGS as f32))?, sums.gradient.map(|g| -g));

    let (shift, turn) = ([step[0], step[1], step[2]], [step[3], step[4], step[5]]);
    let step_m = (dot(shift, shift) + dot(turn, turn) * turning / shifting).sqrt();
    step_m.is_finite().then_some((step, step_m))
}

fn solve(factors: &Sym6, mut x: [f32; 6]) -> [f32; 6] {
    for row in 1..6 {
        for above in 0..row {
            x[row] -= factors[at(above, row)] * x[above];
        }
    }
    for row in (0..6).rev() {
        x[row] *= factors[at(row, row)];
        for below in row + 1..6 {
            x[row] -= factors[at(row, below)] * x[below];
        }
    }
    x
}

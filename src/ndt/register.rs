use super::newton::{ACCEPTANCE_RATIO, BACKTRACK, INITIAL_STEP_RATIO, MIN_STEP_RATIO};
use super::newton::{Derivatives, solve};
use super::plan::{Estimate, Plan};
use super::pose::LocalPose;

/// NDT registration from one seed. `evaluate` takes a pose and a stage's index.
pub(crate) fn register(
    seed: LocalPose,
    plan: &Plan,
    mut evaluate: impl FnMut(&LocalPose, usize) -> Derivatives,
) -> Estimate {
    let mut estimate = Estimate { pose: seed, score: 0.0, iterations: 0, converged: 0 };
    for (index, stage) in plan.stages().iter().enumerate() {
        let (mut accepted, mut step) = (estimate.pose, None);
        let mut max_step_ratio = INITIAL_STEP_RATIO;
        for iteration in 0..stage.max_iterations.min(plan.max_iterations - estimate.iterations) {
            // 1. Evaluate the score, its gradient and its Hessian.
            let derivatives = evaluate(&estimate.pose, index);

            // 2. Solve (A - βB) ξ = -g. If the score fell, backtrack and shrink the trust region.
            if iteration == 0 || derivatives.score >= ACCEPTANCE_RATIO * estimate.score {
                (accepted, estimate.score) = (estimate.pose, derivatives.score);
                step = solve(&derivatives, &plan.prior_information, max_step_ratio)
                    .map(|step| step.scaled((stage.max_step_m / step.length_m).min(1.0)));
            } else {
                max_step_ratio = (BACKTRACK * max_step_ratio).max(MIN_STEP_RATIO);
                step = step.map(|step| step.scaled(BACKTRACK));
            }

            // 3. Step: T ← T ⊞ ξ. There is no step if no point is near the map.
            estimate.iterations += 1;
            let Some(step) = step else { break };
            estimate.pose = accepted.boxplus(&step.increment);

            // 4. Stop the stage on a small step.
            if step.length_m < stage.tolerance_m {
                estimate.converged = u32::from(index + 1 == plan.stages().len());
                break;
            }
        }
    }
    estimate
}

// Twin of src/ndt/newton.rs, and of the loop's body in src/ndt/register.rs.
#pragma once
#include "block.cuh"
#include "plan.cuh"

struct Derivatives {
    float score;
    Array<float, 6> gradient;
    Sym6 hessian_gn;
    Sym6 hessian_second_order;
};
constexpr u32 DERIVATIVES = sizeof(Derivatives) / 4;

struct Step {
    Array<float, 6> increment;
    float length_m;
};

DEVICE Step scaled(Step step, float factor) {
    return {step.increment * factor, step.length_m * factor};
}

// The local variables of `register`, which here outlive a launch.
struct NewtonState {
    Estimate estimate;
    // The plan's `stage_count` when finished.
    u32 stage;
    u32 iteration;
    LocalPose accepted;
    Step step;
    float max_step_ratio;
};

DEVICE NewtonState initial_state(const LocalPose& seed, const Plan& plan) {
    NewtonState state = {};
    state.estimate.pose = seed;
    state.stage = plan.max_iterations == 0 ? plan.stage_count : 0;
    return state;
}

DEVICE float step_ratio_of(const NewtonState& state) {
    return state.iteration == 0 ? INITIAL_STEP_RATIO : state.max_step_ratio;
}

// αA - βB.
DEVICE Sym6 blend(float alpha, const Sym6& a, float beta, const Sym6& b) {
    Sym6 blended;
    EACH (i, 21) blended.at[i] = fmaf(-beta, b.at[i], alpha * a.at[i]);
    return blended;
}

// For a whole warp, in which each lane tries one β. False if no point is near the map.
DEVICE bool solve(const Derivatives& derivatives, const Sym6& prior_information,
                  float max_step_ratio, Step& step) {
    static_assert(BLEND_STEPS == 32, "one for each lane");
    Sym6 a = derivatives.hessian_gn;
    const Sym6& b = derivatives.hessian_second_order;
    float translation_trace = a.at[sym6(0, 0)] + a.at[sym6(1, 1)] + a.at[sym6(2, 2)];
    float rotation_trace = a.at[sym6(3, 3)] + a.at[sym6(4, 4)] + a.at[sym6(5, 5)];
    EACH (i, 21) a.at[i] = fmaf(translation_trace, prior_information.at[i], a.at[i]);
    EACH (axis, 6)
        a.at[sym6(axis, axis)] += DAMPING * (axis < 3 ? translation_trace : rotation_trace);

    float beta = float(lane() + 1) * (1.0f / BLEND_STEPS);
    Sym6 factors = blend(1.0f - fast_reciprocal(max_step_ratio), a, beta, b);
    beta = float(__popc(warp_ballot(ldlt(factors)))) * (1.0f / BLEND_STEPS);
    factors = blend(1.0f, a, beta, b);
    bool is_solved = ldlt(factors);
    step.increment = ldlt_solve(factors, derivatives.gradient * -1.0f);

    const float* xi = step.increment.at;
    Vec3 v = {xi[0], xi[1], xi[2]}, omega = {xi[3], xi[4], xi[5]};
    step.length_m =
        sqrtf(dot(v, v) + dot(omega, omega) * rotation_trace * fast_reciprocal(translation_trace));
    return is_solved && step.length_m < 1e30f;
}

// One iteration, given step 1: the `derivatives` at the state's pose. For a whole warp, of which
// only the first lane touches `state`. `max_step_ratio` is its `step_ratio_of`.
DEVICE void iterate(NewtonState& state, float max_step_ratio, const Derivatives& derivatives,
                    const Plan& plan, const Stage& stage) {
    // 2. Solve (A - βB) ξ = -g. If the score fell, backtrack and shrink the trust region.
    Step step;
    bool has_step = solve(derivatives, plan.prior_information, max_step_ratio, step);
    if (lane() != 0) return;
    Estimate estimate = state.estimate;
    u32 stage_index = state.stage, iteration = state.iteration;
    float scale = BACKTRACK;
    if (iteration == 0 || derivatives.score >= ACCEPTANCE_RATIO * estimate.score) {
        state.accepted = estimate.pose, estimate.score = derivatives.score;
        scale = fminf(stage.max_step_m * fast_reciprocal(step.length_m), 1.0f);
    } else {
        max_step_ratio = fmaxf(BACKTRACK * max_step_ratio, MIN_STEP_RATIO);
        estimate.pose = state.accepted, step = state.step, has_step = true;
    }
    step = scaled(step, scale);

    // 3. Step: T ← T ⊞ ξ. There is no step if no point is near the map.
    estimate.iterations += 1, iteration += 1;
    if (has_step) estimate.pose = boxplus(estimate.pose, step.increment);

    // 4. Stop the stage on a small step, or at a limit.
    bool is_small = has_step && step.length_m < stage.tolerance_m;
    if (!has_step || is_small || iteration >= stage.max_iterations) stage_index += 1, iteration = 0;
    estimate.converged = is_small && stage_index == plan.stage_count;
    if (estimate.iterations >= plan.max_iterations) stage_index = plan.stage_count;
    state.estimate = estimate, state.stage = stage_index, state.iteration = iteration;
    state.step = step, state.max_step_ratio = max_step_ratio;
}

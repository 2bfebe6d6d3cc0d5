// Twin of src/ndt/optimizer.rs. One warp takes the step: each lane tries one rung.
#pragma once
#include "block.cuh"
#include "job.cuh"

constexpr float FIRST_BOOST = 8.0f;
constexpr float RUNGS = 32.0f;
constexpr float KEPT_SCORE = 0.999f;
constexpr float DAMPING = 1e-5f;

struct Descent {
    Progress progress;
    LocalPose accepted;
    Array<float, 6> step;
    float step_m;
    float boost;
    u32 stage_iterations;
};

DEVICE Descent begin_descent(const LocalPose& start, const Plan& plan) {
    Descent descent = {};
    descent.progress.pose = start;
    descent.progress.stage = plan.max_iterations == 0 ? plan.stage_count : 0;
    return descent;
}

DEVICE float boost_of(const Descent& descent) {
    return descent.stage_iterations == 0 ? FIRST_BOOST : descent.boost;
}

DEVICE bool factor(Sym6& matrix) {
    float* m = matrix.at;
    bool is_definite = true;
    EACH (pivot, 6) {
        is_definite &= m[sym6(pivot, pivot)] > 1e-20f;
        float reciprocal = m[sym6(pivot, pivot)] = fast_reciprocal(m[sym6(pivot, pivot)]);
        UNROLL for (int row = pivot + 1; row < 6; ++row) {
            float ratio = m[sym6(pivot, row)] * reciprocal;
            UNROLL for (int column = row; column < 6; ++column) {
                m[sym6(row, column)] = fmaf(-ratio, m[sym6(pivot, column)], m[sym6(row, column)]);
            }
            m[sym6(pivot, row)] = ratio;
        }
    }
    return is_definite;
}

DEVICE Array<float, 6> solve(const Sym6& factors, Array<float, 6> vector) {
    float* x = vector.at;
    EACH (row, 6)
        EACH (above, row) x[row] = fmaf(-factors.at[sym6(above, row)], x[above], x[row]);
    UNROLL for (int row = 5; row >= 0; --row) {
        x[row] *= factors.at[sym6(row, row)];
        UNROLL for (int below = 5; below > row; --below) {
            x[row] = fmaf(-factors.at[sym6(row, below)], x[below], x[row]);
        }
    }
    return vector;
}

DEVICE Sym6 blend(const Sym6& stiffness, float stiff, const Sym6& softening, float soft) {
    Sym6 blended;
    EACH (i, 21) blended.at[i] = fmaf(-soft, softening.at[i], stiff * stiffness.at[i]);
    return blended;
}

// False if no point is near the map.
DEVICE bool newton_step(const Sums& sums, const Sym6& hold, float boost, Array<float, 6>& step,
                        float& step_m) {
    Sym6 stiffness = sums.stiffness;
    float* s = stiffness.at;
    float shifting = s[sym6(0, 0)] + s[sym6(1, 1)] + s[sym6(2, 2)];
    float turning = s[sym6(3, 3)] + s[sym6(4, 4)] + s[sym6(5, 5)];
    EACH (i, 21) s[i] = fmaf(shifting, hold.at[i], s[i]);
    EACH (axis, 6) s[sym6(axis, axis)] += DAMPING * (axis < 3 ? shifting : turning);

    Sym6 factors = blend(stiffness, 1.0f - fast_reciprocal(boost), sums.softening,
                         float(lane() + 1) * (1.0f / RUNGS));
    float fits = float(__popc(warp_ballot(factor(factors))));
    factors = blend(stiffness, 1.0f, sums.softening, fits * (1.0f / RUNGS));
    bool is_solved = factor(factors);
    step = solve(factors, sums.gradient * -1.0f);
    Vec3 shift = {step.at[0], step.at[1], step.at[2]}, turn = {step.at[3], step.at[4], step.at[5]};
    step_m = sqrtf(dot(shift, shift) + dot(turn, turn) * turning * fast_reciprocal(shifting));
    return is_solved && step_m < 1e30f;
}

// For a whole warp, of which only the first lane touches `descent`. `boost` is `boost_of` it.
DEVICE void advance(Descent& descent, float boost, const Sums& sums, const Plan& plan,
                    const Stage& stage) {
    Array<float, 6> step;
    float step_m, scale = 0.5f;
    bool is_stuck = !newton_step(sums, plan.hold, boost, step, step_m);
    if (lane() != 0) return;

    Progress progress = descent.progress;
    u32 stage_iterations = descent.stage_iterations + 1;
    if (stage_iterations == 1 || sums.score >= KEPT_SCORE * progress.score) {
        descent.accepted = progress.pose;
        progress.score = sums.score;
        if (is_stuck) step = {}, step_m = 0.0f;
        scale = fminf(stage.max_step_m * fast_reciprocal(step_m), 1.0f);
    } else {
        boost = fmaxf(0.5f * boost, 2.0f);
        step = descent.step, step_m = descent.step_m, is_stuck = false;
        progress.pose = descent.accepted;
    }
    step = step * scale, step_m *= scale;
    if (!is_stuck) progress.pose = stepped(progress.pose, step);
    progress.iterations += 1;

    bool is_settled = step_m < stage.tolerance_m;
    if (is_settled || stage_iterations >= stage.max_iterations) {
        progress.stage += 1;
        stage_iterations = 0;
    }
    progress.converged = progress.stage == plan.stage_count && is_settled && !is_stuck;
    if (progress.iterations >= plan.max_iterations) progress.stage = plan.stage_count;
    descent.progress = progress, descent.stage_iterations = stage_iterations;
    descent.step = step, descent.step_m = step_m, descent.boost = boost;
}

// Twin of src/cpu/score.rs: one point's share of the score and its derivatives.
#pragma once
#include "block.cuh"
#include "job.cuh"
#include "voxel.cuh"

// The sums over a point's neighbours of e, e v, e W and e v vᵀ, where v = W d.
struct Terms {
    float weight;
    Vec3 pull;
    Sym3 stiffness;
    Sym3 softening;
};

DEVICE Terms point_terms(const Level& level, Vec3 moved_m, Key origin, float sharpness) {
    Key home;
    Vec3 local_m;
    EACH (axis, 3) {
        float cell = floorf(moved_m.at[axis] * fast_reciprocal(level.size_m));
        local_m.at[axis] = fmaf(cell, -level.size_m, moved_m.at[axis]);
        home.at[axis] = i32(u32(index_of(cell)) + u32(origin.at[axis]));
    }
    // Seven reads at once, twice, and not fourteen in a row.
    Glimpse seen[NEIGHBOURS];
    Voxel voxels[NEIGHBOURS];
    u32 found = 0, unsure = 0;
    EACH (index, NEIGHBOURS) seen[index] = glimpse(level, beside(home, neighbour(index)));
    EACH (index, NEIGHBOURS) {
        Found answer = fetch(level, beside(home, neighbour(index)), seen[index], voxels[index]);
        found |= u32(answer == Found::yes) << index;
        unsure |= u32(answer == Found::perhaps) << index;
    }
    // Which look-ups are unsure depends on the order of the build, so they keep their turn in the
    // sums.
    if (unsure != 0) {
        EACH (index, NEIGHBOURS) {
            if (unsure >> index & 1)
                found |= u32(find(level, beside(home, neighbour(index)), voxels[index])) << index;
        }
    }
    Terms terms = {};
    EACH (index, NEIGHBOURS) {
        const Voxel& voxel = voxels[index];
        Vec3 d;
        EACH (axis, 3) {
            i32 offset = neighbour(index).at[axis];
            float corner_m =
                offset == 0 ? local_m.at[axis] : local_m.at[axis] - float(offset) * level.size_m;
            d.at[axis] = corner_m - voxel.mean_m.at[axis];
        }
        Vec3 v = times(voxel.precision, d);
        float exponent = dot(v, d) * (-0.5f * sharpness);
        // The CPU's cut, at 2^-30.
        float e = (found >> index & 1) && exponent > -20.794f ? fast_exp(exponent) : 0.0f;
        Vec3 pull = v * e;
        terms.weight += e;
        EACH (axis, 3) terms.pull.at[axis] += pull.at[axis];
        EACH (entry, 6) {
            terms.stiffness.at[entry] =
                fmaf(e, voxel.precision.at[entry], terms.stiffness.at[entry]);
            terms.softening.at[entry] =
                fmaf(pull.at[row_of(entry)], v.at[column_of(entry)], terms.softening.at[entry]);
        }
    }
    return terms;
}

DEVICE Sums lifted(const Terms& terms, Vec3 arm_m, float sharpness) {
    const float *pull = terms.pull.at, *arm = arm_m.at;
    Vec3 torque = cross(arm_m, terms.pull);
    Sums sums = {terms.weight,
                 {pull[0], pull[1], pull[2], torque.at[0], torque.at[1], torque.at[2]},
                 lift(terms.stiffness, arm_m),
                 lift(terms.softening * sharpness, arm_m)};
    // A turn moves a point along an arc, not a line.
    float along = dot(terms.pull, arm_m);
    EACH (entry, 6) {
        int a = row_of(entry), b = column_of(entry);
        float bend = a == b ? fmaf(-pull[a], arm[a], along)
                            : -0.5f * fmaf(pull[a], arm[b], pull[b] * arm[a]);
        sums.softening.at[sym6(3 + a, 3 + b)] += bend;
    }
    return sums;
}

// For a whole warp: adds its points' sums to `totals`, in a fixed order.
DEVICE void add_warp_sums(float* totals, bool has_point, Vec3 point_m, const LocalPose& pose,
                          const Stage& stage, const Level& level) {
    Terms terms = {};
    Vec3 arm_m = {};
    if (has_point) {
        Vec3 moved_m = arm_m = turned(matrix_of(pose), point_m);
        Key origin;
        EACH (axis, 3) {
            moved_m.at[axis] += pose.translation_m.at[axis];
            origin.at[axis] = pose.origin.at[axis] >> stage.level;
        }
        terms = point_terms(level, moved_m, origin, stage.sharpness);
    }
    Sums sums = lifted(terms, arm_m, stage.sharpness);
    float* values = (float*)&sums;
    static_assert(SUMS == 32 + 16 + 1, "the three groups below");
    float first = warp_total<32>(values), second = warp_total<16>(values + 32),
          last = warp_total<1>(values + 48);
    totals[lane()] += first;
    if (lane() <= 16) totals[32 + lane()] += lane() < 16 ? second : last;
}

// For a whole warp.
DEVICE void clear_warp_sums(float* totals) {
    totals[lane()] = 0.0f;
    if (lane() <= 16) totals[32 + lane()] = 0.0f;
}

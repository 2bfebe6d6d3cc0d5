// Twin of src/backend/cpu/evaluate.rs: the score, gradient and Hessian at a pose, a point a lane.
#pragma once
#include "block.cuh"
#include "newton.cuh"
#include "voxel.cuh"

// The sums over a point's voxels of e, e v, e W and e v vᵀ, where v = W d is the weighted residual.
struct Terms {
    float e;
    Vec3 ev;
    Sym3 ew;
    Sym3 evv;
};

DEVICE Terms point_terms(const DeviceLevel& level, Vec3 moved_m, Key origin, float d2) {
    Key home;
    Vec3 local_m;
    EACH (axis, 3) {
        float cell = floorf(moved_m.at[axis] * fast_reciprocal(level.size_m));
        local_m.at[axis] = fmaf(cell, -level.size_m, moved_m.at[axis]);
        home.at[axis] = i32(u32(index_of(cell)) + u32(origin.at[axis]));
    }
    // Two rounds of seven independent reads, and not fourteen dependent ones.
    BucketProbe probed[NEIGHBOURS];
    Voxel voxels[NEIGHBOURS];
    u32 found = 0, unsure = 0;
    EACH (index, int(NEIGHBOURS))
        probed[index] = probe_bucket(level, offset_key(home, neighbour(index)));
    EACH (index, int(NEIGHBOURS)) {
        Found answer =
            fetch(level, offset_key(home, neighbour(index)), probed[index], voxels[index]);
        found |= u32(answer == Found::yes) << index;
        unsure |= u32(answer == Found::perhaps) << index;
    }
    // Which look-ups are unsure depends on the order of the build, so they keep their turn in the
    // sums.
    if (unsure != 0) {
        EACH (index, int(NEIGHBOURS)) {
            if (unsure >> index & 1)
                found |= u32(find(level, offset_key(home, neighbour(index)), voxels[index]))
                         << index;
        }
    }
    Terms terms = {};
    EACH (index, int(NEIGHBOURS)) {
        const Voxel& voxel = voxels[index];
        Vec3 d;
        EACH (axis, 3) {
            i32 offset = neighbour(index).at[axis];
            float corner_m =
                offset == 0 ? local_m.at[axis] : local_m.at[axis] - float(offset) * level.size_m;
            d.at[axis] = corner_m - voxel.mean_m.at[axis];
        }
        Vec3 v = times(voxel.information, d);
        float exponent = dot(v, d) * (-0.5f * d2);
        float e = (found >> index & 1) && exponent > MIN_EXPONENT ? fast_exp(exponent) : 0.0f;
        Vec3 ev = v * e;
        terms.e += e;
        EACH (axis, 3) terms.ev.at[axis] += ev.at[axis];
        EACH (entry, 6) {
            terms.ew.at[entry] = fmaf(e, voxel.information.at[entry], terms.ew.at[entry]);
            terms.evv.at[entry] =
                fmaf(ev.at[row_of(entry)], v.at[column_of(entry)], terms.evv.at[entry]);
        }
    }
    return terms;
}

DEVICE Derivatives apply_jacobian(const Terms& terms, Vec3 rotated_m, float d2) {
    const float *ev = terms.ev.at, *rotated = rotated_m.at;
    Vec3 rotational_gradient = cross(rotated_m, terms.ev);
    Derivatives derivatives = {terms.e,
                               {ev[0], ev[1], ev[2], rotational_gradient.at[0],
                                rotational_gradient.at[1], rotational_gradient.at[2]},
                               jt_m_j(terms.ew, rotated_m),
                               jt_m_j(terms.evv * d2, rotated_m)};
    // The curvature term, -e dᵀ W ∂²x/∂ω².
    float along = dot(terms.ev, rotated_m);
    EACH (entry, 6) {
        int a = row_of(entry), b = column_of(entry);
        float curvature = a == b ? fmaf(-ev[a], rotated[a], along)
                                 : -0.5f * fmaf(ev[a], rotated[b], ev[b] * rotated[a]);
        derivatives.hessian_second_order.at[sym6(3 + a, 3 + b)] += curvature;
    }
    return derivatives;
}

// For a whole warp: adds its points' derivatives to `totals`, in a fixed order.
DEVICE void evaluate_warp(float* totals, bool has_point, Vec3 point_m, const LocalPose& pose,
                          const Stage& stage, const DeviceLevel& level) {
    Terms terms = {};
    Vec3 rotated_m = {};
    if (has_point) {
        Vec3 moved_m = rotated_m = rotate(rotation_matrix(pose), point_m);
        Key origin;
        EACH (axis, 3) {
            moved_m.at[axis] += pose.translation_m.at[axis];
            origin.at[axis] = pose.origin.at[axis] >> stage.level;
        }
        terms = point_terms(level, moved_m, origin, stage.d2);
    }
    Derivatives derivatives = apply_jacobian(terms, rotated_m, stage.d2);
    float* values = (float*)&derivatives;
    static_assert(DERIVATIVES == 32 + 16 + 1, "the three groups below");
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

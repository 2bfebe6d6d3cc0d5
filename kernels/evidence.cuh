// Twin of src/ndt/evidence.rs. A team of eight lanes examines one probe: they share out the eight
// children of its patch, its seven neighbours in the map, and the steps of its ray.
#pragma once
#include "block.cuh"
#include "job.cuh"
#include "sample.cuh"
#include "surface.cuh"
#include "voxel.cuh"

constexpr u32 PROBES = 1024;
constexpr float MIN_SCAN_BREADTH = 0.06f;
constexpr float MIN_MAP_BREADTH = 0.04f;
constexpr float THIN_IN_SCAN = 0.08f;
constexpr float THIN_IN_MAP = 0.1f;
constexpr float ACROSS_SQUARED = 6.25f;
constexpr float ALONG_SQUARED = 12.0f;
constexpr float NOISE_M = 0.03f;
constexpr float NOISE_RAD = 0.003f;
constexpr float MAX_ARM_CELLS = 8.0f;
constexpr u32 RAY_STEPS = 64;
constexpr u32 TEAM = 8;

struct Evidence {
    Sym6 support;
    Sym6 conflict;
    Sym6 unmapped;
    Sym6 pierced;
    float probes;
    float inliers;
    float residual_m2;
};
constexpr u32 EVIDENCE = sizeof(Evidence) / 4;

struct Probe {
    Vec3 point_m;
    Sym3 facing;
    float weight;
};

DEVICE u32 member() { return threadIdx.x % TEAM; }

// The team's votes, one bit a member.
DEVICE u32 team_ballot(bool vote) { return warp_ballot(vote) >> (lane() - member()) & 255; }

// Gives `probe` the surface of `patch`, if that has a normal. Integers keep its covariance exact.
DEVICE bool take_surface(const Patch& patch, float step_m, float size_m, Probe& probe) {
    const u32* moments = patch.moments;
    if (moments[0] < MIN_POINTS) return false;
    Sym3 covariance;
    float scale_m = step_m * fast_reciprocal(float(moments[0]));
    EACH (entry, 6) {
        u64 squares = u64(moments[0]) * moments[4 + entry];
        u64 means = u64(moments[1 + row_of(entry)]) * moments[1 + column_of(entry)];
        covariance.at[entry] = float(i64(squares - means)) * (scale_m * scale_m);
    }
    if (!is_spread(covariance, size_m)) return false;
    Surface surface = surface_of(precision_of(covariance));
    if (!(surface.breadth >= MIN_SCAN_BREADTH)) return false;
    probe.facing = surface.facing;
    probe.weight = crispness(surface, THIN_IN_SCAN * size_m);
    return true;
}

// For a whole warp.
DEVICE Probe make_probe(Vec3 point_m, const Patch* patches, float size_m) {
    Key key = place_of(point_m, size_m).key;
    u32 own_child = 0, shift[3];
    EACH (axis, 3) {
        u32 bit = member() >> axis & 1;
        own_child |= (key.at[axis] & 1) << axis;
        key.at[axis] = (key.at[axis] & ~1) | bit;
        shift[axis] = bit << SHAPE_BITS;
    }
    Patch child = {};
    for (u32 probe = 0, slot = slot_of(hash(key), PATCH_SLOTS); probe < PATCH_SLOTS; ++probe) {
        child = patches[slot];
        if (child.name == 0 || child.name == patch_name(key)) break;
        slot = next_slot(slot, PATCH_SLOTS);
    }
    Patch parent = child;
    EACH (axis, 3) parent.moments[1 + axis] += child.moments[0] * shift[axis];
    EACH (entry, 6) {
        int a = row_of(entry), b = column_of(entry);
        parent.moments[4 + entry] +=
            shift[a] * child.moments[1 + b] + shift[b] * parent.moments[1 + a];
    }
    EACH (bit, 3)
        EACH (i, 10) parent.moments[i] += warp_exchange(parent.moments[i], 1u << bit);

    // One member tries the probe's own cell while the others try the parent.
    Probe probe = {point_m, {}, 0.0f};
    bool is_own = member() == own_child;
    EACH (i, 10)
        if (!is_own) child.moments[i] = parent.moments[i];
    bool has_surface = take_surface(child, size_m / float(1 << SHAPE_BITS),
                                    is_own ? size_m : 2.0f * size_m, probe);
    u32 source = team_ballot(has_surface) >> own_child & 1 ? own_child : own_child ^ 1;
    EACH (entry, 6)
        probe.facing.at[entry] = warp_exchange(probe.facing.at[entry], member() ^ source);
    probe.weight = warp_exchange(probe.weight, member() ^ source);
    return probe;
}

// The cell of the point at `arm_m` from the sensor, and the point from that cell's corner.
DEVICE Key cell_at(const Level& level, const LocalPose& pose, Vec3 arm_m, Vec3& local_m) {
    Key key;
    EACH (axis, 3) {
        float moved_m = arm_m.at[axis] + pose.translation_m.at[axis];
        float cell = floorf(moved_m * fast_reciprocal(level.size_m));
        key.at[axis] = index_of(cell);
        local_m.at[axis] = moved_m - cell * level.size_m;
    }
    return beside(key, pose.origin);
}

// The voxel `step` from that cell, and the point from its mean.
DEVICE bool voxel_at(const Level& level, const LocalPose& pose, Vec3 arm_m, Key step,
                     Vec3& offset_m, Voxel& voxel) {
    if (!look_up(level, beside(cell_at(level, pose, arm_m, offset_m), step), voxel)) return false;
    EACH (axis, 3) offset_m.at[axis] -= float(step.at[axis]) * level.size_m + voxel.mean_m.at[axis];
    return true;
}

DEVICE bool is_pierced(const Level& level, const LocalPose& pose, Vec3 ray, float range_m, u32 step,
                       Sym3& facing) {
    float reached_m = 0.5f * level.size_m * float(step);
    Vec3 offset_m, closest_m;
    Voxel voxel;
    if (!voxel_at(level, pose, ray * reached_m, {}, offset_m, voxel)) return false;
    Vec3 pull = times(voxel.precision, ray);
    float onward_m = -dot(pull, offset_m) * fast_reciprocal(dot(pull, ray));
    EACH (axis, 3) closest_m.at[axis] = fmaf(onward_m, ray.at[axis], offset_m.at[axis]);
    if (dot(closest_m, times(voxel.precision, closest_m)) >= 1.5f) return false;
    Surface surface = surface_of(voxel.precision);
    float steepness = sqrtf(fabsf(dot(ray, times(surface.facing, ray))));
    float before_m = reached_m + onward_m, behind_m = range_m - reached_m - onward_m;
    facing = surface.facing;
    return crispness(surface, THIN_IN_SCAN * level.size_m) >= 1.0f && surface.breadth > 0.1f &&
           behind_m * steepness > 0.3f * level.size_m && before_m * steepness > 0.2f * level.size_m;
}

// The team's least `value`, and of equals the first member's: whether that is this one's.
DEVICE bool is_least(float value) {
    float least = value;
    EACH (bit, 3) least = fminf(least, warp_exchange(least, 1u << bit));
    return (team_ballot(value == least) & ((2u << member()) - 1)) == 1u << member();
}

// For a whole warp. Each team writes its probe's share into its own `evidence`, which is zero.
DEVICE void examine(bool is_probe, const Probe& probe, const LocalPose& pose, const Level& level,
                    Evidence& evidence) {
    constexpr float NOTHING = 1e38f;
    Rotation rotation = matrix_of(pose);
    Vec3 arm_m = turned(rotation, probe.point_m), offset_m;
    float range_m = sqrtf(dot(arm_m, arm_m));
    Vec3 cut_arm_m = arm_m * fminf(MAX_ARM_CELLS * level.size_m * fast_reciprocal(range_m), 1.0f);

    Voxel voxel;
    bool is_near = is_probe && member() < NEIGHBOURS &&
                   voxel_at(level, pose, arm_m, neighbour(member()), offset_m, voxel);
    float distance_squared = is_near ? dot(offset_m, times(voxel.precision, offset_m)) : NOTHING;
    bool is_outlier = is_least(distance_squared) && is_probe;
    if (is_outlier) {
        Sym3 facing;
        EACH (entry, 6) {
            facing.at[entry] =
                dot(rotation.at[row_of(entry)], times(probe.facing, rotation.at[column_of(entry)]));
        }
        Sym6* total = &evidence.unmapped;
        float weight = probe.weight;
        if (is_near) {
            Surface surface = surface_of(voxel.precision);
            float across_m2 = dot(offset_m, times(surface.facing, offset_m));
            float noise_m2 = NOISE_M * NOISE_M + (NOISE_RAD * range_m) * (NOISE_RAD * range_m);
            if (distance_squared - across_m2 * fast_reciprocal(surface.thickness_m2) <
                ALONG_SQUARED) {
                total = &evidence.conflict;
                if (across_m2 < ACROSS_SQUARED * (surface.thickness_m2 + noise_m2)) {
                    bool is_ring = surface.lies_flat && surface.breadth < MIN_MAP_BREADTH;
                    bool supports =
                        !is_ring && (probe.weight == 0.0f || inner(surface.facing, facing) >= 0.5f);
                    weight = supports ? crispness(surface, THIN_IN_MAP * level.size_m) : 0.0f;
                    total = &evidence.support, facing = surface.facing, is_outlier = false;
                    evidence.inliers = 1.0f, evidence.residual_m2 = weight * across_m2;
                }
            }
        }
        *total = lift(facing * weight, cut_arm_m);
        evidence.probes = 1.0f;
    }

    u32 steps =
        team_ballot(is_outlier) == 0 ? 0 : u32(fminf(2.0f * range_m / level.size_m, RAY_STEPS + 1));
    Vec3 ray = arm_m * fast_reciprocal(range_m);
    // Most of a ray is in the air. Its cells are glimpsed all at once, and few are looked at.
    u32 occupied = 0;
    EACH (turn, int(RAY_STEPS / TEAM)) {
        u32 step = 1 + member() + turn * TEAM;
        Glimpse seen = glimpse(
            level, cell_at(level, pose, ray * (0.5f * level.size_m * float(step)), offset_m));
        occupied |= u32(step < steps && (seen.number != 0 || seen.is_bucket_full)) << turn;
    }
    Sym3 facing = {};
    float first_step = NOTHING;
    for (; occupied != 0 && first_step == NOTHING; occupied &= occupied - 1) {
        u32 step = 1 + member() + __popc(~occupied & (occupied - 1)) * TEAM;
        if (is_pierced(level, pose, ray, range_m, step, facing)) first_step = float(step);
    }
    if (is_least(first_step) && first_step != NOTHING) evidence.pierced = lift(facing, cut_arm_m);
}

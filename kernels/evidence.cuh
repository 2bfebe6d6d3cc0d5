// Twin of src/ndt/evidence.rs. A team of eight lanes classifies one sample point. They
// share out the eight children of its patch, its seven voxels, and the steps of its ray.
#pragma once
#include "block.cuh"
#include "pose.cuh"
#include "scan.cuh"
#include "surface.cuh"
#include "voxel.cuh"

struct Evidence {
    Sym6 inliers;
    Sym6 outliers;
    Sym6 unmapped;
    Sym6 free_space_violations;
    float sample_count;
    float inlier_count;
    float residual_m2;
};
constexpr u32 EVIDENCE = sizeof(Evidence) / 4;

struct SamplePoint {
    Vec3 point_m;
    Sym3 normal_projector;
    float weight;
};

static_assert(TEAM == 8, "a parent patch has eight children");

DEVICE u32 member() { return threadIdx.x % TEAM; }

// The team's votes, one bit a member.
DEVICE u32 team_ballot(bool vote) { return warp_ballot(vote) >> (lane() - member()) & 255; }

// Gives `sample` the normal of `patch`, if it has one. Integers keep its covariance exact.
DEVICE bool take_normal(const Patch& patch, float quantum_m, float size_m, SamplePoint& sample) {
    const u32* moments = patch.moments;
    if (moments[0] < MIN_POINTS) return false;
    Sym3 covariance;
    float scale_m = quantum_m * fast_reciprocal(float(moments[0]));
    EACH (entry, 6) {
        u64 squares = u64(moments[0]) * moments[4 + entry];
        u64 means = u64(moments[1 + row_of(entry)]) * moments[1 + column_of(entry)];
        covariance.at[entry] = float(i64(squares - means)) * (scale_m * scale_m);
    }
    if (!is_spread(covariance, size_m)) return false;
    Surface surface = surface_of(information_of(covariance));
    if (!(surface.planarity >= MIN_SCAN_PLANARITY)) return false;
    sample.normal_projector = surface.normal_projector;
    sample.weight = thinness_weight(surface, THIN_IN_SCAN * size_m);
    return true;
}

// Normal estimation, as in src/backend/cpu/normals.rs. For a whole warp.
DEVICE SamplePoint estimate_normal(Vec3 point_m, const Patch* patches, float size_m) {
    Key key = patch_of(point_m, size_m).key;
    u32 own_child = 0, shift[3];
    EACH (axis, 3) {
        u32 bit = member() >> axis & 1;
        own_child |= (key.at[axis] & 1) << axis;
        key.at[axis] = (key.at[axis] & ~1) | bit;
        shift[axis] = bit << PATCH_BITS;
    }
    Patch child = {};
    for (u32 probe = 0, slot = slot_of(hash(key), PATCH_SLOTS); probe < PATCH_SLOTS; ++probe) {
        child = patches[slot];
        if (child.packed_key == 0 || child.packed_key == pack_key(key)) break;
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

    // One member tries the point's own patch while the others try the parent.
    SamplePoint sample = {point_m, {}, 0.0f};
    bool is_own = member() == own_child;
    EACH (i, 10)
        if (!is_own) child.moments[i] = parent.moments[i];
    bool has_normal = take_normal(child, size_m / float(1 << PATCH_BITS),
                                  is_own ? size_m : 2.0f * size_m, sample);
    u32 source = team_ballot(has_normal) >> own_child & 1 ? own_child : own_child ^ 1;
    EACH (entry, 6)
        sample.normal_projector.at[entry] =
            warp_exchange(sample.normal_projector.at[entry], member() ^ source);
    sample.weight = warp_exchange(sample.weight, member() ^ source);
    return sample;
}

// The cell of a rotated point, and the point from that cell's corner.
DEVICE Key cell_of(const DeviceLevel& level, const LocalPose& pose, Vec3 rotated_m, Vec3& local_m) {
    Key key;
    EACH (axis, 3) {
        float moved_m = rotated_m.at[axis] + pose.translation_m.at[axis];
        float cell = floorf(moved_m * fast_reciprocal(level.size_m));
        key.at[axis] = index_of(cell);
        local_m.at[axis] = moved_m - cell * level.size_m;
    }
    return offset_key(key, pose.origin);
}

// The voxel at `offset` from that cell, and the residual d.
DEVICE bool voxel_at(const DeviceLevel& level, const LocalPose& pose, Vec3 rotated_m, Key offset,
                     Vec3& residual_m, Voxel& voxel) {
    if (!look_up(level, offset_key(cell_of(level, pose, rotated_m, residual_m), offset), voxel))
        return false;
    EACH (axis, 3)
        residual_m.at[axis] -= float(offset.at[axis]) * level.size_m + voxel.mean_m.at[axis];
    return true;
}

// Whether the voxel at one `step` of the ray occludes it; if so, gives its normal projector.
DEVICE bool is_occluded(const DeviceLevel& level, const LocalPose& pose, Vec3 ray, float range_m,
                        u32 step, Sym3& normal_projector) {
    float reached_m = 0.5f * level.size_m * float(step);
    Vec3 residual_m, closest_m;
    Voxel voxel;
    if (!voxel_at(level, pose, ray * reached_m, {}, residual_m, voxel)) return false;
    Vec3 weighted_ray = times(voxel.information, ray);
    float onward_m = -dot(weighted_ray, residual_m) * fast_reciprocal(dot(weighted_ray, ray));
    EACH (axis, 3) closest_m.at[axis] = fmaf(onward_m, ray.at[axis], residual_m.at[axis]);
    if (dot(closest_m, times(voxel.information, closest_m)) >= RAY_GATE) return false;
    Surface surface = surface_of(voxel.information);
    float cos_incidence = sqrtf(fabsf(dot(ray, times(surface.normal_projector, ray))));
    float before_m = reached_m + onward_m, behind_m = range_m - reached_m - onward_m;
    normal_projector = surface.normal_projector;
    return thinness_weight(surface, THIN_IN_SCAN * level.size_m) >= 1.0f &&
           surface.planarity > MIN_OCCLUDER_PLANARITY &&
           behind_m * cos_incidence > POINT_CLEARANCE_CELLS * level.size_m &&
           before_m * cos_incidence > SENSOR_CLEARANCE_CELLS * level.size_m;
}

// Argmin over the team: whether this member has the least `value`. The first wins a tie.
DEVICE bool is_least(float value) {
    float least = value;
    EACH (bit, 3) least = fminf(least, warp_exchange(least, 1u << bit));
    return (team_ballot(value == least) & ((2u << member()) - 1)) == 1u << member();
}

// For a whole warp. Each team writes its point's terms into its own `evidence`, which is zero.
DEVICE void classify(bool has_sample, const SamplePoint& sample, const LocalPose& pose,
                     const DeviceLevel& level, Evidence& evidence) {
    constexpr float NOTHING = 1e38f;
    Rotation rotation = rotation_matrix(pose);
    Vec3 rotated_m = rotate(rotation, sample.point_m), residual_m;
    float range_m = sqrtf(dot(rotated_m, rotated_m));
    Vec3 lever_arm_m =
        rotated_m * fminf(MAX_LEVER_ARM_CELLS * level.size_m * fast_reciprocal(range_m), 1.0f);

    Voxel voxel;
    bool is_near = has_sample && member() < NEIGHBOURS &&
                   voxel_at(level, pose, rotated_m, neighbour(member()), residual_m, voxel);
    float mahalanobis_squared =
        is_near ? dot(residual_m, times(voxel.information, residual_m)) : NOTHING;
    bool casts_ray = is_least(mahalanobis_squared) && has_sample;
    if (casts_ray) {
        Sym3 normal_projector;
        EACH (entry, 6) {
            normal_projector.at[entry] =
                dot(rotation.at[row_of(entry)],
                    times(sample.normal_projector, rotation.at[column_of(entry)]));
        }
        Sym6* total = &evidence.unmapped;
        float weight = sample.weight;
        if (is_near) {
            Surface surface = surface_of(voxel.information);
            float distance_m2 = dot(residual_m, times(surface.normal_projector, residual_m));
            float noise_m2 = NOISE_M * NOISE_M + (NOISE_RAD * range_m) * (NOISE_RAD * range_m);
            if (mahalanobis_squared - distance_m2 * fast_reciprocal(surface.thickness_m2) <
                TANGENT_GATE) {
                total = &evidence.outliers;
                if (distance_m2 < NORMAL_GATE * (surface.thickness_m2 + noise_m2)) {
                    bool is_ring = surface.is_horizontal && surface.planarity < MIN_MAP_PLANARITY;
                    bool counts = !is_ring && (sample.weight == 0.0f ||
                                               inner(surface.normal_projector, normal_projector) >=
                                                   MIN_NORMAL_AGREEMENT);
                    weight = counts ? thinness_weight(surface, THIN_IN_MAP * level.size_m) : 0.0f;
                    total = &evidence.inliers, normal_projector = surface.normal_projector,
                    casts_ray = false;
                    evidence.inlier_count = 1.0f, evidence.residual_m2 = weight * distance_m2;
                }
            }
        }
        *total = jt_m_j(normal_projector * weight, lever_arm_m);
        evidence.sample_count = 1.0f;
    }

    u32 steps =
        team_ballot(casts_ray) == 0 ? 0 : u32(fminf(2.0f * range_m / level.size_m, RAY_STEPS + 1));
    Vec3 ray = rotated_m * fast_reciprocal(range_m);
    // Most of a ray is in empty cells. All its buckets are read at once, and few voxels are
    // fetched.
    u32 occupied = 0;
    EACH (round, int(RAY_STEPS / TEAM)) {
        u32 step = 1 + member() + round * TEAM;
        BucketProbe probed = probe_bucket(
            level, cell_of(level, pose, ray * (0.5f * level.size_m * float(step)), residual_m));
        occupied |= u32(step < steps && (probed.number != 0 || probed.is_bucket_full)) << round;
    }
    Sym3 normal_projector = {};
    float first_step = NOTHING;
    for (; occupied != 0 && first_step == NOTHING; occupied &= occupied - 1) {
        u32 step = 1 + member() + __popc(~occupied & (occupied - 1)) * TEAM;
        if (is_occluded(level, pose, ray, range_m, step, normal_projector))
            first_step = float(step);
    }
    if (is_least(first_step) && first_step != NOTHING)
        evidence.free_space_violations = jt_m_j(normal_projector, lever_arm_m);
}

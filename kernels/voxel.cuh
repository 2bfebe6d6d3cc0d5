// Twin of src/ndt/voxel.rs, and the index of one level's voxels.
#pragma once
#include "cell.cuh"

constexpr u32 MIN_POINTS = 6;
constexpr float THICKENING = 0.007f;
constexpr float MIN_SPREAD = 0.01f;
constexpr int NEIGHBOURS = 7;

DEVICE Key neighbour(u32 index) {
    i32 sign = index & 1 ? -1 : 1;
    u32 axis = (index + 1) / 2;
    return {axis == 1 ? sign : 0, axis == 2 ? sign : 0, axis == 3 ? sign : 0};
}

struct alignas(16) Voxel {
    Key key;
    Vec3 mean_m;
    Sym3 precision;
};

DEVICE bool is_spread(const Sym3& covariance, float size_m) {
    float least_m = MIN_SPREAD * size_m;
    return trace(covariance) > least_m * least_m;
}

DEVICE Sym3 precision_of(Sym3 covariance) {
    float* c = covariance.at;
    float added = THICKENING * sqrtf(inner(covariance, covariance));
    c[0] += added, c[3] += added, c[5] += added;
    Sym3 cofactors = adjugate(covariance);
    float determinant = c[0] * cofactors.at[0] + c[1] * cofactors.at[1] + c[2] * cofactors.at[2];
    return cofactors * (1.0f / determinant);
}

// The only doubles in the kernels: a few for each cell of the map, once.
DEVICE bool make_voxel(const Cell& cell, double step_m, float size_m, Voxel& voxel) {
    if (cell.count < MIN_POINTS) return false;
    double share = 1.0 / double(cell.count), mean[3];
    Sym3 covariance;
    EACH(axis, 3) {
        mean[axis] = double(cell.sum[axis]) * share;
        voxel.mean_m.at[axis] = float((mean[axis] + 0.5) * step_m);
    }
    EACH(entry, 6) {
        double centred = double(cell.products[entry]) * share - mean[row_of(entry)] * mean[column_of(entry)];
        covariance.at[entry] = float(centred * (step_m * step_m));
    }
    voxel.key = cell.key;
    voxel.precision = precision_of(covariance);
    return is_spread(covariance, size_m);
}

// A slot holds eight bits of a voxel's hash above its number plus one; zero marks a free slot.
// There are more slots than voxels, so a probe meets a free one before it has gone round.
struct Level {
    Voxel* voxels;
    u32* slots;
    u32 slot_count;
    float size_m;
};
constexpr u32 NUMBER_BITS = 24;

DEVICE void index_voxel(const Level& level, Key key, u32 number) {
    u32 mixed = hash(key), slot = slot_of(mixed, level.slot_count);
    for (u32 probe = 0; probe < level.slot_count; ++probe) {
        if (atomicCAS(level.slots + slot, 0u, mixed << NUMBER_BITS | (number + 1)) == 0) return;
        slot = next_slot(slot, level.slot_count);
    }
}

// A look-up in two steps, so that a thread can have several first reads under way at once.
struct Lookup {
    u32 slot;
    u32 word;
    u32 tag;
};

DEVICE Lookup begin_lookup(const Level& level, Key key) {
    u32 mixed = hash(key), slot = slot_of(mixed, level.slot_count);
    return {slot, level.slots[slot], mixed << NUMBER_BITS};
}

DEVICE bool end_lookup(const Level& level, Key key, Lookup at, Voxel& voxel) {
    for (u32 probe = 0; at.word != 0 && probe < level.slot_count; ++probe) {
        u32 number = at.word ^ at.tag;
        if (number >> NUMBER_BITS == 0) {
            voxel = level.voxels[number - 1];
            if (voxel.key == key) return true;
        }
        at.slot = next_slot(at.slot, level.slot_count);
        at.word = level.slots[at.slot];
    }
    return false;
}

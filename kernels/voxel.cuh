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
    EACH (axis, 3) {
        mean[axis] = double(cell.sum[axis]) * share;
        voxel.mean_m.at[axis] = float((mean[axis] + 0.5) * step_m);
    }
    EACH (entry, 6) {
        double centred =
            double(cell.products[entry]) * share - mean[row_of(entry)] * mean[column_of(entry)];
        covariance.at[entry] = float(centred * (step_m * step_m));
    }
    voxel.key = cell.key;
    voxel.precision = precision_of(covariance);
    return is_spread(covariance, size_m);
}

// A slot holds eight bits of a voxel's hash above its number plus one; zero marks a free slot.
// One read fetches a bucket, which nearly always settles a look-up: a warp is as slow as its
// unluckiest lane. There are more slots than voxels, so a probe meets a free one in the end.
struct alignas(16) Bucket {
    u32 slots[4];
};
constexpr u32 NUMBER_BITS = 24;

struct Level {
    Voxel* voxels;
    Bucket* buckets;
    u32 slot_count;
    float size_m;
};

DEVICE void index_voxel(const Level& level, Key key, u32 number) {
    u32 mixed = hash(key), count = level.slot_count / 4, at = slot_of(mixed, count);
    for (u32 probe = 0; probe < count; ++probe, at = next_slot(at, count)) {
        for (u32& slot : level.buckets[at].slots) {
            if (atomicCAS(&slot, 0u, mixed << NUMBER_BITS | (number + 1)) == 0) return;
        }
    }
}

// The first step of a look-up. It has no branch, so several can be under way at once.
struct Glimpse {
    // Of a voxel that is probably the one, plus one; or zero.
    u32 number;
    bool is_bucket_full;
};

DEVICE Glimpse glimpse(const Level& level, Key key) {
    u32 mixed = hash(key), least_word = ~0u;
    Bucket bucket = level.buckets[slot_of(mixed, level.slot_count / 4)];
    // Only a slot with the right hash comes out small, and a free one wraps round.
    EACH (i, 4) least_word = least(least_word, (bucket.slots[i] ^ mixed << NUMBER_BITS) - 1);
    return {least_word < (1u << NUMBER_BITS) - 1 ? least_word + 1 : 0, bucket.slots[3] != 0};
}

DEVICE bool find(const Level& level, Key key, Voxel& voxel) {
    u32 mixed = hash(key), count = level.slot_count / 4, slot = 4 * slot_of(mixed, count);
    for (u32 probe = 0; probe < 4 * count; ++probe, slot = next_slot(slot, 4 * count)) {
        u32 word = ((const u32*)level.buckets)[slot], number = word ^ mixed << NUMBER_BITS;
        if (word == 0) return false;
        if (number >> NUMBER_BITS != 0) continue;
        voxel = level.voxels[number - 1];
        if (voxel.key == key) return true;
    }
    return false;
}

enum class Found { yes, no, perhaps };

// The second step. After `perhaps`, only `find` can tell.
DEVICE Found fetch(const Level& level, Key key, Glimpse seen, Voxel& voxel) {
    voxel = {};
    if (seen.number != 0) voxel = level.voxels[seen.number - 1];
    if (seen.number != 0 && voxel.key == key) return Found::yes;
    return seen.number != 0 || seen.is_bucket_full ? Found::perhaps : Found::no;
}

DEVICE bool look_up(const Level& level, Key key, Voxel& voxel) {
    Found found = fetch(level, key, glimpse(level, key), voxel);
    return found == Found::yes || (found == Found::perhaps && find(level, key, voxel));
}

// Twin of src/ndt/voxel.rs, and the hash table of one level's voxels.
#pragma once
#include "cell.cuh"

// NEIGHBOUR_OFFSETS of src/ndt/neighbourhood.rs.
DEVICE Key neighbour(u32 index) {
    i32 sign = index & 1 ? -1 : 1;
    u32 axis = (index + 1) / 2;
    return {axis == 1 ? sign : 0, axis == 2 ? sign : 0, axis == 3 ? sign : 0};
}

struct alignas(16) Voxel {
    Key key;
    Vec3 mean_m;
    Sym3 information;
};

DEVICE bool is_spread(const Sym3& covariance, float size_m) {
    float least_m = MIN_SPREAD * size_m;
    return trace(covariance) > least_m * least_m;
}

DEVICE Sym3 information_of(Sym3 covariance) {
    float* c = covariance.at;
    float added = COVARIANCE_REGULARIZATION * sqrtf(inner(covariance, covariance));
    c[0] += added, c[3] += added, c[5] += added;
    Sym3 cofactors = adjugate(covariance);
    float determinant = c[0] * cofactors.at[0] + c[1] * cofactors.at[1] + c[2] * cofactors.at[2];
    return cofactors * (1.0f / determinant);
}

// The only doubles in the kernels: a few for each cell of the map, once.
DEVICE bool make_voxel(const Cell& cell, double quantum_m, float size_m, Voxel& voxel) {
    if (cell.count < MIN_POINTS) return false;
    double per_point = 1.0 / double(cell.count), mean[3];
    Sym3 covariance;
    EACH (axis, 3) {
        mean[axis] = double(cell.sum[axis]) * per_point;
        voxel.mean_m.at[axis] = float((mean[axis] + 0.5) * quantum_m);
    }
    EACH (entry, 6) {
        double centred =
            double(cell.products[entry]) * per_point - mean[row_of(entry)] * mean[column_of(entry)];
        covariance.at[entry] = float(centred * (quantum_m * quantum_m));
    }
    voxel.key = cell.key;
    voxel.information = information_of(covariance);
    return is_spread(covariance, size_m);
}

// A slot holds eight bits of a voxel's hash above its number plus one; zero marks a free slot.
// One read fetches a bucket, which nearly always decides a look-up: a warp is as slow as its
// slowest lane. There are more slots than voxels, so a probe meets a free one in the end.
struct alignas(16) Bucket {
    u32 slots[BUCKET_SLOTS];
};

struct DeviceLevel {
    Voxel* voxels;
    Bucket* buckets;
    u32 slot_count;
    float size_m;
};

DEVICE void insert_voxel(const DeviceLevel& level, Key key, u32 number) {
    u32 mixed = hash(key), count = level.slot_count / BUCKET_SLOTS, at = slot_of(mixed, count);
    for (u32 probe = 0; probe < count; ++probe, at = next_slot(at, count)) {
        for (u32& slot : level.buckets[at].slots) {
            if (atomicCAS(&slot, 0u, mixed << NUMBER_BITS | (number + 1)) == 0) return;
        }
    }
}

// The first step of a look-up: one read of the home bucket. It has no branch, so several can be in
// flight at once.
struct BucketProbe {
    // Of a voxel that is probably the one, plus one; or zero.
    u32 number;
    bool is_bucket_full;
};

DEVICE BucketProbe probe_bucket(const DeviceLevel& level, Key key) {
    u32 mixed = hash(key), least_word = ~0u;
    Bucket bucket = level.buckets[slot_of(mixed, level.slot_count / BUCKET_SLOTS)];
    // Only a slot with the right hash comes out small, and a free one wraps round.
    EACH (i, int(BUCKET_SLOTS))
        least_word = least(least_word, (bucket.slots[i] ^ mixed << NUMBER_BITS) - 1);
    return {least_word < (1u << NUMBER_BITS) - 1 ? least_word + 1 : 0,
            bucket.slots[BUCKET_SLOTS - 1] != 0};
}

DEVICE bool find(const DeviceLevel& level, Key key, Voxel& voxel) {
    u32 mixed = hash(key), count = level.slot_count / BUCKET_SLOTS,
        slot = BUCKET_SLOTS * slot_of(mixed, count);
    for (u32 probe = 0; probe < BUCKET_SLOTS * count;
         ++probe, slot = next_slot(slot, BUCKET_SLOTS * count)) {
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
DEVICE Found fetch(const DeviceLevel& level, Key key, BucketProbe probed, Voxel& voxel) {
    voxel = {};
    if (probed.number != 0) voxel = level.voxels[probed.number - 1];
    if (probed.number != 0 && voxel.key == key) return Found::yes;
    return probed.number != 0 || probed.is_bucket_full ? Found::perhaps : Found::no;
}

DEVICE bool look_up(const DeviceLevel& level, Key key, Voxel& voxel) {
    Found found = fetch(level, key, probe_bucket(level, key), voxel);
    return found == Found::yes || (found == Found::perhaps && find(level, key, voxel));
}

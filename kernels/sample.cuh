// Twin of src/ndt/sample.rs, and a scan as the device holds it.
#pragma once
#include "cell.cuh"

constexpr u32 ROW_BITS = 24;
constexpr float MAX_RANGE_M = 10000.0f;
constexpr u32 SHAPE_POINTS = 8192;
constexpr u32 SHAPE_BITS = 8;
// Twice the most cells, so a probe meets a free slot before it has gone round.
constexpr u32 PATCH_SLOTS = 2 * SHAPE_POINTS;

DEVICE bool is_usable(Vec3 point_m) {
    float x = fabsf(point_m.at[0]), y = fabsf(point_m.at[1]), z = fabsf(point_m.at[2]);
    return x < MAX_RANGE_M && y < MAX_RANGE_M && z < MAX_RANGE_M && x + y + z > 0.0f;
}

DEVICE u32 pick(u32 index, u32 wanted, u32 available) {
    if (available <= wanted) return index;
    u64 scatter = u64(hash({i32(index), 1, 1})) * available >> 32;
    return u32((u64(index) * available + scatter) / wanted);
}

struct alignas(16) Row {
    Vec3 point_m;
    // The slot of the row's leaf, or UNUSABLE.
    u32 leaf_slot;
};
constexpr u32 UNUSABLE = ~0u;

// The moments of the scan's own points in one cell of the scan's frame.
struct alignas(16) Patch {
    // Never zero.
    u32 name;
    // The count, three sums and six products.
    u32 moments[10];
};

struct Place {
    Key key;
    Array<u32, 3> local;
};

DEVICE Place place_of(Vec3 point_m, float size_m) {
    Place place;
    EACH (axis, 3) {
        i32 step = i32(floorf(point_m.at[axis] * (float(1 << SHAPE_BITS) / size_m)));
        place.key.at[axis] = step >> SHAPE_BITS & 1023;
        place.local.at[axis] = step & ((1 << SHAPE_BITS) - 1);
    }
    return place;
}

DEVICE u32 patch_name(Key key) { return 1u << 30 | key.at[0] << 20 | key.at[1] << 10 | key.at[2]; }

struct Scan {
    Row* rows;
    Row* thinned;
    u32* thinned_count;
    Patch* patches;
    u32 row_count;
    // Whether the last stage uses every row instead of the thinned ones.
    u32 keep_all;
};

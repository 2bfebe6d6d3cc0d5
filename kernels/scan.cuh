// Twin of src/ndt/scan.rs, and a scan as the device holds it.
#pragma once
#include "cell.cuh"

DEVICE bool is_usable(Vec3 point_m) {
    float x = fabsf(point_m.at[0]), y = fabsf(point_m.at[1]), z = fabsf(point_m.at[2]);
    return x < MAX_RANGE_M && y < MAX_RANGE_M && z < MAX_RANGE_M && x + y + z > 0.0f;
}

DEVICE u32 sample_index(u32 index, u32 wanted, u32 available) {
    if (available <= wanted) return index;
    u64 jitter = u64(hash({i32(index), 1, 1})) * available >> 32;
    return u32((u64(index) * available + jitter) / wanted);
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
    u32 packed_key;
    // The count, three sums and six products.
    u32 moments[10];
};
static_assert(sizeof(Patch) == PATCH_BYTES, "the host allocates them");

// A point's patch, and its quantized place inside.
struct PatchPlace {
    Key key;
    Array<u32, 3> local;
};

DEVICE PatchPlace patch_of(Vec3 point_m, float size_m) {
    PatchPlace place;
    EACH (axis, 3) {
        i32 quantized = i32(floorf(point_m.at[axis] * (float(1 << PATCH_BITS) / size_m)));
        place.key.at[axis] = quantized >> PATCH_BITS & ((1 << PATCH_INDEX_BITS) - 1);
        place.local.at[axis] = quantized & ((1 << PATCH_BITS) - 1);
    }
    return place;
}

DEVICE u32 pack_key(Key key) {
    constexpr u32 BITS = PATCH_INDEX_BITS;
    return 1u << 3 * BITS | key.at[0] << 2 * BITS | key.at[1] << BITS | key.at[2];
}

struct DeviceScan {
    Row* rows;
    Row* downsampled;
    u32* downsampled_count;
    Patch* patches;
    u32 row_count;
    // Whether a stage on all points uses every row, and not the downsampled ones.
    u32 keep_all;
};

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
    // The slot of the row's leaf, or one of the marks below.
    u32 leaf_slot;
};
constexpr u32 UNUSABLE = ~0u, SKIPPED = UNUSABLE - 1;

// Twin of src/ndt/density.rs.
struct RayThinning {
    float near;
    float per_m2;
};

DEVICE bool keeps(RayThinning thinning, u32 row, Vec3 point_m) {
    float lot = float(hash({i32(row), 0, 0}) / LOTS);
    return lot < thinning.near || lot < thinning.per_m2 * dot(point_m, point_m);
}

struct DeviceScan {
    Row* rows;
    Row* downsampled;
    u32* downsampled_count;
    u32 row_count;
    // Whether a stage on all points uses every row, and not the downsampled ones.
    u32 keep_all;
};

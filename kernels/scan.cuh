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
    // Rounded as on the host, which thins a large scan before it copies it.
    float x = point_m.at[0], y = point_m.at[1], z = point_m.at[2];
    return lot < thinning.near || lot < thinning.per_m2 * (x * x + y * y + z * z);
}

// Records in the device's memory that start with x, y and z, as floats or doubles.
struct CallersPoints {
    const char* records;
    u64 stride;
    u64 scalar_bytes;
};
typedef Array<double, 3> Point;

DEVICE Point point_at(const CallersPoints& points, u32 row) {
    const char* record = points.records + row * points.stride;
    Point point_m;
    EACH (axis, 3) {
        point_m.at[axis] = points.scalar_bytes == 8 ? ((const double*)record)[axis]
                                                    : double(((const float*)record)[axis]);
    }
    return point_m;
}

// From the pivot. A driver's 0,0,0 stays that.
DEVICE Vec3 measured(Point point_m, Point pivot_m) {
    Vec3 local_m = {};
    if (point_m.at[0] == 0.0 && point_m.at[1] == 0.0 && point_m.at[2] == 0.0) return local_m;
    EACH (axis, 3) local_m.at[axis] = float(point_m.at[axis] - pivot_m.at[axis]);
    return local_m;
}

struct DeviceScan {
    Row* rows;
    Row* downsampled;
    u32* downsampled_count;
    u32 row_count;
    // Whether a stage on all points uses every row, and not the downsampled ones.
    u32 keep_all;
};

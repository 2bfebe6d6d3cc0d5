// Twin of src/ndt/pose.rs: a pose in SE(3).
#pragma once
#include "cell.cuh"

struct LocalPose {
    Key origin;
    Vec3 translation_m;
    float rotation[4];
};

typedef Array<Vec3, 3> Rotation;

DEVICE Rotation rotation_matrix(const LocalPose& pose) {
    float x = pose.rotation[0], y = pose.rotation[1], z = pose.rotation[2], w = pose.rotation[3];
    return {{{1.0f - 2.0f * (y * y + z * z), 2.0f * (x * y - z * w), 2.0f * (x * z + y * w)},
             {2.0f * (x * y + z * w), 1.0f - 2.0f * (x * x + z * z), 2.0f * (y * z - x * w)},
             {2.0f * (x * z - y * w), 2.0f * (y * z + x * w), 1.0f - 2.0f * (x * x + y * y)}}};
}

DEVICE Vec3 rotate(const Rotation& rotation, Vec3 v) {
    return {dot(rotation.at[0], v), dot(rotation.at[1], v), dot(rotation.at[2], v)};
}

// A floored coordinate as a cell index. NaN and huge values are clamped to one beyond any map.
DEVICE i32 index_of(float cell) { return i32(fminf(fmaxf(cell, -1e9f), 1e9f)); }

// T ⊞ ξ.
DEVICE LocalPose boxplus(LocalPose pose, const Array<float, 6>& increment) {
    float x = pose.rotation[0], y = pose.rotation[1], z = pose.rotation[2], w = pose.rotation[3];
    float a = 0.5f * increment.at[3], b = 0.5f * increment.at[4], c = 0.5f * increment.at[5];
    float q[4] = {x + a * w + b * z - c * y, y + b * w + c * x - a * z, z + c * w + a * y - b * x,
                  w - a * x - b * y - c * z};
    float scale = fast_rsqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3]);
    EACH (part, 4) pose.rotation[part] = q[part] * scale;
    EACH (axis, 3) pose.translation_m.at[axis] += increment.at[axis];
    return pose;
}

// Twin of src/ndt/job.rs.
#pragma once
#include "cell.cuh"

constexpr int MAX_STAGES = LEVELS + 1;
constexpr u32 ALL_POINTS = ~0u;

struct Stage {
    u32 level;
    u32 points;
    u32 max_iterations;
    float tolerance_m;
    float max_step_m;
    float sharpness;
};

struct Plan {
    Stage stages[MAX_STAGES];
    u32 stage_count;
    u32 max_iterations;
    u32 judge;
    Sym6 hold;
};

struct LocalPose {
    Key origin;
    Vec3 translation_m;
    float rotation[4];
};

typedef Array<Vec3, 3> Rotation;

DEVICE Rotation matrix_of(const LocalPose& pose) {
    float x = pose.rotation[0], y = pose.rotation[1], z = pose.rotation[2], w = pose.rotation[3];
    return {{{1.0f - 2.0f * (y * y + z * z), 2.0f * (x * y - z * w), 2.0f * (x * z + y * w)},
             {2.0f * (x * y + z * w), 1.0f - 2.0f * (x * x + z * z), 2.0f * (y * z - x * w)},
             {2.0f * (x * z - y * w), 2.0f * (y * z + x * w), 1.0f - 2.0f * (x * x + y * y)}}};
}

DEVICE Vec3 turned(const Rotation& rotation, Vec3 v) {
    return {dot(rotation.at[0], v), dot(rotation.at[1], v), dot(rotation.at[2], v)};
}

// A floor as an index. What is far off any map, or NaN, gets one that is too.
DEVICE i32 index_of(float cell) { return i32(fminf(fmaxf(cell, -1e9f), 1e9f)); }

DEVICE LocalPose stepped(LocalPose pose, const Array<float, 6>& step) {
    float x = pose.rotation[0], y = pose.rotation[1], z = pose.rotation[2], w = pose.rotation[3];
    float a = 0.5f * step.at[3], b = 0.5f * step.at[4], c = 0.5f * step.at[5];
    float q[4] = {x + a * w + b * z - c * y, y + b * w + c * x - a * z, z + c * w + a * y - b * x,
                  w - a * x - b * y - c * z};
    float scale = fast_rsqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3]);
    EACH (part, 4) pose.rotation[part] = q[part] * scale;
    EACH (axis, 3) pose.translation_m.at[axis] += step.at[axis];
    return pose;
}

struct Sums {
    float score;
    Array<float, 6> gradient;
    Sym6 stiffness;
    Sym6 softening;
};
constexpr u32 SUMS = sizeof(Sums) / 4;

struct Progress {
    LocalPose pose;
    float score;
    u32 iterations;
    u32 converged;
    u32 stage;
};

// Twin of src/ndt/correspondence.rs.
#pragma once
#include "voxel.cuh"

// One lane of Rust's `Correspondences`.
struct Correspondence {
    Vec3 rotated_m;
    Vec3 normal;
    float distance_m;
    float thickness_m2;
    float overhang;
};
constexpr u32 FIELDS = sizeof(Correspondence) / 4;

struct Patch {
    Vec3 normal;
    float distance;
    float thickness;
    float overhang;
};

// nᵀx > level.
struct HalfSpace {
    Vec3 towards;
    float level;
};

DEVICE Sym3 squared(const Sym3& m) {
    float xx = m.at[0], xy = m.at[1], xz = m.at[2], yy = m.at[3], yz = m.at[4], zz = m.at[5];
    Vec3 x = {xx, xy, xz}, y = {xy, yy, yz}, z = {xz, yz, zz};
    Sym3 square = {dot(x, x), dot(x, y), dot(x, z), dot(y, y), dot(y, z), dot(z, z)};
    return square * fast_reciprocal(trace(square));
}

DEVICE Vec3 normal_of(const Sym3& information) {
    Sym3 projector = squared(squared(information));
    const float* m = projector.at;
    Vec3 column = m[0] >= m[3] ? Vec3{m[0], m[1], m[2]} : Vec3{m[1], m[3], m[4]};
    if (fmaxf(m[0], m[3]) < m[5]) column = {m[2], m[4], m[5]};
    column = times(projector, column);
    return column * fast_rsqrt(dot(column, column));
}

// False for a level line.
DEVICE bool make_patch(Vec3 offset, Sym3 covariance, bool is_flat, Patch& patch) {
    float* c = covariance.at;
    if (is_flat) c[2] = c[4] = 0.0f, c[5] = c[0] + c[3];
    Sym3 unit = covariance * fast_reciprocal(trace(covariance));
    Sym3 information = information_of(covariance);
    patch.normal = normal_of(information);
    patch.distance = dot(patch.normal, offset);
    EACH (axis, 3) offset.at[axis] -= patch.distance * patch.normal.at[axis];
    patch.thickness = fmaxf(dot(patch.normal, times(covariance, patch.normal)), 0.0f);
    patch.overhang = dot(offset, times(information, offset));
    return trace(adjugate(unit)) >= MIN_PLANARITY || unit.at[5] >= 0.5f;
}

DEVICE HalfSpace near_side(const Patch& patch, Vec3 probe, Vec3 ray) {
    float sign = dot(patch.normal, ray) > 0.0f ? -1.0f : 1.0f;
    return {patch.normal * sign, sign * (dot(patch.normal, probe) - patch.distance)};
}

DEVICE bool is_face_of(const Patch& face, const Patch& both) {
    return face.thickness < FACE_THICKNESS * both.thickness &&
           fabsf(dot(face.normal, both.normal)) > FACE_COSINE && face.overhang < FACE_OVERHANG;
}

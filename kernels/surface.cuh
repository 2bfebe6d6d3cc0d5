// Twin of src/ndt/surface.rs.
#pragma once
#include "symmetric.cuh"

struct Surface {
    Sym3 normal_projector;
    float thickness_m2;
    float planarity;
    bool is_horizontal;
};

DEVICE Sym3 squared(const Sym3& m) {
    float xx = m.at[0], xy = m.at[1], xz = m.at[2], yy = m.at[3], yz = m.at[4], zz = m.at[5];
    Vec3 x = {xx, xy, xz}, y = {xy, yy, yz}, z = {xz, yz, zz};
    Sym3 square = {dot(x, x), dot(x, y), dot(x, z), dot(y, y), dot(y, z), dot(z, z)};
    return square * fast_reciprocal(trace(square));
}

DEVICE Surface surface_of(const Sym3& information) {
    Sym3 normal_projector = squared(squared(information)), covariance = adjugate(information);
    covariance = covariance * fast_reciprocal(trace(covariance));
    return {normal_projector, fast_reciprocal(inner(normal_projector, information)),
            trace(adjugate(covariance)), covariance.at[5] < 0.5f};
}

DEVICE float thinness_weight(const Surface& surface, float thin_m) {
    return fminf(thin_m * thin_m * fast_reciprocal(surface.thickness_m2), 1.0f);
}

// Twin of src/ndt/symmetric.rs: small vectors, and symmetric matrices packed by rows.
#pragma once
#include "constants.cuh"

template <class T, int N>
struct Array {
    T at[N];
};
typedef Array<float, 3> Vec3;
typedef Array<float, 6> Sym3;
typedef Array<float, 21> Sym6;

#define EACH(index, count) UNROLL for (int index = 0; index < (count); ++index)

DEVICE constexpr int sym6(int row, int column) { return row * (11 - row) / 2 + column; }
// The axes of a Sym3's entry.
DEVICE constexpr int row_of(int entry) { return entry < 3 ? 0 : entry < 5 ? 1 : 2; }
DEVICE constexpr int column_of(int entry) { return entry < 3 ? entry : entry < 5 ? entry - 2 : 2; }

DEVICE u32 least(u32 a, u32 b) { return a < b ? a : b; }

template <int N>
DEVICE Array<float, N> operator*(Array<float, N> a, float factor) {
    EACH (i, N) a.at[i] *= factor;
    return a;
}

DEVICE float dot(Vec3 a, Vec3 b) {
    return fmaf(a.at[2], b.at[2], fmaf(a.at[1], b.at[1], a.at[0] * b.at[0]));
}

DEVICE Vec3 cross(Vec3 a, Vec3 b) {
    return {fmaf(a.at[1], b.at[2], -a.at[2] * b.at[1]), fmaf(a.at[2], b.at[0], -a.at[0] * b.at[2]),
            fmaf(a.at[0], b.at[1], -a.at[1] * b.at[0])};
}

DEVICE Vec3 times(const Sym3& matrix, Vec3 v) {
    const float* m = matrix.at;
    return {dot({m[0], m[1], m[2]}, v), dot({m[1], m[3], m[4]}, v), dot({m[2], m[4], m[5]}, v)};
}

DEVICE float trace(const Sym3& m) { return m.at[0] + m.at[3] + m.at[5]; }

DEVICE float inner(const Sym3& left, const Sym3& right) {
    const float *a = left.at, *b = right.at;
    return a[0] * b[0] + a[3] * b[3] + a[5] * b[5] +
           2.0f * (a[1] * b[1] + a[2] * b[2] + a[4] * b[4]);
}

DEVICE Sym3 adjugate(const Sym3& m) {
    float xx = m.at[0], xy = m.at[1], xz = m.at[2], yy = m.at[3], yz = m.at[4], zz = m.at[5];
    return {yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy,
            xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy};
}

// JᵀMJ, where J = [I | -a×].
DEVICE Sym6 jt_m_j(const Sym3& matrix, Vec3 a) {
    const float* m = matrix.at;
    Vec3 x = cross(a, {m[0], m[1], m[2]});
    Vec3 y = cross(a, {m[1], m[3], m[4]});
    Vec3 z = cross(a, {m[2], m[4], m[5]});
    Vec3 u = cross(a, {x.at[0], y.at[0], z.at[0]});
    Vec3 v = cross(a, {x.at[1], y.at[1], z.at[1]});
    Vec3 w = cross(a, {x.at[2], y.at[2], z.at[2]});
    return {m[0],    m[1],    m[2],    x.at[0], x.at[1], x.at[2], m[3],
            m[4],    y.at[0], y.at[1], y.at[2], m[5],    z.at[0], z.at[1],
            z.at[2], u.at[0], u.at[1], u.at[2], v.at[1], v.at[2], w.at[2]};
}

// The LDLᵀ factorization in place. False unless `matrix` is positive definite.
DEVICE bool ldlt(Sym6& matrix) {
    float* m = matrix.at;
    bool is_definite = true;
    EACH (pivot, 6) {
        is_definite &= m[sym6(pivot, pivot)] > MIN_PIVOT;
        float reciprocal = m[sym6(pivot, pivot)] = fast_reciprocal(m[sym6(pivot, pivot)]);
        UNROLL for (int row = pivot + 1; row < 6; ++row) {
            float ratio = m[sym6(pivot, row)] * reciprocal;
            UNROLL for (int column = row; column < 6; ++column) {
                m[sym6(row, column)] = fmaf(-ratio, m[sym6(pivot, column)], m[sym6(row, column)]);
            }
            m[sym6(pivot, row)] = ratio;
        }
    }
    return is_definite;
}

DEVICE Array<float, 6> ldlt_solve(const Sym6& factors, Array<float, 6> vector) {
    float* x = vector.at;
    EACH (row, 6)
        EACH (above, row) x[row] = fmaf(-factors.at[sym6(above, row)], x[above], x[row]);
    UNROLL for (int row = 5; row >= 0; --row) {
        x[row] *= factors.at[sym6(row, row)];
        UNROLL for (int below = 5; below > row; --below) {
            x[row] = fmaf(-factors.at[sym6(row, below)], x[below], x[row]);
        }
    }
    return vector;
}

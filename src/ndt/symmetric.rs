//! Small symmetric matrices, packed by rows of the upper triangle.

use std::ops::{Add, Mul, Sub};

/// A symmetric 3x3 matrix: xx xy xz yy yz zz.
pub(crate) type Sym3<T = f32> = [T; 6];
/// A symmetric 6x6 matrix over (x, y, z, rotation about x, y, z).
pub(crate) type Sym6<T = f32> = [T; 21];

/// Where entry (row, column) of a [`Sym6`] is, for row ≤ column.
pub(crate) const fn at(row: usize, column: usize) -> usize {
    row * (11 - row) / 2 + column
}

pub(crate) fn unpack(packed: &Sym6) -> nalgebra::Matrix6<f64> {
    nalgebra::Matrix6::from_fn(|row, column| packed[at(row.min(column), row.max(column))].into())
}

pub(crate) fn pack(matrix: &nalgebra::Matrix6<f64>) -> Sym6 {
    let mut packed = [0.0; 21];
    for row in 0..6 {
        for column in row..6 {
            packed[at(row, column)] = matrix[(row, column)] as f32;
        }
    }
    packed
}

#[inline(always)]
pub(crate) fn trace(m: &Sym3) -> f32 {
    m[0] + m[3] + m[5]
}

/// A loop, since `map` is not always inlined into vector code.
#[inline(always)]
pub(crate) fn scaled<const N: usize>(mut values: [f32; N], factor: f32) -> [f32; N] {
    for value in &mut values {
        *value *= factor;
    }
    values
}

/// The Frobenius inner product: the trace of the product.
#[inline(always)]
pub(crate) fn inner(a: &Sym3, b: &Sym3) -> f32 {
    a[0] * b[0] + a[3] * b[3] + a[5] * b[5] + 2.0 * (a[1] * b[1] + a[2] * b[2] + a[4] * b[4])
}

/// The inverse times the determinant.
#[inline(always)]
pub(crate) fn adjugate(&[xx, xy, xz, yy, yz, zz]: &Sym3) -> Sym3 {
    [
        yy * zz - yz * yz,
        xz * yz - xy * zz,
        xy * yz - xz * yy,
        xx * zz - xz * xz,
        xy * xz - xx * yz,
        xx * yy - xy * xy,
    ]
}

#[inline(always)]
pub(crate) fn times(m: &Sym3, [x, y, z]: [f32; 3]) -> [f32; 3] {
    [m[0] * x + m[1] * y + m[2] * z, m[1] * x + m[3] * y + m[4] * z, m[2] * x + m[4] * y + m[5] * z]
}

#[inline(always)]
pub(crate) fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// A matrix with a pivot no greater than this is not positive definite.
pub(crate) const MIN_PIVOT: f32 = 1e-20;

/// The LDLᵀ factorization in place: Lᵀ above the diagonal, and the reciprocals of D on it. None
/// unless `m` is positive definite.
#[inline]
pub(crate) fn ldlt(mut m: Sym6) -> Option<Sym6> {
    for pivot in 0..6 {
        let value = m[at(pivot, pivot)];
        if value.is_nan() || value <= MIN_PIVOT {
            return None;
        }
        let reciprocal = 1.0 / value;
        m[at(pivot, pivot)] = reciprocal;
        for row in pivot + 1..6 {
            let ratio = m[at(pivot, row)] * reciprocal;
            for column in row..6 {
                m[at(row, column)] -= ratio * m[at(pivot, column)];
            }
            m[at(pivot, row)] = ratio;
        }
    }
    Some(m)
}

/// Solves M x = b by substitution, given the [`ldlt`] of M.
pub(crate) fn ldlt_solve(factors: &Sym6, b: [f32; 6]) -> [f32; 6] {
    let mut x = b;
    for row in 1..6 {
        for above in 0..row {
            x[row] -= factors[at(above, row)] * x[above];
        }
    }
    for row in (0..6).rev() {
        x[row] *= factors[at(row, row)];
        for below in row + 1..6 {
            x[row] -= factors[at(row, below)] * x[below];
        }
    }
    x
}

/// A number, or a SIMD vector of them.
pub(crate) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
}
impl<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Lanes for T {}

#[inline(always)]
pub(crate) fn cross<T: Lanes>(a: [T; 3], b: [T; 3]) -> [T; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// JᵀMJ, where J = [I | -a×] is the Jacobian of the rotated point `a` by the pose increment.
#[inline(always)]
pub(crate) fn jt_m_j<T: Lanes>(m: &Sym3<T>, a: [T; 3]) -> Sym6<T> {
    let x = cross(a, [m[0], m[1], m[2]]);
    let y = cross(a, [m[1], m[3], m[4]]);
    let z = cross(a, [m[2], m[4], m[5]]);
    let u = cross(a, [x[0], y[0], z[0]]);
    let v = cross(a, [x[1], y[1], z[1]]);
    let w = cross(a, [x[2], y[2], z[2]]);
    [
        m[0], m[1], m[2], x[0], x[1], x[2], m[3], m[4], y[0], y[1], y[2], m[5], z[0], z[1], z[2],
        u[0], u[1], u[2], v[1], v[2], w[2],
    ]
}

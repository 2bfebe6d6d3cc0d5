// Twin of src/ndt/symmetric.rs. Nothing here has a loop or an index, so it all stays in registers.

// `upper` is xy, xz and yz.
fn symmetric(diagonal: vec3f, upper: vec3f) -> mat3x3f {
    return mat3x3f(
        diagonal.x, upper.x, upper.y,
        upper.x, diagonal.y, upper.z,
        upper.y, upper.z, diagonal.z,
    );
}

fn diagonal_of(m: mat3x3f) -> vec3f {
    return vec3(m[0].x, m[1].y, m[2].z);
}

fn upper_of(m: mat3x3f) -> vec3f {
    return vec3(m[1].x, m[2].x, m[2].y);
}

fn trace(m: mat3x3f) -> f32 {
    return m[0].x + m[1].y + m[2].z;
}

// M + λI.
fn shifted(m: mat3x3f, lambda: f32) -> mat3x3f {
    return symmetric(diagonal_of(m) + lambda, upper_of(m));
}

fn adjugate(m: mat3x3f) -> mat3x3f {
    return mat3x3f(cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1]));
}

// The blocks [T C; Cᵀ R].
struct Sym6 {
    translation: mat3x3f,
    coupling: mat3x3f,
    rotation: mat3x3f,
}

// αA + βB.
fn blend(alpha: f32, a: Sym6, beta: f32, b: Sym6) -> Sym6 {
    return Sym6(
        alpha * a.translation + beta * b.translation,
        alpha * a.coupling + beta * b.coupling,
        alpha * a.rotation + beta * b.rotation,
    );
}

// a× M.
fn crossed(a: vec3f, m: mat3x3f) -> mat3x3f {
    return mat3x3f(cross(a, m[0]), cross(a, m[1]), cross(a, m[2]));
}

// JᵀMJ, where J = [I | -a×].
fn jt_m_j(m: mat3x3f, a: vec3f) -> Sym6 {
    let coupling = transpose(crossed(a, m));
    return Sym6(m, coupling, crossed(a, coupling));
}

// LDLᵀ. The reciprocal of a pivot that is not positive is zero: WGSL promises nothing of infinity.
struct Ldlt3 {
    lower: vec3f,
    reciprocals: vec3f,
}

fn pivot_reciprocal(pivot: f32) -> f32 {
    return select(0.0, 1.0 / max(pivot, MIN_PIVOT), pivot > MIN_PIVOT);
}

fn ldlt3(m: mat3x3f) -> Ldlt3 {
    let first = pivot_reciprocal(m[0].x);
    let ratios = vec2(m[1].x, m[2].x) * first;
    let second = pivot_reciprocal(m[1].y - ratios.x * m[1].x);
    let yz = m[2].y - ratios.x * m[2].x;
    let third = pivot_reciprocal(m[2].z - ratios.y * m[2].x - yz * second * yz);
    return Ldlt3(vec3(ratios, yz * second), vec3(first, second, third));
}

// L⁻¹b.
fn forward(factors: Ldlt3, b: vec3f) -> vec3f {
    let y = b.y - factors.lower.x * b.x;
    return vec3(b.x, y, b.z - factors.lower.y * b.x - factors.lower.z * y);
}

// L⁻ᵀD⁻¹b.
fn backward(factors: Ldlt3, b: vec3f) -> vec3f {
    let c = b * factors.reciprocals;
    let y = c.y - factors.lower.z * c.z;
    return vec3(c.x - factors.lower.y * c.z - factors.lower.x * y, y, c.z);
}

// By blocks: T = LDLᵀ, Y = L⁻¹C, and the Schur complement R - YᵀD⁻¹Y.
struct Ldlt6 {
    translation: Ldlt3,
    y: mat3x3f,
    complement: Ldlt3,
}

fn ldlt(m: Sym6) -> Ldlt6 {
    let t = ldlt3(m.translation);
    let y = mat3x3f(forward(t, m.coupling[0]), forward(t, m.coupling[1]), forward(t, m.coupling[2]));
    let weighted = mat3x3f(y[0] * t.reciprocals, y[1] * t.reciprocals, y[2] * t.reciprocals);
    return Ldlt6(t, y, ldlt3(m.rotation - transpose(y) * weighted));
}

fn is_definite(factors: Ldlt6) -> bool {
    return all(min(factors.translation.reciprocals, factors.complement.reciprocals) > vec3(0.0));
}

// The translation and the rotation are the columns.
fn ldlt_solve(factors: Ldlt6, b: mat2x3f) -> mat2x3f {
    let t = forward(factors.translation, b[0]);
    let rest = b[1] - (t * factors.translation.reciprocals) * factors.y;
    let omega = backward(factors.complement, forward(factors.complement, rest));
    return mat2x3f(backward(factors.translation, t - factors.y * omega), omega);
}

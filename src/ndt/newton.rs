//! The trust-region Newton step: solves (A - βB) ξ = -g. The module's page defines the symbols.

use bytemuck::{Pod, Zeroable};

use super::symmetric::{Sym6, at, dot, ldlt, ldlt_solve, scaled};

/// κ at the start of a stage, and the least that backtracking shrinks it to.
pub(crate) const INITIAL_STEP_RATIO: f32 = 8.0;
pub(crate) const MIN_STEP_RATIO: f32 = 2.0;
/// The factor on a rejected step, and on κ.
pub(crate) const BACKTRACK: f32 = 0.5;
/// β is a multiple of one over this. On a GPU, each lane of a warp tries one.
pub(crate) const BLEND_STEPS: u32 = 32;
/// A step is accepted if it keeps this share of the score, which jumps as points change cells.
pub(crate) const ACCEPTANCE_RATIO: f32 = 0.999;
/// Levenberg damping, as a share of the trace. It keeps A regular in an unconstrained direction.
pub(crate) const DAMPING: f32 = 1e-5;
/// A term e below exp of this, 2⁻³⁰, is zero, so that no product is a slow denormal.
pub(crate) const MIN_EXPONENT: f32 = -20.794;

/// The score and its derivatives at one pose.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct Derivatives {
    /// s.
    pub score: f32,
    /// g: the score's gradient is -d₂ g.
    pub gradient: [f32; 6],
    /// A: the Gauss-Newton part of the Hessian, which is positive semi-definite.
    pub hessian_gn: Sym6,
    /// B: the score's Hessian is -d₂ (A - B).
    pub hessian_second_order: Sym6,
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    /// ξ.
    pub increment: [f32; 6],
    /// How far it moves a typical point: √(|v|² + |ω|² ℓ²), where ℓ is the RMS lever arm by A.
    pub length_m: f32,
}

impl Step {
    pub(super) fn scaled(self, factor: f32) -> Self {
        Self { increment: scaled(self.increment, factor), length_m: self.length_m * factor }
    }
}

/// None if A is singular, which means that no point is near the map.
pub(super) fn solve(
    derivatives: &Derivatives,
    prior_information: &Sym6,
    max_step_ratio: f32,
) -> Option<Step> {
    let Derivatives { gradient, hessian_gn, hessian_second_order: b, .. } = derivatives;
    let diagonal = |axis: usize| hessian_gn[at(axis, axis)];
    let translation_trace = diagonal(0) + diagonal(1) + diagonal(2);
    let rotation_trace = diagonal(3) + diagonal(4) + diagonal(5);
    let mut a: Sym6 =
        std::array::from_fn(|i| hessian_gn[i] + translation_trace * prior_information[i]);
    for axis in 0..6 {
        a[at(axis, axis)] += DAMPING * if axis < 3 { translation_trace } else { rotation_trace };
    }
    let blend = |alpha: f32, beta_steps: u32| -> Sym6 {
        let beta = beta_steps as f32 / BLEND_STEPS as f32;
        std::array::from_fn(|i| alpha * a[i] - beta * b[i])
    };

    // Bisection for the largest β that leaves (1 - 1/κ) A - βB positive definite.
    let (mut definite, mut indefinite) = (0, BLEND_STEPS + 1);
    while indefinite - definite > 1 {
        let middle = (definite + indefinite) / 2;
        match ldlt(blend(1.0 - 1.0 / max_step_ratio, middle)) {
            Some(_) => definite = middle,
            None => indefinite = middle,
        }
    }
    let increment = ldlt_solve(&ldlt(blend(1.0, definite))?, gradient.map(|g| -g));

    let [vx, vy, vz, wx, wy, wz] = increment;
    let (v, omega) = ([vx, vy, vz], [wx, wy, wz]);
    let length_m = (dot(v, v) + dot(omega, omega) * rotation_trace / translation_trace).sqrt();
    length_m.is_finite().then_some(Step { increment, length_m })
}

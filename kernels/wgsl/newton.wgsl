// Twin of src/ndt/newton.rs, and of the loop's body in src/ndt/register.rs.

struct Step {
    v: vec3f,
    length_m: f32,
    omega: vec3f,
}

fn scaled(step: Step, factor: f32) -> Step {
    return Step(step.v * factor, step.length_m * factor, step.omega * factor);
}

// The local variables of `register`, but for the outcome.
struct NewtonState {
    accepted: LocalPose,
    step: Step,
    iteration: u32,
    max_step_ratio: f32,
}

var<workgroup> outcome: Outcome;
var<workgroup> state: NewtonState;
// How many values of β leave (1 - 1/κ) A - βB positive definite.
var<workgroup> definite_count: atomic<u32>;

fn prior_vector(x: u32, y: u32, z: u32) -> vec3f {
    let packed = &job.plan.prior_information;
    return vec3((*packed)[x], (*packed)[y], (*packed)[z]);
}

// A, with the prior and the damping.
fn damped(gn: Sym6) -> Sym6 {
    let prior = Sym6(
        symmetric(prior_vector(0, 6, 11), prior_vector(1, 2, 7)),
        mat3x3f(prior_vector(3, 8, 12), prior_vector(4, 9, 13), prior_vector(5, 10, 14)),
        symmetric(prior_vector(15, 18, 20), prior_vector(16, 17, 19)),
    );
    let a = blend(1.0, gn, trace(gn.translation), prior);
    return Sym6(
        shifted(a.translation, DAMPING * trace(gn.translation)),
        a.coupling,
        shifted(a.rotation, DAMPING * trace(gn.rotation)),
    );
}

// Its length is negative if no point is near the map.
fn solve(derivatives: Derivatives, beta: f32) -> Step {
    let gn = derivatives.hessian_gn;
    let factors = ldlt(blend(1.0, damped(gn), -beta, derivatives.hessian_second_order));
    let xi = ldlt_solve(factors, -1.0 * derivatives.gradient);
    let lever_m2 = trace(gn.rotation) * pivot_reciprocal(trace(gn.translation));
    let length_m = sqrt(dot(xi[0], xi[0]) + dot(xi[1], xi[1]) * lever_m2);
    return Step(xi[0], select(-1.0, length_m, is_definite(factors) && length_m < 1e30), xi[1]);
}

// For a whole workgroup: one iteration, given step 1, the derivatives in the folded rows.
fn iterate(thread: u32) {
    var derivatives = Derivatives();
    if thread < BLEND_STEPS {
        derivatives = total_derivatives();
        let kappa = select(state.max_step_ratio, INITIAL_STEP_RATIO, state.iteration == 0);
        let beta = f32(thread + 1) / f32(BLEND_STEPS);
        let a = damped(derivatives.hessian_gn);
        if is_definite(ldlt(blend(1.0 - 1.0 / kappa, a, -beta, derivatives.hessian_second_order))) {
            atomicAdd(&definite_count, 1u);
        }
    }
    workgroupBarrier();
    if thread == 0 {
        take_step(derivatives, f32(atomicExchange(&definite_count, 0u)) / f32(BLEND_STEPS));
    }
}

fn take_step(derivatives: Derivatives, beta: f32) {
    let stage = job.plan.stages[outcome.stage];
    if state.iteration == 0 {
        state.max_step_ratio = INITIAL_STEP_RATIO;
    }

    // 2. Solve (A - βB) ξ = -g. If the score fell, backtrack and shrink the trust region.
    var step = scaled(state.step, BACKTRACK);
    if state.iteration == 0 || derivatives.score >= ACCEPTANCE_RATIO * outcome.score {
        state.accepted = outcome.pose;
        outcome.score = derivatives.score;
        step = solve(derivatives, beta);
        if step.length_m > stage.max_step_m {
            step = scaled(step, stage.max_step_m / step.length_m);
        }
    } else {
        state.max_step_ratio = max(BACKTRACK * state.max_step_ratio, MIN_STEP_RATIO);
    }
    state.step = step;

    // 3. Step: T ← T ⊞ ξ. There is no step if no point is near the map.
    let has_step = step.length_m >= 0.0;
    outcome.iterations++;
    state.iteration++;
    if has_step {
        outcome.pose = boxplus(state.accepted, step.v, step.omega);
    }

    // 4. Stop the stage on a small step, or at a limit.
    let is_small = has_step && step.length_m < stage.tolerance_m;
    if !has_step || is_small || state.iteration >= stage.max_iterations {
        outcome.stage++;
        state.iteration = 0;
    }
    outcome.converged = u32(is_small && outcome.stage == job.plan.stage_count);
    if outcome.iterations >= job.plan.max_iterations {
        outcome.stage = job.plan.stage_count;
    }
}

// NDT registration from each seed, as src/ndt/register.rs states it.
//
// `register_sampled` takes a seed through all of its sampled stages inside one workgroup. A stage on
// all points needs many, and WGSL orders nothing between them but the end of a dispatch. So each of its
// iterations is a dispatch of `evaluate_all` and one of `iterate_all`. The host queues a few ahead; one
// with nothing left to do ends at once.

struct Scratch {
    states: array<NewtonState, MAX_FULL_SEEDS>,
    // ROWS rows for each seed: one from each of its workgroups.
    partials: array<vec4f, MAX_FULL_SEEDS * ROWS * ROW_VECTORS>,
}

@group(0) @binding(2) var<storage, read_write> scratch: Scratch;

fn is_finished(now: Outcome) -> bool {
    return now.stage >= job.plan.stage_count;
}

@compute @workgroup_size(THREADS)
fn register_sampled(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if thread == 0 {
        let stage = select(0u, job.plan.stage_count, job.plan.max_iterations == 0);
        outcome = Outcome(seed_at(group.y), 0.0, 0, 0, stage);
        state = NewtonState();
        atomicStore(&definite_count, 0u);
    }
    for (var done = 0u; done < MAX_STAGES * MAX_STAGE_ITERATIONS; done++) {
        let now = workgroupUniformLoad(&outcome);
        if is_finished(now) || job.plan.stages[now.stage].points == ALL_POINTS {
            break;
        }
        // 1. Evaluate the score, its gradient and its Hessian.
        fill_rows(thread, thread_sums(now, thread, THREADS));
        fold_rows(thread);
        // 2 to 4. Solve, step and stop.
        iterate(thread);
    }
    if thread == 0 {
        write_outcome(group.y, outcome);
        if !is_finished(outcome) {
            scratch.states[group.y] = state;
        }
    }
}

// For a whole workgroup. Storage that is written is not uniform, so it goes through `outcome`.
fn resume(thread: u32, seed: u32) -> Outcome {
    if thread == 0 {
        outcome = read_outcome(seed);
        state = scratch.states[seed];
        atomicStore(&definite_count, 0u);
    }
    return workgroupUniformLoad(&outcome);
}

// ROWS workgroups for each seed.
@compute @workgroup_size(THREADS)
fn evaluate_all(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let now = resume(thread, group.y);
    if !is_finished(now) {
        fill_rows(thread, thread_sums(now, group.x * THREADS + thread, ROWS * THREADS));
        fold_rows(thread);
        if thread < ROW_VECTORS {
            scratch.partials[(group.y * ROWS + group.x) * ROW_VECTORS + thread] = column_total(thread);
        }
    }
}

@compute @workgroup_size(THREADS)
fn iterate_all(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if !is_finished(resume(thread, group.y)) {
        for (var at = thread; at < ROWS * ROW_VECTORS; at += THREADS) {
            rows[at] = scratch.partials[group.y * ROWS * ROW_VECTORS + at];
        }
        workgroupBarrier();
        fold_rows(thread);
        iterate(thread);
        if thread == 0 {
            write_outcome(group.y, outcome);
            scratch.states[group.y] = state;
        }
    }
}

// What the host and the shaders exchange. Twin of src/backend/wgpu/job.rs and src/ndt/plan.rs. All
// fields are scalars, so the layout is that of C.

struct Stage {
    level: u32,
    points: u32,
    max_iterations: u32,
    tolerance_m: f32,
    max_step_m: f32,
    d2: f32,
}

struct Plan {
    stages: array<Stage, MAX_STAGES>,
    stage_count: u32,
    max_iterations: u32,
    probes: u32,
    prior_information: array<f32, 21>,
}

// Where one level is in the table of voxels, in vectors of four words.
struct Level {
    first_bucket: u32,
    bucket_count: u32,
    first_voxel: u32,
    size_m: f32,
}

// Some points of three words each.
struct Points {
    first_word: u32,
    count: u32,
}

struct Job {
    plan: Plan,
    levels: array<Level, LEVELS>,
    surface_slots: u32,
    is_flat: u32,
    stage_points: array<Points, MAX_STAGES>,
    probes: Points,
    // The seeds, and then the points.
    words: array<u32>,
}

@group(0) @binding(0) var<storage, read> job: Job;
// An outcome for each seed, and then each one's correspondences.
@group(0) @binding(1) var<storage, read_write> results: array<u32>;

fn job_vector(at: u32) -> vec3u {
    return vec3(job.words[at], job.words[at + 1], job.words[at + 2]);
}

fn point_at(points: Points, index: u32) -> vec3f {
    return bitcast<vec3f>(job_vector(points.first_word + 3 * index));
}

fn seed_at(seed: u32) -> LocalPose {
    let at = POSE_WORDS * seed;
    return LocalPose(
        bitcast<vec3i>(job_vector(at)),
        bitcast<vec3f>(job_vector(at + 3)),
        bitcast<vec4f>(vec4(job_vector(at + 6), job.words[at + 9])),
    );
}

struct Outcome {
    pose: LocalPose,
    score: f32,
    iterations: u32,
    converged: u32,
    // The plan's `stage_count` when finished.
    stage: u32,
}

fn read_result(at: u32) -> vec3u {
    return vec3(results[at], results[at + 1], results[at + 2]);
}

fn write_result(at: u32, words: vec3u) {
    results[at] = words.x;
    results[at + 1] = words.y;
    results[at + 2] = words.z;
}

fn read_outcome(seed: u32) -> Outcome {
    let at = OUTCOME_WORDS * seed;
    let pose = LocalPose(
        bitcast<vec3i>(read_result(at)),
        bitcast<vec3f>(read_result(at + 3)),
        bitcast<vec4f>(vec4(read_result(at + 6), results[at + 9])),
    );
    let rest = read_result(at + POSE_WORDS);
    return Outcome(pose, bitcast<f32>(rest.x), rest.y, rest.z, results[at + POSE_WORDS + 3]);
}

fn write_outcome(seed: u32, outcome: Outcome) {
    let at = OUTCOME_WORDS * seed;
    write_result(at, bitcast<vec3u>(outcome.pose.origin));
    write_result(at + 3, bitcast<vec3u>(outcome.pose.translation_m));
    write_result(at + 6, bitcast<vec3u>(outcome.pose.rotation.xyz));
    results[at + 9] = bitcast<u32>(outcome.pose.rotation.w);
    let score = bitcast<u32>(outcome.score);
    write_result(at + POSE_WORDS, vec3(score, outcome.iterations, outcome.converged));
    results[at + POSE_WORDS + 3] = outcome.stage;
}

// Twin of src/ndt/patch.rs and surface_table.rs. A workgroup finds one probe's patch, and every function
// that takes `own` is for a whole workgroup. SHARERS of its threads share out each of the eight cells.

// The table holds the slots, and then the words.
alias Entry = u32;

const CELLS = 8u;
const SHARERS = THREADS / CELLS;
const EDGE = f32(1u << PLACE_BITS);

var<workgroup> outcome: Outcome;
var<workgroup> nearest_rank: atomic<u32>;
var<workgroup> shares: array<mat3x4f, THREADS>;
var<workgroup> shares_total: mat3x4f;

// One thread's candidates: every SHARERS-th of its cell's points.
struct Candidates {
    thread: u32,
    first: u32,
    count: u32,
    // The cell's lowest corner, in quanta from the lowest of the eight.
    corner: vec3f,
}

fn gather(thread: u32, lowest: vec3u) -> Candidates {
    let offset = (vec3(thread / SHARERS) >> vec3u(0, 1, 2)) & vec3(1u);
    let key = lowest + offset;
    var at = slot_of(hash(key), job.surface_slots);
    var own = Candidates(thread, 0, 0, vec3f(offset) * EDGE);
    for (var probe = 0u; probe < job.surface_slots; probe++) {
        let first = entry_at(4 * at + 3);
        if first == 0 {
            break;
        }
        if all(vec3(entry_at(4 * at), entry_at(4 * at + 1), entry_at(4 * at + 2)) == key) {
            own.first = 4 * job.surface_slots + first;
            own.count = min(entry_at(own.first - 1), LEAVES);
            break;
        }
        at = next_slot(at, job.surface_slots);
    }
    return own;
}

// Its place in quanta from `centre`, and its count.
fn candidate(own: Candidates, index: u32, centre: vec3f) -> vec4f {
    let word = entry_at(own.first + index);
    let place = (vec3(word) >> (vec3u(0, 1, 2) * PLACE_BITS)) & vec3((1u << PLACE_BITS) - 1);
    return vec4(own.corner + vec3f(place) - centre, f32((word >> (3 * PLACE_BITS)) + 1));
}

fn four_shares(at: u32, stride: u32) -> mat3x4f {
    return shares[at] + shares[at + stride] + shares[at + 2 * stride] + shares[at + 3 * stride];
}

// The sum of all threads' shares, in a fixed order.
fn total(own: Candidates, share: mat3x4f) -> mat3x4f {
    const_assert THREADS == 32;
    shares[own.thread] = share;
    workgroupBarrier();
    if own.thread < 8 {
        shares[own.thread] = four_shares(own.thread, 8);
    }
    workgroupBarrier();
    if own.thread == 0 {
        shares_total = four_shares(0, 1) + four_shares(4, 1);
    }
    return workgroupUniformLoad(&shares_total);
}

fn is_inside(d: vec3f, ball: f32, side: HalfSpace) -> bool {
    return dot(d, d) <= ball && dot(d, side.towards) > side.level;
}

// The place and the count of the candidate that is nearest to `place`; zeros if there is none.
fn nearest(own: Candidates, place: vec3f) -> vec4f {
    var best = ~0u;
    for (var index = own.thread % SHARERS; index < own.count; index += SHARERS) {
        let d = candidate(own, index, place).xyz;
        let number = own.thread / SHARERS * LEAVES + index;
        best = min(best, (bitcast<u32>(dot(d, d)) & ~(CELLS * LEAVES - 1)) | number);
    }
    atomicMin(&nearest_rank, best);
    workgroupBarrier();
    var found = vec4f();
    if best != ~0u && best == atomicLoad(&nearest_rank) {
        found = candidate(own, best % LEAVES, vec3f());
    }
    return total(own, mat3x4f(found, vec4f(), vec4f()))[0];
}

// A bit for each ball about `centre` that has the points for a patch.
fn full_balls(own: Candidates, centre: vec3f) -> u32 {
    const_assert BALLS == 6;
    var counts = mat3x4f();
    for (var index = own.thread % SHARERS; index < own.count; index += SHARERS) {
        let d = candidate(own, index, centre).xyz;
        counts[0] += vec4f(vec4(dot(d, d)) <= MIN_BALL * vec4f(1, 2, 4, 8));
        counts[1] += vec4f(vec4(dot(d, d)) <= MIN_BALL * vec4f(16, 32, 0, 0));
    }
    let totals = total(own, counts);
    let small = vec4f(totals[0] >= vec4(f32(PATCH_POINTS)));
    let large = vec2f(totals[1].xy >= vec2(f32(PATCH_POINTS), f32(MIN_PATCH_POINTS)));
    return u32(dot(small, vec4f(1, 2, 4, 8)) + dot(large, vec2f(16, 32)));
}

// Of the candidates in a ball about `centre` and in a half-space: Σ w d and Σ w; the diagonal of
// Σ w d dᵀ and their number; and its upper triangle.
fn moments(own: Candidates, centre: vec3f, ball: f32, side: HalfSpace) -> mat3x4f {
    var sums = mat3x4f();
    for (var index = own.thread % SHARERS; index < own.count; index += SHARERS) {
        let found = candidate(own, index, centre);
        let d = found.xyz;
        let w = select(0.0, found.w, is_inside(d, ball, side));
        sums += mat3x4f(vec4(w * d, w), vec4(w * d * d, min(w, 1.0)), vec4(w * d.xxy * d.yzz, 0));
    }
    return total(own, sums);
}

fn has_points(sums: mat3x4f) -> bool {
    return sums[1].w >= f32(MIN_PATCH_POINTS);
}

fn fit(sums: mat3x4f, probe: vec3f) -> Patch {
    if !has_points(sums) {
        return Patch();
    }
    let means = sums * (1.0 / sums[0].w);
    let mean = means[0].xyz;
    return make_patch(probe - mean, means[1].xyz - mean * mean, means[2].xyz - mean.xxy * mean.yzz);
}

// The face that the sensor sees, if a `ball` holds two; and else `plane`.
fn seen_face(own: Candidates, centre: vec3f, ball: f32, probe: vec3f, ray: vec3f, plane: Patch) -> Patch {
    var may_be_two_faced = plane.thickness > MIN_HALF_GAP;
    if !may_be_two_faced {
        var in_front = near_side(plane, probe, ray);
        in_front.level += 2.0 * sqrt(MIN_HALF_GAP);
        may_be_two_faced = has_points(moments(own, centre, ball, in_front));
    }
    var seen = plane;
    if may_be_two_faced {
        let both = fit(moments(own, centre, ball, EVERYWHERE), probe);
        if both.is_surface && both.thickness > MIN_HALF_GAP {
            let face = fit(moments(own, centre, ball, near_side(both, probe, ray)), probe);
            if is_face_of(face, both) {
                seen = face;
            }
        }
    }
    return seen;
}

// Every thread gets the result. `place` is in quanta from the lowest cell's corner.
fn find_patch(own: Candidates, place: vec3f, ray: vec3f) -> Patch {
    let centre = nearest(own, place).xyz;
    let probe = place - centre;
    var plane = Patch();
    var ball = 0.0;
    for (var balls = full_balls(own, centre); balls != 0 && !plane.is_surface; balls &= balls - 1) {
        ball = MIN_BALL * f32(balls & (~balls + 1));
        plane = fit(moments(own, centre, ball, EVERYWHERE), probe);
    }
    var seen = Patch();
    if plane.is_surface {
        seen = seen_face(own, centre, max(WIDE_BALL, 2.0 * ball), probe, ray, plane);
    }
    return seen;
}

fn write_fields(at: u32, fields: vec3f) {
    results[at] = bitcast<u32>(fields.x);
    results[at + LANES] = bitcast<u32>(fields.y);
    results[at + 2 * LANES] = bitcast<u32>(fields.z);
}

// A workgroup for each lane of each seed's `Correspondences`.
@compute @workgroup_size(THREADS)
fn correspond(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    if thread == 0 {
        outcome = read_outcome(group.y);
        atomicStore(&nearest_rank, ~0u);
    }
    let now = workgroupUniformLoad(&outcome);
    let resolution_m = job.levels[0].size_m;
    var rotated_m = vec3f();
    var found = Patch();
    if now.stage >= job.plan.stage_count && group.x < job.probes.count {
        rotated_m = rotation_matrix(now.pose) * point_at(job.probes, group.x);
        let cells = (rotated_m + now.pose.translation_m) * (1.0 / resolution_m);
        let low = floor(cells - 0.5);
        let own = gather(thread, key_of(low, now.pose.origin));
        found = find_patch(own, (cells - low) * EDGE - 0.5, rotated_m);
    }
    if thread == 0 {
        let lane = group.y * groups.x + group.x;
        let at = groups.y * OUTCOME_WORDS + lane / LANES * LANES * FIELDS + lane % LANES;
        let quantum_m = resolution_m / EDGE;
        let thickness_m2 = found.thickness * (quantum_m * quantum_m);
        write_fields(at, rotated_m);
        write_fields(at + 3 * LANES, found.normal);
        write_fields(at + 6 * LANES, vec3(found.distance * quantum_m, thickness_m2, found.overhang));
    }
}

// Twin of src/backend/cpu/evaluate.rs: the score, gradient and Hessian of one point.

// A bucket, or a third of a voxel.
alias Entry = vec4u;

// The sums over a point's voxels of e, e v, e W and e v vᵀ, where v = W d is the weighted residual.
struct Terms {
    e: f32,
    ev: vec3f,
    ew_diagonal: vec3f,
    ew_upper: vec3f,
    evv_diagonal: vec3f,
    evv_upper: vec3f,
}

struct Derivatives {
    score: f32,
    gradient: mat2x3f,
    hessian_gn: Sym6,
    hessian_second_order: Sym6,
}

// Where a cell's voxel starts in the table, or zero. src/backend/wgpu/voxel_table.rs has the layout.
fn find(level: Level, key: vec3u) -> u32 {
    let mixed = hash(key);
    var at = slot_of(mixed, level.bucket_count);
    var found = 0u;
    for (var probe = 0u; probe < level.bucket_count; probe++) {
        let bucket = entry_at(level.first_bucket + at);
        // Only a slot with the right tag comes out small, and a free one wraps round.
        let numbers = (bucket ^ vec4(mixed << NUMBER_BITS)) - 1;
        let number = min(min(numbers.x, numbers.y), min(numbers.z, numbers.w));
        if number < (1u << NUMBER_BITS) - 1 {
            if all(entry_at(level.first_voxel + 3 * number).xyz == key) {
                found = level.first_voxel + 3 * number;
                break;
            }
        } else if bucket.w == 0 {
            break;
        }
        at = next_slot(at, level.bucket_count);
    }
    return found;
}

// NEIGHBOUR_OFFSETS of src/ndt/neighbourhood.rs.
fn neighbour(index: u32) -> vec3i {
    return select(vec3(0), vec3(1 - 2 * i32(index & 1)), vec3((index + 1) >> 1) == vec3u(1, 2, 3));
}

fn point_terms(level: Level, moved_m: vec3f, origin: vec3i, d2: f32) -> Terms {
    let cell = floor(moved_m * (1.0 / level.size_m));
    let local_m = moved_m - cell * level.size_m;
    let home = key_of(cell, origin);
    var terms = Terms();
    for (var index = 0u; index < NEIGHBOURS; index++) {
        let offset = neighbour(index);
        let at = find(level, home + bitcast<vec3u>(offset));
        if at != 0 {
            let second = bitcast<vec4f>(entry_at(at + 1));
            let third = bitcast<vec4f>(entry_at(at + 2));
            let mean_m = vec3(bitcast<f32>(entry_at(at).w), second.xy);
            let diagonal = vec3(second.z, third.yw);
            let upper = vec3(second.w, third.xz);

            let d = local_m - vec3f(offset) * level.size_m - mean_m;
            let v = symmetric(diagonal, upper) * d;
            let exponent = dot(v, d) * (-0.5 * d2);
            let e = select(0.0, exp(exponent), exponent > MIN_EXPONENT);
            let ev = e * v;
            terms.e += e;
            terms.ev += ev;
            terms.ew_diagonal += e * diagonal;
            terms.ew_upper += e * upper;
            terms.evv_diagonal += ev * v;
            terms.evv_upper += ev.xxy * v.yzz;
        }
    }
    return terms;
}

fn evaluate(point_m: vec3f, pose: LocalPose, stage: Stage) -> Derivatives {
    let a = rotation_matrix(pose) * point_m;
    let origin = pose.origin >> vec3(stage.level);
    let terms = point_terms(job.levels[stage.level], a + pose.translation_m, origin, stage.d2);
    let ev = terms.ev;
    var second_order = jt_m_j(stage.d2 * symmetric(terms.evv_diagonal, terms.evv_upper), a);
    // The curvature term, -e dᵀ W ∂²x/∂ω².
    second_order.rotation +=
        symmetric(dot(ev, a) - ev * a, -0.5 * (ev.xxy * a.yzz + ev.yzz * a.xxy));
    let gn = jt_m_j(symmetric(terms.ew_diagonal, terms.ew_upper), a);
    return Derivatives(terms.e, mat2x3f(ev, cross(a, ev)), gn, second_order);
}

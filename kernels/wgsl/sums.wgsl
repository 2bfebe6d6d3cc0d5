// Adds up the derivatives of a workgroup's threads, in a fixed order and with no use of subgroups.

// `Derivatives` in full vectors. A block is one Hessian, and one half of the gradient.
struct Block {
    coupling: mat3x4f,
    diagonal: mat3x4f,
}

struct Sums {
    gn: Block,
    second_order: Block,
    score: f32,
}

// Rows of ROW_VECTORS each. A row for every thread would pass the limit of 16 KiB.
var<workgroup> rows: array<vec4f, ROWS * ROW_VECTORS>;
const_assert ROWS == 64 && ROW_VECTORS == 13 && THREADS % ROWS == 0;

fn added(block: Block, hessian: Sym6, gradient: vec3f) -> Block {
    let c = hessian.coupling;
    let t = hessian.translation;
    let r = hessian.rotation;
    return Block(
        block.coupling + transpose(mat4x3f(c[0], c[1], c[2], gradient)),
        block.diagonal + transpose(mat4x3f(diagonal_of(t), upper_of(t), diagonal_of(r), upper_of(r))),
    );
}

fn hessian_of(block: Block) -> Sym6 {
    let c = transpose(block.coupling);
    let d = transpose(block.diagonal);
    return Sym6(symmetric(d[0], d[1]), mat3x3f(c[0], c[1], c[2]), symmetric(d[2], d[3]));
}

// The sums over every `stride`-th of a stage's points.
fn thread_sums(outcome: Outcome, first: u32, stride: u32) -> Sums {
    let points = job.stage_points[outcome.stage];
    var sums = Sums();
    for (var index = first; index < points.count; index += stride) {
        let one = evaluate(point_at(points, index), outcome.pose, job.plan.stages[outcome.stage]);
        sums = Sums(
            added(sums.gn, one.hessian_gn, one.gradient[0]),
            added(sums.second_order, one.hessian_second_order, one.gradient[1]),
            sums.score + one.score,
        );
    }
    return sums;
}

fn deposit(at: u32, value: vec4f, is_first: bool) {
    rows[at] = select(rows[at], vec4f(), is_first) + value;
}

fn deposit_matrix(at: u32, m: mat3x4f, is_first: bool) {
    deposit(at, m[0], is_first);
    deposit(at + 1, m[1], is_first);
    deposit(at + 2, m[2], is_first);
}

// For a whole workgroup: the threads that share a row take turns.
fn fill_rows(thread: u32, sums: Sums) {
    let at = thread % ROWS * ROW_VECTORS;
    for (var turn = 0u; turn < THREADS / ROWS; turn++) {
        if thread / ROWS == turn {
            deposit_matrix(at, sums.gn.coupling, turn == 0);
            deposit_matrix(at + 3, sums.gn.diagonal, turn == 0);
            deposit_matrix(at + 6, sums.second_order.coupling, turn == 0);
            deposit_matrix(at + 9, sums.second_order.diagonal, turn == 0);
            deposit(at + 12, vec4(sums.score), turn == 0);
        }
        workgroupBarrier();
    }
}

fn four(at: u32, stride: u32) -> vec4f {
    return rows[at] + rows[at + stride] + rows[at + 2 * stride] + rows[at + 3 * stride];
}

// For a whole workgroup: adds all the rows into the first four.
fn fold_rows(thread: u32) {
    const SPAN = 4 * ROW_VECTORS;
    if thread < SPAN {
        rows[thread] = four(thread, SPAN) + four(thread + 4 * SPAN, SPAN) +
            four(thread + 8 * SPAN, SPAN) + four(thread + 12 * SPAN, SPAN);
    }
    workgroupBarrier();
}

// These read the folded rows.
fn column_total(column: u32) -> vec4f {
    return four(column, ROW_VECTORS);
}

fn matrix_total(column: u32) -> mat3x4f {
    return mat3x4f(column_total(column), column_total(column + 1), column_total(column + 2));
}

fn total_derivatives() -> Derivatives {
    let gn = Block(matrix_total(0), matrix_total(3));
    let second_order = Block(matrix_total(6), matrix_total(9));
    let gradient = mat2x3f(transpose(gn.coupling)[3], transpose(second_order.coupling)[3]);
    return Derivatives(column_total(12).x, gradient, hessian_of(gn), hessian_of(second_order));
}

// Twin of src/ndt/correspondence.rs.

struct Patch {
    normal: vec3f,
    distance: f32,
    thickness: f32,
    overhang: f32,
    // False for a level line, or too few points.
    is_surface: bool,
}

// nᵀx > level.
struct HalfSpace {
    towards: vec3f,
    level: f32,
}

const EVERYWHERE = HalfSpace(vec3(0.0), -1.0);

// `information` of src/ndt/voxel.rs.
fn information_of(c: mat3x3f) -> mat3x3f {
    let norm = sqrt(dot(c[0], c[0]) + dot(c[1], c[1]) + dot(c[2], c[2]));
    let regular = shifted(c, COVARIANCE_REGULARIZATION * norm);
    let cofactors = adjugate(regular);
    return cofactors * (1.0 / dot(regular[0], cofactors[0]));
}

fn squared(m: mat3x3f) -> mat3x3f {
    let square = m * m;
    return square * (1.0 / trace(square));
}

fn normal_of(information: mat3x3f) -> vec3f {
    let projector = squared(squared(information));
    let d = diagonal_of(projector);
    let column = select(select(projector[1], projector[0], d.x >= d.y), projector[2], max(d.x, d.y) < d.z);
    return normalize(projector * column);
}

fn make_patch(offset: vec3f, diagonal: vec3f, upper: vec3f) -> Patch {
    var covariance = symmetric(diagonal, upper);
    if job.is_flat != 0 {
        covariance = symmetric(vec3(diagonal.xy, diagonal.x + diagonal.y), vec3(upper.x, 0, 0));
    }
    let unit = covariance * pivot_reciprocal(trace(covariance));
    let information = information_of(covariance);
    let normal = normal_of(information);
    let distance = dot(normal, offset);
    let foot = offset - distance * normal;
    return Patch(
        normal,
        distance,
        max(dot(normal, covariance * normal), 0.0),
        dot(foot, information * foot),
        trace(adjugate(unit)) >= MIN_PLANARITY || unit[2].z >= 0.5,
    );
}

fn near_side(plane: Patch, probe: vec3f, ray: vec3f) -> HalfSpace {
    let side = select(1.0, -1.0, dot(plane.normal, ray) > 0.0);
    return HalfSpace(plane.normal * side, side * (dot(plane.normal, probe) - plane.distance));
}

fn is_face_of(face: Patch, both: Patch) -> bool {
    return face.is_surface && face.thickness < FACE_THICKNESS * both.thickness &&
        abs(dot(face.normal, both.normal)) > FACE_COSINE && face.overhang < FACE_OVERHANG;
}

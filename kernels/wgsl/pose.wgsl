// Twin of src/ndt/pose.rs: a pose in SE(3).

struct LocalPose {
    origin: vec3i,
    translation_m: vec3f,
    rotation: vec4f,
}

fn rotation_matrix(pose: LocalPose) -> mat3x3f {
    let q = pose.rotation;
    return mat3x3f(
        1 - 2 * (q.y * q.y + q.z * q.z), 2 * (q.x * q.y + q.z * q.w), 2 * (q.x * q.z - q.y * q.w),
        2 * (q.x * q.y - q.z * q.w), 1 - 2 * (q.x * q.x + q.z * q.z), 2 * (q.y * q.z + q.x * q.w),
        2 * (q.x * q.z + q.y * q.w), 2 * (q.y * q.z - q.x * q.w), 1 - 2 * (q.x * q.x + q.y * q.y),
    );
}

// T ⊞ ξ, for ξ = (v, ω).
fn boxplus(pose: LocalPose, v: vec3f, omega: vec3f) -> LocalPose {
    let q = pose.rotation;
    let h = 0.5 * omega;
    let product = vec4(q.xyz + q.w * h + cross(h, q.xyz), q.w - dot(h, q.xyz));
    return LocalPose(pose.origin, pose.translation_m + v, normalize(product));
}

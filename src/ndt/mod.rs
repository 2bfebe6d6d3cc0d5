//! The maths and the data that both back ends share.
//!
//! Each file here has a twin of the same name in `kernels/`, and the `repr(C)` types are that
//! twin's structs. `model` states the maths once more in plain `f64`, for the tests.

pub(crate) mod cell;
pub(crate) mod evidence;
pub(crate) mod job;
#[cfg(test)]
pub(crate) mod model;
pub(crate) mod optimizer;
pub(crate) mod sample;
pub(crate) mod surface;
pub(crate) mod symmetric;
pub(crate) mod voxel;

pub(crate) fn tune(name: &str, default: f32) -> f32 {
    static ALL: std::sync::OnceLock<Vec<(String, f32)>> = std::sync::OnceLock::new();
    let all = ALL.get_or_init(|| {
        std::env::vars()
            .filter_map(|(k, v)| Some((k.strip_prefix("T_")?.to_owned(), v.parse().ok()?)))
            .collect()
    });
    all.iter().find(|(k, _)| k == name).map_or(default, |(_, v)| *v)
}

//! The matcher's calls.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use nalgebra::Isometry3;

use super::cloud::ndtm_points;
use super::error::{guard, ndtm_error};
use super::raw::{In, Out};
use super::results::{answer, ndtm_alignment, text};
use super::settings::{backend_code, ndtm_align_options, ndtm_backend, ndtm_config};
use crate::base::alignment::Alignment;
use crate::base::config::{AlignOptions, Config, SearchOptions};
use crate::base::error::Result;
use crate::matcher::Matcher;

/// A map that is built once, and against which any number of scans are aligned.
pub struct ndtm_matcher(pub(super) Arc<Matcher>);

/// A matcher's map, back end and costs, at one moment.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ndtm_info {
    /// This struct's sizeof, which you set.
    pub size: u64,
    /// The finest voxel's edge.
    pub resolution_m: f64,
    /// Occupied cells; 0 if some tiles are still unread.
    pub cells: u64,
    /// The device memory that the matcher holds now.
    pub gpu_memory_bytes: u64,
    /// The most that it has held.
    pub peak_gpu_memory_bytes: u64,
    /// Where the next align will run: NDTM_BACKEND_GPU or NDTM_BACKEND_CPU.
    pub backend: ndtm_backend,
    /// CPU threads.
    pub threads: u32,
    /// The GPU's name, if that is the back end; else empty.
    pub device: [c_char; 256],
    /// Why NDTM_BACKEND_AUTO is on the CPU; else empty.
    pub fallback: [c_char; 1024],
    /// What is wrong with the map's points, one warning a line; else empty.
    pub warnings: [c_char; 1024],
    /// "cuda", "vulkan", "metal" or "dx12", if the back end is a GPU; else empty.
    pub gpu_api: [c_char; 16],
}

fn create(
    config: &In<ndtm_config>,
    matcher: &Out<*mut ndtm_matcher>,
    make: impl FnOnce(&Config) -> Result<Matcher>,
) -> ndtm_error {
    guard(|| {
        matcher.create("matcher", || {
            Ok(ndtm_matcher(make(&config.settings("config")?.to_rust()?)?.into()))
        })
    })
}

/// Builds a map from points in memory. After an error `*matcher` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_matcher_new(
    map: ndtm_points,
    config: In<ndtm_config>,
    matcher: Out<*mut ndtm_matcher>,
) -> ndtm_error {
    create(&config, &matcher, |config| Matcher::new(map.view()?, config))
}

/// Builds a map from a cloud or a folder of tiles, or opens a saved one.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_matcher_open(
    path: In<c_char>,
    config: In<ndtm_config>,
    matcher: Out<*mut ndtm_matcher>,
) -> ndtm_error {
    create(&config, &matcher, |config| Matcher::open(path.path()?, config))
}

/// Makes a map with no tile yet, in which every scan is lost. `config` must give the resolution.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_matcher_empty(
    config: In<ndtm_config>,
    matcher: Out<*mut ndtm_matcher>,
) -> ndtm_error {
    create(&config, &matcher, Matcher::empty)
}

/// Frees a matcher, which may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_matcher_free(matcher: Out<ndtm_matcher>) {
    matcher.free();
}

fn align(
    guess: &In<f64>,
    options: &In<ndtm_align_options>,
    result: &Out<ndtm_alignment>,
    run: impl FnOnce(Result<Isometry3<f64>>, &AlignOptions) -> Result<Alignment>,
) -> ndtm_error {
    guard(|| {
        // Before the result is touched, of which it may be a part.
        let guess = guess.pose("guess");
        answer(result, || run(guess, &options.settings("options")?.to_rust()?))
    })
}

/// Finds a scan's pose from a guess at it, which may be the last result's `map_from_scan`.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_matcher_align(
    matcher: In<ndtm_matcher>,
    scan: ndtm_points,
    guess: In<f64>,
    options: In<ndtm_align_options>,
    result: Out<ndtm_alignment>,
) -> ndtm_error {
    align(&guess, &options, &result, |guess, options| {
        matcher.get("matcher")?.0.align_with(scan.view()?, &guess?, options)
    })
}

/// As ndtm_matcher_align, for a scan whose `xyz` is an aligned pointer into the memory of the
/// matcher's GPU. It is read after the work that `stream` has been given so far: a cudaStream_t of
/// the device's primary context, or NULL for the default stream. A pointer into the host's memory or
/// another GPU's, or one whose allocation is too short, is NDTM_ERROR_INVALID.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_matcher_align_device(
    matcher: In<ndtm_matcher>,
    scan: ndtm_points,
    stream: Out<c_void>,
    guess: In<f64>,
    options: In<ndtm_align_options>,
    result: Out<ndtm_alignment>,
) -> ndtm_error {
    align(&guess, &options, &result, |guess, options| {
        matcher.get("matcher")?.0.align_device(&scan.on_device(stream)?, &guess?, options)
    })
}

/// Finds a scan's pose with no good guess. If `around` is NULL, the whole map is searched. Else it
/// is a pose with the right tilt, a position within `radius_m`, and any heading.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_matcher_search(
    matcher: In<ndtm_matcher>,
    scan: ndtm_points,
    around: In<f64>,
    radius_m: f64,
    options: In<ndtm_align_options>,
    result: Out<ndtm_alignment>,
) -> ndtm_error {
    guard(|| {
        let around = around.optional_pose("around");
        answer(&result, || {
            let options = SearchOptions {
                around: around?.map(|pose| (pose, radius_m)),
                align: options.settings("options")?.to_rust()?,
            };
            matcher.get("matcher")?.0.search(scan.view()?, &options)
        })
    })
}

/// Adds a tile, in place of any that has this id. Other threads may go on aligning. The tile that
/// ndtm_matcher_new makes is "map", and those of a folder have their files' names.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_matcher_add_tile(
    matcher: In<ndtm_matcher>,
    id: In<c_char>,
    points: ndtm_points,
) -> ndtm_error {
    guard(|| matcher.get("matcher")?.0.add_tile(id.text("id")?, points.view()?))
}

/// Removes a tile. Other threads may go on aligning.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_matcher_remove_tile(
    matcher: In<ndtm_matcher>,
    id: In<c_char>,
) -> ndtm_error {
    guard(|| matcher.get("matcher")?.0.remove_tile(id.text("id")?))
}

/// Saves the map, all tiles merged. An old file is replaced only by a complete new one.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_matcher_save(matcher: In<ndtm_matcher>, path: In<c_char>) -> ndtm_error {
    guard(|| matcher.get("matcher")?.0.save(path.path()?))
}

/// Describes the map and the back end.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_matcher_info(matcher: In<ndtm_matcher>, info: Out<ndtm_info>) -> ndtm_error {
    guard(|| {
        let matcher = &matcher.get("matcher")?.0;
        let warnings: Vec<_> = matcher.warnings().iter().map(ToString::to_string).collect();
        let now = matcher.info();
        let described = ndtm_info {
            size: 0,
            resolution_m: now.resolution_m,
            cells: now.cells.unwrap_or(0),
            gpu_memory_bytes: now.gpu_memory_bytes,
            peak_gpu_memory_bytes: now.peak_gpu_memory_bytes,
            backend: backend_code(now.backend),
            threads: now.threads as u32,
            device: text(now.device.as_ref().map_or("", |device| &device.name)),
            gpu_api: text(now.device.as_ref().map_or("", |device| device.gpu_api.as_str())),
            fallback: text(&now.fallback.unwrap_or_default()),
            warnings: text(&warnings.join("\n")),
        };
        info.fill("info", &described)
    })
}

//! An alignment, for people to read.

use nalgebra::Isometry3;

use super::error::{Result, with_flags};
use super::json::milliseconds;
use super::terminal::{self, row, size};
use ndt_match::{Alignment, GpuApi, Scores};
use ndt_match::{Matcher, MatcherInfo};

/// The matcher's facts, as they were for a scan that may have gone to the CPU alone.
pub(super) fn info(matcher: &Matcher, found: &Alignment) -> MatcherInfo {
    let mut info = matcher.info();
    if found.fallback.is_some() {
        (info.backend, info.fallback) = (found.backend, found.fallback.clone());
        (info.device, info.confinement) = (None, None);
    }
    info
}

/// The whole answer for one scan.
pub(super) fn print(found: &Alignment, info: &MatcherInfo) -> Result<()> {
    terminal::print(verdict(found))?;
    row("pose", format_args!("{}  (x y z roll pitch yaw; m, rad)", pose(&found.map_from_scan)))?;
    if let Some(rival) = &found.rival {
        row("or", pose(rival))?;
    }
    row(
        "fit",
        format_args!("{:.0}% of the scan lies on the map", 100.0 * found.measures.inlier_share),
    )?;
    if let Some(scores) = &found.scores {
        row("scores", self::scores(scores))?;
    }
    row("resolution", format_args!("{} m", info.resolution_m))?;
    row("ran on", hardware(info))?;
    let [align, read, build] = [found.elapsed, info.read, info.build].map(milliseconds);
    row(
        "time",
        format_args!("{align:.2} ms, after {read:.1} ms to read and {build:.1} ms to build"),
    )
}

/// One of many answers.
pub(super) fn line(found: &Alignment) -> String {
    let remarks = found.scores.as_ref().map(scores).into_iter().chain(reason(found));
    let remarks: String = remarks.map(|remark| format!("  # {remark}")).collect();
    format!("{:<12}{}{remarks}", found.status, pose(&found.map_from_scan))
}

/// Why the pose is not trusted, in the command's terms.
pub(super) fn reason(found: &Alignment) -> Option<String> {
    found.reason.as_ref().map(with_flags)
}

fn verdict(found: &Alignment) -> String {
    match reason(found) {
        Some(reason) => format!("{}: {reason}", found.status),
        None => found.status.to_string(),
    }
}

/// As `--guess` takes it.
pub(super) fn pose(pose: &Isometry3<f64>) -> String {
    let ([x, y, z], (roll, pitch, yaw)) =
        (<[f64; 3]>::from(pose.translation.vector), pose.rotation.euler_angles());
    let tidy = |value: f64| if value.abs() < 5e-6 { 0.0 } else { value };
    let [x, y, z, roll, pitch, yaw] = [x, y, z, roll, pitch, yaw].map(tidy);
    format!("{x:.4} {y:.4} {z:.4} {roll:.5} {pitch:.5} {yaw:.5}")
}

fn scores(scores: &Scores) -> String {
    let fitness =
        scores.fitness_m2.map_or("unknown".into(), |fitness_m2| format!("{fitness_m2:.4} m²"));
    format!("TP {:.3}, NVTL {:.3}, fitness {fitness}", scores.transform_probability, scores.nvtl)
}

/// The GPU and how much of it was used, or the CPU and its threads.
pub(super) fn hardware(info: &MatcherInfo) -> String {
    let Some(device) = &info.device else {
        let plural = if info.threads == 1 { "" } else { "s" };
        return format!("the CPU, {} thread{plural}, {}", info.threads, info.cpu_vectors);
    };
    let confinement = info.confinement.map_or(String::new(), |(means, count)| {
        format!(", {count} of {} SMs by a {}", device.sm_count, means.as_str())
    });
    let api = match device.gpu_api {
        GpuApi::Cuda => String::new(),
        other => format!(" through {}", other.as_str()),
    };
    format!("{}{api}{confinement}, {} of its memory", device.name, size(info.peak_gpu_memory_bytes))
}

//! Tests the suspicion that a lost scan, or its map, is in feet: in that unit it would fit.

use std::path::Path;
use std::time::Duration;

use nalgebra::Isometry3;

use ndt_match::{Alignment, Backend, Cloud, Config, Matcher, SearchOptions};

const FOOT_M: f64 = 0.3048;
/// A hint is not worth a longer search.
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// About a metre. Finer cells, as a dense map in feet gets, are too small for a sensor's noise.
const RESOLUTION_FT: f64 = 4.0;

/// Whether the scan fits once it has the map's unit. The map is the one in feet if it is taller.
pub(super) fn fits_rescaled(
    (matcher, map_path): (&Matcher, &Path),
    scan: &Cloud,
    lost: &Alignment,
    height_ratio: f64,
) -> bool {
    let scale = if height_ratio > 1.0 { 1.0 / FOOT_M } else { FOOT_M };
    let mut config = Config::default();
    (config.resolution_m, config.backend) = (Some(RESOLUTION_FT), Backend::Cpu);
    // A pipe cannot be read again.
    let is_too_fine = scale > 1.0 && matcher.resolution_m() < RESOLUTION_FT && map_path.is_file();
    let coarser = is_too_fine.then(|| Matcher::open(map_path, &config).ok()).flatten();
    let matcher = coarser.as_ref().unwrap_or(matcher);
    let scaled = Vec::from_iter(scan.points().returns().map(|point| point.map(|x| x * scale)));
    let mut search = SearchOptions::default();
    search.align.time_limit = Some(TIME_LIMIT);
    // The guess may have been in either unit.
    let Isometry3 { translation, rotation } = lost.map_from_scan;
    let from_guess = [1.0, scale].into_iter().map(|scale| {
        let guess = Isometry3::from_parts((translation.vector * scale).into(), rotation);
        matcher.align_with(&scaled, &guess, &search.align)
    });
    let searched = std::iter::once_with(|| matcher.search(&scaled, &search));
    from_guess.chain(searched).flatten().any(|found| found.is_localized())
}

//! By how much a search overruns its time limit.
//!
//! `cargo bench --bench deadline [-- gpu|cpu] [THREADS]`. Each map is searched once with no limit,
//! and then under limits from zero to that time, so that every stage is cut. It needs the folder of
//! real data.

#[path = "../tests/common/mod.rs"]
mod common;

use std::time::{Duration, Instant};

use common::cases::config;
use common::tiles::{read_points, shifted};
use ndt_match::{Backend, Cloud, Matcher, ReasonCode, SearchOptions, io};

const SHORT_LIMITS_MS: [f64; 8] = [0.0, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0];
/// Shares of the whole search's time. The last stages are short, so they get more.
const SHARES: [f64; 9] = [0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.94, 0.97, 0.99];
const ROUNDS: usize = 5;

/// The time of a search, and whether it was cut short.
fn search(matcher: &Matcher, scan: &Cloud, limit_ms: Option<f64>) -> (f64, bool) {
    let mut options = SearchOptions::default();
    options.align.time_limit = limit_ms.map(|limit_ms| Duration::from_secs_f64(1e-3 * limit_ms));
    let began = Instant::now();
    let found = matcher.search(scan, &options).unwrap();
    (1e3 * began.elapsed().as_secs_f64(), found.reason_code == Some(ReasonCode::CutShort))
}

/// With `is_whole`, also under limits near the whole search's time.
fn measure(name: &str, matcher: &Matcher, scan: &Cloud, is_whole: bool) {
    let mut limits_ms = SHORT_LIMITS_MS.repeat(ROUNDS);
    let mut overruns_ms = Vec::new();
    let mut cut = |limits_ms: &[f64]| {
        for &limit_ms in limits_ms {
            let (took_ms, is_cut_short) = search(matcher, scan, Some(limit_ms));
            if is_cut_short || took_ms > limit_ms {
                overruns_ms.push((took_ms - limit_ms, limit_ms));
            }
        }
    };
    cut(&limits_ms);
    let whole_ms = is_whole.then(|| search(matcher, scan, None).0);
    limits_ms = whole_ms.iter().flat_map(|whole_ms| SHARES.map(|share| share * whole_ms)).collect();
    cut(&limits_ms);
    overruns_ms.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (count, info) = (overruns_ms.len(), matcher.info());
    let (median_ms, (worst_ms, limit_ms)) = (overruns_ms[count / 2].0, overruns_ms[count - 1]);
    println!(
        "{name}{} on the {}: {count} cut short; over by a median of {median_ms:.2} ms, at worst \
         {worst_ms:.2} (limit {limit_ms:.0}){}",
        if info.is_windowed { ", windowed," } else { "" },
        info.backend,
        whole_ms.map_or(String::new(), |whole_ms| format!("; {whole_ms:.0} ms with no limit")),
    );
}

fn main() {
    let Some(data) = common::real_data() else { return };
    let mut config = config(Backend::Auto);
    for word in std::env::args().skip(1).filter(|word| !word.starts_with('-')) {
        match word.parse() {
            Ok(backend) => config.backend = backend,
            Err(_) => config.threads = Some(word.parse().unwrap()),
        }
    }
    let block = read_points(data.join("kitti07/map.pcd"));
    let scan = io::read_cloud(data.join("kitti07/scan.pcd")).unwrap();
    let corners = (0..16u8).map(|index| [index / 4, index % 4].map(|at| 200.0 * f32::from(at)));
    let sixteen = Vec::from_iter(corners.flat_map(|corner| shifted(&block, corner)));
    measure("kitti07", &Matcher::new(&block, &config).unwrap(), &scan, true);
    measure("16 x kitti07", &Matcher::new(&sixteen, &config).unwrap(), &scan, true);

    // The CPU windows a wide saved map, and a GPU one that is over its budget.
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("city.ndt");
    Matcher::new(&common::cases::city(&data), &config).unwrap().save(&saved).unwrap();
    config.gpu_memory_bytes = Some(32 << 20);
    measure("city", &Matcher::open(&saved, &config).unwrap(), &scan, false);
}

//! End to end on the real cases: map build, alignment from guesses, and the search with none.
//!
//! `cargo bench --bench align [-- gpu|wgpu|cpu] [THREADS] [build|near|guesses|search|agreement…]`.
//! Every pose that is timed is checked. It needs the folder of real data.

#[path = "../tests/common/mod.rs"]
mod common;

use std::path::Path;
use std::time::Duration;

use common::cases::{Case, Pose, config, error, guess, is_right};
use common::timed::{CASES, TimedCase, with_leaf};
use ndt_match::sim::Rng;
use ndt_match::{Backend, Cloud, Config, Matcher, SearchOptions, io};

fn milliseconds(mut times: Vec<Duration>, quantiles: &[f64]) -> String {
    times.sort();
    let at = |share: &f64| times[((times.len() - 1) as f64 * share).round() as usize];
    let cells: Vec<_> =
        quantiles.iter().map(|share| format!("{:.3}", 1e3 * at(share).as_secs_f64())).collect();
    cells.join(" / ")
}

fn time_guesses(
    matcher: &Matcher,
    scan: &Cloud,
    folder: &Path,
    kind: &str,
    leaf_m: Option<f64>,
) -> String {
    let truth = io::read_pose(folder.join("truth.txt")).unwrap();
    let guesses = io::read_poses(folder.join(format!("guesses-{kind}.txt"))).unwrap();
    let options = with_leaf(leaf_m);
    let rounds = if kind == "near" { 5 } else { 1 };
    let align = |guess| matcher.align_with(scan, guess, &options).unwrap();
    let found: Vec<_> = (0..rounds).flat_map(|_| &guesses).map(align).collect();
    let percent = |count: usize| 100.0 * count as f64 / found.len() as f64;
    let succeeded =
        found.iter().filter(|found| found.is_localized() && is_right(&found.map_from_scan, &truth));
    format!(
        "{} ms, {:.1} steps, {:.0}% right and trusted",
        milliseconds(found.iter().map(|found| found.elapsed).collect(), &[0.5, 0.99, 1.0]),
        found.iter().map(|found| f64::from(found.iterations)).sum::<f64>() / found.len() as f64,
        percent(succeeded.count())
    )
}

fn time_search(
    matcher: &Matcher,
    scan: &Cloud,
    truth: &Pose,
    options: &SearchOptions,
    rounds: usize,
) -> String {
    let found: Vec<_> = (0..rounds).map(|_| matcher.search(scan, options).unwrap()).collect();
    let place = if found.iter().all(|found| is_right(&found.map_from_scan, truth)) {
        "right"
    } else {
        "elsewhere"
    };
    let time = milliseconds(found.iter().map(|found| found.elapsed).collect(), &[0.5]);
    format!("{time} ms, {} seeds, {}, {place}", found[0].restarts, found[0].status)
}

fn benchmark_cases(data: &Path, config: &Config, wants: &dyn Fn(&str) -> bool) {
    for (name, folder, ..) in CASES {
        let (TimedCase { map, scan, truth, resolution_m, .. }, folder) =
            (TimedCase::new(data, name), data.join(folder));
        let mut config = config.clone();
        config.resolution_m = Some(resolution_m);
        let matcher = Matcher::new(&map, &config).unwrap();
        if wants("build") {
            let (first, again) =
                (matcher.info(), |_| Matcher::new(&map, &config).unwrap().info().build);
            let (median, mebibytes) = (
                milliseconds((0..5).map(again).collect(), &[0.5]),
                first.peak_gpu_memory_bytes >> 20,
            );
            println!(
                "{name} build: {median} ms, the first {:.3?}; {mebibytes} MiB on the GPU",
                first.build
            );
        }
        if wants("near") {
            println!(
                "{name} near, every point: {}",
                time_guesses(&matcher, &scan, &folder, "near", Some(0.0))
            );
            println!(
                "{name} near, downsampled: {}",
                time_guesses(&matcher, &scan, &folder, "near", None)
            );
        }
        let is_slow =
            name == "city" && matcher.info().device.is_none() && matcher.info().threads < 8;
        if wants("search") && name != "hdl" && !is_slow {
            let mut options = SearchOptions::default();
            println!("{name} search: {}", time_search(&matcher, &scan, &truth, &options, 5));
            options.around = Some((Pose::translation(20.0, -25.0, 4.0), 50.0));
            println!(
                "{name} search within 50 m: {}",
                time_search(&matcher, &scan, &truth, &options, 3)
            );
        }
    }
}

fn raw_cases(data: &Path, config: &Config, wants: &dyn Fn(&str) -> bool) {
    for name in ["hdl", "kitti07", "room", "utm"] {
        let case = Case::real(data, name);
        let (matcher, (scan, truth)) = (Matcher::new(&case.map, config).unwrap(), &case.scans[0]);
        let title = format!("raw {name} at {} m", matcher.resolution_m());
        for kind in ["near", "mid", "far"].into_iter().filter(|_| wants("guesses") && name != "utm")
        {
            println!(
                "{title} {kind}: {}",
                time_guesses(&matcher, scan, &data.join(name), kind, None)
            );
        }
        if wants("search") {
            println!(
                "{title} search: {}",
                time_search(&matcher, scan, truth, &SearchOptions::default(), 3)
            );
        }
    }
}

/// How far a GPU's poses are from the CPU's, from near guesses. Every other one is on every point.
fn agreement(data: &Path, config: &Config) {
    for name in ["hdl", "kitti07", "room", "utm", "corridor", "hall"] {
        let (case, rng) = (Case::real(data, name), &mut Rng::new(1));
        let both = [case.matcher(Backend::Cpu), Matcher::new(&case.map, config).unwrap()];
        let (mut offs_mm, mut other_statuses) = ([Vec::new(), Vec::new()], 0);
        let leaves_m = [None, Some(0.0)].repeat(50);
        for ((scan, truth), leaf_m) in case.scans.iter().cycle().zip(leaves_m) {
            let (guess, options) = (guess(truth, 0.3, 1.0, rng), with_leaf(leaf_m));
            let [host, device] =
                both.each_ref().map(|it| it.align_with(scan, &guess, &options).unwrap());
            let off_mm = 1e3 * error(&host.map_from_scan, &device.map_from_scan).0;
            offs_mm[usize::from(host.restarts + device.restarts > 0)].push(off_mm);
            other_statuses += usize::from(host.status != device.status);
        }
        let [plain, restarted] = offs_mm.map(|all| {
            let over = all.iter().filter(|&&it| it > 1.0).count();
            let worst_mm = all.iter().copied().fold(0.0, f64::max);
            format!("{over} of {} over 1 mm, the worst {worst_mm:.3} mm", all.len())
        });
        println!(
            "{name} against the CPU: {other_statuses} other statuses; {plain}; after restarts {restarted}"
        );
    }
}

fn main() {
    let Some(data) = common::real_data() else { return };
    let (mut config, mut parts) = (config(Default::default()), Vec::new());
    for word in std::env::args().skip(1).filter(|word| !word.starts_with('-')) {
        match (word.parse(), word.parse()) {
            (Ok(backend), _) => config.backend = backend,
            (_, Ok(threads)) => config.threads = Some(threads),
            _ => parts.push(word),
        }
    }
    let info = Matcher::new(&Case::street(0).map, &config).unwrap().info();
    let device = info.device.as_ref().map_or("no GPU", |device| &device.name);
    println!(
        "{device}; {} threads of {}; times are median / 99th percentile / worst",
        info.threads, info.cpu_vectors
    );
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    benchmark_cases(&data, &config, &wants);
    raw_cases(&data, &config, &wants);
    if wants("agreement") && info.device.is_some() {
        agreement(&data, &config);
    }
}

//! A figure for each stage, from the public call that does that stage and least besides.
//!
//! `cargo bench --bench stages [-- gpu|cpu] [THREADS]`. It needs the folder of real data.

#[path = "../tests/common/mod.rs"]
mod common;

use common::timed::{CASES, TimedCase, median, median_ms, with_leaf};
use ndt_match::{AlignOptions, Backend, Config, Matcher, Points};

type Figures = Vec<(&'static str, f64)>;

fn map_stages(case: &TimedCase, config: &Config, matcher: &Matcher) -> Figures {
    let mut unset = config.clone();
    unset.resolution_m = None;
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("map.ndt");
    vec![
        ("Start, with the driver's context open", median_ms(5, || Matcher::empty(config).unwrap())),
        ("Build: points to cells to Gaussians", case.build_ms(config)),
        ("The same, choosing a resolution first", case.build_ms(&unset)),
        // A change of no tiles still makes every level again.
        ("Cells to Gaussians alone", median_ms(7, || matcher.update_tiles(&[], &[]).unwrap())),
        ("Save", median_ms(3, || matcher.save(&saved).unwrap())),
        ("Start, and open the saved map", median_ms(3, || Matcher::open(&saved, config).unwrap())),
    ]
}

fn scan_stages(case: &TimedCase, matcher: &Matcher) -> Figures {
    let from_truth = |max_iterations| {
        let mut options = AlignOptions::default();
        (options.max_iterations, options.max_restarts) = (max_iterations, 0);
        let align = |_| matcher.align_with(&case.scan, &case.truth, &options).unwrap();
        median((0..100).map(align).map(|found| case.checked_ms(&found)))
    };
    let (default, mut direct, mut scored) = (with_leaf(None), with_leaf(None), with_leaf(None));
    (direct.max_restarts, scored.scores) = (0, true);
    let each_ms = |batch: &dyn Fn() -> Vec<ndt_match::Alignment>| {
        batch().iter().for_each(|found| _ = case.checked_ms(found));
        median_ms(3, batch) / case.near_guesses.len() as f64
    };
    let scans: Vec<_> =
        case.near_guesses.iter().map(|&guess| (Points::from(&case.scan), guess)).collect();
    vec![
        ("Copy, downsample and judge a scan", from_truth(0)),
        ("The same, and one step on a sample", from_truth(1)),
        ("Align, with no restarts", case.align_ms(matcher, &direct)),
        ("Align", case.align_ms(matcher, &default)),
        ("Align on every point", case.align_ms(matcher, &with_leaf(Some(0.0)))),
        ("Align, with scores", case.align_ms(matcher, &scored)),
        (
            "Each guess of a batch",
            each_ms(&|| matcher.align_guesses(&case.scan, &case.near_guesses, &default).unwrap()),
        ),
        (
            "Each scan of a batch",
            each_ms(&|| {
                matcher.align_scans(&scans, &default).into_iter().map(Result::unwrap).collect()
            }),
        ),
    ]
}

fn main() {
    let Some(data) = common::real_data() else { return };
    let threads = std::env::args().find_map(|word| word.parse().ok());
    let wanted: Option<Backend> = std::env::args().find_map(|word| word.parse().ok());
    for backend in wanted.map_or_else(common::backends, |backend| vec![backend]) {
        let measure = |name| {
            let case = TimedCase::new(&data, name);
            let config = case.config(backend, threads);
            let matcher = case.matcher(&config);
            (
                [map_stages(&case, &config, &matcher), scan_stages(&case, &matcher)].concat(),
                matcher.info(),
            )
        };
        let names = CASES.map(|case| case.0);
        let columns = names.map(measure);
        let (first, info) = &columns[0];
        let device = info.device.as_ref().map_or("CPU", |device| &device.name);
        println!("\n| {device}, {} threads, median ms | {} |", info.threads, names.join(" | "));
        println!("|---|{}", "---|".repeat(names.len()));
        for (row, (stage, _)) in first.iter().enumerate() {
            let cells = columns.each_ref().map(|(figures, _)| format!("{:.3}", figures[row].1));
            println!("| {stage} | {} |", cells.join(" | "));
        }
    }
}

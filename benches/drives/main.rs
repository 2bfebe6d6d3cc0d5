//! Counts how often the tracker errs on simulated drives with gaps, clock steps and dropouts.
//!
//! `cargo bench --bench drives -- [gpu|cpu] [DRIVES] [fit] [scans]`. It runs 1,008 held-out drives by
//! default; `fit` takes the seeds that are for tuning, and `scans` also prints every scan.
//! `-- drive SEED` prints one drive's scans.

#[path = "../../tests/common/mod.rs"]
mod common;
mod table;

use std::sync::Arc;
use std::time::Instant;

use ndt_match::sim::{Outcome, SiteDrive, Trip};
use ndt_match::{Backend, Matcher, Tracker};
use rayon::prelude::*;

use common::cases::{config, error, is_wrong};
use table::Summary;

const FIT_SEED: u64 = 0;
const TEST_SEED: u64 = 600_000;

fn replay(trip: &Trip, backend: Backend) -> impl Iterator<Item = Outcome> {
    let mut config = config(backend);
    config.threads = Some(1);
    let matcher = Arc::new(Matcher::new(&trip.drive.map(), &config).unwrap());
    let tracker = Tracker::new(matcher, &trip.options()).unwrap();
    trip.replay(tracker).map(move |it| it.unwrap_or_else(|error| panic!("{trip}: {error}")))
}

fn summarize(seed: u64, backend: Backend, shows_scans: bool) -> Summary {
    let (began, trip) = (Instant::now(), Trip::new(seed));
    let outcomes = Vec::from_iter(replay(&trip, backend));
    if shows_scans {
        print_scans(&trip, &outcomes);
    }
    Summary::new(&trip, &outcomes, began.elapsed())
}

fn print_scans(trip: &Trip, outcomes: &[Outcome]) {
    let _whole = std::io::stdout().lock();
    println!(
        "{trip}\nscan    stamp   m/s status     reason                  m      °     σ m    σ °     ms restarts"
    );
    let mut last_s = 0.0;
    for outcome in outcomes {
        let Outcome { index, tracked, truth, from_truth } = outcome;
        let (found, time_s) = (&tracked.alignment, *index as f64 * SiteDrive::PERIOD_S);
        let (off_m, off_deg) = error(&tracked.map_from_vehicle, truth);
        let speed_m_s = error(&trip.drive.pose_at_time(time_s + 0.01), truth).0 / 0.01;
        let [sigma_m, sigma_rad] = [0, 3].map(|first| {
            let block = tracked.covariance.fixed_view::<3, 3>(first, first);
            block.symmetric_eigenvalues().max().sqrt()
        });
        let is_localized = found.is_localized();
        let is_lost_from_truth =
            from_truth.as_ref().is_some_and(|it| it.status == ndt_match::Status::Lost);
        let flags = [
            (is_localized && is_wrong(&tracked.map_from_vehicle, truth), "WRONG"),
            (is_localized && !outcome.is_inside(trip.drive.is_planar()), "outside"),
            (!outcome.is_constrained(), "free"),
            (is_lost_from_truth, "lost-from-truth"),
        ];
        let events = trip.events.iter().filter(|it| it.time_s <= time_s && it.end_s() > last_s);
        let marks: Vec<_> = (flags.iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned()))
            .chain(events.map(|event| format!("{:?}", event.kind)))
            .chain(tracked.sensor_warnings.iter().chain(&tracked.warning).cloned())
            .collect();
        println!(
            "{index:4} {:8.2} {speed_m_s:5.1} {:10} {:18} {off_m:6.3} {off_deg:6.2} {sigma_m:7.3} \
             {:6.2} {:6.1} {:8} {}",
            tracked.time_s,
            found.status,
            found.reason_code.map_or("", |code| code.as_str()),
            sigma_rad.to_degrees(),
            found.elapsed.as_secs_f64() * 1e3,
            found.restarts,
            marks.join(" ")
        );
        last_s = time_s;
    }
}

fn main() {
    let (mut backend, mut number, mut words) = (Backend::Auto, None, Vec::new());
    for word in std::env::args().skip(1).filter(|word| !word.starts_with('-')) {
        match (word.parse(), word.parse()) {
            (Ok(named), _) => backend = named,
            (_, Ok(given)) => number = Some(given),
            _ if ["fit", "scans", "drive"].contains(&&*word) => words.push(word),
            _ => panic!("`{word}` is none of gpu, cpu, fit, scans, drive or a number"),
        }
    }
    let has = |word: &str| words.iter().any(|given| given == word);
    if has("drive") {
        return drop(summarize(number.expect("`drive` needs a seed"), backend, true));
    }
    let first = if has("fit") { FIT_SEED } else { TEST_SEED };
    let seeds = (first..first + number.unwrap_or(1008)).par_bridge();
    let drives = seeds.map(|seed| summarize(seed, backend, has("scans")));
    table::print(&drives.collect::<Vec<_>>());
}

//! Counts the drives' results, and prints them as Markdown.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use ndt_match::sim::{Outcome, Trip};
use ndt_match::{ReasonCode, Status};

use crate::common::cases::{error, is_wrong};

/// How many drives are listed besides those with a wrong pose.
const WORST: usize = 40;
const COLUMNS: &str = "Drives | Scans | Wrong and `localized`: scans (drives) | Wrong from the start \
    | Constrained | of them `localized` | In the ellipsoid | Median error | Refused, and lost from \
    the truth too | Refused |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|---|";

/// One drive's result.
pub struct Summary {
    label: String,
    /// Its family, sensor and aids.
    rows: [String; 3],
    scans: usize,
    wrong: usize,
    /// Whether its first trusted pose is wrong.
    is_wrong_start: bool,
    /// Of each localized scan.
    errors_m: Vec<f64>,
    inside: usize,
    /// Of each constrained scan that is not localized.
    refusals: Vec<ReasonCode>,
    /// How many of those are lost from the truth too.
    poor: usize,
    elapsed: Duration,
}

impl Summary {
    pub fn new(trip: &Trip, outcomes: &[Outcome], elapsed: Duration) -> Self {
        let (trusted, refused): (Vec<_>, Vec<_>) = (outcomes.iter())
            .filter(|it| it.is_constrained())
            .partition(|it| it.tracked.alignment.is_localized());
        let is_off = |it: &&Outcome| is_wrong(&it.tracked.map_from_vehicle, &it.truth);
        let from_truth = refused.iter().flat_map(|it| &it.from_truth);
        Self {
            label: trip.to_string(),
            rows: [trip.family().name().into(), format!("{:?}", trip.sensor()), trip.aids.name()],
            scans: outcomes.len(),
            wrong: trusted.iter().copied().filter(is_off).count(),
            is_wrong_start: trusted.first().is_some_and(is_off),
            errors_m: trusted
                .iter()
                .map(|it| error(&it.tracked.map_from_vehicle, &it.truth).0)
                .collect(),
            inside: trusted.iter().filter(|it| it.is_inside(trip.drive.is_planar())).count(),
            refusals: refused.iter().filter_map(|it| it.tracked.alignment.reason_code).collect(),
            poor: from_truth.filter(|it| it.status == Status::Lost).count(),
            elapsed,
        }
    }
}

/// Each reason with its count, the commonest first.
fn reasons(drives: &[&Summary]) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for code in drives.iter().flat_map(|drive| &drive.refusals) {
        *counts.entry(code.as_str()).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.iter().map(|(name, count)| format!("{name} {count}")).collect()
}

fn row(name: &str, drives: &[&Summary]) -> String {
    let sum = |of: fn(&Summary) -> usize| drives.iter().map(|drive| of(drive)).sum::<usize>();
    let percent = |part: usize, whole: usize| match whole {
        0 => String::new(),
        _ => format!("{:.1}%", 100.0 * part as f64 / whole as f64),
    };
    let [wrong, wrong_start] = [false, true].map(|is_apart| {
        let bad = drives.iter().filter(|it| it.wrong > 0 && it.is_wrong_start == is_apart);
        format!("{} ({})", bad.clone().map(|it| it.wrong).sum::<usize>(), bad.count())
    });
    let mut errors_m = Vec::from_iter(drives.iter().flat_map(|it| &it.errors_m).copied());
    errors_m.sort_by(f64::total_cmp);
    let median = errors_m.get(errors_m.len() / 2).map(|m| format!("{:.1} cm", 100.0 * m));
    let constrained = errors_m.len() + sum(|it| it.refusals.len());
    format!(
        "| {name} | {} | {} | {wrong} | {wrong_start} | {constrained} | {} | {} | {} | {} | {} |",
        drives.len(),
        sum(|it| it.scans),
        percent(errors_m.len(), constrained),
        percent(sum(|it| it.inside), errors_m.len()),
        median.unwrap_or_default(),
        sum(|it| it.poor),
        reasons(drives).join(", ")
    )
}

pub fn print(drives: &[Summary]) {
    let mut all = Vec::from_iter(drives);
    for (index, heading) in ["Family", "Sensor", "Aids"].into_iter().enumerate() {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        drives.iter().for_each(|drive| rows.entry(&drive.rows[index]).or_default().push(drive));
        println!("| {heading} | {COLUMNS}");
        rows.iter().for_each(|(name, drives)| println!("{}", row(name, drives)));
        println!("{}\n", row("**all**", &all));
    }
    all.retain(|it| it.wrong + it.refusals.len() > 0);
    all.sort_by_key(|it| Reverse((it.wrong, it.refusals.len())));
    all.truncate(all.partition_point(|it| it.wrong > 0) + WORST);
    for drive in all {
        println!(
            "- {}: {} wrong{}, {} refused ({}; {} lost from the truth), {:.1} s",
            drive.label,
            drive.wrong,
            if drive.is_wrong_start { " from the start" } else { "" },
            drive.refusals.len(),
            reasons(&[drive]).first().map_or("none", String::as_str),
            drive.poor,
            drive.elapsed.as_secs_f64()
        );
    }
}

//! Counts how often the verdict trusts a wrong pose, and how often it trusts a right one.
//!
//! `cargo bench --bench verdict [-- CASE…]`. The real cases need the folder of real data.

#[path = "../tests/common/mod.rs"]
mod common;

use common::cases::{Case, Pose, displaced, error, guess, half, is_right, is_wrong};
use ndt_match::nalgebra::Vector3;
use ndt_match::sim::{Lidar, Rng, Scene};
use ndt_match::{AlignOptions, Backend, Cloud};

const KINDS: [&str; 10] = [
    "near",
    "1 m, 10°",
    "3 m, 30°",
    "5 m along",
    "8 m, 90°",
    "turned round",
    "half a scan",
    "half, 5 m along",
    "another place",
    "judged 0.6 m off",
];
/// Starts of each kind in a case.
const STARTS: usize = 170;

#[derive(Clone, Copy, Default)]
struct Tally {
    starts: usize,
    right: usize,
    right_trusted: usize,
    wrong: usize,
    wrong_trusted: usize,
    milliseconds: f64,
}

impl Tally {
    fn add(&mut self, other: &Self) {
        self.starts += other.starts;
        self.right += other.right;
        self.right_trusted += other.right_trusted;
        self.wrong += other.wrong;
        self.wrong_trusted += other.wrong_trusted;
        self.milliseconds += other.milliseconds;
    }

    fn print(&self, name: &str) {
        let Self { starts, right, wrong, wrong_trusted, .. } = self;
        let percent = 100.0 * self.right_trusted as f64 / (*right).max(1) as f64;
        let mean_ms = self.milliseconds / (*starts).max(1) as f64;
        println!(
            "| {name} | {starts} | {right} | {percent:.1}% | {wrong} | {wrong_trusted} | {mean_ms:.2} |"
        );
    }
}

fn along(truth: &Pose, rng: &mut Rng) -> Pose {
    let ahead = (truth.rotation * Vector3::x()).xy().normalize().push(0.0);
    guess(&displaced(truth, ahead * if rng.chance(0.5) { 5.0 } else { -5.0 }, 0.0), 0.3, 1.0, rng)
}

fn measure(case: &Case, strangers: &[&Cloud]) -> Vec<Tally> {
    let matcher = case.matcher(Backend::Auto);
    let mut tallies = vec![Tally::default(); KINDS.len()];
    for (kind, tally) in tallies.iter_mut().enumerate() {
        for start in 0..STARTS {
            let rng = &mut Rng::stream(kind as u64, start as u64);
            let (scan, truth) = &case.scans[start % case.scans.len()];
            let mut options = AlignOptions::default();
            let (other, guess) = match kind {
                0 => (None, guess(truth, 0.3, 1.0, rng)),
                1 => (None, guess(truth, 1.0, 10.0, rng)),
                2 => (None, guess(truth, 3.0, 30.0, rng)),
                3 => (None, along(truth, rng)),
                4 => (None, guess(truth, 8.0, 90.0, rng)),
                5 => (None, guess(truth, rng.uniform(0.0, 2.0), 180.0, rng)),
                6 => (Some(half(scan, rng)), guess(truth, 0.3, 1.0, rng)),
                7 => (Some(half(scan, rng)), along(truth, rng)),
                8 => (
                    Some(strangers[rng.below(strangers.len())].clone()),
                    guess(truth, rng.uniform(0.0, 5.0), rng.uniform(0.0, 180.0), rng),
                ),
                _ => {
                    options.max_iterations = 0;
                    (None, guess(truth, 0.6, 0.0, rng))
                }
            };
            let found =
                matcher.align_with(other.as_ref().unwrap_or(scan), &guess, &options).unwrap();
            let is_right = kind != 8 && is_right(&found.map_from_scan, truth);
            let is_wrong = kind == 8 || is_wrong(&found.map_from_scan, truth);
            let trusted = usize::from(found.is_localized());
            if is_wrong && found.is_localized() {
                eprintln!(
                    "{}, {}, start {start}: trusted {:.2?} off; {:.3?}",
                    case.name,
                    KINDS[kind],
                    error(&found.map_from_scan, truth),
                    found.measures
                );
            }
            tally.add(&Tally {
                starts: 1,
                right: is_right.into(),
                right_trusted: usize::from(is_right) * trusted,
                wrong: is_wrong.into(),
                wrong_trusted: usize::from(is_wrong) * trusted,
                milliseconds: 1e3 * found.elapsed.as_secs_f64(),
            });
        }
    }
    tallies
}

fn place(case: &Case) -> Option<&str> {
    case.name.split('-').next()
}

fn main() {
    let mut cases = vec![
        Case::simulated(
            "simulated street",
            &Scene::street(2).with_cars(12, 1),
            &Lidar::RINGS_16,
            0.3,
            17,
        ),
        Case::simulated("simulated room", &Scene::room(1), &Lidar::RINGS_32, 0.1, 17),
    ];
    let real = [
        "hdl",
        "kitti07",
        "kitti07-sparse",
        "room",
        "hall",
        "corridor",
        "utm",
        "hdl-reversed",
        "room-reversed",
        "kitti07-reversed",
        "corridor-reversed",
    ];
    cases.extend(
        common::real_data().iter().flat_map(|data| real.map(|name| Case::real(data, name))),
    );
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();

    println!(
        "| Case | Starts | Right | of them trusted | Wrong | of them trusted | Mean ms |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let mut by_kind = vec![Tally::default(); KINDS.len()];
    for case in cases.iter().filter(|case| wanted.is_empty() || wanted.contains(&case.name)) {
        let others = cases.iter().filter(|other| place(other) != place(case));
        let strangers: Vec<_> = others.map(|other| &other.scans[other.scans.len() / 2].0).collect();
        let mut total = Tally::default();
        for (kind, tally) in by_kind.iter_mut().zip(measure(case, &strangers)) {
            total.add(&tally);
            if real.contains(&case.name.as_str()) {
                kind.add(&tally);
            }
        }
        total.print(&case.name);
    }
    let mut total = Tally::default();
    for (name, tally) in KINDS.iter().zip(&by_kind) {
        tally.print(&format!("real: {name}"));
        total.add(tally);
    }
    total.print("**all real**");
}

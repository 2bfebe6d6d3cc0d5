//! Counts how often the verdict trusts a wrong pose, and how often it trusts a right one.
//!
//! `cargo bench --bench verdict [-- CASE…]`. The real cases need the folder of real data.
//! A case's row is of its starts from guesses. A kind's row pools the real cases that are not reversed.

#[path = "../tests/common/mod.rs"]
mod common;

use common::cases::{Case, Pose, displaced, error, guess, half, is_right, is_wrong};
use ndt_match::nalgebra::Vector3;
use ndt_match::sim::{Lidar, Rng, Scene};
use ndt_match::{AlignOptions, Alignment, Backend, Cloud, Matcher};

/// How a start is made.
#[derive(Clone, Copy, Debug)]
enum Start {
    /// So many metres and degrees off.
    Off(f64, f64),
    /// 5 m ahead or behind.
    Along,
    /// Up to so many metres off, and turned round.
    Reversed(f64),
    /// 0.6 m off, and only judged.
    Fixed,
    NoGuess,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sight {
    Whole,
    Half,
    /// A scan of another place.
    Stranger,
}

const KINDS: [(&str, Start, Sight); 13] = [
    ("near", Start::Off(0.3, 1.0), Sight::Whole),
    ("1 m, 10°", Start::Off(1.0, 10.0), Sight::Whole),
    ("3 m, 30°", Start::Off(3.0, 30.0), Sight::Whole),
    ("5 m along", Start::Along, Sight::Whole),
    ("8 m, 90°", Start::Off(8.0, 90.0), Sight::Whole),
    ("turned round", Start::Reversed(2.0), Sight::Whole),
    ("half a scan", Start::Off(0.3, 1.0), Sight::Half),
    ("half, 5 m along", Start::Along, Sight::Half),
    ("another place", Start::Reversed(5.0), Sight::Stranger),
    ("judged 0.6 m off", Start::Fixed, Sight::Whole),
    ("no guess", Start::NoGuess, Sight::Whole),
    ("no guess, half", Start::NoGuess, Sight::Half),
    ("no guess, another place", Start::NoGuess, Sight::Stranger),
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

fn locate(matcher: &Matcher, scan: &Cloud, truth: &Pose, start: Start, rng: &mut Rng) -> Alignment {
    let mut options = AlignOptions::default();
    let guess = match start {
        Start::Off(distance_m, angle_deg) => guess(truth, distance_m, angle_deg, rng),
        Start::Along => along(truth, rng),
        Start::Reversed(most_m) => guess(truth, rng.uniform(0.0, most_m), 180.0, rng),
        Start::Fixed => {
            options.max_iterations = 0;
            guess(truth, 0.6, 0.0, rng)
        }
        Start::NoGuess => return matcher.search(scan, &Default::default()).unwrap(),
    };
    matcher.align_with(scan, &guess, &options).unwrap()
}

fn measure(case: &Case, strangers: &[&Cloud]) -> Vec<Tally> {
    let matcher = case.matcher(Backend::Auto);
    let mut tallies = vec![Tally::default(); KINDS.len()];
    for (kind, (tally, (name, start, sight))) in tallies.iter_mut().zip(KINDS).enumerate() {
        // With no guess, the same scan gives the same answer.
        let starts = match (start, sight) {
            (Start::NoGuess, Sight::Whole) => case.scans.len(),
            (Start::NoGuess, Sight::Half) => case.scans.len().max(20),
            (Start::NoGuess, Sight::Stranger) => strangers.len(),
            _ => STARTS,
        };
        for index in 0..starts {
            let rng = &mut Rng::stream(kind as u64, index as u64);
            let (scan, truth) = &case.scans[index % case.scans.len()];
            let scan = match sight {
                Sight::Whole => scan,
                Sight::Half => &half(scan, rng),
                Sight::Stranger => strangers[index % strangers.len()],
            };
            let found = locate(&matcher, scan, truth, start, rng);
            let is_right = sight != Sight::Stranger && is_right(&found.map_from_scan, truth);
            let is_wrong = sight == Sight::Stranger || is_wrong(&found.map_from_scan, truth);
            let trusted = usize::from(found.is_localized());
            if is_wrong && found.is_localized() {
                let off = error(&found.map_from_scan, truth);
                eprintln!(
                    "{}, {name}, {index}: trusted {off:.2?} off; {:.3?}",
                    case.name, found.measures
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
    let (mut by_kind, mut all) = (vec![Tally::default(); KINDS.len()], Tally::default());
    for case in cases.iter().filter(|case| wanted.is_empty() || wanted.contains(&case.name)) {
        let others = cases.iter().filter(|other| place(other) != place(case));
        let strangers: Vec<_> = others.map(|other| &other.scans[other.scans.len() / 2].0).collect();
        let is_pooled = real.contains(&case.name.as_str()) && !case.name.ends_with("-reversed");
        let mut from_guesses = Tally::default();
        for (kind, tally) in measure(case, &strangers).iter().enumerate() {
            if !matches!(KINDS[kind].1, Start::NoGuess) {
                from_guesses.add(tally);
            }
            if is_pooled {
                by_kind[kind].add(tally);
                all.add(tally);
            }
        }
        from_guesses.print(&case.name);
    }
    KINDS.iter().zip(&by_kind).for_each(|((name, ..), tally)| tally.print(&format!("*{name}*")));
    all.print("**all kinds**");
}

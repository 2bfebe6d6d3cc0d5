//! The check of a map: how well it foretells tracking, and how long it takes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use ndt_match::sim::{Conditions, Scene};
use ndt_match::{Backend, CheckOptions, Matcher};
use rayon::prelude::*;

use crate::common::cases::config;
use crate::common::mapping::{check_and_track, plain_trip};
use crate::common::tiles::shifted;

/// Places by whether they were localized, and whether they were marked.
type Counts = [[u32; 2]; 2];
/// The conditions of a seed.
type Draw = fn(u64) -> Conditions;

pub fn against_tracking(seeds: Range<u64>, backend: Backend) {
    let ideal = |_| Conditions::IDEAL;
    let faulty =
        |seed| Conditions { changed_share: 0.0, rain_share: 0.0, ..Conditions::drawn(seed) };
    let kinds: [(_, Draw); 3] = [
        ("As surveyed", ideal),
        ("Faulty maps and traffic", faulty),
        ("Changes and rain too", Conditions::drawn),
    ];
    for (heading, conditions) in kinds {
        let trips = seeds.clone().par_bridge().map(|seed| {
            let trip = plain_trip(seed, conditions(seed));
            (trip.family().name(), format!("{:?}", trip.sensor()), check_and_track(&trip, backend))
        });
        let mut rows = BTreeMap::<_, Counts>::new();
        for (family, sensor, places) in trips.collect::<Vec<_>>() {
            for key in [(0, family.into()), (1, sensor), (2, "**all**".into())] {
                let counts = rows.entry(key).or_default();
                places
                    .iter()
                    .for_each(|it| counts[usize::from(it.1)][usize::from(it.0.is_weak)] += 1);
            }
        }
        println!(
            "| {heading} | Not `localized` | of them marked | `localized` | of them marked |\n|---|--:|--:|--:|--:|"
        );
        for ((_, name), counts) in rows {
            let [bad, good] = counts.map(|[clear, marked]| {
                format!(
                    "{} | {:.1}%",
                    clear + marked,
                    100.0 * f64::from(marked) / f64::from((clear + marked).max(1))
                )
            });
            println!("| {name} | {bad} | {good} |");
        }
        println!();
    }
}

/// Streets side by side, with no gap between their ground.
pub fn square_kilometre(seeds: Range<u64>, backend: Backend) {
    const STRIP_M: [f32; 2] = [125.0, 25.0];
    let street = |seed| {
        let mut map = Scene::street(seed).map(0.3, seed);
        map.retain(|&[x_m, y_m, _]| {
            (-30.0..STRIP_M[0] - 30.0).contains(&x_m) && y_m.abs() < STRIP_M[1] / 2.0
        });
        map
    };
    let streets = Vec::from_iter(seeds.map(street));
    let strips = (0..8 * 40).zip(streets.iter().cycle());
    let map = Vec::from_iter(strips.flat_map(|(at, street)| {
        shifted(street, [(at / 40) as f32 * STRIP_M[0], (at % 40) as f32 * STRIP_M[1]])
    }));
    println!(
        "| Budget | Points | Resolution | Places | Weak | Alike | Holes | Doubled | Seconds | GPU memory |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    for budget_mib in [None, Some(64)] {
        let mut config = config(backend);
        config.gpu_memory_bytes = budget_mib.map(|mib: u64| mib << 20);
        let began = Instant::now();
        let matcher = Matcher::new(&map, &config).unwrap();
        let places = matcher.check(&CheckOptions::default()).unwrap();
        let flags = places
            .iter()
            .map(|it| [it.is_weak, it.look_alike.is_some(), it.has_hole, it.has_doubled_walls]);
        let counts =
            [0, 1, 2, 3].map(|flag| flags.clone().filter(|it| it[flag]).count().to_string());
        println!(
            "| {} | {} | {} m | {} | {} | {:.1} | {} MiB |",
            budget_mib.map_or("none".into(), |mib| format!("{mib} MiB")),
            map.len(),
            matcher.resolution_m(),
            places.len(),
            counts.join(" | "),
            began.elapsed().as_secs_f64(),
            matcher.info().peak_gpu_memory_bytes >> 20
        );
    }
}

//! The verdict on scans as Autoware thins them, at its resolution and from a filter's prior.

use std::collections::BTreeMap;
use std::ops::Range;

use ndt_match::nalgebra::{Matrix6, Vector3, Vector6};
use ndt_match::sim::{Conditions, Family, Rng, Sensor, Site};
use ndt_match::{AlignOptions, Backend, Matcher};
use rayon::prelude::*;

use crate::common::cases::{config, guess, is_wrong};

const FAMILIES: [&str; 5] = ["car-park", "highway", "orchard", "street", "tunnel"];
const SENSORS: [Sensor; 4] = [Sensor::Rings16, Sensor::Rings32, Sensor::Rings64, Sensor::Rings128];
/// The edge of the grid whose centroids are kept, and the most of them. The first is Autoware's default.
const THINNINGS: [(f32, usize); 3] = [(3.0, 1500), (1.0, 1500), (0.0, usize::MAX)];
const CROP_M: f32 = 60.0;

fn thin(scan: &[[f32; 3]], (leaf_m, most): (f32, usize), rng: &mut Rng) -> Vec<[f32; 3]> {
    let near = scan.iter().filter(|&&it| it != [0.0; 3] && it[0].abs().max(it[1].abs()) < CROP_M);
    if leaf_m == 0.0 {
        return near.copied().collect();
    }
    let mut sums = BTreeMap::<_, (Vector3<f32>, f32)>::new();
    for point_m in near {
        let sum = sums.entry(point_m.map(|value_m| (value_m / leaf_m).floor() as i32)).or_default();
        *sum = (sum.0 + Vector3::from(*point_m), sum.1 + 1.0);
    }
    let mut kept = Vec::from_iter(sums.into_values().map(|(sum_m, count)| (sum_m / count).into()));
    while kept.len() > most {
        kept.swap_remove(rng.below(kept.len()));
    }
    kept
}

pub fn table(seeds: Range<u64>, backend: Backend) {
    let mut options = AlignOptions::default();
    let sigmas = Vector6::from_fn(|axis, _| if axis < 3 { 0.3f64 } else { 0.035 });
    options.guess_covariance = Some(Matrix6::from_diagonal(&sigmas.component_mul(&sigmas)));
    let mut config = config(backend);
    (config.resolution_m, config.threads) = (Some(2.0), Some(1));
    let families =
        Vec::from_iter(Family::ALL.into_iter().filter(|it| FAMILIES.contains(&it.name())));
    // By thinning: the scans, those that are localized, and wrongly so; strangers that are localized.
    let of_site = |(index, seed): (usize, u64)| {
        let [site, other] = [index, (index + 1) % families.len()]
            .map(|index| Site::new(families[index], seed, Conditions::drawn(seed)));
        let (matcher, rng) = (Matcher::new(&site.map(), &config).unwrap(), &mut Rng::new(seed));
        let mut counts = [[0u32; 4]; THINNINGS.len()];
        for (number, sensor) in (0..8).zip(SENSORS.into_iter().cycle()) {
            let ((scan, truth), (stranger, _)) =
                (site.scan(sensor, number), other.scan(sensor, number));
            let start = guess(&truth, 0.3, 1.0, rng);
            for (counts, thinning) in counts.iter_mut().zip(THINNINGS) {
                let [own, strange] = [&scan, &stranger].map(|scan| {
                    let found = matcher.align_with(&thin(scan, thinning, rng), &start, &options);
                    found.ok().filter(|found| found.is_localized())
                });
                let is_off = own.as_ref().is_some_and(|it| is_wrong(&it.map_from_scan, &truth));
                let events = [true, own.is_some(), is_off, strange.is_some()];
                counts.iter_mut().zip(events).for_each(|(count, is_so)| *count += u32::from(is_so));
            }
        }
        (families[index].name(), counts)
    };
    let sites = (0..families.len()).flat_map(|index| seeds.clone().map(move |seed| (index, seed)));
    let mut rows = BTreeMap::<_, [[u32; 4]; THINNINGS.len()]>::new();
    for (name, counts) in sites.par_bridge().map(of_site).collect::<Vec<_>>() {
        for key in [(0, name), (1, "**all**")] {
            let sums = rows.entry(key).or_default().as_flattened_mut();
            sums.iter_mut().zip(counts.as_flattened()).for_each(|(sum, count)| *sum += count);
        }
    }
    println!("`localized` (wrongly; of as many scans of other places)\n");
    println!(
        "| Site | Scans | 3 m, 1,500 points | 1 m, 1,500 points | Not thinned |\n|---|--:|--:|--:|--:|"
    );
    for ((_, name), counts) in rows {
        let cells = counts.map(|[all, trusted, wrong, strange]| {
            format!("{:.1}% ({wrong}; {strange})", 100.0 * f64::from(trusted) / f64::from(all))
        });
        println!("| {name} | {} | {} |", counts[0][0], cells.join(" | "));
    }
}

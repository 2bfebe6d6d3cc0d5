//! Odometry at every kind of site, with every sensor, and whether a bad map is told of.

use std::collections::BTreeMap;
use std::ops::Range;

use ndt_match::Backend;
use ndt_match::sim::Trip;
use rayon::prelude::*;

use crate::common::mapping::map_trip;
use crate::common::timed::median;

/// A drive is off if it drifts by more than both.
const OFF_M: f64 = 0.5;
const OFF_SHARE: f64 = 0.02;

pub fn odometry(seeds: Range<u64>, _: Backend) {
    let drives = seeds.par_bridge().map(|seed| {
        let trip = Trip { events: Vec::new(), ..Trip::new(seed) };
        let (map, drift_m, distance_m) = map_trip(&trip);
        let is_off = drift_m > OFF_M.max(OFF_SHARE * distance_m);
        (trip, drift_m / distance_m, is_off, map.stretches().is_empty())
    });
    let (drives, mut rows) = (drives.collect::<Vec<_>>(), BTreeMap::<_, Vec<_>>::new());
    for drive @ (trip, ..) in &drives {
        let wheels = if trip.aids.wheels.is_some() { "with wheels" } else { "without" };
        for key in [
            (0, trip.family().name().into()),
            (1, format!("{:?}", trip.sensor())),
            (2, wheels.into()),
            (3, "**all**".into()),
        ] {
            rows.entry(key).or_default().push(drive);
        }
    }
    println!(
        "| Drives | Count | Median drift | Off | of them with no doubt | Others with a doubt |\n|---|--:|--:|--:|--:|--:|"
    );
    for ((_, name), drives) in rows {
        let count = |kind: (bool, bool)| drives.iter().filter(|it| (it.2, it.3) == kind).count();
        let (drift, silent) = (100.0 * median(drives.iter().map(|it| it.1)), count((true, true)));
        println!(
            "| {name} | {} | {drift:.2}% | {} | {silent} | {} |",
            drives.len(),
            silent + count((true, false)),
            count((false, false))
        );
    }
}

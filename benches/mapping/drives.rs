//! The 2 km town with traffic: its map from given poses, its odometry, and 200 m beyond its map.

use std::ops::Range;
use std::time::Instant;

use ndt_match::sim::{self, Drive, Lidar, Scene, Thing};
use ndt_match::{Backend, Matcher, ReasonCode};
use rayon::prelude::*;

use crate::common::cases::{config, error, is_wrong};
use crate::common::mapping::*;
use crate::common::timed::median;

fn town(seed: u64, drive_seed: u64) -> Drive {
    Drive::new(Scene::town(seed).with_kerbs(), Lidar::RINGS_32, drive_seed)
}

pub fn made(seeds: Range<u64>, backend: Backend) {
    println!(
        "| Seed | Map | Points | Of moved things | Poles kept | Kerbs kept | Localized | Wrong | Median error |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|");
    for seed in seeds {
        let (drive, other) = (town(seed, seed), Drive { surge_m_s: 2.0, ..town(seed, !seed) });
        let (recorded, later) = (sweeps(&drive), sweeps(&other));
        let localize = |matcher: Matcher| {
            let tracked = track(matcher, &later);
            let trusted = tracked.iter().zip(&later).filter(|it| it.0.alignment.is_localized());
            let poses =
                Vec::from_iter(trusted.map(|it| (&it.0.map_from_vehicle, &it.1.map_from_sensor)));
            let wrong = poses.iter().filter(|it| is_wrong(it.0, it.1)).count();
            let median_cm = 100.0 * median(poses.iter().map(|it| error(it.0, it.1).0));
            format!("{} of {} | {wrong} | {median_cm:.1} cm", poses.len(), later.len())
        };
        let [map, all] = [false, true].map(|keep_moved| {
            make_map(&recorded, |it| {
                (it.poses, it.keep_moved) = (Some(true_poses(&recorded)), keep_moved)
            })
        });
        let ([kept, seen], points) =
            ([&map, &all].map(|it| census(it, &drive.scene)), map.cloud.points().len());
        let [poles, kerbs] =
            [Thing::Pole, Thing::Kerb].map(|it| 100.0 * kept[&Some(it)] / seen[&Some(it)]);
        println!(
            "| {seed} | made | {points} | {:.2}% of {:.2}% | {poles:.1}% | {kerbs:.1}% | {} |",
            100.0 * kept[&None] / points as f64,
            100.0 * seen[&None] / all.cloud.points().len() as f64,
            localize(Matcher::new(&map.cloud, &config(backend)).unwrap())
        );
        let survey = drive.scene.map(map.leaf_m, seed);
        let found = localize(Matcher::new(&survey, &config(backend)).unwrap());
        println!("| {seed} | survey | {} | | | | {found} |", survey.len());
    }
}

pub fn odometry(seeds: Range<u64>, _: Backend) {
    println!(
        "| Seed | Rings | Worst drift | Of 2 km | ms a scan, one thread | Stretches |\n|---|--:|--:|--:|--:|---|"
    );
    let row = |seed| {
        let lidar = [Lidar::RINGS_16, Lidar::RINGS_32, Lidar::RINGS_64][seed as usize % 3];
        let recorded = sweeps(&Drive { lidar, ..town(seed, seed) });
        let began = Instant::now();
        let map = make_map(&recorded, |it| it.threads = Some(1));
        let each_ms = 1e3 * began.elapsed().as_secs_f64() / recorded.len() as f64;
        let drift_m =
            worst_drift_m(&map, &Vec::from_iter(recorded.iter().map(|it| it.map_from_sensor)));
        let stretches =
            map.stretches().into_iter().map(|it| format!("{} {}", it.scans, it.doubt.as_str()));
        let stretches = Vec::from_iter(stretches).join(", ");
        format!(
            "| {seed} | {} | {drift_m:.2} m | {:.2}% | {each_ms:.0} | {stretches} |",
            lidar.rings,
            drift_m / 20.0
        )
    };
    seeds.into_par_iter().map(row).collect::<Vec<_>>().iter().for_each(|row| println!("{row}"));
}

pub fn edge(seeds: Range<u64>, backend: Backend) {
    println!(
        "| Seed | Unmapped from | Worst error | Greatest σ | `localized` outside | `outside_map` | Scans to be `localized` | Wrong | ms a scan |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    let rows = |seed| {
        let drive = Drive { surge_m_s: 2.0, ..town(seed, seed) };
        let map = drive.scene.map(0.3, seed);
        [100.0, 300.0, 500.0, 1200.0, 1450.0, 1700.0]
            .map(|from_m| leave(&drive, &map, from_m..from_m + 200.0, backend))
    };
    seeds
        .into_par_iter()
        .flat_map(rows)
        .collect::<Vec<_>>()
        .iter()
        .for_each(|row| println!("{row}"));
}

fn leave(drive: &Drive, map: &[[f32; 3]], gap_m: Range<f64>, backend: Backend) -> String {
    let at_m = |index: usize| drive.distance_at_time(index as f64 / drive.rate_hz);
    let indices =
        (0..drive.len()).filter(|&it| (gap_m.start - 80.0..gap_m.end + 60.0).contains(&at_m(it)));
    let recorded: Vec<sim::Sweep> = indices.map(|index| drive.sweep(index)).collect();
    let mut config = config(backend);
    config.threads = Some(1);
    let tracked = track(
        Matcher::new(&cut_out(map.into(), &drive.scene, &gap_m), &config).unwrap(),
        &recorded,
    );
    let [left, back] = [gap_m.start, gap_m.end]
        .map(|m| recorded.partition_point(|it| drive.distance_at_time(it.stamp_s) < m));
    let (outside, pairs) = (&tracked[left..back], || tracked.iter().zip(&recorded));
    format!(
        "| {} | {} m | {:.2} m | {:.2} m | {} | {} of {} | {} | {} | {:.0} |",
        drive.seed,
        gap_m.start,
        pairs()
            .skip(left)
            .map(|it| error(&it.0.map_from_vehicle, &it.1.map_from_sensor).0)
            .fold(0.0, f64::max),
        outside.iter().map(|it| it.covariance.diagonal().max().sqrt()).fold(0.0, f64::max),
        outside.iter().filter(|it| it.alignment.is_localized()).count(),
        outside
            .iter()
            .filter(|it| it.alignment.reason_code == Some(ReasonCode::OutsideMap))
            .count(),
        outside.len(),
        tracked[back..]
            .iter()
            .position(|it| it.alignment.is_localized())
            .map_or("never".into(), |index| (index + 1).to_string()),
        pairs()
            .filter(|it| it.0.alignment.is_localized()
                && is_wrong(&it.0.map_from_vehicle, &it.1.map_from_sensor))
            .count(),
        1e3 * median(outside.iter().map(|it| it.alignment.elapsed.as_secs_f64())),
    )
}

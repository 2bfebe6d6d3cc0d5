//! x
#[path = "../../tests/common/mod.rs"]
mod common;
use common::cases::*;
use common::mapping::*;
use ndt_match::sim::*;
use ndt_match::*;
use rayon::prelude::*;
use std::time::Instant;
fn main() {
    let a: Vec<String> = std::env::args().skip(1).collect();
    let n = |i: usize| a[i].parse::<u64>().unwrap();
    match a[0].as_str() {
        "real" => for (name, timed) in [("hall", true), ("hall", false), ("field/kaist", true), ("field/kaist", false), ("field/laser2d", true), ("field/side-lidar", true)] { for given in [false, true] { if a.len() > 1 && (name != a[1] || given || !timed) { continue }
            let d = common::real_data().unwrap().join(name);
            let truth = io::read_trajectory(d.join("poses.tum")).unwrap();
            let mut o = MapperOptions::default();
            if given { if !timed {continue} o.poses = Some(ndt_match::Trajectory::new(truth.clone()).unwrap()); }
            let mut m = Mapper::new(&o).unwrap();
            let t = Instant::now();
            for (s, r) in recording::Recording::open(d.join("scans"), &Default::default()).unwrap().zip(&truth) {
                let s = s.unwrap();
                m.add(&[ndt_match::Sweep::from_cloud(&s.cloud, if timed { r.0 } else { s.time_s })]).unwrap();
            }
            let m = m.finish().unwrap();
            let e: Vec<_> = m.scans.iter().zip(&truth).map(|(s, r)| error(&(truth[0].1 * s.map_from_vehicle), &r.1).0).collect();
            println!("{name} timed {timed} given {given}: leaf {} rms {:.3} max {:.3} last {:.3} {:?} pts {} removed {} {:?}", m.leaf_m, (e.iter().map(|e| e*e).sum::<f64>()/e.len() as f64).sqrt(), e.iter().cloned().fold(0.0, f64::max), e.last().unwrap(), t.elapsed(), m.cloud.points().len(), m.removed_points, m.stretches().iter().map(|s| (s.doubt, s.scans)).collect::<Vec<_>>());
        }},
        "town" | "poses" => {
            let mut d = Drive::new(Scene::town(n(1)).with_kerbs(), Lidar::RINGS_32, n(1));
            d.surge_m_s = n(2) as f64; if a.len() > 4 { d.cars_per_km = n(4) as f64; }
            let sweeps: Vec<_> = (0..d.len().min(n(3) as usize)).map(|i| d.sweep(i)).collect();
            let t = Instant::now();
            let m = make_map(&sweeps, |o| if a[0] == "poses" { o.poses = Some(true_poses(&d)) });
            println!("{:?} leaf {} pts {} removed {} {:?}", t.elapsed(), m.leaf_m, m.cloud.points().len(), m.removed_points, m.stretches().iter().map(|s| (s.doubt, s.scans, s.first.time_s, s.last.time_s)).collect::<Vec<_>>());
            if a[0] == "poses" {
                println!("{:?}", census(&m, &d.scene));
                println!("{:?}", census(&make_map(&sweeps, |o| {o.poses = Some(true_poses(&d)); o.keep_moved = true}), &d.scene));
            }
            for (s, w) in m.scans.iter().zip(&sweeps).step_by(50) { let e = s.map_from_vehicle.translation.vector - w.map_from_sensor.translation.vector; let r = (s.map_from_vehicle.rotation * w.map_from_sensor.rotation.inverse()).scaled_axis() * 1e3; print!("({:.2} {:.2} {:.2} | {:.1} {:.1} {:.1}) ", e.x, e.y, e.z, r.x, r.y, r.z); }
            println!();
        }
        _ => (n(1)..n(2)).into_par_iter().for_each(|seed| {
            let mut trip = Trip::new(seed); trip.events.clear();
            let mut o = MapperOptions::default(); o.tracker = trip.options(); o.threads = Some(1);
            let mut m = Mapper::new(&o).unwrap();
            let t = Instant::now();
            trip.record(&mut m).unwrap();
            let m = m.finish().unwrap();
            let truths: Vec<_> = m.scans.iter().map(|s| trip.drive.pose_at_time(s.time_s - 1000.0)).collect();
            let len: f64 = truths.windows(2).map(|w| error(&w[0], &w[1]).0).sum();
            println!("{:6.2} of {len:5.1} {:4}ms leaf {} {:?} {trip}", worst_drift_m(&m, &truths), t.elapsed().as_millis(), m.leaf_m, m.stretches().iter().map(|s| (s.doubt, s.scans)).collect::<Vec<_>>());
        }),
    }
}

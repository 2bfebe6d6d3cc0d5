//! Tracks raw sweeps of 131,072 points and 16 bytes a point, deskewing and downsampling included.
//!
//! `cargo bench --bench track [-- auto|gpu|cpu [SCANS [THREADS]]]`. The sweeps are simulated
//! beforehand: a drive up a street at 20 m/s, played forwards and backwards in turn. They are far
//! larger than any cache.

#[path = "../tests/common/mod.rs"]
mod common;

use std::sync::Arc;
use std::time::{Duration, Instant};

use common::cases::{config, error};
use common::memory::resident_bytes;
use ndt_match::sim::{Drive, Lidar, Scene};
use ndt_match::{Backend, Matcher, PointTimes, Start, Sweep, Tracker, TrackerOptions};

/// The first scans also find the speed and size the buffers, so they are reported apart.
const FIRST_SCANS: usize = 2;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut words = std::env::args().skip(1).filter(|word| word != "--bench");
    let mut config = config(words.next().map_or(Ok(Backend::Auto), |word| word.parse())?);
    let scans: usize = words.next().map_or(Ok(10_000), |word| word.parse())?;
    config.threads = words.next().map(|word| word.parse()).transpose()?;

    let drive = Drive::new(Scene::street(1), Lidar::RINGS_128, 1);
    let sweeps: Vec<_> = (0..drive.len()).map(|index| drive.sweep(index)).collect();
    let matcher = Arc::new(Matcher::new(&drive.scene.map(0.2, 1), &config)?);
    let mut options = TrackerOptions::default();
    options.start = Start::Guess(sweeps[0].map_from_sensor);
    let mut tracker = Tracker::new(matcher.clone(), &options)?;
    let info = matcher.info();
    println!(
        "{}, {} threads; resolution {} m; {} sweeps of {} points",
        info.device.map_or("CPU".into(), |device| device.name),
        info.threads,
        info.resolution_m,
        sweeps.len(),
        sweeps[0].points.len()
    );

    // Filled now, so that it is resident from the start.
    let mut times = vec![Duration::MAX; scans];
    let (mut localized, mut worst_error_m) = (0, 0.0f64);
    let there_and_back = sweeps.iter().chain(sweeps[1..sweeps.len() - 1].iter().rev());
    for (index, sweep) in there_and_back.cycle().take(scans).enumerate() {
        let began = Instant::now();
        let point_times = PointTimes::from_column(&sweep.points, 3)?;
        let tracked =
            tracker.track(&Sweep::new(&sweep.points, sweep.stamp_s).with_times(point_times))?;
        times[index] = began.elapsed();
        if tracked.alignment.is_localized() {
            localized += 1;
            worst_error_m =
                worst_error_m.max(error(&tracked.map_from_vehicle, &sweep.map_from_sensor).0);
        }
        if [1000, 10_000, scans].contains(&(index + 1)) {
            let mebibytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
            println!(
                "after {} scans and {:.2?}: {:.2} MiB resident, the sweeps included; {:.2} MiB on the device",
                index + 1,
                times[..=index].iter().sum::<Duration>(),
                resident_bytes().map_or(f64::NAN, mebibytes),
                mebibytes(matcher.info().gpu_memory_bytes)
            );
        }
    }
    println!("{localized} of {scans} localized, the worst {worst_error_m:.3} m off");
    let rate = scans as f64 / times.iter().sum::<Duration>().as_secs_f64();
    let (first, rest) = times.split_at_mut(FIRST_SCANS.min(scans));
    rest.sort();
    let at = |share: f64| {
        rest.get((share * (rest.len() as f64 - 1.0)) as usize).copied().unwrap_or_default()
    };
    println!(
        "{rate:.0} scans/s; the first {first:.2?}; then median {:.3?}, 99th percentile {:.3?}, worst {:.3?}",
        at(0.5),
        at(0.99),
        at(1.0)
    );
    Ok(())
}

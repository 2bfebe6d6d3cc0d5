//! Making maps of simulated drives, leaving maps, and checking them, all held against the scenes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ndt_match::nalgebra::Point3;
use ndt_match::sim::{
    self, Conditions, Drive, Family, Scene, Sensor, Site, SiteDrive, Thing, Trip,
};
use ndt_match::{
    Backend, CheckOptions, CheckedPlace, MadeMap, Mapper, MapperOptions, Matcher, PointTimes,
    Start, Sweep, Tracked, Tracker, TrackerOptions, Trajectory,
};

use super::cases::{Pose, config, error};

/// Five times the sensor's noise.
const GAP_M: f64 = 0.1;

/// A simulated sweep, uncopied, with its times in the fourth float.
pub fn timed(sweep: &sim::Sweep) -> Sweep<'_> {
    let times = PointTimes::from_column(&sweep.points, 3).unwrap();
    Sweep::new(&sweep.points, sweep.stamp_s).with_times(times)
}

pub fn sweeps(drive: &Drive) -> Vec<sim::Sweep> {
    (0..drive.len()).map(|index| drive.sweep(index)).collect()
}

/// The true pose at each sweep's stamp, as a SLAM would give them.
pub fn true_poses(sweeps: &[sim::Sweep]) -> Trajectory {
    Trajectory::new(sweeps.iter().map(|it| (it.stamp_s, it.map_from_sensor)).collect()).unwrap()
}

pub fn make_map(sweeps: &[sim::Sweep], change: impl FnOnce(&mut MapperOptions)) -> MadeMap {
    let mut options = MapperOptions::default();
    change(&mut options);
    let mut mapper = Mapper::new(&options).unwrap();
    for sweep in sweeps {
        assert_eq!(mapper.add(&[timed(sweep)]).unwrap(), [""; 0]);
    }
    mapper.finish().unwrap()
}

/// How many of a map's points are of each kind of thing. None is for what moved.
pub fn census(map: &MadeMap, scene: &Scene) -> BTreeMap<Option<Thing>, f64> {
    let mut counts = BTreeMap::new();
    for point_m in map.cloud.points().iter() {
        *counts.entry(scene.thing_near(point_m, GAP_M)).or_default() += 1.0;
    }
    counts
}

/// The greatest distance of a map's poses from the `truths`, once the first agree.
pub fn worst_drift_m(map: &MadeMap, truths: &[Pose]) -> f64 {
    assert_eq!(map.scans.len(), truths.len());
    let pairs = map.scans.iter().zip(truths);
    pairs
        .map(|(scan, truth)| error(&(truths[0] * scan.map_from_vehicle), truth).0)
        .fold(0.0, f64::max)
}

/// Each sweep's result, from a guess at the first.
pub fn track(matcher: Matcher, sweeps: &[sim::Sweep]) -> Vec<Tracked> {
    let mut options = TrackerOptions::default();
    options.start = Start::Guess(sweeps[0].map_from_sensor);
    let mut tracker = Tracker::new(Arc::new(matcher), &options).unwrap();
    sweeps.iter().map(|sweep| tracker.track(&timed(sweep)).unwrap()).collect()
}

/// A scene's map without all that lies beside a stretch of its route.
pub fn cut_out(mut map: Vec<[f32; 3]>, scene: &Scene, stretch_m: &Range<f64>) -> Vec<[f32; 3]> {
    let [from, to] = [stretch_m.start, stretch_m.end].map(|at_m| scene.pose_at(at_m).inverse());
    map.retain(|&point_m| {
        let [past, before] = [from, to].map(|cut| cut * Point3::from(point_m).cast());
        past.x < 0.0
            || before.x > 0.0
            || past.coords.norm() > 2.0 * (stretch_m.end - stretch_m.start)
    });
    map
}

/// A drive with no fault of its clocks, and no other sensor. Any 72 seeds in a row have each family
/// with each sensor.
pub fn plain_trip(seed: u64, conditions: Conditions) -> Trip {
    let (family, sensor) = (Family::ALL[seed as usize % 9], Sensor::ALL[seed as usize / 9 % 8]);
    let drive = SiteDrive::new(Site::new(family, seed, conditions), sensor, seed);
    Trip { drive, aids: Default::default(), events: Vec::new(), seed }
}

/// The check of each place of a trip, and whether tracking was then localized there.
pub fn check_and_track(trip: &Trip, backend: Backend) -> Vec<(CheckedPlace, bool)> {
    let (mut config, mount) = (config(backend), trip.drive.vehicle_from_sensor());
    config.threads = Some(1);
    let matcher = Arc::new(Matcher::new(&trip.drive.map(), &config).unwrap());
    let tracker = Tracker::new(matcher.clone(), &trip.options()).unwrap();
    let outcomes = Vec::from_iter(trip.replay(tracker).map(Result::unwrap));
    let mut options = CheckOptions::default();
    options.sensor = trip.sensor().model(mount.translation.z);
    options.route = Some(outcomes.iter().map(|it| it.truth * mount).collect());
    options.spacing_m = Some(0.0);
    let localized = outcomes.iter().map(|it| it.tracked.alignment.is_localized());
    let places = matcher.check(&options).unwrap();
    places.into_iter().zip(localized).collect()
}

/// A trip's map by odometry, its worst drift, and the distance driven.
pub fn map_trip(trip: &Trip) -> (MadeMap, f64, f64) {
    let mut options = MapperOptions::default();
    (options.tracker, options.threads) = (trip.options(), Some(1));
    let mut mapper = Mapper::new(&options).unwrap();
    trip.record(&mut mapper).unwrap();
    let map = mapper.finish().unwrap();
    // A trip's clocks start at a whole multiple of this.
    let truths =
        Vec::from_iter(map.scans.iter().map(|it| trip.drive.pose_at_time(it.time_s % 1000.0)));
    let (drift_m, steps_m) =
        (worst_drift_m(&map, &truths), truths.windows(2).map(|it| error(&it[0], &it[1]).0));
    (map, drift_m, steps_m.sum())
}

//! Making maps of simulated drives, and holding them against their scenes.

use std::collections::BTreeMap;

use ndt_match::sim::{self, Drive, Scene, Thing};
use ndt_match::{MadeMap, Mapper, MapperOptions, PointTimes, Sweep, Trajectory};

use super::cases::{Pose, error};

/// Five times the sensor's noise.
const GAP_M: f64 = 0.1;

/// A simulated sweep, uncopied, with its times in the fourth float.
pub fn timed(sweep: &sim::Sweep) -> Sweep<'_> {
    let times = PointTimes::from_column(&sweep.points, 3).unwrap();
    Sweep::new(&sweep.points, sweep.stamp_s).with_times(times)
}

/// The true pose at each sweep's stamp, as a SLAM would give them.
pub fn true_poses(drive: &Drive) -> Trajectory {
    let stamps_s = (0..drive.len()).map(|index| index as f64 / drive.rate_hz);
    Trajectory::new(stamps_s.map(|time_s| (time_s, drive.pose_at_time(time_s))).collect()).unwrap()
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
    pairs.map(|(scan, truth)| error(&(truths[0] * scan.map_from_vehicle), truth).0).fold(0.0, f64::max)
}

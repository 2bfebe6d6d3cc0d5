//! Making a map from a recording: scans are placed, deskewed and thinned, and what moved is taken out.
//! See `docs/mapping.md`.

mod doubt;
mod given_poses;
mod leaves;
mod made_map;
mod options;
mod range_image;

use nalgebra::{Isometry3, Vector3};

use crate::base::config::AlignOptions;
use crate::base::error::{Error, Result};
use crate::base::points::Points;
use crate::base::quantile::quantile;
use crate::base::threads::Threads;
use crate::map::resolution::resolution_of;
use crate::ndt::scan::LocalScan;
use crate::tracker::deskew::WHOLE;
use crate::tracker::odometry::{Fit, LidarOdometry, PosedScan};
use crate::tracker::scan_set::OwnedSet;
use crate::tracker::sensors::Sensors;
use crate::tracker::{ImuSample, OdometrySample, Sweep};
pub use doubt::{Doubt, MappedScan, Stretch};
use given_poses::{GivenPoses, covering};
use leaves::{Leaves, Revisit};
pub use made_map::MadeMap;
pub use options::MapperOptions;

/// The default leaf is the largest of these that is under this share of the range of the first scan's
/// far points.
const LEAVES_M: [f64; 4] = [0.2, 0.1, 0.05, 0.02];
const LEAF_SHARE: f64 = 0.012;
/// A scan goes into the map once the sensor has come this many leaves, or turned this far.
const KEYFRAME_LEAVES: f64 = 2.5;
const KEYFRAME_RAD: f64 = 0.15;
/// Each keyframe keeps this share of what those before it have said of earlier visits.
const REVISIT_MEMORY: f32 = 0.8;
/// They conflict if they have seen through this share of what they met, and through this many leaves.
const CONFLICT_SHARE: f32 = 0.2;
const CONFLICT_LEAVES: f32 = 200.0;

/// Makes a map from a recording, scan by scan. Its memory follows the map, and not the drive.
///
/// ```
/// use ndt_match::{Mapper, MapperOptions, Sweep, io};
///
/// let mut mapper = Mapper::new(&MapperOptions::default())?;
/// let cloud = io::read_cloud("data/scan.pcd")?;
/// for stamp_s in [0.0, 0.1, 0.2] {
///     mapper.add(&[Sweep::from_cloud(&cloud, stamp_s)])?;
/// }
/// let map = mapper.finish()?;
/// assert!(map.stretches().is_empty());
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("map.pcd");
/// map.save(path)?;
/// # Ok::<(), ndt_match::Error>(())
/// ```
pub struct Mapper {
    options: MapperOptions,
    threads: Threads,
    sensors: Sensors,
    /// The first scan decides their scales.
    work: Option<Work>,
    has_warned: bool,
}

enum Source {
    Odometry(Box<LidarOdometry>),
    Given(Box<GivenPoses>),
}

struct Work {
    source: Source,
    leaves: Leaves,
    scans: Vec<MappedScan>,
    /// Where the sensor last was far enough from the place before, and its scans since.
    stop: Option<(Isometry3<f64>, u64)>,
    revisit: Revisit,
    was_weak: bool,
}

impl Mapper {
    /// A mapper that has seen no scan.
    pub fn new(options: &MapperOptions) -> Result<Self> {
        options.check()?;
        let (threads, sensors) = (Threads::new(options.threads)?, Sensors::default());
        Ok(Self { options: options.clone(), threads, sensors, work: None, has_warned: false })
    }

    /// Takes an IMU's reading, for odometry. Push those that cover a sweep before adding it.
    pub fn push_imu(&mut self, sample: &ImuSample) -> Result<()> {
        sample.check().map(|()| self.sensors.push_imu(sample, &self.options.tracker))
    }

    /// Takes a pose from the wheels, or from any other odometry.
    pub fn push_odometry(&mut self, sample: &OdometrySample) -> Result<()> {
        sample.check().map(|()| self.sensors.push_odometry(sample, &self.options.tracker))
    }

    /// Adds a sweep of each LiDAR, as for [`Tracker::track_set`](crate::Tracker::track_set), and gives
    /// the warnings that are new. After an error, such as for a scan that no given pose covers, go on
    /// with the next scan.
    pub fn add(&mut self, sweeps: &[Sweep<'_>]) -> Result<Vec<String>> {
        let set = OwnedSet::cropped(sweeps, &self.options.range_m)?;
        let (stamp_s, scans) = (set.stamp_s(), set.view(&self.options.tracker));
        if scans.is_blind() {
            let is_empty = sweeps.iter().all(|sweep| sweep.points.returns().next().is_none());
            let problem = "no point of the scan is within `range_m` of its sensor; give scans in the \
                           sensor's frame and in metres, or widen `range_m`";
            return Err(if is_empty { Error::EmptyScan } else { Error::Invalid(problem.into()) });
        }
        let work = match &mut self.work {
            Some(work) => work,
            none => {
                self.options.poses.as_ref().map(|poses| covering(poses, stamp_s)).transpose()?;
                let mut buffer_m = Vec::new();
                let raw =
                    scans.points(|_| Isometry3::identity(), &WHOLE, &self.threads, &mut buffer_m);
                none.insert(Work::new(&mut self.options, raw, &self.threads)?)
            }
        };
        let (posed, mut warnings) = match &mut work.source {
            Source::Given(poses) => (vec![poses.pose(&set)?], Vec::new()),
            Source::Odometry(odometry) => {
                (odometry.add(&set, &mut self.sensors)?, odometry.take_warnings())
            }
        };
        self.sensors.forget_old(stamp_s, self.options.tracker.max_delay_s);
        posed.iter().try_for_each(|scan| work.add(scan, &self.threads))?;
        warnings.extend(scans.warning().filter(|_| !std::mem::replace(&mut self.has_warned, true)));
        Ok(warnings)
    }

    /// The map of the scans so far.
    pub fn finish(self) -> Result<MadeMap> {
        let none =
            || Error::EmptyMap("no scan was both usable and placed; check the recording".into());
        let mut work = self.work.ok_or_else(none)?;
        if let Source::Odometry(odometry) = &mut work.source
            && let Some(last) = odometry.finish(&self.sensors)?
        {
            work.add(&last, &self.threads)?;
        }
        let (leaf_m, (points_m, removed_points)) =
            (work.leaves.leaf_m(), work.leaves.into_points(self.options.keep_moved));
        let has_points = !points_m.is_empty();
        let map = MadeMap { cloud: points_m.into(), leaf_m, removed_points, scans: work.scans };
        has_points.then_some(map).ok_or_else(none)
    }
}

impl Work {
    /// It takes the options' poses.
    fn new(options: &mut MapperOptions, first: Points<'_>, threads: &Threads) -> Result<Self> {
        let (resolution_m, mut tracker) = (resolution_of(first, threads), options.tracker.clone());
        let scan = LocalScan::new(first, &AlignOptions::default(), resolution_m)?;
        tracker.align.planar |= scan.is_flat;
        let far_m = quantile(scan.sample(1024).map(|point_m| point_m.norm()), 0.9).unwrap_or(0.0);
        let leaf_m = LEAVES_M.into_iter().find(|leaf_m| *leaf_m < LEAF_SHARE * far_m);
        let source = match options.poses.take() {
            Some(poses) => {
                Source::Given(GivenPoses::new(poses, &tracker, resolution_m, threads)?.into())
            }
            None => {
                Source::Odometry(LidarOdometry::new(tracker, resolution_m, threads.clone()).into())
            }
        };
        let leaves = Leaves::new(options.leaf_m.or(leaf_m).unwrap_or(LEAVES_M[3]));
        Ok(Self {
            source,
            leaves,
            scans: Vec::new(),
            stop: None,
            revisit: Revisit::default(),
            was_weak: false,
        })
    }

    fn add(&mut self, scan: &PosedScan, threads: &Threads) -> Result<()> {
        // The filter bridges one weak scan.
        let is_weak = matches!(scan.fit, Fit::Weak);
        let stays_weak = std::mem::replace(&mut self.was_weak, is_weak) && is_weak;
        if let Some(last) = self.scans.last_mut().filter(|_| stays_weak) {
            last.doubt = Some(Doubt::Weak);
        }
        let mut doubt = if matches!(scan.fit, Fit::Missed) {
            Some(Doubt::Lost)
        } else {
            stays_weak.then_some(Doubt::Weak)
        };
        let viewpoint_m = Vector3::from(scan.points.viewpoint_m().unwrap_or_default());
        let map_from_sensor = scan.map_from_scan * Isometry3::from(viewpoint_m);
        if doubt != Some(Doubt::Lost) && self.is_keyframe(&map_from_sensor) {
            if let Source::Given(poses) = &mut self.source {
                doubt = poses.check(scan, self.leaves.leaf_m())?;
            }
            let from_sensor = |point_m| (Vector3::from(point_m) - viewpoint_m).cast();
            let points_m = Vec::from_iter(scan.points.points().returns().map(from_sensor));
            let Revisit { hits, passes } = self.leaves.add(&points_m, &map_from_sensor, threads);
            self.revisit.hits = REVISIT_MEMORY * self.revisit.hits + hits;
            self.revisit.passes = REVISIT_MEMORY * self.revisit.passes + passes;
            let Revisit { hits, passes } = self.revisit;
            let conflicts = passes > (CONFLICT_SHARE * (hits + passes)).max(CONFLICT_LEAVES);
            doubt = doubt.or(conflicts.then_some(Doubt::Conflict));
        }
        self.scans.push(MappedScan {
            time_s: scan.time_s,
            map_from_vehicle: scan.map_from_vehicle,
            doubt,
        });
        Ok(())
    }

    /// At a stop, keyframes come at counts that are powers of 8, so that it does not outweigh the rest.
    fn is_keyframe(&mut self, map_from_sensor: &Isometry3<f64>) -> bool {
        let is_near = |(last, _): &(Isometry3<f64>, u64)| {
            let moved = last.inv_mul(map_from_sensor);
            moved.translation.vector.norm() < KEYFRAME_LEAVES * self.leaves.leaf_m()
                && moved.rotation.angle() < KEYFRAME_RAD
        };
        let (pose, scans) = self.stop.filter(is_near).unwrap_or((*map_from_sensor, 0));
        self.stop = Some((pose, scans + 1));
        scans == 0 || (scans > 1 && 8u64.pow(scans.ilog(8)) == scans)
    }
}

impl std::fmt::Debug for Mapper {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scans = self.work.as_ref().map_or(0, |work| work.scans.len());
        out.debug_struct("Mapper").field("scans", &scans).finish_non_exhaustive()
    }
}

//! A [`Tracker`] that is fed by topics, and the correction of the odometry that it gives.

use std::sync::Arc;

use nalgebra::{Isometry3, Matrix6};

use super::aligned::aligned;
use super::answer::{Answer, Found, Problem};
use super::arrivals::Arrivals;
use super::correction::Correction;
use super::frames::{Frames, require_map};
use super::map::LiveMap;
use super::rig::{Rig, Stream};
use super::sample::Sample;
use super::sets::Set;
use crate::base::error::Result;
use crate::base::progress::ignore_progress;
use crate::io::projection::Projection;
use crate::io::recording::decode::{decode_with, navigation};
use crate::io::recording::transform_tree::plain;
use crate::io::recording::{Message, Scan, TimeField, Transform};
use crate::tracker::candidate::EVERYWHERE_M;
use crate::tracker::{OdometrySample, Start, Sweep, Tracked, Tracker, TrackerOptions};

/// A replay has been wound back if its clock goes back by more.
const RESTART_S: f64 = 1.0;

/// How a [`LiveTracker`] is wired.
#[derive(Default)]
pub struct LiveOptions {
    /// A guess at the start is taken as an initial pose that states no covariance. Any other start is a
    /// search of the whole map, at its centre's height on a plane. The LiDARs' mountings are tf's.
    pub tracker: TrackerOptions,
    /// The map's frame.
    pub map_frame: String,
    /// The vehicle's.
    pub base_frame: String,
    /// The odometry's, if it is to be corrected or followed in tf.
    pub odom_frame: Option<String>,
    /// Whether a topic gives the odometry, in place of tf.
    pub has_odometry_topic: bool,
    /// The first gives a set's stamp.
    pub lidar_topics: Vec<String>,
    /// Of the clouds.
    pub time_field: TimeField,
    /// For fixes.
    pub projection: Option<Projection>,
    /// For how long after the last trusted pose its correction is repeated, if not for ever.
    pub max_hold_s: Option<f64>,
    /// Whether the time is a bag's or a simulator's, which may start again.
    pub is_replay: bool,
}

/// A pose and its covariance.
type Guess = (Isometry3<f64>, Matrix6<f64>);

/// Follows a vehicle by its topics. Times that are called `now_s` are on the node's clock.
pub struct LiveTracker {
    options: LiveOptions,
    frames: Frames,
    arrivals: Arrivals,
    rig: Rig,
    map: Option<LiveMap>,
    /// The next tracker's start. With none it searches.
    initial: Option<Guess>,
    /// Made at the first scan, when the mountings are known. With the IMU's that it was given.
    tracker: Option<(Tracker, Isometry3<f64>)>,
    correction: Correction,
    /// The node's clock at the first scan, and at the last call.
    began_s: Option<f64>,
    now_s: f64,
    /// The last set that was tracked.
    last: Option<Set>,
}

impl LiveTracker {
    /// One with no map yet.
    pub fn new(options: LiveOptions) -> Result<Self> {
        options.tracker.check()?;
        Ok(Self {
            frames: Frames::new(&options.map_frame, &options.base_frame),
            arrivals: Arrivals::new(&options.lidar_topics, options.tracker.max_delay_s),
            rig: Rig::default(),
            map: None,
            initial: configured(&options.tracker),
            tracker: None,
            correction: Correction::default(),
            began_s: None,
            now_s: 0.0,
            last: None,
            options,
        })
    }

    /// Whether z, roll and pitch stay as they start.
    pub fn is_planar(&self) -> bool {
        self.options.tracker.align.planar
    }

    /// The track goes on if only the same matcher's tiles have changed.
    pub fn set_map(&mut self, map: LiveMap) {
        self.tracker.take_if(|(tracker, _)| !Arc::ptr_eq(tracker.matcher(), &map.matcher));
        (self.map, self.correction.is_map_new) = (Some(map), true);
    }

    /// Starts afresh from a serialized `PoseWithCovarianceStamped`, or with none by a search.
    pub fn reset(&mut self, cdr: Option<&[u8]>) -> Result<(), Problem> {
        let given = cdr.map(navigation::stamped_pose).transpose().map_err(Problem::malformed)?;
        given.iter().try_for_each(|given| require_map(&given.frame_id, &self.frames.map))?;
        self.initial = given.map(|mut given| {
            if self.is_planar() && given.pose.translation.z == 0.0 {
                given.pose.translation.z = self.plane_m();
            }
            (given.pose, given.covariance)
        });
        self.tracker = None;
        Ok(())
    }

    /// The height of the plane that the vehicle moves on.
    fn plane_m(&self) -> f64 {
        match self.options.tracker.start {
            Start::Guess(pose) | Start::Around(pose, _) => pose.translation.z,
            Start::Search => 0.0,
        }
    }

    /// Takes a serialized scan, sample or transform.
    pub fn push(&mut self, topic: &str, kind: &str, cdr: &[u8], now_s: f64) -> Result<(), Problem> {
        self.follow_clock(now_s);
        let taken = match decode_with(kind, "cdr", cdr, &self.options.time_field) {
            Err(error) => Err(Problem::malformed(error)),
            Ok(Message::Scan(scan)) => self.push_scan(Scan { topic: topic.into(), ..scan }, now_s),
            Ok(Message::Transforms(transforms)) => self.push_transforms(topic, &transforms),
            Ok(Message::NavSatFix(_)) if self.options.projection.is_none() => Err(Problem::error(
                "no_projection",
                "the map states no projection, so fixes have no place in it; give `projection`, \
                 such as \"UTM 54N\", EPSG:32654 or \"MGRS 54SUE\"",
            )),
            Ok(Message::NavSatFix(fix)) if fix.status < 0 => Err(Problem::warning(
                "no_fix",
                "its status says that there is no fix; wait for one, or have its driver set the status",
            )),
            Ok(message) => {
                self.rig.add(topic, message);
                Ok(())
            }
        };
        taken.map_err(|problem| problem.on(topic))
    }

    fn push_scan(&mut self, scan: Scan, now_s: f64) -> Result<(), Problem> {
        self.frames.require_sensor(&scan.frame_id, self.options.odom_frame.as_deref())?;
        self.began_s.get_or_insert(now_s);
        // It may have overtaken the `/clock` that winds a replay back.
        if self.options.is_replay && self.arrivals.steps_back(&scan, RESTART_S) {
            let text = "a scan is left out, since its stamp has gone back and the clock has not; \
                        if that recurs, check its driver's stamps";
            return Err(Problem::warning("clock_mismatch", text));
        }
        self.arrivals.add(scan, now_s)
    }

    /// On a vehicle, a step back is one of the clock, which the tracker follows. A replay is then
    /// elsewhere: at its initial pose only if it is back at its beginning.
    fn follow_clock(&mut self, now_s: f64) {
        let is_back = now_s < std::mem::replace(&mut self.now_s, now_s) - RESTART_S;
        if !(is_back && self.options.is_replay) {
            return;
        }
        self.arrivals.restart();
        self.rig.restart();
        (self.correction, self.last) = Default::default();
        // A pose that has been given since the last scan is meant for what comes now.
        if self.tracker.take().is_some() {
            let is_beginning = self.began_s.is_none_or(|began_s| now_s < began_s + RESTART_S);
            self.initial = configured(&self.options.tracker).filter(|_| is_beginning);
        }
    }

    fn push_transforms(&mut self, topic: &str, transforms: &[Transform]) -> Result<(), Problem> {
        let inserted = self.frames.insert(topic, transforms);
        let Some(odom) = &self.options.odom_frame else { return inserted };
        for link in transforms.iter().filter(|link| plain(&link.frame_id) == plain(odom)) {
            if let Ok(pose) = self.frames.tree.lookup(odom, &self.frames.base, link.time_s) {
                self.rig.hear(Stream::Tf, link.time_s);
                if !self.options.has_odometry_topic {
                    self.rig.add_odometry(OdometrySample::new(link.time_s, pose));
                }
            }
        }
        inserted
    }

    /// Tracks the newest scan that is due, if any is.
    pub fn poll(&mut self, now_s: f64) -> Option<Answer> {
        self.follow_clock(now_s);
        let TrackerOptions { max_delay_s, max_age_s, .. } = self.options.tracker;
        let set = self.arrivals.newest(now_s, |end_s| self.rig.covers(end_s, max_delay_s))?;
        let (stamp_s, mut problems) = (set.first().time_s, Vec::new());
        let age_s = now_s - stamp_s;
        if age_s.abs() > max_delay_s + max_age_s + (set.end_s - stamp_s) {
            problems.push(Problem::off_clock(age_s).on(&set.first().topic));
        }
        let tracked = self.track(&set, &mut problems);
        if let (Ok(tracked), Some(odom)) = (&tracked, &self.options.odom_frame) {
            problems.extend(self.correction.update(tracked, &self.frames, odom).err());
        }
        let answer = Answer {
            stamp_ns: set.first().stamp_ns,
            rows: set.scans.iter().map(|(_, scan)| scan.cloud.points().len()).sum(),
            found: tracked.map(|Tracked { alignment, map_from_vehicle, covariance, .. }| Found {
                alignment,
                map_from_base: map_from_vehicle,
                covariance,
                guess: None,
            }),
            map_from_odom: self.correction.at(stamp_s, self.options.max_hold_s),
            problems,
            dropped: self.arrivals.dropped,
            missed: self.arrivals.missed(),
        };
        self.last = Some(set);
        Some(answer)
    }

    /// Each scan with its mounting. One that has none is left out, unless all are.
    fn sweeps<'a>(
        &self,
        set: &'a Set,
        problems: &mut Vec<Problem>,
    ) -> Result<Vec<Sweep<'a>>, Problem> {
        let (mut sweeps, mut unplaced) = (Vec::new(), Vec::new());
        for (_, scan) in &set.scans {
            match self.mount(scan) {
                Ok(it) => sweeps.push(Sweep::from_cloud(&scan.cloud, scan.time_s).with_mount(it)),
                Err(problem) => unplaced.push(problem.on(&scan.topic)),
            }
        }
        let refusal = unplaced.pop_if(|_| sweeps.is_empty());
        problems.extend(unplaced);
        refusal.map_or(Ok(sweeps), Err)
    }

    fn mount(&self, scan: &Scan) -> Result<Isometry3<f64>, Problem> {
        let mut mount = self.frames.mount(&scan.frame_id, scan.time_s)?;
        // A floor plan shows what a laser sees, at whatever height that is mounted.
        if let Some(plane_m) = self.map.as_ref().and_then(|map| map.plane_m) {
            mount.translation.z = plane_m - self.plane_m();
        }
        Ok(mount)
    }

    fn track(&mut self, set: &Set, problems: &mut Vec<Problem>) -> Result<Tracked, Problem> {
        let sweeps = self.sweeps(set, problems)?;
        let map = self.map.clone().ok_or_else(|| {
            Problem::warning(
                "no_map",
                "there is no map yet; wait, or check where it is to come from",
            )
        })?;
        let had_fix = self.rig.vehicle_from_antenna.is_some();
        let stated = (&self.options.tracker, self.options.projection.as_ref());
        let samples = self.rig.take(&self.frames, stated, problems);
        let is_first_fix = !had_fix && samples.iter().any(|it| matches!(it, Sample::Fix(_)));
        let antenna = self.rig.vehicle_from_antenna;
        let tracker = self.tracker(&map, &sweeps[0], is_first_fix).map_err(Problem::of_matching)?;
        antenna.inspect(|pose| tracker.set_antenna(pose.translation.vector));
        let pushed = samples.iter().map(|sample| sample.push_to(tracker)).fold(Ok(()), Result::and);
        problems.extend(pushed.map_err(Problem::malformed).err());
        let tracked =
            tracker.track_set(&sweeps, &mut ignore_progress).map_err(Problem::of_matching)?;
        let faults = tracked.sensor_warnings.iter();
        problems.extend(faults.map(|text| Problem::warning("sensor_fault", text)));
        Ok(tracked)
    }

    /// The filter's body is at the IMU, so one that starts late needs a new tracker, which goes on from
    /// the old one's estimate. A first fix ends a search of the whole map.
    fn tracker(
        &mut self,
        map: &LiveMap,
        first: &Sweep<'_>,
        is_first_fix: bool,
    ) -> Result<&mut Tracker> {
        let imu = self.rig.vehicle_from_imu.unwrap_or(self.options.tracker.vehicle_from_imu);
        if let Some((tracker, old_imu)) = self.tracker.take() {
            let is_in_doubt = old_imu != imu || is_first_fix;
            let estimate = is_in_doubt.then(|| tracker.estimate_at(first.stamp_s)).transpose()?;
            match estimate {
                Some(Some(now)) if old_imu != imu => {
                    self.initial = Some((now.map_from_vehicle, now.covariance));
                }
                Some(None) => {}
                _ => return Ok(&mut self.tracker.insert((tracker, imu)).0),
            }
        }
        let mut options = TrackerOptions { vehicle_from_imu: imu, ..self.options.tracker.clone() };
        options.start = match self.initial {
            Some((pose, covariance)) => {
                let (pose, covariance) = map.complete(pose, covariance, self.is_planar())?;
                options.align.guess_covariance = Some(covariance);
                Start::Guess(pose)
            }
            None if self.is_planar() => {
                Start::Around(Isometry3::translation(0.0, 0.0, self.plane_m()), EVERYWHERE_M)
            }
            None => Start::Search,
        };
        Ok(&mut self.tracker.insert((Tracker::new(map.matcher.clone(), &options)?, imu)).0)
    }

    /// A sample of the last set, deskewed and in the map's frame. Empty until a scan has fitted.
    pub fn aligned(&self) -> Vec<[f32; 3]> {
        let placed = || {
            let (set, (tracker, _)) = self.last.as_ref().zip(self.tracker.as_ref())?;
            let sweeps = self.sweeps(set, &mut Vec::new()).ok()?;
            aligned(tracker, &sweeps, self.options.tracker.deskew)
        };
        placed().unwrap_or_default()
    }
}

fn configured(options: &TrackerOptions) -> Option<Guess> {
    let Start::Guess(pose) = options.start else { return None };
    Some((pose, Matrix6::zeros()))
}

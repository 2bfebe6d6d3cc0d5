//! Matching from the pose of another node's filter, as Autoware has it. No filter runs here, since
//! that one would count each scan twice.

use std::sync::{Arc, Mutex};

use nalgebra::{Isometry3, Matrix6, Point3, Vector3, Vector6};

use super::answer::{Answer, Found, Problem};
use super::arrivals::Rhythm;
use super::frames::{Frames, require_map};
use super::priors::Priors;
use super::sample::valid_or_zeros;
use crate::base::alignment::Alignment;
use crate::base::config::{AlignOptions, SearchOptions};
use crate::base::error::{Error, Result};
use crate::base::se3::even_covariance;
use crate::base::threads::lock;
use crate::io::recording::decode::decode;
use crate::io::recording::decode::navigation::{StampedPose, stamped_pose};
use crate::io::recording::{Message, Scan};
use crate::matcher::Matcher;
use crate::tracker::sweep_matcher::OPEN;

/// A search covers this many σ of the request's position, and at least this radius.
const SEARCH_SIGMAS: f64 = 4.0;
const MIN_SEARCH_M: f64 = 3.0;
/// A request whose heading has a greater σ says nothing of it.
const KNOWN_HEADING_RAD: f64 = 0.5;

/// How a [`GuidedMatcher`] is wired.
pub struct GuidedOptions {
    /// The map's frame.
    pub map_frame: String,
    /// The vehicle's.
    pub base_frame: String,
    /// Its viewpoint is for scans that come in the vehicle's frame. A search has no time limit.
    pub align: AlignOptions,
    /// A scan must reach this far.
    pub required_distance_m: f64,
    /// An older scan is warned of.
    pub scan_timeout_s: f64,
    /// How far the filter's two poses may be from a scan's stamp, and from each other.
    pub prior_limits: (f64, f64),
    /// The least variances of a result, along and about the vehicle's axes.
    pub least_variances: Vector6<f64>,
}

/// A scan's returns, in the vehicle's frame.
struct BaseScan {
    stamp_ns: i64,
    points_m: Vec<[f32; 3]>,
    viewpoint_m: Option<Vector3<f64>>,
}

struct Inbox {
    frames: Frames,
    priors: Priors,
    is_active: bool,
    waiting: Option<Scan>,
    /// Kept while inactive too, for a search.
    last: Option<Arc<BaseScan>>,
    rhythm: Rhythm,
    dropped: u64,
}

/// No call holds another up while it matches or searches.
pub struct GuidedMatcher {
    matcher: Arc<Matcher>,
    options: GuidedOptions,
    inbox: Mutex<Inbox>,
}

impl GuidedMatcher {
    /// An inactive one.
    pub fn new(matcher: Arc<Matcher>, options: GuidedOptions) -> Result<Self> {
        options.align.check()?;
        let inbox = Inbox {
            frames: Frames::new(&options.map_frame, &options.base_frame),
            priors: Priors::default(),
            is_active: false,
            waiting: None,
            last: None,
            rhythm: Rhythm::default(),
            dropped: 0,
        };
        Ok(Self { matcher, options, inbox: inbox.into() })
    }

    /// Either way, the filter's poses so far are forgotten.
    pub fn set_active(&self, is_active: bool) {
        let mut inbox = lock(&self.inbox);
        (inbox.is_active, inbox.priors) = (is_active, Priors::default());
    }

    /// The x and y of the filter's newest pose, while active.
    pub fn position_m(&self) -> Option<[f64; 2]> {
        lock(&self.inbox).priors.newest().map(|it| it.pose.translation.vector.xy().into())
    }

    /// Takes a serialized scan, pose or transform.
    pub fn push(&self, topic: &str, kind: &str, cdr: &[u8]) -> Result<(), Problem> {
        self.take(topic, kind, cdr).map_err(|problem| problem.on(topic))
    }

    fn take(&self, topic: &str, kind: &str, cdr: &[u8]) -> Result<(), Problem> {
        if kind.ends_with("/PoseWithCovarianceStamped") {
            let (pose, mut inbox) = (self.pose(cdr)?, lock(&self.inbox));
            if inbox.is_active {
                inbox.priors.add(pose);
            }
            return Ok(());
        }
        let message = decode(kind, "cdr", cdr).map_err(Problem::malformed)?;
        let mut inbox = lock(&self.inbox);
        match message {
            Message::Scan(scan) => {
                inbox.rhythm.hear(scan.time_s);
                let overtaken = inbox.waiting.replace(Scan { topic: topic.into(), ..scan });
                inbox.dropped += u64::from(overtaken.is_some());
            }
            Message::Transforms(transforms) => inbox.frames.insert(topic, &transforms)?,
            _ => {}
        }
        Ok(())
    }

    fn pose(&self, cdr: &[u8]) -> Result<StampedPose, Problem> {
        let pose = stamped_pose(cdr).map_err(Problem::malformed)?;
        require_map(&pose.frame_id, &self.options.map_frame).map(|()| pose)
    }

    /// Matches the newest scan, if one has come.
    pub fn poll(&self, now_s: f64) -> Option<Answer> {
        let mut inbox = lock(&self.inbox);
        let scan = inbox.waiting.take()?;
        let prepared = self.in_base(&scan, &inbox.frames).map_err(|it| it.on(&scan.topic));
        let prepared = prepared.and_then(|based| {
            let based = inbox.last.insert(based.into()).clone();
            if !inbox.is_active {
                let text =
                    "the node is not active; initialize the pose, which calls `trigger_node_srv`";
                return Err(Problem::warning("inactive", text));
            }
            Ok((based, inbox.priors.at(scan.time_s, self.options.prior_limits)?))
        });
        let (dropped, missed) = (inbox.dropped, inbox.rhythm.missed);
        drop(inbox);
        let age_s = now_s - scan.time_s;
        let late = (age_s.abs() > self.options.scan_timeout_s).then(|| Problem::off_clock(age_s));
        Some(Answer {
            stamp_ns: scan.stamp_ns,
            rows: scan.cloud.points().len(),
            found: prepared.and_then(|(based, guess)| self.align(&based, guess, true)),
            map_from_odom: None,
            problems: Vec::from_iter(late.map(|problem| problem.on(&scan.topic))),
            dropped,
            missed,
        })
    }

    fn in_base(&self, scan: &Scan, frames: &Frames) -> Result<BaseScan, Problem> {
        frames.require_sensor(&scan.frame_id, None)?;
        let mount = frames.mount(&scan.frame_id, scan.time_s)?;
        let points =
            scan.cloud.points().returns().map(|it| (mount * Point3::from(it)).cast::<f32>());
        let points_m: Vec<[f32; 3]> = points.map(Into::into).collect();
        let reach_m = points_m.iter().map(|&it| Vector3::from(it).norm()).reduce(f32::max);
        let reach_m = reach_m.ok_or_else(|| Problem::of_matching(Error::EmptyScan))?;
        if f64::from(reach_m) < self.options.required_distance_m {
            let text = format!(
                "the scan reaches only {reach_m:.1} m; check the sensor, or lower \
                 `sensor_points.required_distance`"
            );
            return Err(Problem::warning("short_scan", text));
        }
        let at_m = Some(mount.translation.vector).filter(|at_m| *at_m != Vector3::zeros());
        let viewpoint_m = at_m.or(self.options.align.viewpoint_m);
        Ok(BaseScan { stamp_ns: scan.stamp_ns, points_m, viewpoint_m })
    }

    fn require_tiles(&self) -> Result<(), Problem> {
        let text = "there is no map here yet; check that the map loader runs and serves \
                    `pcd_loader_service`, and that the pose lies in the map";
        let has_tiles = !self.matcher.tiled_map().tiles.is_empty();
        has_tiles.then_some(()).ok_or_else(|| Problem::warning("no_map", text))
    }

    fn align(
        &self,
        scan: &BaseScan,
        guess: (Isometry3<f64>, Matrix6<f64>),
        is_timed: bool,
    ) -> Result<Found, Problem> {
        self.require_tiles()?;
        let mut options =
            AlignOptions { viewpoint_m: scan.viewpoint_m, ..self.options.align.clone() };
        options.time_limit.take_if(|_| !is_timed);
        options.guess_covariance =
            (guess.1 != Matrix6::zeros()).then(|| guess.1 + even_covariance(OPEN));
        let alignment = self.matcher.align_with(&scan.points_m, &guess.0, &options);
        Ok(Found { guess: Some(guess), ..self.found(alignment.map_err(Problem::of_matching)?) })
    }

    fn found(&self, alignment: Alignment) -> Found {
        let (map_from_base, mut turn) = (alignment.map_from_scan, Matrix6::zeros());
        let rotation = map_from_base.rotation.to_rotation_matrix();
        for corner in [0, 3] {
            turn.view_mut((corner, corner), (3, 3)).copy_from(rotation.matrix());
        }
        let mut own = turn.transpose() * alignment.covariance * turn;
        own.set_diagonal(&own.diagonal().sup(&self.options.least_variances));
        Found { alignment, map_from_base, covariance: turn * own * turn.transpose(), guess: None }
    }

    /// Seeks the last scan about a serialized `PoseWithCovarianceStamped`, at every heading. If that
    /// leaves it in doubt, the request's own heading may settle it.
    pub fn search(&self, cdr: &[u8]) -> Answer {
        let scan = lock(&self.inbox).last.clone();
        let (stamp_ns, rows) = scan.as_ref().map_or((0, 0), |it| (it.stamp_ns, it.points_m.len()));
        let found = self.pose(cdr).and_then(|request| self.seek(scan.as_deref(), &request));
        Answer {
            stamp_ns,
            rows,
            found,
            map_from_odom: None,
            problems: Vec::new(),
            dropped: 0,
            missed: 0,
        }
    }

    fn seek(&self, scan: Option<&BaseScan>, request: &StampedPose) -> Result<Found, Problem> {
        let scan = scan.ok_or_else(|| {
            let text = "no usable scan has come; check `points_raw`, and its frame's transform";
            Problem::warning("no_scan", text)
        })?;
        self.require_tiles()?;
        let covariance = valid_or_zeros(request.covariance);
        let sigma_m = covariance[(0, 0)].max(covariance[(1, 1)]).sqrt();
        let options = SearchOptions {
            around: Some((request.pose, MIN_SEARCH_M.max(SEARCH_SIGMAS * sigma_m))),
            align: AlignOptions {
                viewpoint_m: scan.viewpoint_m,
                time_limit: None,
                ..self.options.align.clone()
            },
        };
        let anyway = self.matcher.search(&scan.points_m, &options).map_err(Problem::of_matching)?;
        let has_heading =
            (f64::MIN_POSITIVE..KNOWN_HEADING_RAD.powi(2)).contains(&covariance[(5, 5)]);
        match anyway.rival.is_some() && has_heading {
            true => self.align(scan, (request.pose, covariance), false),
            false => Ok(self.found(anyway)),
        }
    }

    /// The last scan, at a pose.
    pub fn aligned(&self, map_from_base: &Isometry3<f64>) -> Vec<[f32; 3]> {
        let scan = lock(&self.inbox).last.clone();
        let points = scan.iter().flat_map(|scan| &scan.points_m).map(|&it| Point3::from(it));
        points.map(|it| (map_from_base * it.cast::<f64>()).cast::<f32>().into()).collect()
    }
}

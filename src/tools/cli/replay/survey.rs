//! A look at a bag's beginning, for what a tracker must know before its first scan: each sensor's
//! frame, where tf puts it, and how often the LiDARs sweep.

use nalgebra::Isometry3;

use super::RecordingArgs;
use super::frames::{Frames, PREVIEW_SCANS, plain};
use super::topics::Topics;
use crate::cli::error::Result;
use ndt_match::recording::{Message, Messages, TransformTree};

/// How long after a sensor's first message its transform may be recorded.
const TF_WAIT_S: f64 = 10.0;

/// One frame of one topic.
pub(super) struct Sensor {
    pub topic: String,
    pub frame: String,
    /// The first few, and the latest.
    stamps_s: Vec<f64>,
    /// Or why tf does not give it.
    pub anchor_from_sensor: Result<Isometry3<f64>, String>,
}

impl Sensor {
    /// The median step between its stamps.
    pub fn period_s(&self) -> Option<f64> {
        let steps_s = self.stamps_s.windows(2).map(|pair| pair[1] - pair[0]);
        let mut steps_s = Vec::from_iter(steps_s.filter(|&step_s| step_s > 0.0));
        steps_s.sort_by(f64::total_cmp);
        steps_s.get(steps_s.len().checked_sub(1)? / 2).copied()
    }
}

#[derive(Default)]
pub(super) struct Survey {
    /// The base frame, or else the first LiDAR's.
    pub anchor: Option<String>,
    /// The stamp and the time of recording of the first LiDAR's first sweep.
    pub start_s: Option<(f64, f64)>,
    pub tree: TransformTree,
    /// In the order of their first messages.
    pub sensors: Vec<Sensor>,
}

impl Survey {
    /// Reads until every topic has been heard and placed, or tf has had its time. Damage is left
    /// for the replay to report.
    pub fn of(args: &RecordingArgs, topics: &Topics, frames: &mut Frames<'_>) -> Result<Self> {
        let mut survey = Self { anchor: args.base_frame.clone(), ..Self::default() };
        let mut awaited = Vec::from_iter(topics.sensors().map(|name| {
            let lidar = topics.lidars.iter().find(|lidar| lidar.name == *name);
            (name, lidar.map_or(1, |lidar| lidar.messages.min(PREVIEW_SCANS as u64)))
        }));
        let mut deadline_s = f64::INFINITY;
        for recorded in Messages::open(&args.scans, &topics.all())?.flatten() {
            let count = awaited.iter_mut().find(|(name, _)| **name == recorded.topic);
            let is_awaited = count
                .is_some_and(|(_, count)| std::mem::replace(count, count.saturating_sub(1)) > 0);
            let heard = match &recorded.message {
                Message::Scan(scan) if is_awaited && frames.admit(scan)? => {
                    if scan.topic == topics.lidars[0].name {
                        survey.anchor.get_or_insert_with(|| scan.frame_id.clone());
                        survey.start_s.get_or_insert((scan.time_s, recorded.log_time_s));
                    }
                    Some((&scan.frame_id, scan.time_s))
                }
                Message::Imu(imu) => Some((&imu.frame_id, imu.time_s)),
                Message::Odometry(odometry) => Some((&odometry.child_frame_id, odometry.time_s)),
                Message::NavSatFix(fix) => Some((&fix.frame_id, fix.time_s)),
                Message::Transforms(transforms) => {
                    let _ = survey.tree.insert(transforms, is_static(&recorded.topic));
                    None
                }
                _ => None,
            };
            if let Some((frame, stamp_s)) = heard {
                survey.hear(&recorded.topic, plain(frame), stamp_s, is_awaited);
            }
            if is_awaited {
                deadline_s = recorded.log_time_s + TF_WAIT_S;
            }
            let is_placed = survey.place() || topics.tf.is_empty();
            let is_heard = awaited.iter().all(|&(_, count)| count == 0);
            if is_heard && (is_placed || recorded.log_time_s > deadline_s) {
                break;
            }
        }
        Ok(survey)
    }

    /// The first frame that a topic had.
    pub fn sensor(&self, topic: &Option<String>) -> Option<&Sensor> {
        self.sensors.iter().find(|sensor| Some(&sensor.topic) == topic.as_ref())
    }

    fn hear(&mut self, topic: &str, frame: &str, stamp_s: f64, may_be_new: bool) {
        match self.sensors.iter_mut().find(|known| known.topic == topic && known.frame == frame) {
            Some(sensor) => {
                sensor.stamps_s.truncate(PREVIEW_SCANS);
                sensor.stamps_s.push(stamp_s);
            }
            None if may_be_new => self.sensors.push(Sensor {
                topic: topic.into(),
                frame: frame.into(),
                stamps_s: vec![stamp_s],
                anchor_from_sensor: Err("the first LiDAR has no readable scan; check it".into()),
            }),
            None => {}
        }
    }

    /// Says whether all are placed.
    fn place(&mut self) -> bool {
        let Some(anchor) = &self.anchor else { return false };
        for sensor in self.sensors.iter_mut().filter(|sensor| sensor.anchor_from_sensor.is_err()) {
            let stamp_s = sensor.stamps_s[sensor.stamps_s.len() - 1];
            let found = self.tree.lookup(anchor, &sensor.frame, stamp_s);
            sensor.anchor_from_sensor = found.map_err(|error| error.to_string());
        }
        self.sensors.iter().all(|sensor| sensor.anchor_from_sensor.is_ok())
    }
}

pub(super) fn is_static(tf_topic: &str) -> bool {
    tf_topic.ends_with("tf_static")
}

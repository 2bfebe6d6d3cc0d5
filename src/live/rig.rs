//! The other sensors of a running vehicle: where they are, how far they reach, and their messages
//! that wait for the next scan.

use std::collections::VecDeque;

use nalgebra::Isometry3;

use super::answer::Problem;
use super::frames::Frames;
use super::sample::Sample;
use crate::io::projection::Projection;
use crate::io::recording::Message;
use crate::io::recording::transform_tree::{SAME_TIME_S, plain};
use crate::tracker::{OdometrySample, TrackerOptions};

/// Seconds of a fast IMU.
const MAX_WAITING: usize = 4096;

/// The sensors that a sweep waits for.
#[derive(Clone, Copy)]
pub(super) enum Stream {
    Imu,
    Odometry,
    /// The odometry's link in tf.
    Tf,
}

#[derive(Default)]
pub(super) struct Rig {
    /// With their topics. They are placed only when they are needed, since tf may come after them.
    waiting: VecDeque<(String, Message)>,
    from_tf: VecDeque<OdometrySample>,
    /// The last stamp of each stream.
    reach_s: [Option<f64>; 3],
    /// Each is taken once.
    pub vehicle_from_imu: Option<Isometry3<f64>>,
    pub vehicle_from_antenna: Option<Isometry3<f64>>,
}

impl Rig {
    pub fn add(&mut self, topic: &str, message: Message) {
        match &message {
            Message::Imu(imu) => self.hear(Stream::Imu, imu.time_s),
            Message::Odometry(odometry) => self.hear(Stream::Odometry, odometry.time_s),
            _ => {}
        }
        self.waiting.drain(..self.waiting.len().saturating_sub(MAX_WAITING));
        self.waiting.push_back((topic.into(), message));
    }

    pub fn add_odometry(&mut self, sample: OdometrySample) {
        self.from_tf.drain(..self.from_tf.len().saturating_sub(MAX_WAITING));
        self.from_tf.push_back(sample);
    }

    pub fn hear(&mut self, stream: Stream, time_s: f64) {
        self.reach_s[stream as usize] = Some(time_s);
    }

    /// Forgets what waits.
    pub fn restart(&mut self) {
        (self.waiting, self.from_tf) = Default::default();
    }

    /// Whether each stream has come up to a time, or is too far behind to be waited for.
    pub fn covers(&self, time_s: f64, max_delay_s: f64) -> bool {
        let is_near = |last_s: &f64| (SAME_TIME_S..max_delay_s).contains(&(time_s - last_s));
        !self.reach_s.iter().flatten().any(is_near)
    }

    /// The samples that have waited. Each topic's first problem goes to `problems`.
    pub fn take(
        &mut self,
        frames: &Frames,
        (stated, projection): (&TrackerOptions, Option<&Projection>),
        problems: &mut Vec<Problem>,
    ) -> Vec<Sample> {
        let mut samples = Vec::from_iter(self.from_tf.drain(..).map(Sample::Odometry));
        let mut faulty = Vec::new();
        for (topic, message) in std::mem::take(&mut self.waiting) {
            let sample = self.place(&message, frames, stated).and_then(|vehicle_from_child| {
                Sample::of(&message, &vehicle_from_child, projection).map_err(Problem::malformed)
            });
            match sample {
                Ok(sample) => samples.extend(sample),
                Err(_) if faulty.contains(&topic) => {}
                Err(problem) => {
                    problems.push(problem.on(&topic));
                    faulty.push(topic);
                }
            }
        }
        samples
    }

    /// The pose on the vehicle of a message's sensor.
    fn place(
        &mut self,
        message: &Message,
        frames: &Frames,
        stated: &TrackerOptions,
    ) -> Result<Isometry3<f64>, Problem> {
        let (known, frame, time_s, stated) = match message {
            Message::Imu(it) => {
                (&mut self.vehicle_from_imu, &it.frame_id, it.time_s, stated.vehicle_from_imu)
            }
            Message::NavSatFix(it) => {
                (&mut self.vehicle_from_antenna, &it.frame_id, it.time_s, stated.antenna_m.into())
            }
            Message::Odometry(it) => {
                (&mut None, &it.child_frame_id, it.time_s, Isometry3::identity())
            }
            _ => return Ok(Isometry3::identity()),
        };
        let pose = match *known {
            Some(pose) => pose,
            // Some drivers give one frame to parts that are centimetres apart.
            None if frame.is_empty() || plain(frame) == frames.base => stated,
            None => frames.mount(frame, time_s).or_else(|problem| {
                Some(stated).filter(|it| *it != Isometry3::identity()).ok_or(problem)
            })?,
        };
        Ok(*known.insert(pose))
    }
}

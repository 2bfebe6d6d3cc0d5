//! The other sensors of a recording, and how far they reach.

use std::vec::IntoIter;

use nalgebra::Isometry3;

use super::RecordingArgs;
use super::topics::{self, Topics};
use crate::cli::error::Result;
use ndt_match::live::{SAME_TIME_S, Sample};
use ndt_match::recording::{Message, Projection};
use ndt_match::{OdometrySample, io};

/// An odometry file may start or end this far short of the scans without a warning.
const FILE_SLACK_S: f64 = 1.0;

pub(super) struct Samples {
    /// The stamp of the last message, for each sensor that is in use.
    imu_s: Option<f64>,
    odometry_s: Option<f64>,
    projection: Option<Projection>,
    has_fix: bool,
    /// What is left of an odometry file.
    file: Option<IntoIter<(f64, Isometry3<f64>)>>,
    /// The time of its last row that was pushed.
    file_s: f64,
    /// Its first and last time, until a scan has lain outside them.
    file_span_s: Option<[f64; 2]>,
    vehicle_from_child: Isometry3<f64>,
}

impl Samples {
    /// Fixes are taken only with a `projection`.
    pub fn new(
        args: &RecordingArgs,
        topics: &Topics,
        projection: Option<Projection>,
        vehicle_from_child: Isometry3<f64>,
    ) -> Result<Self> {
        let is_file = |path: &_| topics.lidars.is_empty() || topics::is_file(path);
        let file = args.odometry.as_deref().filter(|path| is_file(path));
        let rows = file.map(io::read_trajectory).transpose()?;
        Ok(Self {
            imu_s: topics.imu.as_ref().map(|_| f64::NEG_INFINITY),
            odometry_s: topics.odometry.as_ref().map(|_| f64::NEG_INFINITY),
            projection,
            has_fix: false,
            file_span_s: rows.as_ref().map(|rows| [rows[0].0, rows[rows.len() - 1].0]),
            file: rows.map(Vec::into_iter),
            file_s: f64::NEG_INFINITY,
            vehicle_from_child,
        })
    }

    pub fn is_any_in_use(&self) -> bool {
        self.imu_s.or(self.odometry_s).is_some() || self.projection.is_some() || self.file.is_some()
    }

    /// Whether the topics have come up to a time. Of the fixes, only the first is waited for.
    pub fn cover(&self, time_s: f64) -> bool {
        let reaches = |last_s: Option<f64>| last_s.is_none_or(|s| s >= time_s - SAME_TIME_S);
        reaches(self.imu_s) && reaches(self.odometry_s) && self.has_fix == self.projection.is_some()
    }

    /// A warning, the first time that the file is far from a scan.
    pub fn check_file(&mut self, time_s: f64) -> Option<String> {
        let is_far =
            |span_s: &mut [f64; 2]| (span_s[0] - time_s).max(time_s - span_s[1]) > FILE_SLACK_S;
        let [from_s, to_s] = self.file_span_s.take_if(is_far)?;
        Some(format!(
            "the odometry file runs from {from_s:.3} to {to_s:.3} s, and does not cover the scan \
             at {time_s:.3} s; give its times in seconds on the scans' clock, or theirs with --times"
        ))
    }

    /// The file's next row, until one at or after a time has come.
    pub fn next_of_file(&mut self, time_s: f64) -> Option<Sample> {
        let (row_s, pose) =
            self.file.as_mut().filter(|_| self.file_s < time_s - SAME_TIME_S)?.next()?;
        self.file_s = row_s;
        Some(Sample::Odometry(OdometrySample::new(row_s, pose)))
    }

    /// An error says why this one message is of no use.
    pub fn of_message(&mut self, message: &Message) -> Result<Option<Sample>> {
        match message {
            Message::Imu(imu) => self.imu_s = Some(imu.time_s),
            Message::Odometry(odometry) => self.odometry_s = Some(odometry.time_s),
            _ => {}
        }
        let sample = Sample::of(message, &self.vehicle_from_child, self.projection.as_ref())?;
        self.has_fix |= matches!(sample, Some(Sample::Fix(_)));
        Ok(sample)
    }
}

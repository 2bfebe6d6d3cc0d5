//! The replay: each message to its place, and each set of sweeps to the tracker once it is due.

use std::collections::BTreeSet;
use std::path::Path;

use super::feed::{Arrival, Feed, Interrupt};
use super::frames::Frames;
use super::report::Report;
use super::rig::Rig;
use super::samples::Samples;
use super::sets::{Set, Sets};
use crate::cli::error::{Error, Result, with_flags};
use ndt_match::Error as LibraryError;
use ndt_match::recording::Message;
use ndt_match::{Sweep, Tracker};

pub(super) struct Replay<'a> {
    pub frames: Frames<'a>,
    pub rig: Rig<'a>,
    pub sets: Sets,
    pub samples: Samples,
    pub tracker: Tracker,
    pub report: Report<'a>,
    pub interrupt: Interrupt,
    /// Topics that have had their one warning.
    pub warned: BTreeSet<String>,
}

impl Replay<'_> {
    pub fn follow(&mut self, feed: &Feed) -> Result<()> {
        while let Some(batch) = feed.next(&self.interrupt)? {
            batch.warnings.iter().for_each(|warning| self.report.warn(with_flags(warning)));
            for arrival in batch.arrivals {
                match arrival {
                    Ok(arrival) => self.take(arrival)?,
                    Err(error) => self.report.skip(error.into()),
                }
            }
            if batch.is_last {
                self.track_due(f64::INFINITY)?;
                return self.frames.finish();
            }
        }
        Ok(())
    }

    fn take(&mut self, arrival: Arrival) -> Result<()> {
        let Arrival { topic, log_time_s, message, read } = arrival;
        let taken = match message {
            Message::Scan(scan) if !self.frames.admit(&scan)? => {
                self.report.pass_over(1);
                Ok(())
            }
            Message::Scan(scan) => {
                let lidar = self.rig.lidar_of(&scan);
                if let Some(offset_s) = self.sets.offset_s(lidar, &scan, log_time_s) {
                    self.report.pass_over(1);
                    Err(Error(format!(
                        "the stamp of {:?} is {offset_s:+.2} s off the first LiDAR's clock; put \
                         both on one clock, or if it is only late, raise max_delay_s in --settings",
                        scan.frame_id
                    )))
                } else {
                    self.sets.add(lidar, scan, log_time_s, read);
                    Ok(())
                }
            }
            Message::Transforms(transforms) => self.rig.add_transforms(&topic, &transforms),
            other => self.samples.push(&mut self.tracker, &other),
        };
        if let Err(why) = taken
            && self.warned.insert(topic.clone())
        {
            self.report
                .warn(format_args!("{topic}: a message, and any like it, is left out: {why}"));
        }
        self.track_due(log_time_s)
    }

    fn track_due(&mut self, log_time_s: f64) -> Result<()> {
        let lidars = self.rig.lidar_count();
        while !self.interrupt.has_come()
            && let Some(set) = self.sets.pop(log_time_s, lidars, |end_s| self.samples.cover(end_s))
        {
            self.track(&set)?;
        }
        Ok(())
    }

    fn track(&mut self, set: &Set) -> Result<()> {
        self.samples.check_file(set.end_s).into_iter().for_each(|why| self.report.warn(why));
        self.samples.push_file(&mut self.tracker, set.end_s)?;
        let mut sweeps = Vec::new();
        for (lidar, scan) in &set.scans {
            let sweep = Sweep::from_cloud(&scan.cloud, scan.time_s);
            let mount = self.rig.mount(*lidar, scan.time_s)?;
            sweeps.push(mount.map_or(sweep, |mount| sweep.with_mount(mount)));
        }
        self.report.pass_over(sweeps.len() as u64 - 1);
        let on_progress = &mut |_| self.interrupt.as_control_flow();
        let tracked = match self.samples.is_any_in_use() || self.rig.lidar_count() > 1 {
            true => self.tracker.track_set(&sweeps, on_progress),
            false => self.tracker.track_with_progress(&sweeps[0], on_progress),
        };
        match tracked {
            Ok(tracked) => self.report.add(set, &tracked)?,
            Err(error @ (LibraryError::EmptyScan | LibraryError::Invalid(_))) => {
                self.report.skip(Error::format(Path::new(&set.first().name), error));
            }
            Err(LibraryError::Cancelled) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

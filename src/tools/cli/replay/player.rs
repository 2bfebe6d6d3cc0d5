//! Each message to its place, and each set of sweeps to the follower once it is due.

use std::collections::BTreeSet;

use super::RecordingArgs;
use super::feed::{Arrival, Feed, Interrupt};
use super::frames::Frames;
use super::meter::Meter;
use super::rig::{Rig, Stated};
use super::samples::Samples;
use super::survey::Survey;
use super::topics::{self, Topics};
use crate::cli::error::{Error, Result, with_flags};
use crate::cli::terminal;
use ndt_match::live::{Sample, Set, Sets};
use ndt_match::recording::{Message, Messages, Projection, Recording};
use ndt_match::{Sweep, TrackerOptions};

/// What a recording is played to.
pub trait Follower {
    fn push(&mut self, sample: &Sample) -> ndt_match::Result<()>;

    /// It counts the set as taken or as skipped. An error ends the replay.
    fn take(&mut self, turn: Turn<'_>, meter: &mut Meter) -> Result<()>;
}

/// A set that is due.
pub struct Turn<'a> {
    pub set: &'a Set,
    /// Its scans, each with its mounting.
    pub sweeps: &'a [Sweep<'a>],
    /// Whether one LiDAR is the only sensor.
    pub is_alone: bool,
}

pub struct Player<'a> {
    feed: Feed,
    frames: Frames<'a>,
    rig: Rig<'a>,
    sets: Sets,
    samples: Samples,
    pub meter: Meter,
    /// Topics that have had their one warning.
    warned: BTreeSet<String>,
}

impl<'a> Player<'a> {
    /// Starts to read the recording, and writes its mountings into the `options`. The map's `projection`
    /// is asked for if there are fixes. The progress bar says what it is `doing`.
    pub fn open(
        args: &'a RecordingArgs,
        (options, stated): (&mut TrackerOptions, Stated),
        projection: impl FnOnce() -> Result<Option<Projection>>,
        doing: &'static str,
    ) -> Result<Self> {
        let (mut frames, choice) = (Frames::new(args), args.choice());
        let mut recording = Recording::open(&args.scans, &choice)?;
        let topics = Topics::choose(args, &recording)?;
        let (survey, expected_scans, feed) = if topics.is_whole_bag {
            drop(recording);
            let survey = Survey::of(args, &topics, &mut frames)?;
            let messages =
                Messages::open(&args.scans, &topics.all())?.with_time_field(choice.time_field)?;
            let expected_scans =
                topics.lidars.iter().try_fold(0, |sum, it| it.messages.checked_add(sum));
            (survey, expected_scans, Feed::of_bag(messages, &args.scans)?)
        } else {
            recording.take_warnings().iter().map(with_flags).for_each(terminal::warn);
            if let Some(file) = recording.times_file().filter(|_| args.times.is_none()) {
                terminal::note(format_args!("the scans' times come from {}", file.display()));
            }
            topics::hint(&recording, &args.unused).into_iter().for_each(terminal::note);
            (
                Survey::default(),
                recording.expected_scans(),
                Feed::of_scans(recording, &args.scans, &mut frames)?,
            )
        };
        let start_s = survey.start_s;
        let rig = Rig::new(args, &topics, survey, options, stated)?;
        let projection = if topics.gnss.is_some() { projection()? } else { None };
        Ok(Self {
            samples: Samples::new(args, &topics, projection, rig.vehicle_from_child)?,
            sets: Sets::new(rig.period_s, options.max_delay_s, start_s),
            meter: Meter::new(doing, expected_scans),
            warned: BTreeSet::new(),
            feed,
            frames,
            rig,
        })
    }

    /// To the recording's end, or until Ctrl-C comes.
    pub fn play(&mut self, follower: &mut dyn Follower, interrupt: &Interrupt) -> Result<()> {
        self.meter.start();
        let played = self.play_all(follower, interrupt);
        self.meter.clear();
        played
    }

    fn play_all(&mut self, follower: &mut dyn Follower, interrupt: &Interrupt) -> Result<()> {
        while let Some(batch) = self.feed.next(interrupt)? {
            batch.warnings.iter().for_each(|warning| self.meter.warn(with_flags(warning)));
            for arrival in batch.arrivals {
                match arrival {
                    Ok(arrival) => {
                        let log_time_s = arrival.log_time_s;
                        self.take(arrival, follower)?;
                        self.give_due(log_time_s, follower, interrupt)?;
                    }
                    Err(error) => self.meter.skip(error.into()),
                }
            }
            if batch.is_last {
                self.give_due(f64::INFINITY, follower, interrupt)?;
                return self.frames.finish();
            }
        }
        Ok(())
    }

    fn take(&mut self, arrival: Arrival, follower: &mut dyn Follower) -> Result<()> {
        let Arrival { topic, log_time_s, message, read } = arrival;
        let taken = match message {
            Message::Scan(scan) if !self.frames.admit(&scan)? => {
                self.meter.pass_over(1);
                Ok(())
            }
            Message::Scan(scan) => {
                let lidar = self.rig.lidar_of(&scan);
                if let Some(offset_s) = self.sets.offset_s(lidar, &scan, log_time_s) {
                    self.meter.pass_over(1);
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
            other => self
                .samples
                .of_message(&other)
                .and_then(|sample| Ok(sample.iter().try_for_each(|it| follower.push(it))?)),
        };
        if let Err(why) = taken
            && self.warned.insert(topic.clone())
        {
            self.meter
                .warn(format_args!("{topic}: a message, and any like it, is left out: {why}"));
        }
        Ok(())
    }

    fn give_due(
        &mut self,
        log_time_s: f64,
        follower: &mut dyn Follower,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let lidars = self.rig.lidar_count();
        while !interrupt.has_come()
            && let Some(set) = self.sets.pop(log_time_s, lidars, |end_s| self.samples.cover(end_s))
        {
            self.samples.check_file(set.end_s).into_iter().for_each(|why| self.meter.warn(why));
            while let Some(sample) = self.samples.next_of_file(set.end_s) {
                follower.push(&sample)?;
            }
            let mut sweeps = Vec::new();
            for (lidar, scan) in &set.scans {
                let sweep = Sweep::from_cloud(&scan.cloud, scan.time_s);
                let mount = self.rig.mount(*lidar, scan.time_s)?;
                sweeps.push(mount.map_or(sweep, |mount| sweep.with_mount(mount)));
            }
            self.meter.pass_over(sweeps.len() as u64 - 1);
            let is_alone = !self.samples.is_any_in_use() && lidars <= 1;
            follower.take(Turn { set: &set, sweeps: &sweeps, is_alone }, &mut self.meter)?;
            self.meter.show();
        }
        Ok(())
    }
}

//! Plays a folder of scans or a bag, with its other sensors, to a tracker or a mapper.

mod feed;
mod frames;
mod meter;
mod player;
mod rig;
mod samples;
mod survey;
mod topics;

use std::path::{Path, PathBuf};

use super::error::Result;
use super::options::{parse_time_unit, read_guess};
pub(super) use feed::Interrupt;
pub(super) use meter::Meter;
use ndt_match::TrackerOptions;
use ndt_match::recording::{MessageKind, RecordingOptions};
pub(super) use player::{Follower, Player, Turn};
use rig::Stated;

#[derive(clap::Args, Clone)]
#[command(about = None)]
pub(super) struct RecordingArgs {
    /// A folder of clouds, a ROS 1 bag, a ROS 2 db3 or MCAP file, or a folder of a bag's parts
    pub scans: PathBuf,
    /// The vehicle moves on a plane: z, roll and pitch stay as they start, and need no support
    #[arg(long)]
    planar: bool,
    /// The sensor's pose on the vehicle: "x y z roll pitch yaw" in metres and radians, "x y z qx qy qz
    /// qw", or a file with a 4x4 matrix. All poses are then the vehicle's
    #[arg(long, value_name = "POSE", allow_hyphen_values = true)]
    mount: Option<PathBuf>,
    /// Poses are those of this frame, and each sensor's mounting comes from the bag's tf
    #[arg(long, value_name = "FRAME", conflicts_with = "mount")]
    base_frame: Option<String>,
    /// A bag's cloud topic; repeat it for several LiDARs [default: the only one]
    #[arg(long, value_name = "NAME")]
    topic: Vec<String>,
    /// An Odometry topic, or a TUM trajectory of the vehicle
    #[arg(long, value_name = "TOPIC|FILE")]
    pub odometry: Option<PathBuf>,
    /// An Imu topic
    #[arg(long, value_name = "TOPIC")]
    pub imu: Option<String>,
    /// What the command has no use for, and so gives no hint at.
    #[arg(skip)]
    pub unused: Vec<MessageKind>,
    /// Only `track` has the flag.
    #[arg(skip)]
    pub gnss: Option<String>,
    /// Noises, mountings and limits; flags win over it
    #[arg(long, value_name = "FILE.yaml")]
    settings: Option<PathBuf>,
    /// Where several LiDARs share the topic, the frame of the one to follow
    #[arg(long, value_name = "FRAME")]
    frame_id: Option<String>,
    /// A file whose first column is each scan's time [default: from the headers or the names]
    #[arg(long, value_name = "FILE", conflicts_with = "rate")]
    pub times: Option<PathBuf>,
    /// Scans a second, in place of their own times
    #[arg(long, value_name = "HZ", allow_negative_numbers = true)]
    pub rate: Option<f64>,
    /// The field that holds the per-point times [default: t, time, timestamp or the like]
    #[arg(long, value_name = "NAME")]
    time_field: Option<String>,
    /// Their unit: s, ms, us, ns, or a tick such as 10us [default: learned from their values]
    #[arg(long, value_name = "UNIT", value_parser = parse_time_unit)]
    time_unit: Option<f64>,
    /// Ignore per-point times
    #[arg(long)]
    no_deskew: bool,
}

impl RecordingArgs {
    /// The files that are read.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let optional = [&self.mount, &self.times, &self.odometry, &self.settings];
        optional.into_iter().filter_map(Option::as_deref).chain([&*self.scans])
    }

    /// For the first LiDAR's scans.
    pub fn choice(&self) -> RecordingOptions {
        let mut choice = RecordingOptions::default();
        choice.topic = self.topic.first().cloned();
        (choice.times, choice.rate_hz) = (self.times.clone(), self.rate);
        (choice.time_field.name, choice.time_field.unit_s) =
            (self.time_field.clone(), self.time_unit);
        choice
    }

    /// Applies the settings file, and then the flags.
    pub fn apply(&self, options: &mut TrackerOptions) -> Result<Stated> {
        let mount = self.mount.as_deref().map(read_guess).transpose()?;
        let time_limit = options.align.time_limit;
        let stated =
            self.settings.as_deref().map(|path| Stated::read(options, path)).transpose()?;
        options.vehicle_from_sensor = mount.unwrap_or(options.vehicle_from_sensor);
        options.deskew &= !self.no_deskew;
        options.align.planar |= self.planar;
        options.align.time_limit = time_limit.or(options.align.time_limit);
        options.check()?;
        Ok(stated.unwrap_or_default())
    }
}

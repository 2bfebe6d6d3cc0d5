//! `ndt-match make-map SCANS --output MAP`.

mod report;
mod sources;

use std::path::{Path, PathBuf};

use super::error::{Error, Result, with_flags};
use super::replay::{Follower, Interrupt, Meter, Player, RecordingArgs, Turn};
use super::trajectory::{self, Format};
use super::{Outcome, files, picture, terminal};
use ndt_match::live::Sample;
use ndt_match::recording::MessageKind;
use ndt_match::{Error as LibraryError, MadeMap, Mapper, MapperOptions, Summary};

/// Further scans that are skipped are only counted.
const MAX_NAMED_SKIPS: u64 = 5;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A cloud (.pcd, .ply), a saved map (.ndt), or with no extension a folder of tiles. An old map is
    /// replaced only by a complete new one
    #[arg(long, short, value_name = "MAP")]
    output: PathBuf,
    /// The poses, from any SLAM or survey: a TUM trajectory, or one pose a scan, such as KITTI's
    /// [default: LiDAR odometry, with the first scan at the origin]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["imu", "odometry"])]
    poses: Option<PathBuf>,
    /// Leave out the bag's IMU and odometry, which are otherwise used if it has one of each
    #[arg(long, conflicts_with_all = ["imu", "odometry"])]
    lidar_only: bool,
    /// Keep one point in each cube of this edge [default: 0.2, and less in a small place]
    #[arg(long, value_name = "M", allow_negative_numbers = true)]
    leaf: Option<f64>,
    /// Leave out points that are nearer to their sensor, such as those of its own vehicle
    #[arg(long, value_name = "M", allow_negative_numbers = true)]
    #[arg(default_value_t = MapperOptions::default().range_m.start)]
    min_range: f64,
    /// Leave out points that are farther
    #[arg(long, value_name = "M", allow_negative_numbers = true)]
    #[arg(default_value_t = MapperOptions::default().range_m.end)]
    max_range: f64,
    /// Keep the points that other scans have seen through
    #[arg(long)]
    keep_moved: bool,
    /// Write the scans' poses
    #[arg(long, value_name = "FILE")]
    trajectory: Option<PathBuf>,
    /// The trajectory's form [default: tum, or kitti if its name ends in .kitti]
    #[arg(long, requires = "trajectory")]
    format: Option<Format>,
    /// Draw the map and the path
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// How many CPU threads [default: one a core]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    threads: Option<usize>,
    #[command(flatten)]
    recording: RecordingArgs,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let (mut options, mut recording) = (MapperOptions::default(), args.recording.clone());
    (options.leaf_m, options.range_m) = (args.leaf, args.min_range..args.max_range);
    (options.keep_moved, options.threads) = (args.keep_moved, args.threads);
    let stated = recording.apply(&mut options.tracker)?;
    options.check()?;

    // The recording can take minutes, so all that is quick to refuse comes first.
    MadeMap::check_path(&args.output)?;
    args.plot.as_deref().map(picture::check_name).transpose()?;
    args.trajectory.as_deref().map(trajectory::check_name).transpose()?;
    let map_file = Some(&*args.output).filter(|path| path.extension().is_some() && !path.is_dir());
    files::check_outputs(
        [map_file, args.trajectory.as_deref(), args.plot.as_deref()].into_iter().flatten(),
        recording.inputs().chain(args.poses.as_deref()),
    )?;
    recording.unused = vec![MessageKind::NavSatFix];
    if args.poses.is_some() || args.lidar_only {
        recording.unused.extend([MessageKind::Imu, MessageKind::Odometry]);
    }
    match &args.poses {
        Some(path) => options.poses = Some(sources::read_poses(path, &mut recording)?),
        None if args.lidar_only => {}
        None => sources::add_sensors(&mut recording)?,
    }
    let mut player =
        Player::open(&recording, (&mut options.tracker, stated), || Ok(None), "mapping")?;
    let (mut mapping, interrupt) =
        (Mapping { mapper: Mapper::new(&options)?, numbers: Vec::new() }, Interrupt::catch());
    player.play(&mut mapping, &interrupt)?;
    if interrupt.has_come() {
        terminal::note("interrupted; nothing is written");
        return Ok(Outcome::Interrupted);
    }
    let map = mapping.mapper.finish()?;
    for warning in map.save(&args.output)? {
        terminal::warn(format_args!("{}: {warning}", args.output.display()));
    }
    report::finish(args, &map, &mapping.numbers, player.meter.skipped)
}

struct Mapping {
    mapper: Mapper,
    /// Of each scan that was added, in its recording.
    numbers: Vec<u64>,
}

impl Follower for Mapping {
    fn push(&mut self, sample: &Sample) -> ndt_match::Result<()> {
        match sample {
            Sample::Imu(sample) => self.mapper.push_imu(sample),
            Sample::Odometry(sample) => self.mapper.push_odometry(sample),
            Sample::Fix(_) => Ok(()),
        }
    }

    fn take(&mut self, Turn { set, sweeps, .. }: Turn<'_>, meter: &mut Meter) -> Result<()> {
        let name = Path::new(&set.first().name);
        if meter.taken + meter.skipped == 0 {
            for warning in Summary::of_cloud(&set.first().cloud).warnings() {
                meter.warn(format_args!("{}: {warning}", name.display()));
            }
        }
        match self.mapper.add(sweeps) {
            Ok(warnings) => {
                self.numbers.push(meter.take());
                warnings.iter().for_each(|warning| meter.warn(with_flags(warning)));
            }
            Err(LibraryError::EmptyScan | LibraryError::Invalid(_))
                if meter.skipped >= MAX_NAMED_SKIPS =>
            {
                meter.skipped += 1
            }
            Err(error @ (LibraryError::EmptyScan | LibraryError::Invalid(_))) => {
                meter.skip(Error::format(name, with_flags(error)))
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

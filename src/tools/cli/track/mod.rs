//! `ndt-match track MAP SCANS`.

mod feed;
mod frames;
mod histogram;
mod replay;
mod report;
mod rig;
mod samples;
mod sets;
mod survey;
mod tally;
mod topics;
mod truth;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::options::{AlignArgs, MatcherArgs, parse_time_unit, read_guess};
use super::{Outcome, files, picture, terminal};
use crate::cli::error::{Error, Result, with_flags};
use feed::{Feed, Interrupt};
use frames::Frames;
use ndt_match::io;
use ndt_match::recording::{Messages, Recording, RecordingOptions};
use ndt_match::{Start, Tracker, TrackerOptions};
use replay::Replay;
use report::Report;
use rig::{Rig, Stated};
use samples::Samples;
use sets::Sets;
use survey::Survey;
use topics::Topics;
use truth::Truth;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A point cloud, a folder of tiles or a saved map
    map: PathBuf,
    /// A folder of clouds, a ROS 1 bag, a ROS 2 db3 or MCAP file, or a folder of a bag's parts
    scans: PathBuf,
    /// The first pose: "x y z roll pitch yaw" in metres and radians, "x y z qx qy qz qw", or a
    /// file with a 4x4 matrix [default: search the whole map]
    #[arg(long, value_name = "POSE", allow_hyphen_values = true)]
    guess: Option<PathBuf>,
    /// The guess gives the position to within M metres, and no heading
    #[arg(long, value_name = "M", allow_negative_numbers = true, requires = "guess")]
    search_radius: Option<f64>,
    /// The vehicle moves on a plane: z, roll and pitch are the guess's, and need no support
    #[arg(long)]
    planar: bool,
    /// The sensor's pose on the vehicle, written as for --guess; the guess and the results are
    /// then the vehicle's
    #[arg(long, value_name = "POSE", allow_hyphen_values = true)]
    mount: Option<PathBuf>,
    /// Give the poses of this frame, and take each sensor's mounting from the bag's tf
    #[arg(long, value_name = "FRAME", conflicts_with = "mount")]
    base_frame: Option<String>,
    /// A bag's cloud topic; repeat it for several LiDARs [default: the only one]
    #[arg(long, value_name = "NAME")]
    topic: Vec<String>,
    /// An Odometry topic, or a TUM trajectory of the vehicle
    #[arg(long, value_name = "TOPIC|FILE")]
    odometry: Option<PathBuf>,
    /// An Imu topic
    #[arg(long, value_name = "TOPIC")]
    imu: Option<String>,
    /// A NavSatFix topic
    #[arg(long, value_name = "TOPIC")]
    gnss: Option<String>,
    /// The map's coordinates: "UTM 54N", EPSG:32654 or "MGRS 54SUE" [default: from its files]
    #[arg(long, value_name = "NAME", requires = "gnss")]
    projection: Option<String>,
    /// Noises, mountings and limits; flags win over it
    #[arg(long, value_name = "FILE.yaml")]
    settings: Option<PathBuf>,
    /// Where several LiDARs share the topic, the frame of the one to follow
    #[arg(long, value_name = "FRAME")]
    frame_id: Option<String>,
    /// A file whose first column is each scan's time [default: from the headers or the names]
    #[arg(long, value_name = "FILE", conflicts_with = "rate")]
    times: Option<PathBuf>,
    /// Scans a second, in place of their own times
    #[arg(long, value_name = "HZ", allow_negative_numbers = true)]
    rate: Option<f64>,
    /// The field that holds the per-point times [default: t, time, timestamp or the like]
    #[arg(long, value_name = "NAME")]
    time_field: Option<String>,
    /// Their unit: s, ms, us, ns, or a tick such as 10us [default: learned from their values]
    #[arg(long, value_name = "UNIT", value_parser = parse_time_unit)]
    time_unit: Option<f64>,
    /// Ignore per-point times
    #[arg(long)]
    no_deskew: bool,
    /// Write the poses that are not lost as a TUM trajectory. Until the run ends they are in
    /// FILE.partial
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A TUM trajectory to give each pose's error against
    #[arg(long, value_name = "FILE")]
    truth: Option<PathBuf>,
    /// Draw the path from above
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,
    /// Print one JSON object for each scan
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    align: AlignArgs,
    #[command(flatten)]
    matcher: MatcherArgs,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let (mut options, stated) = args.tracker_options()?;
    let mut config = args.matcher.config()?;
    config.keep_points = options.align.scores;

    // The map can take minutes, so all that is quick to refuse comes first.
    args.plot.as_deref().map(picture::check_name).transpose()?;
    args.output.as_deref().map(check_trajectory_name).transpose()?;
    let optional =
        [&args.guess, &args.mount, &args.times, &args.odometry, &args.settings, &args.truth];
    files::check_outputs(
        [&args.output, &args.plot].into_iter().filter_map(Option::as_deref),
        optional.into_iter().filter_map(Option::as_deref).chain([&*args.map, &*args.scans]),
    )?;
    io::kind_of(&args.map)?;
    let truth = args.truth.as_deref().map(Truth::read).transpose()?;
    let mut frames = Frames::new(args);
    let (topics, survey, feed, expected_scans) = open(args, &mut frames)?;
    let start_s = survey.start_s;
    let rig = Rig::new(args, &topics, survey, &mut options, stated)?;
    let samples = Samples::new(args, &topics, rig.vehicle_from_child)?;
    let matcher = Arc::new(files::open_map(&args.map, &config)?);

    let mut replay = Replay {
        interrupt: Interrupt::catch(),
        tracker: Tracker::new(matcher.clone(), &options)?,
        report: Report::new(args, &matcher, expected_scans, truth)?,
        sets: Sets::new(rig.period_s, options.max_delay_s, start_s),
        frames,
        rig,
        samples,
        warned: Default::default(),
    };
    let followed = replay.follow(&feed);
    // What was done is kept, whatever has ended the run.
    let finished = replay.report.finish(replay.interrupt.has_come());
    followed.and(finished)
}

fn check_trajectory_name(path: &Path) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_other = ["ndt", "png", "bag", "db3", "mcap"].iter().any(|other| extension == *other);
    if is_other || io::is_cloud_name(path) {
        let problem = "the output is a TUM trajectory, which is text, and this is another format's \
                       name; end it in .tum or .txt";
        return Err(Error::format(path, problem));
    }
    Ok(())
}

/// Starts to read the recording, and says how many scans it has.
fn open(args: &Args, frames: &mut Frames<'_>) -> Result<(Topics, Survey, Feed, Option<u64>)> {
    let mut choice = RecordingOptions::default();
    choice.topic = args.topic.first().cloned();
    choice.times = args.times.clone();
    choice.rate_hz = args.rate;
    (choice.time_field.name, choice.time_field.unit_s) = (args.time_field.clone(), args.time_unit);
    let mut recording = Recording::open(&args.scans, &choice)?;
    let topics = Topics::choose(args, &recording)?;
    if !topics.is_whole_bag {
        recording.take_warnings().iter().map(with_flags).for_each(terminal::warn);
        if let Some(file) = recording.times_file().filter(|_| args.times.is_none()) {
            terminal::note(format_args!("the scans' times come from {}", file.display()));
        }
        topics::hint(&recording).into_iter().for_each(terminal::note);
        let expected_scans = recording.expected_scans();
        let feed = Feed::of_scans(recording, &args.scans, frames)?;
        return Ok((topics, Survey::default(), feed, expected_scans));
    }
    drop(recording);
    let survey = Survey::of(args, &topics, frames)?;
    let messages =
        Messages::open(&args.scans, &topics.all())?.with_time_field(choice.time_field)?;
    let expected_scans = topics.lidars.iter().try_fold(0, |sum, t| t.messages.checked_add(sum));
    Ok((topics, survey, Feed::of_bag(messages, &args.scans)?, expected_scans))
}

impl Args {
    fn tracker_options(&self) -> Result<(TrackerOptions, Stated)> {
        let start = match (self.guess.as_deref().map(read_guess).transpose()?, self.search_radius) {
            (None, _) => Start::Search,
            (Some(guess), None) => Start::Guess(guess),
            (Some(centre), Some(radius_m)) => Start::Around(centre, radius_m),
        };
        let mount = self.mount.as_deref().map(read_guess).transpose()?;
        let mut options = TrackerOptions::default();
        options.start = start;
        options.align = self.align.options()?;
        let time_limit = options.align.time_limit;
        let stated = self.settings.as_deref().map(|path| Stated::read(&mut options, path));
        let stated = stated.transpose()?.unwrap_or_default();
        // Flags win over the file.
        options.vehicle_from_sensor = mount.unwrap_or(options.vehicle_from_sensor);
        options.deskew &= !self.no_deskew;
        options.align.planar |= self.planar;
        options.align.time_limit = time_limit.or(options.align.time_limit);
        options.check()?;
        Ok((options, stated))
    }
}

//! `ndt-match track MAP SCANS`.

mod feed;
mod frames;
mod report;
mod tally;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::options::{AlignArgs, MatcherArgs, read_guess};
use super::{Outcome, files, picture, terminal};
use crate::cli::error::{Error, Result, with_flags};
use feed::{Feed, Interrupt};
use frames::Frames;
use ndt_match::Error as LibraryError;
use ndt_match::io;
use ndt_match::recording::{Recording, RecordingOptions};
use ndt_match::{Start, Sweep, Tracker, TrackerOptions};
use report::Report;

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
    /// A bag's cloud topic [default: the only one]
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Where several LiDARs share the topic, the frame of the one to follow
    #[arg(long, value_name = "FRAME")]
    frame_id: Option<String>,
    /// A file whose first column is each scan's time [default: from the headers or the names]
    #[arg(long, value_name = "FILE", conflicts_with = "rate")]
    times: Option<PathBuf>,
    /// Scans a second, in place of their own times
    #[arg(long, value_name = "HZ", allow_negative_numbers = true)]
    rate: Option<f64>,
    /// Ignore per-point times
    #[arg(long)]
    no_deskew: bool,
    /// Write the poses that are not lost as a TUM trajectory
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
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
    let options = args.tracker_options()?;
    let mut config = args.matcher.config()?;
    config.keep_points = options.align.scores;

    // The map can take minutes, so all that is quick to refuse comes first.
    args.plot.as_deref().map(picture::check_name).transpose()?;
    let optional = [&args.guess, &args.mount, &args.times].into_iter().filter_map(Option::as_deref);
    files::check_outputs(
        [&args.output, &args.plot].into_iter().filter_map(Option::as_deref),
        optional.chain([&*args.map, &*args.scans]),
    )?;
    io::kind_of(&args.map)?;
    let mut choice = RecordingOptions::default();
    choice.topic = args.topic.clone();
    choice.times = args.times.clone();
    choice.rate_hz = args.rate;
    let mut recording = Recording::open(&args.scans, &choice)?;
    recording.take_warnings().iter().map(with_flags).for_each(terminal::warn);
    let expected_scans = recording.expected_scans();
    if args.frame_id.is_some() && recording.topic().is_none() {
        let problem = "a folder of clouds has no frames; drop --frame-id";
        return Err(Error::format(&args.scans, problem));
    }
    let mut frames = Frames::new(&args.scans, args.frame_id.as_deref());
    let feed = Feed::start(recording, &args.scans, &mut frames)?;
    let matcher = Arc::new(files::open_map(&args.map, &config)?);

    let interrupt = Interrupt::catch();
    let mut tracker = Tracker::new(matcher.clone(), &options)?;
    let mut report = Report::new(args, &matcher, expected_scans)?;
    let followed = follow(&feed, &mut frames, &mut tracker, &mut report, &interrupt);
    // What was done is kept, whatever has ended the run.
    let finished = report.finish(interrupt.has_come());
    followed.and(finished)
}

fn follow(
    feed: &Feed,
    frames: &mut Frames<'_>,
    tracker: &mut Tracker,
    report: &mut Report<'_>,
    interrupt: &Interrupt,
) -> Result<()> {
    while let Some(item) = feed.next(interrupt) {
        item.warnings.iter().for_each(|warning| report.warn(with_flags(warning)));
        match item.scan {
            None => frames.finish()?,
            Some(Err(error)) => report.skip(error.into()),
            Some(Ok(scan)) if !frames.admit(&scan)? => report.pass_over(),
            Some(Ok(scan)) => {
                let sweep = Sweep::from_cloud(&scan.cloud, scan.time_s);
                match tracker.track_with_progress(&sweep, &mut |_| interrupt.as_control_flow()) {
                    Ok(tracked) => report.add(&scan, item.read, &tracked)?,
                    Err(error @ (LibraryError::EmptyScan | LibraryError::Invalid(_))) => {
                        report.skip(Error::format(Path::new(&scan.name), error));
                    }
                    Err(LibraryError::Cancelled) => break,
                    Err(error) => return Err(error.into()),
                }
            }
        }
    }
    Ok(())
}

impl Args {
    fn tracker_options(&self) -> Result<TrackerOptions> {
        let start = match (self.guess.as_deref().map(read_guess).transpose()?, self.search_radius) {
            (None, _) => Start::Search,
            (Some(guess), None) => Start::Guess(guess),
            (Some(centre), Some(radius_m)) => Start::Around(centre, radius_m),
        };
        let mount = self.mount.as_deref().map(read_guess).transpose()?;
        let mut options = TrackerOptions::default();
        options.start = start;
        options.vehicle_from_sensor = mount.unwrap_or_default();
        options.deskew = !self.no_deskew;
        options.align = self.align.options()?;
        options.align.planar = self.planar;
        options.check()?;
        Ok(options)
    }
}

//! `ndt-match track MAP SCANS`.

mod histogram;
mod report;
mod tally;
mod truth;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{Error, Result};
use super::options::{AlignArgs, MatcherArgs, read_guess};
use super::replay::{Follower, Interrupt, Meter, Player, RecordingArgs, Turn};
use super::trajectory::{self, Format};
use super::{Outcome, files, picture};
use ndt_match::live::Sample;
use ndt_match::recording::Projection;
use ndt_match::{Error as LibraryError, Start, Tracker, TrackerOptions, io};
use report::Report;
use truth::Truth;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A point cloud, a folder of tiles or a saved map
    map: PathBuf,
    #[command(flatten)]
    recording: RecordingArgs,
    /// The first pose: "x y z roll pitch yaw" in metres and radians, "x y z qx qy qz qw", or a
    /// file with a 4x4 matrix [default: search the whole map]
    #[arg(long, value_name = "POSE", allow_hyphen_values = true)]
    guess: Option<PathBuf>,
    /// The guess gives the position to within M metres, and no heading
    #[arg(long, value_name = "M", allow_negative_numbers = true, requires = "guess")]
    search_radius: Option<f64>,
    /// A NavSatFix topic
    #[arg(long, value_name = "TOPIC")]
    gnss: Option<String>,
    /// The map's coordinates: "UTM 54N", EPSG:32654 or "MGRS 54SUE" [default: from its files]
    #[arg(long, value_name = "NAME", requires = "gnss")]
    projection: Option<String>,
    /// Write the trajectory. Until the run ends it is in FILE.partial
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Its form [default: tum, or kitti if its name ends in .kitti]
    #[arg(long, requires = "output")]
    format: Option<Format>,
    /// A TUM trajectory to give each pose's error against
    #[arg(long, value_name = "FILE")]
    truth: Option<PathBuf>,
    /// Draw the path, and its uncertainty, error and status over time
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
    let (mut options, mut recording) = (TrackerOptions::default(), args.recording.clone());
    recording.gnss = args.gnss.clone();
    options.start = match (args.guess.as_deref().map(read_guess).transpose()?, args.search_radius) {
        (None, _) => Start::Search,
        (Some(guess), None) => Start::Guess(guess),
        (Some(centre), Some(radius_m)) => Start::Around(centre, radius_m),
    };
    options.align = args.align.options()?;
    let stated = recording.apply(&mut options)?;
    let mut config = args.matcher.config()?;
    config.keep_points = options.align.scores;

    // The map can take minutes, so all that is quick to refuse comes first.
    args.plot.as_deref().map(picture::check_name).transpose()?;
    args.output.as_deref().map(trajectory::check_name).transpose()?;
    let inputs = [&args.guess, &args.truth].into_iter().filter_map(Option::as_deref);
    files::check_outputs(
        [&args.output, &args.plot].into_iter().filter_map(Option::as_deref),
        inputs.chain(recording.inputs()).chain([&*args.map]),
    )?;
    io::kind_of(&args.map)?;
    let truth = args.truth.as_deref().map(Truth::read).transpose()?;
    let mut player = Player::open(
        &recording,
        (&mut options, stated),
        || args.projection().map(Some),
        "tracking",
    )?;
    let matcher = Arc::new(files::open_map(&args.map, &config)?);

    let interrupt = &Interrupt::catch();
    let (tracker, report) =
        (Tracker::new(matcher.clone(), &options)?, Report::new(args, &matcher, truth)?);
    let mut tracking = Tracking { tracker, report, interrupt };
    let played = player.play(&mut tracking, interrupt);
    // What was done is kept, whatever has ended the run.
    let finished = tracking.report.finish(player.meter.skipped, interrupt.has_come());
    played.and(finished)
}

impl Args {
    fn projection(&self) -> Result<Projection> {
        match &self.projection {
            Some(name) => Ok(name.parse()?),
            None => Projection::of_map(&self.map)?.ok_or_else(|| {
                let problem = "it states no projection, so fixes have no place in it; give \
                               --projection, such as \"UTM 54N\", EPSG:32654 or \"MGRS 54SUE\"";
                Error::format(&self.map, problem)
            }),
        }
    }
}

struct Tracking<'a> {
    tracker: Tracker,
    report: Report<'a>,
    interrupt: &'a Interrupt,
}

impl Follower for Tracking<'_> {
    fn push(&mut self, sample: &Sample) -> ndt_match::Result<()> {
        sample.push_to(&mut self.tracker)
    }

    fn take(&mut self, Turn { set, sweeps, is_alone }: Turn<'_>, meter: &mut Meter) -> Result<()> {
        let on_progress = &mut |_| self.interrupt.as_control_flow();
        let tracked = match is_alone {
            true => self.tracker.track_with_progress(&sweeps[0], on_progress),
            false => self.tracker.track_set(sweeps, on_progress),
        };
        match tracked {
            Ok(tracked) => self.report.add(set, &tracked, meter)?,
            Err(error @ (LibraryError::EmptyScan | LibraryError::Invalid(_))) => {
                meter.skip(Error::format(Path::new(&set.first().name), error));
            }
            Err(LibraryError::Cancelled) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

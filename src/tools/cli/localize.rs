//! `ndt-match MAP SCAN`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nalgebra::{Isometry3, Matrix6, Point3, Vector3};

use super::error::{Error, Result};
use super::one_scan::ScanArgs;
use super::options::{AlignArgs, MatcherArgs, parse_position, parse_sigmas, read_guess};
use super::terminal::{self, Progress};
use super::{Outcome, answer, feet, files, json, picture};
use ndt_match::io;
use ndt_match::scan_pivot;
use ndt_match::{AlignOptions, SearchOptions};
use ndt_match::{Alignment, ReasonCode, Status};
use ndt_match::{Cloud, Matcher};
use ndt_match::{Summary, Warning, lost_hints, pair_warnings};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A point cloud (PCD, PLY, LAS, LAZ, E57, .bin or text), a folder of tiles or a saved map
    #[arg(required = true)]
    map: Option<PathBuf>,
    /// A point cloud in the sensor's frame, or with --index or --time a bag or a folder of clouds
    #[arg(required = true)]
    scan: Option<PathBuf>,
    /// The initial guess: "x y z roll pitch yaw" in metres and radians, "x y z qx qy qz qw", or a
    /// file with a 4x4 matrix [default: search the whole map]
    #[arg(long, value_name = "POSE", allow_hyphen_values = true, group = "start")]
    guess: Option<PathBuf>,
    /// A file with one guess a line; each gives its own result
    #[arg(long, value_name = "FILE", group = "start", conflicts_with_all = ["output", "plot"])]
    guesses: Option<PathBuf>,
    /// The guess's standard deviations: "M RAD" in position and in rotation, or six numbers, for
    /// x y z and rotation about the map's x y z. No pose that they rule out is trusted
    #[arg(long, value_name = "SIGMAS", value_parser = parse_sigmas, allow_hyphen_values = true)]
    #[arg(requires = "start", conflicts_with = "search_radius")]
    guess_sigma: Option<Matrix6<f64>>,
    /// The guess gives the position to within M metres, and no heading
    #[arg(long, value_name = "M", allow_negative_numbers = true, requires = "start")]
    search_radius: Option<f64>,
    /// The vehicle moves on a plane: z, roll and pitch are the guess's, and need no support
    #[arg(long)]
    planar: bool,
    /// The sensor's pose on the vehicle, written as for --guess; the guess, its sigmas and the
    /// results are then the vehicle's
    #[arg(long, value_name = "POSE", allow_hyphen_values = true)]
    mount: Option<PathBuf>,
    /// The sensor's place in the scan's frame, "x y z", for a cloud that is merged, or already in a
    /// vehicle's or an odometry frame [default: the file's viewpoint, the origin, or the centre of
    /// a scan far from it]
    #[arg(long, value_name = "XYZ", value_parser = parse_position, allow_hyphen_values = true)]
    viewpoint: Option<Vector3<f64>>,
    /// Write the aligned scan, as PCD or PLY
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Draw the match from above
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,
    /// Print one JSON object for each result
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    one_scan: ScanArgs,
    #[command(flatten)]
    align: AlignArgs,
    #[command(flatten)]
    matcher: MatcherArgs,
}

/// What one result is to come from.
enum Request {
    Guess(Isometry3<f64>),
    /// Around a pose and within a radius, or over the whole map.
    Search(Option<(Isometry3<f64>, f64)>),
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    // The parser has insisted on both.
    let [map_path, scan_path] =
        [&args.map, &args.scan].map(|path| path.as_deref().unwrap_or(Path::new("")));
    let mut options = args.align.options()?;
    (options.guess_covariance, options.viewpoint_m) = (args.guess_sigma, args.viewpoint);
    options.planar = args.planar;
    options.check()?;
    let mut config = args.matcher.config()?;
    config.keep_points = options.scores;

    // The map can take minutes, so all that is quick to refuse comes first.
    let mount = args.mount.as_deref().map(read_guess).transpose()?;
    let requests = args.requests(&options)?;
    args.output.as_ref().map(io::check_output_path).transpose()?;
    args.plot.as_deref().map(picture::check_name).transpose()?;
    files::check_outputs(
        [&args.output, &args.plot].into_iter().filter_map(Option::as_deref),
        [&args.map, &args.scan, &args.guess, &args.mount].into_iter().filter_map(Option::as_deref),
    )?;
    io::kind_of(map_path)?;
    let began = Instant::now();
    let mut scan = args.one_scan.read(scan_path)?;
    let scan_read = began.elapsed();
    let own_pivot_m = scan_pivot(&scan).map_err(|error| Error::format(scan_path, error))?;
    let mut pivot_m = Point3::from(args.viewpoint.unwrap_or(own_pivot_m));
    let mut scan_from_sensor = Isometry3::from(
        args.viewpoint.or(scan.viewpoint_m().map(Vector3::from)).unwrap_or_default(),
    );
    let summary = Summary::of_cloud(&scan);
    // The scan's frame becomes the vehicle's, and so every pose and covariance is the vehicle's.
    if let Some(mount) = mount {
        scan = scan.transformed(&mount);
        (pivot_m, scan_from_sensor) = (mount * pivot_m, mount * scan_from_sensor);
        options.viewpoint_m = Some(pivot_m.coords);
    }
    let matcher = files::open_map(map_path, &config)?;

    let mut remarks = Remarks::new(&matcher, map_path, summary, scan_path);
    let (mut all_trusted, mut prepared) = (true, Duration::ZERO);
    for request in &requests {
        let found = match request {
            Request::Guess(guess) => {
                let began = Instant::now();
                matcher.prepare(&(guess * pivot_m).coords)?;
                prepared += began.elapsed();
                matcher.align_with(&scan, guess, &options)?
            }
            Request::Search(around) => {
                let mut search = SearchOptions::default();
                (search.around, search.align) = (*around, options.clone());
                let mut progress = Progress::new("searching");
                matcher.search_with_progress(&scan, &search, &mut |done| progress.show(done))?
            }
        };
        all_trusted &= found.is_localized();
        let mut warnings = remarks.on(&found, &scan);
        if let Some(path) = &args.output {
            let aligned = scan.transformed(&found.map_from_scan);
            io::write_cloud(path, &aligned)?;
            for warning in io::write_warnings(path, &aligned) {
                terminal::warn(format_args!("{}: {warning}", path.display()));
                warnings.push(warning);
            }
        }
        if let Some(path) = &args.plot {
            let guess = if let Request::Guess(guess) = request { Some(*guess) } else { None };
            picture::Subject {
                matcher: &matcher,
                map_path,
                scan_path,
                scan: &scan,
                pivot_m,
                scan_from_sensor,
                guess,
                found: &found,
            }
            .draw(path)?;
        }
        let mut info = answer::info(&matcher, &found);
        info.read += scan_read;
        info.build += prepared;
        if args.json {
            terminal::print(json::alignment(&found, &info, &warnings))?;
        } else if args.guesses.is_some() {
            terminal::print(answer::line(&found))?;
        } else {
            answer::print(&found, &info)?;
        }
    }
    Ok(Outcome::of(all_trusted))
}

impl Args {
    fn requests(&self, options: &AlignOptions) -> Result<Vec<Request>> {
        let guesses = match (&self.guess, &self.guesses) {
            (Some(guess), _) => vec![Some(read_guess(guess)?)],
            (None, Some(file)) => io::read_poses(file)?.into_iter().map(Some).collect(),
            (None, None) => vec![None],
        };
        let request = |guess: Option<Isometry3<f64>>| match (guess, self.search_radius) {
            (Some(guess), None) => Ok(Request::Guess(guess)),
            _ if options.max_iterations == 0 => Err(Error(
                "--max-iterations 0 only judges a guess, and cannot search; give --guess, and no \
                 --search-radius"
                    .into(),
            )),
            (guess, radius_m) => {
                let mut search = SearchOptions::default();
                search.around = guess.zip(radius_m);
                search.check()?;
                Ok(Request::Search(search.around))
            }
        };
        guesses.into_iter().map(request).collect()
    }
}

/// What standard error is told beside the results, each thing once.
pub(super) struct Remarks<'a> {
    matcher: &'a Matcher,
    map_path: &'a Path,
    warnings: Vec<Warning>,
    /// Good pairs can have these too, so they go with a lost scan only, once it has confirmed them.
    hints: Vec<Warning>,
    told_hints: bool,
    told_fitness: bool,
    told_fallback: bool,
    told_oversized: bool,
}

impl<'a> Remarks<'a> {
    pub(super) fn new(
        matcher: &'a Matcher,
        map_path: &'a Path,
        scan: Summary,
        scan_path: &Path,
    ) -> Self {
        let (own, paired) = (scan.warnings(), pair_warnings(matcher.summary(), &scan));
        for warning in &own {
            terminal::warn(format_args!("{}: {warning}", scan_path.display()));
        }
        paired.iter().for_each(terminal::warn);
        Self {
            matcher,
            map_path,
            warnings: [matcher.warnings(), own, paired].concat(),
            hints: lost_hints(matcher.summary(), &scan),
            told_hints: false,
            told_fitness: false,
            told_oversized: false,
            told_fallback: matcher.info().fallback.is_some(),
        }
    }

    pub(super) fn drop_hints(&mut self) {
        self.hints.clear();
    }

    /// Prints what is new, and gives all the warnings that bear on this result.
    pub(super) fn on(&mut self, found: &Alignment, scan: &Cloud) -> Vec<Warning> {
        let first = |told: &mut bool| !std::mem::replace(told, true);
        if let Some(reason) = self.matcher.info().fallback
            && first(&mut self.told_fallback)
        {
            files::note_fallback(&reason);
        }
        if let Some(reason) = found.fallback.as_ref().filter(|_| first(&mut self.told_oversized)) {
            files::note_fallback(reason);
        }
        if found.scores.is_some_and(|scores| scores.fitness_m2.is_none())
            && first(&mut self.told_fitness)
        {
            terminal::note(
                "PCL's fitness needs the map's points, which a saved map does not hold; give the \
                 cloud as the map to get it",
            );
        }
        if found.status != Status::Lost || found.reason_code == Some(ReasonCode::CutShort) {
            return self.warnings.clone();
        }
        if first(&mut self.told_hints) {
            self.hints.retain(|hint| match *hint {
                Warning::MaybeFeet { height_ratio, .. } => {
                    feet::fits_rescaled((self.matcher, self.map_path), scan, found, height_ratio)
                }
                _ => true,
            });
            self.hints.iter().for_each(terminal::warn);
        }
        [&self.warnings[..], &self.hints].concat()
    }
}

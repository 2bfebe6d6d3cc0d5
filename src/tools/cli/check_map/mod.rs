//! `ndt-match check-map MAP`.

mod table;

use std::path::PathBuf;
use std::time::Instant;

use super::error::Result;
use super::options::{MatcherArgs, parse_elevations, read_guess};
use super::terminal::{self, Progress};
use super::{Outcome, answer, files, picture};
use ndt_match::plot::{CheckPicture, MapPoints};
use ndt_match::{CheckOptions, SensorModel, io};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A point cloud, a folder of tiles or a saved map
    map: PathBuf,
    /// The sensor's poses, one a line, such as a TUM or KITTI trajectory [default: all over the ground]
    #[arg(long, value_name = "FILE")]
    route: Option<PathBuf>,
    /// The sensor's pose on the vehicle, as "x y z roll pitch yaw"; the route is then the vehicle's
    #[arg(long, value_name = "POSE", allow_hyphen_values = true, requires = "route")]
    mount: Option<PathBuf>,
    /// The distance between places [default: a cell along a route; over the ground 5, or less in a small map]
    #[arg(long, value_name = "M", allow_negative_numbers = true)]
    spacing: Option<f64>,
    /// The vehicle moves on a plane: z, roll and pitch need no support
    #[arg(long)]
    planar: bool,
    /// Write a row for each place
    #[arg(long, short, value_name = "FILE.csv")]
    output: Option<PathBuf>,
    /// Draw the places from above
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,
    /// Print one JSON object for each place
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sensor: SensorArgs,
    #[command(flatten)]
    matcher: MatcherArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sensor", about = None)]
struct SensorArgs {
    /// Rows of rays; 1 is a 2D laser
    #[arg(long, value_name = "N", default_value_t = SensorModel::default().rings)]
    rings: u32,
    /// Rays in each row
    #[arg(long, value_name = "N", default_value_t = SensorModel::default().columns)]
    columns: u32,
    /// Of the lowest and the highest row, in degrees [default: "-25 15"]
    #[arg(long, value_name = "\"LOW HIGH\"", value_parser = parse_elevations, allow_hyphen_values = true)]
    elevation: Option<[f64; 2]>,
    /// The width of the view, in degrees
    #[arg(long, value_name = "DEG", allow_negative_numbers = true, default_value_t = 360.0)]
    fov: f64,
    /// The farthest return
    #[arg(long, value_name = "M", allow_negative_numbers = true, default_value_t = SensorModel::default().range_m)]
    max_range: f64,
    /// Above the ground
    #[arg(long, value_name = "M", allow_negative_numbers = true, default_value_t = SensorModel::default().height_m)]
    height: f64,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let (options, config) = (args.options()?, args.matcher.config()?);
    args.plot.as_deref().map(picture::check_name).transpose()?;
    args.output.as_deref().map(table::check_name).transpose()?;
    files::check_outputs(
        [&args.output, &args.plot].into_iter().filter_map(Option::as_deref),
        [&args.route, &args.mount].into_iter().filter_map(Option::as_deref).chain([&*args.map]),
    )?;
    let matcher = files::open_map(&args.map, &config)?;
    let (began, mut progress) = (Instant::now(), Progress::new("checking"));
    let places = matcher.check_with_progress(&options, &mut |done| progress.show(done))?;
    progress.clear();

    let mut rows = table::summary(&places);
    rows.push(("resolution", format!("{} m", matcher.resolution_m())));
    rows.push(("ran on", answer::hardware(&matcher.info())));
    rows.push(("time", format!("{:.1} s", began.elapsed().as_secs_f64())));
    args.output.as_deref().map(|path| table::write_csv(path, &places)).transpose()?;
    if let Some(path) = &args.plot {
        let positions_m = places.iter().map(|place| place.map_from_sensor.translation.vector);
        let (points_m, cell_m) =
            picture::map_points(&matcher, &args.map, picture::around(positions_m))?;
        let SensorArgs { rings, columns, fov, max_range, height, .. } = args.sensor;
        let picture = CheckPicture {
            title: &format!("Check of {}", picture::name(&args.map)),
            subtitle: &format!(
                "For {rings} x {columns} rays over {fov}°, to {max_range} m, from {height} m above the ground"
            ),
            map: MapPoints { points: &points_m, cell_m },
            places: &places,
        };
        picture::write(path, picture.png())?;
    }
    if args.json {
        places.iter().try_for_each(|place| terminal::print(table::object(place)))?;
    }
    terminal::summary(rows, args.json || args.output.as_ref().is_some_and(|path| !path.is_file()))?;
    Ok(Outcome::of(places.iter().all(|place| !place.is_weak)))
}

impl Args {
    fn options(&self) -> Result<CheckOptions> {
        let (mut options, given) = (CheckOptions::default(), &self.sensor);
        let mount = self.mount.as_deref().map(read_guess).transpose()?.unwrap_or_default();
        let route = self.route.as_deref().map(io::read_poses).transpose()?;
        options.route = route.map(|poses| poses.iter().map(|pose| pose * mount).collect());
        (options.spacing_m, options.planar) = (self.spacing, self.planar);
        let sensor = &mut options.sensor;
        (sensor.rings, sensor.columns) = (given.rings, given.columns);
        sensor.elevation_rad = given.elevation.unwrap_or(sensor.elevation_rad);
        (sensor.azimuth_rad, sensor.range_m, sensor.height_m) =
            (given.fov.to_radians(), given.max_range, given.height);
        options.check()?;
        Ok(options)
    }
}

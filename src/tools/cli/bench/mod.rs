//! `ndt-match bench`. `docs/bench.md` says what each figure includes.

mod cards;
mod charts;
mod host;
mod markdown;
mod measure;
mod report;
mod workload;

use std::path::{Path, PathBuf};

use super::options::{AlignArgs, MatcherArgs, read_guess};
use super::{Outcome, files, picture, terminal};
use crate::cli::error::{Error, Result};
use report::Report;
use workload::Workload;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Your own map, as a cloud [default: a simulated street]
    #[arg(requires = "scan")]
    map: Option<PathBuf>,
    /// A scan in that map
    scan: Option<PathBuf>,
    /// Roughly that scan's pose: "x y z roll pitch yaw", or a file [default: it is searched for]
    #[arg(long, value_name = "POSE", requires = "scan", allow_hyphen_values = true)]
    guess: Option<PathBuf>,
    /// The most time to spend on repeats; each figure is measured at least once
    #[arg(long, value_name = "S", default_value_t = 30)]
    seconds: u16,
    /// Print the report as one JSON object, to keep and compare
    #[arg(long)]
    json: bool,
    /// Measure nothing, and set such reports side by side
    #[arg(long, value_name = "REPORT.json", num_args = 1..)]
    #[arg(conflicts_with_all = ["map", "json", "seconds", "MatcherArgs", "AlignArgs"])]
    compare: Vec<PathBuf>,
    /// Draw the sweep of SM counts or, with --compare, the reports' times
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    matcher: MatcherArgs,
    #[command(flatten)]
    align: AlignArgs,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let plot = args.plot.as_deref();
    plot.map(picture::check_name).transpose()?;
    let inputs = args.compare.iter().chain(&args.map).chain(&args.scan).chain(&args.guess);
    files::check_outputs(plot, inputs.map(PathBuf::as_path))?;
    if args.compare.is_empty() { measure(args) } else { compare(&args.compare, plot) }
}

fn measure(args: &Args) -> Result<Outcome> {
    let (config, options) = (args.matcher.config()?, args.align.options()?);
    let guess = args.guess.as_deref().map(read_guess).transpose()?;
    let workload = match args.map.as_ref().zip(args.scan.as_ref()) {
        Some((map, scan)) => Workload::from_files(map, scan, guess, &config, options)?,
        None => Workload::simulated(&config, options),
    };
    let report = measure::report(&workload, &config, args.seconds.into())?;
    if args.json {
        terminal::print(serde_json::json!(report))?;
    } else {
        markdown::lines(&report.workload, &report.columns(None))
            .into_iter()
            .try_for_each(terminal::print)?;
    }
    if let Some(path) = &args.plot {
        charts::sweep(&report, path)?;
    }
    Ok(Outcome::of(report.results.iter().all(report::Figures::is_sound)))
}

fn compare(paths: &[PathBuf], plot: Option<&Path>) -> Result<Outcome> {
    let reports = paths.iter().map(|path| Report::read(path)).collect::<Result<Vec<_>>>()?;
    let (workload, mut columns) = (&reports[0].workload, Vec::new());
    for (path, report) in paths.iter().zip(&reports) {
        if let Some(difference) = report.workload.difference(workload) {
            let problem = format!(
                "its workload is not that of {} ({difference}), so their times do not compare; \
                 run the same `ndt-match bench` command on both machines",
                paths[0].display()
            );
            return Err(Error::format(path, problem));
        }
        columns.extend(report.columns(Some(path)));
    }
    // Cards side by side, then processors.
    columns.sort_by_key(|column| column.figures.gpu.is_none());
    markdown::lines(workload, &columns).into_iter().try_for_each(terminal::print)?;
    plot.map(|path| charts::comparison(workload, &columns, path)).transpose()?;
    Ok(Outcome::Success)
}

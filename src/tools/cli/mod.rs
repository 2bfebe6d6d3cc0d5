//! The `ndt-match` command, which is the only part of the crate that prints. Not a stable API.
//!
//! It uses the library as any other program does: `tests/architecture` compiles it outside the
//! crate.
#![allow(clippy::field_reassign_with_default)] // Outside the crate there is no other way.

mod answer;
mod bench;
mod build;
mod check_map;
mod devices;
mod error;
mod feet;
mod files;
mod info;
mod json;
mod localize;
mod make_map;
mod one_scan;
mod options;
mod picture;
mod replay;
mod simulate;
mod terminal;
mod track;
mod trajectory;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

use error::Result;

const EXIT_ERROR: u8 = 2;
const AFTER_HELP: &str = "\
Examples:
  ndt-match map.pcd scan.pcd                            # search the whole map
  ndt-match map.laz scan.ply --guess \"12 -3 0 0 0 1.6\"  # refine a guess
  ndt-match tiles/ scan.pcd --plot match.png --json
  ndt-match make-map drive.mcap --output map.pcd        # map a recording
  ndt-match track map.pcd drive.mcap --output path.tum  # follow a recording

Exit status: 0 if every pose is trusted, 1 if some pose is not, 2 after an error.";

/// Finds a LiDAR scan's pose in a map, on a GPU or the CPU, and says whether to trust it.
#[derive(Parser)]
#[command(name = "ndt-match", bin_name = "ndt-match", version, after_help = AFTER_HELP)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    localize: localize::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Follow a folder of scans or a bag through the map
    Track(Box<track::Args>),
    /// Make a map from a folder of scans or a bag
    MakeMap(Box<make_map::Args>),
    /// Find where a map will give weak poses, and which of its places look alike
    CheckMap(Box<check_map::Args>),
    /// Save a built map, which opens much sooner than its points
    Build(build::Args),
    /// Say what a cloud, a folder of tiles, a saved map or a bag holds
    Info(info::Args),
    /// List the GPUs, or say why none is usable
    Devices(devices::Args),
    /// Measure this machine, or compare the reports of several
    Bench(bench::Args),
    /// Write a simulated street's map, a scan of it and the true pose
    Simulate(simulate::Args),
}

/// How a command that ran has ended.
#[derive(Clone, Copy)]
enum Outcome {
    /// Every pose, if there were any, is trusted.
    Success = 0,
    Untrusted = 1,
    /// As a shell reports Ctrl-C.
    Interrupted = 130,
}

impl Outcome {
    fn of(all_trusted: bool) -> Self {
        if all_trusted { Self::Success } else { Self::Untrusted }
    }
}

/// Runs the command and gives its exit status. The first of `args` is the program's name.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let threads = ndt_match::default_threads();
    if threads < std::thread::available_parallelism().map_or(1, usize::from) {
        // The simulator uses the global pool. If the host program has made one, it stays.
        let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    }
    let outcome = match Arguments::try_parse_from(args) {
        Ok(arguments) => dispatch(arguments),
        Err(mistake) if mistake.use_stderr() => {
            mistake.to_string().lines().for_each(terminal::tell);
            return EXIT_ERROR;
        }
        Err(help) => {
            help.to_string().lines().try_for_each(terminal::print).map(|()| Outcome::Success)
        }
    };
    outcome.map(|outcome| outcome as u8).unwrap_or_else(|error| {
        terminal::tell(format_args!("error: {error}"));
        EXIT_ERROR
    })
}

fn dispatch(arguments: Arguments) -> Result<Outcome> {
    match arguments.command {
        None => localize::run(&arguments.localize),
        Some(Command::Track(args)) => track::run(&args),
        Some(Command::MakeMap(args)) => make_map::run(&args),
        Some(Command::CheckMap(args)) => check_map::run(&args),
        Some(Command::Build(args)) => build::run(&args),
        Some(Command::Info(args)) => info::run(&args),
        Some(Command::Devices(args)) => devices::run(&args),
        Some(Command::Bench(args)) => bench::run(&args),
        Some(Command::Simulate(args)) => simulate::run(&args),
    }
}

/// The nearest-rank quantile, for a `share` from 0 to 1. None for no values.
fn quantile(values: impl Iterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    let rank = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

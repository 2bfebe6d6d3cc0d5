//! `ndt-match build`.

use std::path::PathBuf;

use serde_json::json;

use super::error::{Error, Result};
use super::options::MatcherArgs;
use super::terminal::{print, size};
use super::{Outcome, files, json};
use ndt_match::io;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A point cloud, a folder of tiles or a saved map
    map: PathBuf,
    /// Where to save the map. An old file is replaced only by a complete new one
    #[arg(long, short, value_name = "FILE.ndt")]
    output: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    matcher: MatcherArgs,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let mut config = args.matcher.config()?;
    config.preload_tiles = true;
    if io::is_cloud_name(&args.output) {
        let problem = "a saved map is no point cloud; end its name in .ndt";
        return Err(Error::format(&args.output, problem));
    }
    files::check_outputs([&*args.output], [&*args.map])?;
    let matcher = files::open_map(&args.map, &config)?;
    matcher.save(&args.output)?;
    let (info, bytes) = (matcher.info(), args.output.metadata().map_or(0, |about| about.len()));
    if args.json {
        let mut object = json!({
            "resolution": info.resolution_m,
            "bytes": bytes,
            "warnings": json::warnings(&matcher.warnings()),
        });
        json::add_costs(&mut object, &info);
        print(object)?;
    } else {
        let (path, resolution_m) = (args.output.display(), info.resolution_m);
        print(format_args!("saved {path}: {}, at a resolution of {resolution_m} m", size(bytes)))?;
    }
    Ok(Outcome::Success)
}

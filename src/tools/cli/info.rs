//! `ndt-match info`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::error::Result;
use super::terminal::{self, Progress, size};
use super::{Outcome, json};
use ndt_match::Points;
use ndt_match::io::{self, CloudReader, FileKind};
use ndt_match::recording::{self, MessageKind, Topic};
use ndt_match::{Backend, Config};
use ndt_match::{Matcher, MatcherInfo};
use ndt_match::{Summary, Warning};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A point cloud, a folder of tiles, a saved map or a bag
    file: PathBuf,
    /// The resolution to count cells and GPU memory at [default: chosen from the points]
    #[arg(long, value_name = "M", allow_negative_numbers = true)]
    resolution: Option<f64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// The answer, in both of its forms.
#[derive(Default)]
struct Facts {
    object: Value,
    rows: Vec<(&'static str, String)>,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let mut config = Config::default();
    config.resolution_m = args.resolution;
    config.backend = Backend::Cpu;
    config.preload_tiles = true;
    config.check()?;
    let (path, mut facts) = (&*args.file, Facts::default());
    match io::kind_of(path)? {
        FileKind::SavedMap => facts.saved_map(&Matcher::open(path, &config)?)?,
        FileKind::Bag => facts.bag(&recording::topics(path)?),
        // The parts of a ROS 1 bag are a folder too.
        FileKind::Folder => {
            if let Err(error) = facts.tiles(path, &config) {
                facts.bag(&recording::topics(path).map_err(|_| error)?);
            }
        }
        _ => facts.clouds(path, "cloud", &[path.to_owned()], &config)?,
    }
    match args.json {
        true => terminal::print(facts.object)?,
        false => facts.rows.iter().try_for_each(|(label, text)| terminal::row(label, text))?,
    }
    Ok(Outcome::Success)
}

impl Facts {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.object[key] = value.into();
    }

    fn say(&mut self, label: &'static str, text: impl ToString) {
        self.rows.push((label, text.to_string()));
    }

    fn tiles(&mut self, folder: &Path, config: &Config) -> Result<()> {
        self.clouds(folder, "tiles", &io::tile_paths(folder)?, config)
    }

    fn clouds(
        &mut self,
        path: &Path,
        kind: &str,
        files: &[PathBuf],
        config: &Config,
    ) -> Result<()> {
        let (mut summary, mut formats, mut fields) = (Summary::default(), Vec::new(), Vec::new());
        // A pipe can be read only once.
        let mut piped_m = (!path.is_file() && !path.is_dir()).then(Vec::new);
        let mut progress = Progress::new("reading");
        for (index, file) in files.iter().enumerate() {
            let mut reader = CloudReader::open(file)?;
            add_new(&mut formats, &[reader.format().to_owned()]);
            add_new(&mut fields, reader.fields());
            while let Some(points) = reader.next_chunk()? {
                summary.add(points);
                piped_m.iter_mut().for_each(|piped_m| piped_m.extend(points.iter()));
                let _ =
                    progress.show(0.5 * (index as f64 + reader.progress()) / files.len() as f64);
            }
            summary.note_file(&reader);
        }
        let matcher = match &piped_m {
            Some(piped_m) => Matcher::new(Points::from(piped_m), config),
            None => Matcher::open_with_progress(path, config, &mut |done| {
                progress.show(0.5 + 0.5 * done)
            }),
        };

        let format = formats.join(", ");
        self.set("kind", kind);
        self.set("files", files.len());
        self.set("format", &*format);
        self.say(
            "format",
            if path.is_dir() { format!("{} tiles of {format}", files.len()) } else { format },
        );
        self.say("fields", fields.join(" "));
        self.set("fields", fields);
        self.points(&summary);
        let mut warnings = summary.warnings();
        match matcher {
            Ok(matcher) => {
                self.map(&matcher);
                let is_strays = |warning: &Warning| matches!(warning, Warning::Strays { .. });
                warnings.extend(matcher.warnings().into_iter().filter(is_strays));
            }
            // It may still be a fine scan.
            Err(problem @ ndt_match::Error::EmptyMap(_)) => {
                for key in ["resolution", "cells", "gpu_memory_bytes"] {
                    self.set(key, Value::Null);
                }
                self.set("map_problem", problem.to_string());
                self.say("as a map", problem);
            }
            Err(error) => return Err(error.into()),
        }
        progress.clear();
        self.set("warnings", json::warnings(&warnings));
        warnings.iter().for_each(terminal::warn);
        Ok(())
    }

    fn points(&mut self, summary: &Summary) {
        let (points, no_returns) = (summary.finite_points(), summary.no_returns());
        self.set("rows", summary.rows());
        self.set("points", points);
        self.set("no_returns", no_returns);
        let not_finite = summary.rows() - points;
        self.say(
            "points",
            format!(
                "{points} ({no_returns} no-returns at 0,0,0), and {not_finite} rows that \
                 are not finite"
            ),
        );
        self.bounds(summary.min(), summary.max(), "");
        self.set("spacing", summary.spacing());
        if let Some(spacing) = summary.spacing() {
            let digits = (1.0 - spacing.log10().floor()).clamp(0.0, 12.0) as usize;
            self.say("spacing", format!("about {spacing:.digits$} between nearest neighbours"));
        }
    }

    fn bounds(&mut self, min: Option<[f64; 3]>, max: Option<[f64; 3]>, remark: &str) {
        for (key, corner) in [("min", min), ("max", max)] {
            self.set(key, json!(corner));
            let number = |value: f64| {
                if value.abs() < 1e12 { format!("{value:.3}") } else { format!("{value:.3e}") }
            };
            if let Some(corner) = corner {
                self.say(key, corner.map(number).join(" ") + remark);
            }
        }
    }

    fn map(&mut self, matcher: &Matcher) {
        let MatcherInfo { resolution_m, cells, whole_map_gpu_memory_bytes: bytes, .. } =
            matcher.info();
        self.set("resolution", resolution_m);
        self.set("cells", cells);
        self.set("gpu_memory_bytes", bytes);
        if let Some((cells, bytes)) = cells.zip(bytes) {
            self.say("resolution", format!("{resolution_m} m, which fills {cells} cells"));
            self.say("GPU memory", format!("{} is enough for all of it at once", size(bytes)));
        }
    }

    /// Reads every block, and so checks every checksum.
    fn saved_map(&mut self, matcher: &Matcher) -> Result<()> {
        let (cells, resolution_m) = (matcher.cells(None)?, matcher.resolution_m());
        let points: u64 = cells.iter().map(|&(_, count)| u64::from(count)).sum();
        let corner = |round: fn(f64) -> f64, outer: fn(f64, f64) -> f64| {
            let means_m = cells.iter().map(|&(mean_m, _)| mean_m);
            let mean_m = means_m.reduce(|a, b| [0, 1, 2].map(|axis| outer(a[axis], b[axis])))?;
            Some(mean_m.map(|value| round(value / resolution_m) * resolution_m))
        };
        self.set("kind", "saved_map");
        self.set("format", "saved map");
        self.say("format", "saved map");
        self.set("points", points);
        self.say("points", format!("{points} went into it; it holds only their sums"));
        self.bounds(corner(f64::floor, f64::min), corner(f64::ceil, f64::max), " (of its cells)");
        self.map(matcher);
        self.set("warnings", json::warnings(&[]));
        Ok(())
    }

    fn bag(&mut self, topics: &[Topic]) {
        self.set("kind", "bag");
        self.say("format", "ROS bag");
        let object = |topic: &Topic| {
            json!({
                "name": topic.name,
                "type": topic.message_type,
                "messages": topic.messages,
                "is_cloud": topic.is_cloud(),
            })
        };
        self.set("topics", Value::from_iter(topics.iter().map(object)));
        let has_scans = |topic: &Topic| topic.kind() == Some(MessageKind::Scan);
        for topic @ Topic { name, message_type, messages, .. } in topics {
            let label = if has_scans(topic) { "clouds" } else { "topic" };
            self.say(label, format!("{name}: {messages} of {message_type}"));
        }
        if !topics.iter().any(has_scans) {
            self.say("clouds", "none: no topic is a PointCloud2 or another scan");
        }
    }
}

fn add_new(known: &mut Vec<String>, names: &[String]) {
    for name in names {
        if !known.contains(name) {
            known.push(name.clone());
        }
    }
}

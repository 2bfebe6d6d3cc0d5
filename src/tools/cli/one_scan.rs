//! Reads the scan to be matched: a cloud, or one scan of a recording.

use std::path::Path;

use super::error::{Error, Result, with_flags};
use super::terminal;
use ndt_match::Cloud;
use ndt_match::io::{self, FileKind};
use ndt_match::recording::{Recording, RecordingOptions, Scan};

/// A time may lie this far from the nearest scan's.
const MAX_GAP_S: f64 = 1.0;

#[derive(clap::Args)]
#[command(next_help_heading = "One scan of a bag or a folder", about = None)]
pub(super) struct ScanArgs {
    /// The scan's number, from 1, as `ndt-match track` counts them
    #[arg(long, value_name = "N", group = "which", value_parser = clap::value_parser!(u64).range(1..))]
    index: Option<u64>,
    /// The scan whose stamp is nearest to these seconds; with a leading +, they count from the first
    #[arg(long, value_name = "S", group = "which", value_parser = parse_time, allow_hyphen_values = true)]
    time: Option<(f64, bool)>,
    /// A bag's cloud topic [default: the only one]
    #[arg(long, value_name = "NAME", requires = "which")]
    topic: Option<String>,
}

/// The seconds, and whether they count from the first scan.
fn parse_time(text: &str) -> Result<(f64, bool), &'static str> {
    let time_s = text.parse().ok().filter(|time_s: &f64| time_s.is_finite());
    time_s
        .map(|time_s| (time_s, text.starts_with('+')))
        .ok_or("give seconds, such as 1700000012.5 or +12.5")
}

impl ScanArgs {
    pub fn read(&self, path: &Path) -> Result<Cloud> {
        if self.index.is_none() && self.time.is_none() {
            return io::read_cloud(path).map_err(|error| match io::kind_of(path) {
                Ok(FileKind::Bag) => {
                    Error(format!("{}, or match one scan by --index or --time", with_flags(error)))
                }
                _ => error.into(),
            });
        }
        let mut choice = RecordingOptions::default();
        choice.topic = self.topic.clone();
        let mut recording = Recording::open(path, &choice)?;
        let scan = match self.time {
            Some(time) => {
                recording.take_warnings().iter().map(with_flags).for_each(terminal::warn);
                nearest(recording, time).map_err(|problem| Error::format(path, problem))?
            }
            None => {
                let count = recording.expected_scans().unwrap_or_default();
                let scan = recording.nth(self.index.unwrap_or(1) as usize - 1);
                scan.ok_or_else(|| {
                    Error::format(
                        path,
                        format!("it has {count} scans; give --index from 1 to that"),
                    )
                })??
            }
        };
        terminal::note(format_args!("the scan is {}, at {:.6} s", scan.name, scan.time_s));
        Ok(scan.cloud)
    }
}

fn nearest(recording: Recording, (time_s, is_relative): (f64, bool)) -> Result<Scan, String> {
    let mut scans = recording.flatten().peekable();
    let mut best = scans.next().ok_or("it has no readable scan; check the recording")?;
    let (first_s, wanted_s) = (best.time_s, time_s + if is_relative { best.time_s } else { 0.0 });
    let gap_s = |scan: &Scan| (scan.time_s - wanted_s).abs();
    while let Some(next) =
        scans.next_if(|next| next.time_s <= wanted_s || gap_s(next) < gap_s(&best))
    {
        best = next;
    }
    match gap_s(&best) <= MAX_GAP_S {
        true => Ok(best),
        false => Err(format!(
            "no scan is stamped near {wanted_s:.3} s: the first is at {first_s:.3} s, and the nearest at \
             {:.3} s; give --time on that clock, or with a + from the first",
            best.time_s
        )),
    }
}

//! Keeps to one LiDAR where several share a topic: one mounting cannot fit them all.

use std::path::Path;

use crate::cli::error::{Error, Result};
use ndt_match::recording::Scan;

const MAX_LISTED: usize = 8;

pub(super) struct Frames<'a> {
    recording: &'a Path,
    chosen: Option<&'a str>,
    has_chosen_come: bool,
    seen: Vec<String>,
}

impl<'a> Frames<'a> {
    pub fn new(recording: &'a Path, chosen: Option<&'a str>) -> Self {
        Self { recording, chosen: chosen.map(plain), has_chosen_come: false, seen: Vec::new() }
    }

    /// Whether a scan is to be tracked. With no frame chosen, a second frame is an error.
    pub fn admit(&mut self, scan: &Scan) -> Result<bool> {
        let frame = plain(&scan.frame_id);
        if self.seen.len() < MAX_LISTED && !self.seen.iter().any(|seen| seen == frame) {
            self.seen.push(frame.into());
        }
        self.has_chosen_come |= self.chosen == Some(frame);
        match self.chosen {
            Some(chosen) => Ok(chosen == frame),
            None if self.seen.len() == 1 => Ok(true),
            None => Err(self.error(format!(
                "the frames {} share the topic {}, and one mounting cannot fit both; choose one \
                 with --frame-id",
                self.listing(),
                scan.topic
            ))),
        }
    }

    /// At the end of the recording: an error if it had scans, but none in the chosen frame.
    pub fn finish(&self) -> Result<()> {
        match self.chosen {
            Some(chosen) if !self.has_chosen_come && !self.seen.is_empty() => Err(self.error(
                format!("no scan has the frame {chosen:?}; give --frame-id {}", self.listing()),
            )),
            _ => Ok(()),
        }
    }

    fn listing(&self) -> String {
        Vec::from_iter(self.seen.iter().map(|frame| format!("{frame:?}"))).join(", ")
    }

    fn error(&self, problem: String) -> Error {
        Error::format(self.recording, problem)
    }
}

/// tf ignores a leading slash.
fn plain(frame: &str) -> &str {
    frame.strip_prefix('/').unwrap_or(frame)
}

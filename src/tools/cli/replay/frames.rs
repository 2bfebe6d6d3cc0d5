//! Keeps to one LiDAR where several share a topic, unless tf gives each its mounting.

use std::collections::BTreeMap;
use std::path::Path;

use super::RecordingArgs;
use crate::cli::error::{Error, Result};
use ndt_match::recording::Scan;

/// A topic's first scans, whose frames are checked before any pose is given.
pub(super) const PREVIEW_SCANS: usize = 8;
const MAX_LISTED: usize = 8;

pub(super) struct Frames<'a> {
    recording: &'a Path,
    chosen: Option<&'a str>,
    has_chosen_come: bool,
    may_share: bool,
    /// By topic.
    seen: BTreeMap<String, Vec<String>>,
}

impl<'a> Frames<'a> {
    pub fn new(args: &'a RecordingArgs) -> Self {
        Self {
            recording: &args.scans,
            chosen: args.frame_id.as_deref().map(plain),
            has_chosen_come: false,
            may_share: args.base_frame.is_some(),
            seen: BTreeMap::new(),
        }
    }

    /// Whether a scan is to be tracked. With no frame chosen and no base frame, a topic's second
    /// frame is an error.
    pub fn admit(&mut self, scan: &Scan) -> Result<bool> {
        let frame = plain(&scan.frame_id);
        let seen = self.seen.entry(scan.topic.clone()).or_default();
        if seen.len() < MAX_LISTED && !seen.iter().any(|seen| seen == frame) {
            seen.push(frame.into());
        }
        self.has_chosen_come |= self.chosen == Some(frame);
        match self.chosen {
            Some(chosen) => Ok(chosen == frame),
            None if self.may_share || seen.len() == 1 => Ok(true),
            None => Err(Error::format(
                self.recording,
                format!(
                    "the frames {} share the topic {}, and one mounting cannot fit both; choose \
                     one with --frame-id, or place each by tf with --base-frame",
                    listing(seen),
                    scan.topic
                ),
            )),
        }
    }

    /// At the end of the recording: an error if it had scans, but none in the chosen frame.
    pub fn finish(&self) -> Result<()> {
        match (self.chosen, self.seen.values().next()) {
            (Some(chosen), Some(seen)) if !self.has_chosen_come => Err(Error::format(
                self.recording,
                format!("no scan has the frame {chosen:?}; give --frame-id {}", listing(seen)),
            )),
            _ => Ok(()),
        }
    }
}

fn listing(frames: &[String]) -> String {
    Vec::from_iter(frames.iter().map(|frame| format!("{frame:?}"))).join(", ")
}

/// tf ignores a leading slash.
pub(super) fn plain(frame: &str) -> &str {
    frame.strip_prefix('/').unwrap_or(frame)
}

//! Counts a recording's scans, and shows how far the replay has come.

use std::fmt::Display;

use crate::cli::error::Error;
use crate::cli::terminal::{self, Progress};

pub struct Meter {
    progress: Progress,
    expected: Option<u64>,
    pub taken: u64,
    pub skipped: u64,
}

impl Meter {
    pub(super) fn new(doing: &'static str, expected: Option<u64>) -> Self {
        Self { progress: Progress::new(doing), expected, taken: 0, skipped: 0 }
    }

    /// Time that has passed since the recording was opened does not count.
    pub(super) fn start(&mut self) {
        self.progress.restart();
    }

    /// Takes the bar off the screen, so that a line can be printed.
    pub fn clear(&mut self) {
        self.progress.clear();
    }

    pub fn warn(&mut self, warning: impl Display) {
        self.clear();
        terminal::warn(warning);
    }

    pub fn skip(&mut self, error: Error) {
        self.skipped += 1;
        self.warn(format_args!("skipped {error}"));
    }

    /// Scans that get no result of their own: another LiDAR's, or the rest of a set.
    pub(super) fn pass_over(&mut self, scans: u64) {
        self.expected = self.expected.map(|expected| expected.saturating_sub(scans));
    }

    /// Counts a scan that has a result, and gives its number from 1.
    pub fn take(&mut self) -> u64 {
        self.taken += 1;
        self.taken + self.skipped
    }

    pub(super) fn show(&mut self) {
        let done = self.taken + self.skipped;
        if let Some(expected) = self.expected {
            let _ = self.progress.show(done as f64 / expected.max(done).max(1) as f64);
        }
    }
}

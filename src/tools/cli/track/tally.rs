//! The closing summary, in memory that does not grow with the recording.

use super::histogram::Histogram;
use crate::cli::json::milliseconds;
use ndt_match::Status;
use ndt_match::Tracked;

const MAX_LISTED_STRETCHES: usize = 10;

/// The first and the last of some lost scans: each one's number from 1, and its stamp.
type Stretch = [(u64, f64); 2];

#[derive(Default)]
pub(super) struct Tally {
    pub tracked: u64,
    pub localized: u64,
    lost: u64,
    was_lost: bool,
    stretch_count: usize,
    stretches: Vec<Stretch>,
    times_ms: Histogram,
}

impl Tally {
    pub fn add(&mut self, tracked: &Tracked, number: u64) {
        self.tracked += 1;
        let scan = (number, tracked.time_s);
        let is_lost = tracked.alignment.status == Status::Lost;
        self.localized += u64::from(tracked.alignment.is_localized());
        self.lost += u64::from(is_lost);
        if is_lost && !self.was_lost {
            self.stretch_count += 1;
            self.stretches
                .extend((self.stretch_count <= MAX_LISTED_STRETCHES).then_some([scan; 2]));
        } else if let Some([_, last]) = self.stretches.get_mut(self.stretch_count.wrapping_sub(1))
            && is_lost
        {
            *last = scan;
        }
        self.was_lost = is_lost;
        self.times_ms.add(milliseconds(tracked.alignment.elapsed), scan.0);
    }

    pub fn headline(&self) -> String {
        // Rounded down, so that 100% means all.
        let percent = (1000 * self.localized / self.tracked.max(1)) as f64 / 10.0;
        format!("{} of {} scans ({percent}%)", self.localized, self.tracked)
    }

    /// Labels and values.
    pub fn rows(&self, skipped: u64) -> Vec<(&'static str, String)> {
        let mut rows = vec![
            ("localized", self.headline()),
            ("degenerate", (self.tracked - self.localized - self.lost).to_string()),
            ("lost", self.lost.to_string()),
        ];
        rows.extend(self.stretches.iter().map(|&[(first, from_s), (last, to_s)]| {
            match first == last {
                true => ("", format!("scan {first}, at {from_s:.3} s")),
                false => ("", format!("scans {first} to {last}, from {from_s:.3} to {to_s:.3} s")),
            }
        }));
        let unlisted = self.stretch_count - self.stretches.len();
        rows.extend(
            (unlisted > 0).then(|| ("", format!("and {unlisted} more; --json has them all"))),
        );
        rows.extend((skipped > 0).then(|| ("skipped", skipped.to_string())));
        let (median_ms, (worst_ms, worst)) = (self.times_ms.quantile(0.5), self.times_ms.worst);
        rows.push((
            "time",
            format!("median {median_ms:.2} ms a scan, worst {worst_ms:.2} ms (scan {worst})"),
        ));
        rows
    }
}

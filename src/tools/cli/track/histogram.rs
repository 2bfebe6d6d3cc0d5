//! Quantiles to half a percent, in memory that does not grow with the recording.

use std::collections::BTreeMap;

/// Values are counted in bins of this ratio.
const BIN_RATIO: f64 = 1.005;

#[derive(Default)]
pub(super) struct Histogram {
    /// Each bin's count, and its largest value.
    bins: BTreeMap<i32, (u64, f64)>,
    pub count: u64,
    /// The largest value, and its scan's number.
    pub worst: (f64, u64),
}

impl Histogram {
    pub fn add(&mut self, value: f64, scan: u64) {
        self.count += 1;
        let bin = self.bins.entry(value.log(BIN_RATIO).floor() as i32).or_default();
        *bin = (bin.0 + 1, bin.1.max(value));
        if value > self.worst.0 || self.count == 1 {
            self.worst = (value, scan);
        }
    }

    /// The least value that this share of all do not exceed.
    pub fn quantile(&self, share: f64) -> f64 {
        let mut below = 0;
        let found = self.bins.values().find(|(count, _)| {
            below += count;
            below as f64 >= share * self.count as f64
        });
        found.map_or(0.0, |bin| bin.1)
    }
}

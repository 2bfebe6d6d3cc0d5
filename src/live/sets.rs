//! Groups the sweeps of several LiDARs by their stamps, and holds each set until it is due.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::io::recording::Scan;

/// Stamps within this share of a period are one set: a little over half, for LiDARs that alternate.
const SAME_SET_PERIODS: f64 = 0.6;
/// Bounds the memory where clocks stand still.
const MAX_WAITING: usize = 128;

/// At most one sweep of each LiDAR.
pub struct Set {
    /// With their LiDARs' numbers, rising. There is at least one.
    pub scans: Vec<(usize, Scan)>,
    /// When its last point was measured.
    pub end_s: f64,
    /// The time spent reading its sweeps.
    pub read: Duration,
    /// When its first sweep was recorded, but not before that sweep can have ended.
    log_time_s: f64,
}

impl Set {
    /// The sweep that gives the stamp.
    pub fn first(&self) -> &Scan {
        &self.scans[0].1
    }

    fn lacks(&self, lidar: usize) -> bool {
        self.scans.iter().all(|scan| scan.0 != lidar)
    }
}

/// Sweeps that wait. A time of recording is, on a vehicle, that of arrival.
pub struct Sets {
    waiting: VecDeque<Set>,
    pub(super) period_s: f64,
    max_delay_s: f64,
    /// The stamp and the time of recording of the first LiDAR's last sweep, or coming first.
    first_lidar_s: Option<(f64, f64)>,
    /// Of the LiDARs that have been compared with that sweep.
    offsets_s: BTreeMap<usize, Option<f64>>,
}

impl Sets {
    /// `first_lidar_s` is the stamp and the time of recording of the first LiDAR's first sweep.
    pub fn new(period_s: f64, max_delay_s: f64, first_lidar_s: Option<(f64, f64)>) -> Self {
        let (waiting, offsets_s) = Default::default();
        Self { waiting, period_s, max_delay_s, first_lidar_s, offsets_s }
    }

    /// How far a sweep's stamp is ahead of the first LiDAR's clock, if too far to be grouped.
    pub fn offset_s(&mut self, lidar: usize, scan: &Scan, log_time_s: f64) -> Option<f64> {
        let (stamp_s, logged_s) = self.first_lidar_s.filter(|_| lidar > 0)?;
        let (since_s, bound_s) = (log_time_s - logged_s, self.max_delay_s + self.period_s);
        let offset_s = scan.time_s - stamp_s - since_s;
        // A first LiDAR that has fallen silent tells no time.
        let is_off = since_s.abs() < bound_s && offset_s.abs() > bound_s;
        *self.offsets_s.entry(lidar).or_insert(is_off.then_some(offset_s))
    }

    /// Takes a sweep of the LiDAR with this number.
    pub fn add(&mut self, lidar: usize, scan: Scan, log_time_s: f64, read: Duration) {
        let (stamp_s, end_s) = (scan.time_s, scan.end_s());
        if lidar == 0 {
            self.first_lidar_s = Some((stamp_s, log_time_s));
            self.offsets_s.clear();
        }
        // A LiDAR's own sweeps keep their order, whatever their stamps.
        let open = self.waiting.iter().rposition(|set| !set.lacks(lidar)).map_or(0, |at| at + 1);
        let ahead_s = |set: &Set| set.first().time_s - stamp_s;
        let is_near = |set: &&mut Set| ahead_s(set).abs() < SAME_SET_PERIODS * self.period_s;
        if let Some(set) = self.waiting.range_mut(open..).find(is_near) {
            set.scans.insert(set.scans.partition_point(|scan| scan.0 < lidar), (lidar, scan));
            (set.end_s, set.read) = (set.end_s.max(end_s), set.read + read);
            return;
        }
        let is_overtaker = |set: &&Set| (0.0..self.max_delay_s).contains(&ahead_s(set));
        let overtakers = self.waiting.range(open..).rev().take_while(is_overtaker).count();
        let log_time_s = log_time_s + (end_s - stamp_s);
        let set = Set { scans: vec![(lidar, scan)], end_s, read, log_time_s };
        self.waiting.insert(self.waiting.len() - overtakers, set);
    }

    /// Drops and counts the sets before the newest that has all of `lidars` and `is_covered`.
    pub(super) fn overtake(&mut self, lidars: usize, is_covered: impl Fn(f64) -> bool) -> usize {
        let is_ready = |set: &Set| set.scans.len() >= lidars && is_covered(set.end_s);
        self.waiting.drain(..self.waiting.iter().rposition(is_ready).unwrap_or(0)).len()
    }

    /// The oldest set, if it has all of `lidars` and `is_covered` up to its end, or if the
    /// recording has gone too far past it.
    pub fn pop(
        &mut self,
        log_time_s: f64,
        lidars: usize,
        is_covered: impl Fn(f64) -> bool,
    ) -> Option<Set> {
        let (set, newest) = (self.waiting.front()?, self.waiting.back()?);
        let is_whole = set.scans.len() >= lidars;
        let wait_s = self.max_delay_s + if is_whole { 0.0 } else { self.period_s };
        let past_s = (log_time_s - set.log_time_s).max(newest.first().time_s - set.end_s);
        let is_due = past_s > wait_s || self.waiting.len() > MAX_WAITING;
        self.waiting.pop_front_if(|set| is_due || (is_whole && is_covered(set.end_s)))
    }
}

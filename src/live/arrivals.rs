//! The LiDARs' sweeps as they arrive: which are due, and how many were overtaken or never came.

use std::collections::VecDeque;
use std::time::Duration;

use super::answer::Problem;
use super::sets::{Set, Sets};
use crate::base::quantile::median;
use crate::io::quoted;
use crate::io::recording::Scan;
use crate::tracker::clock::ASSUMED_PERIOD_S;

/// The period is the median of this many steps.
const STEPS: usize = 9;
/// A longer gap is a pause, and its scans are not counted.
const MAX_GAP_S: f64 = 10.0;
/// Bounds the memory where a driver makes up frames.
const MAX_LIDARS: usize = 32;

/// The stamps of one LiDAR.
#[derive(Default)]
pub(super) struct Rhythm {
    pub last_s: Option<f64>,
    steps_s: VecDeque<f64>,
    pub missed: u64,
}

impl Rhythm {
    pub fn hear(&mut self, stamp_s: f64) {
        let step_s = self.last_s.replace(stamp_s).map(|last_s| stamp_s - last_s);
        if let Some(step_s) = step_s.filter(|step_s| (1e-4..MAX_GAP_S).contains(step_s)) {
            let periods = self.period_s().map_or(1.0, |period_s| step_s / period_s);
            self.missed += (periods.round() as u64).saturating_sub(1);
            self.steps_s.truncate(STEPS - 1);
            self.steps_s.push_front(step_s);
        }
    }

    fn period_s(&self) -> Option<f64> {
        median(self.steps_s.iter().copied())
    }
}

/// One frame of one topic.
#[derive(Default)]
struct Lidar {
    topic: String,
    /// None until it is heard.
    frame: Option<String>,
    heard_s: Option<f64>,
    rhythm: Rhythm,
}

pub(super) struct Arrivals {
    lidars: Vec<Lidar>,
    sets: Sets,
    max_delay_s: f64,
    pub dropped: u64,
}

impl Arrivals {
    pub fn new(topics: &[String], max_delay_s: f64) -> Self {
        let lidars = topics.iter().map(|topic| Lidar { topic: topic.clone(), ..Lidar::default() });
        let sets = Sets::new(ASSUMED_PERIOD_S, max_delay_s, None);
        Self { lidars: lidars.collect(), sets, max_delay_s, dropped: 0 }
    }

    /// Forgets all but the counts.
    pub fn restart(&mut self) {
        self.sets = Sets::new(self.sets.period_s, self.max_delay_s, None);
        self.lidars.iter_mut().for_each(|it| (it.heard_s, it.rhythm.last_s) = (None, None));
    }

    /// Whether a sweep's stamp lies over `step_s` before that of its LiDAR's last. If so, it becomes
    /// the last.
    pub fn steps_back(&mut self, scan: &Scan, step_s: f64) -> bool {
        let last_s = self.number_of(scan).and_then(|at| self.lidars[at].rhythm.last_s.as_mut());
        let later_s = last_s.filter(|last_s| **last_s > scan.time_s + step_s);
        later_s.map(|last_s| *last_s = scan.time_s).is_some()
    }

    fn number_of(&self, scan: &Scan) -> Option<usize> {
        self.lidars.iter().position(|lidar| {
            lidar.topic == scan.topic && lidar.frame.as_ref().is_none_or(|it| *it == scan.frame_id)
        })
    }

    pub fn add(&mut self, scan: Scan, now_s: f64) -> Result<(), Problem> {
        let number = self.number_of(&scan).unwrap_or(self.lidars.len());
        if number == MAX_LIDARS {
            let text = format!("it has over {MAX_LIDARS} frames; give each LiDAR one that stays");
            return Err(Problem::error("wrong_frame", text));
        }
        if number == self.lidars.len() {
            self.lidars.push(Lidar { topic: scan.topic.clone(), ..Lidar::default() });
        }
        // Those that are yet to be heard are waited for from now.
        self.lidars.iter_mut().for_each(|it| it.heard_s = it.heard_s.or(Some(now_s)));
        let lidar = &mut self.lidars[number];
        lidar.frame = Some(scan.frame_id.clone());
        lidar.rhythm.hear(scan.time_s);
        if let Some(offset_s) = self.sets.offset_s(number, &scan, now_s) {
            let text = format!(
                "the stamp of {} is {offset_s:+.2} s off the first LiDAR's clock; put both on one \
                 clock, or if it is only late, raise `max_delay_s`",
                quoted(&scan.frame_id)
            );
            return Err(Problem::error("clock_mismatch", text));
        }
        lidar.heard_s = Some(now_s);
        let period_s = self.lidars.iter().find_map(|it| it.rhythm.period_s());
        self.sets.period_s = period_s.unwrap_or(ASSUMED_PERIOD_S);
        self.sets.add(number, scan, now_s, Duration::ZERO);
        Ok(())
    }

    /// The newest set that is due. A LiDAR that has fallen silent is not waited for.
    pub fn newest(&mut self, now_s: f64, is_covered: impl Fn(f64) -> bool) -> Option<Set> {
        let since_s = now_s - self.max_delay_s - self.sets.period_s;
        let lidars = self.lidars.iter().filter(|it| it.heard_s >= Some(since_s)).count();
        self.dropped += self.sets.overtake(lidars, &is_covered) as u64;
        let due = std::iter::from_fn(|| self.sets.pop(now_s, lidars, &is_covered));
        let (older, newest) = due.enumerate().last()?;
        self.dropped += older as u64;
        Some(newest)
    }

    pub fn missed(&self) -> u64 {
        self.lidars.iter().map(|it| it.rhythm.missed).sum()
    }
}

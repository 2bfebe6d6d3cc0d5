//! From very many starts to a few places: only the best scores go on to each finer level.

use nalgebra::Isometry3;

use super::are_apart;
use super::schedule::Schedule;
use crate::backend::Session;
use crate::error::Result;
use crate::ndt::job::{LocalPose, Progress};

/// The starts take their first steps on this level, and should stand one of its cells apart.
pub(super) const TOP_LEVEL: u32 = 2;
/// How many headings each place needs.
pub(super) const HEADINGS: usize = 16;

pub(super) struct Funnel<'a> {
    schedule: Schedule,
    /// Whether a pose is still where the answer may be.
    is_allowed: &'a dyn Fn(&Isometry3<f64>) -> bool,
    survivors: Vec<Progress>,
}

impl<'a> Funnel<'a> {
    pub(super) fn new(schedule: Schedule, is_allowed: &'a dyn Fn(&Isometry3<f64>) -> bool) -> Self {
        Self { schedule, is_allowed, survivors: Vec::new() }
    }

    pub(super) fn pour(
        &mut self,
        session: &mut dyn Session,
        starts: impl Iterator<Item = Isometry3<f64>>,
    ) -> Result<()> {
        let schedule = self.schedule;
        let starts: Vec<_> =
            starts.map(|start| LocalPose::new(&start, schedule.resolution_m)).collect();
        let ended = session.run(&schedule.glance(TOP_LEVEL, 256, 6), &starts)?.progress;
        let starts: Vec<_> = self.best_first(ended).take(starts.len() / 6 + 64).collect();
        let ended = session.run(&schedule.glance(1, 256, 10), &starts)?.progress;
        let starts: Vec<_> = self.best_first(ended).take(starts.len() / 4 + 32).collect();
        self.survivors.extend(session.run(&schedule.glance(0, 512, 10), &starts)?.progress);
        Ok(())
    }

    /// Up to `count` different places, the best first.
    pub(super) fn places(mut self, count: usize) -> Vec<Isometry3<f64>> {
        let (resolution_m, survivors) =
            (self.schedule.resolution_m, std::mem::take(&mut self.survivors));
        let mut places: Vec<Isometry3<f64>> = Vec::new();
        for pose in self.best_first(survivors).map(|pose| pose.map_from_scan(resolution_m)) {
            if places.len() < count
                && places.iter().all(|other| are_apart(&pose, other, resolution_m))
            {
                places.push(pose);
            }
        }
        places
    }

    fn best_first(&self, mut ended: Vec<Progress>) -> impl Iterator<Item = LocalPose> {
        ended.retain(|progress| progress.score > 0.0);
        ended.sort_by(|a, b| b.score.total_cmp(&a.score));
        let poses = ended.into_iter().map(|progress| progress.pose);
        poses.filter(|pose| (self.is_allowed)(&pose.map_from_scan(self.schedule.resolution_m)))
    }
}

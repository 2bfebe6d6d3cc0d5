//! Coarse-to-fine beam search: of very many seeds, only the best scores go on to each finer level.

use nalgebra::Isometry3;

use super::hypothesis::are_distinct;
use super::schedule::Schedule;
use crate::base::error::Result;
use crate::ndt::engine::Session;
use crate::ndt::plan::Estimate;
use crate::ndt::pose::LocalPose;

/// Seeds are first registered on this level, and should be one of its cells apart.
pub(super) const TOP_LEVEL: u32 = 2;
/// How many headings each position needs.
pub(super) const HEADINGS: usize = 16;

pub(super) struct BeamSearch<'a> {
    schedule: Schedule,
    /// Whether a pose is still where the answer may be.
    is_allowed: &'a dyn Fn(&Isometry3<f64>) -> bool,
    survivors: Vec<Estimate>,
}

impl<'a> BeamSearch<'a> {
    pub(super) fn new(schedule: Schedule, is_allowed: &'a dyn Fn(&Isometry3<f64>) -> bool) -> Self {
        Self { schedule, is_allowed, survivors: Vec::new() }
    }

    pub(super) fn run(
        &mut self,
        session: &mut dyn Session,
        seeds: impl Iterator<Item = Isometry3<f64>>,
    ) -> Result<()> {
        let schedule = self.schedule;
        let seeds: Vec<_> =
            seeds.map(|seed| LocalPose::new(&seed, schedule.resolution_m)).collect();
        let ended = session.register(&schedule.screening(TOP_LEVEL, 256, 6), &seeds)?.estimates;
        let seeds: Vec<_> = self.best_first(ended).take(seeds.len() / 6 + 64).collect();
        let ended = session.register(&schedule.screening(1, 256, 10), &seeds)?.estimates;
        let seeds: Vec<_> = self.best_first(ended).take(seeds.len() / 4 + 32).collect();
        self.survivors.extend(session.register(&schedule.screening(0, 512, 10), &seeds)?.estimates);
        Ok(())
    }

    /// Up to `count` distinct poses, the best first.
    pub(super) fn best_poses(mut self, count: usize) -> Vec<Isometry3<f64>> {
        let (resolution_m, survivors) =
            (self.schedule.resolution_m, std::mem::take(&mut self.survivors));
        let mut poses: Vec<Isometry3<f64>> = Vec::new();
        for pose in self.best_first(survivors).map(|pose| pose.map_from_scan(resolution_m)) {
            if poses.len() < count
                && poses.iter().all(|other| are_distinct(&pose, other, resolution_m))
            {
                poses.push(pose);
            }
        }
        poses
    }

    fn best_first(&self, mut ended: Vec<Estimate>) -> impl Iterator<Item = LocalPose> {
        ended.retain(|estimate| estimate.score > 0.0);
        ended.sort_by(|a, b| b.score.total_cmp(&a.score));
        let poses = ended.into_iter().map(|estimate| estimate.pose);
        poses.filter(|pose| (self.is_allowed)(&pose.map_from_scan(self.schedule.resolution_m)))
    }
}

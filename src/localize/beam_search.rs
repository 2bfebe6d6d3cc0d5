//! Coarse-to-fine beam search: of very many seeds, only the best scores go on to each finer level.

use nalgebra::Isometry3;

use super::hypothesis::{Optimum, Registrar, are_distinct};
use super::schedule::Schedule;
use crate::base::error::Result;

/// The coarsest level that seeds are first registered on. They should be one of its cells apart.
pub(super) const TOP_LEVEL: u32 = 2;
/// How many headings each position needs.
pub(super) const HEADINGS: usize = 16;

pub(super) struct BeamSearch<'a> {
    schedule: Schedule,
    top_level: u32,
    /// Whether a pose is still where the answer may be.
    is_allowed: &'a dyn Fn(&Isometry3<f64>) -> bool,
    survivors: Vec<Optimum>,
}

impl<'a> BeamSearch<'a> {
    pub(super) fn new(
        schedule: Schedule,
        top_level: u32,
        is_allowed: &'a dyn Fn(&Isometry3<f64>) -> bool,
    ) -> Self {
        Self { schedule, top_level, is_allowed, survivors: Vec::new() }
    }

    pub(super) fn run(
        &mut self,
        registrar: &mut Registrar<'_>,
        seeds: &[Isometry3<f64>],
    ) -> Result<()> {
        let schedule = self.schedule;
        let mut ended = registrar.optima(schedule.screening(self.top_level, 256, 6), seeds)?;
        let mut kept = seeds.len() / 6 + 64;
        if self.top_level > 1 {
            let seeds: Vec<_> = self.best_first(ended).take(kept).collect();
            ended = registrar.optima(schedule.screening(1, 256, 10), &seeds)?;
            kept = kept / 4 + 32;
        }
        let seeds: Vec<_> = self.best_first(ended).take(kept).collect();
        self.survivors.extend(registrar.optima(schedule.screening(0, 512, 10), &seeds)?);
        Ok(())
    }

    /// Up to `count` distinct poses, the best first.
    pub(super) fn best_poses(mut self, count: usize) -> Vec<Isometry3<f64>> {
        let (resolution_m, survivors) =
            (self.schedule.resolution_m, std::mem::take(&mut self.survivors));
        let mut poses: Vec<Isometry3<f64>> = Vec::new();
        for pose in self.best_first(survivors) {
            if poses.len() < count
                && poses.iter().all(|other| are_distinct(&pose, other, resolution_m))
            {
                poses.push(pose);
            }
        }
        poses
    }

    fn best_first(&self, mut ended: Vec<Optimum>) -> impl Iterator<Item = Isometry3<f64>> {
        ended.retain(|optimum| optimum.ndt_score > 0.0);
        ended.sort_by(|a, b| b.ndt_score.total_cmp(&a.ndt_score));
        ended.into_iter().map(|optimum| optimum.pose).filter(self.is_allowed)
    }
}

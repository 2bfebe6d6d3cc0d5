//! Coarse-to-fine beam search: of very many seeds, only the best scores go on to each finer level.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use nalgebra::Isometry3;

use super::hypothesis::{Optimum, Registrar, are_distinct};
use super::pacer::Pacer;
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
            let seeds = self.pruned(&ended, kept, registrar.pacer)?;
            ended = registrar.optima(schedule.screening(1, 256, 10), &seeds)?;
            kept = kept / 4 + 32;
        }
        let seeds = self.pruned(&ended, kept, registrar.pacer)?;
        self.survivors.extend(registrar.optima(schedule.screening(0, 512, 10), &seeds)?);
        Ok(())
    }

    /// The survivor with the best score so far.
    pub(super) fn leader(&self) -> Option<Optimum> {
        best_first(&self.survivors).find(|it| (self.is_allowed)(&it.pose)).copied()
    }

    /// Up to `count` distinct poses, the best first.
    pub(super) fn best_poses(&self, count: usize) -> Vec<Isometry3<f64>> {
        let mut poses = Vec::new();
        for Optimum { pose, .. } in best_first(&self.survivors) {
            if poses.len() == count {
                break;
            }
            if (self.is_allowed)(pose)
                && poses.iter().all(|other| are_distinct(pose, other, self.schedule.resolution_m))
            {
                poses.push(*pose);
            }
        }
        poses
    }

    /// The best `count` that are allowed.
    fn pruned(
        &self,
        ended: &[Optimum],
        count: usize,
        pacer: Option<&Pacer<'_>>,
    ) -> Result<Vec<Isometry3<f64>>> {
        let (mut poses, mut sorted) = (Vec::new(), best_first(ended));
        while poses.len() < count
            && let Some(Optimum { pose, .. }) = sorted.next()
        {
            pacer.map(Pacer::tick).transpose()?;
            poses.extend((self.is_allowed)(pose).then_some(pose));
        }
        Ok(poses)
    }
}

/// From a heap, since only the first few are taken. Equal scores keep their order.
fn best_first(ended: &[Optimum]) -> impl Iterator<Item = &Optimum> {
    // Positive floats sort as their bits do.
    let scored = ended.iter().zip(0u32..).filter(|(it, _)| it.ndt_score > 0.0);
    let mut heap =
        BinaryHeap::from_iter(scored.map(|(it, index)| (it.ndt_score.to_bits(), Reverse(index))));
    std::iter::from_fn(move || Some(&ended[heap.pop()?.1.0 as usize]))
}

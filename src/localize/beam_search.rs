//! Coarse-to-fine beam search: of very many seeds, only the best scores go on to each finer level.

use nalgebra::{Isometry3, Vector3};

use super::hypothesis::{Optimum, Registrar, are_distinct};
use super::pacer::Pacer;
use super::schedule::Schedule;
use crate::base::error::Result;
use crate::ndt::key_table::KeyTable;

/// The coarsest level that seeds are first registered on. They should be one of its cells apart.
pub(super) const TOP_LEVEL: u32 = 2;
/// How many headings each position needs.
pub(super) const HEADINGS: usize = 16;

/// A few iterations on a sample, after which n / `one_in` + `spare` of n poses go on.
#[derive(Clone, Copy)]
struct Round {
    level: u32,
    points: u32,
    iterations: u32,
    one_in: usize,
    spare: usize,
}

const fn round(level: u32, points: u32, iterations: u32, one_in: usize, spare: usize) -> Round {
    Round { level, points, iterations, one_in, spare }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Width {
    /// For a fraction of the work, it finds the poses that fit clearly.
    Narrow,
    Wide,
}

impl Width {
    fn rounds(self) -> &'static [Round] {
        const NARROW: [Round; 4] = [
            round(TOP_LEVEL, 48, 3, 8, 64),
            round(TOP_LEVEL, 256, 3, 4, 16),
            round(1, 256, 6, 4, 8),
            round(0, 512, 6, 1, 0),
        ];
        const WIDE: [Round; 3] =
            [round(TOP_LEVEL, 256, 6, 6, 64), round(1, 256, 10, 4, 32), round(0, 512, 10, 1, 0)];
        if self == Self::Narrow { &NARROW } else { &WIDE }
    }
}

pub(super) struct BeamSearch<'a> {
    schedule: Schedule,
    top_level: u32,
    width: Width,
    /// Whether a pose is still where the answer may be.
    is_allowed: &'a dyn Fn(&Isometry3<f64>) -> bool,
    survivors: Vec<Optimum>,
}

impl<'a> BeamSearch<'a> {
    pub(super) fn new(
        schedule: Schedule,
        top_level: u32,
        width: Width,
        is_allowed: &'a dyn Fn(&Isometry3<f64>) -> bool,
    ) -> Self {
        Self { schedule, top_level, width, is_allowed, survivors: Vec::new() }
    }

    pub(super) fn run(
        &mut self,
        registrar: &mut Registrar<'_>,
        seeds: &[Isometry3<f64>],
    ) -> Result<()> {
        let (mut ended, mut count, mut last_level) = (Vec::new(), seeds.len(), None);
        for &Round { one_in, spare, level, points, iterations } in self.width.rounds() {
            // The top level has had its rounds.
            if level == self.top_level && level < TOP_LEVEL {
                continue;
            }
            let level = level.min(self.top_level);
            let plan = self.schedule.screening(level, points, iterations);
            ended = match last_level.replace(level) {
                None => registrar.optima(plan, seeds)?,
                Some(last_level) => {
                    let best = self.pruned(&ended, count, last_level, registrar.pacer)?;
                    registrar.optima(plan, &best)?
                }
            };
            count = count / one_in + spare;
        }
        self.survivors.extend(ended);
        Ok(())
    }

    /// The survivor with the best score so far.
    pub(super) fn leader(&self) -> Option<Optimum> {
        best_first(&self.survivors, 16).find(|it| (self.is_allowed)(&it.pose)).copied()
    }

    /// Up to `count` distinct poses that have a `share` of the leader's score, the best first.
    pub(super) fn best_poses(&self, count: usize, share: f32) -> Vec<Isometry3<f64>> {
        let (mut poses, least) = (Vec::new(), share * self.leader().map_or(0.0, |it| it.ndt_score));
        for Optimum { pose, ndt_score, .. } in best_first(&self.survivors, 256) {
            if poses.len() == count || *ndt_score < least {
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

    /// The best `count` that are allowed. A narrow beam has no room for many that have run together,
    /// and takes one of each bin of place and heading.
    fn pruned(
        &self,
        ended: &[Optimum],
        count: usize,
        level: u32,
        pacer: Option<&Pacer<'_>>,
    ) -> Result<Vec<Isometry3<f64>>> {
        let (mut poses, mut sorted) =
            (Vec::with_capacity(count), best_first(ended, count + count / 4));
        let mut bins = KeyTable::with_capacity(count);
        // Bins of half a cell, and of about 10°.
        let per_m = 2.0 / (self.schedule.resolution_m * f64::from(1 << level));
        let mut is_first = |pose: &Isometry3<f64>| {
            let (place, ahead) =
                (pose.translation.vector * per_m, pose.rotation * Vector3::x() * 6.0);
            // Shifted to be positive, so that a cast rounds down.
            let bin = |axis: usize| {
                ((place[axis] + 1e12) as i64 as i32) << 4 | (ahead[axis] + 8.0) as i32
            };
            !std::mem::replace(bins.entry([bin(0), bin(1), bin(2)], || false), true)
        };
        while poses.len() < count
            && let Some(Optimum { pose, .. }) = sorted.next()
        {
            pacer.map(Pacer::tick).transpose()?;
            let is_new = self.width == Width::Wide || is_first(pose);
            poses.extend((is_new && (self.is_allowed)(pose)).then_some(pose));
        }
        Ok(poses)
    }
}

/// Sorted `wanted` at a time, since only the first few are taken. Equal scores keep their order.
fn best_first(ended: &[Optimum], wanted: usize) -> impl Iterator<Item = &Optimum> {
    // Positive floats sort as their bits do.
    let scored = ended.iter().zip(0..).filter(|(it, _)| it.ndt_score > 0.0);
    let mut ranks =
        Vec::from_iter(scored.map(|(it, index)| u64::from(!it.ndt_score.to_bits()) << 32 | index));
    (0..ranks.len()).map(move |at| {
        let rest = &mut ranks[at..];
        if at % wanted == 0 {
            let last = wanted.min(rest.len()) - 1;
            rest.select_nth_unstable(last).0.sort_unstable();
        }
        &ended[rest[0] as u32 as usize]
    })
}

//! One scan on the host: runs the optimizer from each start.

use std::sync::{Mutex, OnceLock};

use super::evidence::gather;
use super::neighbourhoods::{LevelCache, Neighbourhoods};
use super::probes::probes;
use super::pyramid::CpuPyramid;
use super::score::{Packet, packets, score};
use super::thin::{matched_points, thin};
use super::total;
use crate::backend::{Outcomes, Session};
use crate::error::Result;
use crate::ndt::evidence::Probe;
use crate::ndt::job::{ALL_POINTS, LocalPose, Plan, Progress, Stage, Sums};
use crate::ndt::optimizer::Descent;
use crate::ndt::sample::pick;
use crate::scan::Scan;
use crate::threads::lock;

/// Packets that one task scores.
const PIECE_PACKETS: usize = 128;

pub(super) struct CpuSession<'a> {
    pyramid: &'a CpuPyramid,
    thinned_m: Vec<[f32; 3]>,
    whole: Vec<Packet>,
    probes: OnceLock<Vec<Probe>>,
    /// One for each thread of the pool, and the caller's.
    caches: Vec<Mutex<Neighbourhoods>>,
}

impl<'a> CpuSession<'a> {
    pub(super) fn new(pyramid: &'a CpuPyramid, scan: &Scan<'_>) -> Self {
        let thinned_m = thin(scan);
        let all_m = scan.keep_all.then(|| matched_points(scan));
        let whole = packets(all_m.as_ref().unwrap_or(&thinned_m).iter().copied());
        let caches = lock(&pyramid.spare_caches)
            .pop()
            .unwrap_or_else(|| (0..=pyramid.threads.count()).map(|_| Mutex::default()).collect());
        Self { pyramid, thinned_m, whole, probes: OnceLock::new(), caches }
    }

    fn sample(&self, wanted: u32) -> Vec<Packet> {
        let available = self.thinned_m.len() as u32;
        let rows = (0..wanted.min(available)).map(|index| pick(index, wanted, available));
        packets(rows.map(|row| self.thinned_m[row as usize]))
    }

    fn sums(&self, packets: &[Packet], pose: &LocalPose, stage: &Stage) -> Sums {
        let level = stage.level as usize;
        total(self.pyramid.threads.map(packets.chunks(PIECE_PACKETS), |piece| {
            self.with_cache(level, |cache| {
                score(piece, pose, stage, &self.pyramid.levels[level], cache)
            })
        }))
    }

    fn with_cache<T>(&self, level: usize, work: impl FnOnce(&mut LevelCache) -> T) -> T {
        let thread = rayon::current_thread_index().map_or(0, |index| index + 1);
        work(&mut lock(&self.caches[thread % self.caches.len()])[level])
    }

    fn probes(&self) -> &[Probe] {
        self.probes.get_or_init(|| probes(&self.thinned_m, self.pyramid.levels[0].size_m))
    }

    fn descend(&self, plan: &Plan, samples: &[Vec<Packet>], start: LocalPose) -> Progress {
        let mut descent = Descent::new(start, plan);
        while let Some(stage) = plan.stages().get(descent.progress.stage as usize) {
            let sample = &samples[descent.progress.stage as usize];
            let packets = if stage.points == ALL_POINTS { &self.whole } else { sample };
            descent.advance(&self.sums(packets, &descent.progress.pose, stage), plan);
        }
        descent.progress
    }
}

impl Session for CpuSession<'_> {
    fn run(&mut self, plan: &Plan, starts: &[LocalPose]) -> Result<Outcomes> {
        let sample =
            |stage: &Stage| self.sample(if stage.points == ALL_POINTS { 0 } else { stage.points });
        let samples: Vec<_> = plan.stages().iter().map(sample).collect();
        let (threads, levels) = (&self.pyramid.threads, &self.pyramid.levels);
        // A spare thread finds the probes' surfaces meanwhile.
        let lacks_probes = plan.judge != 0 && self.probes.get().is_none();
        let tasks = starts.iter().map(Some).chain(lacks_probes.then_some(None));
        let progress = threads.map(tasks, |task| {
            if task.is_none() {
                self.probes();
            }
            task.map(|&start| self.descend(plan, &samples, start))
        });
        let progress: Vec<_> = progress.into_iter().flatten().collect();
        let evidence = threads.map(progress.iter().filter(|_| plan.judge != 0), |progress| {
            self.with_cache(0, |cache| gather(self.probes(), &progress.pose, &levels[0], cache))
        });
        Ok(Outcomes { progress, evidence })
    }
}

impl Drop for CpuSession<'_> {
    fn drop(&mut self) {
        lock(&self.pyramid.spare_caches).push(std::mem::take(&mut self.caches));
    }
}

//! One scan on the host: runs the optimizer from each start.

use std::sync::{Mutex, OnceLock};

use super::evidence::{gather, probes};
use super::neighbourhoods::Neighbourhoods;
use super::pyramid::CpuPyramid;
use super::score::{Packet, packets, score};
use super::thin::thin;
use super::total;
use crate::backend::{Outcomes, Session};
use crate::error::Result;
use crate::ndt::evidence::Probe;
use crate::ndt::job::{ALL_POINTS, LocalPose, Plan, Progress, Stage, Sums};
use crate::ndt::optimizer::Descent;
use crate::ndt::sample::{is_usable, pick};
use crate::scan::Scan;
use crate::threads::lock;

/// Packets that one task scores.
const PIECE_PACKETS: usize = 64;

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
        let mut points_m = vec![[0.0; 3]; scan.rows()];
        scan.stage(0, &mut points_m);
        let thinned_m = thin(&points_m, scan.leaf_m);
        if scan.keep_all {
            points_m.retain(|&point_m| is_usable(point_m));
        }
        let whole = packets(if scan.keep_all { &points_m } else { &thinned_m }.iter().copied());
        let caches = lock(&pyramid.spare_caches)
            .pop()
            .unwrap_or_else(|| (0..pyramid.threads.count()).map(|_| Mutex::default()).collect());
        Self { pyramid, thinned_m, whole, probes: OnceLock::new(), caches }
    }

    fn sample(&self, wanted: u32) -> Vec<Packet> {
        let available = self.thinned_m.len() as u32;
        let rows = (0..wanted.min(available)).map(|index| pick(index, wanted, available));
        packets(rows.map(|row| self.thinned_m[row as usize]))
    }

    fn sums(&self, packets: &[Packet], pose: &LocalPose, stage: &Stage) -> Sums {
        let level = stage.level as usize;
        let pieces = self.pyramid.threads.map(packets.chunks(PIECE_PACKETS), |piece| {
            let thread = rayon::current_thread_index().unwrap_or(0);
            let cache = &mut lock(&self.caches[thread % self.caches.len()]).0[level];
            score(piece, pose, stage, &self.pyramid.levels[level], cache)
        });
        total(pieces)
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
        let progress = threads.map(starts, |&start| self.descend(plan, &samples, start));
        let mut evidence = Vec::new();
        if plan.judge != 0 {
            let probes = self.probes.get_or_init(|| probes(&self.thinned_m, levels[0].size_m));
            evidence = threads
                .map(&progress, |progress| gather(probes, &progress.pose, &levels[0], threads));
        }
        Ok(Outcomes { progress, evidence })
    }
}

impl Drop for CpuSession<'_> {
    fn drop(&mut self) {
        self.caches.iter().for_each(|cache| lock(cache).clear());
        lock(&self.pyramid.spare_caches).push(std::mem::take(&mut self.caches));
    }
}

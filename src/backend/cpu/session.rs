//! One scan on the host: calls [`register`] from each seed, and finds the correspondences.

use std::sync::Mutex;

use super::CpuPyramid;
use super::evaluate::{Packet, evaluate, packets};
use super::level::{Level, NeighbourhoodCache};
use crate::base::error::Result;
use crate::base::threads::{Threads, lock};
use crate::ndt::cell::LEVELS;
use crate::ndt::downsample::downsample;
use crate::ndt::engine::{Registrations, Session};
use crate::ndt::newton::Derivatives;
use crate::ndt::patch::Patches;
use crate::ndt::plan::{ALL_POINTS, Plan, Stage};
use crate::ndt::pose::LocalPose;
use crate::ndt::register::register;
use crate::ndt::scan::{LocalScan, sample_index};

/// Packets that one task evaluates.
const PIECE_PACKETS: usize = 128;
/// Probes that one task finds the patches of: a whole number of vectors.
const PIECE_PROBES: usize = 256;

/// A cache of each level, for each thread of the pool and for the caller's.
pub(super) type Caches = Vec<Mutex<[NeighbourhoodCache; LEVELS]>>;

pub(super) struct CpuSession<'a> {
    levels: &'a [Level],
    threads: &'a Threads,
    downsampled_m: Vec<[f32; 3]>,
    all_points: Vec<Packet>,
    patches: Patches<'a>,
    caches: Caches,
    /// Where the caches came from, and go back to.
    idle_caches: &'a Mutex<Vec<Caches>>,
}

impl<'a> CpuSession<'a> {
    pub(super) fn new(pyramid: &'a CpuPyramid, scan: &LocalScan<'_>) -> Self {
        let CpuPyramid { levels, surfaces, threads, idle_caches } = pyramid;
        let patches =
            Patches { table: surfaces, resolution_m: levels[0].size_m, is_flat: scan.is_flat };
        let downsampled = downsample(scan);
        let all_points = packets(downsampled.all_points_m().iter().copied());
        let caches = lock(idle_caches)
            .pop()
            .unwrap_or_else(|| (0..=threads.count()).map(|_| Mutex::default()).collect());
        let downsampled_m = downsampled.points_m;
        Self { levels, threads, downsampled_m, all_points, patches, caches, idle_caches }
    }

    fn sample(&self, wanted: u32) -> impl ExactSizeIterator<Item = [f32; 3]> {
        let available = self.downsampled_m.len() as u32;
        let rows =
            (0..wanted.min(available)).map(move |index| sample_index(index, wanted, available));
        rows.map(|row| self.downsampled_m[row as usize])
    }

    /// Pieces of a fixed size are summed in order, so the thread count changes no bit.
    fn evaluate(&self, packets: &[Packet], pose: &LocalPose, stage: &Stage) -> Derivatives {
        let level = stage.level as usize;
        let pieces = self.threads.map(packets.chunks(PIECE_PACKETS), |piece| {
            self.with_cache(level, |cache| evaluate(piece, pose, stage, &self.levels[level], cache))
        });
        let mut total = [0.0; size_of::<Derivatives>() / 4];
        for piece in pieces.chunks(1).map(bytemuck::cast_slice::<_, f32>) {
            total.iter_mut().zip(piece).for_each(|(total, term)| *total += term);
        }
        bytemuck::cast::<[f32; _], _>(total)
    }

    fn with_cache<T>(&self, level: usize, work: impl FnOnce(&mut NeighbourhoodCache) -> T) -> T {
        let thread = rayon::current_thread_index().map_or(0, |index| index + 1);
        work(&mut lock(&self.caches[thread % self.caches.len()])[level])
    }
}

impl Session for CpuSession<'_> {
    fn register(&mut self, plan: &Plan, seeds: &[LocalPose]) -> Result<Registrations> {
        let sample = |stage: &Stage| {
            (stage.points != ALL_POINTS).then(|| packets(self.sample(stage.points)))
        };
        let samples: Vec<_> = plan.stages().iter().map(sample).collect();
        let evaluate = |pose: &LocalPose, stage: usize| {
            let packets = samples[stage].as_ref().unwrap_or(&self.all_points);
            self.evaluate(packets, pose, &plan.stages()[stage])
        };
        let estimates = self.threads.map(seeds, |&seed| register(seed, plan, evaluate));
        let probes_m: Vec<_> = self.sample(plan.probes()).collect();
        let wanted = estimates.iter().filter(|_| plan.wants_correspondences());
        let correspondences = self.threads.map(wanted, |estimate| {
            let pieces = probes_m.chunks(PIECE_PROBES);
            self.threads
                .map(pieces, |piece| self.patches.correspond(piece, &estimate.pose))
                .concat()
        });
        Ok(Registrations { estimates, correspondences })
    }
}

impl Drop for CpuSession<'_> {
    fn drop(&mut self) {
        lock(self.idle_caches).push(std::mem::take(&mut self.caches));
    }
}

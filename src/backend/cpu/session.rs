//! One scan on the host: calls [`register`] from each seed, and finds the correspondences.

use std::sync::Mutex;

use super::CpuPyramid;
use super::evaluate::{Packet, evaluate, packets};
use super::level::{Level, NeighbourhoodCache};
use crate::base::error::Result;
use crate::base::threads::{Threads, lock, seat};
use crate::ndt::cell::LEVELS;
use crate::ndt::downsample::downsample;
use crate::ndt::engine::{Registrations, Session};
use crate::ndt::newton::Derivatives;
use crate::ndt::patch::Patches;
use crate::ndt::plan::{ALL_POINTS, MAX_STAGE_POINTS, Plan, Stage};
use crate::ndt::pose::LocalPose;
use crate::ndt::register::register;
use crate::ndt::scan::{LocalScan, sample_of};

/// Packets of a sample that one task evaluates, and rows of a stage on all points.
const SAMPLE_PACKETS: usize = 8;
const PIECE_ROWS: usize = 1024;
pub(super) const SAMPLE_PIECES: usize = MAX_STAGE_POINTS as usize / (16 * SAMPLE_PACKETS);
/// Probes that one task finds the patches of: a whole number of vectors.
const PIECE_PROBES: usize = 64;

/// A cache of each level, for each thread's seat.
pub(super) type Caches = Vec<Mutex<[NeighbourhoodCache; LEVELS]>>;

pub(super) struct CpuSession<'a> {
    levels: &'a [Level],
    threads: &'a Threads,
    downsampled_m: Vec<[f32; 3]>,
    scan: &'a LocalScan<'a>,
    patches: Patches<'a>,
    caches: Caches,
    /// Where the caches came from, and go back to.
    idle_caches: &'a Mutex<Vec<Caches>>,
}

impl<'a> CpuSession<'a> {
    pub(super) fn new(pyramid: &'a CpuPyramid, scan: &'a LocalScan<'_>) -> Self {
        let CpuPyramid { levels, surfaces, threads, idle_caches } = pyramid;
        let patches =
            Patches { table: surfaces, resolution_m: levels[0].size_m, is_flat: scan.is_flat };
        let downsampled_m = downsample(scan, threads);
        let caches = lock(idle_caches)
            .pop()
            .unwrap_or_else(|| (0..threads.count()).map(|_| Mutex::default()).collect());
        Self { levels, threads, downsampled_m, scan, patches, caches, idle_caches }
    }

    /// A piece of all the points. It is made again at each iteration, which is sooner than keeping it.
    fn piece(&self, first: usize) -> Vec<Packet> {
        if self.scan.keep_all {
            return packets(self.scan.usable_rows(first..first + PIECE_ROWS).into_iter());
        }
        packets(self.downsampled_m[first..].iter().take(PIECE_ROWS).copied())
    }

    /// Pieces of a fixed size are summed in order, so the thread count changes no bit.
    fn evaluate(
        &self,
        sample: &[Packet],
        pose: &LocalPose,
        stage: &Stage,
        threads: &Threads,
    ) -> Derivatives {
        let level = stage.level as usize;
        let of_piece = |piece: &[Packet]| {
            let caches = &mut lock(&self.caches[seat() % self.caches.len()]);
            evaluate(piece, pose, stage, &self.levels[level], &mut caches[level])
        };
        let pieces = if stage.points == ALL_POINTS {
            let rows = if self.scan.keep_all { self.scan.rows() } else { self.downsampled_m.len() };
            threads.map((0..rows).step_by(PIECE_ROWS), |first| of_piece(&self.piece(first)))
        } else if sample.len() > SAMPLE_PACKETS {
            threads.map(sample.chunks(SAMPLE_PACKETS), of_piece)
        } else {
            return of_piece(sample);
        };
        let mut total = [0.0; size_of::<Derivatives>() / 4];
        for piece in pieces {
            let terms: [f32; size_of::<Derivatives>() / 4] = bytemuck::cast(piece);
            total = std::array::from_fn(|index| total[index] + terms[index]);
        }
        bytemuck::cast::<[f32; _], _>(total)
    }
}

impl Session for CpuSession<'_> {
    fn register(&mut self, plan: &Plan, seeds: &[LocalPose]) -> Result<Registrations> {
        let sample = |stage: &Stage| match stage.points {
            ALL_POINTS => Vec::new(),
            wanted => packets(sample_of(&self.downsampled_m, wanted)),
        };
        let samples: Vec<_> = plan.stages().iter().map(sample).collect();
        // Many seeds keep the threads busy by themselves.
        let threads = self.threads.only_if(seeds.len() < self.threads.count());
        let evaluate = |pose: &LocalPose, stage: usize| {
            self.evaluate(&samples[stage], pose, &plan.stages()[stage], threads)
        };
        let run =
            |seeds: &[_]| Vec::from_iter(seeds.iter().map(|&seed| register(seed, plan, evaluate)));
        let task_seeds = (seeds.len() / (16 * self.threads.count())).max(1);
        let estimates = self.threads.map(seeds.chunks(task_seeds), run).concat();
        let probes_m: Vec<_> = sample_of(&self.downsampled_m, plan.probes()).collect();
        let wanted = estimates.iter().filter(|_| plan.wants_correspondences());
        let correspondences = self.threads.map(wanted, |estimate| {
            let pieces =
                probes_m.chunks(if threads.count() > 1 { PIECE_PROBES } else { usize::MAX });
            threads.map(pieces, |piece| self.patches.correspond(piece, &estimate.pose)).concat()
        });
        Ok(Registrations { estimates, correspondences })
    }
}

impl Drop for CpuSession<'_> {
    fn drop(&mut self) {
        lock(self.idle_caches).push(std::mem::take(&mut self.caches));
    }
}

//! One scan on the host: calls [`register`] from each seed, and finds the correspondences.

use std::borrow::Cow;
use std::sync::{Mutex, OnceLock};

use super::CpuPyramid;
use super::evaluate::{Packet, evaluate, packets};
use super::level::{Level, NeighbourhoodCache};
use crate::base::error::Result;
use crate::base::threads::{Threads, lock, seat};
use crate::ndt::cell::LEVELS;
use crate::ndt::downsample::{all_points, downsample};
use crate::ndt::engine::{Registrations, Session};
use crate::ndt::newton::Derivatives;
use crate::ndt::patch::Patches;
use crate::ndt::plan::{ALL_POINTS, MAX_STAGE_POINTS, Plan, Stage};
use crate::ndt::pose::LocalPose;
use crate::ndt::register::register;
use crate::ndt::scan::{LocalScan, sample_index};

/// Packets that one task evaluates, of a sample and of all points.
const SAMPLE_PACKETS: usize = 8;
const PIECE_PACKETS: usize = 64;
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
    /// Made for the first stage that uses them.
    all_points: OnceLock<Vec<Packet>>,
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
        let (downsampled_m, all_points) = (downsample(scan, threads), OnceLock::new());
        let caches = lock(idle_caches)
            .pop()
            .unwrap_or_else(|| (0..threads.count()).map(|_| Mutex::default()).collect());
        Self { levels, threads, downsampled_m, scan, all_points, patches, caches, idle_caches }
    }

    fn sample(&self, wanted: u32) -> impl ExactSizeIterator<Item = [f32; 3]> {
        let available = self.downsampled_m.len() as u32;
        let rows =
            (0..wanted.min(available)).map(move |index| sample_index(index, wanted, available));
        rows.map(|row| self.downsampled_m[row as usize])
    }

    /// Pieces of a fixed size are summed in order, so the thread count changes no bit.
    fn evaluate(
        &self,
        packets: &[Packet],
        pose: &LocalPose,
        stage: &Stage,
        threads: &Threads,
    ) -> Derivatives {
        let level = stage.level as usize;
        let of_piece = |piece| {
            self.with_cache(level, |cache| evaluate(piece, pose, stage, &self.levels[level], cache))
        };
        let is_sample = stage.points != ALL_POINTS;
        let piece_packets = if is_sample { SAMPLE_PACKETS } else { PIECE_PACKETS };
        if packets.len() <= piece_packets {
            return of_piece(packets);
        }
        let mut total = [0.0; size_of::<Derivatives>() / 4];
        for piece in threads.map(packets.chunks(piece_packets), of_piece) {
            let terms: [f32; size_of::<Derivatives>() / 4] = bytemuck::cast(piece);
            total = std::array::from_fn(|index| total[index] + terms[index]);
        }
        bytemuck::cast::<[f32; _], _>(total)
    }

    fn with_cache<T>(&self, level: usize, work: impl FnOnce(&mut NeighbourhoodCache) -> T) -> T {
        work(&mut lock(&self.caches[seat() % self.caches.len()])[level])
    }
}

impl Session for CpuSession<'_> {
    fn register(&mut self, plan: &Plan, seeds: &[LocalPose]) -> Result<Registrations> {
        let every = || packets(all_points(self.scan, &self.downsampled_m).iter().copied());
        let sample = |stage: &Stage| match stage.points {
            ALL_POINTS => Cow::from(self.all_points.get_or_init(every)),
            wanted => packets(self.sample(wanted)).into(),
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
        let probes_m: Vec<_> = self.sample(plan.probes()).collect();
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

//! One scan on the host: calls [`register`] from each seed, and gathers the evidence.

use std::sync::{Mutex, OnceLock};

use bytemuck::Zeroable;
use fearless_simd::dispatch;

use super::evaluate::{Packet, evaluate, packets};
use super::level::{Level, NeighbourhoodCache};
use super::normals::sample_points;
use crate::base::error::Result;
use crate::base::threads::{Threads, lock};
use crate::ndt::cell::LEVELS;
use crate::ndt::downsample::downsample;
use crate::ndt::engine::{Registrations, Session};
use crate::ndt::evidence::{Classifier, Evidence, SamplePoint};
use crate::ndt::newton::Derivatives;
use crate::ndt::plan::{ALL_POINTS, Plan, Stage};
use crate::ndt::pose::LocalPose;
use crate::ndt::register::register;
use crate::ndt::scan::{LocalScan, sample_index};

/// Packets that one task evaluates.
const PIECE_PACKETS: usize = 128;

/// A cache of each level, for each thread of the pool and for the caller's.
pub(super) type Caches = Vec<Mutex<[NeighbourhoodCache; LEVELS]>>;

pub(super) struct CpuSession<'a> {
    levels: &'a [Level],
    threads: &'a Threads,
    downsampled_m: Vec<[f32; 3]>,
    all_points: Vec<Packet>,
    sample_points: OnceLock<Vec<SamplePoint>>,
    caches: Caches,
    /// Where the caches came from, and go back to.
    idle_caches: &'a Mutex<Vec<Caches>>,
}

impl<'a> CpuSession<'a> {
    pub(super) fn new(
        levels: &'a [Level],
        threads: &'a Threads,
        idle_caches: &'a Mutex<Vec<Caches>>,
        scan: &LocalScan<'_>,
    ) -> Self {
        let downsampled = downsample(scan);
        let all_points = packets(downsampled.all_points_m().iter().copied());
        let caches = lock(idle_caches)
            .pop()
            .unwrap_or_else(|| (0..=threads.count()).map(|_| Mutex::default()).collect());
        let (downsampled_m, sample_points) = (downsampled.points_m, OnceLock::new());
        Self { levels, threads, downsampled_m, all_points, sample_points, caches, idle_caches }
    }

    /// None for a stage on all points.
    fn sample(&self, stage: &Stage) -> Option<Vec<Packet>> {
        let (wanted, available) = (stage.points, self.downsampled_m.len() as u32);
        let rows = (0..wanted.min(available)).map(|index| sample_index(index, wanted, available));
        (wanted != ALL_POINTS).then(|| packets(rows.map(|row| self.downsampled_m[row as usize])))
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

    fn evidence(&self, pose: &LocalPose) -> Evidence {
        let (level, samples) = (&self.levels[0], self.sample_points());
        let classifier = Classifier::new(pose, level.size_m, |key| level.find(key));
        let (simd, mut evidence) = (fearless_simd::Level::new(), Evidence::zeroed());
        self.with_cache(0, |cache| {
            cache.make_room();
            dispatch!(simd, _ => for sample in samples {
                let (key, local_m) = classifier.cell_of(classifier.rotated_m(sample.point_m));
                let index = cache.index(level, key) as usize;
                let nearest = cache.neighbourhoods[index].nearest(local_m);
                classifier.classify(sample, nearest, &mut evidence);
            });
        });
        evidence
    }

    fn sample_points(&self) -> &[SamplePoint] {
        self.sample_points.get_or_init(|| sample_points(&self.downsampled_m, self.levels[0].size_m))
    }

    fn with_cache<T>(&self, level: usize, work: impl FnOnce(&mut NeighbourhoodCache) -> T) -> T {
        let thread = rayon::current_thread_index().map_or(0, |index| index + 1);
        work(&mut lock(&self.caches[thread % self.caches.len()])[level])
    }
}

impl Session for CpuSession<'_> {
    fn register(&mut self, plan: &Plan, seeds: &[LocalPose]) -> Result<Registrations> {
        let samples: Vec<_> = plan.stages().iter().map(|stage| self.sample(stage)).collect();
        let evaluate = |pose: &LocalPose, stage: usize| {
            let packets = samples[stage].as_ref().unwrap_or(&self.all_points);
            self.evaluate(packets, pose, &plan.stages()[stage])
        };
        // One more task, with no seed, estimates the normals meanwhile.
        let lacks_normals = plan.wants_evidence() && self.sample_points.get().is_none();
        let tasks = seeds.iter().map(Some).chain(lacks_normals.then_some(None));
        let estimates = self.threads.map(tasks, |seed| {
            if seed.is_none() {
                self.sample_points();
            }
            seed.map(|&seed| register(seed, plan, evaluate))
        });
        let estimates: Vec<_> = estimates.into_iter().flatten().collect();
        let wanted = estimates.iter().filter(|_| plan.wants_evidence());
        let evidence = self.threads.map(wanted, |estimate| self.evidence(&estimate.pose));
        Ok(Registrations { estimates, evidence })
    }
}

impl Drop for CpuSession<'_> {
    fn drop(&mut self) {
        lock(self.idle_caches).push(std::mem::take(&mut self.caches));
    }
}

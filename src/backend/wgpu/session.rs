//! One scan on the device. The host draws its samples, and sends a batch of seeds with them in one
//! submission, from the copy up to the copy down.

use bytemuck::{bytes_of, cast_slice, pod_collect_to_vec};

use super::Shared;
use super::job::{Job, MAX_FULL_SEEDS, Outcome, POSE_WORDS, Points, ROWS};
use super::shaders::NARROW_THREADS;
use super::table::Table;
use super::workspace::{ALL_POINTS_BYTE, ALL_POINTS_WORD, MAX_BATCH_PROBES, MAX_SEEDS, Workspace};
use crate::base::error::Result;
use crate::ndt::correspondence::{Correspondences, LANES};
use crate::ndt::downsample::{all_points, downsample};
use crate::ndt::engine::{Registrations, Session};
use crate::ndt::plan::{ALL_POINTS, Plan};
use crate::ndt::pose::LocalPose;
use crate::ndt::scan::{LocalScan, sample_of};

/// Iterations on all points that are queued before looking: enough for most scans.
const QUEUED_ITERATIONS: usize = 2;
/// The points of all the seeds and iterations of a submission. It keeps one short on a small GPU.
const MAX_EVALUATIONS: usize = 1 << 23;

pub(super) struct WgpuSession<'a> {
    shared: &'a Shared,
    /// Of voxels, and of surfaces.
    tables: [&'a Table; 2],
    job: Job,
    scan: &'a LocalScan<'a>,
    downsampled_m: Vec<[f32; 3]>,
    /// How many points a stage on all points has, once they are on the device.
    all_count: Option<u32>,
    /// None once its work has failed.
    workspace: Option<Workspace>,
    while_waiting: Option<fn()>,
}

impl<'a> WgpuSession<'a> {
    pub(super) fn new(
        shared: &'a Shared,
        tables: [&'a Table; 2],
        job: Job,
        scan: &'a LocalScan<'_>,
    ) -> Result<Self> {
        shared.gpu.check()?;
        let downsampled_m = downsample(scan, &shared.threads);
        let workspace =
            shared.lend(if scan.keep_all { scan.rows() } else { downsampled_m.len() })?;
        Ok(Self {
            shared,
            tables,
            job: Job { is_flat: scan.is_flat.into(), ..job },
            scan,
            downsampled_m,
            all_count: None,
            workspace: Some(workspace),
            while_waiting: None,
        })
    }

    /// Commands that start by copying the job, its seeds and its points to the device.
    fn send(&mut self, workspace: &Workspace, seeds: &[LocalPose]) -> Result<wgpu::CommandEncoder> {
        let mut commands = self.shared.gpu.device.create_command_encoder(&Default::default());
        let mut send = |first_byte: u64, pieces: &[&[u8]]| {
            let (from, to) = (&workspace.upload, &workspace.job);
            let copy =
                |bytes| commands.copy_buffer_to_buffer(from, first_byte, to, first_byte, bytes);
            from.write(first_byte, pieces).map(copy)
        };
        let (plan, mut points_m) = (self.job.plan, Vec::new());
        if plan.full_iterations() > 0 && self.all_count.is_none() {
            let pieces_m = all_points(self.scan, &self.downsampled_m, &self.shared.threads);
            send(ALL_POINTS_BYTE, &Vec::from_iter(pieces_m.iter().map(|it| cast_slice(it))))?;
            self.all_count = Some(pieces_m.iter().map(|it| it.len() as u32).sum());
        }
        let mut draw = |wanted: u32| {
            if wanted == ALL_POINTS {
                return Points {
                    first_word: ALL_POINTS_WORD as u32,
                    count: self.all_count.unwrap_or(0),
                };
            }
            let (first_word, sample) = (
                POSE_WORDS * seeds.len() + 3 * points_m.len(),
                sample_of(&self.downsampled_m, wanted),
            );
            let count = sample.len() as u32;
            points_m.extend(sample);
            Points { first_word: first_word as u32, count }
        };
        for (points, stage) in self.job.stage_points.iter_mut().zip(plan.stages()) {
            *points = draw(stage.points);
        }
        self.job.probes = draw(plan.probes());
        send(0, &[bytes_of(&self.job), cast_slice(seeds), cast_slice(&points_m)])?;
        workspace.upload.unmap();
        Ok(commands)
    }

    /// Queues the sampled stages if it `is_first`, some iterations on all points, and the correspondences.
    fn dispatch(
        &self,
        pass: &mut wgpu::ComputePass<'_>,
        seeds: u32,
        is_first: bool,
        iterations: usize,
    ) {
        let ([voxels, surfaces], plan) = (self.tables, &self.job.plan);
        let pipelines = self.shared.gpu.pipelines(voxels.is_split() || surfaces.is_split());
        let mut dispatch = |pipeline, table: &Table, groups: usize| {
            pass.set_pipeline(pipeline);
            pass.set_bind_group(1, &*table.binding, &[]);
            pass.dispatch_workgroups(groups as u32, seeds, 1);
        };
        if is_first {
            // By the plan alone, since the number of threads changes the rounding.
            let is_narrow = plan.stages().iter().all(|stage| stage.points <= NARROW_THREADS);
            dispatch(
                if is_narrow { &pipelines.register_narrow } else { &pipelines.register_wide },
                voxels,
                1,
            );
        }
        for _ in 0..iterations {
            dispatch(&pipelines.evaluate_all, voxels, ROWS);
            dispatch(&pipelines.iterate_all, voxels, 1);
        }
        if plan.wants_correspondences() {
            dispatch(&pipelines.correspond, surfaces, probe_lanes(plan));
        }
    }

    fn run_batch(
        &mut self,
        workspace: &Workspace,
        seeds: &[LocalPose],
        registrations: &mut Registrations,
    ) -> Result<()> {
        let (Shared { gpu, timeout, .. }, plan) = (self.shared, self.job.plan);
        let outcome_bytes = seeds.len() * size_of::<Outcome>();
        let seed_bytes = probe_lanes(&plan) / LANES * size_of::<Correspondences>();
        let bytes = (outcome_bytes + seeds.len() * seed_bytes) as u64;
        let at_once =
            (MAX_EVALUATIONS / (seeds.len() * workspace.rows).max(1)).clamp(1, QUEUED_ITERATIONS);
        let mut sent = Some(self.send(workspace, seeds)?);
        for done in (0..plan.full_iterations().max(1)).step_by(at_once) {
            let is_first = sent.is_some();
            let mut commands = sent
                .take()
                .unwrap_or_else(|| gpu.device.create_command_encoder(&Default::default()));
            let mut pass = commands.begin_compute_pass(&Default::default());
            pass.set_bind_group(0, &*workspace.binding, &[]);
            let iterations = at_once.min(plan.full_iterations() - done);
            self.dispatch(&mut pass, seeds.len() as u32, is_first, iterations);
            drop(pass);
            commands.copy_buffer_to_buffer(&workspace.results, 0, &workspace.download, 0, bytes);
            let mapped = &[&*workspace.download, &workspace.upload][..1 + usize::from(is_first)];
            gpu.run(commands, mapped, *timeout, self.while_waiting.take())?;

            let is_finished = workspace.download.read(bytes, |read| {
                let (outcomes, correspondences) = read.split_at(outcome_bytes);
                let outcomes: Vec<Outcome> = pod_collect_to_vec(outcomes);
                let is_finished =
                    outcomes.iter().all(|it| it.stage as usize == plan.stages().len());
                if is_finished {
                    registrations.estimates.extend(outcomes.iter().map(|it| it.estimate));
                    let each = correspondences.chunks(seed_bytes.max(1));
                    registrations.correspondences.extend(each.map(pod_collect_to_vec));
                }
                is_finished
            })?;
            if is_finished {
                return Ok(());
            }
        }
        Err(gpu.fail("it did not finish within its plan"))
    }
}

fn probe_lanes(plan: &Plan) -> usize {
    (plan.probes() as usize).next_multiple_of(LANES)
}

fn batch_seeds(plan: &Plan, rows: usize) -> usize {
    let sampled = plan.stages().iter().filter(|stage| stage.points != ALL_POINTS);
    let evaluations =
        sampled.map(|stage| (stage.points * stage.max_iterations) as usize).sum::<usize>();
    let (most, evaluations) = match plan.stages().last() {
        Some(stage) if stage.points == ALL_POINTS => (MAX_FULL_SEEDS, evaluations + rows),
        _ => (MAX_SEEDS, evaluations),
    };
    (MAX_EVALUATIONS / evaluations.max(1))
        .min(MAX_BATCH_PROBES / probe_lanes(plan).max(1))
        .clamp(1, most)
}

impl Session for WgpuSession<'_> {
    fn register(&mut self, plan: &Plan, seeds: &[LocalPose]) -> Result<Registrations> {
        let workspace =
            self.workspace.take().ok_or_else(|| self.shared.gpu.fail("in an earlier call"))?;
        let mut registrations = Registrations::default();
        self.job.plan = *plan;
        for seeds in seeds.chunks(batch_seeds(plan, workspace.rows)) {
            self.run_batch(&workspace, seeds, &mut registrations)?;
        }
        self.workspace = Some(workspace);
        Ok(registrations)
    }

    fn while_waiting(&mut self, work: fn()) {
        self.while_waiting = Some(work);
    }
}

impl Drop for WgpuSession<'_> {
    fn drop(&mut self) {
        self.shared.workspaces.take_back(self.workspace.take());
    }
}

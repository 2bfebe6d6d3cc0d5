//! A map on the device: the host builds its two tables, and uploads them.

use std::sync::Arc;

use bytemuck::{Zeroable, cast_slice};

use super::job::{Job, Level};
use super::session::WgpuSession;
use super::table::Table;
use super::{Shared, surface_bytes, voxel_table};
use crate::base::error::Result;
use crate::ndt::cell::Cell;
use crate::ndt::engine::{MapSize, Pyramid, Session};
use crate::ndt::levels::levels;
use crate::ndt::scan::LocalScan;
use crate::ndt::surface_points::CellPoints;
use crate::ndt::surface_table::SurfaceTable;
use crate::ndt::voxel::Voxel;

const VECTOR_BYTES: usize = size_of::<voxel_table::Bucket>();

pub(super) struct WgpuPyramid {
    /// For each level, its buckets and then its voxels.
    voxels: Table,
    /// The slots and then the words.
    surfaces: Table,
    /// With what a job says of the map.
    job: Job,
    shared: Arc<Shared>,
}

impl WgpuPyramid {
    pub(super) fn new(
        shared: &Arc<Shared>,
        cells: &[&[Cell]],
        surfaces: &[&[CellPoints]],
        resolution_m: f64,
    ) -> Result<Self> {
        // Most maps that do not fit are refused before any work.
        shared.budget.check(surface_bytes(MapSize::of(cells, surfaces)))?;
        let (threads, mut job) = (&shared.threads, Job::zeroed());
        let levels = levels(cells, resolution_m, threads);
        let buckets =
            threads.only_if(levels[0].pieces.len() > 1).map(&levels, voxel_table::buckets);
        let (mut parts, mut vectors) = (Vec::new(), 0);
        for ((place, level), buckets) in job.levels.iter_mut().zip(&levels).zip(&buckets) {
            *place = Level {
                first_bucket: vectors as u32,
                bucket_count: buckets.len() as u32,
                first_voxel: (vectors + buckets.len()) as u32,
                size_m: level.size_m,
            };
            parts.push(cast_slice(buckets));
            parts.extend(level.pieces.iter().map(|piece| cast_slice(piece)));
            vectors += buckets.len() + level.count() * size_of::<Voxel>() / VECTOR_BYTES;
        }
        let voxels = Table::upload(shared, &parts)?;
        drop((levels, buckets));

        let SurfaceTable { slots, words } = SurfaceTable::new(surfaces, threads);
        job.surface_slots = slots.len() as u32;
        let surfaces = Table::upload(shared, &[cast_slice(&slots), cast_slice(&words)])?;
        // So that no scan waits for the compiler.
        shared.gpu.pipelines(voxels.is_split() || surfaces.is_split());
        shared.gpu.check().map(|()| Self { voxels, surfaces, job, shared: shared.clone() })
    }
}

impl Pyramid for WgpuPyramid {
    fn session<'a>(&'a self, scan: &'a LocalScan<'_>) -> Result<Box<dyn Session + 'a>> {
        let tables = [&self.voxels, &self.surfaces];
        Ok(Box::new(WgpuSession::new(&self.shared, tables, self.job, scan)?))
    }

    fn voxels(&self, level: usize) -> Result<Vec<Voxel>> {
        let Level { first_voxel, bucket_count, .. } = self.job.levels[level];
        let table = self.voxels.download(&self.shared)?;
        let voxels = table[first_voxel as usize * VECTOR_BYTES..].chunks_exact(size_of::<Voxel>());
        Ok(voxels.take(bucket_count as usize - 1).map(bytemuck::pod_read_unaligned).collect())
    }
}

//! The CPU back end. Its results do not depend on the number of threads.

mod evaluate;
mod level;
mod session;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};

use crate::base::config::{Backend, Config};
use crate::base::device::Device;
use crate::base::error::Result;
use crate::base::threads::Threads;
use crate::ndt::cell::Cell;
use crate::ndt::engine::{Capacity, DeviceUsage, Engine, MapSize, Provider, Pyramid, Session};
use crate::ndt::scan::LocalScan;
use crate::ndt::surface_points::CellPoints;
use crate::ndt::surface_table::SurfaceTable;
use crate::ndt::voxel::Voxel;
use level::Level;
use session::{Caches, CpuSession};

pub(super) struct Cpu;

impl Provider for Cpu {
    fn backend(&self) -> Backend {
        Backend::Cpu
    }

    fn start(&self, _: &Config, threads: Threads) -> Result<Box<dyn Engine>> {
        Ok(Box::new(CpuEngine { threads }))
    }

    fn devices(&self) -> Result<Vec<Device>> {
        Ok(Vec::new())
    }

    fn sufficient_bytes(&self, _: MapSize) -> u64 {
        0
    }
}

struct CpuEngine {
    threads: Threads,
}

impl Engine for CpuEngine {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn backend(&self) -> Backend {
        Backend::Cpu
    }

    fn device_usage(&self) -> Option<DeviceUsage> {
        None
    }

    fn capacity(&self) -> Capacity {
        Capacity { max_cells: u64::MAX, typical_cells: u64::MAX, quick_cells: 100_000 }
    }

    fn threads_for(&self, _: usize) -> usize {
        session::SAMPLE_PIECES
    }

    fn pyramid(
        &self,
        cells: &[&[Cell]],
        surfaces: &[&[CellPoints]],
        resolution_m: f64,
    ) -> Result<Arc<dyn Pyramid>> {
        Ok(Arc::new(CpuPyramid {
            levels: level::build_levels(cells, resolution_m, &self.threads),
            surfaces: SurfaceTable::new(surfaces, &self.threads),
            threads: self.threads.clone(),
            idle_caches: Mutex::default(),
        }))
    }
}

struct CpuPyramid {
    levels: Vec<Level>,
    surfaces: SurfaceTable,
    threads: Threads,
    /// The caches of the aligns that have ended. They hold the map's data, and none of a scan's.
    idle_caches: Mutex<Vec<Caches>>,
}

impl Pyramid for CpuPyramid {
    fn session<'a>(&'a self, scan: &'a LocalScan<'_>) -> Result<Box<dyn Session + 'a>> {
        Ok(Box::new(CpuSession::new(self, scan)))
    }

    fn voxels(&self, level: usize) -> Result<Vec<Voxel>> {
        Ok(self.levels[level].pieces.concat())
    }
}

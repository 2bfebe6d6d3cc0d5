//! The wgpu back end, for any maker's GPU. Its shaders are in `kernels/wgsl/`, and use only WebGPU's core
//! features and default limits. The host builds the map's tables and downsamples the scan.
//! `docs/gpu.md` gives its promises.

mod adapters;
mod budget;
mod gpu;
mod job;
mod pyramid;
mod session;
mod shaders;
mod table;
#[cfg(test)]
mod translation;
mod voxel_table;
mod workspace;

use std::sync::Arc;
use std::time::Duration;

use crate::backend::pool::{INITIAL_ROWS, Pool};
use crate::base::config::{Backend, Config, require};
use crate::base::device::{Device, DeviceKind};
use crate::base::error::Result;
use crate::base::threads::Threads;
use crate::ndt::cell::Cell;
use crate::ndt::downsample::PIECE_ROWS;
use crate::ndt::engine::{Capacity, DeviceUsage, Engine, MapSize, Provider, Pyramid};
use crate::ndt::surface_points::CellPoints;
use crate::ndt::surface_table::SurfaceTable;
use budget::Budget;
use gpu::Gpu;
use pyramid::WgpuPyramid;
use workspace::Workspace;

/// What a cell of an ordinary map takes, with its share of the coarser levels.
const CELL_BYTES: u64 = 2 * voxel_table::VOXEL_BYTES;

/// What the maps and the aligns of one matcher share.
struct Shared {
    gpu: Arc<Gpu>,
    budget: Arc<Budget>,
    workspaces: Pool<Workspace>,
    page_bytes: u64,
    timeout: Duration,
    threads: Threads,
}

impl Shared {
    fn lend(&self, rows: usize) -> Result<Workspace> {
        self.workspaces.lend(rows, |idle| idle.rows, |rows| Workspace::new(&self.budget, rows))
    }
}

pub(super) struct Wgpu {
    /// The most of a table that one buffer holds.
    pub page_bytes: u64,
}

impl Wgpu {
    pub(super) const DEFAULT: Self = Self { page_bytes: gpu::MAX_BUFFER_BYTES };
}

impl Provider for Wgpu {
    fn backend(&self) -> Backend {
        Backend::Wgpu
    }

    /// Whoever has chosen among CUDA's cards does not want another.
    fn can_stand_in(&self, config: &Config) -> bool {
        let has_chosen = config.device.is_some()
            || config.sm_count.is_some()
            || std::env::var_os("CUDA_VISIBLE_DEVICES").is_some();
        // An integrated GPU is often slower than the CPU.
        let is_wanted = |kind| match config.backend {
            Backend::Auto => kind == DeviceKind::Discrete,
            _ => kind != DeviceKind::Software,
        };
        !has_chosen
            && adapters::may_have_gpu()
            && adapters::choose(None).is_ok_and(|it| is_wanted(it.device.kind))
    }

    fn needs_self_check(&self) -> bool {
        true
    }

    fn start(&self, config: &Config, threads: Threads) -> Result<Box<dyn Engine>> {
        require(config.sm_count.is_none(), || {
            "only CUDA can keep to some multiprocessors; leave out `sm_count`".into()
        })?;
        let adapter = adapters::choose(config.device)?;
        let gpu = adapter.open()?;
        let budget = Budget::new(gpu.clone(), config.gpu_memory_bytes.unwrap_or(u64::MAX));
        budget.check(least_bytes())?;
        let (workspaces, page_bytes, timeout) =
            (Pool::default(), self.page_bytes, config.gpu_timeout);
        let shared = Shared { gpu, budget, workspaces, page_bytes, timeout, threads };
        // Made now, so that no map takes its room and the first align does not wait for it.
        shared.workspaces.take_back(Some(shared.lend(1)?));
        Ok(Box::new(WgpuEngine { shared: Arc::new(shared), device: adapter.device.clone() }))
    }

    fn devices(&self) -> Result<Vec<Device>> {
        Ok(adapters::all()?.iter().map(|adapter| adapter.device.clone()).collect())
    }

    /// For a scan of up to 131,072 points.
    fn sufficient_bytes(&self, size: MapSize) -> u64 {
        map_bytes(size) + least_bytes() + Workspace::bytes(4 * INITIAL_ROWS)
            - Workspace::bytes(INITIAL_ROWS)
    }
}

struct WgpuEngine {
    shared: Arc<Shared>,
    device: Device,
}

impl Engine for WgpuEngine {
    fn name(&self) -> &'static str {
        "wgpu"
    }

    fn backend(&self) -> Backend {
        Backend::Gpu
    }

    fn device_usage(&self) -> Option<DeviceUsage> {
        let (held_bytes, peak_bytes) = self.shared.budget.held_and_peak_bytes();
        Some(DeviceUsage { device: self.device.clone(), confinement: None, held_bytes, peak_bytes })
    }

    fn capacity(&self) -> Capacity {
        let table_bytes = shaders::PAGES as u64 * self.shared.page_bytes;
        let room_bytes = self.shared.budget.allowed_bytes.saturating_sub(least_bytes());
        Capacity {
            max_cells: room_bytes.min(table_bytes)
                / surface_bytes(MapSize { cells: 1, surface_points: 1 }),
            typical_cells: room_bytes.min(table_bytes) / map_bytes(MapSize::TYPICAL_CELL),
            quick_cells: 100_000,
        }
    }

    fn threads_for(&self, rows: usize) -> usize {
        rows.div_ceil(PIECE_ROWS)
    }

    fn pyramid(
        &self,
        cells: &[&[Cell]],
        surfaces: &[&[CellPoints]],
        resolution_m: f64,
    ) -> Result<Arc<dyn Pyramid>> {
        let build = || WgpuPyramid::new(&self.shared, cells, surfaces, resolution_m);
        let whole_bytes = || least_bytes() + map_bytes(MapSize::of(cells, surfaces));
        Ok(Arc::new(self.shared.workspaces.making_room(build, whole_bytes)?))
    }
}

fn surface_bytes(size: MapSize) -> u64 {
    SurfaceTable::bytes(size) - SurfaceTable::bytes(MapSize::default())
}

fn map_bytes(size: MapSize) -> u64 {
    CELL_BYTES * size.cells + surface_bytes(size)
}

/// The first workspace, and the tables of the smallest map on their way to the device.
fn least_bytes() -> u64 {
    Workspace::bytes(INITIAL_ROWS) + (256 << 10)
}

//! The CUDA back end, whose kernels are in `kernels/`. Only this module calls the driver,
//! and `docs/gpu.md` gives its promises.

mod arena;
#[cfg(test)]
mod constants;
mod context;
mod device;
mod diagnosis;
mod driver;
mod foreign;
mod handles;
mod kernels;
mod library;
mod pinned;
mod pyramid;
mod session;
mod staging;
mod stream;
mod upload;
mod workspace;

use std::sync::{Arc, Mutex};

use crate::backend::pool::{INITIAL_ROWS, Pool};
use crate::base::config::{Backend, Config};
use crate::base::device::{Confinement, Device};
use crate::base::device_points::DevicePoints;
use crate::base::error::{Error, Result};
use crate::base::threads::Threads;
use crate::ndt::cell::Cell;
use crate::ndt::engine::{Capacity, DeviceUsage, Engine, MapSize, Provider, Pyramid};
use crate::ndt::surface_points::CellPoints;
use crate::ndt::surface_table::SurfaceTable;
use crate::ndt::voxel::Voxel;
use arena::Arena;
use context::Context;
pub(super) use foreign::download;
use staging::Staging;
use stream::Limits;
use workspace::{ScratchLayout, Workspaces};

/// Blocks for each SM in a launch that is not confined: enough to fill any.
const BLOCKS_PER_SM: u32 = 8;
/// What a finest cell takes in its own level.
const LEVEL_BYTES: u64 = (size_of::<Voxel>() + 4 * pyramid::SPARSITY) as u64;
/// What a cell of an ordinary map takes at the build's peak, with its parents' levels and tables.
const CELL_BYTES: u64 = 200;

/// What the maps and the aligns on one GPU share.
struct Shared {
    workspaces: Workspaces,
    /// Held by the one map build at a time.
    staging: Mutex<Staging>,
    arena: Arc<Arena>,
    context: Arc<Context>,
    sm_count: usize,
    threads: Threads,
}

pub(super) struct Cuda;

impl Provider for Cuda {
    fn backend(&self) -> Backend {
        Backend::Gpu
    }

    fn start(&self, config: &Config, threads: Threads) -> Result<Box<dyn Engine>> {
        Ok(Box::new(CudaEngine::start(config, threads)?))
    }

    fn devices(&self) -> Result<Vec<Device>> {
        device::devices()
    }

    /// For a scan of up to 131,072 points.
    fn sufficient_bytes(&self, size: MapSize) -> u64 {
        let scratch_bytes = arena::allocation_bytes::<u8>(ScratchLayout::new(4 * INITIAL_ROWS).end);
        map_bytes(size) + scratch_bytes
    }
}

/// How many GPUs there are, without opening any.
pub(super) fn device_count() -> Result<usize> {
    device::count(driver::Driver::get()?)
}

struct CudaEngine {
    shared: Arc<Shared>,
    device: Device,
    confinement: Option<(Confinement, u32)>,
}

impl CudaEngine {
    fn start(config: &Config, threads: Threads) -> Result<Self> {
        let driver = driver::Driver::get()?;
        let mut device = device::choose(driver, config.device)?;
        let open = || Context::open(driver, device::handle(driver, device.index)?);
        let mut context = open()?;
        let free_bytes = context.free_bytes()?;
        let mut confinement = config
            .sm_count
            .filter(|&count| count < device.sm_count)
            .map(|count| (Confinement::CappedGrid, count));
        if let (Some((_, count)), Some(api)) = (confinement, &driver.green) {
            // Older cards have no green contexts even under a new driver.
            let mut green = open()?;
            if let Ok(count) = green.confine(api, count) {
                (context, confinement) = (green, Some((Confinement::GreenContext, count)));
            }
        }
        context.load_kernels(kernels::NAMES)?;
        let context = Arc::new(context);
        let _current = context.enter()?;

        let sm_count = confinement.map_or(device.sm_count, |(_, count)| count).max(1);
        let is_capped = matches!(confinement, Some((Confinement::CappedGrid, _)));
        let limits = Limits {
            max_blocks: if is_capped { sm_count } else { BLOCKS_PER_SM * sm_count },
            timeout: config.gpu_timeout,
        };
        // The rest is left to the driver, and to whatever else uses the card.
        let arena = Arena::new(
            context.clone(),
            config.gpu_memory_bytes.unwrap_or(free_bytes / 8 * 7).min(free_bytes),
        );
        if arena.budget_bytes < least_bytes() {
            return Err(Error::GpuMemory {
                needed_bytes: least_bytes(),
                allowed_bytes: arena.budget_bytes,
                fitting_resolution_m: None,
            });
        }
        let workspaces = Workspaces { arena: arena.clone(), limits, pool: Pool::default() };
        // Made now, so that no map takes its room and the first align does not wait for it.
        workspaces.pool.take_back(Some(workspaces.lend(1)?));
        let staging = Mutex::new(Staging::new(&context, limits)?);
        drop(_current);
        device.free_memory_bytes = free_bytes;
        let shared =
            Shared { workspaces, staging, arena, context, sm_count: sm_count as usize, threads };
        Ok(Self {
            shared: Arc::new(shared),
            device,
            confinement: confinement
                .or(config.sm_count.map(|_| (Confinement::CappedGrid, sm_count))),
        })
    }
}

impl Engine for CudaEngine {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn backend(&self) -> Backend {
        Backend::Gpu
    }

    fn device_usage(&self) -> Option<DeviceUsage> {
        let (held_bytes, peak_bytes) = self.shared.arena.held_and_peak_bytes();
        let (device, confinement) = (self.device.clone(), self.confinement);
        Some(DeviceUsage { device, confinement, held_bytes, peak_bytes })
    }

    fn capacity(&self) -> Capacity {
        let budget_bytes = self.shared.arena.budget_bytes;
        Capacity {
            max_cells: budget_bytes / LEVEL_BYTES,
            typical_cells: budget_bytes.saturating_sub(least_bytes())
                / map_bytes(MapSize::TYPICAL_CELL),
            quick_cells: u64::MAX,
        }
    }

    fn threads_for(&self, rows: usize) -> usize {
        upload::pieces(rows)
    }

    fn read_rows(&self, points: &DevicePoints<'_>, rows: &[u32]) -> Result<Option<Vec<[f64; 3]>>> {
        let _current = self.shared.context.enter()?;
        let (theirs, ours) =
            (foreign::device_of(self.shared.context.driver, points)?, self.device.index);
        if theirs != ours {
            return Err(Error::Invalid(format!(
                "the scan is on GPU {theirs}, and the matcher on GPU {ours}; make the matcher with \
                 `device` {theirs}, or copy the scan over"
            )));
        }
        let mut workspace = self.shared.workspaces.lend(1)?;
        let read = workspace.read_rows(points, rows);
        self.shared.workspaces.pool.take_back(read.is_ok().then_some(workspace));
        read.map(Some)
    }

    fn pyramid(
        &self,
        cells: &[&[Cell]],
        surfaces: &[&[CellPoints]],
        resolution_m: f64,
    ) -> Result<Arc<dyn Pyramid>> {
        let build = || pyramid::CudaPyramid::new(&self.shared, cells, surfaces, resolution_m);
        let whole_bytes = || least_bytes() + map_bytes(MapSize::of(cells, surfaces));
        Ok(Arc::new(self.shared.workspaces.pool.making_room(build, whole_bytes)?))
    }
}

fn map_bytes(size: MapSize) -> u64 {
    CELL_BYTES * size.cells + SurfaceTable::bytes(size)
}

/// The first workspace, and the tables of the smallest map.
fn least_bytes() -> u64 {
    arena::allocation_bytes::<u8>(ScratchLayout::new(INITIAL_ROWS).end) + (128 << 10)
}

//! The contract of a back end. The algorithms know nothing else of one.
//!
//! A [`Provider`] starts an [`Engine`]. That builds a [`Pyramid`] from a map's cells, which opens a
//! [`Session`] for each scan. `backend/conformance.rs` holds every back end to what is stated here.

use std::sync::Arc;

use super::cell::Cell;
use super::correspondence::Correspondences;
use super::plan::{Estimate, Plan};
use super::pose::LocalPose;
use super::scan::LocalScan;
use super::surface_points::CellPoints;
use super::voxel::Voxel;
use crate::base::config::{Backend, Config};
use crate::base::device::{Confinement, Device};
use crate::base::device_points::DevicePoints;
use crate::base::error::Result;
use crate::base::threads::Threads;

/// A back end before it is started: one entry of the list.
pub(crate) trait Provider: Sync {
    /// The value of [`Config::backend`] that names it.
    fn backend(&self) -> Backend;

    /// Whether it is to be tried under `Auto` or `Gpu`, once those before it in the list have failed.
    fn can_stand_in(&self, _: &Config) -> bool {
        false
    }

    /// Whether its drivers are so many that each must first give the CPU's results on a small scene.
    fn needs_self_check(&self) -> bool {
        false
    }

    /// An [`Error::GpuMemory`](crate::Error) means that no map at all fits the budget.
    fn start(&self, config: &Config, threads: Threads) -> Result<Box<dyn Engine>>;

    /// Its GPUs, or why there is none.
    fn devices(&self) -> Result<Vec<Device>>;

    /// The device memory that holds an ordinary map of this size, and one scan.
    fn sufficient_bytes(&self, size: MapSize) -> u64;
}

/// What a map's memory follows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MapSize {
    pub cells: u64,
    pub surface_points: u64,
}

impl MapSize {
    /// One cell of a densely surveyed surface.
    pub(crate) const TYPICAL_CELL: Self = Self { cells: 1, surface_points: 64 };

    pub(crate) fn of(cells: &[&[Cell]], surfaces: &[&[CellPoints]]) -> Self {
        let points = surfaces.iter().copied().flatten().map(|cell| cell.count() as u64);
        Self {
            cells: cells.iter().map(|cells| cells.len() as u64).sum(),
            surface_points: points.sum(),
        }
    }
}

impl std::iter::Sum for MapSize {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), |total, size| Self {
            cells: total.cells + size.cells,
            surface_points: total.surface_points + size.surface_points,
        })
    }
}

/// A started back end.
///
/// Its failures are [`Error::Gpu`](crate::Error) and `Error::GpuMemory`, on which `Auto` falls
/// back.
pub(crate) trait Engine: Send + Sync {
    /// Unique in the list.
    fn name(&self) -> &'static str;

    /// What results report: `Gpu` or `Cpu`.
    fn backend(&self) -> Backend;

    /// None for the CPU.
    fn device_usage(&self) -> Option<DeviceUsage>;

    fn capacity(&self) -> Capacity;

    /// How many host threads the start of a session keeps busy, for a scan of this many rows.
    fn threads_for(&self, rows: usize) -> usize;

    /// Some rows of points that are on its device, once their stream has written them. None if it
    /// reads no device's memory. Points that are elsewhere are an `Error::Invalid`.
    fn read_rows(&self, _: &DevicePoints<'_>, _rows: &[u32]) -> Result<Option<Vec<[f64; 3]>>> {
        Ok(None)
    }

    /// The voxels of every level, from the finest cells, and the surface points. Each key occurs
    /// once in each list; there may be none.
    fn pyramid(
        &self,
        cells: &[&[Cell]],
        surfaces: &[&[CellPoints]],
        resolution_m: f64,
    ) -> Result<Arc<dyn Pyramid>>;
}

/// An engine's GPU, and how much of it the engine uses.
pub(crate) struct DeviceUsage {
    pub device: Device,
    /// How [`Config::sm_count`] was met, and how many multiprocessors that gave.
    pub confinement: Option<(Confinement, u32)>,
    pub held_bytes: u64,
    pub peak_bytes: u64,
}

/// How large a pyramid an engine can build, in finest cells. A larger map is windowed.
pub(crate) struct Capacity {
    /// No map with more cells fits.
    pub max_cells: u64,
    /// An ordinary map with up to this many fits.
    pub typical_cells: u64,
    /// Up to this many are built in about the time that opening a saved map takes.
    pub quick_cells: u64,
}

/// An immutable map, ready for any number of scans at once.
pub(crate) trait Pyramid: Send + Sync {
    /// Downsamples a scan, keeping the points that [`downsample`](super::downsample) keeps.
    fn session<'a>(&'a self, scan: &'a LocalScan<'_>) -> Result<Box<dyn Session + 'a>>;

    /// The voxels of one level, in no particular order. Each is [`Voxel::new`]'s, bit for bit.
    fn voxels(&self, level: usize) -> Result<Vec<Voxel>>;
}

/// One scan against one map.
pub(crate) trait Session {
    /// Does what [`register`](super::register::register) does from each seed, to within rounding.
    ///
    /// It takes any plan and any number of seeds. A seed's estimate is the same on every run,
    /// whatever the other seeds, the earlier calls, or the plan's wish for correspondences.
    fn register(&mut self, plan: &Plan, seeds: &[LocalPose]) -> Result<Registrations>;

    /// Leaves the host something to do during its next wait for a device, if it has one.
    fn while_waiting(&mut self, _work: fn()) {}
}

/// A result for each seed, in order.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Registrations {
    pub estimates: Vec<Estimate>,
    /// At each estimate's pose. Empty unless the plan has probes. Vectors of zeros may follow.
    pub correspondences: Vec<Vec<Correspondences>>,
}

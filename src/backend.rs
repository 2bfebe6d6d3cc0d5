//! What the CPU and the GPU each provide. The algorithms above know only these traits.

use std::sync::Arc;

use crate::error::Result;
use crate::ndt::cell::Cell;
use crate::ndt::evidence::Evidence;
use crate::ndt::job::{LocalPose, Plan, Progress};
use crate::ndt::voxel::Voxel;
use crate::points::Points;
use crate::scan::Scan;

/// Turns points into cells, and cells into something to match against.
pub(crate) trait Engine: Send + Sync {
    /// Starts a map of about `expected_rows` points.
    fn voxelizer(&self, resolution_m: f64, expected_rows: u64) -> Result<Box<dyn Voxelizer + '_>>;

    /// The Gaussians of every level. No two of the cells may have the same key.
    fn pyramid(&self, cells: &[&[Cell]], resolution_m: f64) -> Result<Arc<dyn Pyramid>>;

    /// The cells beyond which a pyramid is not worth trying.
    fn most_cells(&self) -> u64 {
        u64::MAX
    }

    /// The cells up to which an ordinary map's pyramid fits.
    fn fitting_cells(&self) -> u64 {
        u64::MAX
    }
}

/// The finite rows of a map that go into no cell.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dropped {
    /// Beyond the grid.
    pub strays: u64,
    /// At 0,0,0.
    pub no_returns: u64,
}

impl std::ops::AddAssign for Dropped {
    fn add_assign(&mut self, other: Self) {
        self.strays += other.strays;
        self.no_returns += other.no_returns;
    }
}

/// Sums a map's points, chunk by chunk.
pub(crate) trait Voxelizer {
    fn add(&mut self, points: Points<'_>) -> Result<Dropped>;

    /// Each occupied cell once, in no particular order or grouping.
    fn finish(self: Box<Self>) -> Result<Vec<Vec<Cell>>>;
}

/// An immutable map, ready for any number of scans at once.
pub(crate) trait Pyramid: Send + Sync {
    /// Thins a scan and holds it ready.
    fn session(&self, scan: &Scan<'_>) -> Result<Box<dyn Session + '_>>;

    /// The voxels of one level, in no particular order.
    fn voxels(&self, level: usize) -> Result<Vec<Voxel>>;
}

/// One scan against one map.
pub(crate) trait Session {
    /// Carries out the plan from each start.
    fn run(&mut self, plan: &Plan, starts: &[LocalPose]) -> Result<Outcomes>;
}

/// A result for each start, in order.
#[derive(Default)]
pub(crate) struct Outcomes {
    pub progress: Vec<Progress>,
    /// Empty unless the plan is judged.
    pub evidence: Vec<Evidence>,
}

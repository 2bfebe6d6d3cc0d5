//! The kernels' arguments, each the twin of the struct of its name in `kernels/`.
//!
//! A `u64` that is not a count is an address on the device.

use std::ffi::CStr;

use bytemuck::{Pod, Zeroable};

use crate::ndt::cell::LEVELS;
use crate::ndt::evidence::{Evidence, PROBES, SHAPE_POINTS};
use crate::ndt::job::{LocalPose, Plan, Progress};
use crate::ndt::optimizer::Descent;

/// The threads of every kernel but `descend`, and the items of a tile.
pub(super) const TILE: usize = 256;
/// The blocks' worth of work that judging one pose takes.
pub(super) const JUDGE_PARTS: usize = PROBES as usize * 8 / TILE;
/// The table of a scan's own patches.
pub(super) const PATCH_BYTES: usize = 2 * SHAPE_POINTS as usize * 48;
/// The most voxels of one level.
pub(super) const MAX_VOXELS: usize = (1 << 24) - 1;

/// The argument of one kernel.
pub(super) trait Launch {
    /// Its place in [`NAMES`].
    const KERNEL: usize;
    const THREADS: u32;
}

macro_rules! kernels {
    ($($index:literal $name:literal $argument:ty, $threads:expr;)*) => {
        pub(super) const NAMES: &[&CStr] = &[$($name),*];
        #[cfg(test)]
        const ARGUMENT_BYTES: &[usize] = &[$(size_of::<$argument>()),*];
        $(impl Launch for $argument {
            const KERNEL: usize = $index;
            const THREADS: u32 = $threads as u32;
        })*
    };
}

kernels! {
    0 c"sum_points" SumPoints, TILE;
    1 c"collect_cells" CollectCells, TILE;
    2 c"climb" Climb, TILE;
    3 c"claim_leaves" ClaimLeaves, TILE;
    4 c"keep_firsts" KeepFirsts, TILE;
    5 c"descend" Descend, 512;
    6 c"refine" Refine, TILE;
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct CellTable {
    pub cells: u64,
    pub slots: u64,
}

#[repr(C)]
pub(super) struct SumPoints {
    pub points: u64,
    pub has_spilled: u64,
    pub table: CellTable,
    pub count: u64,
}

#[repr(C)]
pub(super) struct CollectCells {
    pub slots: u64,
    pub cells: u64,
    pub counts: u64,
    pub tiles: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Level {
    pub voxels: u64,
    pub slots: u64,
    pub slot_count: u32,
    pub size_m: f32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Tally {
    pub voxels: u32,
    pub parents: u32,
    pub has_overflowed: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Climb {
    pub cells: u64,
    pub level: Level,
    pub parents: CellTable,
    pub tally: u64,
    pub step_m: f64,
    pub count: u32,
    pub level_index: u32,
}

/// A point, and the slot of its leaf.
pub(super) type Row = [f32; 4];

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Scan {
    pub rows: u64,
    pub thinned: u64,
    pub thinned_count: u64,
    pub patches: u64,
    pub row_count: u32,
    pub keep_all: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Thin {
    pub scan: Scan,
    pub staged: u64,
    pub leaves: u64,
    pub kept_counts: u64,
    pub leaf_slots: u32,
    pub first_tile: u32,
    pub end_tile: u32,
    pub leaves_per_m: f32,
    pub size_m: f32,
}

#[repr(transparent)]
pub(super) struct ClaimLeaves(pub Thin);
#[repr(transparent)]
pub(super) struct KeepFirsts(pub Thin);

/// Only the device looks inside.
#[repr(C)]
pub(super) struct Start(Descent, [u32; 2]);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Outcome {
    pub progress: Progress,
    pub evidence: Evidence,
    pub stamp: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub levels: [Level; LEVELS],
    pub scan: Scan,
    pub poses: u64,
    pub ends: u64,
    pub outcomes: u64,
    pub starts: u64,
    pub partials: u64,
    pub first_pose: LocalPose,
    pub plan: Plan,
    pub start_count: u32,
    pub parts: u32,
    pub is_last: u32,
    pub stamp: u32,
}

#[repr(transparent)]
pub(super) struct Descend(pub Run);
#[repr(transparent)]
pub(super) struct Refine(pub Run);

#[cfg(test)]
mod tests {
    #[test]
    fn each_argument_has_the_size_that_the_ptx_declares() {
        let ptx = crate::gpu::context::PTX;
        assert_eq!(ptx.matches(".entry ").count(), super::NAMES.len());
        for (name, bytes) in super::NAMES.iter().zip(super::ARGUMENT_BYTES) {
            let declared = format!("{}_param_0[{bytes}]", name.to_str().unwrap());
            assert!(ptx.contains(&declared), "the PTX has no {declared}");
        }
    }
}

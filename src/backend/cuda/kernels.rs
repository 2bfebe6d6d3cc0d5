//! The kernels' arguments, each the twin of the struct of its name in `kernels/`.
//!
//! A `u64` that is not a count is an address on the device.

use std::ffi::CStr;

use bytemuck::{Pod, Zeroable};

use crate::base::device_points::DevicePoints;
use crate::ndt::cell::LEVELS;
use crate::ndt::density::RayThinning;
use crate::ndt::plan::{ALL_POINTS, Estimate, Plan};
use crate::ndt::pose::LocalPose;

/// The threads in a block of every kernel but `register_sampled`. A strip is that many items.
pub(super) const STRIP: usize = 256;
/// The most pieces that a scan is copied in.
pub(super) const MAX_PIECES: usize = 8;
/// The probes of one thread block: one for each warp.
pub(super) const PART_PROBES: usize = STRIP / 32;
/// The most parts that one seed's stage on all points is cut into. It does not depend on the
/// card, so neither does the order of the sums.
pub(super) const MAX_SEED_PARTS: usize = 128;
/// The size of a struct that only the device looks inside.
pub(super) const SEED_STATE_BYTES: usize = 140;
/// The slots of a level's hash table that one read fetches.
pub(super) const BUCKET_SLOTS: usize = 4;
/// The bits of such a slot that hold a voxel's number plus one.
pub(super) const NUMBER_BITS: u32 = 24;
/// The most voxels of one level.
pub(super) const MAX_VOXELS: usize = (1 << NUMBER_BITS) - 1;

/// The argument of one kernel.
pub(super) trait Launch {
    /// Its place in [`NAMES`].
    const KERNEL: usize;

    /// Of a block.
    fn threads(&self) -> u32;
}

macro_rules! kernels {
    ($($index:literal $name:literal $argument:ty, $threads:expr;)*) => {
        pub(super) const NAMES: &[&CStr] = &[$($name),*];
        #[cfg(test)]
        const ARGUMENT_BYTES: &[usize] = &[$(size_of::<$argument>()),*];
        $(impl Launch for $argument {
            const KERNEL: usize = $index;

            fn threads(&self) -> u32 {
                let threads: fn(&Self) -> usize = $threads;
                threads(self) as u32
            }
        })*
    };
}

kernels! {
    0 c"build_level" BuildLevel, |_| STRIP;
    1 c"insert_surfaces" InsertSurfaces, |_| STRIP;
    2 c"downsample_insert" DownsampleInsert, |_| STRIP;
    3 c"downsample_compact" DownsampleCompact, |_| STRIP;
    4 c"register_sampled" RegisterSampled, |it| sampled_threads(&it.0.plan);
    5 c"register_full" RegisterFull, |_| STRIP;
    6 c"read_rows" ReadRows, |_| STRIP;
}

/// One for each point of the largest sample, and for each derivative. Small samples then share an SM.
pub(super) fn sampled_threads(plan: &Plan) -> usize {
    let samples = plan.stages().iter().map(|stage| stage.points).filter(|&it| it != ALL_POINTS);
    samples.fold(64, u32::max).next_multiple_of(32) as usize
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct CellTable {
    pub cells: u64,
    pub slots: u64,
}

#[repr(C)]
pub(super) struct InsertSurfaces {
    pub entries: u64,
    pub slots: u64,
    pub slot_count: u32,
    pub count: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct DeviceLevel {
    pub voxels: u64,
    pub slots: u64,
    pub slot_count: u32,
    pub size_m: f32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct DeviceSurfaces {
    pub slots: u64,
    pub words: u64,
    pub slot_count: u32,
    pub is_flat: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct LevelCounts {
    pub voxels: u32,
    pub parents: u32,
    pub has_overflowed: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct BuildLevel {
    pub cells: u64,
    pub level: DeviceLevel,
    pub parents: CellTable,
    pub counts: u64,
    pub quantum_m: f64,
    pub count: u32,
    pub level_index: u32,
}

/// A point, and the slot of its leaf.
pub(super) type Row = [f32; 4];

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct DeviceScan {
    pub rows: u64,
    pub downsampled: u64,
    pub downsampled_count: u64,
    pub row_count: u32,
    pub keep_all: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct CallersPoints {
    records: u64,
    stride: u64,
    scalar_bytes: u64,
}

impl From<&DevicePoints<'_>> for CallersPoints {
    fn from(points: &DevicePoints<'_>) -> Self {
        let (stride, scalar_bytes) = (points.stride as u64, points.scalar.bytes() as u64);
        Self { records: points.address, stride, scalar_bytes }
    }
}

#[repr(C)]
pub(super) struct ReadRows {
    pub points: CallersPoints,
    pub rows: u64,
    pub count: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Downsample {
    pub scan: DeviceScan,
    pub points: CallersPoints,
    pub pivot_m: [f64; 3],
    pub staged: u64,
    pub leaves: u64,
    pub kept_counts: u64,
    pub leaf_slots: u32,
    pub piece_strips: u32,
    pub staged_rows: [u32; MAX_PIECES],
    pub leaves_per_m: f32,
    pub thinning: RayThinning,
}

#[repr(transparent)]
pub(super) struct DownsampleInsert(pub Downsample);
#[repr(transparent)]
pub(super) struct DownsampleCompact(pub Downsample);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct SeedResult {
    pub estimate: Estimate,
    pub sequence: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub levels: [DeviceLevel; LEVELS],
    pub surfaces: DeviceSurfaces,
    pub scan: DeviceScan,
    pub seeds: u64,
    pub estimates: u64,
    pub results: u64,
    pub correspondences: u64,
    pub states: u64,
    pub partials: u64,
    pub first_seed: LocalPose,
    pub plan: Plan,
    pub seed_count: u32,
    pub parts: u32,
    pub is_last: u32,
    pub sequence: u32,
}

#[repr(transparent)]
pub(super) struct RegisterSampled(pub Batch);
#[repr(transparent)]
pub(super) struct RegisterFull(pub Batch);

#[cfg(test)]
mod tests {
    #[test]
    fn each_argument_has_the_size_that_the_ptx_declares() {
        let ptx = crate::backend::cuda::context::PTX;
        assert_eq!(ptx.matches(".entry ").count(), super::NAMES.len());
        for (name, bytes) in super::NAMES.iter().zip(super::ARGUMENT_BYTES) {
            let declared = format!("{}_param_0[{bytes}]", name.to_str().unwrap());
            assert!(ptx.contains(&declared), "the PTX has no {declared}");
        }
    }
}

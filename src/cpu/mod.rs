//! The CPU back end.
//!
//! Work is cut into pieces of a fixed size and summed in a fixed order, so a result does not
//! depend on the number of threads.

mod evidence;
mod neighbourhoods;
mod probes;
mod pyramid;
mod score;
mod session;
mod table;
#[cfg(test)]
mod tests;
mod thin;
pub(crate) mod voxelize;

use std::sync::Arc;

use crate::backend::{Engine, Pyramid, Voxelizer};
use crate::error::Result;
use crate::ndt::cell::Cell;
use crate::threads::Threads;

pub(crate) use table::KeyTable;
pub(crate) use thin::matched_points;

#[derive(Clone)]
pub(crate) struct Cpu {
    pub threads: Threads,
}

impl Engine for Cpu {
    fn voxelizer(&self, resolution_m: f64, _rows: u64) -> Result<Box<dyn Voxelizer + '_>> {
        Ok(Box::new(voxelize::CpuVoxelizer::new(resolution_m, &self.threads)))
    }

    fn pyramid(&self, cells: &[&[Cell]], resolution_m: f64) -> Result<Arc<dyn Pyramid>> {
        Ok(Arc::new(pyramid::CpuPyramid::new(cells, resolution_m, &self.threads)))
    }
}

/// The vector instructions that this processor's code path uses.
pub(crate) fn vector_name() -> &'static str {
    let level = fearless_simd::Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let names = [
        (level.as_avx512().is_some(), "AVX-512"),
        (level.as_avx2().is_some(), "AVX2"),
        (true, "SSE"),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let names = [(cfg!(target_arch = "aarch64") && !level.is_fallback(), "NEON")];
    names.iter().find(|(present, _)| *present).map_or("scalar", |(_, name)| name)
}

/// The sum, in order, of structs that hold nothing but floats.
fn total<T: bytemuck::Pod>(pieces: Vec<T>) -> T {
    let mut total = [T::zeroed()];
    for piece in pieces.chunks(1) {
        let totals: &mut [f32] = bytemuck::cast_slice_mut(&mut total);
        totals
            .iter_mut()
            .zip(bytemuck::cast_slice::<_, f32>(piece))
            .for_each(|(total, part)| *total += part);
    }
    total[0]
}

//! The map's Gaussians on the device, built level by level from the host's cells.

use std::sync::Arc;

use super::Shared;
use super::arena::Buffer;
use super::kernels::{self, CellTable, Climb, MAX_VOXELS, TILE, Tally};
use super::session::GpuSession;
use super::staging::{CHUNKS, Chunk, Staging};
use crate::backend::{Pyramid, Session};
use crate::error::{Error, Result};
use crate::ndt::cell::{Cell, FixedPoint, LEVELS};
use crate::ndt::voxel::Voxel;
use crate::scan::Scan;
use crate::threads::lock;

/// Index slots for each voxel. Most look-ups are for empty cells, and end at the first free slot.
pub(super) const SPARSITY: usize = 6;
/// Cells that one host task copies.
const PIECE_CELLS: usize = 2048;

struct Level {
    voxels: Buffer<Voxel>,
    slots: Buffer<u32>,
    size_m: f32,
}

impl Level {
    fn view(&self) -> kernels::Level {
        kernels::Level {
            voxels: self.voxels.address(),
            slots: self.slots.address(),
            slot_count: self.slots.len() as u32,
            size_m: self.size_m,
        }
    }
}

pub(super) struct GpuPyramid {
    levels: Vec<(Level, Tally)>,
    gpu: Arc<Shared>,
}

/// The cells of the level that is being built.
enum Below<'a> {
    Host(&'a [&'a [Cell]]),
    Table(Buffer<Cell>),
}

impl GpuPyramid {
    pub(super) fn new(gpu: &Arc<Shared>, cells: &[&[Cell]], resolution_m: f64) -> Result<Self> {
        let _current = gpu.context.enter()?;
        let mut builder = Builder { gpu, staging: &mut lock(&gpu.staging), resolution_m };
        let (mut below, mut count) =
            (Below::Host(cells), cells.iter().map(|cells| cells.len()).sum::<usize>());
        if count > MAX_VOXELS {
            return Err(Error::Gpu(format!(
                "the GPU holds at most {MAX_VOXELS} cells around the sensor, not {count}; use a \
                 coarser resolution"
            )));
        }
        let mut levels = Vec::new();
        for index in 0..LEVELS {
            // Surfaces have a third as many parents as cells, and dust has as many.
            let mut built = builder.level(index, &below, count, count * 3 / 5)?;
            if built.1.has_overflowed != 0 {
                drop(built);
                built = builder.level(index, &below, count, 2 * count)?;
            }
            let (level, tally, parents) = built;
            if tally.has_overflowed != 0 {
                return Err(Error::Gpu(
                    "the map's cells collide in the GPU's table; use the CPU, \
                     or another resolution"
                        .into(),
                ));
            }
            levels.push((level, tally));
            (below, count) = (Below::Table(parents), tally.parents as usize);
        }
        Ok(Self { levels, gpu: gpu.clone() })
    }
}

struct Builder<'a> {
    gpu: &'a Shared,
    staging: &'a mut Staging,
    resolution_m: f64,
}

impl Builder<'_> {
    /// The voxels of `count` cells, and a table of their parents.
    fn level(
        &mut self,
        index: usize,
        below: &Below<'_>,
        count: usize,
        parent_slots: usize,
    ) -> Result<(Level, Tally, Buffer<Cell>)> {
        let arena = &self.gpu.arena;
        let size_m = self.resolution_m as f32 * (1 << index) as f32;
        let level = Level {
            voxels: arena.allocate(count)?,
            slots: arena.allocate(SPARSITY * count + 4)?,
            size_m,
        };
        let parents = arena.allocate(if index + 1 < LEVELS { parent_slots + TILE } else { 0 })?;
        let tally = arena.allocate::<Tally>(1)?;
        let job = Climb {
            cells: 0,
            level: level.view(),
            parents: CellTable { cells: parents.address(), slots: parents.len() as u64 },
            tally: tally.address(),
            step_m: 1.0 / FixedPoint::steps_per_m(self.resolution_m),
            count: 0,
            level_index: index as u32,
        };
        let mut climb = || {
            let stream = &self.staging.stream;
            stream
                .clear(&level.slots)
                .and_then(|()| stream.clear(&parents))
                .and_then(|()| stream.clear(&tally))?;
            match below {
                Below::Host(cells) => self.climb_from_host(cells, job)?,
                Below::Table(table) => stream.launch(
                    table.len().div_ceil(TILE),
                    &Climb { cells: table.address(), count: table.len() as u32, ..job },
                )?,
            }
            self.staging.stream.download(&tally, &mut self.staging.tally)?;
            self.staging.stream.wait_until_idle()
        };
        climb().inspect_err(|_| self.staging.stream.settle())?;
        Ok((level, self.staging.tally.values(0..1)[0], parents))
    }

    fn climb_from_host(&mut self, cells: &[&[Cell]], job: Climb) -> Result<()> {
        let Staging { stream, chunks, .. } = &mut *self.staging;
        let mut waiting = cells.iter().flat_map(|cells| cells.chunks(PIECE_CELLS)).peekable();
        let mut round = 0;
        while waiting.peek().is_some() {
            if round >= CHUNKS {
                stream.wait_for_mark(round % CHUNKS)?;
            }
            let chunk = &mut chunks[round % CHUNKS];
            let (address, mut room) =
                (chunk.address(), chunk.values::<Cell>(Chunk::capacity::<Cell>()));
            let mut copies = Vec::new();
            while let Some(piece) = waiting.next_if(|piece| piece.len() <= room.len()) {
                let place;
                (place, room) = room.split_at_mut(piece.len());
                copies.push((place, piece));
            }
            let count = Chunk::capacity::<Cell>() - room.len();
            self.gpu.threads.map(copies, |(place, piece)| place.copy_from_slice(piece));
            stream.launch(
                count.div_ceil(TILE),
                &Climb { cells: address, count: count as u32, ..job },
            )?;
            stream.mark(round % CHUNKS)?;
            round += 1;
        }
        Ok(())
    }
}

impl Pyramid for GpuPyramid {
    fn session(&self, scan: &Scan<'_>) -> Result<Box<dyn Session + '_>> {
        let levels = std::array::from_fn(|index| self.levels[index].0.view());
        Ok(Box::new(GpuSession::new(&self.gpu, levels, scan)?))
    }

    fn voxels(&self, level: usize) -> Result<Vec<Voxel>> {
        let _current = self.gpu.context.enter()?;
        let (level, tally) = &self.levels[level];
        let mut voxels =
            super::pinned::Pinned::<Voxel>::new(&self.gpu.context, tally.voxels as usize)?;
        let stream = &lock(&self.gpu.staging).stream;
        stream.download(&level.voxels, &mut voxels)?;
        stream.wait_until_idle().inspect_err(|_| stream.settle())?;
        Ok(voxels.values(0..usize::MAX).to_vec())
    }
}

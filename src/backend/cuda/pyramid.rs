//! The map's voxels on the device, built level by level from the host's cells, and its surface points.

use std::sync::Arc;

use bytemuck::Pod;

use super::Shared;
use super::arena::Buffer;
use super::kernels::{
    BUCKET_SLOTS, BuildLevel, CellTable, DeviceLevel, DeviceSurfaces, LevelCounts, MAX_VOXELS,
    STRIP,
};
use super::session::CudaSession;
use super::staging::{CHUNKS, Staging, StagingBuffer};
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::ndt::cell::{Cell, FixedPoint, LEVELS};
use crate::ndt::engine::{Pyramid, Session};
use crate::ndt::scan::LocalScan;
use crate::ndt::surface_table::{SurfaceSlot, SurfaceTable};
use crate::ndt::voxel::Voxel;

/// Index slots for each voxel. Most look-ups are for empty cells, and end at the first free slot.
pub(super) const SPARSITY: usize = 6;
/// Cells that one host task copies.
const PIECE_CELLS: usize = 2048;

struct LevelBuffers {
    voxels: Buffer<Voxel>,
    slots: Buffer<u32>,
    size_m: f32,
}

impl LevelBuffers {
    fn on_device(&self) -> DeviceLevel {
        DeviceLevel {
            voxels: self.voxels.address(),
            slots: self.slots.address(),
            slot_count: self.slots.len() as u32,
            size_m: self.size_m,
        }
    }
}

pub(super) struct CudaPyramid {
    levels: Vec<(LevelBuffers, LevelCounts)>,
    surface_slots: Buffer<SurfaceSlot>,
    surface_words: Buffer<u32>,
    gpu: Arc<Shared>,
}

/// The cells of the level that is being built.
enum LevelCells<'a> {
    Host(&'a [&'a [Cell]]),
    Table(Buffer<Cell>),
}

impl CudaPyramid {
    pub(super) fn new(
        gpu: &Arc<Shared>,
        cells: &[&[Cell]],
        surfaces: &SurfaceTable,
        resolution_m: f64,
    ) -> Result<Self> {
        let _current = gpu.context.enter()?;
        let mut builder = LevelBuilder { gpu, staging: &mut lock(&gpu.staging), resolution_m };
        let (mut input, mut count) =
            (LevelCells::Host(cells), cells.iter().map(|cells| cells.len()).sum::<usize>());
        if count > MAX_VOXELS {
            return Err(Error::Gpu(format!(
                "the GPU holds at most {MAX_VOXELS} cells around the sensor, not {count}; use a \
                 coarser resolution"
            )));
        }
        let mut levels = Vec::new();
        for index in 0..LEVELS {
            // Surfaces have a third as many parents as cells, and scattered points have as many.
            let mut built = builder.level(index, &input, count, count * 3 / 5)?;
            if built.1.has_overflowed != 0 {
                drop(built);
                built = builder.level(index, &input, count, 2 * count)?;
            }
            let (level, counts, parents) = built;
            if counts.has_overflowed != 0 {
                return Err(Error::Gpu(
                    "the map's cells collide in the GPU's table; use the CPU, \
                     or another resolution"
                        .into(),
                ));
            }
            levels.push((level, counts));
            (input, count) = (LevelCells::Table(parents), counts.parents as usize);
        }
        drop(input);
        let (surface_slots, surface_words) =
            (builder.upload(&surfaces.slots)?, builder.upload(&surfaces.words)?);
        Ok(Self { levels, surface_slots, surface_words, gpu: gpu.clone() })
    }
}

struct LevelBuilder<'a> {
    gpu: &'a Shared,
    staging: &'a mut Staging,
    resolution_m: f64,
}

impl LevelBuilder<'_> {
    /// The voxels of `count` cells, and a table of their parents.
    fn level(
        &mut self,
        index: usize,
        input: &LevelCells<'_>,
        count: usize,
        parent_slots: usize,
    ) -> Result<(LevelBuffers, LevelCounts, Buffer<Cell>)> {
        let arena = &self.gpu.arena;
        let size_m = self.resolution_m as f32 * (1 << index) as f32;
        let level = LevelBuffers {
            voxels: arena.allocate(count)?,
            slots: arena.allocate(SPARSITY * count + BUCKET_SLOTS)?,
            size_m,
        };
        let parents = arena.allocate(if index + 1 < LEVELS { parent_slots + STRIP } else { 0 })?;
        let counts = arena.allocate::<LevelCounts>(1)?;
        let job = BuildLevel {
            cells: 0,
            level: level.on_device(),
            parents: CellTable { cells: parents.address(), slots: parents.len() as u64 },
            counts: counts.address(),
            quantum_m: FixedPoint::quantum_m(self.resolution_m),
            count: 0,
            level_index: index as u32,
        };
        let mut build = || {
            let stream = &self.staging.stream;
            stream
                .clear(&level.slots)
                .and_then(|()| stream.clear(&parents))
                .and_then(|()| stream.clear(&counts))?;
            match input {
                LevelCells::Host(cells) => self.build_from_host(cells, job)?,
                LevelCells::Table(table) => stream.launch(
                    table.len().div_ceil(STRIP),
                    &BuildLevel { cells: table.address(), count: table.len() as u32, ..job },
                )?,
            }
            self.staging.stream.download(&counts, &mut self.staging.counts)?;
            self.staging.stream.wait_until_idle()
        };
        build().inspect_err(|_| self.staging.stream.synchronize())?;
        Ok((level, self.staging.counts.values(0..1)[0], parents))
    }

    fn upload<T: Pod + Send + Sync>(&mut self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.gpu.arena.allocate(values.len())?;
        let (Staging { stream, chunks, .. }, room) =
            (&mut *self.staging, StagingBuffer::capacity::<T>());
        let mut copy = || {
            for (round, values) in values.chunks(room).enumerate() {
                if round >= CHUNKS {
                    stream.wait_for_event(round % CHUNKS)?;
                }
                let chunk = &mut chunks[round % CHUNKS];
                let pieces = chunk.values::<T>(room)[..values.len()]
                    .chunks_mut(room / 16)
                    .zip(values.chunks(room / 16));
                self.gpu.threads.map(pieces, |(place, piece)| place.copy_from_slice(piece));
                stream.upload(&chunk.words, &buffer, round * room..round * room + values.len())?;
                stream.record_event(round % CHUNKS)?;
            }
            stream.wait_until_idle()
        };
        copy().inspect_err(|_| stream.synchronize())?;
        Ok(buffer)
    }

    fn build_from_host(&mut self, cells: &[&[Cell]], job: BuildLevel) -> Result<()> {
        let Staging { stream, chunks, .. } = &mut *self.staging;
        let mut waiting = cells.iter().flat_map(|cells| cells.chunks(PIECE_CELLS)).peekable();
        let mut round = 0;
        while waiting.peek().is_some() {
            if round >= CHUNKS {
                stream.wait_for_event(round % CHUNKS)?;
            }
            let chunk = &mut chunks[round % CHUNKS];
            let (address, mut room) =
                (chunk.address(), chunk.values::<Cell>(StagingBuffer::capacity::<Cell>()));
            let mut copies = Vec::new();
            while let Some(piece) = waiting.next_if(|piece| piece.len() <= room.len()) {
                let place;
                (place, room) = room.split_at_mut(piece.len());
                copies.push((place, piece));
            }
            let count = StagingBuffer::capacity::<Cell>() - room.len();
            self.gpu.threads.map(copies, |(place, piece)| place.copy_from_slice(piece));
            stream.launch(
                count.div_ceil(STRIP),
                &BuildLevel { cells: address, count: count as u32, ..job },
            )?;
            stream.record_event(round % CHUNKS)?;
            round += 1;
        }
        Ok(())
    }
}

impl Pyramid for CudaPyramid {
    fn session(&self, scan: &LocalScan<'_>) -> Result<Box<dyn Session + '_>> {
        let levels = std::array::from_fn(|index| self.levels[index].0.on_device());
        let surfaces = DeviceSurfaces {
            slots: self.surface_slots.address(),
            words: self.surface_words.address(),
            slot_count: self.surface_slots.len() as u32,
            is_flat: scan.is_flat.into(),
        };
        Ok(Box::new(CudaSession::new(&self.gpu, levels, surfaces, scan)?))
    }

    fn voxels(&self, level: usize) -> Result<Vec<Voxel>> {
        let _current = self.gpu.context.enter()?;
        let (level, counts) = &self.levels[level];
        let mut voxels =
            super::pinned::Pinned::<Voxel>::new(&self.gpu.context, counts.voxels as usize)?;
        let stream = &lock(&self.gpu.staging).stream;
        stream.download(&level.voxels, &mut voxels)?;
        stream.wait_until_idle().inspect_err(|_| stream.synchronize())?;
        Ok(voxels.values(0..usize::MAX).to_vec())
    }
}

//! The map's voxels on the device, built level by level from the host's cells, and its surface points.

use std::sync::Arc;

use super::Shared;
use super::arena::Buffer;
use super::kernels::{
    BUCKET_SLOTS, BuildLevel, CellTable, DeviceLevel, DeviceSurfaces, InsertSurfaces, LevelCounts,
    MAX_VOXELS, STRIP,
};
use super::session::CudaSession;
use super::staging::Staging;
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::ndt::cell::{Cell, FixedPoint, LEVELS};
use crate::ndt::engine::{Pyramid, Session};
use crate::ndt::scan::LocalScan;
use crate::ndt::surface_points::CellPoints;
use crate::ndt::surface_table::{Piece, SurfaceSlot};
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
        surfaces: &[&[CellPoints]],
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
        let (surface_slots, surface_words) = builder.surfaces(surfaces)?;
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
                LevelCells::Host(cells) => {
                    let pieces = cells.iter().flat_map(|cells| cells.chunks(PIECE_CELLS));
                    self.staging.send(
                        pieces.map(|piece| (piece, piece.len())),
                        &self.gpu.threads,
                        |piece, place| place.copy_from_slice(piece),
                        |stream, chunk, range| {
                            let (cells, count) = (chunk.address(), range.len() as u32);
                            stream.launch(
                                range.len().div_ceil(STRIP),
                                &BuildLevel { cells, count, ..job },
                            )
                        },
                    )?;
                }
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

    /// The slots and the words of the surface table. The host never holds the whole of either.
    fn surfaces(
        &mut self,
        surfaces: &[&[CellPoints]],
    ) -> Result<(Buffer<SurfaceSlot>, Buffer<u32>)> {
        let Shared { arena, threads, .. } = self.gpu;
        let (pieces, [slots, words]) = Piece::all(surfaces, threads);
        let (slots, words) = (arena.allocate(slots)?, arena.allocate(words)?);
        let mut fill = || {
            self.staging.stream.clear(&slots)?;
            self.staging.send(
                pieces.iter().map(|piece| (piece, piece.cells.len())),
                threads,
                |piece, place| place.iter_mut().zip(piece.entries()).for_each(|(to, it)| *to = it),
                |stream, chunk, range| {
                    let job = InsertSurfaces {
                        entries: chunk.address(),
                        slots: slots.address(),
                        slot_count: slots.len() as u32,
                        count: range.len() as u32,
                    };
                    stream.launch(range.len().div_ceil(STRIP), &job)
                },
            )?;
            self.staging.send(
                pieces.iter().map(|piece| (piece, piece.words)),
                threads,
                Piece::write_words,
                |stream, chunk, range| stream.upload(chunk, &words, range),
            )?;
            self.staging.stream.wait_until_idle()
        };
        fill().inspect_err(|_| self.staging.stream.synchronize())?;
        Ok((slots, words))
    }
}

impl Pyramid for CudaPyramid {
    fn session<'a>(&'a self, scan: &'a LocalScan<'_>) -> Result<Box<dyn Session + 'a>> {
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

//! Streams a map's points through a table of cells on the device.
//!
//! The table may be of any size. When a point finds no room, the host sums that point itself, takes
//! over the table's cells and clears it. Sums are integers, so the result is the same.

use std::sync::MutexGuard;

use super::Shared;
use super::arena::Buffer;
use super::kernels::{CellTable, CollectCells, SumPoints, TILE};
use super::staging::{CHUNKS, Chunk, Staging};
use crate::backend::{Dropped, Voxelizer};
use crate::cpu::voxelize::{Accumulator, slices};
use crate::error::Result;
use crate::ndt::cell::{Cell, FixedPoint};
use crate::points::Points;
use crate::threads::lock;

const MIN_SLOTS: usize = 4 * TILE;
const MAX_SLOTS: usize = 2560 * TILE;
/// Points, and tiles of cells, that one host task copies.
const PIECE_POINTS: usize = 8192;
const PIECE_TILES: usize = 8;

pub(super) struct GpuVoxelizer<'a> {
    gpu: &'a Shared,
    staging: MutexGuard<'a, Staging>,
    table: Buffer<Cell>,
    steps_per_m: f64,
    /// The points in each chunk that the device has not been seen to finish.
    in_flight: [usize; CHUNKS],
    next_chunk: usize,
    /// What did not stay in the table.
    overflow: Option<Accumulator<'a>>,
}

impl<'a> GpuVoxelizer<'a> {
    pub(super) fn new(gpu: &'a Shared, resolution_m: f64, expected_rows: u64) -> Result<Self> {
        let _current = gpu.context.enter()?;
        let staging = lock(&gpu.staging);
        let affordable = gpu.arena.available_bytes() / 8 * 7 / size_of::<Cell>() as u64;
        let wanted = if expected_rows == 0 { u64::MAX } else { expected_rows / 2 };
        let slots = wanted.min(affordable).clamp(MIN_SLOTS as u64, MAX_SLOTS as u64) as usize;
        let voxelizer = Self {
            gpu,
            table: gpu.arena.allocate(slots / TILE * TILE)?,
            staging,
            steps_per_m: FixedPoint::steps_per_m(resolution_m),
            in_flight: [0; CHUNKS],
            next_chunk: 0,
            overflow: None,
        };
        voxelizer.staging.stream.clear(&voxelizer.table)?;
        Ok(voxelizer)
    }

    /// Waits until a chunk is free, and says whether any of its points had found no room.
    fn reclaim(&mut self, index: usize) -> Result<bool> {
        let count = std::mem::take(&mut self.in_flight[index]);
        if count == 0 {
            return Ok(false);
        }
        self.staging.stream.wait_for_mark(index)?;
        let chunk = &mut self.staging.chunks[index];
        if chunk.notes.peek(0, 0) == Some(0) {
            return Ok(false);
        }
        let spilled: Vec<_> = chunk
            .values::<FixedPoint>(count)
            .iter()
            .copied()
            .filter(|point| point.is_spilled())
            .collect();
        self.overflow().add_fixed(&spilled);
        Ok(true)
    }

    fn overflow(&mut self) -> &mut Accumulator<'a> {
        self.overflow.get_or_insert_with(|| Accumulator::new(&self.gpu.threads))
    }

    /// Copies out the table's cells.
    fn collect(&mut self) -> Result<Vec<Vec<Cell>>> {
        for index in 0..CHUNKS {
            self.reclaim(index)?;
        }
        let (all_tiles, round_tiles) = (self.table.len() / TILE, Chunk::capacity::<Cell>() / TILE);
        let rounds = all_tiles.div_ceil(round_tiles);
        let tiles = |round: usize| round_tiles.min(all_tiles - round * round_tiles);
        let Staging { stream, chunks, .. } = &mut *self.staging;
        let mut groups = Vec::new();
        for round in 0..rounds + CHUNKS {
            let chunk = &mut chunks[round % CHUNKS];
            if let Some(done) = round.checked_sub(CHUNKS) {
                stream.wait_for_mark(round % CHUNKS)?;
                let counts = chunk.notes.values(0..tiles(done)).to_vec();
                let cells = &*chunk.values::<Cell>(counts.len() * TILE);
                let filled: Vec<_> = cells
                    .chunks(TILE)
                    .zip(counts)
                    .map(|(tile, count)| &tile[..TILE.min(count as usize)])
                    .collect();
                groups.extend(self.gpu.threads.map(filled.chunks(PIECE_TILES), <[_]>::concat));
            }
            if round < rounds {
                let slots =
                    self.table.address() + (round * round_tiles * TILE * size_of::<Cell>()) as u64;
                let job = CollectCells {
                    slots,
                    cells: chunk.address(),
                    counts: chunk.notes.address(),
                    tiles: tiles(round) as u64,
                };
                stream.launch(tiles(round), &job)?;
                stream.mark(round % CHUNKS)?;
            }
        }
        Ok(groups)
    }
}

impl Voxelizer for GpuVoxelizer<'_> {
    fn add(&mut self, points: Points<'_>) -> Result<Dropped> {
        let _current = self.gpu.context.enter()?;
        let mut dropped = Dropped::default();
        for points in points.chunks(Chunk::capacity::<FixedPoint>()) {
            let index = self.next_chunk;
            self.next_chunk = (index + 1) % CHUNKS;
            if self.reclaim(index)? {
                let cells = self.collect()?;
                self.staging.stream.clear(&self.table)?;
                self.overflow().add_cells(&slices(&cells));
            }
            let (Staging { stream, chunks, .. }, steps_per_m) =
                (&mut *self.staging, self.steps_per_m);
            let chunk = &mut chunks[index];
            let pieces = points
                .chunks(PIECE_POINTS)
                .zip(chunk.values(points.len()).chunks_mut(PIECE_POINTS));
            let convert = |(points, fixed)| crate::cpu::voxelize::fix(points, steps_per_m, fixed);
            self.gpu.threads.map(pieces, convert).into_iter().for_each(|piece| dropped += piece);
            chunk.notes.values(0..1).fill(0);
            let table = CellTable { cells: self.table.address(), slots: self.table.len() as u64 };
            let job = SumPoints {
                points: chunk.address(),
                has_spilled: chunk.notes.address(),
                table,
                count: points.len() as u64,
            };
            stream.launch(points.len().div_ceil(TILE), &job)?;
            stream.mark(index)?;
            self.in_flight[index] = points.len();
        }
        Ok(dropped)
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<Vec<Cell>>> {
        let _current = self.gpu.context.enter()?;
        let cells = self.collect()?;
        let Some(mut overflow) = self.overflow.take() else { return Ok(cells) };
        overflow.add_cells(&slices(&cells));
        Ok(overflow.into_shards())
    }
}

impl Drop for GpuVoxelizer<'_> {
    fn drop(&mut self) {
        self.staging.stream.settle();
    }
}

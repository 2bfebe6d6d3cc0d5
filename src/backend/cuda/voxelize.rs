//! Streams a map's points through a table of cells on the device.
//!
//! The table may be of any size. When a point finds no room, the host sums that point itself, takes
//! over the table's cells and clears it. Sums are integers, so the result is the same.

use std::sync::MutexGuard;

use super::Shared;
use super::arena::Buffer;
use super::kernels::{CellTable, CollectCells, STRIP, SumPoints};
use super::staging::{CHUNKS, Staging, StagingBuffer};
use crate::base::error::Result;
use crate::base::points::Points;
use crate::base::threads::lock;
use crate::ndt::cell::{Cell, FixedPoint};
use crate::ndt::voxelize::{Accumulator, Dropped, Voxelizer, quantize, slices};

const MIN_SLOTS: usize = 4 * STRIP;
const MAX_SLOTS: usize = 2560 * STRIP;
/// Points, and strips of cells, that one host task copies.
const PIECE_POINTS: usize = 8192;
const PIECE_STRIPS: usize = 8;

pub(super) struct CudaVoxelizer<'a> {
    gpu: &'a Shared,
    staging: MutexGuard<'a, Staging>,
    table: Buffer<Cell>,
    quanta_per_m: f64,
    /// The points in each chunk that the device has not been seen to finish.
    in_flight: [usize; CHUNKS],
    next_chunk: usize,
    /// What did not stay in the table.
    overflow: Option<Accumulator<'a>>,
}

impl<'a> CudaVoxelizer<'a> {
    pub(super) fn new(gpu: &'a Shared, resolution_m: f64, expected_rows: u64) -> Result<Self> {
        let _current = gpu.context.enter()?;
        let staging = lock(&gpu.staging);
        let affordable = gpu.arena.available_bytes() / 8 * 7 / size_of::<Cell>() as u64;
        let wanted = if expected_rows == 0 { u64::MAX } else { expected_rows / 2 };
        let slots = wanted.min(affordable).clamp(MIN_SLOTS as u64, MAX_SLOTS as u64) as usize;
        let voxelizer = Self {
            gpu,
            table: gpu.arena.allocate(slots / STRIP * STRIP)?,
            staging,
            quanta_per_m: FixedPoint::quanta_per_m(resolution_m),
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
        self.staging.stream.wait_for_event(index)?;
        let chunk = &mut self.staging.chunks[index];
        if chunk.feedback.peek(0, 0) == Some(0) {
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
        let (all_strips, round_strips) =
            (self.table.len() / STRIP, StagingBuffer::capacity::<Cell>() / STRIP);
        let rounds = all_strips.div_ceil(round_strips);
        let strips = |round: usize| round_strips.min(all_strips - round * round_strips);
        let Staging { stream, chunks, .. } = &mut *self.staging;
        let mut groups = Vec::new();
        for round in 0..rounds + CHUNKS {
            let chunk = &mut chunks[round % CHUNKS];
            if let Some(done) = round.checked_sub(CHUNKS) {
                stream.wait_for_event(round % CHUNKS)?;
                let counts = chunk.feedback.values(0..strips(done)).to_vec();
                let cells = &*chunk.values::<Cell>(counts.len() * STRIP);
                let filled: Vec<_> = cells
                    .chunks(STRIP)
                    .zip(counts)
                    .map(|(strip, count)| &strip[..STRIP.min(count as usize)])
                    .collect();
                groups.extend(self.gpu.threads.map(filled.chunks(PIECE_STRIPS), <[_]>::concat));
            }
            if round < rounds {
                let slots = self.table.address()
                    + (round * round_strips * STRIP * size_of::<Cell>()) as u64;
                let job = CollectCells {
                    slots,
                    cells: chunk.address(),
                    counts: chunk.feedback.address(),
                    strips: strips(round) as u64,
                };
                stream.launch(strips(round), &job)?;
                stream.record_event(round % CHUNKS)?;
            }
        }
        Ok(groups)
    }
}

impl Voxelizer for CudaVoxelizer<'_> {
    fn add(&mut self, points: Points<'_>) -> Result<Dropped> {
        let _current = self.gpu.context.enter()?;
        let mut dropped = Dropped::default();
        for points in points.chunks(StagingBuffer::capacity::<FixedPoint>()) {
            let index = self.next_chunk;
            self.next_chunk = (index + 1) % CHUNKS;
            if self.reclaim(index)? {
                let cells = self.collect()?;
                self.staging.stream.clear(&self.table)?;
                self.overflow().add_cells(&slices(&cells));
            }
            let (Staging { stream, chunks, .. }, quanta_per_m) =
                (&mut *self.staging, self.quanta_per_m);
            let chunk = &mut chunks[index];
            let pieces = points
                .chunks(PIECE_POINTS)
                .zip(chunk.values(points.len()).chunks_mut(PIECE_POINTS));
            let convert = |(points, fixed)| quantize(points, quanta_per_m, fixed);
            self.gpu.threads.map(pieces, convert).into_iter().for_each(|piece| dropped += piece);
            chunk.feedback.values(0..1).fill(0);
            let table = CellTable { cells: self.table.address(), slots: self.table.len() as u64 };
            let job = SumPoints {
                points: chunk.address(),
                has_spilled: chunk.feedback.address(),
                table,
                count: points.len() as u64,
            };
            stream.launch(points.len().div_ceil(STRIP), &job)?;
            stream.record_event(index)?;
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

impl Drop for CudaVoxelizer<'_> {
    fn drop(&mut self) {
        self.staging.stream.synchronize();
    }
}

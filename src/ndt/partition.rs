//! Radix partition of a map's points by cell, so that each shard is summed by one thread with no lock.

use super::cell::{FixedPoint, Key};
use crate::base::points::Points;
use crate::base::threads::Threads;

pub(crate) const SHARDS: usize = 64;
/// The rows that one task sorts, within its cache.
const PIECE_ROWS: usize = 16_384;
/// The rows to give [`Partition::fill`] at once, which bounds its memory.
pub(crate) const BATCH_ROWS: usize = 64 * PIECE_ROWS;

/// The finite rows of a map that go into no cell.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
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

/// One batch of points in fixed point, by shard. Its buffers serve the next batch too.
#[derive(Default)]
pub(crate) struct Partition {
    pieces: Vec<Piece>,
    used: usize,
}

#[derive(Default)]
struct Piece {
    points: Vec<FixedPoint>,
    /// Where each shard's points start, and where the last one's end.
    starts: Vec<usize>,
}

impl Partition {
    /// Takes a new batch, or the rows that `select` gives of each piece of it. A cell whose `shard_of`
    /// is not below [`SHARDS`] is left out.
    pub(crate) fn fill(
        &mut self,
        batch: Points<'_>,
        resolution_m: f64,
        threads: &Threads,
        select: impl Fn(Points<'_>) -> Option<Vec<[f64; 3]>> + Sync,
        shard_of: impl Fn(Key) -> u32 + Sync,
    ) -> Dropped {
        self.used = batch.len().div_ceil(PIECE_ROWS);
        self.pieces.resize_with(self.pieces.len().max(self.used), Piece::default);
        let quanta_per_m = FixedPoint::quanta_per_m(resolution_m);
        let fill = |(points, piece): (_, &mut Piece)| {
            let (simd, selected_m) = (fearless_simd::Level::new(), select(points));
            let points = selected_m.as_ref().map_or(points, Points::from);
            fearless_simd::dispatch!(simd, _ => piece.fill(points, quanta_per_m, &shard_of))
        };
        let mut dropped = Dropped::default();
        for more in threads.map(batch.chunks(PIECE_ROWS).zip(&mut self.pieces), fill) {
            dropped += more;
        }
        dropped
    }

    /// Whether summing the shards is worth sharing out.
    pub(crate) fn is_large(&self) -> bool {
        self.used > 1
    }

    /// One shard's points, in runs.
    pub(crate) fn shard(&self, shard: usize) -> impl Iterator<Item = &[FixedPoint]> {
        let pieces = self.pieces[..self.used].iter();
        pieces.map(move |piece| &piece.points[piece.starts[shard]..piece.starts[shard + 1]])
    }
}

impl Piece {
    /// A counting sort. Every loop but the last two is vector code.
    #[inline(always)]
    fn fill(
        &mut self,
        points: Points<'_>,
        quanta_per_m: f64,
        shard_of: impl Fn(Key) -> u32,
    ) -> Dropped {
        const LEFT_OUT: u8 = SHARDS as u8;
        let mut fixed: Vec<FixedPoint> = bytemuck::zeroed_vec(points.len());
        points.map_into(
            &mut fixed,
            #[inline(always)]
            |point_m| FixedPoint::new(point_m, quanta_per_m),
        );
        let (mut shards, mut strays, mut no_returns) = (vec![0; fixed.len()], 0, 0);
        for (shard, point) in shards.iter_mut().zip(&fixed) {
            let own = shard_of(point.key()).min(LEFT_OUT.into()) as u8;
            *shard = if point.is_dropped() { LEFT_OUT } else { own };
            strays += u32::from(point.is_stray());
            no_returns += u32::from(point.is_no_return());
        }
        // Neighbouring rows share a shard, so one counter would be a chain of dependent stores.
        let mut counts = [[0u32; 4]; 256];
        for (row, &shard) in shards.iter().enumerate() {
            counts[usize::from(shard)][row % 4] += 1;
        }
        let (mut next, mut end) = ([[0; 4]; 256], 0);
        self.starts.clear();
        for (next, counts) in next.iter_mut().zip(counts).take(SHARDS) {
            self.starts.push(end as usize);
            for (next, count) in next.iter_mut().zip(counts) {
                (*next, end) = (end, end + count);
            }
        }
        self.starts.push(end as usize);
        // The rows that are left out all go to one spare place.
        next[SHARDS] = [end; 4];
        self.points.resize(self.points.len().max(end as usize + 1), bytemuck::Zeroable::zeroed());
        for (row, (&shard, &point)) in shards.iter().zip(&fixed).enumerate() {
            let next = &mut next[usize::from(shard)][row % 4];
            self.points[*next as usize] = point;
            *next += u32::from(shard != LEFT_OUT);
        }
        Dropped { strays: strays.into(), no_returns: no_returns.into() }
    }
}

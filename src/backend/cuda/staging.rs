//! The pinned buffers through which a map of any size goes to the device.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::context::Context;
use super::kernels::LevelCounts;
use super::pinned::Pinned;
use super::stream::{Limits, Stream};
use crate::base::error::Result;
use crate::base::threads::Threads;

/// The host fills one while the device reads another.
const CHUNKS: usize = 3;
const CHUNK_BYTES: usize = 4 << 20;

pub(super) struct Staging {
    // First, so that it has been waited for when the buffers are dropped.
    pub stream: Stream,
    /// The stream's event of the same number follows the work that reads each.
    chunks: Vec<Pinned<u64>>,
    next_chunk: usize,
    pub counts: Pinned<LevelCounts>,
}

impl Staging {
    pub(super) fn new(context: &Arc<Context>, limits: Limits) -> Result<Self> {
        let chunk = |_| Pinned::new(context, CHUNK_BYTES / 8);
        Ok(Self {
            stream: Stream::new(context, limits, CHUNKS)?,
            chunks: (0..CHUNKS).map(chunk).collect::<Result<_>>()?,
            next_chunk: 0,
            counts: Pinned::new(context, 1)?,
        })
    }

    /// Streams the values of `pieces`, each of which comes with their number and must fit a chunk.
    /// Threads `write` the pieces. `queue` gets each full chunk, and which of all the values it holds.
    pub(super) fn send<P: Send, T: Pod + Send>(
        &mut self,
        pieces: impl Iterator<Item = (P, usize)>,
        threads: &Threads,
        write: impl Fn(P, &mut [T]) + Sync,
        queue: impl Fn(&Stream, &Pinned<u64>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (mut pieces, mut sent) = (pieces.peekable(), 0);
        while pieces.peek().is_some() {
            let index = self.next_chunk;
            self.next_chunk = (index + 1) % CHUNKS;
            self.stream.wait_for_event(index)?;
            let capacity = CHUNK_BYTES / size_of::<T>();
            let words = self.chunks[index].values(0..capacity * size_of::<T>() / 8);
            let (mut room, mut places) = (bytemuck::cast_slice_mut::<_, T>(words), Vec::new());
            while let Some((piece, count)) = pieces.next_if(|(_, count)| *count <= room.len()) {
                places.extend(room.split_off_mut(..count).map(|place| (piece, place)));
            }
            let count = capacity - room.len();
            let threads = threads.only_if(count > capacity / 8);
            threads.map(places, |(piece, place)| write(piece, place));
            queue(&self.stream, &self.chunks[index], sent..sent + count)?;
            self.stream.record_event(index)?;
            sent += count;
        }
        Ok(())
    }
}

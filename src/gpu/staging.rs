//! The pinned buffers through which a map of any size goes to the device, and its cells come back.

use std::sync::Arc;

use bytemuck::Pod;

use super::context::Context;
use super::kernels::{TILE, Tally};
use super::pinned::Pinned;
use super::stream::{Limits, Stream};
use crate::error::Result;

/// The host fills one while the device reads another.
pub(super) const CHUNKS: usize = 3;
const CHUNK_BYTES: usize = 4 << 20;
/// At least the tiles of cells that a chunk holds.
const NOTES: usize = TILE;

pub(super) struct Staging {
    // First, so that it has been waited for when the buffers are dropped.
    pub stream: Stream,
    pub chunks: Vec<Chunk>,
    pub tally: Pinned<Tally>,
}

/// The stream's mark of the same number follows the work that uses it.
pub(super) struct Chunk {
    words: Pinned<u64>,
    /// What a kernel says about the chunk.
    pub notes: Pinned<u32>,
}

impl Chunk {
    pub(super) const fn capacity<T>() -> usize {
        CHUNK_BYTES / size_of::<T>()
    }

    pub(super) fn address(&self) -> u64 {
        self.words.address()
    }

    /// The first `count` values, of a type whose size is a multiple of 8.
    pub(super) fn values<T: Pod>(&mut self, count: usize) -> &mut [T] {
        bytemuck::cast_slice_mut(self.words.values(0..count * size_of::<T>() / 8))
    }
}

impl Staging {
    pub(super) fn new(context: &Arc<Context>, limits: Limits) -> Result<Self> {
        let chunk = |_| {
            Ok(Chunk {
                words: Pinned::new(context, CHUNK_BYTES / 8)?,
                notes: Pinned::new(context, NOTES)?,
            })
        };
        Ok(Self {
            stream: Stream::new(context, limits, CHUNKS)?,
            chunks: (0..CHUNKS).map(chunk).collect::<Result<_>>()?,
            tally: Pinned::new(context, 1)?,
        })
    }
}

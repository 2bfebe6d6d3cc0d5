//! The pinned buffers through which a map of any size goes to the device, and its cells come back.

use std::sync::Arc;

use bytemuck::Pod;

use super::context::Context;
use super::kernels::{LevelCounts, STRIP};
use super::pinned::Pinned;
use super::stream::{Limits, Stream};
use crate::base::error::Result;

/// The host fills one while the device reads another.
pub(super) const CHUNKS: usize = 3;
const CHUNK_BYTES: usize = 4 << 20;
/// At least the strips of cells that a chunk holds.
const FEEDBACK_WORDS: usize = STRIP;

pub(super) struct Staging {
    // First, so that it has been waited for when the buffers are dropped.
    pub stream: Stream,
    pub chunks: Vec<StagingBuffer>,
    pub counts: Pinned<LevelCounts>,
}

/// One chunk's buffer. The stream's event of the same number follows the work that uses it.
pub(super) struct StagingBuffer {
    pub words: Pinned<u64>,
    /// Written by a kernel: whether a point has spilled, or each strip's cell count.
    pub feedback: Pinned<u32>,
}

impl StagingBuffer {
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
            Ok(StagingBuffer {
                words: Pinned::new(context, CHUNK_BYTES / 8)?,
                feedback: Pinned::new(context, FEEDBACK_WORDS)?,
            })
        };
        Ok(Self {
            stream: Stream::new(context, limits, CHUNKS)?,
            chunks: (0..CHUNKS).map(chunk).collect::<Result<_>>()?,
            counts: Pinned::new(context, 1)?,
        })
    }
}

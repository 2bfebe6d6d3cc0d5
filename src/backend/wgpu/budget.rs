//! All of a matcher's buffers, counted against the budget. Those that the host reads or writes count
//! too, since a driver may put them on the card.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wgpu::BufferUsages;

use super::gpu::{Gpu, Owned};
use crate::base::error::{Error, Result};

pub(super) const UPLOAD: BufferUsages = BufferUsages::MAP_WRITE.union(BufferUsages::COPY_SRC);
pub(super) const DOWNLOAD: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);
pub(super) const STORAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

pub(super) struct Budget {
    pub gpu: Arc<Gpu>,
    pub allowed_bytes: u64,
    held_bytes: AtomicU64,
    peak_bytes: AtomicU64,
}

pub(super) fn refusal(needed_bytes: u64, allowed_bytes: u64) -> Error {
    Error::GpuMemory { needed_bytes, allowed_bytes, fitting_resolution_m: None }
}

impl Budget {
    pub(super) fn new(gpu: Arc<Gpu>, allowed_bytes: u64) -> Arc<Self> {
        Arc::new(Self { gpu, allowed_bytes, held_bytes: 0.into(), peak_bytes: 0.into() })
    }

    pub(super) fn held_and_peak_bytes(&self) -> (u64, u64) {
        (self.held_bytes.load(Relaxed), self.peak_bytes.load(Relaxed))
    }

    /// Fails unless `bytes` more would fit now.
    pub(super) fn check(&self, bytes: u64) -> Result<()> {
        let needed_bytes = self.held_bytes.load(Relaxed) + bytes;
        (needed_bytes <= self.allowed_bytes)
            .then_some(())
            .ok_or(refusal(needed_bytes, self.allowed_bytes))
    }

    /// One for `UPLOAD` starts in the host's hands.
    pub(super) fn allocate(self: &Arc<Self>, bytes: u64, usage: BufferUsages) -> Result<Buffer> {
        self.gpu.check()?;
        let with_it = |held| Some(held + bytes).filter(|&needed| needed <= self.allowed_bytes);
        let held_bytes = (self.held_bytes.fetch_update(Relaxed, Relaxed, with_it))
            .map_err(|held_bytes| refusal(held_bytes + bytes, self.allowed_bytes))?;
        let scope = self.gpu.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let raw = self.gpu.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes,
            usage,
            mapped_at_creation: usage == UPLOAD,
        });
        let buffer = Buffer { raw: Owned::new(&self.gpu, raw), budget: self.clone(), bytes };
        if pollster::block_on(scope.pop()).is_some() {
            return Err(refusal(held_bytes + bytes, held_bytes));
        }
        self.peak_bytes.fetch_max(held_bytes + bytes, Relaxed);
        self.gpu.check().map(|()| buffer)
    }
}

pub(super) struct Buffer {
    raw: Owned<wgpu::Buffer>,
    budget: Arc<Budget>,
    bytes: u64,
}

impl Buffer {
    /// Writes the `pieces` one after another into an upload's buffer that the host holds, and gives their length.
    pub(super) fn write(&self, first_byte: u64, pieces: &[&[u8]]) -> Result<u64> {
        let view = self.get_mapped_range_mut(first_byte..);
        let (mut view, mut bytes) = (view.map_err(|error| self.budget.gpu.fail(error))?, 0);
        for piece in pieces {
            view.slice(bytes..bytes + piece.len()).copy_from_slice(piece);
            bytes += piece.len();
        }
        Ok(bytes as u64)
    }

    /// The start of a download's buffer that the host holds, which then goes back to the device.
    pub(super) fn read<T>(&self, bytes: u64, take: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let view = self.get_mapped_range(..bytes).map_err(|error| self.budget.gpu.fail(error))?;
        let taken = take(&view);
        drop(view);
        self.unmap();
        Ok(taken)
    }
}

impl Deref for Buffer {
    type Target = wgpu::Buffer;

    fn deref(&self) -> &wgpu::Buffer {
        &self.raw
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.budget.held_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

//! Host memory that the device reads and writes directly.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use bytemuck::Pod;

use super::context::Context;
use super::driver::{OUT_OF_MEMORY, call};
use crate::base::error::{Error, Result};

/// Its owner touches a value only while no queued work does, which it knows from an event or a
/// sequence number; `peek` alone is for memory that the device may be writing.
pub(super) struct Pinned<T> {
    context: Arc<Context>,
    host: *mut T,
    address: u64,
    len: usize,
}

// SAFETY: the memory belongs to this value alone, as a Vec's does.
unsafe impl<T: Send> Send for Pinned<T> {}

impl<T: Pod> Pinned<T> {
    /// `len` zeroed values. The context must be current.
    pub(super) fn new(context: &Arc<Context>, len: usize) -> Result<Self> {
        const DEVICE_MAPPED: u32 = 2;
        let (driver, mut host) = (context.driver, std::ptr::null_mut());
        let bytes = len.max(1).saturating_mul(size_of::<T>());
        // SAFETY: the pointer is to a live pointer; `drop` frees the memory.
        match unsafe { (driver.api.cuMemHostAlloc)(&mut host, bytes, DEVICE_MAPPED) } {
            OUT_OF_MEMORY => return Err(Error::out_of_pinned_memory(bytes)),
            code => driver.check("cuMemHostAlloc", code)?,
        }
        let mut pinned = Self { context: Arc::clone(context), host: host.cast(), address: 0, len };
        // SAFETY: the allocation is page-aligned and holds `len` values.
        unsafe {
            pinned.host.write_bytes(0, len);
            call!(driver, cuMemHostGetDevicePointer_v2(&mut pinned.address, host, 0))?;
        }
        Ok(pinned)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Where the device finds it.
    pub(super) fn address(&self) -> u64 {
        self.address
    }

    pub(super) fn host_pointer(&self) -> *mut T {
        self.host
    }

    /// The values in `range`, which is clipped to those that exist.
    pub(super) fn values(&mut self, range: std::ops::Range<usize>) -> &mut [T] {
        let end = range.end.min(self.len);
        let start = range.start.min(end);
        // SAFETY: the range lies inside the allocation, and any bytes are a valid `T`.
        unsafe { std::slice::from_raw_parts_mut(self.host.add(start), end - start) }
    }

    /// Reads the word at byte `offset` of a value afresh. What the device wrote before that word
    /// can be read afterwards.
    pub(super) fn peek(&self, index: usize, offset: usize) -> Option<u32> {
        let is_inside = index < self.len && offset + 4 <= size_of::<T>();
        let is_aligned = offset.is_multiple_of(4) && align_of::<T>() >= 4;
        // SAFETY: the word is inside the allocation, and aligned.
        let word = (is_inside && is_aligned).then(|| unsafe {
            self.host.add(index).byte_add(offset).cast::<u32>().read_volatile()
        });
        fence(Ordering::Acquire);
        word
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: the memory came from cuMemHostAlloc, and no borrow of it is left.
        self.context.release(|driver| _ = unsafe { (driver.api.cuMemFreeHost)(self.host.cast()) });
    }
}

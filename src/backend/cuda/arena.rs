//! All of our device memory, counted against the budget.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use super::context::Context;
use super::driver::OUT_OF_MEMORY;
use crate::base::error::{Error, Result};
use crate::base::threads::lock;

/// Freed allocations are kept for reuse up to this many bytes: the driver's own free stalls every
/// stream, and so would delay an align while another thread swaps tiles.
const MAX_SPARE_BYTES: u64 = 48 << 20;

#[derive(Clone, Copy)]
struct Allocation {
    address: u64,
    bytes: u64,
}

#[derive(Default)]
struct Ledger {
    /// What the driver has given us, spare allocations included.
    held_bytes: u64,
    peak_bytes: u64,
    /// Oldest first.
    spare: Vec<Allocation>,
}

impl Ledger {
    fn spare_bytes(&self) -> u64 {
        self.spare.iter().map(|allocation| allocation.bytes).sum()
    }
}

pub(super) struct Arena {
    pub context: Arc<Context>,
    pub budget_bytes: u64,
    ledger: Mutex<Ledger>,
}

/// What a request for `count` values really takes: sizes come in sixteen classes an octave, so that
/// a freed allocation fits the next request of nearly its size. Saturates instead of overflowing.
pub(super) fn allocation_bytes<T>(count: usize) -> u64 {
    let bytes = (count as u64).saturating_mul(size_of::<T>() as u64).clamp(256, 1 << 56);
    bytes.next_multiple_of((1 << (bytes.ilog2() - 4)).max(256))
}

impl Arena {
    pub(super) fn new(context: Arc<Context>, budget_bytes: u64) -> Arc<Self> {
        Arc::new(Self { context, budget_bytes, ledger: Mutex::default() })
    }

    pub(super) fn held_and_peak_bytes(&self) -> (u64, u64) {
        let ledger = lock(&self.ledger);
        (ledger.held_bytes, ledger.peak_bytes)
    }

    /// Room for `len` values, not cleared. The context must be current.
    pub(super) fn allocate<T>(self: &Arc<Self>, len: usize) -> Result<Buffer<T>> {
        let allocation = self.take(allocation_bytes::<T>(len))?;
        Ok(Buffer { arena: Arc::clone(self), allocation, len, values: PhantomData })
    }

    fn take(&self, bytes: u64) -> Result<Allocation> {
        let mut ledger = lock(&self.ledger);
        if let Some(index) = ledger.spare.iter().rposition(|allocation| allocation.bytes == bytes) {
            return Ok(ledger.spare.remove(index));
        }
        let used_bytes = ledger.held_bytes - ledger.spare_bytes();
        let needed_bytes = used_bytes.saturating_add(bytes);
        let refusal = |allowed_bytes| Error::GpuMemory {
            needed_bytes,
            allowed_bytes,
            fitting_resolution_m: None,
        };
        if needed_bytes > self.budget_bytes {
            return Err(refusal(self.budget_bytes));
        }
        self.trim(&mut ledger, self.budget_bytes - needed_bytes);
        let (driver, mut address) = (self.context.driver, 0);
        loop {
            // SAFETY: the pointer is to a live integer; `trim` frees the allocation.
            match unsafe { (driver.api.cuMemAlloc_v2)(&mut address, bytes as usize) } {
                OUT_OF_MEMORY if !ledger.spare.is_empty() => self.trim(&mut ledger, 0),
                OUT_OF_MEMORY => {
                    return Err(refusal(used_bytes + self.context.free_bytes()?.min(bytes - 1)));
                }
                code => break driver.check("cuMemAlloc_v2", code)?,
            }
        }
        ledger.held_bytes += bytes;
        ledger.peak_bytes = ledger.peak_bytes.max(ledger.held_bytes);
        Ok(Allocation { address, bytes })
    }

    fn trim(&self, ledger: &mut Ledger, max_spare_bytes: u64) {
        while ledger.spare_bytes() > max_spare_bytes {
            let Allocation { address, bytes } = ledger.spare.remove(0);
            ledger.held_bytes -= bytes;
            // SAFETY: the address came from cuMemAlloc, and no buffer refers to it any more.
            self.context.release(|driver| _ = unsafe { (driver.api.cuMemFree_v2)(address) });
        }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        self.trim(&mut lock(&self.ledger), 0);
    }
}

/// Device memory. Whoever drops it must first have waited for the work that uses it.
pub(super) struct Buffer<T> {
    arena: Arc<Arena>,
    allocation: Allocation,
    len: usize,
    values: PhantomData<T>,
}

impl<T> Buffer<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn address(&self) -> u64 {
        self.allocation.address
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        let mut ledger = lock(&self.arena.ledger);
        ledger.spare.push(self.allocation);
        self.arena.trim(&mut ledger, MAX_SPARE_BYTES);
    }
}

//! What `fork` does to us. The child has a copy of all memory, locks included, but no other thread
//! and no usable GPU driver.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::base::error::{Error, FORKED, Result};

/// The process in which something was made.
#[derive(Clone, Copy)]
pub(crate) struct Process(u32);

impl Process {
    pub(crate) fn current() -> Self {
        Self(std::process::id())
    }

    /// Whether this is a forked child of it.
    pub(crate) fn is_forked(self) -> bool {
        self.0 != std::process::id()
    }

    /// Fails in a forked child of the process that loaded this GPU's `interface`.
    pub(crate) fn check_for(self, interface: &str) -> Result<()> {
        if !self.is_forked() {
            return Ok(());
        }
        Err(Error::Gpu(format!(
            "{interface} cannot be used in {FORKED} it; spawn the process instead, or use the CPU"
        )))
    }
}

/// The calls in progress on one object: a process id in the high half, and their count in the low.
/// A child that inherits any may have inherited their locks, which nobody will release.
#[derive(Default)]
pub(crate) struct Calls(AtomicU64);

pub(crate) struct Call<'a>(&'a Calls);

impl Calls {
    pub(crate) fn enter(&self) -> Result<Call<'_>> {
        let process = u64::from(std::process::id());
        let counted = self.0.fetch_update(SeqCst, SeqCst, |word| {
            let count = word & u64::from(u32::MAX);
            (word >> 32 == process || count == 0).then_some(process << 32 | (count + 1))
        });
        counted.map(|_| Call(self)).map_err(|_| {
            Error::Invalid(
                "the process was forked while another thread was using this matcher; make a new \
                 matcher in the child, or spawn the child instead"
                    .into(),
            )
        })
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, SeqCst);
    }
}

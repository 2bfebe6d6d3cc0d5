//! A GPU's workspaces: one for each align that runs at once, as far as the memory budget goes.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::base::error::{Error, Result};
use crate::base::threads::lock;

/// The rows of a scan that a new workspace has room for.
pub(super) const INITIAL_ROWS: usize = 32_768;

struct Loans<W> {
    idle: Vec<W>,
    lent: usize,
}

pub(super) struct Pool<W> {
    loans: Mutex<Loans<W>>,
    returned: Condvar,
}

impl<W> Default for Pool<W> {
    fn default() -> Self {
        Self { loans: Mutex::new(Loans { idle: Vec::new(), lent: 0 }), returned: Condvar::new() }
    }
}

impl<W> Pool<W> {
    /// Lends one with room for `rows`. If other aligns hold the memory, this waits for one of them;
    /// their waits all end.
    pub(super) fn lend(
        &self,
        rows: usize,
        rows_of: impl Fn(&W) -> usize,
        make: impl Fn(usize) -> Result<W>,
    ) -> Result<W> {
        let mut loans = lock(&self.loans);
        let workspace = loop {
            if let Some(index) = loans.idle.iter().rposition(|idle| rows_of(idle) >= rows) {
                break loans.idle.swap_remove(index);
            }
            loans.idle.clear();
            // Some room to spare, so that a slightly longer scan does not allocate again.
            let made = match make((rows + rows / 4).max(INITIAL_ROWS)) {
                Err(error) if error.is_out_of_memory() => make(rows),
                made => made,
            };
            match made {
                Err(error) if error.is_out_of_memory() && loans.lent > 0 => {
                    loans = self.returned.wait(loans).unwrap_or_else(PoisonError::into_inner);
                }
                made => break made?,
            }
        };
        loans.lent += 1;
        Ok(workspace)
    }

    /// Ends a loan. A workspace whose work has failed is not handed back.
    pub(super) fn take_back(&self, workspace: Option<W>) {
        let mut loans = lock(&self.loans);
        loans.idle.extend(workspace);
        loans.lent -= 1;
        self.returned.notify_all();
    }

    /// Builds a map, at the cost of idle workspaces if need be. The allocation that fails is only a part
    /// of the need, so an error states `whole_bytes`.
    pub(super) fn making_room<T>(
        &self,
        build: impl Fn() -> Result<T>,
        whole_bytes: impl FnOnce() -> u64,
    ) -> Result<T> {
        let mut built = match build() {
            Err(Error::GpuMemory { .. }) if self.shed() => build(),
            built => built,
        };
        if let Err(Error::GpuMemory { needed_bytes, .. }) = &mut built {
            *needed_bytes = whole_bytes().max(*needed_bytes);
        }
        built
    }

    /// Frees the idle workspaces that one align at a time can do without, and says if there were any.
    fn shed(&self) -> bool {
        let mut loans = lock(&self.loans);
        let (had, kept) = (loans.idle.len(), usize::from(loans.lent == 0));
        loans.idle.truncate(kept);
        had > kept
    }
}

//! The host threads that a matcher may use.

use std::sync::{Arc, Mutex};

use crate::base::crew::Crew;
pub(crate) use crate::base::crew::{lock, seat};
use crate::base::error::{Error, Result};
use crate::base::fork::Process;

/// A pool of our own, or the calling thread alone.
///
/// Never rayon's global pool, which a forked child would wait for in vain.
#[derive(Clone)]
pub(crate) struct Threads(Option<Arc<Pool>>);

struct Pool {
    /// Present until it is dropped.
    rayon: Option<rayon::ThreadPool>,
    crew: Arc<Crew>,
    process: Process,
}

impl Drop for Pool {
    fn drop(&mut self) {
        // Ending it takes locks that its threads may have held at the fork.
        std::mem::forget(self.rayon.take_if(|_| self.process.is_forked()));
    }
}

impl Threads {
    pub(crate) const ALONE: Self = Self(None);

    /// None asks for [`default_threads`].
    pub(crate) fn new(count: Option<usize>) -> Result<Self> {
        let count = count.unwrap_or_else(default_threads);
        if count <= 1 {
            return Ok(Self::ALONE);
        }
        let builder = rayon::ThreadPoolBuilder::new().num_threads(count);
        let pool = builder.thread_name(|index| format!("ndt-match-{index}")).build();
        let crew = Arc::new(Crew::new(count));
        let owned = |pool| Arc::new(Pool { rayon: Some(pool), crew, process: Process::current() });
        pool.map(|pool| Self(Some(owned(pool)))).map_err(|error| {
            Error::Invalid(format!("could not start {count} threads ({error}); ask for fewer"))
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.0
            .as_ref()
            .and_then(|pool| pool.rayon.as_ref())
            .map_or(1, |it| it.current_num_threads())
    }

    /// The pool, if the caller may wait for it. A forked child has none of its threads. A worker of
    /// another pool would run its own queued jobs while it waits, under whatever lock it holds.
    pub(crate) fn pool(&self) -> Option<&rayon::ThreadPool> {
        let Pool { rayon: pool, process, .. } = self.0.as_deref()?;
        pool.as_ref().filter(|pool| {
            pool.current_thread_index() == rayon::current_thread_index() && !process.is_forked()
        })
    }

    /// These threads if there is `enough` work to pay for waking them, and else the caller alone.
    pub(crate) fn only_if(&self, enough: bool) -> &Self {
        static ALONE: Threads = Threads::ALONE;
        if enough { self } else { &ALONE }
    }

    /// Starts to wake up to `count` threads, for work that is about to come.
    pub(crate) fn wake(&self, count: usize) {
        if let Some((crew, pool)) = self.only_if(count > 1).crew() {
            crew.wake(pool, count);
        }
    }

    fn crew(&self) -> Option<(&Arc<Crew>, &rayon::ThreadPool)> {
        Some((&self.0.as_ref()?.crew, self.pool()?))
    }

    /// `work` on each item, with the results in the items' order.
    pub(crate) fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Send + Sync,
    ) -> Vec<R> {
        let items: Vec<T> = items.into_iter().collect();
        let Some((crew, pool)) = self.only_if(items.len() > 1).crew() else {
            return items.into_iter().map(work).collect();
        };
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        crew.run(pool, slots.len(), &|index| {
            let slot = &mut *lock(&slots[index]);
            slot.1 = slot.0.take().map(&work);
        });
        slots.iter().filter_map(|slot| lock(slot).1.take()).collect()
    }
}

/// How many CPU threads a matcher takes by default: one a core, or fewer under `ulimit -v`.
pub fn default_threads() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    affordable_threads().map_or(cores, |most| most.min(cores))
}

/// The threads that leave room for data, if the address space is limited, as by `ulimit -v`.
/// glibc reserves 64 MiB of it for each thread that allocates.
fn affordable_threads() -> Option<usize> {
    let limits = std::fs::read_to_string("/proc/self/limits").ok()?;
    let limit = limits.lines().find_map(|line| line.strip_prefix("Max address space"))?;
    let bytes: usize = limit.split_whitespace().next()?.parse().ok()?;
    Some((bytes / (512 << 20)).max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_passes_of_several_callers_do_each_item_once() {
        let threads = Threads::new(Some(5)).unwrap();
        let sums = |count: usize| {
            threads.map(0..count, |n| threads.map(0..n, |it| it).iter().sum::<usize>())
        };
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for count in (0..300).map(|round| round % 23) {
                        let expected =
                            Vec::from_iter((0..count).map(|n: usize| n * n.saturating_sub(1) / 2));
                        assert_eq!(sums(count), expected);
                    }
                });
            }
        });
    }

    #[test]
    fn every_seat_is_filled_and_a_helpers_panic_reaches_the_caller() {
        let (threads, all_in) = (Threads::new(Some(6)).unwrap(), std::sync::Barrier::new(6));
        let meet = |_| (all_in.wait(), seat()).1;
        let failing = || threads.map(0..6, |item| assert_eq!(meet(item), 0));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(failing)).is_err());
        assert_eq!(threads.map(0..6, meet), [0, 1, 2, 3, 4, 5]);
    }
}

//! The host threads that a matcher may use.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// How long a caller spins for the last pieces before it sleeps.
const SPIN: Duration = Duration::from_micros(200);

/// A pool of the matcher's own, or the calling thread alone.
///
/// Never rayon's global pool: a caller who waits there may be handed another of its own tasks
/// while it holds one of our locks.
#[derive(Clone)]
pub(crate) struct Threads(Option<Arc<rayon::ThreadPool>>);

impl Threads {
    /// None asks for one thread a core.
    pub(crate) fn new(count: Option<usize>) -> Result<Self> {
        let count = count.unwrap_or_else(|| {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            affordable_threads().map_or(cores, |most| most.min(cores))
        });
        if count <= 1 {
            return Ok(Self(None));
        }
        let builder = rayon::ThreadPoolBuilder::new().num_threads(count);
        let pool = builder.thread_name(|index| format!("ndt-match-{index}")).build();
        pool.map(|pool| Self(Some(Arc::new(pool)))).map_err(|error| {
            Error::Invalid(format!("could not start {count} threads ({error}); ask for fewer"))
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |pool| pool.current_num_threads())
    }

    /// Runs `work` inside the pool, so that the maps within it start without a hand-over.
    pub(crate) fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// `work` on each item, with the results in the items' order.
    pub(crate) fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Send + Sync,
    ) -> Vec<R> {
        let items: Vec<T> = items.into_iter().collect();
        let Some(pool) = self.0.as_ref().filter(|_| items.len() > 1) else {
            return items.into_iter().map(work).collect();
        };
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        for_each_index(pool, slots.len(), &|index| {
            let slot = &mut *lock(&slots[index]);
            slot.1 = slot.0.take().map(&work);
        });
        slots.iter().filter_map(|slot| lock(slot).1.take()).collect()
    }
}

/// The caller works too, so no item waits for a sleeping thread to wake. Not generic, so that
/// rayon's machinery is compiled once.
fn for_each_index(pool: &rayon::ThreadPool, count: usize, work: &(dyn Fn(usize) + Sync)) {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        turns.take_while(|&index| index < count).for_each(work);
    };
    let helping = AtomicUsize::new(count.min(pool.current_num_threads()) - 1);
    pool.in_place_scope(|scope| {
        for _ in 0..helping.load(Ordering::Relaxed) {
            scope.spawn(|_| {
                take_turns();
                helping.fetch_sub(1, Ordering::Relaxed);
            });
        }
        take_turns();
        // The scope would put an outside thread to sleep, and waking takes longer than a piece.
        let (began, is_outside) = (Instant::now(), pool.current_thread_index().is_none());
        while is_outside && helping.load(Ordering::Relaxed) > 0 && began.elapsed() < SPIN {
            std::hint::spin_loop();
        }
    });
}

/// The threads that leave room for data, if the address space is limited, as by `ulimit -v`.
/// glibc reserves 64 MiB of it for each thread that allocates.
pub(crate) fn affordable_threads() -> Option<usize> {
    let limits = std::fs::read_to_string("/proc/self/limits").ok()?;
    let limit = limits.lines().find_map(|line| line.strip_prefix("Max address space"))?;
    let bytes: usize = limit.split_whitespace().next()?.parse().ok()?;
    Some((bytes / (512 << 20)).max(1))
}

/// Locks a mutex whose data stays sound even if another thread panicked while holding it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

//! The host threads that a matcher may use.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result};
use crate::base::fork::Process;

/// How long a caller spins for the last pieces before it sleeps.
const SPIN: Duration = Duration::from_micros(200);
/// How long a thread of the pool stays awake with nothing to do.
const LINGER: Duration = Duration::from_micros(400);

/// A pool of our own, or the calling thread alone.
///
/// Never rayon's global pool, which a forked child would wait for in vain.
#[derive(Clone)]
pub(crate) struct Threads(Option<Arc<Pool>>);

struct Pool {
    /// Present until it is dropped.
    rayon: Option<rayon::ThreadPool>,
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
        let owned = |pool| Arc::new(Pool { rayon: Some(pool), process: Process::current() });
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
        let Pool { rayon: pool, process } = self.0.as_deref()?;
        pool.as_ref().filter(|pool| {
            pool.current_thread_index() == rayon::current_thread_index() && !process.is_forked()
        })
    }

    /// These threads if there is `enough` work to pay for waking them, and else the caller alone.
    pub(crate) fn only_if(&self, enough: bool) -> &Self {
        static ALONE: Threads = Threads::ALONE;
        if enough { self } else { &ALONE }
    }

    /// `work` on each item, with the results in the items' order.
    pub(crate) fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Send + Sync,
    ) -> Vec<R> {
        let items: Vec<T> = items.into_iter().collect();
        let Some(pool) = self.only_if(items.len() > 1).pool() else {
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

/// Not generic, so that rayon's machinery is compiled once.
fn for_each_index(pool: &rayon::ThreadPool, count: usize, work: &(dyn Fn(usize) + Sync)) {
    let spare_threads = (count.min(pool.current_num_threads()) - 1).into();
    let queue = WorkQueue { work, count, next: 0.into(), spare_threads, helping: 0.into() };
    pool.in_place_scope(|scope| {
        queue.take(scope);
        // The scope would put an outside thread to sleep, and waking takes longer than a piece.
        let (began, is_outside) = (Instant::now(), pool.current_thread_index().is_none());
        while is_outside && queue.helping.load(Relaxed) > 0 && began.elapsed() < SPIN {
            std::hint::spin_loop();
        }
    });
}

/// A fork-join queue. The caller works on it too, so that no item waits for a thread to wake.
struct WorkQueue<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    count: usize,
    next: AtomicUsize,
    spare_threads: AtomicUsize,
    helping: AtomicUsize,
}

impl WorkQueue<'_> {
    /// Takes items until none is left. Each worker first wakes two more, since a wake-up is slow
    /// for the thread that makes it.
    fn take<'s>(&'s self, scope: &rayon::Scope<'s>) {
        let enlist = || {
            self.spare_threads.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(1)).is_ok()
        };
        for _ in 0..2 {
            if self.next.load(Relaxed) + 1 < self.count && enlist() {
                self.helping.fetch_add(1, Relaxed);
                scope.spawn(|scope| self.help(scope));
            }
        }
        let indices = std::iter::repeat_with(|| self.next.fetch_add(1, Relaxed));
        indices.take_while(|&index| index < self.count).for_each(self.work);
    }

    fn help<'s>(&'s self, scope: &rayon::Scope<'s>) {
        let was_busy = IS_BUSY.replace(true);
        self.take(scope);
        IS_BUSY.set(was_busy);
        self.helping.fetch_sub(1, Relaxed);
        if !was_busy {
            rayon::spawn(linger);
        }
    }
}

thread_local! {
    /// Whether this thread of a pool is inside a job, which lingering would hold up.
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

/// Busy-waits for the next pass, which usually follows at once.
fn linger() {
    if IS_BUSY.replace(true) {
        return;
    }
    let mut idle_since = Instant::now();
    while idle_since.elapsed() < LINGER {
        match rayon::yield_now() {
            Some(rayon::Yield::Executed) => idle_since = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
    IS_BUSY.set(false);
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

/// Locks a mutex whose data stays sound even if another thread panicked while holding it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

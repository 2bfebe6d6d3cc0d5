//! Fork-join for passes of a few microseconds, of which an align has about ten.
//!
//! A rayon scope waits for each task that it has spawned, and so for a sleeping thread to wake,
//! which takes longer than such a pass. Here the caller waits only for items that have been begun.
//! Helpers keep a *seat* from pass to pass, and with it the same item, whose data is in their cache.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

/// How long a caller spins for the last items before it sleeps.
const SPIN: Duration = Duration::from_micros(200);
/// How long a helper stays awake with nothing to do.
const LINGER: Duration = Duration::from_micros(300);
/// The helpers that each thread wakes, since a wake-up is slow for the thread that makes it.
const WAKES: usize = 2;

thread_local! {
    static SEAT: Cell<usize> = const { Cell::new(0) };
}

/// The calling thread's seat, which is zero unless it is a helper.
pub(crate) fn seat() -> usize {
    SEAT.get()
}

pub(super) struct Crew {
    /// Whether each seat has a helper. The first is the caller's.
    is_taken: Vec<AtomicBool>,
    passes: Mutex<Vec<Arc<Pass>>>,
    /// How many have ever been posted.
    posted: AtomicUsize,
}

struct Pass {
    /// Borrowed until `unfinished` is zero, and so only called for an item that has been claimed.
    work: Work,
    count: usize,
    /// Whether each seat's own item has been claimed. `next` counts through the others.
    is_claimed: Vec<AtomicBool>,
    next: AtomicUsize,
    unfinished: AtomicUsize,
    caller: Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

struct Work(*const (dyn Fn(usize) + Sync));

// SAFETY: it is a shared reference to something `Sync`.
unsafe impl Send for Work {}
// SAFETY: as above.
unsafe impl Sync for Work {}

impl Crew {
    pub(super) fn new(seats: usize) -> Self {
        let (passes, posted) = Default::default();
        Self { is_taken: (0..seats).map(|seat| (seat == 0).into()).collect(), passes, posted }
    }

    /// Starts to fill the first `seats` from `pool`.
    pub(super) fn wake(self: &Arc<Self>, pool: &rayon::ThreadPool, seats: usize) {
        for seat in self.take_seats(seats) {
            let crew = self.clone();
            pool.spawn(move || crew.help(seat, seats));
        }
    }

    fn take_seats(&self, seats: usize) -> impl Iterator<Item = usize> {
        let all = self.is_taken.iter().enumerate().take(seats);
        all.filter(|(_, it)| claim(it)).map(|(seat, _)| seat).take(WAKES)
    }

    /// Calls `work` once with each index below `count`.
    pub(super) fn run(
        self: &Arc<Self>,
        pool: &rayon::ThreadPool,
        count: usize,
        work: &(dyn Fn(usize) + Sync),
    ) {
        let seats = count.min(self.is_taken.len());
        let pass = Arc::new(Pass {
            // SAFETY: only the lifetime changes, and `joined` is dropped before `work` is.
            work: Work(unsafe {
                std::mem::transmute::<&(dyn Fn(usize) + Sync), &'static (dyn Fn(usize) + Sync)>(
                    work,
                )
            }),
            count,
            is_claimed: (0..seats).map(|_| false.into()).collect(),
            next: seats.into(),
            unfinished: count.into(),
            caller: std::thread::current(),
            panic: Mutex::default(),
        });
        let joined = Joined(self, &pass);
        lock(&self.passes).push(pass.clone());
        self.posted.fetch_add(1, SeqCst);
        self.wake(pool, seats);
        drop(joined);
        if let Some(panic) = lock(&pass.panic).take() {
            resume_unwind(panic);
        }
    }

    fn help(self: Arc<Self>, seat: usize, seats: usize) {
        let wake = |seats| {
            for seat in self.take_seats(seats) {
                let crew = self.clone();
                // Called on a thread of the pool, this spawns into that pool.
                rayon::spawn(move || crew.help(seat, seats));
            }
        };
        wake(seats);
        SEAT.set(seat);
        loop {
            let seen = self.posted.load(SeqCst);
            let is_open = |pass: &&Arc<Pass>| seat < pass.count && pass.has_items();
            let open = lock(&self.passes).iter().rfind(is_open).cloned();
            if let Some(pass) = open {
                wake(pass.count);
                pass.take_items(seat);
            } else if !spin(LINGER, || self.posted.load(SeqCst) != seen) {
                self.is_taken[seat].store(false, SeqCst);
                // A pass that was posted just now has found the seat taken.
                if self.posted.load(SeqCst) == seen || !claim(&self.is_taken[seat]) {
                    return SEAT.set(0);
                }
            }
        }
    }
}

/// Dropping it finishes a pass.
struct Joined<'a>(&'a Crew, &'a Arc<Pass>);

impl Drop for Joined<'_> {
    fn drop(&mut self) {
        let Self(crew, pass) = self;
        pass.take_items(0);
        lock(&crew.passes).retain(|other| !Arc::ptr_eq(other, pass));
        let is_finished = || pass.unfinished.load(SeqCst) == 0;
        if !spin(SPIN, is_finished) {
            while !is_finished() {
                std::thread::park();
            }
        }
    }
}

impl Pass {
    fn has_items(&self) -> bool {
        self.next.load(SeqCst) < self.count || self.is_claimed.iter().any(|it| !it.load(SeqCst))
    }

    /// The seat's own, then the common ones, and last those of seats whose helpers are late.
    fn take_items(&self, seat: usize) {
        let is_mine = |&index: &usize| claim(&self.is_claimed[index]);
        let common = std::iter::repeat_with(|| self.next.fetch_add(1, SeqCst));
        let own = std::iter::once(seat).filter(is_mine);
        let late = (0..self.is_claimed.len()).rev().filter(is_mine);
        for index in own.chain(common.take_while(|&index| index < self.count)).chain(late) {
            // SAFETY: this item is unfinished, so its caller is still inside `run`.
            let work = unsafe { &*self.work.0 };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(index))) {
                lock(&self.panic).get_or_insert(panic);
            }
            if self.unfinished.fetch_sub(1, SeqCst) == 1 && seat != 0 {
                self.caller.unpark();
            }
        }
    }
}

fn claim(flag: &AtomicBool) -> bool {
    !flag.load(SeqCst) && !flag.swap(true, SeqCst)
}

/// Busy-waits for at most `limit`, and says whether `is_over`. It lets others have its core.
fn spin(limit: Duration, is_over: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while began.elapsed() < limit {
        for _ in 0..256 {
            if is_over() {
                return true;
            }
            std::hint::spin_loop();
        }
        std::thread::yield_now();
    }
    is_over()
}

/// Locks a mutex whose data stays sound even if another thread panicked while holding it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

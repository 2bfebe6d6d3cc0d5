//! One piece of work on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread::JoinHandle;
use std::time::Instant;

use crate::base::error::{Error, Result};
use crate::base::fork::Process;

/// It is waited for when it is dropped, so declare it after what makes it end.
pub(crate) struct Worker<T> {
    result: Receiver<Result<T>>,
    thread: Option<JoinHandle<()>>,
    process: Process,
}

impl<T: Send + 'static> Worker<T> {
    pub(crate) fn start(name: &str, work: impl FnOnce() -> T + Send + 'static) -> Result<Self> {
        let (sender, result) = sync_channel(1);
        let run = move || {
            drop(sender.send(catch_unwind(AssertUnwindSafe(work)).map_err(Error::from_panic)));
        };
        let thread = std::thread::Builder::new().name(name.into()).spawn(run).map_err(|error| {
            Error::Invalid(format!(
                "could not start a thread ({error}); raise the process's limits"
            ))
        })?;
        Ok(Self { result, thread: Some(thread), process: Process::current() })
    }
}

impl<T> Worker<T> {
    /// The result, which is given once. None if the work has not ended by `deadline`.
    pub(crate) fn wait(&self, deadline: Option<Instant>) -> Option<Result<T>> {
        let received = match deadline {
            Some(deadline) => {
                self.result.recv_timeout(deadline.saturating_duration_since(Instant::now()))
            }
            None => self.result.recv().map_err(RecvTimeoutError::from),
        };
        received.ok()
    }

    /// Whether the thread was left behind by a fork. Its result will then never come.
    pub(crate) fn is_orphaned(&self) -> bool {
        self.process.is_forked()
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.is_orphaned() && self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        match self.thread.take() {
            thread if self.is_orphaned() => std::mem::forget(thread),
            thread => drop(thread.map(JoinHandle::join)),
        }
    }
}

#[test]
fn a_panic_is_an_error_that_quotes_it() {
    let worker = Worker::<()>::start("test", || panic!("slot {}", 7)).unwrap();
    let ended = worker.wait(None);
    assert!(matches!(&ended, Some(Err(Error::Internal(text))) if text == "slot 7"), "{ended:?}");
}

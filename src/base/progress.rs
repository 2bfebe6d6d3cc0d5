//! Progress reports and deadlines of long calls.

use std::ops::ControlFlow;
use std::time::Instant;

use crate::base::error::{Error, Result};

/// Takes the share of the work that is done, from 0 to 1. `Break` cancels the call.
pub type OnProgress<'a> = &'a mut dyn FnMut(f64) -> ControlFlow<()>;

pub(crate) fn report(on_progress: OnProgress<'_>, done: f64) -> Result<()> {
    if on_progress(done).is_break() { Err(Error::Cancelled) } else { Ok(()) }
}

pub(crate) fn ignore_progress(_done: f64) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

pub(crate) fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

//! Scans that are read while earlier ones are matched, until they end or Ctrl-C comes.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use signal_hook::SigId;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::frames::Frames;
use crate::cli::error::{Error, Result};
use ndt_match::recording::{Recording, Scan};

const READ_AHEAD_SCANS: usize = 2;
/// A bag's first scans, whose frames are checked before any pose is given.
const PREVIEW_SCANS: usize = 8;
/// How soon Ctrl-C is noticed while a read stalls.
const POLL: Duration = Duration::from_millis(50);

pub(super) struct Item {
    /// None at the end, which can still bring warnings.
    pub scan: Option<ndt_match::Result<Scan>>,
    pub read: Duration,
    pub warnings: Vec<String>,
}

pub(super) struct Feed(Receiver<Item>);

impl Feed {
    pub fn start(mut recording: Recording, path: &Path, frames: &mut Frames<'_>) -> Result<Self> {
        let previewed = if recording.topic().is_some() { PREVIEW_SCANS } else { 0 };
        let mut rest = std::iter::repeat_with(move || {
            let began = Instant::now();
            let scan = recording.next();
            Item { scan, read: began.elapsed(), warnings: recording.take_warnings() }
        });
        let preview = Vec::from_iter(rest.by_ref().take(previewed));
        for scan in preview.iter().flat_map(|item| &item.scan).flatten() {
            frames.admit(scan)?;
        }
        let (sender, items) = sync_channel(READ_AHEAD_SCANS);
        let read_all = move || {
            for item in preview.into_iter().chain(rest) {
                let is_last = item.scan.is_none();
                if sender.send(item).is_err() || is_last {
                    break;
                }
            }
        };
        let thread = std::thread::Builder::new().name("ndt-match-read".into());
        thread.spawn(read_all).map_err(|error| Error::io(path, error))?;
        Ok(Self(items))
    }

    pub fn next(&self, interrupt: &Interrupt) -> Option<Item> {
        while !interrupt.has_come() {
            match self.0.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => {}
                item => return item.ok(),
            }
        }
        None
    }
}

/// Notes Ctrl-C or a request to terminate, for as long as it lives.
pub(super) struct Interrupt {
    has_come: Arc<AtomicBool>,
    handlers: Vec<SigId>,
}

impl Interrupt {
    /// A signal that cannot be caught ends the process as before. A second one is not treated
    /// differently, since `timeout` and launchers send each twice.
    pub fn catch() -> Self {
        let has_come = Arc::new(AtomicBool::new(false));
        let register = |signal| signal_hook::flag::register(signal, has_come.clone()).ok();
        let handlers = [SIGINT, SIGTERM].into_iter().filter_map(register).collect();
        Self { has_come, handlers }
    }

    /// Breaks once it has come.
    pub fn as_control_flow(&self) -> ControlFlow<()> {
        if self.has_come() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn has_come(&self) -> bool {
        self.has_come.load(Ordering::Relaxed)
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        for handler in self.handlers.drain(..) {
            signal_hook::low_level::unregister(handler);
        }
    }
}

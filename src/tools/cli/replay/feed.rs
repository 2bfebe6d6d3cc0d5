//! Messages that are read while earlier scans are matched, until they end or Ctrl-C comes.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use signal_hook::SigId;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::frames::{Frames, PREVIEW_SCANS};
use crate::cli::error::{Error, Result};
use ndt_match::recording::{Message, Messages, Recorded, Recording};

const READ_AHEAD_BATCHES: usize = 2;
const MAX_BATCH_MESSAGES: usize = 1024;
/// How soon Ctrl-C is noticed while a read stalls.
const POLL: Duration = Duration::from_millis(50);

pub(super) struct Arrival {
    pub topic: String,
    /// When it was recorded. For a recording of scans alone, its stamp.
    pub log_time_s: f64,
    pub message: Message,
    /// The time spent reading since the last scan.
    pub read: Duration,
}

/// The messages up to the next scan.
pub(super) struct Batch {
    pub arrivals: Vec<ndt_match::Result<Arrival>>,
    pub warnings: Vec<String>,
    pub is_last: bool,
}

pub(super) struct Feed(Receiver<Batch>);

impl Feed {
    /// A bag's first scans have their frames checked before any pose is given.
    pub fn of_scans(
        mut recording: Recording,
        path: &Path,
        frames: &mut Frames<'_>,
    ) -> Result<Self> {
        let previewed = if recording.topic().is_some() { PREVIEW_SCANS } else { 0 };
        let mut rest = std::iter::repeat_with(move || {
            let began = Instant::now();
            let arrivals = Vec::from_iter(recording.next().map(|scan| {
                let (scan, read) = (scan?, began.elapsed());
                let (topic, log_time_s) = (scan.topic.clone(), scan.time_s);
                Ok(Arrival { topic, log_time_s, message: Message::Scan(scan), read })
            }));
            Batch { is_last: arrivals.is_empty(), arrivals, warnings: recording.take_warnings() }
        });
        let preview = Vec::from_iter(rest.by_ref().take(previewed));
        for arrival in preview.iter().flat_map(|batch| &batch.arrivals).flatten() {
            if let Message::Scan(scan) = &arrival.message {
                frames.admit(scan)?;
            }
        }
        Self::start(preview.into_iter().chain(rest), path)
    }

    pub fn of_bag(mut messages: Messages, path: &Path) -> Result<Self> {
        let batches = std::iter::repeat_with(move || {
            let (began, mut arrivals) = (Instant::now(), Vec::new());
            for recorded in messages.by_ref().take(MAX_BATCH_MESSAGES) {
                let is_scan = matches!(recorded, Ok(Recorded { message: Message::Scan(_), .. }));
                arrivals.push(recorded.map(|Recorded { topic, log_time_s, message, .. }| {
                    Arrival { topic, log_time_s, message, read: began.elapsed() }
                }));
                if is_scan {
                    break;
                }
            }
            Batch { is_last: arrivals.is_empty(), arrivals, warnings: messages.take_warnings() }
        });
        Self::start(batches, path)
    }

    fn start(batches: impl Iterator<Item = Batch> + Send + 'static, path: &Path) -> Result<Self> {
        let (sender, receiver) = sync_channel(READ_AHEAD_BATCHES);
        let read_all = move || {
            for batch in batches {
                let is_last = batch.is_last;
                if sender.send(batch).is_err() || is_last {
                    break;
                }
            }
        };
        let thread = std::thread::Builder::new().name("ndt-match-read".into());
        thread.spawn(read_all).map_err(|error| Error::io(path, error))?;
        Ok(Self(receiver))
    }

    /// None once Ctrl-C has come. Ask for none after the last.
    pub fn next(&self, interrupt: &Interrupt) -> Result<Option<Batch>> {
        while !interrupt.has_come() {
            match self.0.recv_timeout(POLL) {
                Ok(batch) => return Ok(Some(batch)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let cause = "the thread that reads the recording has panicked before its end";
                    return Err(ndt_match::Error::Internal(cause.into()).into());
                }
            }
        }
        Ok(None)
    }
}

/// Notes Ctrl-C or a request to terminate, for as long as it lives.
pub struct Interrupt {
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

#[test]
fn a_panic_of_the_reader_is_not_the_end_of_the_recording() {
    let feed = Feed::start(std::iter::repeat_with(|| panic!("a bug")), Path::new("")).ok().unwrap();
    let interrupt = Interrupt { has_come: Arc::default(), handlers: Vec::new() };
    assert!(feed.next(&interrupt).is_err_and(|error| error.0.contains("panicked")));
}

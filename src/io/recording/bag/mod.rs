//! ROS bags: what every kind of file offers, and the two ways to read them.

mod choice;
mod db3;
mod mcap;
mod messages;
mod parts;
mod records;
mod ros1;
mod scans;
mod survey;
mod wire;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

pub use messages::{Messages, Recorded};
pub(super) use scans::open;

use super::Topic;
use crate::base::error::Result;

/// Messages outside chunks are gathered into spans of about this size.
const SPAN_BYTES: u64 = 1 << 20;

/// The messages of one publisher. A topic may have several.
#[derive(Clone)]
struct Channel {
    topic: String,
    type_name: String,
    encoding: String,
    messages: u64,
}

struct RawMessage {
    channel: u32,
    /// The time of recording.
    log_ns: i64,
    bytes: Vec<u8>,
}

enum ReadStep {
    Message(RawMessage),
    /// Why one message cannot be read. Others may follow.
    Lost(String),
    /// Why the rest of the file cannot be read.
    Broken(String),
    End,
}

/// A stretch of a file that is read at once: a chunk, or a run of messages.
struct Span {
    /// The earliest time of recording among its wanted messages.
    first_log_ns: i64,
    /// Bytes of the file, or rows of the table.
    range: Range<i64>,
}

/// Gathers spans in the order of the file.
#[derive(Default)]
struct Spans {
    list: Vec<Span>,
    /// What the last span has room for.
    room_bytes: u64,
}

impl Spans {
    fn add_chunk(&mut self, span: Span) {
        self.list.push(span);
        self.room_bytes = 0;
    }

    fn add_message(&mut self, span: Span, bytes: u64) {
        match self.list.last_mut() {
            Some(last) if bytes < self.room_bytes => {
                last.first_log_ns = last.first_log_ns.min(span.first_log_ns);
                last.range.end = span.range.end;
            }
            _ => {
                self.list.push(span);
                self.room_bytes = SPAN_BYTES;
            }
        }
        self.room_bytes = self.room_bytes.saturating_sub(bytes.max(1));
    }
}

/// One file of a bag.
trait Storage: Send {
    /// The channels by their number, and whether the file is whole. Asked before any message.
    fn channels(&mut self) -> (BTreeMap<u32, Channel>, bool);

    /// The spans that hold messages of `wanted`, up to any damage. Reading then needs a `seek`.
    fn spans(&mut self, wanted: &[u32]) -> Vec<Span>;

    /// Makes `next_message` give only what is in a span's range.
    fn seek(&mut self, range: Range<i64>);

    fn next_message(&mut self, wanted: &[u32]) -> ReadStep;
}

pub(super) fn topics(path: &Path) -> Result<Vec<Topic>> {
    Ok(survey::topics_of(&survey::survey(path, &mut Vec::new(), |_, _| ())?))
}

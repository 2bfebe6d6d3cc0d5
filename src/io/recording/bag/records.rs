//! Walks ROS 1 bags and MCAP files, which differ only in how a record is encoded: both hold
//! messages in compressed chunks, an index after each chunk, and a summary at the end.
//!
//! The `mcap` and `rosbag` crates are not used: they size buffers by the lengths that a file
//! claims, or give up on a whole file for one damaged chunk or a missing index.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;

use super::wire::{MAX_BYTES, Wire, damaged};
use super::{Channel, RawMessage, ReadStep, Span, Spans, Storage};

/// What the start of a record says.
pub(super) enum Head {
    /// The body is one message.
    Message {
        channel: u32,
        log_ns: i64,
    },
    /// The body holds more records.
    Chunk(BagChunk),
    /// The body lists a channel's messages in the chunk before it.
    Index {
        channel: u32,
        messages: u64,
    },
    Channel(u32, Channel),
    /// Messages by channel, to be added up.
    Counts(Vec<(u32, u64)>),
    /// No message follows.
    End,
    Other,
}

pub(super) struct BagChunk {
    pub compression: String,
    pub packed_bytes: u64,
    pub unpacked_bytes: u64,
    /// Of the unpacked bytes; 0 if there is none.
    pub crc: u32,
}

/// How one format encodes its records.
pub(super) trait RecordCodec: Send {
    /// Reads the start of a record, and gives the number of bytes that are left of it.
    fn head(&mut self, input: &mut dyn Read) -> io::Result<(Head, u64)>;

    /// Reads one entry of an index's body, and gives its message's time of recording.
    fn index_entry(&self, input: &mut dyn Read) -> io::Result<i64>;
}

/// Where a file's parts lie.
pub(super) struct FileLayout {
    pub first_record: u64,
    /// The summary's bytes, and how many channel and count records it must hold.
    pub summary: Option<(Range<u64>, usize)>,
    /// Whether the writer closed the file, as far as its two ends tell.
    pub is_closed: bool,
}

pub(super) struct Records {
    file: BufReader<File>,
    file_bytes: u64,
    codec: Box<dyn RecordCodec>,
    layout: FileLayout,
    /// Where the next record outside a chunk begins; `None` once the walk is over.
    next: Option<u64>,
    /// Where the walk ends, if that is before the end of the file.
    stop: u64,
    chunk: Cursor<Vec<u8>>,
    /// Wanted messages that the chunk's index lists and that have not come yet.
    owed: u64,
    /// Why they will not come.
    chunk_damage: Option<String>,
}

/// What the walk comes to next.
enum Found {
    Channel(u32, Channel),
    Message(RawMessage),
    Lost(String),
    End,
}

impl Records {
    pub fn new(file: File, codec: Box<dyn RecordCodec>, layout: FileLayout) -> io::Result<Self> {
        Ok(Self {
            file_bytes: file.metadata()?.len(),
            file: BufReader::new(file),
            codec,
            next: Some(layout.first_record),
            stop: u64::MAX,
            layout,
            chunk: Cursor::default(),
            owed: 0,
            chunk_damage: None,
        })
    }

    /// The record at `position`, and where it ends. The file is left at its body.
    fn head_at(&mut self, position: u64) -> io::Result<(Head, u64, u64)> {
        if position >= self.file_bytes {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let here = self.file.stream_position()?;
        // A relative seek keeps the buffer.
        self.file.seek_relative(position as i64 - here as i64)?;
        let (head, body_bytes) = self.codec.head(&mut self.file)?;
        Ok((head, body_bytes, self.file.stream_position()?.saturating_add(body_bytes)))
    }

    /// The channels as the summary gives them, if it is there and whole.
    fn summary(&mut self) -> Option<BTreeMap<u32, Channel>> {
        let (range, promised) = self.layout.summary.clone()?;
        let (mut channels, mut counts) = (BTreeMap::new(), BTreeMap::<u32, u64>::new());
        let (mut position, mut seen) = (range.start, 0);
        while position < range.end {
            let (head, _, end) = self.head_at(position).ok()?;
            seen += usize::from(matches!(head, Head::Channel(..) | Head::Counts(_)));
            match head {
                Head::Channel(id, channel) => drop(channels.insert(id, channel)),
                Head::Counts(more) => {
                    for (id, count) in more {
                        let total = counts.entry(id).or_default();
                        *total = total.checked_add(count)?;
                    }
                }
                _ => {}
            }
            position = end;
        }
        for (id, &count) in &counts {
            channels.get_mut(id).filter(|channel| !channel.type_name.is_empty())?.messages = count;
        }
        (seen >= promised && counts.values().any(|&count| count > 0)).then_some(channels)
    }

    /// How many messages of `wanted` the index records from `position` on list, and the earliest
    /// of their times, if the records are whole.
    fn indexed(&mut self, mut position: u64, wanted: &[u32]) -> Option<(u64, i64)> {
        let mut listed = None;
        loop {
            let (Head::Index { channel, messages }, _, end) = self.head_at(position).ok()? else {
                return listed;
            };
            let (total, first_ns) = listed.get_or_insert((0, i64::MAX));
            if wanted.contains(&channel) && end <= self.file_bytes {
                *total += messages;
                for _ in 0..messages {
                    *first_ns = self.codec.index_entry(&mut self.file).ok()?.min(*first_ns);
                }
            }
            position = end;
        }
    }

    /// The earliest time among a chunk's wanted messages, if it may have any.
    fn first_in_chunk(&mut self, range: Range<i64>, wanted: &[u32]) -> Option<i64> {
        if let Some((messages, first_ns)) = self.indexed(range.end as u64, wanted) {
            return (messages > 0).then_some(first_ns);
        }
        self.seek(range);
        let (mut first_ns, mut is_damaged) = (None, false);
        loop {
            match self.next_message(wanted) {
                ReadStep::Message(RawMessage { log_ns, .. }) => {
                    first_ns = Some(log_ns.min(first_ns.unwrap_or(i64::MAX)));
                }
                ReadStep::Lost(_) => is_damaged = true,
                // A loss whose time is not known is reported first.
                _ => return first_ns.or(is_damaged.then_some(i64::MIN)),
            }
        }
    }

    /// Unpacks the chunk whose body the file is at, unless its index lists nothing that is wanted.
    fn enter(&mut self, chunk: &BagChunk, end: u64, wanted: Option<&[u32]>) -> io::Result<()> {
        let body = self.file.stream_position()?;
        let listed = wanted.and_then(|wanted| self.indexed(end, wanted)).map(|listed| listed.0);
        if listed == Some(0) {
            return Ok(());
        }
        self.file.seek(SeekFrom::Start(body))?;
        let bytes = self.chunk.get_mut();
        let unpacked = unpack(chunk, &mut self.file, bytes);
        self.owed = listed.unwrap_or(0);
        // The chunk that a file is cut short in cannot be checked, but its whole messages are good.
        if let (Err(error), true) = (unpacked, end <= self.file_bytes) {
            bytes.clear();
            self.give_up_chunk(&error);
        }
        Ok(())
    }

    fn give_up_chunk(&mut self, error: &io::Error) {
        self.chunk.get_mut().clear();
        self.owed = self.owed.max(1);
        self.chunk_damage = Some(format!("its chunk is damaged ({error})"));
    }

    fn next_in_chunk(&mut self, wanted: Option<&[u32]>) -> io::Result<Option<Found>> {
        let length = self.chunk.get_ref().len() as u64;
        while self.chunk.position() < length {
            let (head, body_bytes) = self.codec.head(&mut self.chunk)?;
            let end = self.chunk.position().saturating_add(body_bytes);
            if end > length {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            let found = found(head, &mut self.chunk, body_bytes, wanted)?;
            self.chunk.set_position(end);
            if found.is_some() {
                self.owed =
                    self.owed.saturating_sub(matches!(found, Some(Found::Message(..))).into());
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// The next message of `wanted`; or, with `None`, every channel and message, without its bytes.
    fn walk(&mut self, wanted: Option<&[u32]>) -> io::Result<Found> {
        loop {
            match self.next_in_chunk(wanted) {
                Ok(Some(found)) => return Ok(found),
                Err(error) if self.next <= Some(self.file_bytes) => self.give_up_chunk(&error),
                Ok(None) | Err(_) => {}
            }
            self.chunk.get_mut().clear();
            self.chunk.set_position(0);
            if self.owed > 0 {
                self.owed -= 1;
                let missing = || "its chunk does not hold what the index lists".to_owned();
                return Ok(Found::Lost(self.chunk_damage.clone().unwrap_or_else(missing)));
            }
            self.chunk_damage = None;

            let goes_on = |&next: &u64| next != self.file_bytes && next < self.stop;
            let Some(position) = self.next.take().filter(goes_on) else {
                return Ok(Found::End);
            };
            let (head, body_bytes, end) = self.head_at(position)?;
            let found = match head {
                Head::End => return Ok(Found::End),
                Head::Chunk(chunk) => self.enter(&chunk, end, wanted).map(|()| None)?,
                _ if end > self.file_bytes => return Err(ErrorKind::UnexpectedEof.into()),
                head => found(head, &mut self.file, body_bytes, wanted)?,
            };
            self.next = Some(end);
            if let Some(found) = found {
                return Ok(found);
            }
        }
    }
}

fn found(
    head: Head,
    body: &mut dyn Read,
    body_bytes: u64,
    wanted: Option<&[u32]>,
) -> io::Result<Option<Found>> {
    Ok(match (head, wanted) {
        (Head::Channel(id, channel), None) => Some(Found::Channel(id, channel)),
        (Head::Message { channel, log_ns }, None) => {
            Some(Found::Message(RawMessage { channel, log_ns, bytes: Vec::new() }))
        }
        (Head::Message { channel, log_ns }, Some(wanted)) if wanted.contains(&channel) => {
            if body_bytes > MAX_BYTES {
                return Err(damaged(format!("a message claims {body_bytes} bytes")));
            }
            Some(Found::Message(RawMessage { channel, log_ns, bytes: body.exactly(body_bytes)? }))
        }
        _ => None,
    })
}

/// Leaves in `out` whatever could be unpacked, even when it fails.
fn unpack(chunk: &BagChunk, file: &mut BufReader<File>, out: &mut Vec<u8>) -> io::Result<()> {
    let packed = file.take(chunk.packed_bytes);
    let reader: Box<dyn Read> = match chunk.compression.as_str() {
        "" | "none" => Box::new(packed),
        "lz4" => Box::new(lz4_flex::frame::FrameDecoder::new(packed)),
        "bz2" => Box::new(bzip2::bufread::BzDecoder::new(packed)),
        "zstd" => Box::new(zstd::Decoder::with_buffer(packed)?),
        other => return Err(damaged(format!("the compression {other:?} is unknown"))),
    };
    // One byte more makes the decoder reach its own checksum.
    reader.take(chunk.unpacked_bytes.min(MAX_BYTES) + 1).read_to_end(out)?;
    if out.len() as u64 != chunk.unpacked_bytes {
        return Err(damaged("its size is wrong, or above 2 GiB"));
    }
    if chunk.crc != 0 && crc32fast::hash(out) != chunk.crc {
        return Err(damaged("its checksum is wrong"));
    }
    Ok(())
}

impl Storage for Records {
    fn channels(&mut self) -> (BTreeMap<u32, Channel>, bool) {
        if let Some(channels) = self.summary() {
            return (channels, true);
        }
        let mut channels = BTreeMap::new();
        let is_whole = loop {
            match self.walk(None) {
                Ok(Found::Channel(id, channel)) => drop(channels.entry(id).or_insert(channel)),
                Ok(Found::Message(message)) => {
                    channels.entry(message.channel).and_modify(|channel| channel.messages += 1);
                }
                Ok(Found::Lost(_)) => {}
                Ok(Found::End) => break self.layout.is_closed,
                Err(_) => break false,
            }
        };
        self.next = Some(self.layout.first_record);
        (channels, is_whole)
    }

    fn spans(&mut self, wanted: &[u32]) -> Vec<Span> {
        let (mut spans, mut position) = (Spans::default(), self.layout.first_record);
        while let Ok((head, body_bytes, end)) = self.head_at(position) {
            let range = position as i64..end.min(self.file_bytes) as i64;
            match head {
                Head::End => break,
                Head::Chunk(_) => {
                    if let Some(first_log_ns) = self.first_in_chunk(range.clone(), wanted) {
                        spans.add_chunk(Span { first_log_ns, range });
                    }
                }
                Head::Message { channel, log_ns } if wanted.contains(&channel) => {
                    spans.add_message(Span { first_log_ns: log_ns, range }, body_bytes);
                }
                _ => {}
            }
            position = end;
        }
        spans.list
    }

    fn seek(&mut self, range: Range<i64>) {
        (self.next, self.stop) = (Some(range.start as u64), range.end as u64);
    }

    fn next_message(&mut self, wanted: &[u32]) -> ReadStep {
        match self.walk(Some(wanted)) {
            Ok(Found::Message(message)) => ReadStep::Message(message),
            Ok(Found::Lost(why)) => ReadStep::Lost(why),
            Ok(Found::End | Found::Channel(..)) => ReadStep::End,
            Err(error) => ReadStep::Broken(error.to_string()),
        }
    }
}

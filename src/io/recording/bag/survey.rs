//! A bag's parts with what each holds, and the messages that they give.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Channel, RawMessage, ReadStep, Storage, parts, wire};
use crate::base::error::{Error, Result};
use crate::io::recording::decode::decode_as;
use crate::io::recording::message::Message;
use crate::io::recording::message_type::MessageType;
use crate::io::recording::{TimeField, Topic};

pub(super) struct BagPart {
    pub path: PathBuf,
    /// Once topics are chosen, only theirs.
    pub channels: BTreeMap<u32, Channel>,
    pub is_whole: bool,
    /// Messages so far, readable or not.
    gave: u64,
    /// Why some of the file could not be walked.
    damage: Option<String>,
    /// Open only while it is read, so that files and unpacked copies do not pile up.
    storage: Option<Box<dyn Storage>>,
}

/// Reads every part's channels, and shows each part to `inspect` while it is open. A part that
/// cannot be opened is left out, unless all are so.
pub(super) fn survey(
    path: &Path,
    warnings: &mut Vec<String>,
    mut inspect: impl FnMut(&BTreeMap<u32, Channel>, &mut dyn Storage),
) -> Result<Vec<BagPart>> {
    let (mut parts, mut errors) = (Vec::new(), Vec::new());
    for path in parts::list(path, warnings)? {
        match parts::open(&path) {
            Ok(mut storage) => {
                let (channels, is_whole) = storage.channels();
                if !is_whole {
                    warnings.push(format!(
                        "{}: the bag is cut short, damaged or was not closed; reading what it has",
                        path.display()
                    ));
                }
                inspect(&channels, &mut *storage);
                let storage = parts.is_empty().then_some(storage);
                parts.push(BagPart { path, channels, is_whole, gave: 0, damage: None, storage });
            }
            Err(error) => errors.push(error),
        }
    }
    if parts.is_empty() && !errors.is_empty() {
        return Err(errors.swap_remove(0));
    }
    warnings.extend(errors.iter().map(|error| format!("a part of the bag is left out: {error}")));
    Ok(parts)
}

pub(super) fn topics_of(parts: &[BagPart]) -> Vec<Topic> {
    let mut counts = BTreeMap::<_, u64>::new();
    for channel in parts.iter().flat_map(|part| part.channels.values()) {
        let count = counts.entry((&channel.topic, &channel.type_name)).or_default();
        *count = count.saturating_add(channel.messages);
    }
    let topics = counts.into_iter().map(|((name, message_type), messages)| Topic {
        name: name.clone(),
        message_type: message_type.clone(),
        messages,
    });
    topics.collect()
}

impl BagPart {
    fn storage(&mut self) -> Option<&mut Box<dyn Storage>> {
        match self.storage.take().map_or_else(|| parts::open(&self.path), Ok) {
            Ok(storage) => self.storage = Some(storage),
            Err(error) => self.damage = Some(error.to_string()),
        }
        self.storage.as_mut()
    }

    /// Confines reading to the range of one span.
    pub fn seek(&mut self, range: Range<i64>) {
        if let Some(storage) = self.storage() {
            storage.seek(range);
        }
    }

    /// The next message in the order of the file, or why it is lost.
    pub fn next(&mut self) -> Option<Result<RawMessage, String>> {
        let wanted: Vec<_> = self.channels.keys().copied().collect();
        let message = match self.storage()?.next_message(&wanted) {
            ReadStep::Message(message) => Ok(message),
            ReadStep::Lost(why) => Err(why),
            ReadStep::Broken(why) => {
                self.damage = Some(why);
                return None;
            }
            ReadStep::End => return None,
        };
        self.gave += 1;
        Some(message)
    }

    /// Closes the file, with a warning if it gave too few `items`.
    pub fn finish(&mut self, items: &str) -> Option<String> {
        self.storage = None;
        let listed = self.channels.values().fold(0, |sum, c| c.messages.saturating_add(sum));
        let why = match &self.damage {
            // It has had its warning.
            _ if !self.is_whole => return None,
            Some(why) => why,
            _ if self.gave < listed => "its index lists more than it holds",
            _ => return None,
        };
        let (path, gave) = (self.path.display(), self.gave);
        Some(format!("{path}: the bag is damaged ({why}), and gave {gave} of its {listed} {items}"))
    }

    /// Decodes the message that is its topic's `number`, from 1.
    pub fn decode(&self, raw: &RawMessage, number: u64, time_field: &TimeField) -> Result<Message> {
        let channel = &self.channels[&raw.channel];
        let name = || message_name(&channel.topic, number);
        let mut message = decode(channel, &raw.bytes, time_field)
            .map_err(|why| self.unreadable(&name(), &why))?;
        if let Message::Scan(scan) = &mut message {
            (scan.name, scan.topic) = (name(), channel.topic.clone());
        }
        Ok(message)
    }

    pub fn unreadable(&self, name: &str, why: &str) -> Error {
        let remedy = if why.contains("; ") { "" } else { "; copy or record it again" };
        Error::format(&self.path, format!("{name} cannot be read: {why}{remedy}"))
    }
}

pub(super) fn message_name(topic: &str, number: u64) -> String {
    format!("{} #{number}", topic.escape_debug())
}

fn decode(channel: &Channel, bytes: &[u8], time_field: &TimeField) -> Result<Message, String> {
    let message_type = MessageType::named(&channel.type_name).ok_or("its type is not decoded")?;
    // No CDR message starts like this, so rosbag2 has compressed it.
    if channel.encoding == "cdr" && bytes.starts_with(parts::ZSTD_MAGIC) {
        let mut unpacked = Vec::new();
        zstd::Decoder::with_buffer(bytes)
            .and_then(|decoder| decoder.take(wire::MAX_BYTES).read_to_end(&mut unpacked))
            .map_err(|error| error.to_string())?;
        return decode_as(message_type, &channel.encoding, &unpacked, time_field);
    }
    decode_as(message_type, &channel.encoding, bytes, time_field)
}

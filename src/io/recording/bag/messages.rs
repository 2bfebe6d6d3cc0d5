//! Several topics of a bag, merged by their time of recording.
//!
//! The files are cut into spans, whose earliest times are known from the start. Spans are read in
//! the order of those times, and a message waits until no unread span can hold an earlier one. So
//! memory holds only the spans that overlap in time.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use super::survey::{BagPart, survey, topics_of};
use super::{Channel, RawMessage, Span, choice};
use crate::base::error::{Error, Result};
use crate::io::recording::message::Message;
use crate::io::recording::message_type::MessageType;
use crate::io::recording::point_times::check_time_unit;
use crate::io::recording::{TimeField, Topic};

/// With more than this waiting, the earliest message is given even if an earlier one may follow.
const MAX_WAITING_BYTES: usize = 512 << 20;
/// What a waiting message costs beyond its own bytes.
const OVERHEAD_BYTES: usize = 128;

/// A message of a bag.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recorded {
    /// Spelled as it was given to [`Messages::open`].
    pub topic: String,
    /// When the recorder received it, by the recorder's clock.
    pub log_time_s: f64,
    /// What it says.
    pub message: Message,
}

/// Reads the messages of several topics in the order of their times of recording, and in the order
/// of the files where those are equal.
///
/// An `Err` is one message that could not be read; the iteration goes on after it.
///
/// ```no_run
/// use ndt_match::recording::{Message, Messages, TransformTree};
///
/// let mut tree = TransformTree::new();
/// for recorded in Messages::open("drive.mcap", &["/imu", "/tf_static"])? {
///     match recorded?.message {
///         Message::Transforms(transforms) => tree.insert(&transforms, true)?,
///         Message::Imu(imu) => {
///             let base_from_imu = tree.lookup("base_link", &imu.frame_id, imu.time_s)?;
///             println!("{}", base_from_imu * imu.angular_velocity_rad_s);
///         }
///         _ => {}
///     }
/// }
/// # Ok::<(), ndt_match::Error>(())
/// ```
pub struct Messages {
    parts: Vec<BagPart>,
    /// For each part, how many of its spans are unread.
    unread_of_part: Vec<usize>,
    /// The earliest is last.
    unread: Vec<(Place, Span)>,
    waiting: BTreeMap<Place, Result<RawMessage, String>>,
    waiting_bytes: usize,
    /// The caller's name for each of the bag's, and its messages so far.
    asked: BTreeMap<String, (String, u64)>,
    topics: Vec<Topic>,
    time_field: TimeField,
    /// The last message's time; `None` once a step back has been reported.
    last_log_ns: Option<i64>,
    warnings: Vec<String>,
}

/// A message's place in the order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    log_ns: i64,
    part: usize,
    span_start: i64,
    in_span: usize,
}

impl Messages {
    /// Opens a bag, or a folder of its parts. Each topic must be there, with a type that is
    /// decoded; its leading slash may be left out.
    pub fn open(path: impl AsRef<Path>, topics: &[impl AsRef<str>]) -> Result<Self> {
        Self::open_named(path.as_ref(), &Vec::from_iter(topics.iter().map(AsRef::as_ref)))
    }

    fn open_named(path: &Path, names: &[&str]) -> Result<Self> {
        let is_decoded = |channel: &Channel| MessageType::named(&channel.type_name).is_some();
        let (mut spans, mut warnings) = (Vec::new(), Vec::new());
        let mut parts = survey(path, &mut warnings, |channels, storage| {
            let wanted = channels.iter().filter(|(_, channel)| {
                is_decoded(channel)
                    && names.iter().any(|name| choice::is_alike(name, &channel.topic))
            });
            spans.push(storage.spans(&Vec::from_iter(wanted.map(|(&id, _)| id))));
        })?;
        let (all, mut asked) = (topics_of(&parts), BTreeMap::new());
        for &name in names {
            let own =
                choice::decoded(&all, name).map_err(|problem| Error::format(path, problem))?;
            asked.entry(own).or_insert((name.to_owned(), 0));
        }
        let unread_of_part: Vec<_> = spans.iter().map(Vec::len).collect();
        let mut unread = Vec::new();
        for (index, (part, spans)) in parts.iter_mut().zip(spans).enumerate() {
            part.channels.retain(|_, c| is_decoded(c) && asked.contains_key(&c.topic));
            if spans.is_empty() {
                warnings.extend(part.finish("messages"));
            }
            unread.extend(spans.into_iter().map(|span| {
                let (log_ns, span_start) = (span.first_log_ns, span.range.start);
                (Place { log_ns, part: index, span_start, in_span: 0 }, span)
            }));
        }
        unread.sort_by_key(|(place, _)| std::cmp::Reverse(*place));
        Ok(Self {
            topics: topics_of(&parts),
            time_field: TimeField::default(),
            parts,
            unread_of_part,
            unread,
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
            asked,
            last_log_ns: Some(i64::MIN),
            warnings,
        })
    }

    /// Declares where the scans' per-point times are, and their unit.
    pub fn with_time_field(self, time_field: TimeField) -> Result<Self> {
        check_time_unit(time_field.unit_s).map(|()| Self { time_field, ..self })
    }

    /// The topics that are read, as the bag names them, with an entry for each type.
    pub fn topics(&self) -> &[Topic] {
        &self.topics
    }

    /// What the user should know, since the last call: ask after opening, and again at the end.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// The next span, if it may hold a message that goes before those that wait.
    fn due_span(&mut self) -> Option<(Place, Span)> {
        let first = self.waiting.keys().next();
        let has_room = self.waiting_bytes < MAX_WAITING_BYTES;
        self.unread.pop_if(|(start, _)| first.is_none_or(|first| has_room && *start < *first))
    }

    fn read_span(&mut self, mut place: Place, span: Span) {
        let part = &mut self.parts[place.part];
        part.seek(span.range);
        while let Some(raw) = part.next() {
            // A lost message takes the time of the one before it.
            place.log_ns = raw.as_ref().map_or(place.log_ns, |raw| raw.log_ns);
            self.waiting_bytes += cost_bytes(&raw);
            self.waiting.insert(place, raw);
            place.in_span += 1;
        }
        self.unread_of_part[place.part] -= 1;
        if self.unread_of_part[place.part] == 0 {
            self.warnings.extend(part.finish("messages"));
        }
    }

    fn check_order(&mut self, place: Place) {
        let Some(last_ns) = self.last_log_ns else { return };
        self.last_log_ns = Some(place.log_ns).filter(|&log_ns| log_ns >= last_ns);
        if self.last_log_ns.is_none() {
            self.warnings.push(format!(
                "{}: some messages come out of time order, as the bag's index is wrong or it is too \
                 disordered to sort in memory; reindex it, or rewrite it in order",
                self.parts[place.part].path.display()
            ));
        }
    }
}

fn cost_bytes(raw: &Result<RawMessage, String>) -> usize {
    OVERHEAD_BYTES + raw.as_ref().map_or_else(String::len, |raw| raw.bytes.len())
}

impl Iterator for Messages {
    type Item = Result<Recorded>;

    fn next(&mut self) -> Option<Result<Recorded>> {
        while let Some((start, span)) = self.due_span() {
            self.read_span(start, span);
        }
        let (place, raw) = self.waiting.pop_first()?;
        self.waiting_bytes -= cost_bytes(&raw);
        self.check_order(place);
        let part = &self.parts[place.part];
        let raw = match raw {
            Ok(raw) => raw,
            Err(why) => return Some(Err(part.unreadable("a message", &why))),
        };
        let (topic, taken) = self.asked.get_mut(&part.channels[&raw.channel].topic)?;
        *taken += 1;
        let (seconds, nanoseconds) = (raw.log_ns / 1_000_000_000, raw.log_ns % 1_000_000_000);
        let log_time_s = seconds as f64 + 1e-9 * nanoseconds as f64;
        let recorded = |message| Recorded { topic: topic.clone(), log_time_s, message };
        Some(part.decode(&raw, *taken, &self.time_field).map(recorded))
    }
}

impl fmt::Debug for Messages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Messages").field("topics", &self.topics).finish_non_exhaustive()
    }
}

//! A bag as a source of scans: the choice of a topic, and the way through its parts.

mod db3;
mod mcap;
mod parts;
mod point_cloud2;
mod records;
mod ros1;
mod wire;

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Scan, ScanSource, Topic};
use crate::base::cloud::Cloud;
use crate::base::error::{Error, Result};

/// The messages of one publisher. A topic may have several.
#[derive(Clone)]
struct Channel {
    topic: String,
    type_name: String,
    encoding: String,
    messages: u64,
}

enum ReadStep {
    Message(u32, Vec<u8>),
    /// Why one message cannot be read. Others may follow.
    Lost(String),
    /// Why the rest of the file cannot be read.
    Broken(String),
    End,
}

/// One file of a bag.
trait Storage: Send {
    /// The channels by their number, and whether the file is whole. Asked before any message.
    fn channels(&mut self) -> (BTreeMap<u32, Channel>, bool);

    fn next_message(&mut self, wanted: &[u32]) -> ReadStep;
}

struct BagPart {
    path: PathBuf,
    channels: BTreeMap<u32, Channel>,
    is_whole: bool,
    /// Open only while the part is the first, so that files and unpacked copies do not pile up.
    storage: Option<Box<dyn Storage>>,
}

impl BagPart {
    /// A warning if the part, having given so many scans, ended too soon.
    fn loss(&self, end: ReadStep, gave: u64) -> Option<String> {
        let listed = self.channels.values().fold(0, |sum, c| c.messages.saturating_add(sum));
        let why = match end {
            // It has had its warning.
            _ if !self.is_whole => return None,
            ReadStep::Broken(why) => why,
            _ if gave < listed => "its index lists more than it holds".into(),
            _ => return None,
        };
        let path = self.path.display();
        Some(format!("{path}: the bag is damaged ({why}), and gave {gave} of its {listed} scans"))
    }
}

struct Bag {
    /// Those that are not done yet, with only the topic's channels.
    parts: VecDeque<BagPart>,
    topic: Topic,
    taken: u64,
    /// Scans of the parts that are done.
    taken_before_part: u64,
}

pub(super) fn topics(path: &Path) -> Result<Vec<Topic>> {
    Ok(topics_of(&survey(path, &mut Vec::new())?))
}

pub(super) fn open(
    path: &Path,
    topic: Option<&str>,
    warnings: &mut Vec<String>,
) -> Result<Box<dyn ScanSource>> {
    let mut parts = survey(path, warnings)?;
    let is_whole = parts.iter().all(|part| part.is_whole);
    let chosen = choose(&topics_of(&parts), topic, is_whole);
    let topic = chosen.map_err(|problem| Error::format(path, problem))?;
    for part in &mut parts {
        part.channels.retain(|_, c| c.topic == topic.name && c.type_name == topic.message_type);
    }
    parts.retain(|part| !part.channels.is_empty());
    Ok(Box::new(Bag { parts, topic, taken: 0, taken_before_part: 0 }))
}

/// Reads every part's channels. A part that cannot be opened is left out, unless all are so.
fn survey(path: &Path, warnings: &mut Vec<String>) -> Result<VecDeque<BagPart>> {
    let (mut parts, mut errors) = (VecDeque::new(), Vec::new());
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
                let storage = parts.is_empty().then_some(storage);
                parts.push_back(BagPart { path, channels, is_whole, storage });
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

fn topics_of(parts: &VecDeque<BagPart>) -> Vec<Topic> {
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

fn choose(topics: &[Topic], asked: Option<&str>, is_whole: bool) -> Result<Topic, String> {
    let clouds: Vec<_> = topics.iter().filter(|t| t.is_cloud() && t.messages > 0).collect();
    let all: Vec<_> = topics.iter().collect();
    if clouds.is_empty() {
        let holds = |word| topics.iter().any(|t| t.message_type.to_lowercase().contains(word));
        let remedy = if !is_whole {
            "it is cut short or damaged, so copy or record it again"
        } else if ["packet", "velodynescan", "pandarscan", "rslidarscan"].map(holds).contains(&true)
        {
            "the sensor's packets must be decoded first: replay them through its driver, and \
             record the clouds"
        } else if holds("custommsg") {
            "convert Livox's messages first, or record with its driver's xfer_format 0"
        } else {
            "record the LiDAR's cloud topic"
        };
        return Err(format!("it has no PointCloud2 message, only: {}; {remedy}", listing(&all)));
    }
    let Some(asked) = asked else {
        let several = || {
            format!("it has several cloud topics: {}; choose one with `topic`", listing(&clouds))
        };
        return if let [only] = clouds[..] { Ok(only.clone()) } else { Err(several()) };
    };
    let exact = clouds.iter().find(|topic| topic.name == asked);
    let is_alike =
        |topic: &Topic| topic.name.trim_start_matches('/') == asked.trim_start_matches('/');
    if let Some(&topic) = exact.or_else(|| clouds.iter().find(|topic| is_alike(topic))) {
        return Ok(topic.clone());
    }
    let problem = match topics.iter().find(|topic| is_alike(topic)) {
        Some(topic) => format!("{} has no cloud", listing(&[topic])),
        None => format!("it has no topic {asked:?}"),
    };
    Err(format!("{problem}; give `topic` one of: {}", listing(&clouds)))
}

fn listing(topics: &[&Topic]) -> String {
    const MAX_LISTED: usize = 30;
    let entry = |topic: &&Topic| {
        let (name, kind) = (topic.name.escape_debug(), topic.message_type.escape_debug());
        format!("{name} ({} of {kind})", topic.messages)
    };
    let listed = topics.iter().take(MAX_LISTED).map(entry).collect::<Vec<_>>().join(", ");
    match topics.len() {
        0 => "no topic".into(),
        1..=MAX_LISTED => listed,
        count => format!("{listed} and {} more", count - MAX_LISTED),
    }
}

fn decode(encoding: &str, bytes: &[u8]) -> std::io::Result<(f64, Cloud)> {
    match encoding {
        "ros1" => point_cloud2::from_ros1(bytes),
        // No CDR message starts like this, so rosbag2 has compressed it.
        "cdr" if bytes.starts_with(parts::ZSTD_MAGIC) => {
            let mut unpacked = Vec::new();
            zstd::Decoder::with_buffer(bytes)?.take(wire::MAX_BYTES).read_to_end(&mut unpacked)?;
            point_cloud2::from_cdr(&unpacked)
        }
        "cdr" => point_cloud2::from_cdr(bytes),
        other => Err(wire::damaged(format!("its encoding is {other:?}, not cdr or ros1"))),
    }
}

impl ScanSource for Bag {
    fn len(&self) -> u64 {
        self.topic.messages
    }

    fn has_times(&self) -> bool {
        true
    }

    fn next_scan(&mut self, warnings: &mut Vec<String>) -> Option<Result<Scan>> {
        loop {
            let part = self.parts.front_mut()?;
            let wanted: Vec<_> = part.channels.keys().copied().collect();
            let step = match part.storage.take().map_or_else(|| parts::open(&part.path), Ok) {
                Ok(storage) => part.storage.insert(storage).next_message(&wanted),
                Err(error) => ReadStep::Broken(error.to_string()),
            };
            let decoded = match step {
                ReadStep::Message(id, bytes) => {
                    let encoding = part.channels.get(&id).map_or("", |channel| &channel.encoding);
                    decode(encoding, &bytes).map_err(|error| error.to_string())
                }
                ReadStep::Lost(why) => Err(why),
                ReadStep::Broken(_) | ReadStep::End => {
                    let gave = self.taken - self.taken_before_part;
                    warnings.extend(part.loss(step, gave));
                    self.taken_before_part = self.taken;
                    self.parts.pop_front();
                    continue;
                }
            };
            self.taken += 1;
            let name = format!("{} #{}", self.topic.name.escape_debug(), self.taken);
            return Some(match decoded {
                Ok((time_s, cloud)) => Ok(Scan { time_s, name, cloud }),
                Err(why) => {
                    let problem = format!("{name} cannot be read: {why}; copy or record it again");
                    Err(Error::format(&part.path, problem))
                }
            });
        }
    }
}

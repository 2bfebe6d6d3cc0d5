//! One cloud topic as a source of scans, in the order of the files.

use std::collections::VecDeque;
use std::path::Path;

use super::choice;
use super::survey::{BagPart, message_name, survey, topics_of};
use crate::base::error::{Error, Result};
use crate::io::recording::message::Message;
use crate::io::recording::{Scan, ScanSource, TimeField, Topic};

struct Scans {
    /// Those that are not done yet.
    parts: VecDeque<BagPart>,
    topic: Topic,
    topics: Vec<Topic>,
    taken: u64,
}

pub(in crate::io::recording) fn open(
    path: &Path,
    topic: Option<&str>,
    warnings: &mut Vec<String>,
) -> Result<Box<dyn ScanSource>> {
    let mut parts = survey(path, warnings, |_, _| ())?;
    let is_whole = parts.iter().all(|part| part.is_whole);
    let topics = topics_of(&parts);
    let chosen = choice::cloud(&topics, topic, is_whole);
    let topic = chosen.map_err(|problem| Error::format(path, problem))?;
    for part in &mut parts {
        part.channels.retain(|_, c| c.topic == topic.name && c.type_name == topic.message_type);
    }
    parts.retain(|part| !part.channels.is_empty());
    Ok(Box::new(Scans { parts: parts.into(), topic, topics, taken: 0 }))
}

impl ScanSource for Scans {
    fn len(&self) -> u64 {
        self.topic.messages
    }

    fn has_times(&self) -> bool {
        true
    }

    fn topic(&self) -> Option<&Topic> {
        Some(&self.topic)
    }

    fn topics(&self) -> &[Topic] {
        &self.topics
    }

    fn next_scan(
        &mut self,
        time_field: &TimeField,
        warnings: &mut Vec<String>,
    ) -> Option<Result<Scan>> {
        loop {
            let part = self.parts.front_mut()?;
            let Some(raw) = part.next() else {
                warnings.extend(part.finish("scans"));
                self.parts.pop_front();
                continue;
            };
            self.taken += 1;
            let lost =
                |why: &str| part.unreadable(&message_name(&self.topic.name, self.taken), why);
            let message = raw
                .map_err(|why| lost(&why))
                .and_then(|raw| part.decode(&raw, self.taken, time_field));
            return Some(message.and_then(|message| match message {
                Message::Scan(scan) => Ok(scan),
                _ => Err(lost("it is no scan")),
            }));
        }
    }
}

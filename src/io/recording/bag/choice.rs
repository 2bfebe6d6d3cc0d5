//! Finds the topics that a caller asks for, or says what the bag has instead.

use crate::io::recording::Topic;
use crate::io::recording::decode::DECODED_TYPES;
use crate::io::recording::message_type::MessageKind;

/// Whether two topics' names differ at most in a leading slash.
pub(super) fn is_alike(a: &str, b: &str) -> bool {
    a.trim_start_matches('/') == b.trim_start_matches('/')
}

/// The topic of that name, or else one that is alike.
fn named<'a>(topics: &[&'a Topic], asked: &str) -> Option<&'a Topic> {
    let exact = topics.iter().find(|topic| topic.name == asked);
    exact.or_else(|| topics.iter().find(|topic| is_alike(&topic.name, asked))).copied()
}

/// The cloud topic that is asked for, or else the only one. `PointCloud2` goes before the others.
pub(super) fn cloud(
    topics: &[Topic],
    asked: Option<&str>,
    is_whole: bool,
) -> Result<Topic, String> {
    let all: Vec<_> = topics.iter().collect();
    let (usual, others): (Vec<_>, Vec<_>) = (topics.iter())
        .filter(|topic| topic.kind() == Some(MessageKind::Scan) && topic.messages > 0)
        .partition(|topic| topic.is_cloud());
    let clouds = [&usual[..], &others].concat();
    if clouds.is_empty() {
        let holds = |word| topics.iter().any(|t| t.message_type.to_lowercase().contains(word));
        let remedy = if !is_whole {
            "it is cut short or damaged, so copy or record it again"
        } else if ["packet", "velodynescan", "pandarscan", "rslidarscan"].map(holds).contains(&true)
        {
            "the sensor's packets must be decoded first: replay them through its driver, and \
             record the clouds"
        } else {
            "record the LiDAR's cloud topic"
        };
        return Err(format!(
            "it has no PointCloud2 message or other scan, only: {}; {remedy}",
            listing(&all)
        ));
    }
    let Some(asked) = asked else {
        return match (&usual[..], &others[..]) {
            (&[only], _) | ([], &[only]) => Ok(only.clone()),
            _ => Err(format!(
                "it has several cloud topics: {}; choose one with `topic`",
                listing(&clouds)
            )),
        };
    };
    named(&clouds, asked).cloned().ok_or_else(|| {
        let problem = match named(&all, asked) {
            Some(topic) => format!("{} has no cloud", listing(&[topic])),
            None => format!("it has no topic {asked:?}"),
        };
        format!("{problem}; give `topic` one of: {}", listing(&clouds))
    })
}

/// The bag's own name for a topic that has messages of a type that is decoded.
pub(super) fn decoded(topics: &[Topic], asked: &str) -> Result<String, String> {
    let (decoded, others): (Vec<_>, Vec<_>) = topics.iter().partition(|t| t.kind().is_some());
    if let Some(topic) = named(&decoded, asked) {
        return Ok(topic.name.clone());
    }
    let problem = match named(&others, asked) {
        Some(topic) => format!("the type of {} is not decoded", listing(&[topic])),
        None => format!("it has no topic {asked:?}"),
    };
    Err(match decoded.is_empty() {
        true => format!("{problem}; record a topic of {DECODED_TYPES}"),
        false => format!("{problem}; give one of: {}", listing(&decoded)),
    })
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

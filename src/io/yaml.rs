//! A YAML file as editors save it, made fit for the parser, and its entries.

use std::collections::BTreeMap;

use yaml_rust2::parser::{Event, Parser};

use super::quoted;
use super::source::Source;
use super::text::cells::trim;
use crate::base::error::Result;

/// The lines that start within `max_bytes`. Tabs, which YAML forbids, become spaces.
pub(super) fn read_text(source: &mut Source, max_bytes: u64) -> Result<String> {
    let (mut text, mut line) = (String::new(), String::new());
    while source.position() < max_bytes && source.read_line(&mut line)? {
        let indent = line.len() - line.trim_start_matches([' ', '\t']).len();
        text.extend([&" ".repeat(indent), &trim(&line).replace('\t', " "), "\n"]);
    }
    Ok(text)
}

/// Each top-level key with the scalars under it. Events, unlike a tree, cost no recursion and
/// expand no alias.
pub(super) fn entries(text: &str) -> Result<BTreeMap<String, Vec<String>>, String> {
    let mut parser = Parser::new_from_str(text);
    let (mut entries, mut items) = (BTreeMap::new(), Vec::new());
    let mut anchored = BTreeMap::new();
    let (mut depth, mut key) = (0, None);
    loop {
        match parser.next_token().map_err(|error| format!("it is not YAML: {error}"))?.0 {
            Event::StreamEnd => return Ok(entries),
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                depth += 1;
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            Event::Scalar(value, _, anchor, _) => {
                anchored.insert(anchor, value.parse::<f64>().unwrap_or(f64::NAN));
                items.push(value);
            }
            Event::Alias(anchor) => items.extend(anchored.get(&anchor).map(f64::to_string)),
            _ => continue,
        }
        if depth == 1 {
            let items = std::mem::take(&mut items);
            match key.take() {
                None => key = Some(items.concat()),
                Some(key) if entries.get(&key).is_some_and(|earlier| *earlier != items) => {
                    return Err(format!("{} is listed twice", quoted(&key)));
                }
                Some(key) => drop(entries.insert(key, items)),
            }
        }
    }
}

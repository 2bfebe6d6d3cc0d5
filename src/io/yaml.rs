//! A YAML file as editors save it, made fit for the parser, and its entries.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use yaml_rust2::parser::{Event, Parser};

use super::quoted;
use super::source::{MAX_TEXT_BYTES, Source};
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

/// A key of a settings file.
pub(crate) struct Setting {
    /// After the key that it is under, and a dot.
    pub key: String,
    /// A list's items are joined by spaces. Empty if keys are under it.
    pub value: String,
    pub line: usize,
}

/// Every key in the order of the file, two levels deep. A repeated key is an error.
pub(crate) fn read_settings(path: &Path) -> Result<Vec<Setting>> {
    let mut source = Source::open(path)?;
    let text = read_text(&mut source, MAX_TEXT_BYTES as u64)?;
    if !source.peek(1)?.is_empty() || text.contains('\0') {
        return Err(
            source.error("it is not text, or is over 1 MiB; check that it is the right file")
        );
    }
    settings(&text).map_err(|problem| source.error(problem))
}

fn settings(text: &str) -> Result<Vec<Setting>, String> {
    const FORM: &str = "write a line of \"key: value\" for each setting";
    let mut parser = Parser::new_from_str(text);
    let (mut settings, mut seen) = (Vec::<Setting>::new(), BTreeSet::new());
    // What goes before the keys of each open mapping.
    let mut prefixes = Vec::new();
    let (mut open_lists, mut is_value) = (0, false);
    loop {
        let (event, mark) =
            parser.next_token().map_err(|error| format!("it is not YAML: {error}; {FORM}"))?;
        let line = mark.line();
        match (event, settings.last_mut().filter(|_| is_value)) {
            (Event::StreamEnd, _) => return Ok(settings),
            (Event::StreamStart | Event::DocumentStart | Event::DocumentEnd, _) => {}
            (Event::MappingStart(..), None) if prefixes.is_empty() => prefixes.push(String::new()),
            (Event::MappingStart(..), Some(parent)) if open_lists == 0 && prefixes.len() == 1 => {
                prefixes.push(format!("{}.", parent.key));
                is_value = false;
            }
            (Event::MappingEnd, _) => drop(prefixes.pop()),
            (Event::SequenceStart(..), Some(_)) => open_lists += 1,
            (Event::SequenceEnd, _) => {
                open_lists -= 1;
                is_value = open_lists > 0;
            }
            (Event::Scalar(item, ..), Some(Setting { value, .. })) => {
                value.extend([if value.is_empty() { "" } else { " " }, &item]);
                is_value = open_lists > 0;
            }
            (Event::Scalar(name, ..), None) if let Some(prefix) = prefixes.last() => {
                let key = format!("{prefix}{name}");
                if !seen.insert(key.clone()) {
                    return Err(format!("line {line}: {} is listed twice; keep one", quoted(&key)));
                }
                settings.push(Setting { key, value: String::new(), line });
                is_value = true;
            }
            // An empty document.
            (Event::Scalar(word, ..), None) if word.is_empty() => {}
            (Event::Alias(_), _) => {
                return Err(format!("line {line}: an alias is not read; write its value out"));
            }
            _ => return Err(format!("line {line}: it is no setting; {FORM}")),
        }
    }
}

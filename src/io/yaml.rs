//! A YAML file as editors save it, made fit for the parser.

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

//! The one tokenizer: finds a text's separator and decimal mark, and splits its lines into cells.

use std::cmp::Reverse;
use std::ops::Range;

use super::number::{self, Decimal};
use crate::base::error::Result;
use crate::io::quoted;
use crate::io::source::{LOOK_AHEAD_BYTES, Source};

/// How many lines decide a dialect.
const SAMPLE_LINES: usize = 100;
/// Cells that failed, which only look like comments.
const SPREADSHEET_ERRORS: [&str; 7] =
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::io) enum Separator {
    /// Each one ends a cell, so cells can be empty.
    Byte(u8),
    /// Any run of spaces and tabs.
    #[default]
    Blanks,
    /// Any run of blanks, commas and semicolons, as typed by hand.
    Any,
}

impl Separator {
    #[inline]
    fn matches(self, byte: u8) -> bool {
        match self {
            Self::Byte(separator) => byte == separator,
            Self::Blanks => byte <= b' ',
            Self::Any => byte <= b' ' || byte == b',' || byte == b';',
        }
    }
}

/// The cells of one line at a time, in one text's dialect.
#[derive(Clone, Debug, Default)]
pub(in crate::io) struct Cells {
    pub(in crate::io) separator: Separator,
    decimal: Decimal,
    line: String,
    ranges: Vec<Range<usize>>,
}

/// The first whole lines ahead that are neither blank nor comments.
pub(in crate::io) fn sample(source: &mut Source) -> Result<Vec<String>> {
    let ahead = source.peek(LOOK_AHEAD_BYTES)?;
    let whole = match ahead.iter().rposition(|byte| b"\r\n".contains(byte)) {
        Some(end) if ahead.len() == LOOK_AHEAD_BYTES => &ahead[..end],
        _ => ahead,
    };
    let lines = whole.split(|byte| b"\r\n".contains(byte)).map(String::from_utf8_lossy);
    let content = lines.filter(|line| !trim(line).is_empty() && comment(line).is_none());
    Ok(content.take(SAMPLE_LINES).map(String::from).collect())
}

/// Without blanks, byte-order marks and the end-of-file characters of old systems.
pub(in crate::io) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}' | '\0'))
}

/// The text of a line that is a comment.
pub(in crate::io) fn comment(line: &str) -> Option<&str> {
    // A spreadsheet quotes a comment that holds its separator.
    let line = trim(line).trim_start_matches('"');
    let is_value = SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error));
    let marked = (line.starts_with(['#', '%']) && !is_value) || line.starts_with("//");
    marked.then(|| line.trim_start_matches(['#', '%', '/']))
}

impl Cells {
    /// The dialect under which most of `lines` are rows of one width with `min_numbers` numbers.
    pub(in crate::io) fn sniff(lines: &[String], min_numbers: usize) -> Self {
        let [semicolon, bar, tab, comma] = b";|\t,".map(Separator::Byte);
        let occurs = |separator: &Separator| match *separator {
            Separator::Byte(byte) => lines.iter().any(|line| line.as_bytes().contains(&byte)),
            _ => true,
        };
        let candidates = [semicolon, bar, tab, Separator::Blanks, comma].into_iter().filter(occurs);
        let judged = candidates.filter_map(|separator| {
            let mut cells = Self { separator, ..Self::default() };
            let (mut widths, mut words, mut grouped) = (Vec::new(), 0, 0);
            for line in lines {
                if cells.split(line).numbers() >= min_numbers {
                    widths.push(cells.ranges.len());
                    words += cells.words();
                    grouped += cells.iter().filter(|cell| number::is_grouped(cell)).count();
                }
            }
            // Commas and blanks also occur inside numbers: take them so only when all else fails.
            let doubt = if [Separator::Blanks, comma].contains(&separator) { grouped } else { 0 };
            let rows = widths.len();
            let score = (Reverse(rows), words, Reverse(most_common(widths)?.1), doubt);
            Some((score, separator))
        });
        let separator =
            judged.min_by_key(|(score, _)| *score).map_or(Separator::Any, |best| best.1);
        let mut cells = Self { separator, ..Self::default() };
        let mut decimal = Decimal::Unknown;
        for line in lines {
            if cells.split(line).numbers() >= min_numbers.max(cells.words()) {
                cells.iter().for_each(|cell| decimal.observe(cell));
            }
        }
        Self { decimal, ..cells }
    }

    /// The dialect of the lines ahead.
    pub(in crate::io) fn sniff_source(source: &mut Source, min_numbers: usize) -> Result<Self> {
        Ok(Self::sniff(&sample(source)?, min_numbers))
    }

    /// Moves to the next line, and says whether there was one. A comment has no cells.
    pub(in crate::io) fn read_line(&mut self, source: &mut Source) -> Result<bool> {
        let found = source.read_line(&mut self.line)?;
        self.find_cells();
        Ok(found)
    }

    /// Moves to the next line that holds something, and says whether there was one.
    pub(in crate::io) fn read_row(&mut self, source: &mut Source) -> Result<bool> {
        while self.read_line(source)? {
            if self.len() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(in crate::io) fn split(&mut self, line: &str) -> &Self {
        line.clone_into(&mut self.line);
        self.find_cells();
        self
    }

    fn find_cells(&mut self) {
        self.ranges.clear();
        let (line, bytes) = (self.line.as_str(), self.line.as_bytes());
        if !bytes.first().is_some_and(u8::is_ascii_digit) && comment(line).is_some() {
            return;
        }
        let keeps_empty = matches!(self.separator, Separator::Byte(_));
        let (mut start, mut in_quotes) = (0, false);
        for at in 0..=bytes.len() {
            let ends_line = match bytes.get(at) {
                None => true,
                Some(b'0'..=b'9' | b'.' | b'-') => continue,
                Some(b'"') => {
                    // One inside a cell is an inch mark.
                    in_quotes = !in_quotes && trim(&line[start..at]).is_empty();
                    continue;
                }
                Some(_) if in_quotes => continue,
                Some(&byte) if self.separator.matches(byte) => false,
                Some(b'#' | b'/') if starts_remark(line, at) => true,
                Some(_) => continue,
            };
            let cell = unwrapped(line, start..at);
            if keeps_empty || !cell.is_empty() || line[start..at].starts_with('"') {
                self.ranges.push(cell);
            }
            if ends_line {
                break;
            }
            start = at + 1;
        }
        if self.ranges.iter().all(Range::is_empty) {
            self.ranges.clear();
        }
    }

    pub(in crate::io) fn line(&self) -> &str {
        trim(&self.line)
    }

    /// The number of cells, up to the last that holds something.
    pub(in crate::io) fn len(&self) -> usize {
        self.ranges.iter().rposition(|range| !range.is_empty()).map_or(0, |last| last + 1)
    }

    pub(in crate::io) fn len_with_empty(&self) -> usize {
        self.ranges.len()
    }

    pub(in crate::io) fn get(&self, column: usize) -> &str {
        self.ranges.get(column).map_or("", |range| &self.line[range.clone()])
    }

    pub(in crate::io) fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.get(column))
    }

    pub(in crate::io) fn try_number(&self, column: usize) -> Option<f64> {
        number::parse(self.get(column), self.decimal)
    }

    /// The number in `column`. An empty cell is a missing value, NaN.
    pub(in crate::io) fn number(&self, column: usize) -> Result<f64, String> {
        match self.try_number(column) {
            Some(value) => Ok(value),
            None if self.get(column).is_empty() => Ok(f64::NAN),
            None => Err(format!(
                "{} is not a number, or not clearly one; write it like -1234.5",
                quoted(self.get(column))
            )),
        }
    }

    pub(in crate::io) fn numbers(&self) -> usize {
        (0..self.len()).filter(|&column| self.try_number(column).is_some()).count()
    }

    /// The number of cells that are neither empty nor numbers.
    pub(in crate::io) fn words(&self) -> usize {
        self.iter().filter(|cell| !cell.is_empty()).count() - self.numbers()
    }
}

/// Whether a comment starts at `at`, after the row's values.
fn starts_remark(line: &str, at: usize) -> bool {
    comment(&line[at..]).is_some() && line[..at].ends_with([' ', '\t'])
}

/// A cell without its padding, its quotes and the brackets of a printed array.
#[inline]
fn unwrapped(line: &str, range: Range<usize>) -> Range<usize> {
    let cell = &line[range.clone()];
    if matches!(cell.as_bytes(), [] | [b'0'..=b'9'] | [b'0'..=b'9' | b'-', .., b'0'..=b'9']) {
        return range;
    }
    // A tuple's bracket is on one side only. Both are how accountants write a minus.
    let is_tuple = cell.contains('(') != cell.contains(')');
    let wraps = |c: char| {
        c.is_whitespace() || "\"'[]\u{feff}\u{1a}\0".contains(c) || (is_tuple && "()".contains(c))
    };
    let rest = cell.trim_start_matches(wraps);
    let start = range.end - rest.len();
    start..start + rest.trim_end_matches(wraps).len()
}

/// The commonest of `values`, the largest of equals, and how often it occurs.
pub(in crate::io) fn most_common(mut values: Vec<usize>) -> Option<(usize, usize)> {
    values.sort_unstable();
    values.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map(|run| (run[0], run.len()))
}

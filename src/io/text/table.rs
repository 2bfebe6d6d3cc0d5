//! Rows of numbers with no fixed header: titles, column names, counts and footers around them.

use super::cells::{self, Cells, Separator};
use crate::base::error::Result;
use crate::io::quoted;
use crate::io::source::Source;

/// How many lines above the first row are kept, to look for column names in.
const HEADING_LINES: usize = 64;

pub(in crate::io) struct Table {
    /// The current row.
    pub cells: Cells,
    /// The first rows.
    pub sample: Vec<Cells>,
    /// The lines above the first row, comments too, nearest last.
    headings: Vec<String>,
    /// The values of the lines that hold a lone integer, as in PTS.
    pub counts: Vec<u64>,
    /// The usual number of cells.
    pub width: usize,
    min_numbers: usize,
    rows_start_with_words: bool,
    /// Whether `cells` is the first row, not yet handed out.
    holds_first_row: bool,
}

impl Table {
    /// Reads up to the first row. A row has at least `min_numbers` numbers.
    pub fn open(source: &mut Source, min_numbers: usize) -> Result<Self> {
        let mut table = Self {
            cells: Cells::default(),
            sample: Vec::new(),
            headings: Vec::new(),
            counts: Vec::new(),
            width: 0,
            min_numbers,
            rows_start_with_words: false,
            holds_first_row: false,
        };
        // Comments may fill the whole look-ahead.
        let mut lines = cells::sample(source)?;
        while lines.is_empty() && table.pass_comments(source)? {
            lines = cells::sample(source)?;
        }
        table.cells = Cells::sniff(&lines, min_numbers);
        let split = lines.iter().map(|line| table.cells.split(line).clone());
        let mut sample: Vec<_> = split.filter(|row| row.numbers() >= min_numbers).collect();
        let widths = sample.iter().map(Cells::len).collect();
        table.width = cells::most_common(widths).map_or(0, |(width, _)| width);
        let labelled = sample.iter().filter(|row| starts_with_word(row)).count();
        table.rows_start_with_words = 2 * labelled > sample.len();
        sample.retain(|row| !table.is_prose(row));
        table.sample = sample;

        while !table.holds_first_row && table.cells.read_line(source)? {
            if table.cells.len() == 0 || table.take_count() || table.is_prose(&table.cells) {
                table.keep_heading();
            } else {
                table.holds_first_row = true;
            }
        }
        Ok(table)
    }

    /// Passes half a look-ahead that holds only comments, and says whether more follows.
    fn pass_comments(&mut self, source: &mut Source) -> Result<bool> {
        let end = source.position() + crate::io::source::LOOK_AHEAD_BYTES as u64 / 2;
        while source.position() < end {
            if !self.cells.read_line(source)? {
                return Ok(false);
            }
            self.keep_heading();
        }
        Ok(true)
    }

    fn keep_heading(&mut self) {
        if self.headings.len() == HEADING_LINES {
            self.headings.remove(0);
        }
        if !self.cells.line().is_empty() {
            self.headings.push(self.cells.line().to_owned());
        }
    }

    fn take_count(&mut self) -> bool {
        let is_lone = self.min_numbers > 1 && self.cells.len() == 1;
        let count = is_lone.then(|| self.cells.get(0).parse::<u64>().ok()).flatten();
        self.counts.extend(count);
        count.is_some()
    }

    /// Whether a line is words. A row with one bad cell is not: it must be reported.
    fn is_prose(&self, row: &Cells) -> bool {
        let (numbers, words) = (row.numbers(), row.words());
        if row.len() == self.width && words <= 1 && numbers >= 2 {
            return false;
        }
        // Nor is a row with other separators than the rest.
        let mut loose = Cells::default();
        loose.separator = Separator::Any;
        if words > 0
            && loose.split(row.line()).words() == 0
            && loose.len() >= self.min_numbers.max(3)
        {
            return false;
        }
        let is_short = numbers < self.min_numbers;
        (is_short && words >= numbers)
            || (starts_with_word(row) && (is_short || !self.rows_start_with_words))
    }

    /// The lines above the first row as lists of names, nearest first, and whether each is a comment.
    pub fn headings(&self) -> impl Iterator<Item = (Vec<String>, bool)> {
        self.headings.iter().rev().map(|line| {
            let comment = cells::comment(line);
            let line = comment.unwrap_or(line);
            let mut cells = self.cells.clone();
            if cells.split(line).len() < self.min_numbers {
                cells.separator = Separator::Any;
                cells.split(line);
            }
            (cells.iter().map(str::to_owned).collect(), comment.is_some())
        })
    }

    /// Takes the first row for a line of names.
    pub fn drop_first_row(&mut self) {
        self.holds_first_row = false;
    }

    /// Moves to the next row, and says whether there was one. `is_row` is a quick way to tell
    /// that a line is one.
    pub fn next_row(
        &mut self,
        source: &mut Source,
        is_row: impl Fn(&Cells) -> bool,
    ) -> Result<bool> {
        if std::mem::take(&mut self.holds_first_row) {
            return Ok(true);
        }
        // Words may follow the last row. Between rows they are damage, unless files were joined.
        let mut stray = None;
        while self.cells.read_row(source)? {
            if !is_row(&self.cells) {
                if self.take_count() || self.headings.iter().any(|line| line == self.cells.line()) {
                    continue;
                }
                if self.is_prose(&self.cells) {
                    stray.get_or_insert_with(|| {
                        source.line_error(format!(
                            "{} is not a row of numbers; remove it, or start it with #",
                            quoted(self.cells.line())
                        ))
                    });
                    continue;
                }
            }
            return stray.map_or(Ok(true), Err);
        }
        Ok(false)
    }
}

fn starts_with_word(row: &Cells) -> bool {
    let first = row.iter().position(|cell| !cell.is_empty());
    first.is_some_and(|column| row.try_number(column).is_none())
}

//! The rows of ascii PCD and PLY, whose header has said what they hold.

use super::cells::Cells;
use crate::base::error::Result;
use crate::io::chunk::{Chunk, Decoder};
use crate::io::fields::{Columns, Type};
use crate::io::source::Source;

/// Below this a float is within 0.12 mm of its digits. Above it, a value that is declared a float
/// keeps them all: surveys are often written so.
pub(in crate::io) const FLOAT_TEXT_LIMIT_M: f64 = 4096.0;

/// How many cells a field takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::io) enum Span {
    Cells(usize),
    /// PCD's `_`, which some writers print and others do not.
    Padding(usize),
    /// A count, then so many.
    List,
    /// One number, with a cell for each of its bytes, the lowest first.
    Bytes(Type),
}

pub(in crate::io) struct TextRows {
    cells: Cells,
    spans: Vec<Span>,
    fields: Columns<usize>,
    is_float: [bool; 3],
    /// Each field's first cell in the current row.
    starts: Vec<usize>,
    rows: u64,
    done: u64,
    /// Whether more rows than declared are an error.
    ends_file: bool,
}

impl TextRows {
    pub fn new(
        source: &mut Source,
        spans: Vec<Span>,
        fields: Columns<usize>,
        is_float: [bool; 3],
        rows: u64,
        ends_file: bool,
    ) -> Result<Self> {
        // "0 0 0" and a line end are the least that a row takes.
        if let Some(bytes) = source.remaining().filter(|bytes| rows > (bytes + 1) / 6) {
            return Err(source.cut_short(format!(
                "its header claims {rows} points, but only {bytes} bytes follow"
            )));
        }
        let cells = Cells::sniff_source(source, 3)?;
        Ok(Self { cells, spans, fields, is_float, starts: Vec::new(), rows, done: 0, ends_file })
    }

    /// Finds where the fields start, and gives the number of cells that they take.
    fn locate(&mut self, with_padding: bool) -> Result<usize, String> {
        self.starts.clear();
        let mut next = 0usize;
        for span in &self.spans {
            self.starts.push(next);
            next = next.saturating_add(match *span {
                Span::Cells(count) => count,
                Span::Bytes(kind) => kind.bytes(),
                Span::Padding(count) => count * usize::from(with_padding),
                Span::List => (self.cells.number(next)? as usize).saturating_add(1),
            });
        }
        Ok(next)
    }

    fn push_row(&mut self, chunk: &mut Chunk) -> Result<(), String> {
        let (found, declared) = (self.cells.len(), self.locate(true)?);
        if found != declared && found != self.locate(false)? {
            return Err(format!(
                "it has {found} values, but the header declares {declared}: the file is cut short \
                 or damaged; copy or export it again"
            ));
        }
        let mut point = [0.0; 3];
        for (axis, value) in point.iter_mut().enumerate() {
            *value = self.cells.number(self.starts[self.fields.xyz[axis]])?;
            if self.is_float[axis] && value.abs() < FLOAT_TEXT_LIMIT_M {
                *value = f64::from(*value as f32);
            }
        }
        let extra = |field: usize| {
            let cell =
                |index| self.cells.try_number(self.starts[field] + index).unwrap_or(f64::NAN);
            let Span::Bytes(kind) = self.spans[field] else { return cell(0) };
            let byte = |index| if index < kind.bytes() { cell(index) as i16 as u8 } else { 0 };
            kind.decode(&std::array::from_fn::<_, 8, _>(byte), false)
        };
        chunk.doubles.push(point);
        chunk.push_extras(&self.fields, extra);
        Ok(())
    }
}

impl Decoder for TextRows {
    fn decode(&mut self, source: &mut Source, max_rows: usize, chunk: &mut Chunk) -> Result<()> {
        while self.done < self.rows && chunk.doubles.len() < max_rows {
            if !self.cells.read_row(source)? {
                return Err(source.cut_short(format!(
                    "its header claims {} points, but it ends after {}",
                    self.rows, self.done
                )));
            }
            self.push_row(chunk).map_err(|problem| source.line_error(problem))?;
            self.done += 1;
        }
        while self.done == self.rows && self.ends_file && self.cells.read_row(source)? {
            if self.cells.numbers() >= 3 {
                return Err(source.line_error(format!(
                    "there are more points than the {} that the header declares; correct its count",
                    self.rows
                )));
            }
        }
        Ok(())
    }
}

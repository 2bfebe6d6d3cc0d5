//! `binary_compressed`: one LZF block that holds all of the first field, then all of the next.
//!
//! LZF libraries unpack a whole block at once. To stream a large map, each field that we keep
//! has its own cursor into the block instead.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use super::Field;
use crate::base::error::{Error, Result};
use crate::io::chunk::{Chunk, Decoder};
use crate::io::fields::{Columns, Type};
use crate::io::records::RecordLayout;
use crate::io::source::Source;

/// How far back an LZF copy can reach.
const WINDOW_BYTES: usize = 8192;
/// Three packed bytes give at most 264.
const MAX_RATIO: u64 = 88;
/// A control byte and 32 literals.
const MAX_TOKEN_BYTES: usize = 33;
const STEP_BYTES: usize = 1 << 16;

/// A place in the block.
#[derive(Clone)]
struct Cursor {
    /// The part of the file that is not yet in `packed`.
    unread: Range<u64>,
    packed: Vec<u8>,
    packed_start: usize,
    /// The window, then what is unpacked but not yet taken.
    plain: Vec<u8>,
    plain_start: usize,
    /// The offset of `plain_start` in the unpacked block.
    position: u64,
}

fn damaged(source: &Source) -> Error {
    source.error("its compressed block is damaged; copy or export the file again")
}

impl Cursor {
    fn is_spent(&self) -> bool {
        self.unread.is_empty()
            && self.packed_start == self.packed.len()
            && self.plain_start == self.plain.len()
    }

    /// The next `count` unpacked bytes.
    fn take(&mut self, count: usize, mut file: &File, source: &Source) -> Result<&[u8]> {
        let stale = self.plain_start.saturating_sub(WINDOW_BYTES);
        self.plain.drain(..stale);
        self.plain_start -= stale;
        let end = self.plain_start + count;
        while self.plain.len() < end {
            if self.packed.len() - self.packed_start < MAX_TOKEN_BYTES && !self.unread.is_empty() {
                self.packed.drain(..std::mem::take(&mut self.packed_start));
                let held = self.packed.len();
                let step = (self.unread.end - self.unread.start).min(STEP_BYTES as u64);
                self.packed.resize(held + step as usize, 0);
                file.seek(SeekFrom::Start(self.unread.start))
                    .and_then(|_| file.read_exact(&mut self.packed[held..]))
                    .map_err(|error| Error::io(source.path(), error))?;
                self.unread.start += step;
            }
            self.unpack_token().ok_or_else(|| damaged(source))?;
        }
        self.position += count as u64;
        Ok(&self.plain[std::mem::replace(&mut self.plain_start, end)..end])
    }

    #[inline]
    fn unpack_token(&mut self) -> Option<()> {
        let (&control, rest) = self.packed[self.packed_start..].split_first()?;
        let control = usize::from(control);
        if control < 32 {
            self.plain.extend_from_slice(rest.get(..=control)?);
            self.packed_start += control + 2;
            return Some(());
        }
        let (mut length, low, token_bytes) = match (control >> 5, rest) {
            (7, [more, low, ..]) => (9 + usize::from(*more), low, 3),
            (short @ ..7, [low, ..]) => (short + 2, low, 2),
            _ => return None,
        };
        let from = self.plain.len().checked_sub(((control & 31) << 8) + usize::from(*low) + 1)?;
        self.packed_start += token_bytes;
        // A copy may overlap itself, to repeat a pattern.
        while length > 0 {
            let step = length.min(self.plain.len() - from);
            self.plain.extend_from_within(from..from + step);
            length -= step;
        }
        Some(())
    }

    fn skip_to(&mut self, position: u64, file: &File, source: &Source) -> Result<()> {
        while self.position < position {
            self.take((position - self.position).min(STEP_BYTES as u64) as usize, file, source)?;
        }
        Ok(())
    }
}

/// A field that we keep.
struct Column {
    /// Where it starts in the unpacked block.
    start: u64,
    bytes_per_row: usize,
    kind: Type,
    /// Where its first value goes in a record.
    offset: usize,
}

struct Compressed {
    file: File,
    /// In the block's order.
    columns: Vec<Column>,
    /// One a column, each made from the one before when it is first needed.
    cursors: Vec<Cursor>,
    layout: RecordLayout,
    plain_bytes: u64,
    rows_left: u64,
}

pub(super) fn open(
    source: &mut Source,
    fields: &[Field],
    wanted: Columns<usize>,
    rows: u64,
) -> Result<Box<dyn Decoder>> {
    let mut sizes = [0; 8];
    if rows > 0 && source.fill(&mut sizes)? < sizes.len() {
        return Err(source.cut_short("it ends before its compressed block"));
    }
    let [packed_bytes, plain_bytes] = [0, 4].map(|at| Type::U32.decode(&sizes[at..], false) as u64);
    let (file, rest) = source.take_seekable()?;
    let available = rest.end.saturating_sub(rest.start);
    if packed_bytes > available {
        return Err(source.cut_short(format!(
            "its compressed block claims {packed_bytes} bytes, but only {available} follow"
        )));
    }
    // PCL leaves padding out of the block; other writers keep it.
    let start = |index: usize, padded: bool| {
        let stored = fields[..index].iter().filter(|field| padded || !field.is_padding);
        rows.saturating_mul(stored.map(Field::bytes).sum::<usize>() as u64)
    };
    let padded = plain_bytes == start(fields.len(), true);
    if plain_bytes != start(fields.len(), padded) || plain_bytes > packed_bytes * MAX_RATIO {
        return Err(source.error(format!(
            "its compressed block of {packed_bytes} bytes claims to unpack to {plain_bytes}, and \
             its header claims {rows} points, which cannot all be true; copy or export it again"
        )));
    }

    let kept: Vec<_> = wanted.xyz.into_iter().chain(wanted.intensity).chain(wanted.time).collect();
    let offset = |index| {
        kept.iter()
            .take_while(|&&other| other != index)
            .map(|&other| fields[other].kind.bytes())
            .sum()
    };
    let column = |&index: &usize| Column {
        start: start(index, padded),
        bytes_per_row: fields[index].bytes(),
        kind: fields[index].kind,
        offset: offset(index),
    };
    let mut columns: Vec<_> = kept.iter().map(column).collect();
    columns.sort_by_key(|column| column.start);
    let slots = wanted.map(|index| (fields[index].kind, offset(index)));
    let layout = RecordLayout { slots, stride: offset(fields.len()), big_endian: false };
    let cursors = vec![Cursor {
        unread: rest.start..rest.start + packed_bytes,
        packed: Vec::new(),
        packed_start: 0,
        plain: Vec::new(),
        plain_start: 0,
        position: 0,
    }];
    Ok(Box::new(Compressed { file, columns, cursors, layout, plain_bytes, rows_left: rows }))
}

impl Decoder for Compressed {
    fn decode(&mut self, source: &mut Source, max_rows: usize, chunk: &mut Chunk) -> Result<()> {
        let (rows, stride) = (self.rows_left.min(max_rows as u64) as usize, self.layout.stride);
        chunk.records.resize(rows * stride, 0);
        for (index, column) in self.columns.iter().enumerate() {
            if index == self.cursors.len() {
                self.cursors.push(self.cursors[index - 1].clone());
            }
            let cursor = &mut self.cursors[index];
            cursor.skip_to(column.start, &self.file, source)?;
            let size = column.kind.bytes();
            for records in
                chunk.records.chunks_mut(STEP_BYTES.div_ceil(column.bytes_per_row) * stride)
            {
                let count = records.len() / stride * column.bytes_per_row;
                let values = cursor.take(count, &self.file, source)?.chunks(column.bytes_per_row);
                for (record, value) in records.chunks_mut(stride).zip(values) {
                    // A constant size compiles to a move, not a call.
                    match size {
                        4 => record[column.offset..][..4].copy_from_slice(&value[..4]),
                        _ => record[column.offset..][..size].copy_from_slice(&value[..size]),
                    }
                }
            }
        }
        self.rows_left -= rows as u64;
        // LZF has no checksum: damage shows as a block of the wrong length.
        if let Some(last) = self.cursors.last_mut().filter(|_| self.rows_left == 0) {
            last.skip_to(self.plain_bytes, &self.file, source)?;
            if !last.is_spent() {
                return Err(damaged(source));
            }
        }
        self.layout.unpack(rows, chunk);
        Ok(())
    }

    fn unpacks_ahead(&self) -> bool {
        true
    }
}

//! Binary records of one size: PCD, PLY and headerless scans.

use super::chunk::{Chunk, Decoder, RecordView};
use super::fields::{Columns, Type};
use super::source::Source;
use crate::base::error::Result;
use crate::base::points::Scalar;

/// Wide records come in chunks of fewer rows.
pub(super) const MAX_CHUNK_BYTES: usize = 32 << 20;

/// A value's type and its offset in the record.
pub(super) type Slot = (Type, usize);

#[derive(Clone, Copy)]
pub(super) struct RecordLayout {
    pub slots: Columns<Slot>,
    pub stride: usize,
    pub big_endian: bool,
}

impl RecordLayout {
    pub fn has_floats(&self) -> bool {
        self.slots.xyz.iter().all(|slot| slot.0 == Type::F32)
    }

    /// How many of `rows_left` make the next chunk.
    pub fn chunk_rows(&self, rows_left: u64, max_rows: usize) -> usize {
        rows_left.min(max_rows.min(MAX_CHUNK_BYTES / self.stride) as u64) as usize
    }

    /// Makes points of the first `rows` of the chunk's records, in place if they allow it.
    pub fn unpack(&self, rows: usize, chunk: &mut Chunk) {
        let Self { slots, stride, big_endian } = *self;
        let records = chunk.records[..rows * stride].chunks_exact(stride);
        let value = |record: &[u8], (kind, at): Slot| kind.decode(&record[at..], big_endian);
        let (kind, offset) = slots.xyz[0];
        let adjacent = slots.xyz == [0, 1, 2].map(|axis| (kind, offset + axis * kind.bytes()));
        let native = big_endian == cfg!(target_endian = "big");
        if adjacent && native && matches!(kind, Type::F32 | Type::F64) {
            let scalar = if kind == Type::F32 { Scalar::F32 } else { Scalar::F64 };
            chunk.view = (rows > 0).then_some(RecordView { offset, rows, stride, scalar });
        } else {
            let points = records.clone().map(|record| slots.xyz.map(|slot| value(record, slot)));
            match self.has_floats() {
                true => chunk.floats.extend(points.map(|point| point.map(|value| value as f32))),
                false => chunk.doubles.extend(points),
            }
        }
        if let Some(slot) = slots.intensity.filter(|_| chunk.wants_extras) {
            chunk.intensity.extend(records.clone().map(|record| value(record, slot) as f32));
        }
        if let Some(slot) = slots.time.filter(|_| chunk.wants_extras) {
            chunk.raw_times.extend(records.map(|record| value(record, slot)));
        }
    }
}

pub(super) struct Records {
    layout: RecordLayout,
    /// Unknown for a headerless scan in a pipe.
    rows: Option<u64>,
    done: u64,
}

impl Records {
    pub fn new(source: &Source, layout: RecordLayout, rows: Option<u64>) -> Result<Self> {
        if let (Some(rows), Some(bytes)) = (rows, source.remaining())
            && rows > bytes / layout.stride as u64
        {
            return Err(source.cut_short(format!(
                "its header claims {rows} points of {} bytes, but only {bytes} bytes follow",
                layout.stride
            )));
        }
        Ok(Self { layout, rows, done: 0 })
    }
}

impl Decoder for Records {
    fn decode(&mut self, source: &mut Source, max_rows: usize, chunk: &mut Chunk) -> Result<()> {
        let stride = self.layout.stride;
        let left = self.rows.map_or(u64::MAX, |rows| rows - self.done);
        let wanted = self.layout.chunk_rows(left, max_rows) * stride;
        if chunk.records.len() < wanted {
            chunk.records = vec![0; wanted];
        }
        let bytes = source.fill(&mut chunk.records[..wanted])?;
        self.done += (bytes / stride) as u64;
        if bytes < wanted && (self.rows.is_some() || bytes % stride != 0) {
            return Err(source.cut_short(format!("it ends early, after {} points", self.done)));
        }
        self.layout.unpack(bytes / stride, chunk);
        Ok(())
    }

    fn is_raw(&self) -> bool {
        true
    }
}

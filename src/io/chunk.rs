//! What every format's decoder gives: a description, then rows a chunk at a time.

use super::fields::Columns;
use super::source::Source;
use crate::base::cloud::{LeftOut, Unit};
use crate::base::error::Result;
use crate::base::points::{Points, Scalar};

/// A file whose header has been read.
pub(super) struct Opened {
    pub format: String,
    pub fields: Vec<String>,
    pub declared_rows: Option<u64>,
    pub unit: Option<Unit>,
    pub viewpoint_m: Option<[f64; 3]>,
    /// Whether the header says that the coordinates are floats.
    pub declares_floats: bool,
    pub decoder: Box<dyn Decoder>,
}

pub(super) trait Decoder: Send {
    /// Puts up to `max_rows` rows into the empty `chunk`; none at the end.
    fn decode(&mut self, source: &mut Source, max_rows: usize, chunk: &mut Chunk) -> Result<()>;

    /// Whether the format is compressed in a way that makes small chunks slow.
    fn unpacks_ahead(&self) -> bool {
        false
    }

    /// Whether reading it again is sooner than keeping a copy.
    fn is_raw(&self) -> bool {
        false
    }
}

/// Where the coordinates lie in undecoded records.
#[derive(Clone, Copy)]
pub(super) struct RecordView {
    pub offset: usize,
    pub rows: usize,
    pub stride: usize,
    pub scalar: Scalar,
}

/// Reused buffers. A decoder fills one of `view`, `floats` and `doubles`.
#[derive(Default)]
pub(super) struct Chunk {
    pub records: Vec<u8>,
    pub view: Option<RecordView>,
    pub floats: Vec<[f32; 3]>,
    pub doubles: Vec<[f64; 3]>,
    pub wants_extras: bool,
    pub intensity: Vec<f32>,
    pub raw_times: Vec<f64>,
    /// Of all the chunks so far.
    pub left_out: LeftOut,
}

impl Chunk {
    pub fn clear(&mut self) {
        self.view = None;
        self.floats.clear();
        self.doubles.clear();
        self.intensity.clear();
        self.raw_times.clear();
    }

    pub fn points(&self) -> Result<Points<'_>> {
        match self.view {
            Some(RecordView { offset, rows, stride, scalar }) => {
                Points::from_bytes(&self.records[offset..], rows, stride, scalar)
            }
            None if self.doubles.is_empty() => Ok((&self.floats).into()),
            None => Ok((&self.doubles).into()),
        }
    }

    /// Adds one row's intensity and time, if they exist and are wanted.
    #[inline]
    pub fn push_extras<T: Copy>(&mut self, columns: &Columns<T>, value: impl Fn(T) -> f64) {
        if self.wants_extras {
            self.intensity.extend(columns.intensity.map(|column| value(column) as f32));
            self.raw_times.extend(columns.time.map(value));
        }
    }
}

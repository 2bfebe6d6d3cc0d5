//! A borrowed view of points in the caller's own memory layout.

use std::ops::Range;

use crate::base::error::{Error, Result};
use crate::base::prefetch::prefetch;

/// The type of a coordinate in a [`Points`] buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scalar {
    /// A 32-bit float.
    F32,
    /// A 64-bit float.
    F64,
}

impl Scalar {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

/// Borrowed points, in metres: x, y and z side by side at the start of each record.
///
/// Slices and vectors of `[f32; N]` and `[f64; N]`, N ≥ 3, convert with `into()`, and so does a
/// `&Cloud`. Nothing is copied. Rows that are not finite are skipped wherever points are used.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    bytes: &'a [u8],
    count: usize,
    stride: usize,
    scalar: Scalar,
    /// The sensor's place, if they are a cloud's that has one.
    pub(crate) viewpoint_m: Option<&'a [f64; 3]>,
}

impl<'a> Points<'a> {
    /// Views `count` records that lie `stride` bytes apart, as in PCL's and PointCloud2's buffers.
    /// The bytes need no alignment, and may end right after the last z.
    pub fn from_bytes(
        bytes: &'a [u8],
        count: usize,
        stride: usize,
        scalar: Scalar,
    ) -> Result<Self> {
        let needed = Self::span(count, stride, scalar)?;
        if needed > bytes.len() {
            return Err(Error::Invalid(format!(
                "{count} points {stride} bytes apart take {needed} bytes, but the buffer has {}; \
                 check the count and the stride",
                bytes.len()
            )));
        }
        Ok(Self { bytes, count, stride, scalar, viewpoint_m: None })
    }

    pub(crate) fn seen_from(self, viewpoint_m: Option<&'a [f64; 3]>) -> Self {
        Self { viewpoint_m, ..self }
    }

    /// The bytes from the first x to the end of the last z.
    pub(crate) fn span(count: usize, stride: usize, scalar: Scalar) -> Result<usize> {
        let xyz = 3 * scalar.bytes();
        if stride < xyz {
            return Err(Error::Invalid(format!(
                "a stride of {stride} bytes cannot hold x, y and z ({xyz} bytes); give the \
                 distance between points in bytes"
            )));
        }
        let Some(last) = count.checked_sub(1) else { return Ok(0) };
        let span = last.checked_mul(stride).and_then(|start| start.checked_add(xyz));
        span.filter(|&span| isize::try_from(span).is_ok()).ok_or_else(|| {
            Error::Invalid(format!(
                "{count} points {stride} bytes apart exceed the address space; check both"
            ))
        })
    }

    /// The number of rows, usable or not.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub(crate) fn scalar(&self) -> Scalar {
        self.scalar
    }

    /// Every row's x, y and z.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = [f64; 3]> + Clone + use<'a> {
        let points = *self;
        (0..self.count).map(move |row| points.at(row))
    }

    /// The rows that are measurements: finite, and not a driver's 0,0,0 for "no return".
    pub fn returns(&self) -> impl Iterator<Item = [f64; 3]> + Clone + use<'a> {
        self.iter().filter(|&point| is_return(point))
    }

    #[inline(always)]
    pub(crate) fn at(&self, row: usize) -> [f64; 3] {
        let record = &self.bytes[row * self.stride..];
        match self.scalar {
            Scalar::F32 => bytemuck::pod_read_unaligned::<[f32; 3]>(&record[..12]).map(f64::from),
            Scalar::F64 => bytemuck::pod_read_unaligned(&record[..24]),
        }
    }

    /// Asks the cache for `rows`, which need not exist.
    #[inline(always)]
    pub(crate) fn prefetch(&self, rows: Range<usize>) {
        let bytes = rows.start.wrapping_mul(self.stride)..rows.end.wrapping_mul(self.stride);
        bytes.step_by(self.stride.max(64)).for_each(|byte| prefetch(self.bytes, byte));
    }

    /// The rows in `range`, which is clipped to those that exist.
    #[inline(always)]
    pub(crate) fn rows(&self, range: Range<usize>) -> Self {
        let count = range.end.min(self.count).saturating_sub(range.start);
        let bytes = if count == 0 { &[] } else { &self.bytes[range.start * self.stride..] };
        Self { bytes, count, ..*self }
    }

    /// Runs of up to `rows` rows.
    pub(crate) fn chunks(self, rows: usize) -> impl Iterator<Item = Self> {
        (0..self.count).step_by(rows).map(move |first| self.rows(first..first + rows))
    }

    /// Fills `out` with `convert` of each row. The usual layouts get loops that can be vectorized.
    #[inline(always)]
    pub(crate) fn map_into<T>(&self, out: &mut [T], convert: impl Fn([f64; 3]) -> T) {
        macro_rules! packed {
            ($scalar:ty, $stride:literal) => {{
                let records = self.bytes.as_chunks::<$stride>().0;
                for (slot, record) in out.iter_mut().zip(records) {
                    let [x, y, z]: [$scalar; 3] =
                        bytemuck::pod_read_unaligned(&record[..size_of::<[$scalar; 3]>()]);
                    *slot = convert([x.into(), y.into(), z.into()]);
                }
                records.len()
            }};
        }
        let done = match (self.scalar, self.stride) {
            (Scalar::F32, 12) => packed!(f32, 12),
            (Scalar::F32, 16) => packed!(f32, 16),
            (Scalar::F32, 32) => packed!(f32, 32),
            (Scalar::F64, 24) => packed!(f64, 24),
            _ => 0,
        };
        for (slot, row) in out.iter_mut().skip(done).zip(done..self.count) {
            *slot = convert(self.at(row));
        }
    }

    /// Copies the rows into `out` as floats.
    #[inline(always)]
    pub(crate) fn copy_to(&self, out: &mut [[f32; 3]]) {
        match (self.scalar, self.stride) {
            (Scalar::F32, 12) => {
                bytemuck::cast_slice_mut(out).copy_from_slice(&self.bytes[..12 * self.count]);
            }
            _ => self.map_into(out, |[x, y, z]| [x as f32, y as f32, z as f32]),
        }
    }
}

macro_rules! points_from_rows {
    ($type:ty, $scalar:expr) => {
        impl<'a, const N: usize> From<&'a [[$type; N]]> for Points<'a> {
            fn from(rows: &'a [[$type; N]]) -> Self {
                const { assert!(N >= 3, "a point needs x, y and z") };
                let (bytes, stride) = (bytemuck::cast_slice(rows), size_of::<[$type; N]>());
                Self { bytes, count: rows.len(), stride, scalar: $scalar, viewpoint_m: None }
            }
        }

        impl<'a, const N: usize> From<&'a Vec<[$type; N]>> for Points<'a> {
            fn from(rows: &'a Vec<[$type; N]>) -> Self {
                rows.as_slice().into()
            }
        }
    };
}
points_from_rows!(f32, Scalar::F32);
points_from_rows!(f64, Scalar::F64);

/// Whether a row is a measurement: finite, and not a driver's 0,0,0 for "no return".
#[inline(always)]
pub(crate) fn is_return(point: [f64; 3]) -> bool {
    let [x, y, z] = point;
    x.is_finite() & y.is_finite() & z.is_finite() & ((x != 0.0) | (y != 0.0) | (z != 0.0))
}

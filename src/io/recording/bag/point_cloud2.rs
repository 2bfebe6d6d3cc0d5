//! `sensor_msgs/PointCloud2`, in ROS 1's encoding and in ROS 2's CDR.

use std::io::Result;

use super::wire::damaged;
use crate::base::cloud::Cloud;
use crate::io::{Role, find_field};

const FLOAT32: u8 = 7;
/// Bytes of each `PointField` datatype from 1 on: pairs of integers, floats, 64-bit integers.
const SIZES: [usize; 10] = [1, 1, 2, 2, 4, 4, 4, 8, 8, 8];
/// The endings of a time that is split in two fields, and the second one's unit in seconds.
const SPLIT_TIMES: [(&str, &str, f64); 5] = [
    ("sec", "nsec", 1e-9),
    ("sec", "nanosec", 1e-9),
    ("secs", "nsecs", 1e-9),
    ("seconds", "nanoseconds", 1e-9),
    ("sec", "usec", 1e-6),
];

/// The stamp in seconds, and the cloud.
pub(super) fn from_ros1(bytes: &[u8]) -> Result<(f64, Cloud)> {
    let mut cursor = Cursor { bytes, at: 0, aligns: false, big_endian: false };
    let (_sequence, seconds) = (cursor.u32()?, cursor.u32()?);
    after_seconds(seconds.into(), cursor)
}

/// The stamp in seconds, and the cloud.
pub(super) fn from_cdr(bytes: &[u8]) -> Result<(f64, Cloud)> {
    // Plain CDR of version 1 or 2. They differ only in aligning 8-byte numbers, and here are none.
    let [0, kind @ (0 | 1 | 6 | 7), _, _, bytes @ ..] = bytes else {
        return Err(damaged("it is not plain CDR"));
    };
    let mut cursor = Cursor { bytes, at: 0, aligns: true, big_endian: kind % 2 == 0 };
    after_seconds(cursor.u32()?.cast_signed().into(), cursor)
}

fn after_seconds(seconds: f64, mut cursor: Cursor) -> Result<(f64, Cloud)> {
    let stamp_s = seconds + 1e-9 * f64::from(cursor.u32()?);
    let _frame = cursor.counted()?;
    let (height, width) = (cursor.size()?, cursor.size()?);
    let mut fields = Vec::new();
    for _ in 0..cursor.u32()? {
        let name = String::from_utf8_lossy(cursor.counted()?).trim_end_matches('\0').to_lowercase();
        let (offset, datatype, _count) = (cursor.size()?, cursor.u8()?, cursor.u32()?);
        fields.push(Field { name, offset, datatype });
    }
    let (big_endian, point_step, row_step) = (cursor.u8()? != 0, cursor.size()?, cursor.size()?);
    let data = cursor.counted()?;
    if height == 0 || width == 0 {
        return Ok((stamp_s, Vec::<[f32; 3]>::new().into()));
    }

    let row_bytes = width.saturating_mul(point_step);
    let fits =
        |step: usize| step.saturating_mul(height - 1).saturating_add(row_bytes) <= data.len();
    // Filters often leave `row_step` at 0, or at what it was before they dropped points.
    let row_step = match row_bytes.checked_mul(height) == Some(data.len()) {
        true => row_bytes,
        false => row_step.max(row_bytes),
    };
    if point_step < 3 || !fits(row_step) {
        return Err(damaged(format!(
            "{height} x {width} points of {point_step} bytes do not fit its {} bytes of data",
            data.len()
        )));
    }
    let table = Table { data, height, row_step, row_bytes, point_step, big_endian };
    Ok((stamp_s, table.cloud(&fields)?))
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    /// Whether numbers start at a multiple of their size.
    aligns: bool,
    big_endian: bool,
}

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let taken = self.bytes.get(self.at..).and_then(|rest| rest.get(..count));
        let taken = taken.ok_or_else(|| damaged("it ends before its content does"))?;
        self.at += count;
        Ok(taken)
    }

    fn u8(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    fn u32(&mut self) -> Result<u32> {
        self.at = self.at.next_multiple_of(if self.aligns { 4 } else { 1 });
        let bytes = bytemuck::pod_read_unaligned(self.take(4)?);
        Ok(if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    fn size(&mut self) -> Result<usize> {
        Ok(self.u32()? as usize)
    }

    fn counted(&mut self) -> Result<&'a [u8]> {
        let count = self.size()?;
        self.take(count)
    }
}

struct Field {
    name: String,
    offset: usize,
    datatype: u8,
}

/// Points whose steps are known to lie within `data`.
struct Table<'a> {
    data: &'a [u8],
    height: usize,
    row_step: usize,
    row_bytes: usize,
    point_step: usize,
    big_endian: bool,
}

impl Table<'_> {
    fn cloud(&self, fields: &[Field]) -> Result<Cloud> {
        // A faulty field that is not needed does no harm.
        let usable: Vec<_> = fields.iter().filter(|field| self.holds(field)).collect();
        let find =
            |role| find_field(usable.iter().map(|field| &field.name), role).map(|i| usable[i]);
        let [Some(x), Some(y), Some(z)] = [Role::X, Role::Y, Role::Z].map(find) else {
            let names: Vec<_> = usable.iter().take(20).map(|field| &field.name).collect();
            return Err(damaged(format!("it lacks one of x, y and z among its fields {names:?}")));
        };
        let mut cloud = match [x, y, z].iter().all(|field| field.datatype == FLOAT32) {
            true => Cloud::from(self.xyz([x, y, z], |value| value as f32)),
            false => Cloud::from(self.xyz([x, y, z], |value| value)),
        };
        cloud.intensity =
            find(Role::Intensity).map(|field| self.column(field, |value| value as f32));
        let whole_time = find(Role::Time).map(|field| self.column(field, |value| value));
        cloud.raw_times = whole_time.or_else(|| self.split_time(&usable));
        Ok(cloud)
    }

    fn holds(&self, field: &Field) -> bool {
        let size = SIZES.get(usize::from(field.datatype).wrapping_sub(1));
        size.is_some_and(|&size| field.offset.saturating_add(size) <= self.point_step)
    }

    /// Seconds from a pair of fields such as `time_sec` and `time_nsec`.
    fn split_time(&self, fields: &[&Field]) -> Option<Vec<f64>> {
        let (whole, fraction, unit_s) =
            SPLIT_TIMES.iter().find_map(|&(coarse, fine, unit_s)| {
                let fraction = fields.iter().find(|field| field.name.ends_with(fine))?;
                let name = format!("{}{coarse}", fraction.name.strip_suffix(fine)?);
                Some((fields.iter().find(|field| field.name == name)?, fraction, unit_s))
            })?;
        let mut times_s = self.column(whole, |value| value);
        self.fill(fraction, &mut times_s, |time_s, value| *time_s += value * unit_s);
        Some(times_s)
    }

    fn len(&self) -> usize {
        self.height * (self.row_bytes / self.point_step)
    }

    fn xyz<T: Copy + Default>(&self, fields: [&Field; 3], cast: impl Fn(f64) -> T) -> Vec<[T; 3]> {
        let mut points = vec![[T::default(); 3]; self.len()];
        for (axis, field) in fields.into_iter().enumerate() {
            self.fill(field, &mut points, |point, value| point[axis] = cast(value));
        }
        points
    }

    fn column<T: Copy + Default>(&self, field: &Field, cast: impl Fn(f64) -> T) -> Vec<T> {
        let mut column = vec![T::default(); self.len()];
        self.fill(field, &mut column, |slot, value| *slot = cast(value));
        column
    }

    /// Hands each point's value to its slot. The type is chosen once a row, outside the hot loop.
    fn fill<T>(&self, field: &Field, slots: &mut [T], put: impl Fn(&mut T, f64)) {
        let rows = self.data.chunks(self.row_step);
        for (slots, row) in slots.chunks_mut(self.row_bytes / self.point_step).zip(rows) {
            macro_rules! read {
                ($type:ty) => {
                    for (slot, point) in slots.iter_mut().zip(row.chunks_exact(self.point_step)) {
                        let raw = bytemuck::pod_read_unaligned(
                            &point[field.offset..][..size_of::<$type>()],
                        );
                        let value = match self.big_endian {
                            true => <$type>::from_be_bytes(raw),
                            false => <$type>::from_le_bytes(raw),
                        };
                        put(slot, value as f64);
                    }
                };
            }
            match field.datatype {
                1 => read!(i8),
                2 => read!(u8),
                3 => read!(i16),
                4 => read!(u16),
                5 => read!(i32),
                6 => read!(u32),
                FLOAT32 => read!(f32),
                8 => read!(f64),
                9 => read!(i64),
                _ => read!(u64),
            }
        }
    }
}

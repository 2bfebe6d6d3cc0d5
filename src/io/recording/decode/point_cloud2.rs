//! `sensor_msgs/PointCloud2`, of any layout and byte order.

use serde::Deserialize;

use super::dialect::Dialect;
use super::header::{Header, Text};
use crate::base::cloud::Cloud;
use crate::io::recording::Scan;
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

#[derive(Deserialize)]
#[serde(bound = "")]
pub(super) struct PointCloud2<'a, D: Dialect> {
    header: Header<D>,
    height: u32,
    width: u32,
    _delimiter: D::Delimiter,
    fields: Vec<PointField>,
    is_bigendian: u8,
    point_step: u32,
    row_step: u32,
    data: &'a [u8],
}

#[derive(Deserialize)]
struct PointField {
    name: Text,
    offset: u32,
    datatype: u8,
    _count: u32,
}

impl<D: Dialect> PointCloud2<'_, D> {
    pub fn scan(self) -> Result<Scan, String> {
        let [height, width, point_step, row_step] =
            [self.height, self.width, self.point_step, self.row_step].map(|size| size as usize);
        if height == 0 || width == 0 {
            return Ok(self.header.scan(Vec::<[f32; 3]>::new().into()));
        }
        let (data, row_bytes) = (self.data, width.saturating_mul(point_step));
        // Filters often leave `row_step` at 0, or at what it was before they dropped points.
        let row_step = match row_bytes.checked_mul(height) == Some(data.len()) {
            true => row_bytes,
            false => row_step.max(row_bytes),
        };
        let needed_bytes = row_step.saturating_mul(height - 1).saturating_add(row_bytes);
        if point_step < 3 || needed_bytes > data.len() {
            return Err(format!(
                "{height} x {width} points of {point_step} bytes do not fit its {} bytes of data",
                data.len()
            ));
        }
        let fields = Vec::from_iter(self.fields.iter().map(|field| Field {
            name: field.name.0.to_lowercase(),
            offset: field.offset as usize,
            datatype: field.datatype,
        }));
        let big_endian = self.is_bigendian != 0;
        let table = Table { data, height, row_step, row_bytes, point_step, big_endian };
        Ok(self.header.scan(table.cloud(&fields)?))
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
    fn cloud(&self, fields: &[Field]) -> Result<Cloud, String> {
        // A faulty field that is not needed does no harm.
        let usable: Vec<_> = fields.iter().filter(|field| self.holds(field)).collect();
        let find =
            |role| find_field(usable.iter().map(|field| &field.name), role).map(|i| usable[i]);
        let [Some(x), Some(y), Some(z)] = [Role::X, Role::Y, Role::Z].map(find) else {
            let names: Vec<_> = usable.iter().take(20).map(|field| &field.name).collect();
            return Err(format!("it lacks one of x, y and z among its fields {names:?}"));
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

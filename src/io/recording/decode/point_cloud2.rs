//! `sensor_msgs/PointCloud2`, of any layout and byte order.

use serde::Deserialize;

use super::dialect::Dialect;
use super::header::{Header, Text};
use crate::base::cloud::Cloud;
use crate::io::recording::{Scan, TimeField};
use crate::io::{Role, Type, find_field, unknown_field};

/// Each `PointField` datatype from 1 on.
const TYPES: [Type; 10] = [
    Type::I8,
    Type::U8,
    Type::I16,
    Type::U16,
    Type::I32,
    Type::U32,
    Type::F32,
    Type::F64,
    Type::I64,
    Type::U64,
];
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
    count: u32,
}

impl<D: Dialect> PointCloud2<'_, D> {
    pub fn scan(self, time_field: &TimeField) -> Result<Scan, String> {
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
        let fields = Vec::from_iter(self.fields.iter().filter_map(|field| {
            Some(Field {
                name: field.name.0.to_lowercase(),
                offset: field.offset as usize,
                kind: *TYPES.get(usize::from(field.datatype).wrapping_sub(1))?,
                // Many drivers leave it at 0.
                count: field.count.max(1) as usize,
            })
        }));
        let big_endian = self.is_bigendian != 0;
        let table = Table { data, height, row_step, row_bytes, point_step, big_endian };
        Ok(self.header.scan(table.cloud(&fields, time_field)?))
    }
}

struct Field {
    name: String,
    offset: usize,
    kind: Type,
    count: usize,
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
    fn cloud(&self, fields: &[Field], time_field: &TimeField) -> Result<Cloud, String> {
        // A faulty field that is not needed does no harm.
        let usable: Vec<_> = fields.iter().filter(|field| self.holds(field)).collect();
        let find =
            |role| find_field(usable.iter().map(|field| &field.name), role).map(|i| usable[i]);
        let [Some(x), Some(y), Some(z)] = [Role::X, Role::Y, Role::Z].map(find) else {
            let names: Vec<_> = usable.iter().take(20).map(|field| &field.name).collect();
            return Err(format!("it lacks one of x, y and z among its fields {names:?}"));
        };
        let is_packed = [y.offset, z.offset] == [x.offset + 4, x.offset + 8]
            && self.big_endian == cfg!(target_endian = "big");
        let mut cloud = match [x, y, z].iter().all(|field| field.kind == Type::F32) {
            true if is_packed => Cloud::from(self.packed_xyz(x.offset)),
            true => Cloud::from(self.xyz([x, y, z], |value| value as f32)),
            false => Cloud::from(self.xyz([x, y, z], |value| value)),
        };
        cloud.intensity =
            find(Role::Intensity).map(|field| self.column(field, |value| value as f32));
        let joined = |field: &&Field| {
            let (name, kind) = (field.name.clone(), field.kind.joined(field.count)?);
            Some(Field { name, kind, count: 1, ..**field }).filter(|field| self.holds(field))
        };
        let (numbers, declared) =
            (Vec::from_iter(usable.iter().filter_map(joined)), time_field.name.as_deref());
        let names = Vec::from_iter(numbers.iter().map(|field| field.name.clone()));
        match (find_field(&names, Role::Time(declared)), declared) {
            (Some(index), _) => {
                cloud.raw_times = Some(self.column(&numbers[index], |value| value));
                cloud.time_unit_s = time_field.unit_s;
            }
            (None, Some(declared)) => return Err(unknown_field(declared, &names)),
            (None, None) => cloud.raw_times = self.split_time(&numbers),
        }
        Ok(cloud)
    }

    /// Whether a point holds the field's first value.
    fn holds(&self, field: &Field) -> bool {
        field.offset.saturating_add(field.kind.bytes()) <= self.point_step
    }

    /// Seconds from a pair of fields such as `time_sec` and `time_nsec`.
    fn split_time(&self, fields: &[Field]) -> Option<Vec<f64>> {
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

    /// Three floats side by side, as nearly every driver has them, in one pass.
    fn packed_xyz(&self, offset: usize) -> Vec<[f32; 3]> {
        let mut points = Vec::with_capacity(self.len());
        for row in self.data.chunks(self.row_step).take(self.height) {
            let read =
                |point: &[u8]| bytemuck::pod_read_unaligned::<[f32; 3]>(&point[offset..][..12]);
            points.extend(row[..self.row_bytes].chunks_exact(self.point_step).map(read));
        }
        points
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
                ($($kind:ident)*) => {
                    match field.kind {
                        $(Type::$kind => for (slot, point) in slots.iter_mut().zip(row.chunks_exact(self.point_step)) {
                            put(slot, Type::$kind.decode(&point[field.offset..], self.big_endian));
                        })*
                    }
                };
            }
            read!(I8 U8 I16 U16 I32 U32 I64 U64 F32 F64 Word);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_floats_are_read_from_padded_rows_in_either_byte_order() {
        let points = [[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0], [10.0, 11.0, 12.0]];
        let fields = [("x", 1), ("y", 5), ("z", 9)].map(|(name, offset)| Field {
            name: name.into(),
            offset,
            kind: Type::F32,
            count: 1,
        });
        for big_endian in [false, true] {
            let bytes = if big_endian { f32::to_be_bytes } else { f32::to_le_bytes };
            // The padding, and what follows the last row, could each hold another point.
            let mut data = [0xff; 3 * 40];
            for (point, start) in points.iter().zip([1, 14, 41, 54]) {
                data[start..][..12].copy_from_slice(point.map(bytes).as_flattened());
            }
            let (data, row_step, row_bytes) = (&data[..], 40, 26);
            let table = Table { data, height: 2, row_step, row_bytes, point_step: 13, big_endian };
            let cloud = table.cloud(&fields, &TimeField::default()).unwrap();
            assert_eq!(cloud, Cloud::from(points.to_vec()));
        }
    }
}

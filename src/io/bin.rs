//! Headerless rows of floats: KITTI's x y z intensity, and nuScenes' x y z intensity ring.

use super::chunk::Opened;
use super::fields::{Columns, Type};
use super::records::{RecordLayout, Records};
use super::source::{LOOK_AHEAD_BYTES, Source};
use crate::base::error::Result;

const WIDTHS: [usize; 4] = [4, 5, 3, 6];
/// Enough floats to tell the width from, and few enough to cost a scan next to nothing.
const JUDGED_FLOATS: std::ops::Range<usize> = 200..4000;
/// How much better another width must fit than the one that the name suggests.
const CLEARLY: f32 = 0.9;

pub(super) fn open(source: &mut Source) -> Result<Opened> {
    let name = source.path().to_string_lossy().to_ascii_lowercase();
    let bytes = source.remaining();
    let head = source.peek(LOOK_AHEAD_BYTES)?.as_chunks().0.iter();
    let values: Vec<_> = head.map(|&raw| f32::from_le_bytes(raw)).collect();
    let width = find_width(&values, if name.ends_with(".pcd.bin") { 5 } else { 4 }, bytes);
    let stride = 4 * width;

    let coordinates = values.chunks(width).flat_map(|row| row.iter().take(3));
    let odd = coordinates.filter(|value| value.is_finite() && **value != 0.0);
    let odd = odd.filter(|value| !(1e-18..1e8).contains(&value.abs())).count();
    if odd * 20 > values.len() {
        return Err(source.error(
            "it has no header, and is not rows of 32-bit floats as KITTI's and nuScenes' are; \
             save it as PCD, PLY, LAS or text",
        ));
    }
    if let Some(bytes) = bytes.filter(|bytes| bytes % stride as u64 != 0) {
        return Err(source.cut_short(format!("{bytes} bytes are not whole rows of {width} floats")));
    }

    let (format, fields) = match width {
        4 => ("KITTI .bin", "x y z intensity"),
        5 => ("nuScenes .bin", "x y z intensity ring"),
        3 => (".bin of 3 floats", "x y z"),
        _ => (".bin of 6 floats", "x y z 4 5 6"),
    };
    let fields: Vec<_> = fields.split(' ').map(str::to_owned).collect();
    let columns = Columns::by_name(&fields, None).map_err(|problem| source.error(problem))?;
    let slots = columns.map(|column| (Type::F32, 4 * column));
    let rows = bytes.map(|bytes| bytes / stride as u64);
    Ok(Opened {
        format: format.into(),
        fields,
        declared_rows: rows,
        unit: None,
        viewpoint_m: None,
        declares_floats: true,
        decoder: Box::new(Records::new(
            source,
            RecordLayout { slots, stride, big_endian: false },
            rows,
        )?),
    })
}

/// The floats in a row. The length cannot tell, as 80 bytes are 4 rows or 5. But values that lie
/// one row apart are of one kind, so they differ less than those at any other distance.
fn find_width(values: &[f32], named: usize, bytes: Option<u64>) -> usize {
    let values = &values[..values.len().min(JUDGED_FLOATS.end)];
    let widths = std::iter::once(named).chain(WIDTHS);
    if values.len() < JUDGED_FLOATS.start {
        let divides = |width: &usize| {
            bytes.unwrap_or(4 * values.len() as u64).is_multiple_of(4 * *width as u64)
        };
        return widths.take(3).find(divides).unwrap_or(named);
    }
    let roughness = |width: usize| {
        let steps = values.iter().zip(&values[width..]).map(|(a, b)| match (a - b).abs() {
            step if step.is_finite() => step.min(1e3).sqrt(),
            _ => f32::from(a.to_bits() != b.to_bits()),
        });
        steps.sum::<f32>() / (values.len() - width) as f32
    };
    let judged = widths.map(|width| (width, roughness(width)));
    judged
        .reduce(|best, other| if other.1 < CLEARLY * best.1 { other } else { best })
        .map_or(named, |best| best.0)
}

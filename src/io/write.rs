//! Writing PCD and PLY.

use std::io::{self, Write};
use std::path::Path;

use super::AtomicFile;
use super::detect::extension;
use super::diagnostics::Warning;
use super::text::rows::FLOAT_TEXT_LIMIT_M;
use crate::base::cloud::Cloud;
use crate::base::error::{Error, Result};

/// Coordinates are written as doubles if a float would move one by more than this.
const MAX_ROUNDING_M: f64 = 0.0005;
/// LZF blocks can be joined, which keeps each within what the library can index.
const LZF_BLOCK_BYTES: usize = 1 << 20;

/// How a PCD file stores its points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PcdEncoding {
    /// Text.
    Ascii,
    /// Packed records: the fastest to read.
    #[default]
    Binary,
    /// LZF, for up to 4 GiB of points.
    BinaryCompressed,
}

/// Writes binary PCD or PLY, as the extension says, with the cloud's intensities and times.
///
/// Coordinates are floats, which every tool reads, unless that would move one by over 0.5 mm.
/// A failed write leaves the old file whole.
pub fn write_cloud(path: impl AsRef<Path>, cloud: &Cloud) -> Result<()> {
    let path = path.as_ref();
    if !is_ply(path)? {
        return write_pcd(path, cloud, PcdEncoding::Binary);
    }
    let (columns, rows) = (columns(cloud), cloud.points().len());
    write_file(path, |out| {
        writeln!(out, "ply\nformat binary_little_endian 1.0\nelement vertex {rows}")?;
        for column in &columns {
            let kind = if column.is_double { "double" } else { "float" };
            writeln!(out, "property {kind} {}", column.name)?;
        }
        writeln!(out, "end_header")?;
        write_records(out, &columns, rows)
    })
}

/// What the user should know of the file that [`write_cloud`] makes of this cloud at this path.
pub fn write_warnings(path: impl AsRef<Path>, cloud: &Cloud) -> Vec<Warning> {
    let is_pcd = matches!(is_ply(path.as_ref()), Ok(false));
    Vec::from_iter((is_pcd && needs_doubles(cloud)).then_some(Warning::PcdOfDoubles))
}

/// Fails if [`write_cloud`] would refuse `path`, so that a caller can learn it before long work.
pub fn check_output_path(path: impl AsRef<Path>) -> Result<()> {
    is_ply(path.as_ref()).and_then(|_| AtomicFile::check(path))
}

/// Writes PCD in a chosen encoding, whatever the extension; otherwise as [`write_cloud`].
pub fn write_pcd(path: impl AsRef<Path>, cloud: &Cloud, encoding: PcdEncoding) -> Result<()> {
    let (path, columns, rows) = (path.as_ref(), columns(cloud), cloud.points().len());
    let (data, block) = match encoding {
        PcdEncoding::Ascii => ("ascii", Vec::new()),
        PcdEncoding::Binary => ("binary", Vec::new()),
        PcdEncoding::BinaryCompressed => {
            let too_large =
                || Error::format(path, "compressed PCD holds 4 GiB; write it as binary");
            ("binary_compressed", compress(&columns, rows).ok_or_else(too_large)?)
        }
    };
    let list =
        |word: fn(&Column) -> &'static str| columns.iter().map(word).collect::<Vec<_>>().join(" ");
    write_file(path, |out| {
        writeln!(out, "# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7")?;
        writeln!(out, "FIELDS {}", list(|column| column.name))?;
        writeln!(out, "SIZE {}", list(|column| if column.is_double { "8" } else { "4" }))?;
        writeln!(out, "TYPE {}\nCOUNT {}", list(|_| "F"), list(|_| "1"))?;
        let [x, y, z] = cloud.viewpoint_m().unwrap_or_default();
        writeln!(out, "WIDTH {rows}\nHEIGHT 1\nVIEWPOINT {x} {y} {z} 1 0 0 0")?;
        writeln!(out, "POINTS {rows}\nDATA {data}")?;
        match encoding {
            PcdEncoding::Ascii => write_lines(out, &columns, rows),
            PcdEncoding::Binary => write_records(out, &columns, rows),
            PcdEncoding::BinaryCompressed => out.write_all(&block),
        }
    })
}

fn is_ply(path: &Path) -> Result<bool> {
    match extension(path).as_str() {
        "ply" => Ok(true),
        "pcd" => Ok(false),
        _ => Err(Error::format(
            path,
            "clouds are written as PCD or PLY; end the name in .pcd or .ply",
        )),
    }
}

fn write_file(path: &Path, write: impl FnOnce(&mut AtomicFile) -> io::Result<()>) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    write(&mut file).map_err(|error| Error::io(path, error))?;
    file.commit()
}

struct Column<'a> {
    name: &'static str,
    is_double: bool,
    value: Box<dyn Fn(usize) -> f64 + 'a>,
}

impl Column<'_> {
    fn push_bytes(&self, row: usize, bytes: &mut Vec<u8>) {
        match self.is_double {
            true => bytes.extend((self.value)(row).to_le_bytes()),
            false => bytes.extend(((self.value)(row) as f32).to_le_bytes()),
        }
    }
}

fn rounding(value: f64) -> f64 {
    (f64::from(value as f32) - value).abs()
}

fn needs_doubles(cloud: &Cloud) -> bool {
    cloud.points().iter().flatten().any(|value| rounding(value) > MAX_ROUNDING_M)
}

fn columns(cloud: &Cloud) -> Vec<Column<'_>> {
    let (points, is_double) = (cloud.points(), needs_doubles(cloud));
    let mut columns = Vec::new();
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        columns.push(Column { name, is_double, value: Box::new(move |row| points.at(row)[axis]) });
    }
    if let Some(intensity) = cloud.intensity() {
        let value = Box::new(|row: usize| intensity[row].into());
        columns.push(Column { name: "intensity", is_double: false, value });
    }
    if let Some(times) = cloud.raw_times() {
        let is_double = times.iter().any(|&time| rounding(time) > 0.0);
        columns.push(Column { name: "time", is_double, value: Box::new(|row| times[row]) });
    }
    columns
}

fn write_records(out: &mut impl Write, columns: &[Column], rows: usize) -> io::Result<()> {
    let mut record = Vec::new();
    (0..rows).try_for_each(|row| {
        record.clear();
        columns.iter().for_each(|column| column.push_bytes(row, &mut record));
        out.write_all(&record)
    })
}

fn write_lines(out: &mut impl Write, columns: &[Column], rows: usize) -> io::Result<()> {
    for row in 0..rows {
        for (index, column) in columns.iter().enumerate() {
            let end = if index + 1 == columns.len() { '\n' } else { ' ' };
            match (column.value)(row) {
                value if value.is_nan() => write!(out, "nan{end}"),
                // The reader keeps every digit of a large float, and of a time.
                value if column.is_double || column.name == "time" => write!(out, "{value}{end}"),
                value if value.abs() < FLOAT_TEXT_LIMIT_M => write!(out, "{}{end}", value as f32),
                value => write!(out, "{}{end}", f64::from(value as f32)),
            }?;
        }
    }
    Ok(())
}

/// The two sizes and the block, if the sizes fit their 32 bits.
fn compress(columns: &[Column], rows: usize) -> Option<Vec<u8>> {
    let (mut block, mut plain, mut plain_bytes) = (vec![0; 8], Vec::new(), 0u32);
    for column in columns {
        for row in 0..rows {
            column.push_bytes(row, &mut plain);
            if plain.len() < LZF_BLOCK_BYTES && row + 1 < rows {
                continue;
            }
            match lzf::compress(&plain) {
                Ok(packed) => block.extend(packed),
                // It would grow: store runs of literals.
                Err(_) => plain.chunks(32).for_each(|run| {
                    block.push(run.len() as u8 - 1);
                    block.extend(run);
                }),
            }
            plain_bytes = plain_bytes.checked_add(plain.len() as u32)?;
            plain.clear();
        }
    }
    let packed_bytes = u32::try_from(block.len() - 8).ok()?;
    block[..4].copy_from_slice(&packed_bytes.to_le_bytes());
    block[4..8].copy_from_slice(&plain_bytes.to_le_bytes());
    Some(block)
}

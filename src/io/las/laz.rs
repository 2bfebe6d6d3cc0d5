//! LAZ's compressed points, with every size checked before `laz` allocates by it.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use laz::laszip::ChunkTable;
use laz::{LasZipDecompressor, LazDecompressor, LazItemType, LazVlr, ParLasZipDecompressor};

use super::Input;
use crate::base::threads::Threads;
use crate::io::records::MAX_CHUNK_BYTES;

/// Each byte of a record costs the decoder kilobytes of tables.
const MAX_STRIDE: u64 = 2048;

/// Reads as whole, unpacked records.
pub(super) struct Unpacker {
    decompressor: Box<dyn LazDecompressor + Send>,
    /// The parallel decompressor would otherwise take rayon's global pool.
    threads: Threads,
}

impl Read for Unpacker {
    fn read(&mut self, records: &mut [u8]) -> io::Result<usize> {
        let mut unpack = || self.decompressor.decompress_many(records);
        // LAZ has no checksum, and some damage makes the decoder index out of its tables.
        let unpacked = catch_unwind(AssertUnwindSafe(|| match self.threads.pool() {
            Some(pool) => pool.install(unpack),
            None => unpack(),
        }));
        match unpacked {
            Ok(Ok(())) => Ok(records.len()),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

/// `input` is at the start of `extent`, which runs from the points to the end of the file.
pub(super) fn open(
    mut input: Input,
    record: &[u8],
    extent: Range<u64>,
    rows: u64,
    stride: u64,
    threads: Option<&Threads>,
) -> Result<Unpacker, &'static str> {
    let vlr = LazVlr::read_from(record).map_err(|_| "no valid LASzip record")?;
    let is_chunked = !record.starts_with(&[1, 0]);
    let layers = layer_count(&vlr, stride).filter(|&layers| is_chunked || layers == 0);
    let layers = layers.ok_or("its LASzip record does not describe its points")?;
    let opened = catch_unwind(AssertUnwindSafe(move || {
        let mut is_parallel = false;
        if is_chunked {
            let table = checked_table(&mut input, &vlr, &extent, rows, layers)?;
            // The parallel decoder unpacks whole chunks.
            let limit = MAX_CHUNK_BYTES as u64 / stride;
            is_parallel = table.len() > 1 && table.as_ref().iter().all(|c| c.point_count <= limit);
            input.seek(SeekFrom::Start(extent.start)).ok()?;
        }
        let start = || threads.cloned().or_else(|| Threads::new(None).ok());
        let threads = is_parallel.then(start).flatten().filter(|threads| threads.pool().is_some());
        let decompressor: Box<dyn LazDecompressor + Send> = match threads {
            Some(_) => Box::new(ParLasZipDecompressor::new(input, vlr).ok()?),
            None => Box::new(LasZipDecompressor::new(input, vlr).ok()?),
        };
        Some(Unpacker { decompressor, threads: threads.unwrap_or(Threads::ALONE) })
    }));
    opened.ok().flatten().ok_or("its chunk table is missing, or does not match its points")
}

/// How many separately sized layers a chunk has, if the items make up a record of `stride` bytes.
fn layer_count(vlr: &LazVlr, stride: u64) -> Option<u64> {
    let (mut bytes, mut layers) = (0, 0);
    for item in vlr.items() {
        let (size, item_layers) = match item.item_type() {
            LazItemType::Byte(size) => (size, 0),
            LazItemType::Point10 => (20, 0),
            LazItemType::GpsTime => (8, 0),
            LazItemType::RGB12 => (6, 0),
            LazItemType::WavePacket13 => (29, 0),
            LazItemType::Point14 => (30, 9),
            LazItemType::RGB14 => (6, 1),
            LazItemType::RGBNIR14 => (8, 2),
            LazItemType::WavePacket14 => (29, 1),
            LazItemType::Byte14(size) => (size, size),
        };
        if size != item.size() || size == 0 {
            return None;
        }
        bytes += u64::from(size);
        layers += u64::from(item_layers);
    }
    (bytes == stride && stride <= MAX_STRIDE && vlr.chunk_size() > 0).then_some(layers)
}

fn integer_at<const N: usize>(input: &mut Input, at: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    input.seek(SeekFrom::Start(at)).and_then(|_| input.read_exact(&mut bytes[..N])).ok()?;
    Some(u64::from_le_bytes(bytes))
}

/// The chunk table, if it and every layer lie within the file and hold `rows` points.
fn checked_table(
    input: &mut Input,
    vlr: &LazVlr,
    extent: &Range<u64>,
    rows: u64,
    layers: u64,
) -> Option<ChunkTable> {
    let mut table_start = integer_at::<8>(input, extent.start)?;
    // A writer that could not seek put the offset at the end.
    if table_start as i64 <= extent.start as i64 {
        table_start = integer_at::<8>(input, extent.end.checked_sub(8)?)?;
    }
    let mut chunk_start = extent.start + 8;
    let bytes = table_start.checked_sub(chunk_start).filter(|_| table_start < extent.end)?;
    // Every chunk starts with one point as it is.
    let stride = vlr.items_size();
    if integer_at::<4>(input, table_start + 4)? > bytes / stride + 1 {
        return None;
    }
    input.seek(SeekFrom::Start(extent.start)).ok()?;
    let table = ChunkTable::read_from(&mut *input, vlr).ok()?;

    let mut capacity = 0u64;
    for chunk in table.as_ref() {
        let end = chunk_start.checked_add(chunk.byte_count).filter(|&end| end <= table_start)?;
        if layers > 0 && capacity < rows {
            let sizes = chunk_start + stride + 4;
            let size = |layer| integer_at::<4>(input, sizes + 4 * layer);
            let layer_bytes = (0..layers).map(size).sum::<Option<u64>>()?;
            if chunk.point_count == 0 || sizes + 4 * layers + layer_bytes != end {
                return None;
            }
        }
        capacity = capacity.checked_add(chunk.point_count)?;
        chunk_start = end;
    }
    (capacity >= rows).then_some(table)
}

//! The records of an MCAP file: an opcode, a length, then fields in a fixed order.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use super::Channel;
use super::records::{BagChunk, FileLayout, Head, RecordCodec, Records};
use super::wire::{Wire, damaged};

pub(super) const MAGIC: &[u8] = b"\x89MCAP0\r\n";

const FOOTER: u8 = 0x02;
const SCHEMA: u8 = 0x03;
const CHANNEL: u8 = 0x04;
const MESSAGE: u8 = 0x05;
const CHUNK: u8 = 0x06;
const MESSAGE_INDEX: u8 = 0x07;
const STATISTICS: u8 = 0x0b;
const DATA_END: u8 = 0x0f;
/// The footer record and the closing magic.
const TAIL_BYTES: i64 = 9 + 20 + 8;
const INDEX_ENTRY_BYTES: u64 = 16;

pub(super) fn open(mut file: File) -> io::Result<Records> {
    let tail = summary_range(&mut file).ok();
    let layout = FileLayout {
        first_record: MAGIC.len() as u64,
        is_closed: tail.is_some(),
        summary: tail.filter(|range| range.start > 0).map(|range| (range, 0)),
    };
    Records::new(file, Box::<Mcap>::default(), layout)
}

fn summary_range(file: &mut File) -> io::Result<std::ops::Range<u64>> {
    let footer = file.seek(SeekFrom::End(-TAIL_BYTES))?;
    let tail = file.exactly(TAIL_BYTES as u64)?;
    if tail[0] != FOOTER || !tail.ends_with(MAGIC) {
        return Err(damaged("it has no footer"));
    }
    Ok((&tail[9..]).u64()?..footer)
}

fn time_ns(input: &mut dyn Read) -> io::Result<i64> {
    Ok(input.u64()?.try_into().unwrap_or(i64::MAX))
}

#[derive(Default)]
struct Mcap {
    /// A schema comes before the channels that use it.
    type_names: HashMap<u16, String>,
}

impl RecordCodec for Mcap {
    fn head(&mut self, input: &mut dyn Read) -> io::Result<(Head, u64)> {
        let ([opcode], length) = (input.array()?, input.u64()?);
        let mut body = input.take(length);
        let head = match opcode {
            0 => return Err(damaged("a record has no kind")),
            FOOTER | DATA_END => Head::End,
            SCHEMA => {
                self.type_names.insert(body.u16()?, body.text()?);
                Head::Other
            }
            CHANNEL => {
                let (id, type_name) = (body.u16()?, self.type_names.get(&body.u16()?));
                let (topic, encoding) = (body.text()?, body.text()?);
                let type_name = type_name.cloned().unwrap_or_default();
                Head::Channel(id.into(), Channel { topic, type_name, encoding, messages: 0 })
            }
            MESSAGE => {
                let channel = body.u16()?.into();
                let (_sequence, log_ns, _published) =
                    (body.u32()?, time_ns(&mut body)?, body.u64()?);
                Head::Message { channel, log_ns }
            }
            CHUNK => {
                let _times: [u8; 16] = body.array()?;
                let (unpacked_bytes, crc, compression) = (body.u64()?, body.u32()?, body.text()?);
                let packed_bytes = body.u64()?.min(body.limit());
                Head::Chunk(BagChunk { compression, packed_bytes, unpacked_bytes, crc })
            }
            MESSAGE_INDEX => {
                let (channel, listed_bytes) = (body.u16()?.into(), u64::from(body.u32()?));
                let messages = listed_bytes.min(body.limit()) / INDEX_ENTRY_BYTES;
                Head::Index { channel, messages }
            }
            STATISTICS => {
                let _totals_and_times: [u8; 42] = body.array()?;
                let counts = body.counted()?;
                let pairs = counts.chunks_exact(10).map(|mut p| Ok((p.u16()?.into(), p.u64()?)));
                Head::Counts(pairs.collect::<io::Result<_>>()?)
            }
            _ => Head::Other,
        };
        Ok((head, body.limit()))
    }

    fn index_entry(&self, input: &mut dyn Read) -> io::Result<i64> {
        let (log_ns, _offset) = (time_ns(input)?, input.u64()?);
        Ok(log_ns)
    }
}

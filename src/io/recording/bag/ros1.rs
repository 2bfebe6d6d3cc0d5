//! The records of a ROS 1 bag, format 2.0: `name=value` fields, then a body.

use std::fs::File;
use std::io::{self, Read, Seek};

use super::Channel;
use super::records::{BagChunk, FileLayout, Head, RecordCodec, Records};
use super::wire::{Wire, damaged};

pub(super) const MAGIC: &[u8] = b"#ROSBAG V2.0\n";

const MESSAGE: u8 = 2;
const BAG_HEADER: u8 = 3;
const INDEX: u8 = 4;
const CHUNK: u8 = 5;
const CHUNK_INFO: u8 = 6;
const CONNECTION: u8 = 7;
const INDEX_ENTRY_BYTES: u64 = 12;

pub(super) fn open(mut file: File) -> io::Result<Records> {
    file.seek(io::SeekFrom::Start(MAGIC.len() as u64))?;
    let header = Fields(file.counted()?);
    if header.get("encryptor").is_ok_and(|name| !name.ends_with(b"NoEncryptor")) {
        return Err(damaged("it is encrypted; run `rosbag decrypt` on it"));
    }
    let (index, file_bytes) = (header.get("index_pos")?.u64()?, file.metadata()?.len());
    let promised =
        header.get("conn_count")?.u32()?.saturating_add(header.get("chunk_count")?.u32()?);
    let layout = FileLayout {
        first_record: u64::from(file.u32()?) + file.stream_position()?,
        summary: (index > 0).then_some((index..file_bytes, promised as usize)),
        // A closed bag's index is read instead of the chunks, unless there are none.
        is_closed: index > 0 && promised == header.get("conn_count")?.u32()?,
    };
    Records::new(file, Box::new(Ros1), layout)
}

struct Fields(Vec<u8>);

impl Fields {
    fn get(&self, name: &str) -> io::Result<&[u8]> {
        let mut rest = self.0.as_slice();
        while let Ok(length) = rest.u32()
            && let Some(field) = rest.split_off(..length as usize)
        {
            if let Some([b'=', value @ ..]) = field.strip_prefix(name.as_bytes()) {
                return Ok(value);
            }
        }
        Err(damaged(format!("a record has no {name} field; copy the bag again")))
    }

    fn text(&self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(self.get(name)?).into_owned())
    }
}

fn time_ns(input: &mut dyn Read) -> io::Result<i64> {
    Ok(i64::from(input.u32()?) * 1_000_000_000 + i64::from(input.u32()?))
}

struct Ros1;

impl RecordCodec for Ros1 {
    fn head(&mut self, input: &mut dyn Read) -> io::Result<(Head, u64)> {
        let fields = Fields(input.counted()?);
        let [op] = fields.get("op")?.array()?;
        if op == CONNECTION {
            let channel = Channel {
                topic: fields.text("topic")?,
                type_name: Fields(input.counted()?).text("type")?,
                encoding: "ros1".into(),
                messages: 0,
            };
            return Ok((Head::Channel(fields.get("conn")?.u32()?, channel), 0));
        }
        if op == CHUNK_INFO {
            let body = input.counted()?;
            let pairs = body.chunks_exact(8).map(|mut pair| Ok((pair.u32()?, pair.u32()?.into())));
            return Ok((Head::Counts(pairs.collect::<io::Result<_>>()?), 0));
        }
        let mut body_bytes = u64::from(input.u32()?);
        let head = match op {
            MESSAGE => Head::Message {
                channel: fields.get("conn")?.u32()?,
                log_ns: fields.get("time").and_then(|mut time| time_ns(&mut time)).unwrap_or(0),
            },
            INDEX => Head::Index {
                channel: fields.get("conn")?.u32()?,
                messages: body_bytes / INDEX_ENTRY_BYTES,
            },
            CHUNK => {
                let mut unpacked_bytes = fields.get("size")?.u32()?.into();
                let compression = fields.text("compression")?;
                // A recorder that died left its last chunk's sizes at 0. Plain records then read
                // as if they were in no chunk; packed ones run to the end of the file.
                if body_bytes == 0 && compression != "none" {
                    (body_bytes, unpacked_bytes) = (u64::MAX, u64::MAX);
                }
                Head::Chunk(BagChunk {
                    compression,
                    packed_bytes: body_bytes,
                    unpacked_bytes,
                    crc: 0,
                })
            }
            BAG_HEADER => Head::Other,
            _ => return Err(damaged(format!("a record is of the unknown kind {op}"))),
        };
        Ok((head, body_bytes))
    }

    fn index_entry(&self, input: &mut dyn Read) -> io::Result<i64> {
        let (log_ns, _offset) = (time_ns(input)?, input.u32()?);
        Ok(log_ns)
    }
}

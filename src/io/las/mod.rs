//! LAS and LAZ. `las` parses the header and `laz` unpacks; both allocate whatever a file claims,
//! so the records that lie around the points are walked here, within the file's length.

mod epsg;
mod laz;
mod unit;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use las::point::Format;
use las::raw::Header;

use super::chunk::{Chunk, Decoder, Opened};
use super::fields::{Columns, Type};
use super::records::RecordLayout;
use super::source::Source;
use crate::base::error::{Error, Result};

/// No record that we use is longer.
const MAX_RECORD_BYTES: u64 = 1 << 16;
const GEO_KEYS: (&str, u16) = ("LASF_Projection", 34735);
const WKT: (&str, u16) = ("LASF_Projection", 2112);
const LASZIP: (&str, u16) = ("laszip encoded", 22204);

type Input = BufReader<File>;

/// The variable-length records that we use.
#[derive(Default)]
struct Records {
    geo_keys: Vec<u8>,
    wkt: Vec<u8>,
    laszip: Vec<u8>,
}

impl Records {
    /// Whoever needs one that is missing says so.
    fn of(header: &Header, input: &mut Input) -> Self {
        let mut records = Self::default();
        let count = header.number_of_variable_length_records;
        let _ = records.read(input, header.header_size.into(), count, false);
        if let Some(evlr) = header.evlr {
            let _ = records.read(input, evlr.start_of_first_evlr, evlr.number_of_evlrs, true);
        }
        records
    }

    fn read(
        &mut self,
        input: &mut Input,
        start: u64,
        count: u32,
        extended: bool,
    ) -> io::Result<()> {
        input.seek(SeekFrom::Start(start))?;
        let (length_type, header_bytes) = if extended { (Type::U64, 60) } else { (Type::U16, 54) };
        for _ in 0..count {
            let header = &mut [0; 60][..header_bytes];
            input.read_exact(header)?;
            let user = String::from_utf8_lossy(&header[2..18]);
            let id = Type::U16.decode(&header[18..], false) as u16;
            let length = length_type.decode(&header[20..], false) as u64;
            let mut data = Vec::new();
            let read = input.take(length.min(MAX_RECORD_BYTES)).read_to_end(&mut data)?;
            input.seek_relative((length - read as u64).min(1 << 60) as i64)?;
            match (user.split('\0').next().unwrap_or_default(), id) {
                GEO_KEYS => self.geo_keys = data,
                WKT => self.wkt = data,
                LASZIP => self.laszip = data,
                _ => {}
            }
        }
        Ok(())
    }
}

fn damaged(source: &Source, detail: impl std::fmt::Display) -> Error {
    source.error(format!("the file is damaged or cut short: {detail}; copy or export it again"))
}

/// The code of the file's projected coordinate system, if it is a LAS file that states one.
pub(super) fn epsg_code(path: &Path) -> Result<Option<u32>> {
    let mut input = BufReader::new(File::open(path).map_err(|error| Error::io(path, error))?);
    let Ok(header) = Header::read_from(&mut input) else { return Ok(None) };
    let records = Records::of(&header, &mut input);
    let from_wkt = epsg::from_wkt(&String::from_utf8_lossy(&records.wkt));
    Ok(from_wkt.or_else(|| epsg::from_geo_keys(&records.geo_keys)))
}

pub(super) fn open(source: &mut Source) -> Result<Opened> {
    let (file, extent) = source.take_seekable()?;
    let mut input = BufReader::new(file);
    input.rewind().map_err(|error| Error::io(source.path(), error))?;
    let header =
        Header::read_from(&mut input).map_err(|_| damaged(source, "no whole LAS header"))?;
    let (id, stride) = (header.point_data_record_format, header.point_data_record_length);
    let format = Format::new(id & 0x3f).ok().filter(|format| format.len() <= stride);
    let format =
        format.ok_or_else(|| damaged(source, format!("point format {id} in {stride} bytes")))?;
    let scale = [header.x_scale_factor, header.y_scale_factor, header.z_scale_factor];
    let offset = [header.x_offset, header.y_offset, header.z_offset];
    if !scale.iter().all(|scale| scale.is_normal()) || !offset.iter().all(|at| at.is_finite()) {
        return Err(damaged(source, "its scales or offsets are not usable"));
    }
    let rows = match header.large_file.map(|large| large.number_of_point_records) {
        Some(rows @ 1..) => rows,
        _ => header.number_of_point_records.into(),
    };

    let records = Records::of(&header, &mut input);

    let start = u64::from(header.offset_to_point_data);
    let bytes = extent.end.saturating_sub(start);
    let is_compressed = id & 0xc0 != 0;
    if start < u64::from(header.header_size) {
        return Err(damaged(source, "its points start inside its header"));
    }
    if !is_compressed && rows > bytes / u64::from(stride) {
        return Err(source.cut_short(format!(
            "its header claims {rows} points of {stride} bytes, but only {bytes} bytes follow"
        )));
    }
    input.seek(SeekFrom::Start(start)).map_err(|error| Error::io(source.path(), error))?;
    let input: Box<dyn Read + Send> = if is_compressed && rows > 0 {
        let opened = laz::open(input, &records.laszip, start..extent.end, rows, stride.into());
        Box::new(opened.map_err(|problem| damaged(source, problem))?)
    } else {
        Box::new(input)
    };

    let slots = Columns {
        xyz: [0, 4, 8].map(|at| (Type::I32, at)),
        intensity: Some((Type::U16, 12)),
        time: format.has_gps_time.then_some((Type::F64, if format.is_extended { 22 } else { 20 })),
    };
    let layout = RecordLayout { slots, stride: stride.into(), big_endian: false };
    let fields = [
        ("x y z intensity returns classification scan_angle user_data point_source_id", true),
        ("gps_time", format.has_gps_time),
        ("red green blue", format.has_color),
        ("nir", format.has_nir),
        ("waveform", format.has_waveform),
        ("extra_bytes", format.len() < stride),
    ];
    let fields =
        fields.iter().filter(|(_, is_there)| *is_there).flat_map(|(names, _)| names.split(' '));
    Ok(Opened {
        format: format!("{} {}", if is_compressed { "LAZ" } else { "LAS" }, header.version),
        fields: fields.map(str::to_owned).collect(),
        declared_rows: Some(rows),
        unit: unit::from_wkt(&String::from_utf8_lossy(&records.wkt))
            .or_else(|| unit::from_geo_keys(&records.geo_keys)),
        declares_floats: false,
        decoder: Box::new(Las { input, layout, scale, offset, rows_left: rows, is_compressed }),
    })
}

struct Las {
    /// The point records, unpacked.
    input: Box<dyn Read + Send>,
    layout: RecordLayout,
    scale: [f64; 3],
    offset: [f64; 3],
    rows_left: u64,
    is_compressed: bool,
}

impl Decoder for Las {
    fn decode(&mut self, source: &mut Source, max_rows: usize, chunk: &mut Chunk) -> Result<()> {
        let rows = self.layout.chunk_rows(self.rows_left, max_rows);
        chunk.records.resize(rows * self.layout.stride, 0);
        self.input.read_exact(&mut chunk.records).map_err(|error| match error.raw_os_error() {
            Some(_) => Error::io(source.path(), error),
            None => damaged(source, "its points cannot be unpacked"),
        })?;
        self.rows_left -= rows as u64;
        self.layout.unpack(rows, chunk);
        for point in &mut chunk.doubles {
            *point = [0, 1, 2].map(|axis| point[axis] * self.scale[axis] + self.offset[axis]);
        }
        Ok(())
    }

    fn unpacks_ahead(&self) -> bool {
        self.is_compressed
    }
}

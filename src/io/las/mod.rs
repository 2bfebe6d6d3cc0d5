//! LAS and LAZ. `las` parses the header and `laz` unpacks; both allocate whatever a file claims,
//! so the records that lie around the points are walked here, within the file's length.

mod laz;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use las::point::Format;
use las::raw::Header;

use super::chunk::{Chunk, Decoder, Opened};
use super::crs::Crs;
use super::fields::{Columns, Type};
use super::records::RecordLayout;
use super::source::Source;
use crate::base::cloud::LeftOut;
use crate::base::error::{Error, Result};
use crate::base::threads::Threads;

/// No record that we use is longer.
const MAX_RECORD_BYTES: u64 = 1 << 16;
const GEO_KEYS: (&str, u16) = ("LASF_Projection", 34735);
const WKT: (&str, u16) = ("LASF_Projection", 2112);
const LASZIP: (&str, u16) = ("laszip encoded", 22204);

/// The classes of low and of high noise.
const NOISE: [u8; 2] = [7, 18];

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

    fn crs(&self) -> Crs {
        Crs::from_text(&String::from_utf8_lossy(&self.wkt)).or(Crs::from_geo_keys(&self.geo_keys))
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

/// Version 1.5 adds only to the end of 1.4's header, but `las` would read it as 1.2's.
fn read_header(input: &mut Input) -> Option<Header> {
    let mut start = [0; 26];
    input.read_exact(&mut start).ok()?;
    let minor = start[25];
    start[25] = minor.min(4);
    let mut header = Header::read_from(start.chain(input)).ok()?;
    header.version.minor = minor;
    Some(header)
}

/// The code of the file's projected coordinate system, if it is a LAS file that states one.
pub(super) fn epsg_code(path: &Path) -> Result<Option<u32>> {
    let mut input = BufReader::new(File::open(path).map_err(|error| Error::io(path, error))?);
    Ok(read_header(&mut input).and_then(|header| Records::of(&header, &mut input).crs().epsg))
}

pub(super) fn open(source: &mut Source, threads: Option<&Threads>) -> Result<Opened> {
    let (file, extent) = source.take_seekable()?;
    let mut input = BufReader::new(file);
    input.rewind().map_err(|error| Error::io(source.path(), error))?;
    let header = read_header(&mut input).ok_or_else(|| source.damaged("no whole LAS header"))?;
    if header.version.major != 1 || header.version.minor > 5 {
        let version = header.version;
        return Err(source.error(format!("LAS {version} is not known; export it as 1.0 to 1.5")));
    }
    let (id, stride) = (header.point_data_record_format, header.point_data_record_length);
    let format = Format::new(id & 0x3f).ok().filter(|format| format.len() <= stride);
    let format =
        format.ok_or_else(|| source.damaged(format!("point format {id} in {stride} bytes")))?;
    let scale = [header.x_scale_factor, header.y_scale_factor, header.z_scale_factor];
    let offset = [header.x_offset, header.y_offset, header.z_offset];
    if !scale.iter().all(|scale| scale.is_normal()) || !offset.iter().all(|at| at.is_finite()) {
        return Err(source.damaged("its scales or offsets are not usable"));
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
        return Err(source.damaged("its points start inside its header"));
    }
    if !is_compressed && rows > bytes / u64::from(stride) {
        return Err(source.cut_short(format!(
            "its header claims {rows} points of {stride} bytes, but only {bytes} bytes follow"
        )));
    }
    input.seek(SeekFrom::Start(start)).map_err(|error| Error::io(source.path(), error))?;
    let input: Box<dyn Read + Send> = if is_compressed && rows > 0 {
        let opened =
            laz::open(input, &records.laszip, start..extent.end, rows, stride.into(), threads);
        Box::new(opened.map_err(|problem| source.damaged(problem))?)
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
        unit: records.crs().unit(),
        viewpoint_m: None,
        declares_floats: false,
        decoder: Box::new(Las {
            input,
            layout,
            scale,
            offset,
            rows_left: rows,
            is_compressed,
            is_extended: format.is_extended,
        }),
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
    /// Whether the point format is 6 or later.
    is_extended: bool,
}

impl Las {
    /// Moves the records that are to be used to the front, and says how many they are.
    fn keep_usable(&self, records: &mut [u8], left_out: &mut LeftOut) -> usize {
        let (stride, mut kept) = (self.layout.stride, 0);
        for start in (0..records.len()).step_by(stride) {
            let flags = records[start + 15];
            let (is_withheld, class) = match self.is_extended {
                true => (flags & 0x04 != 0, records[start + 16]),
                false => (flags & 0x80 != 0, flags & 0x1f),
            };
            if is_withheld {
                left_out.withheld += 1;
            } else if NOISE.contains(&class) {
                left_out.noise += 1;
            } else {
                if start > kept * stride {
                    records.copy_within(start..start + stride, kept * stride);
                }
                kept += 1;
            }
        }
        kept
    }
}

impl Decoder for Las {
    fn decode(&mut self, source: &mut Source, max_rows: usize, chunk: &mut Chunk) -> Result<()> {
        let mut kept = 0;
        while kept == 0 && self.rows_left > 0 {
            let rows = self.layout.chunk_rows(self.rows_left, max_rows);
            chunk.records.resize(rows * self.layout.stride, 0);
            self.input.read_exact(&mut chunk.records).map_err(|error| {
                match error.raw_os_error() {
                    Some(_) => Error::io(source.path(), error),
                    None => source.damaged("its points cannot be unpacked"),
                }
            })?;
            self.rows_left -= rows as u64;
            kept = self.keep_usable(&mut chunk.records, &mut chunk.left_out);
        }
        self.layout.unpack(kept, chunk);
        for point in &mut chunk.doubles {
            *point = [0, 1, 2].map(|axis| point[axis] * self.scale[axis] + self.offset[axis]);
        }
        Ok(())
    }

    fn unpacks_ahead(&self) -> bool {
        self.is_compressed
    }
}

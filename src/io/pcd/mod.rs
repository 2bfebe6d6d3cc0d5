//! PCL's PCD: the header, and which decoder reads what follows.

mod compressed;

use super::chunk::{Decoder, Opened};
use super::fields::{Columns, Type};
use super::quoted;
use super::records::{RecordLayout, Records};
use super::source::{MAX_TEXT_BYTES, Source};
use super::text::cells::{comment, trim};
use super::text::rows::{Span, TextRows};
use crate::base::error::Result;

const MAX_RECORD_BYTES: usize = 1 << 20;

/// A header line's keyword in capitals, and its values.
pub(super) fn split_line(line: &str) -> Option<(String, impl Iterator<Item = &str>)> {
    let content = line.split('#').next().filter(|_| comment(line).is_none())?;
    let words = trim(content).split(|c: char| c.is_whitespace() || ",;\"".contains(c));
    let mut words = words.filter(|word| !word.is_empty());
    Some((words.next()?.to_ascii_uppercase(), words))
}

#[derive(Default)]
struct Header {
    names: Vec<String>,
    sizes: Vec<u64>,
    types: Vec<String>,
    counts: Vec<u64>,
    width: Option<u64>,
    height: Option<u64>,
    points: Option<u64>,
    viewpoint_m: Option<[f64; 3]>,
    encoding: String,
}

struct Field {
    kind: Type,
    count: usize,
    is_padding: bool,
}

impl Field {
    fn bytes(&self) -> usize {
        self.kind.bytes() * self.count
    }
}

impl Header {
    fn read(source: &mut Source) -> Result<Self> {
        let (mut header, mut line) = (Self::default(), String::new());
        while source.read_line(&mut line)? {
            if source.position() > MAX_TEXT_BYTES as u64 {
                return Err(source.error("its PCD header is over 1 MiB long; export it again"));
            }
            let Some((keyword, words)) = split_line(&line) else { continue };
            let words: Vec<_> = words.map(str::to_owned).collect();
            let integers = || {
                let values: Option<Vec<u64>> = words.iter().map(|word| word.parse().ok()).collect();
                values.filter(|values| !values.is_empty()).ok_or_else(|| {
                    source.line_error(format!("{} needs whole numbers; correct it", quoted(&line)))
                })
            };
            match keyword.as_str() {
                "FIELDS" | "COLUMNS" => header.names = words,
                "SIZE" => header.sizes = integers()?,
                "TYPE" => header.types = words,
                "COUNT" => header.counts = integers()?,
                "WIDTH" => header.width = Some(integers()?[0]),
                "HEIGHT" => header.height = Some(integers()?[0]),
                "POINTS" => header.points = Some(integers()?[0]),
                // A position, and then a rotation that we have no use for.
                "VIEWPOINT" => {
                    let number = |axis| words.get(axis).and_then(|word: &String| word.parse().ok());
                    let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(number) else {
                        let problem = format!("{} needs x, y and z; correct it", quoted(&line));
                        return Err(source.line_error(problem));
                    };
                    header.viewpoint_m = Some([x, y, z]);
                }
                "DATA" => {
                    header.encoding = words.join(" ").to_ascii_lowercase();
                    return Ok(header);
                }
                _ => {}
            }
        }
        Err(source.cut_short("its PCD header has no DATA line"))
    }

    fn rows(&self) -> Result<u64, String> {
        let grid = self.width.map(|width| width.saturating_mul(self.height.unwrap_or(1)));
        match (self.points, grid) {
            (Some(points), Some(grid)) if grid != 0 && grid != points => Err(format!(
                "its header claims {points} points, but WIDTH times HEIGHT is {grid}; correct \
                 whichever is wrong"
            )),
            (Some(rows), _) | (None, Some(rows)) => Ok(rows),
            (None, None) => Err("its PCD header has no POINTS line; add one".into()),
        }
    }

    /// Early versions lack SIZE, TYPE and COUNT, and mean single floats.
    fn fields(&self) -> Result<Vec<Field>, String> {
        let lengths = [self.sizes.len(), self.types.len(), self.counts.len()];
        if lengths.iter().any(|&length| length != 0 && length != self.names.len()) {
            return Err("FIELDS, SIZE, TYPE and COUNT differ in length; correct the header".into());
        }
        let mut record_bytes = 0u64;
        let field = |(index, name): (usize, &String)| {
            let letter = self.types.get(index).map_or("F".into(), |word| word.to_ascii_uppercase());
            let size = self.sizes.get(index).copied().unwrap_or(4);
            let count = self.counts.get(index).copied().unwrap_or(1);
            let kind = match (letter.as_str(), size) {
                ("F", 4) => Type::F32,
                ("F", 8) => Type::F64,
                ("I", 1) => Type::I8,
                ("I", 2) => Type::I16,
                ("I", 4) => Type::I32,
                ("I", 8) => Type::I64,
                ("U", 1) => Type::U8,
                ("U", 2) => Type::U16,
                ("U", 4) => Type::U32,
                ("U", 8) => Type::U64,
                _ => {
                    return Err(format!(
                        "field {} has TYPE {} and SIZE {size}, which PCD does not define; correct \
                         the header",
                        quoted(name),
                        quoted(&letter)
                    ));
                }
            };
            record_bytes = record_bytes.saturating_add(size.saturating_mul(count));
            if record_bytes > MAX_RECORD_BYTES as u64 {
                return Err("its points are over 1 MiB each; check the header's COUNT".into());
            }
            Ok(Field { kind, count: count as usize, is_padding: name == "_" })
        };
        self.names.iter().enumerate().map(field).collect()
    }
}

pub(super) fn open(source: &mut Source, time_name: Option<&str>) -> Result<Opened> {
    let header = Header::read(source)?;
    let mut fields = header.fields().map_err(|problem| source.error(problem))?;
    let rows = header.rows().map_err(|problem| source.error(problem))?;
    // A field of COUNT 0 holds nothing, whatever its name.
    let names = header.names.iter().zip(&fields);
    let names = names.map(|(name, field)| if field.count == 0 { "_".into() } else { name.clone() });
    let columns = Columns::by_name(&names.collect::<Vec<_>>(), time_name);
    let mut columns = columns.map_err(|problem| source.error(problem))?;
    let span = |field: &Field| match field.is_padding {
        true => Span::Padding(field.count),
        false => Span::Cells(field.count),
    };
    let mut spans = Vec::from_iter(fields.iter().map(span));
    if let Some(index) = columns.time.filter(|&index| fields[index].count > 1) {
        match fields[index].kind.joined(fields[index].count) {
            Some(kind) => {
                (fields[index].kind, fields[index].count, spans[index]) =
                    (kind, 1, Span::Bytes(kind))
            }
            None => columns.time = None,
        }
    }
    let is_float = columns.xyz.map(|index| fields[index].kind == Type::F32);

    let decoder: Box<dyn Decoder> = match header.encoding.as_str() {
        "ascii" => Box::new(TextRows::new(source, spans, columns, is_float, rows, true)?),
        "binary" => {
            let offset = |index: usize| fields[..index].iter().map(Field::bytes).sum();
            let slots = columns.map(|index| (fields[index].kind, offset(index)));
            let layout = RecordLayout { slots, stride: offset(fields.len()), big_endian: false };
            Box::new(Records::new(source, layout, Some(rows))?)
        }
        "binary_compressed" => compressed::open(source, &fields, columns, rows)?,
        other => {
            return Err(source.line_error(format!(
                "DATA is {}; it must be ascii, binary or binary_compressed",
                quoted(other)
            )));
        }
    };
    Ok(Opened {
        format: format!("PCD {}", header.encoding),
        fields: header.names.into_iter().filter(|name| name != "_").collect(),
        declared_rows: Some(rows),
        unit: None,
        viewpoint_m: header.viewpoint_m,
        declares_floats: is_float == [true; 3],
        decoder,
    })
}

//! PLY. `ply-rs-bw` parses the header. The rows go through the decoders that PCD has, which
//! stream, need no work per point, and take the NaN and the spellings that its grammar refuses.

use ply_rs_bw::parser::Parser;
use ply_rs_bw::ply::{DefaultElement, Encoding, PropertyType, ScalarType};

use super::chunk::{Chunk, Decoder, Opened};
use super::fields::{Columns, Type};
use super::quoted;
use super::records::{RecordLayout, Records};
use super::source::{MAX_TEXT_BYTES, Source};
use super::text::cells::{Cells, trim};
use super::text::rows::{Span, TextRows};
use crate::base::error::Result;

#[derive(Clone, Copy)]
struct Property {
    kind: Type,
    /// The type of the length, if it is a list.
    list: Option<Type>,
}

struct Element {
    name: String,
    rows: u64,
    names: Vec<String>,
    properties: Vec<Property>,
}

/// The header as the grammar wants it, and the last two words of each declaration.
///
/// Names are swapped for numbers, because real ones repeat (`_`) and hold any character.
fn normal_header(source: &mut Source) -> Result<(String, Vec<[String; 2]>)> {
    let (mut header, mut declared, mut line) = (String::from("ply\n"), Vec::new(), String::new());
    while source.read_line(&mut line)? {
        if source.position() > MAX_TEXT_BYTES as u64 {
            return Err(source.error("its PLY header is over 1 MiB long; export it again"));
        }
        let words = trim(&line).split(|c: char| c.is_whitespace() || ",;\"".contains(c));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let lower: Vec<_> = words.iter().map(|word| word.to_ascii_lowercase()).collect();
        let lower: Vec<_> = lower.iter().map(String::as_str).collect();
        // The grammar has no 64-bit integers. They take the room of a double.
        let known =
            |kind: &str| if kind.ends_with("int64") { "double".into() } else { kind.to_owned() };
        let (declaration, kind, name) = match lower[..] {
            ["end_header", ..] => return Ok((header + "end_header\n", declared)),
            ["format", encoding, ..] => {
                header += &format!("format {encoding} 1.0\n");
                continue;
            }
            ["element", name, rows, ..] => {
                (format!("element n{} {rows}", declared.len()), "", name.to_owned())
            }
            ["property", "list", length, kind, _, ..] => {
                let types = format!("list {length} {}", known(kind));
                (format!("property {types} n{}", declared.len()), kind, words[4..].join(" "))
            }
            ["property", kind, _, ..] => {
                let name = words[2..].iter().take_while(|word| !word.starts_with('#'));
                let name = name.copied().collect::<Vec<_>>().join(" ");
                (format!("property {} n{}", known(kind), declared.len()), kind, name)
            }
            ["element" | "property" | "format", ..] => (String::from("?"), "", String::new()),
            _ => continue,
        };
        if Parser::<DefaultElement>::new().read_header_line(&declaration).is_err() {
            let line = quoted(&line);
            return Err(source.line_error(format!("{line} is not valid PLY; correct the header")));
        }
        header += &(declaration + "\n");
        declared.push([kind.to_owned(), name]);
    }
    Err(source.cut_short("its PLY header has no end_header line"))
}

fn read_header(source: &mut Source) -> Result<(Encoding, Vec<Element>)> {
    let (text, declared) = normal_header(source)?;
    let header =
        Parser::<DefaultElement>::new().read_ply_header(&mut text.as_bytes()).map_err(|_| {
            source.error("its PLY header lacks a valid format or element line; export it again")
        })?;
    let mut declared = declared.into_iter();
    let mut elements = Vec::new();
    for definition in header.elements.values() {
        let [_, name] = declared.next().unwrap_or_default();
        let (mut names, mut properties) = (Vec::new(), Vec::new());
        for (property, [written, name]) in definition.properties.values().zip(&mut declared) {
            let (list, kind) = match &property.data_type {
                PropertyType::Scalar(kind) => (None, kind),
                PropertyType::List(length, kind) => (Some(scalar_type(length)), kind),
            };
            let kind = match written.as_str() {
                "int64" => Type::I64,
                "uint64" => Type::U64,
                _ => scalar_type(kind),
            };
            names.push(name);
            properties.push(Property { kind, list });
        }
        elements.push(Element { name, rows: definition.count as u64, names, properties });
    }
    Ok((header.encoding, elements))
}

fn scalar_type(kind: &ScalarType) -> Type {
    match kind {
        ScalarType::Char => Type::I8,
        ScalarType::UChar => Type::U8,
        ScalarType::Short => Type::I16,
        ScalarType::UShort => Type::U16,
        ScalarType::Int => Type::I32,
        ScalarType::UInt => Type::U32,
        ScalarType::Float => Type::F32,
        ScalarType::Double => Type::F64,
    }
}

pub(super) fn open(source: &mut Source, time_name: Option<&str>) -> Result<Opened> {
    let (encoding, elements) = read_header(source)?;
    let is_vertex = |element: &Element| ["vertex", "vertices", "point"].contains(&&*element.name);
    let Some(index) = elements.iter().position(is_vertex) else {
        return Err(source.error("it has no vertex element; export the points"));
    };
    let Element { rows, names, properties, .. } = &elements[index];
    let scalar_names = names.iter().zip(properties);
    let scalar_names: Vec<_> = scalar_names
        .map(|(name, property)| property.list.map_or(name.clone(), |_| format!("{name}(list)")))
        .collect();
    let columns =
        Columns::by_name(&scalar_names, time_name).map_err(|problem| source.error(problem))?;
    let is_float = columns.xyz.map(|column| properties[column].kind == Type::F32);
    for element in &elements[..index] {
        if !skip_element(source, element, encoding)? {
            return Err(source.cut_short("it ends before its vertices"));
        }
    }

    let decoder: Box<dyn Decoder> = if encoding == Encoding::Ascii {
        let spans =
            properties.iter().map(|property| property.list.map_or(Span::Cells(1), |_| Span::List));
        let ends_file = elements[index + 1..].iter().all(|element| element.rows == 0);
        Box::new(TextRows::new(source, spans.collect(), columns, is_float, *rows, ends_file)?)
    } else {
        let offset = |column: usize| scalar_bytes(&properties[..column]);
        let layout = RecordLayout {
            slots: columns.map(|column| (properties[column].kind, offset(column))),
            stride: scalar_bytes(properties),
            big_endian: encoding == Encoding::BinaryBigEndian,
        };
        let records = Records::new(source, layout, Some(*rows))?;
        match properties.iter().any(|property| property.list.is_some()) {
            true => {
                Box::new(ListRecords { properties: properties.clone(), layout, rows_left: *rows })
            }
            false => Box::new(records),
        }
    };
    Ok(Opened {
        format: format!("PLY {encoding}"),
        fields: names.clone(),
        declared_rows: Some(*rows),
        unit: None,
        viewpoint_m: None,
        declares_floats: is_float == [true; 3],
        decoder,
    })
}

fn scalar_bytes(properties: &[Property]) -> usize {
    properties.iter().filter(|property| property.list.is_none()).map(|p| p.kind.bytes()).sum()
}

/// Says whether the whole element was there.
fn skip_element(source: &mut Source, element: &Element, encoding: Encoding) -> Result<bool> {
    let properties = &element.properties;
    let has_lists = properties.iter().any(|property| property.list.is_some());
    if properties.is_empty() || (encoding != Encoding::Ascii && !has_lists) {
        return source.skip(element.rows.saturating_mul(scalar_bytes(properties) as u64));
    }
    let (mut cells, mut record) = (Cells::default(), Vec::new());
    for _ in 0..element.rows {
        record.clear();
        let found = match encoding {
            Encoding::Ascii => cells.read_row(source)?,
            _ => read_scalars(
                source,
                properties,
                encoding == Encoding::BinaryBigEndian,
                &mut record,
            )?,
        };
        if !found {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Adds one row without its lists to `records`, and says whether all of it was there.
fn read_scalars(
    source: &mut Source,
    properties: &[Property],
    big_endian: bool,
    records: &mut Vec<u8>,
) -> Result<bool> {
    for property in properties {
        let kind = property.list.unwrap_or(property.kind);
        let bytes = source.peek(kind.bytes())?;
        if bytes.len() < kind.bytes() {
            return Ok(false);
        }
        let length = match property.list {
            Some(_) => kind.decode(bytes, big_endian) as u32,
            None => {
                records.extend_from_slice(bytes);
                0
            }
        };
        if !source.skip(kind.bytes() as u64 + u64::from(length) * property.kind.bytes() as u64)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Vertices that hold lists, as photogrammetry's do.
struct ListRecords {
    properties: Vec<Property>,
    layout: RecordLayout,
    rows_left: u64,
}

impl Decoder for ListRecords {
    fn decode(&mut self, source: &mut Source, max_rows: usize, chunk: &mut Chunk) -> Result<()> {
        let rows = self.layout.chunk_rows(self.rows_left, max_rows);
        chunk.records.clear();
        for _ in 0..rows {
            if !read_scalars(source, &self.properties, self.layout.big_endian, &mut chunk.records)?
            {
                return Err(source.cut_short("it ends among its vertices"));
            }
        }
        self.rows_left -= rows as u64;
        self.layout.unpack(rows, chunk);
        Ok(())
    }
}

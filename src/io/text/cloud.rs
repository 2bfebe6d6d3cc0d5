//! Clouds in plain text: xyz, pts, csv and txt.

use super::cells::{Cells, Separator};
use super::table::Table;
use crate::base::cloud::Unit;
use crate::base::error::Result;
use crate::io::chunk::{Chunk, Decoder, Opened};
use crate::io::fields::{Columns, Role, find_field, plain_name};
use crate::io::quoted;
use crate::io::source::Source;

const NAME_THE_COLUMNS: &str =
    "add a first line that names the columns, with x, y and z among them";

/// What surveyors and other programs call the coordinates, best first.
const COORDINATE_NAMES: [[&str; 3]; 4] = [
    [
        "x xcoord xcoordinate coordx posx positionx pointx px points0 pointsmxyz0",
        "y ycoord ycoordinate coordy posy positiony pointy py points1 pointsmxyz1",
        "z zcoord zcoordinate coordz posz positionz pointz pz points2 pointsmxyz2",
    ],
    ["easting east eastings", "northing north northings", "elevation elev height altitude alt up"],
    ["e", "n", "h u"],
    ["longitude lon long lng", "latitude lat", "depth"],
];

/// A column's name without its unit, as in `X (m)` or `x_mm`, and the unit.
fn split_unit(name: &str) -> (String, Option<Unit>) {
    let words: Vec<_> =
        name.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let unit =
        match words.last().filter(|_| words.len() > 1).map(|word| plain_name(word)).as_deref() {
            Some("m" | "metres" | "meters" | "metre" | "meter") => Some(Unit::Metres),
            Some("ft" | "feet" | "foot" | "usft" | "ftus") => Some(Unit::Feet),
            Some("mm" | "millimetres" | "millimeters") => Some(Unit::Millimetres),
            Some("deg" | "degrees") => Some(Unit::Degrees),
            _ => None,
        };
    (plain_name(&words[..words.len() - usize::from(unit.is_some())].concat()), unit)
}

fn find_coordinate(names: &[String], axis: usize) -> Option<usize> {
    let known = COORDINATE_NAMES.iter().flat_map(|names| names[axis].split(' '));
    let names: Vec<_> = names.iter().map(|name| split_unit(name).0).collect();
    known.into_iter().find_map(|known| names.iter().position(|name| name == known))
}

struct Naming {
    names: Vec<String>,
    columns: Columns<usize>,
    unit: Option<Unit>,
}

/// The columns as a line above the rows names them, if one does.
fn from_headings(table: &Table, time_name: Option<&str>) -> Result<Option<Naming>, String> {
    let (mut refusal, mut nearest) = (None, Vec::new());
    for (nearness, (mut names, is_comment)) in table.headings().enumerate() {
        // A unit that stands apart from its name, as in "x [m]" between spaces.
        if names.len() > table.width && table.cells.separator == Separator::Blanks {
            names = names.into_iter().fold(Vec::new(), |mut names: Vec<String>, word| {
                match names.last_mut().filter(|_| split_unit(&format!("x {word}")).1.is_some()) {
                    Some(name) => *name += &format!(" {word}"),
                    None => names.push(word),
                }
                names
            });
        }
        // A lead such as "Point data:" names no column.
        let is_lead = |word: &String| {
            word.ends_with(':') || ["columns", "fields", "format"].contains(&&*word.to_lowercase())
        };
        if let Some(lead) = names
            .iter()
            .position(is_lead)
            .filter(|&lead| find_coordinate(&names[..=lead], 0).is_none())
        {
            names.drain(..=lead);
        }
        // R leaves its row labels unnamed.
        let labels = |row: &Cells| row.line().starts_with('"') && !row.line().ends_with('"');
        if names.len() + 1 == table.width && (counts_up(table) || table.sample.iter().all(labels)) {
            names.insert(0, String::new());
        }
        let fits = names.len() == table.width;
        match [0, 1, 2].map(|axis| find_coordinate(&names, axis)) {
            [Some(x), Some(y), Some(z)] if x.max(y).max(z) < table.width => {
                let xyz = [x, y, z];
                let is_first = xyz.iter().all(|&column| column < 3);
                // Trailing columns may be unnamed or empty. Prose that mentions x, y and z is neither.
                if !fits && (is_comment || nearness > 0) && !is_first {
                    continue;
                }
                if !fits && splits_decimals(table, Some(names.len())) {
                    return Err(DECIMAL_COMMAS.into());
                }
                if !fits && !is_first && table.cells.separator == Separator::Blanks {
                    return Err(format!(
                        "its header has {} names, but its rows {} values; give each column one \
                         name, without spaces",
                        names.len(),
                        table.width
                    ));
                }
                if xyz.iter().any(|&at| names.iter().filter(|name| **name == names[at]).count() > 1)
                {
                    return Err("two columns have a coordinate's name; rename one".into());
                }
                let is_degrees =
                    ["lon", "lng"].iter().any(|l| plain_name(&names[x]).starts_with(l));
                // The unit may have a row of its own, under the names.
                let below = nearest.get(x).and_then(|unit| split_unit(&format!("x {unit}")).1);
                let unit =
                    split_unit(&names[x]).1.or(below).or(is_degrees.then_some(Unit::Degrees));
                let unit = Unit::of_axes(unit, split_unit(&names[xyz[2]]).1);
                let [intensity, time] =
                    [Role::Intensity, Role::Time(time_name)].map(|role| find_field(&names, role));
                return Ok(Some(Naming { names, columns: Columns { xyz, intensity, time }, unit }));
            }
            // Names that do not give x, y and z may still show that the first three are not those.
            found if fits && !is_comment && nearness == 0 => {
                let leading = names.iter().take(3);
                let other = [Role::Intensity, Role::Time(None)]
                    .map(|role| find_field(leading.clone(), role));
                if found.iter().flatten().count() >= 2
                    || other != [None; 2]
                    || (table.width > 3 && table.cells.separator != Separator::Blanks)
                {
                    refusal = Some(format!(
                        "its columns are named {}; name the coordinates x, y and z",
                        quoted(&names.join(" "))
                    ));
                }
                nearest = names;
            }
            _ => {}
        }
    }
    refusal.map_or(Ok(None), Err)
}

const DECIMAL_COMMAS: &str = "its commas seem to be both separators and decimal marks; save it with \
                              semicolons between the columns, or with decimal points";

/// Whether comma-separated rows are whole numbers that would be better read in pairs.
fn splits_decimals(table: &Table, named: Option<usize>) -> bool {
    let cells = || table.sample.iter().flat_map(Cells::iter);
    let is_padded = |cell: &str| cell == "-0" || (cell.len() > 1 && cell.starts_with('0'));
    table.cells.separator == Separator::Byte(b',')
        && cells().all(|cell| cell.parse::<i128>().is_ok())
        && named.map_or(table.width >= 6 && cells().any(is_padded), |named| named < table.width)
}

/// Whether the first column numbers the rows.
fn counts_up(table: &Table) -> bool {
    let numbers: Vec<_> = table.sample.iter().map(|row| row.get(0).parse::<u32>().ok()).collect();
    let follows = |pair: &[Option<u32>]| {
        pair[0].zip(pair[1]).is_some_and(|(a, b)| b.checked_sub(a) == Some(1))
    };
    table.width > 3 && numbers.len() > 2 && numbers.windows(2).all(follows)
}

/// The first three columns of numbers.
fn from_order(table: &mut Table) -> Result<Naming, String> {
    // pandas names columns 0, 1, 2 unless told otherwise, and leaves its index unnamed.
    let first = usize::from(table.cells.get(0).is_empty());
    let is_pandas = table.cells.separator != Separator::Blanks
        && table.cells.iter().skip(first).zip(0..).all(|(cell, n)| cell == n.to_string())
        && table.sample.iter().skip(1).flat_map(Cells::iter).any(|cell| cell.contains(['.', ',']));
    if is_pandas {
        table.drop_first_row();
    } else if counts_up(table) {
        return Err(format!("its first column may be x or a point number; {NAME_THE_COLUMNS}"));
    } else if splits_decimals(table, None) {
        return Err(DECIMAL_COMMAS.into());
    }
    let holds_numbers = |column: &usize| {
        2 * table.sample.iter().filter(|row| row.try_number(*column).is_some()).count()
            >= table.sample.len()
    };
    let used: Vec<_> =
        (first * usize::from(is_pandas)..table.width).filter(holds_numbers).collect();
    let [x, y, z, ..] = used[..] else {
        return Err(format!("it has fewer than three columns of numbers; {NAME_THE_COLUMNS}"));
    };
    // PTS is x y z intensity, then the colour.
    let has_intensity = used.len() == 4 || (used.len() == 7 && !table.counts.is_empty());
    let intensity = has_intensity.then(|| used[3]);
    let name =
        |column: usize| match [x, y, z].into_iter().chain(intensity).position(|at| at == column) {
            Some(role) => ["x", "y", "z", "intensity"][role].to_owned(),
            None => (column + 1).to_string(),
        };
    let columns = Columns { xyz: [x, y, z], intensity, time: None };
    Ok(Naming { names: (0..table.width).map(name).collect(), columns, unit: None })
}

pub(in crate::io) fn open(source: &mut Source, time_name: Option<&str>) -> Result<Opened> {
    let mut table = Table::open(source, 3)?;
    if table.sample.is_empty() {
        return Err(source.error(
            "it holds no points: it has no PCD, PLY or LAS header, and no rows of x, y and z; \
             check that it is the right file, and whole",
        ));
    }
    if table.counts.len() > 1 {
        return Err(source
            .error("it starts with several counts, as PTX does; export it as PTS, LAS or PLY"));
    }
    let naming = from_headings(&table, time_name)
        .and_then(|named| named.map_or_else(|| from_order(&mut table), Ok));
    let Naming { names, columns, unit } = naming.map_err(|problem| source.error(problem))?;
    Ok(Opened {
        format: "text".into(),
        declared_rows: None,
        unit,
        viewpoint_m: None,
        declares_floats: false,
        decoder: Box::new(TextCloud { named: names.len(), table, columns, rows: 0 }),
        fields: names,
    })
}

struct TextCloud {
    table: Table,
    columns: Columns<usize>,
    /// The number of columns that have names.
    named: usize,
    rows: u64,
}

impl TextCloud {
    fn point(&self) -> Result<[f64; 3], String> {
        let (cells, width, [x, y, z]) = (&self.table.cells, self.table.width, self.columns.xyz);
        // A value more or less may have moved the coordinates, unless they come first and whole.
        let needed = x.max(y).max(z) + 1;
        let is_shifted = match cells.separator {
            Separator::Byte(b',') if cells.len() > width.max(self.named) => {
                needed > 3 || (0..3).any(|column| !cells.get(column).contains('.'))
            }
            Separator::Byte(_) => needed > 3 && cells.len() > width.max(self.named),
            _ => needed > 3 && cells.len() != width,
        };
        if is_shifted || cells.len_with_empty() < needed {
            return Err(format!(
                "it has {} values where other rows have {width}: the file is cut short or \
                 damaged; correct or remove the line",
                cells.len()
            ));
        }
        Ok([cells.number(x)?, cells.number(y)?, cells.number(z)?])
    }
}

impl Decoder for TextCloud {
    fn decode(&mut self, source: &mut Source, max_rows: usize, chunk: &mut Chunk) -> Result<()> {
        let [x, ..] = self.columns.xyz;
        let is_row = |row: &Cells| {
            row.len() > 2
                && row.get(x).starts_with(|c: char| c.is_ascii_digit() || c == '-')
                && row.get(x).ends_with(|c: char| c.is_ascii_digit())
        };
        while chunk.doubles.len() < max_rows {
            if !self.table.next_row(source, is_row)? {
                let claimed = self.table.counts.iter().fold(0u64, |sum, &n| sum.saturating_add(n));
                if self.rows < claimed {
                    return Err(source.cut_short(format!(
                        "its count line claims {claimed} points, but it has {}",
                        self.rows
                    )));
                }
                break;
            }
            chunk.doubles.push(self.point().map_err(|problem| source.line_error(problem))?);
            let cells = &self.table.cells;
            chunk.push_extras(&self.columns, |column| cells.try_number(column).unwrap_or(f64::NAN));
            self.rows += 1;
        }
        Ok(())
    }
}

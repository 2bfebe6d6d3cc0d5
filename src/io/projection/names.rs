//! The names of grids: UTM zones, their EPSG codes, and MGRS squares.

use nalgebra::Vector3;

use super::{Projection, Zone};
use crate::base::error::{Error, Result};
use crate::io::{digits, quoted};

const SQUARE_M: f64 = 100_000.0;
/// MGRS's letters: the alphabet without I and O.
const LETTERS: &[u8; 24] = b"ABCDEFGHJKLMNPQRSTUVWXYZ";
/// The letters of rows repeat after this many squares.
const ROWS: usize = 20;

pub(super) fn parse(text: &str) -> Result<Projection> {
    let plain = text.to_ascii_uppercase().replace([' ', ':', '_', '='], "");
    let parsed = if let Some(code) = plain.strip_prefix("EPSG") {
        code.parse().ok().map(of_epsg)
    } else if let Some(zone) = plain.strip_prefix("UTM") {
        utm_zone(zone.trim_start_matches("ZONE")).map(Projection::of_zone)
    } else {
        plain.strip_prefix("MGRS").map(of_mgrs)
    };
    parsed.unwrap_or_else(|| {
        Err(Error::Invalid(format!(
            "{} is no projection; give a UTM zone and its hemisphere (UTM 54N), its code \
             (EPSG:32654), or an MGRS square (MGRS 54SUE)",
            quoted(text)
        )))
    })
}

/// A zone's number, and the letters after it.
fn split_number(text: &str) -> Option<(u32, &str)> {
    let (number, letters) = text.split_at(digits(text));
    Some((number.parse().ok().filter(|number| (1..=60).contains(number))?, letters))
}

fn utm_zone(text: &str) -> Option<Zone> {
    match split_number(text)? {
        (number, "N" | "NORTH") => Some(Zone { number, is_south: false }),
        (number, "S" | "SOUTH") => Some(Zone { number, is_south: true }),
        _ => None,
    }
}

pub(super) fn of_epsg(code: u32) -> Result<Projection> {
    let (number, is_south) = match code {
        // WGS 84, ETRS89 and NAD83.
        32601..=32660 | 25828..=25837 | 26901..=26923 => (code % 100, false),
        32701..=32760 => (code % 100, true),
        // NAD83(2011).
        6330..=6348 => (code - 6329, false),
        _ => {
            return Err(Error::Invalid(format!(
                "EPSG:{code} is no UTM zone of WGS 84, ETRS89 or NAD83; reproject the map to one"
            )));
        }
    };
    Projection::of_zone(Zone { number, is_south })
}

/// From a zone, a latitude band, a column and a row, such as `54SUE`.
pub(super) fn of_mgrs(square: &str) -> Result<Projection> {
    let invalid = || {
        Error::Invalid(format!(
            "{} is no MGRS square of 100 km; give a zone and three letters, like 54SUE",
            quoted(square)
        ))
    };
    let (number, letters) = split_number(square).ok_or_else(invalid)?;
    let indices: Vec<_> = letters.bytes().map(|l| LETTERS.iter().position(|&k| k == l)).collect();
    let [Some(band @ 2..22), Some(column), Some(row @ ..ROWS)] = indices[..] else {
        return Err(invalid());
    };
    // Three zones share the alphabet for their columns. In even zones the rows start at F.
    if column / 8 != (number as usize - 1) % 3 {
        return Err(invalid());
    }
    let row = (row + if number.is_multiple_of(2) { ROWS - 5 } else { 0 }) % ROWS;

    // Bands are 8° high from C at 80° S, and the last is 12°. Theirs is the nearest such row.
    let south_deg = (band as f64 - 12.0) * 8.0;
    let north_deg = south_deg + if band == 21 { 12.0 } else { 8.0 };
    let zone = Projection::of_zone(Zone { number, is_south: south_deg < 0.0 })?;
    let northing_m = |latitude_deg| {
        zone.project(latitude_deg, f64::from(number) * 6.0 - 183.0, 0.0).map(|position| position.y)
    };
    let (south_m, north_m) = (northing_m(south_deg)?, northing_m(north_deg)?);
    let (row_m, cycle_m) = (row as f64 * SQUARE_M, ROWS as f64 * SQUARE_M);
    let y_m = row_m + cycle_m * ((0.5 * (south_m + north_m) - row_m) / cycle_m).round();
    // Parallels bend away from the equator, by less than a square.
    if y_m < south_m - 2.0 * SQUARE_M || y_m > north_m + SQUARE_M {
        return Err(invalid());
    }
    let origin_m = Vector3::new((column % 8 + 1) as f64 * SQUARE_M, y_m, 0.0);
    Ok(Projection { name: format!("MGRS {square}"), origin_m, ..zone })
}

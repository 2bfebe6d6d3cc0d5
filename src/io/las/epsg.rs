//! The EPSG code of a LAS file's projected coordinate system.

use super::unit::geo_key;

pub(super) fn from_geo_keys(directory: &[u8]) -> Option<u32> {
    const PROJECTED_CRS: u16 = 3072;
    // 0 is undefined, and from 32767 on they are the user's own.
    geo_key(directory, PROJECTED_CRS).filter(|code| (1..32767).contains(code)).map(u32::from)
}

/// From well-known text, version 1 or 2. The datum, the units and the heights have codes too.
pub(super) fn from_wkt(wkt: &str) -> Option<u32> {
    let wkt = wkt.to_ascii_uppercase().replace(char::is_whitespace, "");
    let (_, inside) = ["PROJCS[", "PROJCRS["].iter().find_map(|mark| wkt.split_once(mark))?;
    let mut depth = 0u32;
    for (at, letter) in inside.char_indices() {
        match letter {
            '[' => depth += 1,
            ']' => depth = depth.checked_sub(1)?,
            ',' if depth == 0 => {
                let marks = [",AUTHORITY[\"EPSG\",", ",ID[\"EPSG\","];
                if let Some(code) = marks.iter().find_map(|mark| inside[at..].strip_prefix(mark)) {
                    return code.split([',', ']']).next()?.trim_matches('"').parse().ok();
                }
            }
            _ => {}
        }
    }
    None
}

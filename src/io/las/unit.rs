//! The unit in a LAS file's coordinate system.

use crate::base::cloud::Unit;

/// A value in GeoTIFF's key directory: four 16-bit words a key, after a header of four.
pub(super) fn geo_key(directory: &[u8], wanted: u16) -> Option<u16> {
    let keys = directory.as_chunks::<8>().0.iter().skip(1);
    let mut keys = keys.map(|key| [0, 2, 6].map(|at| u16::from_le_bytes([key[at], key[at + 1]])));
    keys.find(|&[id, location, _]| id == wanted && location == 0).map(|[.., value]| value)
}

pub(super) fn from_geo_keys(directory: &[u8]) -> Option<Unit> {
    const MODEL_TYPE: u16 = 1024;
    const LINEAR_UNITS: u16 = 3076;
    const VERTICAL_UNITS: u16 = 4099;
    let value = |key| geo_key(directory, key);
    // The units are EPSG codes.
    match (value(MODEL_TYPE), value(LINEAR_UNITS), value(VERTICAL_UNITS)) {
        (Some(2), None, _) => Some(Unit::Degrees),
        (_, Some(9002 | 9003), _) | (_, _, Some(9002 | 9003)) => Some(Unit::Feet),
        (_, Some(1025), _) => Some(Unit::Millimetres),
        (_, Some(9001), _) => Some(Unit::Metres),
        _ => None,
    }
}

/// From well-known text, version 1 or 2.
pub(super) fn from_wkt(wkt: &str) -> Option<Unit> {
    let wkt = wkt.to_ascii_uppercase().replace(char::is_whitespace, "");
    // Units before these belong to the datum and to the projection's parameters.
    let axes = ["CS[CARTESIAN", "PROJECTION[", "LOCAL_CS["].iter().find_map(|mark| wkt.find(mark));
    let Some(axes) = axes else {
        let is_geographic = wkt.contains("GEOGCS[") || wkt.contains("CS[ELLIPSOIDAL");
        return is_geographic.then_some(Unit::Degrees);
    };
    let (_, unit) = wkt[axes..].split_once("UNIT[")?;
    let (_, after_name) = unit.split_once("\",")?;
    match after_name.split([',', ']']).next()?.parse().ok()? {
        1.0 => Some(Unit::Metres),
        0.3047..0.3049 => Some(Unit::Feet),
        0.001f64 => Some(Unit::Millimetres),
        _ => None,
    }
}

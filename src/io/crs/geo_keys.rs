//! GeoTIFF's key directory: four 16-bit words a key, after a header of four.

use super::Crs;
use crate::base::cloud::Unit;

const MODEL_TYPE: u16 = 1024;
const GEOGRAPHIC_MODEL: u16 = 2;
const PROJECTED_CRS: u16 = 3072;
const LINEAR_UNITS: u16 = 3076;
const VERTICAL_CRS: u16 = 4096;
const VERTICAL_UNITS: u16 = 4099;

impl Crs {
    /// A key for a unit overrides the unit that a system's code implies.
    pub(in crate::io) fn from_geo_keys(directory: &[u8]) -> Self {
        let keys = directory.as_chunks::<8>().0.iter().skip(1);
        let keys = keys.map(|key| [0, 2, 6].map(|at| u16::from_le_bytes([key[at], key[at + 1]])));
        // 0 is undefined, and from 32767 on they are the user's own.
        let code = |wanted| {
            let key = keys.clone().find(|&[id, location, _]| id == wanted && location == 0);
            key.map(|[.., value]| value).filter(|value| (1..32767).contains(value))
        };
        let unit = |key| match code(key)? {
            9001 => Some(Unit::Metres),
            9002 | 9003 => Some(Unit::Feet),
            1025 => Some(Unit::Millimetres),
            _ => None,
        };
        let system = |key| code(key).map(|code| Self::from_code(code.into())).unwrap_or_default();
        let is_geographic =
            code(MODEL_TYPE) == Some(GEOGRAPHIC_MODEL) && code(LINEAR_UNITS).is_none();
        let horizontal = is_geographic.then_some(Unit::Degrees).or(unit(LINEAR_UNITS));
        // Heights that have a code, and are not in feet, are in metres.
        let height = system(VERTICAL_CRS);
        let height = height.vertical.or(height.epsg.map(|_| Unit::Metres));
        let stated = Self { epsg: None, horizontal, vertical: unit(VERTICAL_UNITS).or(height) };
        stated.or(system(PROJECTED_CRS))
    }
}

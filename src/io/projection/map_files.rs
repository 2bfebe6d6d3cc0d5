//! The projection that a map's files state.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Projection, Zone, names};
use crate::base::error::{Error, Result};
use crate::io::source::{MAX_TEXT_BYTES, Source};
use crate::io::{detect, las, quoted, tile_paths, yaml};

const AUTOWARE_FILE: &str = "map_projector_info.yaml";

pub(super) fn read(map: &Path) -> Result<Option<Projection>> {
    let is_folder = map.metadata().map_err(|error| Error::io(map, error))?.is_dir();
    // A folder with no cloud is for the map's reader to refuse.
    let files = if is_folder { tile_paths(map).unwrap_or_default() } else { vec![map.to_owned()] };
    let mut stated = None;
    // Reading a pipe would take the map's points.
    for file in files.iter().filter(|file| file.is_file()) {
        let Some(code) = las::epsg_code(file)? else { continue };
        let own = names::of_epsg(code).map_err(|error| Error::format(file, error.to_string()))?;
        if let Some(other) = stated.as_ref().filter(|&other| *other != own) {
            let problem =
                format!("it is in {own}, and another tile in {other}; reproject them to one");
            return Err(Error::format(file, problem));
        }
        stated = Some(own);
    }
    if stated.is_some() {
        return Ok(stated);
    }
    let beside = match is_folder {
        true => map.join("..").join(AUTOWARE_FILE),
        false => map.with_file_name(AUTOWARE_FILE),
    };
    let file = [map.join(AUTOWARE_FILE), beside].into_iter().find(|file| file.is_file());
    file.map_or(Ok(None), |file| read_autoware(&file))
}

fn read_autoware(path: &Path) -> Result<Option<Projection>> {
    let mut source = Source::open(path)?;
    detect::require_text(&mut source)?;
    let text = yaml::read_text(&mut source, MAX_TEXT_BYTES as u64)?;
    let entries = yaml::entries(&text).map_err(|why| source.error(format!("{why}; correct it")))?;
    of_entries(&entries).map_err(|error| source.error(error.to_string()))
}

fn of_entries(entries: &BTreeMap<String, Vec<String>>) -> Result<Option<Projection>> {
    let value = |key: &str| entries.get(key).map_or(String::new(), |values| values.concat());
    let projection = match value("projector_type").as_str() {
        "Local" | "local" => return Ok(None),
        "MGRS" => names::of_mgrs(&value("mgrs_grid").to_ascii_uppercase())?,
        "LocalCartesianUTM" => around(entries.get("map_origin").map_or(&[], Vec::as_slice))?,
        other => {
            return Err(Error::Invalid(format!(
                "the projector_type {} is not supported; give a map in MGRS or LocalCartesianUTM",
                quoted(other)
            )));
        }
    };
    let datum = value("vertical_datum");
    let has_ellipsoidal_heights = (!datum.is_empty()).then_some(datum == "WGS84");
    Ok(Some(Projection { has_ellipsoidal_heights, ..projection }))
}

/// The UTM zone of an origin, counted from it. `origin` has keys and values in turn.
fn around(origin: &[String]) -> Result<Projection> {
    let number = |key: &str| {
        let pair = origin.as_chunks().0.iter().find(|[name, _]| name == key)?;
        Some(pair[1].parse().unwrap_or(f64::NAN))
    };
    let (
        Some(latitude_deg @ -80.0..84.0),
        Some(longitude_deg @ -180.0..=180.0),
        altitude_m @ -1e5..1e5,
    ) = (number("latitude"), number("longitude"), number("altitude").unwrap_or(0.0))
    else {
        return Err(Error::Invalid(
            "its map_origin is no place in UTM; give a latitude from -80 to 84, a longitude, and \
             an altitude in metres"
                .into(),
        ));
    };
    let number = match (latitude_deg, longitude_deg) {
        // UTM's exceptions, for Norway and Svalbard.
        (56.0..64.0, 3.0..6.0) => 32,
        (72.0.., 0.0..42.0) => 31 + 2 * ((longitude_deg + 3.0) / 12.0) as u32,
        _ => ((longitude_deg + 180.0) / 6.0) as u32 % 60 + 1,
    };
    let zone = Projection::of_zone(Zone { number, is_south: latitude_deg < 0.0 })?;
    let origin_m = zone.project(latitude_deg, longitude_deg, altitude_m)?;
    let name = format!("{zone} from latitude {latitude_deg}, longitude {longitude_deg}");
    Ok(Projection { name, origin_m, ..zone })
}

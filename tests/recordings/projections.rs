//! Fixes in a map's frame, against PROJ and GeoTrans. See `fixtures/projections/generate.py`.

use std::fs;
use std::path::{Path, PathBuf};

use ndt_match::nalgebra::Vector3;
use ndt_match::recording::Projection;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/projections").join(name)
}

fn named(name: &str) -> Projection {
    name.parse().unwrap()
}

/// What a map states through the `map_projector_info.yaml` beside it.
fn stated_by(yaml: impl AsRef<[u8]>) -> Result<Option<Projection>, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("map.pcd"), "").unwrap();
    fs::write(folder.path().join("map_projector_info.yaml"), yaml).unwrap();
    Projection::of_map(folder.path().join("map.pcd")).map_err(|error| error.to_string())
}

#[test]
fn places_in_every_band_are_within_a_millimetre() {
    let places = fs::read_to_string(fixture("places.tsv")).unwrap();
    assert!(places.lines().count() > 60);
    for row in places.lines() {
        let words = Vec::from_iter(row.split('\t'));
        let [latitude, longitude, x, y, convergence_deg] =
            [2, 3, 4, 5, 6].map(|column| words[column].parse::<f64>().unwrap());
        let is_at = |projection: &Projection, truth: [f64; 3]| {
            let found = projection.project(latitude, longitude, 7.0).unwrap();
            (found - Vector3::from(truth)).norm() < 1e-3
        };
        let utm = named(&format!("EPSG:{}", words[1]));
        assert!(is_at(&utm, [x, y, 7.0]), "{row}");
        assert!(is_at(&named(&format!("MGRS {}", words[0])), [x % 1e5, y % 1e5, 7.0]), "{row}");
        let yaw_rad = utm.map_from_enu(latitude, longitude).unwrap().euler_angles().2;
        assert!((yaw_rad.to_degrees() - convergence_deg).abs() < 1e-3, "{row}");
    }
}

#[test]
fn a_local_utm_map_counts_from_its_origin_in_the_origin_s_zone() {
    for row in fs::read_to_string(fixture("places.tsv")).unwrap().lines() {
        let words = Vec::from_iter(row.split('\t'));
        let [latitude, longitude] = [2, 3].map(|column| words[column].parse::<f64>().unwrap());
        let yaml = format!(
            "projector_type: LocalCartesianUTM\nvertical_datum: EGM2008\nmap_origin:\n  \
             latitude: {latitude} # degrees\n  longitude: {longitude}\n  altitude: 30\n"
        );
        let (local, utm) =
            (stated_by(yaml).unwrap().unwrap(), named(&format!("EPSG:{}", words[1])));
        assert_eq!(local.has_ellipsoidal_heights(), Some(false));
        let there = |grid: &Projection| grid.project(latitude + 0.01, longitude, 50.0).unwrap();
        let origin_m = utm.project(latitude, longitude, 30.0).unwrap();
        assert!((there(&local) - (there(&utm) - origin_m)).norm() < 1e-6, "{row}");
    }
}

#[test]
fn names_are_read_as_people_write_them_or_refused() {
    for name in ["utm54n", "UTM zone 54 North", "epsg:32654", "EPSG 32654"] {
        assert_eq!(named(name), named("UTM 54N"), "{name}");
    }
    assert_eq!(named("mgrs 54S UE"), named("MGRS:54SUE"));
    assert_ne!(named("UTM 54S"), named("UTM 54N"));
    let bad =
        ["", "54", "UTM 54", "UTM 61N", "UTM 33U", "EPSG:4326", "MGRS", "MGRS 54SAE", "MGRS é"];
    for name in bad.into_iter().chain(["MGRS 54SUR", "MGRS 54SUE1234", "MGRS 0CAA"]) {
        assert!(name.parse::<Projection>().is_err(), "{name}");
    }
}

#[test]
fn a_fix_that_cannot_be_on_the_map_is_refused() {
    let error = |name, latitude, longitude| {
        named(name).project(latitude, longitude, 0.0).unwrap_err().to_string()
    };
    assert!(error("UTM 54N", 0.0, 0.0).contains("far from UTM 54N"));
    assert!(error("UTM 54N", 139.7, 35.7).contains("no place on Earth"));
    assert!(error("UTM 54N", f64::NAN, 139.7).contains("no place on Earth"));
    // Tokyo is in the latitude band S.
    assert!(error("UTM 54S", 35.7, 139.7).contains("latitude band"));
    let flat = named("UTM 54N").project(35.7, 139.7, f64::NAN).unwrap();
    assert!(flat.x.is_finite() && flat.y.is_finite() && flat.z.is_nan());
}

#[test]
fn las_files_state_their_zone() {
    let of = |path: &Path| Projection::of_map(path).map_err(|error| error.to_string());
    let [keys, wkt] = ["keys_32654.las", "wkt_25832_with_heights.las"];
    assert_eq!(of(&fixture(keys)), Ok(Some(named("UTM 54N"))));
    assert_eq!(of(&fixture(wkt)), Ok(Some(named("UTM 32N"))));
    assert!(of(&fixture("wkt_2154.las")).unwrap_err().contains("EPSG:2154 is no UTM zone"));
    assert_eq!(of(&fixture("places.tsv")), Ok(None));

    let tiles = tempfile::tempdir().unwrap();
    fs::copy(fixture(keys), tiles.path().join(keys)).unwrap();
    assert_eq!(of(tiles.path()), Ok(Some(named("UTM 54N"))));
    fs::copy(fixture(wkt), tiles.path().join(wkt)).unwrap();
    assert!(of(tiles.path()).unwrap_err().contains("another tile in UTM 54N"));
}

#[test]
fn autoware_s_file_states_a_square_or_nothing() {
    let yaml = "projector_type: MGRS\nvertical_datum: WGS84\nmgrs_grid: 54SUE\n";
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    let wide = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [yaml.as_bytes(), windows.as_bytes(), &wide] {
        let stated = stated_by(bytes).unwrap().unwrap();
        assert_eq!((stated.has_ellipsoidal_heights(), stated), (Some(true), named("MGRS 54SUE")));
    }
    assert_eq!(stated_by("projector_type: Local"), Ok(None));
    assert!(stated_by("projector_type: TransverseMercator").unwrap_err().contains("not supported"));
    assert!(stated_by("projector_type: LocalCartesianUTM").unwrap_err().contains("map_origin"));
    assert!(stated_by("projector_type: [").unwrap_err().contains("not YAML"));

    // A divided map lies in a folder beside the file.
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("tiles")).unwrap();
    fs::write(folder.path().join("map_projector_info.yaml"), yaml).unwrap();
    assert_eq!(Projection::of_map(folder.path().join("tiles")).unwrap(), Some(named("MGRS 54SUE")));
}

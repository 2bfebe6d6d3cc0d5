//! Files as real tools wrote them.

use ndt_match::io::{CloudReader, read_cloud};
use ndt_match::{Summary, Warning, pair_warnings};

use crate::{assert_refused, common, read, rows, summarize};

#[test]
fn every_real_file_has_its_expected_count_and_bounds() {
    let Some(folder) = common::real_data().map(|data| data.join("formats")) else { return };
    for file in common::expected::clouds(&folder) {
        if file.finite_points.is_none() {
            assert_refused(read_cloud(&file.path), "x, y and z");
            continue;
        }
        let mut whole = Summary::default();
        whole.add(read_cloud(&file.path).unwrap().points());
        for summary in [whole, summarize(&file.path).unwrap()] {
            let bounds = summary.min().into_iter().chain(summary.max()).flatten();
            file.assert_matches(summary.finite_points(), &Vec::from_iter(bounds));
        }
    }
}

#[test]
fn real_headerless_scans_need_no_name() {
    let Some(folder) = common::real_data().map(|data| data.join("formats")) else { return };
    for (name, other) in [("kitti_NC.bin", "a.pcd.bin"), ("nuscenes_NC.pcd.bin", "a.bin")] {
        let renamed = read(other, std::fs::read(folder.join(name)).unwrap()).unwrap();
        assert_eq!(rows(&renamed), rows(&read_cloud(folder.join(name)).unwrap()));
    }
    assert_eq!(CloudReader::open(folder.join("v14_evlr.laz")).unwrap().format(), "LAZ 1.4");
}

#[test]
fn real_faults_are_warned_of() {
    let Some(data) = common::real_data() else { return };
    let codes = |name| {
        Vec::from_iter(summarize(&data.join(name)).unwrap().warnings().iter().map(Warning::code))
    };
    assert_eq!(codes("formats/utm_float32_compressed.pcd"), ["rounded_to_float32"]);
    assert_eq!(codes("formats/v14.las"), ["feet"]);
    assert_eq!(codes("formats/degrees_epsg4326.las"), ["degrees"]);
    let undeclared = read_cloud(data.join("formats/degrees_epsg4326.las")).unwrap();
    assert_eq!(Summary::sampled(undeclared.points()).warnings()[0].code(), "degrees");
    for site in ["kitti07", "utm"] {
        let [map, scan] =
            ["map.pcd", "scan.pcd"].map(|name| summarize(&data.join(site).join(name)).unwrap());
        assert_eq!(pair_warnings(&scan, &map), [Warning::Swapped], "{site}");
    }
}

#[test]
fn good_real_pairs_raise_no_warning() {
    let Some(data) = common::real_data() else { return };
    let mut pairs = 0;
    for site in ["hdl", "kitti07", "room", "corridor", "utm", "hall"] {
        let folders = [data.join(site), data.join(site).join("scans")];
        let files = folders.iter().flat_map(|folder| folder.read_dir().into_iter().flatten());
        let clouds = files
            .map(|file| file.unwrap().path())
            .filter(|path| path.extension().is_some_and(|kind| kind == "pcd"));
        let summaries =
            clouds.map(|path| (Summary::sampled(read_cloud(&path).unwrap().points()), path));
        let (maps, scans): (Vec<_>, Vec<_>) =
            summaries.partition(|(_, path)| path.to_string_lossy().ends_with("map.pcd"));
        for (map, _) in &maps {
            for (scan, path) in &scans {
                let warnings = [map.warnings(), scan.warnings(), pair_warnings(map, scan)].concat();
                assert_eq!(warnings, [], "{}", path.display());
                pairs += 1;
            }
        }
    }
    assert!(pairs > 80);
}

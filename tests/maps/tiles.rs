//! Tiles make the same map as their points would.

use std::path::Path;

use ndt_match::{Backend, Matcher, Status, io};

use crate::common::cases::{Pose, config};
use crate::common::tiles::{read_points, write_index, write_tiles};
use crate::{
    assert_refused, assert_same, common, config_2m, localize, saved_bytes, scan, street, truth,
};

fn check_forms(cloud: &Path, scan: &[[f32; 3]], truth: &Pose) {
    for backend in common::backends() {
        let open = |path: &Path| Matcher::open(path, &config(backend)).unwrap();
        let (whole, folder) = (open(cloud), tempfile::tempdir().unwrap());
        // 25 m is no multiple of a cell.
        let lines = write_tiles(folder.path(), &read_points(cloud), 25);
        let bare = open(folder.path());
        write_index(folder.path(), &lines, 25);
        let indexed = open(folder.path());
        whole.save(folder.path().join("map.ndt")).unwrap();
        for other in [bare, indexed, open(&folder.path().join("map.ndt"))] {
            assert_same(&localize(&other, scan, truth), &localize(&whole, scan, truth));
            assert!(saved_bytes(&other) == saved_bytes(&whole));
            assert_eq!(other.warnings(), []);
        }
    }
}

#[test]
fn one_file_its_tiles_and_its_saved_map_give_one_pose() {
    check_forms("data/map.pcd".as_ref(), &scan(), &truth([0.0; 2]));
}

#[test]
fn so_do_those_of_a_real_map() {
    let Some(folder) = common::real_data().map(|data| data.join("kitti07")) else { return };
    let truth = io::read_pose(folder.join("truth.txt")).unwrap();
    check_forms(&folder.join("map.pcd"), &read_points(folder.join("scan.pcd")), &truth);
}

#[test]
fn tiles_are_added_replaced_and_removed_by_id() {
    let (west, east): (Vec<_>, Vec<_>) = street().into_iter().partition(|point| point[0] < 75.0);
    let built =
        |points: &[[f32; 3]]| saved_bytes(&Matcher::new(points, &config_2m(Backend::Cpu)).unwrap());
    for backend in common::backends() {
        let matcher = Matcher::empty(&config_2m(backend)).unwrap();
        let status = || matcher.align(&scan(), &truth([0.0; 2])).unwrap().status;
        assert_eq!(status(), Status::Lost);
        matcher.add_tile("east", &west).unwrap();
        matcher.add_tile("west", &west).unwrap();
        matcher.add_tile("east", &east).unwrap();
        assert_eq!(status(), Status::Localized);
        assert!(saved_bytes(&matcher) == built(&street()));

        assert_refused(matcher.update_tiles(&[], &["west", "north"]), "no tile \"north\"");
        assert_eq!(matcher.tile_ids(), ["east", "west"]);
        matcher.remove_tile("west").unwrap();
        assert!(saved_bytes(&matcher) == built(&east));
        matcher.remove_tile("east").unwrap();
        assert_eq!(status(), Status::Lost);
    }
}

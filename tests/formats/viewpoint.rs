//! A PCD's `VIEWPOINT`.

use ndt_match::io::{read_cloud, write_cloud};
use ndt_match::nalgebra::{Isometry3, Vector3};
use ndt_match::{Cloud, scan_pivot};

use crate::binary::pcd_header;
use crate::{assert_refused, read, scattered, with_file};

fn seen_from(viewpoint: &str, centre: [f64; 3]) -> ndt_match::Result<Cloud> {
    let header = pcd_header(&format!("FIELDS x y z\nVIEWPOINT {viewpoint}"), 200, "ascii");
    let rows = scattered(200, centre, [30.0, 30.0, 4.0]).into_iter();
    let rows = String::from_iter(rows.map(|[x, y, z]| format!("{x} {y} {z}\n")));
    read("a.pcd", [header, rows.into()].concat())
}

#[test]
fn the_viewpoint_is_the_sensors_place_and_moves_with_the_cloud() {
    let cloud = seen_from("12 -7 1.5 1 0 0 0", [10.0, -5.0, 0.0]).unwrap();
    assert_eq!(scan_pivot(&cloud).unwrap(), Vector3::new(12.0, -7.0, 1.5));
    let moved = cloud.transformed(&Isometry3::translation(1.0, 2.0, 3.0));
    let again =
        with_file("b.pcd", "", |path| write_cloud(path, &moved).and_then(|()| read_cloud(path)));
    assert_eq!(scan_pivot(&again.unwrap()).unwrap(), Vector3::new(13.0, -5.0, 4.5));
}

#[test]
fn a_viewpoint_that_is_the_default_or_is_not_among_the_points_is_ignored() {
    let far = seen_from("0 0 0 1 0 0 0", [900.0, 0.0, 0.0]).unwrap();
    assert!((scan_pivot(&far).unwrap().x - 900.0).abs() < 5.0);
    // Some SLAM systems keep the scan's pose in the map there.
    let posed = seen_from("80 40 0 1 0 0 0", [0.0; 3]).unwrap();
    assert_eq!(scan_pivot(&posed).unwrap(), Vector3::zeros());
    assert_refused(seen_from("1 2 east 1 0 0 0", [0.0; 3]), "line 3");
}

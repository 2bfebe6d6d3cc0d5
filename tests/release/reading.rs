//! What the Rust library's clouds, files and warnings mean.

use std::io::Write;

use ndt_match::io::{self, AtomicFile, CloudReader, FileKind, PcdEncoding};
use ndt_match::nalgebra::{UnitQuaternion, Vector3};
use ndt_match::recording::Recording;
use ndt_match::{Backend, Cloud, Matcher, Points, Scalar, Summary, Unit};
use ndt_match::{lost_hints, pair_warnings};

use crate::command::{BAG, Folder, SAVED_MAP};
use crate::common::cases::{Pose, config, is_within};
use crate::scenes::{MAP, SCAN, points, truth};

#[test]
fn poses_are_metres_and_radians_in_each_form() {
    let turn = |axis, angle| UnitQuaternion::from_axis_angle(&axis, angle);
    let [x, y, z] = [Vector3::x_axis(), Vector3::y_axis(), Vector3::z_axis()];
    let at = |turn| Pose::from_parts([1.0, -2.0, 3.0].into(), turn);
    let quarter = at(turn(z, std::f64::consts::FRAC_PI_2));
    let forms = [
        ("1 -2 3 0.1 0.2 0.3", at(turn(z, 0.3) * turn(y, 0.2) * turn(x, 0.1))),
        ("1,-2,3,0,0,0.70710678,0.70710678", quarter),
        ("0 -1 0 1 1 0 0 -2 0 0 1 3", quarter),
        ("0 -1 0 1 1 0 0 -2 0 0 1 3 0 0 0 1", quarter),
    ];
    for (text, pose) in forms {
        assert!(is_within(&io::parse_pose(text).unwrap(), &pose, 1e-6, 1e-4), "{text}");
    }
    assert!(is_within(&io::read_pose("data/truth.txt").unwrap(), &truth(), 1e-4, 0.01));
    let file = Folder::new().with_text("rows.txt", "# two\n1 0 0 0 0 0\n2.5 0 0 0 0 0\n");
    let poses = io::read_poses(file.path("rows.txt")).unwrap();
    assert_eq!(poses, [1.0, 2.5].map(|x| Pose::translation(x, 0.0, 0.0)));
    assert_eq!(io::read_times(file.path("rows.txt")).unwrap(), [1.0, 2.5]);
}

#[test]
fn a_cloud_keeps_its_rows_and_columns() {
    let rows = vec![[1.0f32, 2.0, 3.0], [0.0; 3], [4.0, -5.0, 6.0], [f32::NAN; 3]];
    let cloud = Cloud::from(rows.clone()).with_intensity(vec![7.0; 4]).unwrap();
    let (cloud, folder) = (cloud.with_raw_times(vec![0.5; 4]).unwrap(), Folder::new());
    let encodings = [
        (PcdEncoding::Ascii, "PCD ascii"),
        (PcdEncoding::Binary, "PCD binary"),
        (PcdEncoding::BinaryCompressed, "PCD binary_compressed"),
    ];
    for (encoding, format) in encodings {
        io::write_pcd(folder.path("a.pcd"), &cloud, encoding).unwrap();
        let read = io::read_cloud(folder.path("a.pcd")).unwrap();
        assert_eq!(
            (read.intensity(), read.raw_times()),
            (Some(&[7.0; 4][..]), Some(&[0.5; 4][..]))
        );
        let mut reader = CloudReader::open(folder.path("a.pcd")).unwrap();
        assert_eq!((reader.format(), reader.declared_rows()), (format, Some(4)));
        let mut summary = Summary::default();
        while let Some(chunk) = reader.next_chunk().unwrap() {
            summary.add(chunk);
        }
        assert_eq!(reader.progress(), 1.0);
        assert_eq!([summary.rows(), summary.finite_points(), summary.no_returns()], [4, 3, 1]);
        assert_eq!([summary.min(), summary.max()], [[0.0, -5.0, 0.0], [4.0, 2.0, 6.0]].map(Some));
    }
    let moved = cloud.transformed(&Pose::translation(10.0, 0.0, 0.0));
    assert_eq!(moved.points().iter().next(), Some([11.0, 2.0, 3.0]));
    let strided = Points::from_bytes(bytemuck::cast_slice(&rows), 2, 24, Scalar::F32).unwrap();
    assert_eq!(Vec::from_iter(strided.iter()), [[1.0, 2.0, 3.0], [4.0, -5.0, 6.0]]);
}

#[test]
fn files_are_told_apart_and_replaced_whole() {
    let kinds = [MAP, SAVED_MAP, BAG, "data"].map(|path| io::kind_of(path).unwrap());
    assert_eq!(kinds, [FileKind::Cloud, FileKind::SavedMap, FileKind::Bag, FileKind::Folder]);
    let folder = Folder::new().with_text("a.txt", "old");
    let mut file = AtomicFile::create(folder.path("a.txt")).unwrap();
    file.write_all(b"new").and_then(|()| file.flush()).unwrap();
    assert_eq!(folder.text("a.txt"), "old");
    file.commit().unwrap();
    assert_eq!(folder.text("a.txt"), "new");
}

#[test]
fn a_bag_gives_its_scans_at_their_stamps() {
    let mut recording = Recording::open(BAG, &Default::default()).unwrap();
    assert_eq!(recording.expected_scans(), Some(6));
    let scan = recording.next().unwrap().unwrap();
    assert_eq!((scan.time_s, scan.cloud.points().len()), (1_700_000_000.25, 24));
    assert_eq!(recording.count(), 5);
}

#[test]
fn each_warning_keeps_its_code() {
    let changed = |path, change: fn([f64; 3]) -> [f64; 3]| {
        Summary::sampled(Vec::from_iter(points(path).into_iter().map(change))[..].into())
    };
    let (map, scan) = (changed(MAP, |point| point), changed(SCAN, |point| point));
    let declared = |unit| {
        let mut summary = map.clone();
        summary.declare_unit(Some(unit));
        summary
    };
    let in_utm = changed(MAP, |[x, y, z]| [x + 5e5, f64::from((y + 5e6) as f32), z]);
    let with_stray = [points(MAP), vec![[1e15, 0.0, 0.0]]].concat();
    let far_map = changed(MAP, |[x, y, z]| [x + 1000.0, y, z]);
    let cases = [
        ("rounded_to_float32", in_utm.warnings()),
        ("degrees", declared(Unit::Degrees).warnings()),
        ("feet", declared(Unit::Feet).warnings()),
        ("millimetres", declared(Unit::Millimetres).warnings()),
        ("unit_mismatch", pair_warnings(&declared(Unit::Feet), &scan)),
        ("maybe_feet", lost_hints(&changed(SCAN, |point| point.map(|it| it / 0.3048)), &scan)),
        ("swapped", pair_warnings(&scan, &far_map)),
        (
            "scan_in_map_frame",
            pair_warnings(&far_map, &changed(SCAN, |[x, y, z]| [x + 1074.0, y, z])),
        ),
        ("strays", Matcher::new(&with_stray, &config(Backend::Cpu)).unwrap().warnings()),
    ];
    for (code, warnings) in cases {
        assert!(warnings.iter().any(|warning| warning.code() == code), "{code}: {warnings:?}");
    }
}

//! E57, as surveyors deliver it.

use std::io::Cursor;

use e57::RecordValue::{Double, Integer};
use e57::{E57Writer, Quaternion, Record, RecordDataType, RecordName, Transform, Translation};
use ndt_match::nalgebra::{Isometry3, Point3, Vector3};

use crate::{assert_refused, read, rows, scattered};

fn stations() -> [Isometry3<f64>; 2] {
    [
        Isometry3::new(Vector3::new(512_000.0, 4_900_000.0, 80.0), Vector3::new(0.0, 0.1, 2.0)),
        Isometry3::new(Vector3::new(512_030.0, 4_900_010.0, 81.0), Vector3::new(0.2, 0.0, -1.0)),
    ]
}

/// A Cartesian scan with intensities, an empty one, and a spherical one. Each ends in two
/// no-returns.
fn survey(points: &[[f64; 3]]) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut file = E57Writer::new(&mut bytes, "file").unwrap();
    let cartesian = vec![
        Record::CARTESIAN_X_F64,
        Record::CARTESIAN_Y_F64,
        Record::CARTESIAN_Z_F64,
        Record::CARTESIAN_INVALID_STATE,
        Record::INTENSITY_U16,
    ];
    let spherical = vec![
        Record::SPHERICAL_RANGE_F64,
        Record::SPHERICAL_AZIMUTH_F64,
        Record::SPHERICAL_ELEVATION_F64,
        Record::SPHERICAL_INVALID_STATE,
    ];
    for (station, prototype) in stations().into_iter().zip([cartesian, spherical]) {
        file.add_pointcloud("empty", prototype.clone()).unwrap().finalize().unwrap();
        let is_spherical = prototype.len() == 4;
        let mut scan = file.add_pointcloud("scan", prototype).unwrap();
        let ([x, y, z], q) = (station.translation.into(), station.rotation);
        let rotation = Quaternion { w: q.w, x: q.i, y: q.j, z: q.k };
        scan.set_transform(Some(Transform { rotation, translation: Translation { x, y, z } }));
        let valid = points.iter().map(|&point| (point, 0));
        for ([x, y, z], state) in valid.chain([([1.0; 3], 1), ([0.0; 3], 0)]) {
            let polar = [x.hypot(y).hypot(z), y.atan2(x), z.atan2(x.hypot(y))];
            let mut values = if is_spherical { polar } else { [x, y, z] }.map(Double).to_vec();
            values.push(Integer(state));
            values.extend((!is_spherical).then_some(Integer(700)));
            scan.add_point(values).unwrap();
        }
        scan.finalize().unwrap();
    }
    file.finalize().unwrap();
    drop(file);
    bytes.into_inner()
}

#[test]
fn every_scan_is_placed_by_its_pose() {
    // More than a chunk in each.
    let points = scattered(20_000, [0.0; 3], [30.0, 20.0, 4.0]);
    let cloud = read("survey", survey(&points)).unwrap();
    let (found, intensity) = (rows(&cloud), cloud.intensity().unwrap());
    assert_eq!((found.len(), intensity.len(), intensity[7]), (40_004, 40_004, 700.0));
    for (found, station) in found.chunks(20_002).zip(stations()) {
        let is_near = |(found, point): (&[f64; 3], &[f64; 3])| {
            (Point3::from(*found) - station * Point3::from(*point)).norm() < 1e-6
        };
        assert!(found.iter().zip(&points).all(is_near));
        assert!(found[20_000..].as_flattened().iter().all(|value| value.is_nan()));
    }
}

#[test]
fn damage_is_refused() {
    let bytes = survey(&scattered(200, [0.0; 3], [9.0; 3]));
    for cut in [20, 48, 2000, bytes.len() - 1024] {
        assert_refused(read("a.e57", &bytes[..cut]), "damaged or cut short");
    }
    // Every page has a checksum, but some hold nothing that is read.
    let clean = format!("{:?}", read("a.e57", &bytes).unwrap());
    for at in (8..bytes.len()).step_by(61) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x81;
        assert!(read("a.e57", damaged).map_or(true, |cloud| format!("{cloud:?}") == clean), "{at}");
    }
}

#[test]
fn points_that_take_no_bits_are_refused() {
    let mut bytes = Cursor::new(Vec::new());
    let mut file = E57Writer::new(&mut bytes, "file").unwrap();
    let names = [RecordName::CartesianX, RecordName::CartesianY, RecordName::CartesianZ];
    let record = |name| Record { name, data_type: RecordDataType::Integer { min: 0, max: 255 } };
    let mut scan = file.add_pointcloud("scan", names.map(record).into()).unwrap();
    scan.add_point(vec![Integer(1); 3]).and_then(|()| scan.finalize()).unwrap();
    file.finalize_customized_xml(|xml| Ok(xml.replace("\"255\"", "\"0\""))).unwrap();
    drop(file);
    assert_refused(read("a.e57", bytes.into_inner()), "the same values");
}

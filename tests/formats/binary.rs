//! Binary layouts, and telling one kind of file from another.

use std::io::Cursor;

use ndt_match::io::{CloudReader, FileKind, PcdEncoding, kind_of, read_cloud, write_pcd};
use ndt_match::{Cloud, Unit};

use crate::{assert_refused, floats, read, rows, scattered, with_file};

pub fn pcd_header(fields: &str, rows: u64, data: &str) -> Vec<u8> {
    format!("VERSION 0.7\n{fields}\nWIDTH {rows}\nHEIGHT 1\nPOINTS {rows}\nDATA {data}\n").into()
}

/// Big-endian, with faces first, a list among the vertices' properties and repeated names.
pub fn awkward_ply(rows: i16) -> Vec<u8> {
    let mut bytes = format!(
        "ply\nformat binary_big_endian 1.0\ncomment é\nelement face 1\nproperty list uchar int v\n\
         element vertex {rows}\nproperty uchar _\nproperty short z\nproperty list uchar ushort views\n\
         property double X\nproperty uchar _\nproperty int y\nproperty float scalar_Intensity\n\
         property uint64 t\nend_header\n\x01\0\0\0\x07"
    )
    .into_bytes();
    for row in 0..rows {
        bytes.push(9);
        bytes.extend((-row).to_be_bytes());
        bytes.extend([1, 0, 5]);
        bytes.extend((f64::from(row) + 0.1).to_be_bytes());
        bytes.push(9);
        bytes.extend(70_000i32.to_be_bytes());
        bytes.extend(0.5f32.to_be_bytes());
        bytes.extend(12u64.to_be_bytes());
    }
    bytes
}

/// LAS or LAZ in feet, at a thousandth.
pub fn las_file(points: &[[f64; 3]], point_format: u8, compressed: bool) -> Vec<u8> {
    let mut builder = las::Builder::from((1, if point_format < 6 { 2 } else { 4 }));
    builder.point_format = las::point::Format::new(point_format).unwrap();
    builder.point_format.is_compressed = compressed;
    let keys: [u16; 8] = [1, 1, 0, 1, 3076, 0, 1, 9002];
    builder.vlrs.push(las::Vlr {
        user_id: "LASF_Projection".into(),
        record_id: 34735,
        description: String::new(),
        data: keys.into_iter().flat_map(u16::to_le_bytes).collect(),
    });
    let mut writer =
        las::Writer::new(Cursor::new(Vec::new()), builder.into_header().unwrap()).unwrap();
    for &[x, y, z] in points {
        let point = las::Point { x, y, z, intensity: 7, gps_time: Some(2.5), ..Default::default() };
        writer.write_point(point).unwrap();
    }
    writer.into_inner().unwrap().into_inner()
}

#[test]
fn pcd_fields_may_have_any_order_and_type() {
    let fields = "FIELDS Offset_Time _ z Reflectivity y x\nSIZE 8 1 2 1 8 4\nTYPE U U I U F F\nCOUNT 1 3 1 1 1 1";
    let mut bytes = pcd_header(fields, 2, "binary");
    for time_ns in [1_700_000_000_000_000_100u64, 1_700_000_000_000_001_100] {
        bytes.extend(time_ns.to_le_bytes().into_iter().chain([0; 3]).chain((-3i16).to_le_bytes()));
        bytes.extend([200].into_iter().chain(0.1f64.to_le_bytes()).chain(1.5f32.to_le_bytes()));
    }
    let cloud = read("named.ply", bytes).unwrap();
    assert_eq!(rows(&cloud), [[1.5, 0.1, -3.0]; 2]);
    assert_eq!(cloud.intensity().unwrap(), [200.0; 2]);
    let times_ns = cloud.raw_times().unwrap();
    assert!((times_ns[1] - times_ns[0] - 1000.0).abs() <= 256.0);
}

#[test]
fn awkward_ply_is_read() {
    let cloud = read("a.ply", awkward_ply(2)).unwrap();
    assert_eq!(rows(&cloud), [[0.1, 70_000.0, 0.0], [1.1, 70_000.0, -1.0]]);
    assert_eq!((cloud.intensity(), cloud.raw_times()), (Some(&[0.5; 2][..]), Some(&[12.0; 2][..])));
}

#[test]
fn las_and_laz_give_the_same_points() {
    // More than one LAZ chunk.
    let points = scattered(50_100, [636_000.0, 849_000.0, 400.0], [90.0; 3]);
    for (point_format, compressed) in [(1, false), (1, true), (6, true)] {
        let cloud = read("survey", las_file(&points, point_format, compressed)).unwrap();
        assert_eq!((cloud.points().len(), cloud.unit()), (points.len(), Some(Unit::Feet)));
        let mut pairs = cloud.points().iter().flatten().zip(points.as_flattened());
        assert!(pairs.all(|(found, written)| (found - written).abs() < 0.00051));
        assert_eq!(
            (cloud.intensity().unwrap()[50_099], cloud.raw_times().unwrap()[50_099]),
            (7.0, 2.5)
        );
    }
}

#[test]
fn a_headerless_scan_shows_its_width() {
    // 600 rows of any of these widths are also whole rows of the others.
    let points = floats(&scattered(600, [0.0, 0.0, -1.0], [80.0, 60.0, 4.0]));
    for width in 3..=6 {
        let row = |(&[x, y, z], n): (&[f32; 3], u16)| {
            [x, y, z, f32::from(n % 9) / 9.0, f32::from(n % 32), 0.0]
        };
        let values = points.iter().zip(0..).map(row).flat_map(|row| row.into_iter().take(width));
        let bytes: Vec<_> = values.flat_map(f32::to_le_bytes).collect();
        assert_eq!(floats(&rows(&read("scan.bin", &bytes).unwrap())), points, "{width}");
        assert_refused(read("scan.bin", &bytes[..bytes.len() - 4]), "cut short");
    }
    let doubles = scattered(600, [0.0; 3], [80.0; 3]).into_iter().flatten();
    assert_refused(
        read("scan.bin", Vec::from_iter(doubles.flat_map(f64::to_le_bytes))),
        "32-bit floats",
    );
}

#[test]
fn a_large_file_streams_in_chunks() {
    let points: Vec<_> =
        (0..1_100_000).map(|row| [(row / 1000) as f32, (row % 1000) as f32, 1.0]).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    for encoding in [PcdEncoding::Binary, PcdEncoding::BinaryCompressed] {
        write_pcd(&file, &Cloud::from(points.clone()), encoding).unwrap();
        let (mut reader, mut done) = (CloudReader::open(&file).unwrap(), 0);
        assert_eq!(reader.declared_rows(), Some(1_100_000));
        while let Some(chunk) = reader.next_chunk().unwrap() {
            assert!(chunk.len() < points.len());
            assert!(chunk.iter().zip(&points[done..]).all(|(found, p)| found == p.map(f64::from)));
            done += chunk.len();
            assert_eq!(reader.progress(), done as f64 / points.len() as f64);
        }
        assert_eq!(done, points.len());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn every_format_comes_through_a_pipe() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    for (name, bytes) in crate::damage::samples() {
        let expected = read(name, &bytes).unwrap();
        let (output, mut input) = std::io::pipe().unwrap();
        let path = format!("/dev/fd/{}", output.as_raw_fd());
        let writer = std::thread::spawn(move || input.write_all(&bytes).unwrap());
        assert_eq!(kind_of(&path).unwrap(), FileKind::Cloud);
        assert_eq!(read_cloud(&path).unwrap(), expected, "{name}");
        writer.join().unwrap();
    }
}

#[test]
fn other_files_are_named_for_what_they_are() {
    for (bytes, kind, cause) in [
        (&b"\x89NDTMAP\n\x01"[..], FileKind::SavedMap, "saved map"),
        (b"#ROSBAG V2.0\n", FileKind::Bag, "bag"),
        (b"\x89MCAP0\r\n", FileKind::Bag, "bag"),
        (b"SQLite format 3\0", FileKind::Bag, "bag"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:12\n",
            FileKind::Cloud,
            "Git LFS",
        ),
        (b"\x1f\x8b\x08\0", FileKind::Cloud, "gzip"),
        (b"", FileKind::Cloud, "empty"),
        (b"\x01\x02\x03", FileKind::Cloud, "known format"),
    ] {
        with_file("map.pcd", bytes, |path| {
            assert_eq!(kind_of(path).unwrap(), kind);
            assert_refused(read_cloud(path), cause);
        });
    }
    for (name, kind) in [("run_0.db3", FileKind::Bag), ("tile.pcd", FileKind::Folder)] {
        assert_eq!(with_file(name, "", |path| kind_of(path.parent().unwrap()).unwrap()), kind);
    }
    assert_refused(read_cloud("no/such.pcd"), "no/such.pcd");
}

//! Text, however it was saved.

use ndt_match::Unit;

use crate::{assert_refused, read, rows};

const POINTS: [[f64; 3]; 3] = [[1234.5, -2.25, 3.0], [0.5, 10.125, -7.0], [-4.0, 0.0, 0.75]];
const PLAIN: &str = "1234.5 -2.25 3\n0.5 10.125 -7\n-4 0 0.75\n";
pub const PCD: &str = "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n\
                       WIDTH 3\nHEIGHT 1\nPOINTS 3\nDATA ascii\n";
pub const PLY: &str = "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\n\
                       property float z\nend_header\n";

#[track_caller]
fn assert_reads(bytes: impl AsRef<[u8]>) {
    let text = String::from_utf8_lossy(bytes.as_ref()).into_owned();
    let cloud = read("cloud.txt", bytes).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    assert_eq!(rows(&cloud), POINTS, "{text:?}");
}

#[test]
fn every_dialect_reads_the_same_under_every_header() {
    let comma = PLAIN.replace('.', ",");
    let quoted = comma.lines().map(|line| format!("\"{}\"\n", line.replace(' ', "\",\"")));
    let mut bodies = vec![
        quoted.collect(),
        PLAIN.replace('\n', " # note\n\n"),
        PLAIN.replace(' ', ",").replace('\n', ",\n,,,\n"),
        PLAIN.replace("1234.5", "+1.2345E+03").replace('-', "−"),
        PLAIN.replace("1234.5", "1,234.5"),
        comma.replace(' ', ";").replace("1234", "1.234"),
        comma.replace(' ', "\t").replace("1234", "1 234"),
        PLAIN.trim_end().into(),
        format!("{PLAIN}\u{1a}"),
    ];
    bodies.extend([" ", "\t", ",", ", ", ";", " | ", "   "].map(|mark| PLAIN.replace(' ', mark)));
    bodies.extend([" ", "\t", ";"].map(|mark| comma.replace(' ', mark)));
    for body in &bodies {
        for header in ["", "3\n", "Survey 7 of 2024\n\n", "//X,Y,Z\n", "# x y z\n", PCD, PLY] {
            let text = format!("{header}{body}");
            assert_reads(&text);
            assert_reads(format!("\u{feff}{}", text.replace('\n', "\r\n")));
            assert_reads(text.replace('\n', "\r"));
            assert_reads(Vec::from_iter(
                format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes),
            ));
        }
    }
}

#[test]
fn headers_may_be_untidy() {
    for header in [PCD, PLY] {
        assert_reads(header.to_lowercase() + PLAIN);
        assert_reads(header.to_uppercase() + PLAIN);
        assert_reads(format!("\n{}{PLAIN}", header.replace(' ', "\t").replace('\n', " \n\n  ")));
    }
    assert_reads("# note\n".repeat(20_000) + PLAIN);
    assert_reads(format!("2\n{}", PLAIN.replace("-4", "1\n-4")));
    assert_reads(format!("x y z\n{}End of survey\n", PLAIN.replace("-4", "x y z\n-4")));
}

#[test]
fn columns_are_found_by_name() {
    let table = |header: &str, row: fn(usize, [f64; 3]) -> String| {
        let rows = POINTS.into_iter().enumerate().map(|(index, point)| row(index, point) + "\n");
        format!("{header}\n{}", String::from_iter(rows))
    };
    let shuffled = table("Intensity;Z;x;Y;Time", |n, [x, y, z]| format!("{n};{z};{x};{y};0.{n}"));
    assert_reads(&shuffled);
    let cloud = read("a.csv", shuffled).unwrap();
    assert_eq!(cloud.intensity().unwrap(), [0.0, 1.0, 2.0]);
    assert_eq!(cloud.raw_times().unwrap(), [0.0, 0.1, 0.2]);

    assert_reads(table(",x,y,z", |n, [x, y, z]| format!("{n},{x},{y},{z}")));
    assert_reads(table(",0,1,2", |n, [x, y, z]| format!("{n},{x},{y},{z}")));
    assert_reads(table("\"x\" \"y\" \"z\"", |n, [x, y, z]| format!("\"{n}\" {x} {y} {z}")));
    assert_reads(table("Point,Northing,Easting,Elevation,Note", |n, [x, y, z]| {
        format!("P{n},{y},{x},{z},\"a, b\"")
    }));
    assert_reads(table("# z [m] y [m] x [m]", |_, [x, y, z]| format!("{z} {y} {x}")));
    for title in ["My four word title", "# Columns: x y z"] {
        assert_reads(table(title, |n, [x, y, z]| format!("{x} {y} {z} {n}")));
    }
    for header in ["X (ft),Y (ft),Z (ft)", "x,y,z\nft,ft,ft"] {
        let feet = read("a.csv", table(header, |_, [x, y, z]| format!("{x},{y},{z}"))).unwrap();
        assert_eq!((rows(&feet), feet.unit()), (POINTS.to_vec(), Some(Unit::Feet)));
    }
}

#[test]
fn ambiguous_or_damaged_text_is_refused_with_the_cause() {
    for (text, cause) in [
        ("x,y,z\n1,5,2,5,3,5\n4,5,5,5,6,5\n", "decimal marks"),
        ("1,05,2,50,3,75\n4,10,5,00,6,25\n", "decimal marks"),
        ("1 5.5 6.5 7.5\n2 1.5 2.5 3.5\n3 1.5 2.5 3.5\n", "point number"),
        ("x,y,intensity\n1.5,2.5,3\n", "name the coordinates"),
        ("x,y,z,x\n1.5,2.5,3,4\n", "two columns"),
        ("1.5 2.5 3.5\n1.5 2.5\n", "line 2"),
        ("1.5 2.5\n1.5 2.5 3.5\n1.5 2.5 3.5\n", "line 1"),
        ("1.5 oops 3.5\n1.5 2.5 3.5\n", "\"oops\""),
        ("1.5,(2.5),3.5\n1.5,2.5,3.5\n", "\"(2.5)\""),
        ("1.5 2.5 3.5\nlost some rows here\n1.5 2.5 3.5\n", "line 2"),
        ("0.5;0,5;1,234\n0.5;0,5;1\n", "\"1,234\""),
        ("5\n1.5 2.5 3.5\n", "cut short"),
        ("1.5 2.5\n3.5 4.5\n", "no rows of x, y and z"),
    ] {
        assert_refused(read("cloud.txt", text), cause);
    }
    for header in [PCD, PLY] {
        assert_refused(read("cloud", format!("{header}{}", &PLAIN[..30])), "cut short");
        assert_refused(read("cloud", format!("{header}{PLAIN}{PLAIN}")), "more points");
    }
}

#[test]
fn missing_values_keep_their_rows() {
    let cloud = read("a.csv", "x,y,z\n1.5,,3\nNA,2,3\n1,2,-nan(ind)\n4,5,6\n").unwrap();
    let usable = rows(&cloud).into_iter().map(|point| point.iter().all(|value| value.is_finite()));
    assert_eq!(Vec::from_iter(usable), [false, false, false, true]);
}

#[test]
fn declared_floats_keep_the_digits_that_a_float_would_lose() {
    let cloud = read("a.pcd", format!("{PCD}0.1 0 0\n289814.15 4320978.61 1\n1 2 3\n")).unwrap();
    assert_eq!(rows(&cloud)[..2], [[f64::from(0.1f32), 0.0, 0.0], [289814.15, 4320978.61, 1.0]]);
}

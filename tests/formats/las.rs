//! What a LAS file says of its points: which are not to be used, and in what unit they are.

use std::io::Cursor;

use las::point::{Classification, Format};
use las::{Builder, Point, Vlr, Writer};
use ndt_match::{Matcher, Warning};

use crate::common::cases::config;
use crate::{read, rows, scattered, summarize, with_file};

fn builder(point_format: u8, is_compressed: bool) -> Builder {
    let mut builder = Builder::from((1, if point_format < 6 { 2 } else { 4 }));
    builder.point_format = Format::new(point_format).unwrap();
    builder.point_format.is_compressed = is_compressed;
    builder
}

fn written(builder: Builder, count: usize, change: impl Fn(usize, &mut Point)) -> Vec<u8> {
    let mut writer = Writer::new(Cursor::new(Vec::new()), builder.into_header().unwrap()).unwrap();
    for (row, [x, y, z]) in scattered(count, [9.0; 3], [10.0; 3]).into_iter().enumerate() {
        let gps_time = Some(row as f64);
        let mut point = Point { x, y, z, gps_time, ..Default::default() };
        change(row, &mut point);
        writer.write_point(point).unwrap();
    }
    writer.into_inner().unwrap().into_inner()
}

#[test]
fn withheld_points_and_noise_are_left_out_and_counted() {
    // The first chunks are withheld whole.
    let flag = |row: usize, point: &mut Point| {
        point.is_withheld = row < 60_000;
        (point.is_synthetic, point.is_key_point) = (row.is_multiple_of(3), row.is_multiple_of(7));
        point.classification = Classification::new([2, 7, 18, 6, 23][row % 5]).unwrap();
    };
    let kept = (60_000..61_000).filter(|row| !matches!(row % 5, 1 | 2)).map(f64::from);
    let kept = Vec::from_iter(kept);
    for (point_format, is_compressed) in [(1, false), (1, true), (6, false), (6, true)] {
        let bytes = written(builder(point_format, is_compressed), 61_000, flag);
        let cloud = read("a.las", &bytes).unwrap();
        assert_eq!((cloud.points().len(), cloud.raw_times().unwrap()), (600, &kept[..]));
        let open = |path: &_| Matcher::open(path, &config(ndt_match::Backend::Cpu)).unwrap();
        let warnings =
            with_file("a.las", &bytes, |path| open(path.to_owned().as_path()).warnings());
        assert_eq!(Vec::from_iter(warnings.iter().map(Warning::code)), ["left_out"]);
        let message = warnings[0].to_string();
        assert!(message.contains("60000 ") && message.contains(" 400 "), "{message}");
    }
}

#[test]
fn version_1_5_is_read_as_1_4_is() {
    for is_compressed in [false, true] {
        let mut longer = builder(6, is_compressed);
        longer.padding = vec![0; 18];
        let mut bytes = written(longer, 100, |_, _| ());
        let old = read("a.las", &bytes).unwrap();
        bytes[25] = 5;
        // The 32-bit count of older versions is zero.
        bytes[107..111].fill(0);
        assert_eq!((rows(&read("a.las", &bytes).unwrap()), old.points().len()), (rows(&old), 100));
    }
}

/// The warnings about a file that has these GeoTIFF keys and this well-known text.
fn warned(keys: &[[u16; 2]], wkt: &str) -> String {
    let directory = keys.iter().flat_map(|&[key, value]| [key, 0, 1, value]);
    let directory = [1, 1, 0, keys.len() as u16].into_iter().chain(directory);
    let mut builder = builder(1, false);
    for (record_id, data) in
        [(34735, directory.flat_map(u16::to_le_bytes).collect()), (2112, wkt.into())]
    {
        let (user_id, description) = ("LASF_Projection".into(), String::new());
        builder.vlrs.push(Vlr { user_id, record_id, description, data });
    }
    let warnings =
        with_file("a.las", written(builder, 100, |_, _| ()), summarize).unwrap().warnings();
    String::from_iter(warnings.iter().map(|warning| format!("{}: {warning}", warning.code())))
}

#[track_caller]
fn assert_warned(warned: String, axes: Option<&str>) {
    let is_right =
        |axes| warned.starts_with("feet") && warned.contains(&format!("multiply {axes} by"));
    assert!(axes.map_or(warned.is_empty(), is_right), "{warned:?}, not {axes:?}");
}

#[test]
fn feet_show_in_epsg_codes_and_in_one_axis() {
    const PROJECTED: u16 = 3072;
    const LINEAR_UNIT: u16 = 3076;
    const VERTICAL: u16 = 4096;
    const VERTICAL_UNIT: u16 = 4099;
    for (keys, axes) in [
        (&[[PROJECTED, 2263]][..], Some("them")),
        (&[[PROJECTED, 6539], [VERTICAL, 6360]], Some("them")),
        (&[[PROJECTED, 2992], [VERTICAL, 5703]], Some("x and y")),
        (&[[PROJECTED, 26918], [VERTICAL, 6360]], Some("z")),
        (&[[PROJECTED, 26918], [VERTICAL, 8228]], Some("z")),
        (&[[PROJECTED, 26918], [LINEAR_UNIT, 9001], [VERTICAL_UNIT, 9003]], Some("z")),
        (&[[PROJECTED, 26918], [VERTICAL, 5703]], None),
        // A key for the unit overrides the code's.
        (&[[PROJECTED, 26918], [LINEAR_UNIT, 9003]], Some("them")),
        (&[[PROJECTED, 2263], [LINEAR_UNIT, 9001], [VERTICAL, 6360], [VERTICAL_UNIT, 9001]], None),
    ] {
        assert_warned(warned(keys, ""), axes);
    }
}

#[test]
fn feet_show_in_well_known_text_wherever_its_units_stand() {
    let [metre, foot] = ["UNIT[\"metre\",1]", "UNIT[\"US survey foot\",0.304800609601219]"];
    let base =
        "GEOGCS[\"NAD83\",DATUM[\"d\",SPHEROID[\"s\",6378137,298.25]],UNIT[\"degree\",0.01745]]";
    let old = |unit| format!("PROJCS[\"a [ftUS], b\",{base},PROJECTION[\"tm\"],{unit}]");
    let early = |unit| format!("PROJCS[\"a\",{base},{unit},PROJECTION[\"tm\"]]");
    let height = |unit| format!("VERT_CS[\"h\",VERT_DATUM[\"v\",2005],{unit}]");
    let new = |parameter, axis| {
        format!(
            "PROJCRS[\"a\",CONVERSION[\"c\",PARAMETER[\"False easting\",9,LENGTH{parameter}]],\n\
             CS[Cartesian,2],AXIS[\"(E)\",east,LENGTH{axis}],AXIS[\"(N)\",north,LENGTH{axis}]]"
        )
    };
    let new_height = format!("VERTCRS[\"h\",CS[vertical,1],AXIS[\"up\",up,LENGTH{foot}]]");
    for (wkt, axes) in [
        (old(metre), None),
        (old(foot), Some("them")),
        (early(foot), Some("them")),
        (new(foot, metre), None),
        (new(metre, foot), Some("them")),
        (format!("COMPD_CS[\"c\",{},{}]", old(metre), height(foot)), Some("z")),
        (format!("COMPD_CS[\"c\",{},{}]", early(foot), height(metre)), Some("x and y")),
        (format!("{},VERTCS[\"h\",{foot}]", old(metre)), Some("z")),
        (format!("COMPOUNDCRS[\"c\",{},{new_height}]", new(metre, metre)), Some("z")),
        ("EPSG:2263".into(), Some("them")),
        ("EPSG:26918+6360".into(), Some("z")),
    ] {
        assert_warned(warned(&[], &wkt), axes);
    }
    assert_warned(warned(&[[4099, 9002]], &old(metre)), Some("z"));
    assert!(warned(&[], base).starts_with("degrees"));
}

//! Advice that is given when it is true, and only then.

use crate::{MAP, SCAN, Scratch, TRUTH, points, run};

fn scaled(path: &str, scale: [f64; 3]) -> Vec<[f64; 3]> {
    points(path).iter().map(|point| [0, 1, 2].map(|axis| point[axis] * scale[axis])).collect()
}

#[test]
fn feet_are_suspected_only_where_the_scan_fits_in_them() {
    let scratch = Scratch::new();
    // In metres, but with storeys that make it as tall as a map in feet.
    let storey = |up_m| points(SCAN).into_iter().map(move |[x, y, z]| [x, y, z + up_m]);
    let height_m = ndt_match::Summary::sampled((&points(SCAN)).into()).extent().unwrap()[2];
    let tall = Vec::from_iter(storey(0.0).chain(storey(2.3 * height_m)));
    let lost = run(&[&scratch.cloud("tall.pcd", tall), &SCAN, &"--guess", &"0 900 0 0 0 0"]);
    assert!(!lost.exits(1).err.contains("feet"));

    let feet = scratch.cloud("feet.pcd", scaled(SCAN, [1.0 / 0.3048; 3]));
    run(&[&feet, &SCAN, &"--guess", &"0 0 0 0 0 0"]).exits(1).says("the map is").says("feet");
    run(&[&SCAN, &feet, &"--guess", &"0 0 0 0 0 0"]).exits(1).says("the scan is").says("feet");
}

#[test]
fn a_tiny_cloud_is_told_its_size_and_no_resolution() {
    let scratch = Scratch::new();
    let [map, scan] = [MAP, SCAN].map(|path| scratch.cloud(&path[5..], scaled(path, [1e-6; 3])));
    for resolution in [&[][..], &[&"--resolution" as _, &"0.5" as _]] {
        let ran =
            run(&[&[&map as &dyn AsRef<std::ffi::OsStr>, &scan], resolution].concat()).exits(2);
        assert!(!ran.says("mm across").err.contains("use a resolution"));
    }
    run(&[&MAP, &scan, &"--guess", &TRUTH]).exits(1).says("mm across");
}

#[test]
fn writing_a_pcd_of_doubles_is_remarked_on() {
    let scratch = Scratch::new();
    let utm = Vec::from_iter(points(MAP).into_iter().map(|[x, y, z]| [x + 5e5, y + 5e6, z]));
    let (map, guess) = (scratch.cloud("utm.ply", utm), "500074 4999999.4 0.1 0 0 0.44");
    let write =
        |name| run(&[&map, &SCAN, &"--guess", &guess, &"--output", &scratch.path(name)]).exits(0);
    write("a.pcd").says("doubles").says("PCL");
    assert!(!write("a.ply").err.contains("doubles"));
    let near = crate::run_sample(&[&"--output", &scratch.path("b.pcd")]).exits(0);
    assert!(!near.err.contains("doubles"));
}

#[test]
fn a_scans_own_viewpoint_is_as_good_as_the_flag() {
    let scratch = Scratch::new();
    let shifted = points(SCAN).into_iter().filter(|point| *point != [0.0; 3]);
    let plain =
        scratch.cloud("plain.pcd", Vec::from_iter(shifted.map(|[x, y, z]| [x + 9.0, y, z + 2.0])));
    let mut bytes = std::fs::read(&plain).unwrap();
    let at = bytes.windows(9).position(|word| word == b"VIEWPOINT").unwrap();
    bytes[at + 10..][..5].copy_from_slice(b"9 0 2");
    let (stated, guess) = (scratch.file("stated.pcd", bytes), "65.9 -4.4 -2.1 0 0 0.44");
    let by_file = run(&[&MAP, &stated, &"--guess", &guess, &"--json"]).exits(0).object();
    let by_flag =
        run(&[&MAP, &plain, &"--guess", &guess, &"--json", &"--viewpoint", &"9 0 2"]).object();
    assert_eq!((&by_file["pose"], &by_file["measures"]), (&by_flag["pose"], &by_flag["measures"]));
}

//! Far points cost nothing: memory follows the occupied cells.

use ndt_match::{Backend, Matcher, io};

use crate::common::cases::{Pose, config};
use crate::common::emulator::Emulator;
use crate::common::tiles::{read_points, shifted};
use crate::{assert_same, common, localize, scan, street, truth};

const STRAYS: [[f32; 3]; 4] =
    [[5000.0, 5000.0, 300.0], [-9e5, 2e5, 1.0], [3e38, 0.0, 0.0], [f32::INFINITY; 3]];

fn check_strays(map: &[[f32; 3]], scan: &[[f32; 3]], truth: &Pose, backend: Backend) {
    let clean = Matcher::new(map, &config(backend)).unwrap();
    let expected = localize(&clean, scan, truth);
    assert_eq!(clean.warnings(), []);
    for points in [[&STRAYS, map].concat(), [map, &STRAYS].concat()] {
        let matcher = Matcher::new(&points, &config(backend)).unwrap();
        assert_same(&localize(&matcher, scan, truth), &expected);
        assert!(matcher.info().peak_gpu_memory_bytes <= 2 * clean.info().peak_gpu_memory_bytes);
        assert!(matches!(matcher.warnings()[..], [ndt_match::Warning::Strays { count: 1, .. }]));
    }
}

fn check_clusters(backend: Backend) {
    let sites = [[0.0; 2], [80_000.0, -60_000.0]];
    let points = sites.map(|site| shifted(&street(), site)).concat();
    let matcher = Matcher::new(&points, &config(backend)).unwrap();
    assert_eq!(matcher.warnings(), []);
    for site in sites {
        localize(&matcher, &scan(), &truth(site));
    }
}

#[test]
fn strays_and_distant_clusters_change_no_pose() {
    for backend in common::backends() {
        check_strays(&street(), &scan(), &truth([0.0; 2]), backend);
        check_clusters(backend);
    }
}

#[test]
fn nor_on_the_emulated_driver() {
    let Some(emulator) = Emulator::new() else { return };
    let body = || {
        check_strays(&street(), &scan(), &truth([0.0; 2]), Backend::Gpu);
        check_clusters(Backend::Gpu);
    };
    emulator.rerun(body).assert_clean();
}

#[test]
fn nor_in_a_real_map() {
    let Some(folder) = common::real_data().map(|data| data.join("kitti07")) else { return };
    let [map, scan] = ["map.pcd", "scan.pcd"].map(|name| read_points(folder.join(name)));
    for backend in common::backends() {
        check_strays(&map, &scan, &io::read_pose(folder.join("truth.txt")).unwrap(), backend);
    }
}

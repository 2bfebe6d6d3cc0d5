//! The saved map: its bytes, and what is said when they are damaged.

use std::path::Path;

use ndt_match::{Backend, Matcher, Result};

use crate::common::cases::config;
use crate::common::emulator::Emulator;
use crate::{assert_refused, common, config_2m, localize, saved_bytes, scan, street, truth};

/// Written by the first release, from the middle of `data/map.pcd`. Never make it again.
const VERSION_1: &str = "tests/fixtures/maps/version-1.ndt";

fn open_bytes(folder: &Path, bytes: &[u8]) -> Result<Matcher> {
    let mut config = config(Backend::Cpu);
    config.threads = Some(1);
    std::fs::write(folder.join("map.ndt"), bytes).unwrap();
    Matcher::open(folder.join("map.ndt"), &config)
}

/// Two blocks: a cell with a voxel, and one with a single point. One row is a no-return.
fn small_map() -> Vec<u8> {
    let mut points = vec![[-0.5f32, 65.0, 2.25], [0.0; 3]];
    points.extend((0..8).map(|corner| [0, 1, 2].map(|axis| 0.5 + f32::from(corner >> axis & 1u8))));
    saved_bytes(&Matcher::new(&points, &config_2m(Backend::Cpu)).unwrap())
}

#[test]
fn a_map_of_the_first_release_opens_and_localizes() {
    for backend in common::backends() {
        localize(&Matcher::open(VERSION_1, &config(backend)).unwrap(), &scan(), &truth([0.0; 2]));
    }
}

#[test]
fn such_a_map_is_saved_again_in_the_current_format() {
    let (folder, old) =
        (tempfile::tempdir().unwrap(), Matcher::open(VERSION_1, &config(Backend::Cpu)).unwrap());
    let new = open_bytes(folder.path(), &saved_bytes(&old)).unwrap();
    let [old, new] = [old, new].map(|matcher| localize(&matcher, &scan(), &truth([0.0; 2])));
    assert_eq!(old, new);
}

#[test]
fn the_bytes_are_as_documented() {
    let words = |words: &[i32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let longs = |longs: &[u64]| Vec::from_iter(longs.iter().flat_map(|long| long.to_le_bytes()));
    let crc = |bytes: &[u8]| crc32fast::hash(bytes).to_le_bytes().to_vec();
    let sealed = |bytes: Vec<u8>| [bytes.clone(), crc(&bytes)].concat();

    let [x, y, z] = [3072, 2048, 512];
    let lone =
        [words(&[-1, 32, 1, 1]), longs(&[x, y, z, x * x, x * y, x * z, y * y, y * z, z * z])]
            .concat();
    let (sum, square, mixed) = (8 * 2048, 4 * (1024 * 1024 + 3072 * 3072), 8 * 2048 * 2048);
    let cube = [
        words(&[0, 0, 0, 8]),
        longs(&[sum, sum, sum, square, mixed, mixed, square, mixed, square]),
    ]
    .concat();
    let place = |[x, y, z]: [i32; 3]| x | y << 9 | z << 18;
    let corners =
        (0..8).map(|corner| place([0, 1, 2].map(|axis| 128 + 256 * (corner >> axis & 1))));
    let lone = [lone, words(&[1, place([384, 256, 64])])].concat();
    let cube = [cube, words(&[8]), words(&Vec::from_iter(corners))].concat();
    let directory =
        [words(&[-1, 1, 1]), crc(&lone), words(&[1, 0, 0, 1]), crc(&cube), words(&[8])].concat();
    let header = sealed([longs(&[2f64.to_bits(), 2, 2, 1]), crc(&directory)].concat());
    let preamble = sealed([b"\x89NDTMAP\n".to_vec(), words(&[2])].concat());
    assert_eq!(small_map(), [preamble, header, directory, lone, cube].concat());
}

#[test]
fn every_flipped_bit_and_every_cut_is_named() {
    let (folder, bytes) = (tempfile::tempdir().unwrap(), small_map());
    let open = |bytes: &[u8]| open_bytes(folder.path(), bytes);
    open(&bytes).unwrap();
    for bit in 0..8 * bytes.len() {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert_refused(open(&flipped), "the saved map is damaged");
    }
    for length in 1..bytes.len() {
        assert_refused(open(&bytes[..length]), "the saved map is cut short");
    }
    assert_refused(open(&[&bytes[..], b"\n"].concat()), "the saved map is damaged");
}

#[test]
fn a_newer_version_and_another_resolution_are_named() {
    let (folder, mut bytes) = (tempfile::tempdir().unwrap(), small_map());
    bytes[8] = 3;
    let checksum = crc32fast::hash(&bytes[..12]);
    bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
    assert_refused(open_bytes(folder.path(), &bytes), "version 3, which is newer");

    let mut config = config(Backend::Cpu);
    config.resolution_m = Some(1.0);
    assert_refused(Matcher::open(VERSION_1, &config), "saved at a resolution of 2 m");
}

#[test]
fn the_bytes_depend_on_neither_order_nor_back_end() {
    let bytes = |backend, points: &[[f32; 3]]| {
        saved_bytes(&Matcher::new(points, &config(backend)).unwrap())
    };
    let (expected, reversed) =
        (bytes(Backend::Cpu, &street()), Vec::from_iter(street().into_iter().rev()));
    if let Some(emulator) = Emulator::new() {
        emulator.rerun(|| assert!(bytes(Backend::Gpu, &reversed) == expected)).assert_clean();
    }
    for backend in common::backends() {
        assert!(bytes(backend, &reversed) == expected, "{backend}");
    }
    let folder = tempfile::tempdir().unwrap();
    assert!(saved_bytes(&open_bytes(folder.path(), &expected).unwrap()) == expected);
}

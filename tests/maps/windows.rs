//! A large map is used through a window, which gives the whole map's poses.

use std::io::{Seek, SeekFrom, Write};

use ndt_match::sim::Scene;
use ndt_match::{AlignOptions, Backend, Config, Error, Matcher, SearchOptions, Status};
use tempfile::TempDir;

use crate::common::cases::{config, is_right};
use crate::common::emulator::Emulator;
use crate::common::tiles::{shifted, write_index, write_tiles};
use crate::{
    assert_refused, assert_same, common, config_2m, localize, saved_bytes, scan, street, truth,
};

/// Each is beyond the reach of the other's window. The first straddles two blocks' edges.
pub const SITES: [[f32; 2]; 2] = [[-714.0, 320.0], [301.0, -409.0]];

pub fn streets() -> Vec<[f32; 3]> {
    SITES.map(|site| shifted(&street(), site)).concat()
}

pub fn indexed_tiles(points: &[[f32; 3]]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write_index(folder.path(), &write_tiles(folder.path(), points, 50), 50);
    folder
}

/// Tiles that far outweigh the budget are left unread, even on the CPU.
pub fn lazy(mut config: Config) -> Config {
    config.gpu_memory_bytes = Some(1024);
    config
}

/// Beside the streets, a lattice of 160,000 cells.
fn wide_map() -> Vec<[f32; 3]> {
    let along = || (0..400i16).map(|step| 1000.0 + 4.0 * f32::from(step));
    along().flat_map(|x| along().map(move |y| [x, y, 0.0])).chain(streets()).collect()
}

fn assert_windowed_like_whole(windowed: &Matcher) {
    let whole = Matcher::new(&streets(), &config_2m(Backend::Cpu)).unwrap();
    for site in [SITES[0], SITES[1], SITES[0]] {
        assert_same(
            &localize(windowed, &scan(), &truth(site)),
            &localize(&whole, &scan(), &truth(site)),
        );
    }
    assert!(windowed.info().is_windowed && !whole.info().is_windowed);
}

#[test]
fn unread_tiles_give_the_whole_maps_poses_and_saved_bytes() {
    let folder = indexed_tiles(&streets());
    let matcher = Matcher::open(folder.path(), &lazy(config(Backend::Cpu))).unwrap();
    assert_windowed_like_whole(&matcher);
    assert!(
        saved_bytes(&matcher)
            == saved_bytes(&Matcher::new(&streets(), &config(Backend::Cpu)).unwrap())
    );

    let guesses = [SITES[0], SITES[0], SITES[1], [5000.0; 2]].map(truth);
    let found = matcher.align_guesses(&scan(), &guesses, &AlignOptions::default()).unwrap();
    assert_eq!(
        Vec::from_iter(found.iter().map(|found| found.is_localized())),
        [true, true, true, false]
    );
}

#[test]
fn preloading_reads_the_tiles_that_are_listed() {
    let (folder, mut config) = (indexed_tiles(&streets()), lazy(config_2m(Backend::Cpu)));
    let cells = |config: &Config| Matcher::open(folder.path(), config).unwrap().info().cells;
    assert_eq!(cells(&config), None);
    config.preload_tiles = true;
    assert!(cells(&config) >= Matcher::new(&streets(), &config).unwrap().info().cells);

    let rows = |tile| ndt_match::io::read_cloud(tile).unwrap().points().len();
    let tiles = ndt_match::io::tile_paths(folder.path()).unwrap();
    assert_eq!(tiles.iter().map(rows).sum::<usize>(), streets().len());
}

#[test]
fn only_the_needed_tiles_are_read_and_prepare_reads_them_ahead() {
    let folder = indexed_tiles(&streets());
    let tile = folder.path().join("350_-450.pcd");
    let bytes = std::fs::read(&tile).unwrap();
    std::fs::write(&tile, "").unwrap();
    let matcher = Matcher::open(folder.path(), &lazy(config_2m(Backend::Cpu))).unwrap();
    localize(&matcher, &scan(), &truth(SITES[0]));
    assert_refused(matcher.align(&scan(), &truth(SITES[1])), "350_-450.pcd");

    std::fs::write(&tile, bytes).unwrap();
    matcher.prepare(&truth(SITES[1]).translation.vector).unwrap();
    folder.close().unwrap();
    for site in SITES {
        localize(&matcher, &scan(), &truth(site));
    }
}

#[test]
fn a_tile_that_the_index_misplaces_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let lines = write_tiles(folder.path(), &shifted(&street(), [1000.0; 2]), 500);
    write_index(folder.path(), &lines.replace("[1000,", "[0,"), 500);
    let matcher = Matcher::open(folder.path(), &lazy(config(Backend::Cpu))).unwrap();
    assert_refused(
        matcher.align(&scan(), &truth([0.0, 1000.0])),
        "not where the folder's index says",
    );
}

#[test]
fn unread_tiles_are_still_warned_of() {
    let folder = indexed_tiles(&shifted(&street(), [500_000.0, 4_900_000.0]));
    let matcher = Matcher::open(folder.path(), &lazy(config(Backend::Cpu))).unwrap();
    assert_eq!(
        Vec::from_iter(matcher.warnings().iter().map(|warning| warning.code())),
        ["rounded_to_float32"]
    );
}

#[test]
fn a_tile_added_to_a_window_is_used() {
    let folder = indexed_tiles(&shifted(&street(), SITES[0]));
    let matcher = Matcher::open(folder.path(), &lazy(config(Backend::Cpu))).unwrap();
    assert_eq!(matcher.align(&scan(), &truth(SITES[1])).unwrap().status, Status::Lost);
    matcher.add_tile("new", &shifted(&street(), SITES[1])).unwrap();
    assert_windowed_like_whole(&matcher);
}

#[test]
fn a_search_goes_through_every_window() {
    let search = |points: &[[f32; 3]], options: &SearchOptions| {
        let folder = indexed_tiles(points);
        let matcher = Matcher::open(folder.path(), &lazy(config(Backend::Cpu))).unwrap();
        let found = matcher.search(&scan(), options).unwrap();
        assert!(matcher.info().is_windowed);
        found
    };
    let mut options = SearchOptions::default();
    let other = shifted(&Scene::street(2).map(0.5, 2), SITES[1]);
    let found = search(&[shifted(&street(), SITES[0]), other].concat(), &options);
    assert!(found.is_localized() && is_right(&found.map_from_scan, &truth(SITES[0])), "{found:?}");

    let found = search(&streets(), &options);
    assert_eq!(found.status, Status::Degenerate);
    for site in SITES {
        let poses = [found.map_from_scan, found.rival.unwrap()];
        assert!(poses.iter().any(|pose| is_right(pose, &truth(site))), "{found:?}");
    }

    options.around = Some((truth([SITES[1][0] + 20.0, SITES[1][1]]), 30.0));
    let found = search(&streets(), &options);
    assert!(found.is_localized() && is_right(&found.map_from_scan, &truth(SITES[1])), "{found:?}");
}

#[test]
fn a_wide_saved_map_is_checked_whole_and_then_read_by_blocks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("map.ndt");
    Matcher::new(&wide_map(), &config_2m(Backend::Cpu)).unwrap().save(&path).unwrap();
    let matcher = Matcher::open(&path, &config(Backend::Cpu)).unwrap();

    // The last cell is the lattice's far corner.
    let mut file = std::fs::OpenOptions::new().write(true).open(&path).unwrap();
    file.seek(SeekFrom::End(-1)).and_then(|_| file.write_all(&[1])).unwrap();
    assert_windowed_like_whole(&matcher);
    assert_refused(matcher.align(&scan(), &truth([2500.0; 2])), "damaged");
    assert_refused(Matcher::open(&path, &config(Backend::Cpu)), "damaged");
}

fn check_budget() {
    const BUDGET_BYTES: u64 = 8 << 20;
    let mut config = config_2m(Backend::Gpu);
    config.gpu_memory_bytes = Some(BUDGET_BYTES);
    let matcher = Matcher::new(&wide_map(), &config).unwrap();
    assert_windowed_like_whole(&matcher);
    assert!(matcher.info().peak_gpu_memory_bytes <= BUDGET_BYTES);

    // No window of a solid cube fits.
    let along = || (0..64i16).map(|step| 1.0 + 2.0 * f32::from(step));
    let cube = along().flat_map(|x| along().flat_map(move |y| along().map(move |z| [x, y, z])));
    let cube: Vec<_> = cube.chain(street()).collect();
    let outcome = Matcher::new(&cube, &config).and_then(|map| map.align(&scan(), &truth([0.0; 2])));
    let Err(Error::GpuMemory { fitting_resolution_m, .. }) = outcome else { panic!("{outcome:?}") };
    config.resolution_m = Some(fitting_resolution_m.unwrap());
    assert!(!Matcher::new(&cube, &config).unwrap().info().is_windowed);
}

#[test]
fn a_map_beyond_the_budget_is_windowed_on_a_gpu() {
    if common::has_gpu() {
        check_budget();
    }
}

#[test]
fn and_on_the_emulated_driver() {
    let Some(emulator) = Emulator::new() else { return };
    emulator.rerun(check_budget).assert_clean();
}

//! The resolution that is chosen.

use ndt_match::sim::Rng;
use ndt_match::{Backend, Matcher};

use crate::common::cases::config;
use crate::common::tiles::{shifted, write_tiles};
use crate::street;

fn chosen_m(points: &[[f32; 3]]) -> f64 {
    Matcher::new(points, &config(Backend::Cpu)).unwrap().resolution_m()
}

#[test]
fn it_depends_on_neither_order_nor_files_nor_strays() {
    // Enough streets that only a sample of them is counted.
    for streets in [1, 16] {
        let copy = |index: i16| shifted(&street(), [0.0, 111.0 * f32::from(index)]);
        let mut points: Vec<_> = (0..streets).flat_map(copy).collect();
        assert_eq!(chosen_m(&points), 2.0);

        let folder = tempfile::tempdir().unwrap();
        write_tiles(folder.path(), &points, 75);
        assert_eq!(
            Matcher::open(folder.path(), &config(Backend::Cpu)).unwrap().resolution_m(),
            2.0
        );

        let mut rng = Rng::new(1);
        points.extend((0..2000).map(|_| [0; 3].map(|_| rng.uniform(-1e5, 1e5) as f32)));
        points.extend([[3e38, 0.0, 0.0], [f32::NAN; 3]].into_iter().chain([[0.0; 3]; 20_000]));
        for last in (1..points.len()).rev() {
            points.swap(last, rng.below(last + 1));
        }
        assert_eq!(chosen_m(&points), 2.0);
    }
}

#[test]
fn it_follows_the_density_and_the_size() {
    let floor = |side: i16, spacing_m: f32| {
        let along = move || (0..side).map(move |step| spacing_m * (0.5 + f32::from(step)));
        Vec::from_iter(along().flat_map(|x| along().map(move |y| [x, y, 0.3])))
    };
    assert_eq!(chosen_m(&floor(400, 0.1)), 1.0);
    assert_eq!(chosen_m(&floor(400, 0.5)), 2.0);
    assert_eq!(chosen_m(&floor(400, 1.0)), 4.0);
    assert_eq!(chosen_m(&floor(300, 0.01)), 0.25);
    assert_eq!(chosen_m(&floor(100, 0.002)), 1.0 / 64.0);
    // A sparse fringe does not coarsen a dense centre.
    assert_eq!(chosen_m(&[floor(300, 0.1), floor(200, 1.0)].concat()), 1.0);
}

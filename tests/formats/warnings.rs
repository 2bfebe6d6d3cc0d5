//! Each warning comes when it should, and only then.

use ndt_match::{Summary, Unit, Warning, lost_hints, pair_warnings};

use crate::scattered;

const STREET: [f64; 3] = [120.0, 100.0, 6.0];
const UTM: [f64; 3] = [515_000.0, 4_918_000.0, 300.0];

fn summary(points: &Vec<[f64; 3]>) -> Summary {
    Summary::sampled(points.into())
}

fn codes(warnings: Vec<Warning>) -> Vec<&'static str> {
    warnings.iter().map(Warning::code).collect()
}

fn each(points: &[[f64; 3]], change: impl Fn(f64) -> f64) -> Vec<[f64; 3]> {
    points.iter().map(|point| point.map(&change)).collect()
}

#[test]
fn rounding_to_float32_shows_even_after_another_save() {
    let survey = scattered(5000, UTM, STREET);
    let rounded = each(&survey, |value| f64::from(value as f32));
    for scale in [1e9, 1e3, 1e2, 1e1] {
        let saved = |points| summary(&each(points, |value| (value * scale).round() / scale));
        let warnings = saved(&rounded).warnings();
        assert!(matches!(warnings[..], [Warning::RoundedToFloat32 { step_m: 0.5, .. }]), "{scale}");
        assert!(warnings[0].to_string().contains("0.5 m"));
        assert_eq!(saved(&survey).warnings(), []);
    }
    assert_eq!(summary(&each(&survey, f64::round)).warnings(), []);
    let mgrs = scattered(5000, [90_000.0, 90_000.0, 40.0], STREET);
    assert_eq!(summary(&each(&mgrs, |value| f64::from(value as f32))).warnings(), []);
}

#[test]
fn other_units_show() {
    let (map, scan) = (scattered(9000, [0.0; 3], STREET), scattered(3000, [0.0; 3], STREET));
    let degrees = scattered(5000, [139.7, 35.6, 40.0], [0.001, 0.001, 6.0]);
    assert_eq!(codes(summary(&degrees).warnings()), ["degrees"]);
    let millimetres = summary(&each(&map, |value| value * 1000.0));
    assert_eq!(codes(millimetres.warnings()), ["millimetres"]);
    assert_eq!(codes(pair_warnings(&millimetres, &summary(&scan))), ["unit_mismatch"]);

    let mut feet = summary(&each(&map, |value| value / 0.3048));
    assert_eq!(codes(lost_hints(&feet, &summary(&scan))), ["maybe_feet"]);
    assert_eq!(lost_hints(&summary(&map), &summary(&scan)), []);
    feet.declare_unit(Some(Unit::Feet));
    assert_eq!(codes(feet.warnings()), ["feet"]);
    assert_eq!(codes(pair_warnings(&feet, &summary(&scan))), ["unit_mismatch"]);
}

#[test]
fn swapped_and_placed_scans_show() {
    let scan = |centre| summary(&scattered(3000, centre, [60.0, 60.0, 6.0]));
    for centre in [[0.0; 3], UTM] {
        let map = summary(&scattered(20_000, centre, [900.0, 900.0, 9.0]));
        assert_eq!(pair_warnings(&map, &scan([0.0; 3])), []);
        assert_eq!(pair_warnings(&map, &scan([35.0, 0.0, 0.0])), []);
        assert_eq!(pair_warnings(&scan([0.0; 3]), &map), [Warning::Swapped]);
        let placed = scan([centre[0] + 300.0, centre[1], centre[2]]);
        assert_eq!(codes(pair_warnings(&map, &placed)), ["scan_in_map_frame"]);
    }
}

#[test]
fn strays_and_distant_sites_raise_no_alarm() {
    let scan = summary(&scattered(300, [0.0; 3], STREET));
    let strays =
        vec![[5000.0, 5000.0, 300.0], [-9e5, 2e5, 1.0], [3e38, 0.0, 0.0], [f64::INFINITY; 3]];
    for others in [strays, scattered(500, [100_000.0, 0.0, 1500.0], STREET)] {
        let map = summary(&[others, scattered(500, [0.0; 3], STREET)].concat());
        assert_eq!([map.warnings(), pair_warnings(&map, &scan)].concat(), []);
    }
}

#[test]
fn parts_sum_to_the_whole() {
    let lattice = (0..40_000).map(|n| [f64::from(n / 200) / 4.0, f64::from(n % 200) / 4.0, 1.0]);
    let points: Vec<_> = lattice.chain([[0.0; 3], [f64::NAN; 3]]).collect();
    let (mut whole, mut added, mut merged) =
        (Summary::default(), Summary::default(), Summary::default());
    whole.add((&points).into());
    for part in points.chunks(4001) {
        let mut one = Summary::default();
        one.add(part.into());
        added.add(part.into());
        merged.merge(&one);
    }
    for summary in [whole, added, merged] {
        assert_eq!(
            (summary.rows(), summary.finite_points(), summary.no_returns()),
            (40_002, 40_001, 1)
        );
        assert_eq!((summary.min(), summary.max()), (Some([0.0; 3]), Some([49.75, 49.75, 1.0])));
        assert_eq!(summary.spacing(), Some(0.25));
        assert!((summary.centre().unwrap()[0] - 25.0).abs() < 2.5);
        assert!((summary.extent().unwrap()[0] - 45.0).abs() < 2.5);
    }
}

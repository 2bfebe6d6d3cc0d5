use std::path::Path;

use tiny_skia::Pixmap;

use super::above::{MAP_FLAT, MAP_UPRIGHT};
use super::axis::{Scale, number};
use super::canvas::{AMBER, BLUE, Rgb, VERMILION};
use super::*;
use crate::Status;
use crate::sim::Rng;

fn drawn(save: impl FnOnce(&Path) -> crate::Result<()>) -> Pixmap {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("picture.png");
    save(&path).unwrap();
    Pixmap::load_png(path).unwrap()
}

/// The width and height of what has this colour, below the legend.
fn extent(picture: &Pixmap, colour: Rgb) -> [f64; 2] {
    let width = picture.width() as usize;
    let pixels = picture.data().chunks(4).enumerate().skip(125 * width);
    let found: Vec<_> = pixels
        .filter(|(_, pixel)| pixel[..3] == colour)
        .map(|(at, _)| [at % width, at / width])
        .collect();
    [0, 1].map(|axis| {
        let places = found.iter().map(|place| place[axis]);
        places.clone().max().map_or(0.0, |high| (high - places.min().unwrap()) as f64)
    })
}

/// A wall from one place to another, in UTM.
fn wall(from: [f64; 2], to: [f64; 2]) -> impl Iterator<Item = [f64; 3]> {
    (0..=100).flat_map(move |step| {
        let [x, y] = [0, 1].map(|i| from[i] + (to[i] - from[i]) * f64::from(step) / 100.0);
        (0..10).map(move |level| [500_000.0 + x, 5_400_000.0 + y, 0.3 * f64::from(level)])
    })
}

#[test]
fn a_match_has_equal_axes_and_is_framed_on_the_scan_despite_strays() {
    let mut scan: Vec<_> =
        wall([0.0, 0.0], [20.0, 0.0]).chain(wall([0.0, 1.0], [0.0, 11.0])).collect();
    scan.extend([[0.0; 3], [f64::NAN; 3], [1e300; 3]]);
    let fits: Vec<_> = (0..scan.len()).map(|row| row < 1010).collect();
    let floor = wall([0.0, 3.0], [20.0, 3.0]).filter(|point| point[2] == 0.0);
    let map: Vec<_> = wall([10.0, 5.0], [15.0, 5.0]).chain(floor).collect();
    let picture = MatchPicture {
        title: "",
        subtitle: "",
        status: Status::Localized,
        map: MapPoints { points: &map, cell_m: None },
        before: None,
        after: PlacedScan { points: &scan, map_from_scan: None },
        fits: &fits,
    };
    let png = drawn(|path| picture.save(path));
    let px_per_m = extent(&png, BLUE)[0] / 20.0;
    assert!(px_per_m > 50.0, "{px_per_m}");
    assert!((extent(&png, VERMILION)[1] / px_per_m - 10.0).abs() < 0.1);
    assert!((extent(&png, MAP_UPRIGHT)[0] / px_per_m - 5.0).abs() < 0.1);
    assert!(extent(&png, MAP_FLAT)[0] / px_per_m > 19.0);
    assert!(MatchPicture { fits: &[], ..picture }.save("unwritten.png").is_err());
}

#[test]
fn a_track_is_coloured_by_status_and_not_framed_on_lost_poses() {
    let status = |step| if step <= 60 { Status::Localized } else { Status::Degenerate };
    let mut path: Vec<_> =
        (0..=90).map(|step| ([f64::from(step), 0.0, 0.0], status(step))).collect();
    path.push(([9e5, 9e5, 0.0], Status::Lost));
    let picture = TrackPicture { title: "", subtitle: "", map: MapPoints::default(), path: &path };
    let png = drawn(|path| picture.save(path));
    let (localized, degenerate) = (extent(&png, BLUE)[0], extent(&png, AMBER)[0]);
    assert!(localized > 800.0 && (localized / degenerate - 2.0).abs() < 0.1, "{localized}");
}

#[test]
fn bars_and_lines_are_as_long_as_their_values() {
    let series = [30.0, 10.0].map(|value| Series { name: String::new(), values: vec![value] });
    let png =
        drawn(|path| BarChart { groups: &["a"], series: &series, ..Default::default() }.save(path));
    assert!((extent(&png, BLUE)[0] / extent(&png, VERMILION)[0] - 3.0).abs() < 0.03);

    let series =
        [100.0, 10.0].map(|y| Series { name: String::new(), values: vec![[1.0, 1.0], [2.0, y]] });
    let y = Axis { label: "", is_log: true };
    let png = drawn(|path| LineChart { y, series: &series, ..Default::default() }.save(path));
    assert!((extent(&png, BLUE)[1] / extent(&png, VERMILION)[1] - 2.0).abs() < 0.1);
}

#[test]
fn an_axis_holds_any_values_in_a_few_ticks() {
    let mut rng = Rng::new(1);
    for round in 0..4000 {
        let axis = Axis { label: "", is_log: rng.chance(0.5) };
        let reach = [0.0, 3.0, 320.0][round % 3];
        let values =
            [(); 2].map(|()| rng.normal().signum() * 10f64.powf(rng.uniform(-reach, reach)));
        let scale = Scale::new(axis, values.into_iter());
        assert!((2..=14).contains(&scale.ticks.len()), "{values:?}");
        for value in values.into_iter().filter(|&value| axis.can_show(value)) {
            assert!((-1e-6..=1.000_001).contains(&scale.share(value)), "{values:?}");
        }
    }
    let written = [0.0, 0.1 + 0.2, 12.345, 99.99, 100.0, 1000.0, -1_234_567.0, 2e-7].map(number);
    assert_eq!(written, ["0", "0.3", "12.3", "100", "100", "1,000", "−1,234,567", "2e-7"]);
}

#[test]
fn odd_input_still_gives_a_picture() {
    let title = &"a\n\u{1b}[31m 地図".repeat(200);
    let odd = [f64::NAN, f64::INFINITY, -1e308, 9e11, 0.0].map(|value| [value; 3]);
    for (points, cell_m) in [(&odd[..0], 0.0), (&odd[4..], 1e300), (&odd[..], -1.0)] {
        let map = MapPoints { points, cell_m: Some(cell_m) };
        let after = PlacedScan { points, map_from_scan: Some(Default::default()) };
        let (fits, status) = (&vec![true; points.len()], Status::Lost);
        let picture =
            MatchPicture { title, subtitle: title, status, map, before: Some(after), after, fits };
        assert_eq!(drawn(|path| picture.save(path)).width(), 1600);
        let path = &points.iter().map(|&point| (point, Status::Localized)).collect::<Vec<_>>();
        let picture = TrackPicture { title, subtitle: "", map, path };
        assert_eq!(drawn(|path| picture.save(path)).width(), 1600);
    }
}

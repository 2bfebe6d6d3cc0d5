use std::io::{self, Cursor};

use plotters::prelude::{RGBColor, Ranged, WHITE};

use super::above::{MAP_FLAT, MAP_UPRIGHT};
use super::axis::{Scale, number};
use super::canvas::{AMBER, BLUE, VERMILION};
use super::*;
use crate::Status;
use crate::sim::Rng;

const WIDTH_PX: usize = 1600;

fn decoded(png: io::Result<Vec<u8>>) -> Vec<RGBColor> {
    let mut reader = png::Decoder::new(Cursor::new(png.unwrap())).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    assert_eq!(reader.next_frame(&mut bytes).unwrap().width as usize, WIDTH_PX);
    bytes.as_chunks().0.iter().map(|&[r, g, b]| RGBColor(r, g, b)).collect()
}

/// Something is drawn, and nothing runs off the picture.
#[track_caller]
fn assert_within_edges(png: io::Result<Vec<u8>>) {
    let picture = decoded(png);
    let sides =
        picture.chunks(WIDTH_PX).flat_map(|row| row[..4].iter().chain(&row[WIDTH_PX - 4..]));
    let ends = picture[..4 * WIDTH_PX].iter().chain(&picture[picture.len() - 4 * WIDTH_PX..]);
    assert!(sides.chain(ends).all(|&pixel| pixel == WHITE));
    assert!(picture.iter().any(|&pixel| pixel != WHITE));
}

/// The width and height of what has this colour, below the legend.
fn extent(picture: &[RGBColor], colour: RGBColor) -> [f64; 2] {
    let pixels = picture.iter().enumerate().skip(125 * WIDTH_PX);
    let found: Vec<_> = pixels
        .filter(|&(_, &pixel)| pixel == colour)
        .map(|(at, _)| [at % WIDTH_PX, at / WIDTH_PX])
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
    let png = decoded(picture.png());
    let px_per_m = extent(&png, BLUE)[0] / 20.0;
    assert!(px_per_m > 50.0, "{px_per_m}");
    assert!((extent(&png, VERMILION)[1] / px_per_m - 10.0).abs() < 0.1);
    assert!((extent(&png, MAP_UPRIGHT)[0] / px_per_m - 5.0).abs() < 0.1);
    assert!(extent(&png, MAP_FLAT)[0] / px_per_m > 19.0);
    assert!(MatchPicture { fits: &[], ..picture }.png().is_err());
}

fn stop(position: [f64; 3], status: Status) -> Stop {
    Stop { position, status, time_s: position[0], sigma_m: None, error_m: None }
}

#[test]
fn a_track_is_coloured_by_status_and_not_framed_on_lost_poses() {
    let status = |step| if step <= 60 { Status::Localized } else { Status::Degenerate };
    let mut path: Vec<_> =
        (0..=90).map(|step| ([f64::from(step), 0.0, 0.0], status(step))).collect();
    path.push(([9e5, 9e5, 0.0], Status::Lost));
    let path = &Vec::from_iter(path.into_iter().map(|(position, status)| stop(position, status)));
    let picture =
        TrackPicture { title: "", subtitle: "", map: MapPoints::default(), path, names: [""; 3] };
    let png = decoded(picture.png());
    let (localized, degenerate) = (extent(&png, BLUE)[0], extent(&png, AMBER)[0]);
    assert!(localized > 800.0 && (localized / degenerate - 2.0).abs() < 0.1, "{localized}");
}

#[test]
fn bars_and_lines_are_as_long_as_their_values() {
    let series = [30.0, 10.0].map(|value| Series { name: String::new(), values: vec![value] });
    let png = decoded(BarChart { groups: &["a"], series: &series, ..Default::default() }.png());
    assert!((extent(&png, BLUE)[0] / extent(&png, VERMILION)[0] - 3.0).abs() < 0.03);

    let series =
        [100.0, 10.0].map(|y| Series { name: String::new(), values: vec![[1.0, 1.0], [2.0, y]] });
    let y = Axis { label: "", is_log: true };
    let png = decoded(LineChart { y, series: &series, ..Default::default() }.png());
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
            assert!((0..=1000).contains(&scale.map(&value, (0, 1000))), "{values:?}");
        }
    }
    let written = [0.0, 0.1 + 0.2, 12.345, 99.99, 100.0, 1000.0, -1_234_567.0, 2e-7].map(number);
    assert_eq!(written, ["0", "0.3", "12.3", "100", "100", "1,000", "−1,234,567", "2e-7"]);
}

#[test]
fn odd_values_and_names_still_give_a_chart() {
    let text = &"a\n\u{1b}[31m 地図".repeat(200);
    let odd: [&[f64]; 7] = [
        &[],
        &[0.0; 3],
        &[5.0, 5.0 + 1e-15],
        &[f64::NAN, f64::INFINITY, -1e308, 5e-324],
        &[-9e99, 2e-12, 9e99, 1.0],
        &[1.0, 1000.0, 1.001, 999.0, 1.0],
        &[-9e9, 9e9],
    ];
    for (values, is_log) in odd.into_iter().flat_map(|values| [(values, false), (values, true)]) {
        let (axis, title, subtitle) = (Axis { label: text, is_log }, text, text);
        let line = Series { name: text.clone(), values: values.iter().map(|&v| [v; 2]).collect() };
        let series = &vec![line; values.len()];
        assert_within_edges(LineChart { title, subtitle, x: axis, y: axis, series }.png());
        let series = &[Series { name: text.clone(), values: values.to_vec() }];
        let groups = &vec![text.as_str(); values.len()];
        assert_within_edges(BarChart { title, subtitle, axis, groups, series }.png());
    }
    assert_within_edges(BarChart::default().png());
    let error = BarChart { groups: &[""; 1000], ..Default::default() }.png().unwrap_err();
    assert!(error.to_string().contains("too large"), "{error}");
}

#[test]
fn odd_input_still_gives_a_picture() {
    let title = &"a\n\u{1b}[31m 地図".repeat(200);
    let odd = [f64::NAN, f64::INFINITY, -1e308, 9e11, 0.0].map(|value| [value; 3]);
    for (points, cell_m) in
        [(&odd[..0], 0.0), (&odd[3..4], 1.0), (&odd[4..], 1e300), (&odd[..], -1.0)]
    {
        let map = MapPoints { points, cell_m: Some(cell_m) };
        let after = PlacedScan { points, map_from_scan: Some(Default::default()) };
        let (fits, status) = (&vec![true; points.len()], Status::Lost);
        let picture =
            MatchPicture { title, subtitle: title, status, map, before: Some(after), after, fits };
        assert_within_edges(picture.png());
        let timed = |&point: &[f64; 3]| Stop {
            sigma_m: Some(point[1]),
            error_m: Some(point[2]),
            ..stop(point, Status::Localized)
        };
        let path = &Vec::from_iter(points.iter().map(timed));
        let picture = TrackPicture { title, subtitle: "", map, path, names: [title; 3] };
        assert_within_edges(picture.png());
    }
}

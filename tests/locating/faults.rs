//! The kinds of place and sensor that fool a localizer, or that it wrongly refuses.

use std::f64::consts::PI;

use ndt_match::nalgebra::{Matrix6, Point3, Vector3, Vector6};
use ndt_match::sim::{Conditions, Family, MapFault, Rng, Sensor, Site};
use ndt_match::{
    AlignOptions, Alignment, Backend, Cloud, Matcher, ReasonCode, SearchOptions, Status, io,
};

use crate::common::cases::{
    Case, Pose, config, displaced, ellipsoid_radius, guess, is_within, is_wrong,
};
use crate::common::{backends, real_data};

fn sigma(sigma_m: f64, sigma_rad: f64) -> AlignOptions {
    let variances = Vector6::from_fn(|axis, _| if axis < 3 { sigma_m } else { sigma_rad }.powi(2));
    let mut options = AlignOptions::default();
    options.guess_covariance = Some(Matrix6::from_diagonal(&variances));
    options
}

fn around(guess: Option<Pose>, radius_m: f64) -> SearchOptions {
    let mut options = SearchOptions::default();
    options.around = guess.map(|guess| (guess, radius_m));
    options
}

fn planar() -> AlignOptions {
    let mut options = AlignOptions::default();
    options.planar = true;
    options
}

fn matcher<'a>(map: impl Into<ndt_match::Points<'a>>) -> Matcher {
    Matcher::new(map, &config(Backend::Auto)).unwrap()
}

#[track_caller]
fn assert_localized(found: &Alignment, truth: &Pose, within_m: f64) {
    assert!(
        found.is_localized() && is_within(&found.map_from_scan, truth, within_m, 1.0),
        "{truth}: {found:?}"
    );
}

/// Or else degenerate, with the truth as the pose or its rival.
#[track_caller]
fn assert_offered(found: &Alignment, truth: &Pose, within_m: f64) {
    let mut poses = [found.map_from_scan].into_iter().chain(found.rival);
    let is_offered = poses.any(|pose| is_within(&pose, truth, within_m, 1.0));
    assert!(found.status != Status::Lost && is_offered, "{truth}: {found:?}");
}

#[test]
fn every_row_of_the_real_datas_table_holds() {
    let Some(folder) = real_data().map(|data| data.join("faults")) else { return };
    for row in std::fs::read_to_string(folder.join("poses.tsv")).unwrap().lines().skip(1) {
        let [name, files, guess, flags, truth, within_m, is_demanded] =
            Vec::from_iter(row.split('\t'))[..]
        else {
            panic!("{row}")
        };
        println!("{name}");
        let (map, scan) = files.split_once(' ').unwrap();
        let (scan, guess) =
            (io::read_cloud(folder.join(scan)).unwrap(), io::parse_pose(guess).ok());
        let (flag, values) = flags.split_once(' ').unwrap_or((flags, ""));
        let values =
            Vec::from_iter(values.trim_matches('\'').split(' ').flat_map(str::parse::<f64>));
        for backend in backends() {
            let mut config = config(backend);
            config.resolution_m = (flag == "--resolution").then(|| values[0]);
            let matcher = Matcher::open(folder.join(map), &config).unwrap();
            let found = match (flag, guess) {
                ("--search-radius", _) => matcher.search(&scan, &around(guess, values[0])),
                ("--guess-sigma", Some(guess)) => {
                    matcher.align_with(&scan, &guess, &sigma(values[0], values[1]))
                }
                ("--planar", Some(guess)) => matcher.align_with(&scan, &guess, &planar()),
                (_, Some(guess)) => matcher.align(&scan, &guess),
                (_, None) => matcher.search(&scan, &SearchOptions::default()),
            };
            let check = if is_demanded == "yes" { assert_localized } else { assert_offered };
            check(&found.unwrap(), &io::parse_pose(truth).unwrap(), within_m.parse().unwrap());
        }
    }
}

#[test]
fn real_sites_with_little_overlap_or_a_narrow_view_are_localized() {
    let Some(data) = real_data() else { return };
    let sites = [
        ("yard", 0.05),
        ("apartment", 0.05),
        ("livox-narrow", 0.1),
        ("loop-kitti", 0.3),
        ("side-lidar", 0.1),
    ];
    for (name, within_m) in sites {
        let case = Case::real(&data, name);
        for backend in backends() {
            let (matcher, rng) = (case.matcher(backend), &mut Rng::new(1));
            for (scan, truth) in case.scans.iter().cycle().take(6) {
                assert_localized(
                    &matcher.align(scan, &guess(truth, 0.3, 2.0, rng)).unwrap(),
                    truth,
                    within_m,
                );
            }
        }
    }
}

#[test]
fn a_good_guess_is_not_left_for_a_look_alike_in_a_place_that_has_changed() {
    for family in [Family::StoreyedCarPark, Family::Office, Family::Warehouse] {
        let site = Site::new(family, 500, Conditions { changed_share: 1.0, ..Conditions::IDEAL });
        let matcher = matcher(&site.map());
        for seed in 0..4 {
            let (scan, truth) = site.scan(Sensor::Rings32, seed);
            assert_offered(&matcher.align(&scan, &truth).unwrap(), &truth, 0.05);
            assert_localized(
                &matcher.align_with(&scan, &truth, &sigma(0.5, 0.05)).unwrap(),
                &truth,
                0.05,
            );
            let within = matcher.search(&scan, &around(Some(truth), 0.5));
            for wide in
                [within, matcher.align_with(&scan, &truth, &sigma(4.0, 0.1))].map(Result::unwrap)
            {
                assert!(
                    !(wide.is_localized() && is_wrong(&wide.map_from_scan, &truth)),
                    "{wide:?}"
                );
            }
        }
    }
}

/// Points 0.1 m apart on the faces of a box.
fn faces(low: [f64; 3], high: [f64; 3], rng: &mut Rng) -> Vec<[f64; 3]> {
    let mut points = Vec::new();
    for (axis, level) in (0..3).flat_map(|axis| [(axis, low[axis]), (axis, high[axis])]) {
        let area_m2: f64 =
            (1..3).map(|next| high[(axis + next) % 3] - low[(axis + next) % 3]).product();
        for _ in 0..(100.0 * area_m2) as usize {
            let mut point = [0, 1, 2].map(|axis| rng.uniform(low[axis], high[axis]));
            point[axis] = level + 0.01 * rng.normal();
            points.push(point);
        }
    }
    points
}

/// A room of 12 x 8 x 3 m on a slab of 0.3 m, with three cupboards that differ from floor to floor.
fn storey(floor: u32, seed: u64) -> Vec<[f64; 3]> {
    let (z, x, rng) =
        (0.2 + 3.3 * f64::from(floor), 1.0 + 2.5 * f64::from(floor), &mut Rng::new(seed));
    let boxes = [
        ([0.0, 0.0, z], [12.0, 8.0, z + 3.0]),
        ([x, 0.0, z], [x + 3.0, 1.2, z + 2.0]),
        ([0.0, x, z], [1.5, x + 1.5, z + 1.8]),
        ([x + 2.0, x, z], [x + 4.0, x + 1.0, z + 1.2]),
    ];
    boxes.into_iter().flat_map(|(low, high)| faces(low, high, rng)).collect()
}

fn seen_from(pose: &Pose, points: Vec<[f64; 3]>) -> Cloud {
    Vec::from_iter(
        points
            .into_iter()
            .step_by(3)
            .map(|point| <[f64; 3]>::from(pose.inverse_transform_point(&Point3::from(point)))),
    )
    .into()
}

#[test]
fn floors_are_told_apart_and_a_slab_has_two_faces() {
    let matcher = matcher(&Vec::from_iter((0..3).flat_map(|floor| storey(floor, 1))));
    let truth = Pose::new(Vector3::new(7.0, 4.5, 7.9), Vector3::z() * 0.4);
    let scan = seen_from(&truth, storey(2, 2));
    assert_localized(&matcher.align(&scan, &truth).unwrap(), &truth, 0.02);
    let below = displaced(&truth, Vector3::new(0.5, 0.0, -6.6), 120.0);
    for guess in [None, Some(below)] {
        assert_localized(&matcher.search(&scan, &around(guess, 1.0)).unwrap(), &truth, 0.02);
    }
}

#[test]
fn a_nearly_symmetric_room_is_not_trusted_turned_round_or_upside_down() {
    let matcher = matcher(&storey(0, 1));
    let truth = Pose::new(Vector3::new(7.0, 4.5, 1.2), Vector3::z() * 0.4);
    let turned = displaced(&truth, Vector3::new(-2.0, -1.0, 0.0), 180.0);
    assert_offered(
        &matcher.align(&seen_from(&truth, storey(0, 2)), &turned).unwrap(),
        &truth,
        0.05,
    );
    let hanging = truth * Pose::rotation(Vector3::x() * PI);
    let found = matcher.search(&seen_from(&hanging, storey(0, 2)), &SearchOptions::default());
    assert_localized(&found.unwrap(), &hanging, 0.05);
}

#[test]
fn a_radius_bounds_the_position_whatever_fits_beyond_it() {
    let truth = Pose::new(Vector3::new(7.0, 4.5, 1.2), Vector3::z() * 0.4);
    let centre = displaced(&truth, Vector3::new(-1.0, -1.5, 0.0), 0.0);
    let found = matcher(&storey(0, 1))
        .search(&seen_from(&truth, storey(0, 2)), &around(Some(centre), 0.5))
        .unwrap();
    let off_m = (found.map_from_scan.translation.vector - centre.translation.vector).xy().norm();
    assert!(found.status == Status::Lost && off_m <= 0.6, "{found:?}");
}

#[test]
fn an_object_of_18_cm_gets_cells_of_its_own_size() {
    let shrunk =
        |seed| Vec::from_iter(storey(0, seed).into_iter().map(|point| point.map(|x| 0.015 * x)));
    let (matcher, truth) =
        (matcher(&shrunk(1)), Pose::new(Vector3::new(0.08, 0.06, 0.02), Vector3::z() * 0.1));
    assert!(matcher.resolution_m() < 0.04, "{}", matcher.resolution_m());
    let found =
        matcher.align(&seen_from(&truth, shrunk(2)), &displaced(&truth, Vector3::x() * 0.006, 5.0));
    assert_localized(&found.unwrap(), &truth, 0.001);
}

#[test]
fn a_street_is_localized_whatever_its_map_lacks_and_through_rain_or_70_degrees() {
    let ideal = Conditions::IDEAL;
    let cases = [
        (Conditions { changed_share: 1.0, ..ideal }, Sensor::Rings16, 1, None),
        (Conditions { map_fault: MapFault::NoGround, ..ideal }, Sensor::Rings32, 1, None),
        (Conditions { map_fault: MapFault::Thinned, ..ideal }, Sensor::Rings32, 1, None),
        (Conditions { rain_share: 0.5, ..ideal }, Sensor::Rings64, 1, None),
        (ideal, Sensor::View70, 1, None),
        (ideal, Sensor::Rings32, 20, None),
        (ideal, Sensor::Rings32, 1, Some(0.5)),
        (ideal, Sensor::Rings32, 1, Some(4.0)),
    ];
    for (conditions, sensor, map_step, resolution_m) in cases {
        println!("{conditions:?}, {sensor:?}, one in {map_step}, {resolution_m:?}");
        let (site, mut config) =
            (Site::new(Family::Street, 501, conditions), config(Backend::Auto));
        config.resolution_m = resolution_m;
        let matcher =
            Matcher::new(&Vec::from_iter(site.map().into_iter().step_by(map_step)), &config)
                .unwrap();
        for seed in 0..2 {
            let (scan, truth) = site.scan(sensor, seed);
            assert_localized(
                &matcher.align(&scan, &guess(&truth, 0.3, 2.0, &mut Rng::new(seed))).unwrap(),
                &truth,
                0.1,
            );
        }
    }
}

#[test]
fn a_cloud_of_many_viewpoints_or_in_another_frame_is_localized_on_half_a_map() {
    let site = Site::new(Family::Street, 502, Conditions::IDEAL);
    let (first, truth) = site.scan(Sensor::Rings32, 0);
    let is_ahead =
        |point: &[f32; 3]| truth.inverse_transform_point(&Point3::from(*point).cast()).x > 0.0;
    let matcher = matcher(&Vec::from_iter(site.map().into_iter().filter(is_ahead)));
    let along = |step_m: f64| {
        let step = Pose::translation(step_m, 0.0, 0.0);
        Vec::from_iter(
            Cloud::from(site.scan_at(Sensor::Rings16, &(truth * step), 1))
                .transformed(&step)
                .points()
                .iter(),
        )
    };
    let near = displaced(&truth, Vector3::new(0.2, -0.2, 0.0), 1.0);
    assert_localized(
        &matcher.align(&[-4.0, 0.0, 4.0].map(along).concat(), &near).unwrap(),
        &truth,
        0.05,
    );

    let odom_from_sensor = Pose::new(Vector3::new(30.0, -20.0, 1.0), Vector3::z() * 2.0);
    let (scan, mut options) =
        (Cloud::from(first).transformed(&odom_from_sensor), AlignOptions::default());
    for viewpoint_m in [None, Some(odom_from_sensor.translation.vector)] {
        options.viewpoint_m = viewpoint_m;
        let mut found =
            matcher.align_with(&scan, &(near * odom_from_sensor.inverse()), &options).unwrap();
        found.map_from_scan *= odom_from_sensor;
        assert_localized(&found, &truth, 0.05);
    }
}

#[test]
fn a_2d_laser_is_localized_if_the_vehicle_is_planar_and_never_dropped_onto_the_floor() {
    let site = Site::new(Family::Rooms, 503, Conditions::IDEAL);
    for map in [site.planar_map(), site.map()] {
        let (matcher, (scan, truth)) = (matcher(&map), site.scan(Sensor::Laser2d, 0));
        let near = displaced(&truth, Vector3::new(0.2, -0.2, 0.0), 3.0);
        let [held, free] = [planar(), AlignOptions::default()]
            .map(|options| matcher.align_with(&scan, &near, &options).unwrap());
        assert_localized(&held, &truth, 0.03);
        assert_eq!(held.map_from_scan.translation.z, truth.translation.z);
        assert_eq!(
            (free.reason_code, free.unconstrained.len()),
            (Some(ReasonCode::Unconstrained), 3)
        );
        assert!(is_within(&free.map_from_scan, &truth, 0.03, 1.0), "{free:?}");
    }
}

#[test]
fn the_covariance_holds_indoors_and_through_a_narrow_view() {
    let mut radii = Vec::new();
    for family in [Family::Rooms, Family::Office, Family::CarPark] {
        let site = Site::new(family, 504, Conditions::IDEAL);
        let matcher = matcher(&site.map());
        for (seed, sensor) in (0..16).zip([Sensor::Rings16, Sensor::View70].into_iter().cycle()) {
            let (scan, truth) = site.scan(sensor, seed);
            let found =
                matcher.align(&scan, &guess(&truth, 0.3, 1.0, &mut Rng::new(seed))).unwrap();
            radii.extend(found.is_localized().then(|| ellipsoid_radius(&found, &truth)));
        }
    }
    radii.sort_by(f64::total_cmp);
    assert!(
        radii.len() > 36 && radii[radii.len() / 2] > 0.2 && radii[radii.len() * 9 / 10] < 1.0,
        "{radii:.2?}"
    );
}

//! The check of a map.

use std::ops::ControlFlow;

use ndt_match::nalgebra::{Point3, Vector3};
use ndt_match::sim::{Conditions, Family, Scene, Sensor, Site};
use ndt_match::{Backend, CheckOptions, CheckedPlace, Error, Matcher};

use crate::common::backends;
use crate::common::cases::{Pose, config, error};
use crate::common::mapping::{check_and_track, plain_trip};
use crate::common::tiles::shifted;
use crate::{assert_refused, config_2m, street};

fn check(map: &[[f32; 3]], change: impl FnOnce(&mut CheckOptions)) -> Vec<CheckedPlace> {
    let mut options = CheckOptions::default();
    change(&mut options);
    Matcher::new(map, &config(Backend::Cpu)).unwrap().check(&options).unwrap()
}

fn along(scene: &Scene, places_m: impl Iterator<Item = i32>) -> Option<Vec<Pose>> {
    Some(places_m.map(|at_m| scene.pose_at(at_m.into())).collect())
}

#[test]
fn a_street_is_sound_and_a_tunnel_is_weak_along_itself() {
    let scene = Scene::street_into_tunnel(1);
    let (map, mut options) = (scene.map(0.3, 1), CheckOptions::default());
    options.route = along(&scene, (0..100).step_by(20).chain((330..430).step_by(20)));
    for backend in backends() {
        let places = Matcher::new(&map, &config(backend)).unwrap().check(&options).unwrap();
        assert!(places[..5].iter().all(CheckedPlace::is_sound), "{places:?}");
        for place in &places[5..] {
            let ([free], ahead) =
                (&place.weak_directions[..], place.map_from_sensor.rotation * Vector3::x())
            else {
                panic!("{place:?}")
            };
            assert!(
                place.is_weak
                    && !place.follows_weak
                    && !free.is_rotation
                    && free.axis.dot(&ahead).abs() > 0.99,
                "{place:?}"
            );
        }
    }
}

#[test]
fn a_weak_stretch_outlasts_its_places_but_one_weak_place_does_not() {
    let scene = Scene::street_into_tunnel(1);
    let map = scene.map(0.3, 1);
    for (weak, outlasting) in [(1, 0), (6, 5)] {
        let route =
            [10].into_iter().chain((0..weak).map(|it| 340 + 5 * it)).chain((20..100).step_by(10));
        let places = check(&map, |it| it.route = along(&scene, route));
        assert_eq!(places.iter().filter(|it| it.follows_weak && it.is_weak).count(), outlasting);
        assert!(!places[0].is_weak && !places[places.len() - 1].is_weak);
    }
}

#[test]
fn the_places_where_tracking_fails_are_marked() {
    // An office through a narrow view, and a street by 16 rings.
    let places = [48, 8]
        .map(|seed| check_and_track(&plain_trip(seed, Conditions::IDEAL), Backend::Cpu))
        .concat();
    let [bad, good] = [false, true].map(|is_localized| {
        let marks =
            Vec::from_iter(places.iter().filter(|it| it.1 == is_localized).map(|it| it.0.is_weak));
        assert!(marks.len() > 80, "{}", marks.len());
        marks.iter().filter(|&&it| it).count() as f64 / marks.len() as f64
    });
    // Two drives, and one with a weak sensor, scatter about the benchmark's rates.
    assert!(bad >= 0.9 && good <= 0.15, "{bad} and {good}");
}

#[test]
fn twin_streets_look_alike_though_one_is_turned() {
    let twin_from_street = Pose::new([0.0, 230.0, 0.0].into(), [0.0, 0.0, 0.6].into());
    let twin = street().into_iter().map(|it| (twin_from_street.cast() * Point3::from(it)).into());
    let (map, mut options) =
        (Vec::from_iter(street().into_iter().chain(twin)), CheckOptions::default());
    let on_street = (30..120).step_by(10).map(|x_m| Pose::translation(x_m.into(), 0.0, 0.0));
    options.route = Some(
        on_street
            .flat_map(|it| [it, twin_from_street * Pose::translation(1.0, 0.5, 0.0) * it])
            .collect(),
    );
    for backend in backends() {
        let places = Matcher::new(&map, &config_2m(backend)).unwrap().check(&options).unwrap();
        let is_found = |it: &&CheckedPlace| {
            it.look_alike.is_some_and(|other| {
                error(&other, &(twin_from_street * it.map_from_sensor)).0 < 0.2
            })
        };
        assert!(places.iter().step_by(2).filter(is_found).count() >= 8, "{places:?}");
    }
}

#[test]
fn every_floor_is_gone_over_and_no_roof_and_floors_look_alike() {
    let site = Site::new(Family::Office, 1, Conditions::IDEAL);
    let places = check(&site.map(), |it| {
        (it.sensor, it.spacing_m) = (Sensor::Rings16.model(1.0), Some(4.0))
    });
    let mut heights_m = Vec::from_iter(places.iter().map(|it| it.map_from_sensor.translation.z));
    heights_m.sort_by(f64::total_cmp);
    heights_m.dedup_by(|next_m, kept_m| *next_m - *kept_m < 1.5);
    let top_m = site.map().iter().map(|it| f64::from(it[2])).fold(f64::MIN, f64::max);
    assert!(
        heights_m.len() >= 3 && heights_m[heights_m.len() - 1] < top_m,
        "{heights_m:?} under {top_m}"
    );
    let is_of_other_floor = |it: &CheckedPlace| {
        it.look_alike.is_some_and(|other| {
            (other.translation.z - it.map_from_sensor.translation.z).abs() > 2.0
        })
    };
    assert!(places.iter().any(is_of_other_floor));
}

#[test]
fn a_2d_map_is_gone_over_by_a_2d_laser() {
    let site = Site::new(Family::Warehouse, 1, Conditions::IDEAL);
    let places = check(&site.planar_map(), |it| {
        (it.sensor, it.spacing_m) = (Sensor::Laser2d.model(0.3), Some(4.0))
    });
    assert!(
        places.len() > 20 && 10 * places.iter().filter(|it| it.is_weak).count() < places.len(),
        "{places:?}"
    );
}

#[test]
fn a_hole_and_doubled_walls_are_found_where_they_are() {
    let scene = Scene::street(2);
    let whole = scene.map(0.2, 2);
    let mut holed = whole.clone();
    holed.retain(|it| !(30.0..50.0).contains(&it[0]));
    for aside_m in [0.3, 0.7] {
        let second_pass = shifted(&whole, [0.0, aside_m]).into_iter().filter(|it| it[0] > 90.0);
        let map = Vec::from_iter(holed.iter().copied().chain(second_pass));
        let places = check(&map, |it| it.route = along(&scene, [0, 40, 66, 120, 135].into_iter()));
        let flaws = Vec::from_iter(
            places.iter().map(|it| [it.has_hole, it.has_doubled_walls].map(u8::from)),
        );
        assert_eq!(flaws, [[0, 0], [1, 0], [0, 0], [0, 1], [0, 1]], "{aside_m} m");
    }
}

#[test]
fn a_check_refuses_bad_input_survives_far_places_and_can_be_cancelled() {
    let matcher = Matcher::new(&street(), &config(Backend::Cpu)).unwrap();
    let with = |change: fn(&mut CheckOptions)| {
        let mut options = CheckOptions::default();
        change(&mut options);
        matcher.check(&options)
    };
    assert_refused(with(|it| it.sensor.rings = 0), "rings");
    assert_refused(with(|it| it.sensor.elevation_rad = [-25.0, 15.0]), "elevations");
    assert_refused(with(|it| it.sensor.range_m = f64::NAN), "range");
    assert_refused(with(|it| it.spacing_m = Some(0.0)), "spacing");
    assert_refused(with(|it| it.route = Some(Vec::new())), "empty");
    assert_refused(
        with(|it| it.route = Some(vec![Pose::translation(f64::NAN, 0.0, 0.0)])),
        "not a pose",
    );
    let far =
        with(|it| it.route = Some([1e3, -1e12, 1e300].map(|m| Pose::translation(m, m, m)).into()));
    assert!(far.unwrap().iter().all(|it| it.is_weak && it.has_hole));
    let cancelled =
        matcher.check_with_progress(&CheckOptions::default(), &mut |_| ControlFlow::Break(()));
    assert!(matches!(cancelled, Err(Error::Cancelled)));
    assert_refused(
        Matcher::empty(&config_2m(Backend::Cpu)).unwrap().check(&CheckOptions::default()),
        "no level ground",
    );
}

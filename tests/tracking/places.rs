//! Places that look alike: floors, aisles and a street that is there twice.

use ndt_match::nalgebra::Vector2;
use ndt_match::sim::{Conditions, Event, EventKind, Family, Sample, Sensor, Site, SiteDrive, Trip};
use ndt_match::{PositionFix, ReasonCode, Start};

use crate::pace::{DRIVE, follow};
use crate::sensors::{aids, matcher, replay};
use crate::street::MAP;
use crate::{Step, assert_followed, assert_none, tracker};

#[test]
fn a_drive_keeps_its_floor_and_its_aisle_though_all_that_can_move_has_moved() {
    let conditions = Conditions { changed_share: 1.0, ..Conditions::IDEAL };
    for family in [Family::StoreyedCarPark, Family::Office, Family::Warehouse] {
        let drive = SiteDrive::new(Site::new(family, 7, conditions), Sensor::Rings32, 7);
        let (matcher, aids) = (matcher(&drive.map()), aids(false, false));
        let event = |kind, time_s, size_s| Event { kind, time_s, size_s };
        let events = vec![event(EventKind::Gap, 3.0, 0.6), event(EventKind::ClockStep, 6.0, -0.5)];
        let steps = replay(&Trip { drive, aids, events, seed: 7 }, &matcher);
        assert!(!steps.iter().any(Step::is_wrongly_trusted), "{family:?}: {steps:?}");
        let localized = steps.iter().filter(|step| step.is_localized()).count();
        // Close to an office's wall, nothing holds the height.
        assert!(2 * localized > steps.len(), "{family:?}: {steps:?}");
    }
}

/// The street's first `length_m`, moved to the side.
fn copy(length_m: f32, left_m: f32) -> impl Iterator<Item = [f32; 3]> {
    MAP.iter().filter(move |point| point[0] < length_m).map(move |&[x, y, z]| [x, y + left_m, z])
}

fn twice(length_m: f32) -> Vec<[f32; 3]> {
    MAP.iter().copied().chain(copy(length_m, 150.0)).collect()
}

#[test]
fn two_candidates_are_carried_until_the_drive_tells_them_apart() {
    let steps = follow(&mut tracker(&matcher(&twice(70.0)), Start::Search, |_| {}), &[], 60);
    assert_none(&steps, Step::is_wrongly_trusted);
    assert_none(&steps[..10], |step| step.tracked.alignment.reason_code != Some(ReasonCode::Rival));
    // None of these is a search.
    assert_none(&steps[2..], |step| step.tracked.alignment.restarts > 500);
    assert_followed(&steps[55..], 0.15);
}

#[test]
fn a_place_that_the_first_search_missed_joins_its_look_alikes() {
    // The first scan sees only a few metres, which the map has in two copies but not in the street itself.
    let start_m = DRIVE.pose_at_time(0.0).translation.vector.cast::<f32>();
    let is_near = |[x, y]: [f32; 2], range_m| x.hypot(y) < range_m;
    let street =
        MAP.iter().copied().filter(|p| !is_near([p[0] - start_m.x, p[1] - start_m.y], 13.0));
    let map = Vec::from_iter(street.chain(copy(60.0, 150.0)).chain(copy(40.0, 300.0)));
    let mut sweeps = Vec::from_iter((0..42).map(|index| DRIVE.sweep(index)));
    sweeps[0].points.retain(|point| is_near([point[0], point[1]], 12.0));
    let steps = crate::follow(&mut tracker(&matcher(&map), Start::Search, |_| {}), &sweeps);
    assert!(steps[0].error_m() > 100.0, "{steps:?}");
    assert_none(&steps, Step::is_wrongly_trusted);
    assert_followed(&steps[37..], 0.15);
}

#[test]
fn fixes_choose_between_look_alikes_and_put_a_wrong_track_in_doubt() {
    let matcher = matcher(&twice(f32::MAX));
    let fix = |tick: u32| {
        let time_s = 0.2 * f64::from(tick);
        Sample::Fix(PositionFix::new(
            time_s,
            DRIVE.pose_at_time(time_s).translation.vector.xy() + Vector2::y(),
        ))
    };
    let fixes = Vec::from_iter((3..9).map(fix));
    let steps = follow(&mut tracker(&matcher, Start::Search, |_| {}), &fixes, 14);
    assert_none(&steps[..5], Step::is_localized);
    assert_followed(&steps[10..], 0.15);

    let mut elsewhere = DRIVE.pose_at_time(0.0);
    elsewhere.translation.y += 150.0;
    let steps = follow(&mut tracker(&matcher, Start::Guess(elsewhere), |_| {}), &fixes, 14);
    assert!(steps[3].is_wrongly_trusted(), "nothing could tell it from the truth: {steps:?}");
    assert_none(&steps[10..], Step::is_wrongly_trusted);
}

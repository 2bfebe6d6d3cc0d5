//! Where a vehicle means to go in a site: the corners of a line along its ways.

use std::f64::consts::PI;

use super::super::families::{Family, Usage, Way};
use super::super::rng::Rng;
use super::super::route::Place;

/// Lanes meet if they cross within this distance of their ends.
const JOIN_M: f64 = 3.0;
/// How far a drive goes into the margins of a straight road.
const OVERRUN_M: f64 = 60.0;
/// How far beyond an orchard's last trees a vehicle turns.
const HEADLAND_M: f64 = 4.0;

/// Their headings mean nothing.
pub(super) fn waypoints(family: Family, ways: &[Way], rng: &mut Rng) -> Vec<Place> {
    let [lanes, rooms] = [Usage::Lane, Usage::Room]
        .map(|usage| Vec::from_iter(ways.iter().filter(|way| way.usage == usage).copied()));
    match family {
        Family::Tunnel | Family::Highway => along_road(&lanes[rng.below(lanes.len())], rng),
        Family::Street => along_street(&lanes, rng),
        _ if lanes.is_empty() || (!rooms.is_empty() && rng.chance(0.2)) => {
            let room = rooms[rng.below(rooms.len())];
            (0..16).map(|_| anywhere_on(&room, rng)).collect()
        }
        _ => along_lanes(family, &lanes, rng),
    }
}

fn anywhere_on(way: &Way, rng: &mut Rng) -> Place {
    way.start.moved(rng.uniform(0.0, way.length_m), rng.uniform(-1.0, 1.0) * way.half_width_m)
}

/// Weaves within one lane. Traffic keeps to the right.
fn along_road(lane: &Way, rng: &mut Rng) -> Vec<Place> {
    let turn = if lane.start.y > 0.0 { PI } else { 0.0 };
    let middle = lane.start.moved(lane.length_m / 2.0, 0.0).turned(turn);
    let last_m = lane.length_m / 2.0 + OVERRUN_M;
    let first_m = rng.uniform(0.0, 40.0) - last_m;
    let along_m = |step| first_m + (last_m - first_m) * f64::from(step) / 4.0;
    (0..=4).map(|step| middle.moved(along_m(step), rng.uniform(-0.4, 0.4))).collect()
}

/// Keeps to the right of a chain of ways, in either direction.
fn along_street(lanes: &[Way], rng: &mut Rng) -> Vec<Place> {
    let left_m = rng.uniform(1.5, 2.5) * if rng.chance(0.5) { 1.0 } else { -1.0 };
    let mut places = Vec::from_iter(lanes.iter().map(|lane| lane.start.moved(0.0, left_m)));
    if left_m > 0.0 {
        places.reverse();
    }
    places.split_off(rng.below(6))
}

/// Turns into a lane that crosses, if one does. Otherwise a robot turns back, and a car is done.
fn along_lanes(family: Family, lanes: &[Way], rng: &mut Rng) -> Vec<Place> {
    let mut index = rng.below(lanes.len());
    let mut here = anywhere_on(&lanes[index], rng).turned(PI * rng.below(2) as f64);
    let mut places = vec![here];
    for _ in 0..5 {
        let lane = lanes[index];
        let [along_m, _] = lane.start.offset_m(here);
        let is_forward = libm::cos(here.yaw - lane.start.yaw) > 0.0;
        let to_end_m = if is_forward { lane.length_m - along_m } else { along_m };
        let crossings: Vec<_> = (0..lanes.len())
            .filter_map(|other| Some((other, crossing_m(here, &lanes[other])?)))
            .filter(|(_, [ahead_m, _])| (2.0..to_end_m + JOIN_M).contains(ahead_m))
            .collect();
        if let Some(&(other, [ahead_m, along_m])) = crossings.get(rng.below(crossings.len())) {
            let turn = if rng.uniform(0.0, lanes[other].length_m) > along_m { 0.0 } else { PI };
            here = Place { yaw: lanes[other].start.yaw + turn, ..here.moved(ahead_m, 0.0) };
            index = other;
        } else if family == Family::Orchard {
            here = here.moved(to_end_m + HEADLAND_M, 0.0);
            places.push(here);
            index = if index == 0 { 1 } else { index - 1 };
            here = here.moved(0.0, here.offset_m(lanes[index].start)[1]).turned(PI);
        } else if matches!(family, Family::CarPark | Family::StoreyedCarPark) {
            places.push(here.moved(to_end_m, 0.0));
            break;
        } else {
            here = here.moved(to_end_m.min(rng.uniform(4.0, 25.0)), 0.0).turned(PI);
        }
        places.push(here);
    }
    places
}

/// How far ahead of `here` the lane crosses, and how far along the lane that is.
fn crossing_m(here: Place, lane: &Way) -> Option<[f64; 2]> {
    let (sin, cos) = libm::sincos(lane.start.yaw - here.yaw);
    let [ahead_m, left_m] = here.offset_m(lane.start);
    let along_m = -left_m / sin;
    (sin.abs() > 0.5 && (-JOIN_M..lane.length_m + JOIN_M).contains(&along_m))
        .then_some([ahead_m + along_m * cos, along_m])
}

//! The plans of buildings.

use std::f64::consts::{FRAC_PI_2, PI};

use super::super::rng::Rng;
use super::super::route::Place;
use super::super::solid::Solid;
use super::{Storey, Usage, every};

const WALL_M: f64 = 0.15;
const DOOR_WIDTH_M: f64 = 0.9;
const DOOR_HEIGHT_M: f64 = 2.05;

/// Aisles along x with a rack on either side, and a cross aisle at both ends.
pub(super) fn warehouse(storey: &mut Storey, rng: &mut Rng) {
    const RACK_DEPTH_M: f64 = 1.1;
    let (aisles, bays, levels) = (3 + rng.below(2), 8 + rng.below(4), 3 + rng.below(2));
    let (aisle_m, bay_m, level_m) =
        (rng.uniform(2.8, 3.6), rng.uniform(2.6, 3.0), rng.uniform(1.4, 1.8));
    let (pitch_m, end_m) = (aisle_m + 2.0 * RACK_DEPTH_M + 0.2, rng.uniform(3.5, 5.0));
    let (length_m, width_m) = (bays as f64 * bay_m + 2.0 * end_m, aisles as f64 * pitch_m);
    let (top_m, occupancy) = (levels as f64 * level_m, rng.uniform(0.6, 0.9));
    storey.ceiling_m = top_m + rng.uniform(0.8, 2.0);
    enclose(storey, length_m, [0.0, width_m]);
    for x_m in [end_m / 2.0, length_m - end_m / 2.0] {
        storey.way(Place::at(x_m, 1.5).turned(FRAC_PI_2), width_m - 3.0, 0.6, Usage::Lane);
    }
    for aisle_y_m in every(pitch_m / 2.0, pitch_m, aisles) {
        storey.way(Place::at(end_m, aisle_y_m), length_m - 2.0 * end_m, 0.6, Usage::Lane);
        for y_m in [-0.5, 0.5].map(|side| aisle_y_m + side * (aisle_m + RACK_DEPTH_M)) {
            for x_m in every(end_m, bay_m, bays + 1) {
                for edge_m in [-0.5, 0.5] {
                    storey.fixed(Solid::block(
                        Place::at(x_m, y_m + edge_m),
                        [0.1; 2],
                        [0.0, top_m],
                    ));
                }
            }
            for z_m in every(0.0, level_m, levels) {
                if z_m > 0.0 {
                    let size = [length_m - 2.0 * end_m, RACK_DEPTH_M];
                    storey.fixed(Solid::block(
                        Place::at(length_m / 2.0, y_m),
                        size,
                        [z_m - 0.12, z_m],
                    ));
                }
                for x_m in every(end_m + bay_m / 4.0, bay_m / 2.0, 2 * bays) {
                    storey.movable(occupancy, |rng| {
                        let place =
                            Place::at(x_m + rng.uniform(-0.1, 0.1), y_m + rng.uniform(-0.1, 0.1));
                        let size = [rng.uniform(0.6, 1.1), rng.uniform(0.7, 1.2)];
                        [Solid::block(place, size, [z_m, z_m + rng.uniform(0.4, level_m - 0.25)])]
                    });
                }
            }
        }
    }
}

/// Two lanes along x with bays on either side, three between pillars, and a cross lane at one end.
pub(super) fn car_park(storey: &mut Storey, rng: &mut Rng) {
    let (spans, span_m, row_m) = (4 + rng.below(2), rng.uniform(7.0, 9.0), rng.uniform(7.8, 8.6));
    let (length_m, width_m) = (spans as f64 * span_m, 4.0 * row_m);
    let (pillar_m, occupancy) = (rng.uniform(0.4, 0.6), rng.uniform(0.4, 0.85));
    storey.slab_m = rng.uniform(0.25, 0.35);
    storey.ceiling_m = rng.uniform(2.8, 3.4) - storey.slab_m;
    enclose(storey, length_m, [0.0, width_m]);
    storey.way(Place::at(span_m / 2.0, row_m).turned(FRAC_PI_2), 2.0 * row_m, 1.5, Usage::Lane);
    for lane_y_m in [row_m, 3.0 * row_m] {
        storey.way(Place::at(3.0, lane_y_m), length_m - 6.0, 1.4, Usage::Lane);
        for side in [-1.0, 1.0] {
            for x_m in every(span_m, span_m, spans - 1) {
                let place = Place::at(x_m, lane_y_m + side * row_m / 2.0);
                storey.fixed(Solid::block(place, [pillar_m; 2], [0.0, storey.ceiling_m]));
            }
            for x_m in every(span_m * 7.0 / 6.0, span_m / 3.0, 3 * (spans - 1)) {
                let middle = Place::at(x_m, lane_y_m + side * (row_m - 2.7));
                storey.bay(middle.turned(FRAC_PI_2), occupancy);
            }
        }
    }
}

/// A corridor along x, with equal rooms on both sides.
pub(super) fn office(storey: &mut Storey, rng: &mut Rng) {
    let (rooms, pitch_m, depth_m) =
        (6 + rng.below(3), rng.uniform(3.5, 4.5), rng.uniform(4.0, 5.5));
    let (length_m, wall_y_m) = (rooms as f64 * pitch_m, rng.uniform(1.0, 1.2));
    let door_m = rng.uniform(0.3, pitch_m - 1.2);
    (storey.ceiling_m, storey.slab_m) = (rng.uniform(2.6, 3.0), rng.uniform(0.25, 0.35));
    enclose(storey, length_m, [-wall_y_m - depth_m, wall_y_m + depth_m]);
    storey.way(Place::at(1.0, 0.0), length_m - 2.0, 0.4, Usage::Lane);
    for x_m in every(0.0, pitch_m, rooms) {
        for corner in [Place::at(x_m, wall_y_m), Place::at(x_m + pitch_m, -wall_y_m).turned(PI)] {
            wall_with_door(storey, corner, pitch_m, door_m);
            wall(storey, corner.turned(FRAC_PI_2), depth_m, 0.0);
            let middle = corner.moved(pitch_m / 2.0, 1.4).turned(FRAC_PI_2);
            storey.way(middle, depth_m - 2.4, pitch_m / 2.0 - 1.4, Usage::Room);
            furnish(storey, corner.moved(pitch_m, 1.0).turned(FRAC_PI_2), depth_m - 1.0, 0.9);
            furnish(storey, corner.moved(0.0, depth_m).turned(-FRAC_PI_2), depth_m - 1.0, 0.9);
        }
    }
}

/// Rooms of different sizes in a row along x, with a door from each to the next.
pub(super) fn rooms(storey: &mut Storey, rng: &mut Rng) {
    const LARGEST_M: f64 = 14.0;
    storey.ceiling_m = rng.uniform(2.5, 3.4);
    let mut corner = Place::default();
    wall(storey, corner.turned(FRAC_PI_2), LARGEST_M, 0.0);
    for rooms_left in (0..2 + rng.below(3)).rev() {
        let (length_m, width_m) = (rng.uniform(6.0, LARGEST_M), rng.uniform(6.0, LARGEST_M));
        for start in [corner, corner.moved(length_m, width_m).turned(PI)] {
            wall(storey, start, length_m, 0.0);
            furnish(storey, start, length_m, 0.7);
            furnish(storey, start, length_m, 0.4);
        }
        let middle = corner.moved(1.4, width_m / 2.0);
        storey.way(middle, length_m - 2.8, width_m / 2.0 - 1.4, Usage::Room);
        corner = corner.moved(length_m, 0.0);
        if rooms_left > 0 {
            wall_with_door(storey, corner.turned(FRAC_PI_2), LARGEST_M, rng.uniform(1.0, 4.5));
        }
    }
    wall(storey, corner.turned(FRAC_PI_2), LARGEST_M, 0.0);
}

/// Four walls, from x = 0.
fn enclose(storey: &mut Storey, length_m: f64, y_m: [f64; 2]) {
    for (x_m, edge_m) in [(0.0, y_m[0]), (length_m, y_m[1])] {
        wall(storey, Place::at(0.0, edge_m), length_m, 0.0);
        wall(storey, Place::at(x_m, y_m[0]).turned(FRAC_PI_2), y_m[1] - y_m[0], 0.0);
    }
}

/// A wall that runs ahead from `start`, up to the ceiling.
fn wall(storey: &mut Storey, start: Place, length_m: f64, bottom_m: f64) {
    let middle = start.moved(length_m / 2.0, 0.0);
    storey.fixed(Solid::block(middle, [length_m, WALL_M], [bottom_m, storey.ceiling_m]));
}

/// A wall with a door that is hinged `hinge_m` along it, and is shut or open to the left.
fn wall_with_door(storey: &mut Storey, start: Place, length_m: f64, hinge_m: f64) {
    let hinge = start.moved(hinge_m, 0.0);
    wall(storey, start, hinge_m, 0.0);
    wall(storey, hinge, DOOR_WIDTH_M, DOOR_HEIGHT_M);
    wall(storey, hinge.moved(DOOR_WIDTH_M, 0.0), length_m - hinge_m - DOOR_WIDTH_M, 0.0);
    storey.movable(1.0, |rng| {
        let swing = if rng.chance(0.5) { rng.uniform(1.0, 1.7) } else { 0.0 };
        let middle = hinge.turned(swing).moved(DOOR_WIDTH_M / 2.0, 0.0);
        [Solid::block(middle, [DOOR_WIDTH_M, 0.04], [0.0, DOOR_HEIGHT_M])]
    });
}

/// Perhaps a cupboard or a desk, within 0.9 m to the left of a wall that runs ahead from `start`.
fn furnish(storey: &mut Storey, start: Place, length_m: f64, probability: f64) {
    storey.movable(probability, |rng| {
        let size = [rng.uniform(0.8, 1.8), rng.uniform(0.4, 0.8)];
        let place = start.moved(rng.uniform(1.0, length_m - 1.0), 0.1 + size[1] / 2.0);
        let span = if rng.chance(0.5) { [0.7, 0.75] } else { [0.1, rng.uniform(0.9, 2.1)] };
        [Solid::block(place, size, span), Solid::block(place, [0.4, 0.35], [0.0, span[0]])]
    });
}

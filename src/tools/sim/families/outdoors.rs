//! The plans of roads and fields.

use super::super::layout::Builder;
use super::super::rng::Rng;
use super::super::route::{Place, Route};
use super::super::solid::{KERB_M, Shape, Solid};
use super::{Storey, Usage, every};

/// The length of a straight road along x.
const ROAD_M: f64 = 360.0;
/// Scans keep this far from a road's ends, which are then out of their range.
const MARGIN_M: f64 = 110.0;

/// Two lanes, with niches in one wall or both. A niche may hold a movable cabinet.
pub(super) fn tunnel(storey: &mut Storey, rng: &mut Rng) {
    let (half_width_m, pitch_m) = (rng.uniform(4.0, 5.5), rng.uniform(20.0, 30.0));
    let (niche_m, depth_m, lintel_m) =
        (rng.uniform(1.5, 4.0), rng.uniform(0.6, 1.5), rng.uniform(2.2, 3.0));
    let top_m = rng.uniform(4.8, 6.5);
    storey.fixed(Solid::between([0.0, ROAD_M], [-8.0, 8.0], [top_m, top_m + 1.0]));
    for (side, has_niches) in [(1.0, true), (-1.0, rng.chance(0.5))] {
        let [face_m, back_m] = [half_width_m, half_width_m + depth_m].map(|y_m| side * y_m);
        let lining_m = if has_niches { lintel_m } else { 0.0 };
        storey.fixed(Solid::between([0.0, ROAD_M], [face_m, back_m], [lining_m, top_m]));
        road_lane(storey, side * 1.9);
        if has_niches {
            storey.fixed(Solid::between([0.0, ROAD_M], [back_m, back_m + side], [0.0, top_m]));
            for x_m in every(rng.uniform(-pitch_m, 0.0), pitch_m, (ROAD_M / pitch_m) as usize + 2) {
                storey.fixed(Solid::between(
                    [x_m + niche_m, x_m + pitch_m],
                    [face_m, back_m],
                    [0.0, lintel_m],
                ));
                storey.movable(0.3, |rng| {
                    let place =
                        Place::at(x_m + rng.uniform(0.3, niche_m - 0.3), back_m - side * 0.2);
                    [Solid::block(place, [0.6, 0.4], [0.0, rng.uniform(0.8, 1.8)])]
                });
            }
        }
    }
}

/// Two carriageways. Trees stand in groves, so that some stretches are bare.
pub(super) fn highway(storey: &mut Storey, rng: &mut Rng) {
    let (lanes, lamp_pitch_m, lamp_m) =
        (2 + rng.below(2), rng.uniform(35.0, 60.0), rng.uniform(9.0, 12.0));
    let edge_m = 1.5 + 3.6 * lanes as f64 + rng.uniform(1.0, 3.0);
    storey.fixed(Solid::between([0.0, ROAD_M], [-0.3, 0.3], [0.0, rng.uniform(0.8, 1.1)]));
    for x_m in every(rng.uniform(0.0, 30.0), lamp_pitch_m, (ROAD_M / lamp_pitch_m) as usize) {
        storey.fixed(Solid::column(Place::at(x_m, 0.0), 0.22, lamp_m));
        storey.fixed(Solid::block(Place::at(x_m, 0.0), [0.25, 4.0], [lamp_m, lamp_m + 0.15]));
    }
    // A bridge or a gantry.
    let (x_m, deck_m) =
        (rng.uniform(20.0, ROAD_M - 20.0), if rng.chance(0.5) { 10.0 } else { 0.5 });
    storey.fixed(Solid::block(Place::at(x_m, 0.0), [deck_m, 2.0 * edge_m + 5.0], [5.5, 6.8]));
    for side in [-1.0, 1.0] {
        let beside = |x_m, out_m: f64| Place::at(x_m, side * (edge_m + out_m));
        storey.fixed(Solid::block(beside(x_m, 2.0), [deck_m, 0.6], [0.0, 5.5]));
        every(3.3, 3.6, lanes).for_each(|y_m| road_lane(storey, side * y_m));
        storey.fixed(Solid::block(beside(ROAD_M / 2.0, 0.0), [ROAD_M, 0.08], [0.45, 0.78]));
        for x_m in every(0.0, 4.0, (ROAD_M / 4.0) as usize) {
            storey.fixed(Solid::column(beside(x_m, 0.1), 0.1, 0.7));
        }
        for _ in 0..1 + rng.below(2) {
            let sign = beside(rng.uniform(0.0, ROAD_M), 2.2);
            storey.fixed(Solid::column(sign, 0.15, 2.2));
            storey.fixed(Solid::block(
                sign,
                [0.1, rng.uniform(1.0, 3.5)],
                [2.2, rng.uniform(3.2, 5.0)],
            ));
        }
        for _ in 0..1 + rng.below(3) {
            let grove_m = rng.uniform(0.0, ROAD_M - 50.0);
            for _ in 0..4 + rng.below(10) {
                let place = beside(grove_m + rng.uniform(0.0, 50.0), rng.uniform(6.0, 16.0));
                tree(storey, place, rng.uniform(1.5, 3.5), rng.uniform(3.0, 6.5));
            }
        }
    }
}

/// Rows along x, with a lane between each and the next.
pub(super) fn orchard(storey: &mut Storey, rng: &mut Rng) {
    let (rows, row_m) = (8 + rng.below(5), rng.uniform(4.2, 6.0));
    let (trees, pitch_m) = (16 + rng.below(9), rng.uniform(2.5, 4.0));
    let (fork_m, crown_m) = (rng.uniform(0.7, 1.2), rng.uniform(0.4, 0.55) * row_m);
    for y_m in every(0.0, row_m, rows) {
        for x_m in every(0.0, pitch_m, trees) {
            let place = Place::at(x_m + rng.uniform(-0.15, 0.15), y_m + rng.uniform(-0.1, 0.1));
            tree(storey, place, fork_m, crown_m);
        }
    }
    for y_m in every(row_m / 2.0, row_m, rows - 1) {
        storey.way(Place::at(0.0, y_m), (trees - 1) as f64 * pitch_m, 0.35, Usage::Lane);
    }
}

/// A bending street with one side street, and kerbs and bays along it.
pub(super) fn street(storey: &mut Storey, rng: &mut Rng) {
    const STEP_M: f64 = 6.0;
    let route = Route::new(&[(60.0, 0.0), (90.0, rng.uniform(-20.0, 20.0))]);
    let junction = (rng.uniform(30.0, 120.0), if rng.chance(0.5) { 1.0 } else { -1.0 });
    let mut builder = Builder::new(Vec::new(), rng.bits());
    builder.street(&route, -48.0..198.0, &[junction]);
    builder.solids.into_iter().for_each(|solid| storey.fixed(solid));
    let occupancy = rng.uniform(0.25, 0.75);
    for at_m in every(-48.0, STEP_M, 41) {
        let usage =
            if (0.0..route.length_m()).contains(&at_m) { Usage::Lane } else { Usage::Margin };
        storey.way(route.place_at(at_m), STEP_M, 3.0, usage);
        for side in [-1.0, 1.0] {
            if side != junction.1 || (at_m - junction.0).abs() > 9.0 {
                let beside = |out_m: f64| route.place_at(at_m).moved(0.0, side * out_m);
                storey.fixed(Solid::block(beside(8.7), [STEP_M + 0.5, 3.0], [0.0, KERB_M]));
                storey.bay(beside(6.0), occupancy);
            }
        }
    }
}

/// A lane along the whole of a straight road.
fn road_lane(storey: &mut Storey, y_m: f64) {
    storey.way(Place::at(MARGIN_M, y_m), ROAD_M - 2.0 * MARGIN_M, 0.5, Usage::Lane);
    for x_m in [0.0, ROAD_M - MARGIN_M] {
        storey.way(Place::at(x_m, y_m), MARGIN_M, 0.5, Usage::Margin);
    }
}

/// A fixed trunk, and a crown of about `width_m` that can regrow or go.
fn tree(storey: &mut Storey, place: Place, fork_m: f64, width_m: f64) {
    storey.fixed(Solid::column(place, width_m / 12.0, fork_m + width_m / 3.0));
    storey.movable(0.92, |rng| {
        let size = [(); 2].map(|()| width_m * rng.uniform(0.75, 1.15));
        [Solid::new(Shape::Crown, place, size, [fork_m, fork_m + width_m * rng.uniform(0.8, 1.4)])]
    });
}

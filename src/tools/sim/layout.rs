//! The scenes: what stands where.

use std::f64::consts::{FRAC_PI_2, PI};
use std::ops::Range;

use super::grid::Grid;
use super::rng::Rng;
use super::route::{Place, Route};
use super::scene::{Scene, Survey};
use super::solid::{Shape, Solid};

/// How far the scenery goes on beyond the ends of a route.
const MARGIN_M: f64 = 40.0;
const SIDE_STREET_HALF_WIDTH_M: f64 = 8.0;

impl Scene {
    /// 150 m of gently bending street: irregular buildings, a side street, poles, trees and
    /// parked cars.
    pub fn street(seed: u64) -> Self {
        let route = Route::new(&[(60.0, 0.0), (90.0, 12.0)]);
        let mut builder = Builder::new(Vec::new(), seed);
        builder.street(&route, -MARGIN_M..route.length_m() + MARGIN_M, &[(80.0, 1.0)]);
        Self::outdoors(route, [builder.solids, builder.cars].concat(), 20.0)
    }

    /// A route of 100 m along x, in a featureless tunnel that is mapped far beyond a sensor's range.
    pub fn tunnel() -> Self {
        let route = Route::new(&[(100.0, 0.0)]);
        let stretch_m = -500.0..600.0;
        let solids = tunnel(&route, &stretch_m).to_vec();
        Self { tunnel_m: Some(stretch_m), ..Self::outdoors(route, solids, 150.0) }
    }

    /// 150 m of street, then 300 m of straight featureless tunnel. The tunnel goes on beyond the
    /// route's end and a sensor's range, so that no exit is seen.
    pub fn street_into_tunnel(seed: u64) -> Self {
        let route = Route::new(&[(30.0, 0.0), (90.0, 12.0), (330.0, 0.0)]);
        let mut builder = Builder::new(tunnel(&route, &(150.0..750.0)).to_vec(), seed);
        builder.street(&route, -MARGIN_M..150.0, &[(80.0, 1.0)]);
        let solids = [builder.solids, builder.cars].concat();
        Self { tunnel_m: Some(150.0..450.0), ..Self::outdoors(route, solids, 120.0) }
    }

    /// A route of 40 m along x, over bare flat ground.
    pub fn plane() -> Self {
        Self::outdoors(Route::new(&[(40.0, 0.0)]), Vec::new(), 100.0)
    }

    /// 2 km of streets with five turns, none tighter than 5.5 m/s² at 20 m/s, and a straight
    /// featureless tunnel of 250 m.
    pub fn town(seed: u64) -> Self {
        let route = Route::new(&[
            (180.0, 0.0),
            (210.0, 80.0),
            (90.0, 0.0),
            (230.0, -90.0),
            (450.0, 0.0),
            (160.0, -60.0),
            (120.0, 0.0),
            (230.0, 90.0),
            (80.0, 0.0),
            (130.0, -45.0),
            (120.0, 0.0),
        ]);
        let tunnel_m = 810.0..1060.0;
        let mut builder = Builder::new(tunnel(&route, &tunnel_m).to_vec(), seed);
        for stretch_m in [-MARGIN_M..tunnel_m.start, tunnel_m.end..route.length_m() + MARGIN_M] {
            let junctions: Vec<_> = (builder.spots(&stretch_m, 90.0, 220.0).into_iter())
                .filter(|&at_m| at_m > stretch_m.start + 30.0 && at_m < stretch_m.end - 30.0)
                .map(|at_m| (at_m, if builder.rng.chance(0.5) { 1.0 } else { -1.0 }))
                .collect();
            builder.street(&route, stretch_m, &junctions);
        }
        Self {
            tunnel_m: Some(tunnel_m),
            ..Self::outdoors(route, [builder.solids, builder.cars].concat(), 20.0)
        }
    }

    /// A furnished L-shaped room of 15 x 11 m, with a route of 12 m that turns back on itself.
    pub fn room(seed: u64) -> Self {
        const HEIGHT_M: f64 = 2.9;
        let route = Route::new(&[(3.0, 0.0), (7.0, 180.0), (2.0, 0.0)]);
        let centre = Place { x: 2.2, y: 1.4, yaw: 0.1 };
        let wall = |x, y, size| Solid::block(centre.moved(x, y), size, [0.0, HEIGHT_M]);
        let mut solids = vec![
            wall(0.0, -5.6, [15.4, 0.2]),
            wall(0.0, 5.6, [15.4, 0.2]),
            wall(-7.6, 0.0, [0.2, 11.4]),
            wall(7.6, 0.0, [0.2, 11.4]),
            wall(-5.9, 4.1, [3.4, 3.0]),
            Solid::block(centre, [15.4, 11.4], [HEIGHT_M, HEIGHT_M + 0.2]),
        ];
        let mut rng = Rng::new(seed);
        for piece in 0..24 {
            let place = loop {
                let place = centre.moved(rng.uniform(-7.0, 7.0), rng.uniform(-5.0, 5.0));
                let is_clear = (0..=24).all(|step| {
                    let on_route = route.place_at(f64::from(step) / 2.0);
                    libm::hypot(on_route.x - place.x, on_route.y - place.y) > 1.7
                });
                if is_clear {
                    break place.turned(rng.uniform(0.0, PI));
                }
            };
            let size = [rng.uniform(0.8, 1.8), rng.uniform(0.4, 0.9)];
            match piece % 6 {
                0 => solids.push(Solid::column(place, size[1] / 2.0, HEIGHT_M)),
                1 | 2 => solids.extend([
                    Solid::block(place, size, [0.7, 0.75]),
                    Solid::column(place, 0.15, 0.7),
                ]),
                _ => solids.push(Solid::block(place, size, [0.0, rng.uniform(0.5, 2.1)])),
            }
        }
        let survey = Survey { step_m: 0.5, overrun_m: 0.0, elevation_deg: [-60.0, 60.0] };
        Self { sensor_height_m: 1.13, survey, ..Self::outdoors(route, solids, 0.0) }
    }

    fn outdoors(route: Route, solids: Vec<Solid>, overrun_m: f64) -> Self {
        Self {
            grid: Grid::new(solids),
            route,
            sensor_height_m: 1.73,
            survey: Survey { step_m: 3.0, overrun_m, elevation_deg: [-22.0, 28.0] },
            tunnel_m: None,
            unmapped: Vec::new(),
        }
    }
}

/// Two walls and a roof over a straight stretch.
fn tunnel(route: &Route, stretch_m: &Range<f64>) -> [Solid; 3] {
    let middle = route.place_at((stretch_m.start + stretch_m.end) / 2.0);
    let length_m = stretch_m.end - stretch_m.start;
    [
        Solid::block(middle.moved(0.0, 6.7), [length_m, 2.0], [0.0, 5.4]),
        Solid::block(middle.moved(0.0, -6.3), [length_m, 2.0], [0.0, 5.4]),
        Solid::block(middle.moved(0.0, 0.2), [length_m, 15.0], [5.4, 7.5]),
    ]
}

/// Lays out streets.
pub(super) struct Builder {
    /// All but the parked cars.
    pub solids: Vec<Solid>,
    cars: Vec<Solid>,
    rng: Rng,
}

impl Builder {
    pub fn new(solids: Vec<Solid>, seed: u64) -> Self {
        Self { solids, cars: Vec::new(), rng: Rng::new(seed) }
    }

    /// Lines both sides of a stretch. A junction is a distance and a side: 1 left, -1 right.
    pub fn street(&mut self, route: &Route, stretch_m: Range<f64>, junctions: &[(f64, f64)]) {
        for side in [1.0, -1.0] {
            let mut start_m = stretch_m.start;
            for &(at_m, _) in junctions.iter().filter(|junction| junction.1 == side) {
                self.frontage(start_m..at_m - SIDE_STREET_HALF_WIDTH_M, side, |m| {
                    route.place_at(m)
                });
                start_m = at_m + SIDE_STREET_HALF_WIDTH_M;
                let mouth = route.place_at(at_m).turned(side * FRAC_PI_2);
                for side in [1.0, -1.0] {
                    self.frontage(28.0..70.0, side, |m| mouth.moved(m, -3.0 * side));
                }
                self.building(mouth.moved(78.0, 0.0), [12.0, 24.0], 1.0);
            }
            self.frontage(start_m..stretch_m.end, side, |m| route.place_at(m));
        }
    }

    /// One side of a street between junctions.
    fn frontage(&mut self, stretch_m: Range<f64>, side: f64, place_at: impl Fn(f64) -> Place) {
        let beside = |at_m: f64, out_m: f64| place_at(at_m).moved(0.0, side * out_m);
        let mut start_m = stretch_m.start;
        while stretch_m.end - start_m > 6.0 {
            let length_m = self.rng.uniform(7.0, 26.0).min(stretch_m.end - start_m);
            let (depth_m, setback_m) = (self.rng.uniform(8.0, 16.0), self.rng.uniform(11.0, 18.0));
            let middle_m = start_m + length_m / 2.0;
            let place = beside(middle_m, setback_m + depth_m / 2.0);
            let skew = self.rng.uniform(-0.12, 0.12);
            self.building(place.turned(skew), [length_m, depth_m], side);
            if setback_m > 14.0 && self.rng.chance(0.5) {
                let span = [0.0, self.rng.uniform(0.8, 1.8)];
                self.solids.push(Solid::block(beside(middle_m, 10.3), [0.7 * length_m, 0.3], span));
            }
            start_m += length_m + self.rng.uniform(0.0, 8.0);
        }
        for at_m in self.spots(&stretch_m, 12.0, 38.0) {
            let (place, top_m) = (beside(at_m, 7.8), self.rng.uniform(4.0, 9.0));
            self.solids.push(Solid::column(place, self.rng.uniform(0.15, 0.35), top_m));
        }
        for at_m in self.spots(&stretch_m, 7.0, 45.0) {
            let place = beside(at_m, self.rng.uniform(8.5, 10.0));
            let (fork_m, width_m) = (self.rng.uniform(2.4, 3.8), self.rng.uniform(3.0, 6.5));
            let span = [fork_m, fork_m + width_m * self.rng.uniform(0.9, 1.4)];
            self.solids.push(Solid::column(place, width_m / 11.0, fork_m + 1.0));
            self.solids.push(Solid::new(Shape::Crown, place, [width_m; 2], span));
        }
        for at_m in self.spots(&stretch_m, 6.0, 32.0) {
            let place =
                beside(at_m, self.rng.uniform(5.9, 6.4)).turned(self.rng.uniform(-0.05, 0.05));
            self.cars.extend(Solid::car(place, self.rng.uniform(0.85, 1.3)));
        }
    }

    /// A block, most often with a wing that juts toward the street.
    fn building(&mut self, place: Place, size: [f64; 2], side: f64) {
        let height_m = self.rng.uniform(4.0, 18.0);
        self.solids.push(Solid::block(place, size, [0.0, height_m]));
        if self.rng.chance(0.7) {
            let wing = place.moved(self.rng.uniform(-0.3, 0.3) * size[0], -side * size[1] / 2.0);
            let size = [self.rng.uniform(0.2, 0.4) * size[0], self.rng.uniform(1.5, 4.0)];
            self.solids.push(Solid::block(wing, size, [0.0, self.rng.uniform(2.5, height_m)]));
        }
    }

    /// Distances along a stretch, at irregular gaps.
    fn spots(&mut self, stretch_m: &Range<f64>, min_gap_m: f64, max_gap_m: f64) -> Vec<f64> {
        let first_m = stretch_m.start + 3.0 + self.rng.uniform(0.0, max_gap_m / 2.0);
        std::iter::successors(Some(first_m), |m| Some(m + self.rng.uniform(min_gap_m, max_gap_m)))
            .take_while(|&at_m| at_m < stretch_m.end - 3.0)
            .collect()
    }
}

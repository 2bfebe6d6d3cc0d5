//! A vehicle's motion on the floor, as a function of time.
//!
//! A driver follows waypoints by pure pursuit, at a speed that changes every few seconds. The places
//! passed are the knots of a uniform cubic B-spline, so the acceleration is continuous.

use nalgebra::Vector4;

use super::super::families::{Family, Storey};
use super::super::rng::Rng;
use super::super::route::Place;
use super::super::solid::Solid;
use super::waypoints::waypoints;

const LONGEST_S: f64 = 11.0;
const SHORTEST_S: f64 = 7.0;
/// A course is defined this long before time 0, and after its end.
const LEAD_S: f64 = 0.5;
const KNOT_S: f64 = 0.1;
const STEPS_PER_KNOT: usize = 5;
/// The time constant of the pedals and the steering.
const LAG_S: f64 = 0.15;
/// Solids above this pass overhead.
const HEADROOM_M: f64 = 2.1;

/// How a family's vehicles move.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gait {
    pub speeds_m_s: [f64; 2],
    brake_m_s2: f64,
    lookahead_m: f64,
    /// Half the vehicle's width.
    pub radius_m: f64,
    /// A car steers; a robot can turn on the spot.
    pub is_car: bool,
}

impl Gait {
    pub fn of(family: Family) -> Self {
        let (speeds_m_s, lookahead_m, is_car) = match family {
            Family::Warehouse | Family::Office | Family::Rooms => ([0.5, 1.5], 1.0, false),
            Family::Orchard => ([1.0, 2.5], 2.0, false),
            Family::CarPark | Family::StoreyedCarPark => ([2.0, 4.0], 4.0, true),
            Family::Street => ([8.0, 14.0], 10.0, true),
            Family::Tunnel | Family::Highway => ([15.0, 30.0], 20.0, true),
        };
        let (brake_m_s2, radius_m) = if is_car { (3.0, 0.95) } else { (1.0, 0.35) };
        Self { speeds_m_s, brake_m_s2, lookahead_m, radius_m, is_car }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Course {
    /// x, y, yaw and the distance travelled.
    knots: Vec<Vector4<f64>>,
    /// When the road runs out. The vehicle then goes straight on.
    pub duration_s: f64,
}

impl Course {
    /// A course that keeps clear of the storey's solids.
    pub fn drawn(family: Family, storey: &Storey, rng: &mut Rng) -> Self {
        let gait = Gait::of(family);
        let least_s = if gait.speeds_m_s[0] > 5.0 { SHORTEST_S } else { LONGEST_S };
        loop {
            let course = Self::driven(&gait, &waypoints(family, &storey.ways, rng), rng);
            let is_clear = |time_s| is_clear(course.at(time_s).0, gait.radius_m, &storey.present);
            if course.duration_s >= least_s && course.moments_s().all(is_clear) {
                return course;
            }
        }
    }

    /// Times that cover the course.
    pub fn moments_s(&self) -> impl Iterator<Item = f64> + Clone + use<> {
        (0..=(self.duration_s / KNOT_S) as usize).map(|knot| knot as f64 * KNOT_S)
    }

    /// The place, and the distance travelled.
    pub fn at(&self, time_s: f64) -> (Place, f64) {
        let knot = ((time_s + LEAD_S) / KNOT_S).clamp(0.0, (self.knots.len() - 4) as f64);
        let (near, u) = (&self.knots[knot as usize..], knot.fract());
        let edge = |u: f64| u * u * u / 6.0;
        let middle = |u: f64| 2.0 / 3.0 - u * u * (1.0 - u / 2.0);
        let mixed = near[0] * edge(1.0 - u)
            + near[1] * middle(u)
            + near[2] * middle(1.0 - u)
            + near[3] * edge(u);
        (Place { x: mixed.x, y: mixed.y, yaw: mixed.z }, mixed.w)
    }

    fn driven(gait: &Gait, waypoints: &[Place], rng: &mut Rng) -> Self {
        let (line, step_s) = (Line::new(waypoints), KNOT_S / STEPS_PER_KNOT as f64);
        let [slow_m_s, fast_m_s] = gait.speeds_m_s;
        let (mut cruise_m_s, mut change_s) =
            (rng.uniform(slow_m_s, fast_m_s), rng.uniform(2.0, 5.0));
        let is_at_rest = slow_m_s < 10.0 && rng.chance(0.25);
        let mut speed_m_s =
            if is_at_rest { 0.0 } else { cruise_m_s.min(line.limit_m_s(gait, 0.0)) };
        let (mut here, mut travelled_m, mut goal_m) = (line.at(0.0), 0.0, 0.0);
        // A car's steering is a curvature, and a robot's a rate of turn.
        let (mut acceleration_m_s2, mut steering) = (0.0, 0.0);
        let mut course = Self { knots: Vec::new(), duration_s: LONGEST_S };
        for step in 0..((LONGEST_S + 2.0 * LEAD_S + 3.0 * KNOT_S) / step_s) as usize {
            let time_s = step as f64 * step_s - LEAD_S - KNOT_S;
            if step % STEPS_PER_KNOT == 0 {
                course.knots.push(Vector4::new(here.x, here.y, here.yaw, travelled_m));
            }
            if time_s > change_s {
                cruise_m_s = if rng.chance(0.25) { 0.0 } else { rng.uniform(slow_m_s, fast_m_s) };
                change_s += rng.uniform(2.0, 5.0);
            }
            while here.distance_m(line.at(goal_m)) < gait.lookahead_m {
                goal_m += 0.02 * gait.lookahead_m;
            }
            if goal_m > line.length_m {
                course.duration_s = course.duration_s.min(time_s);
            }
            let [ahead_m, left_m] = here.offset_m(line.at(goal_m));
            let bearing = libm::atan2(left_m, ahead_m);
            let wanted_steering = match gait.is_car {
                true => (2.0 * libm::sin(bearing) / gait.lookahead_m).clamp(-0.25, 0.25),
                false => (2.0 * bearing).clamp(-0.9, 0.9),
            };
            let wanted_m_s = cruise_m_s.min(line.limit_m_s(gait, goal_m))
                * libm::cos(bearing).max(if gait.is_car { 1.0 } else { 0.0 });
            let wanted_m_s2 =
                (1.5 * (wanted_m_s - speed_m_s)).clamp(-gait.brake_m_s2, 0.6 * gait.brake_m_s2);
            steering += (wanted_steering - steering) * step_s / LAG_S;
            acceleration_m_s2 += (wanted_m_s2 - acceleration_m_s2) * step_s / LAG_S;
            speed_m_s = (speed_m_s + acceleration_m_s2 * step_s).max(0.0);
            let half_turn = steering * if gait.is_car { speed_m_s } else { 1.0 } * step_s / 2.0;
            here = here.turned(half_turn).moved(speed_m_s * step_s, 0.0).turned(half_turn);
            travelled_m += speed_m_s * step_s;
        }
        course
    }
}

/// Whether a vehicle, which is two overlapping discs, touches none of the solids.
pub(super) fn is_clear(place: Place, radius_m: f64, solids: &[Solid]) -> bool {
    let discs = [place, place.moved(radius_m, 0.0)];
    let mut low = solids.iter().filter(|solid| solid.bottom_m() < HEADROOM_M);
    low.all(|solid| discs.iter().all(|&disc| solid.gap_m(disc) > radius_m))
}

/// Straight legs between waypoints. The last goes on without end.
struct Line {
    /// Where each starts, along the line and on the floor.
    legs: Vec<(f64, Place)>,
    /// Where it turns sharply.
    corners_m: Vec<f64>,
    length_m: f64,
}

impl Line {
    fn new(waypoints: &[Place]) -> Self {
        let mut line = Self { legs: Vec::new(), corners_m: Vec::new(), length_m: 0.0 };
        for pair in waypoints.windows(2) {
            let yaw = libm::atan2(pair[1].y - pair[0].y, pair[1].x - pair[0].x);
            if line.legs.last().is_some_and(|(_, last)| libm::cos(yaw - last.yaw) < 0.8) {
                line.corners_m.push(line.length_m);
            }
            line.legs.push((line.length_m, Place { yaw, ..pair[0] }));
            line.length_m += pair[0].distance_m(pair[1]);
        }
        line
    }

    fn at(&self, along_m: f64) -> Place {
        let (start_m, start) = self.legs[self.legs.partition_point(|leg| leg.0 <= along_m) - 1];
        start.moved(along_m - start_m, 0.0)
    }

    /// The speed from which gentle braking takes the next corner slowly.
    fn limit_m_s(&self, gait: &Gait, goal_m: f64) -> f64 {
        let next = self.corners_m.iter().find(|&at_m| at_m + 1.5 * gait.lookahead_m > goal_m);
        let ahead_m = next.map_or(f64::INFINITY, |at_m| (at_m - goal_m).max(0.0));
        (1.5 * gait.speeds_m_s[0] * gait.speeds_m_s[0] + gait.brake_m_s2 * ahead_m).sqrt()
    }
}

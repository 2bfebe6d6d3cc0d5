//! Cars, forklifts and people that go their own ways near a vehicle, and that the map lacks.

use super::super::families::{Family, Storey};
use super::super::rng::Rng;
use super::super::solid::Solid;
use super::course::{Course, Gait, is_clear};

#[derive(Clone, Debug)]
pub(super) struct Mover {
    family: Family,
    course: Course,
    /// Decides its shape.
    seed: u64,
}

impl Mover {
    pub fn solids_at(&self, time_s: f64) -> Vec<Solid> {
        self.family.traffic(self.course.at(time_s).0, &mut Rng::new(self.seed)).0
    }
}

/// Up to five movers that come near the vehicle, and keep clear of it and of each other.
pub(super) fn traffic(family: Family, storey: &Storey, own: &Course, rng: &mut Rng) -> Vec<Mover> {
    let (gait, count, mut movers) = (Gait::of(family), 2 + rng.below(4), Vec::<Mover>::new());
    for _ in 0..100 {
        let mover = Mover { family, course: Course::drawn(family, storey, rng), seed: rng.bits() };
        let (_, clearance_m) = family.traffic(own.at(0.0).0, &mut Rng::new(mover.seed));
        let is_near =
            |time_s| own.at(time_s).0.distance_m(mover.course.at(time_s).0) < 4.0 * clearance_m;
        let is_apart = |time_s| {
            let solids = mover.solids_at(time_s);
            let mut others = movers.iter().map(|other| &other.course).chain([own]);
            others.all(|other| is_clear(other.at(time_s).0, 1.5 * gait.radius_m, &solids))
        };
        if own.moments_s().any(is_near) && own.moments_s().all(is_apart) {
            movers.push(mover);
        }
        if movers.len() == count {
            break;
        }
    }
    movers
}

//! The families of sites, and the plan of a storey that each one draws from a seed.

mod indoors;
mod outdoors;

use std::f64::consts::PI;

use super::rng::Rng;
use super::route::Place;
use super::solid::Solid;

/// A kind of site. Its dimensions, pitches and counts are drawn from a seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Parallel aisles of racks, with movable pallets.
    Warehouse,
    /// One covered storey, with pillars every 7 to 9 m and movable cars.
    CarPark,
    /// Three identical storeys of car park, with different cars on each.
    StoreyedCarPark,
    /// Three or four identical storeys of rooms on a corridor, with movable doors and furniture.
    Office,
    /// A road tunnel with niches every 20 to 30 m. It is mapped as coarsely as the open air.
    Tunnel,
    /// An open road with guard rails, lamp posts, signs, a bridge and trees, whose crowns change.
    Highway,
    /// A grid of trees, whose crowns change.
    Orchard,
    /// A few rooms that only doors and movable furniture tell from their half turns.
    Rooms,
    /// Buildings, kerbs, poles, trees and movable cars.
    Street,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 9] = [
        Self::Warehouse,
        Self::CarPark,
        Self::StoreyedCarPark,
        Self::Office,
        Self::Tunnel,
        Self::Highway,
        Self::Orchard,
        Self::Rooms,
        Self::Street,
    ];

    /// The name in lower case, with hyphens.
    pub fn name(self) -> &'static str {
        match self {
            Self::Warehouse => "warehouse",
            Self::CarPark => "car-park",
            Self::StoreyedCarPark => "storeyed-car-park",
            Self::Office => "office",
            Self::Tunnel => "tunnel",
            Self::Highway => "highway",
            Self::Orchard => "orchard",
            Self::Rooms => "rooms",
            Self::Street => "street",
        }
    }

    pub(super) fn is_indoors(self) -> bool {
        !matches!(self, Self::Tunnel | Self::Highway | Self::Orchard | Self::Street)
    }

    /// The lowest and highest mounts of a 3D sensor, and of a 2D laser.
    pub(super) fn mounts_m(self) -> [[f64; 2]; 2] {
        match self {
            Self::Warehouse => [[0.6, 2.0], [0.2, 0.4]],
            Self::Office | Self::Rooms => [[0.5, 1.4], [0.2, 0.4]],
            Self::Orchard => [[0.9, 1.6], [0.3, 0.5]],
            _ => [[1.6, 2.0], [0.5, 0.7]],
        }
    }

    /// The storeys from the lowest up. They differ only in their movable things.
    pub(super) fn storeys(self, rng: &mut Rng, changed_share: f64) -> Vec<Storey> {
        let (draw, count): (fn(&mut Storey, &mut Rng), _) = match self {
            Self::Warehouse => (indoors::warehouse, 1),
            Self::CarPark => (indoors::car_park, 1),
            Self::StoreyedCarPark => (indoors::car_park, 3),
            Self::Office => (indoors::office, 3 + rng.below(2)),
            Self::Tunnel => (outdoors::tunnel, 1),
            Self::Highway => (outdoors::highway, 1),
            Self::Orchard => (outdoors::orchard, 1),
            Self::Rooms => (indoors::rooms, 1),
            Self::Street => (outdoors::street, 1),
        };
        let structure_seed = rng.bits();
        let storey = |_| {
            let mut storey = Storey {
                surveyed: Vec::new(),
                present: Vec::new(),
                ways: Vec::new(),
                ceiling_m: f64::INFINITY,
                slab_m: 0.0,
                changed_share,
                movables: Rng::new(rng.bits()),
            };
            draw(&mut storey, &mut Rng::new(structure_seed));
            storey
        };
        (0..count).map(storey).collect()
    }

    /// Something that moves about such a site, and how far from the sensor it must keep.
    pub(super) fn traffic(self, place: Place, rng: &mut Rng) -> (Vec<Solid>, f64) {
        match self {
            Self::Warehouse if rng.chance(0.5) => {
                let mast = Solid::block(place.moved(1.0, 0.0), [0.2, 0.9], [0.1, 2.6]);
                (vec![Solid::block(place, [1.9, 1.1], [0.1, 1.3]), mast], 3.0)
            }
            Self::Warehouse | Self::Office | Self::Rooms | Self::Orchard => {
                (vec![Solid::column(place, rng.uniform(0.35, 0.5), rng.uniform(1.55, 1.9))], 1.5)
            }
            Self::Highway | Self::Tunnel if rng.chance(0.25) => {
                (vec![Solid::block(place, [11.0, 2.5], [0.4, 3.8])], 9.0)
            }
            _ => (Solid::car(place, rng.uniform(0.9, 1.3)).to_vec(), 5.0),
        }
    }
}

/// A straight strip of floor that is always clear.
#[derive(Clone, Copy, Debug)]
pub(super) struct Way {
    pub start: Place,
    pub length_m: f64,
    pub half_width_m: f64,
    pub usage: Usage,
}

/// What goes along a way besides the survey.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Usage {
    /// Scans that head along it, in either direction.
    Lane,
    /// Scans with any heading.
    Room,
    /// No scans: it leads to the map's edge.
    Margin,
}

/// What stands on one floor, with heights from that floor. No ray passes between storeys.
#[derive(Clone, Debug)]
pub(super) struct Storey {
    /// What the survey saw.
    pub surveyed: Vec<Solid>,
    /// What scans see.
    pub present: Vec<Solid>,
    pub ways: Vec<Way>,
    /// The height of an endless ceiling; infinite in the open.
    pub ceiling_m: f64,
    /// The thickness of the slab above the ceiling.
    pub slab_m: f64,
    changed_share: f64,
    movables: Rng,
}

impl Storey {
    fn fixed(&mut self, solid: Solid) {
        self.surveyed.push(solid);
        self.present.push(solid);
    }

    /// Draws a thing that is there with some probability, and again if it changes after the survey.
    fn movable<const N: usize>(&mut self, probability: f64, draw: impl Fn(&mut Rng) -> [Solid; N]) {
        let [before, after] = [self.movables.bits(), self.movables.bits()];
        let now = if self.movables.chance(self.changed_share) { after } else { before };
        for (solids, seed) in [(&mut self.surveyed, before), (&mut self.present, now)] {
            let mut rng = Rng::new(seed);
            if rng.chance(probability) {
                solids.extend(draw(&mut rng));
            }
        }
    }

    fn way(&mut self, start: Place, length_m: f64, half_width_m: f64, usage: Usage) {
        self.ways.push(Way { start, length_m, half_width_m, usage });
    }

    /// A parking bay, which a car may face either way.
    fn bay(&mut self, middle: Place, occupancy: f64) {
        self.movable(occupancy, |rng| {
            let place = middle.moved(rng.uniform(-0.25, 0.25), rng.uniform(-0.2, 0.2));
            let turn = PI * rng.below(2) as f64 + rng.uniform(-0.04, 0.04);
            Solid::car(place.turned(turn), rng.uniform(0.85, 1.15))
        });
    }
}

/// `count` positions, `pitch_m` apart.
fn every(first_m: f64, pitch_m: f64, count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |index| first_m + pitch_m * index as f64)
}

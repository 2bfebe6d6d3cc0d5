//! The shapes that scenes are made of. Heights here are measured from the ground.

use super::rng::Rng;
use super::route::Place;

const MEAN_FOLIAGE_DEPTH_M: f64 = 1.5;
pub(super) const KERB_M: f64 = 0.14;

/// What stands in a scene for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thing {
    /// A lamp post or a trunk.
    Pole,
    /// A low strip beside the road.
    Kerb,
    /// A building, a wall or a parked car.
    Block,
    /// A tree's crown.
    Foliage,
    /// The ground.
    Ground,
}

pub(super) struct Ray {
    pub origin: [f64; 3],
    /// Of length 1.
    pub direction: [f64; 3],
    /// How far this ray gets into foliage before it meets a leaf.
    pub foliage_depth_m: f64,
}

impl Ray {
    /// Draws the depth in foliage.
    pub fn new(origin: [f64; 3], direction: [f64; 3], rng: &mut Rng) -> Self {
        // The square makes shallow hits the most common.
        let root = rng.uniform(0.0, 3f64.sqrt());
        Self { origin, direction, foliage_depth_m: MEAN_FOLIAGE_DEPTH_M * root * root }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Block,
    /// An upright cylinder.
    Column,
    /// A porous ellipsoid.
    Crown,
}

/// A shape that fills an upright box.
#[derive(Clone, Copy, Debug)]
pub(super) struct Solid {
    shape: Shape,
    pub centre: [f64; 3],
    half_size: [f64; 3],
    sin_cos: (f64, f64),
}

impl Solid {
    /// `size` is the length along the place's heading and the width; `span` the bottom and top.
    pub fn new(shape: Shape, place: Place, size: [f64; 2], span: [f64; 2]) -> Self {
        Self {
            shape,
            centre: [place.x, place.y, (span[0] + span[1]) / 2.0],
            half_size: [size[0] / 2.0, size[1] / 2.0, (span[1] - span[0]) / 2.0],
            sin_cos: libm::sincos(place.yaw),
        }
    }

    pub fn block(place: Place, size: [f64; 2], span: [f64; 2]) -> Self {
        Self::new(Shape::Block, place, size, span)
    }

    /// A block along the axes, between two bounds on each, in either order.
    pub fn between(x_m: [f64; 2], y_m: [f64; 2], span: [f64; 2]) -> Self {
        let middle = Place::at((x_m[0] + x_m[1]) / 2.0, (y_m[0] + y_m[1]) / 2.0);
        Self::block(middle, [x_m, y_m].map(|[from, to]| (to - from).abs()), span)
    }

    pub fn column(place: Place, diameter_m: f64, top_m: f64) -> Self {
        Self::new(Shape::Column, place, [diameter_m; 2], [0.0, top_m])
    }

    /// A body and a cabin. A `scale` of 1 is a family car, 1.3 a van.
    pub fn car(place: Place, scale: f64) -> [Self; 2] {
        let waist_m = 0.9 * scale;
        [
            Self::block(place, [4.4 * scale, 1.8], [0.2, waist_m]),
            Self::block(place.moved(-0.3, 0.0), [2.4 * scale, 1.6], [waist_m, 1.45 * scale]),
        ]
    }

    pub fn bottom_m(&self) -> f64 {
        self.centre[2] - self.half_size[2]
    }

    pub fn top_m(&self) -> f64 {
        self.centre[2] + self.half_size[2]
    }

    /// How far the solid reaches from its centre along the map's x and y.
    pub fn reach_m(&self) -> [f64; 2] {
        let (sin, cos) = (self.sin_cos.0.abs(), self.sin_cos.1.abs());
        let [long, wide, _] = self.half_size;
        [cos * long + sin * wide, sin * long + cos * wide]
    }

    /// The level distance from a place to the solid's box; 0 inside it.
    pub fn gap_m(&self, place: Place) -> f64 {
        let ((sin, cos), x, y) = (self.sin_cos, place.x - self.centre[0], place.y - self.centre[1]);
        let ahead_m = ((cos * x + sin * y).abs() - self.half_size[0]).max(0.0);
        let aside_m = ((cos * y - sin * x).abs() - self.half_size[1]).max(0.0);
        (ahead_m * ahead_m + aside_m * aside_m).sqrt()
    }

    /// What it is, if its box comes within `gap_m` of a point.
    pub fn thing_near(&self, [x, y, z]: [f64; 3], gap_m: f64) -> Option<Thing> {
        let height_m = (self.bottom_m() - z).max(z - self.top_m()).max(0.0);
        (libm::hypot(self.gap_m(Place::at(x, y)), height_m) < gap_m).then_some(match self.shape {
            Shape::Column => Thing::Pole,
            Shape::Crown => Thing::Foliage,
            Shape::Block if self.top_m() <= KERB_M => Thing::Kerb,
            Shape::Block => Thing::Block,
        })
    }

    /// A quick test, in plan, that is true of every ray that hits.
    pub fn may_hit(&self, ray: &Ray) -> bool {
        let (x, y) = (self.centre[0] - ray.origin[0], self.centre[1] - ray.origin[1]);
        (x * ray.direction[1] - y * ray.direction[0]).abs() <= self.half_size[0] + self.half_size[1]
    }

    /// The distance at which the ray ends on this solid; infinity if it does not.
    pub fn hit(&self, ray: &Ray) -> f64 {
        let (sin, cos) = self.sin_cos;
        let [long, wide, tall] = self.half_size;
        // In this frame the solid fills the cube from -1 to 1, and distances along the ray hold.
        let local = |x: f64, y: f64, z: f64| {
            [(cos * x + sin * y) / long, (cos * y - sin * x) / wide, z / tall]
        };
        let (from, centre) = (ray.origin, self.centre);
        let o = local(from[0] - centre[0], from[1] - centre[1], from[2] - centre[2]);
        let d = local(ray.direction[0], ray.direction[1], ray.direction[2]);
        let (enter, leave) = match self.shape {
            Shape::Block => overlap(overlap(slab(o[0], d[0]), slab(o[1], d[1])), slab(o[2], d[2])),
            Shape::Column => overlap(ball([o[0], o[1], 0.0], [d[0], d[1], 0.0]), slab(o[2], d[2])),
            Shape::Crown => {
                let (enter, leave) = ball(o, d);
                (enter + ray.foliage_depth_m, leave)
            }
        };
        if enter > 0.0 && enter <= leave { enter } else { f64::INFINITY }
    }
}

/// The distances along a ray at which it enters and leaves something.
type Span = (f64, f64);

fn overlap(a: Span, b: Span) -> Span {
    (a.0.max(b.0), a.1.min(b.1))
}

fn slab(origin: f64, direction: f64) -> Span {
    let (a, b) = ((-1.0 - origin) / direction, (1.0 - origin) / direction);
    (a.min(b), a.max(b))
}

fn ball(origin: [f64; 3], direction: [f64; 3]) -> Span {
    let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let (a, b) = (dot(direction, direction), dot(origin, direction));
    let discriminant = b * b - a * (dot(origin, origin) - 1.0);
    if discriminant <= 0.0 {
        return (f64::INFINITY, f64::NEG_INFINITY);
    }
    let root = discriminant.sqrt();
    ((-b - root) / a, (-b + root) / a)
}

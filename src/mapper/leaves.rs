//! The map while it is made: a point for each leaf, and how often scans have hit it or seen through it.

use std::collections::{BTreeMap, HashMap, VecDeque};

use nalgebra::{Isometry3, Vector3};

use super::range_image::{RangeImage, look_weight};
use crate::base::threads::Threads;
use crate::ndt::cell::Key;

/// A brick is a cube of 2 to this power leaves along each edge.
const BRICK_BITS: u32 = 5;
/// A new leaf is held against this many earlier keyframes, for what has come since they looked.
const PAST_KEYFRAMES: usize = 32;
/// A leaf has moved if scans have seen through it this many times as often as they have hit it, and at
/// least the second.
const PASSES_PER_HIT: f32 = 1.5;
const MIN_PASSES: f32 = 0.75;
/// One with this many hits, that has not moved, is known to be solid.
const SOLID_HITS: f32 = 2.0;

struct Leaf {
    /// The weighted mean of its points, from its brick's corner.
    mean_m: Vector3<f32>,
    /// Σ 1 / range²: an error of the pose moves a near point least.
    weight: f32,
    /// Keyframes, each by the weight of its look.
    hits: f32,
    passes: f32,
    /// The last that hit it.
    keyframe: u32,
}

impl Leaf {
    fn has_moved(&self) -> bool {
        self.passes > (PASSES_PER_HIT * self.hits).max(MIN_PASSES)
    }

    /// Whether an earlier visit has left it solid.
    fn is_of_earlier_visit(&self, keyframe: u32) -> bool {
        (keyframe - self.keyframe) as usize > PAST_KEYFRAMES
            && self.hits >= SOLID_HITS
            && self.passes == 0.0
    }
}

#[derive(Default)]
struct Brick {
    /// From a leaf's place in the brick to its index.
    indices: HashMap<u16, u16>,
    leaves: Vec<Leaf>,
    /// How many the brick had before this keyframe.
    old: usize,
}

/// What a keyframe says of the solid leaves of earlier visits, by the weight of its looks.
#[derive(Clone, Copy, Default)]
pub(super) struct Revisit {
    pub hits: f32,
    pub passes: f32,
}

pub(super) struct Leaves {
    leaf_m: f64,
    bricks: BTreeMap<Key, Brick>,
    /// The newest first.
    past: VecDeque<RangeImage>,
    keyframes: u32,
}

impl Leaves {
    pub fn new(leaf_m: f64) -> Self {
        Self { leaf_m, bricks: BTreeMap::new(), past: VecDeque::new(), keyframes: 0 }
    }

    pub fn leaf_m(&self) -> f64 {
        self.leaf_m
    }

    fn brick_m(&self) -> f64 {
        self.leaf_m * f64::from(1 << BRICK_BITS)
    }

    /// Adds a keyframe's returns, which are in the sensor's frame.
    pub fn add(
        &mut self,
        points_m: &[Vector3<f32>],
        map_from_sensor: &Isometry3<f64>,
        threads: &Threads,
    ) -> Revisit {
        self.keyframes += 1;
        let hits = self.insert(points_m, map_from_sensor, threads);
        let image = RangeImage::new(points_m, *map_from_sensor, self.leaf_m as f32);
        let passes = self.look_through(&image, threads);
        self.past.truncate(PAST_KEYFRAMES - 1);
        self.past.push_front(image);
        Revisit { hits, passes }
    }

    /// Says how much of earlier visits it has hit.
    fn insert(
        &mut self,
        points_m: &[Vector3<f32>],
        map_from_sensor: &Isometry3<f64>,
        threads: &Threads,
    ) -> f32 {
        let (rotation, brick_m) = (map_from_sensor.rotation.to_rotation_matrix(), self.brick_m());
        let mut by_brick = BTreeMap::<Key, Vec<(Vector3<f32>, f32)>>::new();
        for point_m in points_m {
            let bricks = (rotation * point_m.cast() + map_from_sensor.translation.vector) / brick_m;
            let corner = bricks.map(f64::floor);
            let points = by_brick.entry(corner.map(|index| index as i32).into()).or_default();
            points.push((((bricks - corner) * brick_m).cast(), point_m.norm()));
        }
        let taken = by_brick
            .into_iter()
            .map(|(key, points)| (key, self.bricks.remove(&key).unwrap_or_default(), points));
        let (leaf_m, keyframe, past) = (self.leaf_m as f32, self.keyframes, &self.past);
        let filled = threads.map(taken, |(key, mut brick, points)| {
            let hits = brick.insert(&points, leaf_m, keyframe);
            for image in past {
                let Some(corner_m) = corner_within_reach(key, brick_m, image) else { continue };
                for leaf in &mut brick.leaves[brick.old..] {
                    leaf.passes += image.passes(corner_m + leaf.mean_m);
                }
            }
            (key, brick, hits)
        });
        let mut revisited = 0.0;
        for (key, brick, hits) in filled {
            self.bricks.insert(key, brick);
            revisited += hits;
        }
        revisited
    }

    /// Counts a pass for each leaf that the image sees through, and says how much of earlier visits that is.
    fn look_through(&mut self, image: &RangeImage, threads: &Threads) -> f32 {
        let (brick_m, keyframe) = (self.brick_m(), self.keyframes);
        let x_of = |side: f64| {
            ((image.sensor_m().x + side * f64::from(image.reach_m())) / brick_m).floor() as i32
        };
        let slab = self
            .bricks
            .range_mut([x_of(-1.0), i32::MIN, i32::MIN]..=[x_of(1.0), i32::MAX, i32::MAX]);
        let near = slab
            .filter_map(|(key, brick)| Some((corner_within_reach(*key, brick_m, image)?, brick)));
        let passes = threads.map(near, |(corner_m, brick)| {
            let mut revisited = 0.0;
            for leaf in brick.leaves.iter_mut().filter(|leaf| leaf.keyframe != keyframe) {
                let passes = image.passes(corner_m + leaf.mean_m);
                revisited += if leaf.is_of_earlier_visit(keyframe) { passes } else { 0.0 };
                leaf.passes += passes;
            }
            revisited
        });
        passes.into_iter().sum()
    }

    /// The points in the map's frame, and how many were left out as having moved.
    pub fn into_points(self, keeps_moved: bool) -> (Vec<[f64; 3]>, u64) {
        let (brick_m, mut points_m, mut removed) = (self.brick_m(), Vec::new(), 0);
        for (key, brick) in self.bricks {
            let corner_m = Vector3::from(key).cast::<f64>() * brick_m;
            for leaf in brick.leaves {
                match leaf.has_moved() && !keeps_moved {
                    true => removed += 1,
                    false => points_m.push((corner_m + leaf.mean_m.cast()).into()),
                }
            }
        }
        (points_m, removed)
    }
}

/// From the sensor to a brick's corner, unless the brick is out of the image's reach.
fn corner_within_reach(key: Key, brick_m: f64, image: &RangeImage) -> Option<Vector3<f32>> {
    let corner_m = Vector3::from(key).cast::<f64>() * brick_m - image.sensor_m();
    let gap_m = corner_m.map(|low_m| low_m.max(-low_m - brick_m).max(0.0));
    (gap_m.norm() < image.reach_m().into()).then(|| corner_m.cast())
}

impl Brick {
    /// Each point is from the corner, and has its range. Says how much of earlier visits they have hit.
    fn insert(&mut self, points: &[(Vector3<f32>, f32)], leaf_m: f32, keyframe: u32) -> f32 {
        let mut revisited = 0.0;
        self.old = self.leaves.len();
        for &(point_m, range_m) in points {
            let along = |axis: usize| ((point_m[axis] / leaf_m) as u16).min((1 << BRICK_BITS) - 1);
            let place = along(0) | along(1) << BRICK_BITS | along(2) << (2 * BRICK_BITS);
            let index = *self.indices.entry(place).or_insert_with(|| {
                let (mean_m, weight, hits, passes, keyframe) = Default::default();
                self.leaves.push(Leaf { mean_m, weight, hits, passes, keyframe });
                self.leaves.len() as u16 - 1
            });
            let (leaf, weight) =
                (&mut self.leaves[usize::from(index)], range_m.max(leaf_m).powi(-2));
            if leaf.keyframe != keyframe {
                let look = look_weight(range_m, leaf_m);
                revisited += if leaf.is_of_earlier_visit(keyframe) { look } else { 0.0 };
                (leaf.hits, leaf.keyframe) = (leaf.hits + look, keyframe);
            }
            leaf.weight += weight;
            leaf.mean_m += (point_m - leaf.mean_m) * (weight / leaf.weight);
        }
        revisited
    }
}

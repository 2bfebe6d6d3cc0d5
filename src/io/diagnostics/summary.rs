//! A cloud's counts and shape, gathered chunk by chunk in bounded memory.

use super::Warning;
use super::spacing::{CountsAndBounds, neighbour_distance_m};
use crate::base::cloud::{Cloud, LeftOut, Unit};
use crate::base::config::RESOLUTIONS_M;
use crate::base::points::{Points, is_return};
use crate::base::threads::Threads;
use crate::io::reader::CloudReader;

/// The sample stands for at most this many equal runs of rows, and at least half as many.
const MAX_SAMPLE: u64 = 1024;
/// How many points of a chunk have their nearest neighbour found.
const QUERIES: usize = 128;
/// Fewer rows do not pay for starting threads.
const THREADED_ROWS: usize = 1 << 18;
const MAX_SPACINGS: usize = 1 << 14;
/// Fewer points have no shape to judge.
pub(super) const MIN_SAMPLE: usize = 30;
/// A cloud that spans fewer cells of the finest resolution cannot be matched.
const LEAST_CELLS: f64 = 4.0;
/// From here a float's step is 3 cm, which is a LiDAR's own noise.
const COARSE_FLOATS_M: f64 = 262_144.0;

/// What a cloud holds, and what is wrong with it. Lengths are in the cloud's own unit.
///
/// ```
/// let points = vec![[1.0f32, 2.0, 3.0], [0.0; 3], [f32::NAN; 3]];
/// let mut summary = ndt_match::Summary::default();
/// summary.add((&points).into());
/// assert_eq!((summary.rows(), summary.finite_points(), summary.no_returns()), (3, 2, 1));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Summary {
    rows: u64,
    counts: CountsAndBounds,
    /// The returns among one row from each run of 2^`run_bits`.
    sample: Vec<[f64; 3]>,
    run_bits: u32,
    /// Distances to nearest neighbours, and how many rows each stands for.
    spacings_m: Vec<(f64, f64)>,
    declared_unit: Option<Unit>,
    pub(crate) left_out: LeftOut,
}

/// Where the bulk of a cloud lies: its 5th, 50th and 95th percentiles along each axis.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub low: [f64; 3],
    pub centre: [f64; 3],
    pub high: [f64; 3],
}

impl Shape {
    pub fn extent(&self, axis: usize) -> f64 {
        self.high[axis] - self.low[axis]
    }

    /// The horizontal diagonal.
    pub fn width(&self) -> f64 {
        self.extent(0).hypot(self.extent(1))
    }

    fn unit(&self) -> Option<Unit> {
        let (width, height) = (self.width(), self.extent(2));
        // Degrees beside a height in metres make a needle.
        let angle = self.centre[0].abs().max(self.centre[1].abs());
        let is_needle = height > 50.0 * width || (height > 5.0 * width && angle > 1000.0 * width);
        if angle <= 360.0 && width > 0.0 && width < 2.0 && is_needle {
            return Some(Unit::Degrees);
        }
        // Nothing that is matched is a kilometre tall, unless it is two sites at different heights.
        let lesser_half = (self.centre[2] - self.low[2]).min(self.high[2] - self.centre[2]);
        (height > 1000.0 && lesser_half > 30.0 && width > 1000.0).then_some(Unit::Millimetres)
    }
}

impl Summary {
    /// As [`add_sampled`](Self::add_sampled) on an empty summary.
    pub fn sampled(points: Points) -> Self {
        let mut summary = Self::default();
        summary.add_sampled(points);
        summary
    }

    /// As [`sampled`](Self::sampled), with what the cloud's file has said.
    pub fn of_cloud(cloud: &Cloud) -> Self {
        Self {
            declared_unit: cloud.unit,
            left_out: cloud.left_out,
            ..Self::sampled(cloud.points())
        }
    }

    /// Notes what a file that has been read to its end has said: its unit, and the points that were
    /// left out.
    pub fn note_file(&mut self, reader: &CloudReader) {
        self.declare_unit(reader.unit());
        self.left_out += reader.left_out();
    }

    /// Takes in every row, for exact counts and bounds, and for the spacing.
    pub fn add(&mut self, points: Points) {
        let threads = Threads::new((points.len() < THREADED_ROWS).then_some(1));
        let threads = threads.unwrap_or(Threads::ALONE);
        let blocks = CountsAndBounds::of_blocks(points, &threads);
        self.counts = blocks.iter().fold(self.counts, CountsAndBounds::merged);
        let run = points.len().div_ceil(QUERIES).max(1);
        let distances_m = threads.map(0..points.len() / run, |index| {
            let row = index * run + (scramble(index as u64) % run as u64) as usize;
            Some((neighbour_distance_m(points, &blocks, row)?, run as f64))
        });
        self.spacings_m.extend(distances_m.into_iter().flatten());
        self.extend_sample(points);
    }

    /// Looks at a thousand rows at most, which is enough for the warnings. The counts other than
    /// the rows, and the bounds, become estimates, and there is no spacing.
    pub fn add_sampled(&mut self, points: Points) {
        let seen = self.extend_sample(points);
        let scale = |count: u64| (count << self.run_bits).min(points.len() as u64);
        let (finite, no_returns) = (scale(seen.finite), scale(seen.no_returns));
        self.counts = self.counts.merged(&CountsAndBounds { finite, no_returns, ..seen });
    }

    /// Gives the counts of the rows that it looked at.
    fn extend_sample(&mut self, points: Points) -> CountsAndBounds {
        let (start, end) = (self.rows, self.rows + points.len() as u64);
        self.grow_to(end);
        let bits = self.run_bits;
        // A fixed step would see one ring only of a cloud that is stored column by column.
        let rows =
            (start >> bits..=end >> bits).map(|run| (run << bits) + scramble(run) % (1 << bits));
        let rows = rows.filter(|row| (start..end).contains(row));
        let seen: Vec<_> = rows.map(|row| points.at((row - start) as usize)).collect();
        self.sample.extend(seen.iter().filter(|&&point| is_return(point)));
        CountsAndBounds::of(seen.into_iter())
    }

    fn grow_to(&mut self, rows: u64) {
        self.rows = rows;
        while rows >> self.run_bits > MAX_SAMPLE {
            self.run_bits += 1;
            halve(&mut self.sample);
        }
        if self.spacings_m.len() > MAX_SPACINGS {
            halve(&mut self.spacings_m);
            self.spacings_m.iter_mut().for_each(|(_, weight)| *weight *= 2.0);
        }
    }

    /// Takes in another part of the same cloud.
    pub fn merge(&mut self, other: &Self) {
        self.spacings_m.extend(&other.spacings_m);
        self.grow_to(self.rows + other.rows);
        // Each is kept by chance, so that many small parts weigh as much as a large one.
        let (run, seed) = (1 << (self.run_bits - other.run_bits), self.rows << 16);
        let kept =
            (seed..).zip(&other.sample).filter(|(index, _)| scramble(*index).is_multiple_of(run));
        self.sample.extend(kept.map(|(_, point)| point));
        self.counts = self.counts.merged(&other.counts);
        self.declare_unit(other.declared_unit);
        self.left_out += other.left_out;
    }

    /// Notes the unit that the cloud's file declares. Of several, one that is not metres stays.
    pub fn declare_unit(&mut self, unit: Option<Unit>) {
        if matches!(self.declared_unit, None | Some(Unit::Metres)) {
            self.declared_unit = unit.or(self.declared_unit);
        }
    }

    /// All rows, usable or not.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The rows whose coordinates are finite, no-returns included.
    pub fn finite_points(&self) -> u64 {
        self.counts.finite
    }

    /// The rows at exactly 0,0,0.
    pub fn no_returns(&self) -> u64 {
        self.counts.no_returns
    }

    /// The least x, y and z of the finite points, if there are any.
    pub fn min(&self) -> Option<[f64; 3]> {
        (self.counts.finite > 0).then_some(self.counts.min)
    }

    /// The greatest x, y and z of the finite points, if there are any.
    pub fn max(&self) -> Option<[f64; 3]> {
        (self.counts.finite > 0).then_some(self.counts.max)
    }

    /// About the median x, y and z of the returns.
    pub fn centre(&self) -> Option<[f64; 3]> {
        self.shape().map(|shape| shape.centre)
    }

    /// About the span of the middle 90% of the returns along each axis. Strays do not move it.
    pub fn extent(&self) -> Option<[f64; 3]> {
        self.shape().map(|shape| [0, 1, 2].map(|axis| shape.extent(axis)))
    }

    /// About the median distance from a point to its nearest neighbour in the same chunk.
    pub fn spacing(&self) -> Option<f64> {
        let mut spacings = self.spacings_m.clone();
        spacings.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut left = spacings.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
        let median = spacings.into_iter().find(|(_, weight)| {
            left -= weight;
            left <= 0.0
        });
        median.map(|(spacing, _)| spacing)
    }

    /// What is wrong with this cloud by itself. Feet show only if they are declared.
    pub fn warnings(&self) -> Vec<Warning> {
        let too_small = |across_m| Warning::TooSmall { across_m };
        let of_coordinates = match self.unit(self.judged_shape()) {
            Unit::Metres => {
                (self.rounding_step_m().map(|step_m| Warning::RoundedToFloat32 { step_m })).or(self
                    .across_m()
                    .filter(|&it| it < LEAST_CELLS * RESOLUTIONS_M.start())
                    .map(too_small))
            }
            unit => Some(Warning::NotMetres { unit, declared: self.declared_unit == Some(unit) }),
        };
        let LeftOut { withheld, noise } = self.left_out;
        let left_out = (withheld + noise > 0).then_some(Warning::LeftOut { withheld, noise });
        of_coordinates.into_iter().chain(left_out).collect()
    }

    /// The sample's greatest extent along an axis, unless it has few points or is one place.
    pub(crate) fn across_m(&self) -> Option<f64> {
        let CountsAndBounds { min, max, .. } = CountsAndBounds::of(self.sample.iter().copied());
        let across_m = (0..3).map(|axis| max[axis] - min[axis]).fold(0.0, f64::max);
        (self.sample.len() >= MIN_SAMPLE && across_m.is_normal()).then_some(across_m)
    }

    pub(super) fn returns(&self) -> u64 {
        self.counts.finite - self.counts.no_returns
    }

    pub(super) fn sample(&self) -> &[[f64; 3]] {
        &self.sample
    }

    pub(super) fn declared_unit(&self) -> Option<Unit> {
        self.declared_unit
    }

    pub(super) fn unit(&self, shape: Option<Shape>) -> Unit {
        self.declared_unit.or_else(|| shape?.unit()).unwrap_or(Unit::Metres)
    }

    /// The shape, if enough points bear it out.
    pub(super) fn judged_shape(&self) -> Option<Shape> {
        self.shape().filter(|_| self.sample.len() >= MIN_SAMPLE)
    }

    fn shape(&self) -> Option<Shape> {
        let last = self.sample.len().checked_sub(1)?;
        let axes = [0, 1, 2].map(|axis| {
            let mut values: Vec<_> = self.sample.iter().map(|point| point[axis]).collect();
            let (below, &mut centre, above) =
                values.select_nth_unstable_by(last / 2, f64::total_cmp);
            let nth = |values: &mut [f64], n: Option<usize>| match n.filter(|&n| n < values.len()) {
                Some(n) => *values.select_nth_unstable_by(n, f64::total_cmp).1,
                None => centre,
            };
            let tail = last / 20;
            [nth(below, Some(tail)), centre, nth(above, above.len().checked_sub(tail + 1))]
        });
        let [low, centre, high] = [0, 1, 2].map(|rank| axes.map(|axis| axis[rank]));
        Some(Shape { low, centre, high })
    }

    /// The coarsest step of floats that the coordinates lie on, even if a few digits of text or
    /// LAS have since moved them a little.
    fn rounding_step_m(&self) -> Option<f64> {
        let mut coarsest = None;
        for axis in 0..3 {
            let (mut large, mut near, mut exact, mut odd, mut steps_m) = (0, 0, 0, 0, Vec::new());
            for value in self.sample.iter().map(|point| point[axis].abs()) {
                let float = value as f32;
                if value >= COARSE_FLOATS_M && float.next_up().is_finite() {
                    let step_m = f64::from(float.next_up() - float);
                    large += 1;
                    near += usize::from((f64::from(float) - value).abs() < step_m / 4.0);
                    exact += usize::from(f64::from(float) == value);
                    odd += float.to_bits() & 1;
                    steps_m.push(step_m);
                }
            }
            if 4 * large < self.sample.len().max(1) {
                continue;
            }
            // A raster of whole metres lies on floats too, but never needs their last bit.
            if exact == large && odd == 0 {
                return None;
            }
            // By chance, half of all values are near a float.
            let is_rounded =
                (exact == large && large >= 8) || (5 * near >= 4 * large && large >= 50);
            let step_m = *steps_m.select_nth_unstable_by(large / 2, f64::total_cmp).1;
            if is_rounded && coarsest < Some(step_m) {
                coarsest = Some(step_m);
            }
        }
        coarsest
    }
}

fn halve<T>(values: &mut Vec<T>) {
    let mut keep = false;
    values.retain(|_| {
        keep = !keep;
        keep
    });
}

/// A hash: evenly spread, and the same in every run.
fn scramble(index: u64) -> u64 {
    let mixed = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ (mixed >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24
}

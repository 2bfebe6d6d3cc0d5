//! Exact counts and bounds of a chunk, and how far some of its points are from their neighbours.

use crate::base::points::{Points, is_return};
use crate::base::threads::Threads;

/// Neighbouring rows tend to be near each other, so most blocks are ruled out by their bounds.
const BLOCK_ROWS: usize = 512;

#[derive(Clone, Copy, Debug)]
pub(super) struct CountsAndBounds {
    pub finite: u64,
    pub no_returns: u64,
    pub min: [f64; 3],
    pub max: [f64; 3],
}

impl Default for CountsAndBounds {
    fn default() -> Self {
        Self { finite: 0, no_returns: 0, min: [f64::INFINITY; 3], max: [f64::NEG_INFINITY; 3] }
    }
}

impl CountsAndBounds {
    pub fn of(points: impl Iterator<Item = [f64; 3]>) -> Self {
        let finite = points.filter(|point| point.iter().all(|value| value.is_finite()));
        finite.fold(Self::default(), |counts, point| {
            let no_returns = u64::from(point == [0.0; 3]);
            counts.merged(&Self { finite: 1, no_returns, min: point, max: point })
        })
    }

    /// One for each block of rows.
    pub fn of_blocks(points: Points, threads: &Threads) -> Vec<Self> {
        threads.map(points.chunks(BLOCK_ROWS), |block| Self::of(block.iter()))
    }

    pub fn merged(self, other: &Self) -> Self {
        Self {
            finite: self.finite + other.finite,
            no_returns: self.no_returns + other.no_returns,
            min: [0, 1, 2].map(|axis| self.min[axis].min(other.min[axis])),
            max: [0, 1, 2].map(|axis| self.max[axis].max(other.max[axis])),
        }
    }
}

fn block(points: Points, index: usize) -> Points {
    points.rows(index * BLOCK_ROWS..(index + 1) * BLOCK_ROWS)
}

/// The distance from the point in `row` to the nearest other place that has a point.
pub(super) fn neighbour_distance_m(
    points: Points,
    blocks: &[CountsAndBounds],
    row: usize,
) -> Option<f64> {
    let query = Some(points.at(row)).filter(|&point| is_return(point))?;
    let squared =
        |point: [f64; 3]| (0..3).map(|axis| (point[axis] - query[axis]).powi(2)).sum::<f64>();
    let mut least = f64::INFINITY;
    for index in std::iter::once(row / BLOCK_ROWS).chain(0..blocks.len()) {
        let CountsAndBounds { min, max, .. } = blocks[index];
        if squared([0, 1, 2].map(|axis| query[axis].max(min[axis]).min(max[axis]))) < least {
            for point in block(points, index).iter() {
                let distance = squared(point);
                if distance < least && distance > 0.0 && is_return(point) {
                    least = distance;
                }
            }
        }
    }
    least.is_finite().then(|| least.sqrt())
}

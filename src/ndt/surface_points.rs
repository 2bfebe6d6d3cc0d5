//! Surface points: a map's points, thinned to one in each leaf of an eighth of a cell's edge.
//!
//! Which point a leaf keeps depends on its set of points alone, so chunks and tiles merge exactly,
//! as cells do. The point also counts its leaf's points: in a dense map, a leaf that only the tail
//! of the noise reaches then weighs little.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix3, Vector3};

use super::cell::{Cell, HASH_MIX, Key, LOCAL_BITS};
use super::voxel::MIN_POINTS;

/// The bits an axis of a point's place in its cell.
pub(crate) const PLACE_BITS: u32 = 9;
/// The bits an axis of a leaf's index in its cell.
const LEAF_BITS: u32 = 3;
/// The most surface points of one cell.
pub(crate) const LEAVES: usize = 1 << (3 * LEAF_BITS);
/// A count saturates here, which fills the word.
const MAX_COUNT: u32 = 1 << (32 - 3 * PLACE_BITS);
/// The most points along an edge of the plane that stands in for a cell's own points.
const STAND_IN_STEPS: usize = 6;
pub(crate) const MAX_STAND_INS: usize = STAND_IN_STEPS * STAND_IN_STEPS;

/// The inverse of [`HASH_MIX`] modulo 2³².
const UNMIX: u32 = 0x64ea_2d65;
const _: () = assert!(UNMIX.wrapping_mul(HASH_MIX) == 1);

/// From the lowest bit: x, y and z in the cell, and the count less one.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub(crate) struct SurfacePoint(pub u32);

impl SurfacePoint {
    /// `local` is in the quanta of a cell's moments.
    #[inline(always)]
    pub(super) fn new([x, y, z]: [u32; 3]) -> Self {
        let bits = LOCAL_BITS - PLACE_BITS;
        Self(x >> bits | (y >> bits) << PLACE_BITS | (z >> bits) << (2 * PLACE_BITS))
    }

    #[inline(always)]
    pub(crate) fn place(self) -> [u32; 3] {
        let mask = (1 << PLACE_BITS) - 1;
        [self.0 & mask, self.0 >> PLACE_BITS & mask, self.0 >> (2 * PLACE_BITS) & mask]
    }

    #[inline(always)]
    pub(crate) fn count(self) -> u32 {
        (self.0 >> (3 * PLACE_BITS)) + 1
    }

    #[inline(always)]
    pub(crate) fn leaf(self) -> usize {
        let ([x, y, z], bits) = (self.place(), PLACE_BITS - LEAF_BITS);
        (x >> bits | (y >> bits) << LEAF_BITS | (z >> bits) << (2 * LEAF_BITS)) as usize
    }
}

/// Thins the points of one cell to one in each leaf. It keeps the one with the least hash, which
/// favours no side.
pub(super) struct Thinner {
    /// The least hash of each leaf, from which its place follows, and its count.
    leaves: [(u32, u32); LEAVES],
    occupied: [u64; LEAVES / 64],
}

impl Default for Thinner {
    fn default() -> Self {
        Self { leaves: [Self::EMPTY; LEAVES], occupied: [0; LEAVES / 64] }
    }
}

impl Thinner {
    const EMPTY: (u32, u32) = (u32::MAX, 0);

    #[inline(always)]
    pub(super) fn add(&mut self, point: SurfacePoint) {
        let (leaf, place) = (point.leaf(), point.0 & ((1 << (3 * PLACE_BITS)) - 1));
        let (least, count) = self.leaves[leaf];
        self.leaves[leaf] =
            (least.min(place.wrapping_mul(HASH_MIX)), (count + point.count()).min(MAX_COUNT));
        self.occupied[leaf / 64] |= 1 << (leaf % 64);
    }

    /// Appends the points that are kept, in the leaves' order, and says where they are.
    #[inline(always)]
    pub(super) fn drain_into(&mut self, points: &mut Vec<SurfacePoint>) -> Range<u32> {
        let start = points.len() as u32;
        let count: u32 = self.occupied.iter().map(|word| word.count_ones()).sum();
        points.resize((start + count) as usize, SurfacePoint(0));
        // One loop with no branch inside, since a cell has few points in each word.
        let mut words =
            (0..).zip(self.occupied).fold(0u32, |set, (at, word)| set | u32::from(word != 0) << at);
        for point in &mut points[start as usize..] {
            let at = words.trailing_zeros() as usize % self.occupied.len();
            let word = &mut self.occupied[at];
            let leaf = 64 * at + word.trailing_zeros() as usize % 64;
            *word &= word.wrapping_sub(1);
            words &= !(u32::from(*word == 0) << at);
            let (least, count) = std::mem::replace(&mut self.leaves[leaf], Self::EMPTY);
            *point = SurfacePoint(least.wrapping_mul(UNMIX) | (count - 1) << (3 * PLACE_BITS));
        }
        start..points.len() as u32
    }
}

/// The surface points of one cell, in the leaves' order. Many cells share one store.
#[derive(Clone)]
pub(crate) struct CellPoints {
    pub key: Key,
    store: Arc<Vec<SurfacePoint>>,
    range: Range<u32>,
}

impl CellPoints {
    /// `range` must be inside `store`.
    pub(crate) fn within(key: Key, store: &Arc<Vec<SurfacePoint>>, range: Range<u32>) -> Self {
        Self { key, store: store.clone(), range }
    }

    fn thinned<'a>(key: Key, points: impl IntoIterator<Item = &'a SurfacePoint>) -> Self {
        let (mut thinner, mut store) = (Thinner::default(), Vec::new());
        points.into_iter().for_each(|&point| thinner.add(point));
        Self { key, range: thinner.drain_into(&mut store), store: store.into() }
    }

    pub(crate) fn count(&self) -> usize {
        self.range.len()
    }

    pub(crate) fn points(&self) -> &[SurfacePoint] {
        &self.store[self.range.start as usize..self.range.end as usize]
    }

    /// Adds the same cell of another tile.
    pub(crate) fn add(&mut self, other: &Self) {
        *self = match self.count() {
            0 => other.clone(),
            _ => Self::thinned(self.key, self.points().iter().chain(other.points())),
        };
    }

    /// For a cell of which only the moments are known: a grid on its plane, with its spread along
    /// each principal axis.
    pub(crate) fn stand_in(cell: &Cell) -> Self {
        let edge = f64::from(1 << LOCAL_BITS);
        let (mean, [xx, xy, xz, yy, yz, zz]) = cell.statistics(1.0);
        let covariance = Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz);
        let eigen = covariance.try_symmetric_eigen(1e-9, 100).filter(|_| cell.count >= MIN_POINTS);
        let mut axes = [Vector3::zeros(); 3];
        if let Some(eigen) = eigen {
            let sigma = |index: usize| eigen.eigenvalues[index].max(0.0).sqrt();
            axes = [0, 1, 2].map(|index| eigen.eigenvectors.column(index) * sigma(index));
            axes.sort_by(|a, b| a.norm().total_cmp(&b.norm()));
        }
        // An even spread of σ is √12 σ wide.
        let offsets = |axis: Vector3<f64>| {
            let across = 12f64.sqrt() * axis;
            let steps = (across.norm() / edge * STAND_IN_STEPS as f64).ceil() as usize;
            let steps = steps.clamp(1, STAND_IN_STEPS);
            (0..steps).map(move |step| across * ((step as f64 + 0.5) / steps as f64 - 0.5))
        };
        let mut points = Vec::new();
        for (row, u) in offsets(axes[1]).enumerate() {
            for (column, v) in offsets(axes[2]).enumerate() {
                let side = if (row + column) % 2 == 0 { 1.0 } else { -1.0 };
                let place = Vector3::from(mean) + u + v + side * axes[0];
                if place.iter().all(|value| (0.0..edge).contains(value)) {
                    points.push(SurfacePoint::new(place.map(|value| value as u32).into()));
                }
            }
        }
        Self::thinned(cell.key, &points)
    }
}

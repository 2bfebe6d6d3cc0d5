//! The free space that one scan has seen, as a range image.
//!
//! A ray that grazes the ground, or just misses a pole, passes through leaves that are not empty. So a
//! direction is free only as far as its own rays and the nearest on all four sides reach.

use nalgebra::{Isometry3, Matrix3, Vector3};

/// A bin is about this wide and high.
const BIN_RAD: f32 = 0.0085;
const COLUMNS: usize = 720;
/// Rows lie evenly in the sine of the elevation.
const ROWS: usize = (2.0 / BIN_RAD) as usize + 1;
/// The next ring may be this many bins away.
const NEIGHBOUR_BINS: usize = 6;
/// Ranges are counted in this share of a leaf.
const QUANTUM_LEAVES: f32 = 0.125;
/// A ray must end this many leaves beyond a point, and this share of its range, to have passed it.
const MARGIN_LEAVES: f32 = 1.5;
const MARGIN_SHARE: f32 = 0.01;
/// Nothing is tested at over this many times the range at which a bin is as wide as a leaf.
const REACH: f32 = 2.5;

pub(super) struct RangeImage {
    map_from_sensor: Isometry3<f64>,
    sensor_from_map: Matrix3<f32>,
    leaf_m: f32,
    /// A 2D laser's has one row, and no neighbours above or below.
    is_flat: bool,
    first_row: usize,
    /// In quanta, row after row. Zero where nothing is known.
    free: Vec<u16>,
}

/// How much a look from `range_m` counts: less once a ray can miss a leaf within its own bin.
pub(super) fn look_weight(range_m: f32, leaf_m: f32) -> f32 {
    (leaf_m / (BIN_RAD * range_m)).powi(2).min(1.0)
}

/// The row and the column of a point in the sensor's frame. Columns lie evenly along the edges of a
/// diamond, which spares the arc tangent.
#[inline(always)]
fn bin_of(point_m: &Vector3<f32>, range_m: f32) -> (usize, usize) {
    let share = point_m.y / (point_m.x.abs() + point_m.y.abs());
    let quarters = if point_m.x > 0.0 { 1.0 + share } else { 3.0 - share };
    let column = (quarters * (COLUMNS / 4) as f32) as usize;
    (((point_m.z / range_m + 1.0) / BIN_RAD) as usize, column.min(COLUMNS - 1))
}

impl RangeImage {
    /// `points_m` are returns in the sensor's frame.
    pub fn new(points_m: &[Vector3<f32>], map_from_sensor: Isometry3<f64>, leaf_m: f32) -> Self {
        let mut nearest = vec![u16::MAX; ROWS * COLUMNS];
        let (mut first_row, mut last_row) = (ROWS - 1, 0);
        for point_m in points_m {
            let range_m = point_m.norm();
            let (row, column) = bin_of(point_m, range_m);
            let row = row.min(ROWS - 1);
            let quanta = ((range_m / (QUANTUM_LEAVES * leaf_m)) as u16).min(u16::MAX - 1);
            nearest[row * COLUMNS + column] = nearest[row * COLUMNS + column].min(quanta);
            (first_row, last_row) = (first_row.min(row), last_row.max(row));
        }
        let is_flat = first_row == last_row;
        let at = |row: usize, column: usize| {
            nearest.get(row.checked_mul(COLUMNS)? + column % COLUMNS).filter(|&&it| it < u16::MAX)
        };
        let free = |row: usize, column: usize| {
            let next = |bin: &dyn Fn(usize) -> (usize, usize)| {
                (1..=NEIGHBOUR_BINS).map(bin).find_map(|(row, column)| at(row, column))
            };
            let level = at(row, column)?
                .min(next(&|step| (row, column + step))?)
                .min(next(&|step| (row, column + COLUMNS - step))?);
            if is_flat {
                return Some(*level);
            }
            let below = next(&|step| (row.checked_sub(step).unwrap_or(ROWS), column))?;
            Some(*level.min(below).min(next(&|step| (row + step, column))?))
        };
        let bins = (first_row..=last_row).flat_map(|row| (0..COLUMNS).map(move |it| (row, it)));
        Self {
            free: bins.map(|(row, column)| free(row, column).unwrap_or(0)).collect(),
            sensor_from_map: map_from_sensor
                .rotation
                .inverse()
                .to_rotation_matrix()
                .cast()
                .into_inner(),
            map_from_sensor,
            leaf_m,
            is_flat,
            first_row,
        }
    }

    pub fn sensor_m(&self) -> Vector3<f64> {
        self.map_from_sensor.translation.vector
    }

    pub fn reach_m(&self) -> f32 {
        REACH * self.leaf_m / BIN_RAD
    }

    /// The [weight](look_weight) with which the scan saw through a point, or 0. `offset_m` is from the
    /// sensor, along the map's axes.
    #[inline(always)]
    pub fn passes(&self, offset_m: Vector3<f32>) -> f32 {
        let (point_m, range_m) = (self.sensor_from_map * offset_m, offset_m.norm());
        let (row, column) = bin_of(&point_m, range_m);
        let is_in_plane = self.is_flat && point_m.z.abs() < 0.5 * self.leaf_m;
        let row = if is_in_plane { 0 } else { row.wrapping_sub(self.first_row).min(ROWS) };
        let free = self.free.get(row * COLUMNS + column).copied().unwrap_or(0);
        let free_m = (f32::from(free) * QUANTUM_LEAVES - MARGIN_LEAVES) * self.leaf_m;
        let is_passed = free_m > range_m * (1.0 + MARGIN_SHARE) && range_m < self.reach_m();
        if is_passed { look_weight(range_m, self.leaf_m) } else { 0.0 }
    }
}

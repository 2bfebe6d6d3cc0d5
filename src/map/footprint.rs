//! The ground that a map covers, seen from above.

use std::f64::consts::{PI, TAU};

use nalgebra::Vector2;

use crate::ndt::cell::Cell;
use crate::ndt::key_table::KeyTable;

/// A position is outside if no cell within this many lies in `OPEN_SECTORS` of 32 in a row, which is
/// nearly a half-plane.
const SIGHT_CELLS: i32 = 32;
const OPEN_SECTORS: u32 = 14;

pub(crate) struct Footprint {
    resolution_m: f64,
    /// The mean of one cell in each column that has any.
    columns: KeyTable<Vector2<f64>>,
}

impl Footprint {
    pub(super) fn new<'a>(cells: impl Iterator<Item = &'a Cell>, resolution_m: f64) -> Self {
        let mut columns = KeyTable::default();
        for cell in cells {
            let mean_m = || Vector2::from_row_slice(&cell.mean_m(resolution_m, 0)[..2]);
            columns.index([cell.key[0], cell.key[1], 0], mean_m);
        }
        Self { resolution_m, columns }
    }

    /// The means of the columns that come within about `reach` cells of a position.
    fn near(&self, at_m: Vector2<f64>, reach: i32) -> impl Iterator<Item = &Vector2<f64>> {
        let corner = at_m.map(|value_m| (value_m / self.resolution_m).round() as i32);
        let steps = (-reach..reach).flat_map(move |x| (-reach..reach).map(move |y| [x, y]));
        steps.filter_map(move |[x, y]| {
            self.columns.get([corner.x.wrapping_add(x), corner.y.wrapping_add(y), 0])
        })
    }

    pub(crate) fn covers(&self, at_m: Vector2<f64>) -> bool {
        self.near(at_m, 1).next().is_some()
    }

    /// Whether the map lies on all sides of a position. It need have no ground for that.
    pub(crate) fn surrounds(&self, at_m: Vector2<f64>) -> bool {
        let sector = |mean_m: &Vector2<f64>| {
            let turns = ((mean_m.y - at_m.y).atan2(mean_m.x - at_m.x) + PI) / TAU;
            1u32 << ((32.0 * turns) as u32 % 32)
        };
        let taken = self.near(at_m, SIGHT_CELLS).map(sector).fold(0, |all, bit| all | bit);
        (0..32).all(|first| taken.rotate_right(first).trailing_zeros() < OPEN_SECTORS)
    }
}

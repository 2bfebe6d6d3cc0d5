//! Whether a scan looks like itself turned round. If so, the place does too, and even a clear fit may
//! be the wrong way round.

use nalgebra::Vector3;

use crate::ndt::correspondence::{Correspondences, LANES};

/// The plan of the walls is drawn on a grid this many cells wide, which spans twice their RMS radius
/// on each side.
const GRID: usize = 32;
/// A plan is symmetric if this share of its cells have one within a cell of their opposite.
const SYMMETRIC_SHARE: f32 = 0.8;
/// The vectors of probes that draw it.
const VECTORS: usize = 32;

/// The walls that a scan shows, seen from above.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outline {
    /// From the pivot, along the map's axes.
    pub centre_m: Vector3<f64>,
    pub is_symmetric: bool,
}

impl Outline {
    pub(super) fn new(vectors: &[Correspondences]) -> Self {
        let mut walls_m = Vec::with_capacity(VECTORS * LANES);
        let used =
            vectors.iter().take_while(|vector| vector.rotated_m != [[0.0; LANES]; 3]).count();
        for vector in vectors[..used].iter().step_by(used.div_ceil(VECTORS).max(1)) {
            let ([x, y, z], [nx, ny, _]) = (&vector.rotated_m, &vector.normal);
            let upright = (0..LANES).filter(|&lane| nx[lane].powi(2) + ny[lane].powi(2) > 0.5);
            walls_m.extend(upright.map(|lane| Vector3::new(x[lane], y[lane], z[lane])));
        }
        let share = 1.0 / walls_m.len().max(1) as f32;
        let mean_m = walls_m.iter().sum::<Vector3<f32>>() * share;
        let squares_m2: f32 = walls_m.iter().map(|at_m| (at_m - mean_m).xy().norm_squared()).sum();
        let cell_m = 4.0 * (squares_m2 * share).sqrt() / GRID as f32;
        if cell_m <= 0.0 {
            return Self::default();
        }
        let mut rows = [0u32; GRID];
        for at_m in &walls_m {
            let cell = (at_m - mean_m).xy().map(|m| (m / cell_m + 0.5 * GRID as f32).floor());
            if cell.iter().all(|index| (0.0..GRID as f32).contains(index)) {
                rows[cell.y as usize] |= 1 << cell.x as u32;
            }
        }
        // Near walls have more probes, so the centre is that of the cells.
        let cells = || {
            let bits =
                |row: u32| std::iter::successors(Some(row), |row| Some(row & row.wrapping_sub(1)));
            let columns = move |row| bits(row).take_while(|&row| row != 0).map(u32::trailing_zeros);
            (0..).zip(rows).flat_map(move |(y, row)| columns(row).map(move |x| [x as i32, y]))
        };
        let count = cells().count().max(1) as f32;
        let sums = cells().fold([0, 0], |[sum_x, sum_y], [x, y]| [sum_x + x, sum_y + y]);
        let twice = sums.map(|sum| (2.0 * sum as f32 / count).round() as i32);
        let has_opposite = |&[x, y]: &[i32; 2]| {
            let row = |y: i32| u64::from(rows.get(y as usize).copied().unwrap_or(0));
            let near = row(twice[1] - y - 1) | row(twice[1] - y) | row(twice[1] - y + 1);
            (near << 1).checked_shr((twice[0] - x) as u32).is_some_and(|bits| bits & 7 != 0)
        };
        let [x_m, y_m] = sums.map(|sum| (sum as f32 / count + 0.5 - 0.5 * GRID as f32) * cell_m);
        Self {
            centre_m: (mean_m + Vector3::new(x_m, y_m, 0.0)).cast(),
            is_symmetric: cells().filter(has_opposite).count() as f32 > SYMMETRIC_SHARE * count,
        }
    }
}

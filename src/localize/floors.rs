//! What a sensor could stand on: the floors of a map, and how far above its own a scan was taken.

use nalgebra::UnitQuaternion;

use super::pacer::Pacer;
use crate::base::error::Result;
use crate::base::quantile::quantile;
use crate::ndt::cell::{Cell, FixedPoint};
use crate::ndt::key_table::KeyTable;
use crate::ndt::scan::LocalScan;
use crate::ndt::voxel::MIN_POINTS;

/// The index of a cell of some level, along x and y.
type Column = [i32; 2];

/// In order, each column of `level` with the heights of the floors in it and beside it. Those are a
/// column's lowest cell, and its cells that are horizontal planes.
pub(super) fn floors(
    cells: &[&[Cell]],
    resolution_m: f64,
    level: u32,
    is_wanted: impl Fn(Column) -> bool,
    pacer: &Pacer<'_>,
) -> Result<Vec<(Column, Vec<f64>)>> {
    let mut columns = KeyTable::<(Column, f64, Vec<f64>)>::default();
    let quantum_m = FixedPoint::quantum_m(resolution_m);
    for cell in cells.iter().copied().flatten().filter(|cell| cell.count >= MIN_POINTS) {
        pacer.tick()?;
        let column @ [x, y] = [cell.key[0] >> level, cell.key[1] >> level];
        if is_wanted(column) {
            let (mean_m, [xx, _, _, yy, _, zz]) = cell.statistics(quantum_m);
            let height_m = f64::from(cell.key[2]) * resolution_m + mean_m[2];
            let (_, lowest_m, planes_m) =
                columns.entry([x, y, 0], || (column, height_m, Vec::new()));
            *lowest_m = lowest_m.min(height_m);
            planes_m.extend((zz < 0.05 * xx.min(yy)).then_some(height_m));
        }
    }
    let mut around = KeyTable::<(Column, Vec<f64>)>::with_capacity(2 * columns.values.len());
    for (column, lowest_m, mut floors_m) in columns.values {
        pacer.tick()?;
        floors_m.push(lowest_m);
        space(&mut floors_m, resolution_m);
        for offset in [[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]] {
            let [x, y] = [column[0] + offset[0], column[1] + offset[1]];
            around.entry([x, y, 0], || ([x, y], Vec::with_capacity(8))).1.extend(&floors_m);
        }
    }
    around.values.sort_unstable_by_key(|(column, _)| *column);
    Ok(around.values)
}

/// The pivot above the floor, which is the 5th percentile of height among the nearer half of the
/// points. An error of tilt would lower the far ones.
pub(super) fn height_m(scan: &LocalScan<'_>, tilt: &UnitQuaternion<f64>) -> f64 {
    let points_m: Vec<_> = scan.sample(2048).map(|point_m| tilt * point_m).collect();
    let near_m = quantile(points_m.iter().map(|point_m| point_m.xy().norm()), 0.5).unwrap_or(0.0);
    let near = points_m.iter().filter(|point_m| point_m.xy().norm() <= near_m);
    -quantile(near.map(|point_m| point_m.z), 0.05).unwrap_or(0.0)
}

/// Sorts `heights_m`, and keeps those that are at least `gap_m` above the last one kept.
pub(super) fn space(heights_m: &mut Vec<f64>, gap_m: f64) {
    heights_m.sort_unstable_by(f64::total_cmp);
    heights_m.dedup_by(|height_m, kept_m| *height_m - *kept_m < gap_m);
}

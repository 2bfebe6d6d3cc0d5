//! PCL's fitness: the mean squared distance from a scan's points to the nearest of the map's.
//!
//! One tree over a city would take far longer to build than the map does. So the points are kept in
//! columns, each with a tree that is built when a scan first comes near it.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use kiddo::{ImmutableKdTree, SquaredEuclidean};
use nalgebra::Vector3;

use crate::base::points::Points;

const COLUMN_M: f64 = 32.0;

/// A map's own points.
#[derive(Default)]
pub(crate) struct KeptPoints {
    columns: BTreeMap<[i32; 2], Column>,
}

struct Column {
    low_m: Vector3<f64>,
    high_m: Vector3<f64>,
    points_m: Vec<[f64; 3]>,
    tree: OnceLock<Option<ImmutableKdTree<f64, 3>>>,
}

impl KeptPoints {
    pub(crate) fn add(&mut self, points: Points<'_>) {
        for point_m in points.returns() {
            let at_m = Vector3::from(point_m);
            let key = [at_m.x, at_m.y].map(|value| (value / COLUMN_M).floor() as i32);
            let column = self.columns.entry(key).or_insert_with(|| Column {
                low_m: at_m,
                high_m: at_m,
                points_m: Vec::new(),
                tree: OnceLock::new(),
            });
            (column.low_m, column.high_m) = (column.low_m.inf(&at_m), column.high_m.sup(&at_m));
            column.points_m.push(point_m);
        }
    }
}

impl Column {
    /// None of its points is nearer than this.
    fn gap_m(&self, from_m: &Vector3<f64>) -> f64 {
        (from_m.sup(&self.low_m).inf(&self.high_m) - from_m).norm()
    }

    fn nearest_m(&self, from_m: &Vector3<f64>) -> Option<f64> {
        // A large tree would otherwise be built on rayon's global pool.
        let builder = ImmutableKdTree::builder().with_serial_construction();
        let tree = self.tree.get_or_init(|| builder.build_from_slice(&self.points_m).ok());
        let from_m = (*from_m).into();
        let query = tree.as_ref()?.query(&from_m).nearest_one::<SquaredEuclidean<f64>>();
        Some(query.execute().distance.sqrt())
    }
}

/// `scan_m` is in the map's frame. None if either has no point.
pub(crate) fn fitness_m2(map: &[&KeptPoints], scan_m: &[Vector3<f64>]) -> Option<f64> {
    let first_m = scan_m.first()?;
    let columns = map.iter().flat_map(|tile| tile.columns.values());
    let mut columns: Vec<_> = columns.map(|column| (column.gap_m(first_m), column)).collect();
    columns.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut last, mut total_m2) = (columns.first()?.1, 0.0);
    for point_m in scan_m {
        // Points that follow each other mostly share a column.
        let (mut best_m, range_m) = (last.nearest_m(point_m)?, (point_m - first_m).norm());
        for &(gap_m, column) in &columns {
            if gap_m - range_m >= best_m {
                break;
            }
            if !std::ptr::eq(column, last) && column.gap_m(point_m) < best_m {
                let nearest_m = column.nearest_m(point_m)?;
                if nearest_m < best_m {
                    (best_m, last) = (nearest_m, column);
                }
            }
        }
        total_m2 += best_m * best_m;
    }
    Some(total_m2 / scan_m.len() as f64)
}

//! A caller's scan, made local so that floats can hold it.

use nalgebra::{Isometry3, Translation3, Vector3};

use crate::error::{Error, Result};
use crate::ndt::sample::{MAX_RANGE_M, MAX_SCAN_ROWS, is_usable, pick};
use crate::points::{Points, is_return};

/// The default edge of a thinning leaf.
const LEAF_CELLS: f64 = 0.25;
/// How many rows decide where a scan's centre is.
const CENTRE_ROWS: usize = 48;
/// A sensor is never this many times farther from its points' centre than they typically are.
const OFF_CENTRE: f64 = 6.0;

pub(crate) struct Scan<'a> {
    points: Points<'a>,
    /// The point of the scan's frame that the optimizer turns about: the origin, which is the
    /// sensor, unless the points are far from it, as in a scan already in map coordinates.
    pivot_m: Vector3<f64>,
    /// The edge of a thinning leaf. Samples always come from the thinned scan.
    pub leaf_m: f32,
    /// Whether the last stage uses every point instead of the thinned ones.
    pub keep_all: bool,
}

impl<'a> Scan<'a> {
    /// `leaf_m` is the caller's choice: None for the default, and zero to keep every point.
    pub(crate) fn new(points: Points<'a>, leaf_m: Option<f64>, resolution_m: f64) -> Result<Self> {
        if points.len() > MAX_SCAN_ROWS {
            return Err(Error::Invalid(format!(
                "the scan has {} points, and the limit is {MAX_SCAN_ROWS}; thin it, or check that \
                 map and scan are not the wrong way round",
                points.len()
            )));
        }
        let default_leaf_m = LEAF_CELLS * resolution_m;
        let scan = Self {
            points,
            pivot_m: pivot_m(points).ok_or(Error::EmptyScan)?,
            leaf_m: leaf_m.filter(|&leaf_m| leaf_m > 0.0).unwrap_or(default_leaf_m) as f32,
            keep_all: leaf_m == Some(0.0),
        };
        if (0..points.len()).any(|row| is_usable(scan.local(row))) {
            Ok(scan)
        } else {
            Err(Error::EmptyScan)
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.points.len()
    }

    /// Writes the rows from `first` on into `out`, measured from the pivot.
    pub(crate) fn stage(&self, first: usize, out: &mut [[f32; 3]]) {
        if self.pivot_m == Vector3::zeros() {
            self.points.rows(first..first + out.len()).copy_to(out);
        } else {
            for (row, slot) in (first..).zip(out) {
                *slot = self.local(row);
            }
        }
    }

    fn local(&self, row: usize) -> [f32; 3] {
        let point_m = self.points.at(row);
        if is_return(point_m) {
            (Vector3::from(point_m) - self.pivot_m).cast().into()
        } else {
            [0.0; 3]
        }
    }

    /// Usable points from up to `wanted` rows all over the scan, measured from the pivot.
    pub(crate) fn sample(&self, wanted: usize) -> impl Iterator<Item = Vector3<f64>> {
        spread_rows(wanted, self.rows())
            .map(|row| self.local(row))
            .filter(|&point_m| is_usable(point_m))
            .map(|point_m| Vector3::from(point_m).cast())
    }

    pub(crate) fn map_from_pivot(&self, map_from_scan: &Isometry3<f64>) -> Isometry3<f64> {
        map_from_scan * Translation3::from(self.pivot_m)
    }

    pub(crate) fn map_from_scan(&self, map_from_pivot: &Isometry3<f64>) -> Isometry3<f64> {
        map_from_pivot * Translation3::from(-self.pivot_m)
    }
}

fn spread_rows(wanted: usize, rows: usize) -> impl Iterator<Item = usize> {
    (0..wanted.min(rows)).map(move |index| pick(index as u32, wanted as u32, rows as u32) as usize)
}

/// None if no row is a measurement.
fn pivot_m(points: Points<'_>) -> Option<Vector3<f64>> {
    let returns = |point_m: &[f64; 3]| is_return(*point_m);
    let mut sample: Vec<_> =
        spread_rows(CENTRE_ROWS, points.len()).map(|row| points.at(row)).filter(returns).collect();
    if sample.len() < CENTRE_ROWS / 8 {
        sample = points.iter().filter(returns).collect();
    }
    let centre_m = Vector3::new(
        median(sample.iter().map(|point_m| point_m[0]))?,
        median(sample.iter().map(|point_m| point_m[1]))?,
        median(sample.iter().map(|point_m| point_m[2]))?,
    );
    let spread_m =
        median(sample.iter().map(|&point_m| (Vector3::from(point_m) - centre_m).norm()))?;
    let is_elsewhere =
        centre_m.norm() > (OFF_CENTRE * spread_m).clamp(20.0, 0.1 * f64::from(MAX_RANGE_M));
    // A centre beyond any map is garbage; left at the origin, such points are dropped as strays.
    Some(if is_elsewhere && centre_m.norm() < 1e9 {
        centre_m.map(f64::round)
    } else {
        Vector3::zeros()
    })
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

pub(crate) fn quantile(values: impl Iterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    let rank = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

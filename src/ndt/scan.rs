//! A caller's scan in `f32`: its pivot, its usable points, and even samples of them.

use nalgebra::{Isometry3, Translation3, Vector3};

use super::cell::hash;
use super::density::RayThinning;
use crate::base::config::AlignOptions;
use crate::base::error::{Error, Result};
use crate::base::points::{Points, is_return};
use crate::base::quantile::median;

/// The bits of a row's number, which shares a 64-bit word with its leaf on a GPU.
pub(crate) const ROW_BITS: u32 = 24;
const MAX_SCAN_ROWS: usize = 1 << ROW_BITS;
/// A point farther than this from the pivot, on any axis, is a stray.
pub(crate) const MAX_RANGE_M: f32 = 10_000.0;
/// The default leaf size of the downsample.
const LEAF_CELLS: f64 = 0.25;
/// The same for a flat scan, which has few points to spare.
const FLAT_LEAF_CELLS: f64 = 0.0625;
/// The points of a flat scan lie within this of one height.
const FLAT_M: f64 = 1e-3;
/// How many rows decide where a scan's centre is.
const CENTRE_ROWS: usize = 48;
/// A sensor is never this many times farther from its points' centre than they typically are.
const OFF_CENTRE: f64 = 6.0;

/// Borrowed points, which are read as measured from the pivot.
pub(crate) struct LocalScan<'a> {
    points: Points<'a>,
    /// The point of the scan's frame that registration rotates about: the origin, which is the
    /// sensor, unless the points are far from it, as in a scan already in map coordinates.
    pub pivot_m: Vector3<f64>,
    /// Whether the caller or the file has stated it.
    pub has_viewpoint: bool,
    /// The leaf size of the downsample. Samples always come from the downsampled scan.
    pub leaf_m: f32,
    /// What the downsample skips, unless the caller has chosen the leaf.
    pub thinning: RayThinning,
    /// Whether a stage on all points uses every usable row, and not the downsampled ones.
    pub keep_all: bool,
    /// Whether it is a 2D laser's, whose points are all on walls that are taken to be upright.
    pub is_flat: bool,
}

impl<'a> LocalScan<'a> {
    pub(crate) fn new(
        points: Points<'a>,
        options: &AlignOptions,
        resolution_m: f64,
    ) -> Result<Self> {
        if points.len() > MAX_SCAN_ROWS {
            return Err(Error::Invalid(format!(
                "the scan has {} points, and the limit is {MAX_SCAN_ROWS}; downsample it, or check that \
                 map and scan are not the wrong way round",
                points.len()
            )));
        }
        let sample = centre_sample(points);
        let viewpoint_m = options.viewpoint_m.or(points.viewpoint_m.map(|&at_m| at_m.into()));
        let pivot_m = viewpoint_m.or_else(|| pivot_m(&sample)).ok_or(Error::EmptyScan)?;
        // A floor is level too, but its sensor is above it.
        let level_m = sample.first().filter(|_| options.planar).map_or(pivot_m.z, |first| first[2]);
        let is_flat = sample.iter().all(|point_m| (point_m[2] - level_m).abs() < FLAT_M);
        let default_leaf_m = if is_flat { FLAT_LEAF_CELLS } else { LEAF_CELLS } * resolution_m;
        let leaf_m = options.scan_leaf_m;
        let mut scan = Self {
            points,
            pivot_m,
            has_viewpoint: viewpoint_m.is_some(),
            leaf_m: leaf_m.filter(|&leaf_m| leaf_m > 0.0).unwrap_or(default_leaf_m) as f32,
            keep_all: leaf_m == Some(0.0),
            is_flat,
            thinning: RayThinning::NONE,
        };
        if (0..points.len()).any(|row| scan.usable(row).is_some()) {
            if leaf_m.is_none_or(|leaf_m| leaf_m == 0.0) {
                scan.thinning = RayThinning::new(points.len(), scan.leaf_m, |row| scan.usable(row));
            }
            Ok(scan)
        } else if options.viewpoint_m.is_some() && !sample.is_empty() {
            Err(Error::Invalid("the viewpoint is over 10 km from the scan's points; give the sensor's place in the scan's own frame".into()))
        } else {
            Err(Error::EmptyScan)
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.points.len()
    }

    /// Writes the rows from `first` on into `out`, measured from the pivot.
    pub(crate) fn copy_rows(&self, first: usize, out: &mut [[f32; 3]]) {
        if self.pivot_m == Vector3::zeros() {
            self.points.rows(first..first + out.len()).copy_to(out);
        } else {
            for (row, slot) in (first..).zip(out) {
                *slot = self.local(row);
            }
        }
    }

    /// One row, measured from the pivot. A row that is no measurement is 0,0,0.
    pub(crate) fn local(&self, row: usize) -> [f32; 3] {
        let point_m = self.points.at(row);
        if is_return(point_m) {
            (Vector3::from(point_m) - self.pivot_m).cast().into()
        } else {
            [0.0; 3]
        }
    }

    /// The same, if it is usable.
    pub(crate) fn usable(&self, row: usize) -> Option<[f32; 3]> {
        Some(self.local(row)).filter(|&point_m| is_usable(point_m))
    }

    /// Usable points from up to `wanted` rows all over the scan, measured from the pivot.
    pub(crate) fn sample(&self, wanted: usize) -> impl Iterator<Item = Vector3<f64>> {
        spread_rows(wanted, self.rows())
            .filter_map(|row| self.usable(row))
            .map(|point_m| Vector3::from(point_m).cast())
    }

    pub(crate) fn map_from_pivot(&self, map_from_scan: &Isometry3<f64>) -> Isometry3<f64> {
        map_from_scan * Translation3::from(self.pivot_m)
    }
}

/// Where a scan's sensor is taken to be, in the scan's own frame.
///
/// That is its cloud's [viewpoint](crate::Cloud::viewpoint_m), or else the origin, unless the points lie far from it, as in a scan that is already in map
/// coordinates; then it is their centre. Registration rotates about this point, and a
/// [windowed](crate::Matcher::prepare) map is centred on it. A scan that an align would refuse
/// gives the same error here, with no map needed.
pub fn scan_pivot<'a>(scan: impl Into<Points<'a>>) -> Result<Vector3<f64>> {
    LocalScan::new(scan.into(), &AlignOptions::default(), 1.0).map(|scan| scan.pivot_m)
}

/// Whether a point, measured from the pivot, is finite, in range and not 0,0,0.
#[inline(always)]
pub(crate) fn is_usable(point_m: [f32; 3]) -> bool {
    let [x, y, z] = point_m.map(f32::abs);
    (x < MAX_RANGE_M) & (y < MAX_RANGE_M) & (z < MAX_RANGE_M) & (x + y + z > 0.0)
}

/// Stratified sampling: the `index`-th of `wanted` points out of `available`. Its place within its
/// stratum is hashed, so that the sample cannot alias with a sensor's rings.
#[inline(always)]
pub(crate) fn sample_index(index: u32, wanted: u32, available: u32) -> u32 {
    if available <= wanted {
        return index;
    }
    let jitter = (u64::from(hash([index as i32, 1, 1])) * u64::from(available)) >> 32;
    ((u64::from(index) * u64::from(available) + jitter) / u64::from(wanted)) as u32
}

fn spread_rows(wanted: usize, rows: usize) -> impl Iterator<Item = usize> {
    (0..wanted.min(rows))
        .map(move |index| sample_index(index as u32, wanted as u32, rows as u32) as usize)
}

/// A few measurements from all over a scan, or all if it has few.
fn centre_sample(points: Points<'_>) -> Vec<[f64; 3]> {
    let returns = |point_m: &[f64; 3]| is_return(*point_m);
    let sample: Vec<_> =
        spread_rows(CENTRE_ROWS, points.len()).map(|row| points.at(row)).filter(returns).collect();
    if sample.len() < CENTRE_ROWS / 8 { points.returns().collect() } else { sample }
}

/// None if the sample is empty.
fn pivot_m(sample: &[[f64; 3]]) -> Option<Vector3<f64>> {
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

//! A caller's scan in `f32`: its pivot, its usable points, and even samples of them.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use nalgebra::{Isometry3, Translation3, Vector3};

use super::cell::hash;
use super::density::RayThinning;
use super::symmetric::dot;
use crate::base::config::AlignOptions;
use crate::base::device_points::DevicePoints;
use crate::base::error::{Error, Result};
use crate::base::points::{Points, is_return};
use crate::base::quantile::median;

/// The bits of a row's number, which shares a 64-bit word with its leaf on a GPU.
pub(crate) const ROW_BITS: u32 = 24;
const MAX_SCAN_ROWS: usize = 1 << ROW_BITS;
/// A point farther than this from the pivot, on any axis, is a stray.
pub(crate) const MAX_RANGE_M: f32 = 10_000.0;
/// The default leaf size of the downsample.
pub(crate) const LEAF_CELLS: f64 = 0.25;
/// The same for a flat scan, which has few points to spare.
pub(crate) const FLAT_LEAF_CELLS: f64 = 0.0625;
/// The points of a flat scan lie within this of one height.
const FLAT_M: f64 = 1e-3;
/// How many rows decide where a scan's centre is.
const CENTRE_ROWS: usize = 48;
/// Rows that ray thinning takes at once, a bit for each, and how far ahead of them it prefetches.
const BATCH_ROWS: usize = 64;
const AHEAD_ROWS: usize = 8 * BATCH_ROWS;
/// A sensor is never this many times farther from its points' centre than they typically are.
const OFF_CENTRE: f64 = 6.0;
/// It may always be this far from it.
const NEAR_CENTRE_M: f64 = 20.0;

/// Borrowed points, which are read as measured from the pivot.
pub(crate) struct LocalScan<'a> {
    /// None of them, if they are on a GPU.
    points: Points<'a>,
    /// Only the engine that has read its rows is given such a scan.
    pub on_device: Option<DevicePoints<'a>>,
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
        let rows = survey_rows(points.len())?;
        rows.iter().for_each(|&row| points.prefetch(row as usize..row as usize + 1));
        let survey_m = Vec::from_iter(rows.iter().map(|&row| points.at(row as usize)));
        let sample = centre_sample(&survey_m, points.len());
        let sample = sample.unwrap_or_else(|| points.returns().collect());
        let scan = Self::surveyed(points, None, &sample, &survey_m, options, resolution_m)?;
        if (0..points.len()).any(|row| scan.usable(row).is_some()) {
            Ok(scan)
        } else if options.viewpoint_m.is_some() && !sample.is_empty() {
            Err(Error::Invalid("the viewpoint is over 10 km from the scan's points; give the sensor's place in the scan's own frame".into()))
        } else {
            Err(Error::EmptyScan)
        }
    }

    /// The same as [`new`](Self::new) would make of these points, from the few rows that `read`
    /// gives. None if it gives none, or they do not tell.
    pub(crate) fn on_device(
        points: DevicePoints<'a>,
        read: impl FnOnce(&[u32]) -> Result<Option<Vec<[f64; 3]>>>,
        options: &AlignOptions,
        resolution_m: f64,
    ) -> Result<Option<Self>> {
        let Some(survey_m) = read(&survey_rows(points.len())?)? else { return Ok(None) };
        let Some(sample) = centre_sample(&survey_m, points.len()) else { return Ok(None) };
        let none = <&[[f32; 3]]>::default().into();
        let scan = Self::surveyed(none, Some(points), &sample, &survey_m, options, resolution_m)?;
        Ok(sample.iter().any(|&point_m| is_usable(scan.measured(point_m))).then_some(scan))
    }

    /// `sample` are the returns that decide the pivot, and `survey_m` the [`survey_rows`].
    fn surveyed(
        points: Points<'a>,
        on_device: Option<DevicePoints<'a>>,
        sample: &[[f64; 3]],
        survey_m: &[[f64; 3]],
        options: &AlignOptions,
        resolution_m: f64,
    ) -> Result<Self> {
        let viewpoint_m = options.viewpoint_m.or(points.viewpoint_m.map(|&at_m| at_m.into()));
        let pivot_m = viewpoint_m.or_else(|| pivot_m(sample)).ok_or(Error::EmptyScan)?;
        // A floor is level too, but its sensor is above it.
        let level_m = sample.first().filter(|_| options.planar).map_or(pivot_m.z, |first| first[2]);
        let is_flat = sample.iter().all(|point_m| (point_m[2] - level_m).abs() < FLAT_M);
        let default_leaf_m = if is_flat { FLAT_LEAF_CELLS } else { LEAF_CELLS } * resolution_m;
        let leaf_m = options.scan_leaf_m;
        let mut scan = Self {
            points,
            on_device,
            pivot_m,
            has_viewpoint: viewpoint_m.is_some(),
            leaf_m: leaf_m.filter(|&leaf_m| leaf_m > 0.0).unwrap_or(default_leaf_m) as f32,
            keep_all: leaf_m == Some(0.0),
            is_flat,
            thinning: RayThinning::NONE,
        };
        if leaf_m.is_none_or(|leaf_m| leaf_m == 0.0) {
            let sample_m = survey_m.iter().skip(CENTRE_ROWS.min(scan.rows()));
            let usable = |&point_m| Some(scan.measured(point_m)).filter(|&it| is_usable(it));
            scan.thinning = RayThinning::new(scan.rows(), scan.leaf_m, sample_m.map(usable));
        }
        Ok(scan)
    }

    pub(crate) fn rows(&self) -> usize {
        self.on_device.map_or(self.points.len(), |points| points.len())
    }

    /// Writes the rows from `first` on into `out`, measured from the pivot.
    pub(crate) fn copy_rows(&self, first: usize, out: &mut [[f32; 3]]) {
        let (simd, rows) =
            (fearless_simd::Level::new(), self.points.rows(first..first + out.len()));
        dispatch!(simd, _ => match self.pivot_m == Vector3::zeros() {
            true => rows.copy_to(out),
            false => rows.map_into(out, #[inline(always)] |point_m| self.measured(point_m)),
        })
    }

    /// Those of `rows` that exist and are usable, measured from the pivot.
    pub(crate) fn usable_rows(&self, rows: Range<usize>) -> Vec<[f32; 3]> {
        let mut points_m = vec![[0.0; 3]; self.points.rows(rows.clone()).len()];
        self.copy_rows(rows.start, &mut points_m);
        points_m.retain(|&point_m| is_usable(point_m));
        points_m
    }

    /// Writes those of `rows` that are usable and that ray thinning keeps, and counts them. `out` has
    /// room for all.
    pub(crate) fn copy_kept_rows(&self, rows: Range<usize>, out: &mut [[f32; 3]]) -> usize {
        let simd = fearless_simd::Level::new();
        let narrowed = |[x, y, z]: [f64; 3]| [x as f32, y as f32, z as f32];
        dispatch!(simd, simd => match self.pivot_m == Vector3::zeros() {
            true => self.copy_kept_with(simd, rows, out, narrowed),
            false => self.copy_kept_with(simd, rows, out, #[inline(always)] |it| self.measured(it)),
        })
    }

    #[inline(always)]
    fn copy_kept_with<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        out: &mut [[f32; 3]],
        local: impl Fn([f64; 3]) -> [f32; 3],
    ) -> usize {
        let (mut ranges_m2, mut count) = ([0.0; BATCH_ROWS], 0);
        for first in rows.clone().step_by(BATCH_ROWS) {
            self.points.prefetch(first + AHEAD_ROWS..first + AHEAD_ROWS + BATCH_ROWS);
            let batch = self.points.rows(first..rows.end.min(first + BATCH_ROWS));
            batch.map_into(
                &mut ranges_m2,
                #[inline(always)]
                |it| dot(local(it), local(it)),
            );
            let mut kept = 0;
            for (index, ranges_m2) in ranges_m2.as_chunks().0.iter().enumerate() {
                let ranges_m2 = f32x16::load_array_ref(simd, ranges_m2);
                kept |= self.thinning.keeps(first + 16 * index, ranges_m2) << (16 * index);
            }
            kept &= u64::MAX.unbounded_shr((BATCH_ROWS - batch.len()) as u32);
            while kept != 0 {
                let row = kept.trailing_zeros() as usize;
                out[count] = local(batch.at(row));
                // Nearly every row is plainly usable by its range.
                let is_plain =
                    (ranges_m2[row] > 0.0) & (ranges_m2[row] < MAX_RANGE_M * MAX_RANGE_M);
                count += usize::from(is_plain || is_usable(out[count]));
                kept &= kept - 1;
            }
        }
        count
    }

    /// A point of the scan, measured from the pivot. One that is no measurement is 0,0,0.
    #[inline(always)]
    fn measured(&self, point_m @ [x, y, z]: [f64; 3]) -> [f32; 3] {
        let local_m = [x - self.pivot_m.x, y - self.pivot_m.y, z - self.pivot_m.z];
        if is_return(point_m) {
            [local_m[0] as f32, local_m[1] as f32, local_m[2] as f32]
        } else {
            [0.0; 3]
        }
    }

    /// One row, measured from the pivot, if it is usable.
    pub(crate) fn usable(&self, row: usize) -> Option<[f32; 3]> {
        Some(self.measured(self.points.at(row))).filter(|&point_m| is_usable(point_m))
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
    let [x, y, z] = [point_m[0].abs(), point_m[1].abs(), point_m[2].abs()];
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

/// An even sample of up to `wanted` points.
pub(crate) fn sample_of(
    points_m: &[[f32; 3]],
    wanted: u32,
) -> impl ExactSizeIterator<Item = [f32; 3]> {
    spread_rows(wanted as usize, points_m.len()).map(|row| points_m[row])
}

pub(crate) fn spread_rows(wanted: usize, rows: usize) -> impl ExactSizeIterator<Item = usize> {
    (0..wanted.min(rows))
        .map(move |index| sample_index(index as u32, wanted as u32, rows as u32) as usize)
}

/// The rows that decide a scan's pivot, and then those that decide its thinning.
fn survey_rows(rows: usize) -> Result<Vec<u32>> {
    match rows {
        0 => Err(Error::EmptyScan),
        1..=MAX_SCAN_ROWS => {
            let centre = spread_rows(CENTRE_ROWS, rows).map(|row| row as u32);
            Ok(centre.chain(RayThinning::sample_rows(rows)).collect())
        }
        _ => Err(Error::Invalid(format!(
            "the scan has {rows} points, and the limit is {MAX_SCAN_ROWS}; downsample it, or check that \
             map and scan are not the wrong way round"
        ))),
    }
}

/// A few measurements from all over a scan of `rows`, unless the survey has found too few.
fn centre_sample(survey_m: &[[f64; 3]], rows: usize) -> Option<Vec<[f64; 3]>> {
    let first = survey_m.iter().take(CENTRE_ROWS.min(rows)).copied();
    let sample = Vec::from_iter(first.filter(|&point_m| is_return(point_m)));
    (sample.len() >= CENTRE_ROWS / 8).then_some(sample)
}

/// None if the sample is empty.
fn pivot_m(sample: &[[f64; 3]]) -> Option<Vector3<f64>> {
    // Counting is sooner than finding medians, and tells that most are near enough.
    let is_most = |holds: &dyn Fn(&[f64; 3]) -> bool| {
        2 * sample.iter().filter(|it| holds(it)).count() > sample.len()
    };
    let near_m = NEAR_CENTRE_M / 3f64.sqrt();
    if (0..3).all(|axis| is_most(&|it| it[axis] < near_m) && is_most(&|it| it[axis] > -near_m)) {
        return Some(Vector3::zeros());
    }
    let centre_m = Vector3::new(
        median(sample.iter().map(|point_m| point_m[0]))?,
        median(sample.iter().map(|point_m| point_m[1]))?,
        median(sample.iter().map(|point_m| point_m[2]))?,
    );
    let spread_m =
        median(sample.iter().map(|&point_m| (Vector3::from(point_m) - centre_m).norm()))?;
    let is_elsewhere = centre_m.norm()
        > (OFF_CENTRE * spread_m).clamp(NEAR_CENTRE_M, 0.1 * f64::from(MAX_RANGE_M));
    // A centre beyond any map is garbage; left at the origin, such points are dropped as strays.
    Some(if is_elsewhere && centre_m.norm() < 1e9 {
        centre_m.map(f64::round)
    } else {
        Vector3::zeros()
    })
}

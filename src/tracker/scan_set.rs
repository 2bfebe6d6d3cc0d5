//! The sweeps of one instant, as one scan: in the first sensor's frame, at the middle of its sweep.

use std::ops::Range;

use nalgebra::{Isometry3, Point3};

use super::deskew::{Path, Skew};
use super::options::TrackerOptions;
use super::sensors::vehicle_from_body;
use super::sweep::{OwnedSweep, Sweep};
use crate::base::config::require;
use crate::base::error::{Error, Result};
use crate::base::points::{Points, is_return};
use crate::base::threads::Threads;
use crate::io::recording::point_times::NoClock;
use crate::ndt::scan::spread_rows;

/// The sweeps of a set are stamped within this of the first.
const MAX_SET_S: f64 = 1.0;

/// The first sweep and the others, if they are a valid set.
pub(super) fn split_set<'s, 'a>(
    sweeps: &'s [Sweep<'a>],
) -> Result<(&'s Sweep<'a>, &'s [Sweep<'a>])> {
    let Some((first, others)) = sweeps.split_first() else {
        return Err(Error::Invalid("the set has no sweep; give at least one".into()));
    };
    sweeps.iter().try_for_each(Sweep::check)?;
    require(others.iter().all(|other| (other.stamp_s - first.stamp_s).abs() <= MAX_SET_S), || {
        format!(
            "the sweeps' stamps are over {MAX_SET_S} s apart, so their clocks disagree; stamp every \
             LiDAR by one clock"
        )
    })?;
    Ok((first, others))
}

/// A copy of a set's sweeps, for later or for another thread.
#[derive(Clone)]
pub(crate) struct OwnedSet {
    first: OwnedSweep,
    others: Vec<OwnedSweep>,
}

impl OwnedSet {
    pub(super) fn new(first: &Sweep<'_>, others: &[Sweep<'_>]) -> Self {
        Self { first: OwnedSweep::new(first), others: others.iter().map(OwnedSweep::new).collect() }
    }

    /// With no-returns in place of the points whose distance from their sensor is outside `range_m`.
    pub(crate) fn cropped(sweeps: &[Sweep<'_>], range_m: &Range<f64>) -> Result<Self> {
        let mut set = split_set(sweeps).map(|(first, others)| Self::new(first, others))?;
        std::iter::once(&mut set.first).chain(&mut set.others).for_each(|it| it.crop(range_m));
        Ok(set)
    }

    pub(crate) fn stamp_s(&self) -> f64 {
        self.first.view().stamp_s
    }

    pub(crate) fn view(&self, options: &TrackerOptions) -> ScanSet<'_> {
        let others = Vec::from_iter(self.others.iter().map(OwnedSweep::view));
        ScanSet::new(&self.first.view(), &others, options)
    }
}

struct Part<'a> {
    points: Points<'a>,
    skew: Option<Skew<'a>>,
    /// From the set's stamp to the middle of this sweep.
    middle_s: f64,
    body_from_sensor: Isometry3<f64>,
}

pub(crate) struct ScanSet<'a> {
    /// Those with a return.
    parts: Vec<Part<'a>>,
    pub body_from_scan: Isometry3<f64>,
    /// From the stamp to the middle, and from there to the end; zeros with no per-point times.
    pub span_s: [f64; 2],
    /// Why a sweep cannot be deskewed, though that is on.
    pub no_clock: Option<NoClock>,
    pub odom_from_body: Option<Isometry3<f64>>,
}

impl<'a> ScanSet<'a> {
    pub fn new(first: &Sweep<'a>, others: &[Sweep<'a>], options: &TrackerOptions) -> Self {
        let to_body = vehicle_from_body(options);
        let mount = |sweep: &Sweep<'_>| {
            to_body.inverse() * sweep.vehicle_from_sensor.unwrap_or(options.vehicle_from_sensor)
        };
        let mut no_clock = None;
        let part = |sweep: &Sweep<'a>| {
            let skew = options.deskew.then(|| Skew::of(sweep)).transpose();
            no_clock = no_clock.or(skew.err());
            let skew = skew.ok().flatten();
            let middle_s = sweep.stamp_s - first.stamp_s + skew.map_or(0.0, |skew| skew.middle_s);
            Part { points: sweep.points, skew, middle_s, body_from_sensor: mount(sweep) }
        };
        let sweeps = std::iter::once(first).chain(others);
        let parts: Vec<_> =
            sweeps.filter(|it| it.points.returns().next().is_some()).map(part).collect();
        let span_s = |it: &Part<'_>| [it.middle_s, it.skew.map_or(0.0, |skew| skew.half_s)];
        Self {
            span_s: parts.first().map_or([0.0; 2], span_s),
            parts,
            body_from_scan: mount(first),
            no_clock,
            odom_from_body: first.odom_from_vehicle.map(|pose| pose * to_body),
        }
    }

    pub fn is_blind(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn is_deskewed(&self) -> bool {
        !self.is_blind() && self.parts.iter().all(|part| part.skew.is_some())
    }

    /// The returns among about `rows` rows of each sweep, in the body's frame and as measured.
    pub fn sample(&self, rows: usize) -> impl Iterator<Item = Point3<f64>> {
        self.parts.iter().flat_map(move |part| {
            let sample = spread_rows(rows, part.points.len()).map(|row| part.points.at(row));
            sample.filter(|&it| is_return(it)).map(|it| part.body_from_sensor * Point3::from(it))
        })
    }

    /// Why the sweeps are not deskewed, though that is on.
    pub fn warning(&self) -> Option<String> {
        self.no_clock.map(|problem| {
            format!(
                "{problem}, so sweeps are not deskewed; have the driver write per-point times, \
                 declare their field (`time_field`) and unit (`unit_s`), or turn deskewing off (`deskew`)"
            )
        })
    }

    /// The points of `range` of each sweep, if the body is at `body_at` some seconds after the stamp.
    pub fn points<'b>(
        &'b self,
        body_at: impl Fn(f64) -> Isometry3<f64>,
        range: &Range<f32>,
        threads: &Threads,
        buffer_m: &'b mut Vec<[f32; 3]>,
    ) -> Points<'b> {
        let is_scan = |part: &Part<'_>| {
            part.body_from_sensor == self.body_from_scan && part.middle_s == self.span_s[0]
        };
        if let [only @ Part { skew: None, .. }] = &self.parts[..]
            && is_scan(only)
        {
            return only.points;
        }
        buffer_m.resize(self.parts.iter().map(|part| part.points.len()).sum(), [0.0; 3]);
        let mut rest = &mut buffer_m[..];
        for part in &self.parts {
            let out;
            (out, rest) = rest.split_at_mut(part.points.len());
            let sensor_at = |after_s: f64| body_at(part.middle_s + after_s) * part.body_from_sensor;
            match part.skew {
                Some(skew) => {
                    let path = Path::through(|time| sensor_at(time * skew.half_s));
                    skew.remove(part.points, &path, range, threads, out);
                }
                None => part.points.copy_to(out),
            }
            if !is_scan(part) {
                let scan = body_at(self.span_s[0]) * self.body_from_scan;
                let scan_from_sensor = scan.inv_mul(&sensor_at(0.0)).cast::<f32>();
                for point_m in out.iter_mut().filter(|point_m| is_return(point_m.map(f64::from))) {
                    *point_m = (scan_from_sensor * Point3::from(*point_m)).into();
                }
            }
        }
        let first = self.parts.first().filter(|part| is_scan(part));
        Points::from(buffer_m.as_slice()).seen_from(first.and_then(|part| part.points.viewpoint_m))
    }
}

//! What a tracker is given for one scan, all of it borrowed.

use std::ops::Range;

use nalgebra::{Isometry3, Vector3};

use super::options::check_pose;
use super::samples::check_time;
use crate::base::cloud::{Cloud, Coordinates};
use crate::base::error::{Error, Result};
use crate::base::points::Points;
use crate::io::recording::point_times::check_time_unit;

/// One scan, for [`Tracker::track`](crate::Tracker::track).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Sweep<'a> {
    /// In the sensor's frame.
    pub points: Points<'a>,
    /// The instant whose pose is wanted, in seconds on any clock: a message header's stamp.
    pub stamp_s: f64,
    /// When each row was measured.
    pub times: Option<PointTimes<'a>>,
    /// The vehicle's pose at the stamp, in any frame that does not jump. Only its changes are used.
    pub odom_from_vehicle: Option<Isometry3<f64>>,
    /// This sensor's mounting, in place of the tracker's.
    pub vehicle_from_sensor: Option<Isometry3<f64>>,
    /// The present time, on the stamp's clock. With it, a scan that is older than
    /// [`max_age_s`](crate::TrackerOptions::max_age_s) is skipped.
    pub now_s: Option<f64>,
}

impl<'a> Sweep<'a> {
    /// A scan with no per-point times and no odometry.
    pub fn new(points: impl Into<Points<'a>>, stamp_s: f64) -> Self {
        Self {
            points: points.into(),
            stamp_s,
            times: None,
            odom_from_vehicle: None,
            vehicle_from_sensor: None,
            now_s: None,
        }
    }

    /// A cloud's points, with its per-point times if it has them.
    pub fn from_cloud(cloud: &'a Cloud, stamp_s: f64) -> Self {
        let timed = |raw| PointTimes { unit_s: cloud.time_unit_s, ..PointTimes::from(raw) };
        Self { times: cloud.raw_times().map(timed), ..Self::new(cloud, stamp_s) }
    }

    /// Sets the per-point times.
    pub fn with_times(self, times: impl Into<PointTimes<'a>>) -> Self {
        Self { times: Some(times.into()), ..self }
    }

    /// Sets the odometry.
    pub fn with_odometry(self, odom_from_vehicle: Isometry3<f64>) -> Self {
        Self { odom_from_vehicle: Some(odom_from_vehicle), ..self }
    }

    /// Sets this sensor's mounting.
    pub fn with_mount(self, vehicle_from_sensor: Isometry3<f64>) -> Self {
        Self { vehicle_from_sensor: Some(vehicle_from_sensor), ..self }
    }

    /// Sets the present time.
    pub fn with_now(self, now_s: f64) -> Self {
        Self { now_s: Some(now_s), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { stamp_s, points, .. } = self;
        self.now_s.into_iter().chain([*stamp_s]).try_for_each(check_time)?;
        self.vehicle_from_sensor.iter().try_for_each(|pose| check_pose(pose, "mounting"))?;
        check_time_unit(self.times.and_then(|times| times.unit_s))?;
        if let Some(times) = self.times.filter(|times| times.count != points.len()) {
            let (times, rows) = (times.count, points.len());
            return Err(Error::Invalid(format!("{times} times for {rows} rows; give one a row")));
        }
        self.odom_from_vehicle.iter().try_for_each(|pose| check_pose(pose, "odometry"))
    }
}

/// A copy of a sweep, for another thread.
#[derive(Clone)]
pub(super) struct OwnedSweep {
    cloud: Cloud,
    rest: Sweep<'static>,
}

impl OwnedSweep {
    pub fn new(sweep: &Sweep<'_>) -> Self {
        let Sweep { points, stamp_s, times, odom_from_vehicle, vehicle_from_sensor, now_s } =
            *sweep;
        let mut cloud = points.to_cloud();
        cloud.raw_times = times.map(|times| (0..points.len()).map(|row| times.at(row)).collect());
        cloud.time_unit_s = times.and_then(|times| times.unit_s);
        let empty = Sweep::new(&[[0.0f32; 3]; 0][..], stamp_s);
        Self { cloud, rest: Sweep { odom_from_vehicle, vehicle_from_sensor, now_s, ..empty } }
    }

    pub fn crop(&mut self, range_m: &Range<f64>) {
        let sensor_m = Vector3::from(self.cloud.viewpoint_m.unwrap_or_default());
        let is_out = |point_m: Vector3<f64>| !range_m.contains(&(point_m - sensor_m).norm());
        match &mut self.cloud.xyz {
            Coordinates::F32(rows) => {
                let out = rows.iter_mut().filter(|row| is_out(Vector3::from(**row).cast()));
                out.for_each(|row| *row = [0.0; 3]);
            }
            Coordinates::F64(rows) => {
                rows.iter_mut()
                    .filter(|row| is_out((**row).into()))
                    .for_each(|row| *row = [0.0; 3]);
            }
        }
    }

    pub fn view(&self) -> Sweep<'_> {
        let Sweep { points, times, .. } = Sweep::from_cloud(&self.cloud, self.rest.stamp_s);
        Sweep { points, times, ..self.rest }
    }
}

/// The type of a value in a [`PointTimes`] buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeScalar {
    /// A 32-bit float.
    F32,
    /// A 64-bit float.
    F64,
    /// An unsigned 32-bit integer.
    U32,
    /// A signed 32-bit integer.
    I32,
    /// An unsigned 64-bit integer.
    U64,
    /// A signed 64-bit integer.
    I64,
}

impl TimeScalar {
    fn bytes(self) -> usize {
        match self {
            Self::F32 | Self::U32 | Self::I32 => 4,
            Self::F64 | Self::U64 | Self::I64 => 8,
        }
    }
}

/// Borrowed per-point times as the driver wrote them. Their unit and epoch are learned from the
/// values, as `docs/recordings.md` describes.
///
/// Slices of the types in [`TimeScalar`] convert with `into()`. Nothing is copied.
#[derive(Clone, Copy, Debug)]
pub struct PointTimes<'a> {
    bytes: &'a [u8],
    count: usize,
    stride: usize,
    scalar: TimeScalar,
    pub(crate) unit_s: Option<f64>,
}

impl<'a> PointTimes<'a> {
    /// Views `count` values that lie `stride` bytes apart. The bytes begin at the first value,
    /// need no alignment, and may end right after the last.
    pub fn from_bytes(
        bytes: &'a [u8],
        count: usize,
        stride: usize,
        scalar: TimeScalar,
    ) -> Result<Self> {
        let needed = Self::span(count, stride, scalar)?;
        if needed > bytes.len() {
            return Err(Error::Invalid(format!(
                "{count} times {stride} bytes apart take {needed} bytes, but the buffer has {}; \
                 check the count, the stride and the offset",
                bytes.len()
            )));
        }
        Ok(Self { bytes, count, stride, scalar, unit_s: None })
    }

    /// Declares the seconds in one count, which are then not learned.
    pub fn with_unit_s(self, unit_s: f64) -> Self {
        Self { unit_s: Some(unit_s), ..self }
    }

    /// Views one column of rows such as `[x, y, z, t]`.
    pub fn from_column<const N: usize>(rows: &'a [[f32; N]], column: usize) -> Result<Self> {
        if column >= N {
            let problem = format!("rows of {N} values have no column {column}; count from 0");
            return Err(Error::Invalid(problem));
        }
        let values = rows.as_flattened().get(column..).unwrap_or_default();
        Self::from_bytes(bytemuck::cast_slice(values), rows.len(), 4 * N, TimeScalar::F32)
    }

    /// The bytes from the first value to the end of the last.
    pub(crate) fn span(count: usize, stride: usize, scalar: TimeScalar) -> Result<usize> {
        let Some(last) = count.checked_sub(1) else { return Ok(0) };
        let span = last.checked_mul(stride).and_then(|start| start.checked_add(scalar.bytes()));
        span.filter(|&span| stride >= scalar.bytes() && isize::try_from(span).is_ok()).ok_or_else(
            || {
                Error::Invalid(format!(
                    "{count} times of {} bytes cannot lie {stride} bytes apart; give the \
                     distance between them in bytes",
                    scalar.bytes()
                ))
            },
        )
    }

    pub(super) fn at(&self, row: usize) -> f64 {
        let mut raw = [0.0];
        self.copy_to(row, &mut raw);
        raw[0]
    }

    /// Copies the values from row `first` on into `out`, which they must fill.
    #[inline(always)]
    pub(super) fn copy_to(&self, first: usize, out: &mut [f64]) {
        match self.scalar {
            TimeScalar::F32 => self.convert(first, out, |raw| f32::from_ne_bytes(raw).into()),
            TimeScalar::F64 => self.convert(first, out, f64::from_ne_bytes),
            TimeScalar::U32 => self.convert(first, out, |raw| u32::from_ne_bytes(raw).into()),
            TimeScalar::I32 => self.convert(first, out, |raw| i32::from_ne_bytes(raw).into()),
            TimeScalar::U64 => self.convert(first, out, |raw| u64::from_ne_bytes(raw) as f64),
            TimeScalar::I64 => self.convert(first, out, |raw| i64::from_ne_bytes(raw) as f64),
        }
    }

    #[inline(always)]
    fn convert<const N: usize>(
        &self,
        first: usize,
        out: &mut [f64],
        read: impl Fn([u8; N]) -> f64,
    ) {
        let records = self.bytes[first * self.stride..].chunks(self.stride);
        for (slot, record) in out.iter_mut().zip(records) {
            *slot = record.first_chunk().map_or(f64::NAN, |raw| read(*raw));
        }
    }
}

macro_rules! times_from_slices {
    ($($type:ty => $scalar:ident),*) => {$(
        impl<'a> From<&'a [$type]> for PointTimes<'a> {
            fn from(values: &'a [$type]) -> Self {
                let (bytes, stride) = (bytemuck::cast_slice(values), size_of::<$type>());
                Self { bytes, count: values.len(), stride, scalar: TimeScalar::$scalar, unit_s: None }
            }
        }
    )*};
}
times_from_slices!(f32 => F32, f64 => F64, u32 => U32, i32 => I32, u64 => U64, i64 => I64);

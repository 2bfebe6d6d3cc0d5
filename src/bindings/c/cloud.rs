//! Points in the caller's memory, and clouds read from files.

use std::ffi::{c_char, c_void};

use bytemuck::Zeroable;

use super::error::{guard, ndtm_error};
use super::raw::{In, Out};
use crate::base::cloud::{Cloud, Coordinates};
use crate::base::device_points::DevicePoints;
use crate::base::error::{Error, Result};
use crate::base::points::{Points, Scalar};
use crate::io;
use crate::tracker::{PointTimes, TimeScalar};

/// The type of a number in a buffer. Codes 5 to 8 are those of ROS's PointField.
pub type ndtm_scalar = u32;
/// A scalar, for times only: int32_t.
pub const NDTM_INT32: ndtm_scalar = 5;
/// A scalar, for times only: uint32_t.
pub const NDTM_UINT32: ndtm_scalar = 6;
/// A scalar: float.
pub const NDTM_FLOAT32: ndtm_scalar = 7;
/// A scalar: double.
pub const NDTM_FLOAT64: ndtm_scalar = 8;
/// A scalar, for times only: int64_t.
pub const NDTM_INT64: ndtm_scalar = 9;
/// A scalar, for times only: uint64_t.
pub const NDTM_UINT64: ndtm_scalar = 10;

/// Points in your own layout, which are not copied. Rows that are not finite are skipped.
#[repr(C)]
#[derive(Zeroable)]
pub struct ndtm_points {
    /// The first point's x, which its y and z follow directly. It needs no alignment.
    pub xyz: In<c_void>,
    /// How many points there are.
    pub count: usize,
    /// The BYTES from one point to the next: sizeof a PCL point, or PointCloud2's point_step.
    pub stride: usize,
    /// NDTM_FLOAT32 or NDTM_FLOAT64.
    pub scalar: ndtm_scalar,
}

impl ndtm_points {
    pub(super) fn view(&self) -> Result<Points<'_>> {
        self.xyz.points(self.count, self.stride, self.scalar()?)
    }

    pub(super) fn on_device(&self, stream: Out<c_void>) -> Result<DevicePoints<'_>> {
        self.xyz.device_points(self.count, self.stride, self.scalar()?, stream)
    }

    fn scalar(&self) -> Result<Scalar> {
        match self.scalar {
            NDTM_FLOAT32 => Ok(Scalar::F32),
            NDTM_FLOAT64 => Ok(Scalar::F64),
            other => Err(Error::Invalid(format!(
                "the points' scalar is {other}; use NDTM_FLOAT32 or NDTM_FLOAT64"
            ))),
        }
    }
}

/// When each point was measured, in whatever unit and from whatever epoch its driver uses.
#[repr(C)]
#[derive(Zeroable)]
pub struct ndtm_times {
    /// The first point's time. It needs no alignment.
    pub first: In<c_void>,
    /// The BYTES from one point's time to the next.
    pub stride: usize,
    /// Any of the scalars.
    pub scalar: ndtm_scalar,
}

impl ndtm_times {
    pub(super) fn view(&self, count: usize) -> Result<PointTimes<'_>> {
        let scalar = match self.scalar {
            NDTM_INT32 => TimeScalar::I32,
            NDTM_UINT32 => TimeScalar::U32,
            NDTM_FLOAT32 => TimeScalar::F32,
            NDTM_FLOAT64 => TimeScalar::F64,
            NDTM_INT64 => TimeScalar::I64,
            NDTM_UINT64 => TimeScalar::U64,
            other => {
                let problem = format!("the times' scalar is {other}; use one such as NDTM_FLOAT32");
                return Err(Error::Invalid(problem));
            }
        };
        let bytes = self.first.bytes(PointTimes::span(count, self.stride, scalar)?, "first")?;
        PointTimes::from_bytes(bytes, count, self.stride, scalar)
    }
}

/// The points of a file.
pub struct ndtm_cloud {
    _held: Cloud,
}

/// Reads a PCD, PLY, LAS, LAZ, E57, .bin or text file. `points` is valid until `cloud` is freed.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_cloud_read(
    path: In<c_char>,
    cloud: Out<*mut ndtm_cloud>,
    points: Out<ndtm_points>,
) -> ndtm_error {
    guard(|| {
        cloud.create("cloud", || {
            let cloud = io::read_cloud(path.path()?)?;
            let (bytes, stride, scalar) = match &cloud.xyz {
                Coordinates::F32(rows) => (bytemuck::cast_slice(rows), 12, NDTM_FLOAT32),
                Coordinates::F64(rows) => (bytemuck::cast_slice(rows), 24, NDTM_FLOAT64),
            };
            let count = cloud.points().len();
            points.set("points", ndtm_points { xyz: In::of(bytes), count, stride, scalar })?;
            Ok(ndtm_cloud { _held: cloud })
        })
    })
}

/// Frees a cloud, which may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn ndtm_cloud_free(cloud: Out<ndtm_cloud>) {
    cloud.free();
}

//! The caller's own device memory and streams: checks the one, waits for the other, and copies
//! points to the host.

use std::sync::Arc;
use std::time::Duration;

use super::context::Context;
use super::device;
use super::driver::{Driver, call};
use super::pinned::Pinned;
use super::stream::{Limits, Stream};
use crate::base::cloud::Cloud;
use crate::base::device_points::DevicePoints;
use crate::base::error::{Error, Result};
use crate::base::points::Points;

/// What the driver knows of one address. All zeros if it is none of CUDA's.
#[derive(Default)]
struct Pointer {
    memory_type: u32,
    device: i32,
    start: u64,
    bytes: usize,
}

impl Pointer {
    const ON_DEVICE: u32 = 2;

    fn at(driver: &Driver, address: u64) -> Result<Self> {
        const MEMORY_TYPE: u32 = 2;
        const DEVICE_ORDINAL: u32 = 9;
        const RANGE_START_ADDR: u32 = 11;
        const RANGE_SIZE: u32 = 12;
        if driver.version < 10_020 {
            return Err(Error::Invalid(format!(
                "the driver ({}) cannot check a device pointer; install version 440 (CUDA 10.2) or \
                 later, or give the scan from host memory",
                driver.version_name()
            )));
        }
        let mut it = Self::default();
        let mut names = [MEMORY_TYPE, DEVICE_ORDINAL, RANGE_START_ADDR, RANGE_SIZE];
        let mut values = [
            (&raw mut it.memory_type).cast(),
            (&raw mut it.device).cast(),
            (&raw mut it.start).cast(),
            (&raw mut it.bytes).cast(),
        ];
        // SAFETY: each value has the type that cuda.h gives its attribute.
        unsafe {
            call!(
                driver,
                cuPointerGetAttributes(4, names.as_mut_ptr(), values.as_mut_ptr(), address)
            )
        }?;
        Ok(it)
    }
}

/// The device whose memory holds all of `points`. A kernel that read past it would end the context
/// for the whole process.
pub(super) fn device_of(driver: &Driver, points: &DevicePoints<'_>) -> Result<usize> {
    let DevicePoints { address, bytes, stride, .. } = *points;
    let first = Pointer::at(driver, address)?;
    if first.memory_type != Pointer::ON_DEVICE {
        return Err(Error::Invalid(format!(
            "the address {address:#x} is not in a GPU's memory; give a device pointer, or give the \
             scan as one in host memory"
        )));
    }
    let room = first.start.saturating_add(first.bytes as u64).saturating_sub(address);
    // A range of virtual memory need not be mapped to its end.
    if bytes as u64 > room
        || Pointer::at(driver, address + bytes.max(1) as u64 - 1)?.memory_type != Pointer::ON_DEVICE
    {
        return Err(Error::Invalid(format!(
            "{} points {stride} bytes apart take {bytes} bytes, and the GPU's allocation at \
             {address:#x} ends before that; check the count and the stride",
            points.len()
        )));
    }
    Ok(first.device as usize)
}

/// Opens the points' device by itself, so that a matcher on the CPU can take them too.
pub(crate) fn download(points: &DevicePoints<'_>, timeout: Duration) -> Result<Cloud> {
    let driver = Driver::get()?;
    let context =
        Arc::new(Context::open(driver, device::handle(driver, device_of(driver, points)?)?)?);
    let _current = context.enter()?;
    let mut bytes = Pinned::<u8>::new(&context, points.bytes)?;
    // After the buffer, so that it has been waited for when that is dropped.
    let mut stream = Stream::new(&context, Limits { max_blocks: 1, timeout }, 0)?;
    stream.follow(points.stream)?;
    stream.download_points(points, &mut bytes)?;
    stream.wait_until_idle()?;
    let bytes = bytes.values(0..points.bytes);
    Ok(Points::from_bytes(bytes, points.len(), points.stride, points.scalar)?.to_cloud())
}

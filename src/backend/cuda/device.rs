//! Lists the GPUs and chooses one.

use super::context::{Context, INTEGRATED};
use super::driver::{Driver, call};
use crate::base::device::{Device, DeviceKind, GpuApi};
use crate::base::error::{Error, Result};

/// The oldest cards that the embedded PTX runs on.
const OLDEST_CAPABILITY: (u32, u32) = (5, 2);

/// Lists the visible NVIDIA GPUs. If there is none, the error says why and what to do.
pub(super) fn devices() -> Result<Vec<Device>> {
    let driver = Driver::get()?;
    let mut devices = Vec::new();
    for index in 0..count(driver)? {
        let mut device = describe(driver, index)?;
        if device.problem.is_none() {
            match Context::open(driver, handle(driver, index)?)
                .and_then(|context| context.free_bytes())
            {
                Ok(bytes) => device.free_memory_bytes = bytes,
                Err(error) => device.problem = Some(error.to_string()),
            }
        }
        devices.push(device);
    }
    // Of equals, `max_by_key` takes the last.
    let usable = devices.iter_mut().rev().filter(|device| device.problem.is_none());
    if let Some(roomiest) = usable.max_by_key(|device| device.free_memory_bytes) {
        roomiest.is_default = true;
    }
    Ok(devices)
}

/// The GPU that was asked for, or else the default.
pub(super) fn choose(driver: &'static Driver, wanted: Option<usize>) -> Result<Device> {
    let device = match (wanted, count(driver)?) {
        (Some(index), count) if index >= count => {
            return Err(Error::Gpu(format!(
                "there is no GPU {index}: the {count} that are visible are numbered from 0; see \
                 `devices()`"
            )));
        }
        (Some(index), _) => describe(driver, index)?,
        // Asking for free memory opens a context, which is slow.
        (None, 1) => describe(driver, 0)?,
        (None, _) => match devices()?.into_iter().find(|device| device.is_default) {
            Some(device) => device,
            None => describe(driver, 0)?,
        },
    };
    match &device.problem {
        Some(problem) => Err(Error::Gpu(format!("{}: {problem}", device.name))),
        None => Ok(device),
    }
}

pub(super) fn count(driver: &Driver) -> Result<usize> {
    let mut count = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { call!(driver, cuDeviceGetCount(&mut count)) }?;
    usize::try_from(count)
        .ok()
        .filter(|&count| count > 0)
        .ok_or_else(|| Error::Gpu(super::diagnosis::no_device()))
}

pub(super) fn handle(driver: &Driver, index: usize) -> Result<i32> {
    let mut handle = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { call!(driver, cuDeviceGet(&mut handle, index as i32)) }?;
    Ok(handle)
}

fn describe(driver: &Driver, index: usize) -> Result<Device> {
    const SM_COUNT: u32 = 16;
    const CAPABILITY_MAJOR: u32 = 75;
    const CAPABILITY_MINOR: u32 = 76;
    let handle = handle(driver, index)?;
    let attribute = |attribute| driver.attribute(handle, attribute);
    let (mut name, mut total_bytes) = ([0u8; 256], 0);
    // SAFETY: the driver writes at most the given length, and one integer.
    unsafe {
        call!(driver, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, handle))?;
        call!(driver, cuDeviceTotalMem_v2(&mut total_bytes, handle))?;
    }
    let compute_capability @ (major, minor) =
        (attribute(CAPABILITY_MAJOR)?, attribute(CAPABILITY_MINOR)?);
    Ok(Device {
        index,
        name: String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or(&[]))
            .into_owned(),
        gpu_api: GpuApi::Cuda,
        kind: if attribute(INTEGRATED)? == 0 {
            DeviceKind::Discrete
        } else {
            DeviceKind::Integrated
        },
        compute_capability,
        sm_count: attribute(SM_COUNT)?.max(1),
        total_memory_bytes: total_bytes as u64,
        free_memory_bytes: 0,
        driver: driver.version_name(),
        is_default: false,
        problem: (compute_capability < OLDEST_CAPABILITY).then(|| {
            format!(
                "compute capability {major}.{minor} is older than 5.2; use a newer card or the CPU"
            )
        }),
    })
}

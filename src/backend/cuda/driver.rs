//! The CUDA driver's entry points, from the library that is loaded at run time.
//!
//! They are resolved here, not through cudarc's wrappers, which assume CUDA 11.2, panic on a
//! missing symbol and put result codes in a closed enum. Every required one is in CUDA 10.1.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use libloading::Library;

use super::handles::{
    CUcontext, CUdevice, CUdeviceptr, CUevent, CUfunction, CUmodule, CUstream, Code,
};
use super::library;
use crate::base::error::{Error, FORKED, Result};
use crate::base::fork::Process;

pub(super) const OUT_OF_MEMORY: Code = 2;
pub(super) const INVALID_HANDLE: Code = 400;
pub(super) const NOT_READY: Code = 600;
const NOT_INITIALIZED: Code = 3;
const NO_DEVICE: Code = 100;
const DRIVER_MISMATCH: Code = 803;
/// CUDA 10.1, which came with driver 418.
const OLDEST_VERSION: i32 = 10_010;

/// A `CUdevResource`, with room to spare: its layout differs between CUDA versions.
#[repr(C, align(8))]
pub(super) struct SmResource {
    kind_and_internals: [u32; 24],
    pub sm_count: u32,
    rest: [u32; 39],
}

impl Default for SmResource {
    fn default() -> Self {
        Self { kind_and_internals: [0; 24], sm_count: 0, rest: [0; 39] }
    }
}

macro_rules! entry_points {
    ($table:ident { $($name:ident $(| $older:ident)? ($($argument:ty),*);)* }) => {
        #[allow(non_snake_case)]
        pub(super) struct $table { $(pub $name: unsafe extern "C" fn($($argument),*) -> Code,)* }

        impl $table {
            /// Fails with the name of the first missing symbol.
            fn resolve(library: &'static Library) -> Result<Self, &'static str> {
                Ok(Self { $($name: {
                    let names = [stringify!($name) $(, stringify!($older))?];
                    // SAFETY: the signatures are those of cuda.h, and the library is never unloaded.
                    let found = names.iter().find_map(|name| unsafe { library.get(*name) }.ok());
                    *found.ok_or(stringify!($name))?
                },)* })
            }
        }
    };
}

entry_points!(Api {
    cuDriverGetVersion(*mut i32);
    cuGetErrorName(Code, *mut *const c_char);
    cuDeviceGetCount(*mut i32);
    cuDeviceGet(*mut CUdevice, i32);
    cuDeviceGetName(*mut c_char, i32, CUdevice);
    cuDeviceGetAttribute(*mut i32, u32, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease_v2 | cuDevicePrimaryCtxRelease(CUdevice);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuModuleLoadData(*mut CUmodule, *const c_void);
    cuModuleUnload(CUmodule);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut *mut c_void, usize, u32);
    cuMemFreeHost(*mut c_void);
    cuMemHostGetDevicePointer_v2(*mut CUdeviceptr, *mut c_void, u32);
    cuPointerGetAttributes(u32, *mut u32, *mut *mut c_void, CUdeviceptr);
    cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuMemsetD32Async(CUdeviceptr, u32, usize, CUstream);
    cuStreamCreate(*mut CUstream, u32);
    cuStreamDestroy_v2(CUstream);
    cuStreamQuery(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, u32);
    cuEventCreate(*mut CUevent, u32);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventDestroy_v2(CUevent);
    cuLaunchKernel(CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, *mut *mut c_void, *mut *mut c_void);
});

entry_points!(GreenApi {
    cuDeviceGetDevResource(CUdevice, *mut SmResource, u32);
    cuDevSmResourceSplitByCount(*mut SmResource, *mut u32, *const SmResource, *mut SmResource, u32, u32);
    cuDevResourceGenerateDesc(*mut *mut c_void, *mut SmResource, u32);
    cuGreenCtxCreate(*mut *mut c_void, *mut c_void, CUdevice, u32);
    cuCtxFromGreenCtx(*mut CUcontext, *mut c_void);
    cuGreenCtxDestroy(*mut c_void);
});

/// Calls an entry point of `$table`, and turns a failure into an error that names the call.
macro_rules! call {
    ($driver:expr, $table:expr => $name:ident($($argument:expr),* $(,)?)) => {
        $driver.check(stringify!($name), ($table.$name)($($argument),*))
    };
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        call!($driver, $driver.api => $name($($argument),*))
    };
}
pub(super) use call;

pub(super) struct Driver {
    pub api: Api,
    /// Present from CUDA 12.4.
    pub green: Option<GreenApi>,
    /// 1000 x major + 10 x minor.
    pub version: i32,
    /// No other process may call the driver, or touch its pinned memory.
    pub process: Process,
}

impl Driver {
    /// Loads and starts the driver. A failure is not remembered: the next call tries again.
    pub(super) fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Driver> = OnceLock::new();
        if let Some(driver) = DRIVER.get() {
            return driver.check_process().map(|()| driver);
        }
        let driver = Self::load()?;
        Ok(DRIVER.get_or_init(|| driver))
    }

    fn load() -> Result<Self> {
        let (library, init_code) = library::open(library::NAMES)?;
        let too_old = |found: String| {
            Error::Gpu(format!(
                "the NVIDIA driver is too old ({found}); install version 418 (CUDA 10.1) or later"
            ))
        };
        let api = Api::resolve(library).map_err(|symbol| too_old(format!("it lacks {symbol}")))?;
        let mut driver = Self { api, green: None, version: 0, process: Process::current() };
        let problem = match init_code {
            NOT_INITIALIZED => format!(
                "the CUDA driver did not start, as happens in {FORKED} CUDA; spawn it instead, or \
                 check the card with nvidia-smi"
            ),
            NO_DEVICE => super::diagnosis::no_device(),
            DRIVER_MISMATCH => "the NVIDIA driver's library and kernel module are of different \
                                versions; reboot, or install the driver again"
                .to_owned(),
            code => {
                driver.check("cuInit", code)?;
                let mut version = 0;
                // SAFETY: the pointer is to a live integer.
                unsafe { call!(driver, cuDriverGetVersion(&raw mut version)) }?;
                driver.version = version;
                if driver.version < OLDEST_VERSION {
                    return Err(too_old(driver.version_name()));
                }
                driver.green = GreenApi::resolve(library).ok().filter(|_| driver.version >= 12_040);
                return Ok(driver);
            }
        };
        Err(Error::Gpu(problem))
    }

    pub(super) fn check_process(&self) -> Result<()> {
        self.process.check_for("CUDA")
    }

    pub(super) fn attribute(&self, device: CUdevice, attribute: u32) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { call!(self, cuDeviceGetAttribute(&raw mut value, attribute, device)) }?;
        Ok(value as u32)
    }

    pub(super) fn version_name(&self) -> String {
        format!("CUDA {}.{}", self.version / 1000, self.version % 1000 / 10)
    }

    #[inline]
    pub(super) fn check(&self, call: &str, code: Code) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(self.failure(call, code)) }
    }

    #[cold]
    fn failure(&self, call: &str, code: Code) -> Error {
        let mut name = std::ptr::null();
        // SAFETY: on success the driver points `name` at a static C string.
        let name = unsafe {
            let known = (self.api.cuGetErrorName)(code, &mut name) == 0 && !name.is_null();
            if known { CStr::from_ptr(name).to_string_lossy() } else { "an unknown error".into() }
        };
        Error::Gpu(format!(
            "the CUDA driver's {call} failed with {name} ({code}); check the card with \
             nvidia-smi, or use the CPU"
        ))
    }
}

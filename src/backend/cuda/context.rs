//! Our hold on a GPU: its primary context, shared with the rest of the process, and our kernels.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::driver::{Driver, GreenApi, SmResource, call};
use super::handles::{CUcontext, CUdevice, CUfunction, CUmodule};
use crate::base::error::Result;

/// The attribute of a GPU that shares the host's memory.
pub(super) const INTEGRATED: u32 = 18;

pub(super) const PTX: &str = concat!(include_str!("../../../kernels/ndt.ptx"), "\0");

pub(super) struct Context {
    pub driver: &'static Driver,
    device: CUdevice,
    primary: CUcontext,
    /// That, or the green context's view of it.
    raw: CUcontext,
    green: *mut c_void,
    module: CUmodule,
    pub functions: Vec<CUfunction>,
    /// Set when a wait has timed out. Freeing anything would then block, so nothing is freed.
    pub is_hung: AtomicBool,
}

// SAFETY: the driver's handles may be used from any thread, and from several at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

/// Keeps a context current on this thread, then restores the one that was.
pub(super) struct Current(&'static Driver, PhantomData<*const ()>);

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this pops what `Context::enter` pushed, on the same thread.
        unsafe { (self.0.api.cuCtxPopCurrent_v2)(&mut null_mut()) };
    }
}

impl Context {
    pub(super) fn open(driver: &'static Driver, device: CUdevice) -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: the pointer is to a live handle; `drop` releases the context.
        unsafe { call!(driver, cuDevicePrimaryCtxRetain(&mut raw, device)) }?;
        let is_hung = AtomicBool::new(false);
        Ok(Self {
            driver,
            device,
            primary: raw,
            raw,
            green: null_mut(),
            module: null_mut(),
            functions: Vec::new(),
            is_hung,
        })
    }

    pub(super) fn enter(&self) -> Result<Current> {
        self.push(self.raw)
    }

    /// For the caller's streams, which are in no green context of ours.
    pub(super) fn enter_primary(&self) -> Result<Current> {
        self.push(self.primary)
    }

    fn push(&self, context: CUcontext) -> Result<Current> {
        self.driver.check_process()?;
        // SAFETY: the context lives as long as `self`.
        unsafe { call!(self.driver, cuCtxPushCurrent_v2(context)) }?;
        Ok(Current(self.driver, PhantomData))
    }

    /// Runs a call that frees something. Its failure is of no use to anyone: the context is gone.
    pub(super) fn release(&self, free: impl FnOnce(&Driver)) {
        if !self.is_out_of_reach() {
            let _current = self.enter().or_else(|_| self.enter());
            free(self.driver);
        }
    }

    fn is_out_of_reach(&self) -> bool {
        self.is_hung.load(Relaxed) || self.driver.process.is_forked()
    }

    /// An integrated GPU, such as a Jetson's, shares the system's memory. Its driver does not count
    /// the page cache, which the system gives up on demand. Swap is not counted on.
    pub(super) fn free_bytes(&self) -> Result<u64> {
        let _current = self.enter()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: both pointers are to live integers.
        unsafe { call!(self.driver, cuMemGetInfo_v2(&mut free, &mut total)) }?;
        let is_integrated = self.driver.attribute(self.device, INTEGRATED)? != 0;
        let available = is_integrated.then(available_host_bytes).flatten().unwrap_or(0);
        Ok(available.min(total as u64).max(free as u64))
    }

    /// Confines all later work to about `sm_count` SMs, and gives the number that it got.
    pub(super) fn confine(&mut self, api: &GreenApi, sm_count: u32) -> Result<u32> {
        const SM_RESOURCE: u32 = 1;
        const IGNORE_COSCHEDULING: u32 = 1;
        const DEFAULT_STREAM: u32 = 1;
        let (mut whole, mut part) = (SmResource::default(), SmResource::default());
        let (mut groups, mut description, mut confined) = (1, null_mut(), null_mut());
        let (driver, device) = (self.driver, self.device);
        // SAFETY: every pointer is to a live value of at least the size that the driver writes;
        // `drop` destroys the green context.
        unsafe {
            call!(driver, api => cuDeviceGetDevResource(device, &mut whole, SM_RESOURCE))?;
            call!(driver, api => cuDevSmResourceSplitByCount(&mut part, &mut groups, &whole, null_mut(), IGNORE_COSCHEDULING, sm_count))?;
            call!(driver, api => cuDevResourceGenerateDesc(&mut description, &mut part, 1))?;
            call!(driver, api => cuGreenCtxCreate(&mut self.green, description, device, DEFAULT_STREAM))?;
            call!(driver, api => cuCtxFromGreenCtx(&mut confined, self.green))?;
        }
        self.raw = confined;
        Ok(part.sm_count)
    }

    pub(super) fn load_kernels(&mut self, names: &[&CStr]) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: the PTX ends in a NUL; `drop` unloads the module.
        unsafe { call!(self.driver, cuModuleLoadData(&mut self.module, PTX.as_ptr().cast())) }?;
        for name in names {
            let mut function = null_mut();
            // SAFETY: the module is loaded, and the name ends in a NUL.
            unsafe {
                call!(self.driver, cuModuleGetFunction(&mut function, self.module, name.as_ptr()))
            }?;
            self.functions.push(function);
        }
        Ok(())
    }
}

/// What Linux can give without swapping.
fn available_host_bytes() -> Option<u64> {
    let facts = std::fs::read_to_string("/proc/meminfo").ok()?;
    let available = facts.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    available.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.is_out_of_reach() {
            return;
        }
        // SAFETY: each handle is ours and is released once, after everything that used it.
        unsafe {
            if !self.module.is_null() {
                self.release(|driver| _ = (driver.api.cuModuleUnload)(self.module));
            }
            if let Some(api) = self.driver.green.as_ref().filter(|_| !self.green.is_null()) {
                (api.cuGreenCtxDestroy)(self.green);
            }
            (self.driver.api.cuDevicePrimaryCtxRelease_v2)(self.device);
        }
    }
}

//! A queue of device work, and waits on it that always end.
//!
//! The context must be current in every call here.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use super::arena::Buffer;
use super::context::Context;
use super::driver::{INVALID_HANDLE, NOT_READY, call};
use super::handles::{CUevent, CUstream, Code};
use super::kernels::Launch;
use super::pinned::Pinned;
use crate::backend::wait::wait;
use crate::base::device_points::DevicePoints;
use crate::base::error::{Error, Result};

/// How often a wait for a sequence number asks the driver whether the work has failed.
const QUERY_EVERY: Duration = Duration::from_micros(250);

const NO_TIMING: u32 = 2;

/// What every stream of a GPU has in common.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// No launch has more blocks; kernels loop over the rest.
    pub max_blocks: u32,
    pub timeout: Duration,
}

pub(super) struct Stream {
    context: Arc<Context>,
    raw: CUstream,
    events: Vec<CUevent>,
    /// Recorded on a caller's stream. Null until one is followed.
    foreign_event: CUevent,
    limits: Limits,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Stream {}

impl Stream {
    pub(super) fn new(context: &Arc<Context>, limits: Limits, events: usize) -> Result<Self> {
        const NON_BLOCKING: u32 = 1;
        let mut raw = null_mut();
        // SAFETY: the pointer is to a live handle; `drop` destroys the stream.
        unsafe { call!(context.driver, cuStreamCreate(&mut raw, NON_BLOCKING)) }?;
        let mut stream = Self {
            context: Arc::clone(context),
            raw,
            events: Vec::new(),
            foreign_event: null_mut(),
            limits,
        };
        for _ in 0..events {
            let mut event = null_mut();
            // SAFETY: as above.
            unsafe { call!(context.driver, cuEventCreate(&mut event, NO_TIMING)) }?;
            stream.events.push(event);
        }
        Ok(stream)
    }

    /// Queues a kernel with a block for each of `items`, as far as the limit allows.
    pub(super) fn launch<L: Launch>(&self, items: usize, arguments: &L) -> Result<()> {
        let blocks = items.clamp(1, self.limits.max_blocks as usize) as u32;
        let function = self.context.functions[L::KERNEL];
        let mut pointers = [std::ptr::from_ref(arguments).cast_mut().cast()];
        // SAFETY: `L` is the kernel's one parameter (a test compares their sizes), the driver copies
        // it at once, and the buffers that it names outlive the work.
        unsafe {
            call!(
                self.context.driver,
                cuLaunchKernel(
                    function,
                    blocks,
                    1,
                    1,
                    arguments.threads(),
                    1,
                    1,
                    0,
                    self.raw,
                    pointers.as_mut_ptr(),
                    null_mut()
                )
            )
        }
    }

    /// Makes all later work wait for what a caller's stream has been given so far.
    pub(super) fn follow(&mut self, theirs: *mut c_void) -> Result<()> {
        let driver = self.context.driver;
        let primary = self.context.enter_primary()?;
        if self.foreign_event.is_null() {
            // SAFETY: the pointer is to a live handle; `drop` destroys the event.
            unsafe { call!(driver, cuEventCreate(&mut self.foreign_event, NO_TIMING)) }?;
        }
        // SAFETY: the caller has vouched for the stream.
        match unsafe { (driver.api.cuEventRecord)(self.foreign_event, theirs.cast()) } {
            INVALID_HANDLE => {
                return Err(Error::Invalid(
                    "the scan's stream is not of its GPU's primary context; give the stream that \
                     writes the scan, or null for the default one"
                        .into(),
                ));
            }
            code => driver.check("cuEventRecord", code)?,
        }
        drop(primary);
        // SAFETY: both handles are live.
        unsafe { call!(driver, cuStreamWaitEvent(self.raw, self.foreign_event, 0)) }
    }

    /// Copies the bytes of points that have been checked, as far as `to` holds them.
    pub(super) fn download_points(
        &self,
        from: &DevicePoints<'_>,
        to: &mut Pinned<u8>,
    ) -> Result<()> {
        let (host, bytes) = (to.host_pointer().cast(), from.bytes.min(to.len()));
        // SAFETY: both sides hold `bytes`.
        unsafe {
            call!(self.context.driver, cuMemcpyDtoHAsync_v2(host, from.address, bytes, self.raw))
        }
    }

    pub(super) fn clear<T>(&self, buffer: &Buffer<T>) -> Result<()> {
        self.clear_start(buffer, buffer.len())
    }

    /// Zeroes the first `count` values.
    pub(super) fn clear_start<T>(&self, buffer: &Buffer<T>, count: usize) -> Result<()> {
        let words = count.min(buffer.len()) * size_of::<T>() / 4;
        if words == 0 {
            return Ok(());
        }
        // SAFETY: the words are the buffer's own.
        unsafe {
            call!(self.context.driver, cuMemsetD32Async(buffer.address(), 0, words, self.raw))
        }
    }

    /// Copies as many values to the host as both sides hold.
    pub(super) fn download<T: Pod>(&self, from: &Buffer<T>, to: &mut Pinned<T>) -> Result<()> {
        let bytes = from.len().min(to.len()) * size_of::<T>();
        // SAFETY: both sides hold `bytes`.
        unsafe {
            call!(
                self.context.driver,
                cuMemcpyDtoHAsync_v2(to.host_pointer().cast(), from.address(), bytes, self.raw)
            )
        }
    }

    /// Copies the start of `from` into a range of `to`, as far as both sides hold it.
    pub(super) fn upload<T: Pod>(
        &self,
        from: &Pinned<u64>,
        to: &Buffer<T>,
        range: std::ops::Range<usize>,
    ) -> Result<()> {
        let count = range.end.min(to.len()).saturating_sub(range.start);
        let bytes = (count * size_of::<T>()).min(8 * from.len());
        let address = to.address() + (range.start * size_of::<T>()) as u64;
        // SAFETY: both sides hold `bytes`.
        unsafe {
            call!(
                self.context.driver,
                cuMemcpyHtoDAsync_v2(address, from.host_pointer().cast(), bytes, self.raw)
            )
        }
    }

    /// Records one of the stream's events behind the work queued so far.
    pub(super) fn record_event(&self, event: usize) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe { call!(self.context.driver, cuEventRecord(self.events[event], self.raw)) }
    }

    pub(super) fn wait_for_event(&self, event: usize) -> Result<()> {
        self.wait(|_| {
            // SAFETY: the handle is live.
            let code = unsafe { (self.context.driver.api.cuEventQuery)(self.events[event]) };
            self.is_done("cuEventQuery", code)
        })
    }

    pub(super) fn wait_until_idle(&self) -> Result<()> {
        self.wait(|_| self.is_idle())
    }

    /// Waits for something that a queued kernel writes to the host, which is sooner than its end.
    pub(super) fn wait_until(&self, mut is_written: impl FnMut() -> bool) -> Result<()> {
        let mut next_query = QUERY_EVERY;
        self.wait(|waited| {
            if waited >= next_query {
                next_query = waited + QUERY_EVERY;
                if self.is_idle()? && !is_written() {
                    return Err(Error::Gpu(
                        "the GPU ended its work without a result; check the \
                         card with nvidia-smi, or use the CPU"
                            .into(),
                    ));
                }
            }
            Ok(is_written())
        })
    }

    fn is_idle(&self) -> Result<bool> {
        // SAFETY: the handle is live.
        self.is_done("cuStreamQuery", unsafe { (self.context.driver.api.cuStreamQuery)(self.raw) })
    }

    fn is_done(&self, call: &str, code: Code) -> Result<bool> {
        if code == NOT_READY {
            Ok(false)
        } else {
            self.context.driver.check(call, code).map(|()| true)
        }
    }

    fn wait(&self, is_over: impl FnMut(Duration) -> Result<bool>) -> Result<()> {
        let remedy = "check the card with nvidia-smi, or use the CPU";
        wait(self.limits.timeout, &self.context.is_hung, remedy, is_over)
    }

    /// Waits for all queued work, even after a failed call, so that its buffers can be dropped.
    pub(super) fn synchronize(&self) {
        self.context.release(|_| _ = self.wait_until_idle().or_else(|_| self.wait_until_idle()));
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.synchronize();
        // SAFETY: the handles are ours, and are destroyed once.
        self.context.release(|driver| unsafe {
            let events = self.events.iter().chain([&self.foreign_event]).filter(|it| !it.is_null());
            events.for_each(|&event| _ = (driver.api.cuEventDestroy_v2)(event));
            (driver.api.cuStreamDestroy_v2)(self.raw);
        });
    }
}

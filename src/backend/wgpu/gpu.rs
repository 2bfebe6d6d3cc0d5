//! An open device: its pipelines, its failures, and the waits for it.

use std::error::Error as _;
use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use super::shaders::{Layouts, Pipelines};
use crate::backend::wait::wait;
use crate::base::error::{Error, Result};
use crate::base::fork::Process;

/// WebGPU's default limit on a buffer that a shader reads.
pub(super) const MAX_BUFFER_BYTES: u64 = wgpu::Limits::defaults().max_storage_buffer_binding_size;
/// wgpu cuts smaller buffers from blocks. This is the least size that it allows them.
const BLOCK_BYTES: u64 = 4 << 20;
const REMEDY: &str = "update its driver, or use the CPU";

/// WebGPU's defaults where the shaders need them, and else what the oldest GPUs have.
pub(super) fn limits() -> wgpu::Limits {
    let defaults = wgpu::Limits::defaults();
    wgpu::Limits {
        max_storage_buffers_per_shader_stage: defaults.max_storage_buffers_per_shader_stage,
        max_compute_workgroup_storage_size: defaults.max_compute_workgroup_storage_size,
        ..wgpu::Limits::downlevel_defaults()
    }
}

pub(super) struct Gpu {
    pub device: wgpu::Device,
    queue: wgpu::Queue,
    pub layouts: Layouts,
    /// For tables of one page, and of several.
    pipelines: [OnceLock<Pipelines>; 2],
    /// wgpu reports to callbacks, and goes on with objects that do nothing. This is its first report.
    failure: Arc<OnceLock<String>>,
    is_hung: AtomicBool,
    process: Process,
}

impl Gpu {
    pub(super) fn open(adapter: &wgpu::Adapter) -> Result<Self> {
        let blocks = BLOCK_BYTES..BLOCK_BYTES;
        let wanted = wgpu::DeviceDescriptor {
            required_limits: limits(),
            memory_hints: wgpu::MemoryHints::Manual {
                suballocated_device_memory_block_size: blocks,
            },
            ..Default::default()
        };
        let (device, queue) =
            pollster::block_on(adapter.request_device(&wanted)).map_err(|error| {
                Error::Gpu(format!("{} did not open ({error}); {REMEDY}", adapter.get_info().name))
            })?;
        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            let causes = std::iter::successors(error.source(), |&cause| cause.source());
            let cause = causes.last().map_or_else(|| error.to_string(), ToString::to_string);
            _ = on_error.set(format!("the GPU failed ({cause})"));
        }));
        device.set_device_lost_callback(move |_, cause| {
            _ = on_loss.set(format!("the GPU was lost ({cause})"));
        });
        let (layouts, (pipelines, is_hung)) = (Layouts::new(&device), Default::default());
        let gpu = Self {
            device,
            queue,
            layouts,
            pipelines,
            failure,
            is_hung,
            process: Process::current(),
        };
        gpu.pipelines(false);
        gpu.check().map(|()| gpu)
    }

    /// They are compiled at the first call.
    pub(super) fn pipelines(&self, is_split: bool) -> &Pipelines {
        let compile = || Pipelines::new(&self.device, &self.layouts, is_split);
        self.pipelines[usize::from(is_split)].get_or_init(compile)
    }

    /// Fails from its first failure on.
    pub(super) fn check(&self) -> Result<()> {
        self.process.check_for("wgpu").and_then(|()| self.reported())
    }

    fn reported(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(Error::Gpu(format!("{failure}; {REMEDY}"))))
    }

    pub(super) fn fail(&self, cause: impl std::fmt::Display) -> Error {
        let failure = self.failure.get_or_init(|| format!("the GPU failed ({cause})"));
        Error::Gpu(format!("{failure}; {REMEDY}"))
    }

    /// Submits the commands, and waits until the host has the `buffers` back. It does `meanwhile` first.
    pub(super) fn run(
        &self,
        commands: wgpu::CommandEncoder,
        buffers: &[&wgpu::Buffer],
        timeout: Duration,
        meanwhile: Option<fn()>,
    ) -> Result<()> {
        self.check()?;
        self.queue.submit([commands.finish()]);
        let (sender, mapped) = mpsc::channel();
        for buffer in buffers {
            let (sender, is_read) =
                (sender.clone(), buffer.usage().contains(wgpu::BufferUsages::MAP_READ));
            let mode = if is_read { wgpu::MapMode::Read } else { wgpu::MapMode::Write };
            buffer.map_async(mode, .., move |result| _ = sender.send(result));
        }
        meanwhile.inspect(|work| work());
        // wgpu's own `poll` panics on a lost device.
        let (core, mut left) = (self.device.as_core(), buffers.len());
        let waited = wait(timeout, &self.is_hung, REMEDY, |_| {
            let polled = core.as_ref().map(|core| core.poll(wgpu::wgt::PollType::Poll));
            polled.transpose().map_err(|error| self.fail(error))?;
            for result in mapped.try_iter() {
                left -= result.map(|()| 1).map_err(|error| self.fail(error))?;
            }
            self.reported().map(|()| left == 0)
        });
        waited.inspect_err(|_| _ = self.failure.set("the GPU has stopped answering".into()))
    }

    /// Keeps an object alive for good if the GPU has failed, or is a parent process's. Freeing it could block.
    fn leak_if_broken(&self, object: &impl Clone) {
        if self.check().is_err() {
            std::mem::forget(object.clone());
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.leak_if_broken(&(self.device.clone(), self.queue.clone()));
        self.leak_if_broken(&(self.layouts.clone(), self.pipelines.clone()));
    }
}

/// An object of a GPU, which is freed only if that is safe.
pub(super) struct Owned<T: Clone> {
    object: T,
    gpu: Arc<Gpu>,
}

impl<T: Clone> Owned<T> {
    pub(super) fn new(gpu: &Arc<Gpu>, object: T) -> Self {
        Self { object, gpu: gpu.clone() }
    }
}

impl<T: Clone> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T: Clone> Drop for Owned<T> {
    fn drop(&mut self) {
        self.gpu.leak_if_broken(&self.object);
    }
}

//! Starts the first back end of the list that works, and falls back from it to the CPU.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::self_check::self_check;
use super::{BACKENDS, named, sufficient_bytes};
use crate::base::config::{Backend, Config};
use crate::base::error::{Error, Result};
use crate::base::threads::Threads;
use crate::base::worker::Worker;
use crate::ndt::engine::{Engine, MapSize, Provider};

/// A matcher's engines.
pub(crate) struct Engines {
    cpu: Arc<dyn Engine>,
    /// It stays after a fallback, since the map's views may still hold its memory.
    pub gpu: Option<Arc<dyn Engine>>,
    /// Why `Auto` is on the CPU. Once set it stays: a device that failed cannot be trusted again.
    pub fallback: OnceLock<String>,
    may_fall_back: bool,
    /// How long the GPU took to start.
    pub start: Duration,
}

impl Engines {
    /// The engine that the next piece of work goes to.
    pub(crate) fn current(&self) -> &dyn Engine {
        self.gpu.as_deref().filter(|_| self.fallback.get().is_none()).unwrap_or(&*self.cpu)
    }

    /// The CPU, if the caller lets it stand in for the GPU.
    pub(crate) fn fallback_engine(&self) -> Option<&dyn Engine> {
        self.may_fall_back.then_some(&*self.cpu)
    }

    /// One of these engines, for another thread.
    pub(crate) fn share(&self, engine: &dyn Engine) -> Arc<dyn Engine> {
        self.gpu.as_ref().filter(|gpu| gpu.name() == engine.name()).unwrap_or(&self.cpu).clone()
    }

    /// Does `work`, and does it again on the CPU if the GPU fails and the caller allows that.
    pub(crate) fn with_fallback<T>(
        &self,
        mut work: impl FnMut(&dyn Engine) -> Result<T>,
    ) -> Result<T> {
        match work(self.current()) {
            Err(error @ (Error::Gpu(_) | Error::GpuMemory { .. })) if self.may_fall_back => {
                self.fallback.get_or_init(|| error.to_string());
                work(self.current())
            }
            other => other,
        }
    }
}

/// The back end that is named, or else the first that can stand in for it. The error is the last one's.
fn start_gpu(config: &Config, threads: &Threads, cpu: &dyn Engine) -> Result<Box<dyn Engine>> {
    let start = |provider: &dyn Provider| {
        let engine = provider.start(config, threads.clone())?;
        provider.needs_self_check().then(|| self_check(&*engine, cpu)).transpose()?;
        Ok(engine)
    };
    let first = named(if config.backend == Backend::Auto { Backend::Gpu } else { config.backend })?;
    let mut started = start(first);
    for &other in BACKENDS.iter().filter(|other| other.backend() != first.backend()) {
        if started.as_ref().is_err_and(Error::is_the_back_ends) && other.can_stand_in(config) {
            started = start(other);
        }
    }
    started
}

/// A GPU's engine, or why there is none, and how long that took.
type Started = (Result<Box<dyn Engine>>, Duration);

/// Engines whose GPU starts on another thread, while the map is read and voxelized.
pub(crate) struct PendingEngines {
    engines: Engines,
    thread: Option<Worker<Started>>,
}

impl PendingEngines {
    pub(crate) fn new(config: &Config, threads: &Threads) -> Result<Self> {
        let may_fall_back = config.backend == Backend::Auto;
        let cpu: Arc<dyn Engine> = named(Backend::Cpu)?.start(config, threads.clone())?.into();
        let engines = Engines {
            cpu: cpu.clone(),
            gpu: None,
            fallback: OnceLock::new(),
            may_fall_back,
            start: Duration::ZERO,
        };
        let (config, threads) = (config.clone(), threads.clone());
        let thread = (config.backend != Backend::Cpu).then(|| {
            Worker::start("ndt-match-gpu", move || {
                let began = Instant::now();
                (start_gpu(&config, &threads, &*cpu), began.elapsed())
            })
        });
        Ok(Self { engines, thread: thread.transpose()? })
    }

    /// The engines, and how long they were waited for. Call it even if loading has failed: a
    /// process must not exit while its driver is starting.
    pub(crate) fn finish(self, map_size: MapSize) -> Result<(Engines, Duration)> {
        let (Self { mut engines, thread }, began) = (self, Instant::now());
        let Some(ended) = thread.and_then(|thread| thread.wait(None)) else {
            return Ok((engines, Duration::ZERO));
        };
        let waited = began.elapsed();
        let gpu;
        (gpu, engines.start) = ended.unwrap_or_else(|panic| (Err(panic), Duration::ZERO));
        let gpu = gpu.map_err(|error| match error {
            // A budget that no map fits. The error gives this map's need.
            Error::GpuMemory { allowed_bytes, .. } => Error::GpuMemory {
                needed_bytes: sufficient_bytes(map_size),
                allowed_bytes,
                fitting_resolution_m: None,
            },
            other => other,
        });
        match gpu {
            Ok(gpu) => engines.gpu = Some(gpu.into()),
            Err(error) if engines.may_fall_back => engines.fallback = error.to_string().into(),
            Err(error) => return Err(error),
        }
        Ok((engines, waited))
    }
}

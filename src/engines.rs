//! Chooses between the GPU and the CPU, and falls back from one to the other.

use std::sync::OnceLock;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::backend::Engine;
use crate::config::{Backend, Config};
use crate::cpu::Cpu;
use crate::error::{Error, Result};
use crate::gpu::{Gpu, sufficient_bytes};

/// The engine that is to do a piece of work.
#[derive(Clone, Copy)]
pub(crate) struct Chosen<'a> {
    pub backend: Backend,
    pub engine: &'a dyn Engine,
    /// For the work that is always the host's.
    pub cpu: &'a Cpu,
}

pub(crate) struct Engines {
    pub cpu: Cpu,
    pub gpu: Option<Gpu>,
    /// Why `Auto` is on the CPU. Once set it stays: a context that failed cannot be trusted again.
    pub fallback: OnceLock<String>,
    may_fall_back: bool,
    /// How long the GPU took to start.
    pub start: Duration,
}

impl Engines {
    pub(crate) fn chosen(&self) -> Chosen<'_> {
        match &self.gpu {
            Some(gpu) if self.fallback.get().is_none() => {
                Chosen { backend: Backend::Gpu, engine: gpu, cpu: &self.cpu }
            }
            _ => Chosen { backend: Backend::Cpu, engine: &self.cpu, cpu: &self.cpu },
        }
    }

    /// Does `work`, and does it again on the CPU if the GPU fails and the caller allows that.
    pub(crate) fn attempt<T>(&self, mut work: impl FnMut(Chosen<'_>) -> Result<T>) -> Result<T> {
        match work(self.chosen()) {
            Err(error @ (Error::Gpu(_) | Error::GpuMemory { .. })) if self.may_fall_back => {
                self.fallback.get_or_init(|| error.to_string());
                work(self.chosen())
            }
            other => other,
        }
    }
}

/// Engines whose GPU starts on another thread, while the map is read.
pub(crate) struct Starting {
    engines: Engines,
    pending: Option<JoinHandle<(Result<Gpu>, Duration)>>,
    /// A budget that no map fits. It is refused once the map, and so its need, is known.
    too_few_bytes: Option<u64>,
    /// How long the caller has waited for it.
    pub waited: Duration,
}

impl Starting {
    pub(crate) fn new(config: &Config, cpu: Cpu) -> Result<Self> {
        let (settings, threads) = (config.clone(), cpu.threads.clone());
        let start = move || {
            let began = Instant::now();
            (Gpu::start(&settings, threads), began.elapsed())
        };
        let pending = (config.backend != Backend::Cpu)
            .then(|| std::thread::Builder::new().spawn(start))
            .transpose();
        let pending = pending.map_err(|error| {
            Error::Invalid(format!(
                "could not start a thread ({error}); raise the process's limits"
            ))
        })?;
        let may_fall_back = config.backend == Backend::Auto;
        let engines = Engines {
            cpu,
            gpu: None,
            fallback: OnceLock::new(),
            may_fall_back,
            start: Duration::ZERO,
        };
        Ok(Self { engines, pending, too_few_bytes: None, waited: Duration::ZERO })
    }

    pub(crate) fn wait(&mut self) -> Result<&Engines> {
        if let Some(pending) = self.pending.take() {
            let began = Instant::now();
            let failed = |_| {
                (
                    Err(Error::Gpu(
                        "the GPU's driver could not be loaded; reinstall it, or use the CPU".into(),
                    )),
                    Duration::ZERO,
                )
            };
            let gpu;
            (gpu, self.engines.start) = pending.join().unwrap_or_else(failed);
            self.waited = began.elapsed();
            match gpu {
                Ok(gpu) => self.engines.gpu = Some(gpu),
                Err(Error::GpuMemory { allowed_bytes, .. }) => {
                    self.too_few_bytes = Some(allowed_bytes)
                }
                Err(error) => self.give_up(error)?,
            }
        }
        Ok(&self.engines)
    }

    fn give_up(&mut self, error: Error) -> Result<()> {
        if !self.engines.may_fall_back {
            return Err(error);
        }
        self.engines.fallback = error.to_string().into();
        Ok(())
    }

    /// Waits even if loading has failed: a process must not exit while its driver is starting.
    pub(crate) fn finish(mut self, map_cells: u64) -> Result<(Engines, Duration)> {
        self.wait()?;
        if let Some(allowed_bytes) = self.too_few_bytes {
            let needed_bytes = sufficient_bytes(map_cells);
            self.give_up(Error::GpuMemory {
                needed_bytes,
                allowed_bytes,
                fitting_resolution_m: None,
            })?;
        }
        Ok((self.engines, self.waited))
    }
}

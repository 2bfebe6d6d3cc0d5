//! Which GPUs a benchmark measures.

use std::time::{Duration, Instant};

use crate::cli::error::with_flags;
use crate::cli::terminal;
use ndt_match::{Backend, Config, Device, DeviceKind, Result, adapters, device_count};

pub(super) struct Choice {
    pub backend: Backend,
    pub index: usize,
    /// How long its driver took to load.
    pub driver_load: Duration,
}

/// CUDA's cards, and then the real adapters. `gpu` takes those only if CUDA has none.
pub(super) fn cards(config: &Config) -> Result<Vec<Choice>> {
    let choices = |backend, list: fn() -> Result<Vec<usize>>| {
        let began = Instant::now();
        let (listed, driver_load) = (list()?, began.elapsed());
        let indices = config.device.map_or(listed, |index| vec![index]).into_iter();
        Ok(Vec::from_iter(indices.map(|index| Choice { backend, index, driver_load })))
    };
    let of_cuda: Result<Vec<_>> = match config.backend {
        Backend::Cpu => return Ok(Vec::new()),
        Backend::Wgpu => {
            return choices(Backend::Wgpu, || adapters_that(|it| is_real(it) || it.is_default));
        }
        _ => choices(Backend::Gpu, || Ok((0..device_count()?).collect())),
    };
    // Whoever has chosen among CUDA's cards does not want another.
    let has_chosen = config.device.is_some()
        || config.sm_count.is_some()
        || std::env::var_os("CUDA_VISIBLE_DEVICES").is_some();
    let wants_more = !has_chosen && (config.backend == Backend::Auto || of_cuda.is_err());
    let more = wants_more.then(|| choices(Backend::Wgpu, || adapters_that(is_real)));
    let more = more.and_then(Result::ok).unwrap_or_default();
    match of_cuda {
        Err(error) if more.is_empty() && config.backend == Backend::Auto => {
            terminal::note(format_args!("only the CPU was measured: {}", with_flags(error)));
            Ok(more)
        }
        Err(error) if more.is_empty() => Err(error),
        of_cuda => Ok(of_cuda.into_iter().flatten().chain(more).collect()),
    }
}

fn is_real(adapter: &Device) -> bool {
    adapter.kind != DeviceKind::Software && adapter.problem.is_none()
}

fn adapters_that(is_wanted: fn(&Device) -> bool) -> Result<Vec<usize>> {
    Ok(adapters()?.into_iter().filter(is_wanted).map(|adapter| adapter.index).collect())
}

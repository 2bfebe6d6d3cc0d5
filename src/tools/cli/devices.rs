//! `ndt-match devices`.

use serde_json::{Value, json};

use super::Outcome;
use super::error::{Result, with_flags};
use super::terminal::{print, size};
use ndt_match::{Config, Device, Matcher, adapters, devices};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Having no GPU is an answer, not an error.
pub(super) fn run(args: &Args) -> Result<Outcome> {
    let (devices, adapters) = (devices().unwrap_or_default(), adapters());
    // What a match would do, with the self-check of an adapter.
    let problem = match devices.iter().any(|device| device.is_default) {
        true => None,
        false => Matcher::empty(&at_any_resolution())?.info().fallback.map(with_flags),
    };
    let listed = adapters.as_deref().unwrap_or_default();
    if args.json {
        print(json!({
            "devices": Value::from_iter(devices.iter().map(object)),
            "problem": problem,
            "adapters": Value::from_iter(listed.iter().map(object)),
        }))?;
        return Ok(Outcome::Success);
    }
    devices.iter().map(line).try_for_each(print)?;
    if let Some(problem) = problem {
        print(format_args!("No GPU is usable: {problem}"))?;
        print("ndt-match will run on the CPU.")?;
    }
    match &adapters {
        Ok(_) => print("Adapters, for --backend wgpu:")?,
        Err(error) => print(format_args!("For --backend wgpu: {error}"))?,
    }
    listed.iter().map(adapter_line).try_for_each(print)?;
    Ok(Outcome::Success)
}

fn at_any_resolution() -> Config {
    let mut config = Config::default();
    config.resolution_m = Some(1.0);
    config
}

fn remark(device: &Device) -> String {
    match &device.problem {
        Some(problem) => format!(" (not usable: {problem})"),
        None if device.is_default => " (default)".into(),
        None => String::new(),
    }
}

fn adapter_line(device: &Device) -> String {
    let Device { index, name, kind, gpu_api, driver, .. } = device;
    let (kind, gpu_api, remark) = (kind.as_str(), gpu_api.as_str(), remark(device));
    format!("  {index}: {name}, {kind}, through {gpu_api}, driver {driver}{remark}")
}

fn line(device: &Device) -> String {
    let Device { index, name, compute_capability: (major, minor), sm_count, driver, .. } = device;
    let remark = remark(device);
    format!(
        "{index}: {name}, compute capability {major}.{minor}, {sm_count} SMs, {} free of {}, \
         driver for {driver}{remark}",
        size(device.free_memory_bytes),
        size(device.total_memory_bytes),
    )
}

fn object(device: &Device) -> Value {
    let (major, minor) = device.compute_capability;
    json!({
        "index": device.index,
        "name": device.name,
        "gpu_api": device.gpu_api.as_str(),
        "kind": device.kind.as_str(),
        "compute_capability": format!("{major}.{minor}"),
        "sm_count": device.sm_count,
        "free_memory_bytes": device.free_memory_bytes,
        "total_memory_bytes": device.total_memory_bytes,
        "driver": device.driver,
        "default": device.is_default,
        "problem": device.problem,
    })
}

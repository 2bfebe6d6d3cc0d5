//! `ndt-match devices`.

use serde_json::{Value, json};

use super::Outcome;
use super::error::Result;
use super::terminal::{print, size};
use ndt_match::{Device, devices};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Having no GPU is an answer, not an error.
pub(super) fn run(args: &Args) -> Result<Outcome> {
    let (devices, problem) = match devices() {
        Ok(devices) if devices.iter().any(|device| device.is_default) => (devices, None),
        Ok(devices) => (devices, Some("each of the cards has a problem".into())),
        Err(error) => (Vec::new(), Some(error.to_string())),
    };
    if args.json {
        print(
            json!({"devices": Value::from_iter(devices.iter().map(object)), "problem": problem}),
        )?;
        return Ok(Outcome::Success);
    }
    devices.iter().map(line).try_for_each(print)?;
    if let Some(problem) = problem {
        print(format_args!("No GPU is usable: {problem}"))?;
        print("ndt-match will run on the CPU.")?;
    }
    Ok(Outcome::Success)
}

fn line(device: &Device) -> String {
    let Device { index, name, compute_capability: (major, minor), sm_count, driver, .. } = device;
    let remark = match &device.problem {
        Some(problem) => format!(" (not usable: {problem})"),
        None if device.is_default => " (default)".into(),
        None => String::new(),
    };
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
        "compute_capability": format!("{major}.{minor}"),
        "sm_count": device.sm_count,
        "free_memory_bytes": device.free_memory_bytes,
        "total_memory_bytes": device.total_memory_bytes,
        "driver": device.driver,
        "default": device.is_default,
        "problem": device.problem,
    })
}

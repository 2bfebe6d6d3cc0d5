//! What the system says of the processor and of this process's memory. Only Linux says much.

use std::env::consts::{ARCH, OS};

use super::report::Host;
use ndt_match::MatcherInfo;

pub(super) fn describe(info: &MatcherInfo) -> Host {
    Host {
        cpu: field("/proc/cpuinfo", "model name").unwrap_or_else(|| format!("{ARCH} CPU")),
        vectors: info.cpu_vectors.into(),
        threads: info.threads,
        system: format!("{OS} {ARCH}"),
    }
}

/// The most resident memory since [`forget_peak`].
pub(super) fn peak_bytes() -> Option<u64> {
    let kib: u64 = field("/proc/self/status", "VmHWM")?.strip_suffix(" kB")?.parse().ok()?;
    Some(kib << 10)
}

/// Where the system refuses, the peak stays that of the whole run so far.
pub(super) fn forget_peak() {
    const RESET_PEAK: &str = "5";
    let _ = std::fs::write("/proc/self/clear_refs", RESET_PEAK);
}

fn field(path: &str, key: &str) -> Option<String> {
    let text = std::fs::read_to_string(path).ok()?;
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().to_owned())
}

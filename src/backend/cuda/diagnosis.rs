//! Says why there is no GPU to use, and what to do, from the cards that the system lists.

use std::path::Path;

const PCI_DEVICES: &str = "/sys/bus/pci/devices";

pub(super) fn no_driver() -> String {
    explain_no_driver(&gpu_vendors(Path::new(PCI_DEVICES)))
}

pub(super) fn no_device() -> String {
    match std::env::var("CUDA_VISIBLE_DEVICES") {
        Ok(list) => format!(
            "the NVIDIA driver shows no GPU, and CUDA_VISIBLE_DEVICES is {list:?}; unset it, or \
             name a GPU that exists"
        ),
        Err(_) => "the NVIDIA driver shows no GPU; check nvidia-smi, and start a container with \
             --gpus all"
            .to_owned(),
    }
}

fn explain_no_driver(vendors: &[&str]) -> String {
    let advice = match vendors {
        _ if vendors.contains(&"NVIDIA") => {
            "this machine has an NVIDIA GPU, so install its driver (418 or later; no toolkit is \
             needed), or start the container with --gpus all"
                .to_owned()
        }
        [] => "the CPU works without one; for an NVIDIA GPU, install its driver (418 or later)"
            .to_owned(),
        _ => format!(
            "this machine's GPU is {}'s, so install its Vulkan driver and set `backend` to wgpu",
            vendors.join("'s or ")
        ),
    };
    format!("no NVIDIA driver (libcuda) was found; {advice}")
}

/// The makers of the display controllers and compute accelerators on the PCI bus.
fn gpu_vendors(devices: &Path) -> Vec<&'static str> {
    let vendor = |device: std::fs::DirEntry| {
        let read = |name: &str| std::fs::read_to_string(device.path().join(name)).ok();
        read("class").filter(|class| class.starts_with("0x03") || class.starts_with("0x12"))?;
        match read("vendor")?.trim() {
            "0x10de" => Some("NVIDIA"),
            "0x1002" => Some("AMD"),
            "0x8086" => Some("Intel"),
            _ => None,
        }
    };
    let mut vendors: Vec<_> =
        std::fs::read_dir(devices).into_iter().flatten().flatten().filter_map(vendor).collect();
    vendors.sort_unstable();
    vendors.dedup();
    vendors
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explain(cards: &[(&str, &str)]) -> String {
        let bus = tempfile::tempdir().unwrap();
        for (index, (class, vendor)) in cards.iter().enumerate() {
            let device = bus.path().join(index.to_string());
            std::fs::create_dir(&device).unwrap();
            std::fs::write(device.join("class"), format!("{class}\n")).unwrap();
            std::fs::write(device.join("vendor"), format!("{vendor}\n")).unwrap();
        }
        explain_no_driver(&gpu_vendors(bus.path()))
    }

    #[test]
    fn the_advice_fits_the_card() {
        let (intel_bridge, intel_gpu) = (("0x060000", "0x8086"), ("0x030000", "0x8086"));
        assert!(explain(&[intel_bridge]).contains("the CPU works without one"));
        assert!(explain(&[intel_gpu]).contains("GPU is Intel's"));
        assert!(explain(&[intel_bridge, ("0x030000", "0x1002")]).contains("GPU is AMD's, so"));
        assert!(explain(&[intel_gpu, ("0x030200", "0x10de")]).contains("install its driver"));
    }
}

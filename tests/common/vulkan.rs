//! A Vulkan driver that can pose as a card, and fail as one: `tests/vulkan/faulty.c`, around Mesa's
//! software driver.

use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use super::emulator::Emulator;

/// Values of `VkPhysicalDeviceType`.
pub const INTEGRATED: u32 = 1;
pub const DISCRETE: u32 = 2;
pub const SOFTWARE: u32 = 4;

/// The variables that leave Vulkan's loader, old or new, with this driver alone.
pub fn drivers(manifest: &str) -> [(&'static str, &str); 2] {
    ["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].map(|name| (name, manifest))
}

/// A machine on which CUDA shows no GPU, and Vulkan one of this type. None if the test
/// must be skipped.
pub fn machine(device_type: u32) -> Option<Emulator> {
    static MANIFEST: OnceLock<Option<String>> = OnceLock::new();
    let mut machine = Emulator::new()?.with("DEVICES", 0).with_variable("FAULTY_TYPE", device_type);
    let Some(manifest) = MANIFEST.get_or_init(|| build(Path::new(&machine.file()).parent()?))
    else {
        super::skip("Mesa's software Vulkan", "NDT_MATCH_REQUIRE_WGPU");
        return None;
    };
    for (name, value) in drivers(manifest) {
        machine = machine.with_variable(name, value);
    }
    Some(machine)
}

fn build(folder: &Path) -> Option<String> {
    let (library, manifest) = (folder.join("libfaulty.so"), folder.join("faulty.json"));
    // A child of `rerun` finds it built.
    if std::env::var_os("FAULTY_TYPE").is_none() {
        let (source, draft) = (
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vulkan/faulty.c"),
            folder.join(std::process::id().to_string()),
        );
        let flags = ["-shared", "-fPIC", "-Wall", "-Werror", source, "-l:libvulkan_lvp.so", "-o"];
        let built = Command::new("cc").args(flags).arg(&draft).output().unwrap();
        let printed = String::from_utf8_lossy(&built.stderr);
        if printed.contains("libvulkan_lvp.so") {
            return None;
        }
        assert!(built.status.success(), "{printed}");
        std::fs::rename(&draft, &library).unwrap();
        let driver = format!(r#"{{"library_path": {library:?}, "api_version": "1.3.0"}}"#);
        std::fs::write(&draft, format!(r#"{{"file_format_version": "1.0.0", "ICD": {driver}}}"#))
            .unwrap();
        std::fs::rename(&draft, &manifest).unwrap();
    }
    Some(manifest.display().to_string())
}

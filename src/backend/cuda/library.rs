//! Finds the driver's library, and leaves no stub loaded.
//!
//! A toolkit's stub has the driver's soname. While it is loaded, every later request for
//! `libcuda.so.1` gets it, from whichever part of the process.

use std::ffi::OsStr;

use libloading::Library;

use super::handles::Code;
use crate::base::error::{Error, Result};

/// The driver's own name comes first. WSL2 keeps the driver in a folder that not every loader
/// searches. The bare name is for linking, and is often the stub's.
pub(super) const NAMES: &[&str] = match cfg!(windows) {
    true => &["nvcuda.dll"],
    false => &["libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1", "libcuda.so"],
};
/// `CUDA_ERROR_STUB_LIBRARY`, and what stubs gave before it existed.
const STUB_CODES: [Code; 2] = [34, u32::MAX];

/// The first of `names` that is a driver, and what its `cuInit` gave. It is never unloaded.
pub(super) fn open(names: &[impl AsRef<OsStr>]) -> Result<(&'static Library, Code)> {
    let mut has_met_stub = false;
    for name in names {
        // SAFETY: this is the system's CUDA driver or its stub, whose initialisers are sound.
        let Ok(library) = (unsafe { Library::new(name.as_ref()) }) else { continue };
        // SAFETY: the signature is that of cuda.h, and no pointer is passed.
        match unsafe { library.get::<unsafe extern "C" fn(u32) -> Code>("cuInit").map(|it| it(0)) }
        {
            Ok(code) if !STUB_CODES.contains(&code) => {
                return Ok((Box::leak(library.into()), code));
            }
            _ => has_met_stub = true,
        }
    }
    Err(Error::Gpu(match has_met_stub {
        true => "the libcuda that was found is the toolkit's stub, not a driver; take its 'stubs' \
                 folder off LD_LIBRARY_PATH, or install the NVIDIA driver"
            .into(),
        false => super::diagnosis::no_driver(),
    }))
}

#[cfg(target_os = "linux")]
#[test]
fn a_driver_off_the_loaders_path_is_found_by_its_folder_behind_a_stub() {
    let Some(machine) = crate::common::emulator::Emulator::new() else { return };
    machine.with_stub("libcuda.so.1").with_stub("libcuda.so").rerun(|| {
        let in_wsl = |name: &&str| name.replace("/usr/lib/wsl/lib/libcuda.so.1", &machine.file());
        assert!(open(NAMES).is_err());
        assert_eq!(open(&Vec::from_iter(NAMES.iter().map(in_wsl))).unwrap().1, 0);
    });
}

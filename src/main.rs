//! The `ndt-match` command.

fn main() -> std::process::ExitCode {
    // With no desktop, Mesa's Vulkan layer prints an error as it looks for one. This turns it off.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    ndt_match::cli::run(std::env::args_os()).into()
}

//! The `ndt-match` command.

fn main() -> std::process::ExitCode {
    ndt_match::cli::run(std::env::args_os()).into()
}

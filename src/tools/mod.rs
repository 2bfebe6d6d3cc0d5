//! The command, its pictures and the simulator. They use only the library's public API.

#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "plot")]
pub mod plot;
#[cfg(any(feature = "sim", test))]
pub mod sim;

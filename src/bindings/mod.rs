//! Other languages' interfaces: conversions only.

mod c;
#[cfg(feature = "python")]
mod python;
mod tracker_arguments;

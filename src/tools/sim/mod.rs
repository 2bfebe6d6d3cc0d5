//! A ray-casting LiDAR simulator with exact truth, for tests and benchmarks. Not a stable API.
//!
//! The same seeds give the same bits on every platform and with any number of threads: each column
//! of rays has its own generator, and trigonometry comes from `libm`, not from the system.
//!
//! The map's frame has z up. A [`Scene`] has its origin at the sensor's height at the start of the
//! route; a [`Site`] is turned and shifted by its seed.

mod conditions;
mod drive;
mod families;
mod grid;
mod layout;
mod lidar;
mod rng;
mod route;
mod scene;
mod sensor;
mod site;
mod solid;
#[cfg(test)]
mod tests;
mod trips;

pub use conditions::{Conditions, MapFault};
pub use drive::{Drive, Sweep};
pub use families::Family;
pub use lidar::Lidar;
pub use rng::Rng;
pub use scene::Scene;
pub use sensor::Sensor;
pub use site::Site;
pub use solid::Thing;
pub use trips::{
    Aids, Event, EventKind, Gnss, Imu, Outcome, Sample, SiteDrive, Trajectory, Trip, Wheels,
};

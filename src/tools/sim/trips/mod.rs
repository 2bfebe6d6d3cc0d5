//! Drives through sites, with the vehicle's other sensors and their faults, replayed to a tracker.

mod aids;
mod course;
mod events;
mod gnss;
mod imu;
mod replay;
mod sample;
mod site_drive;
#[cfg(test)]
mod tests;
mod traffic;
mod trip;
mod waypoints;
mod wheels;

pub use aids::Aids;
pub use events::{Event, EventKind};
pub use gnss::Gnss;
pub use imu::Imu;
pub use replay::Outcome;
pub use sample::{Sample, Trajectory};
pub use site_drive::SiteDrive;
pub use trip::Trip;
pub use wheels::Wheels;

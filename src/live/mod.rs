//! Localization from ROS messages as they arrive: all that the nodes in `ros/` decode and decide.
//! The command's replay shares [`Sets`] and [`Sample`], and so gives the same poses. See `docs/ros.md`.
//!
//! Not a stable API. Messages name settings by the nodes' parameters.

mod aligned;
mod answer;
mod arrivals;
mod correction;
mod frames;
mod guided;
mod map;
mod priors;
mod rig;
mod sample;
mod sets;
mod tracking;

pub use answer::{Answer, Found, Problem};
pub use guided::{GuidedMatcher, GuidedOptions};
pub use map::{LiveMap, map_points};
pub use sample::Sample;
pub use sets::{Set, Sets};
pub use tracking::{LiveOptions, LiveTracker};

pub use crate::io::recording::transform_tree::SAME_TIME_S;

//! PNG pictures of matches, tracks and measurements. Not a stable API.
//!
//! Everything here takes plain numbers, skips those that are not finite, and gives the encoded
//! picture. Colours follow Okabe and Ito's palette for colour-blind readers; shapes differ too.

mod above;
mod axis;
mod canvas;
mod charts;
mod pictures;
#[cfg(test)]
mod tests;

pub use above::MapPoints;
pub use axis::Axis;
pub use charts::{BarChart, LineChart, Series};
pub use pictures::{MatchPicture, PlacedScan, TrackPicture};

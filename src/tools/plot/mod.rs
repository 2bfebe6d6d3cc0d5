//! PNG pictures of matches, tracks, checks and measurements. Not a stable API.
//!
//! Everything here takes plain numbers, skips those that are not finite, and gives the encoded
//! picture. Colours follow Okabe and Ito's palette for colour-blind readers; shapes differ too.

mod above;
mod axis;
mod canvas;
mod charts;
mod check;
mod matched;
mod side;
#[cfg(test)]
mod tests;
mod timeline;
mod track;

pub use above::MapPoints;
pub use axis::Axis;
pub use charts::{BarChart, LineChart, Series};
pub use check::CheckPicture;
pub use matched::{MatchPicture, PlacedScan};
pub use timeline::Stop;
pub use track::TrackPicture;

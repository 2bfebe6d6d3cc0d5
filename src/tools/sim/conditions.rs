//! What makes a site's scans differ from its map.

use super::rng::Rng;

/// What is wrong with a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapFault {
    /// Nothing.
    None,
    /// Voxel-thinned at 0.4 m indoors and 0.8 m outdoors.
    Thinned,
    /// Two copies 5 to 10 cm apart, as bad SLAM gives. The truth is midway between them.
    Doubled,
    /// Floor and road points are removed.
    NoGround,
}

/// How a site's scans differ from its map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conditions {
    /// The share of movable things that are drawn again after the survey: gone, new or different.
    pub changed_share: f64,
    /// Whether cars, forklifts or people that the map lacks are near the sensor.
    pub has_traffic: bool,
    /// The share of a scan's points that are spurious returns, 1 to 12 m along their rays.
    pub rain_share: f64,
    /// What is wrong with the map.
    pub map_fault: MapFault,
}

impl Conditions {
    /// Scans and map differ only by noise and sampling.
    pub const IDEAL: Self =
        Self { changed_share: 0.0, has_traffic: false, rain_share: 0.0, map_fault: MapFault::None };

    /// Ideal for about a quarter of the seeds, and otherwise a mix of troubles.
    pub fn drawn(seed: u64) -> Self {
        // A stream that no site uses, so that the same seed can serve both.
        let mut rng = Rng::stream(seed, u64::MAX);
        // The mix below is itself ideal 8% of the time.
        if rng.chance(0.185) {
            return Self::IDEAL;
        }
        let faults = [MapFault::Thinned, MapFault::Doubled, MapFault::NoGround];
        Self {
            changed_share: [0.0, 0.3, 1.0][rng.below(3)],
            has_traffic: rng.chance(0.5),
            rain_share: if rng.chance(0.2) { rng.uniform(0.1, 0.5) } else { 0.0 },
            map_fault: if rng.chance(0.4) { faults[rng.below(3)] } else { MapFault::None },
        }
    }
}

//! A spinning sensor.

/// A spinning LiDAR with x ahead and z up. It starts behind, turns clockwise seen from above, and
/// fires a whole column of rings at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lidar {
    /// Beams, evenly spread in elevation.
    pub rings: usize,
    /// Firings in one turn.
    pub columns: usize,
    /// The farthest return.
    pub range_m: f64,
    /// The standard deviation of a measured range.
    pub noise_m: f64,
    /// The elevations of the lowest and the highest ring.
    pub elevation_deg: [f64; 2],
}

impl Lidar {
    /// 16 x 900 rays.
    pub const RINGS_16: Self = Self {
        rings: 16,
        columns: 900,
        range_m: 100.0,
        noise_m: 0.02,
        elevation_deg: [-15.0, 15.0],
    };
    /// 32 x 1024 rays.
    pub const RINGS_32: Self =
        Self { rings: 32, columns: 1024, elevation_deg: [-25.0, 15.0], ..Self::RINGS_16 };
    /// 64 x 1920 rays, of which about 120,000 return in a street.
    pub const RINGS_64: Self =
        Self { rings: 64, columns: 1920, elevation_deg: [-25.0, 2.0], ..Self::RINGS_16 };
    /// 128 x 1024 rays.
    pub const RINGS_128: Self = Self { rings: 128, elevation_deg: [-22.5, 22.5], ..Self::RINGS_32 };

    /// The sine and cosine of each ring's elevation.
    pub(super) fn elevations(&self) -> Vec<(f64, f64)> {
        let [low, high] = self.elevation_deg.map(f64::to_radians);
        let gaps = self.rings.max(2) as f64 - 1.0;
        (0..self.rings).map(|ring| libm::sincos(low + (high - low) * ring as f64 / gaps)).collect()
    }
}

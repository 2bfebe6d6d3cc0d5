//! How the vehicle moves and how its sensors err: the filter's noises.

use crate::base::error::{Error, Result};

/// Declares the struct, its defaults and its fields by name, which a settings file uses.
macro_rules! noises {
    ($($(#[$doc:meta])* $name:ident = $default:expr,)*) => {
        /// The filter's noises, each a standard deviation. A random walk is given by its σ after
        /// one second, one metre or one radian, and grows as the square root.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct Noise {
            $($(#[$doc])* #[doc = concat!("Default: ", stringify!($default), ".")] pub $name: f64,)*
        }

        impl Default for Noise {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Noise {
            pub(super) fn fields(&mut self) -> Vec<(&'static str, &mut f64)> {
                vec![$((stringify!($name), &mut self.$name),)*]
            }
        }
    };
}

noises! {
    /// The level speed at the start. A map under 180 m across lowers it, to no less than 2.5.
    start_speed_m_s = 12.0,
    /// The walk of the level velocity, where no sensor measures it. A map under 90 m across
    /// lowers it, to no less than 42%.
    acceleration_m_s2 = 1.5,
    /// The walk of the vertical velocity.
    vertical_acceleration_m_s2 = 0.08,
    /// The walk of the rate of turn.
    yaw_acceleration_rad_s2 = 0.8,
    /// The walk of the rates of roll and pitch.
    tilt_acceleration_rad_s2 = 0.5,
    /// The speed of a lift that the vehicle may have entered while no scan held its height.
    lift_speed_m_s = 0.5,
    /// The walk of the angle that the gyroscope gives: its noise density, vibration included.
    gyro_rad_s = 0.003,
    /// Its bias at the start.
    gyro_bias_rad_s = 0.02,
    /// The walk of that bias.
    gyro_bias_walk_rad_s2 = 0.0002,
    /// The walk of the velocity that the accelerometer gives: its noise density.
    accelerometer_m_s2 = 0.05,
    /// Its bias at the start.
    accelerometer_bias_m_s2 = 0.3,
    /// The walk of that bias.
    accelerometer_bias_walk_m_s3 = 0.005,
    /// The angle between gravity and the map's z axis.
    map_tilt_rad = 0.05,
    /// The walk of the odometry's position, by the metre.
    odometry_m = 0.03,
    /// The walk of its angles, by the metre and by the radian.
    odometry_rad = 0.02,
    /// The error of its scale at the start, as a share.
    odometry_scale = 0.03,
    /// A fix that states no covariance.
    fix_m = 5.0,
    /// The error of the map's georeference, which adds to that of every fix.
    georeference_m = 1.0,
}

/// A vehicle takes at least this long to cross its map at the σ of its first speed, but that σ stays
/// above a run.
const CROSSING_S: f64 = 15.0;
const RUNNING_M_S: f64 = 2.5;
/// One whose speed has a lesser σ than this changes it more gently, in proportion.
const DRIVING_M_S: f64 = 6.0;

impl Noise {
    /// In a map that is `extent_m` across: nothing drives fast through an office.
    pub(super) fn within(self, extent_m: f64) -> Self {
        let speed_m_s = (extent_m / CROSSING_S).max(RUNNING_M_S);
        Self {
            start_speed_m_s: self.start_speed_m_s.min(speed_m_s),
            acceleration_m_s2: self.acceleration_m_s2 * (speed_m_s / DRIVING_M_S).min(1.0),
            ..self
        }
    }

    pub(super) fn check(mut self) -> Result<()> {
        match self.fields().into_iter().find(|(_, sigma)| !(0.0..=1e3).contains(&**sigma)) {
            None => Ok(()),
            Some((name, sigma)) => Err(Error::Invalid(format!(
                "the noise `{name}` is {sigma}; give a standard deviation from 0 to 1000"
            ))),
        }
    }
}

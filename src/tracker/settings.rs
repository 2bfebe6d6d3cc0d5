//! A tracker's settings from a YAML file.

use std::path::Path;
use std::time::Duration;

use nalgebra::Vector3;

use super::options::TrackerOptions;
use crate::base::error::{Error, Result};
use crate::io::{self, Setting};

const KEYS: &str = "vehicle_from_sensor, vehicle_from_imu, antenna_m, gyro_unit_rad_s, \
                    accelerometer_unit_m_s2, max_delay_s, max_age_s, deskew, planar, \
                    time_limit_s, noise";

impl TrackerOptions {
    /// Applies a YAML file, whose keys are the fields' names, with `planar` and `time_limit_s` for
    /// those of [`align`](Self::align). What it leaves out stays as it is; after an error, all does.
    ///
    /// ```yaml
    /// vehicle_from_sensor: [1.2, 0, 1.8, 0, 0, 0]  # x y z roll pitch yaw, or x y z qx qy qz qw
    /// accelerometer_unit_m_s2: 9.80665
    /// noise:
    ///   odometry_m: 0.05
    /// ```
    pub fn read_settings(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let (path, mut options) = (path.as_ref(), self.clone());
        // So that no line is blamed for what was wrong before.
        options.check()?;
        for setting in io::read_settings(path)? {
            let applied = options.apply(&setting).and_then(|()| options.check());
            applied.map_err(|why| Error::format(path, format!("line {}: {why}", setting.line)))?;
        }
        *self = options;
        Ok(())
    }

    fn apply(&mut self, setting: &Setting) -> Result<()> {
        let Setting { key, value, .. } = setting;
        let wrong = |remedy| Error::Invalid(format!("`{key}` is {}; {remedy}", io::quoted(value)));
        let number = || parse_number(value).ok_or_else(|| wrong("give one number, such as 0.5"));
        let switch = || match value.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(wrong("give true or false")),
        };
        match key.as_str() {
            "vehicle_from_sensor" => self.vehicle_from_sensor = io::parse_pose(value)?,
            "vehicle_from_imu" => self.vehicle_from_imu = io::parse_pose(value)?,
            "antenna_m" => {
                self.antenna_m = parse_position(value).ok_or_else(|| wrong("give [x, y, z]"))?;
            }
            "gyro_unit_rad_s" => self.gyro_unit_rad_s = number()?,
            "accelerometer_unit_m_s2" => self.accelerometer_unit_m_s2 = number()?,
            "max_delay_s" => self.max_delay_s = number()?,
            "max_age_s" => self.max_age_s = number()?,
            "deskew" => self.deskew = switch()?,
            "planar" => self.align.planar = switch()?,
            "time_limit_s" => {
                let limit = Duration::try_from_secs_f64(number()?);
                self.align.time_limit = Some(limit.map_err(|_| wrong("give 0 s or more"))?);
            }
            "noise" if value.is_empty() => {}
            "noise" => return Err(wrong("list the noises under it, as in \"  fix_m: 2\"")),
            _ => {
                let noise = self.noise_at(key)?;
                *noise = number()?;
            }
        }
        Ok(())
    }

    fn noise_at(&mut self, key: &str) -> Result<&mut f64> {
        let (names, slots): (Vec<_>, Vec<_>) = self.noise.fields().into_iter().unzip();
        let remedy = match key.strip_prefix("noise.") {
            Some(name) => match names.iter().zip(slots).find(|(known, _)| **known == name) {
                Some((_, slot)) => return Ok(slot),
                None => format!("the noises are {}", names.join(", ")),
            },
            None if names.contains(&key) => "indent it under \"noise:\"".into(),
            None => format!("the keys are {KEYS}"),
        };
        Err(Error::Invalid(format!("the key {} is unknown; {remedy}", io::quoted(key))))
    }
}

/// YAML spells infinity `.inf`.
fn parse_number(text: &str) -> Option<f64> {
    if text.eq_ignore_ascii_case(".inf") { Some(f64::INFINITY) } else { text.parse().ok() }
}

fn parse_position(text: &str) -> Option<Vector3<f64>> {
    let words = text.split([' ', ',']).filter(|word| !word.is_empty());
    let numbers: Vec<_> = words.map(parse_number).collect::<Option<_>>()?;
    <[f64; 3]>::try_from(numbers).ok().map(Vector3::from)
}

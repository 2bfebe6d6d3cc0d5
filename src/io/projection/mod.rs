//! From latitude and longitude to a map's coordinates: a UTM zone, less an origin.

mod map_files;
mod names;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use nalgebra::{Matrix3, Rotation3, Vector3};
use proj4rs::Proj;

use super::recording::NavSatFix;
use crate::base::error::{Error, Result};

/// How far from its central meridian a zone is continued. Norway's maps go to 16°.
const MAX_OFF_MERIDIAN_DEG: f64 = 30.0;
/// How far a zone is continued across the equator.
const MAX_OFF_HEMISPHERE_DEG: f64 = 10.0;
/// The step along the meridian that gives its direction: about 10 m.
const MERIDIAN_STEP_DEG: f64 = 1e-4;

/// Takes satellite fixes to a map's frame: x to the grid's east, y to its north, and z up.
///
/// It is parsed from `UTM 54N`, `EPSG:32654` or `MGRS 54SUE`. Coordinates run on past the edge of
/// the zone or the square. No datum is shifted, and no geoid applied.
///
/// ```
/// use ndt_match::recording::Projection;
///
/// let projection: Projection = "MGRS 54SUE".parse()?;
/// let position_m = projection.project(35.6812, 139.7671, 40.0)?;
/// assert_eq!(position_m.map(f64::round).as_slice(), [88433.0, 49290.0, 40.0]);
/// # Ok::<(), ndt_match::Error>(())
/// ```
#[derive(Clone)]
pub struct Projection {
    name: String,
    zone: Zone,
    /// The map's origin in the zone.
    origin_m: Vector3<f64>,
    has_ellipsoidal_heights: Option<bool>,
    /// From the ellipsoid, and to the zone.
    transform: Box<[Proj; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Zone {
    /// From 1 to 60.
    number: u32,
    is_south: bool,
}

impl Projection {
    fn of_zone(zone: Zone) -> Result<Self> {
        let (south, letter) = if zone.is_south { ("+south", 'S') } else { ("", 'N') };
        let name = format!("UTM {}{letter}", zone.number);
        let proj = |definition: &str| {
            Proj::from_proj_string(&format!("{definition} +ellps=WGS84")).map_err(|error| {
                Error::Invalid(format!("{name} is not valid ({error}); give a zone from 1 to 60"))
            })
        };
        let grid = proj(&format!("+proj=utm +zone={} {south}", zone.number))?;
        let transform = Box::new([proj("+proj=longlat")?, grid]);
        Ok(Self {
            name,
            zone,
            origin_m: Vector3::zeros(),
            has_ellipsoidal_heights: None,
            transform,
        })
    }

    /// What a map's files state: the EPSG code of its LAS or LAZ files, or else Autoware's
    /// `map_projector_info.yaml` in the map's folder or beside the map. `None` if they state none.
    pub fn of_map(path: impl AsRef<Path>) -> Result<Option<Self>> {
        map_files::read(path.as_ref())
    }

    /// Whether the map's z is a height above the ellipsoid, as a fix's is, if its files say.
    /// Heights above sea level differ from those by up to 100 m.
    pub fn has_ellipsoidal_heights(&self) -> Option<bool> {
        self.has_ellipsoidal_heights
    }

    /// The map's x, y and z of a place. An altitude of NaN gives a z of NaN.
    pub fn project(
        &self,
        latitude_deg: f64,
        longitude_deg: f64,
        altitude_m: f64,
    ) -> Result<Vector3<f64>> {
        let fail = |problem: &str| {
            Error::Invalid(format!("latitude {latitude_deg}, longitude {longitude_deg} {problem}"))
        };
        if !(latitude_deg.abs() <= 90.0 && longitude_deg.abs() <= 360.0) {
            return Err(fail("is no place on Earth; give degrees"));
        }
        let meridian_deg = f64::from(self.zone.number) * 6.0 - 183.0;
        let off_meridian_deg = (longitude_deg - meridian_deg + 180.0).rem_euclid(360.0) - 180.0;
        let far = || fail(&format!("is far from {self}; check the fix, and the map's projection"));
        if off_meridian_deg.abs() > MAX_OFF_MERIDIAN_DEG {
            return Err(far());
        }
        if self.zone.is_south == (latitude_deg > 0.0) && latitude_deg.abs() > MAX_OFF_HEMISPHERE_DEG
        {
            return Err(fail(&format!(
                "is in the other hemisphere from {self}; check the fix, and the map's projection: \
                 after a UTM zone, N and S mean north and south, and no latitude band"
            )));
        }
        let [ellipsoid, grid] = &*self.transform;
        let (longitude, latitude) = (longitude_deg.to_radians(), latitude_deg.to_radians());
        let (x, y) = proj4rs::adaptors::transform_xy(ellipsoid, grid, longitude, latitude)
            .map_err(|_| far())?;
        Ok(Vector3::new(x, y, altitude_m) - self.origin_m)
    }

    /// The rotation from east, north and up at a place to the map's axes: the meridian convergence.
    pub fn map_from_enu(&self, latitude_deg: f64, longitude_deg: f64) -> Result<Rotation3<f64>> {
        let here = self.project(latitude_deg, longitude_deg, 0.0)?;
        // Towards the equator, where there is always room.
        let step_deg = -MERIDIAN_STEP_DEG.copysign(latitude_deg);
        let north = (self.project(latitude_deg + step_deg, longitude_deg, 0.0)? - here) / step_deg;
        Ok(Rotation3::from_axis_angle(&Vector3::z_axis(), (-north.x).atan2(north.y)))
    }

    /// A fix's covariance along the map's axes, in m².
    pub fn covariance(&self, fix: &NavSatFix) -> Result<Matrix3<f64>> {
        let map_from_enu = self.map_from_enu(fix.latitude_deg, fix.longitude_deg)?;
        Ok(map_from_enu * fix.position_covariance * map_from_enu.transpose())
    }
}

impl FromStr for Projection {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        names::parse(text)
    }
}

/// Two are equal if they give the same coordinates.
impl PartialEq for Projection {
    fn eq(&self, other: &Self) -> bool {
        (self.zone, self.origin_m) == (other.zone, other.origin_m)
    }
}

impl fmt::Display for Projection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Projection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Projection").field(&self.name).finish()
    }
}

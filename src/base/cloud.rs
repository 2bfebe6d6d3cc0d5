//! Owned points, as a file or a sensor gives them.

use nalgebra::{Isometry3, Point3};

use crate::base::error::{Error, Result};
use crate::base::points::{Points, Scalar, is_return};

/// The unit that a file declares. Coordinates are never converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Metres, which matching needs.
    Metres,
    /// International or US survey feet.
    Feet,
    /// Millimetres.
    Millimetres,
    /// Longitude and latitude.
    Degrees,
    /// Feet in z, and metres in x and y.
    FeetInZ,
    /// Feet in x and y, and metres in z.
    FeetInXy,
}

impl Unit {
    /// From the unit of x and y, and that of z, as far as they are declared.
    pub(crate) fn of_axes(horizontal: Option<Self>, vertical: Option<Self>) -> Option<Self> {
        match (horizontal, vertical) {
            (Some(Self::Feet), Some(Self::Metres)) => Some(Self::FeetInXy),
            (Some(Self::Metres), Some(Self::Feet)) => Some(Self::FeetInZ),
            (None, Some(Self::Feet)) => Some(Self::Feet),
            _ => horizontal,
        }
    }
}

/// How many points a file has marked as not to be used.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct LeftOut {
    pub withheld: u64,
    pub noise: u64,
}

impl std::ops::AddAssign for LeftOut {
    fn add_assign(&mut self, other: Self) {
        self.withheld += other.withheld;
        self.noise += other.noise;
    }
}

/// Coordinates at the precision of their source: floats halve the memory of a large map.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Coordinates {
    F32(Vec<[f32; 3]>),
    F64(Vec<[f64; 3]>),
}

/// A point cloud with every row of its source, NaN and 0,0,0 too, so that columns stay aligned.
#[derive(Clone, Debug, PartialEq)]
pub struct Cloud {
    pub(crate) xyz: Coordinates,
    /// One value a row.
    pub(crate) intensity: Option<Vec<f32>>,
    /// One value a row, in the unit and from the epoch that the driver chose.
    pub(crate) raw_times: Option<Vec<f64>>,
    /// Their unit, if the user has declared it.
    pub(crate) time_unit_s: Option<f64>,
    pub(crate) unit: Option<Unit>,
    pub(crate) viewpoint_m: Option<[f64; 3]>,
    pub(crate) left_out: LeftOut,
}

impl Cloud {
    pub(crate) fn new(xyz: Coordinates) -> Self {
        let (intensity, raw_times, time_unit_s, unit, viewpoint_m, left_out) = Default::default();
        Self { xyz, intensity, raw_times, time_unit_s, unit, viewpoint_m, left_out }
    }

    /// The rows' coordinates. They bring the [viewpoint](Self::viewpoint_m) to an align.
    pub fn points(&self) -> Points<'_> {
        let points: Points<'_> = match &self.xyz {
            Coordinates::F32(rows) => rows.into(),
            Coordinates::F64(rows) => rows.into(),
        };
        points.seen_from(self.viewpoint_m.as_ref())
    }

    /// Where the sensor was, if the file says so: a PCD's `VIEWPOINT`, or the pose of an E57's one
    /// scan.
    pub fn viewpoint_m(&self) -> Option<[f64; 3]> {
        self.viewpoint_m
    }

    /// Each row's intensity, if the source has one.
    pub fn intensity(&self) -> Option<&[f32]> {
        self.intensity.as_deref()
    }

    /// Each row's time exactly as the source has it, in whatever unit, if it has one.
    pub fn raw_times(&self) -> Option<&[f64]> {
        self.raw_times.as_deref()
    }

    /// The unit that the source declares, if it does.
    pub fn unit(&self) -> Option<Unit> {
        self.unit
    }

    /// Sets the intensities, of which there must be one a row.
    pub fn with_intensity(self, intensity: Vec<f32>) -> Result<Self> {
        self.check_column("intensities", intensity.len())?;
        Ok(Self { intensity: Some(intensity), ..self })
    }

    /// Sets the times, in any unit, of which there must be one a row.
    pub fn with_raw_times(self, raw_times: Vec<f64>) -> Result<Self> {
        self.check_column("times", raw_times.len())?;
        Ok(Self { raw_times: Some(raw_times), ..self })
    }

    fn check_column(&self, what: &str, count: usize) -> Result<()> {
        match self.points().len() {
            rows if rows == count => Ok(()),
            rows => Err(Error::Invalid(format!("{count} {what} for {rows} rows; give one a row"))),
        }
    }

    /// The cloud in another frame, in doubles, with its intensities, times and viewpoint.
    ///
    /// No-returns and rows that are not finite become NaN, so that they stay no points.
    pub fn transformed(&self, new_from_old: &Isometry3<f64>) -> Self {
        let moved = self.points().iter().map(|point| match is_return(point) {
            true => (new_from_old * Point3::from(point)).into(),
            false => [f64::NAN; 3],
        });
        Self {
            xyz: Coordinates::F64(moved.collect()),
            intensity: self.intensity.clone(),
            raw_times: self.raw_times.clone(),
            viewpoint_m: self.viewpoint_m.map(|at_m| (new_from_old * Point3::from(at_m)).into()),
            ..*self
        }
    }
}

impl Points<'_> {
    /// A copy of the coordinates, at their own precision.
    pub(crate) fn to_cloud(self) -> Cloud {
        let xyz = match self.scalar() {
            Scalar::F64 => Coordinates::F64(self.iter().collect()),
            Scalar::F32 => {
                let mut rows = vec![[0.0; 3]; self.len()];
                self.copy_to(&mut rows);
                Coordinates::F32(rows)
            }
        };
        Cloud { viewpoint_m: self.viewpoint_m.copied(), ..Cloud::new(xyz) }
    }
}

impl From<Vec<[f32; 3]>> for Cloud {
    fn from(rows: Vec<[f32; 3]>) -> Self {
        Self::new(Coordinates::F32(rows))
    }
}

impl From<Vec<[f64; 3]>> for Cloud {
    fn from(rows: Vec<[f64; 3]>) -> Self {
        Self::new(Coordinates::F64(rows))
    }
}

impl<'a> From<&'a Cloud> for Points<'a> {
    fn from(cloud: &'a Cloud) -> Self {
        cloud.points()
    }
}

impl std::fmt::Display for Unit {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Metres => "metres",
            Self::Feet => "feet",
            Self::Millimetres => "millimetres",
            Self::Degrees => "degrees",
            Self::FeetInZ => "feet along z",
            Self::FeetInXy => "feet along x and y",
        })
    }
}

//! Owned points, as a file or a sensor gives them.

use crate::points::Points;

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
}

impl Cloud {
    /// The rows' coordinates.
    pub fn points(&self) -> Points<'_> {
        match &self.xyz {
            Coordinates::F32(rows) => rows.into(),
            Coordinates::F64(rows) => rows.into(),
        }
    }

    /// Each row's intensity, if the source has one.
    pub fn intensity(&self) -> Option<&[f32]> {
        self.intensity.as_deref()
    }

    /// Each row's time exactly as the source has it, in whatever unit, if it has one.
    pub fn raw_times(&self) -> Option<&[f64]> {
        self.raw_times.as_deref()
    }
}

impl From<Vec<[f32; 3]>> for Cloud {
    fn from(rows: Vec<[f32; 3]>) -> Self {
        Self { xyz: Coordinates::F32(rows), intensity: None, raw_times: None }
    }
}

impl From<Vec<[f64; 3]>> for Cloud {
    fn from(rows: Vec<[f64; 3]>) -> Self {
        Self { xyz: Coordinates::F64(rows), intensity: None, raw_times: None }
    }
}

impl<'a> From<&'a Cloud> for Points<'a> {
    fn from(cloud: &'a Cloud) -> Self {
        cloud.points()
    }
}

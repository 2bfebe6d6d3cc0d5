//! Keyword arguments that several calls share. `None` is always the default.

use nalgebra::{Matrix6, Vector3, Vector6};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::{numbers, pose};
use crate::base::config::{AlignOptions, Config, duration};
use crate::tracker::Start;

/// Reads keywords by name, and refuses those that nobody asked for.
struct Reader<'a, 'py> {
    keywords: Option<&'a Bound<'py, PyDict>>,
    known: Vec<&'static str>,
}

impl<'py> Reader<'_, 'py> {
    fn object(&mut self, name: &'static str) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.known.push(name);
        let Some(keywords) = self.keywords else { return Ok(None) };
        Ok(keywords.get_item(name)?.filter(|value| !value.is_none()))
    }

    /// An array's numbers, row by row. Any shape but `shapes` is refused with `remedy`.
    fn array(
        &mut self,
        name: &'static str,
        shapes: &[&[usize]],
        remedy: &str,
    ) -> PyResult<Option<Vec<f64>>> {
        let Some(value) = self.object(name)? else { return Ok(None) };
        let (values, shape) = numbers(&value)?;
        match shapes.contains(&shape.as_slice()) {
            true => Ok(Some(values)),
            false => {
                Err(PyValueError::new_err(format!("{name} has the shape {shape:?}; {remedy}")))
            }
        }
    }

    fn get<T: FromPyObjectOwned<'py>>(&mut self, name: &'static str) -> PyResult<Option<T>> {
        let Some(value) = self.object(name)? else { return Ok(None) };
        value.extract().map(Some).map_err(|error: T::Error| {
            let error: PyErr = error.into();
            let message = format!("{name}={value:?}: {}", error.value(value.py()));
            match error.is_instance_of::<PyOverflowError>(value.py()) {
                true => PyValueError::new_err(message),
                false => PyTypeError::new_err(message),
            }
        })
    }

    fn finish(self) -> PyResult<()> {
        let mut names = self.keywords.into_iter().flatten().map(|(name, _)| name.to_string());
        names.find(|name| !self.known.contains(&name.as_str())).map_or(Ok(()), |name| {
            let known = self.known.join(", ");
            Err(PyTypeError::new_err(format!("there is no option {name:?}; there are {known}")))
        })
    }
}

pub(super) fn config(
    resolution_m: Option<f64>,
    backend: &str,
    keywords: Option<&Bound<'_, PyDict>>,
) -> PyResult<Config> {
    let (mut reader, default) = (Reader { keywords, known: Vec::new() }, Config::default());
    let timeout_s = reader.get("gpu_timeout")?;
    let config = Config {
        resolution_m,
        backend: backend.parse()?,
        device: reader.get("device")?,
        threads: reader.get("threads")?,
        gpu_memory_bytes: reader.get("gpu_memory")?,
        sm_count: reader.get("sm_count")?,
        gpu_timeout: timeout_s.map_or(Ok(default.gpu_timeout), |s| duration(s, "gpu_timeout"))?,
        keep_points: reader.get("keep_points")?.unwrap_or(default.keep_points),
        ..default
    };
    reader.finish().map(|()| config)
}

pub(super) fn align_options(keywords: Option<&Bound<'_, PyDict>>) -> PyResult<AlignOptions> {
    let (mut reader, default) = (Reader { keywords, known: Vec::new() }, AlignOptions::default());
    let options = AlignOptions {
        scan_leaf_m: reader.get("scan_leaf")?,
        max_iterations: reader.get("max_iterations")?.unwrap_or(default.max_iterations),
        max_restarts: reader.get("max_restarts")?.unwrap_or(default.max_restarts),
        time_limit: reader.get("time_limit")?.map(|s| duration(s, "time_limit")).transpose()?,
        scores: reader.get("scores")?.unwrap_or(default.scores),
        guess_covariance: guess_covariance(&mut reader)?,
        planar: reader.get("planar")?.unwrap_or(default.planar),
        viewpoint_m: reader
            .array("viewpoint", &[&[3]], "give the sensor's x y z in the scan's frame")?
            .map(|xyz| Vector3::from_column_slice(&xyz)),
    };
    reader.finish().map(|()| options)
}

/// What `guess_covariance` or `guess_sigma` says.
fn guess_covariance(reader: &mut Reader<'_, '_>) -> PyResult<Option<Matrix6<f64>>> {
    const SIGMAS: &str = "give standard deviations as (metres, radians), or six: x y z, and \
                          rotation about the map's x y z";
    let rows = reader.array("guess_covariance", &[&[6, 6], &[36]], "give a 6x6 matrix")?;
    let Some(sigmas) = reader.array("guess_sigma", &[&[2], &[6]], SIGMAS)? else {
        return Ok(rows.map(|rows| Matrix6::from_row_slice(&rows)));
    };
    if rows.is_some() {
        return Err(PyValueError::new_err("guess_covariance and guess_sigma conflict; give one"));
    }
    if let Some(bad) = sigmas.iter().find(|sigma| !(0.0..f64::INFINITY).contains(*sigma)) {
        let problem = format!("guess_sigma has {bad}, which is negative or not finite; {SIGMAS}");
        return Err(PyValueError::new_err(problem));
    }
    let variances = Vector6::from_fn(|axis, _| sigmas[axis * sigmas.len() / 6].powi(2));
    Ok(Some(Matrix6::from_diagonal(&variances)))
}

/// What `guess` and `search_radius` say together.
pub(super) fn start(
    guess: Option<&Bound<'_, PyAny>>,
    search_radius_m: Option<f64>,
) -> PyResult<Start> {
    match (guess.map(|guess| pose(guess, "the guess")).transpose()?, search_radius_m) {
        (None, None) => Ok(Start::Search),
        (Some(guess), None) => Ok(Start::Guess(guess)),
        (Some(centre), Some(radius_m)) => Ok(Start::Around(centre, radius_m)),
        (None, Some(_)) => Err(PyValueError::new_err("search_radius needs a guess; give one")),
    }
}
